//! An epoch of TDGNN. A step passes all of a batch's messages without gradients or dropout, and
//! then learns from the samples that were kept, with the states that they saw.

use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;
use tch::Device;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_learning::architecture::EpochBatches;
use tidegraph_learning::label::Sample;
use tidegraph_learning::{Example, Link, Result, Target};
use tidegraph_storage::Snapshot;

use super::Tdgnn;
use super::messages::{MicroBatch, to_micro_batches};
use super::recurrence::GatheredStates;
use super::states::NodeStates;
use crate::nn::Workers;
use crate::train_state::{Network, Step, Steps};

/// An example, after the message whose state it reads.
type MessageExample = (Link, Example);

/// The input of one step.
struct StepInput {
    /// Every message since the step before.
    all_messages: Vec<MicroBatch>,
    /// Those of them to learn from, in the same order, with their targets and summaries.
    labelled: Vec<(MicroBatch, Vec<Target>, Vec<f32>)>,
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
    /// that passes its node's last message, and not at all if there is none.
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
            let known = rows.filter_map(|(row, example)| Some((row?, example)));
            all.push((batch.since, Vec::from_iter(known)));
        }
        if self.label.task.is_of_edges() {
            return Ok(all);
        }
        let steps = all.len();
        let mut examples = Vec::from_iter(all.into_iter().flat_map(|(_, examples)| examples));
        examples.sort_by_key(|(message, _)| message.ts);
        let (size, mut batches) = (examples.len().div_ceil(steps), Vec::<(_, Vec<_>)>::new());
        for tied in examples.chunk_by(|left, right| left.0.ts == right.0.ts) {
            match batches.last_mut().filter(|(_, batch)| batch.len() < size) {
                Some((_, batch)) => batch.extend(tied),
                None => batches.push((tied[0].0.ts, tied.to_vec())),
            }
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
        for (message, example) in examples {
            by_row
                .entry(message.sample_row().edge)
                .or_default()
                .push(example);
        }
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
            let summaries = self.label.read_summaries(graph, &links)?;
            Ok((self.assemble(graph, &samples)?, targets, summaries))
        };
        let all_messages = to_micro_batches(&samples, device).into_par_iter();
        let all_messages = all_messages.map(|samples| self.assemble(graph, samples));
        let labelled = to_micro_batches(&kept, device).into_par_iter().map(one);
        Ok(StepInput {
            all_messages: all_messages.collect::<Result<_>>()?,
            labelled: labelled.collect::<Result<_>>()?,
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
                let states = self.with_summaries(pass, states, summaries);
                pass.bce_backward(&self.decoders.logits(pass, &states), targets);
            },
        );
    }
}
