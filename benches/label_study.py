"""The graph models of node labels on Wikipedia's bans and Bitcoin OTC's anomalies.

python benches/label_study.py [--graphs wikipedia bitcoin] [--models TGN GCN ...] [--seed 0]
"""

import argparse
import tempfile

from harness import SHARED, print_header, print_row, quoted, real_data
from label_baselines import GRAPH_BASELINES, SampleTable, train_and_score

import tidegraph

GRAPHS = {"wikipedia": "wikipedia.csv.gz", "bitcoin": "bitcoinotc_labels.csv.gz"}
BUILT_IN = ["PULSE", "TDGNN", "TGN", "TGAT"]


def load(db: tidegraph.Connection, name: str) -> SampleTable:
    """Creates the graph, and gives its samples in the ranges that TRAIN cuts by default."""
    path = quoted(real_data(SHARED / "data" / "benchmarks" / GRAPHS[name]))
    db.sql(
        f"CREATE GRAPH {name} AS SELECT u AS src, i AS dst, to_timestamp(ts) AS ts,"
        f" label = 1 AS flagged FROM {path}"
    )
    db.sql(f"TRAIN OR REPLACE MODEL m USING EDGEBANK ON {name}")
    facts = dict(row[:2] for row in db.sql("DESCRIBE m").fetchall())
    parts = {
        part: facts[f"{part}_range"].removeprefix("from ").split(" to ")
        for part in ("train", "validation", "test")
    }
    return SampleTable(db.graph(name), parts, label="flagged")


def main() -> None:
    models = [*BUILT_IN, *GRAPH_BASELINES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=list(GRAPHS))
    parser.add_argument("--models", nargs="+", choices=models, default=models)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, tidegraph.connect(folder, progress=False) as db:
        for name in given.graphs:
            table = load(db, name)
            print_header(name, "Model", "Positives", "AUC", "AP")
            for model in given.models:
                if model in BUILT_IN:
                    options = f"label = 'flagged', seed = {given.seed}"
                    db.sql(f"TRAIN OR REPLACE MODEL m USING {model} ON {name} WITH ({options})")
                    rows = db.sql("EVALUATE MODEL m")
                else:
                    scores = train_and_score(GRAPH_BASELINES[model], table, "test", 1, given.seed)
                    rows = tidegraph.evaluate(table.batches["test"], scores)
                row = rows.to_arrow().to_pylist()[0]
                auc = f"{row['auc']:.3f} ({row['auc_low']:.2f} to {row['auc_high']:.2f})"
                print_row(model, str(row["positives"]), auc, f"{row['ap']:.3f}")


if __name__ == "__main__":
    main()
