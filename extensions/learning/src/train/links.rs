//! Teaches links: the edges of a range against fresh negatives.

use tidegraph_core::{Monitor, TimeRange};
use tidegraph_sampling::{SamplerOptions, Sampling};
use tidegraph_storage::Snapshot;

use super::Plan;
use super::loss::Loss;
use super::syllabus::{Drawn, Draws, Grade, Syllabus, order};
use crate::evaluation::{EvaluateOptions, Trial};
use crate::{Model, Result};

pub struct Links<'a> {
    plan: &'a Plan,
    graph: &'a Snapshot,
    train: TimeRange,
    batch_size: usize,
    validation: Option<Trial>,
}

impl<'a> Links<'a> {
    pub fn new(plan: &'a Plan, graph: &'a Snapshot, model: &Model) -> Result<Self> {
        let ranges = model.description.ranges;
        let trial = |range| Trial::validation(graph, range, &plan.options.negatives, &plan.sampler);
        Ok(Self {
            plan,
            graph,
            train: ranges.train,
            batch_size: model.description.setup.batch_size,
            validation: ranges.validation.map(trial).transpose()?,
        })
    }
}

impl Syllabus for Links<'_> {
    fn edges(&self) -> (u64, u64) {
        let validation = self.validation.as_ref().map_or(0, Trial::edges);
        (self.graph.count(self.train), validation)
    }

    fn draw(&self, seed: u64) -> Result<Draws<'_>> {
        let (plan, loss) = (self.plan, Loss::of(self.plan));
        let options = SamplerOptions {
            seed,
            batch_size: self.batch_size,
            ..plan.sampler.clone()
        };
        let sampling = Sampling::new(self.graph, self.train, &plan.options.negatives, &options)?;
        let order = order(sampling.batches().len(), plan.entry.regimen.shuffles, seed);
        Ok(Box::new(order.map(move |batch| {
            let samples = sampling.sample(batch);
            Drawn {
                examples: loss.weigh(&samples),
                edges: samples.batch.len,
                left_out: samples.left_out,
            }
        })))
    }

    fn grade(&self, model: &Model, monitor: &Monitor, progress: &dyn Fn(u64)) -> Result<Grade> {
        let Some(trial) = &self.validation else {
            return Ok(Grade::default());
        };
        let tally = model.measure(trial, &EvaluateOptions::default(), monitor, progress)?;
        let outcome = tally.overall();
        Ok(Grade {
            auc: outcome.auc,
            ap: outcome.ap,
            threshold: None,
        })
    }
}
