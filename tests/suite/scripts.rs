//! Runs the scripts in `tests/scripts`. In them, `$DATA` is `tests/data` and `$TMP` a scratch folder.

use std::path::Path;

use libtest_mimic::{Failed, Trial};
use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner};
use tidegraph::{Database, Error};

use crate::sandbox::{Sandbox, cells, files_in, repository};

struct Connection {
    database: Database,
    sandbox: Sandbox,
}

impl DB for Connection {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let sql = sql.replace("$DATA", repository().join("tests/data").to_str().unwrap());
        let sql = sql.replace("$TMP/", self.sandbox.path("").to_str().unwrap());
        let batches = self.database.execute(&sql)?;
        Ok(match batches.first() {
            None => DBOutput::StatementComplete(0),
            Some(first) => DBOutput::Rows {
                types: vec![DefaultColumnType::Any; first.num_columns()],
                rows: cells(&batches),
            },
        })
    }
}

fn run(script: &Path) -> Result<(), Failed> {
    let mut runner = Runner::new(|| async {
        let sandbox = Sandbox::new();
        let database = Database::open(sandbox.path("db"))?;
        Ok(Connection { database, sandbox })
    });
    let records = sqllogictest::parse_file(script)?.into_iter();
    let failures =
        records.filter_map(|record| Some(runner.run(record).err()?.display(false).to_string()));
    match Vec::from_iter(failures).join("\n") {
        failures if failures.is_empty() => Ok(()),
        failures => Err(failures.into()),
    }
}

pub fn trials() -> Vec<Trial> {
    let trial = |script: std::path::PathBuf| {
        let name = format!("scripts::{}", script.file_stem().unwrap().display());
        Trial::test(name, move || run(&script))
    };
    files_in("tests/scripts", "slt")
        .into_iter()
        .map(trial)
        .collect()
}
