//! Writes JSON Lines.

use std::io::{self, Write};

use arrow::array::RecordBatch;

use super::cell::{self, CellKind, ColumnFormatter};
use crate::Result;

/// Writes each row of `batch` as a JSON object on a line of its own, with every column.
///
/// Times are strings, and so are the floats that JSON lacks: `"NaN"`, `"Infinity"`, `"-Infinity"`.
pub fn write_json_lines(out: &mut dyn Write, batch: &RecordBatch) -> Result<()> {
    let mut text = Vec::new();
    rows(&mut text, batch)?;
    Ok(out.write_all(&text)?)
}

pub(super) fn rows(out: &mut Vec<u8>, batch: &RecordBatch) -> Result<()> {
    let columns = cell::columns(batch)?;
    let mut columns: Vec<_> = columns
        .iter()
        .map(ColumnFormatter::new)
        .collect::<Result<_>>()?;
    let mut keys = Vec::new();
    for field in batch.schema_ref().fields() {
        let mut key = Vec::from_iter((!keys.is_empty()).then_some(b','));
        string(&mut key, field.name().as_bytes())?;
        key.push(b':');
        keys.push(key);
    }
    for row in 0..batch.num_rows() {
        out.push(b'{');
        for (key, cells) in keys.iter().zip(&mut columns) {
            out.extend_from_slice(key);
            match (cells.kind, cells.text(row)?) {
                (_, None) => out.extend_from_slice(b"null"),
                (CellKind::Bare, Some(b"NaN")) => string(out, b"NaN")?,
                (CellKind::Bare, Some(b"inf")) => string(out, b"Infinity")?,
                (CellKind::Bare, Some(b"-inf")) => string(out, b"-Infinity")?,
                (CellKind::Bare | CellKind::Json, Some(json)) => out.extend_from_slice(json),
                (CellKind::Text | CellKind::Formatted, Some(text)) => string(out, text)?,
            }
        }
        out.extend_from_slice(b"}\n");
    }
    Ok(())
}

#[inline]
fn string(out: &mut Vec<u8>, text: &[u8]) -> io::Result<()> {
    if text
        .iter()
        .any(|byte| matches!(byte, ..b' ' | b'"' | b'\\'))
    {
        return Ok(serde_json::to_writer(out, &String::from_utf8_lossy(text))?);
    }
    out.push(b'"');
    out.extend_from_slice(text);
    out.push(b'"');
    Ok(())
}
