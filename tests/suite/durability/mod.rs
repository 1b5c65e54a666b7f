//! Deleting, checking, backing up, crashes and damage.

mod crashes;
mod damage;
mod failures;
mod fuzzing;
mod history;
mod isolation;
mod maintenance;
mod resources;
mod scenario;
mod state;

use libtest_mimic::Trial;
pub use state::{copy, files};

pub fn trials() -> Vec<Trial> {
    let groups = [
        crashes::trials(),
        damage::trials(),
        failures::trials(),
        fuzzing::trials(),
        history::trials(),
        isolation::trials(),
        resources::trials(),
        maintenance::trials(),
    ];
    groups.into_iter().flatten().collect()
}
