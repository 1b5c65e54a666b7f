//! Compares the rows that are found for messages with those that a graph holds for them.

use hashbrown::{HashMap, HashSet};
use tidegraph_core::Timestamp;

use super::changes::Key;
use super::rows::Outcome;
use super::stored::StoredLink;
use super::window::Link;
use crate::chat::messages::{Messages, Position};

#[derive(Clone, Copy)]
pub(super) struct StoredLoop {
    pub arrival: u64,
    pub is_kept: bool,
}

/// The stored rows that may turn out to be outdated.
#[derive(Clone, Default)]
pub(super) struct Revision {
    /// The stored messages whose edges are found again.
    pub relinked: HashSet<Position>,
    /// The messages of the chat that have a loop, and go through the filter again.
    pub refiltered: HashMap<Position, StoredLoop>,
    /// The edges that have not been found again yet, by their stream, receiver and time.
    pub links: HashMap<(String, String, Timestamp), Vec<StoredLink>>,
    /// Arrival numbers.
    pub outdated: Vec<u64>,
}

impl Revision {
    pub fn add_links(&mut self, (stream, author, ts): Key, links: Vec<StoredLink>) {
        if !links.is_empty() {
            self.links.insert((stream.into(), author.into(), ts), links);
        }
    }

    /// The rows that the graph lacks for the message at `position`. `links` are the edges to it, if
    /// it is kept. An edge with another weight counts as lacking if the graph `can_replace_rows`.
    pub fn lacking(
        &mut self,
        pieces: &[Messages],
        position: Position,
        mut links: Option<Vec<Link>>,
        can_replace_rows: bool,
    ) -> Outcome {
        if let Some(links) = links.as_mut().filter(|_| !self.links.is_empty()) {
            let (messages, row) = position.among(pieces);
            let key = (
                messages.stream(row).into(),
                messages.author.value(row).into(),
                position.ts,
            );
            if let Some(stored) = self.links.get_mut(&key) {
                links.retain(|link| {
                    let is_same = |it: &StoredLink| {
                        let has_weight = it.weight.is_none_or(|weight| weight == link.cosine);
                        *it.sender == *link.sender && (has_weight || !can_replace_rows)
                    };
                    let place = stored.iter().position(is_same);
                    place.map(|place| stored.remove(place)).is_none()
                });
            }
        }
        let has_loop = match self.refiltered.get(&position) {
            Some(stored) if stored.is_kept == links.is_some() => true,
            Some(stored) => {
                self.outdated.push(stored.arrival);
                false
            }
            None => self.relinked.contains(&position),
        };
        match (has_loop, links) {
            (true, links) => Outcome::Stored(links.unwrap_or_default()),
            (false, Some(links)) => Outcome::Kept(links),
            (false, None) => Outcome::Filtered,
        }
    }

    /// The arrival numbers of the rows that no message has, once all have been compared.
    pub fn into_outdated(mut self) -> Vec<u64> {
        let links = self.links.values().flatten();
        self.outdated.extend(links.map(|link| link.arrival));
        self.outdated
    }
}
