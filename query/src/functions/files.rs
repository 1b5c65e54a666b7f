//! The functions that turn files and simulations into rows.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use serde::Deserialize;
use tidegraph_connectors::Reddit;
use tidegraph_core::{Monitor, Options};
use tidegraph_io::FileTable;

use crate::context::StatementContext;
use crate::tables::{Batches, Partition, Source, StreamSource};
use crate::{Error, Result};

pub fn read(context: &Arc<StatementContext>, mut options: Options) -> Result<Arc<dyn Source>> {
    #[derive(Deserialize)]
    struct Arguments {
        path: String,
    }
    let Arguments { path } = options.take()?;
    FileSource::open(context, path, Some(options))
}

/// `FROM 'path'`, which takes no options.
pub fn quoted_path(context: &StatementContext, path: &str) -> Result<Arc<dyn Source>> {
    FileSource::open(context, path.to_owned(), None)
}

struct FileSource {
    path: String,
    table: FileTable,
    takes_options: bool,
    monitor: Monitor,
}

impl FileSource {
    fn open(
        context: &StatementContext,
        path: String,
        options: Option<Options>,
    ) -> Result<Arc<dyn Source>> {
        let (takes_options, monitor) = (options.is_some(), context.monitor.clone());
        let table = FileTable::open(&path, options.unwrap_or_default(), &monitor);
        Ok(Arc::new(Self {
            table: table.map_err(|error| file_error(error, takes_options))?,
            path,
            takes_options,
            monitor,
        }))
    }
}

/// Where an error advises an option that the statement cannot take, it also says where that goes.
fn file_error(error: tidegraph_io::Error, takes_options: bool) -> Error {
    let error = Error::from(error);
    let advises = [" = ", "; set "]
        .iter()
        .any(|it| error.message().contains(it));
    match advises && !takes_options {
        true => Error::new(
            error.kind(),
            format!(
                "{}; for options, write FROM read('path', name => value)",
                error.message()
            ),
        ),
        false => error,
    }
}

impl Source for FileSource {
    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn describe(&self) -> String {
        format!("the rows of {}", self.path)
    }

    fn read(self: Arc<Self>, columns: Vec<usize>, _whole: Partition) -> Batches {
        let batches = self.table.batches(&self.monitor);
        Box::new(batches.map(move |batch| {
            let batch = batch.map_err(|error| file_error(error, self.takes_options))?;
            Ok(batch.project(&columns)?)
        }))
    }

    fn as_file(&self) -> Option<&FileTable> {
        Some(&self.table)
    }
}

pub fn reddit(context: &Arc<StatementContext>, options: Options) -> Result<Arc<dyn Source>> {
    let dumps = Reddit::open(options, &context.monitor)?;
    Ok(Arc::new(RedditSource(dumps, context.monitor.clone())))
}

struct RedditSource(Reddit, Monitor);

impl Source for RedditSource {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn describe(&self) -> String {
        "Reddit dumps".into()
    }

    fn read(self: Arc<Self>, columns: Vec<usize>, _whole: Partition) -> Batches {
        Box::new(self.0.batches(columns, &self.1).map(|batch| Ok(batch?)))
    }
}

pub fn simulated_forum(
    context: &Arc<StatementContext>,
    options: Options,
) -> Result<Arc<dyn Source>> {
    let edges = tidegraph_connectors::simulate_forum(options, &context.monitor)?;
    Ok(Arc::new(StreamSource::ready(
        "a simulated forum",
        edges.schema(),
        vec![edges],
    )))
}
