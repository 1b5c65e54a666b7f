//! Scores with TGN: replays memory up to each query's time, from the nearest checkpoint.

use std::sync::Arc;

use tch::Device;
use tidegraph_core::{Monitor, Timestamp};
use tidegraph_learning::architecture::Output;
use tidegraph_learning::{Link, Result};
use tidegraph_storage::Snapshot;

use super::Tgn;
use super::memory::{Memories, Memory, MemoryIndex, memory_from_rows};
use crate::memory_cache::{Footprint, ReplayKey, State};
use crate::micro_batches;
use crate::micro_batches::Query;
use crate::nn::{DeviceWeights, ForwardPass, Workers, download};

/// A step is a block.
type MemoryState = State<Memory>;

impl Tgn {
    pub(super) fn infer(
        &self,
        weights: &DeviceWeights,
        graph: &Snapshot,
        links: &[Link],
        output: Output,
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        let queries = micro_batches::queries(links.iter().copied());
        let cutoff = |query: &Query| self.context.cutoff(graph, query.0.ts);
        let results = Workers::infer(weights, |workers| -> Result<_> {
            let mut results = Vec::new();
            for (replay, mut rest) in self.fitted.origin.replays(graph, weights, &queries) {
                if !rest.is_empty() {
                    self.fetch_stored(graph, replay, workers.device());
                }
                while let Some(next) = rest.first() {
                    let (state, change) =
                        self.state_at(workers, graph, replay, cutoff(next), monitor)?;
                    let is_due = |query: &Query| change.is_none_or(|end| cutoff(query) < end);
                    let due;
                    (due, rest) = rest.split_at(rest.partition_point(is_due));
                    let micro_batches = micro_batches::cut(
                        due,
                        self.micro_batch_size(workers.device()),
                        workers.width(),
                    );
                    let predict_micro_batch = |pass: &ForwardPass, due| {
                        self.predict_micro_batch(pass, graph, &state, due, output)
                    };
                    results.extend(workers.map(micro_batches, predict_micro_batch));
                }
            }
            Ok(results)
        })?;
        micro_batches::restore_order(&queries, results)
    }

    fn predict_micro_batch(
        &self,
        pass: &ForwardPass,
        graph: &Snapshot,
        state: &MemoryState,
        queries: &[Query],
        output: Output,
    ) -> Result<Vec<f32>> {
        let ((slots, memories), links) = (&state.memory, || queries.iter().map(|query| query.0));
        let micro_batch = self.assemble(graph, links(), slots)?;
        let features = self.fitted.features.read(graph, micro_batch.edges())?;
        let memories = memories.read(pass, &micro_batch.slots, self.options.dim);
        let pairs = self.forward(pass, &micro_batch, &memories, &features);
        let inputs = self.heads.read(graph, links())?;
        Ok(download(&self.heads.predict(pass, &pairs, &inputs, output)))
    }

    /// The memory that a history which stops at `cutoff` sees, and the time when it next changes.
    fn state_at(
        &self,
        workers: &mut Workers,
        graph: &Snapshot,
        replay: ReplayKey,
        cutoff: Timestamp,
        monitor: &Monitor,
    ) -> Result<(Arc<MemoryState>, Option<Timestamp>)> {
        let nearest = self.memory_cache.nearest(graph, replay, cutoff);
        let mut state = nearest.unwrap_or_else(|| {
            Arc::new(State {
                memory: (MemoryIndex::new(replay.start), Memories::default()),
                end: replay.start,
                steps: 0,
            })
        });
        // The stored checkpoint stays a block behind the newest, so that a late edge seldom voids it.
        let store = |state: &MemoryState| {
            if let Some(stored) = self.state_cache.get() {
                stored.offer(graph, replay, (graph.version(), state));
            }
        };
        let mut blocks = self.blocks(graph, state.end).peekable();
        while let Some(block) = blocks.next_if(|block| block.end <= cutoff) {
            replay.report(graph, block.start, cutoff, monitor)?;
            if blocks.peek().is_none() {
                store(&state);
            }
            self.memory_cache.release(&state);
            // This copies the memories only if they are a milestone or another query reads them.
            let State { memory, end, steps } = Arc::make_mut(&mut state);
            let (slots, memories) = memory;
            let update = slots.advance(graph, block);
            let edges = update.messages.iter().map(|message| message.edge);
            let features = self.fitted.features.read(graph, edges)?;
            self.update_memory(workers, memories, &update, &features);
            (*end, *steps) = (block.end, *steps + 1);
            self.insert(graph, replay, &state);
        }
        let change = blocks.next().map(|block| block.end);
        if change.is_some() {
            store(&state);
        }
        Ok((state, change))
    }

    fn insert(&self, graph: &Snapshot, replay: ReplayKey, state: &Arc<MemoryState>) {
        let whole = state.memory.0.len() * self.options.dim * size_of::<f32>();
        let per_step = whole;
        (self.memory_cache).insert(graph, replay, state, Footprint { whole, per_step });
    }

    /// Takes over the checkpoint that an earlier process left, unless this one has any of its own.
    fn fetch_stored(&self, graph: &Snapshot, replay: ReplayKey, device: Device) {
        let from_rows = |rows| memory_from_rows(rows, replay.start, device);
        if let Some(stored) = self.state_cache.get()
            && (self.memory_cache.nearest(graph, replay, Timestamp::MAX)).is_none()
            && let Some(state) = stored.fetch(graph, replay, from_rows)
        {
            self.insert(graph, replay, &Arc::new(state));
        }
    }
}
