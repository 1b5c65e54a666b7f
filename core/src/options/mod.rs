//! Named options, as in `WITH (...)`, read into serde structs.
//!
//! An option is declared once, as a field of a struct with `#[serde(default)]`. A statement lets
//! each such struct [`take`](Options::take) its fields; what is left at
//! [`finish`](Options::finish) is an error that suggests the nearest declared name.

mod suggest;
mod value;

use serde::de::{DeserializeOwned, Deserializer, Visitor};

pub use suggest::{nearest_name, suggestion};
use value::Entries;

/// An option that is unknown, repeated or has a bad value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct OptionError {
    /// The option at fault, so that a caller can point at it.
    pub option: Option<String>,
    message: String,
}

impl OptionError {
    /// An error for a value that `option` cannot take.
    pub fn invalid(option: &str, reason: impl std::fmt::Display) -> Self {
        Self::about(option, format!("option {option}: {reason}"))
    }

    fn about(option: &str, message: String) -> Self {
        let option = Some(option.to_owned());
        Self { option, message }
    }
}

/// The result of reading options.
type Result<T> = std::result::Result<T, OptionError>;

/// Options that have not been read yet. Names ignore case; values are text until a field types them.
#[derive(Debug, Clone, Default)]
pub struct Options {
    unread: Vec<(String, String)>,
    declared: Vec<&'static str>,
}

impl Options {
    /// Collects `name = value` pairs, refusing a name that comes twice.
    pub fn new<N, V>(pairs: impl IntoIterator<Item = (N, V)>) -> Result<Self>
    where
        N: AsRef<str>,
        V: ToString,
    {
        let mut options = Self::default();
        for (name, value) in pairs {
            let name = name.as_ref().to_lowercase();
            if options.contains(&name) {
                return Err(OptionError::about(
                    &name,
                    format!("option {name} is given twice"),
                ));
            }
            options.unread.push((name, value.to_string()));
        }
        Ok(options)
    }

    /// Whether `name` was given and is still unread.
    pub fn contains(&self, name: &str) -> bool {
        self.unread.iter().any(|(given, _)| given == name)
    }

    /// Gives `name` a value unless it has one, for a default that depends on the statement.
    pub fn set_default(&mut self, name: &str, value: impl ToString) {
        if !self.contains(name) {
            self.unread.push((name.to_owned(), value.to_string()));
        }
    }

    /// Reads the fields of the struct `T` and leaves the other options.
    ///
    /// A sequence is written with commas, and an enum as its lower-case variant name.
    pub fn take<T: DeserializeOwned>(&mut self) -> Result<T> {
        T::deserialize(Fields(self))
    }

    /// Fails if an option was given that no struct declared.
    pub fn finish(mut self) -> Result<()> {
        let Some((name, _)) = self.unread.first() else {
            return Ok(());
        };
        self.declared.sort_unstable();
        self.declared.dedup();
        let hint = suggestion(name, &self.declared);
        Err(OptionError::about(
            name,
            format!("unknown option {name}{hint}"),
        ))
    }
}

/// Presents the options that a struct declares as a map.
struct Fields<'a>(&'a mut Options);

impl<'de> Deserializer<'de> for Fields<'_> {
    type Error = OptionError;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.0.declared.extend(fields);
        let declared = |(name, _): &mut (String, String)| fields.contains(&name.as_str());
        let taken: Vec<_> = self.0.unread.extract_if(.., declared).collect();
        visitor.visit_map(Entries::new(&taken))
    }

    fn deserialize_any<V: Visitor<'de>>(self, _visitor: V) -> Result<V::Value> {
        Err(serde::de::Error::custom(
            "options are read into a struct with named fields",
        ))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
