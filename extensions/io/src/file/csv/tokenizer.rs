//! Splits delimited text into records and cells.
//!
//! A line ends with LF, CRLF or CR. Spaces around a cell are no part of it. A quote opens a cell
//! only at the cell's start, and only if a quote closes it at its end, so `5" disk` and `"Hi" she
//! said` are plain text. A quote that is never closed spoils its own line and no other.

use std::ops::Range;

use memchr::{memchr, memchr2};

use crate::file::lines::{after_line_end, count_lines, is_comment_mark, last_line_end, line_end};
use crate::format::{Delimiter, Quotes};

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
    pub quoting: Quoting,
}

/// The most unusual use of quotes in a record, in rising order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quoting {
    Ordinary,
    /// A quoted cell holds a line break.
    Multiline,
    /// A cell starts with a quote whose match is in the middle of the cell.
    Literal,
    /// The next quote after an opening one is on a later line, and closes nothing.
    Broken,
    /// The text ends inside a quote.
    Open,
}

/// What separates and encloses cells.
#[derive(Clone, Copy)]
pub struct Syntax {
    pub delimiter: Delimiter,
    pub quote: Option<u8>,
    pub has_escapes: bool,
    is_spaces: bool,
    /// Whether the delimiter is one byte, and there are no escapes.
    is_simple: bool,
}

impl Syntax {
    pub fn new(delimiter: Delimiter, quotes: Option<Quotes>) -> Self {
        let has_escapes = quotes == Some(Quotes::Backslash);
        Self {
            delimiter,
            quote: match quotes {
                Some(Quotes::None) => None,
                Some(Quotes::Single) => Some(b'\''),
                _ => Some(b'"'),
            },
            has_escapes,
            is_spaces: delimiter == Delimiter::SPACES,
            is_simple: delimiter.as_bytes().len() == 1 && !has_escapes,
        }
    }

    /// Whether a delimiter, a line end or the end of `text` is at `at`.
    #[inline(always)]
    fn ends_cell(&self, text: &[u8], at: usize) -> bool {
        match text.get(at) {
            Some(byte) if *byte == self.delimiter.first_byte() => {
                self.is_simple || text[at..].starts_with(self.delimiter.as_bytes())
            }
            None | Some(b'\n' | b'\r') => true,
            Some(byte) => *byte == b'\t' && self.is_spaces,
        }
    }

    #[inline(always)]
    fn skip_padding(&self, text: &[u8], mut at: usize) -> usize {
        while matches!(text.get(at), Some(b' ' | b'\t'))
            && (self.is_spaces || !self.ends_cell(text, at))
        {
            at += 1;
        }
        at
    }

    /// Cells are too short to pay for a call to `memchr`, so this looks at eight bytes as one word.
    #[inline(always)]
    fn cell_end(&self, text: &[u8], mut at: usize) -> usize {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        // The lowest high bit that this sets is that of the first byte under `bound`.
        let under = |word: u64, bound: u8| word.wrapping_sub(ONES * u64::from(bound)) & !word;
        while let Some(word) = text[at..].first_chunk().filter(|_| !self.has_escapes) {
            let word = u64::from_le_bytes(*word);
            let delimiters = under(word ^ (ONES * u64::from(self.delimiter.first_byte())), 1);
            let candidates = (delimiters | under(word, b'\r' + 1)) & (ONES << 7);
            at += candidates.trailing_zeros() as usize / 8;
            if candidates != 0 {
                if self.ends_cell(text, at) {
                    return at;
                }
                at += 1;
            }
        }
        while !self.ends_cell(text, at) {
            at += 1 + usize::from(self.has_escapes && text[at] == b'\\' && at + 1 < text.len());
        }
        at
    }

    /// For the quote at `open`: where it closes, and where the delimiter or line end after that is.
    fn closing(&self, text: &[u8], open: usize) -> Result<(usize, usize), Quoting> {
        let (quote, mut at) = (text[open], open + 1);
        let escape = if self.has_escapes { b'\\' } else { quote };
        while let Some(offset) = text.get(at..).and_then(|rest| memchr2(quote, escape, rest)) {
            let end = at + offset;
            if text[end] != quote || text.get(end + 1) == Some(&quote) {
                at = end + 2;
                continue;
            }
            let next = match self.is_spaces {
                true => end + 1,
                false => self.skip_padding(text, end + 1),
            };
            return match self.ends_cell(text, next) {
                true => Ok((end, next)),
                false if line_end(&text[..end], open) < end => Err(Quoting::Broken),
                false => Err(Quoting::Literal),
            };
        }
        Err(Quoting::Open)
    }

    /// Whether the text of `cell` differs from what is written there.
    pub fn needs_unescaping(&self, text: &[u8], cell: &Cell) -> bool {
        let content = &text[cell.start..cell.end];
        let quote = self.quote.filter(|_| cell.is_quoted);
        quote.is_some_and(|quote| content.contains(&quote))
            || self.has_escapes && content.contains(&b'\\')
    }

    /// Appends the text of `cell` to `out`. Only ASCII bytes are dropped or replaced.
    pub fn unescape(&self, text: &[u8], cell: &Cell, out: &mut Vec<u8>) {
        let quote = self.quote.filter(|_| cell.is_quoted);
        let mut rest = &text[cell.start..cell.end];
        while let [first, after @ ..] = rest {
            let escaped = match (*first, after.first().copied()) {
                (b'\\', Some(next)) if self.has_escapes => match next {
                    b'n' => Some(b'\n'),
                    b'r' => Some(b'\r'),
                    b't' => Some(b'\t'),
                    _ => Some(next).filter(|next| !next.is_ascii_alphanumeric()),
                },
                (first, next) => quote.filter(|quote| *quote == first && next == Some(first)),
            };
            out.push(escaped.unwrap_or(*first));
            rest = &after[usize::from(escaped.is_some())..];
        }
    }

    /// The end of the last record in `text` that is complete whatever follows. `text` starts with
    /// a record.
    pub fn last_record_end(&self, text: &[u8]) -> Option<usize> {
        if !self.is_simple {
            let (mut records, mut cells) = (Records::new(text, *self, 0), Vec::new());
            let records = std::iter::from_fn(|| records.next(&mut cells));
            let closed = records.take_while(|record| record.quoting != Quoting::Open);
            let ends_line = |end: &usize| *end < text.len() || text.ends_with(b"\n");
            return closed
                .map(|record| record.bytes.end)
                .filter(ends_line)
                .last();
        }
        let (mut at, mut last) = (0, None);
        loop {
            let quote = self.quote.and_then(|quote| memchr(quote, &text[at..]));
            let quote = quote.map(|offset| at + offset);
            last = last_line_end(text, at..quote.unwrap_or(text.len())).or(last);
            let Some(open) = quote else {
                return last;
            };
            let is_padding =
                |at: usize| matches!(text[at], b' ' | b'\t') && !self.ends_cell(text, at);
            let before = (0..open).rfind(|at| !is_padding(*at));
            at = open + 1;
            if before.is_none_or(|before| self.ends_cell(text, before)) {
                match self.closing(text, open) {
                    Ok((_, next)) => at = next,
                    Err(Quoting::Open) => return last,
                    Err(Quoting::Broken) => at = line_end(text, open),
                    Err(_) => {}
                }
            }
        }
    }
}

pub struct Records<'a> {
    text: &'a [u8],
    syntax: Syntax,
    at: usize,
    /// The line of the next record.
    pub line: u64,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], syntax: Syntax, line: u64) -> Self {
        Self {
            text,
            syntax,
            at: 0,
            line,
        }
    }

    /// The records from the byte `at` on.
    pub fn starting_at(self, at: usize) -> Self {
        Self { at, ..self }
    }

    /// The next record, whose cells replace those in `cells`.
    #[inline(always)]
    pub fn next(&mut self, cells: &mut Vec<Cell>) -> Option<Record> {
        let (text, start, line) = (self.text, self.at, self.line);
        text.get(start)?;
        cells.clear();
        let (mut at, mut quoting) = (start, Quoting::Ordinary);
        let delimiter_length = self.syntax.delimiter.as_bytes().len();
        loop {
            at = self.syntax.skip_padding(text, at);
            at = match text.get(at) {
                Some(byte) if Some(*byte) == self.syntax.quote => {
                    self.quoted_cell(at, cells, &mut quoting)
                }
                None | Some(b'\n' | b'\r') if self.syntax.is_spaces => break,
                _ => self.plain_cell(at, cells),
            };
            if matches!(text.get(at), None | Some(b'\n' | b'\r')) {
                break;
            }
            at += delimiter_length;
        }
        self.at = after_line_end(text, at);
        self.line += 1;
        if quoting != Quoting::Ordinary || self.syntax.has_escapes {
            self.line += count_lines(&text[start..at]);
        }
        Some(Record {
            bytes: start..self.at,
            line,
            quoting,
        })
    }

    /// Adds the cell at `start`, and returns where the delimiter or line end after it is.
    #[inline(always)]
    fn plain_cell(&self, start: usize, cells: &mut Vec<Cell>) -> usize {
        let next = self.syntax.cell_end(self.text, start);
        let (mut end, is_quoted) = (next, false);
        while end > start && matches!(self.text[end - 1], b' ' | b'\t') {
            end -= 1;
        }
        cells.push(Cell {
            start,
            end,
            is_quoted,
        });
        next
    }

    fn quoted_cell(&self, open: usize, cells: &mut Vec<Cell>, quoting: &mut Quoting) -> usize {
        let (next, found) = match self.syntax.closing(self.text, open) {
            Ok((end, next)) => {
                let (start, is_quoted) = (open + 1, true);
                cells.push(Cell {
                    start,
                    end,
                    is_quoted,
                });
                match line_end(&self.text[..end], open) < end {
                    true => (next, Quoting::Multiline),
                    false => (next, Quoting::Ordinary),
                }
            }
            Err(Quoting::Literal) => (self.plain_cell(open, cells), Quoting::Literal),
            Err(unclosed) => (line_end(self.text, open), unclosed),
        };
        *quoting = found.max(*quoting);
        next
    }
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
