//! Filters a block of messages, embeds them and finds their edges.
//!
//! The filter is sequential but needs no vectors, and searches are independent once the whole block
//! is in the window. So the encoder gets thousands of texts at once, and searches run in parallel.

use std::ops::Range;

use half::f16;
use half::slice::HalfFloatSliceExt;
use hashbrown::HashMap;
use rayon::prelude::*;
use tidegraph_core::Monitor;
use tidegraph_io::value::vector::halves;
use tidegraph_io::{Error, Result, counted};

use super::ChatGraph;
use super::cosine_prefilter::dot;
use super::diff::RowDiff;
use super::filter::NormalizedText;
use super::rows::{MessageBlock, MessageOutcome};
use super::window::{SimilarEdge, Window};
use crate::chat::messages::Position;

/// The messages per parallel task, when preparing them and when searching.
const PREPARE_CHUNK_SIZE: usize = 256;
const SEARCH_CHUNK_SIZE: usize = 32;

/// One encoder gives a text vectors with at least this cosine, on any device and at any precision.
const SAME_ENCODER_COSINE: f32 = 0.98;

pub(super) struct GraphBuilder {
    graph: ChatGraph,
    /// By stream.
    windows: HashMap<String, Window>,
    diff: RowDiff,
    /// A stored text and its vector, until the encoder has been checked against them.
    probe: Option<(String, Vec<f16>)>,
}

impl GraphBuilder {
    pub fn new(graph: ChatGraph) -> Self {
        Self {
            windows: HashMap::new(),
            diff: RowDiff::clone(&graph.diff),
            probe: graph.probe.clone(),
            graph,
        }
    }

    /// The rows of these indices in the graph's order, which follow those of the last call.
    pub fn block(&mut self, indices: Range<usize>, monitor: &Monitor) -> Result<MessageBlock> {
        let graph = self.graph.clone();
        let (is_last, positions) = (indices.end == graph.order.len(), &graph.order[indices]);
        let now = positions[0].ts;
        self.windows
            .retain(|_, window| window.latest >= now - graph.options.window);
        self.windows
            .values_mut()
            .for_each(|window| window.evict_expired(now));

        let kept = self.filter(positions, monitor)?;
        let is_new = |at: &usize| !graph.is_stored(positions[*at]);
        let embedded = self.embed(kept.iter().copied().filter(is_new).map(|at| positions[at]))?;
        let mut embedded = embedded.chunks_exact(graph.width);
        let vectors = Vec::from_iter(kept.iter().map(|at| {
            let (messages, row) = graph.chunk_and_row(positions[*at]);
            let vector = messages.vector(row).or_else(|| embedded.next());
            (positions[*at], vector.unwrap_or_default())
        }));
        let edges = self.find_edges(&vectors, monitor)?;

        let (mut rows, mut numbers) = (Vec::new(), Vec::with_capacity(kept.len() * graph.width));
        let mut found = kept.into_iter().zip(vectors.iter().zip(edges)).peekable();
        for (at, position) in positions.iter().copied().enumerate() {
            let found = found.next_if(|(kept, _)| *kept == at);
            let (vector, edges) = found
                .map(|(_, ((_, vector), edges))| (*vector, edges))
                .unzip();
            if graph.needs_edges(position) {
                let can_replace = graph.replacement.is_some();
                let outcome = (self.diff).missing_rows(&graph.chunks, position, edges, can_replace);
                if let MessageOutcome::Kept(_) = outcome {
                    numbers.extend_from_slice(vector.unwrap_or_default());
                }
                rows.push((position, outcome));
            }
        }
        if is_last {
            self.report_outdated_rows(monitor);
        }
        Ok(MessageBlock::new(graph.clone(), rows, numbers))
    }

    fn report_outdated_rows(&mut self, monitor: &Monitor) {
        let outdated = std::mem::take(&mut self.diff).into_outdated();
        match &self.graph.replacement {
            Some(replacement) => replacement.set_outdated(outdated),
            None if outdated.is_empty() => {}
            None => monitor.notice(format!(
                "these rows replace {} of the continued graph, which only an INSERT into it \
                 straight from chat_graph() removes",
                counted(outdated.len() as u64, "row")
            )),
        }
    }

    /// Which of `positions` are kept.
    fn filter(&mut self, positions: &[Position], monitor: &Monitor) -> Result<Vec<usize>> {
        let (graph, mut kept) = (&self.graph, Vec::new());
        let strip = |position: &Position| {
            let (messages, row) = graph.chunk_and_row(*position);
            NormalizedText::new(messages.text.value(row))
        };
        let texts = positions.par_iter().with_min_len(PREPARE_CHUNK_SIZE);
        let texts: Vec<_> = texts.map(strip).collect();
        for (at, (position, text)) in positions.iter().zip(texts).enumerate() {
            monitor.check()?;
            let (messages, row) = graph.chunk_and_row(*position);
            let is_stored = graph.is_stored(*position);
            let is_filtered = graph.has_text && !is_stored;
            let will_be_embedded = graph.embedder.is_some() && !is_stored;
            // Only a payment can be sent without words, so an empty text would give it away.
            let is_empty = messages.text.value(row).trim().is_empty();
            if is_filtered && (is_empty || text.length < graph.options.min_length)
                || !will_be_embedded && messages.vector(row).is_none()
            {
                continue;
            }
            let window = self.windows.entry_ref(messages.stream(row));
            let window = window.or_insert_with(|| Window::new(graph.options, graph.width));
            if window.admit(messages.author.value(row), position.ts, text, is_filtered) {
                kept.push(at);
            }
        }
        Ok(kept)
    }

    /// The vectors of messages that bring none, rounded as the graph will keep them. Edges are found
    /// from those, and so are the same whether a vector has been stored yet or not.
    fn embed(&mut self, positions: impl Iterator<Item = Position>) -> Result<Vec<f16>> {
        let graph = &self.graph;
        let mut texts = Vec::from_iter(positions.map(|position| {
            let (messages, row) = graph.chunk_and_row(position);
            messages.text.value(row)
        }));
        let Some(embedder) = graph.embedder.as_ref().filter(|_| !texts.is_empty()) else {
            return Ok(Vec::new());
        };
        let probe = self.probe.take();
        texts.extend(probe.iter().map(|(text, _)| text.as_str()));
        let mut vectors = halves(&embedder.embed(&texts)?);
        let fits = vectors.len() == texts.len() * graph.width;
        if !(fits && vectors.iter().all(|number| number.is_finite())) {
            return Err(Error::Invalid(format!(
                "the encoder did not give {} finite numbers for each text",
                graph.width
            )));
        }
        if let Some((_, stored)) = &probe {
            check_same_encoder(stored, &vectors.split_off(vectors.len() - graph.width))?;
        }
        Ok(vectors)
    }

    /// Inserts kept messages into their windows, and finds the edges to each that needs them.
    fn find_edges(
        &mut self,
        kept: &[(Position, &[f16])],
        monitor: &Monitor,
    ) -> Result<Vec<Vec<SimilarEdge>>> {
        let (graph, windows) = (&self.graph, &mut self.windows);
        let prepared = |(position, vector): &(Position, &[f16])| {
            let (messages, row) = graph.chunk_and_row(*position);
            let is_empty = messages.text.value(row).trim().is_empty();
            let is_wordless = !graph.has_text && graph.embedder.is_none();
            (!is_empty || is_wordless).then(|| windows[messages.stream(row)].prepare(vector))?
        };
        let prepared_vectors = kept.par_iter().with_min_len(PREPARE_CHUNK_SIZE);
        let prepared_vectors: Vec<_> = prepared_vectors.map(prepared).collect();

        // For each stream, the indices of its new messages in `kept` and in its window.
        let mut wanted: HashMap<&str, (Vec<usize>, Vec<usize>)> = HashMap::new();
        for (at, ((position, _), prepared)) in kept.iter().zip(prepared_vectors).enumerate() {
            let (messages, row) = graph.chunk_and_row(*position);
            let (stream, author) = (messages.stream(row), messages.author.value(row));
            let window = windows.get_mut(stream).expect("the filter made the window");
            let index = window.insert(author, position.ts, prepared);
            if let Some(index) = index.filter(|_| graph.needs_edges(*position)) {
                let (ats, indices) = wanted.entry(stream).or_default();
                ats.push(at);
                indices.push(index);
            }
        }
        let tasks = Vec::from_iter(wanted.iter().flat_map(|(stream, (ats, indices))| {
            let chunks = ats
                .chunks(SEARCH_CHUNK_SIZE)
                .zip(indices.chunks(SEARCH_CHUNK_SIZE));
            let window = &windows[*stream];
            chunks.map(move |(ats, indices)| (window, ats, indices))
        }));
        let found = tasks.par_iter().map(|(window, _, indices)| {
            monitor.check()?;
            Ok(window.edges(indices))
        });
        let found: Vec<_> = found.collect::<Result<_>>()?;
        let mut edges = Vec::from_iter(kept.iter().map(|_| Vec::new()));
        let ats = tasks.iter().flat_map(|(_, ats, _)| *ats);
        for (at, found) in ats.zip(found.into_iter().flatten()) {
            edges[*at] = found;
        }
        Ok(edges)
    }
}

/// Fails unless two vectors of one text point the same way.
fn check_same_encoder(stored: &[f16], found: &[f16]) -> Result<()> {
    let [stored, found] = [stored, found].map(|vector| vector.to_f32_vec());
    let lengths = (dot(&stored, &stored) * dot(&found, &found)).sqrt();
    match dot(&stored, &found) >= SAME_ENCODER_COSINE * lengths {
        true => Ok(()),
        false => Err(Error::option(
            "continue",
            "the graph's embeddings are not this encoder's; give the encoder that the graph was \
             made with",
        )),
    }
}
