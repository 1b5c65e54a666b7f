"""Tables, UPDATE, ALTER and transactions give what DuckDB gives, and belong to their thread."""

import asyncio
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest
from queries import Queries
from test_against_duckdb import GRAPHS, SEEDS, Twins, edges, rows_of

import tidegraph


class TableTwins(Twins):
    """The same rows in a stored table of both databases, with `key` as its first column."""

    def __init__(self, db, table, key):
        self.key = key
        super().__init__(db, table)

    def load(self):
        names = [self.key, *(name for name in self.table.column_names if name != self.key)]
        rows = self.table.select(names).sort_by([("ts", "ascending"), ("id", "ascending")])
        first = len(rows) * 9 // 10
        self.ours.sql("DROP TABLE IF EXISTS g")
        self.ours.create_table("g", rows[:first])
        self.ours.append("g", rows[first:])
        self.theirs.sql(
            f"CREATE OR REPLACE TABLE g AS SELECT {', '.join(names)} FROM arrivals ORDER BY ts, id"
        )


def twins_and_queries(db, size, key):
    """`key` is the first column of a table, or None for a graph."""
    count, near, _ = GRAPHS[size]
    table = edges(count, near)
    twins = TableTwins(db, table, key) if key else Twins(db, table)
    return twins, Queries(count + len(key or ""), table["ts"][:200].to_pylist(), has_zones=True)


def change(queries):
    """Statements that change g, and leave it with the columns that it had."""
    pick, node = queries.pick, f"'n{queries.random.randrange(12)}'"
    rows = pick(
        lambda: f"src = {node}",
        lambda: f"{node} IN (src, dst)",
        lambda: f"id BETWEEN {(first := queries.random.randrange(400))} AND {first + 9}",
        lambda: f"id % 13 = {queries.random.randrange(13)} AND {queries.condition()}",
    )
    values = pick(
        "w = NULL",
        "w = (w + 2) % 5, seen = ts",
        "src = dst, dst = src",
        f"src = {node}, w = 1",
        f"ts = '{queries.moment()}'",
        "ts = ts + INTERVAL '90 minutes', seen = ts",
        "w = (SELECT count(*) FROM g) % 5",
        "w = (SELECT n % 5 FROM numbers WHERE n = g.id * 2)",
    )
    return pick(
        f"UPDATE g SET {values} WHERE {rows}",
        f"UPDATE g SET {values} WHERE {rows}",
        f"UPDATE g SET {values} WHERE {rows}",
        f"UPDATE g SET w = (w + 1) % 5 WHERE {queries.condition()}",
        "UPDATE g SET w = t.n % 5 FROM (SELECT dst AS node, count(*) AS n FROM g GROUP BY 1) AS t "
        f"WHERE src = t.node AND {rows}",
        f"DELETE FROM g WHERE {rows} AND id % 3 = 0",
        f"INSERT INTO g SELECT * FROM g WHERE {rows} AND id % 3 = 1",
        f"ALTER TABLE g ADD COLUMN x BIGINT; UPDATE g SET x = w WHERE NOT ({rows}); "
        "ALTER TABLE g DROP COLUMN w; ALTER TABLE g RENAME COLUMN x TO w",
    )


CONTENTS = [
    "SELECT count(*), count(w), sum(id * w), count(DISTINCT src || dst), sum(id % 7 * minute) "
    "FROM (SELECT *, extract(minute FROM ts) + extract(day FROM seen) AS minute FROM g)",
    "SELECT id, src, dst, ts, w, seen FROM g WHERE src = 'n7'",
    "SELECT id, src, dst, ts, w, seen FROM g WHERE id BETWEEN 100 AND 160",
    "SELECT src, count(*), max(ts) FROM replies GROUP BY src",
]


@pytest.mark.parametrize("size", ["small", "large"])
@pytest.mark.parametrize("key", [None, "id", "src"])
def test_changes(db, size, key):
    twins, queries = twins_and_queries(db, size, key)
    in_transaction, statements = False, "CREATE VIEW replies AS SELECT src, ts FROM g WHERE w > 1;"
    statements += "CREATE TABLE numbers AS SELECT id AS n FROM g WHERE id % 3 > 0"
    for _ in range(60 * SEEDS):
        for statement in statements.split(";"):
            twins.ours.sql(statement if key else statement.replace("ALTER TABLE", "ALTER GRAPH"))
            twins.theirs.execute(statement)
        assert not any(map(twins.difference, CONTENTS)), statements
        statements = change(queries)
        # DuckDB cannot commit a change to a table that its transaction has altered afterwards.
        if (in_transaction and "ALTER" in statements) or queries.random.random() < 0.2:
            statements = queries.pick("COMMIT", "ROLLBACK") if in_transaction else "BEGIN"
            in_transaction = not in_transaction


@pytest.mark.parametrize(("size", "key"), [("small", "id"), ("large", "ts")])
def test_queries_of_a_table(db, size, key):
    twins, queries = twins_and_queries(db, size, key)
    selects = (queries.select() for _ in range(120 * SEEDS))
    assert not [found for query in selects if (found := twins.difference(*query))]


def test_summarize(db):
    table = edges(70_000, GRAPHS["large"][1])
    db.create_table("t", table)
    theirs = duckdb.from_arrow(table)
    summary = db.sql("SUMMARIZE t").to_arrow().to_pylist()
    assert [row["column_name"] for row in summary] == table.column_names
    for row in summary:
        name = row["column_name"]
        low, high, distinct, nulls = theirs.aggregate(
            f"min({name})::TEXT, max({name})::TEXT, count(DISTINCT {name}), "
            f"100 * avg(({name} IS NULL)::INT)"
        ).fetchall()[0]
        expected = (low.replace(" ", "T"), high.replace(" ", "T"), len(table))
        assert (row["min"], row["max"], row["count"]) == expected
        assert row["approx_unique"] == pytest.approx(distinct, rel=0.03)
        assert row["null_percentage"] == pytest.approx(nulls)
        if row["data_type"] == "BIGINT":
            mean, std, quartiles = theirs.aggregate(
                f"avg({name}), stddev({name}), quantile_cont({name}, [0.25, 0.5, 0.75])"
            ).fetchall()[0]
            assert (row["avg"], row["std"]) == pytest.approx((mean, std))
            found = [row["q25"], row["q50"], row["q75"]]
            # An estimate may lie between two neighbouring whole numbers.
            assert found == pytest.approx(quartiles, abs=1, rel=0.01)


def ids(connection):
    return [row[0] for row in rows_of(connection.sql("FROM t"), is_ordered=True)]


def test_a_block_commits_or_rolls_back_and_other_threads_stay_outside(db):
    db.create_table("t", {"id": [1]})
    with ThreadPoolExecutor(1) as other:
        with db.transaction() as transaction:
            db.sql("INSERT INTO t VALUES (2)")
            transaction.append("t", {"id": [3]})
            with pytest.raises(tidegraph.InvalidError):
                db.sql("INSERT INTO t VALUES (9), ('nine')")
            assert other.submit(ids, db).result() == [1]
            assert other.submit(ids, transaction).result() == ids(db) == [1, 2, 3]
            waiting = other.submit(db.sql, "INSERT INTO t VALUES (4)")
        waiting.result()
    with pytest.raises(ZeroDivisionError), db.transaction():
        db.sql("DELETE FROM t")
        _ = 1 / 0
    assert ids(db) == [1, 2, 3, 4]
    with pytest.raises(tidegraph.UsageError, match="has ended"):
        transaction.sql("DELETE FROM t")


def test_other_asyncio_tasks_stay_outside(db):
    db.create_table("t", {"id": [1]})

    async def write():
        with db.transaction():
            db.sql("DELETE FROM t")
            await asyncio.sleep(0)
            return ids(db)

    async def read():
        return ids(db)

    async def both():
        return await asyncio.gather(write(), read())

    assert asyncio.run(both()) == [[], [1]]


def test_a_read_only_transaction_keeps_its_commit(db):
    db.create_table("t", {"id": [1]})
    reading = db.transaction(read_only=True)
    db.sql("DROP TABLE t; CREATE TABLE t AS SELECT 2 AS id")
    assert (ids(reading), ids(db)) == ([1], [2])
    with pytest.raises(tidegraph.LockedError):
        reading.sql("DELETE FROM t")


def test_what_is_open_at_close_or_exit_is_rolled_back_with_a_notice(db, tmp_path, caplog):
    db.create_table("t", {"id": [1]})
    db.sql("BEGIN")
    db.sql("DELETE FROM t")
    assert ids(db) == []
    with caplog.at_level(logging.WARNING, "tidegraph"):
        db.close()
    assert "rolled back" in caplog.text
    script = f"import tidegraph; db = tidegraph.connect({str(tmp_path / 'db')!r});"
    script += "left = db.transaction(); left.sql('DELETE FROM t')"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert b"rolled back" in done.stderr
    with tidegraph.connect(tmp_path / "db") as again:
        assert ids(again) == [1]
