//! Statements that are too large for memory, or too long to wait for.

use std::time::Duration;

use libtest_mimic::Trial;
use tidegraph::{Database, ErrorKind, Monitor, Output};

use crate::sandbox::{Sandbox, cells};

const GRAPH: &str = "CREATE GRAPH g AS SELECT 'a node with a long name ' || value % 200000 AS src, 'n' || value % 7 AS dst,
                     value AS ts, value * 7919 % 1000000 AS w FROM range(1000000)";

fn sorts_groups_and_with_queries_spill() {
    let sandbox = Sandbox::new();
    let database = Database::open(sandbox.path("db")).unwrap();
    database.execute(GRAPH).unwrap();
    for query in [
        "SELECT src, w FROM g ORDER BY w DESC",
        "SELECT count(*) FROM (SELECT DISTINCT src || dst, w FROM g)",
        "SELECT sum(n * n), sum(w) FROM (SELECT count(*) AS n, max(w) AS w, min(ts), sum(w) FROM g GROUP BY src)",
        "SELECT sum(n * w) FROM (SELECT w, row_number() OVER (PARTITION BY src ORDER BY w) AS n FROM g)",
        "WITH r AS (SELECT *, random() AS x FROM g) SELECT (SELECT max(x) FROM r) = (SELECT -min(-x) FROM r)",
    ] {
        let [spilled, whole] = ["SET memory_limit = '48MB'", "RESET memory_limit"].map(|setting| {
            let rows = database.execute(&format!("{setting}; {query}"));
            cells(&rows.unwrap_or_else(|error| panic!("{query}\n{error}")))
        });
        assert!(spilled == whole, "{query}");
    }
}

fn what_cannot_spill_is_an_error_and_frees_its_memory() {
    let sandbox = Sandbox::new();
    let database = Database::open(sandbox.path("db")).unwrap();
    database
        .execute(&format!("{GRAPH}; SET memory_limit TO '20 MB'"))
        .unwrap();
    let settings = cells(&database.execute("SHOW SETTINGS").unwrap());
    assert_eq!(settings, [["memory_limit", "20.0 MB"]]);
    let table = "CREATE TEMP TABLE t AS SELECT w, ts FROM g LIMIT 800000";
    database.execute(table).unwrap();
    for statement in [
        "CREATE TEMP TABLE whole AS FROM g",
        "INSERT INTO t FROM t",
        "SELECT max(share) FROM (SELECT w / sum(w) OVER () AS share FROM g)",
        "SELECT length(array_agg(src)::TEXT) FROM g",
        "SELECT max(a.src || b.src) FROM (SELECT src || dst AS src, w FROM g) a JOIN (SELECT dst || src AS src, w FROM g) b USING (w)",
        "SELECT length(repeat('x', 2000000000))",
        "SELECT max(lpad(src, 10000000, 'x')) FROM g",
        "SELECT array_repeat(1, 1000000000)",
        "SELECT neighbors_list('g', dst, k => 1000000) FROM g",
        "SAMPLE NEGATIVE RANDOM FROM g WITH (per_edge = 100000)",
        "WITH RECURSIVE r(n) AS (SELECT w FROM g UNION SELECT n + 1000000 FROM r) SELECT count(*) FROM r",
    ] {
        let error = database.execute(statement).expect_err(statement);
        assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{statement}\n{error}");
        assert!(error.message().contains("20.0 MB"), "{error}");
    }
    let count = database.execute(&format!("DROP TABLE t; {table}; SELECT count(*) FROM t"));
    assert_eq!(cells(&count.unwrap()), [["800000"]]);
    for (setting, complaint) in [
        ("memory_limit = 'much'", "such as '2GB'"),
        ("memory_limit = 2", "at least 100 kB"),
        ("memory_limt = '2GB'", "did you mean memory_limit"),
    ] {
        let error = database.execute(&format!("SET {setting}")).unwrap_err();
        assert!(error.message().contains(complaint), "{error}");
    }
}

/// Each would take hours. Work that went on afterwards would leave no thread for the next.
fn any_statement_can_be_cancelled() {
    let sandbox = Sandbox::new();
    let database = Database::open(sandbox.path("db")).unwrap();
    database.execute(GRAPH).unwrap();
    let endless = [
        "SELECT count(*) FROM g a JOIN g b ON a.w + b.w = -1",
        "SELECT count(*) FROM g a JOIN g b ON a.dst = b.dst AND a.w + b.w = -1",
        "SELECT max(a.w + b.w) FROM g a, g b",
        "SELECT max(a.w + b.w) FROM g a JOIN g b USING (dst)",
        "DELETE FROM g a WHERE EXISTS (SELECT 1 FROM g b WHERE a.w + b.w = -1)",
        "WITH RECURSIVE r(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM r) SELECT max(n) FROM r",
        "CREATE GRAPH h AS SELECT a.src, b.dst, a.ts FROM g a JOIN g b ON a.w + b.w = -1",
    ];
    for statement in endless {
        let monitor = Monitor::default();
        let outcome = std::thread::scope(|threads| {
            threads.spawn(|| {
                std::thread::sleep(Duration::from_millis(200));
                monitor.cancel();
            });
            match database.run(statement, &monitor).finish()? {
                Output::Rows(rows) => rows.into_batches().map(drop),
                Output::Done(_) => Ok(()),
            }
        });
        assert_eq!(
            outcome.map_err(|error| error.kind()),
            Err(ErrorKind::Cancelled),
            "{statement}"
        );
    }
    let groups = database.execute("SELECT count(*) FROM (SELECT DISTINCT w FROM g)");
    assert_eq!(cells(&groups.unwrap()), [["1000000"]]);
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        sorts_groups_and_with_queries_spill,
        what_cannot_spill_is_an_error_and_frees_its_memory,
        any_statement_can_be_cancelled
    ]
}
