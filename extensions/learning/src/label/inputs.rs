//! What every label model reads of a sample's own row: its features and its activity, standardised.

use serde::{Deserialize, Serialize};
use tidegraph_core::TimeRange;
use tidegraph_storage::Snapshot;

use super::activity::{Activity, read_activity};
use super::feature_shrinkage::shrink_vectors;
use super::labelled::LabelledSamples;
use super::task::LabelTask;
use crate::error::Result;
use crate::inputs::Features;
use crate::link::Link;
use crate::running_stats::RunningStats;

/// How many samples of the training range give the means and deviations of activity.
const MAX_MEASURED: usize = 1 << 16;
/// A rare input is not blown up by more than the inverse of this.
const MIN_DEVIATION: f64 = 0.1;

/// What a label model has that a link model does not. It is stored with the model.
#[derive(Debug, Serialize, Deserialize)]
pub struct LabelConfig {
    /// What is predicted.
    pub task: LabelTask,
    /// What the model reads about a sample's own row.
    pub inputs: LabelInputs,
    /// It is added to each logit, to undo undersampling and the weight of positives.
    pub(crate) offset: f32,
}

/// The inputs of a sample, and how they are standardised.
#[derive(Debug, Serialize, Deserialize)]
pub struct LabelInputs {
    pub(crate) features: Features,
    /// Each with its mean and deviation.
    activity: Vec<(Activity, f64, f64)>,
}

impl LabelInputs {
    /// Measures the columns `features` and the activity over `range`, whose samples are `train`.
    pub(crate) fn fit(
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
        let values = read_activity(&inputs, task, graph, &samples)?;
        let measured = inputs.iter().enumerate().map(|(index, input)| {
            let mut stats = RunningStats::default();
            let column = values.iter().skip(index).step_by(inputs.len());
            column.flatten().for_each(|value| stats.add(*value));
            let (mean, deviation) = stats.mean_and_deviation();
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
}

impl LabelConfig {
    /// The inputs of each of `samples`, row after row.
    pub fn read(&self, graph: &Snapshot, samples: &[Link]) -> Result<Vec<f32>> {
        let LabelInputs { features, activity } = &self.inputs;
        let edges = Vec::from_iter(samples.iter().map(|sample| sample.sample_row().edge));
        let (width, features) = (features.width(), features.rows(graph, &edges)?);
        let inputs = Vec::from_iter(activity.iter().map(|(input, ..)| *input));
        let mut values = read_activity(&inputs, &self.task, graph, samples)?.into_iter();
        let mut rows = Vec::with_capacity(samples.len() * self.inputs.width());
        for row in 0..samples.len() {
            rows.extend_from_slice(&features[row * width..][..width]);
            for ((_, mean, deviation), value) in activity.iter().zip(&mut values) {
                rows.push(value.map_or(0.0, |value| (value - mean) / deviation) as f32);
            }
        }
        Ok(rows)
    }

    /// Refuses a graph that lacks a column which the model reads.
    pub(crate) fn check_graph(&self, graph: &Snapshot) -> Result<()> {
        self.task.check_graph(graph)?;
        self.inputs.features.check(graph)?;
        (self.inputs.activity.iter()).try_for_each(|it| it.0.check_graph(&self.task, graph))
    }
}
