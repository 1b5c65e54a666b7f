//! An epoch of TDGNN. A step passes all of a batch's messages without gradients or dropout, and
//! then learns from the samples that were kept, with the states that they saw.

use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;
use tch::Device;
use tidegraph_core::TimeRange;
use tidegraph_storage::Snapshot;

use super::Tdgnn;
use super::messages::{Piece, in_pieces};
use super::recurrence::Seen;
use super::states::States;
use crate::Result;
use crate::label::Sample;
use crate::link_model::{Batches, Example, Step, Steps};
use crate::nn::{Lanes, Target};

/// The input of one step.
struct Work {
    /// Every message since the step before.
    passing: Vec<Piece>,
    /// Those of them to learn from, in the same order.
    lessons: Vec<(Piece, Vec<Target>)>,
}

impl Tdgnn {
    pub(super) fn steps<'a>(
        &'a self,
        graph: &'a Snapshot,
        batches: Batches<'a>,
        device: Device,
    ) -> Steps<'a> {
        let states = Arc::new(Mutex::new(States::default()));
        let (mut batches, mut start) = (batches.peekable(), self.origin.start);
        Box::new(std::iter::from_fn(move || {
            let batch = batches.next()?;
            let end = batches.peek().map_or(self.setup.train.end, |it| it.since);
            let range = TimeRange::new(std::mem::replace(&mut start, end), end);
            let states = states.clone();
            Some(self.work(graph, range, batch.examples, device).map(|work| {
                Box::new(move |lanes: &mut Lanes| self.step(lanes, &states, &work)) as Step
            }))
        }))
    }

    fn work(
        &self,
        graph: &Snapshot,
        range: TimeRange,
        examples: Vec<Example>,
        device: Device,
    ) -> Result<Work> {
        let samples = self.label.task.samples(graph, range)?;
        let targets = examples
            .iter()
            .map(|it| (it.link.own_row().edge, it.target));
        let targets = foldhash::HashMap::from_iter(targets);
        let kept = Vec::from_iter(samples.iter().filter_map(|sample| {
            let target = targets.get(&sample.link.own_row().edge)?;
            Some((sample.clone(), *target))
        }));
        let lesson = |kept: &[(Sample, Target)]| {
            let (samples, targets): (Vec<_>, _) = kept.iter().cloned().unzip();
            Ok((self.assemble(graph, &samples)?, targets))
        };
        let passing = in_pieces(&samples, device).into_par_iter();
        let passing = passing.map(|samples| self.assemble(graph, samples));
        let lessons = in_pieces(&kept, device).into_par_iter().map(lesson);
        Ok(Work {
            passing: passing.collect::<Result<_>>()?,
            lessons: lessons.collect::<Result<_>>()?,
        })
    }

    fn step(&self, lanes: &mut Lanes, states: &Mutex<States>, work: &Work) {
        let weights = lanes.weights().clone();
        let recurrence = self.recurrence(&weights);
        let prepared = weights.infer(|it| it.map(&work.passing, |pass, of| self.prepare(pass, of)));
        let mut seen = Vec::from_iter(work.lessons.iter().map(|_| Seen::default()));
        let kept = (work.lessons.iter().enumerate())
            .flat_map(|(lesson, (piece, _))| piece.samples.iter().map(move |it| (lesson, it.link)));
        let (mut kept, mut states) = (kept.peekable(), states.lock());
        for (piece, prepared) in work.passing.iter().zip(prepared) {
            recurrence.advance(&mut states, piece, &prepared, |sample, saw, _| {
                if let Some((lesson, _)) = kept.next_if(|(_, link)| *link == sample.link) {
                    seen[lesson].own.extend(&saw.own);
                    seen[lesson].items.extend(&saw.items);
                }
            });
        }
        let lessons = work.lessons.iter().zip(seen);
        lanes.map(lessons, |pass, ((piece, targets), seen)| {
            let states = self.forward(pass, piece, &seen);
            pass.learn(&self.decoders.logits(pass, &states), targets);
        });
    }
}
