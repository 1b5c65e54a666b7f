//! Chat logs, and the graphs made of them.

pub mod cheers;
pub mod continuing;
pub mod graphs;
pub mod half_written;
mod kept;
pub mod logs;
mod naive;
mod twitch;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use tidegraph_connectors::{Chat, ChatGraph, Continued, Embedder};
use tidegraph_io::{Input, Result, RowReplacement};
use tidegraph_storage::Snapshot;

use crate::sandbox::{GivenOptions, Sandbox, edges, lines, options};

/// Counts letters, by their code modulo its width. The thirds are not exact in 16 bits.
struct Letters;

impl Embedder for Letters {
    fn width(&self) -> Result<usize> {
        Ok(13)
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<f32>> {
        let vector = |text: &&str| {
            let mut vector = [0.1; 13];
            for character in text.chars() {
                vector[character as usize % 13] += 1.0 / 3.0;
            }
            vector
        };
        Ok(texts.iter().flat_map(vector).collect())
    }
}

/// The rows of `chat_graph()`.
pub fn graph(
    sandbox: &Sandbox,
    input: Input,
    given: GivenOptions,
    continued: Option<Continued>,
) -> Result<RecordBatch> {
    let (mut options, monitor) = (options(given), &sandbox.monitor);
    let rules = options.take()?;
    let chat = Chat::read(input, None, options, monitor)?;
    let graph = ChatGraph::new(chat, rules, Arc::new(Letters), continued, monitor)?;
    let batches: Vec<_> = graph.batches(monitor).collect::<Result<_>>()?;
    Ok(concat_batches(&graph.schema(), &batches)?)
}

fn create(sandbox: &Sandbox, input: Input, given: GivenOptions) -> Snapshot {
    let rows = graph(sandbox, input, given, None).unwrap();
    sandbox.create(table(&rows), &[]).unwrap()
}

/// The rows that continue a graph, and what they replace.
fn continuation(
    sandbox: &Sandbox,
    stored: &Snapshot,
    input: Input,
    given: GivenOptions,
) -> Result<(RecordBatch, RowReplacement)> {
    let replacement = RowReplacement::of(stored);
    let continued = Continued {
        graph: stored.clone(),
        replacement: Some(replacement.clone()),
    };
    Ok((graph(sandbox, input, given, Some(continued))?, replacement))
}

/// The graph after an INSERT of the rows that continue it.
#[track_caller]
fn extend(sandbox: &Sandbox, stored: Snapshot, input: Input, given: GivenOptions) -> Snapshot {
    let (rows, replacement) = continuation(sandbox, &stored, input, given).unwrap();
    sandbox.amend(table(&rows), replacement).unwrap()
}

fn sorted_rows(graph: &Snapshot) -> Vec<String> {
    let mut rows = lines(&edges(graph));
    rows.sort();
    rows
}

/// `batch` as an input, in slices of uneven length.
fn table(batch: &RecordBatch) -> Input {
    Input::Rows {
        schema: batch.schema(),
        batches: crate::sandbox::slices(batch, 1 + batch.num_rows() / 3),
    }
}
