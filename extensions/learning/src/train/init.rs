//! What the graph settles before training: the ranges, the defaults, and the untrained model.

use std::sync::Arc;

use serde_json::{Value, json};
use tidegraph_core::TimeRange;
use tidegraph_sampling::check_range;
use tidegraph_storage::Snapshot;

use super::config::{TrainConfig, features_among};
use super::labels::fit_label;
use crate::architecture::ModelContext;
use crate::error::Result;
use crate::fingerprint::Fingerprint;
use crate::inputs::NodeAttributes;
use crate::label::{LabelledSamples, TaskKind, default_features};
use crate::model::{FORMAT, LINK_FORMAT, Model, ModelMetadata};
use crate::nn::Weights;
use crate::split::{Ranges, SplitOptions};

/// By default a training range is cut into at least this many batches, where each is one step of
/// the optimiser. With fewer, early stopping ends training before a model has learned anything.
const MIN_BATCHES: usize = 16;
/// A link model that takes a step for each batch learns more from an epoch of small batches. By
/// default they grow past `SMALL_BATCH_SIZE` only once an epoch has `AMPLE_BATCHES`.
const SMALL_BATCH_SIZE: usize = 200;
const AMPLE_BATCHES: usize = 500;

/// A model with its initial weights and, for a label, the samples of its training range.
pub struct Untrained {
    pub model: Model,
    pub samples: LabelledSamples,
}

impl TrainConfig {
    /// Cuts `range` by its edges or, for a label, by its samples.
    ///
    /// The ranges end with the edges that it holds now, so later inserts do not move them.
    pub fn split(
        &mut self,
        split: &SplitOptions,
        graph: &Snapshot,
        range: TimeRange,
    ) -> Result<Ranges> {
        check_range(graph, range)?;
        let (first, last) = graph.first_and_last(range).expect("the range has edges");
        let range = TimeRange::new(first, last.next());
        let Some(task) = self.label.as_mut().map(|question| &mut question.task) else {
            let ranges = split.split(graph, range)?;
            let train = self.affordable(graph, ranges.train);
            return Ok(Ranges { train, ..ranges });
        };
        match &mut task.kind {
            TaskKind::Forecast(schedule) => schedule.split(split, graph, range),
            TaskKind::Node(nodes) => {
                let ranges;
                (*nodes, ranges) = split.split_nodes(range)?;
                Ok(ranges)
            }
            TaskKind::Edge if task.is_chat => {
                let samples = task.links(graph, range)?;
                split.split(&Vec::from_iter(samples.iter().map(|it| it.ts)), range)
            }
            TaskKind::Edge => split.split(graph, range),
        }
    }

    /// The model with its initial weights.
    pub fn init_model(&self, graph: &Snapshot, ranges: Ranges) -> Result<Untrained> {
        let options = self.model_options(graph, ranges.train)?;
        let (context, samples) = self.context(graph, ranges.train, &options)?;
        let fitted = (self.kind.fit)(&options, &context, graph)?;
        let (architecture, params) = (self.kind.build)(&options, &fitted, context.clone())?;
        let mut training = self.resolved_options(graph, &context);
        if params.is_empty() {
            training.retain(|name, _| name == "lead");
        }
        let seen = TimeRange::new(ranges.train.start, ranges.seen_until());
        let model = Model {
            metadata: ModelMetadata {
                format: self.label.as_ref().map_or(LINK_FORMAT, |_| FORMAT),
                kind: self.kind.name.to_owned(),
                is_forest: self.is_forest,
                options,
                fitted,
                context,
                ranges,
                trained_since: None,
                fingerprint: Some(Fingerprint::new(graph, seen)),
                device: self.device,
                training,
                summary: None,
            },
            kind: self.kind,
            architecture: architecture.into(),
            weights: Weights::initial(params, self.sampler.seed),
        };
        Ok(Untrained { model, samples })
    }

    /// The model's own options, with the `features` that the graph suggests if none are given.
    fn model_options(&self, graph: &Snapshot, train: TimeRange) -> Result<Value> {
        let mut options = self.model.clone();
        if let Some(features) = options.get_mut("features").filter(|_| !self.has_features) {
            *features = json!(default_features(graph, train)?);
        }
        Ok(options)
    }

    fn context(
        &self,
        graph: &Snapshot,
        train: TimeRange,
        options: &Value,
    ) -> Result<(ModelContext, LabelledSamples)> {
        let mut samples = LabelledSamples::default();
        let mut context = ModelContext {
            train,
            batch_size: self.sampler.batch_size,
            lead: self.options.lead,
            has_ranking_head: self.label.is_none() && self.has_ranking_head(),
            label: None,
            attributes: None,
            compute: self.compute,
        };
        let features = features_among(options);
        if self.label.is_none() {
            let attributes = NodeAttributes::fit(&self.tables, graph, &features, train.end)?;
            context.attributes = attributes.map(Arc::new);
        }
        let default_batch_size = if let Some(label) = &self.label {
            let label_config;
            (label_config, samples) = fit_label(self, label, &features, graph, train)?;
            context.label = Some(Arc::new(label_config));
            (samples.labels.len())
                .div_ceil(MIN_BATCHES)
                .min(self.kind.label_batch_size)
        } else if self.kind.shuffles {
            context.batch_size
        } else {
            let edges = graph.count(train) as usize;
            let small = edges.div_ceil(MIN_BATCHES).min(SMALL_BATCH_SIZE);
            small.max(edges / AMPLE_BATCHES).min(context.batch_size)
        };
        if !self.has_batch_size {
            context.batch_size = default_batch_size;
        }
        Ok((context, samples))
    }
}
