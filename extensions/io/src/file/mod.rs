//! Reads the files of a path or a glob as batches, in order.

mod byte_source;
mod chunks;
mod csv;
mod input_file;
mod jodie;
mod json;
mod parquet;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use tidegraph_core::{Monitor, Options};

pub use self::input_file::{InputFile, check_distinct};
use crate::format::FileOptions;
use crate::raw_batch::{RawBatch, column_name};
use crate::{Error, Result, flatten_result, par_map_ordered, until_error};

/// The options for delimited files.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct TextOptions {
    /// The names of its columns, in order, where it has no header; or in place of its header's.
    pub columns: Option<Vec<String>>,
    /// Whether double quotes enclose cells, as by default, or are characters like any other.
    pub quotes: Option<bool>,
}

/// The options for reading files.
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    /// The format, the delimiter and the header.
    pub file: FileOptions,
    /// The names that the option `columns` gives.
    pub columns: Option<Vec<String>>,
    /// Whether double quotes are ordinary characters.
    pub ignores_quotes: bool,
    /// Names that other options refer to. A first row that has them all is a header.
    pub mentioned: Vec<String>,
    /// The only columns that are needed. A reader may leave the others out.
    pub wanted: Option<&'static [&'static str]>,
    /// Whether a file may still be being written: it may be empty, or end in the middle of a row.
    pub may_grow: bool,
}

impl ReadOptions {
    /// Takes these options out of `options`.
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
pub struct InputFiles {
    /// The files.
    pub sources: Arc<[InputFile]>,
}

impl InputFiles {
    /// Finds the files of a path or a glob, and reads the start of each.
    pub fn open(pattern: &str, options: &ReadOptions) -> Result<Self> {
        let paths = paths(pattern)?;
        let sources = paths.iter().map(|path| InputFile::open(path, options));
        let sources: Arc<[_]> = sources
            .filter_map(Result::transpose)
            .collect::<Result<_>>()?;
        match sources.is_empty() && !options.may_grow {
            true => Err(Error::in_file(&paths[0], "the file is empty")),
            false => Ok(Self { sources }),
        }
    }

    /// Reports the first warning about how a header was detected.
    pub fn report_warning(&self, monitor: &Monitor) {
        if let Some(warning) = self.sources.iter().find_map(InputFile::warning) {
            monitor.notice(warning);
        }
    }

    /// Applies `work` in parallel to every batch and the index of its file. Progress is reported as
    /// `task`, if there is one.
    pub fn map<U: Send + 'static, F>(
        &self,
        task: Option<&'static str>,
        monitor: &Monitor,
        work: F,
    ) -> impl Iterator<Item = Result<U>> + Send + use<U, F>
    where
        F: Fn(usize, RawBatch) -> Result<U> + Send + Sync + 'static,
    {
        let (sources, mut before) = (self.sources.clone(), 0);
        let chunks = (0..sources.len()).flat_map(move |index| {
            let offset = before;
            before += sources[index].bytes();
            let chunks = flatten_result(sources[index].chunks());
            chunks.map(move |rows| rows.map(|(rows, done)| (index, rows, offset + done)))
        });
        let (sources, monitor) = (self.sources.clone(), monitor.clone());
        let total = sources.iter().map(InputFile::bytes).sum();
        let results = par_map_ordered(until_error(chunks), move |chunk| -> Result<_> {
            let (index, rows, done) = chunk?;
            Ok((work(index, sources[index].parse(rows)?)?, done))
        });
        results.map(move |result| {
            monitor.check()?;
            let (result, done) = result?;
            task.inspect(|task| monitor.progress(task, done, Some(total)));
            Ok(result)
        })
    }
}

/// A name that exists is never a glob, whatever it holds.
pub fn is_glob(pattern: &str) -> bool {
    !Path::new(pattern).exists() && pattern.contains(['*', '?', '['])
}

/// The files that `pattern` means.
fn paths(pattern: &str) -> Result<Vec<PathBuf>> {
    let path = Path::new(pattern);
    if path.is_dir() {
        let example = path.join("*.csv");
        let reason = format!(
            "this is a folder; name its files, as in '{}'",
            example.display()
        );
        return Err(Error::in_file(path, reason));
    }
    if !is_glob(pattern) {
        return Ok(vec![path.to_owned()]);
    }
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    let matches =
        glob::glob_with(pattern, options).map_err(|reason| Error::in_file(path, reason))?;
    let matches: std::result::Result<Vec<_>, _> = matches.collect();
    let mut paths = matches.map_err(|reason| Error::Invalid(reason.to_string()))?;
    paths.retain(|path| !path.is_dir());
    paths.sort();
    match paths.is_empty() {
        true => Err(Error::Invalid(format!("no file matches {pattern}"))),
        false => Ok(paths),
    }
}
