//! Leaves a checkpoint of the states for later processes, which then need not replay the stream.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use tidegraph_core::Timestamp;
use tidegraph_storage::{NodeId, Snapshot, Version};

use super::states::{States, Viewer};
use crate::link_model::StateCache;
use crate::networks::checkpoints::{Checkpoints, Replay, State};

/// The key of the [`Mark`] in the file's metadata. Another layout must take another key.
const KEY: &str = "tdgnn-1";
/// The checkpoint stays this many messages behind the newest, so that a late row does not void it.
const LAG: u64 = 1024;
/// It is replaced once that saves this many messages, and one for each viewer that must be written.
const WORTH_WRITING: u64 = 4096;

/// What a shelved checkpoint is right for.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Mark {
    version: Version,
    start: Timestamp,
    end: Timestamp,
    steps: u64,
}

impl Mark {
    /// The same for `graph`, if the checkpoint still holds there.
    fn renewed(self, graph: &Snapshot, replay: Replay) -> Option<Self> {
        let is_right = (graph.changed_since(self.version)).is_none_or(|since| self.end <= since);
        let version = graph.version();
        (is_right && self.start == replay.start).then_some(Self { version, ..self })
    }
}

pub struct Shelving {
    shelf: Box<dyn StateCache>,
    /// What lies on the shelf, as far as this process knows.
    mark: Mutex<Option<Mark>>,
    dim: usize,
}

impl Shelving {
    pub fn new(shelf: Box<dyn StateCache>, dim: usize) -> Self {
        let mark = Mutex::default();
        Self { shelf, mark, dim }
    }

    /// The shelved checkpoint, if there is one that holds for `graph`.
    pub fn fetch(&self, graph: &Snapshot, replay: Replay) -> Option<Arc<State<States>>> {
        let file = self.shelf.fetch()?;
        let (_, header) = SafeTensors::read_metadata(&file).ok()?;
        let mark: Mark = serde_json::from_str(header.metadata().as_ref()?.get(KEY)?).ok()?;
        let (mark, file) = (
            mark.renewed(graph, replay)?,
            SafeTensors::deserialize(&file).ok()?,
        );
        let messages: Vec<[i64; 3]> =
            bytemuck::pod_collect_to_vec(file.tensor("messages").ok()?.data());
        let states = file.tensor("states").ok()?;
        let states = states.data().chunks(self.dim * size_of::<f32>());
        let mut memory = States::default();
        for ([node, ts, tie], state) in messages.into_iter().zip(states) {
            let viewer = Viewer {
                message: (Timestamp(ts), tie as u32),
                state: bytemuck::pod_collect_to_vec(state),
            };
            memory.set(NodeId(node as u32), Arc::new(viewer));
        }
        memory.settle();
        *self.mark.lock() = Some(mark);
        let Mark { end, steps, .. } = mark;
        Some(Arc::new(State { memory, end, steps }))
    }

    /// Shelves one of `checkpoints`, if that is far ahead of what lies there.
    pub fn update(&self, graph: &Snapshot, replay: Replay, checkpoints: &Checkpoints<States>) {
        let Some((version, state)) = checkpoints.lagging(replay, LAG) else {
            return;
        };
        let mut mark = self.mark.lock();
        *mark = mark.and_then(|mark| mark.renewed(graph, replay));
        let gain = state
            .steps
            .saturating_sub(mark.map_or(0, |mark| mark.steps));
        if gain >= WORTH_WRITING.max(state.memory.len() as u64) {
            let new = mark.insert(Mark {
                version,
                start: replay.start,
                end: state.end,
                steps: state.steps,
            });
            if let Some(file) = self.file(new, &state.memory) {
                self.shelf.put(&file);
            }
        }
    }

    fn file(&self, mark: &Mark, memory: &States) -> Option<Vec<u8>> {
        let (mut messages, mut states) = (Vec::new(), Vec::<f32>::new());
        for (node, Viewer { message, state }) in memory.viewers() {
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
        let metadata = HashMap::from([(KEY.to_owned(), serde_json::to_string(mark).ok()?)]);
        safetensors::serialize(tensors, Some(metadata)).ok()
    }
}
