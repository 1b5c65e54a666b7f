//! Reads JSON Lines, and one JSON array of objects.

mod array_to_lines;
mod builder;
mod colons;
mod projection;

use std::io::Read;

use memchr::memchr3;

pub use self::array_to_lines::{ArrayToLines, RowsAt};
use self::builder::{JsonBatchBuilder, with_quoted_floats};
use self::projection::Projection;
use super::byte_source::ByteSource;
use super::lines::{after_line_end, count_lines, is_comment_mark};
use crate::bad_rows::{BadRow, BadRowPolicy, OnError, RejectedRows, RowLocation};
use crate::limits::MAX_COLUMNS;
use crate::raw_batch::{RawBatch, RawColumn};
use crate::{Error, Result};

/// Whether `head` starts as JSON objects do, one on a line or in an array.
pub fn starts(head: &[u8]) -> bool {
    let mut marks = trim(head).iter().filter(|byte| !byte.is_ascii_whitespace());
    let marks = [marks.next(), marks.next()];
    matches!(marks, [Some(b'{'), Some(b'"')] | [Some(b'['), Some(b'{')])
}

/// Whether `head` starts an object that has an array under `key`.
pub fn has_array(head: &[u8], key: &'static str) -> bool {
    let mut items = ArrayToLines::new(head, RowsAt::Key(key), true);
    items.read(&mut [0; 1 << 10]).is_ok() && items.has_array
}

/// The keys in the first lines of a file.
pub fn names(head: &[u8], source: &ByteSource) -> Result<Vec<String>> {
    let raw = parse(head.to_vec(), 1, None, source)?;
    if raw.rows == 0 && !(source.may_grow && count_lines(head) == 0) {
        BadRowPolicy::new(OnError::Stop).add(0, raw.rejected)?;
    }
    Ok(Vec::from_iter(raw.columns.into_iter().map(|it| it.name)))
}

/// The rows of `text`, with only the `wanted` columns if those are given.
pub fn parse(
    text: Vec<u8>,
    first_line: u64,
    wanted: Option<&[&str]>,
    source: &ByteSource,
) -> Result<RawBatch> {
    let mut rows = JsonRows {
        source,
        unit: if source.rows_at.is_some() {
            "row"
        } else {
            "line"
        },
        numbers: Vec::new(),
        rejected: RejectedRows::default(),
    };
    if let Some(wanted) = wanted {
        let mut projection = Projection::new(wanted);
        for (number, object) in objects(&text, first_line) {
            rows.push(number, object, |_| projection.push(&text, object));
        }
        let number_masks = std::mem::take(&mut projection.number_masks);
        let mut raw = rows.finish(projection.finish(text));
        raw.number_masks = number_masks;
        return Ok(raw);
    }
    let (text, mut builder) = (with_quoted_floats(&text), JsonBatchBuilder::new(None));
    for (number, object) in objects(&text, first_line) {
        rows.push(number, object, |row| builder.push(object, row));
        if builder.column_count() > MAX_COLUMNS {
            let reason = format!("there are more than {MAX_COLUMNS} keys");
            return Err(Error::in_file(&source.path, reason));
        }
    }
    let columns = builder.finish(rows.numbers.len());
    Ok(rows.finish(columns))
}

/// The lines that hold something, with their numbers. Some dumps have runs of zero bytes between
/// their objects, which separate them as a line break does.
fn objects(text: &[u8], first_line: u64) -> impl Iterator<Item = (u64, &[u8])> {
    let (mut start, mut line) = (0, first_line);
    let parts = std::iter::from_fn(move || {
        let rest = text.get(start..).filter(|rest| !rest.is_empty())?;
        let end = memchr3(b'\n', b'\r', 0, rest).unwrap_or(rest.len());
        let part = (line, trim(&rest[..end]));
        line += u64::from(rest.get(end) != Some(&0));
        start += after_line_end(rest, end);
        Some(part)
    });
    parts.filter(|(_, object)| !object.is_empty())
}

/// `text` without the spaces, control characters and byte-order marks around it.
fn trim(mut text: &[u8]) -> &[u8] {
    while let [..=b' ', rest @ ..] | [0xef, 0xbb, 0xbf, rest @ ..] | [rest @ .., ..=b' '] = text {
        text = rest;
    }
    text
}

/// Which lines of a chunk became rows, and which did not.
struct JsonRows<'a> {
    source: &'a ByteSource,
    unit: &'static str,
    numbers: Vec<u64>,
    rejected: RejectedRows,
}

impl JsonRows<'_> {
    /// `parse` adds `object` to the columns, as the row with the index that it is given.
    fn push(
        &mut self,
        number: u64,
        object: &[u8],
        parse: impl FnOnce(usize) -> std::result::Result<(), String>,
    ) {
        let location = || RowLocation::new(Some(self.source.path.clone()), self.unit, number);
        if object.starts_with(b"//") || is_comment_mark(object[0]) {
            return self.rejected.comments.push(location());
        }
        match parse(self.numbers.len()) {
            Ok(()) => self.numbers.push(number),
            Err(reason) => self.rejected.push(BadRow::new(location(), object, reason)),
        }
    }

    fn finish(self, columns: impl Iterator<Item = RawColumn>) -> RawBatch {
        let mut raw = RawBatch::of_lines(columns, &self.source.path, self.numbers, self.rejected);
        raw.unit = self.unit;
        raw
    }
}
