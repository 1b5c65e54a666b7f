//! The rows of a log whose values may be nested objects, or flattened to names such as `author.id`.

use arrow::array::StringViewArray;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tidegraph_io::Result;
use tidegraph_io::bad_rows::BadRow;
use tidegraph_io::raw_batch::RawBatch;
use tidegraph_io::value::{ParseErrors, text_at, texts};

use super::items::{ItemResult, Items};
use super::kept::text_at_path;

/// One row, whose cells are found by name.
#[derive(Clone, Copy)]
pub(super) struct LogRow<'a> {
    /// In order of their names.
    columns: &'a [(String, StringViewArray)],
    pub index: usize,
}

/// The items that `read` finds in the rows of `raw`. Rows at fault join its rejects.
pub(super) fn items(raw: &mut RawBatch, read: impl Fn(LogRow) -> ItemResult) -> Result<Items> {
    let columns = raw.columns.iter();
    let columns = columns.filter(|column| !column.values.data_type().is_nested());
    let columns =
        columns.map(|it| Ok((it.name.clone(), texts(&it.values, &mut ParseErrors::new())?)));
    let mut columns: Vec<_> = columns.collect::<Result<_>>()?;
    columns.sort_by(|left, right| left.0.cmp(&right.0));
    let (columns, mut items) = (&columns[..], Items::default());
    for index in 0..raw.rows {
        let row = LogRow { columns, index };
        if let Err(reason) = items.push(read(row)) {
            let text = row.cell("message").unwrap_or_default();
            let bad = BadRow::new(raw.location(index), text.as_bytes(), reason);
            raw.rejected.push(bad);
        }
    }
    Ok(items)
}

impl<'a> LogRow<'a> {
    pub fn cell(self, name: &str) -> Option<&'a str> {
        let found = self.columns.binary_search_by(|it| it.0.as_str().cmp(name));
        text_at(&self.columns[found.ok()?].1, self.index).filter(|text| !text.is_empty())
    }

    pub fn owned(self, name: &str) -> Option<String> {
        self.cell(name).map(str::to_owned)
    }

    pub fn nested<T: DeserializeOwned>(self, name: &str) -> std::result::Result<Option<T>, String> {
        let value = self.cell(name).map(serde_json::from_str).transpose();
        value.map_err(|reason| format!("has a value of {name} that cannot be read: {reason}"))
    }

    /// The text at a path such as `author.name`, whether it is nested or flattened.
    pub fn at_path(self, path: &str) -> Option<String> {
        self.owned(path).or_else(|| {
            let (column, rest) = path.split_once('.')?;
            text_at_path(&self.nested::<Value>(column).ok()??, rest)
        })
    }

    /// The text at `path` in the row itself, or else in the first of `objects` that has one.
    pub fn find(self, path: &str, objects: &[&str]) -> Option<String> {
        let within = |object: &&str| self.at_path(&format!("{object}.{path}"));
        self.at_path(path)
            .or_else(|| objects.iter().find_map(within))
    }
}
