//! Scores with TDGNN: finds the state that each message left, replaying from the nearest checkpoint.

use std::sync::Arc;

use tidegraph_core::{Monitor, TimeRange, Timestamp};
use tidegraph_learning::architecture::Output;
use tidegraph_learning::{Link, Result};
use tidegraph_storage::Snapshot;

use super::Tdgnn;
use super::messages::to_micro_batches;
use super::recurrence::Recurrence;
use super::states::{NodeState, NodeStates};
use crate::memory_cache::{ReplayKey, State};
use crate::micro_batches::Query;
use crate::nn::{DeviceWeights, HostArray, Workers, download};

/// The rows between two checkpoints, and the most messages that are prepared at once.
const BLOCK_ROWS: usize = 4096;
/// A call about this many messages is taken for a part of a query that has more to come.
const MIN_LARGE_CALL: usize = 256;
/// The stored checkpoint stays this many messages behind the newest, so that a late row does not void it.
const STORED_LAG: u64 = 1024;

/// One call's walk over the messages.
struct Replayer<'a> {
    model: &'a Tdgnn,
    graph: &'a Snapshot,
    monitor: &'a Monitor,
    recurrence: Recurrence,
    /// The state of each message that was asked for, in the caller's order.
    found: Vec<Option<Arc<NodeState>>>,
    /// Whether to note the logits of the messages before `replayed_until`, which earlier calls passed.
    is_large: bool,
    replayed_until: Timestamp,
}

impl Tdgnn {
    pub(super) fn infer(
        &self,
        weights: &DeviceWeights,
        graph: &Snapshot,
        links: &[Link],
        output: Output,
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        let known = match output {
            Output::SampleEmbedding => vec![None; links.len()],
            _ => self.logit_cache.get(weights.id(), graph, links),
        };
        let unknown = links.iter().zip(&known).filter(|(_, it)| it.is_none());
        let mut queries: Vec<Query> = unknown.map(|(link, _)| *link).zip(0..).collect();
        queries.sort_unstable_by_key(|(link, _)| (link.ts, link.sample_row().edge));
        let mut replayer = Replayer {
            model: self,
            graph,
            monitor,
            recurrence: self.recurrence(weights),
            found: vec![None; queries.len()],
            is_large: output != Output::SampleEmbedding && queries.len() >= MIN_LARGE_CALL,
            replayed_until: Timestamp::MIN,
        };
        Workers::infer(weights, |workers| {
            let replays = self.origin.replays(graph, weights, &queries).into_iter();
            for (replay, queries) in replays.filter(|(_, queries)| !queries.is_empty()) {
                replayer.find_states(workers, replay, queries)?;
            }
            let found = Vec::from_iter(replayer.found.into_iter().flatten());
            if output == Output::SampleEmbedding {
                return Ok(found.iter().flat_map(|it| &it.state).copied().collect());
            }
            let mut logits = self.decode(workers, &found).into_iter();
            Ok(Vec::from_iter(
                known
                    .into_iter()
                    .filter_map(|it| it.or_else(|| logits.next())),
            ))
        })
    }

    /// The logit of each of `node_states`.
    fn decode(&self, workers: &mut Workers, node_states: &[Arc<NodeState>]) -> Vec<f32> {
        let logits = workers.map(
            to_micro_batches(node_states, workers.device()),
            |pass, node_states| {
                let states =
                    Vec::from_iter(node_states.iter().map(|node_state| &node_state.state[..]))
                        .concat();
                let [states] = pass.upload([HostArray::shaped(
                    &states,
                    &[node_states.len(), self.options.dim],
                )]);
                download(&self.decoders.logits(pass, &states))
            },
        );
        logits.concat()
    }
}

impl Replayer<'_> {
    /// Finds the states of `queries`, which are in the graph's order.
    fn find_states(
        &mut self,
        workers: &mut Workers,
        replay: ReplayKey,
        queries: &[Query],
    ) -> Result<()> {
        let (model, graph) = (self.model, self.graph);
        let remaining = self.uncached(replay, queries);
        let Some(last) = remaining.last().map(|(link, _)| link.ts) else {
            return Ok(());
        };
        let mut remaining = &remaining[..];
        let mut state = Arc::new(State {
            memory: NodeStates::default(),
            end: replay.start,
            steps: 0,
        });
        while let Some((next, _)) = remaining.first() {
            let nearest = model.memory_cache.nearest(graph, replay, next.ts);
            state = nearest.filter(|it| it.end > state.end).unwrap_or(state);
            // The last time is a block of its own, as the next insert may add to it.
            let block = graph
                .batches(TimeRange::new(state.end, last), BLOCK_ROWS)
                .next();
            let block = block.map_or(TimeRange::at(last), |block| block.range);
            replay.report(graph, block.start, last, self.monitor)?;
            self.replay_block(workers, Arc::make_mut(&mut state), block, &mut remaining)?;
            self.insert(replay, &state);
        }
        if let Some(stored) = model.state_cache.get()
            && let Some((version, state)) = model.memory_cache.lagging(replay, STORED_LAG)
        {
            stored.offer(graph, replay, (version, &state));
        }
        Ok(())
    }

    fn insert(&self, replay: ReplayKey, state: &Arc<State<NodeStates>>) {
        let bytes = state.memory.footprint(self.model.options.dim);
        (self.model.memory_cache).insert(self.graph, replay, state, bytes);
    }

    /// Answers the queries about a viewer's latest known message, and returns the rest.
    fn uncached(&mut self, replay: ReplayKey, queries: &[Query]) -> Vec<Query> {
        let furthest = (self.model.memory_cache).nearest(self.graph, replay, Timestamp::MAX);
        let furthest = furthest.or_else(|| {
            let from_rows = |rows| NodeStates::from_rows(rows, self.model.options.dim);
            let stored = self.model.state_cache.get()?;
            let stored = Arc::new(stored.fetch(self.graph, replay, from_rows)?);
            self.insert(replay, &stored);
            Some(stored)
        });
        self.replayed_until = furthest.as_ref().map_or(Timestamp::MIN, |it| it.end);
        let mut remaining = queries.to_vec();
        remaining.retain(|(link, index)| {
            let node_state = furthest
                .as_ref()
                .and_then(|it| it.memory.before_now(link.src));
            let node_state = node_state.filter(|it| it.message == (link.ts, link.sample_row().tie));
            self.found[*index] = node_state.cloned();
            node_state.is_none()
        });
        remaining
    }

    /// Moves `state` to the end of `block`, and takes the queries inside it off `remaining`.
    fn replay_block(
        &mut self,
        workers: &mut Workers,
        state: &mut State<NodeStates>,
        block: TimeRange,
        remaining: &mut &[Query],
    ) -> Result<()> {
        let (model, graph) = (self.model, self.graph);
        let samples = model.label.task.samples(graph, block)?;
        for samples in samples.chunks(BLOCK_ROWS) {
            self.monitor.check()?;
            let micro_batches = workers.map(
                to_micro_batches(samples, workers.device()),
                |pass, samples| {
                    let micro_batch = model.assemble(graph, samples)?;
                    Result::Ok((model.prepare(pass, &micro_batch), micro_batch))
                },
            );
            let mut new_states = Vec::with_capacity(samples.len());
            for ready in micro_batches {
                let (prepared, micro_batch) = ready?;
                let states = &mut state.memory;
                (self.recurrence).advance(
                    states,
                    &micro_batch,
                    &prepared,
                    |sample, _, node_state| {
                        while let [(link, index), rest @ ..] = *remaining
                            && link.row == sample.link.row
                        {
                            self.found[*index] = Some(node_state.clone());
                            *remaining = rest;
                        }
                        new_states.push(node_state.clone());
                    },
                );
            }
            if self.is_large && block.end <= self.replayed_until {
                let links = Vec::from_iter(samples.iter().map(|sample| sample.link));
                let logits = model.decode(workers, &new_states);
                (model.logit_cache).insert(workers.weights().id(), graph, &links, logits);
            }
        }
        let is_missed = remaining
            .first()
            .is_some_and(|(link, _)| link.ts < block.end);
        assert!(!is_missed, "only samples are asked about");
        state.memory.end_timestamp();
        (state.end, state.steps) = (block.end, state.steps + samples.len() as u64);
        Ok(())
    }
}
