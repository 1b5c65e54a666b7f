//! The files that a path, a folder or a glob names, and the partition columns in their paths.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use percent_encoding::percent_decode_str;

use crate::raw_batch::column_name;
use crate::value::infer::TypeCandidates;
use crate::value::property::PropertyConverter;
use crate::value::{TypeSource, strictly};
use crate::{Error, Result};

/// How Hive and Spark name the folder of NULL.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";
/// Table formats keep removed rows in their folder, and list the current files in one of these.
const TABLE_LOGS: [(&str, &str); 3] = [
    ("_delta_log", "Delta Lake"),
    (".hoodie", "Hudi"),
    ("metadata", "Iceberg"),
];

/// The name of each partition column of one file, and its value as an array of one row.
pub type Partitions = Vec<(String, ArrayRef)>;

/// A name that exists is never a glob, whatever it holds.
pub fn is_glob(pattern: &str) -> bool {
    !Path::new(pattern).exists() && pattern.contains(['*', '?', '['])
}

/// The files that `pattern` names, in order.
pub fn find(pattern: &str) -> Result<Vec<PathBuf>> {
    let path = Path::new(pattern);
    if !path.is_dir() {
        return if is_glob(pattern) {
            matches(pattern, pattern)
        } else {
            Ok(vec![path.to_owned()])
        };
    }
    if let Some((_, format)) = TABLE_LOGS.iter().find(|(log, _)| path.join(log).is_dir()) {
        let reason = format!(
            "this is a table of {format}, whose files may hold deleted rows; export it as Parquet first"
        );
        return Err(Error::in_file(path, reason));
    }
    let folder = glob::Pattern::escape(pattern.trim_end_matches('/'));
    let mut paths = matches(&format!("{folder}/**/*"), pattern)?;
    // Writers mark their own files, such as `_SUCCESS`, with an underscore.
    let is_marked = |part: &std::ffi::OsStr| {
        part.to_str()
            .is_some_and(|it| it.starts_with('_') && !it.contains('='))
    };
    paths.retain(|file| !parts_below(file, path).any(is_marked));
    match paths.is_empty() {
        true => Err(Error::in_file(path, "the folder has no files of data")),
        false => Ok(paths),
    }
}

fn matches(glob: &str, shown: &str) -> Result<Vec<PathBuf>> {
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    let matches =
        glob::glob_with(glob, options).map_err(|it| Error::in_file(Path::new(shown), it))?;
    let matches: std::result::Result<Vec<_>, _> = matches.collect();
    let mut paths = matches.map_err(|reason| Error::Invalid(reason.to_string()))?;
    paths.retain(|path| !path.is_dir());
    paths.sort();
    match paths.is_empty() {
        true => Err(Error::Invalid(format!("no file matches {shown}"))),
        false => Ok(paths),
    }
}

/// The parts of `file` after those that `pattern` spells out.
fn parts_below<'a>(file: &'a Path, pattern: &Path) -> impl Iterator<Item = &'a std::ffi::OsStr> {
    let parts = |path: &'a Path| path.iter().filter(|part| *part != ".");
    let spelled = pattern.iter().filter(|part| *part != ".");
    let common = parts(file)
        .zip(spelled)
        .take_while(|(found, spelled)| found == spelled)
        .count();
    parts(file).skip(common)
}

/// For each of `paths`, the folders named `column=value` that `pattern` does not spell out. A
/// column has the type that fits its values in all paths.
pub fn partitions(pattern: &str, paths: &[&Path]) -> Result<Vec<Partitions>> {
    let pairs = |path: &&Path| {
        let folders = parts_below(path.parent().unwrap_or(path), Path::new(pattern));
        let pairs = folders.filter_map(|folder| folder.to_str()?.split_once('='));
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Vec::from_iter(pairs.map(|(name, value)| {
            (
                column_name(&decode(name)),
                (value != NULL_PARTITION).then(|| decode(value)),
            )
        }))
    };
    let pairs = Vec::from_iter(paths.iter().map(pairs));
    let mut types = hashbrown::HashMap::<&str, TypeCandidates>::new();
    for (name, value) in pairs.iter().flatten() {
        let found = value
            .as_deref()
            .map(|it| TypeCandidates::of_cell(it, TypeSource::TextBetweenCommas, None));
        // A country code such as NA is a value here, since NULL has a name of its own.
        let found = found.map(|it| {
            if it == TypeCandidates::Anything {
                TypeCandidates::TEXT
            } else {
                it
            }
        });
        let known = types.entry(name).or_default();
        *known = known.and(found.unwrap_or_default());
    }
    let column = |(name, value): &(String, Option<String>)| {
        let (kind, decimal) = types[name.as_str()].resolve(None);
        let converter = PropertyConverter {
            name: name.clone(),
            kind,
            decimal,
            date_order: None,
        };
        let text: ArrayRef = Arc::new(StringViewArray::from_iter([value.as_deref()]));
        let value = strictly(&text, |text, errors| {
            converter.column(text, &Default::default(), errors)
        })?;
        Ok((converter.name, value))
    };
    pairs
        .iter()
        .map(|pairs| pairs.iter().map(column).collect())
        .collect()
}
