//! A run: the immutable index of one segment.
//!
//! Edges are sorted by (time, arrival), and an edge's place in that order is its *position*. Every
//! list holds ascending positions, so one search turns a time into a bound for all of them.

mod build;
mod column;
mod file;
mod names;
mod pair_search;
mod properties;
mod ranks;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::buffer::Buffer;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use tidegraph_core::{Span, TimeRange, Timestamp};

use crate::segment::Segment;
use crate::{AdjacencyKey, NodeId, Result};
use column::{Column, Repair, Sections};
pub(crate) use file::{RunFile, map};
pub(crate) use names::NameIndex;
pub(crate) use pair_search::keep_from;
pub(crate) use properties::{CHUNK_ROWS, PropertyChunks};

/// In `next`: the pair has no later edge in this run.
pub(crate) const NO_POSITION: u32 = u32::MAX;
/// Every this many times, one is repeated in `fences`, so that a search touches few pages.
const FENCE_STRIDE: usize = 256;

/// Facts about a run that need no page of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub first_ts: Timestamp,
    pub last_ts: Timestamp,
    /// The greatest common divisor of the time gaps; zero if there is one time.
    pub step: Span,
    pub loops: u64,
    /// Distinct directed pairs, loops aside.
    pub pairs: u64,
    /// Whether its nodes are 0, 1, 2, ..., so that a node's number is its place.
    dense: bool,
}

/// The contents of a run.
pub(crate) struct Parts {
    facts: Facts,
    columns: Vec<Buffer>,
    chunks: properties::Unwritten,
}

impl Parts {
    /// In the order in which [`Run::new`] takes them.
    fn sections(&self) -> impl Iterator<Item = Result<Buffer>> {
        let columns = self.columns.iter().cloned();
        columns.map(Ok).chain(self.chunks.sections())
    }
}

/// A set of nodes of which a run keeps a bitmap.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Sender,
    Receiver,
    Looper,
}

pub(crate) struct Run {
    pub segment: Segment,
    pub facts: Facts,
    pub ts: Column<i64>,
    pub src: Column<u32>,
    pub dst: Column<u32>,
    /// Each edge's arrival number, counted from the segment's first.
    pub arrival: Column<u32>,
    arrived_in_order: OnceLock<bool>,
    /// The position of the next edge of the same pair.
    pub next: Column<u32>,
    fences: Column<i64>,
    /// The nodes that its edges touch, ascending. A node's place here indexes `starts`.
    nodes: Column<u32>,
    /// `nodes` again, as [`ranks`]. Empty if it is dense, or has very few of the graph's nodes.
    ranks: Column<u64>,
    /// For each node and one more: where its lists start in `sent`, `received` and `looped`.
    starts: Column<u32>,
    sent: Column<u32>,
    received: Column<u32>,
    looped: Column<u32>,
    /// `sent` again, with each node's list sorted by receiver, and those receivers.
    pair_position: Column<u32>,
    pair_dst: Column<u32>,
    roles: [Column<u8>; 3],
    pub names: NameIndex,
    pub properties: PropertyChunks,
}

/// The positions of the edges that one node sent, received and looped. A loop is in the last alone.
pub(crate) type Lists<'a> = [&'a [u32]; 3];

impl Run {
    pub fn in_memory(segment: Segment, parts: Parts) -> Result<Self> {
        let sections = Sections::trusted(parts.sections().collect::<Result<_>>()?);
        Ok(Self::new(segment, parts.facts, sections))
    }

    /// A run over a mapped file. `rebuild` is called if a page of it turns out damaged.
    pub fn mapped(
        segment: Segment,
        file: RunFile,
        rebuild: impl Fn() -> Result<Parts> + Send + Sync + 'static,
    ) -> Self {
        let repair = Arc::new(Repair::new(move || rebuild()?.sections().collect()));
        Self::new(
            segment,
            file.facts,
            Sections::checked(file.sections, repair),
        )
    }

    fn new(segment: Segment, facts: Facts, mut sections: Sections) -> Self {
        Self {
            segment,
            facts,
            ts: sections.take(),
            src: sections.take(),
            dst: sections.take(),
            arrival: sections.take(),
            arrived_in_order: OnceLock::new(),
            next: sections.take(),
            fences: sections.take(),
            nodes: sections.take(),
            ranks: sections.take(),
            starts: sections.take(),
            sent: sections.take(),
            received: sections.take(),
            looped: sections.take(),
            pair_position: sections.take(),
            pair_dst: sections.take(),
            roles: std::array::from_fn(|_| sections.take()),
            names: NameIndex::new(NodeId(segment.first_node), &mut sections),
            properties: PropertyChunks::new(sections),
        }
    }

    #[inline]
    pub fn time(&self, position: u32) -> Timestamp {
        Timestamp(self.ts.get(position as usize))
    }

    /// The arrival number of an edge. Most runs arrived in order, and then none has to be fetched.
    #[inline]
    pub fn row(&self, position: u32) -> u64 {
        let in_order = self
            .arrived_in_order
            .get_or_init(|| self.arrival.all().is_sorted());
        let row = match in_order {
            true => position,
            false => self.arrival.get(position as usize),
        };
        self.segment.first_row + u64::from(row)
    }

    /// A time at or shortly before that of `position`, from a table small enough to stay in cache.
    #[inline]
    pub fn time_at_least(&self, position: u32) -> Timestamp {
        Timestamp(self.fences.get(position as usize / FENCE_STRIDE))
    }

    /// Whether any of its edges could lie in `range`.
    #[inline]
    pub fn overlaps(&self, range: TimeRange) -> bool {
        range.start <= self.facts.last_ts && self.facts.first_ts < range.end
    }

    /// The number of edges strictly before `ts`: the position of the first at or after it.
    #[inline]
    pub fn rank(&self, ts: Timestamp) -> u32 {
        let Range { start, end } = self.around(ts);
        let between = self.ts.slice(start as usize..end as usize);
        start + between.partition_point(|time| *time < ts.0) as u32
    }

    /// A few positions, found in the fences alone. Every edge before them is strictly before `ts`,
    /// and no edge after them is.
    #[inline]
    pub fn around(&self, ts: Timestamp) -> Range<u32> {
        let edges = self.ts.len() as u32;
        if ts <= self.facts.first_ts {
            return 0..0;
        }
        if ts > self.facts.last_ts {
            return edges..edges;
        }
        let fence = self.fences.all().partition_point(|time| *time < ts.0) - 1;
        let start = (fence * FENCE_STRIDE) as u32;
        start..edges.min(start + FENCE_STRIDE as u32)
    }

    /// The part of `list` strictly before `ts`, given the positions [`around`](Self::around) that.
    ///
    /// Most lists have none of those positions, and then no time is read at all.
    #[inline(always)]
    pub fn before<'a>(&self, list: &'a [u32], ts: Timestamp, around: &Range<u32>) -> &'a [u32] {
        let sure = list.partition_point(|position| *position < around.start);
        let unsure = list[sure..].iter().take_while(|at| **at < around.end);
        let unsure = &list[sure..sure + unsure.count()];
        &list[..sure + unsure.partition_point(|position| self.time(*position) < ts)]
    }

    pub fn positions(&self, range: TimeRange) -> Range<u32> {
        let start = self.rank(range.start);
        start..self.rank(range.end).max(start)
    }

    /// [`Facts::step`] of the edges strictly before `end`.
    pub fn step_before(&self, end: Timestamp) -> Span {
        const GAPS_AT_ONCE: usize = 4096;
        let (count, mut step) = (self.rank(end) as usize, Span(0));
        if count == self.ts.len() {
            return self.facts.step;
        }
        for start in (0..count).step_by(GAPS_AT_ONCE) {
            let times = self.ts.slice(start..count.min(start + GAPS_AT_ONCE + 1));
            step = step.gcd(build::step(times));
            // No part has a finer grid than the whole, and most reach that within a few edges.
            if step == self.facts.step {
                break;
            }
        }
        step
    }

    /// How many of `list` are strictly before `ts`.
    #[inline]
    pub fn count_before(&self, list: &[u32], ts: Timestamp) -> usize {
        /// Up to here, reading the list's own times takes fewer steps than searching all times.
        const SHORT: usize = 256;
        let is_inside = self.facts.first_ts < ts && ts <= self.facts.last_ts;
        match is_inside && list.len() <= SHORT {
            true => list.partition_point(|position| self.time(*position) < ts),
            false => self.count_under(list, self.rank(ts)),
        }
    }

    /// How many of `list` are under the position `bound`. At either end of the run, none is read.
    #[inline]
    pub fn count_under(&self, list: &[u32], bound: u32) -> usize {
        match bound {
            0 => 0,
            _ if bound as usize == self.ts.len() => list.len(),
            _ => list.partition_point(|position| *position < bound),
        }
    }

    /// The lists of `node`, if it has an edge here.
    #[inline(always)]
    pub fn lists(&self, node: NodeId) -> Option<Lists<'_>> {
        let [sent, received, looped] = self.extents(node)?;
        Some([
            self.sent.slice(sent),
            self.received.slice(received),
            self.looped.slice(looped),
        ])
    }

    /// The positions of the edges that `selector` picks.
    #[inline(always)]
    pub fn select(&self, selector: AdjacencyKey) -> &[u32] {
        let (AdjacencyKey::Sent(node)
        | AdjacencyKey::Received(node)
        | AdjacencyKey::SelfLoops(node)
        | AdjacencyKey::Pair(node, _)) = selector;
        let Some([sent, received, looped]) = self.extents(node) else {
            return &[];
        };
        match selector {
            AdjacencyKey::Sent(_) => self.sent.slice(sent),
            AdjacencyKey::Received(_) => self.received.slice(received),
            AdjacencyKey::Pair(src, dst) if src != dst => {
                let receivers = self.pair_dst.slice(sent.clone());
                let start = receivers.partition_point(|other| *other < dst.0);
                if receivers.get(start) != Some(&dst.0) {
                    return &[];
                }
                let length = receivers[start..].partition_point(|other| *other == dst.0);
                let start = sent.start + start;
                self.pair_position.slice(start..start + length)
            }
            AdjacencyKey::SelfLoops(_) | AdjacencyKey::Pair(..) => self.looped.slice(looped),
        }
    }

    /// The receivers and the positions of the edges that `node` sent, loops aside, by receiver.
    #[inline]
    pub fn pairs_of(&self, node: NodeId) -> (&[u32], &[u32]) {
        let sent = self.extents(node).map_or(0..0, |[sent, ..]| sent);
        let receivers = self.pair_dst.slice(sent.clone());
        (receivers, self.pair_position.slice(sent))
    }

    /// The position of every loop, grouped by node.
    pub fn all_loops(&self) -> &[u32] {
        self.looped.all()
    }

    pub fn nodes_in(&self, role: Role) -> RoaringBitmap {
        let bytes = self.roles[role as usize].all();
        RoaringBitmap::deserialize_from(bytes).expect("the bytes passed their checksum")
    }

    /// Whether `node` is an end of one of its edges.
    #[inline]
    pub fn touches(&self, node: NodeId) -> bool {
        self.place(node).is_some()
    }

    #[inline(always)]
    fn place(&self, node: NodeId) -> Option<usize> {
        if self.facts.dense {
            return Some(node.index()).filter(|place| *place < self.nodes.len());
        }
        if self.ranks.len() == 0 {
            return self.nodes.search(node.0);
        }
        let word = Some(ranks::word_of(node.0)).filter(|word| *word < self.ranks.len())?;
        let word = self.ranks.get(word);
        ranks::holds(word, node.0).then(|| ranks::rank(word, node.0) as usize)
    }

    #[inline(always)]
    fn extents(&self, node: NodeId) -> Option<[Range<usize>; 3]> {
        let place = self.place(node)?;
        let starts = self.starts.slice(3 * place..3 * place + 6);
        let extent = |list: usize| starts[list] as usize..starts[list + 3] as usize;
        Some([extent(0), extent(1), extent(2)])
    }
}
