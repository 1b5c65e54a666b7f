//! KONECT's edge lists, whose first line says what kind of graph they hold, as in `% bip positive`.

use super::ReadOptions;
use super::csv::{CsvDialect, sniff_best_delimiter};
use super::lines::{is_comment_mark, lines};
use crate::format::Delimiter;

/// The last two columns are optional.
const NAMES: [&str; 4] = ["src", "dst", "weight", "ts"];
#[rustfmt::skip]
const WEIGHTS: [&str; 9] = [
    "unweighted", "positive", "posweighted", "signed", "multisigned", "weighted", "multiweighted",
    "dynamic", "multiposweighted",
];

/// Whether the graph is bipartite, if `head` starts a KONECT file.
pub fn is_bipartite(head: &[u8]) -> Option<bool> {
    let first = lines(head).find(|line| !line.trim_ascii().is_empty())?;
    let first = str::from_utf8(first).ok()?.trim_start_matches([' ', '"']);
    let first = first.strip_prefix('%')?.to_ascii_lowercase();
    let mut words = first
        .split(|next: char| !next.is_alphabetic())
        .filter(|word| !word.is_empty());
    let (kind, weights) = (words.next()?, words.next()?);
    (["sym", "asym", "bip"].contains(&kind) && WEIGHTS.contains(&weights)).then_some(kind == "bip")
}

/// The dialect of a KONECT file that starts with `head`, and the names of its columns.
pub fn find(head: &[u8], options: &ReadOptions) -> Result<(CsvDialect, Vec<String>), String> {
    let mut options = options.clone();
    // One row may have both spaces and tabs. Only a copy that was saved again has other delimiters.
    let row = lines(head).find(|line| line.first().is_some_and(|first| !is_comment_mark(*first)));
    if !row
        .unwrap_or_default()
        .iter()
        .any(|byte| b",;|".contains(byte))
    {
        options.file.delimiter.get_or_insert(Delimiter::SPACES);
    }
    let sniffed = sniff_best_delimiter(head, None, &options);
    let width = sniffed
        .full_rows()
        .map(|row| row.filled_width())
        .max()
        .unwrap_or(NAMES.len());
    if options.columns.is_none() && sniffed.header(&options).is_none() && width <= NAMES.len() {
        options.columns = Some(NAMES[..width].iter().map(|name| name.to_string()).collect());
    }
    let (mut dialect, names) = CsvDialect::find(head, None, &options)?;
    dialect.is_bipartite = is_bipartite(head) == Some(true);
    Ok((dialect, names))
}
