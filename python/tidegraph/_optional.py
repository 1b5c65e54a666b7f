"""Explains a missing optional dependency."""

import importlib.util


def has_pyarrow() -> bool:
    """Whether pyarrow is installed."""
    return importlib.util.find_spec("pyarrow") is not None


def require_pyarrow(purpose: str) -> None:
    """Raises an ImportError that says what to install, unless pyarrow is installed."""
    if not has_pyarrow():
        raise ImportError(f"{purpose} needs pyarrow: pip install 'tidegraph[arrow]'")
