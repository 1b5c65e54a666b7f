"""Parquet as pyarrow, pandas and DuckDB write it, held to what those read back."""

import datetime
import json
import os
import subprocess
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tidegraph

ROOT = Path(__file__).resolve().parents[2]
PUBLIC = Path(os.environ.get("TIDEGRAPH_SHARED", ROOT.parent / "shared")) / "data" / "parquet"
OLD, FAR = datetime.datetime(1600, 1, 1), datetime.datetime(9999, 12, 31, 3)
ID = "00112233-4455-6677-8899-aabbccddeeff"


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "edges.parquet")


def write(path, values, **options):
    ends = [1] * len(values)
    pq.write_table(pa.table({"src": ends, "dst": ends, "ts": ends, "v": values}), path, **options)


def stored(db, path, columns="v"):
    db.sql("CREATE GRAPH g FROM ?", [path])
    return db.sql(f"SELECT {columns} FROM g").fetchall()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pa.array([-128, None], pa.int8()), [-128, None]),
        (pa.array([2**32 - 1], pa.uint32()), [2**32 - 1]),
        (pa.array([2**63 - 1], pa.uint64()), [2**63 - 1]),
        (pa.array([1, 2**64 - 1], pa.uint64()), ["1", "18446744073709551615"]),
        (pa.array([0.5], pa.float32()).cast(pa.float16()), [0.5]),
        (pa.array([Decimal("12.34")], pa.decimal128(9, 2)), [12.34]),
        (pa.array([Decimal("0.1")], pa.decimal128(38, 18)), [0.1]),
        (pa.array([Decimal(2**53 + 1)], pa.decimal128(38, 0)), [2**53 + 1]),
        (pa.array([Decimal("12345678901234567.89")]), ["12345678901234567.89"]),
        (pa.array([Decimal(10**40)], pa.decimal256(50, 0)), [str(10**40)]),
        (pa.array([OLD.date()]), [OLD]),
        (pa.array([OLD, FAR], pa.timestamp("ms")), [OLD, FAR]),
        (pa.array([0], pa.timestamp("us", "Asia/Tokyo")), [datetime.datetime(1970, 1, 1)]),
        (pa.array([datetime.time(9, 30, 0, 1)]), ["09:30:00.000001"]),
        (pa.array([uuid.UUID(ID).bytes], pa.uuid()), [ID]),
        (pa.array(['{"a": 1}'], pa.json_()), ['{"a": 1}']),
        (pa.array([b"ann"]), ["ann"]),
        (pa.array(["a", None]).dictionary_encode(), ["a", None]),
        (pa.array([[0.5, 1.0]]), [[0.5, 1.0]]),
        (pa.nulls(1), [None]),
    ],
    ids=lambda it: str(it.type) if isinstance(it, pa.Array) else "",
)
def test_a_property_keeps_its_value(db, path, values, expected):
    write(path, values)
    assert stored(db, path) == [(value,) for value in expected]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (pa.array([b"\xff"]), "not UTF-8"),
        (pa.array([[2**24 + 1]]), "cannot hold exactly"),
        (pa.array([[1e300]]), "finite"),
        (pa.array([{"a": 1}]), "leave it out"),
    ],
)
def test_a_value_that_would_change_is_refused(db, path, values, cause):
    write(path, values)
    with pytest.raises(tidegraph.InvalidError, match=cause):
        stored(db, path)


@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_does_not_wrap_around(db, path, store_schema):
    times = pa.table({"ts": [OLD, FAR], "nested": [[OLD], [FAR]]})
    pq.write_table(times, path, use_deprecated_int96_timestamps=True, store_schema=store_schema)
    assert db.sql(f"SELECT * FROM '{path}'").fetchall() == [(OLD, [OLD]), (FAR, [FAR])]


def test_the_types_of_duckdb(db, path):
    values = f"'{ID}'::UUID AS id, 'b'::ENUM('a', 'b') AS kind, INTERVAL '14 months 3 days' AS gap"
    duckdb.sql(f"COPY (SELECT {values}) TO '{path}'")
    found = db.sql(f"SELECT id, kind, TIMESTAMP '2020-01-01' + gap FROM '{path}'").fetchone()
    assert found == (ID, "b", datetime.datetime(2021, 3, 4))


def test_the_indexes_of_pandas(db, path):
    day = pandas.Period("2021-01-31")
    frame = pandas.DataFrame({"src": ["a", "b", "c"], "dst": "z", "ts": day})
    start = day.to_timestamp()
    for written, expected in [
        (frame.iloc[[2, 0, 1]], ("c", "z", start)),
        (frame.set_index(["ts", "src"]), ("a", "z", start)),
        (frame.set_axis(pandas.RangeIndex(10, 16, 2, name="row")), ("a", "z", start, 10)),
    ]:
        written.to_parquet(path)
        assert stored(db, path, "*")[0] == expected
        db.sql("DROP GRAPH g")


def test_a_folder_with_partitions(db, tmp_path):
    kinds, years = ["a/b c", "NA", None], [2020, 2021, 2021]
    rows = {"src": [1, 2, 3], "dst": [4, 5, 6], "ts": [7, 8, 9], "kind": kinds, "year": years}
    pq.write_to_dataset(pa.table(rows), tmp_path / "parts", partition_cols=["kind", "year"])
    (tmp_path / "parts" / "_SUCCESS").touch()
    assert stored(db, tmp_path / "parts", "kind, year") == list(zip(kinds, years, strict=True))
    (tmp_path / "parts" / "_delta_log").mkdir()
    with pytest.raises(tidegraph.InvalidError, match="Delta Lake"):
        db.sql(f"SELECT * FROM '{tmp_path / 'parts'}'")


def test_a_map_with_integer_keys_prints_as_json(tmp_path, path):
    write(path, pa.array([[(1, "a"), (2, None)]], pa.map_(pa.int32(), pa.string())))
    command = ["-m", "tidegraph", tmp_path / "db", "--format", "json", "-c"]
    printed = subprocess.check_output([sys.executable, *command, f"SELECT v FROM '{path}'"])
    assert json.loads(printed) == {"v": {"1": "a", "2": None}}


@pytest.mark.skipif(not PUBLIC.exists(), reason="the shared data is absent")
@pytest.mark.parametrize(
    "name", ["dict-page-offset-zero", "nested_maps.snappy", "repeated_no_annotation"]
)
def test_the_formats_own_test_files(db, name):
    path = PUBLIC / f"{name}.parquet"
    found, expected = db.sql(f"SELECT * FROM '{path}'").to_arrow(), pq.read_table(path)
    assert [it.to_pylist() for it in found.columns] == [it.to_pylist() for it in expected.columns]
