//! The logits of messages that had to be passed twice.
//!
//! A large query that is not in time order comes in many calls, each about messages from all over
//! the stream. Without this, every one of those calls would replay all of it.

use std::collections::BTreeMap;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tidegraph_core::Timestamp;
use tidegraph_learning::Link;
use tidegraph_storage::{NodeId, Snapshot, Version};

/// The most logits, which then take about 400 MB.
const MAX_LOGITS: usize = 1 << 23;

/// By each message's time, author and tie.
type Logits = BTreeMap<(Timestamp, NodeId, u32), f32>;

/// Logits, with the id of the weights and the graph that they are right for.
#[derive(Default)]
pub struct LogitCache(Mutex<Option<(u64, Version, Logits)>>);

fn key(link: &Link) -> (Timestamp, NodeId, u32) {
    (link.ts, link.src, link.sample_row().tie)
}

impl LogitCache {
    /// The logit of each of `links`, where it is known.
    pub fn get(&self, weights: u64, graph: &Snapshot, links: &[Link]) -> Vec<Option<f32>> {
        let logits = self.valid_for(weights, graph);
        Vec::from_iter(links.iter().map(|link| logits.get(&key(link)).copied()))
    }

    pub fn insert(&self, weights: u64, graph: &Snapshot, links: &[Link], new: Vec<f32>) {
        let mut logits = self.valid_for(weights, graph);
        if logits.len() < MAX_LOGITS {
            logits.extend(links.iter().map(key).zip(new));
        }
    }

    fn valid_for(&self, weights: u64, graph: &Snapshot) -> MappedMutexGuard<'_, Logits> {
        MutexGuard::map(self.0.lock(), |held| {
            let known = held.take().filter(|it| it.0 == weights && !it.2.is_empty());
            let logits = known.map_or_else(Logits::new, |(_, version, mut logits)| {
                if let Some(since) = graph.changed_since(version) {
                    logits.split_off(&(since, NodeId(0), 0));
                }
                logits
            });
            &mut held.insert((weights, graph.version(), logits)).2
        })
    }
}
