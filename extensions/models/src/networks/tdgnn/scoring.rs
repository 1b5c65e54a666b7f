//! Scores with TDGNN: finds the state that each message left, replaying from the nearest checkpoint.

use std::sync::Arc;

use tidegraph_storage::{Monitor, Snapshot, TimeRange, Timestamp};

use super::Tdgnn;
use super::messages::in_pieces;
use super::recurrence::Recurrence;
use super::states::{States, Viewer};
use crate::Result;
use crate::link_model::{Head, Link};
use crate::networks::checkpoints::{Replay, State};
use crate::networks::pieces::Query;
use crate::nn::{Host, Lanes, Weights, download, piece_size};

/// The rows between two checkpoints, and the most messages that are prepared at once.
const BLOCK: usize = 4096;

/// One call's walk over the messages.
struct Walk<'a> {
    model: &'a Tdgnn,
    graph: &'a Snapshot,
    monitor: &'a Monitor,
    recurrence: Recurrence,
    /// The state of each message that was asked for, in the caller's order.
    found: Vec<Option<Arc<Viewer>>>,
}

impl Tdgnn {
    pub(super) fn infer(
        &self,
        weights: &Weights,
        graph: &Snapshot,
        links: &[Link],
        head: Head,
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        let mut queries: Vec<Query> = links.iter().copied().zip(0..).collect();
        queries.sort_unstable_by_key(|(link, _)| (link.ts, link.own_row().edge));
        let mut walk = Walk {
            model: self,
            graph,
            monitor,
            recurrence: self.recurrence(weights),
            found: vec![None; links.len()],
        };
        weights.infer(|lanes| {
            let replays = self.origin.replays(graph, weights, &queries).into_iter();
            for (replay, queries) in replays.filter(|(_, queries)| !queries.is_empty()) {
                walk.answer(lanes, replay, queries)?;
            }
            let found = walk.found.iter().flatten();
            let states = Vec::from_iter(found.map(|viewer| &viewer.state[..]));
            if head == Head::Embedding {
                return Ok(states.concat());
            }
            let logits = lanes.map(in_pieces(&states, lanes.device()), |pass, states| {
                let shape = [states.len(), self.options.dim];
                let [states] = pass.upload([Host::shaped(&states.concat(), &shape)]);
                download(&self.decoders.logits(pass, &states))
            });
            Ok(logits.concat())
        })
    }
}

impl Walk<'_> {
    /// Finds the states of `queries`, which are in the graph's order.
    fn answer(&mut self, lanes: &mut Lanes, replay: Replay, queries: &[Query]) -> Result<()> {
        let (model, graph) = (self.model, self.graph);
        let open = self.not_at_hand(replay, queries);
        let Some(last) = open.last().map(|(link, _)| link.ts) else {
            return Ok(());
        };
        let mut open = &open[..];
        let mut state = Arc::new(State {
            memory: States::default(),
            end: replay.start,
            steps: 0,
        });
        while let Some((next, _)) = open.first() {
            let nearest = model.checkpoints.nearest(graph, replay, next.ts);
            state = nearest.filter(|it| it.end > state.end).unwrap_or(state);
            // The last time is a block of its own, as the next insert may add to it.
            let size = piece_size(lanes.device(), BLOCK);
            let block = graph.batches(TimeRange::new(state.end, last), size).next();
            let block = block.map_or(TimeRange::at(last), |block| block.range);
            replay.report(graph, block.start, last, self.monitor)?;
            self.pass(lanes, Arc::make_mut(&mut state), block, &mut open)?;
            self.keep(replay, &state);
        }
        if let Some(shelving) = model.shelving.get() {
            shelving.update(graph, replay, &model.checkpoints);
        }
        Ok(())
    }

    fn keep(&self, replay: Replay, state: &Arc<State<States>>) {
        let bytes = state.memory.footprint(self.model.options.dim);
        (self.model.checkpoints).keep(self.graph, replay, state, bytes);
    }

    /// Answers the queries about a viewer's latest known message, and returns the rest.
    fn not_at_hand(&mut self, replay: Replay, queries: &[Query]) -> Vec<Query> {
        let furthest = (self.model.checkpoints).nearest(self.graph, replay, Timestamp::MAX);
        let furthest = furthest.or_else(|| {
            let shelved = self.model.shelving.get()?.fetch(self.graph, replay)?;
            self.keep(replay, &shelved);
            Some(shelved)
        });
        let mut open = queries.to_vec();
        open.retain(|(link, place)| {
            let viewer = furthest.as_ref().and_then(|it| it.memory.settled(link.src));
            let viewer = viewer.filter(|it| it.message == (link.ts, link.own_row().tie));
            self.found[*place] = viewer.cloned();
            viewer.is_none()
        });
        open
    }

    /// Moves `state` to the end of `block`, and takes the queries inside it off `open`.
    fn pass(
        &mut self,
        lanes: &mut Lanes,
        state: &mut State<States>,
        block: TimeRange,
        open: &mut &[Query],
    ) -> Result<()> {
        let (model, graph) = (self.model, self.graph);
        let samples = model.label.task.samples(graph, block)?;
        for samples in samples.chunks(piece_size(lanes.device(), BLOCK)) {
            self.monitor.check()?;
            let pieces = lanes.map(in_pieces(samples, lanes.device()), |pass, samples| {
                let piece = model.assemble(graph, samples)?;
                Result::Ok((model.prepare(pass, &piece), piece))
            });
            for ready in pieces {
                let (prepared, piece) = ready?;
                let states = &mut state.memory;
                (self.recurrence).advance(states, &piece, &prepared, |sample, _, viewer| {
                    while let [(link, place), rest @ ..] = *open
                        && link.row == sample.link.row
                    {
                        self.found[*place] = Some(viewer.clone());
                        *open = rest;
                    }
                });
            }
        }
        let is_missed = open.first().is_some_and(|(link, _)| link.ts < block.end);
        assert!(!is_missed, "only samples are asked about");
        state.memory.settle();
        (state.end, state.steps) = (block.end, state.steps + samples.len() as u64);
        Ok(())
    }
}
