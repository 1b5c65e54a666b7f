//! Temporal negatives: an edge's pair at later times of the grid at which it has no edge.
//!
//! Times are drawn and checked until there are enough. Where that keeps missing, the free times are
//! counted and drawn by rank instead. Either way every set of free times is equally likely.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use tidegraph_storage::{Edge, NodeId, Selector, Snapshot, Span, TimeRange, Timestamp};

use super::{Recipe, Sampler};
use crate::anchors::Anchors;
use crate::draws::Draws;
use crate::frame::Frame;
use crate::samples::Sample;
use crate::{Cap, SampleKind, Samples};

/// Up to this many times are compared one by one: those of a pair, and those drawn for an edge.
const FEW: usize = 24;
/// After this many misses for one edge, its free times are counted.
const MISSES: usize = 24;

pub(super) const TEMPORAL: Recipe = Recipe {
    name: "temporal",
    kinds: &[SampleKind::Temporal],
    per_edge: |options| options.temporal_samples,
    prepare: |frame, _| {
        Box::new(Temporal {
            // A graph without a grid has one time, so no step leads to a later one.
            step: frame.graph.step().unwrap_or(Span::SECOND),
            crowded: Mutex::default(),
        })
    },
};

/// The distinct times of a pair in the range, ascending.
type PairTimes = Arc<OnceLock<Vec<Timestamp>>>;

struct Temporal {
    step: Span,
    /// The busy pairs whose free times had to be counted. Batches share them, because listing a
    /// horizon's edges again for each batch would be quadratic.
    crowded: Mutex<HashMap<(NodeId, NodeId), PairTimes>>,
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

    /// Fills `times` with distinct times that are not taken, unless too many draws miss.
    #[inline]
    fn draw_by_trial(
        self,
        times: &mut [Timestamp],
        is_taken: impl Fn(Timestamp) -> bool,
        draws: &mut Draws,
    ) -> bool {
        let (mut found, mut misses) = (0, 0);
        while found < times.len() {
            let ts = self.time(draws.below(self.len));
            if !times[..found].contains(&ts) && !is_taken(ts) {
                times[found] = ts;
                found += 1;
            } else if misses == MISSES {
                return false;
            } else {
                misses += 1;
            }
        }
        true
    }

    /// Fills `times` as far as the free times go, and says how far. `taken` ascends strictly.
    fn draw_by_rank(
        self,
        times: &mut [Timestamp],
        taken: &[Timestamp],
        draws: &mut Draws,
    ) -> usize {
        let ranks = draws.distinct(times.len(), self.len - taken.len() as u64);
        for (ts, rank) in times.iter_mut().zip(&ranks) {
            // The free time of this rank lies past exactly those taken times that it catches up with.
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
        ranks.len()
    }
}

impl Temporal {
    /// Fills `times` for one edge as far as it can, and says how far. `taken` is scratch space.
    ///
    /// Whether the pair's times are listed depends on the layout of the indexes, so that decides
    /// only where they are read from.
    #[inline]
    fn draw(
        &self,
        frame: &Frame,
        (edge, window): (&Edge, Window),
        times: &mut [Timestamp],
        taken: &mut Vec<Timestamp>,
        draws: &mut Draws,
    ) -> usize {
        let graph = &frame.graph;
        taken.clear();
        let is_listed = graph.visit_later_times(edge, window.end(), FEW, |ts| taken.push(ts));
        let is_drawn = times.len() <= FEW
            && match is_listed {
                true => window.draw_by_trial(times, |ts| taken.contains(&ts), draws),
                false => window.draw_by_trial(times, occurs_at(graph, edge), draws),
            };
        if is_drawn {
            return times.len();
        }
        if is_listed {
            taken.sort_unstable();
            taken.dedup();
            return window.draw_by_rank(times, taken, draws);
        }
        self.draw_crowded(frame, (edge, window), times, draws)
    }

    #[cold]
    fn draw_crowded(
        &self,
        frame: &Frame,
        (edge, window): (&Edge, Window),
        times: &mut [Timestamp],
        draws: &mut Draws,
    ) -> usize {
        let mut crowded = self.crowded.lock().unwrap_or_else(PoisonError::into_inner);
        let shared = crowded.entry((edge.src, edge.dst)).or_default().clone();
        drop(crowded);
        let all = shared.get_or_init(|| {
            let pair = frame.graph.timeline(Selector::Pair(edge.src, edge.dst));
            let mut all = Vec::from_iter(pair.edges(frame.scope.range).map(|edge| edge.ts));
            all.sort();
            all.dedup();
            all.shrink_to_fit();
            all
        });
        let before = |end: Timestamp| all.partition_point(|ts| *ts < end);
        let taken = &all[before(edge.ts.next())..before(window.end())];
        window.draw_by_rank(times, taken, draws)
    }
}

fn occurs_at<'a>(graph: &'a Snapshot, edge: &Edge) -> impl Fn(Timestamp) -> bool + use<'a> {
    let pair = graph.timeline(Selector::Pair(edge.src, edge.dst));
    move |ts| pair.first(TimeRange::at(ts)).is_some()
}

impl Sampler for Temporal {
    fn sample(&self, anchors: &Anchors, mut draws: Draws, out: &mut Samples) {
        let Frame { options, .. } = anchors.frame;
        let cap = match options.cap {
            Cap::Range => anchors.frame.last_ts,
            Cap::Batch => anchors.batch.range.end - Span(1),
        };
        let wanted = anchors.edges.len() * options.temporal_samples;
        let (mut times, mut places) = (vec![Timestamp::MIN; wanted], vec![0; wanted]);
        let (mut count, mut taken) = (0, Vec::new());
        for (place, edge) in anchors.edges.iter().enumerate() {
            let window = Window {
                origin: edge.ts,
                step: self.step,
                len: ((cap - edge.ts).min(options.temporal_horizon).0 / self.step.0) as u64,
            };
            let rows = count..count + options.temporal_samples.min(window.len as usize);
            places[rows.clone()].fill(place);
            let times = &mut times[rows];
            count += self.draw(anchors.frame, (edge, window), times, &mut taken, &mut draws);
        }
        out.left_out += (wanted - count) as u64;
        let samples = places[..count].iter().zip(&times);
        let samples = samples.map(|(place, &ts)| Sample {
            ts,
            ..anchors.sample(*place)
        });
        out.extend(SampleKind::Temporal, samples);
    }
}
