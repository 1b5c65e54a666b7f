//! Scores samples whose inputs are given: rows that are not stored, and the mixtures of an explanation.

use tidegraph_core::{Monitor, TimeRange};
use tidegraph_learning::Result;
use tidegraph_learning::architecture::{GivenInputs, Output};
use tidegraph_learning::label::Sample;
use tidegraph_storage::Snapshot;

use super::Tdgnn;
use super::messages::to_micro_batches;
use super::recurrence::GatheredStates;
use crate::nn::{DeviceWeights, Workers, download};

impl Tdgnn {
    pub(super) fn infer_given(
        &self,
        weights: &DeviceWeights,
        graph: &Snapshot,
        given: &GivenInputs,
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        let (dim, task) = (self.options.dim, &self.label.task);
        if !task.is_of_edges() {
            let states =
                self.states_after(weights, graph, &task.rows_of(graph, &given.links)?, monitor)?;
            let states = given
                .link_indices
                .iter()
                .map(|link| &states[link * dim..][..dim]);
            let states = Vec::from_iter(states).concat();
            return Ok(self.decode_with_summaries(weights, &states, &given.inputs, Output::Score));
        }
        let (samples, seen) = self.unstored_messages(weights, graph, given, monitor)?;
        let (width, own) = (self.label.width(), self.label.inputs.row_width());
        let row = |index: usize| given.inputs[index * width..][..width].split_at(own);
        let indices = Vec::from_iter(0..given.link_indices.len());
        let outputs = Workers::infer(weights, |workers| {
            workers.map(
                to_micro_batches(&indices, workers.device()),
                |pass, indices| {
                    let links = || indices.iter().map(|index| given.link_indices[*index]);
                    let messages = Vec::from_iter(links().map(|link| samples[link].clone()));
                    let (inputs, summaries): (Vec<_>, Vec<_>) =
                        indices.iter().map(|it| row(*it)).unzip();
                    let mut gathered = GatheredStates::default();
                    for link in links() {
                        gathered.own.extend(&seen[link].own);
                        gathered.items.extend(&seen[link].items);
                    }
                    let micro_batch = self.assemble_with(graph, &messages, inputs.concat());
                    let states = self.forward(pass, &micro_batch, &gathered);
                    let states = self.with_summaries(pass, states, &summaries.concat());
                    download(&self.decoders.logits(pass, &states))
                },
            )
        });
        Ok(outputs.concat())
    }

    /// Each link as a message, and the states that it sees. In a chat its company is its receiver.
    fn unstored_messages(
        &self,
        weights: &DeviceWeights,
        graph: &Snapshot,
        given: &GivenInputs,
        monitor: &Monitor,
    ) -> Result<(Vec<Sample>, Vec<GatheredStates>)> {
        let samples = Vec::from_iter(given.links.iter().map(|link| Sample {
            link: *link,
            neighbors: Vec::from_iter((link.src != link.dst).then_some((link.dst, 1.0))),
        }));
        let samples = self.assemble_with(graph, &samples, Vec::new()).samples;
        let nodes = samples.iter().flat_map(|Sample { link, neighbors }| {
            let nodes = [link.src]
                .into_iter()
                .chain(neighbors.iter().map(|it| it.0));
            nodes.map(|node| (node, TimeRange::before(link.ts)))
        });
        let rows = self.label.task.latest_rows(graph, nodes)?;
        let states = self.states_after(weights, graph, &rows, monitor)?;
        let (mut states, recurrence) = (states.chunks(self.options.dim), self.recurrence(weights));
        let seen = Vec::from_iter(samples.iter().map(|sample| {
            let (mut gathered, own) = (GatheredStates::default(), states.next());
            let company = sample.neighbors.iter().map(|it| (states.next(), it.1));
            recurrence.gather_states(own, company, &mut gathered);
            gathered
        }));
        Ok((samples, seen))
    }
}
