//! Splits a network's prediction among its inputs, by asking it about mixtures of a sample and a
//! blank one: a node without edges, with every input at its mean.
//!
//! The inputs are switched on one by one, and each is credited with the change that it makes. So the
//! parts add up exactly. The mean over an order and its reverse is the Shapley value where inputs
//! interact only in pairs.

use arrow::array::RecordBatch;
use tidegraph_core::Monitor;
use tidegraph_storage::{NodeId, Side, Snapshot};

use super::explain::Explanation;
use super::trained::Model;
use crate::architecture::GivenInputs;
use crate::error::Result;
use crate::label::{InputGroup, InputValue, TargetType};
use crate::link::Link;

/// The name of what a network computes from the graph by its own layers.
const HISTORY: &str = "the latest edges, as the network reads them";
/// About how many numbers the mixtures of one call hold.
const MAX_NUMBERS: usize = 1 << 22;

/// Appends the mixtures for the sample whose link has the index `link` and is followed by its blank.
/// The first is blank, and the others add the history and each group in turn, and then in reverse.
fn add_mixtures(given: &mut GivenInputs, link: usize, inputs: &[f32], groups: &[InputGroup]) {
    let forwards = [None].into_iter().chain(groups.iter().map(Some));
    let mut push = |link, row: &[f32]| {
        given.link_indices.push(link);
        given.inputs.extend_from_slice(row);
    };
    push(link + 1, &vec![0.0; inputs.len()]);
    for order in [Vec::from_iter(forwards.clone()), forwards.rev().collect()] {
        let (mut current, mut row) = (link + 1, vec![0.0; inputs.len()]);
        for group in order {
            match group {
                Some(group) => group.places.iter().for_each(|it| row[*it] = inputs[*it]),
                None => current = link,
            }
            push(current, &row);
        }
    }
}

/// The baseline, and the part of the history and of each group, from the `outputs` for one sample's mixtures.
fn parts(target: &TargetType, outputs: &[f32]) -> (f64, Vec<f64>) {
    let rows = Vec::from_iter(outputs.chunks(target.outputs()));
    let (steps, class) = (
        rows.len() / 2,
        target.estimate(rows[rows.len() - 1], 0.0).class,
    );
    let value = |mixture: usize| match target {
        TargetType::Number { .. } => target.estimate(rows[mixture], 0.0).score,
        _ => TargetType::logit(rows[mixture], class).0,
    };
    let change = |start: usize, step: usize| {
        value(start + step) - value(if step == 1 { 0 } else { start + step - 1 })
    };
    let part = |step| change(0, step).midpoint(change(steps, steps + 1 - step));
    (value(0), (1..=steps).map(part).collect())
}

impl Model {
    /// `rows` holds the columns of `samples`, if those are edges that are not stored.
    pub(super) fn attribute(
        &self,
        graph: &Snapshot,
        (samples, rows): (&[Link], Option<&RecordBatch>),
        monitor: &Monitor,
    ) -> Result<Vec<Explanation>> {
        let label = self.label_config()?;
        let (width, mut explanations) = (label.width(), Vec::new());
        let size = (MAX_NUMBERS / (2 * width * width + 1024)).max(1);
        for (index, samples) in samples.chunks(size).enumerate() {
            monitor.check()?;
            let rows = rows.map(|rows| rows.slice(index * size, samples.len()));
            let inputs = label.read_given(graph, (samples, rows.as_ref()))?;
            let groups = label.input_groups(graph, (samples, rows.as_ref()))?;
            let mut given = GivenInputs::default();
            for (index, sample) in samples.iter().enumerate() {
                let side = [Side::Dst, Side::Src][usize::from(sample.src == sample.dst)];
                given
                    .links
                    .push(Link::new(sample.src, sample.dst, sample.ts));
                given
                    .links
                    .push(Link::new(NodeId::UNSEEN, NodeId::unseen(side), sample.ts));
                add_mixtures(
                    &mut given,
                    2 * index,
                    &inputs[index * width..][..width],
                    &groups,
                );
            }
            let outputs = self.outputs_given(graph, &given, monitor)?;
            for (index, outputs) in outputs.chunks(outputs.len() / samples.len()).enumerate() {
                let (baseline, parts) = parts(&label.task.target, outputs);
                let named = groups
                    .iter()
                    .map(|it| (&*it.name, it.values[index].clone()));
                let named = [(HISTORY, InputValue::Missing)].into_iter().chain(named);
                let parts = named
                    .zip(parts)
                    .map(|((name, value), part)| (name.to_owned(), value, part));
                explanations.push(Explanation {
                    baseline,
                    parts: parts.collect(),
                });
            }
        }
        Ok(explanations)
    }
}
