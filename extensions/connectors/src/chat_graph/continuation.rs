//! Plans what a chat adds to a stored graph, and which stored rows that may change.
//!
//! A message that comes late, or that replaces a half-written one, bears on those after it: it may
//! send them edges, and its author's may turn out to repeat it. Their rows are found again, and only
//! the difference from the stored ones is added or removed.

use hashbrown::{HashMap, HashSet};
use tidegraph_core::{Monitor, Timestamp};
use tidegraph_storage::Edge;

use super::ChatGraphOptions;
use super::changes::{Changes, key};
use super::filter::Stripped;
use super::matching::{self, Match};
use super::revision::{Revision, StoredLoop};
use super::stored::Stored;
use super::truncation::Comparison;
use crate::chat::Chat;
use crate::chat::messages::{Messages, Position};
use tidegraph_io::Result;

/// The messages that pass through the windows.
#[derive(Default)]
pub(super) struct Continuation {
    /// The stored messages among them, in pieces that are numbered after the chat's.
    pub stored_pieces: Vec<Messages>,
    pub order: Vec<Position>,
    pub revision: Revision,
}

/// Where a message of the chat stands.
#[derive(Clone, Copy)]
enum Status {
    /// It keeps this loop.
    Stored(Match),
    New,
    /// It has this loop, but goes through the filter again.
    Refiltered(Edge),
}

impl Status {
    fn is_stored(&self) -> bool {
        matches!(self, Self::Stored(_))
    }

    fn refiltered(&self) -> Option<Edge> {
        match self {
            Self::Refiltered(edge) => Some(*edge),
            _ => None,
        }
    }
}

impl Continuation {
    /// `order` are the messages of `chat` that may get rows now. Unless the graph `can_replace_rows`,
    /// a message that is stored gets a second loop only to keep its payment.
    pub fn new(
        stored: &Stored,
        chat: &Chat,
        order: &[Position],
        (options, can_replace_rows): (ChatGraphOptions, bool),
        monitor: &Monitor,
    ) -> Result<Self> {
        stored.check_resolution(order)?;
        let matches = matching::find(stored, &chat.pieces, order, monitor)?;
        let comparison = Comparison {
            stored,
            chat,
            order,
            matches: &matches,
            window: options.window,
        };
        let (mut statuses, outdated) = statuses(&comparison, can_replace_rows)?;
        if can_replace_rows {
            refilter_later_messages(chat, order, &mut statuses, options);
        }
        let new = order
            .iter()
            .zip(&statuses)
            .filter(|(_, status)| !status.is_stored());
        let new = Vec::from_iter(new.map(|(position, _)| *position));
        if new.is_empty() {
            return Ok(Self::default());
        }
        let mut revision = Revision {
            refiltered: refiltered_loops(stored, order, &statuses)?,
            outdated: outdated
                .iter()
                .map(|edge| stored.graph.row_id(edge.id))
                .collect(),
            ..Revision::default()
        };
        let replaced = stored.messages(&outdated, false)?;
        let entering = new.iter().map(|position| key(position.among(&chat.pieces)));
        let leaving = (0..replaced.len()).map(|row| key((&replaced, row)));
        let changes = Changes::new(entering.chain(leaving), options.window);
        let refiltered = statuses.iter().filter_map(Status::refiltered);
        let around = changes.kept_loops(
            stored,
            &outdated.into_iter().chain(refiltered).collect(),
            monitor,
        )?;
        let pieces = around.iter().map(|loops| stored.messages(loops, true));
        let stored_pieces: Vec<_> = pieces.collect::<Result<_>>()?;

        // Messages of one time keep the order of the input, after those that it does not have.
        let tied = tied_loops(order, &statuses);
        let mut ranked = Vec::from_iter(new.into_iter().map(|it| (it.ts, Some(it), it)));
        let refiltered = revision.refiltered.keys();
        let mut revised = HashSet::<_>::from_iter(refiltered.map(|it| key(it.among(&chat.pieces))));
        for (number, (piece, loops)) in stored_pieces.iter().zip(&around).enumerate() {
            for (position, edge) in piece.positions(chat.pieces.len() + number).zip(loops) {
                ranked.push((position.ts, tied.get(edge).copied(), position));
                let key = key((piece, position.row as usize));
                if changes.bear_on(key) {
                    revision.relinked.insert(position);
                    revised.insert(key);
                }
            }
        }
        ranked.sort_unstable();
        let now = stored.graph.now();
        for key in revised.union(&changes.keys).filter(|key| key.2 < now) {
            monitor.check()?;
            let links = stored.links(*key)?;
            match revised.contains(key) || !can_replace_rows {
                true => revision.add_links(*key, links),
                // They have no loop, or an outdated one. A new loop is followed by its own edges.
                false => revision
                    .outdated
                    .extend(links.iter().map(|link| link.arrival)),
            }
        }
        drop(revised);
        let order = ranked.into_iter().map(|(.., position)| position).collect();
        Ok(Self {
            stored_pieces,
            order,
            revision,
        })
    }
}

fn refiltered_loops(
    stored: &Stored,
    order: &[Position],
    statuses: &[Status],
) -> Result<HashMap<Position, StoredLoop>> {
    let all = order.iter().zip(statuses);
    let refiltered = all.filter_map(|(position, status)| Some((*position, status.refiltered()?)));
    let (positions, loops): (Vec<_>, Vec<_>) = refiltered.unzip();
    let loops = loops
        .iter()
        .zip(stored.are_kept(&loops)?)
        .map(|(edge, is_kept)| {
            let arrival = stored.graph.row_id(edge.id);
            StoredLoop { arrival, is_kept }
        });
    Ok(positions.into_iter().zip(loops).collect())
}

/// The status of each message, and the loops that were read from half-written rows.
fn statuses(comparison: &Comparison, can_replace_rows: bool) -> Result<(Vec<Status>, Vec<Edge>)> {
    let status = |found: &Option<Match>| found.map_or(Status::New, Status::Stored);
    let mut statuses = Vec::from_iter(comparison.matches.iter().map(status));
    let mut replaced = comparison.lost_payments()?;
    for frontier in comparison.frontiers() {
        let truncated = comparison.truncated(&frontier)?;
        if let Some((place, edge)) = comparison.stored_whole(&frontier, truncated)? {
            statuses[place] = Status::Stored(Match {
                edge,
                paid: None,
                is_in_same_stream: false,
            });
            continue;
        }
        let is_new = |(place, _): &(usize, Edge)| comparison.matches[*place].is_none();
        replaced.extend(truncated.filter(|it| can_replace_rows || is_new(it)));
        if let Some(place) = frontier.last.filter(|_| can_replace_rows)
            && let Some(Match {
                edge,
                is_in_same_stream: true,
                ..
            }) = comparison.matches[place]
            && comparison.may_have_lacked_embedding(place)
            && comparison.stored.are_kept(&[edge])? == [false]
        {
            statuses[place] = Status::Refiltered(edge);
        }
    }
    replaced
        .keys()
        .for_each(|place| statuses[*place] = Status::New);
    Ok((statuses, replaced.into_values().collect()))
}

/// Marks the stored messages that follow, within the window, one of their author's that is filtered
/// now. Whether they are repeats may change.
fn refilter_later_messages(
    chat: &Chat,
    order: &[Position],
    statuses: &mut [Status],
    options: ChatGraphOptions,
) {
    let end = statuses
        .iter()
        .rposition(Status::is_stored)
        .map_or(0, |last| last + 1);
    let mut latest = HashMap::<_, Timestamp>::new();
    for (position, status) in order.iter().zip(&mut statuses[..end]) {
        let (messages, row) = position.among(&chat.pieces);
        let (stream, author, ts) = key((messages, row));
        if let Status::Stored(found) = status {
            let follows = latest
                .get(&(stream, author))
                .is_some_and(|it| ts - *it <= options.window);
            if !(follows && found.is_in_same_stream) {
                continue;
            }
            *status = Status::Refiltered(found.edge);
        }
        if chat.has_text && Stripped::new(messages.text.value(row)).length >= options.min_length {
            latest.insert((stream, author), ts);
        }
    }
}

/// The stored loops that have the time of a new message, each with its own message's position.
fn tied_loops(order: &[Position], statuses: &[Status]) -> HashMap<Edge, Position> {
    let (mut tied, mut rest) = (HashMap::new(), statuses);
    for ties in order.chunk_by(|left, right| left.ts == right.ts) {
        let statuses;
        (statuses, rest) = rest.split_at(ties.len());
        let stored = statuses
            .iter()
            .zip(ties)
            .filter_map(|(status, position)| match status {
                Status::Stored(found) => Some((found.edge, *position)),
                _ => None,
            });
        if stored.clone().count() < ties.len() {
            tied.extend(stored);
        }
    }
    tied
}
