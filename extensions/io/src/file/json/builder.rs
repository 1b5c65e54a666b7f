//! Parses whole JSON objects into columns of text, which keeps every number as it is written.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayBuilder, StringViewBuilder};
use hashbrown::HashMap;
use memchr::{memchr, memmem};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::file::byte_source::NOT_TEXT;
use crate::limits::MAX_COLUMNS;
use crate::raw_batch::{RawColumn, column_name};
use crate::value::TypeSource;

/// The keys of free text, in which a broken character is replaced. In an id, that could make two
/// ids equal.
const LOSSY_KEYS: [&str; 5] = ["title", "selftext", "body", "text", "message"];

/// Python writes `NaN` and `Infinity` bare, which JSON does not allow. This puts them in quotes.
pub fn with_quoted_floats(text: &[u8]) -> Cow<'_, [u8]> {
    const WORDS: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];
    if WORDS[..2]
        .iter()
        .all(|word| memmem::find(text, word).is_none())
    {
        return text.into();
    }
    let (mut mended, mut rest, mut in_string) = (Vec::with_capacity(text.len()), text, false);
    while let [next, after @ ..] = rest {
        if !in_string && let Some(word) = WORDS.iter().find(|word| rest.starts_with(word)) {
            mended.extend([b"\"", *word, b"\""].concat());
            rest = &rest[word.len()..];
            continue;
        }
        let is_escape = *next == b'\\' && matches!(after, [b'"' | b'\\', ..]);
        in_string = (in_string != (*next == b'"')) && !matches!(next, b'\n' | b'\r');
        let taken;
        (taken, rest) = rest.split_at(1 + usize::from(is_escape));
        mended.extend_from_slice(taken);
    }
    mended.into()
}

#[derive(Default)]
pub struct JsonBatchBuilder<'a> {
    wanted: Option<&'a [&'a str]>,
    columns: Vec<JsonColumnBuilder>,
    /// The column of each name.
    named: HashMap<String, usize>,
    /// The column of each key as it is written; `None` if it is not wanted.
    indices: HashMap<Cow<'a, str>, Option<usize>>,
    /// The keys of the last line, in order, with their indices. The next line mostly has the same.
    expected: Vec<(Cow<'a, str>, Option<usize>)>,
    /// The values of the current line with their column indices, and their texts.
    line: Vec<(usize, &'a RawValue)>,
    texts: Vec<Option<Cow<'a, str>>>,
}

struct JsonColumnBuilder {
    name: String,
    texts: StringViewBuilder,
    has_strings: bool,
}

#[derive(Deserialize)]
struct JsonText<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> JsonBatchBuilder<'a> {
    /// A builder of the `wanted` columns, or else of all.
    pub fn new(wanted: Option<&'a [&'a str]>) -> Self {
        Self {
            wanted,
            ..Self::default()
        }
    }

    pub fn column_count(&self) -> usize {
        self.columns.len()
    }

    /// The columns, filled up to `rows`. A key that only a bad line had is no column.
    pub fn finish(self, rows: usize) -> impl Iterator<Item = RawColumn> {
        let columns = self
            .columns
            .into_iter()
            .filter(|column| !column.texts.is_empty());
        columns.map(move |column| column.finish(rows))
    }

    /// Adds all of a line as the row `row`, or none of it.
    pub fn push(&mut self, line: &'a [u8], row: usize) -> Result<(), String> {
        let line = str::from_utf8(line).map_err(|_| NOT_TEXT)?;
        let mut json = serde_json::Deserializer::from_str(line);
        self.line.clear();
        let parsed = json.deserialize_map(&mut *self).and_then(|()| json.end());
        parsed.map_err(not_json)?;
        self.line.sort_unstable_by_key(|(column, _)| *column);
        if let Some(pair) = self.line.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(format!(
                "has the key {} twice",
                self.columns[pair[0].0].name
            ));
        }
        self.texts.clear();
        for (column, value) in &self.line {
            self.texts
                .push(cell_text(&self.columns[*column].name, value.get())?);
        }
        for ((column, value), text) in self.line.iter().zip(self.texts.drain(..)) {
            let cells = &mut self.columns[*column];
            cells.pad(row);
            cells.texts.append_option(text);
            // JSON has no such numbers, so they are written as strings.
            let is_float = matches!(value.get(), "\"NaN\"" | "\"Infinity\"" | "\"-Infinity\"");
            cells.has_strings |= value.get().starts_with('"') && !is_float;
        }
        Ok(())
    }

    fn column_index(&mut self, key: Cow<'a, str>) -> Option<usize> {
        if let Some(index) = self.indices.get(&key) {
            return *index;
        }
        let name = column_name(&key);
        let is_wanted = self
            .wanted
            .is_none_or(|wanted| wanted.contains(&name.as_str()));
        let index = (is_wanted && self.columns.len() <= MAX_COLUMNS).then(|| {
            *self.named.entry(name.clone()).or_insert_with(|| {
                let texts = StringViewBuilder::with_capacity(0);
                self.columns.push(JsonColumnBuilder {
                    name,
                    texts,
                    has_strings: false,
                });
                self.columns.len() - 1
            })
        });
        self.indices.insert(key, index);
        index
    }
}

impl<'a> Visitor<'a> for &mut JsonBatchBuilder<'a> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut object: M) -> Result<(), M::Error> {
        let mut number = 0;
        while let Some((JsonText(key), value)) = object.next_entry()? {
            if self
                .expected
                .get(number)
                .is_none_or(|expected| expected.0 != key)
            {
                let found = (key.clone(), self.column_index(key));
                match self.expected.get_mut(number) {
                    Some(expected) => *expected = found,
                    None => self.expected.push(found),
                }
            }
            let index = self.expected[number].1;
            number += 1;
            self.line.extend(index.map(|column| (column, value)));
        }
        Ok(())
    }
}

/// The text of the value `json` of the key `name`, or why its line is bad.
pub fn cell_text<'a>(name: &str, json: &'a str) -> Result<Option<Cow<'a, str>>, String> {
    let lossy = |error| match LOSSY_KEYS.contains(&name) {
        true => serde_json::Deserializer::from_str(json).deserialize_bytes(LossyString),
        false => Err(error),
    };
    text(json).or_else(lossy).map_err(not_json)
}

/// The content of a JSON string, or any other value as it is written.
fn text(json: &str) -> serde_json::Result<Option<Cow<'_, str>>> {
    Ok(match json.as_bytes() {
        b"null" => None,
        [b'"', inside @ .., b'"'] if memchr(b'\\', inside).is_none() => {
            Some(json[1..json.len() - 1].into())
        }
        [b'"', ..] => Some(serde_json::from_str::<JsonText>(json)?.0),
        _ => Some(json.into()),
    })
}

/// Reads a string that may hold an unpaired surrogate, as when a post was cut to length.
struct LossyString;

impl<'a> Visitor<'a> for LossyString {
    type Value = Option<Cow<'a, str>>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(Some(String::from_utf8_lossy(bytes).into_owned().into()))
    }
}

fn not_json(error: serde_json::Error) -> String {
    // serde_json sees one line at a time, so its line number is always 1.
    let cause = error.to_string().replace("line 1 column", "byte");
    format!("is not a JSON object on one line: {cause}")
}

impl JsonColumnBuilder {
    fn pad(&mut self, rows: usize) {
        (self.texts.len()..rows).for_each(|_| self.texts.append_null());
    }

    fn finish(mut self, rows: usize) -> RawColumn {
        self.pad(rows);
        RawColumn {
            name: self.name,
            values: Arc::new(self.texts.finish()),
            type_source: if self.has_strings {
                TypeSource::JsonString
            } else {
                TypeSource::TextBetweenCommas
            },
        }
    }
}
