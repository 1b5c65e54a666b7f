//! PULSE's forest: gradient-boosted trees over a sample's summary.
//!
//! Every tree is complete and of one depth, so scoring has no branches and the weights are plain
//! tensors. A node that does not split passes its value on to both children.

mod bins;
mod booster;
mod encoding;
mod grow;

use arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};
use tidegraph_core::Monitor;
use tidegraph_storage::Snapshot;

pub use booster::{BinnedSamples, Booster};
use encoding::{CategoryMeans, Trend};

use crate::architecture::{Architecture, ModelContext, ModelKind, Output, SupportedTasks};
use crate::error::{Error, Result};
use crate::label::LabelConfig;
use crate::label::summary::{Input, Summary, positions};
use crate::link::Link;
use crate::nn::{Init, ParamId, ParamSpec, Weights, check_size};

/// It is not registered: PULSE becomes this where a forest suits the task.
pub const FOREST: ModelKind = ModelKind {
    tasks: SupportedTasks::Labels,
    epochs: 60,
    patience: 3,
    label_learning_rate: 0.08,
    shuffles: true,
    is_batch_invariant: true,
    ..ModelKind::of::<Forest>("pulse")
};

const MAX_DEPTH: usize = 10;

#[derive(Serialize, Deserialize)]
#[serde(default)]
pub struct ForestOptions {
    /// The number of splits from a tree's root to a leaf.
    pub depth: usize,
    /// The columns and attributes to read.
    features: Vec<String>,
}

impl Default for ForestOptions {
    fn default() -> Self {
        Self {
            depth: 5,
            features: Vec::new(),
        }
    }
}

/// What a forest has beside its weights. An input is an index into `inputs`.
#[derive(Default, Serialize, Deserialize)]
pub struct ForestFitted {
    trees: usize,
    inputs: Vec<String>,
    categories: Vec<CategoryMeans>,
    trend: Option<Trend>,
}

pub struct Forest {
    label: std::sync::Arc<LabelConfig>,
    depth: usize,
    /// The summary's inputs. The other fields refer to them by their place here.
    pub inputs: Vec<Input>,
    /// That place for each stored input.
    positions: Vec<usize>,
    categories: Vec<CategoryMeans>,
    trend: Option<Trend>,
    /// The bias of each output. Then, for each tree, the inputs and the thresholds of its inner
    /// nodes, and the values of all. Then each input's importance. Tree i adds to output i modulo
    /// the number of outputs.
    params: [ParamId; 5],
}

/// The input and the threshold of each inner node, and the value of every node.
type Tree<'a> = (&'a [(u32, f32)], &'a [f32]);

fn summary_of(label: &LabelConfig) -> Result<&Summary> {
    let message = "the model's description has no summary";
    (label.inputs.summary.as_ref()).ok_or_else(|| Error::Invalid(message.into()))
}

/// The child that `row` goes to. A missing value goes to the right.
#[inline(always)]
fn child(splits: &[(u32, f32)], node: usize, row: &[f32]) -> usize {
    let (input, threshold) = splits[node];
    2 * node + 2 - usize::from(row[input as usize] <= threshold)
}

impl Forest {
    /// For each tree: its output, its splits and its values.
    fn trees<'a>(&self, weights: &'a Weights) -> impl Iterator<Item = (usize, Tree<'a>)> + use<'a> {
        let [bias, inputs, thresholds, values, _] = self.params.map(|id| weights.get(id));
        let splits = weights.prepared(|| {
            let position = |input: &f32| {
                self.positions
                    .get(*input as usize)
                    .map_or(0, |it| *it as u32)
            };
            Vec::from_iter(inputs.iter().map(position).zip(thresholds.iter().copied()))
        });
        let inner = (1 << self.depth) - 1;
        let trees = splits.chunks(inner).zip(values.chunks(2 * inner + 1));
        (0..bias.len()).cycle().zip(trees)
    }

    /// Reads the inputs of `samples`, and collects what `finish` makes of each chunk of rows.
    pub fn map<T: Send>(
        &self,
        graph: &Snapshot,
        samples: (&[Link], Option<&RecordBatch>),
        finish: impl Fn(&mut [f32]) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        summary_of(&self.label)?.map((&self.label.task, graph), samples, finish)
    }

    /// The outputs for each of `rows`, which it changes.
    pub fn outputs(&self, weights: &Weights, rows: &mut [f32]) -> Vec<f32> {
        /// So many rows go down a tree together, so that their loads overlap.
        const LANES: usize = 8;
        let (bias, width) = (weights.get(self.params[0]), self.inputs.len());
        CategoryMeans::apply(&self.categories, rows, width);
        let mut outputs = bias.repeat(rows.len() / width);
        let groups = rows.chunks(LANES * width);
        for (rows, outputs) in groups.zip(outputs.chunks_mut(LANES * bias.len())) {
            let count = rows.len() / width;
            let lanes: [_; LANES] = std::array::from_fn(|it| &rows[it % count * width..][..width]);
            if let Some(trend) = self.trend {
                (outputs.iter_mut().zip(lanes)).for_each(|it| *it.0 += trend.at(it.1[trend.input]));
            }
            for (output, (splits, values)) in self.trees(weights) {
                let mut nodes = [0; LANES];
                for _ in 0..self.depth {
                    nodes = std::array::from_fn(|lane| child(splits, nodes[lane], lanes[lane]));
                }
                for (outputs, node) in outputs.chunks_mut(bias.len()).zip(nodes) {
                    outputs[output] += values[node];
                }
            }
        }
        outputs
    }

    /// Splits the sum of the outputs for `row`, weighted by `slopes`, into a baseline and a part for
    /// each input: each step down a tree is credited to the input that decided it.
    pub fn contributions(&self, weights: &Weights, row: &[f32], slopes: &[f64]) -> (f64, Vec<f64>) {
        let (mut row, mut parts) = (row.to_vec(), vec![0.0; row.len()]);
        CategoryMeans::apply(&self.categories, &mut row, parts.len());
        let biases = weights.get(self.params[0]).iter().zip(slopes);
        let mut baseline: f64 = biases.map(|(bias, slope)| slope * f64::from(*bias)).sum();
        if let Some(trend) = self.trend {
            parts[trend.input] = trend.at(row[trend.input]).into();
        }
        for (output, (splits, values)) in self.trees(weights) {
            let mut node = 0;
            baseline += slopes[output] * f64::from(values[0]);
            for _ in 0..self.depth {
                let next = child(splits, node, &row);
                let step = f64::from(values[next]) - f64::from(values[node]);
                parts[splits[node].0 as usize] += slopes[output] * step;
                node = next;
            }
        }
        (baseline, parts)
    }

    /// How much of the training loss each input saved.
    pub fn importances(&self, weights: &Weights) -> Vec<f64> {
        let mut all = vec![0.0; self.inputs.len()];
        for (position, value) in self.positions.iter().zip(weights.get(self.params[4])) {
            all[*position] = f64::from(*value);
        }
        all
    }
}

impl Architecture for Forest {
    type Options = ForestOptions;
    type Fitted = ForestFitted;

    fn check(options: &ForestOptions) -> Result<()> {
        check_size("depth", options.depth, 1..=MAX_DEPTH)
    }

    fn fit(_: &ForestOptions, _: &ModelContext, _: &Snapshot) -> Result<ForestFitted> {
        Ok(ForestFitted::default())
    }

    fn new(
        options: ForestOptions,
        mut fitted: ForestFitted,
        context: ModelContext,
        params: &mut ParamSpec,
    ) -> Result<Self> {
        let invalid = || Error::Invalid("the model's description is not that of a forest".into());
        let label = context.label.ok_or_else(invalid)?;
        summary_of(&label)?.validate()?;
        let inputs = summary_of(&label)?.inputs(&label.task);
        let positions = positions(&inputs, fitted.inputs.iter().map(String::as_str))?;
        let of_categories = fitted.categories.iter_mut().map(|it| &mut it.input);
        for input in of_categories.chain(fitted.trend.as_mut().map(|it| &mut it.input)) {
            *input = *positions.get(*input).ok_or_else(invalid)?;
        }
        let (trees, inner) = (fitted.trees, (1 << options.depth) - 1);
        let shapes: [(_, &[usize]); _] = [
            ("bias", &[label.task.target.outputs()]),
            ("inputs", &[trees, inner]),
            ("thresholds", &[trees, inner]),
            ("values", &[trees, 2 * inner + 1]),
            ("importances", &[positions.len()]),
        ];
        Ok(Self {
            params: shapes.map(|(name, shape)| params.add(name, shape, Init::Constant(0.0))),
            depth: options.depth,
            categories: fitted.categories,
            trend: fitted.trend,
            label,
            inputs,
            positions,
        })
    }

    fn predict(
        &self,
        weights: &Weights,
        graph: &Snapshot,
        links: &[Link],
        _: Output,
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        let outputs = self.map(graph, (links, None), |rows| {
            monitor.check()?;
            Ok(self.outputs(weights, rows))
        });
        Ok(outputs?.concat())
    }
}
