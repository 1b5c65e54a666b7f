//! Gathers what the indexes say about one possible edge.

use tidegraph_core::Timestamp;
use tidegraph_storage::{AdjacencyKey, Edge, EdgeId, NodeId, ResolvedTime, Snapshot};

use super::features;
use super::habit_features::edges_since;
use super::node_stats::{GraphAsOf, NodeStats, RecentEdges, SHALLOW_DEPTH, WalkEnd};
use super::time_scales::{SCALES, TimeScales};
use super::walk_features::WalkStats;
use crate::error::Result;
use crate::inputs::Features;

/// How many edges a link reads the properties of, without walks and with them.
pub const PROPERTY_EDGES: [usize; 2] = [8, 9];

/// Everything that the indexes say about one possible edge.
#[derive(Default)]
pub struct LinkStats {
    pub src: EndpointStats,
    pub dst: EndpointStats,
    pub forward: RecentEdges,
    pub backward: RecentEdges,
    pub walk_ends: Vec<WalkEnd>,
    /// The [`edges_since`] the last edge forward, and the last backward.
    pub since_pair: [[u64; 2]; 2],
    /// Only some networks read these.
    pub walks: Option<WalkStats>,
    /// The graph's edges within each of the three fastest scales.
    pub graph_edges: [u64; 3],
}

/// One end of a possible edge.
#[derive(Default)]
pub struct EndpointStats {
    pub node_stats: NodeStats,
    /// The node that it last sent to, and the one that it last received from.
    pub latest: [NeighborActivity; 2],
}

/// How much goes on around a partner: in a forum, how alive the thread is.
#[derive(Default, Clone, Copy)]
pub struct NeighborActivity {
    pub last_sent: Option<Timestamp>,
    pub last_received: Option<Timestamp>,
    pub last_loop: Option<Timestamp>,
    pub received_recently: u64,
}

impl EndpointStats {
    fn read(&mut self, view: GraphAsOf, node: NodeId) {
        self.node_stats.read(view, node);
        self.latest = [&self.node_stats.sent, &self.node_stats.received].map(|list| {
            let Some(neighbor) = list.edges.first().map(|edge| edge.other_end(node)) else {
                return NeighborActivity::default();
            };
            let timeline = |list: fn(NodeId) -> AdjacencyKey| view.graph.timeline(list(neighbor));
            let (received, lately) = (timeline(AdjacencyKey::Received), &view.scale_starts[1]);
            let last_received = received.last_before(view.now);
            NeighborActivity {
                last_sent: timeline(AdjacencyKey::Sent).last_before(view.now),
                last_received,
                last_loop: timeline(AdjacencyKey::SelfLoops).last_before(view.now),
                received_recently: match last_received >= Some(lately.ts()) {
                    true => received.count_between(lately, view.now),
                    false => 0,
                },
            }
        });
    }
}

/// Computes features, and keeps what consecutive queries share.
pub struct FeatureExtractor<'a> {
    graph: &'a Snapshot,
    scales: &'a TimeScales,
    properties: &'a Features,
    stats: LinkStats,
    /// The ends of the previous query.
    previous: Option<(NodeId, NodeId)>,
    /// The time of the previous query, and one of each scale earlier.
    times: Option<(ResolvedTime, [ResolvedTime; SCALES])>,
    scratch: Vec<Edge>,
}

impl<'a> FeatureExtractor<'a> {
    pub fn new(
        graph: &'a Snapshot,
        scales: &'a TimeScales,
        properties: &'a Features,
        has_walks: bool,
    ) -> Self {
        Self {
            graph,
            scales,
            properties,
            stats: LinkStats {
                walks: has_walks.then(WalkStats::default),
                ..LinkStats::default()
            },
            previous: None,
            times: None,
            scratch: Vec::new(),
        }
    }

    /// Appends the features of (`src`, `dst`, `ts`) to `row`.
    pub fn read(
        &mut self,
        src: NodeId,
        dst: NodeId,
        ts: Timestamp,
        row: &mut Vec<f32>,
    ) -> Result<()> {
        let (graph, scales, stats) = (self.graph, self.scales, &mut self.stats);
        self.times.take_if(|(now, _)| now.ts() != ts);
        let previous = self.previous.replace((src, dst));
        let previous = previous.filter(|_| self.times.is_some());
        let (now, scale_starts) = self.times.get_or_insert_with(|| {
            let scale_starts = scales
                .spans
                .map(|scale| ResolvedTime::new(graph, ts - scale));
            (ResolvedTime::new(graph, ts), scale_starts)
        });
        let view = GraphAsOf {
            graph,
            scales,
            now,
            scale_starts,
        };
        if previous.is_none() {
            stats.graph_edges =
                [0, 1, 2].map(|scale| now.edges_before() - scale_starts[scale].edges_before());
        }
        if previous.is_none_or(|previous| previous.0 != src) {
            stats.src.read(view, src);
            let node_stats = &stats.src.node_stats;
            node_stats.walk(view, &mut self.scratch, &mut stats.walk_ends);
            if let Some(walks) = &mut stats.walks {
                walks.read(view, node_stats, self.properties)?;
            }
        }
        if previous.is_none_or(|previous| previous.1 != dst) {
            stats.dst.read(view, dst);
        }
        let (forward, backward) = (AdjacencyKey::Pair(src, dst), AdjacencyKey::Pair(dst, src));
        stats
            .forward
            .read_distinct(view, forward, SHALLOW_DEPTH, &mut self.scratch);
        stats
            .backward
            .read_distinct(view, backward, SHALLOW_DEPTH, &mut self.scratch);
        stats.since_pair = [
            edges_since(view, src, dst, &stats.forward),
            edges_since(view, dst, src, &stats.backward),
        ];
        features::values(stats, scales, ts, row);
        Ok(())
    }

    /// For the link just read: the last edge of the pair each way, and that each end sent, received
    /// and looped. With walks, the sender's edge that is most related to the receiver follows.
    pub fn property_edges(&self) -> impl Iterator<Item = Option<EdgeId>> {
        let LinkStats {
            src,
            dst,
            forward,
            backward,
            ..
        } = &self.stats;
        let (src, dst) = (&src.node_stats, &dst.node_stats);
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
        let latest = lists.map(|list| list.edges.first().map(|edge| edge.id));
        let related = self.stats.walks.as_ref().map(|it| it.related_edge(dst));
        latest.into_iter().chain(related)
    }
}
