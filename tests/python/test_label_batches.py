"""Label batches against plain Python over the input, and against EVALUATE."""

import math

import numpy as np
import pytest
import torch

import tidegraph

EDGES = 300


@pytest.fixture
def rows():
    """Edges out of order, with ties and loops."""
    random = np.random.default_rng(2)
    return {
        "src": random.integers(0, 15, EDGES),
        "dst": random.integers(0, 15, EDGES),
        "ts": random.integers(0, 120, EDGES),
        "size": np.arange(EDGES) / 4,
        "banned": random.random(EDGES) < 0.1,
    }


@pytest.fixture
def graph(db, rows):
    return db.create_graph("g", rows)


def joined(batches, read):
    return torch.cat([read(batch) for batch in batches]).tolist()


@pytest.mark.parametrize("task", [{}, {"window": 10}, {"horizon": 10}])
def test_samples_labels_and_histories_follow_from_the_input(graph, rows, task):
    src, dst, ts, banned = (rows[name] for name in ("src", "dst", "ts", "banned"))
    order = np.argsort(ts, kind="stable")
    last = ts[ts < 100].max() - task.get("horizon", 0)
    samples = [row for row in order if 20 <= ts[row] <= last]

    def label(row):
        gaps = ts[banned & (src == src[row])] - ts[row]
        if "window" in task:
            return any((gaps > -10) & (gaps <= 0))
        return any((gaps > 0) & (gaps <= 10)) if task else banned[row]

    def history(row):
        past = [at for at in order[::-1] if ts[at] < ts[row] and src[row] in (src[at], dst[at])]
        return (past + [-1] * 3)[:3]

    def earlier_rows(row):
        return sum(src[at] == src[row] and (ts[at], at) < (ts[row], row) for at in order)

    options = {"since": 20, "until": 100, "neighbors": 3, "features": "size", "batch_size": 40}
    batches = graph.label_batches("banned", **options, **task)
    assert joined(batches, lambda it: it.row) == samples
    assert joined(batches, lambda it: it.label) == [float(label(row)) for row in samples]
    assert joined(batches, lambda it: it.edges.features[:, 0]) == [row / 4 for row in samples]
    assert joined(batches, lambda it: it.src_history.row) == [history(row) for row in samples]
    counts = joined(batches, lambda it: it.activity[:, batches.activity.index("rows")])
    assert counts == pytest.approx([math.log1p(earlier_rows(row)) for row in samples])
    assert ("positives" in batches.activity) == ("horizon" in task)
    assert all(batches[at].ts[-1] < batches[at + 1].ts[0] for at in range(len(batches) - 1))


def test_undersampling_keeps_every_positive(graph, rows):
    def kept(seed):
        return joined(graph.label_batches("banned", undersample=2, seed=seed), lambda it: it.row)

    positives = rows["banned"].sum()
    assert rows["banned"][kept(0)].sum() == positives and len(kept(0)) == 3 * positives
    assert kept(0) == kept(0) != kept(1)


def test_a_chat_gives_its_in_edges_and_the_metrics_of_evaluate(db):
    db.sql("CREATE TEMP VIEW log AS SELECT * FROM simulated_chat(messages => 3000)")
    db.sql("CREATE GRAPH c AS SELECT * FROM chat_graph('log')")
    db.sql(
        "TRAIN MODEL m USING PULSE ON c "
        "WITH (label = 'paid', horizon = '2 minutes', per_row = true, epochs = 1)"
    )
    graph = db.graph("c")
    cut, ids = graph.time_after(0.5), graph.nodes()["node"].to_pylist()
    batches = graph.label_batches("paid", horizon="2 minutes", since=cut, neighbors=50)
    evaluate = "EVALUATE MODEL m WHERE ts >= ?"
    scores = db.sql(f"{evaluate} WITH (detail = true)", [cut]).to_arrow()["score"].to_numpy()
    (ours,) = tidegraph.evaluate(batches, scores).to_arrow().to_pylist()
    (theirs,) = db.sql(evaluate, [cut]).to_arrow().to_pylist()
    assert ours == theirs | dict.fromkeys(["threshold", "precision", "recall", "f1"])

    found = []
    for batch in batches:
        assert (batch.in_weights.diff() <= 0).all()
        for sample, slot in (batch.in_nodes >= 0).nonzero().tolist():
            ends = ids[batch.in_nodes[sample, slot]], ids[batch.src[sample]]
            found.append((*ends, batch.in_weights[sample, slot].item()))
    similar = "SELECT src, dst, weight::FLOAT FROM c WHERE kind = 'similar' AND ts >= ? AND ts <= ?"
    last = np.datetime64(int(batch.ts[-1]), "us")
    assert found and sorted(found) == sorted(db.sql(similar, [cut, last]).fetchall())


@pytest.mark.parametrize(
    ("label", "options", "words"),
    [
        ("banned", {"features": "banned"}, "gives the label away"),
        ("baned", {}, "did you mean banned"),
        ("size", {}, "a label is true, false, 0 or 1"),
        ("banned", {"window": 5, "horizon": 5}, "either window or horizon"),
        ("banned", {"lead": 5}, "lead applies to links"),
        ("banned", {"negatives": "dins"}, "unknown option negatives"),
        ("banned", {"cost_sensitive": True}, "your own loss"),
        ("banned", {"batch_size": 0}, "at least 1"),
        ("banned", {"neighbors": 10**9}, "lower neighbors"),
    ],
)
def test_bad_options_name_their_cause(graph, label, options, words):
    with pytest.raises(tidegraph.InvalidError, match=words):
        graph.label_batches(label, **options)
