//! Tidegraph as its users meet it: through SQL, the command line and the manual.

mod chat;
mod cli;
mod docs;
mod durability;
mod files;
mod formats;
mod indexes;
mod labels;
mod later_edges;
mod learning;
mod library;
mod real_data;
mod rewrites;
mod sandbox;
mod scripts;
mod shell;
mod stored_memory;
mod study;
mod tables;
mod warm_start;

use libtest_mimic::{Arguments, Trial};

/// One trial for each of the functions named.
macro_rules! trials {
    ($($test:ident),+ $(,)?) => {
        vec![$(libtest_mimic::Trial::test(
            format!("{}::{}", module_path!().trim_start_matches("suite::"), stringify!($test)),
            || {
                $test();
                Ok(())
            },
        )),+]
    };
}
pub(crate) use trials;

fn main() -> std::process::ExitCode {
    tidegraph_networks::register();
    // Relative paths, such as that of the shared data, start at the repository.
    std::env::set_current_dir(sandbox::repository()).unwrap();
    let groups: [Vec<Trial>; _] = [
        scripts::trials(),
        cli::trials(),
        indexes::trials(),
        rewrites::trials(),
        learning::trials(),
        later_edges::trials(),
        stored_memory::trials(),
        warm_start::trials(),
        docs::trials(),
        files::trials(),
        formats::trials(),
        study::trials(),
        tables::trials(),
        real_data::trials(),
        chat::trials(),
        labels::trials(),
        durability::trials(),
        library::trials(),
        shell::trials(),
    ];
    libtest_mimic::run(
        &Arguments::from_args(),
        groups.into_iter().flatten().collect(),
    )
    .exit_code()
}
