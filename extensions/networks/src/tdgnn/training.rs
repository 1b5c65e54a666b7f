//! An epoch of TDGNN. A step passes all of a batch's messages without gradients or dropout, and
//! then learns from the samples that were kept, with the states that they saw.

use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;
use tch::Device;
use tidegraph_core::TimeRange;
use tidegraph_learning::architecture::EpochBatches;
use tidegraph_learning::label::Sample;
use tidegraph_learning::{Example, Result, Target};
use tidegraph_storage::Snapshot;

use super::Tdgnn;
use super::messages::{MicroBatch, to_micro_batches};
use super::recurrence::GatheredStates;
use super::states::NodeStates;
use crate::nn::Workers;
use crate::train_state::{Network, Step, Steps};

/// The input of one step.
struct StepInput {
    /// Every message since the step before.
    all_messages: Vec<MicroBatch>,
    /// Those of them to learn from, in the same order.
    labelled: Vec<(MicroBatch, Vec<Target>)>,
}

impl Network for Tdgnn {
    fn steps<'a>(
        &'a self,
        graph: &'a Snapshot,
        batches: EpochBatches<'a>,
        device: Device,
    ) -> Steps<'a> {
        let states = Arc::new(Mutex::new(NodeStates::default()));
        let (mut batches, mut start) = (batches.peekable(), self.origin.start);
        Box::new(std::iter::from_fn(move || {
            let batch = batches.next()?;
            let end = batches.peek().map_or(self.context.train.end, |it| it.since);
            let range = TimeRange::new(std::mem::replace(&mut start, end), end);
            let states = states.clone();
            Some(
                self.assemble_step(graph, range, batch.examples, device)
                    .map(|work| {
                        Box::new(move |workers: &mut Workers| self.step(workers, &states, &work))
                            as Step
                    }),
            )
        }))
    }
}

impl Tdgnn {
    fn assemble_step(
        &self,
        graph: &Snapshot,
        range: TimeRange,
        examples: Vec<Example>,
        device: Device,
    ) -> Result<StepInput> {
        let samples = self.label.task.samples(graph, range)?;
        let targets = examples
            .iter()
            .map(|it| (it.link.sample_row().edge, it.target));
        let targets = foldhash::HashMap::from_iter(targets);
        let kept = Vec::from_iter(samples.iter().filter_map(|sample| {
            let target = targets.get(&sample.link.sample_row().edge)?;
            Some((sample.clone(), *target))
        }));
        let one = |kept: &[(Sample, Target)]| {
            let (samples, targets): (Vec<_>, _) = kept.iter().cloned().unzip();
            Ok((self.assemble(graph, &samples)?, targets))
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
        let kept = (work.labelled.iter().enumerate()).flat_map(|(one, (micro_batch, _))| {
            micro_batch.samples.iter().map(move |it| (one, it.link))
        });
        let (mut kept, mut states) = (kept.peekable(), states.lock());
        for (micro_batch, prepared) in work.all_messages.iter().zip(prepared) {
            recurrence.advance(
                &mut states,
                micro_batch,
                &prepared,
                |sample, own_gathered, _| {
                    if let Some((one, _)) = kept.next_if(|(_, link)| *link == sample.link) {
                        gathered[one].own.extend(&own_gathered.own);
                        gathered[one].items.extend(&own_gathered.items);
                    }
                },
            );
        }
        let labelled = work.labelled.iter().zip(gathered);
        workers.map(labelled, |pass, ((micro_batch, targets), gathered)| {
            let states = self.forward(pass, micro_batch, &gathered);
            pass.bce_backward(&self.decoders.logits(pass, &states), targets);
        });
    }
}
