//! The ways to choose among a node's edges.

use serde::{Deserialize, Serialize};
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::{AdjacencyKey, Direction, Edge, NodeId, Snapshot, Timeline};

use super::expression::Each;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EdgeList {
    /// These three include loops.
    Sent,
    Received,
    Both,
    ToOthers,
    FromOthers,
    Loops,
}

impl EdgeList {
    /// The edges that a target `FOR EACH` counts.
    pub fn own(each: Each, is_chat: bool) -> Self {
        match each {
            _ if is_chat => Self::Loops,
            Each::Src | Each::Edge => Self::Sent,
            Each::Dst => Self::Received,
            Each::Node => Self::Both,
        }
    }

    pub fn timelines(self, graph: &Snapshot, node: NodeId) -> impl Iterator<Item = Timeline<'_>> {
        use EdgeList::{Both, FromOthers, Received, Sent, ToOthers};
        let keys = [
            matches!(self, Sent | Both | ToOthers).then_some(AdjacencyKey::Sent(node)),
            matches!(self, Received | Both | FromOthers).then_some(AdjacencyKey::Received(node)),
            (!matches!(self, ToOthers | FromOthers)).then_some(AdjacencyKey::SelfLoops(node)),
        ];
        keys.into_iter().flatten().map(|key| graph.timeline(key))
    }

    pub fn count(self, graph: &Snapshot, node: NodeId, range: TimeRange) -> u64 {
        self.timelines(graph, node).map(|it| it.count(range)).sum()
    }

    /// Replaces the contents of `newest` with the last `k` strictly before `end`, newest first.
    pub fn recent(
        self,
        graph: &Snapshot,
        (node, end): (NodeId, Timestamp),
        k: usize,
        newest: &mut Vec<Edge>,
    ) {
        let key = match self {
            Self::Sent => return graph.recent(node, Direction::Out, end, k, newest),
            Self::Received => return graph.recent(node, Direction::In, end, k, newest),
            Self::Both => return graph.recent(node, Direction::Both, end, k, newest),
            Self::ToOthers => AdjacencyKey::Sent(node),
            Self::FromOthers => AdjacencyKey::Received(node),
            Self::Loops => AdjacencyKey::SelfLoops(node),
        };
        graph.timeline(key).recent(end, k, newest);
    }

    /// The last of them strictly before `end`.
    pub fn last(self, graph: &Snapshot, node: NodeId, end: Timestamp) -> Option<Edge> {
        let mut newest = Vec::new();
        self.recent(graph, (node, end), 1, &mut newest);
        newest.pop()
    }

    /// What people call these edges. Stored models name their inputs by it.
    pub fn noun(self, is_chat: bool) -> &'static str {
        match self {
            Self::Sent => "edges sent",
            Self::Received => "edges received",
            Self::Both => "edges sent or received",
            Self::ToOthers => "edges to others",
            Self::FromOthers => "edges from others",
            Self::Loops if is_chat => "messages",
            Self::Loops => "loops",
        }
    }
}
