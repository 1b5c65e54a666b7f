//! The catalog: a database's graphs, tables, views and models, by name.

mod entry;
mod segment;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidegraph_core::suggestion;

use crate::{Error, Result};
pub(crate) use entry::{Entry, RelationMeta};
pub use entry::{ObjectKind, StoredModel, StoredView};
pub(crate) use segment::{Blob, PatchMeta, SegmentKind, SegmentMeta, StoredRows};

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Counters {
    pub commit: u64,
    pub next_id: u64,
}

/// The size of a database, as reported by a check or a backup.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct DatabaseStats {
    /// The number of graphs.
    pub graphs: u64,
    /// The edges of all graphs.
    pub edges: u64,
    /// The number of tables.
    pub tables: u64,
    /// The rows of all tables.
    pub rows: u64,
    /// The number of views.
    pub views: u64,
    /// The number of models.
    pub models: u64,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Catalog {
    pub counters: Counters,
    pub entries: BTreeMap<String, Entry>,
    /// The checksum of each stored entry. A commit stores their sum, so that a lost one is detected.
    pub checksums: BTreeMap<String, u32>,
}

impl Catalog {
    pub fn stats(&self) -> DatabaseStats {
        let count = |kind| self.names(&[kind]).len() as u64;
        let rows = |kind| {
            let entries = self.entries.values().filter(|entry| entry.kind() == kind);
            entries.fold(0, |sum, entry| match entry {
                Entry::Relation(relation) => sum + relation.rows,
                _ => sum,
            })
        };
        DatabaseStats {
            graphs: count(ObjectKind::Graph),
            edges: rows(ObjectKind::Graph),
            tables: count(ObjectKind::Table),
            rows: rows(ObjectKind::Table),
            views: count(ObjectKind::View),
            models: count(ObjectKind::Model),
        }
    }

    /// The entry `name`, which must be of one of `kinds`.
    pub fn get(&self, name: &str, kinds: &[ObjectKind]) -> Result<&Entry> {
        let hint = match self.entries.get(name) {
            Some(entry) if kinds.contains(&entry.kind()) => return Ok(entry),
            Some(entry) => format!("; {name} is a {}", entry.kind()),
            None => suggestion(name, self.names(kinds)),
        };
        let what = match kinds {
            [kind] => kind.name(),
            _ => "graph or table",
        };
        let name = name.to_owned();
        Err(Error::NotFound { what, name, hint })
    }

    /// The graph or table `name`, which must be of one of `kinds`.
    pub fn relation(&self, name: &str, kinds: &[ObjectKind]) -> Result<&Arc<RelationMeta>> {
        match self.get(name, kinds)? {
            Entry::Relation(relation) => Ok(relation),
            other => Err(Error::Invalid(format!("{name} is a {}", other.kind()))),
        }
    }

    pub fn names(&self, kinds: &[ObjectKind]) -> Vec<String> {
        let entries = self.entries.iter();
        let matching = entries.filter(|(_, entry)| kinds.contains(&entry.kind()));
        matching.map(|(name, _)| name.clone()).collect()
    }

    /// Fails if `name` is taken, unless by an entry of the kind that is `replaced`.
    pub fn check_name_available(&self, name: &str, replaced: Option<ObjectKind>) -> Result<()> {
        match self.entries.get(name).map(Entry::kind) {
            Some(kind) if Some(kind) != replaced => Err(Error::Exists {
                what: kind.name(),
                name: name.to_owned(),
            }),
            _ => Ok(()),
        }
    }

    pub fn blobs(&self) -> Vec<Blob> {
        self.entries.values().flat_map(Entry::blobs).collect()
    }
}
