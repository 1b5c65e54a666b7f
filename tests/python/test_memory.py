"""In a process with little memory, a large query spills or fails, and the process lives on."""

import subprocess
import sys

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
