//! Parses the files of the JODIE benchmarks, whose header has one name for all the features.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float32Array, StringViewBuilder};
use memchr::memchr_iter;

use super::csv::tokenizer::{Cell, Records, is_comment, lines};
use crate::bad_rows::{BadRow, RejectedRows, RowLocation};
use crate::edge_columns::{TIME_NAMES, key};
use crate::format::Delimiter;
use crate::limits::MAX_VECTOR_WIDTH;
use crate::raw_batch::{RawBatch, RawColumn};
use crate::value::TypeSource;
use crate::value::{ParseError, is_value, property, vector};
use crate::{counted, quoted};

const NAMES: [&str; 5] = ["src", "dst", "ts", "state_label", "features"];
/// The cells before the features.
const LEADING: usize = 4;

pub(super) struct Jodie {
    /// The byte at which the rows start, and its line.
    pub start: usize,
    pub line: u64,
    delimiter: Delimiter,
    features: usize,
}

impl Jodie {
    /// The layout of a file that starts with `head`, and the names of its columns.
    pub fn find(head: &[u8], given: Option<Delimiter>) -> Result<(Self, Vec<String>), String> {
        let usual = [Delimiter::TAB, Delimiter(b';')];
        let fits = |it: &Delimiter| lines(head).any(|line| memchr_iter(it.0, line).count() >= 3);
        let delimiter = given
            .or(usual.into_iter().find(fits))
            .unwrap_or(Delimiter::COMMA);
        let (mut records, mut cells) = (Records::new(head, delimiter, false, 1), Vec::new());
        let mut after_header = None;
        while let Some(record) = records.next(&mut cells) {
            let text = |cell: &Cell| str::from_utf8(&head[cell.start..cell.end]).unwrap_or("");
            if cells.len() < LEADING {
                continue;
            }
            if after_header.is_none() && !cells.iter().any(|cell| is_value(text(cell))) {
                if !TIME_NAMES.concat().contains(&key(text(&cells[2])).as_str()) {
                    let name = quoted(text(&cells[2]));
                    return Err(format!(
                        "the third column of a JODIE file is the time, and not {name}; \
                         leave out the option format"
                    ));
                }
                after_header = Some((record.bytes.end, records.line));
                continue;
            }
            let (start, line) = after_header.unwrap_or((0, 1));
            cells.pop_if(|last| last.is_empty());
            let jodie = Self {
                start,
                line,
                delimiter,
                features: cells.len().saturating_sub(LEADING),
            };
            if jodie.features > MAX_VECTOR_WIDTH {
                return Err(format!("there are more than {MAX_VECTOR_WIDTH} features"));
            }
            let names = NAMES[..LEADING + jodie.features.min(1)].iter();
            return Ok((jodie, names.map(|name| name.to_string()).collect()));
        }
        Err("no row has a user, an item, a time and a state label, as a JODIE file's do".into())
    }

    /// Fails if `head` starts a JODIE file that cannot be read as an ordinary table.
    pub fn check_absent(head: &[u8]) -> Result<(), String> {
        let header = b"user_id,item_id,timestamp,state_label,comma_separated_list_of_features";
        match head.starts_with(header)
            && Self::find(head, None).is_ok_and(|(it, _)| it.features > 1)
        {
            true => Err("this is a JODIE benchmark file; set format = 'jodie'".into()),
            false => Ok(()),
        }
    }

    pub fn parse(&self, text: &[u8], first_line: u64, path: &Arc<Path>) -> RawBatch {
        let (mut rows, mut lines, mut rejected) = (
            JodieBatchBuilder::default(),
            Vec::new(),
            RejectedRows::default(),
        );
        let mut records = Records::new(text, self.delimiter, false, first_line);
        let mut cells = Vec::new();
        let width = LEADING + self.features;
        while let Some(record) = records.next(&mut cells) {
            let location = RowLocation::line(Some(path.clone()), record.line);
            let whole = &text[record.bytes.clone()];
            let filled = cells.iter().rposition(|cell| !cell.is_empty());
            let length = filled.map_or(0, |last| last + 1);
            if is_comment(text, &cells, width, self.delimiter) {
                rejected.comments.push(location);
            } else if let (Ok(row), true) = (str::from_utf8(whole), length == width) {
                let offset = record.bytes.start;
                let cell = |at: usize| &row[cells[at].start - offset..cells[at].end - offset];
                match rows.push(cell, width) {
                    Ok(()) => lines.push(record.line),
                    Err((at, reason)) => rejected.push(BadRow::of_value(
                        location,
                        NAMES[at.min(LEADING)],
                        cell(at),
                        reason,
                    )),
                }
            } else if length == width {
                rejected.push(BadRow::new(location, whole, ParseError::NotText));
            } else if length > 0 || record.has_unclosed_quote {
                let cells = counted(length as u64, "cell");
                let reason = format!("has {cells}, but the first row has {width}");
                rejected.push(BadRow::new(location, whole, reason));
            }
        }
        RawBatch::of_lines(rows.finish(self.features), path, lines, rejected)
    }
}

#[derive(Default)]
struct JodieBatchBuilder {
    endpoints_and_times: [StringViewBuilder; 3],
    labels: Vec<bool>,
    features: Vec<f32>,
}

impl JodieBatchBuilder {
    /// Adds a whole row, or names the cell at fault.
    fn push<'a>(
        &mut self,
        cell: impl Fn(usize) -> &'a str,
        width: usize,
    ) -> Result<(), (usize, ParseError)> {
        let label = match cell(3).parse::<f64>() {
            Ok(number) if number != 0.0 && number != 1.0 => Err(ParseError::NotBoolean),
            _ => property::flag(cell(3), None),
        };
        let label = label.map_err(|reason| (3, reason))?;
        let before = self.features.len();
        for at in LEADING..width {
            let Some(feature) = cell(at).parse().ok().filter(|it: &f32| it.is_finite()) else {
                self.features.truncate(before);
                return Err((at, ParseError::NotNumber));
            };
            self.features.push(feature);
        }
        for (at, texts) in self.endpoints_and_times.iter_mut().enumerate() {
            texts.append_value(cell(at));
        }
        self.labels.push(label);
        Ok(())
    }

    fn finish(self, features: usize) -> impl Iterator<Item = RawColumn> {
        let open = |mut texts: StringViewBuilder| {
            (
                Arc::new(texts.finish()) as ArrayRef,
                TypeSource::TextBetweenCommas,
            )
        };
        let mut columns = Vec::from(self.endpoints_and_times.map(open));
        columns.push((
            Arc::new(BooleanArray::from(self.labels)),
            TypeSource::Declared,
        ));
        if features > 0 {
            let items = Arc::new(Float32Array::from(self.features));
            columns.push((
                vector::of_items(items, features, None),
                TypeSource::Declared,
            ));
        }
        let named = NAMES.into_iter().zip(columns);
        named.map(|(name, (values, type_source))| RawColumn {
            name: name.into(),
            values,
            type_source,
        })
    }
}
