//! Reads the inputs of a chat to their end, each piece in the form that it shows.

use arrow::array::{AsArray, RecordBatch, new_null_array};
use arrow::datatypes::SchemaRef;
use hashbrown::{HashMap, HashSet};
use rayon::slice::ParallelSliceMut;
use tidegraph_storage::{Monitor, PropertyType};

use super::items::{self, Item, Repeats};
use super::messages::Messages;
use super::table::Roles;
use super::{Chat, ChatOptions, downloader, youtube};
use crate::bad_rows::{Rejects, Tally};
use crate::file::{Files, Reading, Source, check_distinct, is_glob, until_error};
use crate::piece::{Piece, column_names};
use crate::survey::{Interest, Survey};
use crate::value::time::Clock;
use crate::{Batches, Error, Input, Result, RowOptions, ordered};

/// All that says how one input is read.
#[derive(Clone)]
pub(super) struct Reader {
    pub reading: Reading,
    pub names: ChatOptions,
    pub rows: RowOptions,
    pub clock: Clock,
    /// Whether the input lists only payments.
    pub all_paid: bool,
    pub is_growing: bool,
    /// Whether an option says how times are written.
    pub sets_times: bool,
}

#[expect(
    clippy::large_enum_variant,
    reason = "there is one for thousands of rows"
)]
enum Content {
    Table(Messages, Roles),
    Items(Vec<Item>),
}

/// What one piece gave.
struct Part {
    content: Content,
    rejects: Rejects,
}

impl Reader {
    /// `known` are the columns that the start of the input shows.
    fn part(&self, mut piece: Piece, known: &[String]) -> Result<Part> {
        let later = piece.columns.iter().map(|column| &column.name);
        let shown = hashbrown::HashSet::<_>::from_iter(known);
        let later = later.filter(|name| !shown.contains(name));
        let names = Vec::from_iter(known.iter().chain(later).cloned());
        let (content, rejects) = if names.is_empty() {
            (Content::Items(Vec::new()), piece.rejects)
        } else if names.iter().any(|name| name == youtube::KEY) {
            self.check_untouched(&names, "yt-dlp", "")?;
            (Content::Items(youtube::items(&mut piece)?), piece.rejects)
        } else if downloader::wrote(&piece, &names) && self.names.author.is_none() {
            let way_out = ", or name the column of authors to read it as a plain table";
            self.check_untouched(&names, "chat-downloader", way_out)?;
            (
                Content::Items(downloader::items(&mut piece)?),
                piece.rejects,
            )
        } else {
            let roles = Roles::find(&self.names, &names, self.all_paid)?;
            let (messages, rejects) = roles.messages(piece, self)?;
            (Content::Table(messages, roles), rejects)
        };
        Ok(Part { content, rejects })
    }

    /// A tool's log has a fixed layout, so other columns and options for them would go unheeded.
    fn check_untouched(&self, names: &[String], tool: &str, way_out: &str) -> Result<()> {
        const ADDED: [&str; 4] = ["paid", "stream", "channel", "embedding"];
        let added = names.iter().find(|name| ADDED.contains(&name.as_str()));
        let stranger = match (self.names.first_given(), added) {
            (Some(option), _) => format!("the option {option}"),
            (None, Some(column)) => format!("the column {column}"),
            (None, None) if self.sets_times => "an option for times".into(),
            (None, None) => return Ok(()),
        };
        Err(Error::Invalid(format!(
            "this is a log of {tool}, in which {stranger} has no part; make such changes in a \
             view of chat(){way_out}"
        )))
    }

    /// Whether `piece` is a last line whose writer may not have finished it. One that is whole and
    /// has a bad value is a bad row like any other.
    fn is_cut_short(&self, piece: &Piece, source: &Source) -> bool {
        let may_seem_whole = self.is_growing && !source.is_json() && piece.rows > 0;
        piece.is_unended && (piece.rejects.has_bad_rows() || may_seem_whole)
    }

    /// Where the comma may be the decimal mark, only the other amounts tell what `2.000` is.
    fn find_decimal(&mut self, files: &Files, monitor: &Monitor) -> Result<()> {
        let doubtful = files
            .sources
            .iter()
            .filter(|it| it.may_have_decimal_commas());
        let roles = doubtful.flat_map(|it| Roles::find(&self.names, &it.names, self.all_paid));
        let amounts = HashSet::<String>::from_iter(roles.filter_map(|roles| roles.amount));
        if self.rows.decimal.is_none() && !amounts.is_empty() {
            let look = move |_, piece| {
                let interest = |name: &str| match amounts.contains(name) {
                    true => Interest::Values,
                    false => Interest::None,
                };
                Ok(Survey::of_piece(&piece, interest, None))
            };
            self.rows.decimal = Survey::of_files(files, look, monitor)?.decimal();
        }
        Ok(())
    }

    fn part_of_file(&self, piece: Piece, source: &Source) -> Result<Part> {
        self.part(piece, &source.names)
            .map_err(|error| source.blame(error))
    }
}

/// Messages in order of arrival.
#[derive(Default)]
pub(super) struct Log {
    pieces: Vec<Messages>,
    width: Option<usize>,
    /// Whether some table has no column of text, and whether some input has text.
    lacks_text: bool,
    has_text: bool,
    has_embeddings: bool,
    /// By stream.
    repeats: HashMap<String, Repeats>,
}

impl Log {
    pub fn add(&mut self, input: Input, reader: Reader, monitor: &Monitor) -> Result<()> {
        let (mut tally, before) = (Tally::new(reader.rows.on_error), self.pieces.len());
        match input {
            Input::Files(pattern) => self.add_files(&pattern, reader, &mut tally, monitor)?,
            Input::Rows { schema, batches } => {
                self.add_rows(schema, batches, reader, &mut tally, monitor)?
            }
        }
        let kept: usize = self.pieces[before..].iter().map(Messages::len).sum();
        tally.finish(kept as u64, monitor)
    }

    fn add_files(
        &mut self,
        pattern: &str,
        mut reader: Reader,
        tally: &mut Tally,
        monitor: &Monitor,
    ) -> Result<()> {
        let (files, is_glob) = (Files::open(pattern, &reader.reading)?, is_glob(pattern));
        if files.sources.is_empty() {
            monitor.notice(format!("{pattern} is empty"));
        }
        files.report_remark(monitor);
        // A table with no rows must have its columns too.
        for source in files.sources.iter().filter(|source| !source.is_json()) {
            self.push(reader.part_of_file(source.no_rows(), source)?.content, None)?;
        }
        reader.find_decimal(&files, monitor)?;
        let sources = files.sources.clone();
        let read = move |file: usize, piece| match reader.is_cut_short(&piece, &sources[file]) {
            true => Ok((file, None)),
            false => Ok((file, Some(reader.part_of_file(piece, &sources[file])?))),
        };
        for part in files.map(read) {
            monitor.check()?;
            let ((file, part), done) = part?;
            monitor.progress("reading the chat", done, Some(files.bytes()));
            let path = files.sources[file].path();
            let Some(part) = part else {
                monitor.notice(format!(
                    "{}: left out the last line, which no line break ends and which may not be whole",
                    path.display()
                ));
                continue;
            };
            tally.add(part.rejects)?;
            self.push(part.content, items::stream_of(path, is_glob).as_deref())?;
        }
        Ok(())
    }

    fn add_rows(
        &mut self,
        schema: SchemaRef,
        batches: Batches,
        reader: Reader,
        tally: &mut Tally,
        monitor: &Monitor,
    ) -> Result<()> {
        let names = column_names(&schema);
        check_distinct(&names).map_err(Error::Invalid)?;
        let no_rows = Piece::of_batch(&RecordBatch::new_empty(schema), None, 0);
        self.push(reader.part(no_rows, &names)?.content, None)?;
        let mut done = 0;
        let pieces = until_error(batches).map(move |batch| {
            let piece = Piece::of_batch(&batch?, None, done);
            done += piece.rows as u64;
            Ok(piece)
        });
        for part in ordered::map(pieces, move |piece: Result<_>| reader.part(piece?, &names)) {
            monitor.check()?;
            let part = part?;
            tally.add(part.rejects)?;
            self.push(part.content, None)?;
        }
        Ok(())
    }

    /// `stream` is that of items, which do not name their own.
    fn push(&mut self, content: Content, stream: Option<&str>) -> Result<()> {
        let (messages, has_text) = match content {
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
        self.pieces.push(messages);
        Ok(())
    }

    pub fn sorted(mut self) -> Chat {
        if let Some(width) = self.width {
            let data_type = PropertyType::HalfVector(width as u32).data_type();
            for piece in self.pieces.iter_mut().filter(|it| it.embedding.is_none()) {
                let none = new_null_array(&data_type, piece.len());
                piece.embedding = Some(none.as_fixed_size_list().clone());
            }
        }
        let pieces = self.pieces.iter().enumerate();
        let mut order = Vec::from_iter(pieces.flat_map(|(number, piece)| piece.positions(number)));
        if !order.is_sorted() {
            order.par_sort_unstable();
        }
        Chat {
            pieces: self.pieces.into(),
            order: order.into(),
            width: self.width,
            has_text: self.has_text || !self.lacks_text,
            has_embeddings: self.has_embeddings,
        }
    }
}
