//! Holds import, export, `reddit()` and chat to their rules.

/// Lists a module's tests for the harness. One that is left out is dead code.
macro_rules! tests {
    ($($test:ident),+ $(,)?) => {
        pub const TESTS: &[(&str, fn())] = &[$((concat!(module_path!(), "::", stringify!($test)), $test)),+];
    };
}

mod bad_input;
mod chat;
mod exports;
mod fuzzing;
mod large_files;
mod layouts;
mod properties;
mod real_data;
mod reddit;
mod rows;
mod sandbox;
mod simulate;
mod times;

use libtest_mimic::{Arguments, Trial};

fn main() {
    let trial = |&(name, test): &(&str, fn())| {
        Trial::test(name.trim_start_matches("sources::"), move || {
            test();
            Ok(())
        })
    };
    let modules = [
        bad_input::TESTS,
        chat::logs::TESTS,
        chat::graphs::TESTS,
        chat::cheers::TESTS,
        chat::continuing::TESTS,
        chat::half_written::TESTS,
        exports::TESTS,
        fuzzing::TESTS,
        large_files::TESTS,
        layouts::TESTS,
        properties::TESTS,
        reddit::TESTS,
        rows::TESTS,
        simulate::TESTS,
        times::TESTS,
    ];
    let mut trials = Vec::from_iter(modules.into_iter().flatten().map(trial));
    let lacks_data = !real_data::folder().is_dir();
    let real = real_data::TESTS.iter().map(trial);
    trials.extend(real.map(|trial| trial.with_ignored_flag(lacks_data)));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
