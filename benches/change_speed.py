"""Time small changes to a graph, reading it afterwards, and stored tables, beside DuckDB.

Both sides run the statements in order through Python, on a new database for each round. A time is
the best of `--rounds`. The node is the busiest sender, which with hubs is the busiest receiver too.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from feature_speed import Times, constants, measure
from features import FEATURES, Feature, alike
from harness import print_header, print_row, ratio, readable
from interfaces import peer, python
from shapes import FORUM, skewed, uniform

PROPERTIES = f", i AS id, round({uniform(4)} * 100, 2) AS amount"
GRAPHS = {
    "no hubs": replace(FORUM, src=f"'u' || {skewed(1, 1)}", dst=f"'u' || {skewed(2, 1)}"),
    "hubs": FORUM,
}
KNOWN = {feature.name: feature for feature in FEATURES}
READS = [
    KNOWN["neighbors_list(), 100,000"],
    KNOWN["SAMPLE DINS"],
    alike("sum a property", "SELECT sum(amount) FROM g"),
]


def reads(when: str) -> list[Feature]:
    """Each is run twice, as the first run also verifies the index's pages."""
    return [read._replace(name=f"{read.name}, {when}") for read in READS for _ in range(2)]


CHANGES = [
    KNOWN["import CSV"]._replace(name="import Parquet"),
    *reads("before"),
    alike("UPDATE a sender's property", "UPDATE g SET amount = amount + 1 WHERE src = {node}"),
    alike("UPDATE a sender's id", "UPDATE g SET src = 'renamed' WHERE src = {node}"),
    alike("DELETE a sender", "DELETE FROM g WHERE src = 'renamed'"),
    alike("UPDATE a receiver's property", "UPDATE g SET amount = 0 WHERE dst = {node}"),
    alike("DELETE a receiver", "DELETE FROM g WHERE dst = {node}"),
    *reads("after"),
    alike("ADD COLUMN", "ALTER TABLE g ADD COLUMN reviewed BOOLEAN")._replace(
        sql="ALTER GRAPH g ADD COLUMN reviewed BOOLEAN"
    ),
]
TABLES = [
    alike("table: import", "CREATE TABLE g AS SELECT id, src, amount FROM {edges}"),
    *2 * [alike("table: sum", "SELECT sum(amount) FROM g")],
    *2 * [alike("table: filter", "SELECT count(*) FROM g WHERE amount < 5 AND src LIKE '%77'")],
    *2 * [alike("table: group", "SELECT id % 100, avg(amount) FROM g GROUP BY 1")],
    *2 * [alike("table: read every row", "SELECT * FROM g")],
    *2 * [alike("table: look up a key", "SELECT * FROM g WHERE id = 777")],
    alike("table: UPDATE a row", "UPDATE g SET amount = 0 WHERE id = 777"),
    alike("table: DELETE a row", "DELETE FROM g WHERE id = 778"),
    alike("table: SUMMARIZE", "SUMMARIZE g"),
    alike("table: UPDATE every row", "UPDATE g SET amount = amount * 2"),
    Feature("clear", "DROP TABLE g; CREATE GRAPH g (src TEXT, dst TEXT, ts TIMESTAMP)"),
]


def cell(name: str, ours: Times, theirs: Times) -> str:
    lead = f", {ratio(theirs[name], ours[name])}" if name in theirs else ""
    return readable(ours[name]) + lead


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--sizes", nargs="+", type=int, default=[4_000_000, 40_000_000])
    cli.add_argument("--shapes", nargs="+", default=[*GRAPHS], choices=GRAPHS)
    cli.add_argument("--parts", nargs="+", default=["changes", "tables"])
    cli.add_argument("--rounds", type=int, default=2)
    cli.add_argument("--inputs", type=Path, help="a folder that keeps the generated files")
    args = cli.parse_args()
    parts = {"changes": (CHANGES, args.shapes), "tables": (TABLES, args.shapes[:1])}
    with tempfile.TemporaryDirectory() as scratch:
        for features, shapes in map(parts.__getitem__, args.parts):
            columns = {}
            for shape, size in ((shape, size) for shape in shapes for size in args.sizes):
                edges = (args.inputs or Path(scratch)) / f"{shape}-{size}.parquet"
                if not edges.exists():
                    replace(GRAPHS[shape], properties=PROPERTIES).write(edges, size)
                values = constants(edges, "")
                times = [measure(side, features, values, args.rounds) for side in (python, peer)]
                columns[f"{shape}, {size:,}"] = times
            print_header("Our time, and our lead over DuckDB", "Statement", *columns)
            for name in dict.fromkeys(it.name for it in features if it.name != "clear"):
                print_row(name, *(cell(name, *times) for times in columns.values()))


if __name__ == "__main__":
    main()
