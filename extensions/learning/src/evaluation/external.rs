//! The samples and the metrics of `EVALUATE`, for a model outside Tidegraph.

use std::sync::Arc;

use arrow::array::RecordBatch;
use tidegraph_core::{Monitor, Options, TimeRange};
use tidegraph_storage::Snapshot;

use super::accumulator::{MetricAccumulator, metrics_table};
use super::eval_set::EvalSet;
use super::labels::{DEFAULT_K, ScoredSamples, label_metrics_table};
use super::options::{EvaluateOptions, UnseenNodes};
use crate::batches::{LabelLinks, LinkSource, Loader};
use crate::error::{Error, Result};
use crate::label::Estimate;
use crate::split::Ranges;

/// Computes metrics from scores that were made elsewhere. The default compares the edges with each
/// kind of negative, and with all kinds together.
#[derive(Debug, Clone, Default)]
pub struct ExternalEvaluator(EvaluateOptions);

impl ExternalEvaluator {
    /// Takes the options of `EVALUATE`.
    pub fn new(options: Options) -> Result<Self> {
        match EvaluateOptions::read(options)? {
            EvaluateOptions { detail: true, .. } => {
                Err(Error::option("detail", "batches hold every sample anyway"))
            }
            options => Ok(Self(options)),
        }
    }

    /// The links that `EVALUATE` scores for `range`. The edges before it count as the training range.
    pub fn links(&self, graph: &Snapshot, range: TimeRange) -> Result<Arc<dyn LinkSource>> {
        let ranges = Ranges {
            train: TimeRange::before(range.start),
            validation: None,
            test: Some(range),
        };
        let eval_set = EvalSet::test(graph, range, range.end, &ranges, &self.0)?;
        if self.0.unseen_nodes == UnseenNodes::Drop && eval_set.edges() == 0 {
            let reason = "'drop' leaves no edge: none has both of its nodes before the range";
            return Err(Error::option("unseen_nodes", reason));
        }
        Ok(Arc::new(eval_set))
    }

    /// The rows of `EVALUATE` for `scores`, which has one for each link of each batch, in order.
    pub fn evaluate(
        &self,
        loader: &Loader,
        scores: &[f64],
        monitor: &Monitor,
    ) -> Result<RecordBatch> {
        let (source, lead) = (loader.source(), loader.options.lead);
        let (mut accumulator, mut total) = (MetricAccumulator::new(source.kinds(), &self.0), 0);
        for index in 0..source.batches().len() {
            monitor.check()?;
            let batch = source.links(index);
            if let Some(scores) = scores.get(total..total + batch.links.len()) {
                accumulator.add(&loader.graph, lead, &batch, scores);
            }
            total += batch.links.len();
        }
        check_scores(scores, total)?;
        Ok(metrics_table(&accumulator.metric_rows()))
    }

    /// The row of `EVALUATE` for a label, from a score for each sample of `source`, in order.
    pub fn evaluate_label(source: &LabelLinks, scores: &[f64]) -> Result<RecordBatch> {
        check_scores(scores, source.labelled.samples.len())?;
        let scored = ScoredSamples {
            labelled: source.labelled.clone(),
            estimates: scores
                .iter()
                .map(|&score| Estimate { score, class: 0 })
                .collect(),
        };
        let report = scored.report(
            &source.task,
            None,
            (&source.graph, source.range),
            (DEFAULT_K, source.seed),
        )?;
        Ok(label_metrics_table(&source.task.target, &[report]))
    }
}

fn check_scores(scores: &[f64], links: usize) -> Result<()> {
    match (scores.iter().position(|score| score.is_nan()), scores.len()) {
        (Some(index), _) => Err(Error::Invalid(format!("score {index} is NaN"))),
        (None, given) if given == links => Ok(()),
        (None, given) => Err(Error::Invalid(format!(
            "the batches hold {links} links, but there are {given} scores; score every link of every batch, in order"
        ))),
    }
}
