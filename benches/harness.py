"""What the benchmarks share: where things lie, how they are run, and how a table is printed."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "benches" / "peers"
BINARY = Path(os.environ.get("TIDEGRAPH_BINARY", ROOT / "bin" / "tidegraph"))
SHARED = Path(os.environ.get("TIDEGRAPH_SHARED", ROOT.parent / "shared"))

Row = dict[str, Any]


def json_lines(*command: str | Path, env: dict[str, str] | None = None) -> list[Row]:
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=env)
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def run_sql(database: Path, sql: str) -> list[Row]:
    """Runs `sql` in a new process."""
    return json_lines(BINARY, database, "--format", "json", "-c", sql)


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def build_rust(bench: str) -> str:
    """The path of the compiled `benches/<bench>.rs`."""
    flags = ["--release", "--workspace", "--bench", bench, "--message-format", "json"]
    messages = json_lines("cargo", "build", "--manifest-path", ROOT / "Cargo.toml", *flags)
    built = (message for message in messages if message.get("executable"))
    return str(next(m["executable"] for m in built if m["target"]["name"] == bench))


class RefusedError(Exception):
    """A statement failed."""


class Statements:
    """A database, held open by the compiled `statements.rs`."""

    def __init__(self, program: str, database: Path) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([program, database], stdin=pipe, stdout=pipe, text=True)

    def time(self, sql: str) -> float:
        """The seconds that a statement of one line takes, with every row read."""
        assert self.process.stdin and self.process.stdout
        print(sql, file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        if isinstance(answer, str):
            raise RefusedError(answer)
        return float(answer)

    def close(self) -> None:
        self.process.communicate()


def real_data(path: Path) -> Path:
    """Ends the benchmark, but with no failure, where its data is absent."""
    if not path.exists():
        print(f"skipped: there is no {path}; set TIDEGRAPH_SHARED", file=sys.stderr)
        sys.exit(0)
    return path


def readable(seconds: float) -> str:
    for scale, unit in [(1, "s"), (1e-3, "ms"), (1e-6, "µs")]:
        if seconds >= scale:
            return f"{float(f'{seconds / scale:.3g}'):g} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def ratio(theirs: float, ours: float) -> str:
    """How many times as fast we are, given the seconds of each."""
    return f"{float(f'{theirs / ours:.2g}'):,g}x"


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))
