"""Where notices and progress go."""

import logging
import sys
import time
from collections.abc import Callable
from typing import TypeAlias

# Hears the task, the units done, and the units in all where that is known.
Progress: TypeAlias = Callable[[str, int, int | None], object]

LOGGER = logging.getLogger("tidegraph")
# Work that ends sooner than this many seconds shows no line.
PATIENCE = 1.0


def escaped(text: str) -> str:
    """`text` with control characters spelt out, so that data cannot steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


class Reporter:
    """Hears from the native module, on the thread that is waiting for it."""

    def __init__(self, progress: Progress | bool) -> None:
        self._progress = progress
        self._started: float | None = None
        self._line = ""

    def notice(self, text: str) -> None:
        self._show("")
        LOGGER.warning("%s", "\n".join(escaped(line) for line in text.splitlines()))

    def progress(self, task: str, done: int, total: int | None) -> None:
        if callable(self._progress):
            self._progress(task, done, total)
        elif self._progress and _is_watched():
            self._started = self._started or time.monotonic()
            if time.monotonic() - self._started > PATIENCE:
                self._show(f"{escaped(task)} {f'{done / total:.0%}' if total else f'{done:,}'}")

    def end(self) -> None:
        self._show("")
        self._started = None

    def _show(self, line: str) -> None:
        if line != self._line:
            print(f"\r{line:{len(self._line)}}\r{line}", end="", file=sys.stderr, flush=True)
            self._line = line


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
