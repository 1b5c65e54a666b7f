//! `EVALUATE`: checks the request, runs it, and gives its notices.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use serde::Deserialize;
use tidegraph_core::{Monitor, Options, TimeRange};
use tidegraph_sampling::check_range;
use tidegraph_storage::Snapshot;

use super::accumulator::{NEW_RECEIVERS, metrics_table};
use super::details::details;
use super::labels::{DEFAULT_K, ScoredSamples, label_metrics_table};
use super::options::{EvaluateOptions, Negatives};
use super::receivers::FixedNegatives;
use super::test_set::{MissingNegatives, TestSet};
use crate::batches::LinkBatch;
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
    /// Checks the request, and scores nothing. With no `range`, it takes the model's test range,
    /// or the one that the option `part` names.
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
        let range = options.range(range, &model.metadata.ranges)?;
        check_range(&graph, range)?;
        Ok(Self {
            model,
            graph,
            range,
            options,
            k: own.k,
        })
    }

    /// If `negatives_from` names a table, has `read` give its negatives for this evaluation.
    pub fn read_negatives<E>(
        &mut self,
        read: impl FnOnce(&str, &Model, &Snapshot, TimeRange) -> std::result::Result<FixedNegatives, E>,
    ) -> std::result::Result<(), E> {
        if let Some(table) = &self.options.negatives_from {
            self.options.fixed = Some(Arc::new(read(table, &self.model, &self.graph, self.range)?));
        }
        Ok(())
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
            ("trained", Some(metadata.trained_range())),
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
        let (metadata, range) = (&self.model.metadata, self.range);
        let (ranges, lead) = (&metadata.ranges, metadata.context.lead);
        let test_set = TestSet::new(&self.graph, range, range.end, (ranges, lead), &self.options)?;
        let (total, kinds) = (test_set.edges(), test_set.source().kinds());
        if total == 0 {
            let reason = format!(
                "'drop' leaves no edge: none has both of its nodes in the training range, {}",
                ranges.train
            );
            return Err(Error::option("unseen_nodes", reason));
        }
        let (mut accumulator, mut details) = (test_set.accumulator(), Vec::new());
        let (ranks_all, mut new_receivers) = (self.options.negatives() == Negatives::All, 0);
        let missing = test_set.score(&self.model, monitor, |batch, scores, done| {
            if ranks_all {
                new_receivers += batch.kind.iter().filter(|it| **it == NEW_RECEIVERS).count();
            }
            match self.options.detail {
                true => details.push(self.detail(&kinds, batch, scores)),
                false => accumulator.add(batch, scores),
            }
            monitor.progress("evaluating", done, Some(total));
        })?;
        self.report_missing(missing, &kinds[1].0, monitor);
        if new_receivers > 0 {
            monitor.notice(format!(
                "{new_receivers} of these {total} edges go to a receiver that was not yet known, so \
                 they count as missed"
            ));
        }
        Ok(if self.options.detail {
            details
        } else {
            vec![metrics_table(&accumulator.metric_rows())]
        })
    }

    fn report_missing(&self, missing: MissingNegatives, kind: &str, monitor: &Monitor) {
        let MissingNegatives {
            left_out,
            filled_in,
        } = missing;
        if left_out > 0 {
            let cause = match self.options.negatives_from {
                Some(_) => "are edges of the graph",
                None => "had no valid choice",
            };
            monitor.notice(format!("{left_out} negatives {cause} and were left out"));
        }
        if filled_in > 0 {
            monitor.notice(format!(
                "there are too few {kind} pairs, so {filled_in} negatives are random"
            ));
        }
    }

    fn detail(&self, kinds: &[(String, bool)], rows: &LinkBatch, scores: &[f64]) -> RecordBatch {
        details(&self.graph, &rows.links, scores, |row| {
            let (name, label) = &kinds[usize::from(rows.kind[row])];
            (*label, name)
        })
    }
}
