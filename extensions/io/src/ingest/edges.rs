//! Turns a batch of any input into a batch of edges.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::TimestampMicrosecondType;
use hashbrown::HashSet;
use tidegraph_core::Timestamp;
use tidegraph_storage::{EdgeBatch, IdType};

use crate::bad_rows::RejectedRows;
use crate::edge_columns::EdgeColumns;
use crate::raw_batch::{RawBatch, RowFilter};
use crate::schema_inference::{InferenceMode, SchemaInference};
use crate::value::id;
use crate::value::number::DecimalSeparator;
use crate::value::property::PropertyConverter;
use crate::value::time::TimeParser;
use crate::{Error, Result, counted};

/// Which columns of one input are the endpoints, the time and the properties.
pub(super) struct ColumnMapping {
    /// `None` for a table, whose columns are all properties.
    pub roles: Option<EdgeColumns>,
    /// The column of row numbers, which is left out.
    index: Option<String>,
    /// The other columns that the input shows at its start.
    pub properties: Vec<String>,
    /// Whether those are the target's names, which the input's columns take in order.
    is_by_position: bool,
}

impl ColumnMapping {
    pub fn new(roles: Option<EdgeColumns>, index: Option<&str>, names: &[String]) -> Result<Self> {
        let index = index.map(str::to_owned);
        let mut mapping = Self {
            roles,
            index,
            properties: Vec::new(),
            is_by_position: false,
        };
        let properties = names.iter().filter(|name| mapping.is_property(name));
        mapping.properties = properties.cloned().collect();
        let mut properties = mapping
            .properties
            .iter()
            .filter(|_| mapping.roles.is_some());
        match properties.find(|name| matches!(name.as_str(), "src" | "dst" | "ts")) {
            Some(name) => Err(Error::Invalid(format!(
                "the column {name} cannot be a property, as another column is {name}; \
                 rename it or leave it out with AS SELECT"
            ))),
            None => Ok(mapping),
        }
    }

    /// The mapping of a file without a header to all the `columns` of a table.
    pub fn by_position(self, columns: &[String]) -> Result<Self> {
        if self.properties.len() != columns.len() {
            return Err(Error::Invalid(format!(
                "the rows have {} and no header, and the table has {}; name them in order with the \
                 option columns, or set header = true",
                counted(self.properties.len() as u64, "column"),
                columns.len()
            )));
        }
        Ok(Self {
            properties: columns.to_vec(),
            is_by_position: true,
            ..self
        })
    }

    /// Gives the columns of `raw` the names that they have by position, if they do.
    pub fn rename(&self, raw: &mut RawBatch) {
        let columns =
            (raw.columns.iter_mut()).filter(|it| self.is_by_position && self.is_property(&it.name));
        (columns.zip(&self.properties)).for_each(|(column, name)| column.name.clone_from(name));
    }

    /// The name that the input has for `property`, or else for the time of an edge.
    pub fn time_column(&self, property: Option<&str>) -> String {
        let position = self
            .properties
            .iter()
            .position(|it| Some(&**it) == property);
        match (property, position.filter(|_| self.is_by_position)) {
            (_, Some(index)) => format!("column{}", index + 1 + usize::from(self.index.is_some())),
            (Some(name), None) => name.to_owned(),
            (None, _) => self.roles.iter().map(|roles| &*roles.ts).collect(),
        }
    }

    /// What one batch shows of the types of the properties.
    pub fn infer(&self, raw: &RawBatch, decimal: Option<DecimalSeparator>) -> SchemaInference {
        let mode = |name: &str| match self.is_property(name) {
            true => InferenceMode::Values,
            false => InferenceMode::Skip,
        };
        SchemaInference::of_batch(raw, mode, decimal)
    }

    pub fn names_two_kinds(&self) -> bool {
        self.roles.as_ref().is_some_and(EdgeColumns::name_two_kinds)
    }

    pub fn is_property(&self, name: &str) -> bool {
        let has_role = self.roles.as_ref().is_some_and(|it| it.contains(name));
        !has_role && self.index.as_deref() != Some(name)
    }
}

#[expect(
    clippy::large_enum_variant,
    reason = "the large variant is the usual one"
)]
pub(super) enum Converted {
    Edges(EdgeBatch, RejectedRows),
    /// The batch has a column that the graph lacks.
    UnknownColumn(String),
}

/// Converts raw batches to the edges of one graph.
pub(super) struct EdgeConverter {
    ids: Option<IdType>,
    properties: Vec<PropertyConverter>,
    /// The names of the properties.
    known: HashSet<String>,
    time_parser: TimeParser,
    property_time_parser: TimeParser,
}

impl EdgeConverter {
    pub fn new(
        ids: Option<IdType>,
        properties: Vec<PropertyConverter>,
        time_parser: &TimeParser,
    ) -> Self {
        let (time_parser, property_time_parser) =
            (time_parser.clone(), time_parser.for_properties());
        Self {
            ids,
            known: properties.iter().map(|it| it.name.clone()).collect(),
            properties,
            time_parser,
            property_time_parser,
        }
    }

    pub fn convert(&self, raw: RawBatch, mapping: &ColumnMapping) -> Result<Converted> {
        let mut names = raw.columns.iter().map(|column| &column.name);
        if let Some(name) =
            names.find(|name| mapping.is_property(name) && !self.known.contains(*name))
        {
            return Ok(Converted::UnknownColumn(name.clone()));
        }
        let mut filter = RowFilter::new(raw);
        let mut columns = self.endpoints_and_times(&mut filter, mapping)?;
        for property in &self.properties {
            columns.push(filter.convert(&property.name, |values, errors| {
                property.column(values, &self.property_time_parser, errors)
            })?);
        }
        let (mut columns, rejected) = filter.finish(columns)?;
        let properties = columns.split_off(3);
        let times = columns[2].as_primitive::<TimestampMicrosecondType>();
        let edges = EdgeBatch {
            src: columns[0].as_string_view().clone(),
            dst: columns[1].as_string_view().clone(),
            ts: times.values().iter().copied().map(Timestamp).collect(),
            properties,
        };
        Ok(Converted::Edges(edges, rejected))
    }

    /// `raw` with NULL in the rows whose endpoints or time are invalid.
    pub fn drop_invalid_rows(&self, raw: RawBatch, mapping: &ColumnMapping) -> Result<RawBatch> {
        let mut filter = RowFilter::new(raw);
        self.endpoints_and_times(&mut filter, mapping)?;
        filter.without_bad_values()
    }

    fn endpoints_and_times(
        &self,
        filter: &mut RowFilter,
        mapping: &ColumnMapping,
    ) -> Result<Vec<ArrayRef>> {
        let Some(roles) = &mapping.roles else {
            return Ok(Vec::new());
        };
        let mut ids = |end| filter.convert(end, |ids, errors| id::endpoints(ids, self.ids, errors));
        let (src, dst) = (ids(&roles.src)?, ids(&roles.dst)?);
        let times = filter.times(&roles.ts, &self.time_parser)?;
        Ok(vec![Arc::new(src), Arc::new(dst), Arc::new(times)])
    }
}
