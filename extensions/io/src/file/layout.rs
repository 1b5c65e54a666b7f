//! Judges from its first lines how a delimited file is laid out.

use std::cmp::Reverse;

use super::Reading;
use super::sample::{Row, Sample};
use crate::bad_rows::counted;
use crate::format::{Delimiter, Format, is_formula};
use crate::limits::MAX_COLUMNS;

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
    pub ignores_quotes: bool,
    /// The byte at which the rows start, and its line.
    pub start: usize,
    pub line: u64,
    pub has_names: bool,
    /// Whether the first column has no name and holds row numbers.
    pub has_index: bool,
    /// What was judged of the first lines that their writer may not have meant.
    pub remark: Option<String>,
    pub unescapes_formulas: bool,
}

impl Layout {
    /// The layout of a file that starts with `head`, and the names of its columns.
    pub fn find(
        head: &[u8],
        format: Option<Format>,
        reading: &Reading,
    ) -> Result<(Self, Vec<String>), String> {
        let sample = best_sample(head, format, reading);
        let named = sample.header(reading);
        let is_open = named.is_none() && reading.file.header.is_none();
        let numbered = sample.numbered_header().filter(|_| is_open);
        let header = named.or(numbered.and_then(|(row, is_header)| is_header.then_some(row)));
        let data = || {
            sample
                .uncommented()
                .filter(|row| header.is_none_or(|header| row.line > header.line))
        };
        let written = written_names(&sample, named, data(), reading);
        if written.len() > MAX_COLUMNS {
            return Err(format!("there are more than {MAX_COLUMNS} columns"));
        }
        let is_numbered = data().all(|row| row.cells[0].parse::<u64>().is_ok());
        let is_unnamed =
            header.is_some_and(|row| matches!(row.names()[0].as_str(), "" | "unnamed: 0"));
        let preamble = sample.rows.iter().take_while(|row| row.is_comment).last();
        let (start, line) = header.or(preamble).map_or((0, 1), |row| row.after);
        let layout = Self {
            delimiter: sample.delimiter,
            ignores_quotes: reading.ignores_quotes,
            start,
            line,
            has_names: named.is_some() || reading.columns.is_some(),
            has_index: is_unnamed && is_numbered && reading.columns.is_none(),
            remark: remark(&sample, named, numbered),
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
            Some(name) if self.unescapes_formulas && is_formula(name.as_bytes()) => name.to_owned(),
            _ if written.is_empty() => format!("column{number}"),
            _ => written,
        }
    }
}

/// The header's cells, or as many empty ones. A delimiter at the end of every line makes no column.
fn written_names<'a>(
    sample: &Sample,
    named: Option<&Row>,
    data: impl Iterator<Item = &'a Row>,
    reading: &Reading,
) -> Vec<String> {
    let whole = data.filter(|row| row.cells.len() == sample.width);
    let reach = whole.map(Row::reach).max().unwrap_or(0);
    let least = reach.max(reading.columns.as_ref().map_or(1, Vec::len));
    let mut written = named.map_or_else(|| vec![String::new(); sample.width], Row::names);
    while written.len() > least && written.last().is_some_and(String::is_empty) {
        written.pop();
    }
    written
}

fn remark(sample: &Sample, named: Option<&Row>, numbered: Option<(&Row, bool)>) -> Option<String> {
    let is_titled = |header: &&Row| sample.uncommented().any(|row| row.line < header.line);
    Some(match numbered {
        Some((Row { line, .. }, true)) => format!(
            "took line {line} for a data frame's column numbers; if it is a row, set header = false"
        ),
        Some((Row { line, .. }, false)) => format!(
            "took line {line} for a row; if it holds a data frame's column numbers, set \
             header = true and name the columns, as in columns = 'src, dst, ts'"
        ),
        None => {
            let line = named.filter(is_titled)?.line;
            format!("passed over the title above the header on line {line}")
        }
    })
}

fn best_sample(head: &[u8], format: Option<Format>, reading: &Reading) -> Sample {
    let given = reading.file.delimiter.or(match reading.file.format {
        Some(Format::Tsv) => Some(Delimiter::TAB),
        Some(Format::Edges) => Some(Delimiter::SPACES),
        _ => None,
    });
    let sample = |delimiter| Sample::new(head, delimiter, reading.ignores_quotes);
    if let Some(delimiter) = given {
        return sample(delimiter);
    }
    let occurring = DELIMITERS
        .into_iter()
        .filter(|delimiter| head.contains(&delimiter.0));
    let samples = occurring.map(sample);
    // In a file that calls itself CSV, lines of two words are one column.
    let min_width = |sample: &Sample| match (sample.delimiter, format) {
        (Delimiter::SPACES, Some(_)) => 3,
        _ => 2,
    };
    let fitting = samples
        .filter(|sample| sample.width >= min_width(sample) || sample.usual_header().is_some());
    let best = fitting.min_by_key(|sample| Reverse(sample.merit()));
    best.unwrap_or_else(|| match format {
        Some(Format::Tsv) => sample(Delimiter::TAB),
        _ => sample(Delimiter::COMMA),
    })
}
