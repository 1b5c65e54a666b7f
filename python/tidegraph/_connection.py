"""Opening a database, and running statements on it."""

from __future__ import annotations

import os
import threading
import weakref
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import InvalidError, UsageError
from ._frames import arrow_source
from ._graph import Graph
from ._reporting import Progress, Reporter
from ._rows import Rows
from ._values import Params, plain_options, plain_params

if TYPE_CHECKING:
    from ._native import Connection as NativeConnection

MAX_THREADS = 1024
# The transactions whose `with` blocks are running in this thread or asyncio task.
_ENTERED: ContextVar[tuple[Transaction, ...]] = ContextVar("transactions", default=())


def connect(
    path: str | os.PathLike[str], *, read_only: bool = False, progress: Progress | bool = True
) -> Connection:
    """Opens the database in the directory `path`, and creates it if that is new or empty.

    One connection writes at a time; any number may be `read_only` beside it. Long work shows a line
    of progress in a terminal or a notebook, unless `progress` is False or a function
    `(task, done, total)` to call instead.
    """
    native = _native.Connection(path, read_only, Reporter(progress))
    connection = Connection(native)
    weakref.finalize(connection, native.abandon_transactions)
    return connection


def set_threads(threads: int) -> None:
    """Sets how many threads Tidegraph works on. Call it before `connect`."""
    if not 1 <= threads <= MAX_THREADS:
        raise InvalidError(f"threads must be from 1 to {MAX_THREADS}")
    if (current := _native.threads(threads)) != threads:
        raise UsageError(f"work has started on {current} threads; call set_threads before connect")


class Connection:
    """An open database. Threads may share it."""

    def __init__(self, native: NativeConnection) -> None:
        self._own = native

    @property
    def _native(self) -> NativeConnection:
        """Inside `with self.transaction():`, that transaction's handle."""
        for entered in _ENTERED.get():
            if entered._owner == (self, threading.get_ident()) and entered.is_open:
                return entered._own
        return self._own

    def sql(self, text: str, params: Params | None = None) -> Rows:
        """Runs the statements of `text`, and gives the result of the last.

        `params` is a list for `?` or `$1`, or a dict for `$name`. Outside a transaction, a
        statement that writes is durable when this returns.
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

    def create_table(self, name: str, rows: Any, **options: Any) -> int:
        """Stores a data frame as a table, with the options of CREATE TABLE, and counts its rows."""
        return self._native.create_table(name, arrow_source(rows), plain_options(options))

    def append(self, graph: str, edges: Any, **options: Any) -> int:
        """Adds a data frame or a `TemporalData` to a graph or a table, and counts its rows."""
        return self._native.append(graph, arrow_source(edges), plain_options(options))

    def transaction(self, *, read_only: bool = False) -> Transaction:
        """Starts a transaction. A `with` block commits it at its end, or rolls it back on an error.

        Inside the block, this connection's methods are part of the transaction too. Other threads
        stay outside it, and their writes wait until it ends, unless it is `read_only`.
        """
        return Transaction(self, self._native.transaction(read_only))

    def graph(self, name: str) -> Graph:
        """The graph as it is now, for a model of your own."""
        return Graph(name, self._native.graph(name))

    def close(self) -> None:
        """Rolls back any transaction, and closes the database. Results and graphs stay readable."""
        self._own.close()

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Transaction(Connection):
    """A transaction, which has all the methods of a connection. Only they see its writes."""

    def __init__(self, connection: Connection, native: NativeConnection) -> None:
        super().__init__(native)
        self._owner = connection, threading.get_ident()

    @property
    def is_open(self) -> bool:
        """Whether it has neither been committed nor rolled back."""
        return self._own.is_open_transaction()

    def commit(self) -> None:
        """Makes its writes durable and visible. If that fails, they are rolled back."""
        try:
            self.sql("COMMIT")
        finally:
            self.close()

    def rollback(self) -> None:
        """Discards its writes, unless it has ended already."""
        self.close()

    def __enter__(self) -> Transaction:
        self._owner = self._owner[0], threading.get_ident()
        _ENTERED.set((*_ENTERED.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _ENTERED.set(tuple(entered for entered in _ENTERED.get() if entered is not self))
        if exception[0] is None and self.is_open:
            self.commit()
        else:
            self.rollback()
