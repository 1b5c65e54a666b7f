"""Trains TDGNN on a live chat, and draws the states of its viewers with scikit-learn's t-SNE.

python examples/viewers_tsne.py [stream.live_chat.json] [--figure viewers.svg] [--points 600]

Without a log it draws a simulated stream. A point is a viewer just after a message of the test
range, and its colour says whether that viewer had paid within the last 30 seconds.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.manifold import TSNE

import tidegraph


def load(db: tidegraph.Connection, log: Path | None) -> None:
    if log is None:
        db.sql("CREATE TEMP VIEW log AS SELECT * FROM simulated_chat()")
    db.sql("CREATE GRAPH stream AS SELECT * FROM chat_graph(?)", [log or "log"])


def draw(db: tidegraph.Connection, figure: Path, points: int) -> pd.DataFrame:
    """Writes the figure, and returns its points. Payers are rare, so up to half are theirs."""
    db.sql("TRAIN MODEL payers USING TDGNN ON stream WITH (label = 'paid', window = '30 seconds')")
    samples = db.sql("EVALUATE MODEL payers WITH (detail = true)").to_pandas()
    db.register("chosen", samples.sample(frac=1, random_state=0).groupby("label").head(points // 2))
    states = db.sql(
        "SELECT CASE label WHEN 1 THEN 'paid' ELSE 'did not pay' END AS viewer,"
        " embedding('payers', src, ts) AS state FROM chosen ORDER BY viewer, ts"
    ).to_pandas()
    tsne = TSNE(perplexity=min(30, len(states) - 1), random_state=0)
    x, y = tsne.fit_transform(np.stack(states.state)).T
    plane = pd.DataFrame({"x": x, "y": y, "viewer": states.viewer})
    db.register("plane", plane)
    db.sql(
        "COPY (SELECT * FROM plane) TO ? WITH (chart = 'scatter', x = 'x', y = 'y',"
        " series = 'viewer', title = 'TDGNN states, by t-SNE')",
        [figure],
    )
    return plane


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, nargs="?")
    parser.add_argument("--figure", type=Path, default=Path("viewers.svg"))
    parser.add_argument("--points", type=int, default=600)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, tidegraph.connect(Path(folder) / "db") as db:
        load(db, given.log)
        plane = draw(db, given.figure, given.points)
    print(f"wrote {len(plane)} points to {given.figure}")


if __name__ == "__main__":
    main()
