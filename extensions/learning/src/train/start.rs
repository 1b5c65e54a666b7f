//! What the graph settles before training: the ranges, the defaults, and the untrained model.

use std::sync::Arc;

use serde_json::{Value, json};
use tidegraph_core::TimeRange;
use tidegraph_sampling::check_range;
use tidegraph_storage::Snapshot;

use super::{Plan, labels};
use crate::description::{Description, FORMAT, LINK_FORMAT};
use crate::error::guarded;
use crate::fingerprint::Fingerprint;
use crate::label::{Task, default_features};
use crate::link_model::Setup;
use crate::nn::Weights;
use crate::split::{Ranges, SplitOptions};
use crate::{Model, Result};

/// By default a training range is cut into at least this many batches, where each is one step of
/// the optimiser. With fewer, early stopping ends training before a model has learned anything.
const MIN_BATCHES: usize = 16;

impl Plan {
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
            return split.cut(graph, range);
        };
        let samples = Task::new(label, graph, range)?.links(graph, range)?;
        split.cut(&Vec::from_iter(samples.iter().map(|it| it.ts)), range)
    }

    /// The model before training, and whether it has anything to learn.
    pub fn start(&self, graph: &Snapshot, ranges: Ranges) -> Result<(Model, bool)> {
        let kind = &self.entry.kind;
        guarded(|| {
            let options = self.model_options(graph, ranges.train)?;
            let setup = self.setup(graph, ranges.train, &options)?;
            let fitted = (kind.fit)(&options, &setup, graph)?;
            let (architecture, layout) = (kind.build)(&options, &fitted, setup.clone())?;
            let mut training = self.record(graph, &setup);
            let seen = TimeRange::new(ranges.train.start, ranges.seen_until());
            if layout.is_empty() {
                training.retain(|name, _| name == "lead");
            }
            let model = Model {
                description: Description {
                    format: self.label.as_ref().map_or(LINK_FORMAT, |_| FORMAT),
                    kind: kind.name.to_owned(),
                    options,
                    fitted,
                    setup,
                    ranges,
                    fingerprint: Some(Fingerprint::new(graph, seen)),
                    device: self.options.device,
                    training,
                    record: None,
                },
                entry: self.entry,
                architecture: architecture.into(),
                weights: Weights::initial(&layout, self.sampler.seed, self.device),
            };
            Ok((model, !layout.is_empty()))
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

    fn setup(&self, graph: &Snapshot, train: TimeRange, options: &Value) -> Result<Setup> {
        let mut setup = Setup {
            train,
            batch_size: self.sampler.batch_size,
            lead: self.options.lead,
            second_head: self.label.is_none() && self.has_second_head(),
            label: None,
        };
        let regimen = &self.entry.regimen;
        let default_batch_size = if let Some(label) = &self.label {
            let features = options["features"].as_array().into_iter().flatten();
            let features = Vec::from_iter(features.filter_map(Value::as_str).map(str::to_owned));
            let (labelling, samples) = labels::fit(label, &features, graph, train)?;
            setup.label = Some(Arc::new(labelling));
            samples.div_ceil(MIN_BATCHES).min(regimen.label_batch_size)
        } else if regimen.shuffles {
            setup.batch_size
        } else {
            let edges = graph.count(train) as usize;
            edges.div_ceil(MIN_BATCHES).min(setup.batch_size)
        };
        if !self.has_batch_size {
            setup.batch_size = default_batch_size;
        }
        Ok(setup)
    }
}
