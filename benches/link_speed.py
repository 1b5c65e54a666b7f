"""PULSE for links, with its defaults: accuracy on real graphs, and speed on large simulated forums.

The largest forum needs about 6 GB of disk.
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import (
    SHARED,
    build_rust,
    print_header,
    print_row,
    quoted,
    readable,
    real_data,
    run_sql,
    seconds_of,
)
from scale import Runner

import tidegraph

GRAPHS = {
    "movielens": ("films/movielens.csv.gz", "bipartite = true"),
    "tweetings": ("films/tweetings.csv.gz", "bipartite = true"),
    "wiki": ("benchmarks/wikipedia.csv.gz", "bipartite = true"),
    "college": ("benchmarks/CollegeMsg.txt.gz", "bipartite = false"),
    "enron": ("benchmarks/ml_enron.csv.gz", "bipartite = false"),
    "forum": ("forum/edges.csv.gz", "resolution = '5 minutes'"),
}
AUTUMN = "WHERE ts >= '2021-10-01' AND ts < '2021-12-01'"
FORUM_SPLIT = "validate_from = '2021-11-01', test_from = '2021-11-16'"
RANKING = ("mrr", "negatives = 'ranking'")
DYGLIB = [
    ("ap", f"negatives = '{kind}', protocol = 'dyglib'")
    for kind in ("random", "historical", "inductive")
]
TGB = ("mrr", "protocol = 'tgb', per_edge = 1000")
# A graph, the bounds and the options of TRAIN, and each metric with the options of EVALUATE.
RUNS = [
    ("movielens", "", "seed = 0", [RANKING]),
    ("tweetings", "", "seed = 0", [RANKING]),
    ("college", "", "negatives = 'random'", DYGLIB),
    ("college", "", "negatives = 'random + historical'", DYGLIB),
    ("enron", "", "negatives = 'random'", DYGLIB[:1]),
    ("forum", AUTUMN, f"negatives = 'random', {FORUM_SPLIT}", [("auc", "seed = 0"), RANKING]),
    ("forum", AUTUMN, FORUM_SPLIT, [("auc", "seed = 0"), RANKING]),
    *(("wiki", "", f"protocol = 'tgb', seed = {seed}", [TGB]) for seed in range(5)),
]
# A simulated forum lasts 90 days, and has at most so many edges.
SIMULATED_EDGES = 20_000_000
ASKED = 50
BATCH = 100_000


def top_ten(db: tidegraph.Connection, node: object, arguments: str = "") -> list[object]:
    rows = db.sql(f"SELECT node FROM recommend('m', {quoted(node)}{arguments})").fetchall()
    return [other for (other,) in rows]


def recall(db: tidegraph.Connection, asked: list[tuple[object, ...]]) -> str:
    """The share of the exact top ten that a shortlist finds, for each sender at its time."""
    found, wanted = 0, 0
    for node, ts in asked:
        at = f", at => {quoted(ts)}"
        exact = top_ten(db, node, f"{at}, exact => true")
        found, wanted = found + len({*exact} & {*top_ten(db, node, at)}), wanted + len(exact)
    return f"{found / wanted:.1%}"


def spread_edges(db: tidegraph.Connection, graph: str, count: int) -> list[tuple[object, ...]]:
    """The senders and times of edges that are evenly spread over the last 15,000."""
    latest = db.sql(f"SELECT src, ts FROM {graph} ORDER BY ts DESC LIMIT 15000").fetchall()
    return latest[:: len(latest) // count]


def accuracy(folder: Path, graphs: list[str]) -> None:
    columns = ["Graph", "Trained with", "Training", "Test metrics", "Their floors", "Top ten found"]
    print_header("Accuracy", *columns)
    with tidegraph.connect(folder / "real", progress=False) as db:
        for graph, bounds, options, metrics in (run for run in RUNS if run[0] in graphs):
            file, settings = GRAPHS[graph]
            source = quoted(real_data(SHARED / "data" / file))
            db.sql(f"CREATE GRAPH IF NOT EXISTS {graph} FROM {source} WITH ({settings})")
            train = f"TRAIN OR REPLACE MODEL m USING PULSE ON {graph} {bounds} WITH ({options})"
            seconds, values, floors = seconds_of(partial(db.sql, train)), [], []
            for metric, given in metrics:
                floor = "floor_mrr" if metric == "mrr" else "floor_auc"
                query = f"SELECT {metric}, {floor} FROM (EVALUATE MODEL m WITH ({given}))"
                value, lowest = db.sql(query).fetchall()[-1]
                values.append(f"{metric} {value:.4f}")
                floors.append(f"{floor} {lowest:.3f}")
            found = recall(db, spread_edges(db, graph, ASKED))
            print_row(
                graph, options, readable(seconds), ", ".join(values), ", ".join(floors), found
            )


def grown_forums(folder: Path, sizes: list[int]) -> Iterator[tuple[int, Path]]:
    """A forum of each size. One of several seasons grows from the one before, where it can."""
    seasons: dict[Path, int] = {}
    for edges in sizes:
        each = min(edges, SIMULATED_EDGES)
        database = folder / f"forum-{each}"
        for season in range(seasons.get(database, 0), edges // each):
            rows = f"simulated_forum(edges => {each}, seed => {season})"
            shifted = f"SELECT src, dst, ts + INTERVAL '{90 * season} days' AS ts FROM {rows}"
            run_sql(database, f"{'INSERT INTO g' if season else 'CREATE GRAPH g AS'} {shifted}")
        seasons[database] = edges // each
        yield edges, database


def latencies(db: tidegraph.Connection, nodes: list[tuple[object, ...]]) -> str:
    times = [seconds_of(partial(top_ten, db, node)) for node, *_ in nodes]
    return f"{readable(statistics.median(times))} / {readable(max(times))}"


def at_scale(program: str, database: Path, exact: int, batch: int) -> dict[str, str]:
    train = "TRAIN OR REPLACE MODEL m USING PULSE ON g"
    figures = {"TRAIN, with its peak of anonymous memory": Runner(program, database).once(train)}
    with tidegraph.connect(database, progress=False) as db:
        ((end,),) = db.sql("SELECT max(ts) FROM g").fetchall()
        lately = f"g WHERE ts >= TIMESTAMP {quoted(end)} - INTERVAL '30 days'"
        db.sql(
            f"CREATE TEMP TABLE senders AS SELECT src, count(*) AS sent FROM {lately} GROUP BY 1"
        )
        users = f"(SELECT src FROM senders ORDER BY reverse(src) LIMIT {batch})"
        lists = f"SELECT sum(cardinality(recommend_list('m', src))) FROM {users}"
        seconds = seconds_of(lambda: db.sql(lists).fetchall())
        ((count,),) = db.sql(f"SELECT count(*) FROM {users}").fetchall()
        figures["users a second, in one query"] = f"{count / seconds:,.0f}"
        for name, order in [("a light user", "sent"), ("a hub", "sent DESC")]:
            nodes = db.sql(
                f"SELECT src FROM senders ORDER BY {order}, src LIMIT {ASKED}"
            ).fetchall()
            figures[f"recommend() for {name}: median / worst"] = latencies(db, nodes)
        figures["top ten found"] = recall(db, spread_edges(db, "g", exact)) if exact else "-"
    return figures


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--graphs", nargs="*", default=[*GRAPHS])
    cli.add_argument("--sizes", nargs="*", type=int, default=[4 * 10**6, 4 * 10**7, 10**8])
    cli.add_argument("--exact", type=int, default=10, help="exact lists to compare at each size")
    cli.add_argument("--batch", type=int, default=BATCH, help="the users of one query")
    cli.add_argument("--rust", help="the compiled statements.rs, if it is not to be built")
    args = cli.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if args.sizes:
            program = args.rust or build_rust("statements")
            forums = grown_forums(Path(name), args.sizes)
            columns = [at_scale(program, path, args.exact, args.batch) for _, path in forums]
            print_header("From Python", "Edges", *(f"{edges:,}" for edges in args.sizes))
            for figure in columns[0]:
                print_row(figure, *(column[figure] for column in columns))
        if args.graphs:
            accuracy(Path(name), args.graphs)


if __name__ == "__main__":
    main()
