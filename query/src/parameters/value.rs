//! One value from a program.

use tidegraph_core::{Span, Timestamp};

/// A value for a parameter or a property. Numbers, text, times, options and vectors convert to it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// NULL.
    Null,
    /// True or false.
    Boolean(bool),
    /// A whole number.
    Integer(i128),
    /// A 64-bit float.
    Double(f64),
    /// Text, which is never read as SQL.
    Text(String),
    /// A time in UTC.
    Timestamp(Timestamp),
    /// A length of time.
    Span(Span),
    /// A list, a vector, or the choices after `IN`.
    List(Vec<Value>),
}

macro_rules! from {
    ($variant:ident: $($type:ty),+) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )+};
}

from!(Boolean: bool);
from!(Integer: i8, i16, i32, i64, u8, u16, u32, u64);
from!(Double: f32, f64);
from!(Text: &str, &String, String);
from!(Timestamp: Timestamp);
from!(Span: Span);

impl From<usize> for Value {
    fn from(value: usize) -> Self {
        Self::Integer(value as i128)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}

impl<T: Into<Value> + Clone> From<&[T]> for Value {
    fn from(items: &[T]) -> Self {
        items.to_vec().into()
    }
}

impl Value {
    /// The value as an option in `WITH (...)` spells it. NULL has no spelling.
    pub(super) fn option_text(&self) -> Option<String> {
        Some(match self {
            Self::Null => return None,
            Self::Boolean(flag) => flag.to_string(),
            Self::Integer(number) => number.to_string(),
            Self::Double(number) => number.to_string(),
            Self::Text(text) => text.clone(),
            Self::Timestamp(time) => time.to_string(),
            Self::Span(span) => span.to_string(),
            Self::List(items) => {
                Vec::from_iter(items.iter().filter_map(Self::option_text)).join(", ")
            }
        })
    }
}
