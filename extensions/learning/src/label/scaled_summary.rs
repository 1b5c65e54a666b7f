//! A summary's inputs in the form that a network needs: without heavy tails, and standardised.

use serde::{Deserialize, Serialize};
use tidegraph_storage::Snapshot;

use super::summary::{Summary, positions};
use super::task::LabelTask;
use crate::error::Result;
use crate::inputs::MAX_DEVIATIONS;
use crate::link::Link;
use crate::running_stats::RunningStats;

/// How many of the commonest categories get an input each.
const MAX_CATEGORIES: usize = 16;
/// A rare input is not blown up by more than the inverse of this.
const MIN_DEVIATION: f64 = 0.1;

/// One input of a network.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ScaledInput {
    name: String,
    /// If set, the input is whether the category has this code.
    code: Option<usize>,
    mean: f32,
    deviation: f32,
}

impl ScaledInput {
    fn unscaled(&self, value: f32) -> f32 {
        match self.code {
            Some(code) => f32::from(value == code as f32),
            None => value.abs().ln_1p().copysign(value),
        }
    }
}

/// The inputs of `summary` that vary among `samples`.
pub fn fit_scales(
    summary: &Summary,
    source: (&LabelTask, &Snapshot),
    samples: &[Link],
) -> Result<Vec<ScaledInput>> {
    let inputs = summary.inputs(source.0);
    let rows = summary.map(source, (samples, None), |rows| Ok(rows.to_vec()))?;
    let mut scaled = Vec::new();
    for (index, input) in inputs.iter().enumerate() {
        let codes = match &input.categories {
            Some(it) => Vec::from_iter((0..=it.names.len()).take(MAX_CATEGORIES).map(Some)),
            None => vec![None],
        };
        for code in codes {
            let (name, mut stats) = (input.name.clone(), RunningStats::default());
            let mut one = ScaledInput {
                name,
                code,
                mean: 0.0,
                deviation: 1.0,
            };
            let values = rows
                .iter()
                .flat_map(|it| it.iter().skip(index).step_by(inputs.len()));
            let values = values
                .map(|it| one.unscaled(*it))
                .filter(|it| it.is_finite());
            values.for_each(|value| stats.add(value.into()));
            let (mean, deviation) = stats.mean_and_deviation();
            // A whole vector counts as one input.
            let deviation = deviation.max(MIN_DEVIATION) * (input.vector_width as f64).sqrt();
            (one.mean, one.deviation) = (mean as f32, deviation as f32);
            scaled.extend(stats.varies().then_some(one));
        }
    }
    Ok(scaled)
}

/// The place of each of `scaled` in a row of `summary`, and the width of that row.
pub fn layout(
    summary: &Summary,
    task: &LabelTask,
    scaled: &[ScaledInput],
) -> Result<(Vec<usize>, usize)> {
    let inputs = summary.inputs(task);
    let names = scaled.iter().map(|input| input.name.as_str());
    Ok((positions(&inputs, names)?, inputs.len()))
}

/// The values of `scaled` for each of `rows`. A missing value is the mean.
pub fn scale(scaled: &[ScaledInput], layout: &(Vec<usize>, usize), rows: &[f32]) -> Vec<f32> {
    let values = rows.chunks(layout.1).flat_map(|row| {
        scaled.iter().zip(&layout.0).map(|(input, position)| {
            let value = (input.unscaled(row[*position]) - input.mean) / input.deviation;
            match value.is_nan() {
                true => 0.0,
                false => value.clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS),
            }
        })
    });
    values.collect()
}
