//! The edges of a range, each with a list of other receivers, in batches of a bounded size.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_sampling::SampleRange;
use tidegraph_storage::{BatchRange, Edge, NodeId, Snapshot};

use super::accumulator::{EDGES, NEGATIVES, NEW_RECEIVERS};
use super::receivers::{FixedNegatives, KnownReceivers, TgbReceivers, receivers_of};
use crate::batches::{LinkBatch, LinkSource};
use crate::error::{Error, Result};
use crate::link::Link;

/// A batch takes no further list once it has this many links.
const BATCH_LINKS: usize = 1 << 16;

/// Where the lists come from.
pub enum Candidates {
    All(KnownReceivers),
    Tgb(TgbReceivers),
    Fixed(Arc<FixedNegatives>),
}

/// Edges of one sender and time share a list, which a batch holds once, with the first as its anchor.
pub struct CandidateSet {
    graph: Snapshot,
    scope: SampleRange,
    candidates: Candidates,
    /// Unlike a sampler's batches, these may split the edges of one time.
    batches: Vec<BatchRange>,
    /// For each batch, how many edges of its first time lie in earlier batches.
    skipped: Vec<usize>,
    /// About how many links all batches have together.
    pub total_links: u64,
}

impl CandidateSet {
    /// A batch has at most `batch_size` edges.
    pub fn new(
        graph: &Snapshot,
        scope: SampleRange,
        candidates: Candidates,
        batch_size: usize,
    ) -> Result<Self> {
        let (mut batches, mut skipped) = (Vec::<BatchRange>::new(), Vec::new());
        let (mut senders, mut links, mut total_links) = (HashSet::default(), 0, 0);
        let (mut time, mut first_of_time) = (Timestamp::MIN, 0);
        let edges = graph
            .edges(scope.range)
            .filter(|it| scope.has_endpoints(it));
        for (edge, offset) in edges.zip(0..) {
            if edge.ts != time {
                (time, first_of_time) = (edge.ts, offset);
            }
            let (negatives, is_own) = candidates.size(graph, &edge)?;
            let shares = !is_own && senders.contains(&(edge.src, time));
            let has_room =
                |open: &BatchRange| open.len < batch_size as u64 && (shares || links < BATCH_LINKS);
            match batches.last_mut().filter(|open| has_room(open)) {
                Some(open) => {
                    (open.len, open.range.end) = (open.len + 1, time.next());
                    links += if shares { 1 } else { 1 + negatives };
                }
                None => {
                    senders.clear();
                    total_links += links as u64;
                    links = 1 + negatives;
                    skipped.push((offset - first_of_time) as usize);
                    batches.push(BatchRange {
                        number: batches.len() as u64,
                        range: TimeRange::at(time),
                        offset,
                        len: 1,
                    });
                }
            }
            senders.insert((edge.src, time));
        }
        Ok(Self {
            graph: graph.clone(),
            scope,
            candidates,
            batches,
            skipped,
            total_links: total_links + links as u64,
        })
    }

    fn edges_of(&self, batch: usize) -> Vec<Edge> {
        let BatchRange { range, len, .. } = self.batches[batch];
        let edges = self.graph.edges(range);
        let edges = edges.filter(|edge| self.scope.has_endpoints(edge));
        edges.skip(self.skipped[batch]).take(len as usize).collect()
    }

    /// The links of a batch, and how many fixed negatives were left out for being edges.
    pub fn links_and_left_out(&self, batch: usize) -> (LinkBatch, u64) {
        let (edges, offset) = (self.edges_of(batch), self.batches[batch].offset);
        let (mut rows, mut left_out) = (LinkBatch::default(), 0);
        for (edge, anchor) in edges.iter().zip(offset..) {
            rows.push(Link::new(edge.src, edge.dst, edge.ts), EDGES, anchor);
        }
        rows.shares_negatives = match &self.candidates {
            Candidates::Fixed(fixed) => {
                (edges.iter()).any(|edge| fixed.of(edge).is_some_and(|(_, is_own)| !is_own))
            }
            _ => true,
        };
        // For each sender and time: its actual receivers, and those of them that are no candidates.
        let mut lists: HashMap<_, [HashSet<NodeId>; 2]> = HashMap::default();
        for (row, edge @ &Edge { src, dst, ts, .. }) in edges.iter().enumerate() {
            let (anchor, is_first) = (rows.anchor[row], !lists.contains_key(&(src, ts)));
            let [actual, unknown] = lists.entry((src, ts)).or_insert_with(|| {
                let actual = receivers_of(&self.graph, src, TimeRange::at(ts));
                let actual = actual.filter(|node| self.scope.has_node(*node));
                [actual.collect(), HashSet::default()]
            });
            let mut push = |node| rows.push(Link::new(src, node, ts), NEGATIVES, anchor);
            match &self.candidates {
                Candidates::All(known) if is_first => {
                    unknown.clone_from(actual);
                    let candidates = known.candidates(src, ts);
                    (candidates.filter(|node| !unknown.remove(node))).for_each(push);
                }
                Candidates::Tgb(tgb) if is_first => {
                    tgb.draw(src, actual, anchor).into_iter().for_each(push);
                }
                Candidates::Fixed(fixed) => {
                    let list = fixed.of(edge).filter(|(_, is_own)| *is_own || is_first);
                    for node in list.into_iter().flat_map(|(list, _)| list) {
                        if actual.contains(node) {
                            left_out += 1;
                        } else if self.scope.has_node(*node) {
                            push(*node);
                        }
                    }
                }
                _ => {}
            }
            if unknown.contains(&dst) {
                rows.kind[row] = NEW_RECEIVERS;
            }
        }
        (rows, left_out)
    }
}

impl Candidates {
    /// About how many negatives `edge` has, and whether they are for it alone.
    fn size(&self, graph: &Snapshot, edge: &Edge) -> Result<(usize, bool)> {
        let list = match self {
            Self::All(known) => return Ok((known.at(edge.ts).len(), false)),
            Self::Tgb(tgb) => return Ok((tgb.max_negatives(), false)),
            Self::Fixed(fixed) => fixed.of(edge),
        };
        list.map(|(list, is_own)| (list.len(), is_own))
            .ok_or_else(|| {
                let (src, dst, ts) = (graph.name(edge.src), graph.name(edge.dst), edge.ts);
                let reason = format!(
                    "the table has no negatives for the edge from {src} to {dst} at {ts}; it must \
                     cover every edge of the range"
                );
                Error::option("negatives_from", reason)
            })
    }
}

impl LinkSource for CandidateSet {
    fn kinds(&self) -> Vec<(String, bool)> {
        let negatives: &[_] = match self.candidates {
            Candidates::All(_) => &[("all", false), ("new_receiver", true)],
            Candidates::Tgb(_) | Candidates::Fixed(_) => &[("ranking", false)],
        };
        let kinds = [("edge", true)].iter().chain(negatives);
        Vec::from_iter(kinds.map(|(name, label)| ((*name).to_owned(), *label)))
    }

    fn batches(&self) -> &[BatchRange] {
        &self.batches
    }

    fn links(&self, batch: usize) -> LinkBatch {
        self.links_and_left_out(batch).0
    }

    fn batch_edges(&self, batch: usize) -> Option<Vec<Edge>> {
        Some(self.edges_of(batch))
    }
}
