//! Messages as a graph: a loop for each, and edges from the viewers who have just said the like.
//!
//! This is Algorithm 1 of the TDGNN paper, except that nothing in it looks at `paid`.

mod builder;
mod filter;
mod heads;
mod resume;
mod rows;
mod window;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use serde::Deserialize;
use tidegraph_storage::{Monitor, Snapshot, Span};

use self::builder::Builder;
pub(crate) use self::heads::dot;
use self::resume::Stored;
use super::Chat;
use super::messages::{Messages, Position, rows_at_once};
use crate::bad_rows::counted;
use crate::file::until_error;
use crate::{Batches, Error, Result};

/// Turns texts into vectors.
pub trait Embedder: Send + Sync {
    /// The numbers in each vector.
    fn width(&self) -> Result<usize>;

    /// The vectors of `texts`, one after another.
    fn embed(&self, texts: &[&str]) -> Result<Vec<f32>>;
}

/// Which messages are kept, and which are joined by edges.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default)]
pub struct ChatGraphOptions {
    /// How long a message can be repeated or echoed.
    pub window: Span,
    /// The cosine above which two messages are similar.
    pub similarity: f64,
    /// The most edges to one message. The most recent are kept.
    pub max_edges: usize,
    /// A shorter message is set aside.
    pub min_length: usize,
    /// A message that is more like one of its author's in the window is set aside.
    pub duplicate: f64,
    /// Messages this close to the newest are left for the next read, as earlier ones may yet arrive.
    pub hold: Option<Span>,
}

impl Default for ChatGraphOptions {
    fn default() -> Self {
        Self {
            window: Span::SECOND * 30,
            similarity: 15f64.to_radians().cos(),
            max_edges: 10,
            min_length: 5,
            duplicate: 0.8,
            hold: None,
        }
    }
}

impl ChatGraphOptions {
    /// Fails if a value is out of its range.
    pub fn check(&self) -> Result<()> {
        if !(-1.0..=1.0).contains(&self.similarity) {
            let why = "is a cosine, from -1 to 1; for an angle, write cos(radians(30))";
            return Err(Error::option("similarity", why));
        }
        match (0.0..=1.0).contains(&self.duplicate) {
            true => Ok(()),
            false => Err(Error::option("duplicate", "must be from 0 to 1")),
        }
    }
}

/// The rows of a chat's graph.
#[derive(Clone)]
pub struct ChatGraph {
    /// First the messages of the continued graph that fill the windows, and then the chat's.
    pieces: Arc<[Messages]>,
    stored_pieces: u32,
    order: Arc<[Position]>,
    width: usize,
    options: ChatGraphOptions,
    has_text: bool,
    /// `None` where the messages bring their embeddings.
    embedder: Option<Arc<dyn Embedder>>,
}

impl ChatGraph {
    /// The graph of `chat`; or, of the graph that is `continued`, the rows that it lacks.
    pub fn new(
        chat: Chat,
        options: ChatGraphOptions,
        embedder: Arc<dyn Embedder>,
        continued: Option<Snapshot>,
        monitor: &Monitor,
    ) -> Result<Self> {
        options.check()?;
        if !chat.has_text && !chat.has_embeddings() && options.min_length > 0 {
            return Err(Error::Invalid(
                "no column is named text; choose one with text => 'name', or for a log without \
                 words, set min_length => 0"
                    .into(),
            ));
        }
        let stored = continued.map(Stored::new).transpose()?;
        let new = new_messages(&chat, options, stored.as_ref(), monitor)?;
        let width = match (&stored, chat.width) {
            (Some(stored), _) if new.is_empty() => stored.width,
            (_, Some(width)) => width,
            (_, None) if !chat.has_embeddings => embedder.width()?,
            (Some(stored), None) => stored.width,
            (None, None) => {
                let why = "the column embedding holds no vector; fill it, or leave it out";
                return Err(Error::Invalid(why.into()));
            }
        };
        let mut pieces = Vec::new();
        if let Some(stored) = &stored {
            stored.check_width(width)?;
            pieces = stored.around(&chat.pieces, &new, options.window, monitor)?;
        }
        let stored_pieces = pieces.len() as u32;
        let old = pieces.iter().enumerate();
        let mut order = Vec::from_iter(old.flat_map(|(number, piece)| piece.positions(number)));
        order.extend(new.into_iter().map(|position| Position {
            piece: position.piece + stored_pieces,
            ..position
        }));
        order.sort();
        pieces.extend(chat.pieces.iter().cloned());
        let graph = Self {
            pieces: pieces.into(),
            stored_pieces,
            order: order.into(),
            width,
            options,
            has_text: chat.has_text,
            embedder: (!chat.has_embeddings()).then_some(embedder),
        };
        graph.report_late_messages(monitor);
        Ok(graph)
    }

    /// `src`, `dst`, `ts`, `kind`, `text`, `embedding`, `paid`, `amount`, `currency`, `weight`,
    /// `stream` and `channel`.
    pub fn schema(&self) -> SchemaRef {
        rows::schema(self.width)
    }

    /// Builds the rows. Each message's loop is followed by the edges to it, newest sender first.
    pub fn batches(&self, monitor: &Monitor) -> Batches {
        let (mut builder, monitor) = (Builder::new(self.clone()), monitor.clone());
        let (total, step) = (self.order.len(), rows_at_once(self.width));
        let blocks = (0..total).step_by(step).flat_map(move |start| {
            if start > 0 {
                monitor.progress("building the chat graph", start as u64, Some(total as u64));
            }
            match builder.block(start..total.min(start + step), &monitor) {
                Ok(block) => block.batches(),
                Err(error) => Box::new(std::iter::once(Err(error))),
            }
        });
        Box::new(until_error(blocks))
    }

    fn is_stored(&self, position: Position) -> bool {
        position.piece < self.stored_pieces
    }

    fn locate(&self, position: Position) -> (&Messages, usize) {
        (&self.pieces[position.piece as usize], position.row as usize)
    }

    /// Stored rows never change, so a message that comes late cannot send them edges.
    fn report_late_messages(&self, monitor: &Monitor) {
        let last_stored = self
            .order
            .iter()
            .rposition(|position| self.is_stored(*position));
        let (mut next_stored, mut late) = (hashbrown::HashMap::new(), 0);
        for position in self.order[..last_stored.map_or(0, |last| last + 1)]
            .iter()
            .rev()
        {
            let (messages, row) = self.locate(*position);
            if self.is_stored(*position) {
                next_stored.insert(messages.stream(row), position.ts);
            } else if let Some(next) = next_stored.get(messages.stream(row)) {
                late += u64::from(*next - position.ts <= self.options.window);
            }
        }
        if late > 0 {
            monitor.notice(format!(
                "{} came after later ones were stored, and those get no edges from them; to wait \
                 for such messages, set hold => '5 seconds'",
                counted(late, "message")
            ));
        }
    }
}

/// The messages of `chat` that are to get rows now.
fn new_messages(
    chat: &Chat,
    options: ChatGraphOptions,
    stored: Option<&Stored>,
    monitor: &Monitor,
) -> Result<Vec<Position>> {
    let mut order = &chat.order[..];
    if let (Some(hold), Some(newest)) = (options.hold, order.last()) {
        order = &order[..order.partition_point(|position| newest.ts - position.ts >= hold)];
    }
    match stored {
        Some(stored) => stored.lacking(&chat.pieces, order, monitor),
        None => Ok(order.to_vec()),
    }
}

impl std::fmt::Debug for ChatGraph {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ChatGraph").finish_non_exhaustive()
    }
}
