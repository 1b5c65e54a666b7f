"""What an error advises exists, and following it gives the right result."""

import re
from pathlib import Path

import pytest

import tidegraph

ROOT = Path(__file__).resolve().parents[2]
# Comments, raw strings and characters are matched only so that their quotes open no string.
RUST_TOKEN = re.compile(r"""//.*|r#"[\s\S]*?"#|'(?:\\.|[^\\'])'|"((?:\\[\s\S]|[^\\"])*)["]""")
ASSIGNMENT = re.compile(r"(?<![\w.{])([a-z_]+) =>? ('[^']*'|true|false|\d+)")
IMPERATIVE = re.compile(
    r"(?:[;,]|\bor|\band) (?:set|raise|lower) (?:the option )?([a-z_]+)\b(?! =)"
)
SNAKE_CASE = re.compile(r"(?<![\w.{'])([a-z]+(?:_[a-z]+)+)\b(?![(.}'])")
CALL = re.compile(r"(?<![\w.{])([a-z_]+)\((?:\)|'|\.\.\.)")
# A word of a sentence, a setting, and an argument in Python.
NOT_OPTIONS = {"them", "memory_limit", "read_only"}
NOT_FUNCTIONS = {"save", "to_arrow"}

READERS = {
    "create": "CREATE GRAPH made FROM '{path}' WITH (decimal = '.'{options})",
    "copy": "COPY g FROM '{path}' WITH (decimal = '.'{options})",
    "read": "SELECT * FROM read('{path}'{options})",
    "reddit": "SELECT * FROM reddit('{path}'{options})",
    "chat": "SELECT * FROM chat('{path}'{options})",
}


def messages():
    """Each string of the product's Rust source that has a cause and then advice."""
    for folder in ["core", "storage", "extensions", "query", "src", "python"]:
        for path in (ROOT / folder).rglob("*.rs"):
            if "tests" not in path.relative_to(ROOT).parts:
                for text in RUST_TOKEN.findall(path.read_text()):
                    text = re.sub(r"\\\n\s*", "", text)
                    if "; " in text:
                        yield path.relative_to(ROOT), text[text.index("; ") :]


def error_of(db, sql):
    try:
        db.sql(sql).fetchall()
    except tidegraph.Error as error:
        return str(error)
    return ""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def declared_options():
    """The fields of every struct that serde fills, which is how options are declared."""
    struct = re.compile(r"derive\([^)]*Deserialize[^)]*\)\][^{;]*struct [^{;]*\{([^}]*)\}")
    sources = (path.read_text() for path in ROOT.glob("*/**/*.rs"))
    bodies = " ".join(body for source in sources for body in struct.findall(source))
    return set(re.findall(r"(\w+): ", bodies))


def test_every_advised_option_is_declared_and_in_the_manual():
    manual = " ".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    known = {name for name in declared_options() if re.search(rf"\b{name}\b", manual)}
    advised = {
        (name, str(path))
        for path, advice in messages()
        for name in [*dict(ASSIGNMENT.findall(advice)), *IMPERATIVE.findall(advice)]
        + SNAKE_CASE.findall(advice)
    }
    assert len(advised) > 40
    assert {it for it in advised if it[0] not in known | NOT_OPTIONS} == set()


def test_every_advised_function_exists(db):
    advised = {name for _, advice in messages() for name in CALL.findall(advice)} - NOT_FUNCTIONS
    assert len(advised) > 8
    for name in advised:
        uses = [f"{name}()", f"{name}() OVER ()", f"* FROM {name}()"]
        errors = [error_of(db, f"SELECT {use}") for use in uses]
        assert not all(re.search("no (table )?function|Invalid function", it) for it in errors), (
            name
        )


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("reader", READERS)
def test_every_reader_takes_what_the_parts_that_it_uses_advise(db, reader):
    parts = ("extensions/io/src/file/", "extensions/io/src/value/")
    advised = {
        (name, value)
        for path, advice in messages()
        if str(path).startswith(parts)
        for name, value in ASSIGNMENT.findall(advice)
    }
    assert len(advised) > 12
    db.sql("CREATE GRAPH g AS SELECT 1 AS src, 2 AS dst, 3 AS ts")
    for name, value in advised:
        # read() gives the columns as they are, so it has no errors about times.
        if not (reader == "read" and name.startswith("time_")):
            sql = READERS[reader]
            value = value.replace("{format}", "%Y")
            error = error_of(db, sql.format(path="absent.csv", options=f", {name} = {value}"))
            assert "absent.csv: No such file" in error, (name, value)


# The cells of a name and of a time, and what they mean. The error's first option must settle it.
CELLS = [
    (["ann", "bob"], ["1967", "2001"], "ann", "1967-01-01 00:00:00"),
    (["ann", "bob"], ["20210131", "20210201"], "ann", "2021-01-31 00:00:00"),
    (["ann", "bob"], ["44227.5", "44228"], "ann", "2021-01-31 12:00:00"),
    (["Zoë", "bob"], ["1", "2"], "Zoë", "1970-01-01 00:00:01"),
    (['"a \\"b\\", c"', "bob"], ["1", "2"], 'a "b", c', "1970-01-01 00:00:01"),
    (["'ann'", "'bob'"], ["1", "2"], "ann", "1970-01-01 00:00:01"),
    (['"ann', "bob", 'cy"'], ["1", "2", "3"], '"ann', "1970-01-01 00:00:01"),
    (['"ann', "bob"], ["1", "2"], '"ann', "1970-01-01 00:00:01"),
    (["ann"] * 3, ["1612085400", "1612085401", "16120"], "ann", "2021-01-31 09:30:00"),
]


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("reader", ["create", "copy", "reddit", "chat"])
@pytest.mark.parametrize(("names", "times", "name", "time"), CELLS)
def test_the_advice_for_a_file_settles_it(db, reader, names, times, name, time):
    is_cut = times[-1] == "16120"
    if reader == "chat" and is_cut:
        pytest.skip("a chat may still be growing, so its half-written last row is no error")
    header = {"reddit": "id,author,created_utc", "chat": "text,author,ts"}.get(reader, "dst,src,ts")
    rows = (
        f"x{row},{cells[0]},{cells[1]}" for row, cells in enumerate(zip(names, times, strict=True))
    )
    Path("a.csv").write_text("\n".join([header, *rows]) + "\n" * (not is_cut), "windows-1252")
    db.sql("CREATE GRAPH g (src TEXT, dst TEXT, ts TIMESTAMP)")
    sql = READERS[reader]
    error = error_of(db, sql.format(path="a.csv", options=""))
    advice = ASSIGNMENT.search(error)
    assert advice, error
    result = db.sql(sql.format(path="a.csv", options=f", {advice[0]}"))
    if reader in ("create", "copy"):
        result = db.sql(f"SELECT * FROM {'made' if reader == 'create' else 'g'}")
    first = result.to_arrow().to_pylist()[0]
    assert (first.get("src", first.get("author")), str(first["ts"])) == (name, time)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "1240900020\t71000004\t72000009\n1240900040\t72000009\t93000002\n",
            (71000004, 1240900020),
        ),
        ("1,2,5,100\n", (1, 100)),
        ("tail,head,ts\n1,2,100\n", (1, 100)),
        ("from,to,time,date\n1,2,35,1970-01-02\n", (1, 86400)),
    ],
)
def test_the_advice_for_columns_settles_them(db, text, expected):
    Path("a.txt").write_text(text)
    error = error_of(db, "CREATE GRAPH g FROM 'a.txt'")
    options = dict(reversed(ASSIGNMENT.findall(error.partition(", or set")[0])))
    options = ", ".join(f"{name} = {value}" for name, value in options.items())
    db.sql(f"CREATE GRAPH g FROM 'a.txt' WITH ({options})")
    assert db.sql("SELECT src, to_unixtime(ts) FROM g").fetchone() == expected


@pytest.mark.usefixtures("folder")
def test_a_statement_without_options_gets_other_advice(db):
    db.sql("CREATE GRAPH g (src TEXT, dst TEXT, ts TIMESTAMP)")
    insert = "INSERT INTO g VALUES ('a', 'b', {})".format
    assert "with to_timestamp_millis()" in error_of(db, insert(1612085400000))
    db.sql(insert("to_timestamp_millis(1612085400000)"))
    db.sql(insert(error_of(db, insert("'03/04/2021'")).partition("as in ")[2].splitlines()[0]))
    times = [str(time) for (time,) in db.sql("SELECT ts FROM g")]
    assert times == ["2021-01-31 09:30:00", "2021-04-03 00:00:00"]

    Path("a.csv").write_text("name,n\nZoë,1\n", "windows-1252")
    assert "FROM read('path'" in error_of(db, "SELECT * FROM 'a.csv'")
    assert db.sql("SELECT name FROM read('a.csv', encoding => 'latin1')").fetchone() == ("Zoë",)

    Path("s.csv").write_text("id,author,created_utc\np1,ann,1612085400000\n")
    assert "time_unit" in error_of(db, "SELECT * FROM reddit('s.csv')")
    (time,) = db.sql("SELECT ts FROM reddit('s.csv', time_unit => 'ms')").fetchone()
    assert str(time) == "2021-01-31 09:30:00"


@pytest.mark.usefixtures("folder")
def test_the_advice_for_ids_that_became_floats(db):
    Path("a.csv").write_text("src,dst,ts\n1,2.0,5\n2,1.0,6\n")
    query = re.search(r"AS SELECT .*\)", error_of(db, "CREATE GRAPH g FROM 'a.csv'"))[0]
    db.sql(f"CREATE GRAPH g {query} FROM 'a.csv'")
    assert db.sql("SELECT src, dst FROM g").fetchall() == [(1, 2), (2, 1)]
