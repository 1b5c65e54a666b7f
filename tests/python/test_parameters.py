"""A parameter is a value wherever it stands."""

import datetime as dt
import decimal
import math

import numpy as np
import pandas as pd
import pytest
import torch

import tidegraph

TEXTS = [
    "O'Brien",
    "''",
    "x'); DROP GRAPH g; --",
    '" OR "1"="1',
    "? $1 $name",
    "/* \\' */",
    "two\nlines\0",
    "NULL",
    "日本語 🌊",
]
NOON = dt.datetime(2021, 1, 31, 12, 0, 0, 123456)


@pytest.mark.parametrize("text", TEXTS)
def test_text_that_holds_quotes_or_sql_stays_a_value(db, text):
    db.sql("CREATE GRAPH g (src TEXT, dst TEXT, ts TIMESTAMP, note TEXT)")
    db.sql("INSERT INTO g VALUES (?, 'b', 1, ?), ('c', 'd', 2, 'other')", [text, text])
    assert db.sql("SELECT src, note FROM g WHERE src = ?", [text]).fetchall() == [(text, text)]
    assert db.sql("SELECT neighbor FROM neighbors('g', $who)", {"who": text}).fetchall() == [("b",)]
    assert db.sql("SELECT count(*) FROM g WHERE note IN ?", [[text, "x"]]).fetchone() == (1,)
    db.sql("CREATE TEMP VIEW v AS SELECT (SELECT $1) AS v", [text])
    assert db.sql("FROM v").fetchall() == [(text,)]
    assert db.sql("SELECT count(*) FROM g").fetchone() == (2,)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        *((value, value) for value in (None, True, -(2**63), 2**64 - 1, 2.0, -1e-300, math.inf)),
        *((value, value) for value in (NOON, dt.datetime(1500, 1, 1), [1, 2], [["a"], ["b"]])),
        (NOON.replace(tzinfo=dt.timezone(dt.timedelta(hours=2))), NOON.replace(hour=10)),
        (dt.date(2021, 1, 31), dt.datetime(2021, 1, 31)),
        (pd.Timestamp(NOON), NOON),
        (pd.NaT, None),
        (np.datetime64(NOON, "ns"), NOON),
        (np.int32(7), 7),
        (np.bool_(False), False),
        (np.array([0.5, 1.5]), [0.5, 1.5]),
        (torch.tensor(3), 3),
        (decimal.Decimal("1.25"), 1.25),
    ],
)
def test_values_come_back_as_they_went_in(db, given, expected):
    (found,) = db.sql("SELECT ?", [given]).fetchone()
    assert found == expected
    assert type(found) is type(expected)


def test_a_value_is_one_operand(db):
    assert db.sql("SELECT 1 -?, -? AS b, ?::TEXT AS c", [-2, -3, -4]).fetchone() == (3, 3, "-4")
    later = db.sql("SELECT ? - ?", [NOON, dt.timedelta(hours=-1.5)]).fetchone()
    assert later == (NOON + dt.timedelta(hours=1.5),)
    assert math.isnan(db.sql("SELECT ?", [math.nan]).fetchone()[0])


def test_lists_are_choices_after_in(forum):
    count = "SELECT count(*) FROM g WHERE src "
    expected = forum.sql(count + "IN ('user1', 'user2')").fetchone()
    assert expected[0] > 0
    for form in ("IN ?", "IN (?)"):
        assert forum.sql(count + form, [("user1", "user2")]).fetchone() == expected
        assert forum.sql(count + form, [[]]).fetchone() == (0,)
        assert forum.sql(count + "NOT " + form, [[]]).fetchone() == (3000,)


def test_our_statements_take_parameters(forum, tmp_path):
    cut = forum.graph("g").time_after(0.5)
    bound = forum.sql(
        "SAMPLE NEGATIVE ? FROM g WHERE ts >= ? WITH (seed = ?, temporal_horizon = ?) LIMIT ?",
        ["dins", cut, 7, dt.timedelta(hours=2), 5000],
    )
    written = forum.sql(
        f"SAMPLE NEGATIVE DINS FROM g WHERE ts >= '{cut}' "
        "WITH (seed = 7, temporal_horizon = '2 hours') LIMIT 5000"
    )
    assert bound.fetchall() == written.fetchall()

    kinds = "SELECT DISTINCT kind FROM (SAMPLE NEGATIVE DINS FROM g WITH (without = ?))"
    assert forum.sql(kinds, [["sender", "loop", "temporal", "enhancement"]]).fetchall() == [
        ("receiver",)
    ]

    path = tmp_path / "it's; here.csv"
    forum.sql(
        "COPY g TO $path; CREATE GRAPH h FROM $path; "
        "TRAIN MODEL m USING EDGEBANK ON h WITH (test_from = $cut)",
        {"path": path, "cut": cut},
    )
    tested = forum.sql("SELECT max(positives) FROM (EVALUATE MODEL m WITH (seed = ?))", [1])
    assert (
        tested.fetchone()
        == forum.sql("SELECT count(*) FROM ? WHERE ts >= ?", [path, cut]).fetchone()
    )


@pytest.mark.parametrize(
    ("text", "params", "complaint"),
    [
        ("SELECT ?, ?", [1], "parameter 2 has no value"),
        ("SELECT '?'", [1], "value 1 of 1 has no placeholder"),
        ("SELECT ?, $1", [1], "number them all"),
        ("SELECT $0", [1], "parameter 0 has no value"),
        ("SELECT $nmae", {"name": 1}, r"\$nmae.*name"),
        ("SELECT ?", {"name": 1}, r"write \$name"),
    ],
)
def test_values_that_do_not_fit_stop_the_whole_script(db, text, params, complaint):
    with pytest.raises(tidegraph.InvalidError, match=complaint):
        db.sql(f"CREATE GRAPH g (src TEXT, dst TEXT, ts TIMESTAMP); {text}", params)
    assert db.sql("SHOW GRAPHS").fetchall() == []


def test_what_is_not_a_value_is_refused(db):
    with pytest.raises(tidegraph.InvalidError, match="no value was given"):
        db.sql("SELECT ?")
    with pytest.raises(TypeError, match="object cannot be a value"):
        db.sql("SELECT ?", [object()])
    with pytest.raises(TypeError, match="a list or a dict"):
        db.sql("SELECT ?", "a")
    with pytest.raises(tidegraph.InvalidError, match="cannot be a name"):
        db.sql("SELECT t.? FROM range(1) AS t", ["value"])


def test_two_parameters_may_be_equal(db):
    assert db.sql("SELECT ?, ?", ["a", "a"]).fetchone() == ("a", "a")


@pytest.mark.parametrize(
    "length, count",
    [
        (dt.timedelta(days=7), 1),
        (dt.timedelta(days=40, microseconds=1), 2),
        (dt.timedelta(hours=-25), 0),
    ],
)
def test_a_timedelta_compares_by_length(db, length, count):
    days = [dt.datetime(2021, month, day) for month, day in [(1, 1), (1, 20), (3, 1)]]
    db.create_graph("g", {"src": [1, 2, 3], "dst": [2, 3, 4], "ts": days})
    db.register("limits", {"length": [length]})
    age = "(SELECT max(ts) FROM g) - ts"
    assert db.sql(f"SELECT count(*) FROM g WHERE {age} < ?", [length]).fetchone() == (count,)
    assert db.sql(f"SELECT count(*) FROM g, limits WHERE {age} < length").fetchone() == (count,)
