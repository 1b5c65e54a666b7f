//! `EVALUATE`: a model's scores on the edges of a range and on negatives, and their metrics.

mod accumulator;
mod eval_set;
mod external;
mod labels;
mod options;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tidegraph_core::{Monitor, Options, TimeRange};
use tidegraph_sampling::check_range;
use tidegraph_storage::Snapshot;

use accumulator::MetricAccumulator;
pub(crate) use accumulator::MetricRow;
pub(crate) use eval_set::EvalSet;
use eval_set::{EDGES, EvalBatch};
pub use external::{ExternalEvalSet, ExternalEvaluator};
pub(crate) use labels::ScoredSamples;
pub(crate) use options::{EvaluateOptions, Negatives, Protocol, UnseenNodes};

use crate::architecture::{Link, Output};
use crate::batch_builder::RecordBatchBuilder;
use crate::edgebank::is_repeat;
use crate::label::refuse_link_options;
use crate::{Error, Model, Result};

/// An evaluation whose options have been checked.
#[derive(Debug)]
pub struct Evaluation {
    model: Arc<Model>,
    graph: Snapshot,
    range: TimeRange,
    options: EvaluateOptions,
}

impl Evaluation {
    /// Checks the request, and scores nothing. With no `range`, it takes the model's test range.
    pub fn new(
        model: Arc<Model>,
        graph: Snapshot,
        range: Option<TimeRange>,
        mut options: Options,
    ) -> Result<Self> {
        if model.predicts_labels() {
            refuse_link_options(&options, EvaluateOptions::LINK_ONLY_OPTIONS)?;
        }
        let own: EvaluateOptions = options.take()?;
        options.finish()?;
        own.validate()?;
        model.check_graph(&graph)?;
        let range = range.or(model.description.ranges.test).ok_or_else(|| {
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
            options: own,
        })
    }

    /// The columns of the result.
    pub fn schema(&self) -> SchemaRef {
        match (self.options.detail, self.model.predicts_labels()) {
            (true, _) => self.detail(&[], &EvalBatch::default(), &[]).schema(),
            (false, true) => labels::metrics_table(&[]).schema(),
            (false, false) => metrics_table(&[]).schema(),
        }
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
            true => scored.detail(graph),
            false => {
                labels::metrics_table(&[scored.report(model, graph, range, self.options.seed)?])
            }
        }])
    }

    /// Says how many of the edges are among those that the model was trained or validated on.
    fn report_seen_edges(&self, monitor: &Monitor) {
        let (graph, description) = (&self.graph, &self.model.description);
        let parts = [
            ("trained", Some(description.ranges.train)),
            ("validated", description.ranges.validation),
        ];
        let seen = Vec::from_iter(parts.into_iter().filter_map(|(verb, range)| {
            let edges = graph.count(range?.intersect(self.range));
            (edges > 0).then(|| format!("{verb} on {edges}"))
        }));
        if seen.is_empty() {
            return;
        }
        let condition = match &description.fingerprint {
            Some(fingerprint) if fingerprint.matches(graph) => "",
            Some(_) => return,
            None => "if this graph holds its training data, ",
        };
        monitor.notice(format!(
            "{condition}the model was {} of these {} edges, so the metrics may overstate how it \
             does on new ones; it has seen no edge from {} on",
            seen.join(" and "),
            graph.count(self.range),
            description.ranges.seen_until()
        ));
    }

    fn run_links(&self, monitor: &Monitor) -> Result<Vec<RecordBatch>> {
        let ranges = &self.model.description.ranges;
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
        let (mut accumulator, mut details) = (
            MetricAccumulator::new(&eval_set.groups, &self.options),
            Vec::new(),
        );
        let (mut left_out, mut filled_in) = (0, 0);
        let output = self.options.output();
        self.model
            .score_batches(&eval_set, output, monitor, &progress, |rows, scores| {
                left_out += rows.left_out;
                filled_in += rows.filled_in;
                match self.options.detail {
                    true => details.push(self.detail(&eval_set.groups, rows, scores)),
                    false => self.model.count(&eval_set, rows, scores, &mut accumulator),
                }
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

    fn detail(&self, groups: &[String], rows: &EvalBatch, scores: &[f64]) -> RecordBatch {
        details(&self.graph, &rows.links, scores, |row| {
            let group = rows.group[row];
            (group == EDGES, &groups[usize::from(group)])
        })
    }
}

/// A row for each of `links`. `label_and_kind` gives the label and the kind of a row.
fn details<'a>(
    graph: &Snapshot,
    links: &[Link],
    scores: &[f64],
    label_and_kind: impl Fn(usize) -> (bool, &'a str),
) -> RecordBatch {
    let src = Vec::from_iter(links.iter().map(|link| link.src));
    let dst = Vec::from_iter(links.iter().map(|link| link.dst));
    RecordBatchBuilder::new(&Vec::from_iter(0..scores.len()))
        .array("src", graph.names(&src), false)
        .array("dst", graph.names(&dst), false)
        .time("ts", |row| links[*row].ts)
        .count("label", |row| u64::from(label_and_kind(*row).0))
        .text("kind", |row| label_and_kind(*row).1)
        .metric("score", |row| Some(scores[*row]))
        .finish()
}

fn metrics_table(metric_rows: &[MetricRow]) -> RecordBatch {
    RecordBatchBuilder::new(metric_rows)
        .text("kind", |row| &row.kind)
        .count("positives", |row| row.positives)
        .count("negatives", |row| row.negatives)
        .metric("auc", |row| row.auc)
        .metric("floor_auc", |row| row.floor_auc)
        .metric("ap", |row| row.ap)
        .metric("mrr", |row| row.mrr)
        .metric("hits_10", |row| row.hits_10)
        .finish()
}

impl Model {
    /// Scores `eval_set` and counts it up. `progress` hears how many of its edges are done.
    pub(crate) fn evaluate(
        &self,
        eval_set: &EvalSet,
        options: &EvaluateOptions,
        monitor: &Monitor,
        progress: &dyn Fn(u64),
    ) -> Result<MetricAccumulator> {
        let mut accumulator = MetricAccumulator::new(&eval_set.groups, options);
        self.score_batches(
            eval_set,
            options.output(),
            monitor,
            progress,
            |rows, scores| {
                self.count(eval_set, rows, scores, &mut accumulator);
            },
        )?;
        Ok(accumulator)
    }

    /// Passes each batch of `eval_set` to `visit` with its scores.
    fn score_batches(
        &self,
        eval_set: &EvalSet,
        output: Output,
        monitor: &Monitor,
        progress: &dyn Fn(u64),
        mut visit: impl FnMut(&EvalBatch, &[f64]),
    ) -> Result<()> {
        for (rows, done) in eval_set.batches() {
            let scores =
                self.scores_in_chunks(&eval_set.graph, &rows.links, output, monitor, &|_| ())?;
            visit(&rows, &scores);
            progress(done);
        }
        Ok(())
    }

    fn count(
        &self,
        eval_set: &EvalSet,
        rows: &EvalBatch,
        scores: &[f64],
        accumulator: &mut MetricAccumulator,
    ) {
        let context = &self.description.context;
        accumulator.add(rows, scores, |row| {
            let (graph, link) = (&eval_set.graph, rows.links[row]);
            is_repeat(graph, link, context.cutoff(graph, link.ts))
        });
    }
}
