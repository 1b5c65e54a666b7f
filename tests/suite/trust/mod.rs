//! Deleting, checking, backing up, crashes and damage.

use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    Vec::new()
}
