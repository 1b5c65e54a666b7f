//! `EVALUATE` for a label model: its scores on the samples of a range, and their metrics.

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use foldhash::HashMap;
use tidegraph_core::{Monitor, TimeRange, Timestamp};
use tidegraph_storage::Snapshot;

use super::floors::best_floor;
use crate::architecture::Output;
use crate::batch_builder::RecordBatchBuilder;
use crate::error::Result;
use crate::label::{Estimate, LabelTask, LabelWindow, LabelledSamples, TargetType};
use crate::metrics::{ConfusionCounts, auc_interval};
use crate::model::Model;
use crate::split::Part;

/// The `kind` of every row.
pub const LABEL_KIND: &str = "label";

/// The default `k` of `precision_k`.
pub const DEFAULT_K: usize = 100;

/// The samples of a range, with their labels and predictions.
#[derive(Default)]
pub struct ScoredSamples {
    pub labelled: LabelledSamples,
    pub estimates: Vec<Estimate>,
}

/// The one row of `EVALUATE`.
#[derive(Default)]
pub struct LabelMetrics {
    samples: u64,
    positives: u64,
    /// Those of the target's type, for the model and for the best rule.
    pub metrics: Vec<Option<f64>>,
    pub floors: Vec<Option<f64>>,
    floor_rule: &'static str,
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
        let labelled = (model.label_config()?.task).labelled(graph, range, Part::Test)?;
        let progress = |done| progress(done, labelled.samples.len() as u64);
        let estimates = model.estimates(
            graph,
            (&labelled.samples, Output::Score),
            monitor,
            &progress,
        )?;
        Ok(Self {
            labelled,
            estimates,
        })
    }

    /// The metrics of the target's type, and their floors.
    pub fn measure(&self, task: &LabelTask, graph: &Snapshot, k: usize) -> Result<LabelMetrics> {
        let (floor_rule, floors) = best_floor(task, graph, &self.labelled, k)?;
        Ok(LabelMetrics {
            samples: self.labelled.labels.len() as u64,
            positives: self.labelled.positives() as u64,
            metrics: task.target.metrics(&self.labelled, &self.estimates, k),
            floors,
            floor_rule,
            ..LabelMetrics::default()
        })
    }

    /// All metrics. Scores from `threshold` on count as positive. `seed` decides how nodes are resampled.
    pub fn report(
        &self,
        task: &LabelTask,
        threshold: Option<f64>,
        (graph, range): (&Snapshot, TimeRange),
        (k, seed): (usize, u64),
    ) -> Result<LabelMetrics> {
        let mut report = self.measure(task, graph, k)?;
        if task.target == TargetType::Boolean {
            let labels = self.labelled.flags();
            let nodes = Vec::from_iter(self.labelled.samples.iter().map(|sample| sample.src));
            let scores = Vec::from_iter(self.estimates.iter().map(|estimate| estimate.score));
            report.interval = auc_interval(&labels, &scores, &nodes, seed);
            report.confusion = threshold.map(|it| (it, ConfusionCounts::at(it, &labels, &scores)));
            report.foreseeable = horizon_coverage(task, graph, range)?;
        }
        Ok(report)
    }

    /// A row for each sample.
    pub fn detail(&self, model: &Model, graph: &Snapshot) -> Result<RecordBatch> {
        let (
            LabelledSamples {
                samples,
                labels,
                classes,
            },
            task,
        ) = (&self.labelled, &model.label_config()?.task);
        let rows = Vec::from_iter(0..samples.len());
        let nodes = model.names(graph, &Vec::from_iter(samples.iter().map(|it| it.src)))?;
        let table = RecordBatchBuilder::new(&rows);
        let table = match task.is_of_edges() {
            true => {
                let receivers = samples
                    .iter()
                    .map(|it| graph.edge(it.sample_row().edge).dst);
                let receivers = graph.names(&Vec::from_iter(receivers));
                table
                    .array("src", nodes, false)
                    .array("dst", receivers, false)
            }
            false => table.array("node", nodes, true),
        };
        let table = table.time("ts", |row| samples[*row].ts);
        let table = match task.target {
            TargetType::Boolean => table.count("label", |row| labels[*row] as u64),
            TargetType::Number { .. } => table.metric("label", |row| Some(labels[*row])),
            TargetType::Class { .. } => table.text("label", |row| &classes[labels[*row] as usize]),
        };
        let table = table.text("kind", |_| LABEL_KIND);
        let mut table = table.metric("score", |row| Some(self.estimates[*row].score));
        if let names @ [_, ..] = model.classes() {
            let names =
                StringArray::from_iter_values(self.estimates.iter().map(|it| &names[it.class]));
            table = table.array("class", Arc::new(names), false);
        }
        Ok(table.finish())
    }
}

/// With a horizon for each row, the share of the true rows of `range` whose node had a sample
/// within it before.
fn horizon_coverage(task: &LabelTask, graph: &Snapshot, range: TimeRange) -> Result<Option<f64>> {
    let (LabelWindow::Horizon(span), true) = (task.window, task.is_of_edges()) else {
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

pub fn label_metrics_table(target: &TargetType, reports: &[LabelMetrics]) -> RecordBatch {
    let (table, names) = (RecordBatchBuilder::new(reports), target.metric_names());
    let table = table.text("kind", |_| LABEL_KIND);
    let mut table = match target {
        TargetType::Boolean => table
            .count("positives", |row| row.positives)
            .count("negatives", |row| row.samples - row.positives)
            .metric("auc", |row| row.metrics[0])
            .metric("auc_low", |row| Some(row.interval?[0]))
            .metric("auc_high", |row| Some(row.interval?[1]))
            .metric("ap", |row| row.metrics[1])
            .metric("threshold", |row| Some(row.confusion?.0))
            .metric("precision", |row| Some(row.confusion?.1.precision()))
            .metric("recall", |row| Some(row.confusion?.1.recall()))
            .metric("f1", |row| Some(row.confusion?.1.f1()))
            .metric("foreseeable", |row| row.foreseeable)
            .metric("precision_k", |row| row.metrics[2]),
        _ => table
            .count("samples", |row| row.samples)
            .metric(names[0].0, |row| row.metrics[0])
            .metric(names[1].0, |row| row.metrics[1]),
    };
    for (index, (_, name)) in names.iter().enumerate() {
        table = table.metric(name, |row| row.floors[index]);
    }
    table.text("floor_rule", |row| row.floor_rule).finish()
}
