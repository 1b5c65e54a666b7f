//! Files and rows of any origin become the rows of a stored table.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use tidegraph_core::{Monitor, Options, suggestion};
use tidegraph_storage::{Property, PropertyType, Store, TableAppend, TableSchema};

use super::edges::ColumnMapping;
use super::input::{OpenInput, Target};
use super::{ImportOptions, Input, converters};
use crate::bad_rows::BadRowPolicy;
use crate::raw_batch::{RawBatch, RowFilter, column_name};
use crate::schema_inference::ColumnStats;
use crate::value::property::PropertyConverter;
use crate::{Error, Result};

/// Creates the table `name` from `input`, and returns the number of its rows. With `replace`, it
/// replaces any table of that name.
pub fn create_table(
    store: &Store,
    name: &str,
    replace: bool,
    input: Input,
    options: Options,
    monitor: &Monitor,
) -> Result<u64> {
    let settings = table_options(options, &input)?;
    store.check_writable()?;
    let mut input = OpenInput::open(input, &settings, Target::Table(&[]), monitor)?;
    let inference = input.inference(&settings, monitor)?;
    let mut converters = super::inferred_converters(&inference, &settings, monitor)?;
    for (converter, found) in converters.iter_mut().zip(&inference.columns) {
        converter.kind = if is_date(found) {
            PropertyType::Date
        } else {
            converter.kind
        };
    }
    if !settings.time_parser.assumes_seconds {
        let ts = converters.iter_mut().find(|column| column.name == "ts");
        let message = "time_format and time_unit are for a column named ts here; for another, \
                       create the table with its columns' types, and then COPY into it";
        ts.ok_or_else(|| Error::Invalid(message.into()))?.kind = PropertyType::Timestamp;
    }
    let columns = converters.iter().map(PropertyConverter::property).collect();
    let append = store.create_table(name, TableSchema { columns }, replace, monitor)?;
    load(append, name, &mut input, converters, &settings, monitor)
}

/// Adds `input` to the table `name`, and returns the number of rows added.
pub fn append_rows(
    store: &Store,
    name: &str,
    input: Input,
    options: Options,
    monitor: &Monitor,
) -> Result<u64> {
    // Rows come from INSERT, which takes no options.
    let lacks_options = matches!(input, Input::Rows { .. });
    let settings = ImportOptions {
        lacks_options,
        ..table_options(options, &input)?
    };
    append_with(
        store.append_rows(name, monitor)?,
        name,
        input,
        settings,
        monitor,
    )
}

/// Pushes `input` and commits. Columns are matched by name, or by position in a file without a
/// header. A column that the input lacks is NULL.
pub fn append_into(
    append: TableAppend,
    name: &str,
    input: Input,
    options: Options,
    monitor: &Monitor,
) -> Result<u64> {
    let settings = table_options(options, &input)?;
    append_with(append, name, input, settings, monitor)
}

fn append_with(
    append: TableAppend,
    name: &str,
    input: Input,
    mut settings: ImportOptions,
    monitor: &Monitor,
) -> Result<u64> {
    let columns: Vec<Property> = append.schema().columns.clone();
    let known = Vec::from_iter(columns.iter().map(|it| column_name(&it.name)));
    settings.read_options.mentioned = known.clone();
    let mut input = OpenInput::open(input, &settings, Target::Table(&known), monitor)?;
    if let Some(column) = input.first_unknown_column(&known) {
        return Err(unknown_column(name, column, &known));
    }
    let converters = converters(&columns, &mut input, &settings, monitor)?;
    load(append, name, &mut input, converters, &settings, monitor)
}

fn table_options(options: Options, input: &Input) -> Result<ImportOptions> {
    match ["src", "dst", "ts"]
        .into_iter()
        .find(|it| options.contains(it))
    {
        Some(role) => Err(Error::option(
            role,
            "only a graph takes it; rename a table's columns with AS SELECT",
        )),
        None => ImportOptions::finish(options, input),
    }
}

fn is_date(column: &ColumnStats) -> bool {
    matches!(column.declared, Some(DataType::Date32 | DataType::Date64))
}

fn unknown_column(table: &str, column: &str, known: &[String]) -> Error {
    let hint = suggestion(column, known);
    Error::Invalid(format!("the table {table} has no column {column}{hint}"))
}

fn load(
    mut append: TableAppend,
    table: &str,
    input: &mut OpenInput,
    converters: Vec<PropertyConverter>,
    settings: &ImportOptions,
    monitor: &Monitor,
) -> Result<u64> {
    let (table, time_parser) = (table.to_owned(), settings.time_parser.for_properties());
    let names: Vec<String> = converters.iter().map(|it| it.name.clone()).collect();
    let known = hashbrown::HashSet::<String>::from_iter(names.iter().cloned());
    let convert = move |mut raw: RawBatch, mapping: &ColumnMapping| {
        mapping.rename(&mut raw);
        let mut found = raw.columns.iter().map(|column| &column.name);
        if let Some(name) = found.find(|it| mapping.is_property(it) && !known.contains(*it)) {
            return Err(unknown_column(&table, name, &names));
        }
        let mut filter = RowFilter::new(raw);
        let columns = converters.iter().map(|column| {
            filter.convert(&column.name, |values, errors| {
                column.column(values, &time_parser, errors)
            })
        });
        let columns: Vec<ArrayRef> = columns.collect::<Result<_>>()?;
        filter.finish(columns)
    };
    let mut bad_rows = BadRowPolicy::new(settings.rows.on_error);
    bad_rows.lacks_options = settings.lacks_options;
    for converted in input.convert(convert, monitor) {
        monitor.check()?;
        let (columns, rejected) = converted?;
        bad_rows.add(columns[0].len(), rejected)?;
        append.push(columns)?;
    }
    monitor.check()?;
    bad_rows.finish(monitor)?;
    Ok(append.commit()?)
}
