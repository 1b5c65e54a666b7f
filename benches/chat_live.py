"""Time a TDGNN epoch, and a process's first predict(), on simulated streams.

python benches/chat_live.py [--messages 10000 1000000] [--width 384]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from harness import print_header, print_row, readable, run_sql, seconds_of

TASK = "label = 'paid', horizon = '10 minutes', per_row = true"


def build(database: Path, messages: int, width: int) -> None:
    run_sql(
        database,
        f"CREATE TEMP VIEW log AS SELECT * FROM simulated_chat(messages => {messages},"
        f" width => {width}); CREATE GRAPH g AS SELECT * FROM chat_graph('log')",
    )


def epoch_rate(database: Path) -> str:
    train = f"TRAIN MODEL m USING TDGNN ON g WITH ({TASK}, epochs = 1, split = '100/0/0')"
    (epoch,) = run_sql(database, train)
    return f"{epoch['edges'] / epoch['seconds']:,.0f}"


def first_predictions(database: Path) -> list[str]:
    """The first process passes the stream, and the next starts from the checkpoint that it left."""
    predict = partial(run_sql, database, "SELECT * FROM predict('m')")
    return [readable(seconds_of(predict)) for _ in range(2)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, nargs="+", default=[10_000, 1_000_000])
    parser.add_argument("--width", type=int, default=384)
    given = parser.parse_args()
    waits = ["First process", "Next process"]
    print_header("TDGNN", "Messages", "Epoch, samples a second", *waits)
    for messages in given.messages:
        with tempfile.TemporaryDirectory() as folder:
            database = Path(folder) / "db"
            build(database, messages, given.width)
            print_row(f"{messages:,}", epoch_rate(database), *first_predictions(database))


if __name__ == "__main__":
    main()
