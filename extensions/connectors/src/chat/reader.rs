//! Reads one piece of a chat's input, in the form that it shows.

use hashbrown::HashSet;
use tidegraph_core::{Monitor, Timestamp};

use super::items::Item;
use super::messages::Messages;
use super::origin::{Ending, Field};
use super::table::MessageColumns;
use super::{ChatOptions, chat_downloader, yt_dlp};
use tidegraph_io::bad_rows::RejectedRows;
use tidegraph_io::file::{InputFile, InputFiles, ReadOptions};
use tidegraph_io::raw_batch::RawBatch;
use tidegraph_io::schema_inference::{InferenceMode, SchemaInference};
use tidegraph_io::value::time::TimeParser;
use tidegraph_io::{Error, Result, RowOptions};

/// A count since 1970 that stands for a time after the second of these lies before the first once
/// it has lost a digit.
const YEAR_1980: Timestamp = Timestamp::from_seconds(315_532_800);
const YEAR_2000: Timestamp = Timestamp::from_seconds(946_684_800);

/// All that says how one input is read.
#[derive(Clone)]
pub(super) struct ChatReader {
    pub read_options: ReadOptions,
    pub names: ChatOptions,
    pub rows: RowOptions,
    pub time_parser: TimeParser,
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
pub(super) enum Content {
    Table(Messages, MessageColumns),
    Items(Vec<Item>),
}

impl Content {
    fn times(&self) -> Vec<Timestamp> {
        match self {
            Self::Table(messages, _) => (0..messages.len()).map(|row| messages.time(row)).collect(),
            Self::Items(items) => items.iter().map(|item| item.ts).collect(),
        }
    }
}

/// What one piece gave.
pub(super) struct ParsedChunk {
    pub content: Content,
    pub rejected: RejectedRows,
    pub ending: Ending,
    /// Whether it is a last row that its writer may not have finished.
    pub is_unended: bool,
}

impl ChatReader {
    /// `known` are the columns that the start of the input shows, and `last` is the one in which its
    /// rows may be cut short.
    pub fn part(
        &self,
        mut piece: RawBatch,
        known: &[String],
        last: Option<&str>,
    ) -> Result<ParsedChunk> {
        let later = piece.columns.iter().map(|column| &column.name);
        let shown = HashSet::<_>::from_iter(known);
        let later = later.filter(|name| !shown.contains(name));
        let names = Vec::from_iter(known.iter().chain(later).cloned());
        let is_unended = piece.is_unended;
        let (content, rejected, field) = if names.is_empty() {
            (Content::Items(Vec::new()), piece.rejected, None)
        } else if names.iter().any(|name| name == yt_dlp::KEY) {
            self.check_untouched(&names, "yt-dlp", "")?;
            let items = yt_dlp::items(&mut piece)?;
            (Content::Items(items), piece.rejected, None)
        } else if chat_downloader::wrote(&piece, &names) && self.names.author.is_none() {
            let way_out = ", or name the column of authors to read it as a plain table";
            self.check_untouched(&names, "chat-downloader", way_out)?;
            let (items, field) = (
                chat_downloader::items(&mut piece)?,
                last.and_then(chat_downloader::field),
            );
            (Content::Items(items), piece.rejected, field)
        } else {
            let roles = MessageColumns::find(&self.names, &names, self.all_paid)?;
            let field = last.and_then(|last| roles.field(last));
            let (messages, rejected) = roles.messages(piece, self, field)?;
            (Content::Table(messages, roles), rejected, field)
        };
        Ok(ParsedChunk {
            content,
            rejected,
            ending: field.map_or(Ending::Closed, Ending::Cell),
            is_unended,
        })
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

    /// Why `part` is left for a later read, if it is a last row that seems to be half written. It
    /// follows a message of the time `previous`.
    ///
    /// A row that looks whole is read, since a finished file may lack its last line break. So is one
    /// whose fault no further text could mend, and a stray quote that has whole rows after it.
    pub fn why_left_out(
        &self,
        part: &ParsedChunk,
        source: &InputFile,
        previous: Option<Timestamp>,
    ) -> Option<String> {
        if !part.is_unended {
            return None;
        }
        let last = source.last_column();
        match (&part.content.times()[..], part.rejected.first()) {
            ([], Some(bad)) => {
                let may_be_cut = bad.column.is_none() || bad.column.as_deref() == last;
                may_be_cut.then(|| bad.to_string())
            }
            ([_], None) if self.is_growing && last.is_some() => {
                Some("no line break ends it".into())
            }
            ([ts], None) if part.ending == Ending::Cell(Field::Time) => {
                let lacks_digits = *ts < YEAR_1980 && previous >= Some(YEAR_2000);
                lacks_digits.then(|| format!("its time is {ts}"))
            }
            _ => None,
        }
    }

    /// Where the comma may be the decimal mark, only the other amounts tell what `2.000` is.
    pub fn find_decimal(&mut self, files: &InputFiles, monitor: &Monitor) -> Result<()> {
        let doubtful = files
            .sources
            .iter()
            .filter(|it| it.may_have_decimal_commas());
        let roles =
            doubtful.flat_map(|it| MessageColumns::find(&self.names, &it.names, self.all_paid));
        let amounts = HashSet::<String>::from_iter(roles.filter_map(|roles| roles.amount));
        if self.rows.decimal.is_none() && !amounts.is_empty() {
            let look = move |_, piece| {
                let interest = |name: &str| match amounts.contains(name) {
                    true => InferenceMode::Values,
                    false => InferenceMode::None,
                };
                Ok(SchemaInference::of_piece(&piece, interest, None))
            };
            self.rows.decimal = SchemaInference::of_files(files, look, monitor)?.decimal();
        }
        Ok(())
    }

    pub fn part_of_file(&self, mut piece: RawBatch, source: &InputFile) -> Result<ParsedChunk> {
        // An object of JSON that can be parsed is whole.
        piece.is_unended &= !source.is_json() || piece.rows == 0;
        self.part(piece, &source.names, source.last_column())
            .map_err(|error| source.with_path(error))
    }
}
