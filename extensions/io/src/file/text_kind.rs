//! Tells from the first lines of a text file whether it is JSON, JODIE's, KONECT's or other CSV.

use memchr::{memmem, memrchr2};

use super::byte_source::{ByteSource, NOT_TEXT};
use super::csv::CsvDialect;
use super::input_file::FileKind;
use super::json::RowsAt;
use super::{ReadOptions, chunks, jodie, json, konect};
use crate::format::Format;
use crate::{Error, Result};

fn is_json(head: &[u8], format: Option<Format>) -> bool {
    format == Some(Format::Jsonl) || format.is_none() && json::starts(head)
}

/// The first lines of a text file. If it is one JSON value, `source` is set to give its rows.
pub(super) fn rows_head(
    source: &mut ByteSource,
    format: Option<Format>,
    options: &ReadOptions,
) -> Result<Vec<u8>> {
    let head = chunks::head(source)?;
    let is_nested = |(key, words): &(&'static str, &[&str])| {
        words
            .iter()
            .any(|word| memmem::find(&head, word.as_bytes()).is_some())
            && json::has_array(&head, key)
    };
    source.rows_at = match head.trim_ascii_start() {
        _ if !is_json(&head, format) => None,
        [b'[', ..] => Some(RowsAt::Root),
        _ => options
            .nested_rows
            .filter(is_nested)
            .map(|(key, _)| RowsAt::Key(key)),
    };
    if source.rows_at.is_some() {
        chunks::head(source)
    } else {
        Ok(head)
    }
}

/// The kind of a text file and its columns, unless it is empty.
pub(super) fn text_kind(
    mut head: Vec<u8>,
    source: &ByteSource,
    format: Option<Format>,
    options: &ReadOptions,
) -> Result<Option<(FileKind, Vec<String>)>> {
    if head.trim_ascii().is_empty() {
        return Ok(None);
    }
    if matches!(head[..], [0, 1..=255, 0, ..] | [1..=255, 0, 1..=255, 0, ..]) {
        let reason = NOT_TEXT.replace(
            "windows-1252",
            if head[0] == 0 { "utf-16be" } else { "utf-16le" },
        );
        return Err(Error::in_file(&source.path, format!("the file {reason}")));
    }
    if source.rows_at.is_some() || is_json(&head, format) {
        return Ok(Some((FileKind::Json, json::names(&head, source)?)));
    }
    // A line that may be half written tells neither the columns nor the delimiter.
    if source.may_grow && options.file.header == Some(true) {
        let Some(end) = memrchr2(b'\n', b'\r', &head) else {
            return Ok(None);
        };
        head.truncate(end + 1);
    }
    let is_jodie =
        format == Some(Format::Jodie) || options.columns.is_none() && jodie::starts(&head, options);
    let found = match konect::is_bipartite(&head) {
        _ if is_jodie => jodie::find(&head, options),
        Some(_) => konect::find(&head, options),
        None => CsvDialect::find(&head, format, options),
    };
    let (dialect, names) = found.map_err(|reason| Error::in_file(&source.path, reason))?;
    Ok(Some((FileKind::Delimited(dialect), names)))
}
