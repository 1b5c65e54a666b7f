//! The one way from files and from rows of any origin into a graph.

mod amendment;
mod doubts;
mod edges;
mod feed;

use arrow::datatypes::SchemaRef;
use serde::Deserialize;
use tidegraph_core::{Monitor, Options, Span};
use tidegraph_storage::{Append, GraphSchema, Property, Store};

pub use self::amendment::Amendment;
pub(crate) use self::doubts::Doubts;
use self::edges::{Converter, Outcome};
use self::feed::Feed;
use crate::bad_rows::{OnError, Tally};
use crate::file::Reading;
use crate::piece::column_name;
use crate::roles::ColumnOptions;
use crate::survey::Finding;
use crate::value::number::Decimal;
use crate::value::property::Conversion;
use crate::value::time::{Clock, TimeOptions};
use crate::{Batches, Error, Format, Result};

/// Where edges come from.
pub enum Input {
    /// The files of a path or a glob.
    Files(String),
    /// Rows of a query, or of the caller's own.
    Rows {
        /// The columns of every batch.
        schema: SchemaRef,
        /// The rows. They are read on the calling thread.
        batches: Batches,
    },
}

/// What is fixed when a graph is created.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct GraphOptions {
    /// Every time is floored to a multiple of this, now and on later inserts.
    pub resolution: Option<Span>,
    /// Whether sources and destinations are different things, even where their ids are equal.
    pub bipartite: bool,
}

/// How the values of rows are read.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct RowOptions {
    /// What a bad row does: `'stop'` or `'skip'`.
    pub on_error: OnError,
    /// The decimal mark, `'.'` or `','`. By default, the file's numbers tell.
    pub decimal: Option<Decimal>,
}

/// The options that every import takes.
struct Settings {
    reading: Reading,
    columns: ColumnOptions,
    rows: RowOptions,
    clock: Clock,
    times: TimeOptions,
}

impl Settings {
    fn finish(mut options: Options, input: &Input) -> Result<Self> {
        let mut reading = match input {
            Input::Files(_) => Reading::take(&mut options)?,
            Input::Rows { .. } => Reading::default(),
        };
        let (columns, rows): (ColumnOptions, RowOptions) = (options.take()?, options.take()?);
        let mentioned = [&columns.src, &columns.dst, &columns.ts]
            .into_iter()
            .flatten();
        reading.mentioned = mentioned.map(|name| column_name(name)).collect();
        let times: TimeOptions = options.take()?;
        options.finish()?;
        Ok(Self {
            reading,
            columns,
            rows,
            clock: Clock::new(&times, rows.decimal)?,
            times,
        })
    }
}

/// Creates the graph `name` from `input`, and returns the number of its edges.
///
/// Every column beside the source, the destination and the time becomes a property.
pub fn create_graph(
    store: &Store,
    name: &str,
    input: Input,
    mut options: Options,
    monitor: &Monitor,
) -> Result<u64> {
    let says_sides = options.contains("bipartite");
    let mut graph: GraphOptions = options.take()?;
    let settings = Settings::finish(options, &input)?;
    graph.bipartite |= !says_sides && settings.reading.file.format == Some(Format::Jodie);
    store.check_writable()?;
    store.check_name_available(name)?;
    let mut feed = Feed::open(input, &settings, &[], monitor)?;
    let mut needs_survey = feed.first_stranger(&[]).is_some();
    loop {
        let conversions = match needs_survey {
            true => properties(&mut feed, &settings, monitor)?,
            false => Vec::new(),
        };
        let property = |conversion: &Conversion| Property {
            name: conversion.name.clone(),
            kind: conversion.kind,
        };
        let schema = GraphSchema {
            ids: None,
            resolution: graph.resolution,
            bipartite: graph.bipartite,
            properties: conversions.iter().map(property).collect(),
        };
        let append = store.create_graph(name, schema, monitor)?;
        match load(append, &mut feed, conversions, &settings, &[], monitor)? {
            Ok(edges) => return Ok(edges),
            // A late line of JSON has brought the first property.
            Err(_) if !needs_survey && matches!(feed, Feed::Files { .. }) => needs_survey = true,
            Err(column) => {
                return Err(Error::Invalid(format!(
                    "column {column} appeared while the input was being read"
                )));
            }
        }
    }
}

/// How to read each column that is neither an id nor the time.
fn properties(feed: &mut Feed, settings: &Settings, monitor: &Monitor) -> Result<Vec<Conversion>> {
    let survey = feed.survey(settings, monitor)?;
    let decimal = settings.rows.decimal.or(survey.decimal());
    for surprise in survey.columns.iter().filter_map(Finding::surprise) {
        monitor.notice(surprise);
    }
    survey
        .columns
        .iter()
        .map(|column| column.conversion(decimal))
        .collect()
}

/// Adds `input` to the graph `name`, and returns the number of edges added.
///
/// Columns are matched by name. A property that the input lacks is NULL.
pub fn append(
    store: &Store,
    name: &str,
    input: Input,
    options: Options,
    monitor: &Monitor,
) -> Result<u64> {
    append_amending(store, name, input, options, &[], monitor)
}

/// The same for rows that continue a chat graph. Its `amendments` are part of the commit, and
/// BIGINT ids become TEXT if a new author needs that.
pub fn append_amending(
    store: &Store,
    name: &str,
    input: Input,
    options: Options,
    amendments: &[Amendment],
    monitor: &Monitor,
) -> Result<u64> {
    let settings = Settings::finish(options, &input)?;
    let mut append = store.append(name, monitor)?;
    if !amendments.is_empty() {
        append.allow_text_ids();
    }
    let properties = &append.schema().properties;
    let known = Vec::from_iter(
        properties
            .iter()
            .map(|property| column_name(&property.name)),
    );
    let unknown = |column: &str| {
        let names = ["src", "dst", "ts"]
            .into_iter()
            .chain(known.iter().map(String::as_str));
        let hint = tidegraph_core::suggestion(column, names);
        Error::Invalid(format!("the graph {name} has no column {column}{hint}"))
    };
    let mut feed = Feed::open(input, &settings, &known, monitor)?;
    if let Some(column) = feed.first_stranger(&known) {
        return Err(unknown(column));
    }
    let mut decimal = settings.rows.decimal;
    let is_number = |property: &Property| property.kind.data_type().is_numeric();
    if decimal.is_none() && feed.may_have_decimal_commas() && properties.iter().any(is_number) {
        decimal = feed.survey(&settings, monitor)?.decimal();
    }
    let conversions = known
        .iter()
        .zip(properties)
        .map(|(name, property)| Conversion {
            name: name.clone(),
            kind: property.kind,
            decimal,
        });
    let conversions = conversions.collect();
    load(
        append,
        &mut feed,
        conversions,
        &settings,
        amendments,
        monitor,
    )?
    .map_err(|column| unknown(&column))
}

/// Pushes all edges and commits; or commits nothing, and names a column that the graph lacks.
fn load(
    mut append: Append<'_>,
    feed: &mut Feed,
    conversions: Vec<Conversion>,
    settings: &Settings,
    amendments: &[Amendment],
    monitor: &Monitor,
) -> Result<std::result::Result<u64, String>> {
    let converter = Converter::new(append.schema().ids, conversions, &settings.clock);
    let (mut tally, mut kept) = (Tally::new(settings.rows.on_error), 0);
    let mut doubts = Doubts::new(feed, settings);
    for outcome in feed.outcomes(converter, monitor) {
        monitor.check()?;
        let (edges, rejects) = match outcome? {
            Outcome::Edges(edges, rejects) => (edges, rejects),
            Outcome::Stranger(column) => return Ok(Err(column)),
        };
        tally.add(rejects)?;
        append.push(&edges)?;
        kept += edges.ts.len() as u64;
        doubts.see(edges.ts.iter().copied());
    }
    monitor.check()?;
    tally.finish(kept, monitor)?;
    if kept > 0 {
        doubts.report(monitor);
    }
    Ok(Ok(amendment::commit(append, amendments, monitor)?))
}
