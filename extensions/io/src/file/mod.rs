//! Reads the files of a path or a glob as pieces, in order.

mod array;
mod chunks;
mod delimited;
mod jodie;
mod json;
mod layout;
mod parquet;
mod records;
mod sample;
mod source;
mod stream;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use tidegraph_core::{Monitor, Options};

use self::source::Stretches;
pub(crate) use self::source::{Source, check_distinct};
use crate::format::FileOptions;
use crate::piece::{Piece, column_name};
use crate::{Error, Result, ordered};

/// What a delimited file cannot show itself.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct TextOptions {
    /// The names of its columns, in order, where it has no header; or in place of its header's.
    pub columns: Option<Vec<String>>,
    /// Whether double quotes enclose cells, as by default, or are characters like any other.
    pub quotes: Option<bool>,
}

/// All that says how files are read.
#[derive(Debug, Clone, Default)]
pub(crate) struct Reading {
    pub file: FileOptions,
    pub columns: Option<Vec<String>>,
    pub ignores_quotes: bool,
    /// Names that other options refer to. A first row that has them all is a header.
    pub mentioned: Vec<String>,
    /// The only columns that are needed. A reader may leave the others out.
    pub wanted: Option<&'static [&'static str]>,
    /// Whether a file may still be being written: it may be empty, or end in the middle of a row.
    pub may_grow: bool,
}

impl Reading {
    pub fn take(options: &mut Options) -> Result<Self> {
        let TextOptions { columns, quotes } = options.take()?;
        Ok(Self {
            file: options.take()?,
            columns: columns.map(|names| names.iter().map(|name| column_name(name)).collect()),
            ignores_quotes: quotes == Some(false),
            ..Self::default()
        })
    }
}

/// The files of one input, in order of their names. Empty ones are left out.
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
        match sources.is_empty() && !reading.may_grow {
            true => Err(Error::in_file(&paths[0], "the file is empty")),
            false => Ok(Self { sources }),
        }
    }

    /// Tells of the first file whose first lines may have been meant otherwise.
    pub fn report_remark(&self, monitor: &Monitor) {
        if let Some(remark) = self.sources.iter().find_map(Source::remark) {
            monitor.notice(remark);
        }
    }

    /// The size of all the files.
    pub fn bytes(&self) -> u64 {
        self.sources.iter().map(|source| source.bytes()).sum()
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
            before += source.bytes();
            let failed = |error| Box::new(std::iter::once(Err(error))) as Stretches;
            let stretches = source.chunks().unwrap_or_else(failed);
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

/// A name that exists is never a glob, whatever it holds.
pub(crate) fn is_glob(pattern: &str) -> bool {
    !Path::new(pattern).exists() && pattern.contains(['*', '?', '['])
}

/// The files that `pattern` means.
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
    if !is_glob(pattern) {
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
