"""Rankings of a model of your own, against scikit-learn and against EVALUATE."""

import numpy
import pytest
from sklearn.metrics import label_ranking_average_precision_score, ndcg_score

import tidegraph


@pytest.mark.parametrize("k", [1, 5, 10])
def test_ndcg_and_mrr_are_scikit_learns(forum, k):
    batches = forum.graph("g").evaluation_batches("ranking", per_edge=30, k=k, neighbors=0)
    random = numpy.random.default_rng(0)
    scores = [random.random(len(batch)) + batch.label.numpy() / 3 for batch in batches]
    lists = [numpy.c_[it[: len(it) // 31], it[len(it) // 31 :].reshape(-1, 30)] for it in scores]
    lists = numpy.concatenate(lists)
    relevant = numpy.zeros_like(lists) + (numpy.arange(31) == 0)
    row = tidegraph.evaluate(batches, scores).to_pandas().iloc[0]
    assert row.ndcg_k == pytest.approx(ndcg_score(relevant, lists, k=k))
    assert row.mrr == pytest.approx(label_ranking_average_precision_score(relevant, lists))
    assert row.recall_k == pytest.approx(((-lists).argsort()[:, :k] == 0).any(1).mean())


@pytest.mark.parametrize("part", ["validation", "test"])
def test_tgbs_batches_are_those_of_evaluate(forum, part):
    forum.sql("TRAIN MODEL m USING EDGEBANK ON g WITH (protocol = 'tgb')")
    graph = forum.graph("g")
    batches = graph.evaluation_batches(protocol="tgb", part=part, per_edge=9, neighbors=0)
    detail = forum.sql(
        "EVALUATE MODEL m WITH (protocol = 'tgb', part = ?, per_edge = 9, detail = true)", [part]
    )
    names = graph.nodes()["node"].to_pylist()
    receivers = [names[node] for batch in batches for node in batch.dst.tolist()]
    assert receivers == detail.to_arrow()["dst"].to_pylist()


def test_batches_that_split_a_time_hold_their_own_rows(db):
    edges = {"src": [1] * 8, "dst": [2, 3, 4, 2, 2, 2, 2, 2], "ts": [1, 1, 1, 2, 2, 2, 2, 2]}
    batches = db.create_graph("g", edges).evaluation_batches("all", since=2, batch_size=2)
    assert [batch.edges.row.tolist() for batch in batches] == [[3, 4], [5, 6], [7]]
    assert batches[0].anchor.tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize("options", [{"negatives_from": "t"}, {"part": "test"}])
def test_options_that_need_a_database_or_a_model_are_refused(forum, options):
    with pytest.raises(tidegraph.InvalidError, match=f"option {next(iter(options))}"):
        forum.graph("g").evaluation_batches(**options)
