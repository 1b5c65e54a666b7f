//! The catalog entries of format 1, which bincode stored by position. These types never change.
//!
//! Such an entry is read as it is, and becomes JSON when a commit next changes it.

use std::sync::Arc;

use serde::Deserialize;
use tidegraph_core::Span;

use crate::catalog::{Blob, Entry, RelationMeta, SegmentKind, SegmentMeta, StoredRows};
use crate::version::{Change, ChangeLog};
use crate::{GraphSchema, IdType, Property, PropertyType, RelationSchema, StoredModel};

#[derive(Deserialize)]
pub(super) enum OldEntry {
    /// The id, the schema and the segments.
    Graph(u64, OldSchema, Vec<OldSegment>),
    /// The graph, the description and the weights.
    Model(String, String, OldBlob),
}

/// The id type, the resolution, whether it is bipartite, and the properties.
type OldSchema = (
    Option<IdType>,
    Option<i64>,
    bool,
    Vec<(String, PropertyType)>,
);
/// The blocks, the first row, the rows, the first node, the new nodes and the bytes.
type OldSegment = (OldBlob, u64, u64, u32, u32, u64);
/// The id, the stamp, the number of blocks, and whether it is bulk.
type OldBlob = (u64, u64, u32, bool);
/// The number of deletions, and the first row, the rows and the earliest time of the last few.
type OldDeletions = (u64, Vec<(u64, u64, i64)>);

/// The entry in today's form, and its checksum as format 1 computed it.
pub(super) fn upgrade(
    name: &str,
    (old, deletions): (OldEntry, Option<OldDeletions>),
) -> (Entry, u32) {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(name.as_bytes());
    let entry = match old {
        OldEntry::Graph(id, schema, segments) => {
            hasher.update(&id.to_le_bytes());
            let segments = Vec::from_iter(segments.into_iter().map(segment));
            Entry::Relation(Arc::new(RelationMeta {
                id,
                schema: graph_schema(schema),
                rows: segments.iter().map(|segment| segment.stored.rows).sum(),
                segments,
                changes: change_log(deletions.unwrap_or_default()),
            }))
        }
        OldEntry::Model(graph, description, weights) => Entry::Model(Arc::new(StoredModel {
            graph,
            tables: Vec::new(),
            description,
            weights: blob(weights),
        })),
    };
    for blob in entry.blobs() {
        hasher.update(&blob.stamp.to_le_bytes());
    }
    (entry, hasher.finalize())
}

fn graph_schema((ids, resolution, bipartite, properties): OldSchema) -> RelationSchema {
    let property = |(name, kind)| Property { name, kind };
    RelationSchema::Graph(GraphSchema {
        ids,
        resolution: resolution.map(Span),
        bipartite,
        properties: properties.into_iter().map(property).collect(),
    })
}

fn segment((blocks, _, rows, first_node, new_nodes, bytes): OldSegment) -> SegmentMeta {
    SegmentMeta::new(StoredRows {
        blocks: blob(blocks),
        rows,
        bytes,
        kind: SegmentKind::Graph {
            first_node,
            new_nodes,
        },
    })
}

fn blob((id, stamp, blocks, bulk): OldBlob) -> Blob {
    Blob {
        id,
        stamp,
        blocks,
        bulk,
    }
}

fn change_log((count, recent): OldDeletions) -> ChangeLog {
    let change = |(first_deleted, deleted, earliest)| Change {
        first_deleted,
        deleted,
        earliest,
    };
    let recent = recent.into_iter().map(change).collect();
    ChangeLog { count, recent }
}
