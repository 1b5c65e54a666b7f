//! The states of a graph, and what may differ between two of them.

use serde::{Deserialize, Serialize};
use tidegraph_core::Timestamp;

/// How many deletions a graph remembers. Since any earlier state, everything may have changed.
const REMEMBERED: usize = 16;

/// Names one state of one graph, in any process that opens the same directory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version {
    /// Within one lineage, a node that has had an edge all along keeps its number.
    pub(crate) lineage: u64,
    pub(crate) deletions: u64,
    pub(crate) rows: u64,
}

/// What one DELETE removed.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Removal {
    /// The lowest arrival number among the rows.
    pub first_row: u64,
    pub rows: u64,
    pub earliest: Timestamp,
}

/// The deletions from a graph since its nodes were last numbered.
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
        if self.recent.len() > REMEMBERED {
            self.recent.remove(0);
        }
    }

    /// How many of today's leading rows are sure to have been in `earlier`, and the earliest time
    /// deleted since. There is no answer for a state that is forgotten or lies ahead.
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
