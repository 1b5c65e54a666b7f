//! `EVALUATE` for a label model: its scores on the samples of a range, and their metrics.

use arrow::array::RecordBatch;
use foldhash::HashMap;
use tidegraph_core::{Monitor, TimeRange, Timestamp};
use tidegraph_storage::Snapshot;

use super::{Outcome, details};
use crate::label::{Labelled, Reach, Task};
use crate::link_model::{Head, Link};
use crate::metrics::{Hits, auc, auc_interval, average_precision};
use crate::table::Table;
use crate::{Model, Result};

/// The `kind` of every row.
const KIND: &str = "label";

/// The samples of a range, with their labels and scores.
pub struct Scored {
    labelled: Labelled,
    scores: Vec<f64>,
}

/// The one row of `EVALUATE`.
pub struct Report {
    outcome: Outcome,
    interval: Option<[f64; 2]>,
    /// The threshold, and how calling the samples from there on positive does.
    hits: Option<(f64, Hits)>,
    foreseeable: Option<f64>,
}

impl Scored {
    /// `progress` hears how many samples are done, and how many there are.
    pub fn new(
        model: &Model,
        graph: &Snapshot,
        range: TimeRange,
        monitor: &Monitor,
        progress: &dyn Fn(u64, u64),
    ) -> Result<Self> {
        let task = &model.labelling()?.task;
        let labelled = task.held_out(graph, range, "range to evaluate")?;
        let progress = |done| progress(done, labelled.samples.len() as u64);
        let scores =
            model.scores_in_parts(graph, &labelled.samples, Head::Main, monitor, &progress)?;
        Ok(Self { labelled, scores })
    }

    pub fn outcome(&self) -> Outcome {
        Outcome {
            kind: KIND.to_owned(),
            positives: self.labelled.positives() as u64,
            negatives: self.labelled.negatives() as u64,
            auc: auc(&self.labelled.labels, &self.scores),
            ap: average_precision(&self.labelled.labels, &self.scores),
            ..Outcome::default()
        }
    }

    /// All metrics. `seed` decides how nodes are resampled.
    pub fn report(
        &self,
        model: &Model,
        graph: &Snapshot,
        range: TimeRange,
        seed: u64,
    ) -> Result<Report> {
        let Labelled { samples, labels } = &self.labelled;
        let nodes = Vec::from_iter(samples.iter().map(|sample| sample.src));
        let record = model.description.record.as_ref();
        let threshold = record.and_then(|record| record.threshold.as_ref()?.parse().ok());
        Ok(Report {
            outcome: self.outcome(),
            interval: auc_interval(labels, &self.scores, &nodes, seed),
            hits: threshold.map(|from| (from, Hits::at(from, labels, &self.scores))),
            foreseeable: foreseeable(&model.labelling()?.task, graph, range)?,
        })
    }

    /// A row for each sample.
    pub fn detail(&self, graph: &Snapshot) -> RecordBatch {
        let Labelled { samples, labels } = &self.labelled;
        let rows = samples.iter().map(|it| graph.edge(it.own_row().edge));
        let rows = Vec::from_iter(rows.map(|edge| Link::new(edge.src, edge.dst, edge.ts)));
        details(graph, &rows, &self.scores, |row| (labels[row], KIND))
    }
}

/// With a horizon, the share of the true rows of `range` whose node had a sample within it before.
fn foreseeable(task: &Task, graph: &Snapshot, range: TimeRange) -> Result<Option<f64>> {
    let Reach::Horizon(span) = task.reach else {
        return Ok(None);
    };
    let samples = task.links(graph, TimeRange::new(range.start - span, range.end))?;
    let (mut samples, truths) = (samples.iter().peekable(), task.truths(graph, range.end)?);
    let mut latest = HashMap::default();
    let foreseen = truths.within(range).iter().filter(|(ts, node)| {
        while let Some(sample) = samples.next_if(|sample| sample.ts < *ts) {
            latest.insert(sample.src, sample.ts);
        }
        (latest.get(node)).is_some_and(|last: &Timestamp| *ts <= *last + span)
    });
    let foreseen = foreseen.count();
    Ok(Some(foreseen as f64 / truths.within(range).len() as f64))
}

pub fn summary(reports: &[Report]) -> RecordBatch {
    Table::over(reports)
        .text("kind", |row| &row.outcome.kind)
        .count("positives", |row| row.outcome.positives)
        .count("negatives", |row| row.outcome.negatives)
        .metric("auc", |row| row.outcome.auc)
        .metric("auc_low", |row| Some(row.interval?[0]))
        .metric("auc_high", |row| Some(row.interval?[1]))
        .metric("ap", |row| row.outcome.ap)
        .metric("threshold", |row| Some(row.hits?.0))
        .metric("precision", |row| Some(row.hits?.1.precision()))
        .metric("recall", |row| Some(row.hits?.1.recall()))
        .metric("f1", |row| Some(row.hits?.1.f1()))
        .metric("foreseeable", |row| row.foreseeable)
        .finish()
}
