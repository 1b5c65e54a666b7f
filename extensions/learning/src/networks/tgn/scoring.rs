//! Scores with TGN: replays memory up to each query's time, from the nearest checkpoint.

use std::sync::Arc;

use tidegraph_core::{Monitor, Timestamp};
use tidegraph_storage::Snapshot;

use super::Tgn;
use super::memory::{Memories, Slots};
use crate::Result;
use crate::link_model::{Head, Link};
use crate::networks::checkpoints::{Footprint, Replay, State};
use crate::networks::pieces::{self, Query};
use crate::nn::{Lanes, Pass, Weights, download};

/// A step is a block.
type Memory = State<(Slots, Memories)>;

impl Tgn {
    pub(super) fn infer(
        &self,
        weights: &Weights,
        graph: &Snapshot,
        links: &[Link],
        head: Head,
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        let queries = pieces::queries(links.iter().copied());
        let cutoff = |query: &Query| self.setup.cutoff(graph, query.0.ts);
        let answers = weights.infer(|lanes| -> Result<_> {
            let mut answers = Vec::new();
            for (replay, mut rest) in self.fitted.origin.replays(graph, weights, &queries) {
                while let Some(next) = rest.first() {
                    let (state, change) =
                        self.state_at(lanes, graph, replay, cutoff(next), monitor)?;
                    let is_due = |query: &Query| change.is_none_or(|end| cutoff(query) < end);
                    let due;
                    (due, rest) = rest.split_at(rest.partition_point(is_due));
                    let pieces = pieces::cut(due, self.piece_size(lanes.device()), lanes.width());
                    let answer = |pass: &Pass, due| self.answer(pass, graph, &state, due, head);
                    answers.extend(lanes.map(pieces, answer));
                }
            }
            Ok(answers)
        })?;
        pieces::in_order(&queries, answers)
    }

    fn answer(
        &self,
        pass: &Pass,
        graph: &Snapshot,
        state: &Memory,
        queries: &[Query],
        head: Head,
    ) -> Result<Vec<f32>> {
        let ((slots, memories), links) = (&state.memory, || queries.iter().map(|query| query.0));
        let piece = self.assemble(graph, links(), slots);
        let features = self.fitted.features.read(graph, piece.edges())?;
        let memories = memories.read(pass, &piece.slots, self.options.dim);
        let pairs = self.forward(pass, &piece, &memories, &features);
        let inputs = self.heads.read(graph, links())?;
        Ok(download(&self.heads.outputs(pass, &pairs, &inputs, head)))
    }

    /// The memory that a history which stops at `cutoff` sees, and the time when it next changes.
    fn state_at(
        &self,
        lanes: &mut Lanes,
        graph: &Snapshot,
        replay: Replay,
        cutoff: Timestamp,
        monitor: &Monitor,
    ) -> Result<(Arc<Memory>, Option<Timestamp>)> {
        let nearest = self.checkpoints.nearest(graph, replay, cutoff);
        let mut state = nearest.unwrap_or_else(|| {
            Arc::new(State {
                memory: (Slots::new(replay.start), Memories::default()),
                end: replay.start,
                steps: 0,
            })
        });
        let mut blocks = self.blocks(graph, state.end).peekable();
        while let Some(block) = blocks.next_if(|block| block.end <= cutoff) {
            replay.report(graph, block.start, cutoff, monitor)?;
            self.checkpoints.release(&state);
            // This copies the memories only if they are a milestone or another query reads them.
            let State { memory, end, steps } = Arc::make_mut(&mut state);
            let (slots, memories) = memory;
            let update = slots.advance(graph, block);
            let edges = update.messages.iter().map(|message| message.edge);
            let features = self.fitted.features.read(graph, edges)?;
            self.remember(lanes, memories, &update, &features);
            (*end, *steps) = (block.end, *steps + 1);
            let whole = slots.len() * self.options.dim * size_of::<f32>();
            let per_step = whole;
            (self.checkpoints).keep(graph, replay, &state, Footprint { whole, per_step });
        }
        Ok((state, blocks.next().map(|block| block.end)))
    }
}
