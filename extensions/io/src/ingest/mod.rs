//! The ingest path: files and rows of any origin become the edges of a graph, or the rows of a table.

mod assignment;
mod column_checks;
mod edges;
mod input;
mod one_pass;
mod replacement;
mod rows;
mod spellings;

use arrow::datatypes::SchemaRef;
use serde::Deserialize;
use tidegraph_core::{Monitor, Options, Span};
use tidegraph_storage::{Append, GraphSchema, Property, Store};

pub use self::assignment::convert_assignments;
use self::edges::{Converted, EdgeConverter};
use self::input::{OpenInput, Target};
pub use self::replacement::RowReplacement;
pub use self::rows::{append_into, append_rows, create_table};
use crate::bad_rows::{BadRowPolicy, OnError};
use crate::edge_columns::ColumnOptions;
use crate::file::ReadOptions;
use crate::raw_batch::column_name;
use crate::schema_inference::SchemaInference;
use crate::value::number::DecimalSeparator;
use crate::value::property::PropertyConverter;
use crate::value::time::{TimeOptions, TimeParser};
use crate::{Batches, Error, Result};

/// Where rows come from.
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
    pub decimal: Option<DecimalSeparator>,
}

/// The options that every import takes.
struct ImportOptions {
    read_options: ReadOptions,
    columns: ColumnOptions,
    rows: RowOptions,
    time_parser: TimeParser,
    /// Whether the statement takes no options, as INSERT does not.
    lacks_options: bool,
}

impl ImportOptions {
    fn finish(mut options: Options, input: &Input) -> Result<Self> {
        let mut read_options = match input {
            Input::Files(_) => ReadOptions::take(&mut options)?,
            Input::Rows { .. } => ReadOptions::default(),
        };
        let (columns, rows): (ColumnOptions, RowOptions) = (options.take()?, options.take()?);
        let mentioned = [&columns.src, &columns.dst, &columns.ts]
            .into_iter()
            .flatten();
        read_options.mentioned = mentioned.map(|name| column_name(name)).collect();
        let times: TimeOptions = options.take()?;
        options.finish()?;
        Ok(Self {
            read_options,
            columns,
            rows,
            time_parser: TimeParser::new(&times, rows.decimal)?,
            lacks_options: false,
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
    let sets_bipartite = options.contains("bipartite");
    let mut graph: GraphOptions = options.take()?;
    let mut settings = ImportOptions::finish(options, &input)?;

    store.check_writable()?;
    store.check_name_available(name)?;
    let mut input = OpenInput::open(input, &settings, Target::Graph(&[]), monitor)?;
    graph.bipartite |= !sets_bipartite && input.is_bipartite();
    settings.time_parser.date_order = input.date_order(None, monitor)?;
    let mut needs_inference = input.first_unknown_column(&[]).is_some();
    let create = |converters: &[PropertyConverter]| {
        let schema = GraphSchema {
            ids: None,
            resolution: graph.resolution,
            bipartite: graph.bipartite,
            properties: converters.iter().map(PropertyConverter::property).collect(),
        };
        Ok(store.create_graph(name, schema, monitor)?)
    };
    if needs_inference
        && let Some(edges) = one_pass::try_load(&mut input, &settings, create, monitor)?
    {
        return Ok(edges);
    }
    loop {
        let conversions = match needs_inference {
            true => inferred_converters(&input.inference(&settings, monitor)?, &settings, monitor)?,
            false => Vec::new(),
        };
        let append = create(&conversions)?;
        match load(append, &mut input, conversions, &settings, &[], monitor)? {
            Ok(edges) => return Ok(edges),
            // A late line of JSON has brought the first property.
            Err(_) if !needs_inference && matches!(input, OpenInput::Files { .. }) => {
                needs_inference = true
            }
            Err(column) => {
                return Err(Error::Invalid(format!(
                    "column {column} appeared while the input was being read"
                )));
            }
        }
    }
}

/// How to read each column that `inference` has found.
fn inferred_converters(
    inference: &SchemaInference,
    settings: &ImportOptions,
    monitor: &Monitor,
) -> Result<Vec<PropertyConverter>> {
    inference.report_warnings(monitor);
    inference.converters(settings.rows.decimal)
}

/// How to read `input` into existing `columns`.
fn converters(
    columns: &[Property],
    input: &mut OpenInput,
    settings: &ImportOptions,
    monitor: &Monitor,
) -> Result<Vec<PropertyConverter>> {
    let mut decimal = settings.rows.decimal;
    let is_number = |column: &Property| column.kind.data_type().is_numeric();
    if decimal.is_none() && input.may_have_decimal_commas() && columns.iter().any(is_number) {
        decimal = input.inference(settings, monitor)?.decimal();
    }
    let converter = |column: &Property| {
        let mut converter = PropertyConverter::new(column, decimal);
        if column.kind.data_type().is_temporal() {
            converter.date_order = input.date_order(Some(&converter.name), monitor)?;
        }
        Ok(converter)
    };
    columns.iter().map(converter).collect()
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
    let settings = ImportOptions::finish(options, &input)?;
    append_with(store, name, input, settings, &[], monitor)
}

/// As [`append`], for `COPY` and `INSERT`, whose rows may continue a chat graph. The `replacements`
/// are removed in the same commit, and BIGINT ids become TEXT if a new author needs that.
pub fn append_replacing(
    store: &Store,
    name: &str,
    input: Input,
    options: Options,
    replacements: &[RowReplacement],
    monitor: &Monitor,
) -> Result<u64> {
    let mut settings = ImportOptions::finish(options, &input)?;
    settings.lacks_options = matches!(input, Input::Rows { .. });
    append_with(store, name, input, settings, replacements, monitor)
}

fn append_with(
    store: &Store,
    name: &str,
    input: Input,
    mut settings: ImportOptions,
    replacements: &[RowReplacement],
    monitor: &Monitor,
) -> Result<u64> {
    let mut append = store.append(name, monitor)?;
    if !replacements.is_empty() {
        append.allow_text_ids();
    }
    let properties = &append.schema().properties;
    let known = Vec::from_iter(properties.iter().map(|it| column_name(&it.name)));
    let unknown = |column: &str| {
        let names = ["src", "dst", "ts"]
            .into_iter()
            .chain(known.iter().map(String::as_str));
        let hint = tidegraph_core::suggestion(column, names);
        Error::Invalid(format!("the graph {name} has no column {column}{hint}"))
    };
    let mut input = OpenInput::open(input, &settings, Target::Graph(&known), monitor)?;
    if let Some(column) = input.first_unknown_column(&known) {
        return Err(unknown(column));
    }
    settings.time_parser.date_order = input.date_order(None, monitor)?;
    let conversions = converters(properties, &mut input, &settings, monitor)?;
    load(
        append,
        &mut input,
        conversions,
        &settings,
        replacements,
        monitor,
    )?
    .map_err(|column| unknown(&column))
}

/// Pushes all edges and commits; or commits nothing, and names a column that the graph lacks.
fn load(
    mut append: Append<'_>,
    input: &mut OpenInput,
    conversions: Vec<PropertyConverter>,
    settings: &ImportOptions,
    replacements: &[RowReplacement],
    monitor: &Monitor,
) -> Result<std::result::Result<u64, String>> {
    let converter = EdgeConverter::new(append.schema().ids, conversions, &settings.time_parser);
    let mut bad_rows = BadRowPolicy::new(settings.rows.on_error);
    bad_rows.lacks_options = settings.lacks_options;
    let convert = move |raw, mapping: &_| converter.convert(raw, mapping);
    for converted in input.convert(convert, monitor) {
        monitor.check()?;
        let (edges, rejected) = match converted? {
            Converted::Edges(edges, rejected) => (edges, rejected),
            Converted::UnknownColumn(column) => return Ok(Err(column)),
        };
        bad_rows.add(edges.ts.len(), rejected)?;
        append.push(&edges)?;
    }
    monitor.check()?;
    bad_rows.finish(monitor)?;
    Ok(Ok(replacement::commit(append, replacements)?))
}
