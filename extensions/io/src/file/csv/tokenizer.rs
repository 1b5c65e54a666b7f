//! Splits delimited text into records and cells.
//!
//! A line ends with LF, CRLF or CR. Spaces around a cell are no part of it. A quote opens a cell
//! only at the cell's start, and only if a quote closes it at its end, so `5" disk` and `"Hi" she
//! said` are plain text. A quote that is never closed spoils its own line and no other.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2, memrchr2};

use crate::format::Delimiter;

/// Where a cell's text lies, without its quotes.
#[derive(Debug, Clone, Copy)]
pub struct Cell {
    pub start: usize,
    pub end: usize,
    pub is_quoted: bool,
}

impl Cell {
    pub fn is_empty(&self) -> bool {
        self.start == self.end
    }
}

pub struct Record {
    /// Where it lies, with its line end.
    pub bytes: Range<usize>,
    /// The line on which it starts.
    pub line: u64,
    /// Whether a quote in it never closes.
    pub has_unclosed_quote: bool,
}

pub struct Records<'a> {
    text: &'a [u8],
    delimiter: Delimiter,
    ignores_quotes: bool,
    at: usize,
    /// The line of the next record.
    pub line: u64,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], delimiter: Delimiter, ignores_quotes: bool, line: u64) -> Self {
        Self {
            text,
            delimiter,
            ignores_quotes,
            at: 0,
            line,
        }
    }

    /// The next record, whose cells replace those in `cells`.
    #[inline(always)]
    pub fn next(&mut self, cells: &mut Vec<Cell>) -> Option<Record> {
        let (text, start, line) = (self.text, self.at, self.line);
        text.get(start)?;
        cells.clear();
        let (mut at, mut has_unclosed_quote) = (start, false);
        loop {
            at = skip_padding(text, at, self.delimiter);
            let next = match text.get(at) {
                Some(b'"') if !self.ignores_quotes => self.quoted_cell(at, cells),
                None | Some(b'\n' | b'\r') if self.delimiter == Delimiter::SPACES => break,
                _ => Some(self.plain_cell(at, cells)),
            };
            let Some(next) = next else {
                (at, has_unclosed_quote) = (line_end(text, at), true);
                break;
            };
            at = next;
            if matches!(text.get(at), None | Some(b'\n' | b'\r')) {
                break;
            }
            at += 1;
        }
        self.at = after_line_end(text, at);
        self.line += 1;
        Some(Record {
            bytes: start..self.at,
            line,
            has_unclosed_quote,
        })
    }

    /// Adds the cell at `start`, and returns where the delimiter or line end after it is.
    #[inline(always)]
    fn plain_cell(&self, start: usize, cells: &mut Vec<Cell>) -> usize {
        let next = cell_end(self.text, start, self.delimiter);
        let mut end = next;
        while end > start && matches!(self.text[end - 1], b' ' | b'\t') {
            end -= 1;
        }
        cells.push(Cell {
            start,
            end,
            is_quoted: false,
        });
        next
    }

    fn quoted_cell(&mut self, open: usize, cells: &mut Vec<Cell>) -> Option<usize> {
        match closing(self.text, open, self.delimiter) {
            Quote::Closed { end, next } => {
                self.line += count_lines(&self.text[open..end]);
                cells.push(Cell {
                    start: open + 1,
                    end,
                    is_quoted: true,
                });
                Some(next)
            }
            Quote::Literal => Some(self.plain_cell(open, cells)),
            Quote::Broken | Quote::Open => None,
        }
    }
}

/// What an opening quote turns out to be.
enum Quote {
    /// It closes at `end`, and the delimiter or line end that follows is at `next`.
    Closed { end: usize, next: usize },
    /// The matching quote is in the middle of the cell, so both are ordinary characters.
    Literal,
    /// The next quote is on a later line and closes nothing.
    Broken,
    /// The text ends first.
    Open,
}

fn closing(text: &[u8], open: usize, delimiter: Delimiter) -> Quote {
    let mut at = open + 1;
    while let Some(offset) = memchr(b'"', &text[at..]) {
        let end = at + offset;
        if text.get(end + 1) == Some(&b'"') {
            at = end + 2;
            continue;
        }
        let next = match delimiter {
            Delimiter::SPACES => end + 1,
            _ => skip_padding(text, end + 1, delimiter),
        };
        return match text.get(next) {
            Some(byte) if !ends_cell(*byte, delimiter) => {
                match line_end(&text[..end], open) < end {
                    true => Quote::Broken,
                    false => Quote::Literal,
                }
            }
            _ => Quote::Closed { end, next },
        };
    }
    Quote::Open
}

#[inline(always)]
fn ends_cell(byte: u8, delimiter: Delimiter) -> bool {
    byte == delimiter.0
        || matches!(byte, b'\n' | b'\r')
        || byte == b'\t' && delimiter == Delimiter::SPACES
}

#[inline(always)]
fn is_padding(byte: u8, delimiter: Delimiter) -> bool {
    byte == b' ' || byte == b'\t' && delimiter != Delimiter::TAB
}

#[inline(always)]
fn skip_padding(text: &[u8], mut at: usize, delimiter: Delimiter) -> usize {
    while text
        .get(at)
        .is_some_and(|byte| is_padding(*byte, delimiter))
    {
        at += 1;
    }
    at
}

/// Cells are too short to pay for a call to `memchr`, so this looks at eight bytes as one word.
#[inline(always)]
fn cell_end(text: &[u8], mut at: usize, delimiter: Delimiter) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // The lowest high bit that this sets is that of the first byte under `bound`.
    let under = |word: u64, bound: u8| word.wrapping_sub(ONES * u64::from(bound)) & !word;
    while let Some(word) = text[at..].first_chunk() {
        let word = u64::from_le_bytes(*word);
        let delimiters = under(word ^ (ONES * u64::from(delimiter.0)), 1);
        let candidates = (delimiters | under(word, b'\r' + 1)) & (ONES << 7);
        at += candidates.trailing_zeros() as usize / 8;
        if candidates != 0 {
            if ends_cell(text[at], delimiter) {
                return at;
            }
            at += 1;
        }
    }
    at + text[at..]
        .iter()
        .take_while(|byte| !ends_cell(**byte, delimiter))
        .count()
}

/// The end of the last record in `text` that is complete whatever follows. `text` starts with a
/// record.
pub fn last_record_end(text: &[u8], delimiter: Delimiter) -> Option<usize> {
    let (mut at, mut last) = (0, None);
    loop {
        let quote = memchr(b'"', &text[at..]).map(|offset| at + offset);
        last = last_line_end(text, at..quote.unwrap_or(text.len())).or(last);
        let Some(open) = quote else {
            return last;
        };
        let mut before = text[..open].iter().rev();
        let before =
            before.find(|byte| ends_cell(**byte, delimiter) || !is_padding(**byte, delimiter));
        at = open + 1;
        if before.is_none_or(|byte| ends_cell(*byte, delimiter)) {
            match closing(text, open, delimiter) {
                Quote::Closed { next, .. } => at = next,
                Quote::Literal => {}
                Quote::Broken => at = line_end(text, open),
                Quote::Open => return last,
            }
        }
    }
}

/// Just after the last line end in `within`. A CR at the end of `text` may be half of a CRLF.
pub fn last_line_end(text: &[u8], within: Range<usize>) -> Option<usize> {
    let whole = text.strip_suffix(b"\r").unwrap_or(text);
    let part = whole.get(within.start..within.end.min(whole.len()))?;
    memrchr2(b'\n', b'\r', part).map(|offset| within.start + offset + 1)
}

fn line_end(text: &[u8], at: usize) -> usize {
    memchr2(b'\n', b'\r', &text[at..]).map_or(text.len(), |offset| at + offset)
}

#[inline(always)]
fn after_line_end(text: &[u8], end: usize) -> usize {
    match text[end..] {
        [] => end,
        [b'\r', b'\n', ..] => end + 2,
        _ => end + 1,
    }
}

/// The lines of `text`, without their ends.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut at = 0;
    std::iter::from_fn(move || {
        text.get(at)?;
        let (start, end) = (at, line_end(text, at));
        at = after_line_end(text, end);
        Some(&text[start..end])
    })
}

/// The number of line ends in `text`.
pub fn count_lines(text: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', text).filter(|at| text.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}

#[inline(always)]
pub fn is_comment_mark(byte: u8) -> bool {
    matches!(byte, b'#' | b'%')
}

/// Whether a record is a comment in a table of `width` columns, and not a row about `#rust`.
pub fn is_comment(text: &[u8], cells: &[Cell], width: usize, delimiter: Delimiter) -> bool {
    let content = |cell: &Cell| &text[cell.start..cell.end];
    let first = cells.first().filter(|first| !first.is_quoted);
    let Some([mark, rest @ ..]) = first.map(content) else {
        return false;
    };
    // A quote that runs over lines may hold rows, and those must not vanish with a comment.
    let spans_lines = |cell| count_lines(content(cell)) > 0;
    if !is_comment_mark(*mark) || cells.iter().any(spans_lines) {
        return false;
    }
    let stands_alone = rest
        .iter()
        .find(|byte| *byte != mark)
        .is_none_or(|next| *next == b' ');
    let is_value = |cell| str::from_utf8(content(cell)).is_ok_and(crate::value::is_value);
    let is_like_a_row = cells.len() == width && cells[1..].iter().any(is_value);
    match delimiter {
        Delimiter::SPACES => stands_alone || !is_like_a_row,
        _ => !is_like_a_row && (stands_alone || cells.len() == 1 && width > 1),
    }
}
