"""A statement's result."""

from __future__ import annotations

import html
import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from . import _native
from ._optional import has_pyarrow, require_pyarrow
from ._reporting import escaped

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

SHOWN_ROWS = 20
SHOWN_CHARACTERS = 60
# About how many times their Arrow size the rows take, together with each other form of them.
FRAME_COPIES = 2
TUPLE_COPIES = 6


class Rows:
    """The rows of a statement, as an Arrow stream. Long results are computed as they are read."""

    def __init__(self, native: _native.Rows) -> None:
        self._native = native

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return self._native.columns

    @property
    def message(self) -> str | None:
        """What a statement without rows did, such as "added 3 edges to g"."""
        return self._native.message

    def to_arrow(self) -> pyarrow.Table:
        """All rows, as a pyarrow table."""
        require_pyarrow("to_arrow()")
        import pyarrow

        self._native.finish(1)
        return pyarrow.RecordBatchReader.from_stream(self._native).read_all()

    def to_pandas(self) -> pandas.DataFrame:
        """All rows, as a pandas frame. Integers beside a NULL stay exact, as `Int64`."""
        import pandas

        if not has_pyarrow():
            return _frame_of(self.fetchall(), self.columns)
        import pyarrow

        self._native.finish(FRAME_COPIES)
        table = self.to_arrow()
        frame: pandas.DataFrame = table.to_pandas()
        exact: dict[Any, Any] = {
            pyarrow.int64(): pandas.Int64Dtype(),
            pyarrow.uint64(): pandas.UInt64Dtype(),
        }
        for index, column in enumerate(table.columns):
            if column.null_count and column.type in exact:
                frame.isetitem(index, column.to_pandas(types_mapper=exact.get))
        return frame

    def to_polars(self) -> polars.DataFrame:
        """All rows, as a Polars frame."""
        import polars

        self._native.finish(FRAME_COPIES)
        return polars.DataFrame(self._native)

    def record_batches(self) -> Iterator[pyarrow.RecordBatch]:
        """The rows a batch at a time, in bounded memory."""
        return map(_record_batch, self._batches())

    def fetchall(self) -> list[tuple[Any, ...]]:
        """All rows, as tuples."""
        self._native.finish(TUPLE_COPIES)
        return list(self)

    def fetchone(self) -> tuple[Any, ...] | None:
        """The first row, or None if there is none. It does not move on to the next."""
        batch = self._native.batch(0)
        return None if batch is None else next(_tuples(batch, 1))

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return itertools.chain.from_iterable(map(_tuples, self._batches()))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._native.__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        if (prose := self._prose()) is not None:
            return prose
        lines, footer = self._preview()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["─" * width for width in widths])
        text = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([*text, footer])

    def _repr_html_(self) -> str:
        if (prose := self._prose()) is not None:
            return f"<pre>{html.escape(prose)}</pre>"
        (header, *body), footer = self._preview()
        rows = "".join(_html_row("td", cells) for cells in body)
        # The classes keep Jupyter from typesetting what lies between two dollar signs.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<thead>{_html_row('th', header)}</thead><tbody>{rows}</tbody></table>"
            f"<small>{footer}</small>"
        )

    def _batches(self) -> Iterator[_native.PyRecordBatch]:
        for number in itertools.count():
            if (batch := self._native.batch(number)) is None:
                return
            yield batch

    def _prose(self) -> str | None:
        """What to show in place of a table: a message, or a page of HELP."""
        text = self.message if self.message is not None else self._native.page
        return None if text is None else "\n".join(map(escaped, text.splitlines()))

    def _preview(self) -> tuple[list[list[str]], str]:
        cells, total = self._native.preview(SHOWN_ROWS)
        lines = [[_shortened(cell) for cell in line] for line in [self.columns, *cells]]
        if total == len(cells):
            return lines, "1 row" if total == 1 else f"{total} rows"
        return lines, f"the first {len(cells)} of {f'{total:,}' if total else 'many'} rows"


def _record_batch(batch: _native.PyRecordBatch) -> pyarrow.RecordBatch:
    require_pyarrow("a record batch, or a Python value of an interval or a map,")
    import pyarrow

    return pyarrow.RecordBatchReader.from_stream(batch).read_next_batch()


def _tuples(batch: _native.PyRecordBatch, limit: int | None = None) -> Iterator[tuple[Any, ...]]:
    columns = [
        _record_batch(batch).column(index)[:limit].to_pylist() if values is None else values
        for index, values in enumerate(batch.lists(limit))
    ]
    return zip(*columns, strict=True)


def _frame_of(rows: list[tuple[Any, ...]], names: list[str]) -> pandas.DataFrame:
    import pandas

    frame = pandas.DataFrame(rows, columns=names)
    for index, values in enumerate(zip(*rows, strict=True)):
        if None in values and {type(value) for value in values} == {int, type(None)}:
            frame.isetitem(index, pandas.array(values))
    return frame


def _shortened(cell: str) -> str:
    return escaped(cell if len(cell) <= SHOWN_CHARACTERS else cell[: SHOWN_CHARACTERS - 1] + "…")


def _html_row(tag: str, cells: list[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"
