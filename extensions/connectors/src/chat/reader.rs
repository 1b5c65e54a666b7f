//! Detects the format of a chat input, and parses one batch of it.

use hashbrown::HashSet;
use tidegraph_core::{Monitor, Timestamp};
use tidegraph_io::bad_rows::RejectedRows;
use tidegraph_io::file::{InputFile, InputFiles, ReadOptions};
use tidegraph_io::raw_batch::RawBatch;
use tidegraph_io::schema_inference::{InferenceMode, SchemaInference};
use tidegraph_io::value::time::TimeParser;
use tidegraph_io::{Error, Result, RowOptions, date_order_of_files};
use tidegraph_storage::chat::{CHANNEL, EMBEDDING, PAID, STREAM};

use super::items::Items;
use super::kept::{KeptColumns, KeptValues};
use super::messages::Messages;
use super::origin::{Ending, Field};
use super::table::MessageColumns;
use super::{ChatOptions, chat_downloader, twitch_downloader, yt_dlp};

/// An epoch time after 2000 falls before 1980 when it loses its last digit.
const YEAR_1980: Timestamp = Timestamp::from_seconds(315_532_800);
const YEAR_2000: Timestamp = Timestamp::from_seconds(946_684_800);

const AS_PLAIN_TABLE: &str = ", or name the column of authors to read it as a plain table";

/// The options for reading one input.
#[derive(Clone)]
pub(super) struct ChatReader {
    pub read_options: ReadOptions,
    pub names: ChatOptions,
    /// The first of those options that is set.
    pub column_option: Option<&'static str>,
    pub kept: KeptColumns,
    pub rows: RowOptions,
    pub time_parser: TimeParser,
    /// Whether the input lists only payments.
    pub all_paid: bool,
    /// Whether an option says how times are written.
    pub sets_times: bool,
}

#[expect(
    clippy::large_enum_variant,
    reason = "there is one for thousands of rows"
)]
pub(super) enum Content {
    Table(Messages, KeptValues, MessageColumns),
    Items(Items),
}

impl Content {
    pub fn times(&self) -> Vec<Timestamp> {
        match self {
            Self::Table(messages, ..) => {
                (0..messages.len()).map(|row| messages.time(row)).collect()
            }
            Self::Items(items) => items.items.iter().map(|item| item.ts).collect(),
        }
    }
}

/// The messages and the bad rows of one batch.
pub(super) struct ParsedChunk {
    pub content: Content,
    pub rejected: RejectedRows,
    pub ending: Ending,
    /// Whether it is a last row that its writer may not have finished.
    pub is_unterminated: bool,
}

impl ChatReader {
    /// `known` are the columns that the start of the input shows, and `last` is the one in which its
    /// rows may be cut short.
    pub fn parse_batch(
        &self,
        mut raw: RawBatch,
        known: &[String],
        last: Option<&str>,
    ) -> Result<ParsedChunk> {
        let later = raw.columns.iter().map(|column| &column.name);
        let shown = HashSet::<_>::from_iter(known);
        let later = later.filter(|name| !shown.contains(name));
        let names = Vec::from_iter(known.iter().chain(later).cloned());
        let is_unterminated = raw.is_unterminated;
        let (content, rejected, field) = if names.is_empty() {
            let mut items = Items::default();
            items.left_out.no_messages = raw.rows as u64;
            (Content::Items(items), raw.rejected, None)
        } else if names.iter().any(|name| name == yt_dlp::KEY) {
            self.check_fixed_layout(&names, "yt-dlp", "")?;
            let items = yt_dlp::items(&mut raw, &self.kept)?;
            (Content::Items(items), raw.rejected, None)
        } else if twitch_downloader::is_its_output(&names) && self.names.author.is_none() {
            self.check_fixed_layout(&names, "TwitchDownloader", AS_PLAIN_TABLE)?;
            let items = twitch_downloader::items(&mut raw, &self.kept)?;
            (Content::Items(items), raw.rejected, None)
        } else if chat_downloader::is_its_output(&raw, &names) && self.names.author.is_none() {
            self.check_fixed_layout(&names, "chat-downloader", AS_PLAIN_TABLE)?;
            let items = chat_downloader::items(&mut raw, &self.kept)?;
            let field = last.and_then(chat_downloader::field);
            (Content::Items(items), raw.rejected, field)
        } else {
            let roles = MessageColumns::find(self, &names)?;
            let field = last.and_then(|last| roles.field(last));
            let (messages, kept, rejected) = roles.messages(raw, self, field)?;
            (Content::Table(messages, kept, roles), rejected, field)
        };
        Ok(ParsedChunk {
            content,
            rejected,
            ending: field.map_or(Ending::Closed, Ending::Cell),
            is_unterminated,
        })
    }

    /// Fails if an option or an added column would be ignored, since a tool's log has a fixed
    /// layout.
    fn check_fixed_layout(&self, names: &[String], tool: &str, advice: &str) -> Result<()> {
        const ADDED: [&str; 4] = [PAID, STREAM, CHANNEL, EMBEDDING];
        let added = names.iter().find(|name| ADDED.contains(&name.as_str()));
        let unsupported = match (self.column_option, added) {
            (Some(option), _) => format!("the option {option}"),
            (None, Some(column)) => format!("the column {column}"),
            (None, None) if self.sets_times => "an option for times".into(),
            (None, None) => return Ok(()),
        };
        Err(Error::Invalid(format!(
            "this is a log of {tool}, in which {unsupported} has no part; make such changes in a \
             view of chat(){advice}"
        )))
    }

    /// Why `parsed` is left for a later read, if it is a last row that seems to be half written. It
    /// follows a message of the time `previous`.
    ///
    /// A row that looks complete is read, since a finished file may lack its last line break. An
    /// error that more text could not repair is reported as usual.
    pub fn why_incomplete(
        &self,
        parsed: &ParsedChunk,
        source: &InputFile,
        previous: Option<Timestamp>,
    ) -> Option<String> {
        if !parsed.is_unterminated {
            return None;
        }
        let last = source.last_column();
        match (&parsed.content.times()[..], parsed.rejected.first()) {
            ([], Some(bad)) => {
                let may_be_cut = bad.column.is_none() || bad.column.as_deref() == last;
                may_be_cut.then(|| bad.to_string())
            }
            ([_], None) if self.names.growing && last.is_some() => {
                Some("no line break ends it".into())
            }
            ([ts], None) if parsed.ending == Ending::Cell(Field::Time) => {
                let lacks_digits = *ts < YEAR_1980 && previous >= Some(YEAR_2000);
                lacks_digits.then(|| format!("its time is {ts}"))
            }
            _ => None,
        }
    }

    /// Infers the decimal separator from all amounts, in files where it may be the comma.
    pub fn find_decimal(&mut self, files: &InputFiles, monitor: &Monitor) -> Result<()> {
        let ambiguous = files
            .sources
            .iter()
            .filter(|it| it.may_have_decimal_commas());
        let roles = ambiguous.flat_map(|it| MessageColumns::find(self, &it.names));
        let amounts = HashSet::<String>::from_iter(roles.filter_map(|roles| roles.amount));
        if self.rows.decimal.is_none() && !amounts.is_empty() {
            let infer = move |_, raw| {
                let mode = |name: &str| match amounts.contains(name) {
                    true => InferenceMode::Values,
                    false => InferenceMode::Skip,
                };
                Ok(SchemaInference::of_batch(&raw, mode, None))
            };
            self.rows.decimal = SchemaInference::of_files(files, false, infer, monitor)?.decimal();
        }
        Ok(())
    }

    /// Finds the order of day and month in the times of `files`, if they are tables.
    pub fn find_date_order(&mut self, files: &InputFiles, monitor: &Monitor) -> Result<()> {
        let times = |file: &InputFile| Some(MessageColumns::find(self, &file.names).ok()?.ts);
        if let Some(columns) = files.sources.iter().map(times).collect() {
            self.time_parser.date_order = date_order_of_files(files, columns, monitor)?;
        }
        Ok(())
    }

    pub fn parse_file_batch(&self, mut raw: RawBatch, source: &InputFile) -> Result<ParsedChunk> {
        // An object of JSON that can be parsed is whole.
        raw.is_unterminated &= !source.is_json() || raw.rows == 0;
        self.parse_batch(raw, &source.names, source.last_column())
            .map_err(|error| source.with_path(error))
    }
}
