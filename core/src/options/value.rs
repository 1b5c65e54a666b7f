//! Turns the text of an option into the type that its field asks for.

use std::fmt::Display;

use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, Visitor};

use super::{OptionError, Result, suggestion};

impl de::Error for OptionError {
    fn custom<T: Display>(message: T) -> Self {
        let message = message.to_string();
        Self {
            option: None,
            message,
        }
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        let hint = suggestion(variant, expected);
        Self::custom(format!("unknown value '{variant}'{hint}"))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::about(field, format!("option {field} is required"))
    }
}

/// Hands options to a struct one by one, and adds the option's name to any error.
pub(crate) struct Entries<'a>(&'a [(String, String)]);

impl<'a> Entries<'a> {
    pub fn new(entries: &'a [(String, String)]) -> Self {
        Self(entries)
    }
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = OptionError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let name = self.0.first().map(|(name, _)| StrDeserializer::new(name));
        name.map(|name| seed.deserialize(name)).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        let (name, text) = self.0.split_off_first().expect("a key precedes its value");
        seed.deserialize(Value(text))
            .map_err(|error| OptionError::invalid(name, error))
    }
}

struct Value<'a>(&'a str);

impl Value<'_> {
    fn parse<T: std::str::FromStr>(&self, expected: &str) -> Result<T> {
        let parsed = self.0.trim().to_lowercase().parse();
        parsed.map_err(|_| de::Error::custom(format!("expected {expected}, not '{}'", self.0)))
    }
}

impl IntoDeserializer<'_, OptionError> for Value<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! parsed {
    ($visit:ident, $expected:literal: $($method:ident)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(self.parse($expected)?)
        }
    )+};
}

impl<'de> Deserializer<'de> for Value<'_> {
    type Error = OptionError;

    parsed!(visit_bool, "true or false": deserialize_bool);
    parsed!(visit_i64, "a whole number": deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    parsed!(visit_u64, "a whole number, 0 or more": deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    parsed!(visit_f64, "a number": deserialize_f32 deserialize_f64);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_str(self.0)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let items = self.0.split(',').map(str::trim);
        let items = items.filter(|item| !item.is_empty()).map(Value);
        visitor.visit_seq(SeqDeserializer::new(items))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(self.0.trim().to_lowercase().into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct tuple tuple_struct map struct identifier
        ignored_any
    }
}
