//! The tests of the models crate.

/// Functions of one type, each with its name.
macro_rules! named {
    ($type:ty; $($function:ident),+ $(,)?) => {
        [$((stringify!($function), $function as $type)),+]
    };
}

/// A test for each function of a module.
macro_rules! trials {
    ($module:ident: $($function:ident),+ $(,)?) => {
        Vec::from(named![fn(); $($function),+].map(|(name, test)| {
            crate::trial(format!("{}::{name}", stringify!($module)), test)
        }))
    };
}

mod cross_validation;
mod evaluation;
mod fixture;
mod formats;
mod labels;
mod metrics;
mod networks;
mod seen_edges;
mod suite;
mod training;

use libtest_mimic::{Arguments, Trial};

/// A test that fails by panicking.
fn trial(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

fn main() {
    let modules = [
        metrics::trials,
        training::trials,
        evaluation::trials,
        seen_edges::trials,
        cross_validation::trials,
        formats::trials,
        suite::trials,
        networks::trials,
        labels::trials,
    ];
    let trials = modules.into_iter().flat_map(|module| module()).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
