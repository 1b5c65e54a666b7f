//! The catalog: a database's graphs and models, by name.

mod segment;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidegraph_core::suggestion;

use crate::version::Deletions;
use crate::{Error, GraphSchema, Result};
pub(crate) use segment::{Blob, SegmentMeta};

/// A stored model. Storage does not interpret its description or its weights.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredModel {
    /// The graph that it was trained on.
    pub graph: String,
    /// Its kind, options, ranges and metrics.
    pub description: String,
    pub(crate) weights: Blob,
}

impl StoredModel {
    /// A cache key: a random number that only this model and its backups have.
    #[expect(clippy::misnamed_getters, reason = "blob ids repeat")]
    pub fn id(&self) -> u64 {
        self.weights.stamp
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Graph {
    /// Random, and replaced whenever the nodes get new internal ids.
    pub id: u64,
    pub schema: GraphSchema,
    /// In order of insertion.
    pub segments: Vec<SegmentMeta>,
    /// Stored as an extension of the entry.
    #[serde(skip)]
    pub deletions: Deletions,
}

/// Graphs and models share one set of names. Variants are stored by position.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Entry {
    Graph(Arc<Graph>),
    Model(Arc<StoredModel>),
}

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
    /// The number of models.
    pub models: u64,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Catalog {
    pub counters: Counters,
    entries: BTreeMap<String, Entry>,
    fingerprint: u32,
}

impl Graph {
    pub fn edges(&self) -> u64 {
        self.segments.last().map_or(0, |last| last.rows().end)
    }

    /// Properties compress well, and internal node ids do not.
    pub fn is_worth_compressing(&self) -> bool {
        !self.schema.properties.is_empty()
    }
}

impl Entry {
    pub fn what(&self) -> &'static str {
        match self {
            Self::Graph(_) => "graph",
            Self::Model(_) => "model",
        }
    }

    /// Part of the stored format, so it must never vary.
    fn fingerprint(&self, name: &str) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(name.as_bytes());
        if let Self::Graph(graph) = self {
            hasher.update(&graph.id.to_le_bytes());
        }
        for blob in self.blobs() {
            hasher.update(&blob.stamp.to_le_bytes());
        }
        hasher.finalize()
    }

    pub fn blobs(&self) -> Vec<Blob> {
        match self {
            Self::Graph(graph) => graph.segments.iter().map(|part| part.blocks).collect(),
            Self::Model(model) => vec![model.weights],
        }
    }
}

impl Catalog {
    /// Sets or removes the entry `name`, and returns the old one.
    pub fn set(&mut self, name: &str, entry: Option<Entry>) -> Option<Entry> {
        let fingerprint =
            |entry: &Option<Entry>| entry.as_ref().map_or(0, |it| it.fingerprint(name));
        let added = self.fingerprint.wrapping_add(fingerprint(&entry));
        let old = match entry {
            Some(entry) => self.entries.insert(name.to_owned(), entry),
            None => self.entries.remove(name),
        };
        self.fingerprint = added.wrapping_sub(fingerprint(&old));
        old
    }

    /// A checksum of the entries. Each commit stores it, so that a lost commit is detected.
    pub fn fingerprint(&self) -> u32 {
        self.fingerprint
    }

    pub fn entries(&self) -> &BTreeMap<String, Entry> {
        &self.entries
    }

    pub fn stats(&self) -> DatabaseStats {
        let mut stats = DatabaseStats::default();
        for entry in self.entries.values() {
            match entry {
                Entry::Graph(graph) => {
                    (stats.graphs, stats.edges) = (stats.graphs + 1, stats.edges + graph.edges())
                }
                Entry::Model(_) => stats.models += 1,
            }
        }
        stats
    }

    pub fn graph(&self, name: &str) -> Result<Arc<Graph>> {
        match self.entries.get(name) {
            Some(Entry::Graph(graph)) => Ok(graph.clone()),
            _ => Err(self.not_found("graph", name)),
        }
    }

    pub fn model(&self, name: &str) -> Result<Arc<StoredModel>> {
        match self.entries.get(name) {
            Some(Entry::Model(model)) => Ok(model.clone()),
            _ => Err(self.not_found("model", name)),
        }
    }

    pub fn names(&self, what: &str) -> Vec<String> {
        let entries = self.entries.iter();
        let matching = entries.filter(|(_, entry)| entry.what() == what);
        matching.map(|(name, _)| name.clone()).collect()
    }

    pub fn check_name_available(&self, name: &str) -> Result<()> {
        match self.entries.get(name) {
            None => Ok(()),
            Some(entry) => Err(Error::Exists {
                what: entry.what(),
                name: name.to_owned(),
            }),
        }
    }

    pub fn blobs(&self) -> Vec<Blob> {
        self.entries.values().flat_map(Entry::blobs).collect()
    }

    fn not_found(&self, what: &'static str, name: &str) -> Error {
        let hint = match self.entries.get(name) {
            Some(entry) => format!("; {name} is a {}", entry.what()),
            None => suggestion(name, self.names(what)),
        };
        let name = name.to_owned();
        Error::NotFound { what, name, hint }
    }
}
