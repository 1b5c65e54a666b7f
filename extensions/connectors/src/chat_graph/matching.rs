//! Finds the stored loop of each message that a graph has already.
//!
//! That is a loop with the same author, time, text and stream. Each loop stands for one message, so a
//! message that was sent twice is stored twice.

use arrow::array::AsArray;
use arrow::datatypes::DataType;
use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;
use tidegraph_core::{Monitor, TimeRange, Timestamp};
use tidegraph_io::Result;
use tidegraph_storage::chat::{PAID, STREAM, TEXT};
use tidegraph_storage::{AdjacencyKey, Edge, Side};

use super::stored::StoredChat;
use crate::chat::cheermotes;
use crate::chat::messages::{Messages, Position, or_empty};

/// The messages that one task looks up, unless more have the time of the last.
const LOOKUP_CHUNK_SIZE: usize = 4096;

/// The loop of a message.
#[derive(Clone, Copy)]
pub(super) struct StoredMatch {
    pub edge: Edge,
    pub paid: Option<bool>,
    /// False if only one of the two has a stream.
    pub is_in_same_stream: bool,
}

/// The loop of each of `positions`, which are in time order.
pub(super) fn find(
    stored: &StoredChat,
    chunks: &[Messages],
    mut positions: &[Position],
    monitor: &Monitor,
) -> Result<Vec<Option<StoredMatch>>> {
    let mut tasks = Vec::new();
    while let Some(last) = positions[..positions.len().min(LOOKUP_CHUNK_SIZE)].last() {
        let task;
        (task, positions) = positions.split_at(positions.partition_point(|it| it.ts <= last.ts));
        tasks.push(task);
    }
    let found = tasks.par_iter().map(|task| {
        monitor.check()?;
        find_among(stored, chunks, task)
    });
    Ok(found.collect::<Result<Vec<_>>>()?.concat())
}

/// A log has a stream as one file of a glob, and may have none by itself.
pub(super) fn may_be_one_stream(left: &str, right: &str) -> bool {
    left == right || left.is_empty() || right.is_empty()
}

fn find_among(
    stored: &StoredChat,
    chunks: &[Messages],
    positions: &[Position],
) -> Result<Vec<Option<StoredMatch>>> {
    let (graph, now) = (&stored.graph, stored.graph.now());
    let (mut seen, mut loops) = (HashSet::new(), Vec::new());
    for position in positions.iter().take_while(|it| it.ts < now) {
        let ((messages, row), ts) = (position.locate_in(chunks), position.ts);
        let node = graph.node(Side::Src, messages.author.value(row));
        if let Some(node) = node.filter(|node| seen.insert((*node, ts))) {
            loops.extend(
                graph
                    .timeline(AdjacencyKey::SelfLoops(node))
                    .edges(TimeRange::at(ts)),
            );
        }
    }
    if loops.is_empty() {
        return Ok(vec![None; positions.len()]);
    }
    let streams = stored.texts(STREAM, &loops)?;
    let texts = stored.texts(TEXT, &loops)?;
    let paid = stored.column(PAID, &loops, &DataType::Boolean)?;
    let mut unmatched = Unmatched::default();
    for (at, (edge, paid)) in loops.iter().zip(paid.as_boolean()).enumerate().rev() {
        let key = (edge.ts, graph.name(edge.src), or_empty(&texts, at));
        unmatched.push_front(key, or_empty(&streams, at), paid, *edge);
    }

    // Loops that agree in their payment too are given out first.
    let mut found = Vec::from_iter(positions.iter().map(|position| {
        let (messages, row) = position.locate_in(chunks);
        unmatched.take(messages, row, messages.text.value(row), true)
    }));
    // A graph may hold a cheer's text with its cheermotes.
    let texts_left = unmatched.texts();
    for (position, found) in positions.iter().zip(&mut found).filter(|it| it.1.is_none()) {
        let (messages, row) = position.locate_in(chunks);
        let own = messages.text.value(row);
        let others = texts_left.get(&(position.ts, messages.author.value(row)));
        let others = others
            .filter(|_| messages.paid.value(row))
            .into_iter()
            .flatten();
        let cheers =
            others.filter(|it| cheermotes::without(it, messages, row).as_deref() == Some(own));
        let mut texts = cheers.copied().chain([own]);
        *found = texts.find_map(|text| unmatched.take(messages, row, text, false));
    }
    Ok(found)
}

/// The loops that have yet to find their message.
#[derive(Default)]
struct Unmatched<'a> {
    /// By time, author and text.
    groups: HashMap<(Timestamp, &'a str, &'a str), Vec<Group<'a>>>,
    /// Each with the index of the next of its group.
    loops: Vec<(Edge, Option<usize>)>,
}

/// Loops that cannot be told apart.
struct Group<'a> {
    stream: &'a str,
    paid: Option<bool>,
    first: Option<usize>,
}

impl<'a> Unmatched<'a> {
    fn push_front(
        &mut self,
        key: (Timestamp, &'a str, &'a str),
        stream: &'a str,
        paid: Option<bool>,
        edge: Edge,
    ) {
        let (groups, first) = (self.groups.entry(key).or_default(), Some(self.loops.len()));
        let is_own = |group: &&mut Group| group.stream == stream && group.paid == paid;
        let next = match groups.iter_mut().find(is_own) {
            Some(group) => std::mem::replace(&mut group.first, first),
            None => {
                groups.push(Group {
                    stream,
                    paid,
                    first,
                });
                None
            }
        };
        self.loops.push((edge, next));
    }

    /// The first loop that has `text` and fits the message at `row`.
    fn take(
        &mut self,
        messages: &'a Messages,
        row: usize,
        text: &'a str,
        needs_same_paid: bool,
    ) -> Option<StoredMatch> {
        let key = (messages.time(row), messages.author.value(row), text);
        let (stream, paid) = (messages.stream(row), Some(messages.paid.value(row)));
        let fitting = self.groups.get_mut(&key)?.iter_mut().filter(|group| {
            group.first.is_some()
                && may_be_one_stream(group.stream, stream)
                && (group.paid == paid || !needs_same_paid)
        });
        let group = fitting.max_by_key(|group| group.stream == stream)?;
        let edge;
        (edge, group.first) = self.loops[group.first?];
        Some(StoredMatch {
            edge,
            paid: group.paid,
            is_in_same_stream: group.stream == stream,
        })
    }

    /// Their texts, by time and author.
    fn texts(&self) -> HashMap<(Timestamp, &'a str), Vec<&'a str>> {
        let mut texts = HashMap::<_, Vec<_>>::new();
        for ((ts, author, text), groups) in &self.groups {
            if groups.iter().any(|group| group.first.is_some()) {
                texts.entry((*ts, *author)).or_default().push(*text);
            }
        }
        texts.values_mut().for_each(|texts| texts.sort_unstable());
        texts
    }
}
