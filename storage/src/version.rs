//! Versions of a graph or a table, and what may differ between two of them.

use serde::{Deserialize, Serialize};
use tidegraph_core::Timestamp;

/// How many changes a log records. Relative to an older version, everything counts as changed.
const MAX_RECENT: usize = 16;

/// Identifies one state of one graph or table, in any process that opens the same directory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version {
    /// Within one lineage, a node keeps its internal id for as long as it has an edge.
    pub(crate) lineage: u64,
    pub(crate) changes: u64,
    pub(crate) rows: u64,
}

/// What one statement did to existing rows.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Change {
    /// The lowest row id that was deleted, if any was.
    pub first_deleted: u64,
    pub deleted: u64,
    /// The earliest time of an edge that was deleted or updated, in microseconds.
    pub earliest: i64,
}

/// The changes to existing rows since the nodes last got new internal ids. Appends are not logged.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ChangeLog {
    pub count: u64,
    /// The last few, oldest first.
    pub recent: Vec<Change>,
}

/// Keeps the versions of a transaction apart from committed ones. Without it, a version that was
/// rolled back could equal a later one with other rows, and a cache would take one for the other.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Salts {
    /// That of the open transaction that wrote this state, or zero.
    pub open: u64,
    /// That of the last transaction that led to this state and was committed, or zero.
    pub committed: u64,
    /// The changes and the rows of the committed version from which the open transaction started.
    pub base: (u64, u64),
}

impl Change {
    /// A change to values at or after `earliest`, which deletes no row.
    pub fn update(earliest: Timestamp) -> Self {
        Self {
            first_deleted: u64::MAX,
            deleted: 0,
            earliest: earliest.0,
        }
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            first_deleted: self.first_deleted.min(other.first_deleted),
            deleted: self.deleted + other.deleted,
            earliest: self.earliest.min(other.earliest),
        }
    }
}

impl ChangeLog {
    pub fn add(&mut self, change: Change) {
        self.count += 1;
        self.recent.push(change);
        if self.recent.len() > MAX_RECENT {
            self.recent.remove(0);
        }
    }

    /// How many of the current leading rows were certainly in `earlier`, and the earliest time
    /// changed since. Gives `None` for a version that is too old, or newer than this one.
    pub fn since(&self, earlier: Version) -> Option<(u64, Option<Timestamp>)> {
        let later = self.count.checked_sub(earlier.changes)?;
        let later = &self.recent[self.recent.len().checked_sub(later as usize)?..];
        let survivors = later.iter().fold(earlier.rows, |rows, change| {
            rows - (change.deleted).min(rows.saturating_sub(change.first_deleted))
        });
        let earliest = later.iter().map(|change| change.earliest).min();
        Some((survivors, earliest.map(Timestamp)))
    }
}
