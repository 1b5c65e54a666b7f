//! What the graph settles before training: the ranges, the defaults, and the untrained model.

use std::sync::Arc;

use serde_json::{Value, json};
use tidegraph_core::TimeRange;
use tidegraph_sampling::check_range;
use tidegraph_storage::Snapshot;

use super::{TrainConfig, labels};
use crate::architecture::ModelContext;
use crate::error::catch_panics;
use crate::fingerprint::Fingerprint;
use crate::label::{LabelTask, default_features};
use crate::metadata::{FORMAT, LINK_FORMAT, ModelMetadata};
use crate::nn::Weights;
use crate::split::{Ranges, SplitOptions};
use crate::{Model, Result};

/// By default a training range is cut into at least this many batches, where each is one step of
/// the optimiser. With fewer, early stopping ends training before a model has learned anything.
const MIN_BATCHES: usize = 16;

impl TrainConfig {
    /// Cuts `range` by its edges or, for a label, by its samples.
    ///
    /// The ranges end with the edges that it holds now, so later inserts do not move them.
    pub fn split(
        &self,
        split: &SplitOptions,
        graph: &Snapshot,
        range: TimeRange,
    ) -> Result<Ranges> {
        check_range(graph, range)?;
        let (first, last) = graph.first_and_last(range).expect("the range has edges");
        let range = TimeRange::new(first, last.next());
        let Some(label) = &self.label else {
            return split.split(graph, range);
        };
        let samples = LabelTask::new(label, graph, range)?.links(graph, range)?;
        split.split(&Vec::from_iter(samples.iter().map(|it| it.ts)), range)
    }

    /// The model before training, and whether it has anything to learn.
    pub fn init_model(&self, graph: &Snapshot, ranges: Ranges) -> Result<(Model, bool)> {
        let kind = &self.spec.kind;
        catch_panics(|| {
            let options = self.model_options(graph, ranges.train)?;
            let context = self.context(graph, ranges.train, &options)?;
            let fitted = (kind.fit)(&options, &context, graph)?;
            let (architecture, params) = (kind.build)(&options, &fitted, context.clone())?;
            let mut training = self.resolved_options(graph, &context);
            let seen = TimeRange::new(ranges.train.start, ranges.seen_until());
            if params.is_empty() {
                training.retain(|name, _| name == "lead");
            }
            let model = Model {
                description: ModelMetadata {
                    format: self.label.as_ref().map_or(LINK_FORMAT, |_| FORMAT),
                    kind: kind.name.to_owned(),
                    options,
                    fitted,
                    context,
                    ranges,
                    fingerprint: Some(Fingerprint::new(graph, seen)),
                    device: self.options.device,
                    training,
                    summary: None,
                },
                spec: self.spec,
                architecture: architecture.into(),
                weights: Weights::initial(&params, self.sampler.seed, self.device),
            };
            Ok((model, !params.is_empty()))
        })
    }

    /// The model's own options, with the `features` that the graph suggests if none are given.
    fn model_options(&self, graph: &Snapshot, train: TimeRange) -> Result<Value> {
        let mut options = self.model.clone();
        if let Some(features) = options.get_mut("features").filter(|_| !self.has_features) {
            *features = json!(default_features(graph, train)?);
        }
        Ok(options)
    }

    fn context(&self, graph: &Snapshot, train: TimeRange, options: &Value) -> Result<ModelContext> {
        let mut context = ModelContext {
            train,
            batch_size: self.sampler.batch_size,
            lead: self.options.lead,
            has_ranking_head: self.label.is_none() && self.has_ranking_head(),
            label: None,
        };
        let style = &self.spec.style;
        let default_batch_size = if let Some(label) = &self.label {
            let features = options["features"].as_array().into_iter().flatten();
            let features = Vec::from_iter(features.filter_map(Value::as_str).map(str::to_owned));
            let (label_config, samples) = labels::fit(label, &features, graph, train)?;
            context.label = Some(Arc::new(label_config));
            samples.div_ceil(MIN_BATCHES).min(style.label_batch_size)
        } else if style.shuffles {
            context.batch_size
        } else {
            let edges = graph.count(train) as usize;
            edges.div_ceil(MIN_BATCHES).min(context.batch_size)
        };
        if !self.has_batch_size {
            context.batch_size = default_batch_size;
        }
        Ok(context)
    }
}
