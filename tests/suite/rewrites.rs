//! Large queries are rewritten for speed. Each must give what it gives over plain tables.

use libtest_mimic::Trial;
use tidegraph::Database;

use crate::sandbox::{Sandbox, cells};

/// `$` is a graph and `#` is another, which numbers the same ids otherwise.
const QUERIES: &[&str] = &[
    "SELECT dst, count(*), max(ts), min(src) FROM $ GROUP BY dst",
    "SELECT src, dst, sum(w) AS total FROM $ GROUP BY src, dst HAVING total > 40 AND src <> dst",
    "SELECT upper(src::TEXT), count(DISTINCT dst) FROM $ GROUP BY 1",
    "SELECT count(DISTINCT src), count(DISTINCT dst), count(src) FILTER (WHERE src < dst) FROM $",
    "SELECT DISTINCT dst AS who FROM $ ORDER BY who DESC LIMIT 7",
    "SELECT src, dst, count(*) FROM $ WHERE w = 3 GROUP BY ROLLUP (src, dst)",
    "SELECT src, n, rank() OVER (ORDER BY src) FROM (SELECT src, sum(w) AS n FROM $ GROUP BY src)",
    "SELECT who, sum(w) FROM (SELECT src AS who, w FROM $ UNION ALL SELECT dst, w FROM #) GROUP BY who",
    "SELECT a.src, b.dst, b.w FROM $ a JOIN $ b ON a.dst = b.src AND a.ts = b.ts AND a.src < b.dst",
    "SELECT a.src, b.src, count(b.dst) FROM $ a LEFT JOIN $ b
     ON a.src = b.dst AND a.ts = b.ts AND b.w = 1 GROUP BY 1, 2",
    "SELECT a.dst, b.src FROM (SELECT * FROM $ WHERE w = 1) a FULL JOIN (SELECT * FROM $ WHERE w = 2) b
     ON a.dst = b.dst AND a.ts = b.ts",
    "SELECT src, count(*) FROM $ JOIN # USING (src, ts) GROUP BY src",
    "SELECT dst, count(*) FROM $ WHERE dst IN (SELECT src FROM $ WHERE ts >= '2021-03-30') GROUP BY dst",
    "SELECT count(*) FROM $ WHERE src NOT IN (SELECT src FROM $ WHERE w = 0 AND ts < '2021-01-09')",
    "SELECT count(*) FROM $ WHERE w NOT IN (SELECT nullif(w, 2) FROM # WHERE w < 3)",
    "SELECT count(*) FROM $ WHERE w = 1 OR dst IN (SELECT dst FROM # WHERE ts < '2021-01-03')",
    "SELECT count(*) FROM $ a WHERE EXISTS (SELECT 1 FROM $ b WHERE b.src = a.dst AND b.dst = a.src)",
    "SELECT count(*) FROM $ a WHERE NOT EXISTS
     (SELECT 1 FROM $ b WHERE b.src = a.src AND b.dst = a.dst AND b.ts < a.ts)",
    "SELECT src, max(w) FROM $ WHERE src > (SELECT min(dst) FROM $) GROUP BY src",
    "SELECT src, sum(nullif(w, 3)), sum(6 / w) FILTER (WHERE w > 0) FROM $ WHERE w % 3 = 0 GROUP BY src",
    "SELECT src FROM $ EXCEPT SELECT dst FROM $",
    "SELECT * FROM $ ORDER BY ts DESC, src, dst, w LIMIT 25",
    "SELECT * FROM $ ORDER BY ts, src, dst, w LIMIT 25 OFFSET 300",
    "SELECT t, src FROM (SELECT ts AS t, src FROM $ WHERE ts < '2021-03-25') x ORDER BY t DESC, src LIMIT 9",
    "SELECT ts FROM $ WHERE w = 5 ORDER BY ts DESC LIMIT 9",
    "SELECT ts FROM (SELECT * FROM $ LIMIT 55000) ORDER BY ts DESC LIMIT 9",
    "SELECT ts FROM (SELECT CASE w WHEN 3 THEN ts - INTERVAL '99 days' ELSE ts END AS ts FROM $) ORDER BY ts LIMIT 9",
    "SELECT count(*) FROM (SELECT * FROM $ ORDER BY ts DESC LIMIT 1000000)",
];

fn compare(id: &str, options: &str) {
    let sandbox = Sandbox::new();
    let database = Database::open(sandbox.path("db")).unwrap();
    let rows = |sql: &str| {
        let mut rows = cells(
            &database
                .execute(sql)
                .unwrap_or_else(|error| panic!("{sql}\n{error}")),
        );
        rows.sort();
        rows
    };
    let edges = |count: usize, seed: usize| {
        let [src, dst] = ["src", "dst"].map(|end| id.replace('?', end));
        format!(
            "SELECT {src} AS src, {dst} AS dst, ts, to_unixtime(ts) % 7 AS w
             FROM simulated_forum(edges => {count}, seed => {seed})"
        )
    };
    rows(&format!(
        "CREATE GRAPH g WITH (resolution = '10 minutes' {options}) AS {};
         INSERT INTO g {};
         CREATE GRAPH h WITH (resolution = '10 minutes') AS {};
         CREATE TEMP TABLE plain_g AS SELECT * FROM g; CREATE TEMP TABLE plain_h AS SELECT * FROM h",
        edges(55_000, 0),
        edges(5000, 1),
        edges(20_000, 2)
    ));
    for query in QUERIES {
        let on = |prefix: &str| {
            rows(
                &query
                    .replace('$', &format!("{prefix}g"))
                    .replace('#', &format!("{prefix}h")),
            )
        };
        assert!(on("") == on("plain_"), "{query}");
    }
}

fn on_long_text_ids() {
    compare("'a name too long for a view ' || ?", "");
}

fn on_integer_ids() {
    compare("substr(?, 5)::BIGINT", "");
}

fn on_a_bipartite_graph() {
    compare("?", ", bipartite = true");
}

/// A plain table has no known order, so its groups are found by hashing.
fn groups_of_times_match_those_of_a_plain_table() {
    let sandbox = Sandbox::new();
    let database = Database::open(sandbox.path("db")).unwrap();
    let create = "CREATE GRAPH g AS SELECT value % 91 AS src, value % 7 AS dst,
                      value * value / 9000 - 500000 AS ts, nullif(value % 5, 2) AS w FROM range(150000);
                  INSERT INTO g SELECT * FROM g WHERE src = 3;
                  CREATE TEMP TABLE plain AS SELECT * FROM g";
    database.execute(create).unwrap();
    // One thread has no first stage to replace.
    for key in ["ts::DATE", "src"] {
        let explain = format!("EXPLAIN SELECT {key}, max(w) FROM g GROUP BY 1");
        let plan = cells(&database.execute(&explain).unwrap())
            .concat()
            .concat();
        assert!(
            plan.contains("DirectAggregateExec") || !plan.contains("Partial"),
            "{plan}"
        );
    }
    for key in [
        "ts",
        "ts::DATE",
        "ts::TIME",
        "date_trunc('minute', ts)",
        "date_trunc('month', ts)",
        "date_bin(INTERVAL '5 hours', ts)",
        "date_trunc('day', ts - INTERVAL '1 month')",
    ] {
        for rest in ["GROUP BY 1", "WHERE dst + w > 3 GROUP BY 1"] {
            let rows = |table: &str| {
                let totals = "count(*), sum(w), min(src) FILTER (WHERE w = 4), max(ts)";
                let sql = format!("SELECT {key} AS k, {totals} FROM {table} {rest} ORDER BY 1");
                cells(&database.execute(&sql).unwrap())
            };
            assert!(rows("g") == rows("plain"), "{key} {rest}");
        }
    }
}

/// A plain table gets this rewrite too, so its oracle is arithmetic.
fn membership_counts_each_row_once() {
    let sandbox = Sandbox::new();
    let counts = sandbox.json(
        "CREATE TEMP TABLE t AS SELECT value % 4 AS x FROM range(60000);
         SELECT (SELECT count(*) FROM t WHERE x IN (SELECT x FROM t WHERE x > 0)) AS inside,
                (SELECT count(*) FROM t WHERE x NOT IN (SELECT x FROM t WHERE x > 0)) AS outside,
                (SELECT count(*) FROM t WHERE x NOT IN (SELECT nullif(x, 1) FROM t WHERE x > 0)) AS unknown",
    );
    assert_eq!(
        counts,
        [serde_json::json!({"inside": 45000, "outside": 15000, "unknown": 0})]
    );
}

fn sorted_rows_stay_sorted_under_an_expression() {
    let sandbox = Sandbox::new();
    let database = Database::open(sandbox.path("db")).unwrap();
    let create = "CREATE GRAPH g AS SELECT 'n' || value AS src, 'a' AS dst, value AS ts,
                  value * 7919 % 200000 AS w FROM range(200000)";
    database.execute(create).unwrap();
    for query in [
        "SELECT sum(w) AS total, src FROM g GROUP BY src ORDER BY total",
        "SELECT w + 0, loud FROM (SELECT w, upper(src) AS loud FROM g ORDER BY w)",
        "SELECT w, repeat(src, 9) FROM (SELECT * FROM g ORDER BY w) LIMIT 150000",
    ] {
        let rows = cells(&database.execute(query).unwrap());
        let in_order = rows
            .iter()
            .zip(0..)
            .all(|(row, place)| row[0] == place.to_string());
        assert!(rows.len() >= 150_000 && in_order, "{query}");
    }
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        on_long_text_ids,
        on_integer_ids,
        on_a_bipartite_graph,
        groups_of_times_match_those_of_a_plain_table,
        membership_counts_each_row_once,
        sorted_rows_stay_sorted_under_an_expression
    ]
}
