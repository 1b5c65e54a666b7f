"""Import, sample, insert into and look after graphs of up to 100 million edges.

Each figure is one run in a process of its own. Memory is the peak of its anonymous pages, which
Linux reports; mapped index files are not counted. It needs about 15 GB of disk.
"""

import argparse
import shutil
import statistics
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from pathlib import Path

from harness import Statements, build_rust, print_header, print_row, quoted, readable, seconds_of
from shapes import FORUM, START, YEAR

WIDTH = 384
STATEMENTS = {
    "DINS, counted by kind": "SELECT kind, count(*) FROM (SAMPLE NEGATIVE DINS FROM g) GROUP BY 1",
    "SHOW GRAPHS": "SHOW GRAPHS",
    "reachable()": "SELECT count(*) FROM reachable('g', 'u0')",
    "CHECK DATABASE": "CHECK DATABASE",
    "BACKUP": "BACKUP TO {backup}",
    "COMPACT after that": "COMPACT",
}


def anonymous_bytes(pid: int) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) << 10 for line in lines if line.startswith("RssAnon"))


class Runner:
    """Runs statements on one database, in a new process each time."""

    def __init__(self, program: str, database: Path) -> None:
        self.open = partial(Statements, program, database)

    def run(self, statements: Iterable[str]) -> tuple[list[float], int]:
        """The seconds of each statement, and the peak of the process's memory."""
        with closing(self.open()) as database, ThreadPoolExecutor(1) as pool:
            times, peak = pool.submit(lambda: [*map(database.time, statements)]), 0
            while not wait([times], timeout=0.02).done:
                peak = max(peak, anonymous_bytes(database.process.pid))
            return times.result(), peak

    def once(self, statement: str) -> str:
        (seconds,), peak = self.run([statement])
        return f"{readable(seconds)}, {peak / 2**30:.2f} GiB"

    def open_and_look_up(self) -> str:
        """The best of five whole processes."""
        look_up = partial(self.run, ["SELECT * FROM neighbors('g', 'u77')"])
        return readable(min(seconds_of(look_up) for _ in range(5)))

    def inserts(self, count: int, vector: str = "") -> str:
        """Half of the senders are new, and the times go on from the newest."""
        rows = (
            f"('{'u' if row % 2 else 'new'}{row * 7}', 'u{row % 1000}', {START + YEAR + row}"
            for row in range(count)
        )
        times, _ = self.run(f"INSERT INTO g VALUES {row}{vector})" for row in rows)
        figures = [statistics.mean(times), statistics.quantiles(times, n=100)[-1], max(times)]
        return " / ".join(map(readable, figures))


def input_file(folder: Path, edges: int) -> Path:
    path = folder / f"{edges}.csv"
    if not path.exists():
        FORUM.write(path, edges)
    return path


def at_size(program: str, edges: Path, inserts: int) -> dict[str, str]:
    with tempfile.TemporaryDirectory(dir=edges.parent) as folder:
        database, backup = Path(folder) / "db", Path(folder) / "backup"
        runner = Runner(program, database)
        figures = {"import": runner.once(f"CREATE GRAPH g FROM {quoted(edges)}")}
        size = sum(file.stat().st_size for file in database.rglob("*"))
        figures["on disk"] = f"{size / 1e6:,.0f} MB"
        figures["open and look up, whole process"] = runner.open_and_look_up()
        figures["INSERT a row: mean / 99% / worst"] = runner.inserts(inserts)
        for name, statement in STATEMENTS.items():
            figures[name] = runner.once(statement.format(backup=quoted(backup)))
            shutil.rmtree(backup, ignore_errors=True)
    return figures


def inserts_into(program: str, rows: int, has_vector: bool, inserts: int) -> str:
    numbers = [round((place * 37 % 101) / 101 - 0.5, 4) for place in range(WIDTH)]
    column, value = (f", embedding HALF[{WIDTH}]", f", {numbers}") if has_vector else ("", "")
    filling = f"'u' || (value % 100000), 'u' || (value % 1009), {START} + value{value}"
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(program, Path(folder))
        create = f"CREATE GRAPH g (src TEXT, dst TEXT, ts TIMESTAMP{column})"
        runner.run([create, f"INSERT INTO g SELECT {filling} FROM range({rows})"])
        return runner.inserts(inserts, value)


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--sizes", nargs="*", type=int, default=[10**5, 10**7, 10**8])
    cli.add_argument("--inserts", type=int, default=5000)
    cli.add_argument("--vector-rows", nargs="*", type=int, default=[0, 2_000_000])
    cli.add_argument("--inputs", type=Path, help="a folder that keeps the input files")
    cli.add_argument("--rust", help="the compiled statements.rs, if it is not to be built")
    args = cli.parse_args()
    program = args.rust or build_rust("statements")
    with tempfile.TemporaryDirectory() as scratch:
        files = [input_file(args.inputs or Path(scratch), edges) for edges in args.sizes]
        columns = [at_size(program, file, args.inserts) for file in files]
    print_header("Seconds and memory", "Edges", *(f"{edges:,}" for edges in args.sizes))
    for name in columns[0] if columns else []:
        print_row(name, *(column[name] for column in columns))
    print_header("INSERT a row", "Graph", "mean / 99% / worst")
    print_row("empty", inserts_into(program, 0, False, args.inserts))
    for rows in args.vector_rows:
        figures = inserts_into(program, rows, True, args.inserts)
        print_row(f"{rows:,} rows with HALF[{WIDTH}]", figures)


if __name__ == "__main__":
    main()
