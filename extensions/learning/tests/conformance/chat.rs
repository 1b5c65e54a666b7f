//! Small chat graphs, written row by row as `chat_graph()` would.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, FixedSizeListArray, Float64Array, StringArray};
use arrow::datatypes::Float32Type;
use tempfile::TempDir;
use tidegraph_core::{Monitor, Span, TimeRange, Timestamp};
use tidegraph_learning::{Model, Result, Trained};
use tidegraph_storage::{Access, EdgeBatch, GraphSchema, NodeId, Property, PropertyType, Store};

use crate::conformance::fixture::{ResultTable, START, TestGraph, TestRng};

pub const WIDTH: usize = 3;
/// The three tasks, as options.
pub const OWN: &str = "label = paid";
pub const WINDOW: &str = "label = paid; window = 30 seconds";
pub const HORIZON: &str = "label = paid; horizon = 1 minute; per_row = true";

#[derive(Debug, Clone, PartialEq)]
pub struct Message {
    pub author: u64,
    pub ts: Timestamp,
    /// Absent if the message was filtered.
    pub embedding: Option<[f32; WIDTH]>,
    pub length: usize,
    pub paid: bool,
    /// The viewers whom it echoes, and how closely.
    pub neighbors: Vec<(u64, f64)>,
}

/// Messages in order of arrival. Many share a time, also with their own author's and their
/// company's. Those whose embedding starts high are mostly paid.
pub fn chat_messages(count: usize) -> Vec<Message> {
    let (mut rng, mut ts) = (TestRng::new(11), START);
    let mut messages: Vec<Message> = Vec::new();
    while messages.len() < count {
        ts = ts + Span::SECOND * [0, 0, 1, 2, 7][rng.below(5)];
        let author = match rng.below(6) {
            0 => messages.last().map_or(0, |last| last.author),
            _ => rng.below(20 + messages.len() / 10) as u64,
        };
        let embedding = [(); WIDTH].map(|()| rng.below(200) as f32 / 100.0 - 1.0);
        let is_kept = rng.below(6) > 0;
        let mut neighbors = Vec::new();
        for earlier in messages.iter().rev().take(8).filter(|_| is_kept) {
            let is_new = neighbors
                .iter()
                .all(|(viewer, _)| *viewer != earlier.author);
            if rng.below(5) == 0 && earlier.ts < ts && earlier.author != author && is_new {
                neighbors.push((earlier.author, 0.5 + rng.below(500) as f64 / 1000.0));
            }
        }
        messages.push(Message {
            author,
            ts,
            embedding: is_kept.then_some(embedding),
            length: 1 + rng.below(30),
            paid: rng.below(100) < if embedding[0] > 0.7 { 80 } else { 2 },
            neighbors,
        });
    }
    messages
}

/// A message, and one of its company unless this is its loop.
pub type Row<'a> = (&'a Message, Option<(u64, f64)>);

fn batch(messages: &[Message], rank: fn(&Row) -> u64) -> EdgeBatch {
    let mut rows = Vec::from_iter(messages.iter().flat_map(|message| {
        let similar = message.neighbors.iter().copied().map(Some);
        [None]
            .into_iter()
            .chain(similar)
            .map(move |it| (message, it))
    }));
    rows.sort_by_key(rank);
    let own = || (rows.iter()).map(|(message, similar)| similar.is_none().then_some(*message));
    let payments = || own().map(|message| message.filter(|message| message.paid));
    let kinds = own().map(|message| match message.map(|it| it.embedding) {
        Some(Some(_)) => "message",
        Some(None) => "filtered",
        None => "similar",
    });
    let embeddings = own().map(|message| Some(message?.embedding?.map(Some)));
    let embeddings =
        FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(embeddings, WIDTH as i32);
    let mut batch = EdgeBatch::from_edges(rows.iter().map(|(message, similar)| {
        let src = similar.map_or(message.author, |(viewer, _)| viewer);
        (src, message.author, message.ts)
    }));
    batch.properties = vec![
        Arc::new(StringArray::from_iter_values(kinds)) as ArrayRef,
        Arc::new(StringArray::from_iter(
            own().map(|it| Some("é".repeat(it?.length))),
        )),
        Arc::new(embeddings),
        Arc::new(BooleanArray::from_iter(own().map(|it| Some(it?.paid)))),
        Arc::new(Float64Array::from_iter(
            payments().map(|it| Some(it?.length as f64)),
        )),
        Arc::new(StringArray::from_iter(
            payments().map(|it| it.map(|_| "USD")),
        )),
        Arc::new(Float64Array::from_iter(
            rows.iter().map(|row| Some(row.1?.1)),
        )),
    ];
    batch
}

/// A chat graph in a database of its own.
pub struct ChatGraph(pub TestGraph);

impl ChatGraph {
    pub fn of(messages: &[Message]) -> Self {
        Self::with_resolution(messages, None)
    }

    pub fn with_resolution(messages: &[Message], resolution: Option<Span>) -> Self {
        Self::new(&batch(messages, |_| 0), resolution)
    }

    /// Its rows arrive in the order of their `rank`.
    pub fn sorted(messages: &[Message], rank: fn(&Row) -> u64) -> Self {
        Self::new(&batch(messages, rank), None)
    }

    fn new(rows: &EdgeBatch, resolution: Option<Span>) -> Self {
        let properties = [
            ("kind", PropertyType::Text),
            ("text", PropertyType::Text),
            ("embedding", PropertyType::Vector(WIDTH as u32)),
            ("paid", PropertyType::Boolean),
            ("amount", PropertyType::Double),
            ("currency", PropertyType::Text),
            ("weight", PropertyType::Double),
        ];
        let property = |(name, kind): (&str, _)| Property {
            name: name.into(),
            kind,
        };
        let schema = GraphSchema {
            resolution,
            properties: properties.map(property).into(),
            ..GraphSchema::default()
        };
        let folder = TempDir::new().unwrap();
        let store = Store::open(folder.path(), Access::ReadWrite).unwrap();
        let mut append = store
            .create_graph("g", schema, &Default::default())
            .unwrap();
        append.push(rows).unwrap();
        append.commit().unwrap();
        let graph = store.snapshot("g").unwrap();
        Self(TestGraph {
            graph,
            store,
            folder,
        })
    }

    pub fn insert(&mut self, messages: &[Message]) {
        let mut append = self.0.store.append("g", &Default::default()).unwrap();
        append.push(&batch(messages, |_| 0)).unwrap();
        append.commit().unwrap();
        self.0.graph = self.0.store.snapshot("g").unwrap();
    }

    pub fn try_train(&self, kind: &str, given: &str) -> Result<Trained> {
        self.0.try_train(kind, given, &Monitor::default())
    }

    pub fn train(&self, kind: &str, given: &str) -> Arc<Model> {
        self.0.train(kind, given)
    }

    pub fn nodes(&self, asked: &[(u64, Timestamp)]) -> Vec<(NodeId, Timestamp)> {
        Vec::from_iter(asked.iter().map(|(node, ts)| (self.0.node(*node), *ts)))
    }

    pub fn ask(&self, model: &Model, asked: &[(u64, Timestamp)]) -> Vec<Option<f64>> {
        let scores = model.probabilities(&self.0.graph, &self.nodes(asked), &Monitor::default());
        scores.unwrap()
    }

    /// For each author and time of a kept message, the score of the last such.
    pub fn scores(&self, model: &Model, messages: &[Message]) -> Vec<f64> {
        let asked = Vec::from_iter(kept(messages).map(|message| (message.author, message.ts)));
        (self.ask(model, &asked).into_iter().map(Option::unwrap)).collect()
    }

    /// Every sample that has a label, with its score.
    pub fn detail(&self, model: &Arc<Model>) -> ResultTable {
        let detail = (self.0).try_evaluate(model, Some(TimeRange::ALL), "detail = true");
        detail.unwrap()
    }
}

/// The messages that are samples.
pub fn kept(messages: &[Message]) -> impl Iterator<Item = &Message> {
    messages.iter().filter(|it| it.embedding.is_some())
}
