//! Finds the stored loops that were read from half-written rows.
//!
//! A CSV row that is cut in its last cell looks like the last row of a finished file, so it is
//! stored. A later read detects it: where the stored copy of the log ends, the log has a message of
//! which a stored one is only a prefix.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringViewArray};
use hashbrown::{HashMap, HashSet};
use tidegraph_core::{Span, TimeRange, Timestamp};
use tidegraph_io::Result;
use tidegraph_io::value::ParseErrors;
use tidegraph_storage::Edge;
use tidegraph_storage::chat::{CHANNEL, PAYMENT, STREAM};

use super::matching::{StoredMatch, may_be_one_stream};
use super::stored::StoredChat;
use crate::chat::messages::{Messages, Position, or_empty};
use crate::chat::origin::{Ending, Field, Origin};
use crate::chat::{Chat, cheermotes};

/// The most stored loops that are searched for the complete form of a log's last row.
const MAX_LATER_LOOPS: usize = 1000;

/// A chunk of messages, and a row of it.
type MessageRef<'a> = (&'a Messages, usize);

/// Compares a chat with the graph that it continues. Indices refer to `order` and `matches`.
pub(super) struct TruncationDetector<'a> {
    pub stored: &'a StoredChat,
    pub chat: &'a Chat,
    pub order: &'a [Position],
    pub matches: &'a [Option<StoredMatch>],
    pub window: Span,
}

/// Where the graph's copy of one input ends.
#[derive(Clone, Default)]
pub(super) struct ResumePoint {
    /// The index of the input's last stored message, and that of the message after it.
    pub last: Option<usize>,
    next: Option<usize>,
}

impl TruncationDetector<'_> {
    /// The resume point of each input.
    pub fn resume_points(&self) -> Vec<ResumePoint> {
        let input = |index: usize| self.origin(index).input;
        let input_order = |index: usize| (self.order[index].chunk, self.order[index].row);
        let inputs = self.chat.origins.iter().map(|origin| origin.input + 1);
        let mut points = vec![ResumePoint::default(); inputs.max().unwrap_or(0)];
        let indices = || 0..self.order.len();
        for index in indices().filter(|index| self.matches[*index].is_some()) {
            let last = &mut points[input(index)].last;
            if last.map(input_order) < Some(input_order(index)) {
                *last = Some(index);
            }
        }
        for index in indices().filter(|index| self.matches[*index].is_none()) {
            let ResumePoint { last, next } = &mut points[input(index)];
            let is_first = next.is_none_or(|next| input_order(index) < input_order(next));
            if is_first && last.map(input_order) < Some(input_order(index)) {
                *next = Some(index);
            }
        }
        points
    }

    /// The paid messages that are stored with no payment, wherever they lie, and their loops.
    pub fn lost_payments(&self) -> Result<HashMap<usize, Edge>> {
        let unpaid = (self.matches.iter().enumerate()).filter_map(|(index, found)| {
            let (found, (messages, row)) = ((*found)?, self.message(index));
            (found.paid == Some(false) && messages.paid.value(row)).then_some((index, found.edge))
        });
        let (indices, loops): (Vec<_>, Vec<_>) = unpaid.unzip();
        if loops.is_empty() {
            return Ok(HashMap::new());
        }
        // A loop that has its amount was made unpaid on purpose.
        let amounts = self.stored.messages(&loops, false)?.amount;
        let all = indices.into_iter().zip(loops).zip(&amounts);
        let lost = all.filter(|(_, amount)| amount.is_none_or(|amount| amount == 0.0));
        Ok(lost.map(|(lost, _)| lost).collect())
    }

    /// The message at `point` of which the graph holds only the start, and the loop of that.
    pub fn truncated(&self, point: &ResumePoint) -> Result<Option<(usize, Edge)>> {
        let last = point
            .last
            .and_then(|index| Some((index, self.matches[index]?.edge)));
        if let Some((index, edge)) = last
            && self.start_among(&[edge], index)?.is_some()
        {
            return Ok(Some((index, edge)));
        }
        let Some(index) = point.next else {
            return Ok(None);
        };
        let times = match (self.origin(index).ending, last) {
            (Ending::Closed, _) | (Ending::Unknown, None) => return Ok(None),
            (Ending::Cell(Field::Time), _) => self.truncated_times(index)?,
            _ => vec![self.order[index].ts],
        };
        let loops = times
            .into_iter()
            .flat_map(|ts| self.unmatched(TimeRange::at(ts)));
        let mut loops = Vec::from_iter(loops);
        // A loop before the last stored message may belong to an earlier part of the log.
        loops.retain(|edge| last.is_none_or(|(_, last)| edge.ts != last.ts || edge.id > last.id));
        match self.start_among(&loops, index)? {
            Some(edge) if last.is_some() || self.is_alone(edge)? => Ok(Some((index, edge))),
            _ => Ok(None),
        }
    }

    /// The last row at `point` and its loop, if that row is half written and the graph has it
    /// whole, as when a log is read while it is copied anew. `truncated` is what the row would replace.
    pub fn stored_whole(
        &self,
        point: &ResumePoint,
        truncated: Option<(usize, Edge)>,
    ) -> Result<Option<(usize, Edge)>> {
        let Some(last) = point.last else {
            return Ok(None);
        };
        let index = point.next.unwrap_or(last);
        let (origin, message) = (self.origin(index), self.message(index));
        let (Ending::Cell(field), true) = (origin.ending, origin.is_unterminated) else {
            return Ok(None);
        };
        let start = self.order[last].ts - self.window;
        let later = Vec::from_iter(
            self.unmatched(TimeRange::since(start))
                .take(MAX_LATER_LOOPS),
        );
        let stored = self.stored.messages(&later, false)?;
        let mut all = later.iter().enumerate();
        Ok(match truncated.filter(|it| it.0 == index) {
            // If the graph has further rows that the log lacks, that loop was not the last of a read.
            Some((_, edge)) => {
                let stream = message.0.stream(message.1);
                let has_later_rows = all.any(|(at, it)| {
                    *it != edge && (field == Field::Stream || stored.stream(at) == stream)
                });
                has_later_rows.then_some((index, edge))
            }
            None if self.matches[index].is_some() => None,
            None => all
                .find(|(at, _)| agrees_except((&stored, *at), message, field))
                .map(|(_, edge)| (index, *edge)),
        })
    }

    /// Whether an earlier read may have found the message at `index` without its embedding.
    pub fn may_have_lacked_embedding(&self, index: usize) -> bool {
        let (messages, row) = self.message(index);
        matches!(
            self.origin(index).ending,
            Ending::Cell(Field::Embedding) | Ending::Unknown
        ) && messages.vector(row).is_some()
    }

    fn message(&self, index: usize) -> MessageRef<'_> {
        self.order[index].locate_in(&self.chat.chunks)
    }

    fn origin(&self, index: usize) -> &Origin {
        &self.chat.origins[self.order[index].chunk as usize]
    }

    /// The loops in `range` that stand for no message of the chat.
    fn unmatched(&self, range: TimeRange) -> impl Iterator<Item = Edge> {
        let index = |bound| self.order.partition_point(|position| position.ts < bound);
        let matched = self.matches[index(range.start)..index(range.end)]
            .iter()
            .flatten();
        let matched = HashSet::<_>::from_iter(matched.map(|found| found.edge));
        self.stored
            .loops(range)
            .filter(move |edge| !matched.contains(edge))
    }

    /// What each start of the time of the message at `index` would be read as.
    fn truncated_times(&self, index: usize) -> Result<Vec<Timestamp>> {
        let (messages, row) = self.message(index);
        let Some(written) = messages.written_times.as_ref().map(|it| it.value(row)) else {
            // A tool's log has whole microseconds.
            let micros = std::iter::successors(Some(messages.time(row).0), |it| Some(it / 10));
            let prefixes = micros.skip(1).take_while(|it| *it > 0);
            return Ok(prefixes.map(Timestamp).collect());
        };
        let starts = written
            .char_indices()
            .skip(1)
            .map(|(end, _)| &written[..end]);
        let starts: ArrayRef = Arc::new(StringViewArray::from_iter_values(starts));
        let time_parser = &self.origin(index).time_parser;
        let times = time_parser.column(&starts, &mut ParseErrors::new())?;
        Ok(times.iter().flatten().map(Timestamp).collect())
    }

    /// The last of `loops` that is the message at `index`, cut in the cell with which its row ends.
    fn start_among(&self, loops: &[Edge], index: usize) -> Result<Option<Edge>> {
        use Field::{Author, Channel, Payment, Stream, Text};
        let ending = self.origin(index).ending;
        let fields = match ending {
            Ending::Cell(field) if !loops.is_empty() => vec![field],
            Ending::Unknown if !loops.is_empty() => vec![Author, Text, Payment, Stream, Channel],
            _ => return Ok(None),
        };
        let is_stored = |field: &&Field| match field {
            Payment => PAYMENT.iter().all(|it| self.stored.has_column(it)),
            Channel => self.stored.has_column(CHANNEL),
            Field::Kept(index) => self.stored.has_column(self.stored.kept[*index].name()),
            _ => true,
        };
        let (stored, whole) = (self.stored.messages(loops, false)?, self.message(index));
        let is_start = |at: &usize| {
            let mut fields = fields.iter().filter(is_stored);
            fields.any(|field| is_truncated((&stored, *at), whole, *field, ending))
        };
        Ok((0..loops.len()).rfind(is_start).map(|at| loops[at]))
    }

    /// Whether a loop is the only one of its stream in its window, as the first row of a log is.
    /// Otherwise it belongs to an earlier part of the log.
    fn is_alone(&self, edge: Edge) -> Result<bool> {
        let range = TimeRange::new(edge.ts - self.window, (edge.ts + self.window).next());
        let loops = Vec::from_iter([edge].into_iter().chain(self.stored.loops(range)));
        let streams = self.stored.texts(STREAM, &loops)?;
        let is_in_stream = |at: &usize| or_empty(&streams, *at) == or_empty(&streams, 0);
        Ok((1..loops.len()).filter(is_in_stream).count() == 1)
    }
}

/// A column of text, as a stored message and a message of the chat have it.
fn texts<'a>(
    (stored, at): MessageRef<'a>,
    (messages, row): MessageRef<'a>,
    column: fn(&Messages) -> &StringViewArray,
) -> (&'a str, &'a str) {
    (
        or_empty(column(stored), at),
        or_empty(column(messages), row),
    )
}

/// Whether a stored message agrees with one of the chat in `field`. Amounts and channels do not count,
/// since a statement may have changed them on their way into the graph.
fn agrees(stored: MessageRef, message: MessageRef, field: Field) -> bool {
    let ((loops, at), (messages, row)) = (stored, message);
    match field {
        Field::Time => loops.time(at) == messages.time(row),
        Field::Author => loops.author.value(at) == messages.author.value(row),
        Field::Text => {
            let (old, new) = texts(stored, message, |it| &it.text);
            old == new
                || cheermotes::without(old, messages, row).as_deref() == Some(new)
                || cheermotes::without(new, loops, at).as_deref() == Some(old)
        }
        Field::Payment => {
            loops.paid.is_null(at) || loops.paid.value(at) == messages.paid.value(row)
        }
        Field::Stream => may_be_one_stream(loops.stream(at), messages.stream(row)),
        Field::Channel | Field::Embedding | Field::Kept(_) => true,
    }
}

fn agrees_except(stored: MessageRef, message: MessageRef, field: Field) -> bool {
    use Field::{Author, Payment, Stream, Text, Time};
    let mut all = [Time, Author, Text, Payment, Stream].into_iter();
    all.all(|other| other == field || agrees(stored, message, other))
}

/// Whether `stored` is `message` with only a start of `field`.
fn is_truncated(stored: MessageRef, message: MessageRef, field: Field, ending: Ending) -> bool {
    let is_start = |column| is_start_of(texts(stored, message, column));
    let differs = !agrees(stored, message, field);
    agrees_except(stored, message, field)
        && match field {
            Field::Time => differs,
            Field::Author => is_start(|it| &it.author),
            // Half of a cheermote stays in a text, and the whole one does not.
            Field::Text => differs && (is_start(|it| &it.text) || message.0.paid.value(message.1)),
            Field::Stream => is_start(|it| &it.stream),
            Field::Channel => is_start(|it| &it.channel),
            Field::Embedding => false,
            Field::Kept(index) => {
                let value = |(messages, row): MessageRef| messages.kept[index].slice(row, 1);
                value(stored).to_data() != value(message).to_data()
            }
            Field::Payment => {
                let (old, new) = (stored.0.amount(stored.1), message.0.amount(message.1));
                let digits = |sum: Option<f64>| {
                    sum.map_or(String::new(), |it| it.to_string().replace('.', ""))
                };
                let currencies = texts(stored, message, |it| &it.currency);
                match ending {
                    Ending::Unknown if old == new => is_start_of(currencies),
                    Ending::Unknown => is_start_of((&digits(old), &digits(new))),
                    _ => differs || old != new || currencies.0 != currencies.1,
                }
            }
        }
}

/// A cut may also leave half of a UTF-16 character, or make quotes in a text seem to enclose it.
fn is_start_of((part, whole): (&str, &str)) -> bool {
    let start = part.trim_end_matches(char::REPLACEMENT_CHARACTER);
    part != whole && whole.replace('"', "").starts_with(&start.replace('"', ""))
}
