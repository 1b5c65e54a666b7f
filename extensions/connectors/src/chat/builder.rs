//! Reads the inputs of a chat to their end.

use arrow::array::{AsArray, RecordBatch, new_null_array};
use arrow::datatypes::SchemaRef;
use hashbrown::HashMap;
use rayon::slice::ParallelSliceMut;
use tidegraph_core::Monitor;
use tidegraph_io::bad_rows::BadRowPolicy;
use tidegraph_io::file::{InputFiles, check_distinct, is_glob};
use tidegraph_io::raw_batch::{RawBatch, column_names};
use tidegraph_io::value::number::DecimalSeparator;
use tidegraph_io::{Batches, Error, Input, Result, date_order, par_map_ordered, until_error};
use tidegraph_storage::PropertyType;

use super::items::{self, Deduplicator, Items, LeftOut};
use super::kept::{KeptColumns, KeptValues};
use super::messages::Messages;
use super::origin::{Ending, Origin};
use super::reader::{ChatReader, Content, ParsedChunk};
use super::table::MessageColumns;
use super::{Chat, cheermotes};

/// Messages in order of arrival.
#[derive(Default)]
pub(super) struct ChatBuilder {
    chunks: Vec<Messages>,
    origins: Vec<Origin>,
    kept: KeptColumns,
    /// Of each chunk, until their types are known.
    kept_values: Vec<KeptValues>,
    left_out: LeftOut,
    /// The files and tables so far.
    inputs: usize,
    width: Option<usize>,
    /// Whether some table has no column of text, and whether some input has text.
    lacks_text: bool,
    has_text: bool,
    has_embeddings: bool,
    embedded_cheers: u64,
    /// By stream.
    repeats: HashMap<String, Deduplicator>,
}

impl ChatBuilder {
    pub fn new(kept: KeptColumns) -> Self {
        Self {
            kept,
            ..Self::default()
        }
    }

    pub fn add(&mut self, input: Input, reader: ChatReader, monitor: &Monitor) -> Result<()> {
        let mut bad_rows = BadRowPolicy::new(reader.rows.on_error);
        let (first_chunk, all_paid) = (self.chunks.len(), reader.all_paid);
        match input {
            Input::Files(pattern) => self.add_files(&pattern, reader, &mut bad_rows, monitor)?,
            Input::Rows { schema, batches } => {
                self.add_rows(schema, batches, reader, &mut bad_rows, monitor)?
            }
        }
        bad_rows.finish(monitor)?;
        std::mem::take(&mut self.left_out).report(monitor);
        self.check_kept(first_chunk, all_paid)
    }

    /// Fails if the input that starts at `first_chunk` has messages, but lacks a kept column.
    fn check_kept(&self, first_chunk: usize, all_paid: bool) -> Result<()> {
        let has_messages = self.chunks[first_chunk..].iter().any(|it| it.len() > 0);
        let absent = self.kept.first_absent(&self.kept_values[first_chunk..]);
        let reason = match (absent.filter(|_| has_messages), all_paid) {
            (None, _) => return Ok(()),
            (Some(name), false) => format!("no message has a column or a key {name}"),
            (Some(name), true) => format!(
                "the superchats have no column {name}, so its NULLs would give their payments away"
            ),
        };
        Err(Error::option("keep", reason))
    }

    fn add_files(
        &mut self,
        pattern: &str,
        mut reader: ChatReader,
        bad_rows: &mut BadRowPolicy,
        monitor: &Monitor,
    ) -> Result<()> {
        let (files, is_glob) = (
            InputFiles::open(pattern, &reader.read_options)?,
            is_glob(pattern),
        );
        if files.sources.is_empty() {
            monitor.notice(format!("{pattern} is empty, or has no whole line yet"));
        }
        files.report_warning(monitor);
        reader.find_decimal(&files, monitor)?;
        reader.find_date_order(&files, monitor)?;
        let first_input = self.inputs;
        self.inputs += files.sources.len();
        let origin = |file: usize, parsed: &ParsedChunk| Origin {
            input: first_input + file,
            ending: parsed.ending,
            is_unterminated: parsed.is_unterminated,
            time_parser: reader.time_parser.clone(),
        };
        // A table with no rows must have its columns too.
        let sources = files.sources.iter().enumerate();
        for (file, source) in sources.filter(|it| !it.1.is_json()) {
            let parsed = reader.parse_file_batch(source.empty_batch()?, source)?;
            let origin = origin(file, &parsed);
            self.push(parsed.content, None, origin)?;
        }
        let (sources, shared) = (files.sources.clone(), reader.clone());
        let read =
            move |file: usize, raw| Ok((file, shared.parse_file_batch(raw, &sources[file])?));
        for parsed in files.map(Some("reading the chat"), monitor, read) {
            let (file, parsed) = parsed?;
            let source = &files.sources[file];
            let latest = self.chunks.iter().rfind(|chunk| chunk.len() > 0);
            let previous = latest.map(|chunk| chunk.time(chunk.len() - 1));
            if let Some(reason) = reader.why_incomplete(&parsed, source, previous) {
                monitor.notice(format!(
                    "{}: left out the last line, which may be half written ({reason})",
                    source.path().display()
                ));
                continue;
            }
            let origin = origin(file, &parsed);
            bad_rows.add(parsed.content.times().len(), parsed.rejected)?;
            let stream = items::stream_of(source.path(), is_glob);
            self.push(parsed.content, stream.as_deref(), origin)?;
        }
        Ok(())
    }

    fn add_rows(
        &mut self,
        schema: SchemaRef,
        mut batches: Batches,
        mut reader: ChatReader,
        bad_rows: &mut BadRowPolicy,
        monitor: &Monitor,
    ) -> Result<()> {
        let names = column_names(&schema);
        check_distinct(&names).map_err(Error::Invalid)?;
        let empty_batch = RawBatch::of_batch(&RecordBatch::new_empty(schema), None, 0);
        let mut seen = Vec::new();
        if let Ok(MessageColumns { ts, .. }) = MessageColumns::find(&reader, &names) {
            let times = |batch: Result<RecordBatch>| {
                monitor.check()?;
                Ok(RawBatch::of_batch(seen.push_mut(batch?), None, 0).values(&ts))
            };
            reader.time_parser.date_order = date_order(batches.by_ref().map(times))?;
        }
        let batches = seen.into_iter().map(Ok).chain(batches);
        let origin = Origin {
            input: self.inputs,
            ending: Ending::Unknown,
            is_unterminated: false,
            time_parser: reader.time_parser.clone(),
        };
        self.inputs += 1;
        let empty = reader.parse_batch(empty_batch, &names, None)?;
        self.push(empty.content, None, origin.clone())?;
        let mut done = 0;
        let chunks = until_error(batches).map(move |batch| {
            let raw = RawBatch::of_batch(&batch?, None, done);
            done += raw.rows as u64;
            Ok(raw)
        });
        let read = move |raw: Result<_>| reader.parse_batch(raw?, &names, None);
        for parsed in par_map_ordered(chunks, read) {
            monitor.check()?;
            let parsed = parsed?;
            bad_rows.add(parsed.content.times().len(), parsed.rejected)?;
            self.push(parsed.content, None, origin.clone())?;
        }
        Ok(())
    }

    /// `stream` is that of items that do not name their own.
    fn push(&mut self, content: Content, stream: Option<&str>, origin: Origin) -> Result<()> {
        let (mut messages, kept, has_text) = match content {
            Content::Table(messages, kept, roles) => {
                self.has_embeddings |= roles.embedding.is_some();
                (messages, kept, roles.text.is_some())
            }
            Content::Items(Items {
                mut items,
                mut left_out,
            }) => {
                let repeats = self.repeats.entry_ref(stream.unwrap_or("")).or_default();
                left_out.repeats = items.len() as u64;
                items.retain_mut(|item| repeats.is_new(item));
                left_out.repeats -= items.len() as u64;
                let payments = items.iter().filter_map(|item| item.payment.as_ref());
                left_out.amounts = payments.filter(|it| it.amount.is_none()).count() as u64;
                self.left_out.add(left_out);
                let kept = self.kept.of_items(items.iter().map(|item| &item.kept[..]));
                (items::messages(&items, stream), kept, true)
            }
        };
        self.has_text |= has_text;
        self.lacks_text |= !has_text;
        if let Some(vectors) = &messages.embedding {
            let width = vectors.value_length() as usize;
            let first = *self.width.get_or_insert(width);
            if width != first {
                return Err(Error::Invalid(format!(
                    "some embeddings have {first} numbers, and others {width}"
                )));
            }
        }
        self.embedded_cheers += cheermotes::remove(&mut messages);
        self.chunks.push(messages);
        self.kept_values.push(kept);
        self.origins.push(origin);
        Ok(())
    }

    pub fn sorted(mut self, decimal: Option<DecimalSeparator>) -> Result<Chat> {
        let rows = Vec::from_iter(self.chunks.iter().map(Messages::len));
        let (kept, values) = self.kept.typed(&self.kept_values, &rows, decimal)?;
        for (chunk, values) in self.chunks.iter_mut().zip(values) {
            chunk.kept = values;
        }
        if let Some(width) = self.width {
            let data_type = PropertyType::HalfVector(width as u32).data_type();
            for chunk in self.chunks.iter_mut().filter(|it| it.embedding.is_none()) {
                let none = new_null_array(&data_type, chunk.len());
                chunk.embedding = Some(none.as_fixed_size_list().clone());
            }
        }
        let chunks = self.chunks.iter().enumerate();
        let mut order = Vec::from_iter(chunks.flat_map(|(number, chunk)| chunk.positions(number)));
        if !order.is_sorted() {
            order.par_sort_unstable();
        }
        Ok(Chat {
            kept: kept.into(),
            chunks: self.chunks.into(),
            origins: self.origins.into(),
            order: order.into(),
            width: self.width,
            has_text: self.has_text || !self.lacks_text,
            has_embeddings: self.has_embeddings,
            embedded_cheers: self.embedded_cheers,
        })
    }
}
