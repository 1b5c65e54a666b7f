//! Cuts text into chunks of whole records, which can then be parsed in parallel.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use super::byte_source::{ByteSource, ReadPosition, Reader};
use super::csv::Syntax;
use super::lines::{count_lines, is_comment_mark, last_line_end, lines};
use crate::bad_rows::RowLocation;
use crate::limits::MAX_ROW_BYTES;
use crate::{Error, Result};

/// A chunk of this size and its columns stay in a core's cache.
const CHUNK_BYTES: usize = 256 << 10;
/// Where few values are read, decompression is most of the work. The workers take turns at it, and
/// each turn moves the decompressor's window to another core's cache.
const LARGE_CHUNK_BYTES: usize = 4 << 20;
/// The last row of a file is checked against those before it, so it gets no chunk of its own.
const MIN_LAST_CHUNK_BYTES: usize = 4 << 10;
/// The number of lines, without comments, that are read to detect a file's dialect.
const HEAD_LINES: usize = 100;
/// The most lines that look like comments among them. In a graph of hashtags, every line does.
const HEAD_COMMENTS: usize = 2000;

#[derive(Default)]
pub(super) struct TextChunk {
    pub text: Vec<u8>,
    /// The number of its first line.
    pub line: u64,
    /// Whether no line break ends the last row. In a file that may grow, that row is the whole text.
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
    let mut head = read().map_err(Error::at(&stream.path))?;
    if stream.is_transcoded() {
        invalidate_replacements(&mut head);
    }
    Ok(head)
}

/// The decoder writes U+FFFD for bytes that are invalid in its encoding. This makes that invalid
/// UTF-8, so that its row is a bad one.
fn invalidate_replacements(text: &mut [u8]) {
    let starts = Vec::from_iter(memchr::memmem::find_iter(text, "\u{fffd}"));
    starts.into_iter().for_each(|start| text[start] = 0xff);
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
    syntax: Option<Syntax>,
    /// The start of the next chunk.
    rest: Vec<u8>,
    line: u64,
    chunk_bytes: usize,
    may_grow: bool,
    is_transcoded: bool,
    /// Set once the end has been seen, so that what is written later is not read in part.
    has_ended: bool,
}

impl TextChunks {
    /// Starts at the byte `start` of the text, which is on `line`.
    pub fn new(
        stream: &ByteSource,
        syntax: Option<Syntax>,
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
            syntax,
            rest,
            line,
            chunk_bytes: CHUNK_BYTES,
            may_grow: stream.may_grow,
            is_transcoded: stream.is_transcoded(),
            has_ended: false,
        })
    }

    /// For text of which only a small part becomes columns.
    pub fn in_large_chunks(self) -> Self {
        Self {
            chunk_bytes: LARGE_CHUNK_BYTES,
            ..self
        }
    }

    /// The next text, and whether the end of a record was found for it.
    fn next_text(&mut self) -> Result<(Vec<u8>, bool)> {
        let mut text = std::mem::take(&mut self.rest);
        while !self.has_ended {
            let more = self.chunk_bytes.max(text.len());
            self.has_ended =
                !extend(&mut text, &mut self.reader, more).map_err(Error::at(&self.path))?;
            if self.has_ended && !self.may_grow {
                break;
            }
            // A last CR ends its line, whether or not an LF is yet to come.
            if self.has_ended && text.ends_with(b"\r") {
                text.push(b'\n');
            }
            let last_end = |text: &[u8]| match &self.syntax {
                Some(syntax) => syntax.last_record_end(text),
                None => last_line_end(text, 0..text.len()),
            };
            let reserved = if self.has_ended {
                0
            } else {
                MIN_LAST_CHUNK_BYTES
            };
            let end = last_end(&text[..text.len() - reserved]).or_else(|| last_end(&text));
            if let Some(end) = end {
                self.rest = text.split_off(end);
                return Ok((text, true));
            }
            if text.len() > MAX_ROW_BYTES {
                let location = RowLocation::line(&self.path, self.line);
                return Err(Error::BadRow(format!(
                    "{location}: the row is longer than {} MiB, or opens a quote that never closes; \
                     if quotes are plain text here, set quotes = false",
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
        let (mut text, is_ended) = match self.next_text() {
            Ok((text, _)) if text.is_empty() => return None,
            Ok(found) => found,
            Err(error) => return Some(Err(error)),
        };
        if self.is_transcoded {
            invalidate_replacements(&mut text);
        }
        let line = self.line;
        self.line += count_lines(&text);
        let is_unterminated =
            !is_ended && (self.may_grow || !matches!(text.last(), Some(b'\n' | b'\r')));
        let chunk = TextChunk {
            text,
            line,
            is_unterminated,
        };
        Some(Ok((chunk, self.position.bytes_read())))
    }
}
