"""The graph models of node labels on Wikipedia's bans and Bitcoin OTC's anomalies.

python benches/label_study.py [--graphs wikipedia bitcoin] [--models TGN GCN ...] [--seed 0]
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import SHARED, Row, print_header, print_row, quoted, real_data, run_sql
from label_baselines import GRAPH_BASELINES, SampleTable, train_and_score

import tidegraph

GRAPHS = {"wikipedia": "wikipedia.csv.gz", "bitcoin": "bitcoinotc_labels.csv.gz"}
BUILT_IN = ["PULSE", "TDGNN", "TGN", "TGAT"]


def load(database: Path, name: str) -> SampleTable:
    """Creates the graph, and gives its samples in the ranges that TRAIN cuts by default."""
    path = quoted(real_data(SHARED / "data" / "benchmarks" / GRAPHS[name]))
    rows = run_sql(
        database,
        f"CREATE GRAPH g AS SELECT u AS src, i AS dst, to_timestamp(ts) AS ts, label = 1 AS flagged"
        f" FROM {path}; TRAIN MODEL m USING EDGEBANK ON g; DESCRIBE m",
    )
    facts = {row["name"]: row["value"] for row in rows}
    parts = {
        part: facts[f"{part}_range"].removeprefix("from ").split(" to ")
        for part in ("train", "validation", "test")
    }
    with tidegraph.connect(database, read_only=True) as db:
        return SampleTable(db.graph("g"), parts, label="flagged")


def evaluations(name: str, models: list[str], seed: int) -> Iterator[tuple[str, Row]]:
    """The row that EVALUATE gives for each model."""
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder) / "db"
        table = load(database, name)
        for model in models:
            if model in BUILT_IN:
                options = f"label = 'flagged', seed = {seed}"
                train = f"TRAIN OR REPLACE MODEL m USING {model} ON g WITH ({options})"
                yield model, run_sql(database, f"{train}; EVALUATE MODEL m")[-1]
            else:
                scores = train_and_score(GRAPH_BASELINES[model], table, "test", 1, seed)
                rows = tidegraph.evaluate(table.batches["test"], scores)
                yield model, rows.to_arrow().to_pylist()[0]


def main() -> None:
    models = [*BUILT_IN, *GRAPH_BASELINES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=list(GRAPHS))
    parser.add_argument("--models", nargs="+", choices=models, default=models)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    for name in given.graphs:
        print_header(name, "Model", "Positives", "AUC", "AP", "Floor")
        for model, row in evaluations(name, given.models, given.seed):
            auc = f"{row['auc']:.3f} ({row['auc_low']:.2f} to {row['auc_high']:.2f})"
            floor = f"{row['floor_auc']:.3f}, {row['floor_rule']}"
            print_row(model, str(row["positives"]), auc, f"{row['ap']:.3f}", floor)


if __name__ == "__main__":
    main()
