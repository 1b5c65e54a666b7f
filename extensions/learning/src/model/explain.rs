//! Why a forest gives a score, and its scores for edges that need not be stored.

use std::any::Any;

use arrow::array::RecordBatch;
use tidegraph_core::Monitor;
use tidegraph_storage::Snapshot;

use super::trained::Model;
use crate::error::{Error, Result, catch_panics};
use crate::forest::Forest;
use crate::label::{Estimate, TargetType};
use crate::link::Link;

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

impl Model {
    fn forest(&self, purpose: &str) -> Result<&Forest> {
        self.label_config()?;
        let forest = (&*self.architecture as &dyn Any).downcast_ref();
        forest.ok_or_else(|| {
            Error::Invalid(format!(
                "{purpose} needs a forest, and this model is a network; train it USING PULSE with forest = true"
            ))
        })
    }

    /// Refuses a model that cannot be explained.
    pub fn check_explainable(&self) -> Result<()> {
        self.forest("explain()").map(drop)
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

    /// The prediction for each of `edges`, whose other columns are `rows`. Each sees the stored edges
    /// strictly before its time.
    pub fn predict_rows(
        &self,
        graph: &Snapshot,
        (edges, rows): (&[Link], &RecordBatch),
        monitor: &Monitor,
    ) -> Result<Vec<Estimate>> {
        self.check_rows(graph, Some(rows))?;
        let forest = self.forest("rows")?;
        let outputs = catch_panics(|| {
            forest.map(graph, (edges, Some(rows)), |rows| {
                monitor.check()?;
                Ok(forest.outputs(&self.weights, rows))
            })
        });
        self.estimates_of(&outputs?.concat())
    }

    /// For each sample, the parts of its prediction, largest first, and then the baseline. A sample
    /// is a node at a time, as a loop, or else an edge whose other columns are in `rows`.
    pub fn explain(
        &self,
        graph: &Snapshot,
        (samples, rows): (&[Link], Option<&RecordBatch>),
        monitor: &Monitor,
    ) -> Result<Vec<Vec<Contribution>>> {
        let forest = self.forest("explain()")?;
        self.check_rows(graph, rows)?;
        let target = &self.label_config()?.task.target;
        let explain = |rows: &mut [f32]| {
            monitor.check()?;
            let rows = rows.chunks(forest.inputs.len());
            Ok(Vec::from_iter(
                rows.map(|row| self.explain_row(forest, target, row)),
            ))
        };
        let chunks = catch_panics(|| forest.map(graph, (samples, rows), explain))?;
        Ok(chunks.into_iter().flatten().collect())
    }

    fn explain_row(&self, forest: &Forest, target: &TargetType, row: &[f32]) -> Vec<Contribution> {
        let outputs = forest.outputs(&self.weights, &mut row.to_vec());
        let Estimate { score, class } = target.estimate(&outputs, 0.0);
        let (mut baseline, mut parts) = forest.contributions(&self.weights, row, class);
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
        let mut all = Vec::from_iter(used.map(|((input, value), contribution)| {
            let value = Some(*value).filter(|value| !value.is_nan());
            let category = input.categories.as_ref().zip(value);
            Contribution {
                feature: category.map_or(input.name.clone(), |(categories, code)| {
                    format!("{} = {}", input.name, categories.name(code as usize))
                }),
                // Through text, 13.74 stays 13.74.
                value: value
                    .filter(|_| category.is_none())
                    .and_then(|it| it.to_string().parse().ok()),
                contribution,
            }
        }));
        all.sort_by(|left, right| right.contribution.abs().total_cmp(&left.contribution.abs()));
        all.push(Contribution {
            feature: "baseline".into(),
            value: None,
            contribution: baseline,
        });
        all
    }

    /// Each input that the forest uses, with its share of the training loss that they saved.
    pub fn importances(&self) -> Result<Vec<(String, f64)>> {
        let forest = self.forest("explain()")?;
        let gains = forest.importances(&self.weights);
        let total: f64 = gains.iter().sum();
        let used = forest
            .inputs
            .iter()
            .zip(gains)
            .filter(|(_, gain)| *gain > 0.0);
        let mut all = Vec::from_iter(used.map(|(input, gain)| (input.name.clone(), gain / total)));
        all.sort_by(|left, right| right.1.total_cmp(&left.1));
        Ok(all)
    }
}
