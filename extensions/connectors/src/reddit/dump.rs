//! Reads the files of posts or of comments as typed rows.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, StringViewArray, UInt64Array};
use arrow::compute::filter;
use hashbrown::HashSet;
use tidegraph_core::Monitor;
use tidegraph_io::bad_rows::RejectedRows;
use tidegraph_io::file::{InputFile, InputFiles, ReadOptions};
use tidegraph_io::raw_batch::{RawBatch, RowFilter};
use tidegraph_io::value::property::PropertyConverter;
use tidegraph_io::value::time::TimeParser;
use tidegraph_io::value::{ParseErrors, id, text_at, texts};
use tidegraph_io::{Error, Result, date_order_of_files};

use super::ids::{Ids, Key, Kind, from_base_10};
use super::mentions::Mentions;

const TIME: &str = "created_utc";
#[rustfmt::skip]
const POST_COLUMNS: [&str; 7] = ["id", "author", TIME, "score", "subreddit", "title", "selftext"];
#[rustfmt::skip]
const COMMENT_COLUMNS: [&str; 8] = ["id", "author", TIME, "score", "subreddit", "body", "parent_id", "link_id"];

/// Consecutive posts or comments.
pub(super) struct DumpRows {
    /// Each is a [`Key`].
    pub ids: UInt64Array,
    pub parents: UInt64Array,
    pub threads: UInt64Array,
    pub authors: StringViewArray,
    /// The columns that the join only passes on: `ts`, and those of `subreddit`, `score` and `text`
    /// that the query reads.
    pub payload: RecordBatch,
    /// The number of rows that were left out for being in other threads.
    pub unwanted: usize,
}

/// Which rows of a dump are kept.
#[derive(Clone)]
pub(super) enum Selection {
    All,
    /// The posts that name one of these words.
    Mentions(Mentions),
    /// The comments under these posts.
    Threads(Arc<HashSet<Key>>),
}

#[derive(Clone)]
pub(super) struct Dump {
    pub kind: Kind,
    files: InputFiles,
    /// For each file, whether a `parent_id` of digits is a number in base 10, even as text.
    has_decimal_parents: Arc<[bool]>,
}

impl Dump {
    /// Finds the files and checks their columns.
    pub fn open(
        pattern: &str,
        kind: Kind,
        options: &ReadOptions,
        has_mentions: bool,
        monitor: &Monitor,
    ) -> Result<Self> {
        let mut options = options.clone();
        options.expect_header();
        options.wanted = Some(match kind {
            Kind::Post => &POST_COLUMNS,
            Kind::Comment => &COMMENT_COLUMNS,
        });
        let files = InputFiles::open(pattern, &options)?;
        files.report_warning(monitor);
        let check = |file: &InputFile| {
            check_columns(file, kind, has_mentions)?;
            Ok(kind == Kind::Comment && has_decimal_parents(&file.first_batch()?)?)
        };
        let has_decimal_parents = files.sources.iter().map(check).collect::<Result<_>>()?;
        Ok(Self {
            kind,
            files,
            has_decimal_parents,
        })
    }

    /// Reads the rows, in order.
    pub fn read(
        &self,
        mut reader: DumpReader,
        monitor: &Monitor,
    ) -> Result<impl Iterator<Item = Result<(DumpRows, RejectedRows)>> + use<>> {
        let columns = vec![TIME.to_owned(); self.files.sources.len()];
        reader.time_parser.date_order = date_order_of_files(&self.files, columns, monitor)?;
        let (task, columns) = match self.kind {
            Kind::Post => ("reading posts", &POST_COLUMNS[..]),
            Kind::Comment => ("reading comments", &COMMENT_COLUMNS[..]),
        };
        let mut files = self.files.clone();
        files.needed = Some(
            columns
                .iter()
                .copied()
                .filter(|it| reader.needs(it))
                .collect(),
        );
        let (kind, has_decimal_parents) = (self.kind, self.has_decimal_parents.clone());
        let read = move |file: usize, raw| reader.rows(raw, kind, has_decimal_parents[file]);
        Ok(files.map(Some(task), monitor, read))
    }
}

fn check_columns(file: &InputFile, kind: Kind, has_mentions: bool) -> Result<()> {
    let has = |name: &&str| file.has_column(name);
    let more: &[&str] = match (kind, has_mentions) {
        (Kind::Post, _) if has(&"parent_id") && !has(&"title") => {
            return Err(Error::in_file(
                file.path(),
                "these are comments, but were given as submissions",
            ));
        }
        (Kind::Post, true) if !has(&"selftext") => &["title"],
        (Kind::Post, _) => &[],
        (Kind::Comment, true) => &["parent_id", "link_id"],
        (Kind::Comment, false) => &["parent_id"],
    };
    let needed = [&["id", "author", TIME], more].concat();
    needed
        .iter()
        .find(|name| !has(name))
        .map_or(Ok(()), |missing| {
            let (kind, needed) = (kind.name(), needed.join(", "));
            let reason = format!("there is no column {missing}; each {kind} here needs {needed}");
            Err(Error::in_file(file.path(), reason))
        })
}

/// Digits alone may be an id that has lost its prefix. They are, if other parents have lost theirs,
/// or if all ids are digits.
fn has_decimal_parents(first: &RawBatch) -> Result<bool> {
    let column = |name| id::to_text(&first.values(name), &mut ParseErrors::new());
    let is_named = |id: &str| from_base_10(id).is_none();
    let is_bare = |id: &str| is_named(id) && !id.is_empty() && Kind::split(id).0.is_none();
    let (ids, parents) = (column("id")?, column("parent_id")?);
    Ok(ids.iter().flatten().any(is_named) && !parents.iter().flatten().any(is_bare))
}

/// Converts the batches of one dump.
#[derive(Clone)]
pub(super) struct DumpReader {
    pub ids: Arc<Ids>,
    pub time_parser: TimeParser,
    pub score: PropertyConverter,
    pub selection: Selection,
    /// The names of the columns of [`DumpRows::payload`].
    pub payload: Vec<&'static str>,
}

impl DumpReader {
    /// Whether the query or the selection depends on this column of a dump.
    fn needs(&self, column: &str) -> bool {
        match column {
            "title" | "selftext" if matches!(self.selection, Selection::Mentions(_)) => true,
            "title" | "selftext" | "body" => self.payload.contains(&"text"),
            "score" | "subreddit" => self.payload.contains(&column),
            _ => true,
        }
    }

    fn rows(
        &self,
        raw: RawBatch,
        kind: Kind,
        has_decimal_parents: bool,
    ) -> Result<(DumpRows, RejectedRows)> {
        let (numeric_ids, numeric_parents) = (raw.are_numbers("id"), raw.are_numbers("parent_id"));
        let is_decimal =
            |row: usize| has_decimal_parents || numeric_parents[row] && !numeric_ids[row];
        let mut rows = RowFilter::new(raw);
        let ids = rows.convert("id", |ids, errors| id::endpoints(ids, None, errors))?;
        let ts = rows.times(TIME, &self.time_parser)?;
        let score = rows.convert("score", |it, errors| {
            self.score.column(it, &self.time_parser, errors)
        })?;
        let (authors, subreddit) = (
            rows.convert("author", texts)?,
            rows.convert("subreddit", texts)?,
        );
        let ids = self.keys(kind, &ids);
        let (parents, threads, text) = match kind {
            Kind::Post => {
                let text = post_texts(
                    &rows.convert("title", texts)?,
                    &rows.convert("selftext", texts)?,
                );
                (
                    UInt64Array::from_value(Key::NONE.0, ids.len()),
                    ids.clone(),
                    text,
                )
            }
            Kind::Comment => {
                let threads = self.keys(Kind::Post, &rows.convert("link_id", id::to_text)?);
                let parents = rows.convert("parent_id", id::to_text)?;
                let parent = |(row, thread): (usize, &u64)| {
                    self.parent(text_at(&parents, row), Key(*thread), is_decimal(row))
                        .0
                };
                let parents =
                    UInt64Array::from_iter_values(threads.values().iter().enumerate().map(parent));
                (parents, threads, rows.convert("body", texts)?)
            }
        };
        let is_kept = self.selection.keeps(&text, &threads);
        let mut columns: Vec<ArrayRef> = vec![
            Arc::new(ids),
            Arc::new(parents),
            Arc::new(threads),
            Arc::new(authors),
        ];
        columns.extend(self.payload.iter().map(|name| match *name {
            "ts" => Arc::new(ts.clone()) as ArrayRef,
            "subreddit" => Arc::new(subreddit.clone()),
            "score" => score.clone(),
            _ => Arc::new(text.clone()),
        }));
        columns.extend(is_kept.map(|it| Arc::new(it) as ArrayRef));
        let (mut columns, rejected) = rows.finish(columns)?;
        let mut unwanted = 0;
        if let Some(is_kept) = columns.pop_if(|_| !matches!(self.selection, Selection::All)) {
            unwanted = is_kept.as_boolean().false_count();
            for column in &mut columns {
                *column = filter(column, is_kept.as_boolean())?;
            }
        }
        // A compact copy, so that the rows do not hold on to the text that they were read from.
        let compact = |column: &ArrayRef| {
            column
                .as_string_view_opt()
                .map_or_else(|| column.clone(), |it| Arc::new(it.gc()))
        };
        let payload = self
            .payload
            .iter()
            .zip(&columns[4..])
            .map(|(name, column)| (name, compact(column), true));
        let rows = DumpRows {
            ids: columns[0].as_primitive().clone(),
            parents: columns[1].as_primitive().clone(),
            threads: columns[2].as_primitive().clone(),
            authors: columns[3].as_string_view().clone(),
            payload: RecordBatch::try_from_iter_with_nullable(payload)?,
            unwanted,
        };
        Ok((rows, rejected))
    }

    fn keys(&self, kind: Kind, ids: &StringViewArray) -> UInt64Array {
        let key = |id: Option<&str>| self.ids.key(kind, Kind::split(id.unwrap_or_default()).1).0;
        UInt64Array::from_iter_values(ids.iter().map(key))
    }

    /// A comment with no parent answers the post. Without a prefix, only the thread's id is a post's.
    fn parent(&self, id: Option<&str>, thread: Key, is_decimal: bool) -> Key {
        let id = match Kind::split(id.unwrap_or_default()) {
            (Some(kind), id) => return self.ids.key(kind, id),
            (None, "") => return thread,
            (None, id) => from_base_10(id)
                .filter(|_| is_decimal)
                .map_or(Cow::from(id), Cow::from),
        };
        match self.ids.key(Kind::Post, &id) == thread {
            true => thread,
            false => self.ids.key(Kind::Comment, &id),
        }
    }
}

impl Selection {
    /// Whether each row is kept, unless all are.
    fn keeps(&self, texts: &StringViewArray, threads: &UInt64Array) -> Option<BooleanArray> {
        Some(BooleanArray::from(match self {
            Self::All => return None,
            Self::Mentions(words) => {
                Vec::from_iter(texts.iter().map(|it| it.is_some_and(|it| words.are_in(it))))
            }
            Self::Threads(kept) => {
                Vec::from_iter(threads.values().iter().map(|it| kept.contains(&Key(*it))))
            }
        }))
    }
}

/// Each post's title, and its body after an empty line.
fn post_texts(titles: &StringViewArray, bodies: &StringViewArray) -> StringViewArray {
    let texts = titles.iter().zip(bodies).map(|post| match post {
        (Some(title), Some(body)) if !body.is_empty() => Some([title, body].join("\n\n").into()),
        (title, body) => title.or(body).map(Cow::from),
    });
    texts.collect()
}
