//! COMPACT, CHECK DATABASE and BACKUP.

use tidegraph_io::counted;
use tidegraph_storage::DatabaseStats;

use super::Executor;
use crate::{Output, Result};

impl Executor<'_> {
    pub(super) fn compact(&self, graph: Option<&str>) -> Result<Output> {
        let store = self.context.store();
        let megabytes = || store.bytes_on_disk().map(|bytes| bytes as f64 / 1e6);
        let before = megabytes()?;
        store.compact(graph, &self.context.monitor)?;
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
    format!(
        "{} with {}, and {}",
        counted(contents.graphs, "graph"),
        counted(contents.edges, "edge"),
        counted(contents.models, "model")
    )
}
