//! Chat logs, and the graphs made of them.

mod encoding;
mod leaks;
mod statements;

use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    let mut trials = statements::trials();
    trials.extend(encoding::trials());
    trials.extend(leaks::trials());
    trials
}
