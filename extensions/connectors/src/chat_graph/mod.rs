//! Builds the graph of a chat: a loop for each message, and edges from the authors of recent
//! similar messages.
//!
//! This is Algorithm 1 of the TDGNN paper, except that nothing in it looks at `paid`.

mod builder;
mod changes;
mod continuation;
mod cosine_prefilter;
mod diff;
mod filter;
mod matching;
mod rows;
mod stored;
mod truncation;
mod window;

use std::sync::Arc;

use arrow::datatypes::{Fields, SchemaRef};
use half::f16;
use serde::Deserialize;
use tidegraph_core::{Monitor, Span};
use tidegraph_io::{Batches, Error, Result, RowReplacement, flatten_result, until_error};
use tidegraph_storage::Snapshot;

use self::builder::GraphBuilder;
use self::continuation::Continuation;
pub(crate) use self::cosine_prefilter::dot;
use self::diff::RowDiff;
use self::stored::StoredChat;
use crate::chat::Chat;
use crate::chat::messages::{Messages, Position, rows_per_batch};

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
            let reason = "is a cosine, from -1 to 1; for an angle, write cos(radians(30))";
            return Err(Error::option("similarity", reason));
        }
        match (0.0..=1.0).contains(&self.duplicate) {
            true => Ok(()),
            false => Err(Error::option("duplicate", "must be from 0 to 1")),
        }
    }
}

/// A stored graph that messages are added to.
#[derive(Debug, Clone)]
pub struct Continued {
    /// The graph before the new messages.
    pub graph: Snapshot,
    /// Gets the stored rows that the new ones replace. With none, rows can only be added.
    pub replacement: Option<RowReplacement>,
}

/// The rows of a chat's graph.
#[derive(Clone)]
pub struct ChatGraph {
    /// First the chat's messages, and then those of the continued graph that fill the windows.
    chunks: Arc<[Messages]>,
    input_chunks: u32,
    order: Arc<[Position]>,
    width: usize,
    /// The columns that `keep` names.
    kept: Fields,
    options: ChatGraphOptions,
    has_text: bool,
    /// `None` where the messages bring their embeddings.
    embedder: Option<Arc<dyn Embedder>>,
    /// A text of the continued graph, with the vector that the embedder must give it.
    probe: Option<(String, Vec<f16>)>,
    diff: Arc<RowDiff>,
    replacement: Option<RowReplacement>,
}

impl ChatGraph {
    /// The graph of `chat`; or, of the graph that is `continued`, the rows that it lacks.
    pub fn new(
        chat: Chat,
        options: ChatGraphOptions,
        embedder: Arc<dyn Embedder>,
        continued: Option<Continued>,
        monitor: &Monitor,
    ) -> Result<Self> {
        options.check()?;
        chat.check_embeddings()?;
        if !chat.has_text && !chat.has_embeddings() && options.min_length > 0 {
            return Err(Error::Invalid(
                "no column is named text; choose one with text => 'name', or for a log without \
                 words, set min_length => 0"
                    .into(),
            ));
        }
        let replacement = continued.as_ref().and_then(|it| it.replacement.clone());
        let stored = continued.map(|it| StoredChat::new(it.graph, chat.kept.clone()));
        let stored = stored.transpose()?;
        let (ready, rules) = (
            ready_messages(&chat, options.hold),
            (options, replacement.is_some()),
        );
        let Continuation {
            stored_chunks,
            order,
            diff,
        } = match &stored {
            Some(stored) => Continuation::new(stored, &chat, ready, rules, monitor)?,
            None => Continuation {
                order: ready.to_vec(),
                ..Continuation::default()
            },
        };
        let width = match (&stored, chat.width) {
            (Some(stored), _) if order.is_empty() => stored.width,
            (_, Some(width)) => width,
            (_, None) if !chat.has_embeddings => embedder.width()?,
            (Some(stored), None) => stored.width,
            (None, None) => {
                let reason = "the column embedding holds no vector; fill it, or leave it out";
                return Err(Error::Invalid(reason.into()));
            }
        };
        let embedder = (!chat.has_embeddings()).then_some(embedder);
        let mut probe = None;
        if let Some(stored) = &stored {
            stored.check_width(width)?;
            if embedder.is_some() {
                probe = stored.probe()?;
            }
        }
        Ok(Self {
            chunks: chat.chunks.iter().cloned().chain(stored_chunks).collect(),
            input_chunks: chat.chunks.len() as u32,
            order: order.into(),
            width,
            kept: chat.kept,
            options,
            has_text: chat.has_text,
            embedder,
            probe,
            diff: Arc::new(diff),
            replacement,
        })
    }

    /// `src`, `dst`, `ts`, `kind`, `text`, `embedding`, `paid`, `amount`, `currency`, `weight`,
    /// `stream`, `channel`, and the columns that `keep` names.
    pub fn schema(&self) -> SchemaRef {
        rows::schema(self.width, &self.kept)
    }

    /// Builds the rows. Each message's loop is followed by the edges to it, newest sender first.
    pub fn batches(&self, monitor: &Monitor) -> Batches {
        let (mut builder, monitor) = (GraphBuilder::new(self.clone()), monitor.clone());
        let (total, step) = (self.order.len(), rows_per_batch(self.width));
        let blocks = (0..total).step_by(step).flat_map(move |start| {
            if start > 0 {
                monitor.progress("building the chat graph", start as u64, Some(total as u64));
            }
            let block = builder.block(start..total.min(start + step), &monitor);
            flatten_result(block.map(|block| block.batches()))
        });
        Box::new(until_error(blocks))
    }

    fn is_stored(&self, position: Position) -> bool {
        position.chunk >= self.input_chunks
    }

    /// Whether the edges to a message are computed. Otherwise it is only a candidate in the window.
    fn needs_edges(&self, position: Position) -> bool {
        !self.is_stored(position) || self.diff.recomputed.contains(&position)
    }

    fn chunk_and_row(&self, position: Position) -> (&Messages, usize) {
        position.locate_in(&self.chunks)
    }
}

/// The messages of `chat` that are at least `hold` older than the newest.
fn ready_messages(chat: &Chat, hold: Option<Span>) -> &[Position] {
    let order = &chat.order[..];
    match (hold, order.last()) {
        (Some(hold), Some(newest)) => {
            &order[..order.partition_point(|position| newest.ts - position.ts >= hold)]
        }
        _ => order,
    }
}
