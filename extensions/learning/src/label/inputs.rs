//! What a label model reads about a sample beside its own view of the graph: the features and the
//! activity of a row, and a summary.

use std::sync::OnceLock;

use arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};
use tidegraph_core::TimeRange;
use tidegraph_storage::Snapshot;

use super::activity::{Activity, read_activity};
use super::calibration::OutputMap;
use super::feature_shrinkage::shrink_vectors;
use super::labelled::LabelledSamples;
use super::scaled_summary::{fit_scales, layout, scale};
use super::summary::Summary;
use super::task::LabelTask;
use crate::error::Result;
use crate::inputs::{Features, MIN_DEVIATION, ScaledInput};
use crate::link::Link;
use crate::running_stats::RunningStats;

/// How many samples of the training range give the means and deviations of activity, and how many
/// give those of a summary.
const MAX_MEASURED: usize = 1 << 16;
const MAX_SUMMARISED: usize = 1 << 13;

/// Samples and, if they are edges that are not stored, their columns.
type Samples<'a> = (&'a [Link], Option<&'a RecordBatch>);

/// What a label model has that a link model does not. It is stored with the model.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LabelConfig {
    /// What is predicted.
    pub task: LabelTask,
    /// What the model reads about a sample.
    pub inputs: LabelInputs,
    /// It is added to each logit of a network of format 2 or 3, which has no `output_map`.
    pub(crate) offset: f32,
    /// A forest has none, as its weights hold all that it would do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) output_map: Option<OutputMap>,
}

/// The inputs of a sample, and how they are standardised.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LabelInputs {
    pub(crate) features: Features,
    /// Each with its mean and deviation.
    pub(super) activity: Vec<(Activity, f64, f64)>,
    /// A forest has one. So has a network, unless it reads only numbers of a chat's messages or has
    /// no activity inputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) summary: Option<Summary>,
    /// What a network reads of the summary.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    scaled: Vec<ScaledInput>,
    #[serde(skip)]
    layout: OnceLock<(Vec<usize>, usize)>,
}

impl LabelInputs {
    /// A forest's inputs.
    pub(crate) fn of_forest(summary: Summary) -> Self {
        Self {
            summary: Some(summary),
            ..Self::default()
        }
    }

    /// A network's inputs, measured over `range`, whose samples are `train`.
    pub(crate) fn fit(
        task: &LabelTask,
        graph: &Snapshot,
        (range, train): (TimeRange, &LabelledSamples),
        features: &[String],
        has_activity: bool,
    ) -> Result<Self> {
        let is_numeric = |name: &&String| graph.schema().feature(name).is_ok();
        let numeric = Vec::from_iter(features.iter().filter(is_numeric).cloned());
        let mut inputs = Self::default();
        if !task.is_of_edges() || numeric.len() < features.len() || (has_activity && !task.is_chat)
        {
            let summary = Summary::fit(task, graph, range, features)?;
            let samples = spread(&train.samples, MAX_SUMMARISED);
            inputs.scaled = fit_scales(&summary, (task, graph), &samples)?;
            inputs.summary = Some(summary);
        }
        let rows = task.rows_of(graph, &train.samples)?;
        let mut train = train.filtered(|index| rows[index].is_some());
        train.samples = rows.into_iter().flatten().collect();
        (train.labels.iter_mut()).for_each(|it| *it = task.target.stands_out(*it).into());
        inputs.features = Features::fit(&numeric, graph, range)?.bounded();
        shrink_vectors(&mut inputs.features, graph, &train)?;
        let activity = match has_activity {
            true => Activity::all(task, graph),
            false => Vec::new(),
        };
        let values = read_activity(
            &activity,
            task,
            graph,
            (&spread(&train.samples, MAX_MEASURED), None),
        )?;
        let measured = activity.iter().enumerate().map(|(index, input)| {
            let mut stats = RunningStats::default();
            let column = values.iter().skip(index).step_by(activity.len());
            column.flatten().for_each(|value| stats.add(*value));
            let (mean, deviation) = stats.mean_and_deviation();
            (*input, mean, deviation.max(MIN_DEVIATION))
        });
        inputs.activity = measured.collect();
        Ok(inputs)
    }

    /// How many numbers a row has.
    pub fn row_width(&self) -> usize {
        self.features.width() + self.activity.len()
    }

    /// How many inputs they count as for a layer's first weights: a vector, being damped, as one.
    pub fn row_fan_in(&self) -> usize {
        self.features.columns() + self.activity.len()
    }

    /// How many numbers a network reads of a sample's summary.
    pub fn summary_width(&self) -> usize {
        self.scaled.len()
    }
}

/// At most `limit` of `samples`, evenly spaced.
fn spread(samples: &[Link], limit: usize) -> Vec<Link> {
    let stride = samples.len().div_ceil(limit).max(1);
    samples.iter().copied().step_by(stride).collect()
}

impl LabelConfig {
    /// How many numbers [`read`](Self::read) gives for a sample.
    pub fn width(&self) -> usize {
        usize::from(self.task.is_of_edges()) * self.inputs.row_width() + self.inputs.summary_width()
    }

    /// How many inputs those count as for a layer's first weights.
    pub fn fan_in(&self) -> usize {
        usize::from(self.task.is_of_edges()) * self.inputs.row_fan_in()
            + self.inputs.summary_width()
    }

    /// For each of `samples`: the inputs of its row, if it is one, and then those of its summary.
    /// Edges without rows get zeros, which are the means.
    pub fn read(&self, graph: &Snapshot, samples: &[Link]) -> Result<Vec<f32>> {
        match self.task.is_of_edges() && samples.iter().any(|it| it.row.is_none()) {
            true => Ok(vec![0.0; samples.len() * self.width()]),
            false => self.read_given(graph, (samples, None)),
        }
    }

    /// The same, where edges that are not stored come with their columns.
    pub(crate) fn read_given(&self, graph: &Snapshot, samples: Samples) -> Result<Vec<f32>> {
        match (self.inputs.row_width(), self.inputs.summary_width()) {
            (width, _) if width == 0 || !self.task.is_of_edges() => {
                self.read_summaries(graph, samples)
            }
            (_, 0) => self.read_rows(graph, samples),
            (row_width, summary_width) => {
                let rows = self.read_rows(graph, samples)?;
                let summaries = self.read_summaries(graph, samples)?;
                let both = rows.chunks(row_width).zip(summaries.chunks(summary_width));
                Ok(Vec::from_iter(both.flat_map(|(row, summary)| [row, summary])).concat())
            }
        }
    }

    /// The features and the activity of each of `samples`, which are edges.
    pub fn read_rows(&self, graph: &Snapshot, samples: Samples) -> Result<Vec<f32>> {
        let (features, activity) = (&self.inputs.features, &self.inputs.activity);
        let (width, features) = (features.width(), features.of_samples(graph, samples)?);
        let inputs = Vec::from_iter(activity.iter().map(|(input, ..)| *input));
        let mut values = read_activity(&inputs, &self.task, graph, samples)?.into_iter();
        let mut rows = Vec::with_capacity(samples.0.len() * self.inputs.row_width());
        for row in 0..samples.0.len() {
            rows.extend_from_slice(&features[row * width..][..width]);
            for ((_, mean, deviation), value) in activity.iter().zip(&mut values) {
                rows.push(value.map_or(0.0, |value| (value - mean) / deviation) as f32);
            }
        }
        Ok(rows)
    }

    /// The standardised summary of each of `samples`.
    pub fn read_summaries(&self, graph: &Snapshot, samples: Samples) -> Result<Vec<f32>> {
        let Some(summary) = &self.inputs.summary else {
            return Ok(Vec::new());
        };
        let layout = self.layout(summary)?;
        let scaled = |rows: &mut [f32]| Ok(scale(&self.inputs.scaled, layout, rows));
        Ok((summary.map((&self.task, graph), samples, scaled)?).concat())
    }

    /// The place in a row of `summary` of each number that is read, and the width of that row.
    pub(super) fn layout(&self, summary: &Summary) -> Result<&(Vec<usize>, usize)> {
        if let Some(layout) = self.inputs.layout.get() {
            return Ok(layout);
        }
        let found = layout(summary, &self.task, &self.inputs.scaled)?;
        Ok(self.inputs.layout.get_or_init(|| found))
    }

    /// Refuses a graph that lacks a column which the model reads.
    pub(crate) fn check_graph(&self, graph: &Snapshot) -> Result<()> {
        self.task.check_graph(graph)?;
        self.inputs.features.check(graph)?;
        (self.inputs.summary.iter()).try_for_each(|it| it.check(&self.task, graph))?;
        (self.inputs.activity.iter()).try_for_each(|it| it.0.check_graph(&self.task, graph))
    }
}
