//! The networks against reference logits, naive versions and finite differences, and in the tests
//! that every kind of model must pass.

#[macro_use]
#[allow(dead_code, reason = "the learning crate's tests use the rest")]
#[path = "../../../learning/tests/conformance/mod.rs"]
mod conformance;

mod allocations;
mod attributes;
mod devices;
mod inputs;
mod learning;
mod memory;
mod naive;
mod naive_tdgnn;
mod reference;
mod registered;
mod scores;
mod tdgnn;
mod variants;

use libtest_mimic::Arguments;

const LINK_KINDS: [&str; 4] = ["tgn", "tgat", "dygformer", "graphmixer"];

fn main() {
    tidegraph_networks::register();
    let label_kinds = tidegraph_networks::KINDS.map(|kind| kind.name);
    let groups = [
        reference::trials(),
        scores::trials(),
        learning::trials(),
        memory::trials(),
        inputs::trials(),
        devices::trials(),
        tdgnn::trials(),
        registered::trials(),
        conformance::links::trials(&LINK_KINDS),
        conformance::labels::trials(&label_kinds, devices::gpu().is_some()),
    ];
    libtest_mimic::run(
        &Arguments::from_args(),
        groups.into_iter().flatten().collect(),
    )
    .exit();
}
