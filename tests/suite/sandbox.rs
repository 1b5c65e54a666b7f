//! A scratch folder with a database in it, and the command run against that.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_tidegraph-torch");
pub const FORUM: &str = "CREATE GRAPH g WITH (resolution = '5 minutes') AS SELECT * FROM simulated_forum(edges => 4000)";

pub fn repository() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.ancestors().nth(2).unwrap()
}

/// The files of a folder of the repository that have this extension, in order.
pub fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(repository().join(folder)).unwrap();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    paths
}

/// Each row as the text of its cells.
pub fn cells(batches: &[RecordBatch]) -> Vec<Vec<String>> {
    let options = FormatOptions::new().with_null("NULL");
    let mut rows = Vec::new();
    for batch in batches {
        let columns = batch.columns().iter();
        let columns = Vec::from_iter(
            columns.map(|column| ArrayFormatter::try_new(column, &options).unwrap()),
        );
        let row = |row| {
            columns
                .iter()
                .map(|column| column.value(row).to_string())
                .collect()
        };
        rows.extend((0..batch.num_rows()).map(row));
    }
    rows
}

pub struct Sandbox(TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// The command, in this folder, on the database `db`, with no environment variable set.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command
            .env_clear()
            .current_dir(self.0.path())
            .arg("db")
            .args(arguments);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &[&str], stdin: &str) -> Outcome {
        let mut child = self.command(arguments).spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(stdin.as_bytes())
            .unwrap();
        let output = child.wait_with_output().unwrap();
        Outcome {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// What a new process prints for `sql`, which must succeed.
    pub fn print(&self, format: &str, sql: &str) -> String {
        let outcome = self.run(&["--format", format, "-c", sql], "");
        assert_eq!(outcome.status, Some(0), "{sql}\n{}", outcome.stderr);
        outcome.stdout
    }

    pub fn csv(&self, sql: &str) -> String {
        self.print("csv", sql)
    }

    pub fn json(&self, sql: &str) -> Vec<Value> {
        let text = self.print("json", sql);
        text.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The one value of a query's one row.
    pub fn number(&self, sql: &str) -> f64 {
        self.csv(sql).lines().nth(1).unwrap().parse().unwrap()
    }
}
