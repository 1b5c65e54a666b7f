"""Time a TDGNN epoch, and the way from inserting a message to its score, on simulated streams.

python benches/chat_live.py [--messages 10000 1000000] [--width 384]
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BINARY, print_header, print_row, readable, run_sql, seconds_of

INSERTS = 200
TASK = "label = 'paid', horizon = '10 minutes'"


def live_seconds(database: Path, width: int) -> tuple[list[float], list[float]]:
    """In one process: each INSERT of a message with an in-edge and its score, then a predict()."""
    (last,) = run_sql(database, "SELECT to_unixtime(max(ts)) AS ts FROM g")
    viewers = [row["node"] for row in run_sql(database, "SELECT node FROM predict('m', k => 50)")]
    embedding = [round((place % 7) / 7, 2) for place in range(width)]
    command = [str(BINARY), str(database), "--format", "json"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as shell:

        def ask(sql: str) -> float:
            assert shell.stdin and shell.stdout
            started = time.perf_counter()
            shell.stdin.write(sql + ";\n")
            shell.stdin.flush()
            answer = shell.stdout.readline()
            assert answer and "null" not in answer, answer
            return time.perf_counter() - started

        best = "SELECT max(score) FROM predict('m')"
        ask(best)
        scores, predictions = [], []
        for number in range(INSERTS):
            ts = last["ts"] + 1 + number // 2
            author, other = (viewers[(number + step) % len(viewers)] for step in (0, 7))
            insert = (
                "INSERT INTO g (src, dst, ts, kind, text, embedding, paid, weight) VALUES"
                f" ('{author}', '{author}', {ts}, 'message', 'nice one', {embedding}, false, NULL),"
                f" ('{other}', '{author}', {ts}, 'similar', NULL, NULL, NULL, 0.98)"
            )
            scores.append(ask(f"{insert}; SELECT score('m', '{author}', {ts})"))
            predictions.append(ask(best))
    return scores, predictions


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


def waits(database: Path, width: int) -> list[str]:
    first, again = (
        seconds_of(lambda: run_sql(database, "SELECT * FROM predict('m')")) for _ in range(2)
    )
    scores, predictions = live_seconds(database, width)
    slow = statistics.quantiles(scores, n=100)[-1]
    times = [statistics.median(scores), slow, statistics.median(predictions), first, again]
    return [*map(readable, times)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, nargs="+", default=[10_000, 1_000_000])
    parser.add_argument("--width", type=int, default=384)
    given = parser.parse_args()
    live = ["INSERT and score()", "99th percentile", "predict()", "First process", "Next process"]
    print_header("TDGNN", "Messages", "Epoch, samples a second", *live)
    for messages in given.messages:
        with tempfile.TemporaryDirectory() as folder:
            database = Path(folder) / "db"
            build(database, messages, given.width)
            print_row(f"{messages:,}", epoch_rate(database), *waits(database, given.width))


if __name__ == "__main__":
    main()
