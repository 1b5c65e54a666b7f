//! Label models: what they may see, what they are asked, and TDGNN against a naive version.

mod chat;
mod naive;
mod suite;
mod task;
mod tdgnn;

use libtest_mimic::Trial;

pub use chat::{ChatGraph, chat_messages};

pub fn trials() -> Vec<Trial> {
    let groups = [suite::trials(), task::trials(), tdgnn::trials()];
    groups.into_iter().flatten().collect()
}
