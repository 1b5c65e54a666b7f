//! Rows in memory, and their encoding as the blocks that RocksDB stores.

mod properties;
mod vectors;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use bincode::config::standard;
use bytemuck::{cast_slice, pod_collect_to_vec};
use tidegraph_core::Timestamp;

use crate::{Error, NodeId, Result, Side};
pub(crate) use properties::{Properties, decode_properties, encode_properties};
use vectors::map_columns;
pub(crate) use vectors::{packed, packed_nulls, padded, padded_bytes};

/// The target size of a block.
const BLOCK_BYTES: usize = 2 << 20;
/// Two node ids and a time.
const EDGE_BYTES: usize = 16;
/// A buffer of this many edges is likely to grow to a full segment.
const RESERVE_THRESHOLD: usize = 1 << 17;

/// The names of consecutive nodes.
#[derive(Debug, Default)]
pub(crate) struct Names {
    text: String,
    ends: Vec<usize>,
    sides: Vec<Side>,
}

/// Consecutive edges, with the names of the nodes that first appear in them. The rows of a table
/// have only `properties`.
#[derive(Debug, Default)]
pub(crate) struct RowBuffer {
    /// An index shares these columns without a copy if they are already in time order.
    pub src: Arc<Vec<NodeId>>,
    pub dst: Arc<Vec<NodeId>>,
    pub ts: Arc<Vec<Timestamp>>,
    pub names: Names,
    pub properties: Properties,
}

/// New names with their sides, then senders, receivers, time deltas and properties.
type Block<'a> = (Vec<(bool, &'a str)>, &'a [u8], &'a [u8], Vec<i64>, &'a [u8]);

impl Names {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    pub fn push(&mut self, side: Side, name: &str) {
        self.text.push_str(name);
        self.ends.push(self.text.len());
        self.sides.push(side);
    }

    pub fn get(&self, index: usize) -> (Side, &str) {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        (self.sides[index], &self.text[start..self.ends[index]])
    }

    pub fn iter(&self) -> impl Iterator<Item = (Side, &str)> {
        (0..self.len()).map(|index| self.get(index))
    }
}

impl RowBuffer {
    pub fn len(&self) -> usize {
        self.ts.len().max(self.properties.len())
    }

    /// The approximate size of the rows as blocks, and an upper bound on their size in memory.
    pub fn bytes(&self) -> usize {
        self.len() * EDGE_BYTES + self.names.bytes() + self.properties.bytes()
    }

    /// Reserves space for `more` edges, out of at most `max_edges` in all.
    ///
    /// A large buffer reserves a whole segment at once. Untouched pages cost nothing, while growing
    /// by doubling would touch twice as many.
    pub fn reserve(&mut self, more: usize, max_edges: usize) {
        if self.len() + more >= RESERVE_THRESHOLD {
            let room = max_edges
                .min(RESERVE_THRESHOLD << 6)
                .saturating_sub(self.len());
            Arc::make_mut(&mut self.src).reserve_exact(room);
            Arc::make_mut(&mut self.dst).reserve_exact(room);
            Arc::make_mut(&mut self.ts).reserve_exact(room);
        }
    }

    /// Appends some `rows` of `batch`, which is `None` for a graph without properties.
    pub fn push_properties(
        &mut self,
        batch: &Option<RecordBatch>,
        rows: Range<usize>,
    ) -> Result<()> {
        let slice = batch.as_ref().map(|it| it.slice(rows.start, rows.len()));
        slice.map_or(Ok(()), |slice| self.properties.push(slice))
    }

    /// The rows in parts of about `max_bytes` or less, of which the first has all the names.
    /// Under twice that size they stay one part, and without rows there is none.
    pub fn split(mut self, max_bytes: usize) -> Result<Vec<Self>> {
        let len = self.len();
        let parts = match self.bytes() / max_bytes {
            0 | 1 => return Ok(Vec::from_iter((len > 0).then_some(self))),
            whole => (whole + 1).min(len),
        };
        let part = |number| {
            let rows = len * number / parts..len * (number + 1) / parts;
            let edges = edge_range(&self.ts, &rows);
            let mut part = Self {
                src: self.src[edges.clone()].to_vec().into(),
                dst: self.dst[edges.clone()].to_vec().into(),
                ts: self.ts[edges].to_vec().into(),
                names: std::mem::take(&mut self.names),
                properties: Properties::default(),
            };
            (self.properties.slices(rows)).try_for_each(|(_, it)| part.properties.push(it))?;
            Ok(part)
        };
        (0..parts).map(part).collect()
    }

    /// Appends rows that were inserted later.
    pub fn extend(&mut self, later: RowBuffer) {
        if self.len() == 0 && self.names.len() == 0 {
            *self = later;
            return;
        }
        Arc::make_mut(&mut self.src).extend(later.src.iter());
        Arc::make_mut(&mut self.dst).extend(later.dst.iter());
        Arc::make_mut(&mut self.ts).extend(later.ts.iter());
        for (side, name) in later.names.iter() {
            self.names.push(side, name);
        }
        self.properties.extend(later.properties);
    }

    /// Keeps the edges for which `kept` is true, and all the names.
    pub fn retain(&mut self, kept: &BooleanArray) -> Result<()> {
        fn retain<T: Copy>(column: &mut Arc<Vec<T>>, kept: &BooleanArray) {
            let (column, mut length) = (Arc::make_mut(column), 0);
            let is_used = !column.is_empty();
            for (start, end) in kept.values().set_slices().take_while(|_| is_used) {
                column.copy_within(start..end, length);
                length += end - start;
            }
            column.truncate(length);
        }
        retain(&mut self.src, kept);
        retain(&mut self.dst, kept);
        retain(&mut self.ts, kept);
        self.properties.retain(kept)
    }

    /// The rows as blocks, each with an equal share of the edges and of the names.
    pub fn encode(&self) -> impl ExactSizeIterator<Item = Result<Vec<u8>>> {
        let blocks = self.bytes().div_ceil(BLOCK_BYTES);
        let blocks = blocks.clamp(1, self.len().max(1));
        (0..blocks).map(move |block| {
            let share = |total: usize| total * block / blocks..total * (block + 1) / blocks;
            self.encode_block(share(self.len()), share(self.names.len()))
        })
    }

    fn encode_block(&self, rows: Range<usize>, names: Range<usize>) -> Result<Vec<u8>> {
        let names = names.map(|index| self.names.get(index));
        let names = Vec::from_iter(names.map(|(side, name)| (side == Side::Dst, name)));
        let edges = edge_range(&self.ts, &rows);
        let (times, mut previous) = (self.ts[edges.clone()].iter(), 0);
        let deltas = times.map(|ts| ts.0 - std::mem::replace(&mut previous, ts.0));
        let properties = match self.properties.is_empty() {
            true => Vec::new(),
            false => encode_properties(&map_columns(&self.properties.slice(rows)?, padded)?)?,
        };
        let block: Block = (
            names,
            cast_slice(&self.src[edges.clone()]),
            cast_slice(&self.dst[edges]),
            deltas.collect(),
            &properties,
        );
        Ok(bincode::encode_to_vec(block, standard()).expect("writing to memory cannot fail"))
    }

    /// Adds the rows of the next block.
    pub fn decode(&mut self, block: &[u8]) -> Result<()> {
        let ((names, src, dst, deltas, properties), _): (Block, _) =
            bincode::borrow_decode_from_slice(block, standard()).map_err(Error::damaged)?;
        for (is_dst, name) in names {
            let side = if is_dst { Side::Dst } else { Side::Src };
            self.names.push(side, name);
        }
        Arc::make_mut(&mut self.src).extend(pod_collect_to_vec::<u8, NodeId>(src));
        Arc::make_mut(&mut self.dst).extend(pod_collect_to_vec::<u8, NodeId>(dst));
        Arc::make_mut(&mut self.ts).extend(deltas.iter().scan(0, |ts, delta| {
            *ts += delta;
            Some(Timestamp(*ts))
        }));
        match properties {
            [] => Ok(()),
            stream => self.properties.push(decode_properties(stream.into())?),
        }
    }
}

/// The part of the edge columns that belongs to `rows`. A table's are empty.
fn edge_range(ts: &[Timestamp], rows: &Range<usize>) -> Range<usize> {
    rows.start.min(ts.len())..rows.end.min(ts.len())
}
