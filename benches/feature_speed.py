"""Time every feature through the command, Rust and Python, beside DuckDB where it has the feature.

The first tables take one shape of graph at each size. The last takes every shape, through Rust.
Each interface runs the statements of `features.py` once, in order, on a database of its own.
A statement that is refused, as TRAIN is where every edge has one time, shows as a dash.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

import duckdb
from features import FEATURES
from harness import BINARY, build_rust, print_header, print_row, quoted, readable, seconds_of
from shapes import SHAPES

RECENT_EDGES = 20_000
SINGLE_INSERTS = 100_000

Timer = Callable[[str], float | None]
Interface = Callable[[Path], AbstractContextManager[Timer]]
Times = dict[str, float | None]


def refused(sql: str, why: object) -> None:
    print(f"refused: {sql}: {why}", file=sys.stderr)


@contextmanager
def command(database: Path) -> Iterator[Timer]:
    """A process for each statement, which also writes the rows as CSV."""

    def run(sql: str) -> float | None:
        line = [str(BINARY), str(database), "--format", "csv", "-c", sql]
        quiet = subprocess.DEVNULL
        try:
            return seconds_of(lambda: subprocess.check_call(line, stdout=quiet, stderr=quiet))
        except subprocess.CalledProcessError:
            return None

    yield run


@contextmanager
def rust(program: str, database: Path) -> Iterator[Timer]:
    pipe = subprocess.PIPE
    with subprocess.Popen([program, database], stdin=pipe, stdout=pipe, text=True) as process:

        def run(sql: str) -> float | None:
            assert process.stdin and process.stdout
            print(sql, file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            if isinstance(answer, str):
                refused(sql, answer)
                return None
            return float(answer)

        yield run


@contextmanager
def python(database: Path) -> Iterator[Timer]:
    import tidegraph

    def run(sql: str) -> float | None:
        try:
            return seconds_of(lambda: sum(1 for _ in db.sql(sql).record_batches()))
        except tidegraph.Error:
            return None

    with tidegraph.connect(database) as db:
        db.register("warm", {"pyarrow": [1]})
        yield run


@contextmanager
def peer(database: Path) -> Iterator[Timer]:
    def read(sql: str) -> int:
        rows = db.sql(sql)
        return 0 if rows is None else sum(1 for _ in rows.to_arrow_reader())

    with duckdb.connect(database) as db:
        read("SELECT 0")
        yield lambda sql: seconds_of(partial(read, sql))


def constants(edges: Path, options: str) -> dict[str, str]:
    """What the statements leave open, but for the folder."""
    with duckdb.connect() as db:
        db.execute("CREATE TABLE g AS SELECT src, ts FROM read_csv(?)", [str(edges)])
        newest = f"SELECT ts FROM g ORDER BY ts DESC LIMIT {RECENT_EDGES}"
        times = ["(SELECT quantile_disc(ts, 0.5) FROM g)", f"(SELECT min(ts) FROM ({newest}))"]
        as_times = ", ".join(f"make_timestamp({time} * 1000000)" for time in times)
        busiest = "SELECT src FROM g GROUP BY src ORDER BY count(*) DESC, src LIMIT 1"
        ((node, middle, recent),) = db.execute(f"SELECT ({busiest}), {as_times}").fetchall()
    given = {"edges": edges, "node": node, "middle": middle, "recent": recent}
    with_options = f"WITH ({options})" if options else ""
    return {name: quoted(value) for name, value in given.items()} | {"options": with_options}


def grow(run: Timer, values: dict[str, str]) -> float:
    """Makes the graph by single inserts, and gives their mean time."""
    run("CREATE GRAPH g (src TEXT, dst TEXT, ts TIMESTAMP)")
    rows = duckdb.sql(f"FROM {values['edges']}").fetchall()
    times = (run(f"INSERT INTO g VALUES ('{src}', '{dst}', {ts})") for src, dst, ts in rows)
    return sum(filter(None, times)) / len(rows)


def measure(interface: Interface, values: dict[str, str], is_grown: bool = False) -> Times:
    times: Times = {}
    with tempfile.TemporaryDirectory() as out, interface(Path(out) / "db") as run:
        for feature in FEATURES:
            sql = feature.duckdb if interface is peer else feature.sql
            if is_grown and feature.name == "import CSV":
                times[feature.name] = grow(run, values)
            elif sql:
                times[feature.name] = run(sql.format(out=out, **values))
    return times


@contextmanager
def prepared(shape: str, edges: int) -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "edges.csv"
        SHAPES[shape].write(path, edges)
        yield constants(path, SHAPES[shape].options)


def cell(seconds: float | None) -> str:
    return "-" if seconds is None else readable(seconds)


def ratio(ours: float | None, theirs: float | None) -> str:
    return f"{theirs / ours:.1f}x" if ours and theirs else ""


def by_interface(title: str, values: dict[str, str], interfaces: dict[str, Interface]) -> None:
    columns = {name: measure(interface, values) for name, interface in interfaces.items()}
    theirs = measure(peer, values)
    print_header(title, "Feature", *columns, "DuckDB", "Rust's lead")
    for name, *_ in FEATURES:
        cells = [cell(times[name]) for times in columns.values()]
        peers = cell(theirs[name]) if name in theirs else ""
        print_row(name, *cells, peers, ratio(columns["Rust"][name], theirs.get(name)))


def by_shape(shapes: list[str], edges: int, ours: Interface) -> None:
    columns = {}
    for shape in shapes:
        is_grown = shape == "grown"
        with prepared(*(("forum", SINGLE_INSERTS) if is_grown else (shape, edges))) as values:
            columns[shape] = measure(ours, values, is_grown), measure(peer, values)
    print_header(f"{edges:,} edges through Rust, and its lead over DuckDB", "Feature", *columns)
    for name, *_ in FEATURES:
        pairs = [(our[name], their.get(name)) for our, their in columns.values()]
        print_row(name, *(f"{cell(pair[0])} {ratio(*pair)}".strip() for pair in pairs))


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--sizes", nargs="*", type=int, default=[1000, 4_000_000, 40_000_000])
    cli.add_argument("--files", nargs="*", type=Path, default=[], help="src, dst, epoch ts")
    cli.add_argument("--shapes", nargs="*", default=[*SHAPES, "grown"])
    cli.add_argument("--shape-edges", type=int, default=2_000_000)
    cli.add_argument("--only-rust", action="store_true")
    cli.add_argument("--rust", help="the compiled statements.rs, if it is not to be built")
    args = cli.parse_args()
    through_rust: Interface = partial(rust, args.rust or build_rust("statements"))
    interfaces: dict[str, Interface] = {"Rust": through_rust}
    if not args.only_rust:
        interfaces |= {"Python": python, "Command": command}
    for size in args.sizes:
        with prepared("forum", size) as values:
            by_interface(f"{size:,} edges", values, interfaces)
    for file in args.files:
        by_interface(file.name, constants(file, ""), interfaces)
    if args.shapes:
        by_shape(args.shapes, args.shape_edges, through_rust)


if __name__ == "__main__":
    main()
