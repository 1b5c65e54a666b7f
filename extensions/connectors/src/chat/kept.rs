//! The columns that the option `keep` carries from the input to the messages.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use arrow::datatypes::{Field, FieldRef};
use serde_json::Value;
use tidegraph_io::edge_columns::key;
use tidegraph_io::raw_batch::{RawColumn, column_name};
use tidegraph_io::schema_inference::with_common_type;
use tidegraph_io::value::number::DecimalSeparator;
use tidegraph_io::{Error, Result};
use tidegraph_storage::chat::{EMBEDDING, KIND, WEIGHT};

use super::messages::message_schema;

/// The name under which every tool's log gives the badges of an author.
pub(super) const BADGES: &str = "badges";

/// The names that `keep` gives.
#[derive(Clone, Default)]
pub(super) struct KeptColumns(Arc<[String]>);

/// The values of each kept column in one chunk, unless the chunk lacks that column.
pub(super) type KeptValues = Vec<Option<RawColumn>>;

impl KeptColumns {
    pub fn new(names: &[String]) -> Result<Self> {
        let messages = message_schema(None);
        let mut taken = Vec::from_iter(messages.fields().iter().map(|it| it.name().clone()));
        taken.extend(["src", "dst", KIND, WEIGHT, EMBEDDING].map(String::from));
        for name in names.iter().map(|name| output_name(name)) {
            if taken.contains(&name) {
                let reason = format!("a chat or its graph has a column {name} already");
                return Err(Error::option("keep", reason));
            }
            taken.push(name);
        }
        Ok(Self(names.iter().map(|name| column_name(name)).collect()))
    }

    pub fn names(&self) -> &[String] {
        &self.0
    }

    /// For each kept column, the one among a table's `names` that it stands for.
    pub fn find(&self, names: &[String]) -> Vec<Option<String>> {
        let find = |kept: &String| {
            let exact = names.iter().find(|name| *name == kept);
            exact.or_else(|| names.iter().find(|name| key(name) == key(kept)))
        };
        self.0.iter().map(|kept| find(kept).cloned()).collect()
    }

    /// The values of the items of a tool's log, each of which has a text for each kept column.
    pub fn of_items<'a>(
        &self,
        items: impl Iterator<Item = &'a [Option<String>]> + Clone,
    ) -> KeptValues {
        let column = |(index, name): (usize, &String)| {
            let texts = items.clone().map(|item| item[index].as_deref());
            let is_present = name == BADGES || texts.clone().any(|text| text.is_some());
            is_present.then(|| RawColumn::of_texts(name, StringViewArray::from_iter(texts)))
        };
        self.0.iter().enumerate().map(column).collect()
    }

    /// The name of a column that none of `chunks` has.
    pub fn first_absent(&self, chunks: &[KeptValues]) -> Option<&str> {
        let is_absent = |index: &usize| chunks.iter().all(|chunk| chunk[*index].is_none());
        (0..self.0.len()).find(is_absent).map(|it| &*self.0[it])
    }

    /// The columns with the types that fit all `chunks`, and their values in each chunk. `rows` are
    /// the lengths of the chunks.
    pub fn typed(
        &self,
        chunks: &[KeptValues],
        rows: &[usize],
        decimal: Option<DecimalSeparator>,
    ) -> Result<(Vec<FieldRef>, Vec<Vec<ArrayRef>>)> {
        let (mut fields, mut typed) = (Vec::new(), vec![Vec::new(); chunks.len()]);
        for (index, name) in self.0.iter().enumerate() {
            let parts = chunks.iter().zip(rows).map(|(chunk, rows)| {
                let nulls = || RawColumn::of_texts(name, StringViewArray::new_null(*rows));
                chunk[index].clone().unwrap_or_else(nulls)
            });
            let (data_type, parts) = with_common_type(name, parts.collect(), decimal)?;
            fields.push(Arc::new(Field::new(output_name(name), data_type, true)));
            for (chunk, values) in typed.iter_mut().zip(parts) {
                chunk.push(values);
            }
        }
        Ok((fields, typed))
    }
}

/// `author.name` becomes `author_name`, which SQL reads without quotes.
fn output_name(kept: &str) -> String {
    column_name(kept).replace('.', "_")
}

/// The text of the value at a `path` such as `author.name`, in any letter case.
pub(super) fn text_at_path(json: &Value, path: &str) -> Option<String> {
    let value = path.split('.').try_fold(json, |value, part| match value {
        Value::Array(items) => items.get(part.parse::<usize>().ok()?),
        _ => {
            let mut entries = value.as_object()?.iter();
            Some(entries.find(|(name, _)| key(name) == key(part))?.1)
        }
    })?;
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

/// The names of badges, with commas between them. `name` gives that of the badge with an index.
pub(super) fn joined_badges(name: impl Fn(usize) -> Option<String>) -> String {
    Vec::from_iter((0..).map_while(name)).join(",")
}
