//! Turns a piece of any input into a batch of edges.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::TimestampMicrosecondType;
use hashbrown::HashSet;
use tidegraph_core::Timestamp;
use tidegraph_storage::{EdgeBatch, IdType};

use crate::bad_rows::Rejects;
use crate::piece::{Piece, Sieve};
use crate::roles::Roles;
use crate::value::id;
use crate::value::property::Conversion;
use crate::value::time::Clock;
use crate::{Error, Result};

/// What each column of one input is to the graph.
pub(super) struct Mapping {
    roles: Roles,
    /// The column of row numbers, which is left out.
    index: Option<String>,
    /// The other columns that the input shows at its start.
    pub properties: Vec<String>,
}

impl Mapping {
    pub fn new(roles: Roles, index: Option<&str>, names: &[String]) -> Result<Self> {
        let index = index.map(str::to_owned);
        let mut mapping = Self {
            roles,
            index,
            properties: Vec::new(),
        };
        let properties = names.iter().filter(|name| mapping.is_property(name));
        mapping.properties = properties.cloned().collect();
        let mut properties = mapping.properties.iter();
        match properties.find(|name| matches!(name.as_str(), "src" | "dst" | "ts")) {
            Some(name) => Err(Error::Invalid(format!(
                "the column {name} cannot be a property, as another column is {name}; \
                 rename it or leave it out with AS SELECT"
            ))),
            None => Ok(mapping),
        }
    }

    pub fn is_property(&self, name: &str) -> bool {
        !self.roles.contains(name) && self.index.as_deref() != Some(name)
    }
}

#[expect(
    clippy::large_enum_variant,
    reason = "the large variant is the usual one"
)]
pub(super) enum Outcome {
    Edges(EdgeBatch, Rejects),
    /// The piece has a column that the graph lacks.
    Stranger(String),
}

/// Reads pieces for one graph.
pub(super) struct Converter {
    ids: Option<IdType>,
    properties: Vec<Conversion>,
    /// Their names.
    known: HashSet<String>,
    clock: Clock,
    property_clock: Clock,
}

impl Converter {
    pub fn new(ids: Option<IdType>, properties: Vec<Conversion>, clock: &Clock) -> Self {
        let (clock, property_clock) = (clock.clone(), clock.for_properties());
        Self {
            ids,
            known: properties.iter().map(|it| it.name.clone()).collect(),
            properties,
            clock,
            property_clock,
        }
    }

    pub fn convert(&self, piece: Piece, mapping: &Mapping) -> Result<Outcome> {
        let mut names = piece.columns.iter().map(|column| &column.name);
        if let Some(name) =
            names.find(|name| mapping.is_property(name) && !self.known.contains(*name))
        {
            return Ok(Outcome::Stranger(name.clone()));
        }
        let mut sieve = Sieve::new(piece);
        let mut columns = self.ends_and_times(&mut sieve, &mapping.roles)?;
        for property in &self.properties {
            columns.push(sieve.convert(&property.name, |values, flaws| {
                property.column(values, &self.property_clock, flaws)
            })?);
        }
        let (mut columns, rejects) = sieve.finish(columns)?;
        let properties = columns.split_off(3);
        let times = columns[2].as_primitive::<TimestampMicrosecondType>();
        let edges = EdgeBatch {
            src: columns[0].as_string_view().clone(),
            dst: columns[1].as_string_view().clone(),
            ts: times.values().iter().copied().map(Timestamp).collect(),
            properties,
        };
        Ok(Outcome::Edges(edges, rejects))
    }

    /// `piece` without the values of those rows that can be no edge.
    pub fn screen(&self, piece: Piece, mapping: &Mapping) -> Result<Piece> {
        let mut sieve = Sieve::new(piece);
        self.ends_and_times(&mut sieve, &mapping.roles)?;
        sieve.without_bad_values()
    }

    fn ends_and_times(&self, sieve: &mut Sieve, roles: &Roles) -> Result<Vec<ArrayRef>> {
        let mut ids = |end| sieve.convert(end, |ids, flaws| id::ends(ids, self.ids, flaws));
        let (src, dst) = (ids(&roles.src)?, ids(&roles.dst)?);
        let times = sieve.convert(&roles.ts, |times, flaws| self.clock.storable(times, flaws))?;
        Ok(vec![Arc::new(src), Arc::new(dst), Arc::new(times)])
    }
}
