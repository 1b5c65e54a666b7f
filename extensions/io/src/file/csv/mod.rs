//! Parses a chunk of delimited text into columns of text that point into it.

mod dialect;
mod quoting;
mod sniff;
mod tokenizer;

use std::path::Path;
use std::sync::Arc;

pub use self::dialect::{CsvDialect, sniff_best_delimiter};
pub use self::tokenizer::Syntax;
use self::tokenizer::{Cell, Quoting, Record, Records, is_comment};
use super::byte_source::NOT_TEXT;
use super::chunks::TextChunk;
use super::lines::{count_lines, is_comment_mark};
use super::views::{self, ViewColumn, rewritten_view, view};
use crate::bad_rows::{BadRow, RejectedRows, RowLocation};
use crate::counted;
use crate::format::{Delimiter, is_formula};
use crate::raw_batch::{RawBatch, RawColumn};
use crate::value::TypeSource;

#[allow(unsafe_code)]
pub fn parse(
    chunk: TextChunk,
    dialect: &CsvDialect,
    names: &[String],
    path: &Arc<Path>,
) -> RawBatch {
    let text = chunk.text.as_slice();
    let rows = (count_lines(text) as usize).min(text.len() / dialect.width.max(1)) + 1;
    let mut builder = CsvBatchBuilder {
        text,
        dialect,
        is_plain: str::from_utf8(text).is_ok()
            && !(dialect.checks_quotes && quoting::has_escaped_quote(text)),
        columns: Vec::from_iter((0..dialect.width).map(|_| ViewColumn::with_capacity(rows))),
        is_quoted_as_text: vec![false; dialect.width],
        unescaped: Vec::new(),
    };
    let (mut lines, mut rejected) = (Vec::with_capacity(rows), RejectedRows::default());
    let mut records = Records::new(text, dialect.syntax, chunk.line);
    let mut cells = Vec::new();
    while let Some(record) = records.next(&mut cells) {
        let location = || RowLocation::line(path, record.line);
        match builder.classify(&record, &cells) {
            RecordKind::Row => {
                builder.push(&cells);
                lines.push(record.line);
            }
            RecordKind::Blank => {}
            RecordKind::Comment => rejected.comments.push(location()),
            RecordKind::Ambiguous(reason) => {
                let row = BadRow::new(location(), &text[record.bytes.clone()], reason);
                rejected.push(row.needing_option());
            }
            RecordKind::Bad(reason) => {
                rejected.push(BadRow::new(location(), &text[record.bytes.clone()], reason))
            }
        }
    }
    let CsvBatchBuilder {
        columns,
        unescaped,
        is_quoted_as_text,
        ..
    } = builder;
    let buffers = views::buffers(chunk.text, unescaped);
    let open = match dialect.syntax.delimiter {
        Delimiter::COMMA => TypeSource::TextBetweenCommas,
        _ => TypeSource::Text,
    };
    let mut names = names.iter().cloned();
    let columns = columns.into_iter().zip(is_quoted_as_text);
    let columns = columns.map(|(cells, is_quoted_as_text)| RawColumn {
        name: names.next().unwrap_or_default(),
        type_source: match is_quoted_as_text {
            true => TypeSource::Declared,
            false => open,
        },
        // SAFETY: each view is of a part of a record that `classify` found to be UTF-8. Parts are cut
        // only between characters, and unescaping drops or replaces only ASCII bytes.
        values: Arc::new(unsafe { cells.finish(buffers.clone()) }),
    });
    RawBatch::of_lines(columns, path, lines, rejected)
}

enum RecordKind {
    Row,
    Blank,
    Comment,
    Ambiguous(&'static str),
    Bad(String),
}

struct CsvBatchBuilder<'a> {
    text: &'a [u8],
    dialect: &'a CsvDialect,
    /// Whether all of the text is UTF-8 and has no doubtful backslash.
    is_plain: bool,
    columns: Vec<ViewColumn>,
    /// For each column.
    is_quoted_as_text: Vec<bool>,
    unescaped: Vec<u8>,
}

impl CsvBatchBuilder<'_> {
    #[inline(always)]
    fn classify(&self, record: &Record, cells: &[Cell]) -> RecordKind {
        let starts_plainly =
            |first: &Cell| !first.is_empty() && !is_comment_mark(self.text[first.start]);
        let is_whole = self.is_plain
            && record.quoting == Quoting::Ordinary
            && cells.len() == self.columns.len();
        match is_whole && cells.first().is_some_and(starts_plainly) {
            true => RecordKind::Row,
            false => self.classify_unusual(record, cells),
        }
    }

    #[cold]
    fn classify_unusual(&self, record: &Record, cells: &[Cell]) -> RecordKind {
        let width = self.columns.len();
        // A row of one cell is told from a blank line by its quotes.
        let is_lone_null = width == 1 && cells.len() == 1 && cells[0].is_quoted;
        let syntax = self.dialect.syntax;
        if is_comment(self.text, cells, width, syntax.delimiter) {
            RecordKind::Comment
        } else if self.dialect.checks_quotes
            && let Some(reason) = quoting::ambiguity(self.text, record, cells, syntax, width)
        {
            RecordKind::Ambiguous(reason)
        } else if record.quoting >= Quoting::Broken {
            RecordKind::Bad("opens a quote that never closes; if quotes are plain text here, set quotes = false".into())
        } else if cells.iter().all(Cell::is_empty) && !is_lone_null {
            RecordKind::Blank
        } else if str::from_utf8(&self.text[record.bytes.clone()]).is_err() {
            RecordKind::Bad(NOT_TEXT.into())
        } else if cells
            .get(width..)
            .is_some_and(|more| more.iter().all(Cell::is_empty))
        {
            RecordKind::Row
        } else {
            let cells = counted(cells.len() as u64, "cell");
            let columns = counted(width as u64, "column");
            RecordKind::Bad(format!("has {cells}, but the table has {columns}"))
        }
    }

    #[inline(always)]
    fn push(&mut self, cells: &[Cell]) {
        for (number, cell) in cells[..self.columns.len()].iter().enumerate() {
            let view = match cell.is_quoted {
                true => self.quoted_view(number, cells),
                false if cell.is_empty() => None,
                false if self.dialect.syntax.has_escapes => Some(self.unescaped_view(cell)),
                false => Some(view(self.text, cell.start..cell.end)),
            };
            self.columns[number].push(view);
        }
    }

    fn quoted_view(&mut self, number: usize, cells: &[Cell]) -> Option<u128> {
        let mut cell = cells[number];
        let content = &self.text[cell.start..cell.end];
        // In a row that also has unquoted cells, needless quotes distinguish the text "12" from the
        // number, and empty text from NULL.
        let has_bare_cells = || {
            cells
                .iter()
                .any(|other| !other.is_quoted && !other.is_empty())
        };
        if content.is_empty() {
            let has_null = self.dialect.syntax.delimiter != Delimiter::SPACES;
            return (has_null && has_bare_cells()).then_some(0);
        }
        self.is_quoted_as_text[number] = self.is_quoted_as_text[number]
            || !content.contains(&self.dialect.syntax.delimiter.first_byte()) && has_bare_cells();
        if self.dialect.unescapes_formulas && content.starts_with(b"'") && is_formula(content) {
            cell.start += 1;
        }
        Some(self.unescaped_view(&cell))
    }

    fn unescaped_view(&mut self, cell: &Cell) -> u128 {
        if !self.dialect.syntax.needs_unescaping(self.text, cell) {
            return view(self.text, cell.start..cell.end);
        }
        let start = self.unescaped.len();
        self.dialect
            .syntax
            .unescape(self.text, cell, &mut self.unescaped);
        rewritten_view(&self.unescaped, start)
    }
}
