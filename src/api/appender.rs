//! Adds edges one by one, with no SQL.

use std::fmt::{Display, Write};
use std::sync::Arc;

use arrow::array::{
    ArrayBuilder, ArrayRef, BooleanArray, FixedSizeListArray, Float64Array, Int64Array,
    RecordBatch, StringViewArray, StringViewBuilder, TimestampMicrosecondArray,
};
use arrow::datatypes::Float32Type;
use tidegraph_core::{Monitor, Options, Timestamp};
use tidegraph_storage::{GraphSchema, IdType, PropertyType, canonical_integer};

use tidegraph_query::{Error, Result, Rows, Session, Value};

/// Rows become Arrow columns this many at a time.
const CHUNK_ROWS: usize = 1 << 15;
/// The largest 16-bit float.
const MAX_F16: f64 = 65_504.0;

/// Collects edges in memory, and adds them to a graph in one transaction at each
/// [`commit`](Self::commit). It holds no lock in between. Dropping it discards what is uncommitted.
#[must_use = "edges are stored only by commit"]
pub struct Appender<'a> {
    session: &'a Session,
    graph: String,
    schema: GraphSchema,
    chunks: Vec<RecordBatch>,
    endpoints: [StringViewBuilder; 2],
    ts: Vec<i64>,
    /// Row by row, a value for each property.
    values: Vec<Value>,
    /// The ids of the edge being pushed.
    ids: [String; 2],
}

impl<'a> Appender<'a> {
    pub(super) fn new(session: &'a Session, name: &str) -> Result<Self> {
        session.store()?.check_writable()?;
        Ok(Self {
            session,
            graph: name.to_owned(),
            schema: session.snapshot(name)?.schema().clone(),
            chunks: Vec::new(),
            endpoints: Default::default(),
            ts: Vec::new(),
            values: Vec::new(),
            ids: Default::default(),
        })
    }

    /// Adds an edge whose properties are NULL. An edge that is refused leaves the others as they are.
    pub fn push(&mut self, src: impl Display, dst: impl Display, ts: Timestamp) -> Result<()> {
        let nulls = std::iter::repeat_n(Value::Null, self.schema.properties.len());
        self.push_with(src, dst, ts, nulls)
    }

    /// Adds an edge with a value for each property, in the graph's order.
    pub fn push_with(
        &mut self,
        src: impl Display,
        dst: impl Display,
        ts: Timestamp,
        properties: impl IntoIterator<Item = Value>,
    ) -> Result<()> {
        self.ids.iter_mut().for_each(String::clear);
        write!(self.ids[0], "{src}").map_err(Error::invalid)?;
        write!(self.ids[1], "{dst}").map_err(Error::invalid)?;
        let before = self.values.len();
        self.values.extend(properties);
        let checked = self.check(ts, &self.values[before..]);
        checked.inspect_err(|_| self.values.truncate(before))?;
        for (end, id) in self.endpoints.iter_mut().zip(&self.ids) {
            end.append_value(id);
        }
        self.ts.push(ts.0);
        match self.endpoints[0].len() {
            CHUNK_ROWS => self.flush(),
            _ => Ok(()),
        }
    }

    /// Makes the edges pushed since the last commit durable and visible, and gives their number.
    /// If that fails, none is stored, and the appender still holds them.
    pub fn commit(&mut self) -> Result<u64> {
        self.flush()?;
        let Some(first) = self.chunks.first() else {
            return Ok(0);
        };
        let chunks = self.chunks.clone().into_iter().map(Ok);
        let rows = Rows::new(first.schema(), Box::new(chunks));
        let (options, monitor) = (Options::default(), Monitor::default());
        let edges = self.session.append(&self.graph, rows, options, &monitor)?;
        self.chunks.clear();
        Ok(edges)
    }

    fn check(&self, ts: Timestamp, values: &[Value]) -> Result<()> {
        let is_integer = self.schema.ids == Some(IdType::BigInt);
        let properties = &self.schema.properties;
        let is_bad = |id: &&String| {
            !(1..=tidegraph_io::MAX_ID_BYTES).contains(&id.len())
                || (is_integer && canonical_integer(id).is_none())
        };
        let mut pairs = properties.iter().zip(values);
        Err(Error::invalid(
            if let Some(id) = self.ids.iter().find(is_bad) {
                match is_integer {
                    true => format!(
                        "the ids of {} are BIGINT, and '{id:.40}' is not",
                        self.graph
                    ),
                    false => format!(
                        "an id has 1 to {} bytes, not {}",
                        tidegraph_io::MAX_ID_BYTES,
                        id.len()
                    ),
                }
            } else if !Timestamp::STORABLE.contains(ts) {
                format!("the time {ts} is outside the years 1 to 2200")
            } else if values.len() != properties.len() {
                let (graph, wanted, given) = (&self.graph, properties.len(), values.len());
                format!("{graph} has {wanted} properties, and {given} were given")
            } else if let Some((property, value)) = pairs.find(|(it, value)| !fits(value, it.kind))
            {
                let (name, kind, value) = (&property.name, property.kind, format!("{value:?}"));
                format!("{name} is {kind}, and cannot hold {value:.60}")
            } else {
                return Ok(());
            },
        ))
    }

    fn flush(&mut self) -> Result<()> {
        if self.ts.is_empty() {
            return Ok(());
        }
        let ts = TimestampMicrosecondArray::from(std::mem::take(&mut self.ts));
        let mut columns: Vec<(&str, ArrayRef, bool)> = vec![
            ("src", Arc::new(self.endpoints[0].finish()), true),
            ("dst", Arc::new(self.endpoints[1].finish()), true),
            ("ts", Arc::new(ts), true),
        ];
        let properties = &self.schema.properties;
        for (index, property) in properties.iter().enumerate() {
            let values = self.values[index..].iter().step_by(properties.len());
            columns.push((&property.name, column(values, property.kind), true));
        }
        self.values.clear();
        (self.chunks).push(RecordBatch::try_from_iter_with_nullable(columns)?);
        Ok(())
    }
}

fn fits(value: &Value, kind: PropertyType) -> bool {
    use PropertyType as Type;
    match (value, kind) {
        (Value::Integer(integer), Type::BigInt) => i64::try_from(*integer).is_ok(),
        (Value::List(items), Type::Vector(width) | Type::HalfVector(width)) => {
            let largest = match kind {
                Type::HalfVector(_) => MAX_F16,
                _ => f32::MAX.into(),
            };
            let is_finite = |item| float(item).is_some_and(|float| float.abs() <= largest);
            items.len() == width as usize && items.iter().all(is_finite)
        }
        (Value::Null, _)
        | (Value::Integer(_) | Value::Double(_), Type::Double)
        | (Value::Boolean(_), Type::Boolean)
        | (Value::Text(_), Type::Text)
        | (Value::Timestamp(_), Type::Timestamp) => true,
        _ => false,
    }
}

fn float(value: &Value) -> Option<f64> {
    match *value {
        Value::Integer(integer) => Some(integer as f64),
        Value::Double(float) => Some(float),
        _ => None,
    }
}

/// The column of `values`, each of which [`fits`] `kind`.
fn column<'a>(values: impl Iterator<Item = &'a Value>, kind: PropertyType) -> ArrayRef {
    macro_rules! cells {
        ($variant:ident($inner:ident) => $cell:expr) => {
            values.map(|value| match value {
                Value::$variant($inner) => Some($cell),
                _ => None,
            })
        };
    }
    match kind {
        PropertyType::BigInt => Arc::new(Int64Array::from_iter(cells!(Integer(it) => *it as i64))),
        PropertyType::Double => Arc::new(Float64Array::from_iter(values.map(float))),
        PropertyType::Boolean => Arc::new(BooleanArray::from(Vec::from_iter(
            cells!(Boolean(it) => *it),
        ))),
        PropertyType::Text => Arc::new(StringViewArray::from_iter(cells!(Text(it) => it))),
        PropertyType::Timestamp | PropertyType::Date => Arc::new(
            TimestampMicrosecondArray::from_iter(cells!(Timestamp(it) => it.0)),
        ),
        PropertyType::Vector(width) | PropertyType::HalfVector(width) => {
            let single = |item| float(item).map(|float| float as f32);
            let vectors = cells!(List(items) => items.iter().map(single));
            Arc::new(
                FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(vectors, width as i32),
            )
        }
    }
}
