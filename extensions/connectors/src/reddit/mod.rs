//! Reddit dumps as edges: a post is a loop on its author, and a comment goes to its parent's author.
//!
//! A comment may come before its parent, so there are two passes. The first keeps who wrote what.
//! The second joins each row with that as it streams by: from the dumps again, or from memory if
//! the rows that are kept were few enough to hold.

mod authors;
mod dump;
mod join;
mod mentions;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::interleave_record_batch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use serde::Deserialize;
use tidegraph_core::{Monitor, Options};
use tidegraph_io::bad_rows::OnError;
use tidegraph_io::{Batches, Error, Result, flatten_result, until_error};
use tidegraph_storage::TIMESTAMP;

use self::dump::{Dump, Kind, Pass};
use self::join::Join;
use self::mentions::Mentions;

/// The arguments of `reddit()`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct RedditOptions {
    /// The path or glob of the posts.
    pub submissions: Option<String>,
    /// The path or glob of the comments.
    pub comments: Option<String>,
    /// Keeps the threads whose post names one of these whole words, in any letter case.
    pub mentions: Option<Vec<String>>,
    /// What a row that cannot be read does: `'stop'` or `'skip'`.
    pub on_error: OnError,
}

/// The most bytes of one dump's rows that are held for the second pass.
const MAX_HELD_BYTES: usize = 256 << 20;

/// Pushshift-style submissions and comments, as a table of edges.
#[derive(Clone)]
pub struct Reddit {
    posts: Option<Dump>,
    comments: Option<Dump>,
    has_mentions: bool,
    on_error: OnError,
    max_held_bytes: usize,
    schema: SchemaRef,
}

impl Reddit {
    /// Finds the files and checks their columns, reading only their first lines.
    pub fn open(mut options: Options) -> Result<Self> {
        let given: RedditOptions = options.take()?;
        options.finish()?;
        if given.submissions.is_none() && (given.comments.is_none() || given.mentions.is_some()) {
            let reason = "give the path of the posts, as in submissions => 'RS_2021-01.zst'";
            return Err(Error::option("submissions", reason));
        }
        let mentions = given.mentions.as_deref().map(Mentions::new).transpose()?;
        let open = |path: Option<String>, kind| {
            path.map(|path| Dump::open(&path, kind, mentions.clone()))
                .transpose()
        };
        let text = |name, is_nullable| Field::new(name, DataType::Utf8View, is_nullable);
        let schema = Schema::new(vec![
            text("src", false),
            text("dst", false),
            Field::new("ts", TIMESTAMP, false),
            text("kind", false),
            text("id", false),
            text("subreddit", true),
            Field::new("score", DataType::Int64, true),
            text("text", true),
        ]);
        Ok(Self {
            posts: open(given.submissions, Kind::Post)?,
            comments: open(given.comments, Kind::Comment)?,
            has_mentions: mentions.is_some(),
            on_error: given.on_error,
            max_held_bytes: MAX_HELD_BYTES,
            schema: Arc::new(schema),
        })
    }

    /// Sets how many bytes of a dump's rows may be held to spare its second reading.
    pub fn holding(self, max_held_bytes: usize) -> Self {
        Self {
            max_held_bytes,
            ..self
        }
    }

    /// `src`, `dst`, `ts`, `kind`, `id`, `subreddit`, `score` and `text`.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// Reads the edges. If both dumps are in time order so are they, with posts first among ties.
    pub fn batches(&self, monitor: &Monitor) -> Batches {
        let (reddit, monitor) = (self.clone(), monitor.clone());
        let edges = std::iter::once_with(move || {
            let merge = reddit.second_pass(monitor);
            flatten_result(
                merge.map(|mut merge| std::iter::from_fn(move || merge.next().transpose())),
            )
        });
        Box::new(until_error(edges.flatten()))
    }

    /// Teaches `join` a dump's authors, and gives the pass over its rows that is to follow.
    fn first_pass(&self, dump: &Dump, join: &mut Join, monitor: &Monitor) -> Result<Pass> {
        let (mut pass, mut held) = (dump.pass(true, self.on_error, monitor), Vec::new());
        let (mut bytes, mut others) = (0, 0);
        while let Some(rows) = pass.next()? {
            let kept = join.learn(&rows);
            others += kept.false_count() as u64;
            if bytes <= self.max_held_bytes && kept.true_count() > 0 {
                let rows = rows.only(&kept)?;
                bytes += rows.bytes();
                held.push(rows);
            }
            if bytes > self.max_held_bytes {
                held = Vec::new();
            }
        }
        if bytes > self.max_held_bytes {
            return Ok(dump.pass(false, self.on_error, monitor));
        }
        join.pass_over(others);
        Ok(pass.again(held))
    }

    /// Makes the first pass, and starts the second.
    fn second_pass(&self, monitor: Monitor) -> Result<Merge> {
        let mut join = Join::new(self.schema(), self.has_mentions);
        // Posts go first, since they say which threads are kept.
        let mut sides = Vec::new();
        for dump in [&self.posts, &self.comments].into_iter().flatten() {
            sides.push(Side {
                pass: self.first_pass(dump, &mut join, &monitor)?,
                edges: RecordBatch::new_empty(self.schema()),
            });
        }
        Ok(Merge {
            sides,
            join,
            monitor,
        })
    }
}

/// The edges of posts and of comments, merged by time.
struct Merge {
    /// The dumps that have rows left, posts first.
    sides: Vec<Side>,
    join: Join,
    monitor: Monitor,
}

struct Side {
    pass: Pass,
    /// What is left of its latest edges.
    edges: RecordBatch,
}

impl Side {
    fn take(&mut self, rows: usize) -> RecordBatch {
        let taken = self.edges.slice(0, rows);
        self.edges = self.edges.slice(rows, self.edges.num_rows() - rows);
        taken
    }
}

impl Merge {
    fn next(&mut self) -> Result<Option<RecordBatch>> {
        self.monitor.check()?;
        let is_spent = |side: &Side| side.edges.num_rows() == 0;
        while let Some(spent) = self.sides.iter().position(is_spent) {
            match self.sides[spent].pass.next()? {
                Some(rows) => self.sides[spent].edges = self.join.edges(&rows)?,
                None => self
                    .sides
                    .remove(spent)
                    .pass
                    .bad_rows
                    .finish(&self.monitor)?,
            }
        }
        match self.sides.as_mut_slice() {
            [] => {
                self.join.report(&self.monitor);
                Ok(None)
            }
            [only] => Ok(Some(only.take(only.edges.num_rows()))),
            [posts, comments, ..] => {
                let times = [join::times(&posts.edges), join::times(&comments.edges)];
                let (mut taken, mut order) = ([0, 0], Vec::new());
                while let Some((post, comment)) = times[0].get(taken[0]).zip(times[1].get(taken[1]))
                {
                    let side = usize::from(comment < post);
                    order.push((side, taken[side]));
                    taken[side] += 1;
                }
                let sides = [&posts.take(taken[0]), &comments.take(taken[1])];
                Ok(Some(interleave_record_batch(&sides, &order)?))
            }
        }
    }
}
