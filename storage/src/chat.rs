//! The columns that make a graph a chat graph, in which each message is a loop on its author.

use arrow::array::AsArray;
use tidegraph_core::TimeRange;

use crate::{GraphSchema, PropertyType, Result, Snapshot};

/// What a row is: [`MESSAGE`], [`FILTERED`] or [`SIMILAR`].
pub const KIND: &str = "kind";
/// A message's text.
pub const TEXT: &str = "text";
/// A message's sentence embedding.
pub const EMBEDDING: &str = "embedding";
/// Whether a message came with a payment.
pub const PAID: &str = "paid";
/// The sum that was paid.
pub const AMOUNT: &str = "amount";
/// The currency of that sum.
pub const CURRENCY: &str = "currency";
/// The columns that tell of a payment.
pub const PAYMENT: [&str; 3] = [PAID, AMOUNT, CURRENCY];
/// How similar the two messages of a [`SIMILAR`] edge are.
pub const WEIGHT: &str = "weight";
/// The live stream that a row belongs to.
pub const STREAM: &str = "stream";
/// The channel of that stream.
pub const CHANNEL: &str = "channel";

/// The kind of a message that models classify.
pub const MESSAGE: &str = "message";
/// The kind of a message that is set aside, and counts only for its payment.
pub const FILTERED: &str = "filtered";
/// The kind of an edge between the authors of two similar messages.
pub const SIMILAR: &str = "similar";

impl GraphSchema {
    /// The index of the property [`KIND`], if it is text.
    pub fn chat_kind(&self) -> Option<usize> {
        let is_text = |index: &usize| self.properties[*index].kind == PropertyType::Text;
        self.property(KIND).filter(is_text)
    }
}

impl Snapshot {
    /// Whether `range` holds messages, and each of them is a loop.
    pub fn is_chat(&self, range: TimeRange) -> Result<bool> {
        let Some(kind) = self.schema().chat_kind() else {
            return Ok(false);
        };
        let (mut edges, mut has_messages) = (self.edges(range), false);
        for chunk in self.scan(range) {
            let kinds = chunk.property(kind)?;
            let rows = kinds.as_string::<i32>().iter().zip(&mut edges);
            for (_, edge) in rows.filter(|(kind, _)| *kind == Some(MESSAGE)) {
                if edge.src != edge.dst {
                    return Ok(false);
                }
                has_messages = true;
            }
        }
        Ok(has_messages)
    }
}
