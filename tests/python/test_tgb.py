"""The Temporal Graph Benchmark's protocol against py-tgb, on a small data set in its layout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy
import pandas
import pytest
from tgb.linkproppred.dataset import LinkPropPredDataset
from tgb.linkproppred.evaluate import Evaluator
from tgb.utils.info import PROJ_DIR

import tidegraph

NAME = "tgbl-uci"
PER_EDGE = 12
PARTS = {"validation": "val", "test": "test"}


def open_dataset(root):
    relative = os.path.relpath(root.resolve(), Path(PROJ_DIR).resolve())
    return LinkPropPredDataset(NAME, relative, download=False)


def edges_of(dataset, mask):
    return [dataset.full_data[name][mask] for name in ("sources", "destinations", "timestamps")]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Edges with ties and repeats, and negatives from py-tgb's generator. Item 7 has no edge."""
    import torch
    from tgb.linkproppred.negative_generator import NegativeEdgeGenerator
    from torch_geometric.data import TemporalData

    root, random = tmp_path_factory.mktemp("datasets"), numpy.random.default_rng(0)
    folder = root / NAME.replace("-", "_")
    folder.mkdir()
    users = random.integers(30, size=1200)
    items = (users + random.geometric(0.12, size=1200)) % 50
    times = numpy.sort(random.integers(400, size=1200)) * 60.0
    edges = {"user": users, "item": items + (items == 7), "ts": times, "label": 0}
    edges |= {"a": random.random(1200), "b": random.random(1200)}
    pandas.DataFrame(edges).to_csv(folder / f"{NAME}_edgelist.csv", index=False)

    dataset = open_dataset(root)
    train, *tested = (
        TemporalData(*map(torch.from_numpy, edges_of(dataset, mask)))
        for mask in (dataset.train_mask, dataset.val_mask, dataset.test_mask)
    )
    ids = dataset.min_dst_idx, dataset.max_dst_idx
    generator = NegativeEdgeGenerator(NAME, *ids, PER_EDGE, "hist_rnd", historical_data=train)
    for split, data in zip(PARTS.values(), tested, strict=True):
        generator.generate_negative_samples(data, split, str(folder))
    return root


@pytest.fixture
def dataset(root, db):
    dataset = open_dataset(root)
    tidegraph.tgb.load(db, "g", dataset)
    return dataset


def tgb_metrics(dataset, split, score):
    """The mean MRR and hits at 10, by the loop of py-tgb's examples."""
    edges = edges_of(dataset, getattr(dataset, f"{split}_mask"))
    lists = dataset.negative_sampler.query_batch(*edges, split_mode=split)
    rows = []
    for src, dst, ts, negatives in zip(*edges, lists, strict=True):
        scores = numpy.array([score(src, node, ts) for node in (dst, *negatives)])
        given = {"y_pred_pos": scores[:1], "y_pred_neg": scores[1:], "eval_metric": ["mrr"]}
        rows.append(Evaluator(NAME).eval(given))
    return [len(rows), *pandas.DataFrame(rows)[["mrr", "hits@10"]].mean()]


def test_the_graph_holds_the_edges_and_their_features(db, dataset):
    data = db.graph("g").to_temporal_data(numbered=False)
    ours = [data.src, data.dst, data.t]
    assert numpy.array_equal(ours, edges_of(dataset, slice(None)))
    assert numpy.allclose(data.msg, dataset.edge_feat)


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("kind", ["EDGEBANK", "PULSE"])
def test_metrics_equal_those_of_tgbs_evaluator(db, dataset, kind, part):
    # With random negatives alone a model has one head, so score() gives what is ranked.
    db.sql(f"TRAIN MODEL m USING {kind} ON g WITH (protocol = 'tgb', negatives = 'random')")
    links = db.sql(
        "SELECT src, node, to_unixtime(ts), score('m', src, node, ts) "
        "FROM (SELECT src, ts, unnest(negatives) AS node FROM g_negatives "
        "UNION SELECT src, ts, dst FROM g)"
    )
    scores = {link[:3]: link[3] for link in links}
    expected = tgb_metrics(dataset, PARTS[part], lambda *link: scores[link])
    ours = db.sql(
        "SELECT positives, mrr, hits_10 "
        "FROM (EVALUATE MODEL m WITH (negatives_from = 'g_negatives', part = ?))",
        [part],
    )
    assert ours.fetchone() == pytest.approx(expected, abs=1e-6)


def test_our_draws_have_as_many_training_receivers_as_tgbs(db, dataset):
    db.sql("TRAIN MODEL m USING EDGEBANK ON g WITH (protocol = 'tgb')")
    trained = set(zip(*edges_of(dataset, dataset.train_mask)[:2], strict=True))
    drawn = {}
    for src, dst, ts in db.sql(
        "SELECT src, dst, to_unixtime(ts) FROM "
        "(EVALUATE MODEL m WITH (protocol = 'tgb', per_edge = ?, detail = true)) WHERE label = 0",
        [PER_EDGE],
    ):
        drawn.setdefault((src, ts), []).append(dst)
    for (src, _, ts), theirs in dataset.negative_sampler.eval_set["test"].items():
        ours, theirs = ([(src, it) in trained for it in each] for each in (drawn[src, ts], theirs))
        assert sorted(ours) == sorted(theirs)


@pytest.mark.parametrize("step", [1, 37, 86_400])
@pytest.mark.parametrize("edges", [11, 91, 171, 181, 331, 1000])
def test_the_split_is_tgbs_even_where_its_quantile_is_rounded(db, edges, step):
    times = numpy.arange(edges) * step + (step == 37) * 1_600_000_000
    db.create_graph("g", {"src": times % 3, "dst": times % 5, "ts": times}, time_unit="s")
    db.sql("TRAIN MODEL m USING EDGEBANK ON g WITH (protocol = 'tgb')")
    query = "SELECT count(*) FROM (EVALUATE MODEL m WITH (part = ?, detail = true)) WHERE label = 1"
    _, *masks = LinkPropPredDataset.generate_splits(None, {"timestamps": times})
    assert [db.sql(query, [part]).fetchone()[0] for part in PARTS] == [it.sum() for it in masks]


def test_other_data_sets_are_refused_and_nothing_is_stored(db, root, tmp_path):
    with pytest.raises(TypeError, match="LinkPropPredDataset, not str"):
        tidegraph.tgb.load(db, "g", NAME)
    typed = open_dataset(root)
    typed.full_data["edge_type"] = typed.full_data["sources"]
    with pytest.raises(tidegraph.InvalidError, match="only tgbl"):
        tidegraph.tgb.load(db, "g", typed)
    shutil.copytree(root, tmp_path / "copy", ignore=shutil.ignore_patterns("*_test_ns.pkl"))
    with pytest.raises(FileNotFoundError, match="test_ns"):
        tidegraph.tgb.load(db, "g", open_dataset(tmp_path / "copy"))
    assert db.sql("SHOW GRAPHS").fetchall() == []


def test_the_example_makes_a_leaderboard_entry(db, dataset, root):
    script = Path(__file__).parents[2] / "examples/tgb_leaderboard.py"
    options = "epochs = 1, dim = 8, features = 'msg'"
    command = [sys.executable, script, NAME, "--root", root, "--offline", "--options", options]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    figures = numpy.array(re.findall(r"\d\.\d{4}", output), dtype=float).reshape(7, 2)
    runs, summary = figures[:5], figures[5:]
    assert summary.T == pytest.approx(numpy.array([runs.mean(0), runs.std(0, ddof=1)]), abs=2e-4)
    assert len(set(runs[:, 1])) > 1

    db.sql(f"TRAIN MODEL m USING PULSE ON g WITH (protocol = 'tgb', seed = 4, {options})")
    query = "SELECT mrr FROM (EVALUATE MODEL m WITH (negatives_from = 'g_negatives', part = ?))"
    expected = [db.sql(query, [part]).fetchone()[0] for part in PARTS]
    assert runs[4] == pytest.approx(expected, abs=1e-4)
