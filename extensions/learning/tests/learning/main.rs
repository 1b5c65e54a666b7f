//! The tests of the learning crate. No network is registered here.

#[macro_use]
#[allow(dead_code, reason = "the networks' tests use the rest")]
#[path = "../conformance/mod.rs"]
mod conformance;

mod cross_validation;
mod evaluation;
mod formats;
mod labels;
mod metrics;
mod mlp;
mod ranking;
mod recommending;
mod rules;
mod seen_edges;
mod tgb;
mod training;
mod walk_features;

use libtest_mimic::Arguments;

fn main() {
    let groups = [
        metrics::trials(),
        mlp::trials(),
        training::trials(),
        walk_features::trials(),
        recommending::trials(),
        evaluation::trials(),
        ranking::trials(),
        tgb::trials(),
        seen_edges::trials(),
        cross_validation::trials(),
        formats::trials(),
        labels::trials(),
        conformance::links::trials(&["pulse", "edgebank"]),
        conformance::labels::trials(&["pulse"], false),
    ];
    libtest_mimic::run(
        &Arguments::from_args(),
        groups.into_iter().flatten().collect(),
    )
    .exit();
}
