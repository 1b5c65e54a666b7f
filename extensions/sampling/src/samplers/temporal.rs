//! Temporal negatives: an edge's pair at later times of the grid at which it has no edge.
//!
//! An edge's times are first drawn from the whole window, and then checked. If one is repeated or
//! is a time of the pair, all are drawn again, by rank among the free times. Either way every set
//! of free times is equally likely.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use tidegraph_core::{Span, Timestamp};
use tidegraph_storage::{AdjacencyKey, Edge, NodeId, PairSuccessors};

use super::{Sampler, SamplerSpec};
use crate::context::SamplerContext;
use crate::positive_batch::PositiveBatch;
use crate::rng::SamplerRng;
use crate::samples::NO_TIME;
use crate::{Cap, SampleKind, Samples};

/// Up to this many times for an edge are drawn first and checked afterwards.
const MAX_UNCHECKED: usize = 24;
/// A pair with more edges than this within one horizon counts as frequent.
const MAX_VISITED: usize = 32;

pub(super) const TEMPORAL: SamplerSpec = SamplerSpec {
    name: "temporal",
    kinds: &[SampleKind::Temporal],
    per_edge: |options| options.temporal_samples,
    prepare: |context, _| Box::new(TemporalSampler::new(context)),
};

/// The distinct times of a pair in the range, ascending.
type PairTimes = Arc<OnceLock<Vec<Timestamp>>>;

struct TemporalSampler {
    /// The grid of the times up to the end of the range.
    step: Span,
    /// Batches share these, because listing a horizon's edges for each edge would be quadratic.
    frequent_pairs: Mutex<HashMap<(NodeId, NodeId), PairTimes>>,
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
    fn draw_free(self, times: &mut [Timestamp], taken: &[Timestamp], rng: &mut SamplerRng) {
        times.fill(NO_TIME);
        let ranks = rng.distinct(times.len(), self.len - taken.len() as u64);
        for (ts, rank) in times.iter_mut().zip(ranks) {
            // Binary search for the number of taken times before the free time of this rank.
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

/// Unlike the slice method, it has no branch that depends on the values.
#[inline]
fn contains(times: &[Timestamp], ts: Timestamp) -> bool {
    times
        .iter()
        .fold(false, |found, time| found | (*time == ts))
}

impl TemporalSampler {
    fn new(context: &SamplerContext) -> Self {
        // Without a grid there is one time, so no step leads to a later one.
        let step = context.graph.step_before(context.scope.range.end);
        Self {
            step: step.unwrap_or(Span::SECOND),
            frequent_pairs: Mutex::default(),
        }
    }

    /// Gives each edge of a batch its window.
    fn windows(&self, positives: &PositiveBatch) -> impl Fn(&Edge) -> Window + Copy + use<> {
        let (options, step) = (&positives.context.options, self.step);
        let cap = match options.cap {
            Cap::Range => positives.context.last_ts,
            Cap::Batch => positives.batch.range.end - Span(1),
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

    /// Whether `times` are distinct, and none is a time of the edge's pair.
    #[inline]
    fn are_free(
        &self,
        positives: &PositiveBatch,
        (pair_successors, index): (&PairSuccessors, usize),
        window: Window,
        times: &[Timestamp],
    ) -> bool {
        let mut collides = window.len < times.len() as u64;
        for (index, ts) in times.iter().enumerate().skip(1) {
            collides |= contains(&times[..index], *ts);
        }
        let visit = |ts| collides |= contains(times, ts);
        if pair_successors.visit(index, window.end(), MAX_VISITED, visit) || collides {
            return !collides;
        }
        let are_free = |taken: &[_]| times.iter().all(|ts| taken.binary_search(ts).is_err());
        self.with_pair_times(positives.context, &positives.edges[index], window, are_free)
    }

    #[cold]
    fn redraw(
        &self,
        context: &SamplerContext,
        edge: &Edge,
        window: Window,
        times: &mut [Timestamp],
        rng: &mut SamplerRng,
    ) {
        let mut draw = |taken: &[Timestamp]| window.draw_free(times, taken, rng);
        let (graph, mut taken) = (&context.graph, Vec::new());
        match graph.visit_later_times(edge, window.end(), MAX_VISITED, |ts| taken.push(ts)) {
            true => draw(&distinct(taken)),
            false => self.with_pair_times(context, edge, window, draw),
        }
    }

    /// Passes to `read` the distinct times of a frequent pair inside `window`, ascending.
    ///
    /// Whether a pair counts as frequent depends on the layout of the indexes, so it may only
    /// decide where its times are read from.
    #[cold]
    fn with_pair_times<T>(
        &self,
        context: &SamplerContext,
        edge: &Edge,
        window: Window,
        read: impl FnOnce(&[Timestamp]) -> T,
    ) -> T {
        let pair = (edge.src, edge.dst);
        let shared = self.frequent_pairs.lock().entry(pair).or_default().clone();
        let all = shared.get_or_init(|| {
            let timeline = context.graph.timeline(AdjacencyKey::Pair(pair.0, pair.1));
            let edges = timeline.edges(context.scope.range);
            let mut all = distinct(edges.map(|edge| edge.ts).collect());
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

impl Sampler for TemporalSampler {
    fn sample(&self, positives: &PositiveBatch, mut rng: SamplerRng, out: &mut Samples) {
        let (context, window_of) = (positives.context, self.windows(positives));
        let (edges, count) = (&positives.edges, context.options.temporal_samples);
        // Windows only shrink, so the first edge tells whether any has room.
        if count == 0 || edges.first().is_none_or(|edge| window_of(edge).len == 0) {
            out.left_out += (edges.len() * count) as u64;
            return;
        }
        let start = out.len();
        out.repeat(SampleKind::Temporal, positives.samples(), count);
        let all_times = &mut out.ts[start..];
        let is_unchecked = count <= MAX_UNCHECKED;
        if is_unchecked {
            let mut unchecked = rng.fork();
            for (edge, times) in edges.iter().zip(all_times.chunks_exact_mut(count)) {
                let window = window_of(edge);
                for ts in times {
                    *ts = window.time(unchecked.below(window.len.max(1)));
                }
            }
        }
        let mut is_complete = true;
        let ends = edges.iter().map(|edge| window_of(edge).end());
        let end = ends.max().unwrap_or(Timestamp::MIN);
        let successors = context.graph.pair_successors(edges, end);
        let rows = edges.iter().zip(all_times.chunks_exact_mut(count));
        for (index, (edge, times)) in rows.enumerate() {
            let window = window_of(edge);
            if !(is_unchecked && self.are_free(positives, (&successors, index), window, times)) {
                self.redraw(context, edge, window, times, &mut rng);
                is_complete &= times[count - 1] != NO_TIME;
            }
        }
        if !is_complete {
            out.leave_out(start);
        }
    }
}
