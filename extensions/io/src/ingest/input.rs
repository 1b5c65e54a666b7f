//! An opened input, whose columns have been given their roles.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tidegraph_core::Monitor;

use super::edges::{ColumnMapping, EdgeConverter};
use super::{ImportOptions, Input, column_checks, spellings};
use crate::bad_rows::OnError;
use crate::file::{InputFile, InputFiles, ReadOptions, check_distinct};
use crate::raw_batch::{RawBatch, column_names};
use crate::schema_inference::SchemaInference;
use crate::value::time::DateOrder;
use crate::{
    BIPARTITE_MARK, Batches, Error, FILE_TIMES_MARK, Result, date_order, date_order_of_files,
};

pub(super) enum OpenInput {
    Files {
        files: InputFiles,
        /// One for each file.
        mappings: Arc<[ColumnMapping]>,
    },
    Rows {
        schema: SchemaRef,
        mapping: ColumnMapping,
        /// The first batches, if they were read to infer a type or the order of dates.
        seen: Vec<RecordBatch>,
        batches: Batches,
    },
}

/// What an input is read into, with the names of its properties or columns if it exists.
#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    Graph(&'a [String]),
    Table(&'a [String]),
}

impl OpenInput {
    pub fn open(
        input: Input,
        settings: &ImportOptions,
        target: Target,
        monitor: &Monitor,
    ) -> Result<Self> {
        match input {
            Input::Files(pattern) => {
                let options = ReadOptions {
                    holds_edges: matches!(target, Target::Graph(_)),
                    ..settings.read_options.clone()
                };
                let files = InputFiles::open(&pattern, &options)?;
                let mapping = |source: &InputFile| {
                    let mapping = file_mapping(source, settings, target);
                    mapping.map_err(|error| source.with_path(error))
                };
                let mappings = files.sources.iter().map(mapping).collect::<Result<_>>()?;
                files.report_warning(monitor);
                Ok(Self::Files { files, mappings })
            }
            Input::Rows { schema, batches } => {
                let names = column_names(&schema);
                check_distinct(&names).map_err(Error::Invalid)?;
                let roles = match target {
                    Target::Graph(properties) => Some(settings.columns.roles(&names, properties)?),
                    Target::Table(_) => None,
                };
                let mapping = ColumnMapping::new(roles, None, &names)?;
                Ok(Self::Rows {
                    schema,
                    mapping,
                    seen: Vec::new(),
                    batches,
                })
            }
        }
    }

    /// The first column known so far that would be a property, and is not among `properties`.
    pub fn first_unknown_column(&self, properties: &[String]) -> Option<&str> {
        let mappings = match self {
            Self::Files { mappings, .. } => mappings,
            Self::Rows { mapping, .. } => std::slice::from_ref(mapping),
        };
        let mut names = mappings.iter().flat_map(|mapping| &mapping.properties);
        names
            .find(|name| !properties.contains(name))
            .map(String::as_str)
    }

    /// Whether the input says that sources and destinations are different things.
    pub fn is_bipartite(&self) -> bool {
        match self {
            Self::Files { files, mappings } => {
                files.sources.iter().any(InputFile::is_bipartite)
                    || mappings.iter().any(ColumnMapping::names_two_kinds)
            }
            Self::Rows {
                schema, mapping, ..
            } => mapping.names_two_kinds() || schema.metadata().contains_key(BIPARTITE_MARK),
        }
    }

    /// The order of day and month in the column of `property`, or else in the times of the edges, if
    /// that has dates that show one.
    pub fn date_order(
        &mut self,
        property: Option<&str>,
        monitor: &Monitor,
    ) -> Result<Option<DateOrder>> {
        match self {
            Self::Files { files, mappings } => {
                let columns = mappings.iter().map(|mapping| mapping.time_column(property));
                date_order_of_files(files, columns.collect(), monitor)
            }
            Self::Rows {
                schema,
                mapping,
                seen,
                batches,
            } => {
                let column = mapping.time_column(property);
                let times =
                    |batch: &RecordBatch| RawBatch::of_batch(batch, None, 0).values(&column);
                let kind = times(&RecordBatch::new_empty(schema.clone()))
                    .data_type()
                    .clone();
                if kind.is_numeric() || kind.is_temporal() {
                    return Ok(None);
                }
                let earlier = Vec::from_iter(seen.iter().map(|batch| Ok(times(batch))));
                date_order(earlier.into_iter().chain(batches.map(|batch| {
                    monitor.check()?;
                    Ok(times(seen.push_mut(batch?)))
                })))
            }
        }
    }

    /// Whether the meaning of `1.200` depends on the other numbers in the input.
    pub fn may_have_decimal_commas(&self) -> bool {
        matches!(self, Self::Files { files, .. } if files.sources.iter().any(InputFile::may_have_decimal_commas))
    }

    /// Finds the properties and their types.
    pub fn inference(
        &mut self,
        settings: &ImportOptions,
        monitor: &Monitor,
    ) -> Result<SchemaInference> {
        let decimal = settings.rows.decimal;
        let infer = move |raw: &RawBatch, mapping: &ColumnMapping| mapping.infer(raw, decimal);
        match self {
            Self::Files { files, mappings } => {
                // A row that will be skipped, such as a second header, must not make a column text.
                let skips = settings.rows.on_error == OnError::Skip;
                let edges = EdgeConverter::new(None, Vec::new(), &settings.time_parser);
                let mappings = mappings.clone();
                let infer = move |file: usize, raw| {
                    let mapping = &mappings[file];
                    let raw = if skips {
                        edges.drop_invalid_rows(raw, mapping)?
                    } else {
                        raw
                    };
                    Ok(infer(&raw, mapping))
                };
                SchemaInference::of_files(files, true, infer, monitor)
            }
            Self::Rows {
                schema,
                mapping,
                seen,
                batches,
            } => {
                let infer =
                    |batch: &RecordBatch| infer(&RawBatch::of_batch(batch, None, 0), mapping);
                let mut inference = infer(&RecordBatch::new_empty(schema.clone()));
                seen.iter()
                    .try_for_each(|batch| inference.merge(infer(batch)))?;
                while inference.needs_list_width()
                    && let Some(batch) = batches.next().transpose()?
                {
                    monitor.check()?;
                    inference.merge(infer(&batch))?;
                    seen.push(batch);
                }
                Ok(inference)
            }
        }
    }

    /// Applies `convert` to every batch, in order. Only files can be read a second time.
    pub fn convert<'a, T: Send + 'static>(
        &'a mut self,
        convert: impl Fn(RawBatch, &ColumnMapping) -> Result<T> + Send + Sync + 'static,
        monitor: &'a Monitor,
    ) -> Box<dyn Iterator<Item = Result<T>> + 'a> {
        match self {
            Self::Files { files, mappings } => {
                let mappings = mappings.clone();
                let convert = move |file: usize, raw| convert(raw, &mappings[file]);
                Box::new(files.map(Some("importing"), monitor, convert))
            }
            Self::Rows {
                schema,
                mapping,
                seen,
                batches,
            } => {
                let mut done = 0;
                Box::new(seen.drain(..).map(Ok).chain(batches).map(move |batch| {
                    let mut raw = RawBatch::of_batch(&batch?, None, done);
                    raw.has_file_times = schema.metadata().contains_key(FILE_TIMES_MARK);
                    if done > 0 {
                        monitor.progress("importing rows", done, None);
                    }
                    done += raw.rows as u64;
                    convert(raw, mapping)
                }))
            }
        }
    }
}

fn file_mapping(
    source: &InputFile,
    settings: &ImportOptions,
    target: Target,
) -> Result<ColumnMapping> {
    let roles = match target {
        Target::Graph(properties) => Some(source.roles(&settings.columns, properties)?),
        Target::Table(_) => None,
    };
    if let Some(roles) = &roles {
        column_checks::check(source, roles, &settings.columns)?;
        spellings::check(source, roles)?;
    }
    let mapping = ColumnMapping::new(roles, source.index_column(), &source.names)?;
    match target {
        Target::Table(columns @ [_, ..]) if !source.has_names() => mapping.by_position(columns),
        _ => Ok(mapping),
    }
}
