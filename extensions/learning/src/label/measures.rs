//! The metrics of each type of target.

use super::labelled::LabelledSamples;
use super::target::{Estimate, TargetType};
use crate::metrics::{auc, average_precision, macro_f1, precision_at};

impl TargetType {
    /// The name of each metric and of its floor. The first metric decides which rule is the floor.
    pub fn metric_names(&self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Boolean => &[
                ("auc", "floor_auc"),
                ("ap", "floor_ap"),
                ("precision_k", "floor_precision_k"),
            ],
            Self::Number { .. } => &[("rmse", "floor_rmse"), ("mae", "floor_mae")],
            Self::Class { .. } => &[
                ("accuracy", "floor_accuracy"),
                ("macro_f1", "floor_macro_f1"),
            ],
        }
    }

    /// The value of each of those metrics. `k` is that of `precision_k`.
    pub fn metrics(
        &self,
        labelled: &LabelledSamples,
        estimates: &[Estimate],
        k: usize,
    ) -> Vec<Option<f64>> {
        let pairs = || labelled.labels.iter().zip(estimates);
        let mean = |of: &dyn Fn(f64, &Estimate) -> f64| {
            pairs().map(|(label, it)| of(*label, it)).sum::<f64>() / estimates.len() as f64
        };
        match self {
            Self::Boolean => {
                let labels = labelled.flags();
                let scores = Vec::from_iter(estimates.iter().map(|it| it.score));
                vec![
                    auc(&labels, &scores),
                    average_precision(&labels, &scores),
                    precision_at(k, &labels, &scores),
                ]
            }
            Self::Number { .. } => vec![
                Some(mean(&|label, it| (label - it.score).powi(2)).sqrt()),
                Some(mean(&|label, it| (label - it.score).abs())),
            ],
            Self::Class { .. } => vec![
                Some(mean(&|label, it| f64::from(label as usize == it.class))),
                Some(macro_f1(
                    pairs().map(|(label, it)| (*label as usize, it.class)),
                )),
            ],
        }
    }
}
