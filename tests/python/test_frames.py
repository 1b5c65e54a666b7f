"""Tables in, and rows out."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tidegraph

DAYS = [dt.datetime(2021, 1, day) for day in (1, 2, 3)]
EDGES = {"Src": ["007", "b", "c"], "dst": ["b", "c", "7"], "ts": DAYS, "weight": [0.5, None, 2.0]}
ROWS = list(zip(*EDGES.values(), strict=True))
FRAMES = {
    "dict": lambda: EDGES,
    "arrow": lambda: pa.table(EDGES),
    "reader": lambda: pa.table(EDGES).to_reader(max_chunksize=2),
    "pandas": lambda: pd.DataFrame(EDGES, index=[9, 4, 5]),
    "categories": lambda: pd.DataFrame(EDGES).astype({"Src": "category"}),
    "polars": lambda: pl.DataFrame(EDGES),
    "lazy": lambda: pl.LazyFrame(EDGES),
}
LARGE = "SELECT value, value + 1 AS next FROM range(6000000)"


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_any_frame_is_a_table_or_a_graph(db, make):
    db.register("Frame", make())
    assert db.sql("SELECT Src, dst, ts, weight FROM Frame").fetchall() == ROWS
    db.sql("CREATE GRAPH a AS SELECT * FROM frame")
    assert db.create_graph("B", make()).num_edges == 3
    assert db.sql("FROM a").fetchall() == db.sql("FROM b").fetchall() == ROWS
    assert db.append("B", make()) == 3
    assert db.graph("b").num_edges == 6


def test_registering_replaces_a_table_but_never_hides_a_graph(forum):
    forum.register("t", {"x": [1]})
    forum.register("t", pd.DataFrame({"x": [2]}, index=pd.Index(["a"], name="key")))
    assert forum.sql("FROM t").fetchall() == [(2, "a")]
    forum.unregister("t")
    with pytest.raises(tidegraph.NotFoundError):
        forum.sql("FROM t")
    with pytest.raises(tidegraph.InvalidError, match="already exists"):
        forum.register("g", {"x": [1]})
    with pytest.raises(tidegraph.InvalidError, match="two columns are named x"):
        forum.register("t", {"x": [1], "X": [2]})
    with pytest.raises(tidegraph.InvalidError, match="column x"):
        forum.register("t", pd.DataFrame({"x": [1, "a"]}))
    with pytest.raises(TypeError, match="not list"):
        forum.register("t", [1])


def test_times_with_a_zone_meet_ours_as_the_same_instant(db):
    db.create_graph("g", EDGES)
    db.register("t", pd.DataFrame({"ts": pd.to_datetime(DAYS, utc=True).tz_convert("Asia/Tokyo")}))
    assert db.sql("SELECT count(*) FROM g JOIN t USING (ts)").fetchone() == (3,)
    assert db.sql("SELECT ts FROM t WHERE ts <= ?", DAYS[:1]).fetchall() == [(DAYS[0],)]


def test_time_zone_is_only_for_times_without_one(db):
    zoned = pd.DataFrame(EDGES | {"ts": pd.to_datetime(DAYS, utc=True)})
    db.create_graph("g", zoned, time_zone="Asia/Tokyo")
    assert db.sql("FROM g").fetchall() == ROWS


def test_a_stream_that_writes_to_its_own_connection_is_refused(db):
    db.create_graph("g", EDGES)

    def batches():
        yield from pa.table(EDGES).to_batches()
        db.append("g", EDGES)

    with pytest.raises(tidegraph.Error, match="connection that is storing it"):
        db.append("g", pa.RecordBatchReader.from_batches(pa.table(EDGES).schema, batches()))
    assert db.append("g", EDGES) == 3


def test_polars_may_give_a_column_of_nothing_but_null(db):
    db.register("t", pl.DataFrame({"x": [1], "nothing": [None]}))
    assert db.sql("FROM t").fetchall() == [(1, None)]


def test_columns_pass_through_without_a_copy(db):
    values = np.arange(1000)
    db.register("t", {"x": values})
    assert db.sql("FROM t").to_arrow()["x"].chunks[0].buffers()[1].address == values.ctypes.data


def test_a_frame_that_fails_midway_stores_nothing(db):
    db.create_graph("g", EDGES)

    def batches():
        yield from pa.table(EDGES).to_batches()
        raise OSError("the source broke")

    reader = pa.RecordBatchReader.from_batches(pa.table(EDGES).schema, batches())
    with pytest.raises(tidegraph.Error, match="the source broke"):
        db.append("g", reader)
    assert db.graph("g").num_edges == 3


def test_a_result_converts_any_number_of_times(db):
    db.create_graph("g", EDGES)
    rows = db.sql("FROM g")
    assert rows.columns == ["src", "dst", "ts", "weight"]
    assert "3 rows" in repr(rows)
    assert rows.to_polars().rows() == list(rows) == ROWS
    assert pa.table(rows) == rows.to_arrow()
    assert rows.to_pandas()["ts"].tolist() == DAYS
    nothing = db.sql("SELECT * FROM g WHERE false")
    assert list(nothing.to_pandas()) == nothing.to_polars().columns == rows.columns
    assert nothing.fetchone() is None


def test_large_integers_beside_null_stay_exact_in_pandas(db):
    frame = db.sql("VALUES (9007199254740993), (NULL)").to_pandas()
    assert frame.iloc[0, 0] == 2**53 + 1


def test_a_large_result_streams_once_or_is_kept(db):
    rows = db.sql(LARGE)
    assert "the first 20 of many rows" in repr(rows)
    assert sum(batch.num_rows for batch in rows.record_batches()) == 6_000_000
    with pytest.raises(tidegraph.UsageError, match="has been streamed"):
        rows.to_arrow()
    rows = db.sql(LARGE)
    assert len(rows.to_arrow()) == len(pa.table(rows)) == len(rows.to_polars()) == 6_000_000


def test_a_late_error_is_raised_at_every_reading(db):
    rows = db.sql("SELECT 1 / (value - 50000) FROM range(60000)")
    for _ in range(2):
        with pytest.raises(tidegraph.InvalidError, match="zero"):
            rows.to_arrow()
    with pytest.raises(pa.ArrowException, match="zero"):
        pa.table(rows)


def test_displays_show_text_as_text(db):
    rows = db.sql('SELECT ? AS "<i>"', ["<script>\x1b[2J"])
    assert "\x1b" not in repr(rows)
    assert "<script>" not in rows._repr_html_()
    assert "<i>" not in rows._repr_html_()
    assert "&lt;script&gt;" in rows._repr_html_()
    assert repr(db.sql("CREATE TEMP TABLE t (x BIGINT)")) == "created temporary table t with 0 rows"


def test_tuples_hold_what_pyarrow_reads(db):
    times = [dt.datetime(1, 1, 1), dt.datetime(1969, 12, 31, 23, 59, 59, 999_999), None]
    table = pa.table(
        {"t": times, "b": [True, None, False], "s": ["é", "", None], "v": [[1], None, []]}
    )
    db.register("t", table.slice(1))
    assert db.sql("FROM t").fetchall() == [tuple(row.values()) for row in table.to_pylist()[1:]]
    db.register("t", table)
    assert db.sql("FROM t").fetchone() == (times[0], True, "é", [1])


def test_help_shows_as_prose(db):
    page = db.sql("HELP TRAIN")
    assert repr(page) == page.fetchone()[1].rstrip("\n")
