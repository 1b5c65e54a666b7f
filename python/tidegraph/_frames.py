"""Whatever holds columns, as an Arrow stream."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ._errors import InvalidError
from ._optional import has_pyarrow, require_pyarrow
from ._rows import Rows

if TYPE_CHECKING:
    from ._native import ArrowStream


def arrow_source(frame: Any) -> ArrowStream:
    """`frame` as an object with `__arrow_c_stream__`."""
    is_pandas_or_polars = type(frame).__module__.partition(".")[0] in ("pandas", "polars")
    if hasattr(frame, "__arrow_c_stream__") and not is_pandas_or_polars and not has_pyarrow():
        stream: ArrowStream = frame
        return stream
    require_pyarrow("reading a data frame or a dict of columns")
    import pyarrow

    try:
        if _is_instance(frame, "pandas", "DataFrame"):
            # An index without a name only numbers the rows.
            is_named = any(name is not None for name in frame.index.names)
            return pyarrow.Table.from_pandas(frame, preserve_index=is_named)
        if _is_instance(frame, "torch_geometric.data", "TemporalData"):
            frame = _event_columns(frame)
        if isinstance(frame, Mapping):
            return pyarrow.table({name: _column(values) for name, values in frame.items()})
    except pyarrow.ArrowException as error:
        raise InvalidError("; ".join(map(str, error.args))) from error
    if isinstance(frame, Rows):
        # Read here, its errors keep their types.
        return frame.to_arrow()
    if _is_instance(frame, "polars", "DataFrame") or _is_instance(frame, "polars", "LazyFrame"):
        # Polars gives a column of nothing but NULL in a form that only pyarrow accepts.
        return pyarrow.table(frame.lazy().collect())
    source: ArrowStream = frame
    if not hasattr(source, "__arrow_c_stream__"):
        raise TypeError(
            "expected an Arrow, pandas or Polars table or a dict of columns, "
            f"not {type(frame).__name__}"
        )
    return source


def _is_instance(value: object, module: str, name: str) -> bool:
    """Imports nothing: there is no instance of a class that has not been imported."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _event_columns(data: Any) -> dict[str, Any]:
    """The tensors of a `TemporalData` that have a number or a vector for each event."""
    shapes: dict[str, Any] = {
        name: getattr(value, "shape", ()) for name, value in data.to_dict().items()
    }
    return {
        "ts" if name == "t" else name: data[name]
        for name, shape in shapes.items()
        if len(shape) in (1, 2) and shape[0] == data.num_events and 0 not in shape[1:]
    }


def _column(values: Any) -> Any:
    """A tensor or a NumPy array as Arrow's, in which the rows of a matrix are vectors."""
    import pyarrow

    if _is_instance(values, "torch", "Tensor"):
        is_narrow = values.is_floating_point() and values.element_size() < 4
        values = (values.float() if is_narrow else values).numpy(force=True)
    if _is_instance(values, "numpy", "ndarray") and values.ndim == 2:
        flat = pyarrow.array(values.astype("float32", copy=False).reshape(-1))
        return pyarrow.FixedSizeListArray.from_arrays(flat, values.shape[1])
    return values
