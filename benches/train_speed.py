"""Time the networks' training beside TGM's and print the ratios. Then time DINS and scoring.

`--edges`, `--start` and `--end` choose other data.
Both sides run one epoch from a cold start, at the papers' sizes, with one random negative an edge.
Each counts its sampling and neighbour look-ups, and neither counts loading the edges.
"""

import argparse
import os
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import (
    PEERS,
    SHARED,
    Row,
    json_lines,
    print_header,
    print_row,
    quoted,
    real_data,
    run_sql,
)

MODELS = ["tgn", "graphmixer", "dygformer"]
# TGM's networks are as published, so ours are too.
AS_PUBLISHED = "time_scale = 'linear', directed = false, average_weights = false"
# Without this, glibc makes the peer fault its large tensors in again at every step.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 36)}


@dataclass
class Database:
    """A database with one graph, `g`. Every statement runs in a new process."""

    path: Path
    device: str

    def run(self, sql: str) -> list[Row]:
        return run_sql(self.path, sql)

    def timed(self, sql: str) -> tuple[list[Row], float]:
        started = time.perf_counter()
        return self.run(sql), time.perf_counter() - started

    def load(self, edges: Path, start: str, end: str) -> None:
        self.run(
            f"CREATE GRAPH whole FROM {quoted(edges)};"
            "CREATE GRAPH g WITH (resolution = '5 minutes') AS"
            f" SELECT src, dst, ts FROM whole WHERE ts >= '{start}' AND ts < '{end}'"
        )

    def epoch(self, model: str, options: str) -> Row:
        """Trains the model `m` for one epoch over every edge."""
        (row,) = self.run(
            f"TRAIN OR REPLACE MODEL m USING {model} ON g WITH (batch_size = 1000, {AS_PUBLISHED},"
            f" epochs = 1, split = '100/0/0', device = '{self.device}', {options})"
        )
        return row


def rate(epoch: Row, unit: str = "edges") -> float:
    return float(epoch[unit] / epoch["seconds"])


def peer_rate(args: argparse.Namespace, model: str, batch_size: int) -> float:
    bounds = ["--start", args.start, "--end", args.end]
    settings = ["--batch-size", str(batch_size), "--device", args.device]
    command = [args.peer_python, PEERS / "train.py", model, args.edges, *bounds, *settings]
    (report,) = json_lines(*command, env=os.environ | KEEP_FREED_MEMORY)
    return rate(report)


def compare(database: Database, args: argparse.Namespace) -> None:
    columns = ["Model", "TGM (batch)", "Tidegraph", "Ratio", "With f32", "Ratio"]
    print_header("Training, edges a second", *columns)
    for model in args.models:
        theirs, size = max((peer_rate(args, model, size), size) for size in args.peer_batches)
        cells = [model, f"{theirs:,.0f} ({size})"]
        for precision in ["auto", "f32"]:
            ours = rate(database.epoch(model, f"negatives = 'random', precision = '{precision}'"))
            cells += [f"{ours:,.0f}", f"{ours / theirs:.1f}x"]
        print_row(*cells)


def time_uses(database: Database, args: argparse.Namespace) -> None:
    """The queries are timed as whole processes, which also load the model and replay its memory."""
    columns = ["Model", "DINS epoch", "Samples a second", "EVALUATE", "score()", "recommend()"]
    print_header("DINS and scoring", *columns)
    (busiest,) = database.run("SELECT src FROM g GROUP BY src ORDER BY count(*) DESC, src LIMIT 1")
    node = quoted(busiest["src"])
    for model in args.models:
        epoch = database.epoch(model, "negatives = 'dins'")
        _, evaluate = database.timed(f"EVALUATE MODEL m WHERE ts >= '{args.evaluate_from}'")
        scored = "SELECT count(*) AS edges, avg(score('m', src, dst, ts)) FROM g"
        (row,), score = database.timed(scored)
        _, recommend = database.timed(f"SELECT * FROM recommend('m', {node})")
        print_row(
            model,
            f"{epoch['seconds']:.1f} s",
            f"{rate(epoch, 'samples'):,.0f}",
            f"{evaluate:.1f} s",
            f"{row['edges'] / score:,.0f} a second",
            f"{recommend:.2f} s",
        )


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--edges", type=Path, default=SHARED / "data" / "forum" / "edges.csv.gz")
    cli.add_argument("--start", default="2021-10-10")
    cli.add_argument("--end", default="2021-10-17")
    cli.add_argument("--evaluate-from", default="2021-10-16")
    cli.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    cli.add_argument("--only", choices=["training", "uses"], help="print one table of the two")
    cli.add_argument("--device", default="cpu")
    cli.add_argument("--peer-python", default=sys.executable, help="a Python that has TGM")
    cli.add_argument("--peer-batches", nargs="+", type=int, default=[200, 1000])
    args = cli.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        database = Database(Path(folder) / "db", args.device)
        database.load(real_data(args.edges), args.start, args.end)
        if args.only != "uses":
            compare(database, args)
        if args.only != "training":
            time_uses(database, args)


if __name__ == "__main__":
    main()
