//! Binds `chat()`, `chat_graph()` and `simulated_chat()`.

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use tidegraph_connectors::{Chat, ChatGraph, ChatGraphOptions, Continued, SimulatedChat};
use tidegraph_core::Options;
use tidegraph_io::{Input, RowReplacement};

use super::encoder;
use crate::context::{Nesting, StatementContext, rows_of};
use crate::tables::{Source, StreamSource};
use crate::{Error, ErrorKind, Result};

#[derive(Deserialize)]
struct Inputs {
    path: String,
    superchats: Option<String>,
}

#[derive(Deserialize)]
struct Continuation {
    r#continue: Option<String>,
}

pub fn messages(context: &Arc<StatementContext>, options: Options) -> Result<Arc<dyn Source>> {
    let chat = read(context, options)?;
    if !chat.has_text() {
        let notice =
            "no column is named text, so every message is empty; choose one with text => 'name'";
        context.monitor.notice(notice);
    }
    if let Err(error) = chat.check_embeddings() {
        context.monitor.notice(error.to_string());
    }
    let (schema, start) = (chat.schema(), move || chat.batches());
    Ok(Arc::new(StreamSource::from_files("a chat", schema, start)))
}

pub fn graph(context: &Arc<StatementContext>, mut options: Options) -> Result<Arc<dyn Source>> {
    let (monitor, names_encoder) = (context.monitor.clone(), options.contains("encoder"));
    let embedder = encoder::embedder(&mut options, &monitor)?;
    let (rules, given): (ChatGraphOptions, Continuation) = (options.take()?, options.take()?);
    rules.check()?;
    let continued = given.r#continue.map(|name| continued(context, &name));
    let continued = continued.transpose()?;
    // Only an INSERT can later replace a row that turns out to have been half written.
    let only_adds = continued
        .as_ref()
        .is_some_and(|it| it.replacement.is_none());
    options.set_default("growing", only_adds || rules.hold.is_some());
    let chat = read(context, options)?;
    if names_encoder && chat.has_embeddings() {
        monitor.notice("the messages have embeddings of their own, so the encoder is not used");
    }
    let graph = ChatGraph::new(chat, rules, embedder, continued, &monitor)?;
    let (schema, start) = (graph.schema(), move || graph.batches(&monitor));
    Ok(Arc::new(StreamSource::from_files(
        "the graph of a chat",
        schema,
        start,
    )))
}

/// The graph with this name. If the statement inserts into it, its incomplete rows may be replaced.
fn continued(context: &StatementContext, name: &str) -> Result<Continued> {
    let graph = context.graph_argument(name)?;
    let target = context.target.get().map(|name| context.graph(name));
    let is_target = (target.transpose()?).is_some_and(|it| it.version() == graph.version());
    let replacement = is_target.then(|| RowReplacement::of(&graph));
    context.replacements.lock().extend(replacement.clone());
    Ok(Continued { graph, replacement })
}

pub fn simulated(_context: &Arc<StatementContext>, options: Options) -> Result<Arc<dyn Source>> {
    let chat = SimulatedChat::new(options)?;
    let (schema, start) = (chat.schema(), move || chat.batches());
    Ok(Arc::new(StreamSource::from_files(
        "a simulated chat",
        schema,
        start,
    )))
}

/// Reads the messages now: a query cannot run inside another that is being executed.
fn read(context: &Arc<StatementContext>, mut options: Options) -> Result<Chat> {
    let Inputs { path, superchats } = options.take()?;
    let _nesting = Nesting::enter(&path)?;
    let superchats = superchats.map(|name| input(context, name)).transpose()?;
    Ok(Chat::read(
        input(context, path)?,
        superchats,
        options,
        &context.monitor,
    )?)
}

/// The rows of the table, view or graph with this name; or else the files at this path.
fn input(context: &Arc<StatementContext>, given: String) -> Result<Input> {
    if let Some(rows) = rows_of(context, &given, "*")? {
        return Ok(rows.into_input());
    }
    if Path::new(&given).exists() || given.contains(['.', '/', '*', '?']) {
        return Ok(Input::Files(given));
    }
    let message = format!("there is no table, view or file named {given}");
    Err(Error::new(ErrorKind::NotFound, message))
}
