//! The immutable index of one segment, which is derived from the segment's blocks.
//!
//! An index puts the rows in an order of its own, and a row's index in that order is its
//! *position*. A graph's edges are sorted by (time, row id), and a table's rows stay as inserted.

mod build;
mod column;
mod edges;
mod file;
mod keys;
mod names;
mod pair_search;
mod properties;
pub(crate) mod rank_bitmap;

use std::sync::Arc;

use arrow::buffer::Buffer;
use serde::{Deserialize, Serialize};
use tidegraph_core::{Span, Timestamp};

use crate::block::RowBuffer;
use crate::catalog::SegmentKind;
use crate::{NodeId, Result};
pub(crate) use build::step;
pub(crate) use column::Column;
use column::SectionReader;
pub(crate) use edges::{EdgeIndex, Lists, NO_POSITION, Role, pair_range};
pub(crate) use file::{IndexFile, map};
pub(crate) use keys::{KeyIndex, key_codes};
pub(crate) use names::NameIndex;
pub(crate) use pair_search::keep_from;
pub(crate) use properties::{CHUNK_ROWS, PropertyChunks};

/// Statistics of a graph's segment, kept in the footer of its index file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct IndexStats {
    pub first_ts: Timestamp,
    pub last_ts: Timestamp,
    /// The greatest common divisor of the time deltas; zero if there is one distinct time.
    pub step: Span,
    pub loops: u64,
    /// The number of distinct directed pairs, without self-loops.
    pub pairs: u64,
    /// Whether its nodes are 0, 1, 2, ..., so that a node's internal id is also its local id.
    dense: bool,
}

/// The sections of an index that has just been built.
pub(crate) struct IndexSections {
    stats: IndexStats,
    columns: Vec<Buffer>,
    chunks: properties::PendingChunks,
}

pub(crate) struct SegmentIndex {
    pub lookup: TypedIndex,
    pub properties: PropertyChunks,
}

pub(crate) enum TypedIndex {
    Edges(Arc<EdgeIndex>),
    Keys(Box<KeyIndex>),
}

impl IndexSections {
    /// Indexes `rows`, which are not empty. The same rows always give the same bytes, which repair
    /// relies on.
    pub fn build(kind: SegmentKind, rows: &RowBuffer) -> Result<Self> {
        match kind {
            SegmentKind::Graph { first_node, .. } => build::build(rows, NodeId(first_node)),
            SegmentKind::Table { time_column } => keys::build(&rows.properties, time_column),
        }
    }

    /// In the order in which [`SegmentIndex::new`] takes them.
    fn sections(&self) -> impl Iterator<Item = Result<Buffer>> {
        let columns = self.columns.iter().cloned();
        columns.map(Ok).chain(self.chunks.sections())
    }
}

impl SegmentIndex {
    pub fn in_memory(kind: SegmentKind, built: IndexSections) -> Result<Self> {
        let sections = SectionReader::in_memory(built.sections().collect::<Result<_>>()?);
        Ok(Self::new(kind, built.stats, sections))
    }

    /// An index over a mapped file. `rebuild` is called if a page is found damaged.
    pub fn mapped(
        kind: SegmentKind,
        file: IndexFile,
        rebuild: impl Fn() -> Result<IndexSections> + Send + Sync + 'static,
    ) -> Self {
        let rebuild = Box::new(move || rebuild()?.sections().collect());
        let sections = SectionReader::mapped(file.sections, rebuild);
        Self::new(kind, file.stats, sections)
    }

    fn new(kind: SegmentKind, stats: IndexStats, mut sections: SectionReader) -> Self {
        let lookup = match kind {
            SegmentKind::Graph { first_node, .. } => {
                TypedIndex::Edges(EdgeIndex::new(NodeId(first_node), stats, &mut sections).into())
            }
            SegmentKind::Table { .. } => TypedIndex::Keys(KeyIndex::new(&mut sections).into()),
        };
        let properties = PropertyChunks::new(sections);
        Self { lookup, properties }
    }

    /// Its edge index, if it belongs to a graph.
    pub fn edges(&self) -> Option<&Arc<EdgeIndex>> {
        match &self.lookup {
            TypedIndex::Edges(edges) => Some(edges),
            TypedIndex::Keys(_) => None,
        }
    }
}
