//! The stored rows that an append replaces.

use std::sync::{Arc, OnceLock};

use tidegraph_core::Monitor;
use tidegraph_storage::{Append, Snapshot, Version};

use crate::Result;

/// The rows of a graph that new rows outdate. Whatever makes the new rows names them before it gives
/// its last, and [`append_replacing`](super::append_amending) removes them.
#[derive(Debug, Clone)]
pub struct RowReplacement {
    read: Version,
    /// Arrival numbers in that state of the graph.
    outdated: Arc<OnceLock<Vec<u64>>>,
}

impl RowReplacement {
    /// An amendment to `graph` that names no rows yet.
    pub fn of(graph: &Snapshot) -> Self {
        Self {
            read: graph.version(),
            outdated: Arc::default(),
        }
    }

    /// A second pass over the same rows names the same ones.
    pub fn set_outdated(&self, arrivals: Vec<u64>) {
        self.outdated.get_or_init(|| arrivals);
    }
}

/// A statement reads a graph in one state, so all its amendments are to that.
pub(super) fn commit(
    append: Append,
    replacements: &[RowReplacement],
    monitor: &Monitor,
) -> Result<u64> {
    let outdated = replacements.iter().filter_map(|it| it.outdated.get());
    let outdated = Vec::from_iter(outdated.flatten().copied());
    Ok(match replacements.first() {
        Some(first) => append.commit_replacing(first.read, &outdated, monitor)?,
        None => append.commit()?,
    })
}
