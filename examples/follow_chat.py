"""Follow a growing chat log, and keep a list of the viewers who are likely to pay next.

    yt-dlp --skip-download --write-subs --sub-langs live_chat -o live URL &
    python examples/follow_chat.py chat.db live.live_chat.json --list donors.csv

The log's messages are added to the database's graph, which may hold earlier streams. If there is no
model yet, one is trained as soon as the graph has payments enough. Ctrl-C or SIGTERM stops.
"""

import argparse
import contextlib
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import tidegraph

ROWS = "SELECT * FROM chat_graph($log, encoder => $encoder, continue => $graph)"
LIKELY = "SELECT * FROM predict('donors', k => $top)"


def changes(log: Path, seconds: float) -> Iterator[Path]:
    """The log's file, whenever it has changed. yt-dlp adds `.part` to its name until the end."""
    seen = None
    while True:
        for path in (log.with_name(log.name + ".part"), log):
            try:
                status = path.stat()
            except FileNotFoundError:
                continue
            if seen != (state := (path, status.st_size, status.st_mtime_ns)):
                seen = state
                yield path
            break
        time.sleep(seconds)


def has(db: tidegraph.Connection, kind: str, name: str) -> bool:
    return any(row[0] == name for row in db.sql(f"SHOW {kind}"))


def add_messages(db: tidegraph.Connection, log: Path, encoder: str | None) -> None:
    """Messages that the graph has already are skipped, so the whole log can be given each time."""
    given = {"log": log.absolute(), "encoder": encoder}
    if has(db, "GRAPHS", "chat"):
        db.sql(f"INSERT INTO chat {ROWS}", given | {"graph": "chat"})
    elif log.stat().st_size > 0:
        db.sql(f"CREATE GRAPH chat AS {ROWS}", given | {"graph": None})


class Trainer:
    """Trains the model once, and after a failure waits for twice the payments."""

    def __init__(self, horizon: str, payments: int) -> None:
        self.horizon = horizon
        self.payments = payments

    def has_model(self, db: tidegraph.Connection) -> bool:
        if has(db, "MODELS", "donors"):
            return True
        if not has(db, "GRAPHS", "chat"):
            return False
        [(payments,)] = db.sql("SELECT count(*) FROM chat WHERE paid").fetchall()
        if payments < self.payments:
            print(f"waiting for {self.payments} payments; there are {payments}", file=sys.stderr)
            return False
        train = "TRAIN MODEL donors USING TDGNN ON chat WITH (label = 'paid', horizon = ?)"
        try:
            db.sql(train, [self.horizon]).fetchall()
        except tidegraph.InvalidError as error:
            print(f"cannot train yet: {error}", file=sys.stderr)
            self.payments = 2 * payments
            return False
        return True


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("database", type=Path)
    parser.add_argument("log", type=Path)
    parser.add_argument("--list", type=Path, help="a file to keep current, such as donors.csv")
    parser.add_argument("--top", type=int, default=10, help="how many viewers to list")
    parser.add_argument("--every", type=float, default=1.0, help="seconds between looks at the log")
    parser.add_argument("--encoder", help="the one that the graph was made with")
    parser.add_argument("--horizon", default="10 minutes", help="how far a new model looks ahead")
    parser.add_argument("--payments", type=int, default=40, help="how many a new model needs")
    given = parser.parse_args()

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    trainer = Trainer(given.horizon, given.payments)
    with tidegraph.connect(given.database) as db, contextlib.suppress(KeyboardInterrupt):
        for log in changes(given.log, given.every):
            try:
                add_messages(db, log, given.encoder)
            except tidegraph.StorageError:
                if log.exists():
                    raise
                continue  # The download has just ended, and the log has its final name.
            if not trainer.has_model(db):
                continue
            print(db.sql(LIKELY, {"top": given.top}), flush=True)
            if given.list:
                db.sql(f"COPY ({LIKELY}) TO $list", {"top": given.top, "list": given.list})


if __name__ == "__main__":
    main()
