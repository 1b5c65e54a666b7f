//! Writes delimited text.

use std::io::Write;

use arrow::array::{MAX_INLINE_VIEW_LEN, RecordBatch};
use arrow::datatypes::Schema;

use super::cell::{self, CellKind, ColumnFormatter};
use crate::Result;
use crate::format::{Delimiter, is_formula};

/// Writes `batch` as CSV, with every value exactly as it is. NULL is an empty cell, and empty text
/// is `""`.
pub fn write_csv(out: &mut dyn Write, batch: &RecordBatch, header: bool) -> Result<()> {
    let dialect = CsvWriter {
        delimiter: Delimiter::COMMA,
        marks_text: false,
        escapes_formulas: false,
    };
    let mut text = Vec::new();
    if header {
        dialect.header(&mut text, batch.schema_ref());
    }
    dialect.rows(&mut text, batch)?;
    Ok(out.write_all(&text)?)
}

#[derive(Debug, Clone, Copy)]
pub(super) struct CsvWriter {
    pub delimiter: Delimiter,
    /// Whether to quote text that a reader might take for a number, a comment or several cells.
    pub marks_text: bool,
    pub escapes_formulas: bool,
}

impl CsvWriter {
    /// Returns the number of formulas escaped, as does [`rows`](Self::rows).
    pub fn header(self, out: &mut Vec<u8>, schema: &Schema) -> u64 {
        let (special, mut escaped) = (self.special_bytes(), 0);
        for (number, field) in schema.fields().iter().enumerate() {
            self.separate(out, number);
            escaped += u64::from(self.text(out, field.name().as_bytes(), &special));
        }
        out.push(b'\n');
        escaped
    }

    pub fn rows(self, out: &mut Vec<u8>, batch: &RecordBatch) -> Result<u64> {
        let columns = cell::columns(batch)?;
        let mut columns: Vec<_> = columns
            .iter()
            .map(ColumnFormatter::new)
            .collect::<Result<_>>()?;
        let (special, mut escaped) = (self.special_bytes(), 0);
        // Runs of spaces are one delimiter and a blank line is no row, so an empty cell would vanish.
        let quotes_nulls =
            self.delimiter == Delimiter::SPACES || self.marks_text && columns.len() == 1;
        let is_usual = b",;\t| ".contains(&self.delimiter.first_byte());
        for row in 0..batch.num_rows() {
            for (number, cells) in columns.iter_mut().enumerate() {
                self.separate(out, number);
                let is_word = cells
                    .view(row)
                    .is_some_and(|view| word(out, view, &special));
                if is_word || is_usual && cells.write_plain(row, out)? {
                    continue;
                }
                match (cells.kind, cells.text(row)?) {
                    (_, None) if quotes_nulls => quote(out, b"", b""),
                    (_, None) => {}
                    (CellKind::Text, Some(text)) => {
                        escaped += u64::from(self.text(out, text, &special))
                    }
                    (_, Some(text))
                        if text
                            .iter()
                            .any(|byte| *byte == self.delimiter.first_byte() || *byte == b'"') =>
                    {
                        quote(out, b"", text)
                    }
                    (_, Some(text)) => out.extend_from_slice(text),
                }
            }
            out.push(b'\n');
        }
        Ok(escaped)
    }

    /// Writes what precedes the cell with this index in its row.
    #[inline(always)]
    fn separate(&self, out: &mut Vec<u8>, index: usize) {
        match self.delimiter.as_bytes() {
            _ if index == 0 => {}
            [byte] => out.push(*byte),
            bytes => out.extend_from_slice(bytes),
        }
    }

    /// The bytes that put a text in quotes. A spreadsheet may split at any usual delimiter.
    fn special_bytes(self) -> [bool; 256] {
        let others: &[u8] = if self.marks_text { b",;\t" } else { b"" };
        let mut special = [false; 256];
        for byte in [b'"', b'\n', b'\r', self.delimiter.first_byte()]
            .iter()
            .chain(others)
        {
            special[*byte as usize] = true;
        }
        special
    }

    /// Writes a user's text, and tells whether it was escaped as a formula.
    #[inline]
    fn text(self, out: &mut Vec<u8>, text: &[u8], special: &[bool; 256]) -> bool {
        let is_escaped = self.escapes_formulas && is_formula(text);
        let is_padded = matches!(text, [] | [b' ' | b'\t', ..] | [.., b' ' | b'\t']);
        let is_mistakable = matches!(
            text,
            [b'0'..=b'9' | b'+' | b'-' | b'.' | b'[' | b'#' | b'%', ..]
        ) || text.eq_ignore_ascii_case(b"true")
            || text.eq_ignore_ascii_case(b"false");
        let has_special = text.iter().any(|byte| special[*byte as usize]);
        if is_escaped {
            quote(out, b"'", text);
        } else if is_padded || has_special || self.marks_text && is_mistakable {
            quote(out, b"", text);
        } else {
            out.extend_from_slice(text);
        }
        is_escaped
    }
}

/// Writes the text of an Arrow view if it is a short word that needs no care, as most ids are.
/// Nothing here branches on its length.
#[inline(always)]
fn word(out: &mut Vec<u8>, view: u128, special: &[bool; 256]) -> bool {
    const SHORT: usize = MAX_INLINE_VIEW_LEN as usize;
    let (length, bytes) = (view as u32 as usize, (view >> 32).to_le_bytes());
    let needs_quotes = |byte: &u8| special[*byte as usize] | (*byte == b' ') | (*byte == b'\t');
    let may_be_boolean = matches!((bytes[0] | 0x20, length), (b't', 4) | (b'f', 5));
    let is_word = length <= SHORT
        && bytes[0].is_ascii_alphabetic()
        && !may_be_boolean
        && !bytes[..SHORT]
            .iter()
            .fold(false, |any, byte| any | needs_quotes(byte));
    if is_word {
        let end = out.len() + length;
        out.extend_from_slice(&bytes);
        out.truncate(end);
    }
    is_word
}

fn quote(out: &mut Vec<u8>, prefix: &[u8], text: &[u8]) {
    out.push(b'"');
    out.extend_from_slice(prefix);
    for chunk in text.split_inclusive(|byte| *byte == b'"') {
        out.extend_from_slice(chunk);
        out.extend(chunk.ends_with(b"\"").then_some(b'"'));
    }
    out.push(b'"');
}
