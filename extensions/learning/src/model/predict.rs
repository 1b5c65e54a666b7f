//! What a label model says about a node at a time: what it said of the node's latest sample.

use foldhash::{HashMap, HashSet};
use tidegraph_core::{Monitor, Span, TimeRange, Timestamp};
use tidegraph_storage::{EdgeId, NodeId, Snapshot};

use super::trained::Model;
use crate::architecture::Output;
use crate::error::Result;
use crate::label::LabelTask;
use crate::link::Link;
use crate::metrics::top_k_by;

/// A node that may have the label.
#[derive(Debug, Clone, Copy)]
pub struct Prediction {
    /// Who.
    pub node: NodeId,
    /// The row of its latest sample.
    pub edge: EdgeId,
    /// The time of that row.
    pub last_ts: Timestamp,
    /// The probability of the label.
    pub score: f64,
}

/// Finds latest samples, and reads no time or row twice.
struct LatestSampleFinder<'a> {
    task: &'a LabelTask,
    graph: &'a Snapshot,
    /// The times whose samples are in `found`.
    read: HashSet<Timestamp>,
    /// The last sample of a node at a time.
    found: HashMap<(NodeId, Timestamp), Link>,
    /// For a node and the time of one of its rows, the time since which it has had no sample.
    no_sample_since: HashMap<(NodeId, Timestamp), Timestamp>,
}

impl LatestSampleFinder<'_> {
    /// The last sample of `node` in `range`.
    fn last(&mut self, node: NodeId, range: TimeRange) -> Result<Option<Link>> {
        let (mut rest, mut passed) = (range, Vec::new());
        let sample = loop {
            let Some(ts) = self.task.last_row_time(self.graph, node, rest) else {
                break None;
            };
            if self.read.insert(ts) {
                let samples = self.task.links(self.graph, TimeRange::at(ts))?;
                (self.found).extend(samples.into_iter().map(|it| ((it.src, ts), it)));
            }
            if let Some(sample) = self.found.get(&(node, ts)) {
                break Some(*sample);
            }
            rest.end = *self.no_sample_since.get(&(node, ts)).unwrap_or(&ts);
            passed.push((node, ts));
        };
        (self.no_sample_since).extend(passed.into_iter().map(|row| (row, rest.end)));
        Ok(sample)
    }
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
    /// For each node and time, the latest sample at or before it, if that is at most `span` old.
    fn latest(
        &self,
        graph: &Snapshot,
        nodes: &[(NodeId, Timestamp)],
        span: Option<Span>,
    ) -> Result<Vec<Option<Link>>> {
        self.check_labels(graph)?;
        let mut finder = LatestSampleFinder {
            task: &self.label_config()?.task,
            graph,
            read: HashSet::default(),
            found: HashMap::default(),
            no_sample_since: HashMap::default(),
        };
        let find = |&(node, ts): &_| finder.last(node, visible_range(graph, ts, span));
        nodes.iter().map(find).collect()
    }

    /// The probability of the label for each node at its time. There is none where the node has no
    /// sample by then, or only one that is older than the model's `window` or `horizon`.
    pub fn probabilities(
        &self,
        graph: &Snapshot,
        nodes: &[(NodeId, Timestamp)],
        monitor: &Monitor,
    ) -> Result<Vec<Option<f64>>> {
        let latest = self.latest(graph, nodes, self.label_config()?.task.window.span())?;
        let samples = Vec::from_iter(latest.iter().flatten().copied());
        let mut scores = (self.scores(graph, &samples, Output::Score, monitor)?).into_iter();
        let score = |sample: &Option<Link>| sample.and_then(|_| scores.next());
        Ok(latest.iter().map(score).collect())
    }

    /// The embeddings of nodes at their times, row after row, and which of the nodes have one.
    ///
    /// For a link model, all do. A label model embeds a node's latest sample, if there is one.
    pub fn embed(
        &self,
        graph: &Snapshot,
        nodes: &[(NodeId, Timestamp)],
        monitor: &Monitor,
    ) -> Result<(Vec<f32>, Vec<bool>)> {
        self.embedding_width()?;
        let (links, output) = if self.predicts_labels() {
            (self.latest(graph, nodes, None)?, Output::SampleEmbedding)
        } else {
            // In a self-loop, the receiver needs no further work.
            let self_loop = |&(node, ts): &_| Some(Link::new(node, node, ts));
            (nodes.iter().map(self_loop).collect(), Output::NodeEmbedding)
        };
        let present = Vec::from_iter(links.iter().flatten().copied());
        let values = self.raw_outputs(graph, &present, output, monitor)?;
        Ok((values, links.iter().map(Option::is_some).collect()))
    }

    /// The `k` nodes likeliest to have the label, from the rows strictly before `at`, best first.
    ///
    /// Equal scores go by latest activity and then by id.
    pub fn predict(
        &self,
        graph: &Snapshot,
        at: Timestamp,
        k: usize,
        monitor: &Monitor,
    ) -> Result<Vec<Prediction>> {
        self.check_labels(graph)?;
        let task = &self.label_config()?.task;
        let end = graph.schema().stored_time(at);
        let last = Timestamp(end.0.saturating_sub(1));
        let range = TimeRange::new(visible_range(graph, last, task.window.span()).start, end);
        let mut samples = task.links(graph, range)?;
        let latest = HashMap::from_iter(samples.iter().map(|sample| (sample.src, sample.row)));
        samples.retain(|sample| latest[&sample.src] == sample.row);
        let scores = self.scores_in_chunks(graph, &samples, Output::Score, monitor, &|_| ())?;
        let mut best = Vec::from_iter(samples.iter().zip(scores).map(|(it, score)| Prediction {
            node: it.src,
            edge: it.sample_row().edge,
            last_ts: it.ts,
            score,
        }));
        top_k_by(&mut best, k, |left, right| {
            let by_score = right.score.total_cmp(&left.score);
            let by_time = by_score.then(right.last_ts.cmp(&left.last_ts));
            by_time.then_with(|| graph.name(left.node).cmp(graph.name(right.node)))
        });
        Ok(best)
    }
}
