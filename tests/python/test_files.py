"""Files as people publish them, written by the tools that people use."""

import bz2
import datetime
import gzip
import io
import json
import lzma
import tarfile
import zipfile
from pathlib import Path

import openpyxl
import pytest

import tidegraph

EDGES = "src,dst,ts\nann,bob,100\nbob,cy,200\n"
ROWS = [("ann", "bob", 100), ("bob", "cy", 200)]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def edges(db, path, options=""):
    options = options and f"WITH ({options})"
    db.sql(f"DROP GRAPH IF EXISTS g; CREATE GRAPH g FROM '{path}' {options}")
    return db.sql("SELECT * REPLACE (to_unixtime(ts) AS ts) FROM g").fetchall()


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def write_tar(path, members):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)


@pytest.mark.parametrize(
    ("text", "options", "query", "expected"),
    [
        ("src,dst,ts\na,b,1\nb,c,3\n", "time_unit = 'd'", "max(ts) FROM g", "1970-01-04 00:00:00"),
        (
            "From,To,Date\na,b,1/6/2014 10:28\nb,c,1/13/2014\nc,a,1/17/2014 16:40\n",
            "",
            "min(ts) FROM g",
            "2014-01-06 10:28:00",
        ),
        (
            "user_id,item_id,timestamp\n1,1,1600000010\n2,2,1600000036\n2,1,1600000077\n",
            "",
            "count(*) FROM nodes('g')",
            "4",
        ),
        (
            "% asym positive\n% 3 3 3\n1 2 1 1082000000\n3 1 1 1082100000\n2 3 1 1082300000\n",
            "",
            "min(ts) FROM g WHERE src = 1 AND dst = 2",
            "2004-04-15 03:33:20",
        ),
        (
            "1::70::4::1365000000\n1::85::5::1366000000\n2::70::3::1364000000\n",
            "delimiter = '::', columns = 'src, dst, rating, ts'",
            "sum(rating) FROM g",
            "12",
        ),
    ],
)
def test_published_layouts(db, text, options, query, expected):
    Path("edges.txt").write_text(text)
    edges(db, "edges.txt", options)
    assert str(db.sql(f"SELECT {query}").fetchone()[0]) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("src,dst,ts\na,b,13/04/2021\nb,c,04/14/2021\n", "line 3.*month first"),
        ("who,whom,sent\na,b,1\nb,c,2\n" + "c,d,3,x\n" * 6, "line 4.*4 cells"),
    ],
)
def test_files_that_no_option_settles(db, text, cause):
    Path("edges.csv").write_text(text)
    names = text.partition("\n")[0].split(",")
    with pytest.raises(tidegraph.InvalidError, match=cause):
        edges(db, "edges.csv", "src = '{}', dst = '{}', ts = '{}'".format(*names))


def test_a_query_keeps_the_two_sides(db):
    Path("r.csv").write_text("user_id,item_id,ts\n1,1,10\n2,1,20\n")
    db.sql("CREATE GRAPH g AS SELECT user_id AS src, item_id AS dst, ts FROM 'r.csv'")
    db.sql("CREATE GRAPH late AS SELECT * FROM g WHERE ts > 5 ORDER BY src")
    db.sql("CREATE GRAPH users AS SELECT a.src, b.src AS dst, b.ts FROM g a JOIN g b USING (dst)")
    db.sql("COPY (SELECT * FROM g) TO 'g.parquet'; CREATE GRAPH again FROM 'g.parquet'")
    for graph, nodes in [("g", 3), ("late", 3), ("users", 2), ("again", 3)]:
        assert db.sql(f"SELECT count(*) FROM nodes('{graph}')").fetchone() == (nodes,), graph


@pytest.mark.parametrize("encoding", ["windows-1252", "latin_1", "utf-16le", "shift_jis", "gbk"])
def test_encodings(db, encoding):
    name = {"shift_jis": "表ソ", "gbk": "中文"}.get(encoding, "Zoë")
    Path("e.csv").write_bytes(f"src;dst;ts\r\n{name};bob;100\r\n".encode(encoding))
    assert edges(db, "e.csv", f"encoding = '{encoding}'") == [(name, "bob", 100)]
    with pytest.raises(tidegraph.InvalidError, match="encoding = "):
        edges(db, "e.csv")


@pytest.mark.parametrize(("module", "ending"), [(lzma, "xz"), (bz2, "bz2")])
def test_compression(db, module, ending):
    parts = [module.compress(part.encode()) for part in (EDGES[:15], EDGES[15:])]
    Path("edges").write_bytes(b"".join(parts))
    assert edges(db, "edges") == ROWS
    db.sql(f"COPY (SELECT src FROM g) TO 'out.csv.{ending}'")
    assert module.decompress(Path(f"out.csv.{ending}").read_bytes()) == b"src\nann\nbob\n"
    Path("cut").write_bytes(b"".join(parts)[:-5])
    with pytest.raises(tidegraph.Error, match="cut"):
        edges(db, "cut", "on_error = 'skip'")


@pytest.mark.parametrize("write", [write_zip, write_tar])
def test_archives(db, write):
    write("one", {"data/e.csv.gz": gzip.compress(EDGES.encode()), "__MACOSX/data/._e.csv": b"x"})
    assert edges(db, "one") == ROWS
    write("three", {"d/README": b"words", "d/2.csv": b"cy,dan,300\n", "d/1.csv": EDGES.encode()})
    with pytest.raises(tidegraph.InvalidError, match=r"archive holds 3 files.*'d/1.csv'"):
        edges(db, "three")
    assert edges(db, "three", "member = '1.csv'") == ROWS
    assert edges(db, "three", "member = 'd/*.csv'") == [*ROWS, ("cy", "dan", 300)]
    with pytest.raises(tidegraph.InvalidError, match=r"no file 3\.csv"):
        edges(db, "three", "member = '3.csv'")


def test_workbooks(db):
    sent = datetime.datetime(2021, 1, 31, 9, 30, 15)
    rows = [
        ["Replies of January"],
        [],
        ["From", "To", "Date", "Code", "Weight", "Seen", "Note"],
        ["007", 7, sent, "012", 0.1, True, 'say "hi",\nthen go'],
        [" a ", 1234567890123, sent.date(), "13", 2, False, None],
    ]
    write_workbook("one.xlsx", Edges=rows)
    expected = [
        ("a", "1234567890123", 1612051200, "13", 2.0, False, None),
        ("007", "7", 1612085415, "012", 0.1, True, 'say "hi",\nthen go'),
    ]
    assert edges(db, "one.xlsx") == expected
    # These hold the same cells, as xlwt, pyxlsbwriter and odfpy wrote them.
    for name in "replies.xls", "replies.xlsb", "replies.ods":
        assert edges(db, Path(__file__).parents[1] / "data" / name) == expected
    write_workbook("noted.xlsx", Notes=[["see the next sheet"]], Edges=rows)
    assert len(edges(db, "noted.xlsx")) == 2
    write_workbook("two.xlsx", Old=rows, Edges=[*rows, ["a", "b", "soon"]])
    with pytest.raises(tidegraph.InvalidError, match="2 sheets: 'Old', 'Edges'"):
        edges(db, "two.xlsx")
    with pytest.raises(tidegraph.InvalidError, match="column date: 'soon'"):
        edges(db, "two.xlsx", "sheet = 'edges'")


def test_old_reddit_dumps(db):
    post = {"id": "p1", "author": "ann", "created_utc": "1600000000", "title": "up"}
    comments = [
        {"id": "c1a", "author": "bob", "created_utc": 1600000010, "parent_id": None},
        {"id": "c1b", "author": "cy", "created_utc": 1600000020, "parent_id": 15598},
    ]
    lines = "".join(json.dumps(row | {"link_id": "t3_p1"}) + "\n" for row in comments)
    Path("RS.xz").write_bytes(lzma.compress(json.dumps(post).encode()))
    Path("RC.bz2").write_bytes(bz2.compress(lines.encode()))
    found = db.sql("SELECT src, dst, parent_id, thread, depth FROM reddit('RS.xz', 'RC.bz2')")
    assert found.fetchall() == [
        ("ann", "ann", None, "p1", 0),
        ("bob", "ann", "p1", "p1", 1),
        ("cy", "bob", "c1a", "p1", 2),
    ]


@pytest.mark.parametrize("header", ["opened,closed\n", ""])
def test_each_column_of_a_table_has_its_order_of_day_and_month(db, header):
    Path("t.csv").write_text(header + "01/02/2021,01/02/2021\n13/02/2021,02/13/2021\n")
    db.sql("CREATE TABLE t (opened DATE, closed TIMESTAMP); COPY t FROM 't.csv'")
    first = db.sql("SELECT * FROM t").fetchone()
    assert first == (datetime.date(2021, 2, 1), datetime.datetime(2021, 1, 2))
