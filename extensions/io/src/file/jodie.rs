//! The files of the JODIE benchmarks: CSV whose header has one name for all the features.

use std::sync::Arc;

use arrow::array::{AsArray, Float32Array};
use memchr::memmem;

use super::ReadOptions;
use super::csv::{CsvDialect, sniff_best_delimiter};
use super::lines::lines;
use crate::edge_columns::{TIME_NAMES, key};
use crate::quoted;
use crate::raw_batch::{RawBatch, RawColumn};
use crate::value::{TypeSource, text_at, vector};

const NAMES: [&str; 5] = ["src", "dst", "ts", "state_label", "features"];
/// The number of cells before the features.
const LEADING: usize = 4;
/// The header is sought this far, as a title may stand above it.
const MAX_HEADER_LINE: usize = 5;

/// The dialect of a JODIE file that starts with `head`, and the names of its columns.
pub fn find(head: &[u8], options: &ReadOptions) -> Result<(CsvDialect, Vec<String>), String> {
    let sniffed = sniff_best_delimiter(head, None, options);
    let header = sniffed
        .uncommented()
        .find(|row| row.filled_width() >= LEADING);
    let header = header.filter(|row| !row.has_value());
    let first = sniffed
        .uncommented()
        .find(|row| row.has_value() && row.filled_width() >= LEADING);
    let first = first
        .ok_or("no row has a user, an item, a time and a state label, as a JODIE file's do")?;
    if let Some(name) = header.map(|row| &row.cells[2])
        && !TIME_NAMES.concat().contains(&key(name).as_str())
    {
        let name = quoted(name);
        return Err(format!(
            "the third column of a JODIE file is the time, and not {name}; leave out the option format"
        ));
    }
    let width = first.filled_width();
    let dialect = CsvDialect {
        width,
        has_names: true,
        is_jodie: true,
        is_bipartite: true,
        ..CsvDialect::new(&sniffed, header, options)
    };
    let names = NAMES.iter().take(width);
    Ok((dialect, names.map(|name| name.to_string()).collect()))
}

/// Whether `head` starts with JODIE's header, and has more features than that has names.
pub fn starts(head: &[u8], options: &ReadOptions) -> bool {
    let header = lines(head).take(MAX_HEADER_LINE).any(|line| {
        let line = line[..line.len().min(200)].to_ascii_lowercase();
        memmem::find(&line, b"list_of_features").is_some()
    });
    header && find(head, options).is_ok_and(|(dialect, _)| dialect.width > NAMES.len())
}

/// Gives the label its type, and makes one column of vectors of the cells after it.
pub fn gather_features(raw: &mut RawBatch) {
    raw.columns[LEADING - 1].type_source = TypeSource::Boolean;
    let cells = raw.columns.split_off(LEADING);
    // A cell that is no number stays NaN, which makes its row a bad one.
    let mut floats = vec![f32::NAN; raw.rows * cells.len()];
    for (index, column) in cells.iter().enumerate() {
        let texts = column.values.as_string_view();
        for (row, vector) in floats.chunks_exact_mut(cells.len()).enumerate() {
            let float = text_at(texts, row).and_then(|text| text.parse().ok());
            vector[index] = float.unwrap_or(f32::NAN);
        }
    }
    raw.columns.extend((!cells.is_empty()).then(|| RawColumn {
        name: NAMES[LEADING].into(),
        values: vector::of_items(Arc::new(Float32Array::from(floats)), cells.len(), None),
        type_source: TypeSource::Declared,
    }));
}
