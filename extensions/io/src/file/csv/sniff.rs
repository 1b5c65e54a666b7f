//! The first rows of a file, split at one delimiter, and which of them is the header.

use super::tokenizer::{Cell, Quoting, Records, Syntax, is_comment};
use crate::edge_columns;
use crate::file::ReadOptions;
use crate::file::lines::is_comment_mark;
use crate::format::Delimiter;
use crate::limits::MAX_COLUMNS;
use crate::raw_batch::column_name;
use crate::value::{is_value, number};

/// The number of rows, without comments, that are examined.
const SNIFFED_ROWS: usize = 100;

/// A record that is not blank.
pub struct SniffedRow {
    pub cells: Vec<String>,
    pub line: u64,
    pub is_utf8: bool,
    /// The byte and the line at which the next record starts.
    pub after: (usize, u64),
    pub is_comment: bool,
    /// Whether it starts as a comment does.
    has_comment_mark: bool,
    /// Whether it has more cells than the table has columns.
    is_wide: bool,
}

impl SniffedRow {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// The number of cells up to the last that holds something.
    pub fn filled_width(&self) -> usize {
        let last = self.cells.iter().rposition(|cell| !cell.is_empty());
        last.map_or(0, |last| last + 1)
    }

    pub fn has_value(&self) -> bool {
        self.cells.iter().any(|cell| is_value(cell))
    }

    /// Whether it reads `0, 1, 2, ...`, perhaps after an empty cell.
    fn is_column_numbers(&self) -> bool {
        let cells = &self.cells[usize::from(self.cells[0].is_empty())..];
        cells.len() >= 3
            && (0..)
                .zip(cells)
                .all(|(number, cell)| *cell == number.to_string())
    }

    /// The cells as column names. A header may be written as a comment.
    pub fn names(&self) -> Vec<String> {
        let mut names = Vec::from_iter(self.cells.iter().map(|cell| column_name(cell)));
        if self.has_comment_mark {
            names[0] = column_name(names[0].trim_start_matches(['#', '%']));
            names.drain(..usize::from(self.is_wide && names[0].is_empty()));
        }
        names
    }
}

pub struct SniffedRows {
    pub delimiter: Delimiter,
    pub rows: Vec<SniffedRow>,
    /// The most common number of cells.
    pub width: usize,
    /// The index of the row that has the usual names.
    usual_header: Option<usize>,
}

impl SniffedRows {
    pub fn new(head: &[u8], syntax: Syntax) -> Self {
        let delimiter = syntax.delimiter;
        let (mut records, mut cells) = (Records::new(head, syntax, 1), Vec::new());
        let (mut rows, mut cell_ranges, mut widths) = (Vec::new(), Vec::new(), Vec::new());
        while widths.len() < SNIFFED_ROWS
            && let Some(record) = records.next(&mut cells)
        {
            if record.quoting >= Quoting::Broken || cells.iter().all(Cell::is_empty) {
                continue;
            }
            cells.truncate(MAX_COLUMNS + 1);
            let first = head[cells[0].start..cells[0].end].first();
            let has_comment_mark =
                !cells[0].is_quoted && first.is_some_and(|byte| is_comment_mark(*byte));
            // Excel's way to name the delimiter.
            let is_hint = record.line == 1 && head.starts_with(b"sep=");
            widths.extend((!has_comment_mark && !is_hint).then_some(cells.len()));
            cell_ranges.push(cells.clone());
            rows.push(SniffedRow {
                cells: cells.iter().map(|cell| text(head, cell, syntax)).collect(),
                line: record.line,
                is_utf8: str::from_utf8(&head[record.bytes.clone()]).is_ok(),
                after: (record.bytes.end, records.line),
                is_comment: is_hint,
                has_comment_mark,
                is_wide: false,
            });
        }
        if widths.is_empty() {
            widths.extend(cell_ranges.iter().rev().take(SNIFFED_ROWS).map(Vec::len));
        }
        let frequency = |width: usize| widths.iter().filter(|other| **other == width).count();
        let width = widths
            .iter()
            .max_by_key(|width| (frequency(**width), **width));
        let width = width.copied().unwrap_or(1);
        for (row, cells) in rows.iter_mut().zip(&cell_ranges) {
            row.is_comment |= is_comment(head, cells, width, delimiter);
            row.is_wide = cells.len() > width;
        }
        let usual_header = find_usual_header(&rows, width);
        Self {
            delimiter,
            rows,
            width,
            usual_header,
        }
    }

    pub fn uncommented(&self) -> impl Iterator<Item = &SniffedRow> {
        self.rows.iter().filter(|row| !row.is_comment)
    }

    pub fn full_rows(&self) -> impl Iterator<Item = &SniffedRow> {
        self.uncommented()
            .filter(|row| row.cells.len() == self.width)
    }

    /// A score that is higher for a delimiter that fits the rows better.
    pub fn score(&self) -> impl Ord + use<> {
        let (full, all) = (self.full_rows().count(), self.uncommented().count());
        let first_cells = self.full_rows().take(5).flat_map(|row| &row.cells);
        (
            self.usual_header.is_some(),
            self.width.min(3),
            // Spaces are in dates and in prose too, so any other delimiter that fits well wins.
            self.delimiter != Delimiter::SPACES && full * 10 >= all * 9,
            full,
            self.delimiter != Delimiter::SPACES,
            first_cells.filter(|cell| is_value(cell)).count(),
        )
    }

    pub fn usual_header(&self) -> Option<&SniffedRow> {
        self.usual_header.map(|index| &self.rows[index])
    }

    /// The first row that is no title. That is the first as wide as the table, unless a row of
    /// names comes before it: rows that are wider than their header are errors.
    fn first_table_row(&self) -> Option<&SniffedRow> {
        let width = self
            .full_rows()
            .map(SniffedRow::filled_width)
            .max()
            .unwrap_or(0);
        let rows = Vec::from_iter(self.uncommented());
        let is_full = |row: &SniffedRow| {
            let fills_half = row.filled() * 2 > width || row.filled_width() == width;
            fills_half && (row.filled_width() >= width || row.cells.len() == self.width)
        };
        let full = rows.iter().position(|row| is_full(row))?;
        let is_header = |pair: &&[&SniffedRow]| {
            pair[0].filled() >= 2
                && !pair[0].has_value()
                && pair[1].has_value()
                && (pair[0].filled() >= 3 || pair[0].cells.len() == pair[1].cells.len())
        };
        let narrow = rows[..=full].windows(2).find(is_header);
        Some(narrow.map_or(rows[full], |pair| pair[0]))
    }

    /// A first row that may be the header of a data frame whose columns have no names, and whether
    /// the other rows show that it is: some column of theirs has only words, or only large numbers.
    pub fn numbered_header(&self) -> Option<(&SniffedRow, bool)> {
        const LARGE: f64 = 1e8;
        let first = self.uncommented().next();
        let first = first.filter(|row| row.cells.len() == self.width && row.is_column_numbers())?;
        let others = Vec::from_iter(self.full_rows().skip(1));
        let is_unlike = |cell: &str| {
            let number = number::float(cell, None);
            !cell.is_empty() && !number.is_ok_and(|number| number.abs() < LARGE)
        };
        let differs = |column: usize| others.iter().all(|row| is_unlike(&row.cells[column]));
        let is_shown = !others.is_empty() && (0..self.width).any(differs);
        Some((first, is_shown || first.cells[0].is_empty()))
    }

    /// The header row. Any rows above it are a title. With no header, every row is data.
    pub fn header(&self, options: &ReadOptions) -> Option<&SniffedRow> {
        let (usual, first) = (self.usual_header(), self.first_table_row());
        let is_mentioned = |row: &SniffedRow| {
            let (names, mentioned) = (row.names(), &options.mentioned);
            !mentioned.is_empty()
                && mentioned
                    .iter()
                    .all(|name| names.contains(name) && !is_value(name))
        };
        match (options.file.header, &options.columns) {
            (Some(false), _) => None,
            (Some(true), _) => usual.or(first),
            // Words alone do not make a header here: they may be a row with a bad time.
            (None, Some(columns)) => usual.or(first.filter(|row| row.names() == *columns)),
            (None, None) => usual.or(first.filter(|row| !row.has_value() || is_mentioned(row))),
        }
    }
}

fn text(head: &[u8], cell: &Cell, syntax: Syntax) -> String {
    let mut text = Vec::new();
    syntax.unescape(head, cell, &mut text);
    String::from_utf8_lossy(&text).into()
}

/// The row that names a source, a destination and a time, unless data comes before it.
fn find_usual_header(rows: &[SniffedRow], width: usize) -> Option<usize> {
    let is_data = |row: &SniffedRow| {
        !row.is_comment && row.cells.len() == width && row.filled() >= 3 && row.has_value()
    };
    let end = rows
        .iter()
        .position(is_data)
        .map_or(rows.len(), |first| first + 1);
    let is_usual = |row: &SniffedRow| edge_columns::are_usual(&row.names());
    // A comment that names the endpoints also says what the third column is, even if it is no time.
    let names_endpoints = |row: &SniffedRow| edge_columns::starts_with_endpoints(&row.names());
    let plain = rows[..end]
        .iter()
        .position(|row| !row.is_comment && is_usual(row));
    plain.or_else(|| {
        let comments = rows.iter().take_while(|row| row.is_comment).count();
        let heads = |row: &SniffedRow| {
            rows.get(comments)
                .is_none_or(|next| next.has_value() && row.names().len() == width)
        };
        rows[..comments]
            .iter()
            .rposition(|row| heads(row) && (is_usual(row) || width > 2 && names_endpoints(row)))
    })
}
