//! Gradient boosting: each round adds a tree for each output, fitted to what the earlier ones miss.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use tidegraph_core::Monitor;
use tidegraph_storage::Snapshot;

use super::bins::{self, bin_rows, join_columns};
use super::encoding::{CategoryMeans, Trend};
use super::grow::{BinnedTree, Sums, TreeGrower};
use super::{ForestFitted, summary_of};
use crate::error::{Error, Result};
use crate::label::{Calibration, LabelConfig, LabelScale, LabelledSamples, mean_loss};
use crate::objective::Objective;

/// A quarter of the samples decide the bins and the trend, within these bounds. The means of
/// categories take the most.
const MEASURED: [usize; 2] = [1 << 13, 1 << 15];

/// Each tree is grown on about this share of the columns and of the rows.
const COLUMN_SHARE: f32 = 0.3;
const ROW_SHARE: f32 = 0.7;
/// Of many rows it takes a quarter, within these bounds.
const TREE_ROWS: [f32; 2] = [16384.0, 32768.0];

/// Samples in the form that trees are grown on.
pub struct BinnedSamples {
    columns: Vec<Vec<u8>>,
    /// Each sample's scaled label, and its weight.
    labels: Vec<f32>,
    weights: Vec<f32>,
    /// The outputs so far, a row for each sample.
    outputs: Vec<f32>,
}

pub struct Booster {
    objective: Objective,
    scale: LabelScale,
    grower: TreeGrower,
    rate: f32,
    /// For each column: its place among the summary's inputs, and its bins.
    columns: Vec<(usize, bins::Limits)>,
    /// How likely each column is to be offered to a tree.
    chances: Vec<f32>,
    /// The names of all of the summary's inputs.
    names: Vec<String>,
    categories: Vec<CategoryMeans>,
    trend: Option<Trend>,
    /// The loss that the trend saves over all samples.
    trend_gain: f32,
    bias: Vec<f32>,
    /// What [`calibrate`](Self::calibrate) last found.
    calibration: Calibration,
    trees: Vec<BinnedTree>,
    random: Xoshiro256PlusPlus,
}

impl Booster {
    /// A booster without trees, for `train` with these `weights`.
    pub fn new(
        (label, graph): (&LabelConfig, &Snapshot),
        (train, weights): (&LabelledSamples, &[f32]),
        (depth, rate, seed): (usize, f64, u64),
    ) -> Result<Self> {
        let (task, summary) = (&label.task, summary_of(label)?);
        let (objective, inputs) = (task.target.objective(), summary.inputs(task));
        let (scale, width) = (LabelScale::fit(objective, &train.labels), inputs.len());
        let all = Vec::from_iter(
            scale
                .scaled(&train.labels)
                .into_iter()
                .zip(weights.iter().copied()),
        );
        let has_categories = inputs.iter().any(|input| input.categories.is_some());
        let least = MEASURED[usize::from(has_categories)];
        let stride = all
            .len()
            .div_ceil((all.len() / 4).clamp(least, MEASURED[1]));
        let labels = Vec::from_iter(all.iter().copied().step_by(stride));
        let samples = Vec::from_iter(train.samples.iter().copied().step_by(stride));
        let mut rows =
            (summary.map((task, graph), (&samples, None), |it| Ok(it.to_vec()))?).concat();
        let categories = match objective {
            Objective::Softmax => Vec::new(),
            _ => CategoryMeans::fit(&inputs, &rows, &labels),
        };
        CategoryMeans::apply(&categories, &mut rows, width);
        let fit = |input| {
            Some((
                input,
                bins::Limits::fit(rows.chunks(width).map(|row| row[input]))?,
            ))
        };
        let columns: Vec<_> = (0..width).into_par_iter().filter_map(fit).collect();
        if columns.is_empty() {
            let message = "all samples of the training range look alike, so there is nothing to learn from; name columns in features";
            return Err(Error::Invalid(message.into()));
        }
        let mean = |output| {
            let sum = |of: &dyn Fn(f32) -> f32| {
                all.iter().map(|it| f64::from(of(it.0) * it.1)).sum::<f64>()
            };
            sum(&|label| objective.wanted(label, output)) / sum(&|_| 1.0)
        };
        let mut bias =
            Vec::from_iter((0..task.target.outputs()).map(|it| objective.bias(mean(it))));
        let trend =
            matches!(objective, Objective::Poisson).then(|| Trend::fit(&inputs, &rows, &labels));
        let (mut trend_gain, total) = (0.0, weights.iter().sum::<f32>());
        let trend = trend.flatten().map(|(trend, center, saving)| {
            (bias[0], trend_gain) = (center, saving.max(0.0) * total);
            trend
        });
        // A whole vector is offered to a tree about as often as its square root in single inputs.
        let chance = |(input, _): &(usize, _)| (inputs[*input].vector_width as f32).sqrt().recip();
        Ok(Self {
            objective,
            scale,
            grower: TreeGrower {
                depth,
                min_rows: (all.len() as f32 / 50.0).clamp(2.0, 20.0),
                penalty: (total / 500.0).clamp(2.0, 100.0),
            },
            rate: rate as f32,
            chances: columns.iter().map(chance).collect(),
            names: inputs.into_iter().map(|input| input.name).collect(),
            columns,
            categories,
            trend,
            trend_gain,
            calibration: Calibration::identity(bias.len()),
            bias,
            trees: Vec::new(),
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
        })
    }

    /// Reads and bins the inputs of `samples`, before any tree is grown.
    pub fn bin(
        &self,
        (label, graph): (&LabelConfig, &Snapshot),
        (samples, weights): (&LabelledSamples, &[f32]),
        monitor: &Monitor,
    ) -> Result<BinnedSamples> {
        let width = self.names.len();
        let bin = |rows: &mut [f32]| {
            monitor.check()?;
            CategoryMeans::apply(&self.categories, rows, width);
            let trend = |row: &[f32]| self.trend.map_or(0.0, |it| it.at(row[it.input]));
            let trends = Vec::from_iter(rows.chunks(width).map(trend));
            Ok((bin_rows(&self.columns, rows, width), trends))
        };
        let chunks = summary_of(label)?.map((&label.task, graph), (&samples.samples, None), bin)?;
        let (bins, trends): (Vec<_>, Vec<_>) = chunks.into_iter().unzip();
        let start = |trend: f32| self.bias.iter().map(move |bias| bias + trend);
        Ok(BinnedSamples {
            columns: join_columns(&bins, self.columns.len()),
            labels: self.scale.scaled(&samples.labels),
            weights: weights.to_vec(),
            outputs: trends.into_iter().flatten().flat_map(start).collect(),
        })
    }

    /// Adds a tree for each output, and updates the outputs of `train` and of `others`.
    pub fn add_round(&mut self, train: &mut BinnedSamples, mut others: Option<&mut BinnedSamples>) {
        for output in 0..self.bias.len() {
            let all = Vec::from_iter(0..self.columns.len());
            let count = (self.chances.iter().sum::<f32>() * COLUMN_SHARE)
                .ceil()
                .max(8.0);
            let chosen =
                all.sample_weighted(&mut self.random, (count as usize).min(all.len()), |it| {
                    self.chances[*it]
                });
            let chosen = Vec::from_iter(chosen.expect("the chances are positive").copied());
            let sample = self.sample_rows(train, output);
            let tree = self.grower.grow(&train.columns, &chosen, sample);
            for samples in [Some(&mut *train), others.as_deref_mut()]
                .into_iter()
                .flatten()
            {
                tree.add_to(&samples.columns, self.rate, (&mut samples.outputs, output));
            }
            self.trees.push(tree);
        }
    }

    /// Chooses rows with a probability that grows with their gradient, and weights them by its
    /// inverse, so that sums stay unbiased (minimal variance sampling).
    fn sample_rows(&mut self, train: &BinnedSamples, output: usize) -> (Vec<u32>, Vec<Sums>) {
        let derivatives = |(row, outputs): (usize, &[f32])| {
            let (label, weight) = (&train.labels[row], train.weights[row]);
            let (predicted, curvature) = self.objective.predicted(outputs, output);
            let gradient = predicted - self.objective.wanted(*label, output);
            let size = (gradient.powi(2) + 0.25 * curvature.powi(2)).sqrt();
            [gradient, curvature, size].map(|value| value * weight)
        };
        let rows = train
            .outputs
            .par_chunks(self.bias.len())
            .with_min_len(4096)
            .enumerate();
        let all: Vec<_> = rows.map(derivatives).collect();
        let limit = (all.len() as f32 / 4.0).clamp(TREE_ROWS[0], TREE_ROWS[1]);
        let wanted = (all.len() as f32 * ROW_SHARE).min(limit);
        let factor = wanted / all.iter().map(|row| f64::from(row[2])).sum::<f64>() as f32;
        let chance = |size: f32| (size * factor).min(1.0);
        // Each row is written, and the next overwrites it unless it is chosen. A branch would be slower.
        let (mut rows, mut count) = (vec![0; all.len()], 0);
        for (row, [.., size]) in (0..).zip(&all) {
            rows[count] = row;
            count += usize::from(self.random.random::<f32>() < chance(*size));
        }
        rows.truncate(count);
        let sums = Vec::from_iter(rows.iter().map(|row| {
            let [gradient, curvature, size] = all[*row as usize];
            [gradient / chance(size), curvature / chance(size), 1.0, 0.0]
        }));
        (rows, sums)
    }

    /// The weighted mean loss on `samples`.
    pub fn loss(&self, samples: &BinnedSamples) -> f64 {
        mean_loss(
            self.objective,
            &samples.outputs,
            &samples.labels,
            Some(&samples.weights),
        )
    }

    /// Calibrates the forest on `samples`. It gives the loss on them, and its outputs for them.
    pub fn calibrate(&mut self, samples: &BinnedSamples) -> (f64, Vec<f32>) {
        let (mut outputs, objective) = (samples.outputs.clone(), self.objective);
        self.calibration.fit(objective, &outputs, &samples.labels);
        self.calibration.apply(&mut outputs);
        let loss = mean_loss(objective, &outputs, &samples.labels, None);
        let (factor, offset) = self.scale.unscaling(objective);
        outputs
            .iter_mut()
            .for_each(|it| *it = *it * factor + offset);
        (loss, outputs)
    }

    /// The forest so far: its fitted state, and its weights in the order that it declares them.
    pub fn forest(&self) -> (ForestFitted, Vec<f32>) {
        let ((factor, offset), mut biases) =
            (self.scale.unscaling(self.objective), self.bias.clone());
        self.calibration.apply(&mut biases);
        let splits = || self.trees.iter().flat_map(|tree| &tree.splits);
        let input = |split: &Option<(usize, u8)>| split.map_or(0, |it| self.columns[it.0].0);
        let threshold = |split: &Option<(usize, u8)>| {
            split.map_or(0.0, |(column, bin)| {
                self.columns[column].1.0[bin as usize].min(f32::MAX)
            })
        };
        let mut gains = vec![0.0; self.names.len()];
        // A step of `rate` saves this share of what a whole Newton step would.
        let share = (self.rate * (2.0 - self.rate) / 2.0).max(0.0);
        if let Some(trend) = self.trend {
            gains[trend.input] = self.trend_gain;
        }
        for (split, gain) in splits().zip(self.trees.iter().flat_map(|tree| &tree.gains)) {
            gains[input(split)] += gain * share;
        }
        let values = self.trees.iter().flat_map(|tree| &tree.values);
        let weights = (biases.iter().map(|bias| bias * factor + offset))
            .chain(splits().map(|split| input(split) as f32))
            .chain(splits().map(threshold))
            .chain(values.map(|value| value * self.rate * self.calibration.slope * factor))
            .chain(gains);
        let fitted = ForestFitted {
            trees: self.trees.len(),
            inputs: self.names.clone(),
            categories: self.categories.clone(),
            trend: self.trend,
        };
        (fitted, weights.collect())
    }
}
