//! Temporal negatives: an edge's pair at later times of the grid at which it has no edge.
//!
//! An edge's times are drawn blind and then checked. If one is repeated or taken, all are drawn
//! again, by rank among the free times. Either way every set of free times is equally likely.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use tidegraph_core::{Span, Timestamp};
use tidegraph_storage::{AdjacencyKey, Edge, NodeId, PairSuccessors};

use super::{Recipe, Sampler};
use crate::anchors::Anchors;
use crate::draws::Draws;
use crate::frame::Frame;
use crate::{Cap, SampleKind, Samples};

/// Up to this many times for an edge are drawn blind, and compared with each other one by one.
const MAX_BLIND: usize = 24;
/// A pair with more edges than this within one horizon is busy.
const MAX_VISITED: usize = 32;
/// Stands for a sample that has no valid time.
const NO_TIME: Timestamp = Timestamp::MIN;

pub(super) const TEMPORAL: Recipe = Recipe {
    name: "temporal",
    kinds: &[SampleKind::Temporal],
    per_edge: |options| options.temporal_samples,
    prepare: |frame, _| Box::new(Temporal::new(frame)),
};

/// The distinct times of a pair in the range, ascending.
type PairTimes = Arc<OnceLock<Vec<Timestamp>>>;

struct Temporal {
    /// The grid of the times up to the end of the range.
    step: Span,
    /// Batches share these, because listing a horizon's edges for each would be quadratic.
    busy: Mutex<HashMap<(NodeId, NodeId), PairTimes>>,
}

/// The `len` times of the grid that follow `origin`.
#[derive(Clone, Copy)]
struct Window {
    origin: Timestamp,
    step: Span,
    len: u64,
}

impl Window {
    #[inline]
    fn time(self, slot: u64) -> Timestamp {
        Timestamp(self.origin.0 + (slot as i64 + 1) * self.step.0)
    }

    #[inline]
    fn end(self) -> Timestamp {
        Timestamp(self.origin.0 + self.len as i64 * self.step.0 + 1)
    }

    /// Fills `times` as far as the free times go. `taken` is inside the window and ascends strictly.
    fn draw_free(self, times: &mut [Timestamp], taken: &[Timestamp], draws: &mut Draws) {
        times.fill(NO_TIME);
        let ranks = draws.distinct(times.len(), self.len - taken.len() as u64);
        for (ts, rank) in times.iter_mut().zip(ranks) {
            // The free time of this rank lies past exactly the taken times that it catches up with.
            let (mut low, mut high) = (0, taken.len());
            while low < high {
                let middle = low.midpoint(high);
                match taken[middle] <= self.time(rank + middle as u64) {
                    true => low = middle + 1,
                    false => high = middle,
                }
            }
            *ts = self.time(rank + low as u64);
        }
    }
}

/// Unlike `contains`, it has no branch that depends on the values.
#[inline]
fn holds(times: &[Timestamp], ts: Timestamp) -> bool {
    times
        .iter()
        .fold(false, |found, time| found | (*time == ts))
}

impl Temporal {
    fn new(frame: &Frame) -> Self {
        // Without a grid there is one time, so no step leads to a later one.
        let step = frame.graph.step_before(frame.scope.range.end);
        Self {
            step: step.unwrap_or(Span::SECOND),
            busy: Mutex::default(),
        }
    }

    /// Gives each edge of a batch its window.
    fn windows(&self, anchors: &Anchors) -> impl Fn(&Edge) -> Window + Copy + use<> {
        let (options, step) = (&anchors.frame.options, self.step);
        let cap = match options.cap {
            Cap::Range => anchors.frame.last_ts,
            Cap::Batch => anchors.batch.range.end - Span(1),
        };
        let whole = options.horizon(Some(step)).0 / step.0;
        let last_whole = cap - step * whole;
        move |edge| Window {
            origin: edge.ts,
            step,
            len: match edge.ts <= last_whole {
                true => whole as u64,
                false => ((cap - edge.ts).0 / step.0) as u64,
            },
        }
    }

    /// Whether blind `times` are distinct, and none is a time of the edge's pair.
    #[inline]
    fn are_free(
        &self,
        anchors: &Anchors,
        (pair_successors, place): (&PairSuccessors, usize),
        window: Window,
        times: &[Timestamp],
    ) -> bool {
        let mut clash = window.len < times.len() as u64;
        for (place, ts) in times.iter().enumerate().skip(1) {
            clash |= holds(&times[..place], *ts);
        }
        let visit = |ts| clash |= holds(times, ts);
        if pair_successors.visit(place, window.end(), MAX_VISITED, visit) || clash {
            return !clash;
        }
        self.with_busy_times(anchors.frame, &anchors.edges[place], window, |taken| {
            times.iter().all(|ts| taken.binary_search(ts).is_err())
        })
    }

    #[cold]
    fn redraw(
        &self,
        frame: &Frame,
        edge: &Edge,
        window: Window,
        times: &mut [Timestamp],
        draws: &mut Draws,
    ) {
        let mut draw = |taken: &[Timestamp]| window.draw_free(times, taken, draws);
        let mut taken = Vec::new();
        match (frame.graph).visit_later_times(edge, window.end(), MAX_VISITED, |ts| taken.push(ts))
        {
            true => draw(&distinct(taken)),
            false => self.with_busy_times(frame, edge, window, draw),
        }
    }

    /// Passes to `read` the distinct times of a busy pair inside `window`, ascending.
    ///
    /// Whether a pair counts as busy depends on the layout of the indexes, so that may decide where
    /// its times are read from, and nothing else.
    #[cold]
    fn with_busy_times<T>(
        &self,
        frame: &Frame,
        edge: &Edge,
        window: Window,
        read: impl FnOnce(&[Timestamp]) -> T,
    ) -> T {
        let mut busy = self.busy.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = busy.entry((edge.src, edge.dst)).or_default().clone();
        drop(busy);
        let all = shared.get_or_init(|| {
            let pair = frame.graph.timeline(AdjacencyKey::Pair(edge.src, edge.dst));
            let mut all = distinct(pair.edges(frame.scope.range).map(|edge| edge.ts).collect());
            all.shrink_to_fit();
            all
        });
        let before = |end: Timestamp| all.partition_point(|ts| *ts < end);
        read(&all[before(edge.ts.next())..before(window.end())])
    }
}

fn distinct(mut times: Vec<Timestamp>) -> Vec<Timestamp> {
    times.sort();
    times.dedup();
    times
}

impl Sampler for Temporal {
    fn sample(&self, anchors: &Anchors, mut draws: Draws, out: &mut Samples) {
        let (frame, window_of) = (anchors.frame, self.windows(anchors));
        let count = frame.options.temporal_samples;
        // Windows only shrink, so the first edge tells whether any has room.
        if count == 0 || (anchors.edges.first()).is_none_or(|edge| window_of(edge).len == 0) {
            out.left_out += (anchors.edges.len() * count) as u64;
            return;
        }
        let start = out.len();
        out.repeat(SampleKind::Temporal, anchors.samples(), count);
        let all_times = &mut out.ts[start..];
        let is_blind = count <= MAX_BLIND;
        if is_blind {
            let mut blind = draws.fork();
            for (edge, times) in anchors.edges.iter().zip(all_times.chunks_exact_mut(count)) {
                let window = window_of(edge);
                for ts in times {
                    *ts = window.time(blind.below(window.len.max(1)));
                }
            }
        }
        let mut is_complete = true;
        let ends = anchors.edges.iter().map(|edge| window_of(edge).end());
        let end = ends.max().unwrap_or(Timestamp::MIN);
        let pair_successors = frame.graph.pair_successors(&anchors.edges, end);
        let rows = anchors.edges.iter().zip(all_times.chunks_exact_mut(count));
        for (place, (edge, times)) in rows.enumerate() {
            let window = window_of(edge);
            if !(is_blind && self.are_free(anchors, (&pair_successors, place), window, times)) {
                self.redraw(frame, edge, window, times, &mut draws);
                is_complete &= times[count - 1] != NO_TIME;
            }
        }
        if !is_complete {
            out.leave_out(start, |sample| sample.ts == NO_TIME);
        }
    }
}
