//! Random changes, transactions and reopenings of a graph and a table, against a plain list and a
//! graph made from it.

use libtest_mimic::Trial;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;
use tidegraph::Database;

use crate::sandbox::{Sandbox, cells};

/// Each runs on the graph with a history and on its twin. `$` is the graph, and `#` a node.
const QUERIES: [&str; 14] = [
    "SELECT * FROM nodes('$') ORDER BY node, out_degree, in_degree, first_ts",
    "SELECT * FROM nodes('$', at => 500) ORDER BY node, out_degree, in_degree, first_ts",
    "SELECT * FROM neighbors('$', #, k => 1000)",
    "SELECT * FROM neighbors('$', #, at => 600, k => 3, direction => 'in')",
    "SELECT * FROM reachable('$', #)",
    "SELECT * FROM reachable('$', #, since => 200, until => 800, hops => 2)",
    "SELECT * FROM $ WHERE src = # OR dst = #",
    "SELECT dst, count(*) FROM $ GROUP BY dst ORDER BY dst",
    "SAMPLE NEGATIVE DINS FROM $ WITH (batch_size = 20, temporal_horizon = '200 seconds')",
    "SAMPLE NEGATIVE RANDOM FROM $ WITH (batch_size = 20, seed = 3)",
    "SAMPLE NEGATIVE HISTORICAL FROM $ WITH (batch_size = 20)",
    "SAMPLE NEGATIVE INDUCTIVE FROM $ WHERE ts >= 300 WITH (batch_size = 20)",
    "SELECT node, round(score, 4) FROM recommend('$_pulse', #, k => 1000) ORDER BY node",
    "SELECT node, round(score, 4) FROM recommend('$_tgn', #, k => 1000) ORDER BY node",
];

#[derive(Clone, Copy)]
struct Row {
    src: u32,
    dst: u32,
    ts: u32,
    number: u32,
}

struct History {
    sandbox: Sandbox,
    rng: Rng,
    /// In order of arrival.
    list: Vec<Row>,
    /// The list at the last commit, while a transaction is open.
    committed: Option<Vec<Row>>,
    inserted: u32,
    definition: String,
    prefix: &'static str,
}

fn rows(database: &Database, sql: &str) -> Vec<Vec<String>> {
    cells(&(database.execute(sql)).unwrap_or_else(|error| panic!("{sql}\n{error}")))
}

impl History {
    fn id(&self, node: u32) -> String {
        format!("'{}{node}'", self.prefix)
    }

    /// The padding makes a few dozen rows large enough for an index file.
    fn insertion(&self, graph: &str, added: &[Row]) -> String {
        let value = |row: &Row| {
            let (src, dst) = (self.id(row.src), self.id(row.dst));
            format!("({src}, {dst}, {}, {})", row.ts, row.number)
        };
        let values = Vec::from_iter(added.iter().map(value)).join(", ");
        match added {
            [] => String::new(),
            _ => format!("INSERT INTO {graph} SELECT *, repeat('x', 5000) FROM (VALUES {values})"),
        }
    }

    fn insert(&mut self, count: u32) -> String {
        let nodes = [4, 12, 60][self.rng.random_range(0..3)];
        let row = |number| Row {
            src: self.rng.random_range(0..nodes),
            dst: self.rng.random_range(0..nodes),
            ts: self.rng.random_range(0..100) * 10,
            number,
        };
        let added = Vec::from_iter((self.inserted..self.inserted + count).map(row));
        self.inserted += count;
        self.list.extend(&added);
        self.insertion("$", &added)
    }

    fn delete(&mut self) -> String {
        let (node, ts) = (self.rng.random_range(0..12), self.rng.random_range(0..1000));
        let (id, number) = (self.id(node), self.rng.random_range(0..self.inserted));
        let senders = self.list.iter().filter(|row| row.dst == node);
        let senders = Vec::from_iter(senders.map(|row| row.src));
        let (condition, is_deleted): (_, &dyn Fn(&Row) -> bool) = match self.rng.random_range(0..7)
        {
            0 => (format!("src = {id} OR dst = {id}"), &|row| {
                row.src == node || row.dst == node
            }),
            1 => (format!("ts < {}", ts / 3), &|row| row.ts < ts / 3),
            2 => (format!("ts >= {ts}"), &|row| row.ts >= ts),
            3 => ("src = dst".into(), &|row| row.src == row.dst),
            4 => (format!("number >= {number}"), &|row| row.number >= number),
            5 => (format!("number < {number}"), &|row| row.number < number),
            _ => (
                format!("src IN (SELECT src FROM $ WHERE dst = {id})"),
                &|row| senders.contains(&row.src),
            ),
        };
        self.list.retain(|row| !is_deleted(row));
        format!("DELETE FROM $ WHERE {condition}")
    }

    fn update(&mut self) -> String {
        let (node, other) = (self.rng.random_range(0..12), self.rng.random_range(0..70));
        let (id, ts) = (self.id(other), self.rng.random_range(0..100) * 10);
        let (statements, change): (_, &dyn Fn(Row) -> Row) = match self.rng.random_range(0..4) {
            0 => (format!("UPDATE $ SET src = {id} WHERE #"), &|row| Row {
                src: other,
                ..row
            }),
            1 => (
                format!("UPDATE $ SET ts = {ts}, dst = {id} WHERE #"),
                &|row| Row {
                    ts,
                    dst: other,
                    ..row
                },
            ),
            2 => ("UPDATE $ SET number = number / 2 WHERE #".into(), &|row| {
                Row {
                    number: row.number / 2,
                    ..row
                }
            }),
            _ => (
                "ALTER @ $ ADD extra BIGINT; UPDATE $ SET extra = number + 1 WHERE #;
                 ALTER @ $ RENAME extra TO next; UPDATE $ SET number = next WHERE next > 0;
                 ALTER @ $ DROP next"
                    .into(),
                &|row| Row {
                    number: row.number + 1,
                    ..row
                },
            ),
        };
        let mut moved = Vec::new();
        self.list.retain_mut(|row| {
            let old = *row;
            if old.src == node || old.dst == node {
                *row = change(old);
            }
            let stays = (old.src, old.dst, old.ts) == (row.src, row.dst, row.ts);
            moved.extend((!stays).then_some(*row));
            stays
        });
        self.list.extend(moved);
        statements.replace('#', &format!("{} IN (src, dst)", self.id(node)))
    }

    /// Begins a transaction, or ends the open one.
    fn toggle_transaction(&mut self) -> &'static str {
        match self.committed.take() {
            None => {
                self.committed = Some(self.list.clone());
                "BEGIN"
            }
            Some(_) if self.rng.random_bool(0.5) => "COMMIT",
            Some(committed) => {
                self.list = committed;
                "ROLLBACK"
            }
        }
    }

    /// The rows of `list` in the graph's order.
    fn cells_of(&self, list: &[Row]) -> Vec<Vec<String>> {
        let mut sorted = list.to_vec();
        sorted.sort_by_key(|row| row.ts);
        let as_cells = |row: &Row| {
            let [src, dst] = [row.src, row.dst].map(|node| format!("{}{node}", self.prefix));
            vec![src, dst, row.ts.to_string(), row.number.to_string()]
        };
        sorted.iter().map(as_cells).collect()
    }

    fn check_table(&self, database: &Database, list: &[Row], node: u32) {
        let sent = Vec::from_iter(list.iter().copied().filter(|row| row.src == node));
        for (condition, list) in [
            ("true".into(), list),
            (format!("src = {}", self.id(node)), &sent),
        ] {
            let sql = format!("SELECT src, dst, to_unixtime(ts), number FROM t WHERE {condition}");
            let (mut found, mut expected) = (rows(database, &sql), self.cells_of(list));
            found.sort();
            expected.sort();
            assert_eq!(found, expected);
        }
    }

    /// Gives `graph` its own copy of each model.
    fn import_models(&self, graph: &str) -> String {
        let import = |kind| {
            let file = self.sandbox.path(kind);
            let file = file.display();
            format!("IMPORT OR REPLACE MODEL {graph}_{kind} FROM '{file}' ON {graph};")
        };
        ["pulse", "tgn"].map(import).concat()
    }

    fn check(&mut self, writer: &Database, reader: &Database) {
        let (definition, models) = (&self.definition, self.import_models("twin"));
        let filling = self.insertion("twin", &self.list);
        rows(
            writer,
            &format!(
                "DROP GRAPH IF EXISTS twin; CREATE GRAPH twin {definition}; {filling}; {models}"
            ),
        );
        let node = self.rng.random_range(0..12);
        let committed = self.committed.as_ref().unwrap_or(&self.list);
        for (database, list) in [(writer, &self.list), (reader, committed)] {
            self.check_table(database, list, node);
            let all = "SELECT src, dst, to_unixtime(ts), number FROM g";
            assert_eq!(rows(database, all), self.cells_of(list));
            let graphs = rows(database, "SHOW GRAPHS");
            assert_eq!(graphs[0][1..], graphs[1][1..]);
            for query in QUERIES.map(|query| query.replace('#', &self.id(node))) {
                let on = |graph| {
                    let answer = database.execute(&query.replace('$', graph));
                    answer
                        .map(|rows| cells(&rows))
                        .map_err(|error| error.message().to_owned())
                };
                let answer = on("g");
                assert!(answer == on("twin"), "{query}");
                // Samplers refuse a range without edges.
                assert!(
                    answer.is_ok() || list.iter().all(|row| row.ts < 300),
                    "{answer:?}"
                );
            }
        }
    }
}

/// `statements` for the graph and for the table. In them, `$` is its name and `@` its kind.
fn on_both(statements: &str) -> String {
    let on = |kind, name| statements.replace('@', kind).replace('$', name);
    format!("{}; {}", on("GRAPH", "g"), on("TABLE", "t"))
}

fn matches_a_list(seed: u64) {
    let kinds = [
        ("TEXT", "n"),
        ("BIGINT", ""),
        ("TEXT", "a name too long for a view "),
    ];
    let (ids, prefix) = kinds[seed as usize % 3];
    let mut world = History {
        sandbox: Sandbox::new(),
        rng: Rng::seed_from_u64(seed),
        list: Vec::new(),
        committed: None,
        inserted: 0,
        definition: format!(
            "(src {ids}, dst {ids}, ts TIMESTAMP, number BIGINT, padding TEXT) WITH (bipartite = {})",
            seed == 3
        ),
        prefix,
    };
    let path = world.sandbox.path("db");
    let mut writer = Database::open(&path).unwrap();
    let (filling, folder) = (on_both(&world.insert(300)), world.sandbox.path(""));
    let (definition, folder) = (&world.definition, folder.display());
    rows(
        &writer,
        &format!(
            "CREATE GRAPH g {definition}; CREATE TABLE t AS FROM g; {filling};
         TRAIN MODEL pulse USING PULSE ON g WITH (epochs = 1);
         TRAIN MODEL tgn USING TGN ON g WITH (epochs = 1, dim = 8, time_dim = 4, batch_size = 10);
         EXPORT MODEL pulse TO '{folder}pulse'; EXPORT MODEL tgn TO '{folder}tgn'; {}",
            world.import_models("g")
        ),
    );
    let reader = Database::open_read_only(&path).unwrap();
    for _ in 0..30 {
        let statement = match world.rng.random_range(0..16) {
            0 => on_both(&world.insert(1)),
            1 => on_both(&world.insert(12)),
            2..5 => on_both(&world.insert(60)),
            5..7 => on_both(&world.delete()),
            7..11 => on_both(&world.update()),
            11..14 => world.toggle_transaction().into(),
            14 => "COMPACT".into(),
            _ => {
                world.list = world.committed.take().unwrap_or(world.list);
                drop(writer);
                writer = Database::open(&path).unwrap();
                "CHECK DATABASE".into()
            }
        };
        rows(&writer, &statement);
        world.check(&writer, &reader);
    }
}

pub fn trials() -> Vec<Trial> {
    let trial = |seed| {
        Trial::test(format!("durability::history::seed_{seed}"), move || {
            matches_a_list(seed);
            Ok(())
        })
    };
    (0..4).map(trial).collect()
}
