"""Seeded random queries over time give what DuckDB gives."""

import datetime
import os
import random

import duckdb
import pyarrow
import pytest
from queries import Queries

import tidegraph

# QUERY_SEEDS=1000 runs a longer search.
SEEDS = int(os.environ.get("QUERY_SEEDS", "1"))
EPOCH = datetime.datetime(1970, 1, 1)
MICROSECOND = datetime.timedelta(microseconds=1)
# The clock changes of New York, London and Lord Howe, and the ends of months and of a year.
NEAR_CHANGES = [
    "2021-03-14 02:00",
    "2021-03-14 07:00",
    "2021-11-07 01:00",
    "2021-11-07 06:00",
    "2021-03-28 01:00",
    "2021-10-31 01:00",
    "2021-04-04 01:30",
    "2021-10-03 02:00",
    "2021-01-31 00:00",
    "2020-02-29 00:00",
    "2021-01-01 00:00",
]
# Nanoseconds in 64 bits reach from 1677 to 2262.
FAR_APART = ["0120-03-01", "1066-10-14", "1585-02-01", "1677-09-21", "1969-12-31", "2199-06-30"]
# Each is the number of edges, the times that they lie near, and the number of queries for a seed.
GRAPHS = {
    "small": (400, NEAR_CHANGES, 1200),
    "centuries": (400, FAR_APART, 500),
    "large": (70_000, NEAR_CHANGES, 300),
}
# How each rewrite shows in a plan.
REWRITES = {
    "time index": lambda query, plan: "SourceExec: edges from 20" in plan,
    "top k by time": lambda query, plan: "WHERE" not in query and "full_filters=[ts" in plan,
    "count in the source": lambda query, plan: "counted by" in plan,
    "late materialization": lambda query, plan: "external_id(" in plan,
    "groups by node": lambda query, plan: "DirectAggregateExec" in plan and "gby=[src@" in plan,
    "groups by time": lambda query, plan: (
        "DirectAggregateExec" in plan and "gby=[date_trunc" in plan
    ),
    "distinct semi-join input": lambda query, plan: "LeftSemi" in plan and "aggr=[[]]" in plan,
    "materialized WITH": lambda query, plan: "MaterializedCte" in plan,
    "partitions": lambda query, plan: "RepartitionExec" in plan,
}


def edges(count, near):
    rng = random.Random(count)
    near = [datetime.datetime.fromisoformat(time) for time in near]

    def gap():
        step = rng.choice([4, 1800, 1800, 86400])
        return datetime.timedelta(seconds=step * rng.randint(-9, 40))

    times = [rng.choice(near) + gap() for _ in range(count)]
    nodes = int(count**0.6)
    return pyarrow.table(
        {
            "src": [f"n{int(nodes * rng.random() ** 2)}" for _ in times],
            "dst": [f"n{rng.randrange(nodes)}" for _ in times],
            "ts": times,
            "id": range(count),
            "w": [rng.choice([None, -1, 0, 1, 2, 3, 4]) for _ in times],
            "seen": [None if rng.random() < 0.1 else time + gap() for time in times],
        }
    )


def plain(value):
    """A time or a length of time as microseconds, and anything else as it is."""
    if isinstance(value, datetime.datetime):
        value = value.replace(tzinfo=None) - EPOCH - (value.utcoffset() or datetime.timedelta())
    elif isinstance(value, datetime.date):
        value = value - EPOCH.date()
    elif isinstance(value, pyarrow.MonthDayNano):
        days, micros = 30 * value.months + value.days, value.nanoseconds // 1000
        value = datetime.timedelta(days=days, microseconds=micros)
    return value // MICROSECOND if isinstance(value, datetime.timedelta) else value


def rows_of(result, is_ordered=False):
    rows = [tuple(map(plain, row)) for row in result.fetchall()]
    return rows if is_ordered else sorted(rows, key=repr)


class Twins:
    """The same edges in both databases. Ours arrive in two parts that overlap in time."""

    def __init__(self, db, table):
        self.ours, self.theirs, self.table = db, duckdb.connect(), table
        self.theirs.sql("SET TimeZone = 'UTC'")
        # DuckDB's own compare intervals field by field, unlike its operators.
        for name, operator in ("least", "<="), ("greatest", ">="):
            choice = f"CASE WHEN b IS NULL OR a {operator} b THEN a ELSE b END"
            self.theirs.sql(f'CREATE MACRO "{name}"(a, b) AS {choice}')
        self.theirs.register("arrivals", table)
        self.load()

    def load(self):
        first = len(self.table) * 9 // 10
        self.ours.sql("DROP GRAPH IF EXISTS g")
        self.ours.create_graph("g", self.table[:first])
        self.ours.append("g", self.table[first:])
        self.theirs.sql("CREATE OR REPLACE TABLE g AS SELECT * FROM arrivals ORDER BY ts, id")

    def difference(self, query, is_ordered=False):
        expected = rows_of(self.theirs.sql(query), is_ordered)
        try:
            found = rows_of(self.ours.sql(query), is_ordered)
        except tidegraph.Error as error:
            return f"{query}\n  {str(error)[:300]}"
        # DuckDB finds a mean of intervals in floats, field by field.
        slack = 10_000 if "avg(" in query or "median(" in query else 0

        def agree(ours, theirs):
            are_numbers = isinstance(ours, int) and isinstance(theirs, int)
            return abs(ours - theirs) <= slack if are_numbers else ours == theirs

        wrong = [pair for pair in zip(found, expected, strict=False) if not all(map(agree, *pair))]
        if wrong or len(found) != len(expected):
            return (
                f"{query}\n  {len(found)} and {len(expected)} rows; ours and DuckDB's: {wrong[:2]}"
            )


@pytest.fixture(params=GRAPHS)
def graph(request, db):
    count, near, queries = GRAPHS[request.param]
    table = edges(count, near)
    times = table["ts"][:200].to_pylist()
    # The two disagree on the local times of past centuries and of the far future.
    generator = Queries(count + len(near), times, has_zones=near is NEAR_CHANGES)
    return request.param, Twins(db, table), generator, queries * SEEDS


def test_select(graph):
    name, twins, generator, count = graph
    queries = [generator.select() for _ in range(count)]
    differences = [found for query in queries if (found := twins.difference(*query))]
    assert not differences, f"{len(differences)} differ\n" + "\n".join(
        sorted(differences, key=len)[:12]
    )
    if name == "large" and tidegraph._native.threads(None) > 1:
        plans = [
            (query, str(twins.ours.sql(f"EXPLAIN {query}").fetchall())) for query, _ in queries
        ]
        unused = [it for it, shows in REWRITES.items() if not any(shows(*plan) for plan in plans)]
        assert not unused


def test_delete(graph):
    _, twins, generator, count = graph
    for _ in range(count // 10):
        statement = f"DELETE FROM g WHERE {generator.condition()}"
        twins.ours.sql(statement)
        twins.theirs.sql(statement)
        assert not twins.difference("SELECT count(*), sum(id), sum(id * w) FROM g"), statement
        if twins.ours.sql("SELECT count(*) FROM g").fetchone()[0] < len(twins.table) * 0.8:
            twins.load()
