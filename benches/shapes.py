"""Edge lists of many shapes, and dumps, for timing. The same name and size give the same file."""

from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
from harness import quoted

START, YEAR = 1_598_918_400, 365 * 86_400


def uniform(stream: int, row: str = "i") -> str:
    """A number from 0 to 1 for each row."""
    return f"(hash({row} * 64 + {stream}) / 18446744073709551616)"


def skewed(stream: int, power: int, count: str = "nodes") -> str:
    """A third of the edges come from a small stock of pairs, so that pairs repeat."""
    return f"floor({uniform(stream, 'pair')} ^ {power} * {count})::BIGINT"


@dataclass(frozen=True)
class Shape:
    """SQL for each column of row `i` of `edges`, and the options of its graph."""

    src: str = f"'u' || {skewed(1, 3)}"
    dst: str = f"'u' || {skewed(2, 5)}"
    ts: str = f"{START} + i * {YEAR} // edges"
    properties: str = ""
    options: str = ""

    def write(self, path: Path, edges: int) -> None:
        pair = f"if({uniform(0)} < 0.35, hash(i) % (edges // 50 + 1), i)::BIGINT"
        rows = f"SELECT range AS i, {edges} AS edges, edges // 8 + 2 AS nodes, {pair} AS pair"
        columns = f"{self.src} AS src, {self.dst} AS dst, {self.ts} AS ts {self.properties}"
        duckdb.sql("SET enable_progress_bar = false")
        duckdb.sql(f"COPY (SELECT {columns} FROM ({rows} FROM range({edges}))) TO {quoted(path)}")


FORUM = Shape()
SHAPES = {
    "forum": FORUM,
    "even": replace(FORUM, src=f"'u' || {skewed(1, 1)}", dst=f"'u' || {skewed(2, 1)}"),
    "hub": replace(FORUM, dst=f"if({uniform(3)} < 0.9, 'u0', {FORUM.dst})"),
    "user-item": replace(FORUM, dst=f"'u' || {skewed(2, 3, '1000')}", options="bipartite = true"),
    "one time": replace(FORUM, ts=str(START)),
    "loops": replace(FORUM, dst=FORUM.src),
    "integers": replace(FORUM, src=skewed(1, 3), dst=skewed(2, 5)),
    "wide": replace(
        FORUM, properties="".join(f", round({uniform(4 + n)}, 4) AS f{n}" for n in range(32))
    ),
    "reversed": replace(FORUM, ts=f"{START} + (edges - i) * {YEAR} // edges"),
    "shuffled": replace(FORUM, ts=f"{START} + (hash(i, 0) % {YEAR})::BIGINT"),
}


def write_dumps(edges: Path, posts: Path, comments: Path, most: int) -> None:
    """Reddit dumps with a row for each sender of `edges`. One in twenty is a post, and a comment
    answers its post or one of the thousand rows before it."""

    def name(row: str) -> str:
        return f"lower(to_base({row} + 100000000, 36))"

    numbered = f"SELECT row_number() OVER () - 1 AS i, * FROM {quoted(edges)} LIMIT {most}"
    shared = f"{name('i')} AS id, 'u' || src AS author, ts AS created_utc, 'stocks' AS subreddit"
    words = "repeat('to the moon ', (1 + hash(i) % 12)::INT)"
    parent = "if(i % 2 = 0, i - i % 20, greatest(0, i - 1 - (hash(i) % 1000)::BIGINT))"
    thread = (
        f"if({parent} % 20 = 0, 't3_', 't1_') || {name(parent)} AS parent_id,"
        f" 't3_' || {name('i - i % 20')} AS link_id"
    )
    for path, columns, kept in [
        (posts, f"{words} AS title", "i % 20 = 0"),
        (comments, f"{thread}, {words} AS body", "i % 20 > 0"),
    ]:
        rows = f"SELECT {shared}, i % 99 AS score, {columns} FROM ({numbered}) WHERE {kept}"
        duckdb.sql(f"COPY ({rows}) TO {quoted(path)}")
