"""Time chat_graph() with embeddings given, and a live message from its insert to its score.

It needs the Python package: `make python`, then `scripts/env python benches/ingest_chat.py`.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from harness import print_header, print_row, readable, seconds_of

import tidegraph

SIMULATE = "SELECT * FROM simulated_chat(messages => ?, rate => ?, width => 384)"
FLOOD = """
    SELECT ts, author, 'let us go' AS text, (SELECT embedding FROM messages LIMIT 1) AS embedding
    FROM messages
"""
INSERT = "INSERT INTO g SELECT * FROM chat_graph('message', continue => 'g')"


def time_building(db: tidegraph.Connection, stream: str, table: str, degrees: int) -> None:
    rows = f"chat_graph('{table}', similarity => cos(radians({degrees})))"
    [(messages,)] = db.sql(f"SELECT count(*) FROM {table}").fetchall()
    built = seconds_of(lambda: db.sql(f"SELECT count(embedding) FROM {rows}").fetchall())
    stored = seconds_of(lambda: db.sql(f"CREATE GRAPH g AS SELECT * FROM {rows}"))
    [(edges,)] = db.sql("SELECT count(weight) FROM g").fetchall()
    rates = (f"{messages / seconds:,.0f}" for seconds in (built, stored))
    print_row(stream, f"{degrees}°", f"{edges / messages:.2f}", *rates)
    db.sql("DROP GRAPH g")


def building(db: tidegraph.Connection, messages: int) -> None:
    columns = "Stream", "Angle", "Edges a message", "Built", "Built and stored"
    print_header(f"Messages a second, of {messages:,}", *columns)
    for rate, angles in [(1, [15, 30, 60]), (100, [15, 30, 60]), (1000, [15])]:
        db.register("messages", db.sql(SIMULATE, [messages, rate]).to_arrow())
        for degrees in angles:
            time_building(db, f"{rate:,} a second", "messages", degrees)
    db.sql(f"CREATE TEMP TABLE flood AS {FLOOD}")
    time_building(db, "1,000 a second, all one phrase", "flood", 15)
    db.sql("DROP TABLE flood")


def live(db: tidegraph.Connection, messages: int, rate: int, inserts: int) -> None:
    """The model's first score after opening reads the stream once, and is timed apart."""
    simulated = f"simulated_chat(messages => {messages + inserts}, rate => {rate}, width => 384)"
    db.sql(f"CREATE OR REPLACE TEMP VIEW stream AS SELECT * FROM {simulated} LIMIT {messages}")
    db.sql("CREATE GRAPH g AS SELECT * FROM chat_graph('stream')")
    [(cut,)] = db.sql("SELECT max(ts) FROM (SELECT ts FROM g LIMIT 10000)").fetchall()
    options = "label = 'paid', window = '30 seconds', epochs = 1, split = '100/0/0'"
    db.sql(f"TRAIN MODEL m USING TDGNN ON g WHERE ts < ? WITH ({options})", [cut]).fetchall()
    first = seconds_of(lambda: db.sql("SELECT * FROM predict('m')").fetchall())
    coming = db.sql(f"SELECT * FROM {simulated} OFFSET {messages}").to_arrow()

    def insert(number: int) -> None:
        db.register("message", coming.slice(number, 1))
        db.sql(INSERT)

    def timed(number: int) -> tuple[float, float]:
        who = [coming[column][number].as_py() for column in ("author", "ts")]
        inserted = seconds_of(lambda: insert(number))
        scored = seconds_of(lambda: db.sql("SELECT score('m', ?, ?)", who).fetchall())
        return inserted, inserted + scored

    inserting, both = zip(*map(timed, range(inserts)), strict=True)
    slow = statistics.quantiles(both, n=100)[98]
    figures = statistics.median(inserting), statistics.median(both), slow, first
    print_row(f"{messages:,}", f"{rate} a second", *map(readable, figures))
    db.sql("DROP MODEL m; DROP GRAPH g")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=int, default=200_000, help="messages to build from, or 0")
    parser.add_argument("--live", type=int, nargs="*", default=[10_000, 1_000_000])
    parser.add_argument("--rates", type=int, nargs="+", default=[1, 100], help="of live streams")
    parser.add_argument("--inserts", type=int, default=300)
    given = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        tidegraph.connect(Path(folder) / "db", progress=False) as db,
    ):
        if given.build:
            building(db, given.build)
        columns = "Messages", "Stream", "Insert", "Insert and score", "99th percentile"
        print_header("One more message, median", *columns, "First score")
        for messages in given.live:
            for rate in given.rates:
                live(db, messages, rate, given.inserts)


if __name__ == "__main__":
    main()
