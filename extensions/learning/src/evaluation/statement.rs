//! `EVALUATE`: checks the request, runs it, and gives its notices.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use serde::Deserialize;
use tidegraph_core::{Monitor, Options, TimeRange};
use tidegraph_sampling::check_range;
use tidegraph_storage::Snapshot;

use super::accumulator::{EDGES, MetricAccumulator, metrics_table};
use super::details::details;
use super::eval_set::EvalSet;
use super::labels::{DEFAULT_K, ScoredSamples, label_metrics_table};
use super::options::EvaluateOptions;
use crate::batches::{LinkBatch, LinkSource};
use crate::error::{Error, Result};
use crate::label::{TaskKind, refuse_link_options};
use crate::model::Model;

/// An evaluation whose options have been checked.
#[derive(Debug)]
pub struct Evaluation {
    model: Arc<Model>,
    graph: Snapshot,
    range: TimeRange,
    options: EvaluateOptions,
    /// The `k` of a label model's `precision_k`.
    k: usize,
}

#[derive(Deserialize)]
#[serde(default)]
struct LabelEvaluateOptions {
    /// How many of the highest scores `precision_k` counts.
    k: usize,
}

impl Default for LabelEvaluateOptions {
    fn default() -> Self {
        Self { k: DEFAULT_K }
    }
}

impl Evaluation {
    /// Checks the request, and scores nothing. With no `range`, it takes the model's test range.
    pub fn new(
        model: Arc<Model>,
        graph: Snapshot,
        range: Option<TimeRange>,
        mut options: Options,
    ) -> Result<Self> {
        let mut own = LabelEvaluateOptions::default();
        if model.predicts_labels() {
            refuse_link_options(&options, EvaluateOptions::LINK_ONLY_OPTIONS)?;
            own = options.take()?;
        }
        if own.k == 0 {
            return Err(Error::option("k", "must be at least 1"));
        }
        let options = EvaluateOptions::read(options)?;
        model.check_graph(&graph)?;
        let range = range.or(model.metadata.ranges.test).ok_or_else(|| {
            Error::Invalid(
                "the model was trained with no test range; choose the edges with WHERE ts >= '...'"
                    .into(),
            )
        })?;
        check_range(&graph, range)?;
        Ok(Self {
            model,
            graph,
            range,
            options,
            k: own.k,
        })
    }

    /// The columns of the result.
    pub fn schema(&self) -> SchemaRef {
        let no_rows = match (self.options.detail, self.model.label_config()) {
            (true, Ok(_)) => (ScoredSamples::default().detail(&self.model, &self.graph))
                .expect("no rows have no faults"),
            (true, Err(_)) => self.detail(&[], &LinkBatch::default(), &[]),
            (false, Ok(label)) => label_metrics_table(&label.task.target, &[]),
            (false, Err(_)) => metrics_table(&[]),
        };
        no_rows.schema()
    }

    /// A row for each kind of negative, one for a label or, with `detail`, one for each sample.
    pub fn run(&self, monitor: &Monitor) -> Result<Vec<RecordBatch>> {
        self.report_seen_edges(monitor);
        if !self.model.predicts_labels() {
            return self.run_links(monitor);
        }
        let (model, graph, range) = (&self.model, &self.graph, self.range);
        let progress = |done, total| monitor.progress("evaluating", done, Some(total));
        let scored = ScoredSamples::new(model, graph, range, monitor, &progress)?;
        Ok(vec![match self.options.detail {
            true => scored.detail(model, graph)?,
            false => {
                let (task, summary) =
                    (&model.label_config()?.task, model.metadata.summary.as_ref());
                let threshold = summary.and_then(|it| it.threshold.as_ref()?.parse().ok());
                let report =
                    scored.report(task, threshold, (graph, range), (self.k, self.options.seed))?;
                label_metrics_table(&task.target, &[report])
            }
        }])
    }

    /// Says how many of the edges are among those that the model was trained or validated on.
    fn report_seen_edges(&self, monitor: &Monitor) {
        let (graph, metadata) = (&self.graph, &self.model.metadata);
        // Those nodes' labels were never seen, whatever the range.
        if (self.model.label_config()).is_ok_and(|it| matches!(it.task.kind, TaskKind::Node(_))) {
            return;
        }
        let parts = [
            ("trained", Some(metadata.ranges.train)),
            ("validated", metadata.ranges.validation),
        ];
        let seen = Vec::from_iter(parts.into_iter().filter_map(|(verb, range)| {
            let edges = graph.count(range?.intersect(self.range));
            (edges > 0).then(|| format!("{verb} on {edges}"))
        }));
        if seen.is_empty() {
            return;
        }
        let condition = match &metadata.fingerprint {
            Some(fingerprint) if fingerprint.matches(graph) => "",
            Some(_) => return,
            None => "if this graph holds its training data, ",
        };
        monitor.notice(format!(
            "{condition}the model was {} of these {} edges, so the metrics may overstate how it \
             does on new ones; it has seen no edge from {} on",
            seen.join(" and "),
            graph.count(self.range),
            metadata.ranges.seen_until()
        ));
    }

    fn run_links(&self, monitor: &Monitor) -> Result<Vec<RecordBatch>> {
        let ranges = &self.model.metadata.ranges;
        let eval_set = EvalSet::test(
            &self.graph,
            self.range,
            self.range.end,
            ranges,
            &self.options,
        )?;
        let total = eval_set.edges();
        if total == 0 {
            let reason = format!(
                "'drop' leaves no edge: none has both of its nodes in the training range, {}",
                ranges.train
            );
            return Err(Error::option("unseen_nodes", reason));
        }
        let progress = |done| monitor.progress("evaluating", done, Some(total));
        let mut accumulator = MetricAccumulator::new(eval_set.kinds(), &self.options);
        let (mut details, mut left_out, mut filled_in) = (Vec::new(), 0, 0);
        let (lead, output) = (self.model.metadata.context.lead, self.options.output());
        eval_set.score(&self.model, output, monitor, |samples, batch, scores| {
            left_out += samples.left_out;
            filled_in += eval_set.filled_in(samples);
            match self.options.detail {
                true => details.push(self.detail(&eval_set.groups, batch, scores)),
                false => accumulator.add(&self.graph, lead, batch, scores),
            }
            progress(samples.batch.offset + samples.batch.len);
        })?;
        if left_out > 0 {
            monitor.notice(format!(
                "{left_out} negatives had no valid choice and were left out"
            ));
        }
        if filled_in > 0 {
            let kind = &eval_set.groups[1];
            monitor.notice(format!(
                "there are too few {kind} pairs, so {filled_in} negatives are random"
            ));
        }
        Ok(if self.options.detail {
            details
        } else {
            vec![metrics_table(&accumulator.metric_rows())]
        })
    }

    fn detail(&self, groups: &[String], rows: &LinkBatch, scores: &[f64]) -> RecordBatch {
        details(&self.graph, &rows.links, scores, |row| {
            let group = rows.kind[row];
            (group == EDGES, &groups[usize::from(group)])
        })
    }
}
