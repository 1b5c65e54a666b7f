//! What a stored chat graph says to messages that are to continue it.
//!
//! Everything is looked up at the times of those messages, so the graph's size costs nothing.

use arrow::array::{AsArray, BooleanArray, Float64Array, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;
use tidegraph_storage::{Edge, Monitor, PropertyType, Selector, Side, Snapshot, Span, TimeRange};

use super::rows::MESSAGE;
use crate::chat::messages::{Messages, Position, or_empty, rows_at_once, without_nulls};
use crate::{Error, Result};

/// The messages that one task looks up, unless more have the time of the last.
const LOOKED_UP_TOGETHER: usize = 4096;

/// A chat graph, and the places of its properties.
pub(super) struct Stored {
    graph: Snapshot,
    kind: usize,
    text: usize,
    stream: usize,
    embedding: usize,
    pub width: usize,
}

fn refusal(why: impl std::fmt::Display) -> Error {
    Error::option("continue", why)
}

impl Stored {
    pub fn new(graph: Snapshot) -> Result<Self> {
        let properties = &graph.schema().properties;
        let place = |name: &str| {
            let place = properties.iter().position(|property| property.name == name);
            place.ok_or_else(|| {
                refusal(format!(
                    "the graph has no column {name}; create it AS SELECT * FROM chat_graph(...)"
                ))
            })
        };
        let (kind, text, stream) = (place("kind")?, place("text")?, place("stream")?);
        let embedding = place("embedding")?;
        let (PropertyType::HalfVector(width) | PropertyType::Vector(width)) =
            properties[embedding].kind
        else {
            return Err(refusal("the graph's embedding is not a vector"));
        };
        if graph.schema().bipartite {
            return Err(refusal("the graph is bipartite, and a chat graph is not"));
        }
        Ok(Self {
            graph,
            kind,
            text,
            stream,
            embedding,
            width: width as usize,
        })
    }

    pub fn check_width(&self, width: usize) -> Result<()> {
        match width == self.width {
            true => Ok(()),
            false => Err(refusal(format!(
                "the graph's embeddings have {} numbers, and these have {width}; give the encoder \
                 that the graph was made with",
                self.width
            ))),
        }
    }

    /// Those of `positions` for which the graph has no loop of the same author, time, stream and
    /// text. Each loop stands for one message, so a message that was sent twice is stored twice.
    pub fn lacking(
        &self,
        pieces: &[Messages],
        mut positions: &[Position],
        monitor: &Monitor,
    ) -> Result<Vec<Position>> {
        let schema = self.graph.schema();
        let is_coarsened = |position: &Position| schema.stored_time(position.ts) != position.ts;
        if let Some(step) = schema
            .resolution
            .filter(|_| positions.iter().any(is_coarsened))
        {
            return Err(refusal(format!(
                "the graph floors times to {step}, and so has lost its windows; create it with no \
                 resolution, or floor the times of the messages first"
            )));
        }
        let mut tasks = Vec::new();
        while let Some(last) = positions[..positions.len().min(LOOKED_UP_TOGETHER)].last() {
            let task;
            (task, positions) =
                positions.split_at(positions.partition_point(|it| it.ts <= last.ts));
            tasks.push(task);
        }
        let lacking = tasks.par_iter().map(|task| {
            monitor.check()?;
            self.lacking_among(pieces, task)
        });
        Ok(lacking.collect::<Result<Vec<_>>>()?.concat())
    }

    fn lacking_among(&self, pieces: &[Messages], positions: &[Position]) -> Result<Vec<Position>> {
        let located =
            |position: &Position| (&pieces[position.piece as usize], position.row as usize);
        let (mut seen, mut loops, now) = (HashSet::new(), Vec::new(), self.graph.now());
        for (messages, row) in positions.iter().take_while(|it| it.ts < now).map(located) {
            let ts = messages.time(row);
            let node = self.graph.node(Side::Src, messages.author.value(row));
            if let Some(node) = node.filter(|node| seen.insert((*node, ts))) {
                loops.extend(
                    self.graph
                        .timeline(Selector::Loops(node))
                        .edges(TimeRange::at(ts)),
                );
            }
        }
        let (streams, texts) = (
            self.texts(self.stream, &loops)?,
            self.texts(self.text, &loops)?,
        );
        // For each time, author and text, how many loops of each stream have yet to find a message.
        let mut stored: HashMap<_, Vec<(&str, usize)>> = HashMap::new();
        for (at, edge) in loops.iter().enumerate() {
            let key = (edge.ts, self.graph.name(edge.src), or_empty(&texts, at));
            let (counts, stream) = (stored.entry(key).or_default(), or_empty(&streams, at));
            match counts.iter_mut().find(|count| count.0 == stream) {
                Some((_, count)) => *count += 1,
                None => counts.push((stream, 1)),
            }
        }
        let is_lacking = |position: &Position| {
            let (messages, row) = located(position);
            let key = (
                position.ts,
                messages.author.value(row),
                messages.text.value(row),
            );
            let (counts, ours) = (
                stored.get_mut(&key).into_iter().flatten(),
                messages.stream(row),
            );
            // A log has a stream as one file of a glob, and may have none by itself.
            let fits = |stream: &str| stream == ours || stream.is_empty() || ours.is_empty();
            let unmatched = counts.filter(|(stream, count)| *count > 0 && fits(stream));
            let best = unmatched.max_by_key(|(stream, _)| *stream == ours);
            best.map(|(_, count)| *count -= 1).is_none()
        };
        Ok(positions.iter().copied().filter(is_lacking).collect())
    }

    /// The graph's kept messages that lie within `window` of one of `new`, and in a stream of one.
    pub fn around(
        &self,
        pieces: &[Messages],
        new: &[Position],
        window: Span,
        monitor: &Monitor,
    ) -> Result<Vec<Messages>> {
        let (mut streams, mut ranges) = (HashSet::new(), Vec::<TimeRange>::new());
        for position in new {
            streams.insert(pieces[position.piece as usize].stream(position.row as usize));
            let range = TimeRange::new(position.ts - window, (position.ts + window).next());
            match ranges.last_mut() {
                Some(last) if last.end >= range.start => last.end = range.end,
                _ => ranges.push(range),
            }
        }
        let edges = ranges.into_iter().flat_map(|range| self.graph.edges(range));
        let (mut loops, mut found) = (edges.filter(|edge| edge.src == edge.dst), Vec::new());
        loop {
            monitor.check()?;
            let some = Vec::from_iter(loops.by_ref().take(rows_at_once(self.width)));
            if some.is_empty() {
                return Ok(found);
            }
            let (kinds, names) = (
                self.texts(self.kind, &some)?,
                self.texts(self.stream, &some)?,
            );
            let is_wanted = |at: &usize| {
                or_empty(&kinds, *at) == MESSAGE && streams.contains(or_empty(&names, *at))
            };
            let wanted = (0..some.len()).filter(is_wanted).map(|at| some[at]);
            found.push(self.messages(wanted.collect())?);
        }
    }

    /// All that a window needs of the messages of these loops.
    fn messages(&self, loops: Vec<Edge>) -> Result<Messages> {
        let ids = loops.iter().map(|edge| edge.id);
        let halves = PropertyType::HalfVector(self.width as u32).data_type();
        let vectors = cast(&self.graph.property(self.embedding, ids)?, &halves)?;
        let authors = loops.iter().map(|edge| self.graph.name(edge.src));
        Ok(Messages {
            ts: Vec::from_iter(loops.iter().map(|edge| edge.ts.0)).into(),
            author: StringViewArray::from_iter_values(authors),
            text: without_nulls(self.texts(self.text, &loops)?),
            paid: BooleanArray::new_null(loops.len()),
            amount: Float64Array::new_null(loops.len()),
            currency: StringViewArray::new_null(loops.len()),
            stream: self.texts(self.stream, &loops)?,
            channel: StringViewArray::new_null(loops.len()),
            embedding: Some(vectors.as_fixed_size_list().clone()),
        })
    }

    fn texts(&self, property: usize, edges: &[Edge]) -> Result<StringViewArray> {
        let values = self
            .graph
            .property(property, edges.iter().map(|edge| edge.id))?;
        Ok(cast(&values, &DataType::Utf8View)?.as_string_view().clone())
    }
}
