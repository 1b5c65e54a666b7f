//! Scores with TDGNN: finds the state that each message left, replaying from the nearest checkpoint.

use std::sync::Arc;

use tidegraph_core::{Monitor, TimeRange, Timestamp};
use tidegraph_storage::Snapshot;

use super::Tdgnn;
use super::messages::in_pieces;
use super::recurrence::Recurrence;
use super::states::{States, Viewer};
use crate::Result;
use crate::link_model::{Head, Link};
use crate::networks::checkpoints::{Replay, State};
use crate::networks::pieces::Query;
use crate::nn::{Host, Lanes, Weights, download};

/// The rows between two checkpoints, and the most messages that are prepared at once.
const BLOCK: usize = 4096;
/// A call about this many messages is taken for a part of a query that has more to come.
const LARGE_CALL: usize = 256;

/// One call's walk over the messages.
struct Walk<'a> {
    model: &'a Tdgnn,
    graph: &'a Snapshot,
    monitor: &'a Monitor,
    recurrence: Recurrence,
    /// The state of each message that was asked for, in the caller's order.
    found: Vec<Option<Arc<Viewer>>>,
    /// Whether to note the logits of the messages before `passed_until`, which earlier calls passed.
    is_large: bool,
    passed_until: Timestamp,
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
        let known = match head {
            Head::Embedding => vec![None; links.len()],
            _ => self.memo.recall(weights.id(), graph, links),
        };
        let unknown = links.iter().zip(&known).filter(|(_, it)| it.is_none());
        let mut queries: Vec<Query> = unknown.map(|(link, _)| *link).zip(0..).collect();
        queries.sort_unstable_by_key(|(link, _)| (link.ts, link.own_row().edge));
        let mut walk = Walk {
            model: self,
            graph,
            monitor,
            recurrence: self.recurrence(weights),
            found: vec![None; queries.len()],
            is_large: head != Head::Embedding && queries.len() >= LARGE_CALL,
            passed_until: Timestamp::MIN,
        };
        weights.infer(|lanes| {
            let replays = self.origin.replays(graph, weights, &queries).into_iter();
            for (replay, queries) in replays.filter(|(_, queries)| !queries.is_empty()) {
                walk.answer(lanes, replay, queries)?;
            }
            let found = Vec::from_iter(walk.found.into_iter().flatten());
            if head == Head::Embedding {
                return Ok(found.iter().flat_map(|it| &it.state).copied().collect());
            }
            let mut logits = self.decode(lanes, &found).into_iter();
            Ok(Vec::from_iter(
                known
                    .into_iter()
                    .filter_map(|it| it.or_else(|| logits.next())),
            ))
        })
    }

    /// The logit of each of `viewers`.
    fn decode(&self, lanes: &mut Lanes, viewers: &[Arc<Viewer>]) -> Vec<f32> {
        let logits = lanes.map(in_pieces(viewers, lanes.device()), |pass, viewers| {
            let states = Vec::from_iter(viewers.iter().map(|viewer| &viewer.state[..])).concat();
            let [states] = pass.upload([Host::shaped(&states, &[viewers.len(), self.options.dim])]);
            download(&self.decoders.logits(pass, &states))
        });
        logits.concat()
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
            let block = graph.batches(TimeRange::new(state.end, last), BLOCK).next();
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
        self.passed_until = furthest.as_ref().map_or(Timestamp::MIN, |it| it.end);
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
        for samples in samples.chunks(BLOCK) {
            self.monitor.check()?;
            let pieces = lanes.map(in_pieces(samples, lanes.device()), |pass, samples| {
                let piece = model.assemble(graph, samples)?;
                Result::Ok((model.prepare(pass, &piece), piece))
            });
            let mut left = Vec::with_capacity(samples.len());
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
                    left.push(viewer.clone());
                });
            }
            if self.is_large && block.end <= self.passed_until {
                let links = Vec::from_iter(samples.iter().map(|sample| sample.link));
                let logits = model.decode(lanes, &left);
                (model.memo).note(lanes.weights().id(), graph, &links, logits);
            }
        }
        let is_missed = open.first().is_some_and(|(link, _)| link.ts < block.end);
        assert!(!is_missed, "only samples are asked about");
        state.memory.settle();
        (state.end, state.steps) = (block.end, state.steps + samples.len() as u64);
        Ok(())
    }
}
