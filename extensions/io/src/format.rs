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
    Xz,
    Bzip2,
}

/// What a name such as `edges.csv.gz` says.
pub fn by_name(path: &Path) -> (Option<Format>, Option<Compression>) {
    let name = path.file_name().unwrap_or_default();
    let name = name.to_string_lossy().to_lowercase();
    let mut extensions = Vec::from_iter(name.split('.').skip(1));
    let compression = match extensions.last() {
        Some(&"gz") => Some(Compression::Gzip),
        Some(&"zst" | &"zstd") => Some(Compression::Zstd),
        Some(&"xz") => Some(Compression::Xz),
        Some(&"bz2") => Some(Compression::Bzip2),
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

/// What separates cells: one character or several, `'tab'` or `'space'`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Delimiter {
    bytes: [u8; Self::MAX_BYTES],
    length: u8,
}

impl Delimiter {
    const MAX_BYTES: usize = 15;
    pub const COMMA: Self = Self::new(",");
    pub const TAB: Self = Self::new("\t");
    /// Stands for any run of spaces and tabs.
    pub const SPACES: Self = Self::new(" ");

    pub const fn new(text: &str) -> Self {
        let (mut bytes, length) = ([0; Self::MAX_BYTES], text.len() as u8);
        bytes
            .split_at_mut(text.len())
            .0
            .copy_from_slice(text.as_bytes());
        Self { bytes, length }
    }

    #[inline(always)]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.length)]
    }

    #[inline(always)]
    pub fn first_byte(&self) -> u8 {
        self.bytes[0]
    }
}

impl TryFrom<String> for Delimiter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let marks = text.replace("\\t", "\t");
        let is_valid = (1..=Self::MAX_BYTES).contains(&marks.len())
            && !marks.starts_with(|first: char| first.is_ascii_alphanumeric())
            && !marks.contains(['"', '\r', '\n']);
        match text.to_lowercase().as_str() {
            "tab" => Ok(Self::TAB),
            "space" => Ok(Self::SPACES),
            _ if is_valid => Ok(Self::new(&marks)),
            _ => Err(format!(
                "expected punctuation such as ';' or '::', or 'tab' or 'space', not '{text}'"
            )),
        }
    }
}

/// How the cells of a delimited file are quoted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Quotes {
    /// With double quotes, which are doubled inside a cell.
    #[serde(rename = "true")]
    Double,
    /// Not at all: quotes are ordinary characters.
    #[serde(rename = "false")]
    None,
    /// With double quotes. A backslash escapes a quote, a delimiter or a line break in any cell.
    Backslash,
    /// With single quotes, which are doubled inside a cell.
    Single,
}

/// A text encoding, by its name in the WHATWG Encoding Standard.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Encoding(pub &'static encoding_rs::Encoding);

impl TryFrom<String> for Encoding {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let labels = [
            name.clone(),
            name.replace('_', "-"),
            name.replace(['-', '_'], ""),
        ];
        let find =
            |label: &String| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        labels.iter().find_map(find).map(Self).ok_or_else(|| {
            format!("'{name}' is not an encoding such as 'windows-1252', 'shift_jis' or 'utf-16le'")
        })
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
