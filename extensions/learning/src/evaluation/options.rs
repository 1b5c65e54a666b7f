//! The options of `EVALUATE`.

use std::sync::Arc;

use serde::Deserialize;
use tidegraph_core::{Options, Span, TimeRange};
use tidegraph_sampling::{SampleKind, SamplerOptions};

use super::receivers::FixedNegatives;
use crate::architecture::Output;
use crate::error::{Error, Result};
use crate::split::{Protocol, Ranges};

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
    All,
}

impl Negatives {
    /// Whether each edge is ranked among its own negatives, and not set against those of all edges.
    pub fn is_ranked(self) -> bool {
        matches!(self, Self::Ranking | Self::All)
    }
}

/// What becomes of nodes that training never saw.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UnseenNodes {
    #[default]
    Keep,
    Drop,
}

/// One of a model's ranges.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RangeName {
    Validation,
    Test,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct EvaluateOptions {
    /// What the edges are set against: by default DINS's kinds, or those of the protocol.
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
    /// `dyglib` and `tgb` follow those benchmarks, faults included, to compare with published tables.
    pub protocol: Protocol,
    /// How many of the first ranks `recall_k` and `ndcg_k` count: 10.
    pub k: Option<usize>,
    /// The range to evaluate, where no times are given.
    pub part: Option<RangeName>,
    /// The table of fixed negatives to rank each edge among.
    pub negatives_from: Option<String>,
    /// The rows of that table, once they have been read.
    #[serde(skip)]
    pub fixed: Option<Arc<FixedNegatives>>,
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
        "part",
        "negatives_from",
    ];

    /// Takes and checks all of `given`.
    pub fn read(mut given: Options) -> Result<Self> {
        let options: Self = given.take()?;
        given.finish()?;
        options.validate().map(|()| options)
    }

    pub fn negatives(&self) -> Negatives {
        self.negatives.unwrap_or(match self.protocol {
            Protocol::Tidegraph if self.negatives_from.is_none() => Negatives::Dins,
            Protocol::Tidegraph | Protocol::Tgb => Negatives::Ranking,
            Protocol::Dyglib => Negatives::Random,
        })
    }

    pub fn k(&self) -> usize {
        self.k.unwrap_or(10)
    }

    pub fn output(&self) -> Output {
        match self.negatives().is_ranked() {
            true => Output::RankScore,
            false => Output::Score,
        }
    }

    /// The range to evaluate: the one that is `given`, or else that of `part` among `ranges`.
    pub fn range(&self, given: Option<TimeRange>, ranges: &Ranges) -> Result<TimeRange> {
        let (range, name) = match (given, self.part) {
            (Some(range), None) => return Ok(range),
            (Some(_), Some(_)) => {
                return Err(Error::option(
                    "part",
                    "give either part or a range of times",
                ));
            }
            (None, Some(RangeName::Validation)) => (ranges.validation, "validation"),
            (None, _) => (ranges.test, "test"),
        };
        range.ok_or_else(|| {
            Error::Invalid(format!(
                "the model was trained with no {name} range; choose the edges with WHERE ts >= '...'"
            ))
        })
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
        self.validate_ranking()?;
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
        } else if is_dyglib && (negatives == Negatives::Dins || negatives.is_ranked()) {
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

    fn validate_ranking(&self) -> Result<()> {
        let (negatives, is_fixed) = (self.negatives(), self.negatives_from.is_some());
        let (option, reason) = if self.k == Some(0) {
            ("k", "must be at least 1")
        } else if self.k.is_some() && !negatives.is_ranked() {
            ("k", "applies only to negatives = 'ranking' or 'all'")
        } else if self.protocol == Protocol::Tgb && negatives != Negatives::Ranking {
            let reason = "'tgb' draws its own negatives; for all of them, give a per_edge as large as the pool";
            ("protocol", reason)
        } else if is_fixed && negatives != Negatives::Ranking {
            ("negatives_from", "applies only to negatives = 'ranking'")
        } else if self.per_edge.is_some() && is_fixed {
            ("per_edge", "does not apply to fixed negatives")
        } else if self.per_edge.is_some() && negatives == Negatives::All {
            ("per_edge", "does not apply to negatives = 'all'")
        } else {
            return Ok(());
        };
        Err(Error::option(option, reason))
    }
}
