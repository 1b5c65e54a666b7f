//! Reads the inputs of a chat to their end.

use arrow::array::{AsArray, RecordBatch, new_null_array};
use arrow::datatypes::SchemaRef;
use hashbrown::HashMap;
use rayon::slice::ParallelSliceMut;
use tidegraph_core::Monitor;
use tidegraph_io::bad_rows::BadRowPolicy;
use tidegraph_io::file::{InputFiles, check_distinct, is_glob};
use tidegraph_io::raw_batch::{RawBatch, column_names};
use tidegraph_io::{Batches, Error, Input, Result, par_map_ordered, until_error};
use tidegraph_storage::PropertyType;

use super::items::{self, Deduplicator};
use super::messages::Messages;
use super::origin::{Ending, Origin};
use super::reader::{ChatReader, Content, ParsedChunk};
use super::{Chat, cheermotes};

/// Messages in order of arrival.
#[derive(Default)]
pub(super) struct ChatBuilder {
    chunks: Vec<Messages>,
    origins: Vec<Origin>,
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
    pub fn add(&mut self, input: Input, reader: ChatReader, monitor: &Monitor) -> Result<()> {
        let mut bad_rows = BadRowPolicy::new(reader.rows.on_error);
        match input {
            Input::Files(pattern) => self.add_files(&pattern, reader, &mut bad_rows, monitor)?,
            Input::Rows { schema, batches } => {
                self.add_rows(schema, batches, reader, &mut bad_rows, monitor)?
            }
        }

        bad_rows.finish(monitor)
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
            let parsed = reader.parse_file_batch(source.empty_batch(), source)?;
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
        batches: Batches,
        reader: ChatReader,
        bad_rows: &mut BadRowPolicy,
        monitor: &Monitor,
    ) -> Result<()> {
        let names = column_names(&schema);
        check_distinct(&names).map_err(Error::Invalid)?;
        let empty_batch = RawBatch::of_batch(&RecordBatch::new_empty(schema), None, 0);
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

    /// `stream` is that of items, which do not name their own.
    fn push(&mut self, content: Content, stream: Option<&str>, origin: Origin) -> Result<()> {
        let (mut messages, has_text) = match content {
            Content::Table(messages, roles) => {
                self.has_embeddings |= roles.embedding.is_some();
                (messages, roles.text.is_some())
            }
            Content::Items(mut items) => {
                let repeats = self.repeats.entry_ref(stream.unwrap_or("")).or_default();
                items.retain_mut(|item| repeats.is_new(item));
                (items::messages(&items, stream), true)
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
        self.origins.push(origin);
        Ok(())
    }

    pub fn sorted(mut self) -> Chat {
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
        Chat {
            chunks: self.chunks.into(),
            origins: self.origins.into(),
            order: order.into(),
            width: self.width,
            has_text: self.has_text || !self.lacks_text,
            has_embeddings: self.has_embeddings,
            embedded_cheers: self.embedded_cheers,
        }
    }
}
