//! The samples and the metrics of `EVALUATE`, for a model that lives outside Tidegraph.

use arrow::array::RecordBatch;
use tidegraph_core::{Options, Span, TimeRange};
use tidegraph_storage::{BatchRange, Snapshot};

use super::accumulator::MetricAccumulator;
use super::eval_set::{EDGES, EvalBatch, EvalSet};
use super::metrics_table;
use super::options::{EvaluateOptions, UnseenNodes};
use crate::architecture::Link;
use crate::edgebank::is_repeat;
use crate::split::Ranges;
use crate::{Error, Result};

/// The samples that `EVALUATE` scores for a range. The edges before it count as the training range.
pub struct ExternalEvalSet {
    eval_set: EvalSet,
    options: EvaluateOptions,
}

impl ExternalEvalSet {
    /// Takes the options of `EVALUATE`.
    pub fn new(graph: &Snapshot, range: TimeRange, mut options: Options) -> Result<Self> {
        let own: EvaluateOptions = options.take()?;
        options.finish()?;
        own.validate()?;
        if own.detail {
            return Err(Error::option("detail", "batches hold every sample anyway"));
        }
        let ranges = Ranges {
            train: TimeRange::before(range.start),
            validation: None,
            test: Some(range),
        };
        let eval_set = EvalSet::test(graph, range, range.end, &ranges, &own)?;
        if own.unseen_nodes == UnseenNodes::Drop && eval_set.edges() == 0 {
            let reason = "'drop' leaves no edge: none has both of its nodes before the range";
            return Err(Error::option("unseen_nodes", reason));
        }
        Ok(Self {
            eval_set,
            options: own,
        })
    }

    /// The name and the label of each kind of sample.
    pub fn kinds(&self) -> Vec<(String, bool)> {
        let groups = self.eval_set.groups.iter().zip(0..);
        Vec::from_iter(groups.map(|(name, group)| (name.clone(), group == EDGES)))
    }

    /// The edges of each batch.
    pub fn batches(&self) -> &[BatchRange] {
        self.eval_set.batch_ranges()
    }

    /// The links of one batch, their places in [`kinds`](Self::kinds), and their anchors.
    pub fn samples(&self, batch: usize) -> (Vec<Link>, Vec<u8>, Vec<u64>) {
        let rows = self.eval_set.batch(batch);
        (rows.links, rows.group, rows.anchor)
    }

    /// A marking by this exam's rules.
    pub fn evaluator(&self) -> ExternalEvaluator {
        ExternalEvaluator::new(&self.kinds(), &self.options)
    }
}

/// Collects scores that were made elsewhere, and gives their metrics.
pub struct ExternalEvaluator {
    accumulator: MetricAccumulator,
    /// The tally's group for each kind. Positives beyond the edges themselves have none.
    groups: Vec<Option<u8>>,
}

impl ExternalEvaluator {
    /// Sets the edges, which are the first of `kinds`, against each kind whose label is false, and
    /// against all of those.
    pub fn by_kind(kinds: &[(String, bool)]) -> Self {
        Self::new(kinds, &EvaluateOptions::default())
    }

    fn new(kinds: &[(String, bool)], options: &EvaluateOptions) -> Self {
        let mut names = Vec::new();
        let groups = kinds.iter().map(|(name, label)| {
            (names.is_empty() || !label).then(|| {
                names.push(name.clone());
                (names.len() - 1) as u8
            })
        });
        let groups = groups.collect();
        let accumulator = MetricAccumulator::new(&names, options);
        Self {
            accumulator,
            groups,
        }
    }

    /// Adds a batch of (link, kind, anchor, score). No score is NaN. The floor sees as much of
    /// `graph` as a model with this `lead` does.
    pub fn add(
        &mut self,
        graph: &Snapshot,
        lead: Span,
        samples: impl Iterator<Item = (Link, u8, u64, f64)>,
    ) {
        let (mut rows, mut scores) = (EvalBatch::default(), Vec::new());
        for (link, kind, anchor, score) in samples {
            if let Some(group) = self.groups[usize::from(kind)] {
                rows.links.push(link);
                rows.group.push(group);
                rows.anchor.push(anchor);
                scores.push(score);
            }
        }
        self.accumulator.add(&rows, &scores, |row| {
            let link = rows.links[row];
            is_repeat(graph, link, graph.schema().stored_time(link.ts - lead))
        });
    }

    /// The rows of `EVALUATE`.
    pub fn table(&self) -> RecordBatch {
        metrics_table(&self.accumulator.metric_rows())
    }
}
