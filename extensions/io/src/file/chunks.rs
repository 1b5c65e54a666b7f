//! Cuts text into chunks of whole records, which can then be parsed in parallel.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use super::byte_source::{ByteSource, ReadPosition, Reader};
use super::csv::tokenizer::{count_lines, is_comment_mark, last_line_end, last_record_end, lines};
use crate::bad_rows::RowLocation;
use crate::format::Delimiter;
use crate::limits::MAX_ROW_BYTES;
use crate::{Error, Result};

/// A chunk of this size and its columns stay in a core's cache.
const CHUNK_BYTES: usize = 256 << 10;
/// The number of lines, without comments, that are read to detect a file's dialect.
const HEAD_LINES: usize = 100;
/// The most lines that look like comments among them. In a graph of hashtags, every line does.
const HEAD_COMMENTS: usize = 2000;

#[derive(Default)]
pub(super) struct TextChunk {
    pub text: Vec<u8>,
    /// The number of its first line.
    pub line: u64,
    /// Whether the text comes after the last line break of a file that may grow.
    pub is_unterminated: bool,
}

/// The first lines of a file, whole.
pub(super) fn head(stream: &ByteSource) -> Result<Vec<u8>> {
    let read = || {
        let (mut reader, mut head) = (stream.text()?.0, Vec::new());
        loop {
            let more = head.len().max(16 << 10);
            if !extend(&mut head, &mut reader, more)? {
                return Ok(head);
            }
            let filled = lines(&head).filter_map(|line| line.trim_ascii().first());
            let (comments, rows): (Vec<&u8>, _) =
                filled.partition(|first| is_comment_mark(**first));
            if rows.len() > HEAD_LINES
                || comments.len() > HEAD_COMMENTS
                || head.len() >= MAX_ROW_BYTES
            {
                head.truncate(last_line_end(&head, 0..head.len()).unwrap_or(head.len()));
                return Ok(head);
            }
        }
    };
    read().map_err(Error::at(&stream.path))
}

/// Reads `more` bytes, and tells whether there were that many.
fn extend(text: &mut Vec<u8>, reader: &mut Reader, more: usize) -> io::Result<bool> {
    text.reserve(more);
    Ok(reader.take(more as u64).read_to_end(text)? == more)
}

/// The chunks of a file, each with how many of the file's bytes had been read by then.
pub(super) struct TextChunks {
    reader: Reader,
    position: ReadPosition,
    path: Arc<Path>,
    /// `None` where every line is a record.
    delimiter: Option<Delimiter>,
    /// The start of the next chunk.
    rest: Vec<u8>,
    line: u64,
    may_grow: bool,
    /// Set once the end has been seen, so that what is written later is not read in part.
    has_ended: bool,
}

impl TextChunks {
    /// Starts at the byte `start` of the text, which is on `line`.
    pub fn new(
        stream: &ByteSource,
        delimiter: Option<Delimiter>,
        start: usize,
        line: u64,
    ) -> Result<Self> {
        let (mut reader, position) = stream.text().map_err(Error::at(&stream.path))?;
        extend(&mut Vec::new(), &mut reader, start).map_err(Error::at(&stream.path))?;
        let (path, rest) = (stream.path.clone(), Vec::new());
        Ok(Self {
            reader,
            position,
            path,
            delimiter,
            rest,
            line,
            may_grow: stream.may_grow,
            has_ended: false,
        })
    }

    /// The next text, and whether the end of a record was found for it.
    fn next_text(&mut self) -> Result<(Vec<u8>, bool)> {
        let mut text = std::mem::take(&mut self.rest);
        while !self.has_ended {
            let more = CHUNK_BYTES.max(text.len());
            self.has_ended =
                !extend(&mut text, &mut self.reader, more).map_err(Error::at(&self.path))?;
            if self.has_ended && !self.may_grow {
                break;
            }
            // A last CR ends its line, whether or not an LF is yet to come.
            if self.has_ended && text.ends_with(b"\r") {
                text.push(b'\n');
            }
            let end = match self.delimiter {
                Some(delimiter) => last_record_end(&text, delimiter),
                None => last_line_end(&text, 0..text.len()),
            };
            if let Some(end) = end {
                self.rest = text.split_off(end);
                return Ok((text, true));
            }
            if text.len() > MAX_ROW_BYTES {
                let location = RowLocation::line(&self.path, self.line);
                return Err(Error::BadRow(format!(
                    "{location}: the row is longer than {} MiB, or opens a quote that never closes",
                    MAX_ROW_BYTES >> 20
                )));
            }
        }
        Ok((text, false))
    }
}

impl Iterator for TextChunks {
    type Item = Result<(TextChunk, u64)>;

    fn next(&mut self) -> Option<Self::Item> {
        let (text, is_ended) = match self.next_text() {
            Ok((text, _)) if text.is_empty() => return None,
            Ok(found) => found,
            Err(error) => return Some(Err(error)),
        };
        let line = self.line;
        self.line += count_lines(&text);
        let is_unterminated = self.may_grow && !is_ended;
        let chunk = TextChunk {
            text,
            line,
            is_unterminated,
        };
        Some(Ok((chunk, self.position.bytes_read())))
    }
}
