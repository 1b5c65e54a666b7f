"""The exceptions, one for each kind of fault."""


class Error(Exception):
    """The base of every Tidegraph exception."""


class ParseError(Error, ValueError):
    """The text is not a statement."""


class InvalidError(Error, ValueError):
    """The statement, its parameters, its options or its data are wrong."""


class NotFoundError(Error, LookupError):
    """No graph, model or table has the name."""


class LockedError(Error):
    """The database is in use by another writer, or it or the transaction is read-only."""


class StorageError(Error, OSError):
    """The operating system refused a read or a write."""


class DamagedError(Error):
    """The database is damaged."""


class CancelledError(Error):
    """The rows of a statement were asked for after it had been interrupted."""


class OutOfMemoryError(Error, MemoryError):
    """The statement needs more memory than its limit allows."""


class UsageError(Error, RuntimeError):
    """An object was used after it was closed or streamed, or in a forked process."""


class InternalError(Error):
    """A fault in Tidegraph."""
