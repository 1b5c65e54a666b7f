//! An epoch of TDGNN. A step passes all of a batch's messages without gradients or dropout, and
//! then learns from the samples that were kept, with the states that they saw.

use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;
use tch::{Device, Kind, Tensor};
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_learning::architecture::EpochBatches;
use tidegraph_learning::label::Sample;
use tidegraph_learning::{Example, Link, Result, Target};
use tidegraph_storage::Snapshot;

use super::Tdgnn;
use super::messages::{MicroBatch, to_micro_batches};
use super::recurrence::GatheredStates;
use super::states::NodeStates;
use crate::nn::{ForwardPass, Workers};
use crate::train_state::{Network, Step, Steps};

/// An example, after the message whose state it reads. A node may have had none.
type MessageExample = (Option<Link>, Example);

/// The input of one step.
struct StepInput {
    /// Every message since the step before.
    all_messages: Vec<MicroBatch>,
    /// Those of them to learn from, in the same order, with their targets and summaries.
    labelled: Vec<(MicroBatch, Vec<Target>, Vec<f32>)>,
    /// The targets and the summaries of nodes without a message, whose state is zero.
    stateless: Option<(Vec<Target>, Vec<f32>)>,
}

impl Network for Tdgnn {
    fn steps<'a>(
        &'a self,
        graph: &'a Snapshot,
        batches: EpochBatches<'a>,
        device: Device,
    ) -> Steps<'a> {
        let states = Arc::new(Mutex::new(NodeStates::default()));
        let mut batches = match self.by_message(graph, batches) {
            Ok(batches) => batches.into_iter().peekable(),
            Err(error) => return Box::new(std::iter::once(Err(error))),
        };
        let mut start = self.origin.start;
        Box::new(std::iter::from_fn(move || {
            let (_, examples) = batches.next()?;
            let end = batches.peek().map_or(self.context.train.end, |it| it.0);
            // A node's last message may lie before the range, and is then not learned from.
            let end = end.max(start);
            let range = TimeRange::new(std::mem::replace(&mut start, end), end);
            let states = states.clone();
            Some(
                self.assemble_step(graph, range, examples, device)
                    .map(|work| {
                        Box::new(move |workers: &mut Workers| self.step(workers, &states, &work))
                            as Step
                    }),
            )
        }))
    }
}

impl Tdgnn {
    /// The start of each batch, and its examples with their messages. A forecast learns in the step
    /// that passes its node's last message, or in any if there is none.
    fn by_message(
        &self,
        graph: &Snapshot,
        batches: EpochBatches,
    ) -> Result<Vec<(Timestamp, Vec<MessageExample>)>> {
        let mut all = Vec::new();
        for batch in batches {
            let links = Vec::from_iter(batch.examples.iter().map(|it| it.link));
            let rows = self
                .label
                .task
                .rows_of(graph, &links)?
                .into_iter()
                .zip(batch.examples);
            all.push((batch.since, Vec::from_iter(rows)));
        }
        if self.label.task.is_of_edges() {
            return Ok(all);
        }
        let steps = all.len();
        let examples = all.into_iter().flat_map(|(_, examples)| examples);
        let (mut examples, stateless): (Vec<_>, Vec<_>) = examples.partition(|it| it.0.is_some());
        let time = |(message, _): &MessageExample| message.map_or(self.origin.start, |it| it.ts);
        examples.sort_by_key(time);
        let (size, mut batches) = (examples.len().div_ceil(steps), Vec::<(_, Vec<_>)>::new());
        for tied in examples.chunk_by(|left, right| time(left) == time(right)) {
            match batches.last_mut().filter(|(_, batch)| batch.len() < size) {
                Some((_, batch)) => batch.extend(tied),
                None => batches.push((time(&tied[0]), tied.to_vec())),
            }
        }
        if !stateless.is_empty() {
            batches.resize(
                steps.max(batches.len()),
                (self.context.train.end, Vec::new()),
            );
        }
        for (step, example) in (0..batches.len()).cycle().zip(stateless) {
            batches[step].1.push(example);
        }
        Ok(batches)
    }

    fn assemble_step(
        &self,
        graph: &Snapshot,
        range: TimeRange,
        examples: Vec<MessageExample>,
        device: Device,
    ) -> Result<StepInput> {
        let samples = self.label.task.samples(graph, range)?;
        let mut by_row = foldhash::HashMap::<_, Vec<_>>::default();
        let (mut links, mut targets) = (Vec::new(), Vec::new());
        for (message, example) in examples {
            if let Some(message) = message {
                by_row
                    .entry(message.sample_row().edge)
                    .or_default()
                    .push(example);
            } else {
                links.push(example.link);
                targets.push(example.target);
            }
        }
        let summaries = self.label.read_summaries(graph, (&links, None))?;
        let stateless = (!links.is_empty()).then_some((targets, summaries));
        let kept = Vec::from_iter(samples.iter().flat_map(|sample| {
            let examples = by_row.remove(&sample.link.sample_row().edge);
            examples
                .into_iter()
                .flatten()
                .map(|it| (sample.clone(), it))
        }));
        let one = |kept: &[(Sample, Example)]| {
            let each = kept
                .iter()
                .map(|(sample, it)| (sample.clone(), it.link, it.target));
            let (samples, links, targets): (Vec<_>, Vec<_>, Vec<_>) = each.collect();
            let summaries = self.label.read_summaries(graph, (&links, None))?;
            Ok((self.assemble(graph, &samples)?, targets, summaries))
        };
        let all_messages = to_micro_batches(&samples, device).into_par_iter();
        let all_messages = all_messages.map(|samples| self.assemble(graph, samples));
        let labelled = to_micro_batches(&kept, device).into_par_iter().map(one);
        Ok(StepInput {
            all_messages: all_messages.collect::<Result<_>>()?,
            labelled: labelled.collect::<Result<_>>()?,
            stateless,
        })
    }

    fn step(&self, workers: &mut Workers, states: &Mutex<NodeStates>, work: &StepInput) {
        let weights = workers.weights().clone();
        let recurrence = self.recurrence(&weights);
        let prepared = Workers::infer(&weights, |it| {
            it.map(&work.all_messages, |pass, of| self.prepare(pass, of))
        });
        let mut gathered = Vec::from_iter(work.labelled.iter().map(|_| GatheredStates::default()));
        let kept = (work.labelled.iter().enumerate()).flat_map(|(one, (micro_batch, ..))| {
            micro_batch.samples.iter().map(move |it| (one, it.link))
        });
        let (mut kept, mut states) = (kept.peekable(), states.lock());
        for (micro_batch, prepared) in work.all_messages.iter().zip(prepared) {
            recurrence.advance(
                &mut states,
                micro_batch,
                &prepared,
                |sample, own_gathered, _| {
                    while let Some((one, _)) = kept.next_if(|(_, link)| *link == sample.link) {
                        gathered[one].own.extend(&own_gathered.own);
                        gathered[one].items.extend(&own_gathered.items);
                    }
                },
            );
        }
        let labelled = work.labelled.iter().zip(gathered);
        workers.map(
            labelled,
            |pass, ((micro_batch, targets, summaries), gathered)| {
                let states = self.forward(pass, micro_batch, &gathered);
                self.loss_backward(pass, states, summaries, targets);
            },
        );
        workers.map(&work.stateless, |pass, (targets, summaries)| {
            let shape = [targets.len() as i64, self.options.dim as i64];
            let states = Tensor::zeros(shape, (Kind::Float, pass.device()));
            self.loss_backward(pass, states, summaries, targets);
        });
    }

    fn loss_backward(
        &self,
        pass: &ForwardPass,
        states: Tensor,
        summaries: &[f32],
        targets: &[Target],
    ) {
        let outputs = (self.decoders).logits(pass, &self.with_summaries(pass, states, summaries));
        pass.loss_backward(self.context.objective(), &outputs, targets);
    }
}
