//! Holds every query that a graph's indexes answer to the same query over a plain table.

use libtest_mimic::Trial;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;
use tidegraph::Database;

use crate::sandbox::{Sandbox, cells};

const NODES: u32 = 6;
const SECONDS: u32 = 30;

/// The same edges as the graph `g` and as the table `plain`, whose `row` is the order of arrival.
struct Twins {
    database: Database,
    prefix: &'static str,
    rng: Rng,
    _sandbox: Sandbox,
}

impl Twins {
    fn new(seed: u64) -> Self {
        let sandbox = Sandbox::new();
        let database = Database::open(sandbox.path("db")).unwrap();
        let (ids, prefix) = [
            ("TEXT", "n"),
            ("BIGINT", ""),
            ("TEXT", "a name too long for a view "),
        ][seed as usize % 3];
        let columns = format!("(src {ids}, dst {ids}, ts TIMESTAMP, row BIGINT)");
        let bipartite = seed % 4 == 3;
        let create = format!(
            "CREATE GRAPH g {columns} WITH (bipartite = {bipartite}); CREATE TEMP TABLE plain {columns}"
        );
        database.execute(&create).unwrap();
        let rng = Rng::seed_from_u64(seed);
        let mut twins = Self {
            database,
            prefix,
            rng,
            _sandbox: sandbox,
        };
        // Each insert is too small to absorb the one before, so the runs overlap.
        for rows in [0..600, 600..740, 740..750] {
            let row = |row| format!("({}, {}, {}, {row})", twins.id(), twins.id(), twins.time());
            let values = Vec::from_iter(rows.map(row)).join(", ");
            twins.rows(&format!(
                "INSERT INTO g VALUES {values}; INSERT INTO plain VALUES {values}"
            ));
        }
        twins
    }

    fn rows(&self, sql: &str) -> Vec<Vec<String>> {
        cells(
            &self
                .database
                .execute(sql)
                .unwrap_or_else(|error| panic!("{sql}\n{error}")),
        )
    }

    fn id(&mut self) -> String {
        format!("'{}{}'", self.prefix, self.rng.random_range(0..NODES))
    }

    fn time(&mut self) -> u32 {
        self.rng.random_range(0..SECONDS)
    }

    fn condition(&mut self) -> String {
        let (one, another, time) = (self.id(), self.id(), self.time());
        let absent = format!("'{}99'", self.prefix);
        let comparison = ["<", "<=", ">", ">=", "=", "<>"][self.rng.random_range(0..6)];
        match self.rng.random_range(0..13) {
            0 | 1 => format!("src = {one}"),
            2 | 3 => format!("{one} = dst"),
            4 => format!("(src = {one} OR dst = {another})"),
            5 => format!("src IN ({one}, {another}, {one}, {absent})"),
            6 => format!("dst NOT IN ({one}, {another})"),
            7 => "src = dst".into(),
            8 => format!("ts BETWEEN {time} AND {}.5", time + 9),
            9 => format!("{time} {comparison} ts"),
            10 => format!("(dst = {absent} OR row < 300)"),
            _ => format!("ts {comparison} TIMESTAMP '1970-01-01 00:00:{time:02}'"),
        }
    }
}

fn filters_give_the_rows_of_a_plain_table_in_the_graphs_order() {
    for mut twins in (0..4).map(Twins::new) {
        for conditions in (1..=3).cycle().take(60) {
            let filter = Vec::from_iter((0..conditions).map(|_| twins.condition())).join(" AND ");
            let expected = twins.rows(&format!(
                "SELECT * FROM plain WHERE {filter} ORDER BY ts, row"
            ));
            assert_eq!(
                twins.rows(&format!("SELECT * FROM g WHERE {filter}")),
                expected,
                "{filter}"
            );
            for query in [
                "SELECT count(*) FROM $ WHERE ?",
                "SELECT dst, count(*) FROM $ WHERE ? GROUP BY dst ORDER BY dst",
            ] {
                let on = |table| twins.rows(&query.replace('$', table).replace('?', &filter));
                assert_eq!(on("g"), on("plain"), "{query} with {filter}");
            }
        }
    }
}

fn nodes_and_neighbors_equal_their_definitions() {
    for mut twins in (0..3).map(Twins::new) {
        for k in [0, 1, 7, 1000] {
            let (node, at) = (twins.id(), twins.time());
            for (direction, ends) in [
                ("both", "src = ? OR dst = ?"),
                ("out", "src = ?"),
                ("in", "dst = ?"),
            ] {
                let expected = twins.rows(&format!(
                    "SELECT CASE WHEN src = {node} THEN dst ELSE src END, ts, row FROM plain
                     WHERE ({}) AND ts < {at} ORDER BY ts DESC, row DESC LIMIT {k}",
                    ends.replace('?', &node)
                ));
                let call =
                    format!("('g', {node}, at => {at}, k => {k}, direction => '{direction}')");
                assert_eq!(
                    twins.rows(&format!("SELECT neighbor, ts, row FROM neighbors{call}")),
                    expected
                );
                let listed = format!(
                    "SELECT n.neighbor, n.ts, n.row FROM (SELECT unnest(neighbors_list{call}) AS n)"
                );
                assert_eq!(twins.rows(&listed), expected);
            }
            let expected = twins.rows(&format!(
                "SELECT node, sum(sent), sum(received), sum(looped), min(ts), max(ts) FROM (
                     SELECT src AS node, (src <> dst)::INT AS sent, 0 AS received, (src = dst)::INT AS looped, ts FROM plain
                     UNION ALL SELECT dst, 0, 1, 0, ts FROM plain WHERE src <> dst
                 ) WHERE ts < {at} GROUP BY node ORDER BY node"
            ));
            assert_eq!(
                twins.rows(&format!(
                    "SELECT * FROM nodes('g', at => {at}) ORDER BY node"
                )),
                expected
            );
        }
    }
}

/// Large enough to be read in parts, on several threads.
fn partitioned_queries_equal_those_over_a_plain_table() {
    let sandbox = Sandbox::new();
    let database = Database::open(sandbox.path("db")).unwrap();
    let rows = |sql: &str| cells(&database.execute(sql).unwrap());
    rows("CREATE GRAPH g WITH (resolution = '1 hour') AS SELECT * FROM simulated_forum(edges => 120000);
          INSERT INTO g SELECT * FROM simulated_forum(edges => 20000, seed => 1);
          CREATE TEMP TABLE plain AS SELECT * FROM g;
          CREATE TEMP VIEW drawn AS SAMPLE NEGATIVE DINS FROM g WHERE ts < '2021-01-20';
          CREATE TEMP TABLE kept AS SELECT * FROM drawn");
    for (query, live, copy) in [
        (
            "SELECT src, count(*), max(ts) FROM $ GROUP BY src ORDER BY src",
            "g",
            "plain",
        ),
        (
            "SELECT src, count(*) FROM $ WHERE ts >= '2021-02-01' GROUP BY src ORDER BY src",
            "g",
            "plain",
        ),
        ("SELECT ts FROM $ ORDER BY ts", "g", "plain"),
        (
            "SELECT min(dst), max(ts), count(*) FROM (SELECT * FROM $ LIMIT 70000)",
            "g",
            "plain",
        ),
        (
            "SELECT kind, count(*) FROM $ GROUP BY kind ORDER BY kind",
            "drawn",
            "kept",
        ),
        (
            "SELECT kind, label, sum(anchor), sum(batch), max(src) FROM $ GROUP BY 1, 2 ORDER BY 1",
            "drawn",
            "kept",
        ),
    ] {
        assert_eq!(
            rows(&query.replace('$', live)),
            rows(&query.replace('$', copy)),
            "{query}"
        );
    }
}

/// Enough rows to be looked up on several threads, with NULLs among them.
fn each_of_many_rows_gets_its_own_neighbors() {
    let sandbox = Sandbox::new();
    let database = Database::open(sandbox.path("db")).unwrap();
    let rows = |sql: &str| cells(&database.execute(sql).unwrap());
    rows(
        "CREATE GRAPH g AS SELECT 'u' || value % 7 AS src, 'v' || value AS dst, value AS ts
         FROM generate_series(1, 5000)",
    );
    let latest = "neighbors_list('g', nullif(src, 'u3'), ts, k => 1)[1]['neighbor']";
    let expected = "CASE WHEN value > 7 AND value % 7 <> 3 THEN 'v' || (value - 7) END";
    assert_eq!(
        rows(&format!("SELECT {latest} FROM g")),
        rows(&format!("SELECT {expected} FROM generate_series(1, 5000)"))
    );
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        filters_give_the_rows_of_a_plain_table_in_the_graphs_order,
        nodes_and_neighbors_equal_their_definitions,
        partitioned_queries_equal_those_over_a_plain_table,
        each_of_many_rows_gets_its_own_neighbors,
    ]
}
