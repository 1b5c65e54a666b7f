//! HELP and completion. `tests/terminal` drives the REPL itself.

mod completion;
mod help;

use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    [completion::trials(), help::trials()]
        .into_iter()
        .flatten()
        .collect()
}

/// The names that an error lists after "choose from": what the product really takes there.
fn choices(database: &tidegraph::Database, sql: &str) -> Vec<String> {
    let message = error(database, sql).unwrap_or_default();
    let Some((_, list)) = message.split_once("choose from ") else {
        panic!("{sql} lists no choices: {message}");
    };
    list.split(", ").map(str::to_owned).collect()
}

/// The message of the first error of `sql`, if it has one.
fn error(database: &tidegraph::Database, sql: &str) -> Option<String> {
    let mut outputs = database.run(sql, &tidegraph::Monitor::default());
    let outcome = outputs.try_for_each(|output| match output? {
        tidegraph::Output::Rows(mut rows) => rows.try_for_each(|batch| batch.map(drop)),
        tidegraph::Output::Done(_) => Ok(()),
    });
    outcome.err().map(|error| error.message().to_owned())
}

/// A database with a few graphs, some oddly named, a model, a table and a view.
fn database(sandbox: &crate::sandbox::Sandbox) -> tidegraph::Database {
    let database = tidegraph::Database::open(sandbox.path("db")).unwrap();
    let script = r#"
        CREATE GRAPH forum AS SELECT *, 1.5 AS weight FROM simulated_forum(edges => 500);
        CREATE GRAPH "My ""Mail""" (src TEXT, dst TEXT, ts TIMESTAMP, "size in kB" BIGINT, "order" TEXT);
        CREATE GRAPH "o'clock" (src TEXT, dst TEXT, ts TIMESTAMP, "größe" BIGINT);
        TRAIN MODEL bank USING EDGEBANK ON forum;
        CREATE TEMP TABLE people (nickname TEXT);
        CREATE TEMP VIEW posts AS SELECT src AS writer FROM forum"#;
    assert_eq!(error(&database, script), None);
    database
}
