//! Gathers what the indexes say about one possible edge.

use tidegraph_core::Timestamp;
use tidegraph_storage::{AdjacencyKey, Edge, EdgeId, NodeId, ResolvedTime, Snapshot};

use super::clock::{Clock, SCALES};
use super::features;
use super::profile::{Profile, Recent, SHALLOW_DEPTH, View, WalkEnd};

/// How many edges a link reads the properties of.
pub const LATEST_EDGES: usize = 8;

/// Everything that the indexes say about one possible edge.
#[derive(Default)]
pub struct Evidence {
    pub src: End,
    pub dst: End,
    pub forward: Recent,
    pub backward: Recent,
    pub walks: Vec<WalkEnd>,
    /// The graph's edges within each of the three fastest scales.
    pub traffic: [u64; 3],
}

/// One end of a possible edge.
#[derive(Default)]
pub struct End {
    pub profile: Profile,
    /// The node that it last sent to, and the one that it last received from.
    pub latest: [Surroundings; 2],
}

/// How much goes on around a partner: in a forum, how alive the thread is.
#[derive(Default, Clone, Copy)]
pub struct Surroundings {
    pub last_sent: Option<Timestamp>,
    pub last_received: Option<Timestamp>,
    pub last_loop: Option<Timestamp>,
    pub received_lately: u64,
}

impl End {
    fn read(&mut self, view: View, node: NodeId) {
        self.profile.read(view, node);
        self.latest = [&self.profile.sent, &self.profile.received].map(|list| {
            let Some(partner) = list.edges.first().map(|edge| edge.other_end(node)) else {
                return Surroundings::default();
            };
            let timeline = |list: fn(NodeId) -> AdjacencyKey| view.graph.timeline(list(partner));
            let (received, lately) = (timeline(AdjacencyKey::Received), &view.back[1]);
            let last_received = received.last_before(view.now);
            Surroundings {
                last_sent: timeline(AdjacencyKey::Sent).last_before(view.now),
                last_received,
                last_loop: timeline(AdjacencyKey::SelfLoops).last_before(view.now),
                received_lately: match last_received >= Some(lately.ts()) {
                    true => received.count_between(lately, view.now),
                    false => 0,
                },
            }
        });
    }
}

/// Computes features, and keeps what consecutive queries share.
pub struct Reader<'a> {
    graph: &'a Snapshot,
    clock: &'a Clock,
    evidence: Evidence,
    /// The ends of the previous query.
    previous: Option<(NodeId, NodeId)>,
    /// The time of the previous query, and one of each scale earlier.
    moments: Option<(ResolvedTime, [ResolvedTime; SCALES])>,
    scratch: Vec<Edge>,
}

impl<'a> Reader<'a> {
    pub fn new(graph: &'a Snapshot, clock: &'a Clock) -> Self {
        Self {
            graph,
            clock,
            evidence: Evidence::default(),
            previous: None,
            moments: None,
            scratch: Vec::new(),
        }
    }

    /// Appends the features of (`src`, `dst`, `ts`) to `row`.
    pub fn read(&mut self, src: NodeId, dst: NodeId, ts: Timestamp, row: &mut Vec<f32>) {
        let (graph, clock, evidence) = (self.graph, self.clock, &mut self.evidence);
        self.moments.take_if(|(now, _)| now.ts() != ts);
        let previous = self.previous.replace((src, dst));
        let previous = previous.filter(|_| self.moments.is_some());
        let (now, back) = self.moments.get_or_insert_with(|| {
            let back = clock
                .scales
                .map(|scale| ResolvedTime::new(graph, ts - scale));
            (ResolvedTime::new(graph, ts), back)
        });
        let view = View {
            graph,
            clock,
            now,
            back,
        };
        if previous.is_none() {
            evidence.traffic =
                [0, 1, 2].map(|scale| now.edges_before() - back[scale].edges_before());
        }
        if previous.is_none_or(|previous| previous.0 != src) {
            evidence.src.read(view, src);
            let profile = &evidence.src.profile;
            profile.walk(view, &mut self.scratch, &mut evidence.walks);
        }
        if previous.is_none_or(|previous| previous.1 != dst) {
            evidence.dst.read(view, dst);
        }
        let (forward, backward) = (AdjacencyKey::Pair(src, dst), AdjacencyKey::Pair(dst, src));
        evidence
            .forward
            .read_distinct(view, forward, SHALLOW_DEPTH, &mut self.scratch);
        evidence
            .backward
            .read_distinct(view, backward, SHALLOW_DEPTH, &mut self.scratch);
        features::values(evidence, clock, ts, row);
    }

    /// For the link just read: the last edge of the pair each way, and that each end sent, received
    /// and looped.
    pub fn latest_edges(&self) -> [Option<EdgeId>; LATEST_EDGES] {
        let Evidence {
            src,
            dst,
            forward,
            backward,
            ..
        } = &self.evidence;
        let (src, dst) = (&src.profile, &dst.profile);
        let lists = [
            forward,
            backward,
            &src.sent,
            &src.received,
            &src.loops,
            &dst.sent,
            &dst.received,
            &dst.loops,
        ];
        lists.map(|list| list.edges.first().map(|edge| edge.id))
    }
}
