//! Strategies by name, and sums of them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tidegraph_core::suggestion;

use crate::samplers::{EDGE, STRATEGIES, SamplerSpec};
use crate::{Error, Result, SampleKind, SamplerOptions};

/// One strategy, such as `dins`, or several, such as `random + historical`.
///
/// The order in which they are written does not matter.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Strategy {
    /// Ascending indexes into [`STRATEGIES`].
    strategies: Vec<usize>,
}

impl Strategy {
    /// Whether it holds DINS with a part taken out, such as `dins-loop`.
    pub fn is_ablation(&self) -> bool {
        self.names().any(|name| name.starts_with("dins-"))
    }

    /// The kinds that its samples can have under `options`, ascending.
    pub fn kinds(&self, options: &SamplerOptions) -> Vec<SampleKind> {
        let specs = self.specs(options);
        let mut kinds = Vec::from_iter(specs.iter().flat_map(|spec| spec.wanted(options)));
        kinds.sort_unstable();
        kinds.dedup();
        kinds
    }

    /// The kind that samples of `kind` stand in for, if they are drawn only as a fallback where that
    /// kind has too few choices. Otherwise it is `kind` itself.
    pub fn counts_as(&self, kind: SampleKind, options: &SamplerOptions) -> SampleKind {
        let specs = self.specs(options).into_iter();
        let specs = specs.filter(|spec| spec.kinds.contains(&kind));
        let main_kinds = specs.filter_map(|spec| spec.wanted(options).next());
        main_kinds.min_by_key(|main| *main != kind).unwrap_or(kind)
    }

    /// The most samples that it draws for one edge, without the kinds that are drawn for a timestamp.
    pub fn samples_per_edge(&self, options: &SamplerOptions) -> usize {
        let specs = self.specs(options).into_iter();
        let specs = specs.filter(|spec| !spec.kinds[0].is_per_timestamp());
        specs.map(|spec| (spec.per_edge)(options)).sum()
    }

    /// The samplers to run, each once, in the order of their rows.
    pub(crate) fn specs(&self, options: &SamplerOptions) -> Vec<&'static SamplerSpec> {
        let mut specs = Vec::from_iter(options.with_edges.then_some(&EDGE));
        for spec in self.strategies.iter().flat_map(|at| STRATEGIES[*at].1) {
            if specs.iter().all(|known| known.name != spec.name) {
                specs.push(spec);
            }
        }
        specs.retain(|spec| spec.wanted(options).next().is_some());
        specs
    }

    /// The names of its strategies.
    fn names(&self) -> impl Iterator<Item = &'static str> {
        self.strategies.iter().map(|index| STRATEGIES[*index].0)
    }
}

impl Default for Strategy {
    /// DINS.
    fn default() -> Self {
        Self {
            strategies: vec![0],
        }
    }
}

impl FromStr for Strategy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let known = || STRATEGIES.iter().map(|(name, _)| *name);
        let mut strategies = Vec::new();
        for name in text.split('+').map(str::trim) {
            let Some(index) = known().position(|known| known.eq_ignore_ascii_case(name)) else {
                let hint = suggestion(name, known());
                return Err(Error::Invalid(format!("unknown strategy '{name}'{hint}")));
            };
            if strategies.contains(&index) {
                return Err(Error::Invalid(format!(
                    "'{text}' names {name} twice; for more negatives, raise per_edge or temporal_samples"
                )));
            }
            strategies.push(index);
        }
        strategies.sort_unstable();
        Ok(Self { strategies })
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.names()).join(" + "))
    }
}

impl fmt::Debug for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Strategy({self})")
    }
}

impl TryFrom<String> for Strategy {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Strategy> for String {
    fn from(strategy: Strategy) -> Self {
        strategy.to_string()
    }
}
