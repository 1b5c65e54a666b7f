//! Reads the files of a path or a glob as batches, in order.

mod archive;
mod byte_source;
mod chunks;
mod csv;
mod input_file;
mod jodie;
mod json;
mod konect;
mod lines;
mod parquet;
mod paths;
mod text_kind;
mod views;
mod workbook;

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use tidegraph_core::{Monitor, Options};

use self::byte_source::{ByteSource, Content};
pub use self::input_file::{InputFile, check_distinct};
pub use self::paths::is_glob;
use crate::format::{Encoding, FileOptions, Quotes};
use crate::raw_batch::{RawBatch, column_name};
use crate::{Error, Result, flatten_result, par_map_ordered, until_error};

/// The options for reading files.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct ReadOptions {
    /// The names of the columns, in order, where there is no header; or in place of the header's.
    pub columns: Option<Vec<String>>,
    /// How cells are quoted. By default with double quotes, unless a row can be read otherwise.
    pub quotes: Option<Quotes>,
    /// The encoding of a text file that has no byte-order mark. UTF-8 by default.
    pub encoding: Option<Encoding>,
    /// The files of an archive that are read, by a name or a glob.
    pub member: Option<String>,
    /// The sheet of a workbook that is read.
    pub sheet: Option<String>,
    /// The format, the delimiter and the header.
    #[serde(skip)]
    pub file: FileOptions,
    /// Names that other options refer to. A first row that has them all is a header.
    #[serde(skip)]
    pub mentioned: Vec<String>,
    /// The only columns that are needed. A reader may leave the others out.
    #[serde(skip)]
    pub wanted: Option<&'static [&'static str]>,
    /// A key, and words of which one must occur near the start. A JSON object that has both holds
    /// its rows in an array under that key.
    #[serde(skip)]
    pub nested_rows: Option<(&'static str, &'static [&'static str])>,
    /// Whether the rows are edges, which a sheet of fewer than three columns cannot hold.
    #[serde(skip)]
    pub holds_edges: bool,
    /// Whether a file may still be being written: it may be empty, or end in the middle of a row.
    #[serde(skip)]
    pub may_grow: bool,
}

impl ReadOptions {
    /// Takes these options out of `options`.
    pub fn take(options: &mut Options) -> Result<Self> {
        let mut taken = Self {
            file: options.take()?,
            ..options.take()?
        };
        taken
            .columns
            .iter_mut()
            .flatten()
            .for_each(|name| *name = column_name(name));
        Ok(taken)
    }

    /// Makes the first row a header, unless an option says otherwise.
    pub fn expect_header(&mut self) {
        if self.columns.is_none() {
            self.file.header.get_or_insert(true);
        }
    }
}

/// The files of one input, in order of their names. Empty ones are left out.
#[derive(Clone)]
pub struct InputFiles {
    /// The files.
    pub sources: Arc<[InputFile]>,
    /// Those of the wanted columns that [`map`](Self::map) must read, unless it is all of them.
    pub needed: Option<Arc<[&'static str]>>,
}

impl InputFiles {
    /// Finds the files of a path, a folder or a glob, and reads the start of each.
    pub fn open(pattern: &str, options: &ReadOptions) -> Result<Self> {
        let (paths, mut sources) = (paths::find(pattern)?, Vec::new());
        for path in &paths {
            let source = ByteSource::open(path)?;
            if Path::new(pattern).is_dir() && source.bytes > 0 && source.content != Content::Parquet
            {
                return Err(not_a_parquet_folder(Path::new(pattern), path));
            }
            for member in archive::unpack(source, options.member.as_deref())? {
                sources.extend(InputFile::open(member, options)?);
            }
        }
        if sources.is_empty() && !options.may_grow {
            return Err(Error::in_file(&paths[0], "the file is empty"));
        }
        let partitions = paths::partitions(
            pattern,
            &Vec::from_iter(sources.iter().map(InputFile::path)),
        )?;
        for (source, partitions) in sources.iter_mut().zip(partitions) {
            source.add_partitions(partitions);
        }
        Ok(Self {
            sources: sources.into(),
            needed: None,
        })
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
        let needed = self.needed.clone();
        let total = sources.iter().map(InputFile::bytes).sum();
        let results = par_map_ordered(until_error(chunks), move |chunk| -> Result<_> {
            let (index, rows, done) = chunk?;
            let raw = sources[index].parse_needed(rows, needed.as_deref())?;
            Ok((work(index, raw)?, done))
        });
        results.map(move |result| {
            monitor.check()?;
            let (result, done) = result?;
            task.inspect(|task| monitor.progress(task, done, Some(total)));
            Ok(result)
        })
    }
}

fn not_a_parquet_folder(folder: &Path, file: &Path) -> Error {
    let extension = file.extension().unwrap_or_default().display();
    let reason = format!(
        "this is a folder, and {} in it is not Parquet; name the files to read, as in '{}'",
        file.display(),
        folder.join(format!("**/*.{extension}")).display()
    );
    Error::in_file(folder, reason)
}
