"""An embedded temporal graph database with machine learning built in."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from ._loader import load_native

if TYPE_CHECKING:
    from . import _native
else:
    _native = load_native()

from ._batches import Batch, Batches, Edges, History, LabelBatch, LabelBatches, evaluate
from ._connection import Connection, Transaction, connect, set_threads
from ._errors import (
    CancelledError,
    DamagedError,
    Error,
    InternalError,
    InvalidError,
    LockedError,
    NotFoundError,
    OutOfMemoryError,
    ParseError,
    StorageError,
    UsageError,
)
from ._graph import Graph
from ._rows import Rows

__version__: str = _native.__version__
__all__ = [
    "Batch",
    "Batches",
    "CancelledError",
    "Connection",
    "DamagedError",
    "Edges",
    "Error",
    "Graph",
    "History",
    "InternalError",
    "InvalidError",
    "LabelBatch",
    "LabelBatches",
    "LockedError",
    "NotFoundError",
    "OutOfMemoryError",
    "ParseError",
    "Rows",
    "StorageError",
    "Transaction",
    "UsageError",
    "connect",
    "evaluate",
    "set_threads",
]

# Tracebacks, help() and pickles then show the names that users write.
for _name in __all__:
    globals()[_name].__module__ = __name__


def __getattr__(name: str) -> ModuleType:
    """Imports `tidegraph.ray` and `tidegraph.tgb` when they are first used."""
    if name in ("ray", "tgb"):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
