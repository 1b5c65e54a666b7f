//! Leaves a checkpoint of a model's memory for later processes, which then need not replay the graph.

use std::collections::HashMap;

use parking_lot::Mutex;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use tidegraph_core::Timestamp;
use tidegraph_learning::architecture::StateCache;
use tidegraph_storage::{Snapshot, Version};

use crate::memory_cache::{ReplayKey, State};
use crate::replay_start::ReplayStart;

/// The checkpoint is replaced once that saves replaying this many edges, and one for each node that
/// must be written.
const MIN_EDGES_TO_WRITE: u64 = 4096;

/// A memory as it is stored, with a row for each node.
#[derive(Default)]
pub struct NodeRows {
    /// The node, the time of its last message, and a number whose meaning is the model's own.
    pub messages: Vec<[i64; 3]>,
    /// The nodes' states, one after the other.
    pub states: Vec<f32>,
}

/// A memory that can be stored.
pub trait StoredMemory {
    /// The key of the [`CacheKey`] in the file's metadata. Another layout must take another key.
    const METADATA_KEY: &str;

    /// How many nodes have a state.
    fn nodes(&self) -> usize;

    fn to_rows(&self) -> NodeRows;
}

/// What a stored checkpoint is right for.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct CacheKey {
    version: Version,
    start: Timestamp,
    end: Timestamp,
    steps: u64,
}

impl CacheKey {
    /// The same for `graph`, if the checkpoint still holds there.
    fn revalidate(self, graph: &Snapshot, replay: ReplayKey) -> Option<Self> {
        let is_valid = (graph.changed_since(self.version)).is_none_or(|since| self.end <= since);
        let version = graph.version();
        (is_valid && self.start == replay.start).then_some(Self { version, ..self })
    }
}

/// Reads and writes the one checkpoint of a stored model.
pub struct StoredCheckpoint {
    cache: Box<dyn StateCache>,
    origin: ReplayStart,
    /// The fewest edges in a step of the memory.
    edges_per_step: u64,
    /// What the cache holds, as far as this process knows.
    key: Mutex<Option<CacheKey>>,
}

impl StoredCheckpoint {
    pub fn new(cache: Box<dyn StateCache>, origin: &ReplayStart, edges_per_step: usize) -> Self {
        Self {
            cache,
            origin: origin.clone(),
            edges_per_step: edges_per_step as u64,
            key: Mutex::default(),
        }
    }

    /// The stored checkpoint, if there is one that holds for `graph`.
    pub fn fetch<M: StoredMemory>(
        &self,
        graph: &Snapshot,
        replay: ReplayKey,
        from_rows: impl FnOnce(NodeRows) -> M,
    ) -> Option<State<M>> {
        if replay.start != self.origin.latest_start(graph) {
            return None;
        }
        let file = self.cache.fetch()?;
        let (_, header) = SafeTensors::read_metadata(&file).ok()?;
        let key = header.metadata().as_ref()?.get(M::METADATA_KEY)?;
        let key = (serde_json::from_str::<CacheKey>(key).ok()?).revalidate(graph, replay)?;
        let file = SafeTensors::deserialize(&file).ok()?;
        let memory = from_rows(NodeRows {
            messages: bytemuck::pod_collect_to_vec(file.tensor("messages").ok()?.data()),
            states: bytemuck::pod_collect_to_vec(file.tensor("states").ok()?.data()),
        });
        *self.key.lock() = Some(key);
        let CacheKey { end, steps, .. } = key;
        Some(State { memory, end, steps })
    }

    /// Stores `state`, which is right for `version` of `graph`, if it is far ahead of the stored one.
    /// A replay of the time before the training range is never stored, as it would displace that.
    pub fn offer<M: StoredMemory>(
        &self,
        graph: &Snapshot,
        replay: ReplayKey,
        (version, state): (Version, &State<M>),
    ) {
        let mut key = self.key.lock();
        let valid = key.and_then(|key| key.revalidate(graph, replay));
        let steps = state.steps.saturating_sub(valid.map_or(0, |key| key.steps));
        let least = MIN_EDGES_TO_WRITE.max(state.memory.nodes() as u64);
        if steps * self.edges_per_step < least || replay.start != self.origin.latest_start(graph) {
            *key = valid.or(*key);
            return;
        }
        let new = key.insert(CacheKey {
            version,
            start: replay.start,
            end: state.end,
            steps: state.steps,
        });
        if let Some(file) = serialize(new, &state.memory) {
            self.cache.put(&file);
        }
    }
}

fn serialize<M: StoredMemory>(key: &CacheKey, memory: &M) -> Option<Vec<u8>> {
    let NodeRows { messages, states } = memory.to_rows();
    let (nodes, dim) = (messages.len(), states.len().checked_div(messages.len())?);
    let messages = TensorView::new(Dtype::I64, vec![nodes, 3], bytemuck::cast_slice(&messages));
    let states = TensorView::new(Dtype::F32, vec![nodes, dim], bytemuck::cast_slice(&states));
    let tensors = [("messages", messages.ok()?), ("states", states.ok()?)];
    let metadata = HashMap::from([(M::METADATA_KEY.to_owned(), serde_json::to_string(key).ok()?)]);
    safetensors::serialize(tensors, Some(metadata)).ok()
}
