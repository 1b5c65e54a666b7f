"""The `tidegraph` command."""

import signal
import sys

from . import _native


def main() -> int:
    """Runs the command with this process's arguments, and gives its exit status."""
    # Python's own handler would only set a flag that nobody reads while the command runs.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["tidegraph", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
