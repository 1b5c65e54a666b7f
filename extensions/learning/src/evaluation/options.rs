//! The options of `EVALUATE`.

use serde::Deserialize;
use tidegraph_core::{Options, Span};
use tidegraph_sampling::{SampleKind, SamplerOptions};

use crate::architecture::Output;
use crate::error::{Error, Result};

/// The most offsets in one evaluation.
const MAX_OFFSETS: usize = 200;
/// The edges in each batch of DyGLib's evaluation.
pub const DYGLIB_BATCH_SIZE: usize = 200;
/// Inductive pairs come from earlier batches, so by default a range has at least this many.
const MIN_INDUCTIVE_BATCHES: u64 = 16;

/// What the edges are set against.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Negatives {
    Dins,
    Random,
    Historical,
    Inductive,
    Ranking,
}

/// What becomes of nodes that training never saw.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UnseenNodes {
    #[default]
    Keep,
    Drop,
}

/// Whose rules apply.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    #[default]
    Tidegraph,
    Dyglib,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct EvaluateOptions {
    /// What the edges are set against: by default DINS's kinds, and under DyGLib's protocol random.
    pub negatives: Option<Negatives>,
    /// The same seed gives every model the same negatives.
    pub seed: u64,
    /// Whether to return each sample with its score instead of the metrics.
    pub detail: bool,
    /// The negatives for each edge, other than DINS's: 1, or 100 for ranking.
    pub per_edge: Option<usize>,
    /// How long after its edge each of DINS's temporal negatives lies.
    pub offsets: Option<Vec<Span>>,
    /// The edges in one of the sampler's batches.
    pub batch_size: Option<usize>,
    /// Whether to keep edges and negatives with a node that the training range does not hold.
    pub unseen_nodes: UnseenNodes,
    /// `dyglib` follows that library, faults included, to compare with published tables.
    pub protocol: Protocol,
}

impl EvaluateOptions {
    /// The options that say nothing about a label.
    pub const LINK_ONLY_OPTIONS: &[&str] = &[
        "negatives",
        "per_edge",
        "offsets",
        "batch_size",
        "unseen_nodes",
        "protocol",
    ];

    /// Takes and checks all of `given`.
    pub fn read(mut given: Options) -> Result<Self> {
        let options: Self = given.take()?;
        given.finish()?;
        options.validate().map(|()| options)
    }

    pub fn negatives(&self) -> Negatives {
        self.negatives.unwrap_or(match self.protocol {
            Protocol::Tidegraph => Negatives::Dins,
            Protocol::Dyglib => Negatives::Random,
        })
    }

    pub fn output(&self) -> Output {
        match self.negatives() {
            Negatives::Ranking => Output::RankScore,
            _ => Output::Score,
        }
    }

    /// The offsets on a grid of this `step`. By default they are those of the DINS paper, rounded up
    /// to the grid if none of them lies on it.
    pub fn offsets(&self, step: Option<Span>) -> Vec<Span> {
        let mut defaults = [6, 12, 24].map(|hours| Span::HOUR * hours).to_vec();
        if let Some(step) = step.filter(|step| defaults.iter().all(|it| it.0 % step.0 != 0)) {
            (defaults.iter_mut()).for_each(|offset| *offset = step * (offset.0 / step.0 + 1));
            defaults.dedup();
        }
        self.offsets.clone().unwrap_or(defaults)
    }

    /// The sampler's options for a range of this many edges.
    pub fn sampler(&self, edges: u64) -> SamplerOptions {
        let (defaults, negatives) = (SamplerOptions::default(), self.negatives());
        let is_ranking = negatives == Negatives::Ranking;
        let batch_size = match (self.protocol, self.batch_size) {
            (Protocol::Dyglib, _) => DYGLIB_BATCH_SIZE,
            (_, Some(size)) => size,
            _ if negatives == Negatives::Inductive => {
                (edges.div_ceil(MIN_INDUCTIVE_BATCHES) as usize).clamp(1, defaults.batch_size)
            }
            _ => defaults.batch_size,
        };
        // Random receivers in place of missing pairs would make these kinds look easier than they are.
        let draws_pairs = matches!(negatives, Negatives::Historical | Negatives::Inductive);
        let omits_receivers = draws_pairs && self.protocol == Protocol::Tidegraph;
        SamplerOptions {
            seed: self.seed,
            with_edges: true,
            per_edge: self.per_edge.unwrap_or(if is_ranking { 100 } else { 1 }),
            batch_size,
            without: Vec::from_iter(omits_receivers.then_some(SampleKind::Receiver)),
            ..defaults
        }
    }

    /// Refuses bad values, and options that would have no effect.
    pub fn validate(&self) -> Result<()> {
        let sampler = self.sampler(0);
        sampler.validate()?;
        let (negatives, is_dyglib) = (self.negatives(), self.protocol == Protocol::Dyglib);
        let mut offsets = self.offsets(None);
        offsets.sort_unstable();
        let (option, reason) = if self.offsets.is_some() && negatives != Negatives::Dins {
            ("offsets", "applies only to negatives = 'dins'".into())
        } else if offsets.len() > MAX_OFFSETS {
            ("offsets", format!("give at most {MAX_OFFSETS}"))
        } else if let Some(twice) = offsets.windows(2).find(|pair| pair[0] == pair[1]) {
            ("offsets", format!("names {} twice", twice[0]))
        } else if negatives == Negatives::Dins && sampler.per_edge != 1 {
            ("per_edge", "does not apply to negatives = 'dins'".into())
        } else if is_dyglib && matches!(negatives, Negatives::Dins | Negatives::Ranking) {
            (
                "protocol",
                "'dyglib' takes random, historical or inductive negatives".into(),
            )
        } else if is_dyglib
            && self
                .batch_size
                .is_some_and(|size| size != DYGLIB_BATCH_SIZE)
        {
            (
                "batch_size",
                format!("is always {DYGLIB_BATCH_SIZE} under protocol = 'dyglib'"),
            )
        } else {
            return Ok(());
        };
        Err(Error::option(option, reason))
    }
}
