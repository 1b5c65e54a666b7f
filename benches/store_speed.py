"""Time importing, looking up and sampling beside DuckDB, Raphtory and NumPy, and print the ratios.

Run it with `make bench`. Every figure, ours and the peers', is the best of `--repeats` runs.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "benches" / "peers"
BINARY = ROOT / "bin" / "tidegraph"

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
]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=ROOT).stdout


def whole_process(database: Path, sql: str) -> float:
    started = time.perf_counter()
    output_of(BINARY, database, "--format", "csv", "-c", sql)
    return time.perf_counter() - started


def build_lookups() -> str:
    """The path of the compiled benches/lookups.rs."""
    flags = ["--release", "--workspace", "--bench", "lookups", "--message-format", "json"]
    messages = map(json.loads, output_of("cargo", "build", *flags).splitlines())
    built = (message for message in messages if message.get("executable"))
    return str(next(m["executable"] for m in built if m["target"]["name"] == "lookups"))


def time_tidegraph(edges: Path, probes: Path, lookups: str, folder: Path) -> dict[str, float]:
    """Look-ups need exact times, as the peers have, and DINS the same five-minute grid as NumPy."""
    database = folder / "db"
    path = str(edges).replace("'", "''")
    seconds = {"import": whole_process(database, f"CREATE GRAPH g FROM '{path}'")}
    seconds |= json.loads(output_of(lookups, database, probes))
    whole_process(database, f"CREATE GRAPH grid FROM '{path}' WITH (resolution = '5 minutes')")
    samples = "FROM (SAMPLE NEGATIVE DINS FROM grid)"
    by_kind = f"SELECT kind, count(*) {samples} GROUP BY kind"
    lengths = "sum(octet_length(src) + octet_length(dst) + octet_length(kind))"
    columns = f"SELECT max(batch), max(anchor), max(ts), sum(label), {lengths} {samples}"
    seconds["dins_by_kind"] = whole_process(database, by_kind)
    seconds["dins_all_columns"] = whole_process(database, columns)
    shutil.rmtree(database)
    return seconds


def readable(seconds: float) -> str:
    for scale, unit in [(1, "s"), (1e-3, "ms"), (1e-6, "µs")]:
        if seconds >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--edges", type=Path, help="CSV of src, dst, ts in time order; else generated")
    cli.add_argument("--repeats", type=int, default=3)
    args = cli.parse_args()
    lookups = build_lookups()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        edges = args.edges.resolve() if args.edges else folder / "edges.csv"
        if not args.edges:
            output_of(sys.executable, PEERS / "make_graph.py", edges)
        probes = folder / "probes.csv"
        # The same rows that the peers look up.
        pd.read_csv(edges, engine="pyarrow").sample(200, random_state=0).to_csv(probes, index=False)
        runs = [
            json.loads(output_of(sys.executable, PEERS / "store.py", edges))
            | {"tidegraph": time_tidegraph(edges, probes, lookups, folder)}
            for _ in range(args.repeats)
        ]
    print("| Work | Tidegraph | Peer | Peer's time | Ratio |\n|---|---|---|---|---|")
    for work, our_name, peer, their_name in COMPARISONS:
        ours = min(run["tidegraph"][our_name] for run in runs)
        theirs = min(run[peer][their_name] for run in runs)
        print(
            f"| {work} | {readable(ours)} | {peer} | {readable(theirs)} | {theirs / ours:,.1f}x |"
        )


if __name__ == "__main__":
    main()
