"""The REPL as its user meets it: keys go in, and the screen is read."""

import re
import stat
import unicodedata

import pytest
from terminal import BINARY, CTRL_C, CTRL_D, CTRL_R, ENTER, LEFT, PROMPT, TAB, UP, Terminal

FORUM = "CREATE GRAPH forum AS SELECT *, 1 AS weight FROM simulated_forum(edges => 4000);"
ENDLESS = "SELECT max(value % 7) FROM range(1000000000000000);"


def cells(text):
    return sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in text)


@pytest.fixture
def start(tmp_path):
    """Starts the command, and ends whatever is left of it after the test."""
    started = []

    def start(*arguments, **settings):
        started.append(Terminal(tmp_path, *arguments, **settings))
        return started[-1]

    yield start
    for terminal in started:
        terminal.child.close(force=True)


@pytest.fixture
def repl(start):
    terminal = start("db")
    terminal.wait_for_prompt()
    return terminal


def test_tab_completes_a_whole_training_statement(repl):
    repl.run(FORUM)
    repl.type(f"tra{TAB}mo{TAB}m us{TAB}pu{TAB}{TAB}fo{TAB} wi{TAB}{TAB}epo{TAB}")
    repl.wait_for_entry("TRAIN MODEL m USING PULSE ON forum WITH (epochs =")
    assert any("val_auc" in line for line in repl.submit(f"1);{ENTER}"))

    repl.type(f"SELECT * FROM recomm{TAB}{TAB}")
    repl.wait_for_entry("SELECT * FROM recommend('m'")


def test_tab_lists_the_columns_of_a_table_named_after_the_cursor(repl):
    repl.run(FORUM)
    repl.type(f"SELECT  FROM forum{LEFT * 11}{TAB}")
    repl.wait_for(r"\ndst +src +ts +weight\n")
    repl.type(f"wei{TAB}")
    repl.wait_for_entry("SELECT weight FROM forum")


def test_tab_completes_paths_and_quotes_names(repl, tmp_path):
    (tmp_path / "raw data").mkdir()
    (tmp_path / "raw data" / "ann's.csv").write_text("src,dst,ts\na,b,1\n")
    repl.type(f"CREATE GRAPH \"Ann's Mail\" FROM 'raw{TAB}{TAB};")
    repl.wait_for_entry("CREATE GRAPH \"Ann's Mail\" FROM 'raw data/ann''s.csv';")
    repl.submit()
    assert "a    b" in repl.submit(f"SELECT * FROM ann{TAB};{ENTER}")[2]


def test_a_statement_of_several_lines_is_edited_and_recalled_as_one(repl):
    repl.type(f"SELECT 6{ENTER}")
    repl.wait_for(r"\n\.\.\. end with ;")
    repl.type(f"* 7 AS answer, 'a;{ENTER}")
    repl.wait_for("a quote or comment is open")
    repl.type("b' AS text;")
    repl.wait_for(r"\nb' AS text;\Z")
    assert repl.submit()[2] == r"    42  a;\nb"

    # Up recalls all three lines, and then moves within them.
    repl.clear()
    repl.type(UP)
    repl.wait_for_entry("SELECT 6\n* 7 AS answer, 'a;\nb' AS text;")
    assert r"   420  a;\nb" in repl.submit(f"{UP}{UP}\x050{ENTER}")


def test_ctrl_c_in_the_middle_of_training_keeps_the_repl_and_the_best_epoch(repl):
    repl.run(FORUM)
    repl.run("CREATE TEMP TABLE kept AS SELECT 42 AS answer;")
    repl.run(".maxrows 4")
    repl.type(f"TRAIN MODEL m USING PULSE ON forum WITH (epochs = 9999, patience = 9999);{ENTER}")
    repl.wait_for(r"epoch ([2-9]|\d\d+) of at most 9999 ▕.*▏ *\d+%, \d+\w left")
    repl.submit(CTRL_C)
    assert re.search(r"notice: .*epoch", repl.text)
    assert "of at most" not in repl.text and "^C" not in repl.text

    assert repl.run("SELECT * FROM kept;")[2].strip() == "42"
    assert repl.run("SHOW MODELS;")[2].startswith("m ")
    repl.type(CTRL_D)
    assert repl.wait_for_exit() == 0


def test_ctrl_c_pressed_twice_cancels_a_query_and_what_follows_it(repl):
    repl.type(f"{ENDLESS} SELECT 'lat' || 'er';{ENTER}")
    repl.wait_for(r"running, \d+s")
    repl.type(CTRL_C * 2)
    repl.wait_for(rf"error: .*cancelled.*\n(.*\n)*(\^C)?{PROMPT}\Z")
    repl.type(f"SELECT 6 * 7 AS answer;{ENTER}")
    repl.wait_for(r"\n +42\n")
    assert "later" not in repl.text


def test_schema_prints_definitions_and_the_prompt_marks_a_transaction(repl):
    repl.run("CREATE TABLE t (id BIGINT); CREATE VIEW v AS FROM t;")
    assert repl.run(".schema") == ["CREATE TABLE t (id BIGINT);", "CREATE VIEW v AS FROM t;"]
    assert repl.run(".schema V") == ["CREATE VIEW v AS FROM t;"]
    repl.type(f"BEGIN;{ENTER}")
    repl.wait_for(r"tidegraph\*>\Z")
    repl.type(CTRL_D)
    assert repl.wait_for_exit() == 0
    assert "rolled back" in repl.text


def test_ctrl_c_drops_what_was_typed(repl):
    repl.type(f"SELECT 'never{ENTER}closed")
    repl.wait_for(r"closed\Z")
    repl.submit(CTRL_C)
    assert repl.run("SELECT 1 AS one;")[2].strip() == "1"


def test_lines_typed_ahead_are_all_run(repl):
    repl.type(f"SELECT 10 + 1 a;{ENTER}SELEC 1;{ENTER}SELECT 20 + 2 a;{ENTER}exit{ENTER}")
    assert repl.wait_for_exit() == 0
    assert re.search(r"\n11\n(.*\n)*.*did you mean SELECT\?(.*\n)*22\n", repl.text)


def test_history_outlasts_a_kill_and_is_private(start, repl, tmp_path):
    repl.run("SELECT 'a secret' AS text;")
    repl.child.close(force=True)
    history = tmp_path / ".local/state/tidegraph/history"
    assert stat.S_IMODE(history.stat().st_mode) == 0o600
    assert stat.S_IMODE(history.parent.stat().st_mode) == 0o700

    before = history.read_text()
    unrecorded = start("other", "--no-history")
    unrecorded.wait_for_prompt()
    unrecorded.run("SELECT 2;")
    assert history.read_text() == before

    again = start("db")
    again.wait_for_prompt()
    again.type(f"{CTRL_R}secr")
    again.wait_for("SELECT 'a secret' AS text;")


def test_a_history_that_cannot_be_kept_stops_nothing(start, tmp_path):
    (tmp_path / "file").touch()
    repl = start("db", environment={"XDG_STATE_HOME": str(tmp_path / "file")})
    repl.wait_for_prompt()
    assert "history is not kept" in repl.text
    assert repl.run("SELECT 1 AS one;")[2].strip() == "1"


def test_typing_is_highlighted_unless_colours_are_off(start, repl):
    entry = "SELECT name, 'from', 12 -- note"
    plain = start("other", environment={"NO_COLOR": "1"})
    plain.wait_for_prompt()

    def colours(terminal):
        terminal.type(entry)
        terminal.wait_for_entry(entry)
        row = terminal.screen.buffer[terminal.screen.cursor.y]
        words = ["SELECT", "name", "from", "12"]
        return [row[len(PROMPT) + 1 + entry.index(word)].fg for word in words]

    assert colours(repl) == ["green", "default", "brown", "magenta"]
    assert colours(plain) == ["default"] * 4


def test_each_statement_is_timed(repl):
    is_time = re.compile(r"[\d.]+ m?s").fullmatch
    assert len([line for line in repl.run("SELECT 1; SELECT 2;") if is_time(line)]) == 2
    repl.run(".timer off")
    assert not any(map(is_time, repl.run("SELECT 1;")))


def test_a_long_table_shows_its_ends_and_counts_the_rest(repl):
    query = "SELECT value FROM range(1, 20001);"
    lines = [line.strip() for line in repl.run(query)]
    assert lines[2:43] == [*map(str, range(1, 21)), "…", *map(str, range(19981, 20001))]
    assert lines[43] == "20,000 rows, 19,960 left out"
    repl.run(".maxrows 3")
    assert [line.strip() for line in repl.run(query)[2:6]] == ["1", "2", "…", "20000"]
    assert repl.run("SELECT 1 WHERE false;")[2] == "0 rows"


@pytest.mark.parametrize("columns", [30, 47, 80])
def test_a_wide_table_fits_the_window_and_names_what_it_left_out(repl, columns):
    numbers = ", ".join(f"123456789{n} AS n{n}" for n in range(8))
    repl.run(f"CREATE TEMP VIEW v AS SELECT repeat(chr(26085), value * 30) AS text, {numbers}"
             " FROM range(1, 3);")  # fmt: skip
    repl.resize(columns)
    header, rule, first, second, *rest = repl.run("FROM v;")
    shown = header.split()[1:]
    assert cells(rule) == cells(first) == cells(second) == columns
    assert re.fullmatch("日+…", second.split()[0])
    assert second.split()[1:] == [f"123456789{n}" for n in range(len(shown))]
    hidden = ", ".join(f"n{n}" for n in range(len(shown), 8))
    assert " ".join(rest[:-1]) == f"2 rows; {8 - len(shown)} columns left out: {hidden}"


def test_auc_values_have_bars_and_outlast_other_columns(repl):
    rows = repl.run("SELECT * FROM (VALUES (1.0), (0.55), (NULL)) AS t(val_auc);")[2:5]
    assert [row.strip() for row in rows] == ["1.0000 ██████████", "0.5500 █████▌", "NULL"]
    assert "█" not in "".join(repl.run("SELECT 0.5 AS auction;"))

    repl.run(FORUM)
    lines = repl.run("CROSS VALIDATE EDGEBANK ON forum BY MONTH;")
    header, _, first, *_ = [line for line in lines if not line.startswith("notice:")]
    assert {"fold", "model", "trained_with", "kind", "auc", "floor_auc"} <= set(header.split())
    assert "█" in first and "columns left out" in repl.text


def test_control_characters_never_reach_the_terminal(repl, tmp_path):
    mark = "\x1b]0;title\x07\x9b\u202e"
    (tmp_path / "odd.csv").write_text(f"src,dst,ts,x{mark}\n{mark},b,1,2\na,b,{mark},3\n")
    (tmp_path / f"odd{mark}.csv").touch()
    (tmp_path / "odd.sql").write_text(f'CREATE GRAPH "g{mark}" AS SELECT * FROM g; SHOW TABLES')
    for entry in [
        "CREATE GRAPH g FROM 'odd.csv';",
        "CREATE GRAPH g FROM 'odd.csv' WITH (on_error = 'skip');",
        ".read odd.sql",
        "SELECT * FROM g;",
        "SELECT nothing FROM g;",
        ".mode csv",
        "SELECT * FROM g;",
        ".mode json",
        "SELECT * FROM g;",
    ]:
        printed = "".join(repl.run(entry))
        assert "]0;title" in printed or entry.startswith(".mode"), entry
    repl.type(f"SELECT x{TAB} FROM g{TAB}, 'odd{TAB};")
    repl.wait_for(r"'odd.*;\Z")
    assert not re.search("\x1b]|\x9b|\u202e", repl.received)


def test_help_needs_no_semicolon_and_fits_the_window(repl):
    repl.resize(60)
    lines = repl.run("help epochs")
    rules = [line for line in lines if line.startswith("─")]
    assert rules and all(len(rule) <= 60 for rule in rules)
    assert "the most epochs" in repl.text and "|" not in repl.text
    assert any(".maxrows" in line for line in repl.run(".help"))
    assert "no command .nope" in repl.run(".nope")[0]


def test_a_closed_pipe_ends_the_repl_quietly(start):
    command = 'set -o pipefail; "$0" db --format csv | head -1; echo "status $?"'
    repl = start("-c", command, BINARY, program="/bin/bash")
    repl.wait_for_prompt()
    repl.type(f"SELECT * FROM range(100000000);{ENTER}")
    assert repl.wait_for_exit() == 0
    assert "status 0" in repl.text and "error" not in repl.text


def test_a_dumb_terminal_gets_plain_lines(start):
    repl = start("db", environment={"TERM": "dumb"})
    repl.wait_for_prompt()
    repl.type(f"SELECT 6 *{ENTER}7 AS answer;{ENTER}quit{ENTER}")
    assert repl.wait_for_exit() == 0
    assert "    42" in repl.text and "\x1b" not in repl.received
