"""Time importing, looking up and sampling beside DuckDB, Raphtory and NumPy, and print the ratios.

Every figure, ours and the peers', is the best of `--repeats` runs.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import (
    PEERS,
    build_rust,
    json_lines,
    print_header,
    print_row,
    quoted,
    ratio,
    readable,
    run_sql,
    seconds_of,
)

# The work, the name of our figure, the peer, and the name of its figure.
COMPARISONS = [
    ("import, durable and indexed", "import", "duckdb", "import_indexed"),
    ("import, peer without indexes", "import", "duckdb", "import"),
    ("import, peer in memory", "import", "raphtory", "import_in_memory"),
    ("DINS, counted by kind", "dins_by_kind", "numpy", "dins"),
    ("DINS, every column read", "dins_all_columns", "numpy", "dins"),
    ("neighbors(), one call", "neighbors", "duckdb", "neighbors"),
    ("neighbors(), one call", "neighbors", "raphtory", "neighbors"),
    ("neighbors from Rust, first pass", "neighbors_rust_first", "raphtory", "neighbors"),
    ("neighbors from Rust, second pass", "neighbors_rust", "raphtory", "neighbors"),
    ("history of one pair", "pair_history", "duckdb", "pair_history"),
    ("ten busiest receivers", "top_receivers", "duckdb", "top_receivers"),
    ("start Python, connect, SELECT 1", "start", "duckdb", "start"),
]


def whole_process(database: Path, sql: str) -> float:
    return seconds_of(lambda: run_sql(database, sql))


def python_start(package: str, database: Path) -> float:
    script = f"import {package}; {package}.connect({str(database)!r}).sql('SELECT 1').fetchall()"
    return seconds_of(lambda: subprocess.check_call([sys.executable, "-c", script]))


def time_peers(edges: Path, folder: Path) -> dict[str, dict[str, float]]:
    (seconds,) = json_lines(sys.executable, PEERS / "store.py", edges)
    seconds["duckdb"]["start"] = python_start("duckdb", folder / "peer.db")
    return seconds


def time_tidegraph(edges: Path, probes: Path, lookups: str, folder: Path) -> dict[str, float]:
    """Look-ups need exact times, as the peers have, and DINS the same five-minute grid as NumPy."""
    database = folder / "db"
    path = quoted(edges)
    seconds = {"import": whole_process(database, f"CREATE GRAPH g FROM {path}")}
    seconds |= json_lines(lookups, database, probes)[0]
    whole_process(database, f"CREATE GRAPH grid FROM {path} WITH (resolution = '5 minutes')")
    samples = "FROM (SAMPLE NEGATIVE DINS FROM grid)"
    by_kind = f"SELECT kind, count(*) {samples} GROUP BY kind"
    lengths = "sum(octet_length(src) + octet_length(dst) + octet_length(kind))"
    columns = f"SELECT max(batch), max(anchor), max(ts), sum(label), {lengths} {samples}"
    seconds["dins_by_kind"] = whole_process(database, by_kind)
    seconds["dins_all_columns"] = whole_process(database, columns)
    seconds["start"] = python_start("tidegraph", database)
    shutil.rmtree(database)
    return seconds


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--edges", type=Path, help="CSV of src, dst, ts in time order; else generated")
    cli.add_argument("--repeats", type=int, default=3)
    args = cli.parse_args()
    lookups = build_rust("lookups")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        edges = args.edges.resolve() if args.edges else folder / "edges.csv"
        if not args.edges:
            subprocess.check_call([sys.executable, PEERS / "make_graph.py", edges])
        probes = folder / "probes.csv"
        # The same rows that the peers look up.
        pd.read_csv(edges, engine="pyarrow").sample(200, random_state=0).to_csv(probes, index=False)
        runs = [
            time_peers(edges, folder)
            | {"tidegraph": time_tidegraph(edges, probes, lookups, folder)}
            for _ in range(args.repeats)
        ]
    print_header(
        "Storing, looking up and sampling", "Work", "Tidegraph", "Peer", "Peer's time", "Ratio"
    )
    for work, our_name, peer, their_name in COMPARISONS:
        ours = min(run["tidegraph"][our_name] for run in runs)
        theirs = min(run[peer][their_name] for run in runs)
        print_row(work, readable(ours), peer, readable(theirs), ratio(theirs, ours))
    assembly = min(run["tidegraph"]["assembly"] for run in runs)
    print(f"\nBatches: {1 / assembly:,.0f} DINS samples a second, with 20 edges of both ends")


if __name__ == "__main__":
    main()
