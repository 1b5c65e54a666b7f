//! COMPACT, CHECK DATABASE and BACKUP.

use tidegraph_io::counted;
use tidegraph_storage::DatabaseStats;

use super::Executor;
use crate::{Output, Result};

impl Executor<'_> {
    pub(super) fn compact(&self, only: Option<&str>) -> Result<Output> {
        let store = self.context.store();
        let megabytes = || store.bytes_on_disk().map(|bytes| bytes as f64 / 1e6);
        let before = megabytes()?;
        store.compact(only, &self.context.monitor)?;
        Ok(Output::Done(format!(
            "compacted the database from {before:.1} MB to {:.1} MB",
            megabytes()?
        )))
    }

    pub(super) fn check(&self) -> Result<Output> {
        let contents = self.context.store().check(&self.context.monitor)?;
        Ok(Output::Done(format!("ok: checked {}", listed(contents))))
    }

    pub(super) fn backup(&self, path: &str) -> Result<Output> {
        let contents = self.context.store().backup(path, &self.context.monitor)?;
        Ok(Output::Done(format!(
            "backed up {} to {path}",
            listed(contents)
        )))
    }
}

fn listed(contents: DatabaseStats) -> String {
    let with =
        |count, kind, rows, noun| format!("{} with {}", counted(count, kind), counted(rows, noun));
    let mut parts = vec![with(contents.graphs, "graph", contents.edges, "edge")];
    parts.extend(
        (contents.tables > 0).then(|| with(contents.tables, "table", contents.rows, "row")),
    );
    parts.extend((contents.views > 0).then(|| counted(contents.views, "view")));
    format!(
        "{}, and {}",
        parts.join(", "),
        counted(contents.models, "model")
    )
}
