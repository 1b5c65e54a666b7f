//! Teaches links: the edges of a range against fresh negatives.

use tidegraph_core::Monitor;
use tidegraph_sampling::{SampleKind, SamplerOptions, Sampling};
use tidegraph_storage::Snapshot;

use super::config::{LossWeighting, TrainConfig};
use super::loss::Loss;
use super::ranking::ListSampler;
use super::task::{Epoch, TrainBatch, TrainBatches, TrainingTask, ValidationMetrics, batch_order};
use crate::error::Result;
use crate::evaluation::{EvalSet, EvaluateOptions};
use crate::model::Model;

pub struct LinkPredictionTask<'a> {
    config: &'a TrainConfig,
    sampling: Sampling,
    /// How many epochs it takes to go through all batches.
    parts: usize,
    lists: Option<ListSampler<'a>>,
    validation: Option<EvalSet>,
}

impl<'a> LinkPredictionTask<'a> {
    pub fn new(config: &'a TrainConfig, graph: &'a Snapshot, model: &Model) -> Result<Self> {
        let (ranges, context) = (model.metadata.ranges, &model.metadata.context);
        let (strategy, batch_size) = (&config.options.negatives, context.batch_size);
        let options = SamplerOptions {
            batch_size,
            ..config.sampler.clone()
        };
        let mut sampling = Sampling::new(graph, ranges.train, strategy, &options)?;
        let mut parts = 1;
        if let Some(edges) = config.plan(graph.count(ranges.train)).edges {
            // Where many edges share each time, a few whole batches would take all of an epoch.
            let batches = sampling.batches().len() as u64;
            sampling.limit_batches(edges.div_ceil(batches).max(edges.min(batch_size as u64)));
            parts = ((sampling.edges() + edges / 2) / edges).clamp(1, batches) as usize;
        }
        let eval_set = |range| {
            EvalSet::validation(
                graph,
                range,
                strategy,
                &config.sampler,
                config.validation_edges(),
            )
        };
        // With one head, the uniform draws of the lists stand in for the strategy's negatives.
        let negatives = match (context.has_ranking_head, config.options.loss) {
            (false, LossWeighting::Samples) => options.per_edge,
            _ => 1,
        };
        let lists = || ListSampler::new(graph, context, negatives as f32);
        Ok(Self {
            config,
            sampling,
            parts,
            lists: config.kind.ranks_lists.then(lists),
            validation: ranges.validation.map(eval_set).transpose()?,
        })
    }

    /// The batches of an epoch. Each pass over the range puts them in a new order.
    fn batches(&self, Epoch { number, .. }: Epoch) -> Vec<usize> {
        let (count, parts) = (self.sampling.batches().len(), self.parts);
        let (pass, part) = ((number - 1) / parts, (number - 1) % parts);
        let seed = Epoch::new(pass + 1, self.config.sampler.seed).seed;
        let order = batch_order(count, self.config.kind.shuffles, seed);
        order.as_slice()[part * count / parts..(part + 1) * count / parts].to_vec()
    }
}

impl TrainingTask for LinkPredictionTask<'_> {
    fn edges(&self) -> (u64, u64) {
        let validation = self.validation.as_ref().map_or(0, EvalSet::edges);
        (self.sampling.edges() / self.parts as u64, validation)
    }

    fn sample_epoch(&self, epoch: Epoch) -> Result<TrainBatches<'_>> {
        let (loss, has_ranking_head) = (Loss::new(self.config), self.config.has_ranking_head());
        Ok(Box::new(self.batches(epoch).into_iter().map(
            move |batch| {
                let samples = self.sampling.sample_with_seed(batch, epoch.seed);
                let mut examples = loss.weighted_examples(&samples);
                if let Some(lists) = &self.lists {
                    examples.lists = lists.sample(&samples, epoch.seed);
                    examples.examples.retain(|_| has_ranking_head);
                }
                TrainBatch {
                    examples,
                    edges: samples.count(SampleKind::Edge) as u64,
                    left_out: samples.left_out,
                }
            },
        )))
    }

    fn epochs_per_pass(&self) -> usize {
        self.parts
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
