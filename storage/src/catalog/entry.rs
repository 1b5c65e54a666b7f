//! What a name can stand for: a graph, a table, a view or a model.
//!
//! Entries are stored as JSON under these field names. A new field needs `#[serde(default)]`, so
//! that older entries still decode, and should be skipped while it has its default, so that older
//! releases can still read the entries that do not use it.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Blob, SegmentMeta};
use crate::RelationSchema;
use crate::version::ChangeLog;

/// The kinds of thing that a database stores. They share one set of names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ObjectKind {
    /// A temporal graph.
    Graph,
    /// A table.
    Table,
    /// A stored query.
    View,
    /// A trained model.
    Model,
}

/// A stored model. Storage does not interpret its description or its weights.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredModel {
    /// The graph that it was trained on.
    pub graph: String,
    /// The tables of node attributes that it reads.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<String>,
    /// Its kind, options, ranges and metrics.
    pub description: String,
    pub(crate) weights: Blob,
}

/// A stored query. Storage does not interpret its text.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredView {
    /// The text of the query.
    pub sql: String,
    /// The names of the graphs, tables, views and models that the text refers to.
    pub reads: Vec<String>,
}

/// A graph or a table.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RelationMeta {
    /// Random, and replaced whenever the nodes get new internal ids.
    pub id: u64,
    pub schema: RelationSchema,
    /// The number of rows, without the deleted ones.
    pub rows: u64,
    /// In order of insertion.
    pub segments: Vec<SegmentMeta>,
    pub changes: ChangeLog,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    Relation(Arc<RelationMeta>),
    View(Arc<StoredView>),
    Model(Arc<StoredModel>),
}

impl StoredModel {
    /// A cache key: a random number that only this model and its backups have.
    #[expect(clippy::misnamed_getters, reason = "blob ids repeat")]
    pub fn id(&self) -> u64 {
        self.weights.stamp
    }
}

impl Entry {
    pub fn kind(&self) -> ObjectKind {
        match self {
            Self::Relation(relation) => relation.schema.kind(),
            Self::View(_) => ObjectKind::View,
            Self::Model(_) => ObjectKind::Model,
        }
    }

    pub fn blobs(&self) -> Vec<Blob> {
        match self {
            Self::Relation(it) => it.segments.iter().flat_map(SegmentMeta::blobs).collect(),
            Self::View(_) => Vec::new(),
            Self::Model(model) => vec![model.weights],
        }
    }

    /// Whether it refers to the entry `name`.
    pub fn reads(&self, name: &str) -> bool {
        match self {
            Self::Relation(_) => false,
            Self::View(view) => view.reads.iter().any(|read| read == name),
            Self::Model(it) => it.graph == name || it.tables.iter().any(|table| table == name),
        }
    }

    /// Whether both are clones of one entry.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Relation(left), Self::Relation(right)) => Arc::ptr_eq(left, right),
            (Self::View(left), Self::View(right)) => Arc::ptr_eq(left, right),
            (Self::Model(left), Self::Model(right)) => Arc::ptr_eq(left, right),
            _ => false,
        }
    }
}

impl RelationSchema {
    /// [`ObjectKind::Graph`] or [`ObjectKind::Table`].
    pub fn kind(&self) -> ObjectKind {
        match self {
            Self::Graph(_) => ObjectKind::Graph,
            Self::Table(_) => ObjectKind::Table,
        }
    }
}

impl ObjectKind {
    /// The kinds that hold rows.
    pub const RELATIONS: &[Self] = &[Self::Graph, Self::Table];

    /// Its name in messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Graph => "graph",
            Self::Table => "table",
            Self::View => "view",
            Self::Model => "model",
        }
    }
}

impl fmt::Display for ObjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
