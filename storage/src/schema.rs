//! The columns and settings of a graph.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use serde::{Deserialize, Serialize};
use tidegraph_core::{OptionError, Span, Timestamp, suggestion};

use crate::{Error, Result, Side};

/// The Arrow type of every time: microseconds in UTC.
pub const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

/// How node ids are shown. They are stored as text either way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum IdType {
    /// Every id is a [`canonical_integer`].
    BigInt,
    /// Any text.
    Text,
}

/// The type of a property. Variants are stored by position, so new ones go last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum PropertyType {
    /// A 64-bit integer.
    BigInt,
    /// A 64-bit float.
    Double,
    /// True or false.
    Boolean,
    /// UTF-8 text.
    Text,
    /// A time.
    Timestamp,
    /// This many 32-bit floats.
    Vector(u32),
    /// This many 16-bit floats.
    HalfVector(u32),
}

/// A column of a graph beside `src`, `dst` and `ts`. Its values may be NULL.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Property {
    /// The column's name.
    pub name: String,
    /// The column's type.
    pub kind: PropertyType,
}

/// The columns and settings of a graph.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GraphSchema {
    /// The type of the ids. `None` lets the edges of the creating [`Append`](crate::Append) decide.
    pub ids: Option<IdType>,
    /// Every time is floored to a multiple of this.
    pub resolution: Option<Span>,
    /// Whether sources and destinations are different things, even where their ids are equal.
    pub bipartite: bool,
    /// The columns after `src`, `dst` and `ts`.
    pub properties: Vec<Property>,
}

/// The value of `text` if printing that value gives `text` again: `7`, but not `007` or `+7`.
pub fn canonical_integer(text: &str) -> Option<i64> {
    match text.as_bytes() {
        [b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..] => text.parse().ok(),
        _ => None,
    }
}

impl PropertyType {
    /// The Arrow type in which values are stored and returned.
    pub fn data_type(self) -> DataType {
        let vector = |item, width: u32| DataType::new_fixed_size_list(item, width as i32, true);
        match self {
            Self::BigInt => DataType::Int64,
            Self::Double => DataType::Float64,
            Self::Boolean => DataType::Boolean,
            Self::Text => DataType::Utf8,
            Self::Timestamp => TIMESTAMP,
            Self::Vector(width) => vector(DataType::Float32, width),
            Self::HalfVector(width) => vector(DataType::Float16, width),
        }
    }
}

impl std::fmt::Display for PropertyType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::BigInt => f.write_str("BIGINT"),
            Self::Double => f.write_str("DOUBLE"),
            Self::Boolean => f.write_str("BOOLEAN"),
            Self::Text => f.write_str("TEXT"),
            Self::Timestamp => f.write_str("TIMESTAMP"),
            Self::Vector(width) => write!(f, "FLOAT[{width}]"),
            Self::HalfVector(width) => write!(f, "HALF[{width}]"),
        }
    }
}

impl GraphSchema {
    /// The Arrow type of `src` and `dst`.
    pub fn id_data_type(&self) -> DataType {
        match self.ids {
            Some(IdType::BigInt) => DataType::Int64,
            Some(IdType::Text) | None => DataType::Utf8View,
        }
    }

    /// The Arrow schema of the graph: `src`, `dst`, `ts`, then the properties.
    pub fn arrow_schema(&self) -> SchemaRef {
        let ids = ["src", "dst"].map(|name| Field::new(name, self.id_data_type(), false));
        let fields = ids.into_iter().chain([Field::new("ts", TIMESTAMP, false)]);
        let fields = fields.chain(self.property_fields());
        Arc::new(Schema::new(Vec::from_iter(fields)))
    }

    /// The Arrow schema of the properties.
    pub fn property_schema(&self) -> SchemaRef {
        Arc::new(Schema::new(Vec::from_iter(self.property_fields())))
    }

    /// The index of the property called `name`, in any letter case.
    pub fn property(&self, name: &str) -> Option<usize> {
        let wanted = name.to_lowercase();
        (self.properties.iter()).position(|property| property.name.to_lowercase() == wanted)
    }

    /// The index and the width of the property that the option `features` calls `name`.
    pub fn feature(&self, name: &str) -> std::result::Result<(usize, usize), OptionError> {
        let refuse = |reason| Err(OptionError::invalid("features", reason));
        let names = self.properties.iter().map(|property| &property.name);
        let Some(index) = self.property(name) else {
            let hint = suggestion(name, names);
            return refuse(format!("the graph has no property {name}{hint}"));
        };
        match self.properties[index].kind {
            PropertyType::BigInt | PropertyType::Double | PropertyType::Boolean => Ok((index, 1)),
            PropertyType::Vector(width) | PropertyType::HalfVector(width) => {
                Ok((index, width as usize))
            }
            kind => refuse(format!(
                "{name} is {kind}; a feature is a number, a boolean or a vector"
            )),
        }
    }

    fn property_fields(&self) -> impl Iterator<Item = Field> {
        let field =
            |property: &Property| Field::new(&property.name, property.kind.data_type(), true);
        self.properties.iter().map(field)
    }

    /// The time at which an edge that happened at `ts` is stored.
    #[inline]
    pub fn stored_time(&self, ts: Timestamp) -> Timestamp {
        self.resolution.map_or(ts, |step| ts.floor(step))
    }

    /// The side whose names an id at `side` belongs to. An ordinary graph has one set of names.
    pub(crate) fn namespace(&self, side: Side) -> Side {
        if self.bipartite { side } else { Side::Src }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        if self.resolution.is_some_and(|step| step.0 <= 0) {
            return Err(Error::Invalid("a resolution must be positive".into()));
        }
        let mut seen = std::collections::HashSet::new();
        for field in self.arrow_schema().fields() {
            if !seen.insert(field.name().to_lowercase()) {
                let message = format!("two columns are named {}; rename one", field.name());
                return Err(Error::Invalid(message));
            }
        }
        Ok(())
    }
}
