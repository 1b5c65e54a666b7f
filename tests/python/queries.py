"""Random queries over time, in the SQL that Tidegraph and DuckDB share."""

import datetime
import random

ZONES = ["America/New_York", "Europe/London", "Australia/Lord_Howe", "Asia/Kolkata", "UTC"]
UNITS = ["microsecond", "millisecond", "second", "minute", "hour", "day", "week", "month", "year"]
UNITS += ["quarter", "decade"]
TRUNCATIONS = ["second", "minute", "hour", "day", "week", "month", "quarter", "year"]
COMPARISONS = ["<", "<=", ">", ">=", "=", "<>", "IS DISTINCT FROM"]
# Equal lengths in different spellings, and lengths whose fields mislead.
SPELLINGS = [
    "1 day",
    "24 hours",
    "25 hours",
    "1 month",
    "30 days",
    "45 days",
    "-36 hours",
    "0 days",
]


class Queries:
    """Queries over g(src, dst, ts, id, w, seen), whose times lie near `times`.

    `id` is the order of arrival. `w` is a number and `seen` a time, and both may be NULL.
    """

    def __init__(self, seed, times, has_zones):
        self.random = random.Random(seed)
        self.times = times
        self.has_zones = has_zones

    def pick(self, *choices):
        """One of `choices`. A function among them is called, and only if it is picked."""
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def moment(self):
        shift = datetime.timedelta(minutes=self.pick(0, 0, 0, 30, -90, 1440))
        return (self.random.choice(self.times) + shift).isoformat(" ")

    def zone(self):
        return f"'{self.pick(*ZONES) if self.has_zones else 'UTC'}'"

    def constant(self):
        return self.pick(
            lambda: f"TIMESTAMP '{self.moment()}'",
            lambda: f"TIMESTAMP '{self.moment()}'",
            lambda: f"(TIMESTAMP '{self.moment()}' AT TIME ZONE {self.zone()})",
            lambda: f"TIMESTAMPTZ '{self.moment()}{self.pick('+00:00', '-05:00', '+09:30')}'",
            lambda: f"(DATE '{self.moment()[:10]}' + INTERVAL '{self.pick(5, 36)} hours')",
            lambda: f"(SELECT {self.pick('min', 'max')}(ts) FROM g)",
        )

    def interval(self):
        count, unit = self.pick(1, 1, 2, 7, 25, 90, -3), self.pick(*UNITS)
        count = count % 5 if unit in ("year", "decade") else count
        return self.pick(
            f"INTERVAL '{count} {unit}s'",
            f"INTERVAL '{count}' {unit.upper()}",
            f"INTERVAL '{self.pick(*SPELLINGS)}'",
            f"INTERVAL '{abs(count)} days {self.pick(3, 30)} hours'",
        )

    def time(self, table="", depth=2):
        if depth == 0:
            return table + self.pick("ts", "ts", "ts", "seen")

        def inner():
            return self.time(table, depth - 1)

        return self.pick(
            lambda: self.time(table, 0),
            lambda: self.time(table, 0),
            lambda: f"({inner()} {self.pick('+', '-')} {self.interval()})",
            lambda: f"({inner()} + {table}w * {self.interval()})",
            lambda: f"({inner()} + ({table}seen - {table}ts))",
            lambda: f"date_trunc('{self.pick(*TRUNCATIONS)}', {inner()})",
            lambda: f"({inner()} AT TIME ZONE {self.zone()})",
            lambda: f"({table}ts AT TIME ZONE 'UTC' AT TIME ZONE {self.zone()})",
            lambda: f"({table}ts::DATE + INTERVAL '{self.pick(6, 30)} hours')",
            lambda: f"coalesce({table}seen, {self.constant()})",
            lambda: f"{self.pick('greatest', 'least')}({inner()}, {self.constant()})",
        )

    def length(self, table="", depth=2):
        def gap():
            return f"({self.time(table, depth // 2)} - {self.pick(self.constant, table + 'seen')})"

        def spelt():
            cases = (f"WHEN {n} THEN INTERVAL '{self.pick(*SPELLINGS)}'" for n in range(-1, 5))
            return f"CASE {table}w {' '.join(cases)} END"

        if depth == 0:
            return self.pick(gap, gap, spelt)

        def inner():
            return self.length(table, depth - 1)

        return self.pick(
            gap,
            gap,
            spelt,
            lambda: f"({table}w * {self.interval()})",
            lambda: f"(INTERVAL ({table}w) {self.pick('HOUR', 'DAY', 'MONTH')})",
            lambda: f"({inner()} {self.pick('+', '-')} {self.interval()})",
            lambda: f"({inner()} * {self.pick(2, -1, table + 'w')})",
            lambda: f"(({table}seen - {table}ts) {self.pick('/ 2', '/ 4', '* 1.5')})",
            lambda: f"(-{inner()})",
            lambda: f"coalesce({inner()}, {self.interval()})",
            lambda: f"nullif({spelt()}, INTERVAL '{self.pick(*SPELLINGS)}')",
            lambda: f"{self.pick('greatest', 'least')}({inner()}, {self.interval()})",
        )

    def condition(self, table="", depth=1):
        def compared(left, right):
            return f"({left} {self.pick(*COMPARISONS)} {right})"

        def length():
            return self.length(table)

        if depth > 0 and self.random.random() < 0.25:
            return (
                f"({self.condition(table, 0)} {self.pick('AND', 'OR')} {self.condition(table, 0)})"
            )
        return self.pick(
            lambda: compared(f"{table}ts", self.constant()),
            lambda: compared(f"{table}ts", f"DATE '{self.pick(self.moment()[:10], '9999-12-31')}'"),
            lambda: compared(self.time(table), self.constant()),
            lambda: compared(self.time(table), self.time(table)),
            lambda: compared(length(), self.interval()),
            lambda: compared(self.interval(), length()),
            lambda: compared(length(), length()),
            lambda: f"{length()} BETWEEN {self.interval()} AND {self.interval()}",
            lambda: f"{length()} IN ({', '.join(self.interval() for _ in range(5))})",
            lambda: f"{length()} IN (SELECT {self.length()} FROM g WHERE id % 41 = 0)",
            lambda: f"{self.time(table)} IN (SELECT {self.time()} FROM g WHERE id % 7 = 0)",
        )

    def key(self):
        return self.random.choice([self.time, self.length])()

    def rows(self):
        """Some of the graph's rows, chosen by position."""
        where = self.pick("", "", lambda: f"WHERE w <> {self.pick(0, 1, 2)}")
        skipped = self.pick(1, 100, 9000)
        cut = self.pick(
            f"OFFSET {skipped}",
            f"LIMIT {self.pick(5, 20000)} OFFSET {skipped}",
            f"OFFSET {skipped} ROWS FETCH FIRST {self.pick(3, 17000)} ROWS ONLY",
        )
        return f"(SELECT * FROM g {where} {cut})"

    def select(self):
        """A query, and whether the order of its rows is defined."""
        direction = f"{self.pick('ASC', 'DESC')} NULLS {self.pick('FIRST', 'LAST')}"
        sample = f"id % {self.pick(53, 97)} = 1"
        ordered = [
            lambda: f"SELECT id FROM g ORDER BY {self.key()} {direction}, id LIMIT 40 OFFSET 3",
            lambda: f"SELECT id, ts FROM {self.rows()} ORDER BY ts {direction}, id LIMIT 5",
            lambda: (
                f"SELECT id FROM g WHERE {self.condition()} ORDER BY ts {direction}, id LIMIT 9"
            ),
            lambda: f"SELECT id FROM g ORDER BY ts {direction}, id LIMIT {self.pick(1, 30)}",
        ]
        unordered = [
            lambda: f"SELECT count(*), sum(id) FROM g WHERE {self.condition()}",
            lambda: f"SELECT count(*), sum(id) FROM g WHERE {self.condition()}",
            lambda: f"SELECT id, {self.time()} AS t, {self.length()} AS l FROM g WHERE {sample}",
            lambda: f"SELECT id, {self.condition()} AS holds FROM g WHERE {sample}",
            lambda: f"SELECT count(*) FILTER (WHERE {self.condition()}) FROM g",
            lambda: f"SELECT count(*), sum(id), min(ts) FROM {self.rows()}",
            lambda: "SELECT sum(n * id) FROM (SELECT id, row_number() OVER () AS n FROM g)",
            lambda: f"SELECT {self.pick('src', 'dst')}, count(*) FROM g GROUP BY 1",
            lambda: (
                f"SELECT count(*), sum(n * n) FROM (SELECT count(*) AS n FROM g "
                f"GROUP BY {self.key()})"
            ),
            lambda: f"SELECT count(*) FROM (SELECT DISTINCT {self.key()} AS k FROM g)",
            lambda: f"SELECT count(DISTINCT {self.key()}) FROM g",
            self.totals,
            self.totals,
            self.buckets,
            self.window,
            self.window,
            self.join,
            self.set_operation,
            self.with_query,
        ]
        make = self.random.choice(ordered + unordered)
        return make(), make in ordered

    def totals(self):
        total = self.pick("min", "max", "median", "avg")
        return (
            f"SELECT src, {total}({self.length()}) AS total, max({self.time()}) AS last, sum(w) "
            f"FROM g WHERE {self.condition()} GROUP BY src"
        )

    def buckets(self):
        return (
            f"SELECT date_trunc('{self.pick(*TRUNCATIONS[3:])}', ts) AS bucket, count(*), "
            f"max({self.length()}) AS longest FROM g GROUP BY 1 "
            f"HAVING max(ts) - min(ts) >= {self.interval()}"
        )

    def window(self):
        by_time = "PARTITION BY src ORDER BY ts, id"
        span = f"INTERVAL '{self.pick('90 minutes', '1 day', '36 hours', '1 week')}'"
        call = self.pick(
            f"ts - lag(ts) OVER ({by_time}) > {self.interval()}",
            lambda: f"rank() OVER (PARTITION BY dst ORDER BY {self.key()} NULLS LAST)",
            lambda: f"count(*) OVER (PARTITION BY {self.key()})",
            lambda: f"{self.pick('min', 'max')}({self.length()}) OVER ({by_time} ROWS 3 PRECEDING)",
            f"sum(w) OVER (PARTITION BY src ORDER BY ts RANGE {span} PRECEDING)",
            f"count(*) OVER (PARTITION BY src ORDER BY seen - ts RANGE {span} PRECEDING)",
            f"lag(seen - ts, 1, {span}) OVER ({by_time})",
            f"row_number() OVER (PARTITION BY src, w ORDER BY ts, id) - row_number() "
            f"OVER ({by_time})",
        )
        return f"SELECT * FROM (SELECT id, {call} AS x FROM g) WHERE id % 31 = 0"

    def join(self):
        return self.pick(
            lambda: (
                "SELECT a.src, count(*) FROM g a JOIN g b ON a.dst = b.src AND a.id "
                f"% 50 = b.id % 700 "
                f"AND b.ts > a.ts AND b.ts - a.ts < {self.interval()} GROUP BY 1"
            ),
            lambda: (
                f"SELECT count(*) FROM (SELECT id, {self.time()} AS k FROM g WHERE id % 97 = 0) a "
                f"{self.pick('', 'LEFT', 'RIGHT', 'FULL')} JOIN "
                f"(SELECT DISTINCT {self.time()} AS k FROM g) b USING (k) WHERE k > "
                f"{self.constant()}"
            ),
            lambda: (
                f"SELECT count(*) FROM g JOIN (SELECT DISTINCT {self.length()} AS k FROM g) b "
                f"ON {self.length('g.')} = k"
            ),
            lambda: (
                f"SELECT count(*) FROM g WHERE src IN (SELECT dst FROM g WHERE {self.condition()})"
            ),
            lambda: (
                "SELECT count(*) FROM g a WHERE id % 61 = 0 AND EXISTS (SELECT 1 FROM g b "
                f"WHERE b.src = a.dst AND b.dst = a.src AND b.ts - a.ts > {self.interval()})"
            ),
        )

    def set_operation(self):
        make = self.random.choice([self.time, self.length])
        operator = self.pick("UNION", "EXCEPT", "INTERSECT", "EXCEPT ALL", "INTERSECT ALL")
        sides = (f"SELECT {make()} AS k FROM g WHERE id % {n} = 0" for n in (3, 5))
        return f"SELECT count(*) FROM ({f' {operator} '.join(sides)})"

    def with_query(self):
        return self.pick(
            lambda: (
                f"WITH t AS (SELECT src, max({self.length()}) AS l FROM g GROUP BY src) "
                "SELECT src FROM t WHERE l = (SELECT min(l) FROM t)"
            ),
            lambda: (
                f"WITH t AS {self.rows()} SELECT (SELECT sum(id) FROM t), "
                f"(SELECT count(*) FROM t WHERE {self.condition()})"
            ),
            "WITH t AS (SELECT id, random() < 0.5 AS heads FROM g) SELECT count(*), sum(id) FROM "
            "(SELECT id FROM t WHERE heads UNION ALL SELECT id FROM t WHERE NOT heads)",
            "WITH t AS (SELECT id, random() AS x FROM g) SELECT sum(id) FROM (SELECT "
            "* FROM t OFFSET 70) "
            "WHERE id NOT IN (SELECT id FROM t LIMIT 70)",
        )
