//! TGN's memory: which node has which row, and how a block of edges changes the rows.
//!
//! A node gets a row when a block first touches it, so idle nodes cost nothing.

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tch::{Device, Kind, Tensor};
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_learning::inputs::FeatureTable;
use tidegraph_learning::nn::{Linear, ParamSpec};
use tidegraph_storage::{BatchRange, EdgeId, NodeId, Snapshot};

use super::{Tgn, TgnOptions};
use crate::micro_batches::cut;
use crate::nn::{ForwardPass, HostArray, Module, Workers, download, micro_batch_size};
use crate::state_cache::{NodeRows, StoredMemory};
use crate::time_encoder::Role;

/// The slot of every node that no block has touched. Its memory stays zero.
const UNTOUCHED: i64 = 0;

/// Where the memories lie, and when each last changed.
#[derive(Clone)]
pub struct MemoryIndex {
    start: Timestamp,
    touched: HashMap<NodeId, (i64, Timestamp)>,
}

/// What one node learns from a block: its last edge in it.
#[derive(Clone, Copy)]
pub struct Message {
    pub own: i64,
    other: i64,
    /// The seconds since the node's previous update.
    delta: f64,
    role: Role,
    pub edge: EdgeId,
}

/// The messages of one block.
pub struct MemoryUpdate {
    pub messages: Vec<Message>,
    /// The number of slots after it.
    slots: usize,
}

impl MemoryIndex {
    /// The slots of a memory that starts at `start`.
    pub fn new(start: Timestamp) -> Self {
        let touched = HashMap::default();
        Self { start, touched }
    }

    pub fn len(&self) -> usize {
        self.touched.len() + 1
    }

    pub fn slot(&self, node: NodeId) -> i64 {
        self.touched.get(&node).map_or(UNTOUCHED, |(slot, _)| *slot)
    }

    /// Passes the edges of `block`, and returns what they do to the memories.
    pub fn advance(&mut self, graph: &Snapshot, block: TimeRange) -> MemoryUpdate {
        let (mut seen, mut messages) = (HashSet::default(), Vec::new());
        for edge in Vec::from_iter(graph.edges(block)).iter().rev() {
            for node in [edge.src, edge.dst]
                .into_iter()
                .filter(|node| seen.insert(*node))
            {
                // A slot given out in this block still holds zeros, as an untouched node's does.
                let other = self.slot(edge.other_end(node));
                let unused = (self.len() as i64, self.start);
                let (own, updated) = self.touched.entry(node).or_insert(unused);
                messages.push(Message {
                    own: *own,
                    other,
                    delta: (edge.ts - std::mem::replace(updated, edge.ts)).seconds(),
                    role: Role::of(edge, node),
                    edge: edge.id,
                });
            }
        }
        let slots = self.len();
        MemoryUpdate { messages, slots }
    }
}

/// The memories, a row of f32 for each slot. The lock makes the tensor `Sync`.
#[derive(Default)]
pub struct Memories(Mutex<Option<Tensor>>);

impl Memories {
    /// The tensor itself, with at least this many rows.
    fn with_rows(&self, rows: usize, dim: usize, device: Device) -> Tensor {
        let mut held = self.0.lock();
        let options = (Kind::Float, device);
        let table = held.get_or_insert_with(|| Tensor::zeros([1, dim as i64], options));
        let (present, rows) = (table.size()[0], rows as i64);
        if present < rows {
            *table = table.constant_pad_nd([0, 0, 0, rows + rows / 4 - present]);
        }
        table.shallow_clone()
    }

    /// A copy of the rows in `slots`.
    pub fn read(&self, pass: &ForwardPass, slots: &[i64], dim: usize) -> Tensor {
        let [slots] = pass.upload([HostArray::vector(slots)]);
        self.with_rows(1, dim, pass.device())
            .index_select(0, &slots)
    }
}

impl Clone for Memories {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.0.lock().as_ref().map(Tensor::copy)))
    }
}

/// All that TGN remembers at one time.
pub type Memory = (MemoryIndex, Memories);

/// A node's row is stored at the place of its slot, less one.
impl StoredMemory for Memory {
    const METADATA_KEY: &str = "tgn-1";

    fn nodes(&self) -> usize {
        self.0.touched.len()
    }

    fn to_rows(&self) -> NodeRows {
        let mut messages = vec![[0; 3]; self.nodes()];
        for (node, (slot, updated)) in &self.0.touched {
            messages[*slot as usize - 1] = [node.0.into(), updated.0, *slot];
        }
        let table = self.1.0.lock();
        let touched = |table: &Tensor| download(&table.narrow(0, 1, self.nodes() as i64));
        let states = table.as_ref().map_or_else(Vec::new, touched);
        NodeRows { messages, states }
    }
}

/// The memory that [`to_rows`](StoredMemory::to_rows) gave, which started at `start`.
pub fn memory_from_rows(rows: NodeRows, start: Timestamp, device: Device) -> Memory {
    let entry = |&[node, ts, slot]: &[i64; 3]| (NodeId(node as u32), (slot, Timestamp(ts)));
    let touched = rows.messages.iter().map(entry).collect();
    let states = Tensor::from_slice(&rows.states).view([rows.messages.len() as i64, -1]);
    let table = states.to_device(device).constant_pad_nd([0, 0, 1, 0]);
    let memories = Memories(Mutex::new(Some(table)));
    (MemoryIndex { start, touched }, memories)
}

/// A GRU cell with its gates in PyTorch's order: reset, update, new.
pub struct Gru {
    input: Linear,
    state: Linear,
}

impl Gru {
    pub fn new(params: &mut ParamSpec, options: &TgnOptions, features: usize) -> Self {
        let (dim, message) = (options.dim, 2 * options.dim + options.time_dim + features);
        Self {
            input: Linear::with_fan_in(params, "gru.input", message, 3 * dim, dim),
            state: Linear::new(params, "gru.state", dim, 3 * dim),
        }
    }

    fn forward(&self, pass: &ForwardPass, message: &Tensor, memory: &Tensor) -> Tensor {
        let input = self.input.forward(pass, message).chunk(3, 1);
        let state = self.state.forward(pass, memory).chunk(3, 1);
        let reset = (&input[0] + &state[0]).sigmoid();
        let update = (&input[1] + &state[1]).sigmoid();
        // tanh, through the sigmoid, whose kernel is several times as fast.
        let new = (input[2].addcmul(&reset, &state[2]) * 2.0)
            .to_kind(Kind::Float)
            .sigmoid();
        (new * 2.0 - 1.0).lerp_tensor(memory, &update.to_kind(Kind::Float))
    }
}

impl Tgn {
    /// The full blocks from `start` on. Without memory there are none.
    pub(super) fn blocks<'a>(
        &self,
        graph: &'a Snapshot,
        start: Timestamp,
    ) -> impl Iterator<Item = TimeRange> + use<'a> {
        let (size, has_memory) = (self.context.batch_size, self.gru.is_some());
        let is_block = move |batch: &BatchRange| has_memory && batch.len >= size as u64;
        let batches = graph.batches(TimeRange::since(start), size);
        batches.take_while(is_block).map(|batch| batch.range)
    }

    /// Applies `update`. Returns the new memories in the order of its messages, a tensor for each
    /// piece, through which a gradient can flow back into the GRU.
    pub(super) fn update_memory(
        &self,
        workers: &mut Workers,
        memories: &Memories,
        update: &MemoryUpdate,
        features: &FeatureTable,
    ) -> Vec<Tensor> {
        let Some(gru) = &self.gru else {
            return Vec::new();
        };
        let (dim, device) = (self.options.dim, workers.device());
        let mut table = memories.with_rows(update.slots, dim, device);
        let micro_batches = cut(
            &update.messages,
            micro_batch_size(device, 512),
            workers.width(),
        );
        let micro_batches = micro_batches.map(|messages| (messages, table.shallow_clone()));
        let results = workers.map(micro_batches, |pass, (messages, table)| {
            let edges = Vec::from_iter(messages.iter().map(|message| Some(message.edge)));
            let roles = Vec::from_iter(messages.iter().map(|message| message.role));
            let [own, other, deltas, features] = pass.upload([
                HostArray::vector(&Vec::from_iter(messages.iter().map(|message| message.own))),
                HostArray::vector(&Vec::from_iter(
                    messages.iter().map(|message| message.other),
                )),
                HostArray::vector(&Vec::from_iter(
                    messages.iter().map(|message| message.delta),
                )),
                HostArray::shaped(&features.gather(&edges), &[edges.len(), features.width()]),
            ]);
            let [memory, other] = [&own, &other].map(|slots| table.index_select(0, slots));
            let message = [
                &memory,
                &other,
                &self.time.forward(pass, &deltas, &roles),
                &features,
            ];
            let message = Tensor::cat(&message.map(|part| part.to_kind(pass.kind())), 1);
            (own, gru.forward(pass, &message, &memory))
        });
        // Written only now, as every input is from before the block.
        for (slots, new) in &results {
            let _ = table.index_copy_(0, slots, &new.detach());
        }
        results.into_iter().map(|(_, new)| new).collect()
    }
}
