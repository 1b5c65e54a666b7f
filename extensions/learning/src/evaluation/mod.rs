//! `EVALUATE`: a model's scores on the edges of a range and on negatives, and their metrics.

mod exam;
mod labels;
mod options;
mod tally;
mod trial;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tidegraph_core::{Monitor, Options, TimeRange};
use tidegraph_sampling::check_range;
use tidegraph_storage::Snapshot;

pub use exam::{ExternalEvalSet, ExternalEvaluator};
pub(crate) use labels::Scored;
pub(crate) use options::{EvaluateOptions, Negatives, Protocol, UnseenNodes};
pub(crate) use tally::Outcome;
use tally::Tally;
pub(crate) use trial::Trial;
use trial::{EDGES, Rows};

use crate::edgebank::is_repeat;
use crate::label::refuse_link_options;
use crate::link_model::{Head, Link};
use crate::table::Table;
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
            refuse_link_options(&options, EvaluateOptions::FOR_LINKS)?;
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
            (true, _) => self.detail(&[], &Rows::default(), &[]).schema(),
            (false, true) => labels::summary(&[]).schema(),
            (false, false) => summary(&[]).schema(),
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
        let scored = Scored::new(model, graph, range, monitor, &progress)?;
        Ok(vec![match self.options.detail {
            true => scored.detail(graph),
            false => labels::summary(&[scored.report(model, graph, range, self.options.seed)?]),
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
        let trial = Trial::test(
            &self.graph,
            self.range,
            self.range.end,
            ranges,
            &self.options,
        )?;
        let total = trial.edges();
        if total == 0 {
            let reason = format!(
                "'drop' leaves no edge: none has both of its nodes in the training range, {}",
                ranges.train
            );
            return Err(Error::option("unseen_nodes", reason));
        }
        let progress = |done| monitor.progress("evaluating", done, Some(total));
        let (mut tally, mut details) = (Tally::new(&trial.groups, &self.options), Vec::new());
        let (mut left_out, mut filled_in) = (0, 0);
        let head = self.options.head();
        self.model
            .sit(&trial, head, monitor, &progress, |rows, scores| {
                left_out += rows.left_out;
                filled_in += rows.filled_in;
                match self.options.detail {
                    true => details.push(self.detail(&trial.groups, rows, scores)),
                    false => self.model.count(&trial, rows, scores, &mut tally),
                }
            })?;
        if left_out > 0 {
            monitor.notice(format!(
                "{left_out} negatives had no valid choice and were left out"
            ));
        }
        if filled_in > 0 {
            let kind = &trial.groups[1];
            monitor.notice(format!(
                "there are too few {kind} pairs, so {filled_in} negatives are random"
            ));
        }
        Ok(if self.options.detail {
            details
        } else {
            vec![summary(&tally.outcomes())]
        })
    }

    fn detail(&self, groups: &[String], rows: &Rows, scores: &[f64]) -> RecordBatch {
        details(&self.graph, &rows.links, scores, |row| {
            let group = rows.group[row];
            (group == EDGES, &groups[usize::from(group)])
        })
    }
}

/// A row for each of `links`. `truth` gives the label and the kind of a row.
fn details<'a>(
    graph: &Snapshot,
    links: &[Link],
    scores: &[f64],
    truth: impl Fn(usize) -> (bool, &'a str),
) -> RecordBatch {
    let src = Vec::from_iter(links.iter().map(|link| link.src));
    let dst = Vec::from_iter(links.iter().map(|link| link.dst));
    Table::over(&Vec::from_iter(0..scores.len()))
        .array("src", graph.names(&src), false)
        .array("dst", graph.names(&dst), false)
        .time("ts", |row| links[*row].ts)
        .count("label", |row| u64::from(truth(*row).0))
        .text("kind", |row| truth(*row).1)
        .metric("score", |row| Some(scores[*row]))
        .finish()
}

fn summary(outcomes: &[Outcome]) -> RecordBatch {
    Table::over(outcomes)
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
    /// Scores `trial` and counts it up. `progress` hears how many of its edges are done.
    pub(crate) fn measure(
        &self,
        trial: &Trial,
        options: &EvaluateOptions,
        monitor: &Monitor,
        progress: &dyn Fn(u64),
    ) -> Result<Tally> {
        let mut tally = Tally::new(&trial.groups, options);
        self.sit(trial, options.head(), monitor, progress, |rows, scores| {
            self.count(trial, rows, scores, &mut tally);
        })?;
        Ok(tally)
    }

    /// Passes each batch of `trial` to `visit` with its scores.
    fn sit(
        &self,
        trial: &Trial,
        head: Head,
        monitor: &Monitor,
        progress: &dyn Fn(u64),
        mut visit: impl FnMut(&Rows, &[f64]),
    ) -> Result<()> {
        for (rows, done) in trial.batches() {
            let scores = self.scores_in_parts(&trial.graph, &rows.links, head, monitor, &|_| ())?;
            visit(&rows, &scores);
            progress(done);
        }
        Ok(())
    }

    fn count(&self, trial: &Trial, rows: &Rows, scores: &[f64], tally: &mut Tally) {
        let setup = &self.description.setup;
        tally.add(rows, scores, |row| {
            let (graph, link) = (&trial.graph, rows.links[row]);
            is_repeat(graph, link, setup.cutoff(graph, link.ts))
        });
    }
}
