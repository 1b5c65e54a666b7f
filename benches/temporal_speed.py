"""Time windows by node, joins within a time gap, EXISTS and ASOF JOIN beside DuckDB.

Each time is the best of `--repeats` runs on an open database, and the two results must be equal.
DuckDB is stopped after `--limit` seconds, which then gives a lower bound of the ratio.
"""

import argparse
import tempfile
import threading
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
from harness import print_header, print_row, quoted, ratio, readable, seconds_of
from shapes import SHAPES

import tidegraph

GAP = "ts - lag(ts) OVER (PARTITION BY {} ORDER BY ts)"
LAST_DAY = "PARTITION BY src ORDER BY ts RANGE INTERVAL '1 day' PRECEDING"
QUERIES = {
    "gap by sender": f"SELECT max(gap) FROM (SELECT {GAP.format('src')} AS gap FROM g)",
    "gap by receiver": f"SELECT max(gap) FROM (SELECT {GAP.format('dst')} AS gap FROM g)",
    "gap by pair": f"SELECT max(gap) FROM (SELECT {GAP.format('src, dst')} AS gap FROM g)",
    "count in the last day": f"SELECT sum(n) FROM (SELECT count(*) OVER ({LAST_DAY}) AS n FROM g)",
    "two hops within a minute": "SELECT count(*) FROM g a JOIN g b"
    " ON a.dst = b.src AND b.ts > a.ts AND b.ts <= a.ts + INTERVAL '1 minute'",
    "EXISTS of a later edge": "SELECT count(*) FROM g a"
    " WHERE EXISTS (SELECT 1 FROM g b WHERE b.src = a.src AND b.ts > a.ts)",
    "EXISTS of a later reply": "SELECT count(*) FROM g a WHERE EXISTS"
    " (SELECT 1 FROM g b WHERE b.src = a.dst AND b.dst = a.src AND b.ts > a.ts)",
    "ASOF JOIN": "SELECT count(*), max(a.ts - b.ts) FROM g a"
    " ASOF JOIN g b ON a.dst = b.src AND a.ts > b.ts",
}


def best(db: Any, sql: str, repeats: int) -> tuple[float, Any]:
    results = []
    run = partial(seconds_of, lambda: results.append(db.sql(sql).fetchall()))
    return min(run() for _ in range(repeats)), results[0]


def compare(ours: Any, theirs: Any, sql: str, args: argparse.Namespace) -> str:
    seconds, result = best(ours, sql, args.repeats)
    timer = threading.Timer(args.limit, theirs.interrupt)
    timer.start()
    try:
        their_seconds, expected = best(theirs, sql, 1)
    except duckdb.InterruptException:
        return f"{readable(seconds)}; over {ratio(args.limit, seconds)}"
    finally:
        timer.cancel()
    if result != expected:
        raise AssertionError(f"{sql}\ngave {result}, and DuckDB {expected}")
    if args.repeats > 1:
        their_seconds = min(their_seconds, best(theirs, sql, args.repeats - 1)[0])
    return f"{readable(seconds)}; {ratio(their_seconds, seconds)}"


def time_graph(shape: str, edges: int, args: argparse.Namespace) -> list[str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        SHAPES[shape].write(folder / "edges.csv", edges)
        path = quoted(folder / "edges.csv")
        with tidegraph.connect(folder / "db", progress=False) as ours, duckdb.connect() as theirs:
            ours.sql(f"CREATE GRAPH g FROM {path}")
            theirs.sql("SET enable_progress_bar = false")
            columns = "src, dst, make_timestamp(ts * 1000000) AS ts"
            theirs.sql(f"CREATE TABLE g AS SELECT {columns} FROM {path}")
            return [compare(ours, theirs, sql, args) for sql in QUERIES.values()]


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--edges", type=int, nargs="+", default=[4_000_000, 40_000_000])
    cli.add_argument("--shapes", nargs="+", choices=SHAPES, default=["even", "forum", "hub"])
    cli.add_argument("--repeats", type=int, default=2)
    cli.add_argument("--limit", type=float, default=20)
    args = cli.parse_args()
    print_header("Temporal SQL: our time, and the ratio to DuckDB", "Graph", *QUERIES)
    for edges in args.edges:
        for shape in args.shapes:
            print_row(f"{shape}, {edges:,}", *time_graph(shape, edges, args))


if __name__ == "__main__":
    main()
