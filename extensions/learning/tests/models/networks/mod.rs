//! TGN, GraphMixer and DyGFormer against reference logits, naive versions and finite differences.

mod allocations;
mod devices;
mod inputs;
mod learning;
mod memory;
mod naive;
mod reference;
mod scores;
mod variants;

use libtest_mimic::Trial;

/// Every test of the networks.
pub fn trials() -> Vec<Trial> {
    let groups = [
        reference::trials(),
        scores::trials(),
        learning::trials(),
        memory::trials(),
        inputs::trials(),
        devices::trials(),
    ];
    groups.into_iter().flatten().collect()
}

fn trial(name: impl std::fmt::Display, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(format!("networks::{name}"), move || {
        test();
        Ok(())
    })
}
