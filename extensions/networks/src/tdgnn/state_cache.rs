//! Leaves a checkpoint of the states for later processes, which then need not replay the stream.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use tidegraph_core::Timestamp;
use tidegraph_learning::architecture::StateCache;
use tidegraph_storage::{NodeId, Snapshot, Version};

use super::states::{NodeState, NodeStates};
use crate::memory_cache::{MemoryCache, ReplayKey, State};

/// The key of the [`CacheKey`] in the file's metadata. Another layout must take another key.
const METADATA_KEY: &str = "tdgnn-1";
/// The checkpoint stays this many messages behind the newest, so that a late row does not void it.
const LAG: u64 = 1024;
/// It is replaced once that saves this many messages, and one for each viewer that must be written.
const MIN_MESSAGES_TO_WRITE: u64 = 4096;

/// What a shelved checkpoint is right for.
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

pub struct StateCacheWriter {
    cache: Box<dyn StateCache>,
    /// What lies on the shelf, as far as this process knows.
    key: Mutex<Option<CacheKey>>,
    dim: usize,
}

impl StateCacheWriter {
    pub fn new(cache: Box<dyn StateCache>, dim: usize) -> Self {
        let key = Mutex::default();
        Self { cache, key, dim }
    }

    /// The shelved checkpoint, if there is one that holds for `graph`.
    pub fn fetch(&self, graph: &Snapshot, replay: ReplayKey) -> Option<Arc<State<NodeStates>>> {
        let file = self.cache.fetch()?;
        let (_, header) = SafeTensors::read_metadata(&file).ok()?;
        let key: CacheKey =
            serde_json::from_str(header.metadata().as_ref()?.get(METADATA_KEY)?).ok()?;
        let (key, file) = (
            key.revalidate(graph, replay)?,
            SafeTensors::deserialize(&file).ok()?,
        );
        let messages: Vec<[i64; 3]> =
            bytemuck::pod_collect_to_vec(file.tensor("messages").ok()?.data());
        let states = file.tensor("states").ok()?;
        let states = states.data().chunks(self.dim * size_of::<f32>());
        let mut memory = NodeStates::default();
        for ([node, ts, tie], state) in messages.into_iter().zip(states) {
            let node_state = NodeState {
                message: (Timestamp(ts), tie as u32),
                state: bytemuck::pod_collect_to_vec(state),
            };
            memory.set(NodeId(node as u32), Arc::new(node_state));
        }
        memory.end_timestamp();
        *self.key.lock() = Some(key);
        let CacheKey { end, steps, .. } = key;
        Some(Arc::new(State { memory, end, steps }))
    }

    /// Shelves one of `memory_cache`, if that is far ahead of what lies there.
    pub fn update(
        &self,
        graph: &Snapshot,
        replay: ReplayKey,
        memory_cache: &MemoryCache<NodeStates>,
    ) {
        let Some((version, state)) = memory_cache.lagging(replay, LAG) else {
            return;
        };
        let mut key = self.key.lock();
        *key = key.and_then(|key| key.revalidate(graph, replay));
        let gain = state.steps.saturating_sub(key.map_or(0, |key| key.steps));
        if gain >= MIN_MESSAGES_TO_WRITE.max(state.memory.len() as u64) {
            let new = key.insert(CacheKey {
                version,
                start: replay.start,
                end: state.end,
                steps: state.steps,
            });
            if let Some(file) = self.file(new, &state.memory) {
                self.cache.put(&file);
            }
        }
    }

    fn file(&self, key: &CacheKey, memory: &NodeStates) -> Option<Vec<u8>> {
        let (mut messages, mut states) = (Vec::new(), Vec::<f32>::new());
        for (node, NodeState { message, state }) in memory.node_states() {
            messages.push([node.0.into(), message.0.0, i64::from(message.1)]);
            states.extend(state);
        }
        let view =
            |kind, width, bytes| TensorView::new(kind, vec![memory.len(), width], bytes).ok();
        let tensors = [
            (
                "messages",
                view(Dtype::I64, 3, bytemuck::cast_slice(&messages))?,
            ),
            (
                "states",
                view(Dtype::F32, self.dim, bytemuck::cast_slice(&states))?,
            ),
        ];
        let metadata = HashMap::from([(METADATA_KEY.to_owned(), serde_json::to_string(key).ok()?)]);
        safetensors::serialize(tensors, Some(metadata)).ok()
    }
}
