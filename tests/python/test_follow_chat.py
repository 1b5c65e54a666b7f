"""Runs examples/follow_chat.py beside a log that grows."""

import csv
import subprocess
import sys
import time
from pathlib import Path

import pytest

import tidegraph

SCRIPT = Path(__file__).parents[2] / "examples/follow_chat.py"


def listed_after(follower, path, time_text):
    """The list, once it has a viewer who wrote after that time."""
    deadline = time.monotonic() + 300
    while follower.poll() is None and time.monotonic() < deadline:
        rows = list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []
        if any(row["last_ts"] >= time_text for row in rows):
            return rows
        time.sleep(0.1)
    pytest.fail(f"no such list was written; the status is {follower.poll()}")


def test_the_list_follows_the_log(db, tmp_path):
    whole, log, top = tmp_path / "whole.csv", tmp_path / "live.csv", tmp_path / "top.csv"
    simulated = "simulated_chat(messages => 9000, signal => 'company', width => 16)"
    db.sql(f"COPY (SELECT * FROM {simulated}) TO ?", [whole])
    lines = whole.read_text().splitlines(keepends=True)
    part = tmp_path / "live.csv.part"
    part.write_text("".join(lines[:8000]) + lines[8000][:30])

    database = tmp_path / "live.db"
    command = [sys.executable, SCRIPT, database, log, "--list", top, "--every", "0.1"]
    with subprocess.Popen([*command, "--top", "1000"], stdout=subprocess.DEVNULL) as follower:
        try:
            listed_after(follower, top, lines[7900].split(",")[0])
            with part.open("a") as growing:
                growing.write(lines[8000][30:] + "".join(lines[8001:]))
            part.rename(log)
            listed = listed_after(follower, top, lines[-1].split(",")[0])
            follower.terminate()
            assert follower.wait(60) == 0
        finally:
            follower.kill()

    with tidegraph.connect(database) as followed:
        at_once = db.sql("SELECT * FROM chat_graph(?)", [whole]).fetchall()
        assert followed.sql("SELECT * FROM chat").fetchall() == at_once
        scores = dict(followed.sql("SELECT node, score FROM predict('donors', k => 1000)"))
    assert {row["node"]: float(row["score"]) for row in listed} == pytest.approx(scores, abs=1e-4)
