//! What a label model says about a node at a time. A model of edges says what it said of the
//! node's latest one.

use foldhash::HashMap;
use rayon::prelude::*;
use tidegraph_core::{Monitor, Span, TimeRange, Timestamp};
use tidegraph_storage::{Edge, NodeId, Side, Snapshot};

use super::trained::Model;
use crate::architecture::Output;
use crate::error::{Error, Result};
use crate::label::Estimate;
use crate::link::Link;
use crate::metrics::top_k_by;

/// A node with a high score.
#[derive(Debug, Clone, Copy)]
pub struct Prediction {
    /// Who.
    pub node: NodeId,
    /// Its latest sample or, where samples are nodes, its latest edge if it has any.
    pub last: Option<Edge>,
    /// The probability, the expected value, or the probability of `class`.
    pub score: f64,
    /// An index into [`Model::classes`], if the model has any.
    pub class: usize,
}

/// The stored times of the rows that had happened by `ts`, and within `span` before it.
///
/// A stored time stands for its whole step, so a time inside a step sees only the steps before.
fn visible_range(graph: &Snapshot, ts: Timestamp, span: Option<Span>) -> TimeRange {
    let step = graph.schema().stored_time(ts);
    let start = span.map_or(Timestamp::MIN, |span| step - span);
    TimeRange::new(start, if step == ts { ts.next() } else { step })
}

impl Model {
    /// The names of the classes, if the target is text.
    pub fn classes(&self) -> &[String] {
        self.label_config()
            .map_or(&[], |it| it.task.target.classes())
    }

    /// The side of the nodes that a label model scores.
    pub fn side(&self) -> Side {
        self.label_config().map_or(Side::Src, |it| it.task.side())
    }

    /// Refuses the other side of a bipartite graph.
    pub fn check_side(&self, graph: &Snapshot, side: Option<Side>) -> Result<()> {
        let own = self.side();
        match side.filter(|side| graph.schema().bipartite && *side != own) {
            Some(_) => Err(Error::option(
                "side",
                format!("the model predicts for the side '{}'", own.name()),
            )),
            None => Ok(()),
        }
    }

    /// The sample for each node and time. For a model of edges, that is the latest at or before the
    /// time, if it is at most `span` old.
    fn samples_at(
        &self,
        graph: &Snapshot,
        nodes: &[(NodeId, Timestamp)],
        span: Option<Span>,
    ) -> Result<Vec<Option<Link>>> {
        self.check_labels(graph)?;
        let (task, each) = (&self.label_config()?.task, nodes.iter());
        if task.is_of_edges() {
            let ranges = each.map(|&(node, ts)| (node, visible_range(graph, ts, span)));
            return task.latest_rows(graph, ranges);
        }
        let sample = |&(node, ts): &_| Some(Link::new(node, node, graph.schema().stored_time(ts)));
        Ok(each.map(sample).collect())
    }

    /// The prediction for each node at its time. A model of edges has none where the node has no
    /// sample by then, or only one that is older than the model's `window` or `horizon`.
    pub fn estimate(
        &self,
        graph: &Snapshot,
        nodes: &[(NodeId, Timestamp)],
        monitor: &Monitor,
    ) -> Result<Vec<Option<Estimate>>> {
        let found = self.samples_at(graph, nodes, self.label_config()?.task.window.span())?;
        let samples = Vec::from_iter(found.iter().flatten().copied());
        let outputs = self.raw_outputs(graph, &samples, Output::Score, monitor)?;
        let mut estimates = self.estimates_of(outputs)?.into_iter();
        let estimate = |sample: &Option<Link>| sample.and_then(|_| estimates.next());
        Ok(found.iter().map(estimate).collect())
    }

    /// The scores of [`estimate`](Self::estimate).
    pub fn probabilities(
        &self,
        graph: &Snapshot,
        nodes: &[(NodeId, Timestamp)],
        monitor: &Monitor,
    ) -> Result<Vec<Option<f64>>> {
        let estimates = self.estimate(graph, nodes, monitor)?;
        Ok(estimates.iter().map(|it| Some((*it)?.score)).collect())
    }

    /// The embeddings of nodes at their times, row after row, and which of the nodes have one.
    ///
    /// A model of edges embeds a node's latest sample, if there is one. For any other, all do.
    pub fn embed(
        &self,
        graph: &Snapshot,
        nodes: &[(NodeId, Timestamp)],
        monitor: &Monitor,
    ) -> Result<(Vec<f32>, Vec<bool>)> {
        self.embedding_width()?;
        let (links, output) = if self.predicts_labels() {
            (
                self.samples_at(graph, nodes, None)?,
                Output::SampleEmbedding,
            )
        } else {
            // In a self-loop, the receiver needs no further work.
            let self_loop = |&(node, ts): &_| Some(Link::new(node, node, ts));
            (nodes.iter().map(self_loop).collect(), Output::NodeEmbedding)
        };
        let present = Vec::from_iter(links.iter().flatten().copied());
        let values = self.raw_outputs(graph, &present, output, monitor)?;
        Ok((values, links.iter().map(Option::is_some).collect()))
    }

    /// The `k` nodes with the highest scores, from the rows strictly before `at`, best first.
    ///
    /// Equal scores go by the time of their samples, latest first, and then by id.
    pub fn predict(
        &self,
        graph: &Snapshot,
        at: Timestamp,
        k: usize,
        monitor: &Monitor,
    ) -> Result<Vec<Prediction>> {
        self.check_labels(graph)?;
        let (task, end) = (&self.label_config()?.task, graph.schema().stored_time(at));
        let samples = if task.is_of_edges() {
            let last = Timestamp(end.0.saturating_sub(1));
            let range = TimeRange::new(visible_range(graph, last, task.window.span()).start, end);
            let mut samples = task.links(graph, range)?;
            let latest = HashMap::from_iter(samples.iter().map(|sample| (sample.src, sample.row)));
            samples.retain(|sample| latest[&sample.src] == sample.row);
            samples
        } else {
            let mut samples = task.nodes_at(graph, end)?;
            // Neighbouring ids have their edges side by side.
            samples.sort_unstable_by_key(|sample| sample.src);
            samples
        };
        let estimates = self.estimates(graph, (&samples, Output::Score), monitor, &|_| ())?;
        let mut best = Vec::from_iter(samples.into_iter().zip(estimates));
        let name = |sample: &Link| task.tables.id(graph, sample.src);
        top_k_by(&mut best, k, |left, right| {
            let by_score = right.1.score.total_cmp(&left.1.score);
            let by_time = by_score.then(right.0.ts.cmp(&left.0.ts));
            by_time.then_with(|| name(&left.0).cmp(&name(&right.0)))
        });
        let prediction = |(sample, Estimate { score, class }): (Link, _)| Prediction {
            node: sample.src,
            last: (sample.row.map(|row| graph.edge(row.edge)))
                .or_else(|| task.own_edges().last(graph, sample.src, end)),
            score,
            class,
        };
        Ok(best.into_par_iter().map(prediction).collect())
    }
}
