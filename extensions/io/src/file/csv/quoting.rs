//! Finds records whose quotes can be read in two ways, so that the option `quotes` must choose.

use memchr::memmem;

use super::tokenizer::{Cell, Quoting, Record, Records, Syntax};
use crate::file::lines::count_lines;
use crate::format::Quotes;
use crate::value::is_value;

const BACKSLASH: &str = "has a backslash before a quote or a delimiter; if that is an escape, set \
                         quotes = 'backslash', and if not, quotes = true";
const AFTER_BACKSLASH: &str = "is no whole row, and follows a backslash and a quote; if that is an \
                               escape, set quotes = 'backslash', and if not, quotes = true";
const INNER_QUOTES: &str = "has a quoted cell whose inner quotes are not doubled; to keep all of \
                            them as text, set quotes = false";
const STRAY_QUOTE: &str = "has a quoted cell that holds whole rows; if they are rows, set \
                           quotes = false, and if they are its text, quotes = true";

/// Whether `text` has a backslash before a quote.
pub fn has_escaped_quote(text: &[u8]) -> bool {
    memmem::find(text, br#"\""#).is_some()
}

/// Why `record` is ambiguous in a table of `width` columns, if it is.
pub fn ambiguity(
    text: &[u8],
    record: &Record,
    cells: &[Cell],
    syntax: Syntax,
    width: usize,
) -> Option<&'static str> {
    let written = &text[record.bytes.clone()];
    let bare = cells.iter().filter(|cell| !cell.is_quoted);
    let bare = bare.map(|cell| &text[cell.start..cell.end]);
    let is_malformed = record.quoting >= Quoting::Broken || cells.len() != width;
    if bare.clone().any(has_escaped_quote)
        || is_malformed && has_escaped_quote(written)
        || cells.len() > width && bare.clone().any(|cell| cell.ends_with(b"\\"))
    {
        return Some(BACKSLASH);
    }
    let follows_escape = text[..record.bytes.start]
        .trim_ascii_end()
        .ends_with(br#"\""#);
    if is_malformed && follows_escape && !written.trim_ascii().is_empty() {
        return Some(AFTER_BACKSLASH);
    }
    if bare.clone().any(|cell| matches!(cell, [b'"', .., b'"'])) {
        return Some(INNER_QUOTES);
    }
    let may_hold_rows = matches!(record.quoting, Quoting::Multiline | Quoting::Literal);
    (may_hold_rows && holds_rows(&text[..record.bytes.end], cells, syntax, width))
        .then_some(STRAY_QUOTE)
}

/// Whether the first line of the record that ends `text`, and a later one, are both whole rows if the
/// quote that joins them is an ordinary character. Prose has delimiters too, so the two must have a
/// similar number or date in one column.
fn holds_rows(text: &[u8], cells: &[Cell], syntax: Syntax, width: usize) -> bool {
    let spans_lines = |cell: &Cell| cell.is_quoted && count_lines(&text[cell.start..cell.end]) > 0;
    let Some(joined) = cells.iter().position(spans_lines) else {
        return false;
    };
    let unquoted = Syntax::new(syntax.delimiter, Some(Quotes::None));
    let mut lines = Records::new(text, unquoted, 0).starting_at(cells[joined].start - 1);
    let mut later = Vec::new();
    lines.next(&mut later);
    let first = [&cells[..joined], &later].concat();
    if first.len() < width {
        return false;
    }
    let value_length = |cell: &Cell| {
        let text = str::from_utf8(&text[cell.start..cell.end]).ok()?;
        is_value(text).then_some(text.len().max(4))
    };
    let lengths = Vec::from_iter(first[..width].iter().map(value_length));
    // The longest value is the least likely to be matched by chance.
    let longest = (0..width).rev().max_by_key(|column| lengths[*column]);
    let Some((column, length)) = longest.and_then(|column| Some((column, lengths[column]?))) else {
        return false;
    };
    while lines.next(&mut later).is_some() {
        let other = later
            .get(column)
            .filter(|_| later.len() >= width)
            .and_then(value_length);
        if other.is_some_and(|other| 2 * other.min(length) >= other.max(length)) {
            return true;
        }
    }
    false
}
