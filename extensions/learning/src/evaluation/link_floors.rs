//! Rules without weights, which a link model must beat to be worth having.

use rayon::prelude::*;
use tidegraph_core::{Span, TimeRange, Timestamp};
use tidegraph_storage::{AdjacencyKey, BatchRange, Snapshot};

use crate::link::{Link, cutoff};

/// "Lately" is as long as the last of this many equal parts of the earlier edges took.
const LATELY_PARTS: u64 = 10;

/// A rule's score for a link. The second number breaks ties in the first.
pub type RuleScore = (u64, u64);

/// A way to score links that needs no training.
#[derive(Debug, Clone, Copy)]
pub enum Rule {
    Recency,
    Popular,
    PopularAndNew,
    Repeat,
    New,
}

impl Rule {
    /// The rules of a ranking row. Among equals, the first is named.
    pub const RANKING: [Self; 3] = [Self::Recency, Self::Popular, Self::PopularAndNew];
    /// The rules of `floor_auc`.
    pub const ALL: [Self; 5] = [
        Self::Repeat,
        Self::New,
        Self::Recency,
        Self::Popular,
        Self::PopularAndNew,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Recency => "the pair's last time, then the receiver's",
            Self::Popular => "popular lately",
            Self::PopularAndNew => "popular lately, and new to this sender",
            Self::Repeat => "the pair has occurred",
            Self::New => "the pair is new",
        }
    }

    #[inline]
    pub fn score(self, link: &RuleInputs) -> RuleScore {
        let is_new = u64::from(link.pair_recency == 0);
        match self {
            Self::Recency => (link.pair_recency, link.receiver_recency),
            Self::Popular => (link.received_lately, link.receiver_recency),
            Self::PopularAndNew => (is_new << 63 | link.received_lately, link.receiver_recency),
            Self::Repeat => (1 - is_new, 0),
            Self::New => (is_new, 0),
        }
    }
}

/// What the rules know of a link. A recency falls with the age of the last edge, to 0 for none.
#[derive(Debug, Clone, Copy)]
pub struct RuleInputs {
    pair_recency: u64,
    receiver_recency: u64,
    received_lately: u64,
}

/// Reads the rules' inputs from the history that a model sees. Each is a binary search.
pub struct LinkFloors {
    graph: Snapshot,
    lead: Option<Span>,
    /// There is none if no edge precedes the range. All earlier edges then count.
    lately: Option<Span>,
}

impl LinkFloors {
    /// The rules for the edges of `batches`, and for a model with this `lead`.
    pub fn new(graph: &Snapshot, batches: &[BatchRange], lead: Option<Span>) -> Self {
        let lately = batches.first().and_then(|first| {
            let end = cutoff(graph, first.range.start, lead);
            let history = TimeRange::before(end);
            let edges = graph.count(history);
            let head = edges + 1 - edges.div_ceil(LATELY_PARTS);
            let head = graph.batches(history, head as usize).next()?;
            Some(end - graph.first_and_last(head.range)?.1)
        });
        Self {
            graph: graph.clone(),
            lead,
            lately,
        }
    }

    pub fn inputs(&self, links: &[Link]) -> Vec<RuleInputs> {
        let links = links.par_iter().with_min_len(1024);
        links.map(|link| self.inputs_of(link)).collect()
    }

    fn inputs_of(&self, &Link { src, dst, ts, .. }: &Link) -> RuleInputs {
        let (graph, end) = (&self.graph, cutoff(&self.graph, ts, self.lead));
        let since = self.lately.map_or(Timestamp::MIN, |lately| end - lately);
        let (mut last_received, mut received_lately) = (None, 0);
        for key in [AdjacencyKey::Received(dst), AdjacencyKey::SelfLoops(dst)] {
            let last = graph.timeline(key).last_before(end);
            if last >= Some(since) {
                received_lately += graph.timeline(key).count_between(since, end);
            }
            last_received = last_received.max(last);
        }
        let recency = |last: Option<Timestamp>| last.map_or(0, |last| !end.0.abs_diff(last.0));
        let pair = graph.timeline(AdjacencyKey::Pair(src, dst));
        RuleInputs {
            pair_recency: recency(pair.last_before(end)),
            receiver_recency: recency(last_received),
            received_lately,
        }
    }
}
