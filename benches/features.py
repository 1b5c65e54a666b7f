"""The statements that `feature_speed.py` times, in order, and DuckDB's form of each that it has.

`{edges}` is the input file, `{node}` the busiest sender, `{middle}` and `{recent}` are the times
after which half and 20,000 of the edges lie, and `{out}` is an empty folder. `{posts}` and
`{comments}` are Reddit dumps with a row for each edge, and `{chat}` is a log with embeddings.
"""

from typing import NamedTuple


class Feature(NamedTuple):
    name: str
    sql: str
    duckdb: str | None = None


def alike(name: str, sql: str) -> Feature:
    return Feature(name, sql, sql)


def sample(sampler: str) -> Feature:
    rows = f"(SAMPLE NEGATIVE {sampler} FROM g)"
    return Feature(f"SAMPLE {sampler}", f"SELECT kind, count(*) FROM {rows} GROUP BY kind")


ENDS = "SELECT src AS node, ts, 1 AS sent FROM g UNION ALL SELECT dst, ts, 0 FROM g"
TOUCHING = "(src = {node} OR dst = {node}) AND ts < {middle}"
REPLIES = """
    WITH posts AS (FROM {posts}), comments AS (FROM {comments}), parents AS (
        SELECT 't3_' || id AS id, author FROM posts
        UNION ALL SELECT 't1_' || id, author FROM comments
    )
    SELECT author, author, created_utc AS ts, 'post', id, subreddit, score, title FROM posts
    UNION ALL
    SELECT c.author, p.author, created_utc, 'comment', c.id, subreddit, score, body
    FROM comments c JOIN parents p ON c.parent_id = p.id ORDER BY ts
"""

# These read other files than the edges, so a graph's shape is nothing to them.
READERS = [
    Feature(
        "reddit(), 4 million",
        "SELECT * FROM reddit(submissions => {posts}, comments => {comments})",
        REPLIES,
    ),
    Feature(
        "chat_graph(), 200,000", "SELECT count(embedding), count(weight) FROM chat_graph({chat})"
    ),
]

FEATURES = [
    alike("SELECT 1", "SELECT 1"),
    Feature(
        "import CSV",
        "CREATE GRAPH g FROM {edges} {options}",
        "CREATE TABLE g AS SELECT * REPLACE (make_timestamp(ts * 1000000) AS ts) FROM {edges}",
    ),
    Feature("SHOW GRAPHS", "SHOW GRAPHS"),
    alike("count a range", "SELECT count(*) FROM g WHERE ts >= {middle}"),
    alike("filter by text", "SELECT count(*) FROM g WHERE src::TEXT LIKE '%77'"),
    alike("count by day", "SELECT date_trunc('day', ts) AS day, count(*) FROM g GROUP BY day"),
    alike(
        "group by receiver",
        "SELECT dst, count(*) AS n, max(ts) FROM g GROUP BY dst ORDER BY n DESC LIMIT 10",
    ),
    alike(
        "general SQL",
        "SELECT substr(src::TEXT, 1, 3) AS prefix, extract(dow FROM ts) AS day, count(DISTINCT"
        " upper(dst::TEXT)) AS n FROM g GROUP BY prefix, day ORDER BY n DESC LIMIT 10",
    ),
    alike("sort every row", "SELECT * FROM g ORDER BY dst, src"),
    alike("newest ten", "SELECT * FROM g ORDER BY ts DESC LIMIT 10"),
    alike(
        "join",
        "SELECT count(*) FROM g WHERE dst IN (SELECT src FROM g WHERE ts >= {recent})",
    ),
    alike(
        "window by sender",
        "SELECT max(gap) FROM"
        " (SELECT ts - lag(ts) OVER (PARTITION BY src ORDER BY ts) AS gap FROM g)",
    ),
    alike(
        "ASOF JOIN",
        "SELECT max(a.ts - b.ts) FROM g a ASOF JOIN g b ON a.dst = b.src AND a.ts > b.ts",
    ),
    alike("read every row", "SELECT * FROM g"),
    Feature(
        "nodes()",
        "SELECT * FROM nodes('g')",
        f"SELECT node, sum(sent), sum(1 - sent), min(ts), max(ts) FROM ({ENDS}) GROUP BY node",
    ),
    Feature(
        "neighbors()",
        "SELECT * FROM neighbors('g', {node}, at => {middle})",
        f"SELECT * FROM g WHERE {TOUCHING} ORDER BY ts DESC LIMIT 10",
    ),
    Feature(
        "neighbors_list(), 100,000",
        "SELECT sum(cardinality(neighbors_list('g', src, ts)))"
        " FROM (SELECT * FROM g WHERE ts >= {middle} LIMIT 100000)",
    ),
    Feature("reachable()", "SELECT count(*) FROM reachable('g', {node})"),
    *(
        Feature(f"{name}()", f"SELECT * FROM {name}('g')")
        for name in ["pagerank", "components", "communities", "cores", "triangles", "motifs"]
    ),
    alike("export CSV", "COPY g TO '{out}/g.csv'"),
    alike("export Parquet", "COPY g TO '{out}/g.parquet'"),
    Feature(
        "import Parquet",
        "CREATE GRAPH copied FROM '{out}/g.parquet' {options}",
        "CREATE TABLE copied AS FROM '{out}/g.parquet'",
    ),
    Feature("DROP", "DROP GRAPH copied", "DROP TABLE copied"),
    *map(sample, ["DINS", "RANDOM", "HISTORICAL", "INDUCTIVE"]),
    Feature(
        "TRAIN PULSE, 20,000",
        "TRAIN MODEL m USING PULSE ON g WHERE ts >= {recent} WITH (epochs = 1, device = 'cpu')",
    ),
    Feature("EVALUATE, 3,000", "EVALUATE MODEL m"),
    Feature(
        "score(), a million",
        "SELECT avg(score('m', src, dst, ts))"
        " FROM (SELECT * FROM g WHERE ts >= {middle} LIMIT 1000000)",
    ),
    Feature("recommend()", "SELECT * FROM recommend('m', {node})"),
    Feature(
        "recommend_list(), 1,000",
        "SELECT sum(cardinality(recommend_list('m', src)))"
        " FROM (SELECT DISTINCT src FROM g WHERE ts >= {recent} LIMIT 1000)",
    ),
    Feature("EVALUATE a ranking, 3,000", "EVALUATE MODEL m WITH (protocol = 'tgb', per_edge = 20)"),
    Feature(
        "TRAIN a forecast",
        "TRAIN MODEL churn USING PULSE ON g PREDICT count(*) = 0 FOR EACH src"
        " WITH (horizon = '7 days')",
    ),
    Feature("predict()", "SELECT * FROM predict('churn', k => 100)"),
    Feature("explain()", "SELECT * FROM explain('churn', {node})"),
    alike("UPDATE a node's edges", "UPDATE g SET dst = src WHERE src = {node} AND ts < {middle}"),
    alike("CREATE TABLE", "CREATE TABLE t AS SELECT * FROM g"),
    alike("scan a table", "SELECT count(DISTINCT dst) FROM t WHERE ts >= {middle}"),
    alike("DROP TABLE", "DROP TABLE t"),
    alike("INSERT a row", "INSERT INTO g (src, dst, ts) VALUES ({node}, {node}, {middle})"),
    alike("DELETE half", "DELETE FROM g WHERE ts < {middle}"),
    Feature("COMPACT", "COMPACT"),
    Feature("CHECK", "CHECK DATABASE"),
    Feature("BACKUP", "BACKUP TO '{out}/backup'", "EXPORT DATABASE '{out}/b' (FORMAT parquet)"),
]

CLEAR = Feature(
    "clear",
    "DROP MODEL IF EXISTS m; DROP MODEL IF EXISTS churn; DROP GRAPH g",
    "DROP TABLE g; CHECKPOINT",
)
