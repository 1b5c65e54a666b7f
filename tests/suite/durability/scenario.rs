//! A sequence of statements, with the files and the contents before and after each.

use std::path::{Path, PathBuf};
use std::process::Command;

use tidegraph::Database;

use super::state::{State, bytes_in, copy, files};
use crate::sandbox::{Sandbox, repository};

/// Each runs on what those before it have left. `$DIR/` is a scratch folder.
pub const STEPS: [(&str, &str); 16] = [
    (
        "create",
        "CREATE GRAPH small AS SELECT * FROM simulated_forum(edges => 400)",
    ),
    ("import", "CREATE GRAPH g FROM '$DIR/edges.csv'"),
    (
        "insert",
        "INSERT INTO g VALUES ('ann', 'user1', '2021-01-15', 'late')",
    ),
    ("merge_tail", "INSERT INTO g SELECT *, 'more' FROM small"),
    ("merge_indexes", "COPY g FROM '$DIR/edges.csv'"),
    (
        "add_index",
        "INSERT INTO g SELECT src, dst, ts, repeat(src, 20) FROM small LIMIT 300",
    ),
    (
        "train",
        "TRAIN MODEL m USING PULSE ON small WITH (epochs = 1)",
    ),
    (
        "delete",
        "DELETE FROM g WHERE src IN (SELECT src FROM small) OR 'user2' IN (src, dst)",
    ),
    (
        "create_table",
        "CREATE TABLE t FROM '$DIR/edges.csv'",
    ),
    (
        "update",
        "UPDATE g SET note = 'changed', dst = replace(dst, 'user1', 'bob') WHERE ts < '2021-01-10'",
    ),
    (
        "transaction",
        "BEGIN; ALTER TABLE t ADD size BIGINT; UPDATE t SET size = length(note) WHERE src LIKE '%77';
         DELETE FROM t WHERE dst LIKE '%78'; ALTER GRAPH g RENAME note TO text;
         CREATE TABLE copied AS FROM t; CREATE VIEW v AS SELECT src FROM copied;
         INSERT INTO small VALUES ('ann', 'bob', 1); TRAIN MODEL bank USING EDGEBANK ON small; COMMIT",
    ),
    ("backup", "BACKUP TO '$DIR/copy'"),
    ("compact", "COMPACT"),
    (
        "retrain",
        "TRAIN OR REPLACE MODEL m USING EDGEBANK ON small",
    ),
    ("drop_model", "DROP MODEL m"),
    ("drop_graph", "DROP GRAPH g"),
];

/// One step, ready to be run many times on the database `db` of its sandbox.
pub struct Scenario {
    pub sandbox: Sandbox,
    pub statement: String,
    pub before: Outcome,
    pub after: Outcome,
}

/// A database that no fault has touched.
pub struct Outcome {
    pub state: State,
    indexes: usize,
    bytes: u64,
}

impl Outcome {
    fn of(path: &Path) -> Self {
        let state = State::of(&Database::open(path).unwrap()).unwrap();
        Self {
            state,
            indexes: files(&path.join("index")).len(),
            bytes: bytes_in(path),
        }
    }

    /// Compares the closed database at `path` with this one, in its contents and in its files.
    pub fn check(&self, path: &Path, context: &str) {
        /// The log, the manifest and small tables vary with when RocksDB was opened.
        const SLACK: u64 = 120_000;
        let database = Database::open(path).unwrap_or_else(|error| panic!("{context}: {error}"));
        let found = (database.execute("CHECK DATABASE")).and_then(|_| State::of(&database));
        let found = found.unwrap_or_else(|error| panic!("{context}: {error}"));
        assert!(found == self.state, "{context}: {found:?}");
        drop(database);
        let (indexes, bytes) = (files(&path.join("index")).len(), bytes_in(path));
        let has_no_leftovers = indexes == self.indexes && bytes <= self.bytes + SLACK;
        assert!(
            has_no_leftovers,
            "{context}: {bytes} bytes in {:#?}",
            files(path)
        );
    }
}

impl Scenario {
    pub fn new(step: usize) -> Self {
        let sandbox = Sandbox::new();
        let folder = sandbox.path("");
        let sql = |text: &str| text.replace("$DIR/", folder.to_str().unwrap());
        let run = |path: &str, text: &str| {
            let database = Database::open(sandbox.path(path)).unwrap();
            database.execute(&sql(text)).unwrap();
        };
        run(
            "scratch",
            "COPY (SELECT *, src || ' wrote to ' || dst AS note FROM simulated_forum(edges => 9000)) TO '$DIR/edges.csv'",
        );
        for (_, earlier) in &STEPS[..step] {
            run("before", earlier);
        }
        copy(&sandbox.path("before"), &sandbox.path("db"));
        let before = Outcome::of(&sandbox.path("db"));
        run("db", STEPS[step].1);
        Self {
            statement: sql(STEPS[step].1),
            before,
            after: Outcome::of(&sandbox.path("db")),
            sandbox,
        }
    }

    /// Puts back the files from before the statement, and gives their path.
    pub fn reset(&self) -> PathBuf {
        copy(&self.sandbox.path("before"), &self.sandbox.path("db"));
        let _ = std::fs::remove_dir_all(self.sandbox.path("copy"));
        self.sandbox.path("db")
    }

    pub fn is_backup(&self) -> bool {
        self.statement.starts_with("BACKUP")
    }
}

/// Builds `faults.c` into `sandbox`, for `LD_PRELOAD`.
pub fn fault_library(sandbox: &Sandbox) -> PathBuf {
    let library = sandbox.path("faults.so");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-o"]).arg(&library);
    compiler.arg(repository().join("tests/suite/durability/faults.c"));
    assert!(compiler.arg("-ldl").status().unwrap().success());
    library
}

/// Preloading needs Linux and its usual C library.
pub const CAN_PRELOAD: bool = cfg!(all(target_os = "linux", target_env = "gnu"));
