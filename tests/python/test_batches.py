"""Batches against plain Python over the input, and metrics against EVALUATE and scikit-learn."""

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score, roc_auc_score
from torch_geometric.data import TemporalData

import tidegraph

EDGES = 400
SECOND = 1_000_000


@pytest.fixture
def rows():
    """Edges out of order, with ties, loops and missing weights."""
    random = np.random.default_rng(1)
    return {
        "src": random.integers(100, 130, EDGES),
        "dst": random.integers(100, 130, EDGES),
        "ts": random.integers(0, 150, EDGES),
        "weight": [None if row % 7 == 0 else row / 4 for row in range(EDGES)],
        "vector": random.random((EDGES, 2), dtype=np.float32),
    }


@pytest.fixture
def graph(db, rows):
    db.create_graph("g", {name: column[:350] for name, column in rows.items()})
    db.append("g", {name: column[350:] for name, column in rows.items()})
    return db.graph("g")


def features_of(rows, row):
    return [rows["weight"][row] or 0.0, *rows["vector"][row].tolist()]


def expected_history(rows, node, before, length):
    touching = np.flatnonzero((rows["src"] == node) | (rows["dst"] == node))
    earlier = [row for row in touching if rows["ts"][row] * SECOND < before]
    return sorted(earlier, key=lambda row: (rows["ts"][row], row), reverse=True)[:length]


@pytest.mark.parametrize("lead", [0, 20])
def test_histories_hold_the_last_edges_strictly_before_each_link(graph, rows, lead):
    ids = graph.nodes()["node"].to_numpy()
    options = {"features": ["weight", "vector"], "lead": lead or None, "temporal_samples": 1}
    for batch in graph.batches(neighbors=4, until=60, batch_size=50, **options):
        for ends, history in ((batch.src, batch.src_history), (batch.dst, batch.dst_history)):
            for link, node in enumerate(ids[ends]):
                past = expected_history(rows, node, int(batch.ts[link]) - lead * SECOND, 4)
                padding, mask = 4 - len(past), history.mask[link]
                assert history.row[link].tolist() == past + [-1] * padding
                assert mask.tolist() == [True] * len(past) + [False] * padding
                sent = rows["src"][past] == node
                others = np.where(sent, rows["dst"][past], rows["src"][past])
                assert history.sent[link][mask].tolist() == sent.tolist()
                assert ids[history.node[link][mask].numpy()].tolist() == others.tolist()
                assert history.ts[link][mask].tolist() == (rows["ts"][past] * SECOND).tolist()
                features = [features_of(rows, row) for row in past] + [[0, 0, 0]] * padding
                assert history.features[link].tolist() == features


@pytest.mark.parametrize("negatives", ["dins", "random + historical"])
def test_links_are_the_samples_of_sample_negative(db, graph, rows, negatives):
    ids = graph.nodes()["node"].to_numpy()
    batches = graph.batches(negatives, since=30, batch_size=64, seed=3, features="weight, vector")
    found = []
    for batch in batches:
        kinds = [batches.kinds[kind] for kind in batch.kind]
        columns = (
            ids[batch.src],
            ids[batch.dst],
            (batch.ts // SECOND).tolist(),
            batch.label.tolist(),
        )
        found += zip(*columns, kinds, strict=True)
        edges = batch.edges
        assert torch.equal(edges.src, batch.src[: len(edges.src)])
        assert ids[edges.dst].tolist() == rows["dst"][edges.row].tolist()
        assert edges.features.tolist() == [features_of(rows, row) for row in edges.row]
        assert torch.equal(batch.row, torch.where(batch.anchor < 0, -1, edges.row[batch.anchor]))
    expected = db.sql(
        "SELECT src, dst, to_unixtime(ts), label, kind FROM (SAMPLE NEGATIVE ? FROM g "
        "WHERE ts >= 30 WITH (batch_size = 64, seed = 3, with_edges = true))",
        [negatives],
    )
    assert found == expected.fetchall()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_batches_are_the_same_by_index_and_from_forked_workers(graph):
    batches = graph.batches(batch_size=50)
    loader = torch.utils.data.DataLoader(
        batches, batch_size=None, num_workers=2, multiprocessing_context="fork"
    )
    for number, (batch, loaded) in enumerate(zip(batches, loader, strict=True)):
        assert torch.equal(batch.dst_history.row, batches[number].dst_history.row)
        assert torch.equal(batch.dst_history.row, loaded.to("cpu").dst_history.row)
    assert torch.equal(batches[-1].ts, batch.ts)
    with pytest.raises(IndexError):
        batches[len(batches)]


def test_a_delete_keeps_node_numbers_and_closes_up_input_rows(db, graph, rows):
    db.sql("DELETE FROM g WHERE src = 100 OR dst = 100")
    after = db.graph("g")
    edges, ids = after.edges(), after.nodes()["node"].to_numpy()
    is_kept = (rows["src"] != 100) & (rows["dst"] != 100)
    assert len(edges.row) == is_kept.sum() < graph.num_edges
    assert ids[edges.src].tolist() == rows["src"][is_kept][edges.row].tolist()
    assert ids[edges.src].tolist() == graph.nodes()["node"].to_numpy()[edges.src].tolist()


def test_tensors_use_the_native_memory_and_outlive_their_batch(graph):
    fields = graph._native.edges({})
    addresses = [array.__array_interface__["data"][0] for _, array in fields]
    src = tidegraph._batches.tensors(fields)["src"]
    assert src.data_ptr() == addresses[0]
    del fields
    assert torch.equal(src, graph.edges().src)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"negatives": "historical"},
        {"negatives": "ranking", "per_edge": 9},
        {"negatives": "all", "k": 3},
        {"negatives": "all", "unseen_nodes": "drop"},
        {"unseen_nodes": "drop"},
    ],
)
def test_an_edgebank_of_our_own_gets_the_rows_of_evaluate(forum, options):
    graph = forum.graph("g")
    cut = graph.time_after(0.7)
    forum.sql("TRAIN MODEL m USING EDGEBANK ON g WHERE ts < ? WITH (split = '100/0/0')", [cut])
    edges, first = graph.edges(), {}
    for src, dst, ts in zip(edges.src.tolist(), edges.dst.tolist(), edges.ts.tolist(), strict=True):
        first.setdefault((src, dst), ts)

    def scores(batch):
        links = zip(batch.src.tolist(), batch.dst.tolist(), batch.ts.tolist(), strict=True)
        return [first.get((src, dst), ts) < ts for src, dst, ts in links]

    test = graph.evaluation_batches(since=cut, neighbors=0, seed=2, **options)
    written = "".join(f", {name} = ${name}" for name in options)
    statement = f"EVALUATE MODEL m WHERE ts >= $cut WITH (seed = 2{written})"
    expected = forum.sql(statement, options | {"cut": cut})
    assert tidegraph.evaluate(test, map(scores, test)).fetchall() == expected.fetchall()


def test_metrics_of_training_batches_are_scikit_learns(graph):
    batches = graph.batches(batch_size=100)
    labels, kinds = (torch.cat([getattr(it, name) for it in batches]) for name in ("label", "kind"))
    noise = torch.rand(len(labels), generator=torch.Generator().manual_seed(0))
    scores = (labels / 4 + noise).round(decimals=1).requires_grad_()
    table = tidegraph.evaluate(batches, scores).to_pandas().set_index("kind")
    assert list(table.index) == ["sender", "receiver", "temporal", "loop", "overall"]
    for kind, against in (
        ("sender", kinds == batches.kinds.index("sender")),
        ("overall", labels == 0),
    ):
        chosen = labels[(kinds == 0) | against], scores[(kinds == 0) | against].detach()
        assert table.auc[kind] == pytest.approx(roc_auc_score(*chosen))
        assert table.ap[kind] == pytest.approx(average_precision_score(*chosen))
    with pytest.raises(tidegraph.InvalidError, match=f"{len(labels)} links"):
        tidegraph.evaluate(batches, scores[1:])
    with pytest.raises(tidegraph.InvalidError, match="NaN"):
        tidegraph.evaluate(batches, scores * torch.nan)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"neighbours": 3}, "neighbors"),
        ({"features": "wieght"}, "weight"),
        ({"negatives": "dims"}, "dins"),
        ({"neighbors": 10**9}, "GiB"),
        ({"neighbors": -1}, "0 or more"),
        ({"since": 1000}, "holds no edges"),
    ],
)
def test_a_bad_request_names_its_cause(graph, options, complaint):
    with pytest.raises(tidegraph.InvalidError, match=complaint):
        graph.batches(**options)


def test_a_feature_that_is_not_finite_is_named(db):
    graph = db.create_graph("g", {"src": [1], "dst": [2], "ts": [0], "size": [1e300]})
    with pytest.raises(tidegraph.InvalidError, match="size"):
        graph.edges(features="size")


@pytest.mark.parametrize("width", [1, 3])
def test_temporal_data_goes_both_ways(db, width):
    data = TemporalData(
        src=torch.tensor([5, 9, 5]),
        dst=torch.tensor([9, 2, 5]),
        t=torch.tensor([10, 20, 20]),
        msg=torch.rand(3, width),
        y=torch.tensor([0, 1, 0]),
    )
    graph = db.create_graph("g", data)
    back = graph.to_temporal_data(numbered=False)
    assert back.to_dict().keys() == data.to_dict().keys()
    for name, tensor in data.to_dict().items():
        assert torch.equal(back[name], tensor) and back[name].dtype == tensor.dtype
    assert torch.equal(graph.to_temporal_data().dst, graph.batches("random")[0].edges.dst)


def test_temporal_data_never_rounds_a_time(db):
    graph = db.create_graph("g", {"src": ["a"], "dst": ["b"], "ts": [1.5]})
    with pytest.raises(tidegraph.InvalidError, match="time_unit"):
        graph.to_temporal_data()
    assert graph.to_temporal_data(time_unit="ms").t.tolist() == [1500]
