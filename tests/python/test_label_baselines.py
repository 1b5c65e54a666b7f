"""No baseline of the benchmarks may see the future or the label."""

import importlib
from pathlib import Path

import pytest
import torch

BASELINES = ["LSTM-FCN", "ALSTM-FCN", "GCN", "GAT", "APAN", "MetaDyGNN", "MLP"]
CHAT = "CREATE GRAPH {} AS SELECT {} FROM chat_graph('log') WHERE {}"


@pytest.fixture
def baselines(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benches")
    return importlib.import_module("label_baselines")


@pytest.mark.parametrize("name", BASELINES)
def test_scores_ignore_later_rows_and_labels(db, baselines, name):
    db.sql("CREATE TEMP VIEW log AS SELECT * FROM simulated_chat(messages => 2500, width => 8)")
    db.sql(CHAT.format("whole", "*", "true"))
    first, second = (db.graph("whole").time_after(share) for share in (0.5, 0.75))
    db.sql(CHAT.format("changed", "* REPLACE (NOT paid AS paid)", f"ts < '{second}'"))

    def scores(graph):
        parts = {"train": (None, first), "test": (first, second)}
        table = baselines.SampleTable(db.graph(graph), parts, label="paid", features="embedding")
        earlier = table.neighbors >= 0
        assert (table.ts[table.neighbors] < table.ts[:, None])[earlier].all()
        torch.manual_seed(0)
        return baselines.BASELINES[name](table).scores(table.parts["test"])

    expected = scores("whole")
    assert expected.std() > 1e-3
    torch.testing.assert_close(scores("changed"), expected)


def test_a_baseline_learns_who_pays(db, baselines):
    db.sql("CREATE TEMP VIEW log AS SELECT * FROM simulated_chat(messages => 6000, width => 8)")
    db.sql(CHAT.format("c", "*", "true"))
    graph = db.graph("c")
    cuts = [None, graph.time_after(0.5), graph.time_after(0.75), None]
    parts = {part: cuts[at : at + 2] for at, part in enumerate(["train", "validation", "test"])}
    table = baselines.SampleTable(graph, parts, label="paid", window=30, features="embedding")
    scores = baselines.train_and_score(baselines.BASELINES["MetaDyGNN"], table, "test", 1, 0)
    labels = table.label[table.parts["test"]]
    assert (scores[labels == 1, None] > scores[labels == 0]).float().mean() > 0.65
