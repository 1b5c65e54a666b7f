//! Reddit dumps as edges: a post is a loop on its author, and a comment goes to its parent's author.
//!
//! The text is read once. A comment may come before its parent, so no edge is known until the end:
//! ids and authors go into an index, and the other columns wait in a spool.

mod dump;
mod ids;
mod index;
mod join;
mod mentions;
mod spool;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use serde::Deserialize;
use tidegraph_core::{Monitor, Options};
use tidegraph_io::bad_rows::BadRowPolicy;
use tidegraph_io::file::ReadOptions;
use tidegraph_io::value::property::PropertyConverter;
use tidegraph_io::value::time::TimeParser;
use tidegraph_io::{
    Batches, Error, Result, RowOptions, counted, flatten_result, par_map_ordered, until_error,
};
use tidegraph_storage::{PropertyType, TIMESTAMP};

use self::dump::{Dump, DumpReader, Selection};
use self::ids::{Ids, Kind};
use self::index::RowIndex;
use self::join::{DumpCursor, Merge};
use self::mentions::Mentions;
use self::spool::Spool;

/// The most bytes of rows that wait in memory. The rest wait in a temporary file.
const MAX_HELD_BYTES: usize = 1 << 30;

/// The arguments of `reddit()`, beside the options of an import.
#[derive(Default, Deserialize)]
#[serde(default)]
struct RedditOptions {
    /// The path or glob of the posts.
    submissions: Option<String>,
    /// The path or glob of the comments.
    comments: Option<String>,
    /// Keeps the threads whose post names one of these whole words, in any letter case.
    mentions: Option<Vec<String>>,
}

/// Pushshift-style submissions and comments, as a table of edges.
#[derive(Clone)]
pub struct Reddit {
    /// Posts first, since they say which threads are kept.
    dumps: Vec<Dump>,
    mentions: Option<Mentions>,
    rows: RowOptions,
    time_parser: TimeParser,
    max_held_bytes: usize,
}

impl Reddit {
    /// Finds the files and checks their columns, reading only their first lines.
    pub fn open(mut options: Options, monitor: &Monitor) -> Result<Self> {
        let (given, rows): (RedditOptions, RowOptions) = (options.take()?, options.take()?);
        let read_options = ReadOptions::take(&mut options)?;
        let time_parser = TimeParser::new(&options.take()?, rows.decimal)?;
        options.finish()?;
        if given.submissions.is_none() && (given.comments.is_none() || given.mentions.is_some()) {
            let reason = "give the path of the posts, as in submissions => 'RS_2021-01.zst'";
            return Err(Error::option("submissions", reason));
        }
        let mentions = given.mentions.as_deref().map(Mentions::new).transpose()?;
        let paths = [
            (given.submissions, Kind::Post),
            (given.comments, Kind::Comment),
        ];
        let dumps = paths.into_iter().filter_map(|(path, kind)| {
            Some(Dump::open(
                &path?,
                kind,
                &read_options,
                mentions.is_some(),
                monitor,
            ))
        });
        Ok(Self {
            dumps: dumps.collect::<Result<_>>()?,
            mentions,
            rows,
            time_parser,
            max_held_bytes: MAX_HELD_BYTES,
        })
    }

    /// Sets how many bytes of rows may wait in memory.
    pub fn with_max_held_bytes(self, max_held_bytes: usize) -> Self {
        Self {
            max_held_bytes,
            ..self
        }
    }

    /// The columns of the edges.
    pub fn schema(&self) -> SchemaRef {
        let text = |name, is_nullable| Field::new(name, DataType::Utf8View, is_nullable);
        Arc::new(Schema::new(vec![
            text("src", false),
            text("dst", false),
            Field::new("ts", TIMESTAMP, false),
            text("kind", false),
            text("id", true),
            text("subreddit", true),
            Field::new("score", DataType::Int64, true),
            text("text", true),
            text("parent_id", true),
            text("thread", true),
            Field::new("depth", DataType::Int64, true),
        ]))
    }

    /// Reads these `columns` of the edges. If both dumps are in time order so are the edges, with
    /// posts first among ties.
    pub fn batches(&self, columns: Vec<usize>, monitor: &Monitor) -> Batches {
        let (reddit, monitor) = (self.clone(), monitor.clone());
        let edges = move || -> Result<_> {
            let (schema, ids) = (Arc::new(reddit.schema().project(&columns)?), Arc::default());
            let mut merge = reddit.read(&schema, &ids, monitor)?;
            let index = merge.index.clone();
            let selections = until_error(std::iter::from_fn(move || merge.next().transpose()));
            Ok(par_map_ordered(selections, move |rows| {
                rows?.edges(&schema, &index, &ids)
            }))
        };
        Box::new(until_error(
            std::iter::once_with(edges).flat_map(flatten_result),
        ))
    }

    /// Reads the dumps, and keeps what the columns of `schema` need.
    fn read(&self, schema: &Schema, ids: &Arc<Ids>, monitor: Monitor) -> Result<Merge> {
        let is_read = |name: &str| schema.field_with_name(name).is_ok();
        let payload = ["ts", "subreddit", "score", "text"].into_iter();
        let mut reader = DumpReader {
            ids: ids.clone(),
            time_parser: self.time_parser.clone(),
            score: PropertyConverter {
                name: "score".into(),
                kind: PropertyType::BigInt,
                decimal: self.rows.decimal,
                date_order: None,
            },
            selection: self
                .mentions
                .clone()
                .map_or(Selection::All, Selection::Mentions),
            payload: payload
                .filter(|name| *name == "ts" || is_read(name))
                .collect(),
        };
        let (mut index, mut cursors) = (RowIndex::default(), Vec::new());
        let (mut budget, mut unwanted) = (self.max_held_bytes, 0);
        for dump in &self.dumps {
            let (mut spool, first_row) = (Spool::default(), index.ids.len());
            let mut bad_rows = BadRowPolicy::new(self.rows.on_error);
            for rows in dump.read(reader.clone(), &monitor)? {
                let (rows, rejected) = rows?;
                bad_rows.add(rows.ids.len() + rows.unwanted, rejected)?;
                unwanted += rows.unwanted as u64;
                if !rows.ids.is_empty() {
                    index.extend(&rows, is_read("thread"))?;
                    spool.push(rows.payload, &mut budget)?;
                }
            }
            bad_rows.finish(&monitor)?;
            cursors.push(DumpCursor::new(spool.into_batches()?, first_row));
            if dump.kind == Kind::Post && self.mentions.is_some() {
                reader.selection =
                    Selection::Threads(Arc::new(index.ids.iter().copied().collect()));
            }
        }
        if let Selection::Threads(threads) = &reader.selection {
            let (threads, others) = (
                counted(threads.len() as u64, "thread"),
                counted(unwanted, "row"),
            );
            monitor.notice(format!(
                "mentions kept {threads}, and left out {others} of other threads"
            ));
        }
        index.link(&monitor)?;
        if is_read("depth") || is_read("thread") {
            index.trace_ancestors();
        }
        Ok(Merge {
            cursors,
            index: Arc::new(index),
            dropped: Default::default(),
            monitor,
        })
    }
}
