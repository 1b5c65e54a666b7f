"""Time every feature through Rust, Python and the command, beside DuckDB where it has the feature.

The first tables take real graphs, and one shape at each size. The last takes every shape, through
Rust. Each interface runs the statements of `features.py` in order, on a new graph, and does so
`--rounds` times in one database. A time is the best of those. A statement that is refused, as TRAIN
is where every edge has one time, shows as a dash.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import duckdb
from features import CLEAR, FEATURES, READERS, Feature
from harness import (
    SHARED,
    RefusedError,
    build_rust,
    print_header,
    print_row,
    quoted,
    ratio,
    readable,
    run_sql,
)
from interfaces import Interface, Timer, command, peer, python, rust
from shapes import SHAPES, write_dumps

RECENT_EDGES = 20_000
SINGLE_INSERTS = 100_000
MAX_COMMENTS = 4_000_000
MAX_MESSAGES = 200_000
REAL = [
    SHARED / "data" / "forum/edges.csv.gz",
    SHARED / "data" / "benchmarks/sx-mathoverflow.txt.gz",
]

# What the statements leave open, but for the folder.
Values = dict[str, str]
# Seconds by feature.
Times = dict[str, float]


def constants(edges: Path, options: str) -> Values:
    with duckdb.connect() as db:
        db.execute(f"CREATE TABLE g AS SELECT src, ts FROM {quoted(edges)}")
        newest = f"SELECT ts FROM g ORDER BY ts DESC LIMIT {RECENT_EDGES}"
        times = ["(SELECT quantile_disc(ts, 0.5) FROM g)", f"(SELECT min(ts) FROM ({newest}))"]
        as_times = ", ".join(f"make_timestamp({time} * 1000000)" for time in times)
        busiest = "SELECT src FROM g GROUP BY src ORDER BY count(*) DESC, src LIMIT 1"
        ((node, middle, recent),) = db.execute(f"SELECT ({busiest}), {as_times}").fetchall()
    given = {"edges": edges, "node": node, "middle": middle, "recent": recent}
    with_options = f"WITH ({options})" if options else ""
    return {name: quoted(value) for name, value in given.items()} | {"options": with_options}


def other_inputs(edges: Path) -> Values:
    """Writes dumps and a chat log beside `edges`, of as many rows."""
    files = {name: edges.with_name(f"{name}.jsonl") for name in ["posts", "comments"]}
    write_dumps(edges, files["posts"], files["comments"], MAX_COMMENTS)
    ((rows,),) = duckdb.sql(f"SELECT count(*) FROM {quoted(edges)}").fetchall()
    chat = f"simulated_chat(messages => {min(rows, MAX_MESSAGES)}, rate => 100, width => 384)"
    files["chat"] = edges.with_name("chat.parquet")
    run_sql(edges.with_name("db"), f"COPY (FROM {chat}) TO {quoted(files['chat'])}")
    return {name: quoted(path) for name, path in files.items()}


@contextmanager
def edge_file(source: Path | tuple[str, int]) -> Iterator[Path]:
    """A real graph, or a shape of some size, as CSV with times in seconds."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "edges.csv"
        if isinstance(source, Path):
            load = f"CREATE GRAPH g FROM {quoted(source)}"
            rows = "SELECT src, dst, to_unixtime(ts) AS ts FROM g"
            run_sql(Path(folder) / "db", f"{load}; COPY ({rows}) TO {quoted(path)}")
        else:
            SHAPES[source[0]].write(path, source[1])
        yield path


def grow(run: Timer, values: Values) -> float:
    """Makes the graph by single inserts, and gives their mean time."""
    run("CREATE GRAPH g (src TEXT, dst TEXT, ts TIMESTAMP)")
    rows = duckdb.sql(f"FROM {values['edges']}").fetchall()
    times = (run(f"INSERT INTO g VALUES ('{src}', '{dst}', {ts})") for src, dst, ts in rows)
    return sum(times) / len(rows)


def measure(
    interface: Interface, features: list[Feature], values: Values, rounds: int, grows: bool = False
) -> Times:
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, interface(Path(folder) / "db") as run:
        for _ in range(rounds):
            with tempfile.TemporaryDirectory() as out:
                for name, ours, theirs in [*features, CLEAR]:
                    sql = theirs if interface is peer else ours
                    try:
                        if grows and name == "import CSV":
                            times[name].append(grow(run, values))
                        elif sql:
                            times[name].append(run(sql.format(out=out, **values)))
                    except RefusedError as error:
                        print(f"refused: {name}: {error}", file=sys.stderr)
    return {name: min(seconds) for name, seconds in times.items() if seconds}


def cell(name: str, *columns: Times) -> str:
    return " / ".join(readable(times[name]) if name in times else "-" for times in columns)


def print_leads(title: str, features: list[Feature], both: dict[str, tuple[Times, Times]]) -> None:
    print_header(title, "Feature", *both)
    for name in [feature.name for feature in features if feature.duckdb]:
        print_row(name, *(ratio(theirs[name], ours[name]) for ours, theirs in both.values()))


def chosen(features: list[Feature], args: argparse.Namespace) -> list[Feature]:
    """The others need the graph, so the import is always among them."""
    names = ["import CSV", *args.features]
    return [it for it in features if not args.features or it.name in names]


def by_size(args: argparse.Namespace, through_rust: Interface) -> None:
    sources: dict[str, Path | tuple[str, int]] = {file.name: file for file in args.files}
    sources |= {f"{size:,} edges": ("forum", size) for size in args.sizes}
    interfaces = [through_rust] if args.only_rust else [through_rust, python, command]
    features, columns, both = chosen(FEATURES + READERS, args), [], {}
    for title, source in sources.items():
        with edge_file(source) as edges:
            values = constants(edges, "")
            if set(features) & set(READERS):
                values |= other_inputs(edges)
            columns.append([measure(way, features, values, args.rounds) for way in interfaces])
            both[title] = columns[-1][0], measure(peer, features, values, args.rounds)
    print_header("Rust" if args.only_rust else "Rust / Python / command", "Feature", *sources)
    for name, *_ in features:
        print_row(name, *(cell(name, *times) for times in columns))
    print_leads("Rust's lead over DuckDB", features, both)


def by_shape(args: argparse.Namespace, through_rust: Interface) -> None:
    features, both = chosen(FEATURES, args), {}
    for shape in args.shapes:
        grows = shape == "grown"
        source = ("forum", SINGLE_INSERTS) if grows else (shape, args.shape_edges)
        with edge_file(source) as edges:
            values = constants(edges, SHAPES[source[0]].options)
            ours = measure(through_rust, features, values, args.rounds, grows)
            both[shape] = ours, measure(peer, features, values, args.rounds)
    print_header(f"{args.shape_edges:,} edges through Rust", "Feature", *both)
    for name, *_ in features:
        print_row(name, *(cell(name, ours) for ours, _ in both.values()))
    both.pop("grown", None)
    print_leads("Rust's lead over DuckDB, by shape", features, both)


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--sizes", nargs="*", type=int, default=[1000, 4_000_000, 40_000_000])
    cli.add_argument("--files", nargs="*", type=Path, default=[*filter(Path.exists, REAL)])
    cli.add_argument("--shapes", nargs="*", default=[*SHAPES, "grown"])
    cli.add_argument("--shape-edges", type=int, default=1_000_000)
    cli.add_argument("--features", nargs="*", default=[], help="their names; by default, all")
    cli.add_argument("--rounds", type=int, default=2)
    cli.add_argument("--only-rust", action="store_true")
    cli.add_argument("--rust", help="the compiled statements.rs, if it is not to be built")
    args = cli.parse_args()
    through_rust: Interface = partial(rust, args.rust or build_rust("statements"))
    if args.sizes or args.files:
        by_size(args, through_rust)
    if args.shapes:
        by_shape(args, through_rust)


if __name__ == "__main__":
    main()
