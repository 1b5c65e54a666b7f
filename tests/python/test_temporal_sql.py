"""Windows by node, range joins and ASOF joins give what DuckDB gives, on our own operators."""

import random

import pytest
from test_against_duckdb import NEAR_CHANGES, SEEDS, Twins, edges

import tidegraph

# Each is the number of edges, and the number of queries for a seed.
SIZES = {"small": (600, 350), "large": (60_000, 70)}
GAPS = ["'4 seconds'", "'30 minutes'", "'1 day'", "'0 seconds'", "'25 hours'"]


class TemporalQueries:
    """Results are sums over `id`, which numbers the edges and so breaks every tie."""

    def __init__(self, seed, is_small):
        self.rng, self.is_small = random.Random(seed), is_small

    def pick(self, *choices):
        return self.rng.choice(choices)

    def gap(self):
        return f"INTERVAL {self.pick(*GAPS)}"

    def relation(self):
        return self.pick(
            "g",
            "g",
            "g",
            "(SELECT * FROM g WHERE w > 0)",
            "(SELECT * FROM g WHERE src <> dst)",
            "(SELECT * FROM g WHERE src = dst)",
            "(SELECT * FROM g WHERE src IN ('n3', 'n40', 'nobody'))",
            "(SELECT * FROM g WHERE dst = 'n7' AND ts > '2021-03-15')",
            "(SELECT * FROM g WHERE ts >= '2021-03-14' AND ts < '2021-03-14 02:00:30')",
            "(SELECT * FROM g WHERE ts > '2100-01-01')",
        )

    def window_call(self):
        keys = self.pick("src", "dst", "src, dst", "dst, src", "src, w", "dst, ts::DATE")
        direction = self.pick("", "", "DESC")
        total = self.pick(f"ts {direction}, id", "id", f"seen {direction} NULLS LAST, id")
        tied = self.pick(f"ts {direction}", f"ts {direction}", f"w {direction} NULLS FIRST")
        rows = self.pick(
            "2 PRECEDING AND CURRENT ROW",
            "UNBOUNDED PRECEDING AND 1 PRECEDING",
            "1 FOLLOWING AND 3 FOLLOWING",
            "CURRENT ROW AND UNBOUNDED FOLLOWING",
            "5 PRECEDING AND 3 PRECEDING",
        )
        times = self.pick(
            f"{self.gap()} PRECEDING AND CURRENT ROW",
            f"{self.gap()} PRECEDING AND {self.gap()} FOLLOWING",
            f"INTERVAL '2 days' PRECEDING AND {self.gap()} PRECEDING",
            f"{self.gap()} FOLLOWING AND UNBOUNDED FOLLOWING",
            "INTERVAL '1 month' PRECEDING AND CURRENT ROW",
        )
        aggregate = self.pick(
            "count(*)",
            "count(w)",
            "sum(w)",
            "sum(w * 0.5::DOUBLE)",
            "min(seen)",
            "max(w)",
            "max(dst)",
            "min(w::DOUBLE)",
            "avg(w * 720720)",
            "sum(id) FILTER (WHERE w > 1)",
            "count(*) FILTER (WHERE src < dst)",
        )
        positional = self.pick(
            "row_number()",
            "lag(ts)",
            "lead(w, 2)",
            "lag(dst, 1, 'none')",
            "lag(w, -1, 9)",
            "ntile(3)",
        )
        call, rest = self.pick(
            (positional, f"ORDER BY {total}"),
            (self.pick("lag(ts)", "lead(ts)"), f"ORDER BY ts {direction}, id"),
            (self.pick("rank()", "dense_rank()", "cume_dist()"), f"ORDER BY {tied}"),
            (aggregate, self.pick("", f"ORDER BY {tied}")),
            (aggregate, f"ORDER BY seen {direction} NULLS FIRST RANGE BETWEEN {times}"),
            (aggregate, f"ORDER BY w {direction} NULLS LAST RANGE 2 PRECEDING"),
            (aggregate, f"ORDER BY ts {direction} RANGE BETWEEN {times}"),
            (
                self.pick(aggregate, "first_value(w)", "last_value(dst)"),
                f"ORDER BY {total} ROWS BETWEEN {rows}",
            ),
        )
        call = f"{call} OVER (PARTITION BY {keys} {rest})"
        return f"floor({call} * 997 + 0.123)" if call.startswith(("avg", "cume")) else call

    def window(self):
        calls = [f"{self.window_call()} AS c{at}" for at in range(self.pick(1, 1, 2, 3))]
        rows = f"SELECT id, src, {', '.join(calls)} FROM {self.relation()}"
        return f"SELECT * FROM ({rows}) WHERE id % {1 if self.is_small else 23} = 0"

    def keys(self):
        nodes = ["a.dst = b.src", "a.src = b.src", "a.src = b.dst AND a.dst = b.src"]
        others = ["a.src = b.src AND a.w = b.w", "a.id % 997 = b.id % 997"]
        return self.pick(*nodes, *nodes, *others, *["true", "a.w = b.w"] * self.is_small)

    def bounds(self):
        later = self.pick("b.ts > a.ts", "b.ts >= a.ts", "a.ts < b.ts", "b.ts > a.seen")
        return self.pick(
            f"{later} AND b.ts <= a.ts + {self.gap()}",
            f"{later} AND b.ts - a.ts < {self.gap()}",
            f"{later} AND b.ts - {self.gap()} < a.ts",
            f"b.ts BETWEEN a.ts - {self.gap()} AND a.ts + {self.gap()}",
            f"a.ts - b.seen BETWEEN INTERVAL '0 seconds' AND {self.gap()}",
            "b.ts > a.ts AND b.ts < a.ts + INTERVAL '1 month' AND b.id % 50 = a.id % 50",
            "a.ts BETWEEN b.ts AND b.seen AND a.w = 4",
            "b.id > a.id AND b.id < a.id + 300",
        )

    def condition(self, bounds):
        extra = self.pick("", "", " AND b.dst <> a.src", " AND a.w > 1", " AND a.w + b.w = 5")
        return f"{self.keys()} AND {bounds}{extra}"

    def join(self):
        kind = self.pick("JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN")
        columns = self.pick(
            "count(*)", "count(*), sum(a.id), sum(b.id), sum(a.w * b.id), max(b.dst), min(a.src)"
        )
        joined = f"{self.relation()} a {kind} {self.relation()} b"
        return f"SELECT {columns} FROM {joined} ON {self.condition(self.bounds())}"

    def exists(self):
        bounds = self.pick(self.bounds(), "b.ts > a.ts", "b.ts < a.ts", "b.seen <= a.ts")
        test = f"EXISTS (SELECT 1 FROM {self.relation()} b WHERE {self.condition(bounds)})"
        test = self.pick(test, f"NOT {test}", f"a.w = 1 OR {test}")
        return f"SELECT count(*), sum(id), max(src) FROM {self.relation()} a WHERE {test}"

    def as_of(self):
        inequality = f"{self.pick('a.ts', 'a.seen')} {self.pick('>=', '>', '<=', '<')} b.ts"
        keys = self.keys().replace("true", "")
        on = self.pick(f"ON {keys} AND {inequality}", f"ON b.seen < a.ts AND {keys}")
        on = self.pick(on, on, "USING (src, ts)") if keys else f"ON {inequality}"
        # Which of several rows with one time is the match is left open, so only the time is read.
        time = "b.seen" if "b.seen" in on else "b.ts"
        kind = self.pick("ASOF JOIN", "ASOF LEFT JOIN")
        rows = f"SELECT a.id, {time} FROM {self.relation()} a {kind} {self.relation()} b {on}"
        return f"SELECT * FROM ({rows}) WHERE id % {1 if self.is_small else 23} = 0"


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("kind", ["window", "join", "exists", "as_of"])
def test_random_queries(db, size, kind):
    count, queries = SIZES[size]
    twins = Twins(db, edges(count, NEAR_CHANGES))
    for side in db, twins.theirs:
        side.sql("DELETE FROM g WHERE src = 'n2' OR id % 101 = 0")
    generate = getattr(TemporalQueries(count, size == "small"), kind)
    queries = [generate() for _ in range(queries * SEEDS)]
    differences = [found for query in queries if (found := twins.difference(query))]
    assert not differences, f"{len(differences)} differ\n" + "\n".join(
        sorted(differences, key=len)[:8]
    )
    operator = "GroupedWindow" if kind == "window" else "RangeJoin"
    assert sum(operator in plan_of(db, query) for query in queries) > 0.8 * len(queries)


@pytest.mark.parametrize(
    "call", ["count(*)", "max(dst)", "count(DISTINCT w)", "sum(w)", "nth_value(ts, 2)"]
)
def test_a_frame_of_months_is_right_at_the_end_of_a_month(db, call):
    twins = Twins(db, edges(3000, ["2021-02-27", "2021-03-29", "2021-01-29"]))
    for frame in "{} PRECEDING AND CURRENT ROW", "UNBOUNDED PRECEDING AND {} FOLLOWING":
        frame = frame.format("INTERVAL '1 month'")
        for keys in "", "PARTITION BY w", "PARTITION BY src":
            query = f"SELECT id, {call} OVER ({keys} ORDER BY ts RANGE BETWEEN {frame}) FROM g"
            assert not twins.difference(query)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT src, array_agg(DISTINCT dst ORDER BY dst)[2] FROM g GROUP BY src",
        "SELECT sum(a.id), sum(n) FROM g a"
        " ASOF JOIN (SELECT src, ts, count(*) AS n FROM g GROUP BY 1, 2) b USING (src, ts)",
        "SELECT count(*), sum(a.id) FROM g a"
        " ASOF JOIN g b ON a.src = b.src AND a.ts < coalesce(b.seen, TIMESTAMP '1970-01-01')",
        "SELECT sum(b.id) FROM g a ASOF JOIN g b ON a.w / 2.0 = b.w * -1.0 AND a.id >= 5000 - b.id",
        'SELECT count(*) FROM g a JOIN (SELECT id AS "asof" FROM g) h ON a.id = h.asof'
        " LEFT JOIN g c ON c.id = a.w",
    ],
)
def test_single_queries(db, query):
    twins = Twins(db, edges(60_000, NEAR_CHANGES))
    db.sql("SET memory_limit = '48MB'")
    assert not twins.difference(query)


def nested_relation(rng, depth):
    """A query of a node `n` and a time `t`, either of which may become NULL on the way."""
    if depth == 0:
        scans = ["src AS n, ts AS t FROM g", "dst AS n, seen AS t FROM g WHERE w > 1"]
        return "SELECT " + rng.choice([*scans, "'n1' AS n, TIMESTAMP '2021-03-14' AS t"])
    a, b = nested_relation(rng, depth - 1), nested_relation(rng, rng.randrange(depth))
    kind = rng.choice(["INNER", "LEFT", "FULL", "RIGHT"])
    joined = f"({a}) a {kind} JOIN ({b}) b ON a.n = b.n AND a.t"
    choices = [
        f"SELECT * FROM ({a}) a UNION ALL SELECT * FROM ({b}) b",
        f"SELECT n, max(t) AS t FROM ({a}) a GROUP BY n",
        f"SELECT DISTINCT {rng.choice('ab')}.n, b.t FROM {joined} {rng.choice('=<')} b.t",
        f"SELECT coalesce(a.n, b.n) AS n, a.t FROM {joined} = b.t",
        f"SELECT n, min(t) OVER (PARTITION BY n) AS t FROM ({a}) a",
        f"SELECT n, t FROM ({a}) a WHERE n IN (SELECT n FROM ({b}) b)",
    ]
    return rng.choice(choices)


def test_ids_pass_through_unions_joins_and_windows(db):
    twins, rng = Twins(db, edges(300, NEAR_CHANGES)), random.Random(1)
    for _ in range(300 * SEEDS):
        rows = nested_relation(rng, rng.choice([2, 3]))
        assert not twins.difference(f"SELECT n, count(*), max(t) FROM ({rows}) x GROUP BY n")


def plan_of(db, query):
    return str(db.sql(f"EXPLAIN {query}").fetchall())


@pytest.fixture
def hub(db):
    """Node 0 sends half of the edges, one a second."""
    rows = "value % 2 * (value % 999) AS src, value % 7 AS dst, value AS ts, value AS id"
    db.sql(f"CREATE GRAPH g AS SELECT {rows} FROM range(200000)")
    return db


def test_a_hub_needs_no_comparison_of_all_its_pairs(hub):
    senders = hub.sql("SELECT count(DISTINCT src) FROM g").fetchone()[0]
    later = "FROM g a WHERE NOT EXISTS (SELECT 1 FROM g b WHERE b.src = a.src AND b.ts > a.ts)"
    assert "RangeJoin" in plan_of(hub, f"SELECT * {later}")
    assert hub.sql(f"SELECT count(*) {later}").fetchone() == (senders,)


def test_an_absolute_gap_is_a_range(hub):
    near = "FROM g a JOIN g b ON a.dst = b.dst AND abs(a.ts - b.ts) <= INTERVAL '7 seconds'"
    assert "RangeJoin" in plan_of(hub, f"SELECT * {near}")
    assert hub.sql(f"SELECT count(*) {near}").fetchone() == (3 * 200000 - 2 * 7,)


def test_a_few_rows_are_joined_through_the_node_index(hub):
    hub.sql("CREATE TEMP TABLE few AS SELECT * FROM (VALUES (5), (6), (NULL), (-1)) AS v (node)")
    query = "SELECT count(*), count(src) FROM few LEFT JOIN g ON src = node"
    assert "by the node index" in plan_of(hub, query)
    (edges,) = hub.sql("SELECT count(*) FROM g WHERE src IN (5, 6)").fetchone()
    assert hub.sql(query).fetchone() == (edges + 2, edges)


def test_equal_times_keep_the_order_of_arrival(db):
    db.sql("CREATE GRAPH g AS SELECT 1 AS src, 2 AS dst, 5 AS ts, value AS id FROM range(20000)")
    for direction, first in ("ASC", 0), ("DESC", 19999):
        rank = f"row_number() OVER (PARTITION BY src ORDER BY ts {direction})"
        assert db.sql(f"SELECT id FROM g QUALIFY {rank} = 1").fetchall() == [(first,)]
    ranks = [
        f"row_number() OVER (PARTITION BY {it})"
        for it in ["src ORDER BY ts", "src ORDER BY ts DESC", "src, dst ORDER BY id % 7"]
    ]
    assert (0, 1, 20000, 1) in db.sql(f"SELECT id, {', '.join(ranks)} FROM g").fetchall()
    for operator, match in (">=", 19999), ("<=", 0):
        join = f"g a ASOF JOIN g b ON a.src = b.src AND a.ts {operator} b.ts"
        assert db.sql(f"SELECT DISTINCT b.id FROM {join}").fetchall() == [(match,)]


def test_only_one_node_has_to_fit_in_memory(db):
    db.sql("CREATE GRAPH g AS SELECT value % 50 AS src, 0 AS dst, value AS ts FROM range(500000)")
    db.sql("SET memory_limit = '16MB'")
    query = "SELECT max(n) FROM (SELECT count(*) OVER (PARTITION BY src ORDER BY ts) AS n FROM g)"
    assert "GroupedWindow" in plan_of(db, query) and db.sql(query).fetchone() == (10000,)


def test_a_hub_past_the_memory_limit_is_sorted_on_disk(hub):
    query = "SELECT max(n) FROM (SELECT count(*) OVER w AS n FROM g WINDOW w AS ({}))"
    query = query.format("PARTITION BY src ORDER BY ts ROWS 3 PRECEDING")
    hub.sql("SET memory_limit = '16MB'")
    assert "GroupedWindow" not in plan_of(hub, query)
    assert hub.sql(query).fetchone() == (4,)


@pytest.mark.parametrize(
    ("join", "message"),
    [
        ("ASOF JOIN g b ON a.src = b.src", "exactly one inequality"),
        ("ASOF JOIN g b ON a.ts > b.ts AND a.id < b.id", "exactly one inequality"),
        ("ASOF JOIN g b ON a.ts > b.ts AND b.id = 1", "filter one side in a subquery"),
        ("ASOF JOIN g b ON a.ts > b.ts OR a.id = b.id", "ASOF JOIN"),
        ("ASOF FULL JOIN g b ON a.ts > b.ts", "ASOF LEFT JOIN"),
        ("GLOBAL JOIN g b ON a.ts > b.ts", "not supported"),
    ],
)
def test_an_as_of_join_that_has_no_meaning_is_refused(hub, join, message):
    with pytest.raises(tidegraph.InvalidError, match=message):
        hub.sql(f"SELECT * FROM g a {join}")
