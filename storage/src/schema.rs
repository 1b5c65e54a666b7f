//! The columns and settings of graphs and tables.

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

/// The type of a property or a column. Variants are stored by name, and in format 1 by position.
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
    /// A day. Only tables have this type.
    Date,
}

/// A column of a table, or of a graph beside `src`, `dst` and `ts`. Its values may be NULL.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Property {
    /// The column's name.
    pub name: String,
    /// The column's type.
    pub kind: PropertyType,
}

/// The columns and settings of a graph.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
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

/// The columns of a table. The first is its key, by which its rows are indexed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableSchema {
    /// The columns, of which there is at least one.
    pub columns: Vec<Property>,
}

/// The schema of a graph or a table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RelationSchema {
    /// That of a graph.
    Graph(GraphSchema),
    /// That of a table.
    Table(TableSchema),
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
            Self::Date => DataType::Date32,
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
            Self::Date => f.write_str("DATE"),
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
        let fields = fields.chain(property_fields(&self.properties));
        Arc::new(Schema::new(Vec::from_iter(fields)))
    }

    /// The Arrow schema of the properties.
    pub fn property_schema(&self) -> SchemaRef {
        Arc::new(Schema::new(Vec::from_iter(property_fields(
            &self.properties,
        ))))
    }

    /// The index of the property called `name`, in any letter case.
    pub fn property(&self, name: &str) -> Option<usize> {
        find(&self.properties, name)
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

    /// The time at which an edge that happened at `ts` is stored.
    #[inline]
    pub fn stored_time(&self, ts: Timestamp) -> Timestamp {
        self.resolution.map_or(ts, |step| ts.floor(step))
    }

    /// The side whose names an id at `side` belongs to. An ordinary graph has one set of names.
    pub(crate) fn namespace(&self, side: Side) -> Side {
        if self.bipartite { side } else { Side::Src }
    }
}

impl TableSchema {
    /// The Arrow schema of the table.
    pub fn arrow_schema(&self) -> SchemaRef {
        Arc::new(Schema::new(Vec::from_iter(property_fields(&self.columns))))
    }

    /// The index of the column called `name`, in any letter case.
    pub fn column(&self, name: &str) -> Option<usize> {
        find(&self.columns, name)
    }

    /// The index of the column `ts`, if there is one that holds times or seconds since 1970.
    pub fn time_column(&self) -> Option<usize> {
        use PropertyType::{BigInt, Date, Double, Timestamp};
        let is_time = |kind| matches!(kind, Timestamp | Date | BigInt | Double);
        self.column("ts")
            .filter(|ts| is_time(self.columns[*ts].kind))
    }

    /// Fails if there is a column `ts` of another type, whose rows must not count as timeless.
    pub(crate) fn check_time_column(&self) -> Result<()> {
        match (self.column("ts"), self.time_column()) {
            (Some(ts), None) => Err(Error::Invalid(format!(
                "the table's column ts is {}; make it a TIMESTAMP, or rename it",
                self.columns[ts].kind
            ))),
            _ => Ok(()),
        }
    }
}

impl RelationSchema {
    /// The Arrow schema of all columns.
    pub fn arrow_schema(&self) -> SchemaRef {
        match self {
            Self::Graph(graph) => graph.arrow_schema(),
            Self::Table(table) => table.arrow_schema(),
        }
    }

    /// A graph's columns after `src`, `dst` and `ts`, or all of a table's.
    pub fn properties(&self) -> &[Property] {
        match self {
            Self::Graph(graph) => &graph.properties,
            Self::Table(table) => &table.columns,
        }
    }

    pub(crate) fn properties_mut(&mut self) -> &mut Vec<Property> {
        match self {
            Self::Graph(graph) => &mut graph.properties,
            Self::Table(table) => &mut table.columns,
        }
    }

    pub(crate) fn property_schema(&self) -> SchemaRef {
        Arc::new(Schema::new(Vec::from_iter(property_fields(
            self.properties(),
        ))))
    }

    /// Whether the indexes order the rows by this column.
    pub(crate) fn is_key_column(&self, name: &str) -> bool {
        let Self::Table(table) = self else {
            return matches!(name, "src" | "dst" | "ts");
        };
        let key = (!table.columns[0].kind.data_type().is_nested()).then_some(0);
        let mut keys = key.into_iter().chain(table.time_column());
        keys.any(|key| table.columns[key].name == name)
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let refuse = |message: &str| Err(Error::Invalid(message.into()));
        match self {
            Self::Graph(graph) if graph.resolution.is_some_and(|step| step.0 <= 0) => {
                return refuse("a resolution must be positive");
            }
            Self::Graph(it) if it.properties.iter().any(|it| it.kind == PropertyType::Date) => {
                return refuse("a graph keeps dates as TIMESTAMP");
            }
            Self::Table(table) if table.columns.is_empty() => {
                return refuse("a table needs at least one column");
            }
            _ => {}
        }
        let (schema, mut seen) = (self.arrow_schema(), std::collections::HashSet::new());
        let mut names = schema.fields().iter().map(|field| field.name());
        match names.find(|name| !seen.insert(name.to_lowercase())) {
            Some(name) => refuse(&format!("two columns are named {name}; rename one")),
            None => Ok(()),
        }
    }
}

fn find(columns: &[Property], name: &str) -> Option<usize> {
    let wanted = name.to_lowercase();
    (columns.iter()).position(|column| column.name.to_lowercase() == wanted)
}

fn property_fields(columns: &[Property]) -> impl Iterator<Item = Field> {
    (columns.iter()).map(|column| Field::new(&column.name, column.kind.data_type(), true))
}
