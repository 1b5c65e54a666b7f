//! Detects the dialect of a delimited file from its first lines.

use std::cmp::Reverse;

use super::Syntax;
use super::sniff::{SniffedRow, SniffedRows};
use crate::counted;
use crate::file::ReadOptions;
use crate::file::byte_source::NOT_TEXT;
use crate::format::{Delimiter, Format, is_formula};
use crate::limits::MAX_COLUMNS;

/// In order of preference: a tab is least likely to be there by chance.
const DELIMITERS: [Delimiter; 7] = [
    Delimiter::TAB,
    Delimiter::new("::"),
    Delimiter::new("||"),
    Delimiter::new(";"),
    Delimiter::COMMA,
    Delimiter::new("|"),
    Delimiter::SPACES,
];

pub struct CsvDialect {
    /// The number of cells in a row.
    pub width: usize,
    /// Whether the last cells of a row are one vector, as in a JODIE file.
    pub is_jodie: bool,
    pub syntax: Syntax,
    /// Whether a record whose quotes can be read in two ways is refused.
    pub checks_quotes: bool,
    /// Whether the format says that sources and destinations are different things.
    pub is_bipartite: bool,
    /// The byte at which the rows start, and its line.
    pub start: usize,
    pub line: u64,
    pub has_names: bool,
    /// Whether the first column has no name and holds row numbers.
    pub has_index: bool,
    /// A warning if the detection of the header may be wrong.
    pub warning: Option<String>,
    pub unescapes_formulas: bool,
}

impl CsvDialect {
    /// The dialect of the rows that follow `header`.
    pub fn new(sniffed: &SniffedRows, header: Option<&SniffedRow>, options: &ReadOptions) -> Self {
        let preamble = sniffed.rows.iter().take_while(|row| row.is_comment).last();
        let (start, line) = header.or(preamble).map_or((0, 1), |row| row.after);
        Self {
            width: sniffed.width,
            is_jodie: false,
            syntax: Syntax::new(sniffed.delimiter, options.quotes),
            checks_quotes: options.quotes.is_none(),
            is_bipartite: false,
            start,
            line,
            has_names: false,
            has_index: false,
            warning: None,
            unescapes_formulas: options.file.escape_formulas != Some(false),
        }
    }

    /// The dialect of a file that starts with `head`, and the names of its columns.
    pub fn find(
        head: &[u8],
        format: Option<Format>,
        options: &ReadOptions,
    ) -> Result<(Self, Vec<String>), String> {
        let sniffed = sniff_best_delimiter(head, format, options);
        let named = sniffed.header(options);
        let is_open = named.is_none() && options.file.header.is_none();
        let numbered = sniffed.numbered_header().filter(|_| is_open);
        let header = named.or(numbered.and_then(|(row, is_header)| is_header.then_some(row)));
        let data = || {
            sniffed
                .uncommented()
                .filter(|row| header.is_none_or(|header| row.line > header.line))
        };
        check_readable(&sniffed, named, options)?;
        let mut written = written_names(&sniffed, named, data(), options);
        // R writes no name for its row numbers.
        let is_row_number = |(row, number): (&SniffedRow, usize)| {
            row.cells.len() == written.len() + 1
                && row.cells[0] == number.to_string()
                && row.filled_width() > written.len()
        };
        if named.is_some() && data().count() > 1 && data().zip(1..).all(is_row_number) {
            written.insert(0, String::new());
        }
        if written.len() > MAX_COLUMNS {
            return Err(format!("there are more than {MAX_COLUMNS} columns"));
        }
        let is_numbered = data().all(|row| row.cells[0].parse::<u64>().is_ok());
        let is_unnamed = match named {
            Some(_) => matches!(written[0].as_str(), "" | "unnamed: 0"),
            None => header.is_some_and(|row| row.cells[0].is_empty()),
        };
        let dialect = Self {
            width: options.columns.as_ref().map_or(written.len(), Vec::len),
            has_names: named.is_some() || options.columns.is_some(),
            has_index: is_unnamed && is_numbered && options.columns.is_none(),
            warning: warning(&sniffed, named, numbered),
            ..Self::new(&sniffed, header, options)
        };
        let names = match &options.columns {
            Some(names) if names.len() != written.len() && data().next().is_some() => {
                let (given, found) = (counted(names.len() as u64, "name"), written.len());
                return Err(format!(
                    "the option columns gives {given}, but the rows have {found}"
                ));
            }
            Some(names) => names.clone(),
            None => (1..)
                .zip(written)
                .map(|column| dialect.name(column))
                .collect(),
        };
        Ok((dialect, names))
    }

    fn name(&self, (number, written): (usize, String)) -> String {
        match written.strip_prefix('\'') {
            Some(name) if self.unescapes_formulas && is_formula(name.as_bytes()) => name.to_owned(),
            _ if written.is_empty() => format!("column{number}"),
            _ => written,
        }
    }
}

/// Fails if the header is in another encoding, or cells seem to be in single quotes.
fn check_readable(
    sniffed: &SniffedRows,
    header: Option<&SniffedRow>,
    options: &ReadOptions,
) -> Result<(), String> {
    if let Some(header) = header.filter(|header| !header.is_utf8) {
        return Err(format!("the header on line {} {NOT_TEXT}", header.line));
    }
    let rows = Vec::from_iter(sniffed.uncommented().filter(|row| row.has_value()));
    let is_enclosed = |row: &&SniffedRow, column: usize| {
        let cell = row.cells.get(column).map(String::as_bytes);
        matches!(cell, Some([b'\'', .., b'\'']))
    };
    let is_all_enclosed = |column: &usize| rows.iter().all(|row| is_enclosed(row, *column));
    match (0..sniffed.width).find(is_all_enclosed) {
        Some(column) if options.quotes.is_none() && !rows.is_empty() => Err(format!(
            "the cells of column {} are in single quotes; to remove those, set quotes = 'single', and to keep them, quotes = true",
            column + 1
        )),
        _ => Ok(()),
    }
}

/// The header's cells, or as many empty ones. A delimiter at the end of every line makes no column.
fn written_names<'a>(
    sniffed: &SniffedRows,
    named: Option<&SniffedRow>,
    data: impl Iterator<Item = &'a SniffedRow>,
    options: &ReadOptions,
) -> Vec<String> {
    let whole = data.filter(|row| row.cells.len() == sniffed.width);
    let filled_width = whole.map(SniffedRow::filled_width).max().unwrap_or(0);
    let min_width = filled_width.max(options.columns.as_ref().map_or(1, Vec::len));
    let mut written = named.map_or_else(|| vec![String::new(); sniffed.width], SniffedRow::names);
    while written.len() > min_width && written.last().is_some_and(String::is_empty) {
        written.pop();
    }
    written
}

fn warning(
    sniffed: &SniffedRows,
    named: Option<&SniffedRow>,
    numbered: Option<(&SniffedRow, bool)>,
) -> Option<String> {
    let is_titled = |header: &&SniffedRow| sniffed.uncommented().any(|row| row.line < header.line);
    Some(match numbered {
        Some((SniffedRow { line, .. }, true)) => format!(
            "took line {line} for a data frame's column numbers; if it is a row, set header = false"
        ),
        Some((SniffedRow { line, .. }, false)) => format!(
            "took line {line} for a row; if it holds a data frame's column numbers, set \
             header = true and name the columns, as in columns = 'src, dst, ts'"
        ),
        None => {
            let line = named.filter(is_titled)?.line;
            format!("passed over the title above the header on line {line}")
        }
    })
}

pub fn sniff_best_delimiter(
    head: &[u8],
    format: Option<Format>,
    options: &ReadOptions,
) -> SniffedRows {
    let given = options.file.delimiter.or(match options.file.format {
        Some(Format::Tsv) => Some(Delimiter::TAB),
        Some(Format::Edges) => Some(Delimiter::SPACES),
        _ => None,
    });
    let sniffed = |delimiter| SniffedRows::new(head, Syntax::new(delimiter, options.quotes));
    if let Some(delimiter) = given {
        return sniffed(delimiter);
    }
    let occurring = DELIMITERS
        .into_iter()
        .filter(|delimiter| memchr::memmem::find(head, delimiter.as_bytes()).is_some());
    let candidates = occurring.map(sniffed);
    // In a file that calls itself CSV, lines of two words are one column.
    let min_width = |sniffed: &SniffedRows| match (sniffed.delimiter, format) {
        (Delimiter::SPACES, Some(_)) => 3,
        _ => 2,
    };
    let fitting = candidates
        .filter(|sniffed| sniffed.width >= min_width(sniffed) || sniffed.usual_header().is_some());
    let best = fitting.min_by_key(|sniffed| Reverse(sniffed.score()));
    best.unwrap_or_else(|| match format {
        Some(Format::Tsv) => sniffed(Delimiter::TAB),
        _ => sniffed(Delimiter::COMMA),
    })
}
