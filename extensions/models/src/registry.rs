//! The kinds of model. A new one is its own module and one line here.

use tidegraph_options::suggestion;

use crate::link_model::ModelKind;
use crate::train::Regimen;
use crate::{Error, Result, edgebank, networks, pulse};

static MODELS: &[Entry] = &[
    Entry::of(pulse::PULSE).with_regimen(pulse::REGIMEN),
    Entry::of(edgebank::EDGEBANK),
    Entry::of(networks::TGN),
    Entry::of(networks::DYGFORMER).with_shortlist(1000),
    Entry::of(networks::GRAPHMIXER),
];

/// A kind of model, and how it is trained and asked.
pub(crate) struct Entry {
    pub kind: ModelKind,
    pub regimen: Regimen,
    /// How many receivers `recommend` ranks, where a score costs too much to rank them all.
    pub shortlist: Option<usize>,
}

impl Entry {
    const fn of(kind: ModelKind) -> Self {
        Self {
            kind,
            regimen: Regimen::IN_ORDER,
            shortlist: None,
        }
    }

    const fn with_regimen(self, regimen: Regimen) -> Self {
        Self { regimen, ..self }
    }

    const fn with_shortlist(self, receivers: usize) -> Self {
        let shortlist = Some(receivers);
        Self { shortlist, ..self }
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
