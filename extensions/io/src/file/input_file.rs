//! One file: what kind it is, what its columns are, and how its rows become batches.

use std::path::Path;

use arrow::array::{RecordBatch, UInt32Array, new_empty_array};
use arrow::compute::take;
use arrow::datatypes::DataType;
use memchr::memmem;

use super::byte_source::{ByteSource, Content};
use super::chunks::{TextChunk, TextChunks};
use super::csv::CsvDialect;
use super::parquet::ParquetFile;
use super::paths::Partitions;
use super::text_kind::{rows_head, text_kind};
use super::{ReadOptions, csv, jodie, json, parquet, workbook};
use crate::edge_columns::{ColumnOptions, EdgeColumns};
use crate::format::{self, Delimiter, Format};
use crate::raw_batch::{RawBatch, RawColumn, column_names};
use crate::value::property::may_not_fit;
use crate::value::{TypeSource, date};
use crate::{BIPARTITE_MARK, Error, Result};

/// A file that is not empty, with the format and the columns found at its start.
pub struct InputFile {
    source: ByteSource,
    kind: FileKind,
    /// Its columns. Later lines of JSON may bring more.
    pub names: Vec<String>,
    /// The last of those columns, whose values are in its path.
    partitions: Partitions,
    wanted: Option<&'static [&'static str]>,
    /// False if its start shows that it has no dates such as `03/04/2021`.
    pub(crate) may_have_unordered_dates: bool,
    /// Whether it is delimited, and its start has text such as `7.0` or `1.2E+15`.
    pub(crate) may_have_respelled_numbers: bool,
}

pub(super) enum FileKind {
    Delimited(CsvDialect),
    Json,
    Parquet(ParquetFile),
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
    pub(super) fn open(mut source: ByteSource, options: &ReadOptions) -> Result<Option<Self>> {
        let (path, mut may_have_unordered_dates) = (source.path.clone(), true);
        let mut has_floats = false;
        let format = options.file.format.or(format::by_name(&path).0);
        let unsupported =
            |kind| Error::in_file(&path, format!("the file is {kind}; unpack it first"));
        let (kind, names) = match source.content {
            _ if workbook::is_workbook(&source) => {
                let (sheet, options) = workbook::to_csv(&source, options)?;
                return Self::open(sheet, &options);
            }
            Content::Unsupported(kind) => return Err(unsupported(kind)),
            Content::Text if format != Some(Format::Parquet) || source.bytes == 0 => {
                (source.may_grow, source.encoding) = (options.may_grow, options.encoding);
                let head = rows_head(&mut source, format, options)?;
                may_have_unordered_dates = date::may_have_unordered(&head);
                has_floats = [".0", "E+"]
                    .iter()
                    .any(|it| memmem::find(&head, it.as_bytes()).is_some());
                match text_kind(head, &source, format, options)? {
                    Some(found) => found,
                    None => return Ok(None),
                }
            }
            Content::Text | Content::Parquet => {
                source = source.decompressed()?;
                let file = ParquetFile::open(&source, options.wanted)?;
                let names = column_names(&file.schema);
                (FileKind::Parquet(file), names)
            }
            _ => return Err(unsupported("an archive in an archive")),
        };
        if options.columns.is_some() && !matches!(&kind, FileKind::Delimited(it) if !it.is_jodie) {
            let reason = format!("{} names its own columns", path.display());
            return Err(Error::option("columns", reason));
        }
        check_distinct(&names).map_err(|reason| Error::in_file(&path, reason))?;
        Ok(Some(Self {
            may_have_respelled_numbers: has_floats && matches!(kind, FileKind::Delimited(_)),
            source,
            kind,
            names,
            partitions: Vec::new(),
            wanted: options.wanted,
            may_have_unordered_dates,
        }))
    }

    /// A column that the file has itself is read from there.
    pub(super) fn add_partitions(&mut self, partitions: Partitions) {
        for (name, value) in partitions {
            if !self.names.contains(&name) {
                self.names.push(name.clone());
                self.partitions.push((name, value));
            }
        }
    }

    /// The columns that are in the file, and not in its path.
    fn stored_names(&self) -> &[String] {
        &self.names[..self.names.len() - self.partitions.len()]
    }

    /// Whether the file says that its sources and destinations are different things.
    pub(crate) fn is_bipartite(&self) -> bool {
        match &self.kind {
            FileKind::Delimited(dialect) => dialect.is_bipartite,
            FileKind::Json => false,
            FileKind::Parquet(file) => file.schema.metadata().contains_key(BIPARTITE_MARK),
        }
    }

    /// Whether the start of the file shows this column, even if it is not wanted.
    pub fn has_column(&self, name: &str) -> bool {
        let is_stored = matches!(&self.kind, FileKind::Parquet(file) if file.has_column(name));
        is_stored || self.names.iter().any(|known| known == name)
    }

    /// The path, as the user gave it.
    pub fn path(&self) -> &Path {
        &self.source.path
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.source.bytes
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
            FileKind::Parquet(file) => parquet::index_column(&file.schema),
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
                given.roles_by_position(&self.stored_names()[usize::from(dialect.has_index)..])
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

    /// Whether the file declares numbers that may not fit a BIGINT or a DOUBLE.
    pub(crate) fn has_wide_numbers(&self) -> bool {
        matches!(&self.kind, FileKind::Parquet(file) if file.schema.fields().iter().any(|it| may_not_fit(it.data_type())))
    }

    /// Whether the file is JSON, in which a truncated row cannot look complete.
    pub fn is_json(&self) -> bool {
        matches!(self.kind, FileKind::Json)
    }

    /// The last column of a delimited file, in which a row that is cut short may look whole.
    pub fn last_column(&self) -> Option<&str> {
        let last = self.stored_names().last().map(String::as_str);
        last.filter(|_| matches!(self.kind, FileKind::Delimited(_)))
    }

    /// Whether a bare cell may hold a comma, as those of a spreadsheet in much of Europe do.
    pub fn may_have_decimal_commas(&self) -> bool {
        matches!(&self.kind, FileKind::Delimited(dialect) if dialect.syntax.delimiter != Delimiter::COMMA)
    }

    /// A batch with no rows, and the columns that the start of the file shows.
    pub fn empty_batch(&self) -> Result<RawBatch> {
        let column = |name: &String| RawColumn {
            name: name.clone(),
            values: new_empty_array(&DataType::Utf8View),
            type_source: TypeSource::Text,
        };
        match &self.kind {
            FileKind::Parquet(file) => self.parse(Unparsed::Batch(
                RecordBatch::new_empty(file.schema.clone()),
                0,
            )),
            FileKind::Delimited(_) => self.parse(Unparsed::Text(TextChunk::default())),
            FileKind::Json => {
                let columns = self.stored_names().iter().map(column);
                self.with_partitions(RawBatch::of_lines(
                    columns,
                    &self.source.path,
                    Vec::new(),
                    Default::default(),
                ))
            }
        }
    }

    /// The first rows.
    pub fn first_batch(&self) -> Result<RawBatch> {
        match self.chunks()?.next().transpose()? {
            Some((rows, _)) => self.parse(rows),
            None => self.empty_batch(),
        }
    }

    pub(super) fn chunks(&self) -> Result<UnparsedChunks> {
        let chunks = match &self.kind {
            FileKind::Parquet(file) => {
                let bytes_per_row = self.bytes() as f64 / file.rows().max(1) as f64;
                let unparsed = move |(batch, before): (RecordBatch, u64)| {
                    let done = (before + batch.num_rows() as u64) as f64 * bytes_per_row;
                    (Unparsed::Batch(batch, before), done as u64)
                };
                return Ok(Box::new(
                    file.batches(&self.source)?.map(move |it| it.map(unparsed)),
                ));
            }
            FileKind::Json if self.wanted.is_some() => {
                TextChunks::new(&self.source, None, 0, 1)?.in_large_chunks()
            }
            FileKind::Json => TextChunks::new(&self.source, None, 0, 1)?,
            FileKind::Delimited(it) => {
                TextChunks::new(&self.source, Some(it.syntax), it.start, it.line)?
            }
        };
        let unparsed = |(chunk, done)| (Unparsed::Text(chunk), done);
        Ok(Box::new(chunks.map(move |chunk| chunk.map(unparsed))))
    }

    fn parse(&self, rows: Unparsed) -> Result<RawBatch> {
        self.parse_needed(rows, None)
    }

    /// With `needed`, other columns may be left out even if they are wanted.
    pub(super) fn parse_needed(&self, rows: Unparsed, needed: Option<&[&str]>) -> Result<RawBatch> {
        let path = &self.source.path;
        let raw = match (rows, &self.kind) {
            (Unparsed::Batch(batch, before), _) => {
                RawBatch::of_batch(&batch, Some(path.clone()), before)
            }
            (Unparsed::Text(chunk), FileKind::Delimited(dialect)) => {
                let is_unterminated = chunk.is_unterminated;
                let mut raw = csv::parse(chunk, dialect, self.stored_names(), path);
                if dialect.is_jodie {
                    jodie::gather_features(&mut raw);
                }
                raw.is_unterminated = is_unterminated;
                // A half-written date may read as a year.
                raw.has_file_times = !(is_unterminated && self.source.may_grow);
                let is_cut = is_unterminated && !self.source.may_grow;
                raw.cut_column = self.last_column().filter(|_| is_cut).map(str::to_owned);
                raw
            }
            (Unparsed::Text(chunk), _) => {
                let mut raw =
                    json::parse(chunk.text, chunk.line, needed.or(self.wanted), &self.source)?;
                raw.is_unterminated = chunk.is_unterminated;
                raw
            }
        };
        self.with_partitions(raw)
    }

    fn with_partitions(&self, mut raw: RawBatch) -> Result<RawBatch> {
        for (name, value) in &self.partitions {
            raw.columns.retain(|column| column.name != *name);
            raw.columns.push(RawColumn {
                name: name.clone(),
                values: take(value, &UInt32Array::from_value(0, raw.rows), None)?,
                type_source: TypeSource::Declared,
            });
        }
        Ok(raw)
    }
}

/// Fails if two columns would be one to SQL.
pub fn check_distinct(names: &[String]) -> std::result::Result<(), String> {
    let mut seen = hashbrown::HashSet::new();
    match names.iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(format!("two columns are named {name}; rename one")),
        None => Ok(()),
    }
}
