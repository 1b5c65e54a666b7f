"""The ways to run a statement. Each gives a timer for one database."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

import duckdb
from harness import BINARY, RefusedError, Statements, seconds_of

Timer = Callable[[str], float]
Interface = Callable[[Path], AbstractContextManager[Timer]]


@contextmanager
def command(database: Path) -> Iterator[Timer]:
    """A process for each statement, which also writes the rows as CSV."""

    def run(sql: str) -> None:
        line = [str(BINARY), str(database), "--format", "csv", "-c", sql]
        done = subprocess.run(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
        if done.returncode != 0:
            raise RefusedError(done.stderr.decode())

    yield lambda sql: seconds_of(lambda: run(sql))


@contextmanager
def rust(program: str, database: Path) -> Iterator[Timer]:
    with closing(Statements(program, database)) as statements:
        yield statements.time


@contextmanager
def python(database: Path) -> Iterator[Timer]:
    import tidegraph

    def run(sql: str) -> int:
        try:
            return sum(1 for _ in db.sql(sql).record_batches())
        except tidegraph.Error as error:
            raise RefusedError(error) from error

    with tidegraph.connect(database, progress=False) as db:
        yield lambda sql: seconds_of(lambda: run(sql))


@contextmanager
def peer(database: Path) -> Iterator[Timer]:
    def run(sql: str) -> int:
        rows = db.sql(sql)
        return 0 if rows is None else sum(1 for _ in rows.to_arrow_reader())

    with duckdb.connect(database) as db:
        db.sql("SET enable_progress_bar = false")
        yield lambda sql: seconds_of(lambda: run(sql))
