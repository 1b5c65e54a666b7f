//! An opened input, whose columns have been given their roles.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tidegraph_core::Monitor;

use super::edges::{ColumnMapping, EdgeConverter};
use super::{ImportOptions, Input};
use crate::bad_rows::OnError;
use crate::file::{InputFile, InputFiles, check_distinct};
use crate::raw_batch::{RawBatch, column_names};
use crate::schema_inference::{InferenceMode, SchemaInference};
use crate::{Batches, Error, Result};

pub(super) enum OpenInput {
    Files {
        files: InputFiles,
        /// One for each file.
        mappings: Arc<[ColumnMapping]>,
    },
    Rows {
        schema: SchemaRef,
        mapping: ColumnMapping,
        /// The first batches, if type inference has read them.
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
                let files = InputFiles::open(&pattern, &settings.read_options)?;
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

    /// Whether some file has no names, so that its third column was taken for the time.
    pub fn has_nameless_files(&self) -> bool {
        matches!(self, Self::Files { files, .. } if !files.sources.iter().all(InputFile::has_names))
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
        let infer = move |raw: &RawBatch, mapping: &ColumnMapping| {
            let mode = |name: &str| match mapping.is_property(name) {
                true => InferenceMode::Values,
                false => InferenceMode::Skip,
            };
            SchemaInference::of_batch(raw, mode, decimal)
        };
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
                SchemaInference::of_files(files, infer, monitor)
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
                mapping,
                seen,
                batches,
                ..
            } => {
                let mut done = 0;
                Box::new(seen.drain(..).map(Ok).chain(batches).map(move |batch| {
                    let raw = RawBatch::of_batch(&batch?, None, done);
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
    let mapping = ColumnMapping::new(roles, source.index_column(), &source.names)?;
    match target {
        Target::Table(columns @ [_, ..]) if !source.has_names() => mapping.by_position(columns),
        _ => Ok(mapping),
    }
}
