//! The first stage of recommending: which nodes are scored.
//!
//! A shortlist takes turns among a node's partners, their partners, what others chose near its
//! latest receivers, and the nodes that are popular or were active lately. Like a score, it depends
//! only on the edges before the cutoff, and not on how they were inserted.

use std::cmp::{Ordering, Reverse};

use foldhash::{HashMap, HashSet};
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::{AdjacencyKey, Direction, NodeId, ResolvedTime, Snapshot};

use super::recommend::RecommendOptions;
use crate::error::Result;
use crate::inputs::Features;
use crate::inputs::walks::{WalkLimits, Walks};
use crate::metrics::top_k_by;

/// Up to so many candidates, or this many times the length of a shortlist, all are scored.
const EXACT_CANDIDATES: usize = 4096;
const EXACT_FACTOR: usize = 8;
/// Where nodes both send and receive, partners and activity find the best.
const ONE_SIDED: Shortlist = Shortlist {
    length: 176,
    walks: WalkLimits {
        read: [96, 48, 24],
        followed: [48, 16, 4],
        reach: 4,
    },
    walk_lists: 1,
};
/// Only the walks find a user's next item.
const TWO_SIDED: Shortlist = Shortlist {
    length: 896,
    walks: WalkLimits {
        read: [96, 48, 24],
        followed: [96, 48, 24],
        reach: 12,
    },
    walk_lists: 4,
};
/// A shortlist has at least this many nodes for each that is asked for.
const SHORTLIST_PER_RESULT: usize = 8;
/// Popularity is counted over so many of the graph's latest edges.
const WINDOWS: [usize; 3] = [1 << 9, 1 << 12, 1 << 15];
/// How many of a node's latest edges give its partners.
const PARTNER_DEPTH: usize = 512;
/// With fewer edges, it may be chance that a node has never returned to a partner.
const MIN_EDGES_TO_TELL: usize = 64;
/// How many of its latest partners lead further, and along how many of their latest edges.
const FANOUT: [usize; 2] = [32, 16];

struct Shortlist {
    length: usize,
    walks: WalkLimits,
    /// How many turns the walks take, where each other source takes one.
    walk_lists: usize,
}

/// A node that could be at the other end, and the time of its last edge.
pub type Candidate = (NodeId, Timestamp);

/// Node numbers depend on how the edges were split over inserts, so ids break the last ties.
pub fn by_activity(graph: &Snapshot, left: &Candidate, right: &Candidate) -> Ordering {
    let by_time = Reverse(left.1).cmp(&Reverse(right.1));
    by_time.then_with(|| graph.name(left.0).cmp(graph.name(right.0)))
}

/// What the candidates of all nodes of one side share at one time.
pub struct CandidatePool<'a> {
    graph: &'a Snapshot,
    now: ResolvedTime,
    options: &'a RecommendOptions,
    /// Whether senders are ranked for a receiver.
    is_item: bool,
    /// A candidate has an edge in this direction. Where no node has both sent and received, only
    /// receivers can receive, and they cannot send.
    direction: Direction,
    shortlist: Shortlist,
    source: Source,
}

enum Source {
    /// Every candidate.
    All(Vec<Candidate>),
    /// The candidates by their last edge, and by their edges in each of [`WINDOWS`].
    Lately(Vec<Vec<NodeId>>),
}

impl<'a> CandidatePool<'a> {
    pub fn new(
        graph: &'a Snapshot,
        cutoff: Timestamp,
        is_item: bool,
        options: &'a RecommendOptions,
    ) -> Self {
        let is_two_sided = graph.is_two_sided_before(cutoff);
        let shortlist = if is_two_sided { TWO_SIDED } else { ONE_SIDED };
        let length = (shortlist.length).max(options.k.saturating_mul(SHORTLIST_PER_RESULT));
        let mut pool = Self {
            graph,
            now: ResolvedTime::new(graph, cutoff),
            options,
            is_item,
            direction: match is_two_sided {
                true if is_item => Direction::Out,
                true => Direction::In,
                false => Direction::Both,
            },
            shortlist: Shortlist {
                length,
                ..shortlist
            },
            source: Source::All(Vec::new()),
        };
        let limit = length.saturating_mul(EXACT_FACTOR).max(EXACT_CANDIDATES);
        pool.source = match options.exact {
            true => Source::All(pool.all().collect()),
            false => pool.source_within(limit),
        };
        pool
    }

    /// All candidates if there are at most `limit`.
    fn source_within(&self, limit: usize) -> Source {
        let lately = self.count_latest_edges();
        if lately.len() <= limit {
            let found = match self.now.edges_before() <= WINDOWS[2] as u64 {
                true => self.with_last_edges(lately.iter().map(|it| it.0)).collect(),
                false => Vec::from_iter(self.all().take(limit.saturating_add(1))),
            };
            if found.len() <= limit {
                return Source::All(found);
            }
        }
        let mut rankings = vec![Vec::from_iter(lately.iter().map(|it| it.0))];
        if let Some(among) = self
            .options
            .among
            .as_ref()
            .filter(|_| lately.len() < self.shortlist.length)
        {
            let mut found = Vec::from_iter(self.with_last_edges(among.iter().map(NodeId)));
            top_k_by(&mut found, limit, |left, right| {
                by_activity(self.graph, left, right)
            });
            rankings[0] = found.into_iter().map(|(node, _)| node).collect();
        }
        for window in 0..WINDOWS.len() {
            let mut counted = Vec::from_iter(lately.iter().filter(|it| it.1[window] > 0));
            // Equal counts go by the shorter windows.
            counted.sort_by(|left, right| {
                let [left, right] = [left, right].map(|it| it.1[..=window].iter().rev());
                right.cmp(left)
            });
            rankings.push(counted.into_iter().map(|it| it.0).collect());
        }
        Source::Lately(rankings)
    }

    /// The candidates among the ends of the latest edges, newest first, with how often each was the
    /// ranked end within each of [`WINDOWS`].
    fn count_latest_edges(&self) -> Vec<(NodeId, [u32; WINDOWS.len()])> {
        let (graph, end) = (self.graph, self.now.ts());
        let range = TimeRange::new(graph.start_of_last(WINDOWS[2] as u64, end), end);
        let excess = (graph.count(range) as usize).saturating_sub(WINDOWS[2]);
        let ends = graph
            .edges(range)
            .skip(excess)
            .map(|edge| [edge.dst, edge.src]);
        let (ends, mut nodes) = (Vec::from_iter(ends), Vec::new());
        let mut indices = HashMap::with_capacity_and_hasher(ends.len(), Default::default());
        for (age, mut ends) in ends.into_iter().rev().enumerate() {
            ends.rotate_left(usize::from(self.is_item));
            let taken = 1 + usize::from(self.direction == Direction::Both);
            for (place, node) in ends.into_iter().take(taken).enumerate() {
                let index = *indices.entry(node).or_insert_with(|| {
                    nodes.push((node, [0; WINDOWS.len()]));
                    nodes.len() - 1
                });
                for (count, window) in nodes[index].1.iter_mut().zip(WINDOWS) {
                    *count += u32::from(place == 0 && age < window);
                }
            }
        }
        nodes.retain(|(node, _)| self.is_among(*node));
        nodes
    }

    fn is_among(&self, node: NodeId) -> bool {
        (self.options.among.as_ref()).is_none_or(|among| among.contains(node.0))
    }

    /// Every candidate, in no particular order.
    fn all(&self) -> impl Iterator<Item = Candidate> {
        let (senders, receivers) = (self.graph.senders(), self.graph.receivers());
        // These sets hold the nodes of later edges too. The look-up leaves those out.
        let nodes = match (&self.options.among, self.direction) {
            (Some(among), _) => among.clone(),
            (None, Direction::Out) => senders.clone(),
            (None, Direction::In) => receivers.clone(),
            (None, Direction::Both) => senders | receivers,
        };
        self.with_last_edges(nodes.into_iter().map(NodeId))
    }

    /// Those of `nodes` that have the edge which a candidate needs.
    fn with_last_edges(
        &self,
        nodes: impl Iterator<Item = NodeId>,
    ) -> impl Iterator<Item = Candidate> {
        let mut last = Vec::new();
        nodes.filter_map(move |node| {
            (self.graph).recent(node, self.direction, &self.now, 1, &mut last);
            last.first().map(|edge| (node, edge.ts))
        })
    }

    /// The candidates to score for `node`.
    pub fn of(&self, node: NodeId) -> Result<Vec<Candidate>> {
        let occurs = |key| self.graph.timeline(key).last_before(&self.now).is_some();
        if self.direction == Direction::In && occurs(AdjacencyKey::Received(node)) {
            return Ok(Vec::new());
        }
        let is_seen = |other| match self.is_item {
            true => occurs(AdjacencyKey::Pair(other, node)),
            false => occurs(AdjacencyKey::Pair(node, other)),
        };
        let is_wanted = |other| other != node && !(self.options.unseen && is_seen(other));
        let rankings = match &self.source {
            Source::All(all) => {
                return Ok(all.iter().copied().filter(|it| is_wanted(it.0)).collect());
            }
            Source::Lately(rankings) => rankings,
        };
        let (own, skips_seen) = (self.rankings_near(node)?, self.never_returns(node));
        let mut taken = HashSet::default();
        let lists = own.iter().chain(rankings);
        let in_turn = interleave(lists.map(|it| it.iter().copied()).collect());
        let wanted = in_turn.filter(|it| {
            taken.insert(*it)
                && self.is_among(*it)
                && is_wanted(*it)
                && !(skips_seen && is_seen(*it))
        });
        let shortlist = Vec::from_iter(self.with_last_edges(wanted).take(self.shortlist.length));
        Ok(match shortlist.len() < self.options.k {
            true => self.all().filter(|it| is_wanted(it.0)).collect(),
            false => shortlist,
        })
    }

    /// Whether a user or an item has many edges, and the latest all lead to different nodes, as
    /// ratings do. Its partners would then fill a shortlist in vain.
    fn never_returns(&self, node: NodeId) -> bool {
        if self.direction == Direction::Both {
            return false;
        }
        let (mut edges, mut seen) = (Vec::new(), HashSet::default());
        (self.graph).recent(node, Direction::Both, &self.now, PARTNER_DEPTH, &mut edges);
        edges.len() >= MIN_EDGES_TO_TELL && edges.iter().all(|it| seen.insert(it.other_end(node)))
    }

    /// The node's partners, their partners, and where its walks lead, each likeliest first.
    fn rankings_near(&self, node: NodeId) -> Result<Vec<Vec<NodeId>>> {
        let (graph, mut edges) = (self.graph, Vec::new());
        let mut partners_of = |node, depth| {
            graph.recent(node, Direction::Both, &self.now, depth, &mut edges);
            let mut seen = HashSet::default();
            let partners = edges.iter().map(|edge| edge.other_end(node));
            Vec::from_iter(partners.filter(|it| *it != node && seen.insert(*it)))
        };
        let partners = partners_of(node, PARTNER_DEPTH);
        // From an item, two more steps lead to the users of its users' other items.
        let steps = match self.direction {
            Direction::Both => 1,
            Direction::Out => 2,
            Direction::In => 0,
        };
        let further = (0..steps).fold(partners.clone(), |vias, _| {
            let vias = vias.iter().take(FANOUT[0]);
            let reached = vias.map(|via| partners_of(*via, FANOUT[1]).into_iter());
            interleave(reached.collect()).collect()
        });
        let sent = graph.timeline(AdjacencyKey::Sent(node));
        sent.recent(&self.now, Walks::DEPTH, &mut edges);
        let mut walks = Walks::default();
        walks.read(
            graph,
            &self.now,
            &edges,
            &self.shortlist.walks,
            &Features::default(),
        )?;
        let reached = walks.by_weight();
        let share = |turn: usize| {
            reached
                .iter()
                .skip(turn)
                .step_by(self.shortlist.walk_lists)
                .copied()
                .collect()
        };
        let lists = [partners].into_iter().chain((steps > 0).then_some(further));
        Ok(lists
            .chain((0..self.shortlist.walk_lists).map(share))
            .collect())
    }
}

/// Takes an item from each of `lists` in turn, until all are empty.
fn interleave<T>(lists: Vec<impl Iterator<Item = T>>) -> impl Iterator<Item = T> {
    let mut queue = std::collections::VecDeque::from(lists);
    std::iter::from_fn(move || {
        loop {
            let mut list = queue.pop_front()?;
            if let Some(item) = list.next() {
                queue.push_back(list);
                return Some(item);
            }
        }
    })
}
