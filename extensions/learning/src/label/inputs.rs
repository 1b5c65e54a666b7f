//! What every label model reads of a sample's own row: its features and its activity, standardised.

use serde::{Deserialize, Serialize};
use tidegraph_core::TimeRange;
use tidegraph_storage::Snapshot;

use super::activity::{self, Activity};
use super::feature_shrinkage::shrink_vectors;
use super::{LabelTask, LabelledSamples};
use crate::Result;
use crate::architecture::Link;
use crate::networks::Features;
use crate::running_stats::RunningStats;

/// How many samples of the training range give the means and deviations of activity.
const MAX_MEASURED: usize = 1 << 16;
/// A rare input is not blown up by more than the inverse of this.
const MIN_DEVIATION: f64 = 0.1;

#[derive(Debug, Serialize, Deserialize)]
pub struct LabelInputs {
    pub features: Features,
    /// Each with its mean and deviation.
    activity: Vec<(Activity, f64, f64)>,
}

impl LabelInputs {
    /// Measures the columns `features` and the activity over `range`, whose samples are `train`.
    pub fn fit(
        task: &LabelTask,
        graph: &Snapshot,
        (range, train): (TimeRange, &LabelledSamples),
        features: &[String],
        has_activity: bool,
    ) -> Result<Self> {
        let mut features = Features::fit(features, graph, range)?;
        shrink_vectors(&mut features, graph, train)?;
        let stride = train.samples.len().div_ceil(MAX_MEASURED).max(1);
        let samples = Vec::from_iter(train.samples.iter().copied().step_by(stride));
        let inputs = match has_activity {
            true => Activity::all(task, graph),
            false => Vec::new(),
        };
        let values = activity::read(&inputs, task, graph, &samples)?;
        let measured = inputs.iter().enumerate().map(|(index, input)| {
            let mut stats = RunningStats::default();
            let column = values.iter().skip(index).step_by(inputs.len());
            column.flatten().for_each(|value| stats.add(*value));
            let (mean, deviation) = stats.scale();
            (*input, mean, deviation.max(MIN_DEVIATION))
        });
        let activity = measured.collect();
        Ok(Self { features, activity })
    }

    /// How many numbers a sample has.
    pub fn width(&self) -> usize {
        self.features.width() + self.activity.len()
    }

    /// How many inputs they count as for a layer's first weights: a vector, being damped, as one.
    pub fn fan_in(&self) -> usize {
        self.features.columns() + self.activity.len()
    }

    pub(super) fn check_graph(&self, task: &LabelTask, graph: &Snapshot) -> Result<()> {
        self.features.check(graph)?;
        (self.activity.iter()).try_for_each(|(input, ..)| input.check_graph(task, graph))
    }

    pub(super) fn read(
        &self,
        task: &LabelTask,
        graph: &Snapshot,
        samples: &[Link],
    ) -> Result<Vec<f32>> {
        let edges = || samples.iter().map(|sample| sample.sample_row().edge);
        let features = self.features.read(graph, edges())?;
        let inputs = Vec::from_iter(self.activity.iter().map(|(input, ..)| *input));
        let mut values = activity::read(&inputs, task, graph, samples)?.into_iter();
        let mut rows = Vec::with_capacity(samples.len() * self.width());
        for edge in edges() {
            rows.extend_from_slice(features.row(edge));
            for ((_, mean, deviation), value) in self.activity.iter().zip(&mut values) {
                rows.push(value.map_or(0.0, |value| (value - mean) / deviation) as f32);
            }
        }
        Ok(rows)
    }
}
