//! The samples and the metrics of `EVALUATE`, for a model outside Tidegraph.

use std::sync::Arc;

use arrow::array::RecordBatch;
use tidegraph_core::{Monitor, Options, Span, TimeRange};
use tidegraph_sampling::check_range;
use tidegraph_storage::Snapshot;

use super::accumulator::{MetricAccumulator, metrics_table};
use super::labels::{DEFAULT_K, ScoredSamples, label_metrics_table};
use super::link_floors::LinkFloors;
use super::options::{EvaluateOptions, UnseenNodes};
use super::test_set::TestSet;
use crate::batches::{LabelLinks, LinkSource, Loader};
use crate::error::{Error, Result};
use crate::label::Estimate;
use crate::split::{Protocol, Ranges, split_at_quantiles};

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
            options if options.negatives_from.is_some() => {
                let reason = "batches come from a graph alone, and cannot read a table";
                Err(Error::option("negatives_from", reason))
            }
            options if options.part.is_some() && options.protocol != Protocol::Tgb => {
                let reason = "needs the split of protocol = 'tgb'; otherwise give since and until";
                Err(Error::option("part", reason))
            }
            options => Ok(Self(options)),
        }
    }

    /// The links that `EVALUATE` scores for `range` and a model with this `lead`.
    ///
    /// The edges before the range count as the training range. Under TGB's protocol the ranges are
    /// those of its split instead, and [`TimeRange::ALL`] stands for the one that `part` names.
    pub fn links(
        &self,
        graph: &Snapshot,
        mut range: TimeRange,
        lead: Option<Span>,
    ) -> Result<Arc<dyn LinkSource>> {
        let mut ranges = Ranges {
            train: TimeRange::before(range.start),
            validation: None,
            test: Some(range),
        };
        if self.0.protocol == Protocol::Tgb {
            check_range(graph, range)?;
            ranges = split_at_quantiles(graph, TimeRange::before(graph.now()))?;
            let given = (range != TimeRange::ALL).then_some(range);
            range = self.0.range(given, &ranges)?;
        }
        let test_set = TestSet::new(graph, range, range.end, (&ranges, lead), &self.0)?;
        if self.0.unseen_nodes == UnseenNodes::Drop && test_set.edges() == 0 {
            let reason = "'drop' leaves no edge: none has both of its nodes before the range";
            return Err(Error::option("unseen_nodes", reason));
        }
        Ok(test_set.source())
    }

    /// The rows of `EVALUATE` for `scores`, which has one for each link of each batch, in order.
    pub fn evaluate(
        &self,
        loader: &Loader,
        scores: &[f64],
        monitor: &Monitor,
    ) -> Result<RecordBatch> {
        let (source, lead) = (loader.source(), loader.options.lead);
        let floors = LinkFloors::new(&loader.graph, source.batches(), lead);
        let mut accumulator = MetricAccumulator::new(source.kinds(), &self.0, Some(floors));
        let mut total = 0;
        for index in 0..source.batches().len() {
            monitor.check()?;
            let batch = source.links(index);
            if let Some(scores) = scores.get(total..total + batch.links.len()) {
                accumulator.add(&batch, scores);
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
