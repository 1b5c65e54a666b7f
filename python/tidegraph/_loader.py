"""Chooses the native module: that of `tidegraph[torch]` if it can be used, or else our own."""

import importlib
import sys
from types import ModuleType


def load_native() -> ModuleType:
    """Imports the module that is then known as `tidegraph._native`."""
    name = f"{__package__}._native"
    try:
        sys.modules[name] = importlib.import_module("tidegraph_torch").load()
    except (ImportError, OSError) as error:
        native = importlib.import_module(name)
        if getattr(error, "name", None) != "tidegraph_torch":
            native.set_install_hint(
                f"The networks and the sentence encoder did not load: {error}. "
                "To repair that, run pip install --upgrade 'tidegraph[torch]'"
            )
    return sys.modules[name]
