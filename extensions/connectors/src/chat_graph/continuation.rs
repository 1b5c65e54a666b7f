//! Plans what a chat adds to a stored graph, and which stored rows that may change.
//!
//! A late message, or one that replaces a half-written one, affects those after it: it may send
//! them edges, and its author's later messages may become duplicates. Their rows are computed
//! again, and only the difference from the stored rows is added or removed.

use hashbrown::{HashMap, HashSet};
use tidegraph_core::{Monitor, Timestamp};
use tidegraph_io::Result;
use tidegraph_storage::Edge;

use super::ChatGraphOptions;
use super::changes::{Changes, key};
use super::diff::{RowDiff, StoredLoop};
use super::filter::NormalizedText;
use super::matching::{self, StoredMatch};
use super::stored::StoredChat;
use super::truncation::TruncationDetector;
use crate::chat::Chat;
use crate::chat::messages::{Messages, Position};

/// The messages to process: the new ones, and the stored ones in their windows.
#[derive(Default)]
pub(super) struct Continuation {
    /// The stored messages among them, in chunks that are numbered after the chat's.
    pub stored_chunks: Vec<Messages>,
    pub order: Vec<Position>,
    pub diff: RowDiff,
}

/// Whether the graph already has a message of the chat.
#[derive(Clone, Copy)]
enum MessageStatus {
    /// It keeps this loop.
    Stored(StoredMatch),
    New,
    /// It has this loop, but goes through the filter again.
    Refiltered(Edge),
}

impl MessageStatus {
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
    /// `order` are the messages of `chat` that may get rows now. Unless the graph `can_replace`,
    /// a message that is stored gets a second loop only to keep its payment.
    pub fn new(
        stored: &StoredChat,
        chat: &Chat,
        order: &[Position],
        (options, can_replace): (ChatGraphOptions, bool),
        monitor: &Monitor,
    ) -> Result<Self> {
        stored.check_resolution(order)?;
        let matches = matching::find(stored, &chat.chunks, order, monitor)?;
        let detector = TruncationDetector {
            stored,
            chat,
            order,
            matches: &matches,
            window: options.window,
        };
        let (mut statuses, outdated) = statuses(&detector, can_replace)?;
        if can_replace {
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
        let mut diff = RowDiff {
            refiltered: refiltered_loops(stored, order, &statuses)?,
            outdated: outdated
                .iter()
                .map(|edge| stored.graph.row_id(edge.id))
                .collect(),
            ..RowDiff::default()
        };
        let replaced = stored.messages(&outdated, false)?;
        let entering = new
            .iter()
            .map(|position| key(position.locate_in(&chat.chunks)));
        let leaving = (0..replaced.len()).map(|row| key((&replaced, row)));
        let changes = Changes::new(entering.chain(leaving), options.window);
        let refiltered = statuses.iter().filter_map(MessageStatus::refiltered);
        let around = changes.kept_loops(
            stored,
            &outdated.into_iter().chain(refiltered).collect(),
            monitor,
        )?;
        let chunks = around.iter().map(|loops| stored.messages(loops, true));
        let stored_chunks: Vec<_> = chunks.collect::<Result<_>>()?;

        // Messages of one time keep the order of the input, after those that it does not have.
        let tied = tied_loops(order, &statuses);
        let mut ranked = Vec::from_iter(new.into_iter().map(|it| (it.ts, Some(it), it)));
        let refiltered = diff.refiltered.keys();
        let mut revised =
            HashSet::<_>::from_iter(refiltered.map(|it| key(it.locate_in(&chat.chunks))));
        for (number, (chunk, loops)) in stored_chunks.iter().zip(&around).enumerate() {
            for (position, edge) in chunk.positions(chat.chunks.len() + number).zip(loops) {
                ranked.push((position.ts, tied.get(edge).copied(), position));
                let key = key((chunk, position.row as usize));
                if changes.affect(key) {
                    diff.recomputed.insert(position);
                    revised.insert(key);
                }
            }
        }
        ranked.sort_unstable();
        let now = stored.graph.now();
        for key in revised.union(&changes.keys).filter(|key| key.2 < now) {
            monitor.check()?;
            let edges = stored.edges(*key)?;
            match revised.contains(key) || !can_replace {
                true => diff.add_edges(*key, edges),
                // They have no loop, or an outdated one. A new loop is followed by its own edges.
                false => diff.outdated.extend(edges.iter().map(|edge| edge.row_id)),
            }
        }
        drop(revised);
        let order = ranked.into_iter().map(|(.., position)| position).collect();
        Ok(Self {
            stored_chunks,
            order,
            diff,
        })
    }
}

fn refiltered_loops(
    stored: &StoredChat,
    order: &[Position],
    statuses: &[MessageStatus],
) -> Result<HashMap<Position, StoredLoop>> {
    let all = order.iter().zip(statuses);
    let refiltered = all.filter_map(|(position, status)| Some((*position, status.refiltered()?)));
    let (positions, loops): (Vec<_>, Vec<_>) = refiltered.unzip();
    let loops = loops
        .iter()
        .zip(stored.are_kept(&loops)?)
        .map(|(edge, is_kept)| {
            let row_id = stored.graph.row_id(edge.id);
            StoredLoop { row_id, is_kept }
        });
    Ok(positions.into_iter().zip(loops).collect())
}

/// The status of each message, and the loops that were read from half-written rows.
fn statuses(
    detector: &TruncationDetector,
    can_replace: bool,
) -> Result<(Vec<MessageStatus>, Vec<Edge>)> {
    let status =
        |found: &Option<StoredMatch>| found.map_or(MessageStatus::New, MessageStatus::Stored);
    let mut statuses = Vec::from_iter(detector.matches.iter().map(status));
    let mut replaced = detector.lost_payments()?;
    for point in detector.resume_points() {
        let truncated = detector.truncated(&point)?;
        if let Some((index, edge)) = detector.stored_whole(&point, truncated)? {
            statuses[index] = MessageStatus::Stored(StoredMatch {
                edge,
                paid: None,
                is_in_same_stream: false,
            });
            continue;
        }
        let is_new = |(index, _): &(usize, Edge)| detector.matches[*index].is_none();
        replaced.extend(truncated.filter(|it| can_replace || is_new(it)));
        if let Some(index) = point.last.filter(|_| can_replace)
            && let Some(StoredMatch {
                edge,
                is_in_same_stream: true,
                ..
            }) = detector.matches[index]
            && detector.may_have_lacked_embedding(index)
            && detector.stored.are_kept(&[edge])? == [false]
        {
            statuses[index] = MessageStatus::Refiltered(edge);
        }
    }
    replaced
        .keys()
        .for_each(|index| statuses[*index] = MessageStatus::New);
    Ok((statuses, replaced.into_values().collect()))
}

/// Marks the stored messages that follow, within the window, one of their author's that is filtered
/// now. Whether they are repeats may change.
fn refilter_later_messages(
    chat: &Chat,
    order: &[Position],
    statuses: &mut [MessageStatus],
    options: ChatGraphOptions,
) {
    let end = statuses
        .iter()
        .rposition(MessageStatus::is_stored)
        .map_or(0, |last| last + 1);
    let mut latest = HashMap::<_, Timestamp>::new();
    for (position, status) in order.iter().zip(&mut statuses[..end]) {
        let (messages, row) = position.locate_in(&chat.chunks);
        let (stream, author, ts) = key((messages, row));
        if let MessageStatus::Stored(found) = status {
            let follows = latest
                .get(&(stream, author))
                .is_some_and(|it| ts - *it <= options.window);
            if !(follows && found.is_in_same_stream) {
                continue;
            }
            *status = MessageStatus::Refiltered(found.edge);
        }
        if chat.has_text
            && NormalizedText::new(messages.text.value(row)).length >= options.min_length
        {
            latest.insert((stream, author), ts);
        }
    }
}

/// The stored loops that have the time of a new message, each with its own message's position.
fn tied_loops(order: &[Position], statuses: &[MessageStatus]) -> HashMap<Edge, Position> {
    let (mut tied, mut rest) = (HashMap::new(), statuses);
    for ties in order.chunk_by(|left, right| left.ts == right.ts) {
        let statuses;
        (statuses, rest) = rest.split_at(ties.len());
        let stored = statuses
            .iter()
            .zip(ties)
            .filter_map(|(status, position)| match status {
                MessageStatus::Stored(found) => Some((found.edge, *position)),
                _ => None,
            });
        if stored.clone().count() < ties.len() {
            tied.extend(stored);
        }
    }
    tied
}
