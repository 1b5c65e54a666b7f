"""A build of Tidegraph's native module that links libtorch. `import tidegraph` loads it."""

import importlib
import importlib.metadata
from types import ModuleType

# The releases whose C++ interface is the one that the module was compiled against.
TORCH_VERSIONS = ("2.11", "2.12")


def load() -> ModuleType:
    """The native module. An ImportError says why it cannot be used here."""
    for_tidegraph, tidegraph = map(_version, ["tidegraph-torch", "tidegraph"])
    if for_tidegraph != tidegraph:
        raise ImportError(f"tidegraph-torch {for_tidegraph} does not fit tidegraph {tidegraph}")
    torch = _version("torch")
    if ".".join(torch.split(".")[:2]) not in TORCH_VERSIONS:
        raise ImportError(f"they need torch {' or '.join(TORCH_VERSIONS)}, and this is {torch}")
    try:
        return importlib.import_module("._native", __name__)
    except ImportError:
        # The module looks for libtorch in its own site-packages. Elsewhere, torch has to load it.
        importlib.import_module("torch")
        return importlib.import_module("._native", __name__)


def _version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        raise ImportError(f"{package} is not installed") from None
