//! The kinds of model. A new one is its own module and one line here.

use tidegraph_core::suggestion;

use crate::link_model::ModelKind;
use crate::train::Regimen;
use crate::{Error, Result, edgebank, networks, pulse};

static MODELS: &[Entry] = &[
    Entry::of(pulse::PULSE)
        .with_regimen(pulse::REGIMEN)
        .batch_invariant(),
    Entry::of(edgebank::EDGEBANK)
        .predicting(Predicts::Links)
        .batch_invariant(),
    Entry::of(networks::TGN),
    Entry::of(networks::TGAT).with_presets(&[("memory", "false"), ("layers", "2")]),
    Entry::of(networks::DYGFORMER).with_shortlist(1000),
    Entry::of(networks::GRAPHMIXER),
    (Entry::of(networks::TDGNN).predicting(Predicts::Labels)).with_regimen(networks::TDGNN_REGIMEN),
];

/// What a kind of model can be trained for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Predicts {
    Links,
    Labels,
    Both,
}

/// A kind of model, and how it is trained and asked.
pub(crate) struct Entry {
    pub kind: ModelKind,
    pub regimen: Regimen,
    pub predicts: Predicts,
    /// Defaults that replace those of the model's own options.
    pub presets: &'static [(&'static str, &'static str)],
    /// How many receivers `recommend` ranks, where a score costs too much to rank them all.
    pub shortlist: Option<usize>,
    /// Whether a score has the same bits at any place in any batch.
    pub is_batch_invariant: bool,
}

impl Entry {
    const fn of(kind: ModelKind) -> Self {
        Self {
            kind,
            regimen: Regimen::IN_ORDER,
            predicts: Predicts::Both,
            presets: &[],
            shortlist: None,
            is_batch_invariant: false,
        }
    }

    const fn with_regimen(self, regimen: Regimen) -> Self {
        Self { regimen, ..self }
    }

    const fn predicting(self, predicts: Predicts) -> Self {
        Self { predicts, ..self }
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
        let is_named = |entry: &&Self| entry.kind.name.eq_ignore_ascii_case(name);
        MODELS.iter().find(is_named).ok_or_else(|| {
            let hint = suggestion(name, kinds());
            Error::Invalid(format!("unknown kind of model {name}{hint}"))
        })
    }
}

/// The names of the kinds of model, in lower case.
pub fn kinds() -> Vec<&'static str> {
    MODELS.iter().map(|entry| entry.kind.name).collect()
}
