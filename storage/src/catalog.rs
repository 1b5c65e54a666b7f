//! What a database holds: its graphs and models, and the changes that a commit makes to them.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use tidegraph_options::suggestion;

use crate::disk::Blob;
use crate::segment::Segment;
use crate::{Error, GraphSchema, Result, Snapshot};

/// A model as storage sees it. Only the models crate reads its description and weights.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredModel {
    /// The graph that it was trained on.
    pub graph: String,
    /// Its kind, options, ranges and metrics.
    pub description: String,
    pub(crate) weights: Blob,
}

impl StoredModel {
    /// A number that no other model in this database has or had, to key a cache by.
    pub fn id(&self) -> u64 {
        self.weights.id
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Graph {
    /// Random, so that a graph is told from one made again under its name, or in another database.
    pub id: u64,
    pub schema: GraphSchema,
    /// In order of arrival.
    pub segments: Vec<Segment>,
    #[serde(skip)]
    pub snapshot: OnceLock<Snapshot>,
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

#[derive(Debug, Clone, Default)]
pub(crate) struct Catalog {
    pub counters: Counters,
    pub entries: BTreeMap<String, Entry>,
}

impl Entry {
    pub fn what(&self) -> &'static str {
        match self {
            Self::Graph(_) => "graph",
            Self::Model(_) => "model",
        }
    }

    pub fn blobs(&self) -> Vec<Blob> {
        match self {
            Self::Graph(graph) => graph.segments.iter().map(|part| part.blocks).collect(),
            Self::Model(model) => vec![model.weights],
        }
    }
}

impl Catalog {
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

    pub fn check_free(&self, name: &str) -> Result<()> {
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
