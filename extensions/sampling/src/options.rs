//! The options that all samplers share.

use serde::{Deserialize, Serialize};
use tidegraph_core::{OptionError, Span};

use crate::{Result, SampleKind};

/// The most samples of one kind for one edge.
const MAX_PER_EDGE: usize = 100_000;

/// The last time that a temporal negative may have.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cap {
    /// That of the range's last edge.
    #[default]
    Range,
    /// That of the batch's last edge.
    Batch,
}

/// The options of `SAMPLE NEGATIVE`, which training and evaluation take too.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SamplerOptions {
    /// The edges in a batch, before it is extended to the end of its last timestamp.
    pub batch_size: usize,
    /// The same seed gives the same samples.
    pub seed: u64,
    /// The temporal negatives for each edge.
    pub temporal_samples: usize,
    /// How long after its edge a temporal negative may lie. See [`horizon`](Self::horizon).
    pub temporal_horizon: Option<Span>,
    /// Whether temporal negatives end with the range or with the batch.
    pub cap: Cap,
    /// The kinds to leave out.
    pub without: Vec<SampleKind>,
    /// Whether the edges themselves are among the samples.
    pub with_edges: bool,
    /// The random, historical or inductive negatives for each edge.
    pub per_edge: usize,
}

impl Default for SamplerOptions {
    fn default() -> Self {
        Self {
            batch_size: 1000,
            seed: 0,
            temporal_samples: 5,
            temporal_horizon: None,
            cap: Cap::Range,
            without: Vec::new(),
            with_edges: false,
            per_edge: 1,
        }
    }
}

impl SamplerOptions {
    /// `temporal_horizon` on a grid of this `step`: by default a day, or one step if that is longer.
    pub fn horizon(&self, step: Option<Span>) -> Span {
        (self.temporal_horizon).unwrap_or(Span::DAY.max(step.unwrap_or_default()))
    }

    /// Fails if a value is out of bounds, whatever the graph.
    pub fn validate(&self) -> Result<()> {
        let refuse = |option, reason: String| Err(OptionError::invalid(option, reason).into());
        if self.batch_size == 0 {
            refuse("batch_size", "must be at least 1".into())
        } else if self.temporal_horizon.is_some_and(|span| span <= Span(0)) {
            refuse("temporal_horizon", "must be positive".into())
        } else if self.temporal_samples > MAX_PER_EDGE {
            refuse(
                "temporal_samples",
                format!("must be at most {MAX_PER_EDGE}"),
            )
        } else if !(1..=MAX_PER_EDGE).contains(&self.per_edge) {
            refuse("per_edge", format!("must be from 1 to {MAX_PER_EDGE}"))
        } else {
            Ok(())
        }
    }
}
