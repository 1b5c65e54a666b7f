//! Teaches links: the edges of a range against fresh negatives.

use tidegraph_core::{Monitor, TimeRange};
use tidegraph_sampling::{SamplerOptions, Sampling};
use tidegraph_storage::Snapshot;

use super::config::TrainConfig;
use super::loss::Loss;
use super::task::{TrainBatch, TrainBatches, TrainingTask, ValidationMetrics, batch_order};
use crate::error::Result;
use crate::evaluation::{EvalSet, EvaluateOptions};
use crate::model::Model;

pub struct LinkPredictionTask<'a> {
    config: &'a TrainConfig,
    graph: &'a Snapshot,
    train: TimeRange,
    batch_size: usize,
    validation: Option<EvalSet>,
}

impl<'a> LinkPredictionTask<'a> {
    pub fn new(config: &'a TrainConfig, graph: &'a Snapshot, model: &Model) -> Result<Self> {
        let ranges = model.metadata.ranges;
        let eval_set =
            |range| EvalSet::validation(graph, range, &config.options.negatives, &config.sampler);
        Ok(Self {
            config,
            graph,
            train: ranges.train,
            batch_size: model.metadata.context.batch_size,
            validation: ranges.validation.map(eval_set).transpose()?,
        })
    }
}

impl TrainingTask for LinkPredictionTask<'_> {
    fn edges(&self) -> (u64, u64) {
        let validation = self.validation.as_ref().map_or(0, EvalSet::edges);
        (self.graph.count(self.train), validation)
    }

    fn sample_epoch(&self, seed: u64) -> Result<TrainBatches<'_>> {
        let (config, loss) = (self.config, Loss::new(self.config));
        let options = SamplerOptions {
            seed,
            batch_size: self.batch_size,
            ..config.sampler.clone()
        };
        let sampling = Sampling::new(self.graph, self.train, &config.options.negatives, &options)?;
        let order = batch_order(sampling.batches().len(), config.kind.shuffles, seed);
        Ok(Box::new(order.map(move |batch| {
            let samples = sampling.sample(batch);
            TrainBatch {
                examples: loss.weighted_examples(&samples),
                edges: samples.batch.len,
                left_out: samples.left_out,
            }
        })))
    }

    fn validate(
        &self,
        model: &mut Model,
        monitor: &Monitor,
        progress: &dyn Fn(u64),
    ) -> Result<ValidationMetrics> {
        let Some(eval_set) = &self.validation else {
            return Ok(ValidationMetrics::default());
        };
        let options = EvaluateOptions::default();
        let overall = eval_set
            .evaluate(model, &options, monitor, progress)?
            .overall();
        Ok(ValidationMetrics {
            auc: overall.auc,
            ap: overall.ap,
            merit: overall.ap,
            ..ValidationMetrics::default()
        })
    }
}
