//! States of TGN's memory under fixed weights, kept so that a score need not replay every block.

use std::sync::Arc;

use parking_lot::Mutex;
use tidegraph_storage::{Snapshot, Timestamp, Version};

use super::memory::{Memories, Slots};

/// The bytes that a model's checkpoints may take, unless the two last used need more.
const BUDGET: usize = 256 << 20;
/// The most checkpoints, however small.
const MOST: usize = 64;
/// A replay leaves a milestone behind every this many blocks.
const MILESTONE_BLOCKS: u64 = 16;

/// What a sequence of states is computed from, beside the edges.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Replay {
    /// The id of the weights.
    pub weights: u64,
    /// When the memory starts.
    pub start: Timestamp,
}

/// The memory after some blocks.
#[derive(Clone)]
pub struct State {
    pub slots: Slots,
    pub memories: Memories,
    /// It has seen the edges before this time.
    pub end: Timestamp,
    /// How many blocks those are.
    pub blocks: u64,
}

struct Checkpoint {
    replay: Replay,
    /// The graph that it is known to be right for.
    version: Version,
    state: Arc<State>,
    bytes: usize,
}

/// Checkpoints, the last used at the end. The lock is never held during a replay.
#[derive(Default)]
pub struct Checkpoints(Mutex<Vec<Checkpoint>>);

impl Checkpoints {
    /// The latest state that has seen no edge at or after `horizon`. Drops every checkpoint of
    /// other weights, and those that a change to the graph has made wrong.
    pub fn nearest(&self, graph: &Snapshot, replay: Replay, horizon: Timestamp) -> Arc<State> {
        let mut held = self.0.lock();
        let mut change = (graph.version(), None);
        held.retain_mut(|checkpoint| {
            let version = std::mem::replace(&mut checkpoint.version, graph.version());
            if version != change.0 {
                change = (version, graph.changed_since(version));
            }
            let is_right = change.1.is_none_or(|since| checkpoint.state.end <= since);
            is_right && checkpoint.replay.weights == replay.weights
        });
        let usable = |i: &usize| held[*i].replay == replay && held[*i].state.end <= horizon;
        match (0..held.len())
            .filter(usable)
            .max_by_key(|i| held[*i].state.end)
        {
            Some(best) => {
                let state = held[best].state.clone();
                held[best..].rotate_left(1);
                state
            }
            None => Arc::new(State {
                slots: Slots::new(replay.start),
                memories: Memories::default(),
                end: replay.start,
                blocks: 0,
            }),
        }
    }

    /// Gives up `state`, so that a replay can change it in place, unless it is a milestone and
    /// there is room for a copy.
    pub fn release(&self, state: &Arc<State>) {
        self.0.lock().retain(|checkpoint| {
            let is_milestone = checkpoint.state.blocks.is_multiple_of(MILESTONE_BLOCKS);
            !Arc::ptr_eq(&checkpoint.state, state)
                || (is_milestone && checkpoint.bytes <= BUDGET / 2)
        });
    }

    /// Keeps `state`, whose memories are `dim` wide.
    pub fn keep(&self, graph: &Snapshot, replay: Replay, state: &Arc<State>, dim: usize) {
        let mut held = self.0.lock();
        held.push(Checkpoint {
            replay,
            version: graph.version(),
            state: state.clone(),
            bytes: state.slots.len() * dim * size_of::<f32>(),
        });
        let bytes = |held: &[Checkpoint]| held.iter().map(|one| one.bytes).sum::<usize>();
        while held.len() > MOST || (held.len() > 2 && bytes(&held) > BUDGET) {
            let cheapest = (0..held.len() - 2).min_by_key(|place| replay_cost(&held, *place));
            held.remove(cheapest.unwrap_or(0));
        }
    }
}

/// How many blocks it would take to compute a checkpoint again from the others.
fn replay_cost(held: &[Checkpoint], place: usize) -> u64 {
    let own = &held[place];
    let others =
        (held.iter().enumerate()).filter(|(i, other)| *i != place && other.replay == own.replay);
    let distances =
        others.filter_map(|(_, other)| own.state.blocks.checked_sub(other.state.blocks));
    distances.min().unwrap_or(own.state.blocks)
}
