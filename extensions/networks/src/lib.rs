//! Everything that needs libtorch: TGN, TGAT, GraphMixer, DyGFormer, TDGNN and the sentence encoder.
//!
//! [`register`] adds them to `tidegraph_learning`. Each network has a module that follows its paper.
//! The other modules hold what they share.

mod attributes;
mod dygformer;
pub mod encoder;
mod graphmixer;
mod head;
mod memory_cache;
mod micro_batches;
pub mod nn;
mod projections;
mod replay_start;
mod state_cache;
mod tdgnn;
mod tgn;
mod time_encoder;
mod tokens;
mod train_state;
mod validate;

use std::sync::Once;

use tidegraph_learning::architecture::{ModelKind, SupportedTasks};
use tidegraph_learning::encoder::register_encoder;
use tidegraph_learning::{register_model, suppress_install_hint};

use tdgnn::Tdgnn;

pub use dygformer::DyGFormer;
pub use graphmixer::GraphMixer;
pub use tgn::Tgn;
pub use train_state::{Network, Step, Steps};

/// The kinds of model that [`register`] adds.
pub const KINDS: [ModelKind; 5] = [
    // Rossi et al., "Temporal Graph Networks for Deep Learning on Dynamic Graphs", 2020.
    network::<Tgn>("tgn"),
    // Xu et al., "Inductive Representation Learning on Temporal Graphs", 2020.
    ModelKind {
        presets: &[("memory", "false"), ("layers", "2")],
        ..network::<Tgn>("tgat")
    },
    // Yu et al., "Towards Better Dynamic Graph Learning", 2023.
    network::<DyGFormer>("dygformer"),
    // Cong et al., "Do We Really Need Complicated Model Architectures for Temporal Networks?", 2023.
    network::<GraphMixer>("graphmixer"),
    // "Predicting potential real-time donations in YouTube live streaming services via
    // continuous-time dynamic graphs". Its scores do not depend on the batch size, so that is large.
    ModelKind {
        tasks: SupportedTasks::Labels,
        epochs: 20,
        label_batch_size: 5000,
        averages: true,
        ..network::<Tdgnn>("tdgnn")
    },
];

const fn network<N: Network + 'static>(name: &'static str) -> ModelKind {
    ModelKind {
        resolve_device: nn::resolve_device,
        // The time code's options are preset here, and not in their own defaults, because a model that
        // was stored without them has the published code.
        link_presets: &[
            ("time_scale", "log"),
            ("directed", "true"),
            ("average_weights", "true"),
        ],
        ..ModelKind::of::<N>(name)
    }
}

/// Makes the networks and the sentence encoder available to every database of this process. It is
/// cheap, and may be called many times. A kind or an encoder that was registered earlier stays.
pub fn register() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for kind in KINDS {
            let _ = register_model(kind);
        }
        let _ = register_encoder(encoder::load);
        suppress_install_hint();
    });
}
