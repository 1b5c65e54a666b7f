//! One file: what kind it is, what its columns are, and how its rows become batches.

use std::path::Path;

use arrow::array::{RecordBatch, new_empty_array};
use arrow::datatypes::{DataType, SchemaRef};
use memchr::memrchr2;

use super::byte_source::ByteSource;
use super::chunks::{self, TextChunk, TextChunks};
use super::csv::CsvDialect;
use super::{ReadOptions, csv, jodie, json, parquet};
use crate::edge_columns::{ColumnOptions, EdgeColumns};
use crate::format::{self, Delimiter, Format};
use crate::raw_batch::{RawBatch, RawColumn, column_names};
use crate::value::TypeSource;
use crate::{Error, Result};

/// A file that is not empty, with the format and the columns found at its start.
pub struct InputFile {
    stream: ByteSource,
    kind: FileKind,
    /// Its columns. Later lines of JSON may bring more.
    pub names: Vec<String>,
    wanted: Option<&'static [&'static str]>,
}

enum FileKind {
    Delimited(CsvDialect),
    Json,
    Parquet(SchemaRef),
}

/// Rows that have been read, but not yet parsed.
pub(super) enum Unparsed {
    Text(TextChunk),
    /// With the number of rows before it.
    Batch(RecordBatch, u64),
}

/// Unparsed rows, each with how many bytes of the file had been read by then.
pub(super) type UnparsedChunks = Box<dyn Iterator<Item = Result<(Unparsed, u64)>> + Send>;

impl InputFile {
    pub(super) fn open(path: &Path, options: &ReadOptions) -> Result<Option<Self>> {
        let mut stream = ByteSource::new(path)?;
        let format = options.file.format.or(format::by_name(path).0);
        let (kind, names) = if format == Some(Format::Parquet) || stream.is_parquet()? {
            stream = stream.decompressed()?;
            let schema = parquet::schema(&stream)?;
            (FileKind::Parquet(schema.clone()), column_names(&schema))
        } else {
            stream.may_grow = options.may_grow;
            match text_kind(&mut stream, format, options)? {
                Some(found) => found,
                None => return Ok(None),
            }
        };
        if options.columns.is_some() && !matches!(&kind, FileKind::Delimited(it) if !it.is_jodie) {
            let reason = format!("{} names its own columns", path.display());
            return Err(Error::option("columns", reason));
        }
        check_distinct(&names).map_err(|reason| Error::in_file(path, reason))?;
        let wanted = options.wanted;
        Ok(Some(Self {
            stream,
            kind,
            names,
            wanted,
        }))
    }

    /// The path, as the user gave it.
    pub fn path(&self) -> &Path {
        &self.stream.path
    }

    pub(super) fn bytes(&self) -> u64 {
        self.stream.bytes
    }

    /// Whether the names come from the file or an option, and not from the columns' positions.
    pub fn has_names(&self) -> bool {
        !matches!(&self.kind, FileKind::Delimited(dialect) if !dialect.has_names)
    }

    /// The column of row numbers that a data frame left, if there is one.
    pub fn index_column(&self) -> Option<&str> {
        match &self.kind {
            FileKind::Delimited(dialect) => dialect.has_index.then(|| self.names[0].as_str()),
            FileKind::Json => None,
            FileKind::Parquet(schema) => parquet::index_column(schema),
        }
    }

    /// Which columns make an edge: by their names, or else by their positions.
    pub(crate) fn roles(
        &self,
        given: &ColumnOptions,
        properties: &[String],
    ) -> Result<EdgeColumns> {
        match &self.kind {
            FileKind::Delimited(dialect) if !dialect.has_names => {
                given.roles_by_position(&self.names[usize::from(dialect.has_index)..])
            }
            _ => given.roles(&self.names, properties),
        }
    }

    /// Names this file in an error about what it holds.
    pub fn with_path(&self, error: Error) -> Error {
        match error {
            Error::Invalid(reason) => Error::in_file(self.path(), reason),
            other => other,
        }
    }

    /// A warning if the detection of the header may be wrong.
    pub(super) fn warning(&self) -> Option<String> {
        let FileKind::Delimited(dialect) = &self.kind else {
            return None;
        };
        let warning = dialect.warning.as_ref()?;
        Some(format!("{}: {warning}", self.path().display()))
    }

    /// Whether the file states the types of its columns.
    pub fn declares_types(&self) -> bool {
        matches!(self.kind, FileKind::Parquet(_))
    }

    /// Whether the file is JSON, in which a truncated row cannot look complete.
    pub fn is_json(&self) -> bool {
        matches!(self.kind, FileKind::Json)
    }

    /// The last column of a delimited file, in which a row that is cut short may look whole.
    pub fn last_column(&self) -> Option<&str> {
        let last = self.names.last().map(String::as_str);
        last.filter(|_| matches!(self.kind, FileKind::Delimited(_)))
    }

    /// Whether a bare cell may hold a comma, as those of a spreadsheet in much of Europe do.
    pub fn may_have_decimal_commas(&self) -> bool {
        matches!(&self.kind, FileKind::Delimited(dialect) if dialect.delimiter != Delimiter::COMMA)
    }

    /// A batch with no rows, and the columns that the start of the file shows.
    pub fn empty_batch(&self) -> RawBatch {
        let path = &self.stream.path;
        match &self.kind {
            FileKind::Parquet(schema) => {
                RawBatch::of_batch(&RecordBatch::new_empty(schema.clone()), None, 0)
            }
            FileKind::Delimited(dialect) => self.parse_csv(TextChunk::default(), dialect),
            FileKind::Json => {
                let column = |name: &String| RawColumn {
                    name: name.clone(),
                    values: new_empty_array(&DataType::Utf8View),
                    type_source: TypeSource::Text,
                };
                RawBatch::of_lines(
                    self.names.iter().map(column),
                    path,
                    Vec::new(),
                    Default::default(),
                )
            }
        }
    }

    fn parse_csv(&self, chunk: TextChunk, dialect: &CsvDialect) -> RawBatch {
        let mut raw = csv::parse(chunk, dialect, &self.names, &self.stream.path);
        if dialect.is_jodie {
            jodie::gather_features(&mut raw);
        }
        raw
    }

    pub(super) fn chunks(&self) -> Result<UnparsedChunks> {
        let chunks = match &self.kind {
            FileKind::Parquet(_) => return parquet::batches(&self.stream),
            FileKind::Json => TextChunks::new(&self.stream, None, 0, 1)?,
            FileKind::Delimited(dialect) => TextChunks::new(
                &self.stream,
                Some(dialect.delimiter).filter(|_| !dialect.ignores_quotes),
                dialect.start,
                dialect.line,
            )?,
        };
        let unparsed = |(chunk, done)| (Unparsed::Text(chunk), done);
        Ok(Box::new(chunks.map(move |chunk| chunk.map(unparsed))))
    }

    pub(super) fn parse(&self, rows: Unparsed) -> Result<RawBatch> {
        let path = &self.stream.path;
        let chunk = match rows {
            Unparsed::Batch(batch, before) => {
                return Ok(RawBatch::of_batch(&batch, Some(path.clone()), before));
            }
            Unparsed::Text(chunk) => chunk,
        };
        let is_unterminated = chunk.is_unterminated;
        let mut raw = match &self.kind {
            FileKind::Delimited(dialect) => self.parse_csv(chunk, dialect),
            _ => json::parse(&chunk.text, chunk.line, self.wanted, &self.stream)?,
        };
        raw.is_unterminated = is_unterminated;
        Ok(raw)
    }
}

/// The kind of a text file and its columns, unless it is empty.
fn text_kind(
    stream: &mut ByteSource,
    format: Option<Format>,
    options: &ReadOptions,
) -> Result<Option<(FileKind, Vec<String>)>> {
    let mut head = chunks::head(stream)?;
    let is_json = format == Some(Format::Jsonl) || format.is_none() && json::starts(&head);
    if is_json && head.trim_ascii_start().starts_with(b"[") {
        stream.is_array = true;
        head = chunks::head(stream)?;
    }
    if head.trim_ascii().is_empty() {
        return Ok(None);
    }
    if is_json {
        return Ok(Some((FileKind::Json, json::names(&head, stream)?)));
    }
    // A line that may be half written tells neither the columns nor the delimiter.
    if stream.may_grow && options.file.header == Some(true) {
        let Some(end) = memrchr2(b'\n', b'\r', &head) else {
            return Ok(None);
        };
        head.truncate(end + 1);
    }
    let found = match format {
        Some(Format::Jodie) => jodie::find(&head, options),
        _ => jodie::check_absent(&head, options)
            .and_then(|()| CsvDialect::find(&head, format, options)),
    };
    let (dialect, names) = found.map_err(|reason| Error::in_file(&stream.path, reason))?;
    Ok(Some((FileKind::Delimited(dialect), names)))
}

/// Fails if two columns would be one to SQL.
pub fn check_distinct(names: &[String]) -> std::result::Result<(), String> {
    let mut seen = hashbrown::HashSet::new();
    match names.iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(format!("two columns are named {name}; rename one")),
        None => Ok(()),
    }
}
