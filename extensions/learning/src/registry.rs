//! The kinds of model. A new one is its own module and one line here.

use tidegraph_core::suggestion;

use crate::architecture::ModelKind;
use crate::train::TrainingStyle;
use crate::{Error, Result, edgebank, networks, pulse};

static MODELS: &[ModelSpec] = &[
    ModelSpec::of(pulse::PULSE)
        .with_regimen(pulse::STYLE)
        .batch_invariant(),
    ModelSpec::of(edgebank::EDGEBANK)
        .predicting(SupportedTasks::Links)
        .batch_invariant(),
    ModelSpec::of(networks::TGN),
    ModelSpec::of(networks::TGAT).with_presets(&[("memory", "false"), ("layers", "2")]),
    ModelSpec::of(networks::DYGFORMER).with_shortlist(1000),
    ModelSpec::of(networks::GRAPHMIXER),
    (ModelSpec::of(networks::TDGNN).predicting(SupportedTasks::Labels))
        .with_regimen(networks::TDGNN_STYLE),
];

/// What a kind of model can be trained for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SupportedTasks {
    Links,
    Labels,
    Both,
}

/// A kind of model, and how it is trained and asked.
pub(crate) struct ModelSpec {
    pub kind: ModelKind,
    pub style: TrainingStyle,
    pub tasks: SupportedTasks,
    /// Defaults that replace those of the model's own options.
    pub presets: &'static [(&'static str, &'static str)],
    /// How many receivers `recommend` ranks, where a score costs too much to rank them all.
    pub shortlist: Option<usize>,
    /// Whether a score has the same bits at any place in any batch.
    pub is_batch_invariant: bool,
}

impl ModelSpec {
    const fn of(kind: ModelKind) -> Self {
        Self {
            kind,
            style: TrainingStyle::IN_ORDER,
            tasks: SupportedTasks::Both,
            presets: &[],
            shortlist: None,
            is_batch_invariant: false,
        }
    }

    const fn with_regimen(self, style: TrainingStyle) -> Self {
        Self { style, ..self }
    }

    const fn predicting(self, tasks: SupportedTasks) -> Self {
        Self { tasks, ..self }
    }

    const fn with_presets(self, presets: &'static [(&'static str, &'static str)]) -> Self {
        Self { presets, ..self }
    }

    const fn with_shortlist(self, receivers: usize) -> Self {
        let shortlist = Some(receivers);
        Self { shortlist, ..self }
    }

    const fn batch_invariant(self) -> Self {
        Self {
            is_batch_invariant: true,
            ..self
        }
    }

    pub fn find(name: &str) -> Result<&'static Self> {
        let is_named = |spec: &&Self| spec.kind.name.eq_ignore_ascii_case(name);
        MODELS.iter().find(is_named).ok_or_else(|| {
            let hint = suggestion(name, kinds());
            Error::Invalid(format!("unknown kind of model {name}{hint}"))
        })
    }
}

/// The names of the kinds of model, in lower case.
pub fn kinds() -> Vec<&'static str> {
    MODELS.iter().map(|spec| spec.kind.name).collect()
}
