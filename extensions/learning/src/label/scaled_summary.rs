//! The inputs that a network reads of a summary.

use tidegraph_storage::Snapshot;

use super::summary::{Summary, positions};
use super::task::LabelTask;
use crate::error::Result;
use crate::inputs::ScaledInput;
use crate::link::Link;

/// How many of the commonest categories get an input each.
const MAX_CATEGORIES: usize = 16;

/// The inputs of `summary` that vary among `samples`.
pub fn fit_scales(
    summary: &Summary,
    source: (&LabelTask, &Snapshot),
    samples: &[Link],
) -> Result<Vec<ScaledInput>> {
    let inputs = summary.inputs(source.0);
    let rows = (summary.map(source, (samples, None), |rows| Ok(rows.to_vec()))?).concat();
    let scaled = inputs.iter().enumerate().flat_map(|(index, input)| {
        let about = (&*input.name, input.categories.as_ref(), input.vector_width);
        let values = rows.iter().copied().skip(index).step_by(inputs.len());
        ScaledInput::fit(about, MAX_CATEGORIES, values)
    });
    Ok(scaled.collect())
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

/// The values of `scaled` for each of `rows`.
pub fn scale(scaled: &[ScaledInput], layout: &(Vec<usize>, usize), rows: &[f32]) -> Vec<f32> {
    let values = rows.chunks(layout.1).flat_map(|row| {
        (scaled.iter().zip(&layout.0)).map(|(input, position)| input.scale(row[*position]))
    });
    values.collect()
}
