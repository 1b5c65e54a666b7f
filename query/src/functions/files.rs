//! The functions that turn files and simulations into rows.

use std::sync::Arc;

use serde::Deserialize;
use tidegraph_core::Options;

use crate::Result;
use crate::context::StatementContext;
use crate::tables::{Source, StreamSource};

pub fn read(context: &Arc<StatementContext>, mut options: Options) -> Result<Arc<dyn Source>> {
    #[derive(Deserialize)]
    struct Arguments {
        path: String,
    }
    let Arguments { path } = options.take()?;
    let (table, monitor) = (
        tidegraph_io::FileTable::open(&path, options, &context.monitor)?,
        context.monitor.clone(),
    );
    let description = format!("the rows of {path}");
    Ok(Arc::new(StreamSource::from_files(
        description,
        table.schema(),
        move || table.batches(&monitor),
    )))
}

pub fn reddit(context: &Arc<StatementContext>, options: Options) -> Result<Arc<dyn Source>> {
    let (dumps, monitor) = (
        tidegraph_connectors::Reddit::open(options)?,
        context.monitor.clone(),
    );
    Ok(Arc::new(StreamSource::from_files(
        "Reddit dumps",
        dumps.schema(),
        move || dumps.batches(&monitor),
    )))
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
