//! An opened input, whose columns have been given their roles.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tidegraph_core::Monitor;

use super::edges::{Converter, Mapping, Outcome};
use super::{Input, Settings};
use crate::file::{Files, Source, check_distinct};
use crate::piece::{Piece, column_names};
use crate::survey::{Interest, Survey};
use crate::{Batches, Error, OnError, Result};

pub(super) enum Feed {
    Files {
        files: Files,
        /// One for each file.
        mappings: Arc<[Mapping]>,
    },
    Rows {
        schema: SchemaRef,
        mapping: Mapping,
        /// The first batches, if a survey had to look at them.
        seen: Vec<RecordBatch>,
        batches: Batches,
    },
}

impl Feed {
    /// `properties` are those of the graph, if it exists.
    pub fn open(
        input: Input,
        settings: &Settings,
        properties: &[String],
        monitor: &Monitor,
    ) -> Result<Self> {
        match input {
            Input::Files(pattern) => {
                let files = Files::open(&pattern, &settings.reading)?;
                let mapping = |source: &Source| {
                    let mapping = file_mapping(source, settings, properties);
                    mapping.map_err(|error| source.blame(error))
                };
                let mappings = files.sources.iter().map(mapping).collect::<Result<_>>()?;
                files.report_remark(monitor);
                Ok(Self::Files { files, mappings })
            }
            Input::Rows { schema, batches } => {
                let names = column_names(&schema);
                check_distinct(&names).map_err(Error::Invalid)?;
                let mapping =
                    Mapping::new(settings.columns.roles(&names, properties)?, None, &names)?;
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
    pub fn first_stranger(&self, properties: &[String]) -> Option<&str> {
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
        matches!(self, Self::Files { files, .. } if !files.sources.iter().all(Source::has_names))
    }

    /// Whether only a survey can tell what `1.200` means.
    pub fn may_have_decimal_commas(&self) -> bool {
        matches!(self, Self::Files { files, .. } if files.sources.iter().any(Source::may_have_decimal_commas))
    }

    /// Finds the properties and their types.
    pub fn survey(&mut self, settings: &Settings, monitor: &Monitor) -> Result<Survey> {
        let decimal = settings.rows.decimal;
        let look = move |piece: &Piece, mapping: &Mapping| {
            let interest = |name: &str| match mapping.is_property(name) {
                true => Interest::Values,
                false => Interest::None,
            };
            Survey::of_piece(piece, interest, decimal)
        };
        match self {
            Self::Files { files, mappings } => {
                // A row that will be skipped, such as a second header, must not make a column text.
                let skips = settings.rows.on_error == OnError::Skip;
                let edges = Converter::new(None, Vec::new(), &settings.clock);
                let mappings = mappings.clone();
                let look = move |file: usize, piece| {
                    let mapping = &mappings[file];
                    let piece = if skips {
                        edges.screen(piece, mapping)?
                    } else {
                        piece
                    };
                    Ok(look(&piece, mapping))
                };
                Survey::of_files(files, look, monitor)
            }
            Self::Rows {
                schema,
                mapping,
                seen,
                batches,
            } => {
                let look = |batch: &RecordBatch| look(&Piece::of_batch(batch, None, 0), mapping);
                let mut survey = look(&RecordBatch::new_empty(schema.clone()));
                while survey.awaits_lists()
                    && let Some(batch) = batches.next().transpose()?
                {
                    monitor.check()?;
                    survey.absorb(look(&batch))?;
                    seen.push(batch);
                }
                Ok(survey)
            }
        }
    }

    /// Every piece after `converter`, in order. Only files can be read a second time.
    pub fn outcomes<'a>(
        &'a mut self,
        converter: Converter,
        monitor: &'a Monitor,
    ) -> Box<dyn Iterator<Item = Result<Outcome>> + 'a> {
        match self {
            Self::Files { files, mappings } => {
                let (mappings, total) = (mappings.clone(), files.bytes());
                let outcomes =
                    files.map(move |file, piece| converter.convert(piece, &mappings[file]));
                Box::new(outcomes.map(move |outcome| {
                    let (outcome, done) = outcome?;
                    monitor.progress("importing", done, Some(total));
                    Ok(outcome)
                }))
            }
            Self::Rows {
                mapping,
                seen,
                batches,
                ..
            } => {
                let mut done = 0;
                Box::new(seen.drain(..).map(Ok).chain(batches).map(move |batch| {
                    let piece = Piece::of_batch(&batch?, None, done);
                    if done > 0 {
                        monitor.progress("importing rows", done, None);
                    }
                    done += piece.rows as u64;
                    converter.convert(piece, mapping)
                }))
            }
        }
    }
}

fn file_mapping(source: &Source, settings: &Settings, properties: &[String]) -> Result<Mapping> {
    let roles = source.roles(&settings.columns, properties)?;
    Mapping::new(roles, source.index_column(), &source.names)
}
