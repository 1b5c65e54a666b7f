//! Judges from its first lines how a delimited file is laid out.

use std::cmp::Reverse;

use super::Reading;
use super::records::{Records, is_comment, is_comment_mark};
use crate::bad_rows::counted;
use crate::format::{Delimiter, Format};
use crate::limits::MOST_COLUMNS;
use crate::piece::column_name;
use crate::roles::ColumnOptions;
use crate::value::is_value;

/// The rows, comments aside, that are judged.
const SAMPLE_ROWS: usize = 100;
/// In order of preference: a tab is least likely to be there by chance.
const DELIMITERS: [Delimiter; 5] = [
    Delimiter::TAB,
    Delimiter(b';'),
    Delimiter::COMMA,
    Delimiter(b'|'),
    Delimiter::SPACES,
];

pub(super) struct Layout {
    pub delimiter: Delimiter,
    /// The byte at which the rows start, and its line.
    pub start: usize,
    pub line: u64,
    pub has_names: bool,
    /// Whether the first column has no name and holds row numbers.
    pub has_index: bool,
    /// The line of the header, if there is a title above it.
    pub below_title: Option<u64>,
    pub unescapes_formulas: bool,
}

/// A record that is not blank.
struct Row {
    cells: Vec<String>,
    line: u64,
    /// The byte and the line at which the next record starts.
    after: (usize, u64),
    /// Whether it starts as a comment does, and whether it is one.
    is_marked: bool,
    is_comment: bool,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// The number of cells up to the last that holds something.
    fn reach(&self) -> usize {
        self.cells
            .iter()
            .rposition(|cell| !cell.is_empty())
            .map_or(0, |last| last + 1)
    }

    fn values(&self) -> usize {
        self.cells.iter().filter(|cell| is_value(cell)).count()
    }

    fn names(&self) -> Vec<String> {
        let mut names = Vec::from_iter(self.cells.iter().map(|cell| column_name(cell)));
        if self.is_marked {
            let unmarked = column_name(names[0].trim_start_matches(['#', '%']));
            match unmarked.is_empty() {
                true if self.is_comment => drop(names.remove(0)),
                _ => names[0] = unmarked,
            }
        }
        names
    }

    /// Whether it names a source, a destination and a time.
    fn has_usual_names(&self) -> bool {
        self.cells.len() <= MOST_COLUMNS
            && ColumnOptions::default().roles(&self.names(), &[]).is_ok()
    }
}

/// The first rows, split at one delimiter.
struct Sample {
    delimiter: Delimiter,
    rows: Vec<Row>,
    /// The most common number of cells.
    width: usize,
}

impl Sample {
    fn new(head: &[u8], delimiter: Delimiter) -> Self {
        let (mut records, mut cells) = (Records::new(head, delimiter, 1), Vec::new());
        let (mut found, mut widths) = (Vec::new(), Vec::new());
        while let Some(record) = records
            .next(&mut cells)
            .filter(|_| widths.len() < SAMPLE_ROWS)
        {
            if record.is_broken || cells.iter().all(|cell| cell.is_empty()) {
                continue;
            }
            cells.truncate(MOST_COLUMNS + 1);
            let is_marked = !cells[0].is_quoted
                && !cells[0].is_empty()
                && is_comment_mark(head[cells[0].start]);
            widths.extend((!is_marked).then_some(cells.len()));
            found.push((
                cells.clone(),
                record.line,
                (record.bytes.end, records.line),
                is_marked,
            ));
        }
        if widths.is_empty() {
            widths.extend(
                found
                    .iter()
                    .rev()
                    .take(SAMPLE_ROWS)
                    .map(|(cells, ..)| cells.len()),
            );
        }
        let frequency = |width: &usize| {
            (
                widths.iter().filter(|other| *other == width).count(),
                *width,
            )
        };
        let width = widths.iter().copied().max_by_key(frequency).unwrap_or(1);
        let rows = found.into_iter().map(|(cells, line, after, is_marked)| {
            let text = |cell: &super::records::Cell| {
                let text = String::from_utf8_lossy(&head[cell.start..cell.end]);
                if cell.is_quoted {
                    text.replace("\"\"", "\"")
                } else {
                    text.into()
                }
            };
            let is_comment = is_comment(head, &cells, width, delimiter);
            Row {
                cells: cells.iter().map(text).collect(),
                line,
                after,
                is_marked,
                is_comment,
            }
        });
        Self {
            delimiter,
            rows: rows.collect(),
            width,
        }
    }

    fn uncommented(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| !row.is_comment)
    }

    /// Greater for a delimiter that explains the rows better.
    fn merit(&self) -> impl Ord + use<> {
        let full = || {
            self.uncommented()
                .filter(|row| row.cells.len() == self.width)
        };
        let is_regular = self.width > 1 && full().count() * 2 >= self.uncommented().count();
        let is_explicit = self.delimiter != Delimiter::SPACES;
        (
            self.usual_header().is_some(),
            self.width.min(3),
            is_regular,
            is_explicit && full().count() * 10 >= self.uncommented().count() * 9,
            full().count(),
            full().take(5).map(Row::values).sum::<usize>(),
        )
    }

    /// The row with the usual names, unless data comes before it. It may be written as a comment.
    fn usual_header(&self) -> Option<&Row> {
        let is_data = |row: &Row| {
            !row.is_comment
                && row.filled() >= 3
                && row.cells.len() == self.width
                && row.values() > 0
        };
        let first_data = self.rows.iter().position(is_data);
        let top = &self.rows[..first_data.map_or(self.rows.len(), |first| first + 1)];
        let plain = top
            .iter()
            .find(|row| !row.is_comment && row.has_usual_names());
        plain.or_else(|| {
            let comments = self.rows.iter().take_while(|row| row.is_comment);
            let next = self.uncommented().next();
            let mut fitting = comments.filter(|row| {
                next.is_none_or(|next| next.values() > 0 && row.names().len() == self.width)
            });
            fitting.find(|row| row.has_usual_names())
        })
    }

    /// The first row that is as wide as the table, which titles are not.
    fn first_full_row(&self) -> Option<&Row> {
        let rows = self
            .uncommented()
            .filter(|row| row.cells.len() == self.width);
        let reach = rows.map(Row::reach).max().unwrap_or(0);
        self.uncommented().find(|row| {
            let fills_half = row.filled() * 2 > reach || row.reach() == reach;
            fills_half && (row.reach() >= reach || row.cells.len() == self.width)
        })
    }

    fn header(&self, reading: &Reading) -> Option<&Row> {
        let first = self.first_full_row();
        let usual = || self.usual_header();
        match (reading.file.header, &reading.columns) {
            (Some(false), _) => None,
            (Some(true), _) => usual().or(first),
            // Words alone do not make a header here: they may be a row with a bad time.
            (None, Some(columns)) => usual().or(first.filter(|row| row.names() == *columns)),
            (None, None) => usual().or(first.filter(|row| row.values() == 0)),
        }
    }
}

impl Layout {
    /// The layout of a file that starts with `head`, and the names of its columns.
    pub fn find(
        head: &[u8],
        format: Option<Format>,
        reading: &Reading,
    ) -> Result<(Self, Vec<String>), String> {
        let sample = best_sample(head, format, reading);
        let header = sample.header(reading);
        let data = || {
            sample
                .uncommented()
                .filter(|row| header.is_none_or(|header| row.line > header.line))
        };
        // A delimiter at the end of every line makes no column.
        let reach = data()
            .filter(|row| row.cells.len() == sample.width)
            .map(Row::reach)
            .max();
        let mut written = header.map_or_else(|| vec![String::new(); sample.width], Row::names);
        let least = reach
            .unwrap_or(0)
            .max(reading.columns.as_ref().map_or(1, Vec::len));
        while written.len() > least && written.last().is_some_and(String::is_empty) {
            written.pop();
        }
        if written.len() > MOST_COLUMNS {
            return Err(format!("there are more than {MOST_COLUMNS} columns"));
        }
        let is_numbered = data().all(|row| row.cells[0].parse::<u64>().is_ok());
        let is_unnamed = header.is_some() && matches!(written[0].as_str(), "" | "unnamed: 0");
        let title_end =
            header.filter(|header| sample.uncommented().any(|row| row.line < header.line));
        let preamble = sample.rows.iter().take_while(|row| row.is_comment).last();
        let (start, line) = header.or(preamble).map_or((0, 1), |row| row.after);
        let layout = Self {
            delimiter: sample.delimiter,
            start,
            line,
            has_names: header.is_some() || reading.columns.is_some(),
            has_index: is_unnamed && is_numbered && reading.columns.is_none(),
            below_title: title_end.map(|header| header.line),
            unescapes_formulas: reading.file.escape_formulas,
        };
        let names = match &reading.columns {
            Some(names) if names.len() != written.len() && data().next().is_some() => {
                let (given, found) = (counted(names.len() as u64, "name"), written.len());
                return Err(format!(
                    "the option columns gives {given}, but the rows have {found}"
                ));
            }
            Some(names) => names.clone(),
            None => (1..)
                .zip(written)
                .map(|column| layout.name(column))
                .collect(),
        };
        Ok((layout, names))
    }

    fn name(&self, (number, written): (usize, String)) -> String {
        match written.strip_prefix('\'') {
            Some(name) if self.unescapes_formulas && crate::format::is_formula(name.as_bytes()) => {
                name.to_owned()
            }
            _ if written.is_empty() => format!("column{number}"),
            _ => written,
        }
    }
}

fn best_sample(head: &[u8], format: Option<Format>, reading: &Reading) -> Sample {
    let given = reading.file.delimiter.or(match reading.file.format {
        Some(Format::Tsv) => Some(Delimiter::TAB),
        Some(Format::Edges) => Some(Delimiter::SPACES),
        _ => None,
    });
    if let Some(delimiter) = given {
        return Sample::new(head, delimiter);
    }
    let occurring = DELIMITERS
        .into_iter()
        .filter(|delimiter| head.contains(&delimiter.0));
    let samples = occurring.map(|delimiter| Sample::new(head, delimiter));
    // In a file that calls itself CSV, lines of two words are one column.
    let least_width = |sample: &Sample| match (sample.delimiter, format) {
        (Delimiter::SPACES, Some(_)) => 3,
        _ => 2,
    };
    let fitting = samples
        .filter(|sample| sample.width >= least_width(sample) || sample.usual_header().is_some());
    let best = fitting.min_by_key(|sample| Reverse(sample.merit()));
    best.unwrap_or_else(|| match format {
        Some(Format::Tsv) => Sample::new(head, Delimiter::TAB),
        _ => Sample::new(head, Delimiter::COMMA),
    })
}
