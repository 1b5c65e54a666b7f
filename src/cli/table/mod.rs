//! Rows as aligned columns, printed while a long result is still being computed.

mod cells;
mod layout;

use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::error::ArrowError;
use console::style;
use indicatif::HumanCount;
use unicode_width::UnicodeWidthStr;

use super::text::{ELLIPSIS, bar, cut, escaped, padding, wrapped};
use cells::{Cell, CellKind, rows_of};
use layout::{Column, ColumnLayout, lay_out};
pub use layout::{GAP, distribute_width};

/// Rows are held back, to find the columns' widths, up to this many or for this long.
const MAX_BUFFERED_ROWS: usize = 1000;
const LONGEST_HOLD: Duration = Duration::from_secs(1);
/// In a result of one row, text wraps to this many lines before it is truncated.
const MAX_SINGLE_ROW_LINES: usize = 20;
const FOOTER_LINES: usize = 3;

/// The maximum size of a table. `None` is no limit.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The most rows that are printed together.
    pub rows: Option<usize>,
    pub width: Option<usize>,
}

pub struct Table {
    limits: Limits,
    columns: Vec<Column>,
    /// The column layout of the last header printed, and `None` before the first.
    slots: Option<Vec<ColumnLayout>>,
    held: Vec<Vec<Cell>>,
    printed_at: Instant,
    rows: usize,
    /// The number of rows omitted from the middle of `held`.
    omitted: usize,
}

impl Table {
    pub fn new(schema: &Schema, limits: Limits) -> Self {
        let columns = schema.fields().iter().map(|field| {
            let name = escaped(field.name());
            Column {
                kind: CellKind::of(field, schema),
                widest_cell: 0,
                has_values: false,
                name_width: name.width(),
                name,
            }
        });
        Self {
            limits,
            columns: columns.collect(),
            slots: None,
            held: Vec::new(),
            printed_at: Instant::now(),
            rows: 0,
            omitted: 0,
        }
    }

    pub fn add(&mut self, batch: &RecordBatch, out: &mut String) -> Result<(), ArrowError> {
        let kinds = Vec::from_iter(self.columns.iter().map(|column| column.kind));
        let (count, most) = (batch.num_rows(), self.limits.rows.unwrap_or(usize::MAX));
        let fitting = count.min(most - self.held.len());
        self.held.extend(rows_of(&batch.slice(0, fitting), &kinds)?);
        let last = (count - fitting).min(most / 2);
        if last > 0 {
            self.held.drain(most.div_ceil(2)..most.div_ceil(2) + last);
            self.held
                .extend(rows_of(&batch.slice(count - last, last), &kinds)?);
        }
        self.rows += count;
        self.omitted += count - fitting;
        let is_full = self.limits.rows.is_none() && self.held.len() >= MAX_BUFFERED_ROWS;
        let is_slow = count > 0 && self.printed_at.elapsed() > LONGEST_HOLD;
        if self.omitted == 0 && (is_full || is_slow) {
            self.print_held(out);
        }
        Ok(())
    }

    /// Prints the rest. `is_whole` is false if an error ended the rows.
    pub fn finish(mut self, is_whole: bool, out: &mut String) {
        self.print_held(out);
        if self.limits.width.is_some() || self.omitted > 0 {
            let width = self.limits.width.unwrap_or(usize::MAX);
            for line in wrapped(&self.footer(is_whole), width, FOOTER_LINES) {
                *out += &format!("{}\n", style(line).dim());
            }
        }
    }

    fn footer(&self, is_whole: bool) -> String {
        let mut footer = counted(self.rows, "row");
        if !is_whole {
            footer += " before the statement stopped";
        }
        if self.omitted > 0 {
            footer += &format!(", {} left out", HumanCount(self.omitted as u64));
        }
        let mut hidden = Vec::from_iter(self.columns.iter().map(|column| column.name.as_str()));
        for slot in self.slots.iter().flatten().rev() {
            hidden.remove(slot.column);
        }
        if !hidden.is_empty() {
            let count = counted(hidden.len(), "column");
            footer += &format!("; {count} left out: {}", hidden.join(", "));
        }
        footer
    }

    fn print_held(&mut self, out: &mut String) {
        for row in &self.held {
            for (column, cell) in self.columns.iter_mut().zip(row) {
                let widest = cell.text.lines().map(str::width).max().unwrap_or(0);
                column.widest_cell = column.widest_cell.max(widest);
                column.has_values |= !cell.is_null;
            }
        }
        let slots = lay_out(&self.columns, self.limits.width);
        // In a file, a second header would be taken for a row.
        let has_moved = self.limits.width.is_some() && self.slots.as_ref() != Some(&slots);
        if self.slots.is_none() || has_moved {
            self.print_header(&slots, out);
        }
        let held = std::mem::take(&mut self.held);
        for (index, row) in held.iter().enumerate() {
            self.print_row(&slots, row, out);
            if self.omitted > 0 && index + 1 == held.len().div_ceil(2) {
                self.print_line(&slots, |_| (ELLIPSIS.to_owned(), None), out);
            }
        }
        self.slots = Some(slots);
        self.printed_at = Instant::now();
    }

    fn print_header(&self, slots: &[ColumnLayout], out: &mut String) {
        let name = |slot: &ColumnLayout| match (&self.columns[slot.column].name, self.limits.width)
        {
            (name, Some(_)) => (cut(name, slot.width), None),
            (name, None) => (name.clone(), None),
        };
        let mut names = String::new();
        self.print_line(slots, name, &mut names);
        *out += &format!("{}\n", style(names.trim_end()).bold());
        let rule =
            |slot: &ColumnLayout| "─".repeat(slot.width + slot.bar + usize::from(slot.bar > 0));
        let rule = Vec::from_iter(slots.iter().map(rule)).join(GAP);
        *out += &format!("{}\n", style(rule).dim());
    }

    fn print_row(&self, slots: &[ColumnLayout], row: &[Cell], out: &mut String) {
        let lines_of = |slot: &ColumnLayout| {
            let max_lines = match self.columns[slot.column].kind {
                CellKind::Plan => usize::MAX,
                _ if self.rows == 1 => MAX_SINGLE_ROW_LINES,
                _ => 1,
            };
            let lines = row[slot.column].text.lines();
            match self.limits.width {
                Some(_) => {
                    Vec::from_iter(lines.flat_map(|line| wrapped(line, slot.width, max_lines)))
                }
                None => lines.map(str::to_owned).collect(),
            }
        };
        let cells = Vec::from_iter(slots.iter().map(lines_of));
        let height = cells.iter().map(Vec::len).max().unwrap_or(0).max(1);
        let mut cells = Vec::from_iter(cells.into_iter().map(Vec::into_iter));
        for line in 0..height {
            let mut texts = cells.iter_mut().map(|lines| lines.next());
            let part = |slot: &ColumnLayout| {
                let value = row[slot.column].float.filter(|_| line == 0);
                (texts.next().flatten().unwrap_or_default(), value)
            };
            self.print_line(slots, part, out);
        }
    }

    /// One line, for which `part` gives each slot's text and the value of its bar.
    fn print_line(
        &self,
        slots: &[ColumnLayout],
        mut part: impl FnMut(&ColumnLayout) -> (String, Option<f64>),
        out: &mut String,
    ) {
        let start = out.len();
        for slot in slots {
            let (text, value) = part(slot);
            let spaces = padding(&text, slot.width);
            match self.columns[slot.column].kind.is_number() {
                true => out.extend([spaces, text]),
                false => out.extend([text, spaces]),
            }
            if slot.bar > 0 {
                let share = value.filter(|value| (0.0..=1.0).contains(value));
                let bar = bar(share.unwrap_or(0.0), slot.bar);
                *out += &format!(" {}{}", style(&bar).cyan(), padding(&bar, slot.bar));
            }
            *out += GAP;
        }
        out.truncate(start + out[start..].trim_end().len());
        out.push('\n');
    }
}

/// "1 row", "1,000 rows".
fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", HumanCount(count as u64))
}
