//! Compares the rows that are found for messages with those that a graph holds for them.

use hashbrown::{HashMap, HashSet};
use tidegraph_core::Timestamp;

use super::changes::MessageKey;
use super::rows::MessageOutcome;
use super::stored::StoredEdge;
use super::window::SimilarEdge;
use crate::chat::messages::{Messages, Position};

#[derive(Clone, Copy)]
pub(super) struct StoredLoop {
    pub row_id: u64,
    pub is_kept: bool,
}

/// The difference between the computed rows and the stored ones.
#[derive(Clone, Default)]
pub(super) struct RowDiff {
    /// The stored messages whose edges are found again.
    pub recomputed: HashSet<Position>,
    /// The messages of the chat that have a loop, and go through the filter again.
    pub refiltered: HashMap<Position, StoredLoop>,
    /// The edges that have not been found again yet, by their stream, receiver and time.
    pub edges: HashMap<(String, String, Timestamp), Vec<StoredEdge>>,
    /// The row ids of the rows to remove.
    pub outdated: Vec<u64>,
}

impl RowDiff {
    pub fn add_edges(&mut self, (stream, author, ts): MessageKey, edges: Vec<StoredEdge>) {
        if !edges.is_empty() {
            self.edges.insert((stream.into(), author.into(), ts), edges);
        }
    }

    /// The rows that the graph lacks for the message at `position`. `edges` are the edges to it, if
    /// it is kept. An edge with another weight counts as lacking if the graph `can_replace`.
    pub fn missing_rows(
        &mut self,
        chunks: &[Messages],
        position: Position,
        mut edges: Option<Vec<SimilarEdge>>,
        can_replace: bool,
    ) -> MessageOutcome {
        if let Some(edges) = edges.as_mut().filter(|_| !self.edges.is_empty()) {
            let (messages, row) = position.locate_in(chunks);
            let key = (
                messages.stream(row).into(),
                messages.author.value(row).into(),
                position.ts,
            );
            if let Some(stored) = self.edges.get_mut(&key) {
                edges.retain(|edge| {
                    let is_same = |it: &StoredEdge| {
                        let has_weight = it.weight.is_none_or(|weight| weight == edge.cosine);
                        *it.sender == *edge.sender && (has_weight || !can_replace)
                    };
                    let index = stored.iter().position(is_same);
                    index.map(|index| stored.remove(index)).is_none()
                });
            }
        }
        let has_loop = match self.refiltered.get(&position) {
            Some(stored) if stored.is_kept == edges.is_some() => true,
            Some(stored) => {
                self.outdated.push(stored.row_id);
                false
            }
            None => self.recomputed.contains(&position),
        };
        match (has_loop, edges) {
            (true, edges) => MessageOutcome::Stored(edges.unwrap_or_default()),
            (false, Some(edges)) => MessageOutcome::Kept(edges),
            (false, None) => MessageOutcome::Filtered,
        }
    }

    /// The row ids of the rows that no message has, once all have been compared.
    pub fn into_outdated(mut self) -> Vec<u64> {
        let edges = self.edges.values().flatten();
        self.outdated.extend(edges.map(|edge| edge.row_id));
        self.outdated
    }
}
