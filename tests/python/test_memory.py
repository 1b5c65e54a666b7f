"""In a process with little memory, a large query spills or fails, and the process lives on."""

import subprocess
import sys

import duckdb
import pytest

QUERIES = """
import sys
import tidegraph

db = tidegraph.connect(sys.argv[1])
samples = "(SAMPLE NEGATIVE DINS FROM g)"
for query in [
    f"SELECT count(*) FROM (SELECT DISTINCT * FROM {samples})",
    f"SELECT max(n) FROM (SELECT rank() OVER (PARTITION BY src ORDER BY ts) AS n FROM {samples})",
    f"SELECT * FROM {samples} ORDER BY dst, ts",
    f"SELECT *, count(*) OVER () FROM {samples}",
    f"CREATE TEMP TABLE t AS SELECT * FROM {samples} UNION ALL SELECT * FROM {samples}",
    "SELECT count(*) FROM g",
]:
    try:
        print(db.sql(query).fetchall()[0][0])
    except tidegraph.OutOfMemoryError:
        print("too large")
"""


@pytest.mark.parametrize("value", ["(src, dst, ts)", "[src, dst]", "nullif([src], [dst])"])
def test_distinct_nested_values_are_counted_in_little_memory(db, value):
    db.sql("CREATE GRAPH g AS SELECT * FROM simulated_forum(edges => 200000)")
    query = f"SELECT count(DISTINCT {value}), count(DISTINCT (src, ts)) FROM g"
    with duckdb.connect() as oracle:
        oracle.register("g", db.sql("SELECT * FROM g").to_arrow())
        assert db.sql(query).fetchall() == oracle.sql(query).fetchall()


@pytest.mark.parametrize("limit", ["-v 1171875", "-d 600000"])
def test_large_queries_under_a_cap(db, tmp_path, limit):
    db.sql("CREATE GRAPH g AS SELECT * FROM simulated_forum(edges => 600000)")
    samples = "(SAMPLE NEGATIVE DINS FROM g)"
    ranks = f"SELECT rank() OVER (PARTITION BY src ORDER BY ts) AS n FROM {samples}"
    (distinct,) = db.sql(f"SELECT count(*) FROM (SELECT DISTINCT * FROM {samples})").fetchone()
    (rank,) = db.sql(f"SELECT max(n) FROM ({ranks})").fetchone()
    db.close()
    command = ["sh", "-c", f'ulimit {limit}; exec "$@"', "sh", sys.executable, "-c", QUERIES]
    done = subprocess.run([*command, tmp_path / "db"], capture_output=True, text=True)
    expected = [str(distinct), str(rank), "too large", "too large", "too large", "600000"]
    assert done.stdout.splitlines() == expected, done.stderr
