//! The kinds of file, and the options that describe one for reading or writing.

use std::path::Path;

use serde::Deserialize;

/// A kind of file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Cells between commas, or between another delimiter.
    Csv,
    /// Cells between tabs.
    Tsv,
    /// An edge list: cells between runs of spaces.
    Edges,
    /// One JSON object on each line. One array of objects can be read too.
    #[serde(alias = "json", alias = "ndjson")]
    Jsonl,
    /// Apache Parquet.
    Parquet,
    /// The JODIE benchmarks: a user, an item, a time, a state label and any number of features.
    Jodie,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
}

/// What a name such as `edges.csv.gz` says.
pub fn by_name(path: &Path) -> (Option<Format>, Option<Compression>) {
    let name = path.file_name().unwrap_or_default();
    let name = name.to_string_lossy().to_lowercase();
    let mut extensions = Vec::from_iter(name.split('.').skip(1));
    let compression = match extensions.last() {
        Some(&"gz") => Some(Compression::Gzip),
        Some(&"zst" | &"zstd") => Some(Compression::Zstd),
        _ => None,
    };
    extensions.pop_if(|_| compression.is_some());
    let format = match extensions.last() {
        Some(&"csv") => Some(Format::Csv),
        Some(&"tsv" | &"tab") => Some(Format::Tsv),
        Some(&"jsonl" | &"ndjson" | &"json") => Some(Format::Jsonl),
        Some(&"parquet" | &"pq") => Some(Format::Parquet),
        _ => None,
    };
    (format, compression)
}

/// What separates cells: one ASCII character, `'tab'` or `'space'`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Delimiter(pub u8);

impl Delimiter {
    pub const COMMA: Self = Self(b',');
    pub const TAB: Self = Self(b'\t');
    /// Stands for any run of spaces and tabs.
    pub const SPACES: Self = Self(b' ');
}

impl TryFrom<String> for Delimiter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.to_lowercase().as_bytes() {
            b"\t" | b"\\t" | b"tab" => Ok(Self::TAB),
            b" " | b"space" => Ok(Self::SPACES),
            &[byte] if !byte.is_ascii_alphanumeric() && !b"\"\r\n".contains(&byte) => {
                Ok(Self(byte))
            }
            _ => Err(format!(
                "expected one character such as ',' or ';', or 'tab' or 'space', not '{text}'"
            )),
        }
    }
}

/// How a file is laid out, where it does not show that itself.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct FileOptions {
    /// The kind of file. By default, its name or its content tells.
    pub format: Option<Format>,
    /// What separates the cells of a text file.
    pub delimiter: Option<Delimiter>,
    /// Whether a text file has a row of column names.
    pub header: Option<bool>,
    /// Whether text that a spreadsheet would run as a formula stands behind an apostrophe.
    pub escape_formulas: Option<bool>,
}

/// Whether an export puts an apostrophe before `text`, and an import takes it away again.
///
/// Text that has apostrophes there already gets one more, so that the two never meet.
pub fn is_formula(text: &[u8]) -> bool {
    let apostrophes = text.iter().take_while(|byte| **byte == b'\'').count();
    let text = &text[apostrophes..];
    matches!(text, [b'\t' | b'\r', ..])
        || matches!(text.trim_ascii_start(), [b'=' | b'+' | b'-' | b'@', ..])
}
