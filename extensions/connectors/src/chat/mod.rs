//! Live chat: logs and tables as messages in time order, and messages as a graph.
//!
//! No log is quite in time order, and payments may come in a table of their own, so an input is
//! read whole and sorted. A log that grows meanwhile is then also the same for the whole statement.

mod builder;
mod chat_downloader;
pub mod cheermotes;
mod items;
mod kept;
mod log_rows;
pub mod messages;
mod money;
pub mod origin;
mod reader;
mod table;
mod twitch_downloader;
mod yt_dlp;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Fields, Schema, SchemaRef};
use serde::Deserialize;
use tidegraph_core::{Monitor, Options};
use tidegraph_io::file::ReadOptions;
use tidegraph_io::value::time::{TimeOptions, TimeParser};
use tidegraph_io::{Batches, Error, Input, Result, RowOptions, counted};
use tidegraph_storage::PropertyType;

use self::builder::ChatBuilder;
use self::kept::KeptColumns;
use self::messages::{Messages, Position, message_schema, rows_per_batch};
use self::origin::Origin;
use self::reader::ChatReader;

/// The columns of a table of messages, where they do not have the usual names.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct ChatOptions {
    /// When the message was sent.
    pub ts: Option<String>,
    /// Who sent it.
    pub author: Option<String>,
    /// What it says.
    pub text: Option<String>,
    /// Whether it came with a payment. By default, a positive amount says so too.
    pub paid: Option<String>,
    /// How much was paid.
    pub amount: Option<String>,
    /// In what currency.
    pub currency: Option<String>,
    /// The stream in which it was sent.
    pub stream: Option<String>,
    /// The channel of that stream.
    pub channel: Option<String>,
    /// The message as a vector.
    pub embedding: Option<String>,
    /// Other columns, or keys of a log, that the messages keep.
    pub keep: Vec<String>,
    /// Whether a last row of CSV is left out until a line break ends it.
    pub growing: bool,
}

/// The messages of a chat, by time and then in the order of the input.
#[derive(Clone)]
pub struct Chat {
    /// Each has an embedding of `width` if any has.
    pub(crate) chunks: Arc<[Messages]>,
    /// Of each chunk.
    pub(crate) origins: Arc<[Origin]>,
    pub(crate) order: Arc<[Position]>,
    /// The columns that `keep` names.
    pub(crate) kept: Fields,
    pub(crate) width: Option<usize>,
    pub(crate) has_text: bool,
    /// Whether there is a column for them. It may have no vector to show a width.
    pub(crate) has_embeddings: bool,
    /// The messages that came with both cheermotes and an embedding.
    embedded_cheers: u64,
}

impl Chat {
    /// Reads a log or a table, and perhaps a second one in which every message is paid.
    pub fn read(
        messages: Input,
        superchats: Option<Input>,
        mut options: Options,
        monitor: &Monitor,
    ) -> Result<Self> {
        let mut read_options = ReadOptions::take(&mut options)?;
        let roles = "ts author text paid amount currency stream channel embedding";
        let column_option = roles.split(' ').find(|name| options.contains(name));
        let (names, rows): (ChatOptions, RowOptions) = (options.take()?, options.take()?);
        let times: TimeOptions = options.take()?;
        options.finish()?;
        read_options.may_grow = true;
        read_options.nested_rows = Some(twitch_downloader::NESTED_ROWS);
        read_options.expect_header();
        let reader = ChatReader {
            time_parser: TimeParser::new(&times, rows.decimal)?,
            read_options,
            kept: KeptColumns::new(&names.keep)?,
            names,
            column_option,
            rows,
            all_paid: false,
            sets_times: !times.assumes_seconds() || times.time_zone.is_some(),
        };
        let mut builder = ChatBuilder::new(reader.kept.clone());
        builder.add(messages, reader.clone(), monitor)?;
        if let Some(superchats) = superchats {
            let all_paid = true;
            builder.add(superchats, ChatReader { all_paid, ..reader }, monitor)?;
        }
        builder.sorted(rows.decimal)
    }

    /// `ts`, `author`, `text`, `paid`, `amount`, `currency`, `stream`, `channel`, `embedding` if the
    /// input has one, and the columns that `keep` names.
    pub fn schema(&self) -> SchemaRef {
        let width = self.width.map(|width| width as u32);
        let fixed = message_schema(width.map(PropertyType::HalfVector));
        Arc::new(Schema::new([&fixed.fields()[..], &self.kept[..]].concat()))
    }

    /// Whether the input has a column of text.
    pub fn has_text(&self) -> bool {
        self.has_text
    }

    /// Whether the input has embeddings of its own.
    pub fn has_embeddings(&self) -> bool {
        self.has_embeddings
    }

    /// Fails if the input's embeddings were presumably made of texts that state their payments.
    pub fn check_embeddings(&self) -> Result<()> {
        match self.embedded_cheers {
            0 => Ok(()),
            cheers => Err(Error::Invalid(format!(
                "{} had words such as Cheer100 beside an embedding, which gives the payment away \
                 if it was made with them; embed the text that chat() gives, or if the embeddings \
                 were made without those words, give chat_graph() a view of chat()",
                counted(cheers, "paid message")
            ))),
        }
    }

    /// The messages.
    pub fn batches(&self) -> Batches {
        let (chat, schema) = (self.clone(), self.schema());
        let (total, step) = (self.order.len(), rows_per_batch(self.width.unwrap_or(0)));
        Box::new((0..total).step_by(step).map(move |start| {
            let positions = &chat.order[start..total.min(start + step)];
            let messages = Messages::gather(&chat.chunks, positions, chat.width.is_some())?;
            Ok(RecordBatch::try_new(schema.clone(), messages.columns())?)
        }))
    }
}
