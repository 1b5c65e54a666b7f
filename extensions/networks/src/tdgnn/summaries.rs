//! Samples that are more than a message. A forecast reads the state that its node's last message
//! left in its sender, together with a summary that knows of the silence since.

use tch::{Kind, Tensor};
use tidegraph_core::Monitor;
use tidegraph_learning::architecture::Output;
use tidegraph_learning::{Link, Result};
use tidegraph_storage::Snapshot;

use super::Tdgnn;
use super::messages::to_micro_batches;
use crate::nn::{DeviceWeights, ForwardPass, HostArray, Module, Workers, download};

impl Tdgnn {
    /// What the decoders read: `states`, plus the projected `summaries` if the model has any.
    pub(super) fn with_summaries(
        &self,
        pass: &ForwardPass,
        states: Tensor,
        summaries: &[f32],
    ) -> Tensor {
        let Some(layer) = &self.summary else {
            return states;
        };
        let shape = [states.size()[0] as usize, self.label.inputs.summary_width()];
        let [summaries] = pass.upload([HostArray::shaped(summaries, &shape)]);
        states + layer.forward(pass, &summaries).to_kind(Kind::Float)
    }

    /// The state that each of `rows` left, row after row. That of no message is zero.
    pub(super) fn states_after(
        &self,
        weights: &DeviceWeights,
        graph: &Snapshot,
        rows: &[Option<Link>],
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        let messages = Vec::from_iter(rows.iter().flatten().copied());
        let found = self.infer(weights, graph, &messages, Output::SampleEmbedding, monitor)?;
        let (mut found, zeros) = (found.chunks(self.options.dim), vec![0.0; self.options.dim]);
        let states = (rows.iter()).map(|row| row.and_then(|_| found.next()).unwrap_or(&zeros));
        Ok(Vec::from_iter(states).concat())
    }

    pub(super) fn infer_with_summaries(
        &self,
        weights: &DeviceWeights,
        graph: &Snapshot,
        links: &[Link],
        output: Output,
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        let rows = self.label.task.rows_of(graph, links)?;
        let states = self.states_after(weights, graph, &rows, monitor)?;
        let summaries = self.label.read_summaries(graph, (links, None))?;
        Ok(self.decode_with_summaries(weights, &states, &summaries, output))
    }

    /// The `output` for each row of `states` and of `summaries`.
    pub(super) fn decode_with_summaries(
        &self,
        weights: &DeviceWeights,
        states: &[f32],
        summaries: &[f32],
        output: Output,
    ) -> Vec<f32> {
        let (dim, width) = (self.options.dim, self.label.inputs.summary_width());
        let indices = Vec::from_iter(0..states.len() / dim);
        Workers::infer(weights, |workers| {
            let outputs = workers.map(to_micro_batches(&indices, workers.device()), |pass, own| {
                let (first, count) = (own[0], own.len());
                let [states] = pass.upload([HostArray::shaped(
                    &states[first * dim..][..count * dim],
                    &[count, dim],
                )]);
                let read =
                    self.with_summaries(pass, states, &summaries[first * width..][..count * width]);
                match output {
                    Output::SampleEmbedding => download(&read),
                    _ => download(&self.decoders.logits(pass, &read)),
                }
            });
            outputs.concat()
        })
    }
}
