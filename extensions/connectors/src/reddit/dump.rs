//! The files of posts or of comments, read as typed rows.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, StringViewArray, TimestampMicrosecondArray,
};
use arrow::compute::filter;
use tidegraph_core::Monitor;
use tidegraph_io::bad_rows::{BadRowPolicy, OnError, RejectedRows};
use tidegraph_io::file::{InputFiles, ReadOptions};
use tidegraph_io::raw_batch::{RawBatch, RowFilter};
use tidegraph_io::value::property::PropertyConverter;
use tidegraph_io::value::time::TimeParser;
use tidegraph_io::value::{id, require, texts};
use tidegraph_io::{Error, Result};
use tidegraph_storage::PropertyType;

use super::mentions::Mentions;

/// The columns that are read. All but the first three are text, and may be absent or empty.
const WANTED: [&str; 10] = [
    "id",
    "created_utc",
    "score",
    "author",
    "parent_id",
    "link_id",
    "subreddit",
    "title",
    "selftext",
    "body",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Post,
    Comment,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Post => "post",
            Self::Comment => "comment",
        }
    }

    /// What Reddit puts before an id of this kind to make it a full name.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Post => "t3_",
            Self::Comment => "t1_",
        }
    }

    pub fn bare(self, id: &str) -> &str {
        id.strip_prefix(self.prefix()).unwrap_or(id)
    }
}

/// Consecutive posts or comments.
pub(super) struct DumpRows {
    pub kind: Kind,
    pub id: StringViewArray,
    pub ts: TimestampMicrosecondArray,
    pub score: Int64Array,
    pub author: StringViewArray,
    pub parent: StringViewArray,
    /// The post under which a comment stands.
    pub link: StringViewArray,
    pub subreddit: StringViewArray,
    pub title: StringViewArray,
    pub body: StringViewArray,
    /// For posts in the first pass, where only some are wanted: which those are.
    pub mentions: Option<BooleanArray>,
}

impl DumpRows {
    fn of(raw: RawBatch, kind: Kind, mentions: Option<&Mentions>) -> Result<(Self, RejectedRows)> {
        let (mut row_filter, time_parser) = (RowFilter::new(raw), TimeParser::default());
        let score = PropertyConverter {
            name: "score".into(),
            kind: PropertyType::BigInt,
            decimal: None,
        };
        let mut columns: Vec<ArrayRef> = vec![
            Arc::new(row_filter.convert("id", |ids, errors| id::endpoints(ids, None, errors))?),
            Arc::new(row_filter.convert("created_utc", |times, errors| {
                time_parser
                    .column(times, errors)
                    .inspect(|times| require(times, errors))
            })?),
            row_filter.convert("score", |scores, errors| {
                score.column(scores, &time_parser, errors)
            })?,
        ];
        for name in &WANTED[3..] {
            columns.push(Arc::new(row_filter.convert(name, texts)?));
        }
        let (columns, rejected) = row_filter.finish(columns)?;
        let [author, parent, link, subreddit, title, selftext, body] =
            std::array::from_fn(|number| columns[3 + number].as_string_view().clone());
        let mentions = mentions.map(|words| {
            let names = |text: Option<&str>| text.is_some_and(|text| words.are_in(text));
            let posts = title.iter().zip(&selftext);
            BooleanArray::from(Vec::from_iter(
                posts.map(|(title, text)| names(title) || names(text)),
            ))
        });
        let rows = Self {
            kind,
            id: columns[0].as_string_view().clone(),
            ts: columns[1].as_primitive().clone(),
            score: columns[2].as_primitive().clone(),
            body: if kind == Kind::Post { selftext } else { body },
            author,
            parent,
            link,
            subreddit,
            title,
            mentions,
        };
        Ok((rows, rejected))
    }

    /// The rows that are `kept`, without the memory of the others.
    pub fn only(self, kept: &BooleanArray) -> Result<Self> {
        if kept.false_count() == 0 {
            return Ok(self);
        }
        let texts =
            |texts: &StringViewArray| Ok::<_, Error>(filter(texts, kept)?.as_string_view().gc());
        Ok(Self {
            kind: self.kind,
            id: texts(&self.id)?,
            ts: filter(&self.ts, kept)?.as_primitive().clone(),
            score: filter(&self.score, kept)?.as_primitive().clone(),
            author: texts(&self.author)?,
            parent: texts(&self.parent)?,
            link: texts(&self.link)?,
            subreddit: texts(&self.subreddit)?,
            title: texts(&self.title)?,
            body: texts(&self.body)?,
            mentions: None,
        })
    }

    /// At least the memory that the rows take. Columns of delimited text share their buffer.
    pub fn bytes(&self) -> usize {
        let texts = [
            &self.id,
            &self.author,
            &self.parent,
            &self.link,
            &self.subreddit,
            &self.title,
            &self.body,
        ];
        let texts: usize = texts.map(Array::get_buffer_memory_size).iter().sum();
        texts + self.ts.get_buffer_memory_size() + self.score.get_buffer_memory_size()
    }
}

#[derive(Clone)]
pub(super) struct Dump {
    files: InputFiles,
    kind: Kind,
    mentions: Option<Mentions>,
}

impl Dump {
    pub fn open(pattern: &str, kind: Kind, mentions: Option<Mentions>) -> Result<Self> {
        let mut read_options = ReadOptions {
            wanted: Some(&WANTED),
            ..ReadOptions::default()
        };
        read_options.file.header = Some(true);
        let files = InputFiles::open(pattern, &read_options)?;
        for source in files.sources.iter() {
            let has = |name: &&str| source.names.iter().any(|given| given == name);
            let more: &[&str] = match (kind, &mentions) {
                (Kind::Post, _) if has(&"parent_id") && !has(&"title") => {
                    return Err(Error::in_file(
                        source.path(),
                        "these are comments, but were given as submissions",
                    ));
                }
                (Kind::Post, Some(_)) if !has(&"selftext") => &["title"],
                (Kind::Post, _) => &[],
                (Kind::Comment, Some(_)) => &["parent_id", "link_id"],
                (Kind::Comment, None) => &["parent_id"],
            };
            let needed = [&["id", "author", "created_utc"], more].concat();
            if let Some(missing) = needed.iter().find(|name| !has(name)) {
                let (kind, needed) = (kind.name(), needed.join(", "));
                let reason =
                    format!("there is no column {missing}; each {kind} here needs {needed}");
                return Err(Error::in_file(source.path(), reason));
            }
        }
        let mentions = mentions.filter(|_| kind == Kind::Post);
        Ok(Self {
            files,
            kind,
            mentions,
        })
    }

    /// Reads the dump. Only the first pass looks for mentions.
    pub fn pass(&self, is_first: bool, on_error: OnError, monitor: &Monitor) -> Pass {
        // In the second pass the two dumps advance together, so one reports progress for both.
        let task = match (is_first, self.kind) {
            (true, Kind::Post) => Some("finding the authors of posts"),
            (true, Kind::Comment) => Some("finding the authors of comments"),
            (false, Kind::Post) => None,
            (false, Kind::Comment) => Some("reading comments"),
        };
        let (kind, mentions) = (self.kind, self.mentions.clone().filter(|_| is_first));
        let convert = move |_, raw| DumpRows::of(raw, kind, mentions.as_ref());
        Pass {
            batches: Box::new(self.files.map(task, monitor, convert)),
            bad_rows: BadRowPolicy::new(on_error),
        }
    }
}

/// One reading of a dump.
pub(super) struct Pass {
    batches: Box<dyn Iterator<Item = Result<(DumpRows, RejectedRows)>> + Send>,
    pub bad_rows: BadRowPolicy,
}

impl Pass {
    pub fn next(&mut self) -> Result<Option<DumpRows>> {
        let Some((rows, rejected)) = self.batches.next().transpose()? else {
            return Ok(None);
        };
        self.bad_rows.add(rows.ts.len(), rejected)?;
        Ok(Some(rows))
    }

    /// A pass over `rows` that keeps this one's count of bad rows.
    pub fn again(self, rows: Vec<DumpRows>) -> Self {
        let batches = Box::new(rows.into_iter().map(|rows| Ok((rows, Default::default()))));
        Self { batches, ..self }
    }
}
