//! The networks of the literature: TGN (and TGAT), GraphMixer and DyGFormer.
//!
//! Each has a file that follows its paper. The others hold what they share: histories, features,
//! the time code, the link head, and the cutting of work into pieces.

mod dygformer;
mod features;
mod graphmixer;
mod head;
mod history;
mod limits;
mod pieces;
mod tgn;
mod time_code;
mod tokens;

pub(crate) use features::Features;

use crate::link_model::{Defaults, ModelKind};

const DEFAULTS: Defaults = Defaults {
    epochs: 50,
    patience: 5,
    learning_rate: 1e-3,
};

/// Rossi et al., "Temporal Graph Networks for Deep Learning on Dynamic Graphs", 2020.
pub const TGN: ModelKind = ModelKind::of::<tgn::Tgn>("tgn", DEFAULTS);

/// Yu et al., "Towards Better Dynamic Graph Learning", 2023.
pub const DYGFORMER: ModelKind = ModelKind::of::<dygformer::DyGFormer>("dygformer", DEFAULTS);

/// Cong et al., "Do We Really Need Complicated Model Architectures for Temporal Networks?", 2023.
pub const GRAPHMIXER: ModelKind = ModelKind::of::<graphmixer::GraphMixer>("graphmixer", DEFAULTS);
