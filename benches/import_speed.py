"""Time `reddit()` on a large dump, and imports of CSV and Parquet, beside DuckDB.

The dump is JSON Lines with the fields of Pushshift's, compressed with zstd. Every statement runs in
a new process, which times it from inside, with every row of its result read. A time is the best of
`--rounds`, and the memory is the largest resident size of any round.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
from harness import build_rust, print_header, print_row, quoted, ratio, readable
from shapes import SHAPES, START, uniform

BYTES_PER_ROW = 1190
POST_SHARE = 12
VOCABULARY = 30_000


def base36(number: str) -> str:
    return f"lower(to_base(({number})::BIGINT, 36))"


def words(stream: int, most: int) -> str:
    """Up to `most` words of a skewed vocabulary, with quotes, line breaks and emoji among them."""
    rank = f"({uniform(stream, '(i * 512 + n)')} ^ 5 * {VOCABULARY})::BIGINT"
    word = base36(f"hash({rank}) % (36 ^ (2 + {rank} % 6))::UBIGINT")
    marks = "['.' || chr(10) || chr(10), ' \"so\"', ' 🚀', '’s']"
    mark = f"coalesce({marks}[1 + (hash(i, n) % 150)::INT], '')"
    count = f"(3 + {uniform(stream + 1)} ^ 4 * {most})::BIGINT"
    return f"array_to_string([{word} || {mark} for n in range({count})], ' ')"


def shared_fields() -> str:
    user = f"({uniform(1)} ^ 3 * 400000)::BIGINT"
    name = f"'user_' || {base36(f'hash({user}) % (36 ^ (3 + {user} % 9))::UBIGINT')}"
    forum = f"({uniform(2, 'post')} ^ 4 * 20000)::BIGINT"
    return f"""
        []::INT[] AS all_awardings, false AS archived, NULL AS associated_award,
        if({uniform(3)} < 0.08, '[deleted]', {name}) AS author,
        1300000000 + {user} * 700 AS author_created_utc, NULL AS author_flair_background_color,
        NULL AS author_flair_css_class,
        if({user} % 9 = 0, [{{'e': 'text', 't': 'a flair'}}], []) AS author_flair_richtext,
        NULL AS author_flair_template_id, NULL AS author_flair_text,
        NULL AS author_flair_text_color, 'text' AS author_flair_type,
        't2_' || {base36(f"{user} * 7919")} AS author_fullname, false AS author_patreon_flair,
        {user} % 20 = 0 AS author_premium, true AS can_gild, {START} + i // 60 AS created_utc,
        NULL AS distinguished, false AS edited, 0 AS gilded, {{'gid_1': 0}} AS gildings,
        {base36("i + 36000000000")} AS id, false AS locked, i % 3 > 0 AS no_follow,
        '/r/forum' || {forum} || '/comments/' || {base36("post + 36000000000")} || '/a_title/'
            || {base36("i + 36000000000")} AS permalink,
        1700000000 + i // 900 AS retrieved_on, ({uniform(4)} ^ 9 * 500)::BIGINT AS score,
        true AS send_replies, false AS stickied, 'forum' || {forum} AS subreddit,
        't5_' || {base36(f"{forum} + 4000000")} AS subreddit_id,
        'r/forum' || {forum} AS subreddit_name_prefixed, 'public' AS subreddit_type,
        0 AS total_awards_received
    """


def write_dumps(folder: Path, rows: int) -> None:
    """A comment answers a post or another comment of the last hours, which may be in no file."""
    back = f"1 + ({uniform(5)} ^ 3 * 300000)::BIGINT"
    post = f"if(i % {POST_SHARE} = 0, i, (i - ({back})) // {POST_SHARE} * {POST_SHARE})"
    numbered = f"SELECT i, {post} AS post FROM range({rows}) t(i)"
    earlier = f"i - 1 - ({uniform(6)} * (i - post - 1))::BIGINT"
    parent = f"if({uniform(7)} < 0.45, post, {earlier})"
    prefix = f"if({parent} % {POST_SHARE} = 0, 't3_', 't1_')"
    posts = f"""
        {words(10, 25)} AS title, if(i % 24 = 0, {words(12, 500)}, '') AS selftext,
        'self.forum' AS domain, true AS is_self, false AS is_video, NULL AS media,
        i % 50 AS num_comments, false AS over_18, 'self' AS thumbnail, 0.97 AS upvote_ratio
    """
    comments = f"""
        {words(10, 160)} AS body, false AS collapsed, NULL AS collapsed_reason,
        NULL AS comment_type, 0 AS controversiality, i % 9 = 0 AS is_submitter,
        't3_' || {base36("post + 36000000000")} AS link_id,
        {prefix} || {base36(f"{parent} + 36000000000")} AS parent_id
    """
    duckdb.sql("SET enable_progress_bar = false")
    for name, fields, kept in [("RS", posts, "= 0"), ("RC", comments, "> 0")]:
        query = (
            f"SELECT {shared_fields()}, {fields} FROM ({numbered}) WHERE i % {POST_SHARE} {kept}"
        )
        duckdb.sql(f"COPY ({query}) TO {quoted(folder / f'{name}.jsonl.zst')}")


def duckdb_reddit(folder: Path, with_text: bool) -> str:
    """The same edges. DuckDB is told the columns and their types, and reads each file once."""

    def dump(name: str, **more: str) -> str:
        columns = {"id": "TEXT", "author": "TEXT", "created_utc": "BIGINT"}
        columns |= {"subreddit": "TEXT", "score": "BIGINT"} if with_text else {}
        path, columns = quoted(folder / f"{name}.jsonl.zst"), columns | more
        rows = f"read_json({path}, format = 'newline_delimited', columns = {columns})"
        return f"MATERIALIZED (FROM {rows} WHERE author NOT IN ('[deleted]', '[removed]', ''))"

    post, comment = "", ""
    posts, comments = dump("RS"), dump("RC", parent_id="TEXT")
    if with_text:
        posts = dump("RS", title="TEXT", selftext="TEXT")
        comments = dump("RC", parent_id="TEXT", link_id="TEXT", body="TEXT")
        text = "if(selftext = '', title, title || chr(10) || chr(10) || selftext)"
        post = f", 'post', id, subreddit, score, {text}, NULL, id"
        comment = ", 'comment', c.id, subreddit, score, body, parent_id[4:], link_id[4:]"
    return f"""
        WITH posts AS {posts}, comments AS {comments}, parents AS (
            SELECT 't3_' || id AS id, author FROM posts
            UNION ALL SELECT 't1_' || id, author FROM comments
        )
        SELECT author, author, make_timestamp(created_utc * 1000000) AS ts {post} FROM posts
        UNION ALL SELECT c.author, p.author, make_timestamp(created_utc * 1000000) {comment}
        FROM comments c JOIN parents p ON c.parent_id = p.id
    """


def statements(folder: Path) -> dict[str, tuple[str, str]]:
    """Ours and DuckDB's, by the name of the work."""
    dumps = ", ".join(quoted(folder / f"{name}.jsonl.zst") for name in ["RS", "RC"])
    ordered = " ORDER BY ts"
    work = {
        "reddit(), every column": (
            f"SELECT * FROM reddit({dumps})",
            duckdb_reddit(folder, True) + ordered,
        ),
        "reddit(), src, dst and ts": (
            f"SELECT src, dst, ts FROM reddit({dumps})",
            duckdb_reddit(folder, False) + ordered,
        ),
    }
    for name in ["forum.csv", "wide.csv", "forum.parquet", "wide.parquet"]:
        path = quoted(folder / name)
        rows = f"SELECT * REPLACE (make_timestamp(ts * 1000000) AS ts) FROM {path}"
        work[f"import {name}"] = (f"CREATE GRAPH g FROM {path}", f"CREATE TABLE g AS {rows}")
    return work


def write_inputs(folder: Path, dump_bytes: int) -> None:
    write_dumps(folder, dump_bytes // BYTES_PER_ROW)
    for shape, edges in [("forum", 4_000_000), ("wide", 1_000_000)]:
        for extension in ["csv", "parquet"]:
            SHAPES[shape].write(folder / f"{shape}.{extension}", edges)


def run_duckdb(database: str, sql: str) -> None:
    """Prints the seconds that `sql` takes, as `statements.rs` does."""
    with duckdb.connect(database) as db:
        db.execute("SET enable_progress_bar = false")
        started = time.perf_counter()
        rows = db.sql(sql)
        for _ in rows.to_arrow_reader() if rows is not None else []:
            pass
        db.execute("CHECKPOINT")
        print(time.perf_counter() - started)


def measure(program: list[str], sql: str) -> tuple[float, float]:
    """The seconds and the GiB that a new process takes."""
    with tempfile.TemporaryDirectory() as folder:
        command, pipe = [*program, f"{folder}/db"], subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        assert process.stdin and process.stdout
        with process.stdin:
            print(" ".join(sql.split("\n")), file=process.stdin)
        answer = json.loads(process.stdout.read())
        if isinstance(answer, str):
            sys.exit(answer)
        return answer, os.wait4(process.pid, 0)[2].ru_maxrss / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keeps the inputs here, for another run")
    parser.add_argument("--dump-bytes", type=int, default=2 * 10**9)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="the work whose name has this text")
    parser.add_argument("--program", help="a compiled `statements.rs`")
    parser.add_argument("--duckdb", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.duckdb:
        return run_duckdb(args.duckdb, input())
    ours, peer = [args.program or build_rust("statements")], [sys.executable, __file__, "--duckdb"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch)
        if not (folder / "wide.parquet").exists():
            write_inputs(folder, args.dump_bytes)
        print_header("Tidegraph / DuckDB", "Work", "Time", "Ratio", "Memory")
        for name, sqls in statements(folder).items():
            if args.only in name:
                runs = [list(map(measure, [ours, peer], sqls)) for _ in range(args.rounds)]
                times = [min(run[side][0] for run in runs) for side in range(2)]
                sizes = [f"{max(run[side][1] for run in runs):.2f} GiB" for side in range(2)]
                speed = ratio(times[1], times[0])
                print_row(name, " / ".join(map(readable, times)), speed, " / ".join(sizes))


if __name__ == "__main__":
    main()
