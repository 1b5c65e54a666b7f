//! Versions of a graph, and what may differ between two of them.

use serde::{Deserialize, Serialize};
use tidegraph_core::Timestamp;

/// How many deletions a graph records. Relative to an older version, everything counts as changed.
const MAX_RECENT: usize = 16;

/// Identifies one state of one graph, in any process that opens the same directory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version {
    /// Within one lineage, a node keeps its internal id for as long as it has an edge.
    pub(crate) lineage: u64,
    pub(crate) deletions: u64,
    pub(crate) rows: u64,
}

/// What one DELETE removed.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Removal {
    /// The lowest row id that was removed.
    pub first_row: u64,
    pub rows: u64,
    pub earliest: Timestamp,
}

/// The deletions from a graph since its nodes last got new internal ids.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Deletions {
    count: u64,
    /// The last few, oldest first.
    recent: Vec<Removal>,
}

impl Deletions {
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Whether some node may have lost all its edges.
    pub fn any(&self) -> bool {
        self.count > 0
    }

    pub fn add(&mut self, removal: Removal) {
        self.count += 1;
        self.recent.push(removal);
        if self.recent.len() > MAX_RECENT {
            self.recent.remove(0);
        }
    }

    /// How many of the current leading rows were certainly in `earlier`, and the earliest time
    /// deleted since. Gives `None` for a version that is too old, or newer than this one.
    pub fn since(&self, earlier: Version) -> Option<(u64, Option<Timestamp>)> {
        let later = self.count.checked_sub(earlier.deletions)?;
        let later = &self.recent[self.recent.len().checked_sub(later as usize)?..];
        let survivors = later.iter().fold(earlier.rows, |rows, removal| {
            rows - removal.rows.min(rows.saturating_sub(removal.first_row))
        });
        let earliest = later.iter().map(|removal| removal.earliest).min();
        Some((survivors, earliest))
    }
}
