//! Chat logs, and the graphs made of them.

pub mod continuing;
pub mod graphs;
pub mod logs;
mod naive;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use tidegraph_sources::{Chat, ChatGraph, Embedder, Input, Result};
use tidegraph_storage::Snapshot;

use crate::sandbox::{Given, Sandbox, options};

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
    given: Given,
    continued: Option<Snapshot>,
) -> Result<RecordBatch> {
    let (mut options, monitor) = (options(given), &sandbox.monitor);
    let rules = options.take()?;
    options.set_default("growing", continued.is_some());
    let chat = Chat::read(input, None, options, monitor)?;
    let graph = ChatGraph::new(chat, rules, Arc::new(Letters), continued, monitor)?;
    let batches: Vec<_> = graph.batches(monitor).collect::<Result<_>>()?;
    Ok(concat_batches(&graph.schema(), &batches)?)
}

/// `batch` as an input, in slices of uneven length.
fn table(batch: &RecordBatch) -> Input {
    Input::Rows {
        schema: batch.schema(),
        batches: crate::sandbox::slices(batch, 1 + batch.num_rows() / 3),
    }
}
