//! The time scales of a graph, and the ways in which PULSE turns gaps and counts into numbers.
//!
//! Everything here is plain arithmetic, so it gives the same bits on every machine.

use serde::{Deserialize, Serialize};
use tidegraph_core::{Span, TimeRange};
use tidegraph_storage::{Direction, Snapshot};

/// How many rates of decay are followed.
pub const SCALES: usize = 4;

/// One number for each rate of decay, from the fastest to the slowest.
pub type Decayed = [f32; SCALES];

/// What counts as a short and as a long time in one graph. It is fitted once and stored.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct TimeScales {
    /// Shorter gaps count as this long, since training saw next to none.
    pub finest: Span,
    /// After one of these, an edge weighs a quarter.
    #[serde(rename = "scales")]
    pub spans: [Span; SCALES],
}

impl TimeScales {
    /// Spreads the scales geometrically, from the short gaps between a node's edges in `range` to
    /// half the length of the range.
    pub fn fit(graph: &Snapshot, range: TimeRange) -> Self {
        const MAX_SAMPLED: u64 = 20_000;
        let stride = graph.count(range).div_ceil(MAX_SAMPLED).max(1);
        let (mut deltas, mut last) = (Vec::new(), Vec::new());
        for edge in graph.edges(range).step_by(stride as usize) {
            for node in [edge.src, edge.dst] {
                graph.recent(node, Direction::Both, edge.ts, 1, &mut last);
                deltas.extend(last.first().map(|before| edge.ts - before.ts));
            }
        }
        deltas.sort_unstable();
        let percentile = |percent: usize| deltas.get(deltas.len() * percent / 100).copied();
        let short = percentile(25).unwrap_or(Span::SECOND);
        let endpoints = graph.first_and_last(range);
        let length = endpoints.map_or(short, |(first, last)| last - first);
        let ratio = (length.0 as f64 / 2.0 / short.0 as f64).max(8.0);
        let scale = |index| short.0 as f64 * ratio.powf(index as f64 / (SCALES - 1) as f64);
        Self {
            finest: percentile(1).unwrap_or(short),
            spans: std::array::from_fn(|index| Span(scale(index).round() as i64)),
        }
    }

    /// The weight, from 1 down to 0, of an edge that lies `delta` back. The tail is heavy, as that of
    /// the waits between human actions is.
    #[inline]
    pub fn decay(&self, delta: Span) -> Decayed {
        let delta = delta.max(self.finest).0 as f32;
        self.spans.map(|scale| {
            let root = scale.0 as f32 / (scale.0 as f32 + delta);
            root * root
        })
    }

    /// Large for a short gap, and falling to 0 for a very long one or for none at all.
    #[inline]
    pub fn recency(&self, delta: Option<Span>) -> f32 {
        let horizon = 4.0 * self.spans[SCALES - 1].0 as f32;
        delta.map_or(0.0, |delta| {
            fast_log1p(horizon / delta.max(self.finest).0 as f32)
        })
    }
}

/// log2(1 + `value`), exact at the powers of two and linear between them.
#[inline]
pub fn fast_log1p(value: f32) -> f32 {
    let above_one = (1.0 + value).to_bits() as i32 - 1f32.to_bits() as i32;
    above_one as f32 / (1 << 23) as f32
}

/// [`fast_log1p`] for a sum of weights, which is often far below 1.
#[inline]
pub fn fast_log1p_weight(weight: f32) -> f32 {
    fast_log1p(64.0 * weight)
}

/// Adds `weights` to `sums`.
#[inline]
pub fn add(sums: &mut Decayed, weights: Decayed) {
    for (sum, weight) in sums.iter_mut().zip(weights) {
        *sum += weight;
    }
}
