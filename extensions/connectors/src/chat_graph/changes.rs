//! The messages that are added to or removed from a stored graph, and the stored ones that they
//! affect.

use hashbrown::{HashMap, HashSet};
use tidegraph_core::{Monitor, Span, TimeRange, Timestamp};
use tidegraph_io::Result;
use tidegraph_storage::Edge;
use tidegraph_storage::chat::STREAM;

use super::stored::StoredChat;
use crate::chat::messages::{Messages, or_empty, rows_per_batch};

/// The stream, the author and the time of a message, which identify the edges to it.
pub(super) type MessageKey<'a> = (&'a str, &'a str, Timestamp);

pub(super) fn key((messages, row): (&Messages, usize)) -> MessageKey<'_> {
    (
        messages.stream(row),
        messages.author.value(row),
        messages.time(row),
    )
}

pub(super) struct Changes<'a> {
    pub keys: HashSet<MessageKey<'a>>,
    /// By stream, in order.
    times: HashMap<&'a str, Vec<Timestamp>>,
    window: Span,
}

impl<'a> Changes<'a> {
    pub fn new(keys: impl Iterator<Item = MessageKey<'a>>, window: Span) -> Self {
        let (keys, mut times) = (HashSet::from_iter(keys), HashMap::<_, Vec<_>>::new());
        for (stream, _, ts) in &keys {
            times.entry(*stream).or_default().push(*ts);
        }
        times.values_mut().for_each(|times| times.sort_unstable());
        Self {
            keys,
            times,
            window,
        }
    }

    /// The loops of the kept messages within the window of a change in their stream, in chunks.
    pub fn kept_loops(
        &self,
        stored: &StoredChat,
        excepted: &HashSet<Edge>,
        monitor: &Monitor,
    ) -> Result<Vec<Vec<Edge>>> {
        let loops = self
            .ranges()
            .into_iter()
            .flat_map(|range| stored.loops(range));
        let (mut loops, mut found) = (loops.filter(|edge| !excepted.contains(edge)), Vec::new());
        loop {
            monitor.check()?;
            let some = Vec::from_iter(loops.by_ref().take(rows_per_batch(stored.width)));
            if some.is_empty() {
                return Ok(found);
            }
            let (are_kept, streams) = (stored.are_kept(&some)?, stored.texts(STREAM, &some)?);
            let is_wanted =
                |at: &usize| are_kept[*at] && self.times.contains_key(or_empty(&streams, *at));
            let wanted = (0..some.len()).filter(is_wanted);
            found.push(wanted.map(|at| some[at]).collect());
        }
    }

    /// Whether a change lies in the window of a message, or has the same key.
    pub fn affect(&self, (stream, author, ts): MessageKey) -> bool {
        let times = self.times.get(stream).map_or(&[][..], Vec::as_slice);
        let before = times[..times.partition_point(|it| *it < ts)].last();
        before.is_some_and(|it| ts - *it <= self.window)
            || self.keys.contains(&(stream, author, ts))
    }

    fn ranges(&self) -> Vec<TimeRange> {
        let mut times = Vec::from_iter(self.times.values().flatten().copied());
        times.sort_unstable();
        let mut ranges = Vec::<TimeRange>::new();
        for ts in times {
            let range = TimeRange::new(ts - self.window, (ts + self.window).next());
            match ranges.last_mut() {
                Some(last) if last.end >= range.start => last.end = range.end,
                _ => ranges.push(range),
            }
        }
        ranges
    }
}
