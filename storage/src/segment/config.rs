//! The size limits of segments, and the policies for merging and rewriting them.

use crate::block::RowBuffer;
use crate::catalog::StoredRows;

/// A new segment or patch is merged with the previous one unless that is over this many times as
/// large.
const MERGE_RATIO: u64 = 4;
/// Patches are held in memory, so those of a segment may take only this fraction of `max_bytes`.
const PATCH_BUDGET_DIVISOR: u64 = 32;

/// The size limits of segments. Answers never depend on them; tests lower them.
#[derive(Debug, Clone, Copy)]
pub struct SegmentConfig {
    /// A segment under this many bytes is always merged with the next append.
    pub tiny_bytes: u64,
    /// From this size on, a segment bypasses the log and has an index file. The index of a smaller
    /// one is built in memory, and any change rewrites it.
    pub bulk_bytes: u64,
    /// The maximum number of rows in a segment, which bounds the memory to build its index.
    pub max_edges: u64,
    /// The approximate maximum size of a segment.
    pub max_bytes: u64,
    /// A segment is rewritten once its deleted rows or its patches exceed this share of it.
    pub max_changed_share: f64,
}

impl Default for SegmentConfig {
    fn default() -> Self {
        Self {
            tiny_bytes: 2 << 10,
            bulk_bytes: 256 << 10,
            max_edges: 1 << 23,
            max_bytes: 512 << 20,
            max_changed_share: 0.25,
        }
    }
}

impl SegmentConfig {
    /// Whether one segment may be this large.
    pub(crate) fn allow(&self, rows: u64, bytes: u64) -> bool {
        rows <= self.max_edges && bytes <= self.max_bytes
    }

    /// Whether one segment may hold both.
    pub(crate) fn fit(&self, earlier: &RowBuffer, later: &RowBuffer) -> bool {
        let (rows, bytes) = (earlier.len() + later.len(), earlier.bytes() + later.bytes());
        self.allow(rows as u64, bytes as u64)
    }

    /// Whether new data of `bytes` should be merged with the `earlier` bytes before it.
    pub(crate) fn should_merge(&self, earlier: u64, bytes: u64) -> bool {
        earlier < self.tiny_bytes || earlier <= MERGE_RATIO * bytes
    }

    /// Whether a segment may have this many deleted rows without being rewritten.
    pub(crate) fn allow_deleted(&self, stored: &StoredRows, deleted: u64) -> bool {
        let max = self.max_changed_share * stored.rows as f64;
        stored.blocks.bulk && deleted < stored.rows && deleted as f64 <= max
    }

    /// Whether a segment may have patches of this size without being rewritten.
    pub(crate) fn allow_patches(&self, stored: &StoredRows, bytes: u64) -> bool {
        let max = (self.max_changed_share * stored.bytes as f64) as u64;
        let in_memory = (self.max_bytes / PATCH_BUDGET_DIVISOR).max(self.bulk_bytes);
        stored.blocks.bulk && bytes <= max.min(in_memory)
    }
}
