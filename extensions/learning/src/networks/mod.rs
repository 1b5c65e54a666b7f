//! The networks of the literature: TGN (and TGAT), GraphMixer, DyGFormer and TDGNN.
//!
//! Each has a module that follows its paper. The others hold what they share: histories, features,
//! the time code, the link head, and the cutting of work into pieces.

mod dygformer;
mod features;
mod graphmixer;
mod head;
mod history;
mod memory_cache;
mod micro_batches;
mod projections;
mod replay_start;
mod tdgnn;
mod tgn;
mod time_encoder;
mod tokens;
mod validate;

pub(crate) use features::Features;
pub(crate) use validate::{check_dropout, check_size};

use crate::architecture::{Defaults, ModelKind};
use crate::train::TrainingStyle;

const DEFAULTS: Defaults = Defaults {
    epochs: 50,
    patience: 5,
    learning_rate: 1e-3,
};

/// Rossi et al., "Temporal Graph Networks for Deep Learning on Dynamic Graphs", 2020.
pub const TGN: ModelKind = ModelKind::of::<tgn::Tgn>("tgn", DEFAULTS);

/// Xu et al., "Inductive Representation Learning on Temporal Graphs", 2020: TGN without memory.
pub const TGAT: ModelKind = ModelKind::of::<tgn::Tgn>("tgat", DEFAULTS);

/// "Predicting potential real-time donations in YouTube live streaming services via continuous-time
/// dynamic graphs".
pub const TDGNN: ModelKind = ModelKind::of::<tdgnn::Tdgnn>(
    "tdgnn",
    Defaults {
        epochs: 20,
        ..DEFAULTS
    },
);

/// Its scores do not depend on the size of a batch, so that can be large.
pub(crate) const TDGNN_STYLE: TrainingStyle = TrainingStyle {
    averages: true,
    label_batch_size: 5000,
    ..TrainingStyle::IN_ORDER
};

/// Yu et al., "Towards Better Dynamic Graph Learning", 2023.
pub const DYGFORMER: ModelKind = ModelKind::of::<dygformer::DyGFormer>("dygformer", DEFAULTS);

/// Cong et al., "Do We Really Need Complicated Model Architectures for Temporal Networks?", 2023.
pub const GRAPHMIXER: ModelKind = ModelKind::of::<graphmixer::GraphMixer>("graphmixer", DEFAULTS);
