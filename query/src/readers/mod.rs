//! The functions that turn files and simulations into rows.

mod chat;
#[cfg_attr(not(feature = "models"), path = "no_encoder.rs")]
mod encoder;

use std::sync::Arc;

use serde::Deserialize;
use tidegraph_core::Options;

pub use self::encoder::SCALAR_FUNCTIONS;
use crate::Result;
use crate::plan::TableFunction;
use crate::scope::Scope;
use crate::tables::{Source, Stream};

pub const TABLE_FUNCTIONS: &[TableFunction] = &[
    TableFunction {
        name: "read",
        positional: &["path"],
        bind: read,
    },
    TableFunction {
        name: "reddit",
        positional: &["submissions", "comments", "mentions"],
        bind: reddit,
    },
    TableFunction {
        name: "simulated_forum",
        positional: &["edges", "seed"],
        bind: simulated_forum,
    },
    TableFunction {
        name: "chat",
        positional: &["path"],
        bind: chat::messages,
    },
    TableFunction {
        name: "chat_graph",
        positional: &["path"],
        bind: chat::graph,
    },
    TableFunction {
        name: "simulated_chat",
        positional: &["messages", "seed"],
        bind: chat::simulated,
    },
];

pub fn read(scope: &Arc<Scope>, mut options: Options) -> Result<Arc<dyn Source>> {
    #[derive(Deserialize)]
    struct Arguments {
        path: String,
    }
    let Arguments { path } = options.take()?;
    let (table, monitor) = (
        tidegraph_io::FileTable::open(&path, options, &scope.monitor)?,
        scope.monitor.clone(),
    );
    let description = format!("the rows of {path}");
    Ok(Arc::new(Stream::from_files(
        description,
        table.schema(),
        move || table.batches(&monitor),
    )))
}

fn reddit(scope: &Arc<Scope>, options: Options) -> Result<Arc<dyn Source>> {
    let (dumps, monitor) = (
        tidegraph_connectors::Reddit::open(options)?,
        scope.monitor.clone(),
    );
    Ok(Arc::new(Stream::from_files(
        "Reddit dumps",
        dumps.schema(),
        move || dumps.batches(&monitor),
    )))
}

fn simulated_forum(scope: &Arc<Scope>, options: Options) -> Result<Arc<dyn Source>> {
    let edges = tidegraph_connectors::simulate_forum(options, &scope.monitor)?;
    Ok(Arc::new(Stream::ready(
        "a simulated forum",
        edges.schema(),
        vec![edges],
    )))
}
