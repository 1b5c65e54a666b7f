//! States of a model's memory under fixed weights, kept so that a score need not replay every edge.

use std::sync::Arc;

use parking_lot::Mutex;
use tidegraph_core::{Monitor, TimeRange, Timestamp};
use tidegraph_learning::Result;
use tidegraph_storage::{Snapshot, Version};

/// The bytes that a model's checkpoints may take, unless the two last used need more.
const MAX_BYTES: usize = 256 << 20;
/// The most checkpoints, however small.
const MAX_STATES: usize = 64;
/// A replay that changes its memory in place leaves a milestone behind every this many steps.
const MILESTONE_STEPS: u64 = 16;

/// What a sequence of states is computed from, beside the edges.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ReplayKey {
    /// The id of the weights.
    pub weights: u64,
    /// When the memory starts.
    pub start: Timestamp,
}

impl ReplayKey {
    /// Stops if the work was cancelled, and says how far it is if `goal` is still a long way off.
    pub fn report(
        self,
        graph: &Snapshot,
        reached: Timestamp,
        goal: Timestamp,
        monitor: &Monitor,
    ) -> Result<()> {
        const MIN_EDGES_TO_REPORT: u64 = 50_000;
        let [done, total] = [reached, goal].map(|end| graph.count(TimeRange::new(self.start, end)));
        if total > done + MIN_EDGES_TO_REPORT {
            monitor.progress("replaying the model's memory", done, Some(total));
        }
        Ok(monitor.check()?)
    }
}

/// The memory after some steps.
#[derive(Clone)]
pub struct State<M> {
    pub memory: M,
    /// It has seen the edges before this time.
    pub end: Timestamp,
    /// How many steps of equal cost those made.
    pub steps: u64,
}

/// The bytes of a state.
#[derive(Clone, Copy)]
pub struct Footprint {
    pub whole: usize,
    /// The most that one step adds, where a state shares the rest with those before it.
    pub per_step: usize,
}

struct CachedState<M> {
    replay: ReplayKey,
    /// The graph that it is known to be right for.
    version: Version,
    state: Arc<State<M>>,
    bytes: Footprint,
}

/// Checkpoints, the last used at the end. The lock is never held during a replay.
pub struct MemoryCache<M>(Mutex<Vec<CachedState<M>>>);

impl<M> Default for MemoryCache<M> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<M> MemoryCache<M> {
    /// The latest state that has seen no edge at or after `cutoff`. Drops every checkpoint of
    /// other weights, and those that a change to the graph has made wrong.
    pub fn nearest(
        &self,
        graph: &Snapshot,
        replay: ReplayKey,
        cutoff: Timestamp,
    ) -> Option<Arc<State<M>>> {
        let mut states = self.0.lock();
        let mut change = (graph.version(), None);
        states.retain_mut(|cached| {
            let version = std::mem::replace(&mut cached.version, graph.version());
            if version != change.0 {
                change = (version, graph.changed_since(version));
            }
            let is_valid = change.1.is_none_or(|since| cached.state.end <= since);
            is_valid && cached.replay.weights == replay.weights
        });
        let usable = |i: &usize| states[*i].replay == replay && states[*i].state.end <= cutoff;
        let best = (0..states.len()).filter(usable);
        let best = best.max_by_key(|i| states[*i].state.end)?;
        let state = states[best].state.clone();
        states[best..].rotate_left(1);
        Some(state)
    }

    /// The latest state that is at least `lag` steps behind the furthest, and its graph.
    pub fn lagging(&self, replay: ReplayKey, lag: u64) -> Option<(Version, Arc<State<M>>)> {
        let states = self.0.lock();
        let own = || states.iter().filter(|one| one.replay == replay);
        let furthest = own().map(|one| one.state.steps).max()?;
        let behind = own().filter(|one| one.state.steps + lag <= furthest);
        let latest = behind.max_by_key(|one| one.state.steps)?;
        Some((latest.version, latest.state.clone()))
    }

    /// Gives up `state`, so that a replay can change it in place, unless it is a milestone and
    /// there is room for a copy.
    pub fn release(&self, state: &Arc<State<M>>) {
        self.0.lock().retain(|cached| {
            let is_milestone = cached.state.steps.is_multiple_of(MILESTONE_STEPS);
            !Arc::ptr_eq(&cached.state, state)
                || (is_milestone && cached.bytes.whole <= MAX_BYTES / 2)
        });
    }

    /// Keeps `state`. Those that go to make room leave the rest densest near the newest edge, where
    /// late edges arrive.
    pub fn insert(
        &self,
        graph: &Snapshot,
        replay: ReplayKey,
        state: &Arc<State<M>>,
        bytes: Footprint,
    ) {
        let mut states = self.0.lock();
        states.push(CachedState {
            replay,
            version: graph.version(),
            state: state.clone(),
            bytes,
        });
        while states.len() > 2 {
            let costs = Vec::from_iter((0..states.len()).map(|index| replay_cost(&states, index)));
            let bytes = states.iter().zip(&costs).map(|(one, steps)| {
                let Footprint { whole, per_step } = one.bytes;
                whole.min(per_step.saturating_mul(*steps as usize))
            });
            if states.len() <= MAX_STATES && bytes.sum::<usize>() <= MAX_BYTES {
                break;
            }
            let furthest = states.iter().map(|one| one.state.steps).fold(0, u64::max);
            let value = |index: usize| {
                costs[index] as f64 / ((furthest - states[index].state.steps + 1) as f64).sqrt()
            };
            let victim = (0..states.len() - 2).min_by(|a, b| value(*a).total_cmp(&value(*b)));
            states.remove(victim.unwrap_or(0));
        }
    }
}

/// How many steps it would take to compute a checkpoint again from the others.
fn replay_cost<M>(states: &[CachedState<M>], index: usize) -> u64 {
    let own = &states[index];
    let others =
        (states.iter().enumerate()).filter(|(i, other)| *i != index && other.replay == own.replay);
    let distances = others.filter_map(|(_, other)| own.state.steps.checked_sub(other.state.steps));
    distances.min().unwrap_or(own.state.steps)
}
