//! Rows as aligned columns, printed while a long result is still being computed.

use std::io::Write;
use std::time::{Duration, Instant};

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float32Type, Float64Type, Schema};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use unicode_width::UnicodeWidthStr;

use super::console::escaped;

/// Rows are held back, to find the columns' widths, up to this many or for this long.
const MOST_HELD: usize = 1000;
const LONGEST_HOLD: Duration = Duration::from_secs(1);
/// A longer cell is printed whole, but does not widen its column.
const WIDEST: usize = 100;

pub struct Table {
    /// `None` once it is printed.
    header: Option<Vec<String>>,
    is_numeric: Vec<bool>,
    widths: Vec<usize>,
    held: Vec<Vec<String>>,
    printed_at: Instant,
    room: usize,
    left_out: usize,
}

impl Table {
    pub fn new(schema: &Schema, most_rows: usize) -> Self {
        let fields = || schema.fields().iter();
        Self {
            header: Some(fields().map(|field| escaped(field.name())).collect()),
            is_numeric: fields()
                .map(|field| field.data_type().is_numeric())
                .collect(),
            widths: vec![0; fields().len()],
            held: Vec::new(),
            printed_at: Instant::now(),
            room: most_rows,
            left_out: 0,
        }
    }

    pub fn add(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<(), ArrowError> {
        let shown = batch.num_rows().min(self.room);
        self.room -= shown;
        self.left_out += batch.num_rows() - shown;
        let start = self.held.len();
        self.held.resize(start + shown, Vec::new());
        let options = FormatOptions::new()
            .with_null("NULL")
            .with_timestamp_format(Some("%F %T%.f"));
        for (column, field) in batch.columns().iter().zip(batch.schema_ref().fields()) {
            let formatter = ArrayFormatter::try_new(column, &options)?;
            for (row, cells) in self.held[start..].iter_mut().enumerate() {
                let text = match float(column, row) {
                    Some(value) => rounded(value),
                    None => formatter.value(row).try_to_string()?,
                };
                // The plans of EXPLAIN are our own text, and are meant to take several lines.
                cells.push(
                    match field.name() == "plan" && batch.schema_ref().index_of("plan_type").is_ok()
                    {
                        true => Vec::from_iter(text.lines().map(escaped)).join("\n"),
                        false => escaped(&text),
                    },
                );
            }
        }
        if self.held.len() >= MOST_HELD || (shown > 0 && self.printed_at.elapsed() > LONGEST_HOLD) {
            self.print_held(out);
        }
        Ok(())
    }

    pub fn finish(mut self, out: &mut Vec<u8>) {
        self.print_held(out);
        if self.left_out > 0 {
            let note = format!(
                "... and {} more rows; COPY (query) TO 'file.csv' writes them all\n",
                self.left_out
            );
            out.extend(note.bytes());
        }
        out.push(b'\n');
    }

    fn print_held(&mut self, out: &mut Vec<u8>) {
        for row in self.header.iter().chain(&self.held) {
            for (width, cell) in self.widths.iter_mut().zip(row) {
                let longest = cell.lines().map(str::width).max().unwrap_or(0);
                *width = longest.min(WIDEST).max(*width);
            }
        }
        if let Some(header) = self.header.take() {
            self.print_row(&header, out);
            self.print_row(
                &Vec::from_iter(self.widths.iter().map(|width| "─".repeat(*width))),
                out,
            );
        }
        for row in std::mem::take(&mut self.held) {
            self.print_row(&row, out);
        }
        self.printed_at = Instant::now();
    }

    fn print_row(&self, cells: &[String], out: &mut Vec<u8>) {
        let mut columns = Vec::from_iter(cells.iter().map(|cell| cell.lines()));
        let height = cells
            .iter()
            .map(|cell| cell.lines().count())
            .max()
            .unwrap_or(0);
        for _ in 0..height.max(1) {
            let mut line = String::new();
            for (place, lines) in columns.iter_mut().enumerate() {
                let text = lines.next().unwrap_or_default();
                let padding = " ".repeat(self.widths[place].saturating_sub(text.width()));
                match self.is_numeric[place] {
                    true => line.extend([&padding, text, "  "]),
                    false => line.extend([text, &padding, "  "]),
                }
            }
            writeln!(out, "{}", line.trim_end()).expect("writing to memory cannot fail");
        }
    }
}

fn float(column: &dyn Array, row: usize) -> Option<f64> {
    match column.data_type() {
        _ if column.is_null(row) => None,
        DataType::Float64 => Some(column.as_primitive::<Float64Type>().value(row)),
        DataType::Float32 => Some(column.as_primitive::<Float32Type>().value(row).into()),
        _ => None,
    }
}

/// Four decimals, or scientific notation where those would say too little or too much.
fn rounded(value: f64) -> String {
    match value == 0.0 || (1e-3..1e15).contains(&value.abs()) {
        true => format!("{value:.4}"),
        false => format!("{value:.3e}"),
    }
}
