//! Reads the files of a path or a glob as pieces, in order.

mod chunks;
mod delimited;
mod json;
mod layout;
mod parquet;
mod records;
mod stream;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use serde::Deserialize;
use tidegraph_options::Options;

use self::chunks::{Chunk, Chunks};
use self::layout::Layout;
use self::stream::Stream;
use crate::format::{self, FileOptions, Format};
use crate::piece::{Piece, column_name};
use crate::{Error, Result, ordered};

/// Names for the columns of a text file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct NameOptions {
    /// The names, in order, for a file with no header; or in place of its header's.
    pub columns: Option<Vec<String>>,
}

/// All that says how files are read.
#[derive(Debug, Clone, Default)]
pub(crate) struct Reading {
    pub file: FileOptions,
    pub columns: Option<Vec<String>>,
    /// The only columns that are needed. A reader may leave the others out.
    pub wanted: Option<&'static [&'static str]>,
}

impl Reading {
    pub fn take(options: &mut Options) -> Result<Self> {
        let names = options.take::<NameOptions>()?.columns;
        Ok(Self {
            file: options.take()?,
            columns: names.map(|names| names.iter().map(|name| column_name(name)).collect()),
            wanted: None,
        })
    }
}

/// A file that holds something, and what its start shows.
pub(crate) struct Source {
    stream: Stream,
    kind: Kind,
    /// Its columns. Later lines of JSON may bring more.
    pub names: Vec<String>,
    wanted: Option<&'static [&'static str]>,
}

enum Kind {
    Delimited(Layout),
    Json,
    Parquet(arrow::datatypes::SchemaRef),
}

/// Rows that have been read, but not yet parsed.
enum Unparsed {
    Text(Chunk),
    /// With the number of rows before it.
    Batch(RecordBatch, u64),
}

/// Unparsed rows, each with how many bytes of the file had been read by then.
type Stretches = Box<dyn Iterator<Item = Result<(Unparsed, u64)>> + Send>;

impl Source {
    fn open(path: &Path, reading: &Reading) -> Result<Option<Self>> {
        let mut stream = Stream::new(path)?;
        let format = reading.file.format.or(format::by_name(path).0);
        let (kind, names) = if format == Some(Format::Parquet) || stream.is_parquet()? {
            stream = stream.decompressed()?;
            let schema = parquet::schema(&stream)?;
            let names = schema
                .fields()
                .iter()
                .map(|field| column_name(field.name()));
            (Kind::Parquet(schema.clone()), names.collect())
        } else {
            let head = chunks::head(&stream)?;
            if head.trim_ascii().is_empty() {
                return Ok(None);
            }
            if format == Some(Format::Jsonl) || format.is_none() && json::starts(&head) {
                (Kind::Json, json::names(&head, &stream.path)?)
            } else {
                let layout = Layout::find(&head, format, reading);
                let (layout, names) = layout.map_err(|why| Error::in_file(path, why))?;
                (Kind::Delimited(layout), names)
            }
        };
        if reading.columns.is_some() && !matches!(kind, Kind::Delimited(_)) {
            let why = format!("{} names its own columns", path.display());
            return Err(Error::option("columns", why));
        }
        check_distinct(&names).map_err(|why| Error::in_file(path, why))?;
        let wanted = reading.wanted;
        Ok(Some(Self {
            stream,
            kind,
            names,
            wanted,
        }))
    }

    pub fn path(&self) -> &Path {
        &self.stream.path
    }

    /// Whether the names come from the file or an option, and not from the columns' positions.
    pub fn has_names(&self) -> bool {
        !matches!(&self.kind, Kind::Delimited(layout) if !layout.has_names)
    }

    /// The column of row numbers that a data frame left, if there is one.
    pub fn index_column(&self) -> Option<&str> {
        match &self.kind {
            Kind::Delimited(layout) => layout.has_index.then(|| self.names[0].as_str()),
            Kind::Json => None,
            Kind::Parquet(schema) => parquet::index_column(schema),
        }
    }

    /// The line of the header, if there is a title above it.
    pub fn line_below_title(&self) -> Option<u64> {
        match &self.kind {
            Kind::Delimited(layout) => layout.below_title,
            _ => None,
        }
    }

    /// No rows, in the types that the file states, if it states any.
    pub fn declared(&self) -> Option<RecordBatch> {
        match &self.kind {
            Kind::Parquet(schema) => Some(RecordBatch::new_empty(schema.clone())),
            _ => None,
        }
    }

    fn stretches(&self) -> Result<Stretches> {
        let chunks = match &self.kind {
            Kind::Parquet(_) => return parquet::batches(&self.stream),
            Kind::Json => Chunks::new(&self.stream, None, 0, 1)?,
            Kind::Delimited(layout) => Chunks::new(
                &self.stream,
                Some(layout.delimiter),
                layout.start,
                layout.line,
            )?,
        };
        let unparsed = |(chunk, done)| (Unparsed::Text(chunk), done);
        Ok(Box::new(chunks.map(move |chunk| chunk.map(unparsed))))
    }

    fn parse(&self, rows: Unparsed) -> Result<Piece> {
        let path = &self.stream.path;
        match (rows, &self.kind) {
            (Unparsed::Batch(batch, before), _) => {
                Ok(Piece::of_batch(&batch, Some(path.clone()), before))
            }
            (Unparsed::Text(chunk), Kind::Delimited(layout)) => {
                Ok(delimited::parse(chunk, layout, &self.names, path))
            }
            (Unparsed::Text(chunk), _) => json::parse(&chunk.text, chunk.line, self.wanted, path),
        }
    }
}

/// Fails if two columns would be one to SQL.
pub(crate) fn check_distinct(names: &[String]) -> std::result::Result<(), String> {
    let mut seen = hashbrown::HashSet::new();
    match names.iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(format!("two columns are named {name}; rename one")),
        None => Ok(()),
    }
}

/// The files of one input, in order of their names. There is at least one.
#[derive(Clone)]
pub(crate) struct Files {
    pub sources: Arc<[Source]>,
}

impl Files {
    pub fn open(pattern: &str, reading: &Reading) -> Result<Self> {
        let paths = paths(pattern)?;
        let sources = paths.iter().map(|path| Source::open(path, reading));
        let sources: Arc<[_]> = sources
            .filter_map(Result::transpose)
            .collect::<Result<_>>()?;
        match sources.is_empty() {
            true => Err(Error::in_file(&paths[0], "the file is empty")),
            false => Ok(Self { sources }),
        }
    }

    /// The size of all the files.
    pub fn bytes(&self) -> u64 {
        self.sources.iter().map(|source| source.stream.bytes).sum()
    }

    /// `work` on every piece and its file's number, in parallel, with how many bytes were read.
    pub fn map<U: Send + 'static, F>(
        &self,
        work: F,
    ) -> impl Iterator<Item = Result<(U, u64)>> + Send + use<U, F>
    where
        F: Fn(usize, Piece) -> Result<U> + Send + Sync + 'static,
    {
        let (sources, mut before) = (self.sources.clone(), 0);
        let stretches = (0..sources.len()).flat_map(move |number| {
            let (source, offset) = (&sources[number], before);
            before += source.stream.bytes;
            let failed = |error| Box::new(std::iter::once(Err(error))) as Stretches;
            let stretches = source.stretches().unwrap_or_else(failed);
            stretches.map(move |rows| rows.map(|(rows, done)| (number, rows, offset + done)))
        });
        let sources = self.sources.clone();
        ordered::map(until_error(stretches), move |stretch| {
            let (number, rows, done) = stretch?;
            Ok((work(number, sources[number].parse(rows)?)?, done))
        })
    }
}

/// The items up to and with the first error. A reader that has failed may fail for ever.
pub(crate) fn until_error<T>(
    mut items: impl Iterator<Item = Result<T>>,
) -> impl Iterator<Item = Result<T>> {
    let mut has_failed = false;
    std::iter::from_fn(move || {
        let item = (!has_failed).then(|| items.next())??;
        has_failed = item.is_err();
        Some(item)
    })
}

/// The files that `pattern` means. A name that exists is never a glob, whatever it holds.
fn paths(pattern: &str) -> Result<Vec<PathBuf>> {
    let path = Path::new(pattern);
    if path.is_dir() {
        let example = path.join("*.csv");
        let why = format!(
            "this is a folder; name its files, as in '{}'",
            example.display()
        );
        return Err(Error::in_file(path, why));
    }
    if path.exists() || !pattern.contains(['*', '?', '[']) {
        return Ok(vec![path.to_owned()]);
    }
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    let matches = glob::glob_with(pattern, options).map_err(|why| Error::in_file(path, why))?;
    let matches: std::result::Result<Vec<_>, _> = matches.collect();
    let mut paths = matches.map_err(|why| Error::Invalid(why.to_string()))?;
    paths.retain(|path| !path.is_dir());
    paths.sort();
    match paths.is_empty() {
        true => Err(Error::Invalid(format!("no file matches {pattern}"))),
        false => Ok(paths),
    }
}
