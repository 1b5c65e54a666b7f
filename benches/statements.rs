//! Times statements through the Rust API, for `feature_speed.py`.
//!
//! It opens the database that its argument names. For each line of standard input it runs that
//! statement, reads every row, and prints the seconds taken, or the error.

use std::time::Instant;

use tidegraph::{Database, Monitor, Output, Result};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn run(database: &Database, sql: &str) -> Result<()> {
    database
        .run(sql, &Monitor::default())
        .try_for_each(|output| match output? {
            Output::Rows(mut rows) => rows.try_for_each(|batch| batch.map(drop)),
            Output::Done(_) => Ok(()),
        })
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let Some(path) = std::env::args()
        .skip(1)
        .find(|argument| argument != "--bench")
    else {
        return Ok(());
    };
    let database = Database::open(path)?;
    for sql in std::io::stdin().lines() {
        let (sql, started) = (sql?, Instant::now());
        match run(&database, &sql) {
            Ok(()) => println!("{}", started.elapsed().as_secs_f64()),
            Err(error) => println!("{:?}", error.to_string()),
        }
    }
    Ok(())
}
