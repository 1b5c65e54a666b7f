//! The stored rows that an append replaces.

use std::sync::{Arc, OnceLock};

use tidegraph_storage::{Append, Snapshot, Version};

use crate::Result;

/// The stored rows that new rows replace. The producer of the new rows sets them before its last
/// batch, and [`append_replacing`](super::append_replacing) removes them.
#[derive(Debug, Clone)]
pub struct RowReplacement {
    read: Version,
    /// Row ids in that version of the graph.
    outdated: Arc<OnceLock<Vec<u64>>>,
}

impl RowReplacement {
    /// A replacement in `graph` that names no rows yet.
    pub fn of(graph: &Snapshot) -> Self {
        Self {
            read: graph.version(),
            outdated: Arc::default(),
        }
    }

    /// Sets the rows to remove. Later calls are ignored, since they name the same rows.
    pub fn set_outdated(&self, row_ids: Vec<u64>) {
        self.outdated.get_or_init(|| row_ids);
    }
}

/// Commits `append`. A statement reads one version of a graph, so all `replacements` refer to it.
pub(super) fn commit(append: Append, replacements: &[RowReplacement]) -> Result<u64> {
    let outdated = replacements.iter().filter_map(|it| it.outdated.get());
    let outdated = Vec::from_iter(outdated.flatten().copied());
    Ok(match replacements.first() {
        Some(first) => append.commit_replacing(first.read, &outdated)?,
        None => append.commit()?,
    })
}
