//! Scores with TGN: replays memory up to each query's time, from the nearest checkpoint.

use std::sync::Arc;

use tch::Tensor;
use tidegraph_storage::{Snapshot, TimeRange, Timestamp};

use super::Tgn;
use super::checkpoints::{Replay, State};
use crate::Result;
use crate::networks::pieces::{self, Query};
use crate::nn::{Lanes, Pass, Weights, download};

/// Makes the answers from the pairs of a piece.
type Finish<'a> = &'a (dyn Fn(&Pass, Tensor) -> Tensor + Sync);

impl Tgn {
    /// What `finish` makes of each link's pair.
    pub(super) fn infer(
        &self,
        weights: &Weights,
        graph: &Snapshot,
        queries: &[Query],
        finish: Finish,
    ) -> Result<Vec<f32>> {
        let origin = &self.fitted.origin;
        let first = (graph.first_and_last(TimeRange::ALL)).map_or(origin.start, |ends| ends.0);
        let before_training = match origin.is_in(graph) {
            true => queries.partition_point(|(link, _)| link.ts < origin.start),
            false => queries.len(),
        };
        let (early, late) = queries.split_at(before_training);
        let answers = weights.infer(|lanes| -> Result<_> {
            let mut answers = Vec::new();
            for (start, queries) in [(first, early), (origin.start, late)] {
                let replay = Replay {
                    weights: weights.id(),
                    start,
                };
                self.replay(lanes, graph, replay, queries, finish, &mut answers)?;
            }
            Ok(answers)
        })?;
        pieces::in_order(queries, answers)
    }

    /// Answers `queries`, whose memory starts at one time, block by block.
    fn replay(
        &self,
        lanes: &mut Lanes,
        graph: &Snapshot,
        replay: Replay,
        mut queries: &[Query],
        finish: Finish,
        answers: &mut Vec<Result<Vec<f32>>>,
    ) -> Result<()> {
        let horizon = |query: &Query| self.setup.horizon(query.0.ts);
        while let Some(next) = queries.first() {
            let (state, change) = self.state_at(lanes, graph, replay, horizon(next))?;
            let sharing =
                queries.partition_point(|query| change.is_none_or(|end| horizon(query) < end));
            let due;
            (due, queries) = queries.split_at(sharing);
            let pieces = pieces::cut(due, self.piece_size(lanes.device()), lanes.width());
            answers.extend(lanes.map(pieces, |pass, queries| {
                let piece = self.assemble(graph, queries.iter().map(|query| query.0), &state.slots);
                let features = self.fitted.features.read(graph, piece.edges())?;
                let memories = state.memories.read(pass, &piece.slots, self.options.dim);
                let pairs = self.forward(pass, &piece, &memories, &features);
                Ok(download(&finish(pass, pairs)))
            }));
        }
        Ok(())
    }

    /// The memory that a history which stops at `horizon` sees, and the time when it next changes.
    fn state_at(
        &self,
        lanes: &mut Lanes,
        graph: &Snapshot,
        replay: Replay,
        horizon: Timestamp,
    ) -> Result<(Arc<State>, Option<Timestamp>)> {
        let mut state = self.checkpoints.nearest(graph, replay, horizon);
        let mut blocks = self.blocks(graph, state.end).peekable();
        while let Some(block) = blocks.next_if(|block| block.end <= horizon) {
            self.checkpoints.release(&state);
            // This copies the memories only if they are a milestone or another query reads them.
            let State {
                slots,
                memories,
                end,
                blocks,
            } = Arc::make_mut(&mut state);
            let update = slots.advance(graph, block);
            let edges = update.messages.iter().map(|message| message.edge);
            self.remember(
                lanes,
                memories,
                &update,
                &self.fitted.features.read(graph, edges)?,
            );
            (*end, *blocks) = (block.end, *blocks + 1);
            (self.checkpoints).keep(graph, replay, &state, self.options.dim);
        }
        Ok((state, blocks.next().map(|block| block.end)))
    }
}
