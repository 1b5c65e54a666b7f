//! Values as the text of a table's cells.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Float32Type, Float64Type, Schema};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::cli::text::escaped_except;

/// How a column is formatted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CellKind {
    /// May be cut.
    Text,
    /// The plans of EXPLAIN, which are meant to take several lines.
    Plan,
    /// Never cut: a time or a truth value.
    Whole,
    Number,
    /// A number with a bar.
    Auc,
}

pub struct Cell {
    pub text: String,
    /// The value of a float.
    pub float: Option<f64>,
    pub is_null: bool,
}

impl CellKind {
    pub fn of(field: &Field, schema: &Schema) -> Self {
        match field.data_type() {
            DataType::Float32 | DataType::Float64 if has_bar(field.name()) => Self::Auc,
            other if other.is_numeric() => Self::Number,
            other if other.is_temporal() || *other == DataType::Boolean => Self::Whole,
            _ if field.name() == "plan" && schema.index_of("plan_type").is_ok() => Self::Plan,
            _ => Self::Text,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Number | Self::Auc)
    }

    pub fn may_shrink(self) -> bool {
        matches!(self, Self::Text | Self::Plan)
    }
}

/// `auc`, `val_auc`, `auc(label, score)`, `avg(auc)` or `mrr`, but not `stddev(auc)` or `auction`.
fn has_bar(name: &str) -> bool {
    let name = name.to_lowercase();
    let name = match name.split_once('(') {
        Some(("avg" | "min" | "max" | "median", argument)) => argument.trim_end_matches(')'),
        Some((function, _)) => function,
        None => &name,
    };
    matches!(name.rsplit(['_', '.', ' ']).next(), Some("auc" | "mrr"))
}

pub fn rows_of(batch: &RecordBatch, kinds: &[CellKind]) -> Result<Vec<Vec<Cell>>, ArrowError> {
    let options = FormatOptions::new()
        .with_null("NULL")
        .with_timestamp_format(Some("%F %T%.f"));
    let mut rows = Vec::from_iter((0..batch.num_rows()).map(|_| Vec::with_capacity(kinds.len())));
    for (column, kind) in batch.columns().iter().zip(kinds) {
        let formatter = ArrayFormatter::try_new(column, &options)?;
        let kept: &[char] = if *kind == CellKind::Plan {
            &['\n']
        } else {
            &[]
        };
        for (row, cells) in rows.iter_mut().enumerate() {
            let float = float(column, row);
            let text = match float {
                Some(value) => rounded(value),
                None => escaped_except(&formatter.value(row).try_to_string()?, kept),
            };
            let is_null = column.is_null(row);
            cells.push(Cell {
                text,
                float,
                is_null,
            });
        }
    }
    Ok(rows)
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
