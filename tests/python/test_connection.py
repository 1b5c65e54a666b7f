"""A connection among threads, signals, other processes and PyTorch."""

import logging
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import tidegraph

ENDLESS_TRAINING = "TRAIN MODEL m USING TGN ON g WITH (epochs = 10000, patience = 10000)"
ENDLESS_QUERY = "SELECT max(value % 7) FROM range(1000000000000)"


def test_a_write_is_visible_to_others_when_sql_returns(forum, tmp_path):
    with tidegraph.connect(tmp_path / "db", read_only=True) as reader:
        forum.sql(
            "INSERT INTO g (src, dst, ts) VALUES ('a', 'b', 1); TRAIN MODEL m USING EDGEBANK ON g"
        )
        assert reader.graph("g").num_edges == 3001
        assert len(reader.sql("SHOW MODELS").fetchall()) == 1
        with pytest.raises(tidegraph.LockedError):
            reader.sql("DROP GRAPH g")


def test_closing_frees_the_database_and_keeps_results(forum, tmp_path):
    rows, graph = forum.sql("SAMPLE NEGATIVE DINS FROM g"), forum.graph("g")
    with pytest.raises(tidegraph.LockedError):
        tidegraph.connect(tmp_path / "db")
    forum.close()
    with pytest.raises(tidegraph.UsageError, match="closed"):
        forum.sql("SELECT 1")
    with tidegraph.connect(tmp_path / "db") as again:
        assert rows.fetchall() == again.sql("SAMPLE NEGATIVE DINS FROM g").fetchall()
    assert len(graph.edges().ts) == 3000


@pytest.mark.parametrize(
    ("text", "kind", "complaint"),
    [
        ("SELEC 1", tidegraph.ParseError, "SELECT"),
        ("FROM h", tidegraph.NotFoundError, "line 1: FROM h"),
        ("SAMPLE NEGATIVE DINS FROM g WITH (sed = 1)", tidegraph.InvalidError, "seed"),
        ('FROM "a\x1b[31m"', tidegraph.NotFoundError, r"named a\\u\{1b\}"),
        ("SELECT 1 / 0; SELECT 1", tidegraph.InvalidError, "zero"),
    ],
)
def test_exceptions_have_types_and_can_be_pickled(forum, text, kind, complaint):
    with pytest.raises(kind, match=complaint) as raised:
        forum.sql(text)
    assert type(pickle.loads(pickle.dumps(raised.value))) is kind


@pytest.mark.parametrize("statement", [ENDLESS_TRAINING, ENDLESS_QUERY])
def test_ctrl_c_stops_a_statement_and_keeps_the_connection(forum, statement):
    # The timer's thread can run only because the statement has released the GIL.
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            forum.sql(statement)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert forum.sql("SELECT count(*) FROM g").fetchone() == (3000,)


def test_progress_and_notices_reach_python_and_may_cancel(forum, tmp_path, caplog):
    def stop(task, done, total):
        raise TimeoutError(task)

    forum.close()
    with tidegraph.connect(tmp_path / "db", progress=stop) as db:
        with caplog.at_level(logging.WARNING, "tidegraph"), pytest.raises(TimeoutError):
            db.sql(ENDLESS_TRAINING.replace("WITH (", "WITH (device = 'cpu', "))
        assert "cpu" in caplog.text


def test_threads_share_a_connection(db):
    db.sql("CREATE GRAPH g (src BIGINT, dst BIGINT, ts TIMESTAMP)")

    def write_and_read(node):
        db.sql("INSERT INTO g VALUES (?, -1, 0)", [node])
        return db.sql("SELECT dst FROM g WHERE src = ?", [node]).fetchall()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(write_and_read, range(40))) == [[(-1,)]] * 40


def test_training_leaves_the_hosts_torch_alone_and_ignores_it(forum):
    train = (
        "TRAIN OR REPLACE MODEL m USING GRAPHMIXER ON g "
        "WITH (epochs = 1, dim = 8, negatives = 'random', device = 'cpu')"
    )
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    loss = forum.sql(train).to_arrow()["loss"]
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)
    torch.manual_seed(5)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            assert forum.sql(train).to_arrow()["loss"] == loss
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_is_told_what_to_do_and_leaves_the_lock_alone(forum, tmp_path):
    def child():
        with pytest.raises(tidegraph.UsageError, match="spawn"):
            forum.sql("FROM g")
        forum.close()
        del forum._own

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0
    with pytest.raises(tidegraph.LockedError):
        tidegraph.connect(tmp_path / "db")


def test_torch_may_be_imported_after_training(tmp_path):
    script = """
import sys, tidegraph
tidegraph.set_threads(1)
db = tidegraph.connect("db")
db.sql("CREATE GRAPH g AS SELECT * FROM simulated_forum(edges => 500)")
db.sql("TRAIN MODEL m USING PULSE ON g WITH (epochs = 1)")
assert "torch" not in sys.modules
import torch
weight = torch.ones(2, requires_grad=True)
(weight * 3).sum().backward()
unread = db.sql("SELECT value % 50000, count(*) FROM range(1000000) GROUP BY 1")
print(weight.grad.tolist())
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert (run.returncode, run.stdout) == (0, "[3.0, 3.0]\n"), run.stderr


def test_the_wheel_brings_the_command(tmp_path):
    command = [Path(sys.executable).with_name("tidegraph"), tmp_path / "db", "--format", "csv"]
    run = subprocess.run([*command, "-c", "SELECT 1 AS one"], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, "one\n1\n")
    run = subprocess.run(command, input="FROM nothing", capture_output=True, text=True)
    assert run.returncode == 1
    assert "nothing" in run.stderr
