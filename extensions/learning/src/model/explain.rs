//! Why a label model gives a score, and its scores for edges that need not be stored.

use std::any::Any;

use arrow::array::RecordBatch;
use tidegraph_core::{Monitor, TimeRange};
use tidegraph_storage::Snapshot;

use super::trained::Model;
use crate::architecture::GivenInputs;
use crate::error::{Error, Result, catch_panics};
use crate::forest::Forest;
use crate::label::{Estimate, InputValue, TargetType};
use crate::link::Link;

/// How many samples give the importances of a network's inputs.
const IMPORTANCE_SAMPLES: usize = 64;
/// How many rows a network scores at a time.
const ROW_CHUNK_SIZE: usize = 1 << 14;

/// One input's part in a prediction.
#[derive(Debug, Clone)]
pub struct Contribution {
    /// The input, in words. A category's value is part of it.
    pub feature: String,
    /// The input's value, if it is a number.
    pub value: Option<f64>,
    /// What it adds to the logit or to the predicted value.
    pub contribution: f64,
}

/// A prediction as a baseline, and each input's name, value and part.
pub(super) struct Explanation {
    pub baseline: f64,
    pub parts: Vec<(String, InputValue, f64)>,
}

impl Explanation {
    /// The parts that are not zero, largest first, and then the baseline.
    fn into_contributions(mut self) -> Vec<Contribution> {
        self.parts.retain(|(.., part)| *part != 0.0);
        (self.parts).sort_by(|left, right| right.2.abs().total_cmp(&left.2.abs()));
        (self.parts).push(("baseline".into(), InputValue::Missing, self.baseline));
        let describe = |(name, value, contribution)| {
            let (feature, value) = match value {
                InputValue::Missing => (name, None),
                // Through text, 13.74 stays 13.74.
                InputValue::Number(number) => (name, f32::to_string(&number).parse().ok()),
                InputValue::Category(category) => (format!("{name} = {category}"), None),
            };
            Contribution {
                feature,
                value,
                contribution,
            }
        };
        self.parts.into_iter().map(describe).collect()
    }
}

impl Model {
    fn forest(&self) -> Option<&Forest> {
        (&*self.architecture as &dyn Any).downcast_ref()
    }

    /// Refuses `rows` for a model of nodes, and their absence for a model of edges.
    fn check_rows(&self, graph: &Snapshot, rows: Option<&RecordBatch>) -> Result<()> {
        self.check_labels(graph)?;
        match (self.label_config()?.task.is_of_edges(), rows) {
            (true, None) => Err("this model predicts for each edge, so give rows => 'table'"),
            (false, Some(_)) => Err("this model predicts for each node, so it takes no rows"),
            _ => Ok(()),
        }
        .map_err(|message| Error::Invalid(message.into()))
    }

    /// A network's outputs for `given`, as its target's type reads them.
    pub(super) fn outputs_given(
        &self,
        graph: &Snapshot,
        given: &GivenInputs,
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        let predict = || (self.architecture).predict_given(&self.weights, graph, given, monitor);
        let (mut outputs, offset) = self.mapped(catch_panics(predict)?)?;
        outputs.iter_mut().for_each(|it| *it += offset as f32);
        Ok(outputs)
    }

    /// The prediction for each of `edges`, whose other columns are `rows`. Each sees the stored edges
    /// strictly before its time.
    pub fn predict_rows(
        &self,
        graph: &Snapshot,
        (edges, rows): (&[Link], &RecordBatch),
        monitor: &Monitor,
    ) -> Result<Vec<Estimate>> {
        self.check_rows(graph, Some(rows))?;
        if let Some(forest) = self.forest() {
            let outputs = catch_panics(|| {
                forest.map(graph, (edges, Some(rows)), |rows| {
                    monitor.check()?;
                    Ok(forest.outputs(&self.weights, rows))
                })
            });
            return self.estimates_of(outputs?.concat());
        }
        let (label, mut estimates) = (self.label_config()?, Vec::with_capacity(edges.len()));
        for links in edges.chunks(ROW_CHUNK_SIZE) {
            monitor.check()?;
            let rows = rows.slice(estimates.len(), links.len());
            let given = GivenInputs {
                links: links.to_vec(),
                link_indices: (0..links.len()).collect(),
                inputs: catch_panics(|| label.read_given(graph, (links, Some(&rows))))?,
            };
            let (outputs, target) = (
                self.outputs_given(graph, &given, monitor)?,
                &label.task.target,
            );
            estimates.extend((outputs.chunks(target.outputs())).map(|it| target.estimate(it, 0.0)));
        }
        Ok(estimates)
    }

    /// For each sample, the parts of its prediction, largest first, and then the baseline. A sample
    /// is a node at a time, as a loop, or else an edge whose other columns are in `rows`.
    pub fn explain(
        &self,
        graph: &Snapshot,
        (samples, rows): (&[Link], Option<&RecordBatch>),
        monitor: &Monitor,
    ) -> Result<Vec<Vec<Contribution>>> {
        self.check_rows(graph, rows)?;
        let Some(forest) = self.forest() else {
            let all = catch_panics(|| self.attribute(graph, (samples, rows), monitor))?;
            return Ok(Vec::from_iter(
                all.into_iter().map(Explanation::into_contributions),
            ));
        };
        let target = &self.label_config()?.task.target;
        let explain = |rows: &mut [f32]| {
            monitor.check()?;
            let rows = rows.chunks(forest.inputs.len());
            Ok(Vec::from_iter(rows.map(|row| {
                self.follow_trees(forest, target, row).into_contributions()
            })))
        };
        let chunks = catch_panics(|| forest.map(graph, (samples, rows), explain))?;
        Ok(chunks.into_iter().flatten().collect())
    }

    fn follow_trees(&self, forest: &Forest, target: &TargetType, row: &[f32]) -> Explanation {
        let outputs = forest.outputs(&self.weights, &mut row.to_vec());
        let Estimate { score, class } = target.estimate(&outputs, 0.0);
        // A class gains from what speaks against the others, too.
        let (logit, slopes) = TargetType::logit(&outputs, class);
        let (mut baseline, mut parts) = forest.contributions(&self.weights, row, &slopes);
        let terms = slopes
            .iter()
            .zip(&outputs)
            .map(|(slope, it)| slope * f64::from(*it));
        baseline += logit - terms.sum::<f64>();
        if let TargetType::Number { is_log: true, .. } = target {
            // The parts are those of a logarithm. Each keeps its share of the change in the value.
            let sum: f64 = parts.iter().sum();
            baseline = baseline.exp();
            let factor = if sum.abs() < 1e-3 {
                baseline.midpoint(score)
            } else {
                (score - baseline) / sum
            };
            parts.iter_mut().for_each(|part| *part *= factor);
        }
        let used = (forest.inputs.iter().zip(row).zip(parts)).filter(|(_, part)| *part != 0.0);
        let parts =
            used.map(|((input, value), part)| (input.name.clone(), input.value(*value), part));
        Explanation {
            baseline,
            parts: parts.collect(),
        }
    }

    /// Each input that the model uses, with its share of the training loss that a forest saved, or of
    /// how much a network's contributions vary.
    pub fn importances(&self, graph: &Snapshot, monitor: &Monitor) -> Result<Vec<(String, f64)>> {
        let mut all = match self.forest() {
            Some(forest) => {
                let names = forest.inputs.iter().map(|input| input.name.clone());
                Vec::from_iter(names.zip(forest.importances(&self.weights)))
            }
            None => catch_panics(|| self.contribution_spreads(graph, monitor))?,
        };
        let total: f64 = all.iter().map(|(_, size)| size).sum();
        all.retain(|(_, size)| *size > 0.0);
        all.iter_mut().for_each(|(_, size)| *size /= total);
        all.sort_by(|left, right| right.1.total_cmp(&left.1));
        Ok(all)
    }

    /// Each input's absolute deviations from its mean contribution, summed over samples of the training
    /// range or, in a graph without that, of the whole. A part that all samples share tells none apart.
    fn contribution_spreads(
        &self,
        graph: &Snapshot,
        monitor: &Monitor,
    ) -> Result<Vec<(String, f64)>> {
        self.check_labels(graph)?;
        let (task, train) = (&self.label_config()?.task, self.metadata.ranges.train);
        let range = match graph.count(train) {
            0 => TimeRange::before(graph.now()),
            _ => train,
        };
        let mut samples = match task.is_of_edges() {
            true => task.links(graph, range)?,
            false => task.nodes_at(graph, range.end)?,
        };
        let stride = samples.len().div_ceil(IMPORTANCE_SAMPLES).max(1);
        samples = samples.into_iter().step_by(stride).collect();
        let mut inputs: Vec<(String, Vec<f64>)> = Vec::new();
        for Explanation { parts, .. } in self.attribute(graph, (&samples, None), monitor)? {
            inputs.resize(parts.len(), Default::default());
            for (input, (name, _, part)) in inputs.iter_mut().zip(parts) {
                input.0 = name;
                input.1.push(part);
            }
        }
        let spread = |(name, parts): (String, Vec<f64>)| {
            let mean = parts.iter().sum::<f64>() / parts.len() as f64;
            (name, parts.iter().map(|part| (part - mean).abs()).sum())
        };
        Ok(inputs.into_iter().map(spread).collect())
    }
}
