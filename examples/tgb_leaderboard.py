"""Makes an entry for a leaderboard of the Temporal Graph Benchmark: the MRR over five seeds.

pip install 'tidegraph[arrow]' py-tgb
python examples/tgb_leaderboard.py tgbl-wiki [--model PULSE] [--options "features = 'msg'"]
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

from tgb.linkproppred.dataset import LinkPropPredDataset
from tgb.utils.info import PROJ_DIR

import tidegraph

PARTS = ("validation", "test")


def train_and_evaluate(
    db: tidegraph.Connection, model: str, options: str, seed: int
) -> list[float]:
    """The MRR of a new model on the validation edges and on the test edges."""
    given = ", ".join(filter(None, ["protocol = 'tgb'", f"seed = {seed}", options]))
    db.sql(f"TRAIN OR REPLACE MODEL m USING {model} ON g WITH ({given})")
    query = "SELECT mrr FROM (EVALUATE MODEL m WITH (negatives_from = 'g_negatives', part = ?))"
    return [db.sql(query, [part]).fetchall()[0][0] for part in PARTS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset", help="such as tgbl-wiki or tgbl-review")
    parser.add_argument("--model", default="PULSE")
    parser.add_argument("--options", default="", help="further options of TRAIN, as in its WITH")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--root", type=Path, default="datasets", help="where py-tgb keeps data")
    parser.add_argument("--offline", action="store_true", help="never download the data")
    arguments = parser.parse_args()
    if arguments.seeds < 2:
        parser.error("a deviation needs at least two seeds")

    # py-tgb puts its own directory before the root.
    root = os.path.relpath(arguments.root.resolve(), Path(PROJ_DIR).resolve())
    dataset = LinkPropPredDataset(arguments.dataset, root, download=not arguments.offline)
    runs = []
    with tempfile.TemporaryDirectory() as folder, tidegraph.connect(Path(folder, "db")) as db:
        tidegraph.tgb.load(db, "g", dataset)
        del dataset
        for seed in range(arguments.seeds):
            runs.append(train_and_evaluate(db, arguments.model, arguments.options, seed))
            print("seed {}: validation {:.4f}, test {:.4f}".format(seed, *runs[-1]), flush=True)
    for part, mrrs in zip(PARTS, zip(*runs, strict=True), strict=True):
        print(f"{part} MRR: {statistics.mean(mrrs):.4f} +- {statistics.stdev(mrrs):.4f}")


if __name__ == "__main__":
    main()
