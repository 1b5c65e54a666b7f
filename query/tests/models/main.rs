//! Models through SQL, in a process that has not registered the networks.

mod custom_model;
mod without_networks;

use std::path::Path;

use arrow::util::display::array_value_to_string;
use tidegraph_core::Monitor;
use tidegraph_query::{Output, Result, Session};
use tidegraph_storage::{Access, Store};

fn open(folder: &Path) -> Session {
    let no_help = |_: &str| Ok(Default::default());
    Session::new(Store::open(folder, Access::ReadWrite).unwrap(), no_help)
}

/// The first column of the last statement's rows, as text.
fn column(session: &Session, sql: &str) -> Result<Vec<String>> {
    let Output::Rows(rows) = session.run(sql, &Monitor::default()).finish()? else {
        return Ok(Vec::new());
    };
    let mut values = Vec::new();
    for batch in rows.into_batches()? {
        let cell = |row| array_value_to_string(batch.column(0), row).unwrap();
        values.extend((0..batch.num_rows()).map(cell));
    }
    Ok(values)
}

fn number(session: &Session, sql: &str) -> f64 {
    column(session, sql).unwrap()[0].parse().unwrap()
}
