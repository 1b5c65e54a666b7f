//! Finds the receiver of each post and comment, and counts those that have none.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StringViewArray, UInt32Array,
};
use arrow::compute::take;
use arrow::datatypes::{SchemaRef, TimestampMicrosecondType};
use tidegraph_core::Monitor;
use tidegraph_io::value::text_at;
use tidegraph_io::{Result, counted};

use super::authors::{Author, Authors, is_named};
use super::dump::{DumpRows, Kind};

/// Why a row is no edge.
#[derive(Debug, Clone, Copy)]
enum DropReason {
    OtherThread,
    NoAuthor,
    NoParentAuthor,
    NoParent,
    Repeat,
}

/// The losses that are reported, as what follows their count.
const LOSSES: [(DropReason, &str); 4] = [
    (
        DropReason::NoAuthor,
        "whose author is deleted, removed or empty",
    ),
    (
        DropReason::NoParentAuthor,
        "whose parent's author is deleted, removed or empty",
    ),
    (DropReason::NoParent, "whose parent is not in the files"),
    (DropReason::Repeat, "whose id came before"),
];

pub(super) struct Join {
    schema: SchemaRef,
    has_mentions: bool,
    authors: Authors,
    /// The posts that name one of the words.
    threads: u64,
    /// By [`DropReason`].
    losses: [u64; 5],
}

/// The times of a batch of [`Join::edges`].
pub(super) fn times(edges: &RecordBatch) -> &[i64] {
    edges
        .column(2)
        .as_primitive::<TimestampMicrosecondType>()
        .values()
}

impl Join {
    pub fn new(schema: SchemaRef, has_mentions: bool) -> Self {
        Self {
            schema,
            has_mentions,
            authors: Authors::default(),
            threads: 0,
            losses: [0; 5],
        }
    }

    /// Notes the authors of rows in the threads that are kept, and tells which those are. All posts
    /// come before any comment.
    pub fn learn(&mut self, rows: &DumpRows) -> BooleanArray {
        self.authors.prefetch(rows.kind, rows.id.iter().flatten());
        let learn = |row| {
            let is_kept = match (&rows.mentions, text_at(&rows.link, row)) {
                (Some(mentions), _) => mentions.value(row),
                _ if !self.has_mentions => true,
                (None, link) => link.is_some_and(|link| {
                    self.authors
                        .get(Kind::Post, Kind::Post.bare(link))
                        .is_some()
                }),
            };
            if is_kept {
                let (id, author) = (
                    rows.kind.bare(rows.id.value(row)),
                    text_at(&rows.author, row),
                );
                self.authors
                    .insert(rows.kind, id, author.unwrap_or_default());
                self.threads += u64::from(rows.kind == Kind::Post);
            }
            is_kept
        };
        BooleanArray::from(Vec::from_iter((0..rows.id.len()).map(learn)))
    }

    /// Counts rows of other threads that [`edges`](Self::edges) will not be given.
    pub fn pass_over(&mut self, rows: u64) {
        self.losses[DropReason::OtherThread as usize] += rows;
    }

    pub fn edges(&mut self, rows: &DumpRows) -> Result<RecordBatch> {
        let (mut kept, mut receivers) = (Vec::new(), Vec::new());
        self.authors.prefetch(rows.kind, rows.id.iter().flatten());
        for row in 0..rows.id.len() {
            match self.receiver(rows, row) {
                Ok(receiver) => {
                    kept.push(row as u32);
                    receivers.push(receiver);
                }
                Err(loss) => self.losses[loss as usize] += 1,
            }
        }
        let kept = UInt32Array::from(kept);
        let numbers = || kept.values().iter().map(|row| *row as usize);
        // Copies, so that the few rows kept do not hold on to the whole chunk that they were in.
        let copy = |column| texts(numbers().map(|row| text_at(column, row)));
        let columns = vec![
            copy(&rows.author),
            texts(
                receivers
                    .iter()
                    .map(|author| Some(self.authors.name(*author))),
            ),
            take(&rows.ts, &kept, None)?,
            texts(numbers().map(|_| Some(rows.kind.name()))),
            texts(numbers().map(|row| Some(rows.kind.bare(rows.id.value(row))))),
            copy(&rows.subreddit),
            take(&rows.score, &kept, None)?,
            texts(numbers().map(|row| whole_text(rows, row))),
        ];
        Ok(RecordBatch::try_new(self.schema.clone(), columns)?)
    }

    fn receiver(&mut self, rows: &DumpRows, row: usize) -> std::result::Result<Author, DropReason> {
        let entry = self
            .authors
            .get(rows.kind, rows.kind.bare(rows.id.value(row)));
        let entry = entry.ok_or(DropReason::OtherThread)?;
        let is_signed = text_at(&rows.author, row).is_some_and(is_named);
        let author = entry
            .author()
            .filter(|_| is_signed)
            .ok_or(DropReason::NoAuthor)?;
        if !entry.take_turn() {
            return Err(DropReason::Repeat);
        }
        if rows.kind == Kind::Post {
            return Ok(author);
        }
        let parent = text_at(&rows.parent, row).ok_or(DropReason::NoParent)?;
        // Some dumps leave out the prefixes, and then only the thread's own id is a post's.
        let link = text_at(&rows.link, row).map(|link| Kind::Post.bare(link));
        let is_post = parent.starts_with(Kind::Post.prefix()) || link == Some(parent);
        let kind = if is_post { Kind::Post } else { Kind::Comment };
        let parent = self
            .authors
            .get(kind, kind.bare(parent))
            .ok_or(DropReason::NoParent)?;
        parent.author().ok_or(DropReason::NoParentAuthor)
    }

    pub fn report(&self, monitor: &Monitor) {
        if self.has_mentions {
            let others = counted(self.losses[DropReason::OtherThread as usize], "row");
            let threads = counted(self.threads, "thread");
            monitor.notice(format!(
                "mentions kept {threads}, and left out {others} of other threads"
            ));
        }
        let counts = LOSSES.map(|(loss, reason)| (self.losses[loss as usize], reason));
        let total = counts.iter().map(|(count, _)| count).sum();
        let reasons = counts.iter().filter(|(count, _)| *count > 0);
        let reasons = Vec::from_iter(reasons.map(|(count, reason)| format!("{count} {reason}")));
        if total > 0 {
            monitor.notice(format!(
                "dropped {}: {}",
                counted(total, "row"),
                reasons.join("; ")
            ));
        }
    }
}

fn texts<T: AsRef<str>>(values: impl Iterator<Item = Option<T>>) -> ArrayRef {
    Arc::new(StringViewArray::from_iter(values))
}

/// A comment's body; a post's title, and its body after an empty line.
fn whole_text(rows: &DumpRows, row: usize) -> Option<Cow<'_, str>> {
    let title = text_at(&rows.title, row).filter(|_| rows.kind == Kind::Post);
    match (title, text_at(&rows.body, row)) {
        (Some(title), Some(body)) if !body.is_empty() => Some(format!("{title}\n\n{body}").into()),
        (title, body) => title.or(body).map(Cow::from),
    }
}
