"""Opening a database, and running statements on it."""

from __future__ import annotations

import os
from typing import Any

from . import _native
from ._errors import InvalidError, UsageError
from ._frames import arrow_source
from ._graph import Graph
from ._reporting import Progress, Reporter
from ._rows import Rows
from ._values import Params, plain_options, plain_params

MAX_THREADS = 1024


def connect(
    path: str | os.PathLike[str], *, read_only: bool = False, progress: Progress | bool = True
) -> Connection:
    """Opens the database in the directory `path`, and creates it if that is new or empty.

    One connection writes at a time; any number may be `read_only` beside it. Long work shows a line
    of progress in a terminal or a notebook, unless `progress` is False or a function
    `(task, done, total)` to call instead.
    """
    return Connection(_native.Connection(path, read_only, Reporter(progress)))


def set_threads(threads: int) -> None:
    """Sets how many threads Tidegraph works on. Call it before `connect`."""
    if not 1 <= threads <= MAX_THREADS:
        raise InvalidError(f"threads must be from 1 to {MAX_THREADS}")
    if (current := _native.threads(threads)) != threads:
        raise UsageError(f"work has started on {current} threads; call set_threads before connect")


class Connection:
    """An open database. Threads may share it."""

    def __init__(self, native: _native.Connection) -> None:
        self._native = native

    def sql(self, text: str, params: Params | None = None) -> Rows:
        """Runs the statements of `text`, and gives the result of the last.

        `params` is a list for `?` or `$1`, or a dict for `$name`. A statement that writes is
        durable when this returns.
        """
        return Rows(self._native.sql(text, plain_params(params)))

    def register(self, name: str, frame: Any) -> None:
        """Makes an Arrow, pandas or Polars table, or a dict of columns, a temporary table."""
        self._native.register(name, arrow_source(frame))

    def unregister(self, name: str) -> None:
        """Forgets a temporary table."""
        self._native.unregister(name)

    def create_graph(self, name: str, edges: Any, **options: Any) -> Graph:
        """Creates a graph from a table or a `TemporalData`, with the options of CREATE GRAPH."""
        self._native.create_graph(name, arrow_source(edges), plain_options(options))
        return self.graph(name.encode().lower().decode())

    def append(self, graph: str, edges: Any, **options: Any) -> int:
        """Adds a table or a `TemporalData` to a graph in one transaction, and counts its edges."""
        return self._native.append(graph, arrow_source(edges), plain_options(options))

    def graph(self, name: str) -> Graph:
        """The graph as it is now, for a model of your own."""
        return Graph(name, self._native.graph(name))

    def close(self) -> None:
        """Closes the database. Results and graphs stay readable."""
        self._native.close()

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
