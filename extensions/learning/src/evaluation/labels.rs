//! `EVALUATE` for a label model: its scores on the samples of a range, and their metrics.

use arrow::array::RecordBatch;
use foldhash::HashMap;
use tidegraph_core::{Monitor, TimeRange, Timestamp};
use tidegraph_storage::Snapshot;

use super::accumulator::MetricRow;
use super::details::details;
use crate::architecture::Output;
use crate::batch_builder::RecordBatchBuilder;
use crate::error::Result;
use crate::label::{LabelTask, LabelWindow, LabelledSamples};
use crate::link::Link;
use crate::metrics::{ConfusionCounts, auc, auc_interval, average_precision};
use crate::model::Model;

/// The `kind` of every row.
const KIND: &str = "label";

/// The samples of a range, with their labels and scores.
pub struct ScoredSamples {
    pub(super) labelled: LabelledSamples,
    pub(super) scores: Vec<f64>,
}

/// The one row of `EVALUATE`.
pub struct LabelMetrics {
    outcome: MetricRow,
    interval: Option<[f64; 2]>,
    /// The threshold, and how calling the samples from there on positive does.
    confusion: Option<(f64, ConfusionCounts)>,
    foreseeable: Option<f64>,
}

impl ScoredSamples {
    /// `progress` hears how many samples are done, and how many there are.
    pub fn new(
        model: &Model,
        graph: &Snapshot,
        range: TimeRange,
        monitor: &Monitor,
        progress: &dyn Fn(u64, u64),
    ) -> Result<Self> {
        let task = &model.label_config()?.task;
        let labelled = task.held_out_samples(graph, range, "range to evaluate")?;
        let progress = |done| progress(done, labelled.samples.len() as u64);
        let scores =
            model.scores_in_chunks(graph, &labelled.samples, Output::Score, monitor, &progress)?;
        Ok(Self { labelled, scores })
    }

    pub fn metric_row(&self) -> MetricRow {
        MetricRow {
            kind: KIND.to_owned(),
            positives: self.labelled.positives() as u64,
            negatives: self.labelled.negatives() as u64,
            auc: auc(&self.labelled.labels, &self.scores),
            ap: average_precision(&self.labelled.labels, &self.scores),
            ..MetricRow::default()
        }
    }

    /// All metrics. Scores from `threshold` on count as positive. `seed` decides how nodes are resampled.
    pub fn report(
        &self,
        task: &LabelTask,
        threshold: Option<f64>,
        graph: &Snapshot,
        range: TimeRange,
        seed: u64,
    ) -> Result<LabelMetrics> {
        let LabelledSamples { samples, labels } = &self.labelled;
        let nodes = Vec::from_iter(samples.iter().map(|sample| sample.src));
        Ok(LabelMetrics {
            outcome: self.metric_row(),
            interval: auc_interval(labels, &self.scores, &nodes, seed),
            confusion: threshold
                .map(|from| (from, ConfusionCounts::at(from, labels, &self.scores))),
            foreseeable: horizon_coverage(task, graph, range)?,
        })
    }

    /// A row for each sample.
    pub fn detail(&self, graph: &Snapshot) -> RecordBatch {
        let LabelledSamples { samples, labels } = &self.labelled;
        let rows = samples.iter().map(|it| graph.edge(it.sample_row().edge));
        let rows = Vec::from_iter(rows.map(|edge| Link::new(edge.src, edge.dst, edge.ts)));
        details(graph, &rows, &self.scores, |row| (labels[row], KIND))
    }
}

/// With a horizon, the share of the true rows of `range` whose node had a sample within it before.
fn horizon_coverage(task: &LabelTask, graph: &Snapshot, range: TimeRange) -> Result<Option<f64>> {
    let LabelWindow::Horizon(span) = task.window else {
        return Ok(None);
    };
    let samples = task.links(graph, TimeRange::new(range.start - span, range.end))?;
    let (mut samples, positive_events) = (
        samples.iter().peekable(),
        task.positive_events(graph, range.end)?,
    );
    let mut latest = HashMap::default();
    let foreseen = positive_events.within(range).iter().filter(|(ts, node)| {
        while let Some(sample) = samples.next_if(|sample| sample.ts < *ts) {
            latest.insert(sample.src, sample.ts);
        }
        (latest.get(node)).is_some_and(|last: &Timestamp| *ts <= *last + span)
    });
    let foreseen = foreseen.count();
    Ok(Some(
        foreseen as f64 / positive_events.within(range).len() as f64,
    ))
}

pub fn label_metrics_table(reports: &[LabelMetrics]) -> RecordBatch {
    RecordBatchBuilder::new(reports)
        .text("kind", |row| &row.outcome.kind)
        .count("positives", |row| row.outcome.positives)
        .count("negatives", |row| row.outcome.negatives)
        .metric("auc", |row| row.outcome.auc)
        .metric("auc_low", |row| Some(row.interval?[0]))
        .metric("auc_high", |row| Some(row.interval?[1]))
        .metric("ap", |row| row.outcome.ap)
        .metric("threshold", |row| Some(row.confusion?.0))
        .metric("precision", |row| Some(row.confusion?.1.precision()))
        .metric("recall", |row| Some(row.confusion?.1.recall()))
        .metric("f1", |row| Some(row.confusion?.1.f1()))
        .metric("foreseeable", |row| row.foreseeable)
        .finish()
}
