//! The options of `EVALUATE`.

use serde::Deserialize;
use tidegraph_sampling::SamplerOptions;
use tidegraph_storage::Span;

use crate::link_model::Head;
use crate::{Error, Result};

/// The most offsets in one evaluation.
const MOST_OFFSETS: usize = 200;
/// The edges in each batch of DyGLib's evaluation.
pub const DYGLIB_BATCH: usize = 200;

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
    pub const FOR_LINKS: &[&str] = &[
        "negatives",
        "per_edge",
        "offsets",
        "batch_size",
        "unseen_nodes",
        "protocol",
    ];

    pub fn negatives(&self) -> Negatives {
        self.negatives.unwrap_or(match self.protocol {
            Protocol::Tidegraph => Negatives::Dins,
            Protocol::Dyglib => Negatives::Random,
        })
    }

    pub fn head(&self) -> Head {
        match self.negatives() {
            Negatives::Ranking => Head::Second,
            _ => Head::Main,
        }
    }

    pub fn offsets(&self) -> Vec<Span> {
        let usual = || [6, 12, 24].map(|hours| Span::HOUR * hours).to_vec();
        self.offsets.clone().unwrap_or_else(usual)
    }

    pub fn sampler(&self) -> SamplerOptions {
        let usual = SamplerOptions::default();
        let is_ranking = self.negatives() == Negatives::Ranking;
        SamplerOptions {
            seed: self.seed,
            with_edges: true,
            per_edge: self.per_edge.unwrap_or(if is_ranking { 100 } else { 1 }),
            batch_size: match self.protocol {
                Protocol::Tidegraph => self.batch_size.unwrap_or(usual.batch_size),
                Protocol::Dyglib => DYGLIB_BATCH,
            },
            ..usual
        }
    }

    /// Refuses bad values, and options that would have no effect.
    pub fn validate(&self) -> Result<()> {
        self.sampler().validate()?;
        let (negatives, is_dyglib) = (self.negatives(), self.protocol == Protocol::Dyglib);
        let mut offsets = self.offsets();
        offsets.sort_unstable();
        let (option, reason) = if self.offsets.is_some() && negatives != Negatives::Dins {
            ("offsets", "applies only to negatives = 'dins'".into())
        } else if offsets.len() > MOST_OFFSETS {
            ("offsets", format!("give at most {MOST_OFFSETS}"))
        } else if let Some(twice) = offsets.windows(2).find(|pair| pair[0] == pair[1]) {
            ("offsets", format!("names {} twice", twice[0]))
        } else if negatives == Negatives::Dins && self.sampler().per_edge != 1 {
            ("per_edge", "does not apply to negatives = 'dins'".into())
        } else if is_dyglib && matches!(negatives, Negatives::Dins | Negatives::Ranking) {
            (
                "protocol",
                "'dyglib' takes random, historical or inductive negatives".into(),
            )
        } else if is_dyglib && self.batch_size.is_some_and(|size| size != DYGLIB_BATCH) {
            (
                "batch_size",
                format!("is always {DYGLIB_BATCH} under protocol = 'dyglib'"),
            )
        } else {
            return Ok(());
        };
        Err(Error::option(option, reason))
    }
}
