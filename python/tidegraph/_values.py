"""Python's values, reduced to the few types that the native module reads."""

import datetime as dt
import decimal
import os
import sys
from collections.abc import Mapping, Sequence, Set
from typing import Any, TypeAlias

Params: TypeAlias = Sequence[Any] | Mapping[str, Any]
# Text is ISO 8601 and a number is seconds since 1970. Without a zone, a time is in UTC.
Time: TypeAlias = dt.date | str | int | float

EPOCH = dt.datetime(1970, 1, 1)
MICROSECOND = dt.timedelta(microseconds=1)


def plain(value: Any) -> Any:
    """`value` as None, bool, int, float, str, a list, or ("time" | "span", microseconds)."""
    if value is None or isinstance(value, str | int | float):
        return value
    pandas, numpy = sys.modules.get("pandas"), sys.modules.get("numpy")
    if pandas and (value is pandas.NaT or value is pandas.NA):
        return None
    if isinstance(value, dt.datetime):
        offset = value.utcoffset() or dt.timedelta()
        return "time", (value.replace(tzinfo=None) - EPOCH - offset) // MICROSECOND
    if isinstance(value, dt.date):
        return "time", (value - EPOCH.date()) // MICROSECOND
    if isinstance(value, dt.timedelta):
        return "span", value // MICROSECOND
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, decimal.Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    if numpy and isinstance(value, numpy.ndarray | numpy.generic) and value.dtype.kind in "mM":
        # In a finer unit, these would come out as bare integers.
        value = value.astype(f"{value.dtype.kind}8[us]")
    for conversion in ("as_py", "to_pylist", "tolist", "to_list"):
        if hasattr(value, conversion):
            return plain(getattr(value, conversion)())
    if isinstance(value, Sequence | Set) and not isinstance(value, bytes | bytearray):
        return [plain(item) for item in value]
    raise TypeError(
        f"{type(value).__name__} cannot be a value; give a number, text, a time or a list of them"
    )


def plain_options(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: plain(value) for name, value in options.items()}


def plain_params(params: Params | None) -> list[Any] | dict[str, Any]:
    if isinstance(params, Mapping):
        return plain_options(params)
    values = [] if params is None else plain(params)
    if not isinstance(values, list) or isinstance(params, Set):
        raise TypeError("params is a list or a dict of values; write [value] for one")
    return values
