//! Small graphs, tiny models and readable tables for the tests.

use std::sync::Arc;

use arrow::array::{Array, AsArray, Float64Array, RecordBatch};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Float64Type};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tempfile::TempDir;
use tidegraph_core::{Monitor, Options, Span, TimeRange, Timestamp};
use tidegraph_learning::{Evaluation, Model, Result, Trained};
use tidegraph_storage::{
    Access, EdgeBatch, GraphSchema, NodeId, Property, PropertyType, SegmentConfig, Side, Snapshot,
    Store,
};

/// Monday, 4 January 2021.
pub const START: Timestamp = Timestamp::from_seconds(1_609_718_400);
pub const STEP: Span = Span(10 * Span::MINUTE.0);

/// An edge between the nodes named by two numbers.
pub type Event = (u64, u64, Timestamp);

/// Numbers that no release of a dependency changes.
pub struct TestRng(Xoshiro256PlusPlus);

impl TestRng {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.0.next_u64() % bound as u64) as usize
    }
}

/// A forum in time order, with posts, replies, answers, ties, a hub (node 0) and newcomers.
pub fn forum(edges: usize) -> Vec<Event> {
    let (mut rng, mut ts) = (TestRng::new(7), START);
    let mut events: Vec<Event> = vec![(0, 0, ts)];
    while events.len() < edges {
        ts = ts + STEP * rng.below(4) as i64;
        let anyone = rng.below(40 + events.len() / 8) as u64;
        let (sender, receiver, _) = events[events.len() - 1 - rng.below(events.len().min(6))];
        events.push(match rng.below(10) {
            0 => (anyone, anyone, ts),
            1 | 2 => (anyone, 0, ts),
            3..=6 => (anyone, sender, ts),
            _ => (receiver, sender, ts),
        });
    }
    events
}

/// Edges whose ends are uniformly random, so that nothing can be learned.
pub fn noise(edges: usize) -> Vec<Event> {
    let mut rng = TestRng::new(3);
    let mut node = move || rng.below(200) as u64;
    Vec::from_iter((0..edges).map(|index| (node(), node(), START + STEP * (index as i64 / 2))))
}

/// A graph in a database of its own. Every edge has a `weight` that follows from the edge.
pub struct TestGraph {
    pub graph: Snapshot,
    pub store: Store,
    pub folder: TempDir,
}

impl TestGraph {
    pub fn of(events: &[Event]) -> Self {
        Self::build(&[events], false, 1.0)
    }

    /// One insert for each of `parts`, and weights multiplied by `scale`.
    pub fn build(parts: &[&[Event]], bipartite: bool, scale: f64) -> Self {
        let schema = GraphSchema {
            bipartite,
            ..GraphSchema::default()
        };
        Self::with_schema(parts, schema, scale)
    }

    /// Its times are floored to `resolution`.
    pub fn coarse(events: &[Event], resolution: Span) -> Self {
        let schema = GraphSchema {
            resolution: Some(resolution),
            ..GraphSchema::default()
        };
        Self::with_schema(&[events], schema, 1.0)
    }

    fn with_schema(parts: &[&[Event]], mut schema: GraphSchema, scale: f64) -> Self {
        let folder = TempDir::new().unwrap();
        let sizes = SegmentConfig {
            tiny_bytes: 0,
            ..SegmentConfig::default()
        };
        let store = Store::open(folder.path(), Access::ReadWrite)
            .unwrap()
            .with_segment_config(sizes);
        let weight = Property {
            name: "weight".into(),
            kind: PropertyType::Double,
        };
        schema.properties = vec![weight];
        for (number, events) in parts.iter().enumerate() {
            let mut append = match number {
                0 => store
                    .create_graph("g", schema.clone(), &Default::default())
                    .unwrap(),
                _ => store.append("g", &Default::default()).unwrap(),
            };
            let mut batch = EdgeBatch::from_edges(events.iter().copied());
            let weights = events
                .iter()
                .map(|(src, dst, _)| scale * ((3 * src + dst) % 7) as f64);
            batch
                .properties
                .push(Arc::new(Float64Array::from_iter_values(weights)));
            append.push(&batch).unwrap();
            append.commit().unwrap();
        }
        let graph = store.snapshot("g").unwrap();
        Self {
            graph,
            store,
            folder,
        }
    }

    /// The node with this number. Different unknown numbers are different unseen nodes.
    pub fn node(&self, name: u64) -> NodeId {
        let known = self.graph.node(Side::Src, &name.to_string());
        known.unwrap_or(NodeId(u32::MAX - name as u32))
    }

    /// Trains with `given`, and where that is silent, briefly and at a tiny size.
    pub fn try_train(&self, kind: &str, given: &str, monitor: &Monitor) -> Result<Trained> {
        let mut options = options(given);
        let sizes = match kind {
            "edgebank" => "",
            "pulse" => "dim = 16",
            "tdgnn" => "dim = 8; time_dim = 6; decoders = 3",
            "dygformer" => "dim = 8; time_dim = 6; neighbors = 4; channel_dim = 4; layers = 1",
            _ => "dim = 8; time_dim = 6; neighbors = 4",
        };
        for (name, value) in
            pairs(sizes).chain(pairs("epochs = 1; batch_size = 50; learning_rate = 0.01"))
        {
            options.set_default(name, value);
        }
        tidegraph_learning::train(kind, &self.graph, TimeRange::ALL, options, monitor)
    }

    pub fn train(&self, kind: &str, given: &str) -> Arc<Model> {
        Arc::new(
            self.try_train(kind, given, &Monitor::default())
                .unwrap()
                .model,
        )
    }

    pub fn score(&self, model: &Model, events: &[Event]) -> Vec<f64> {
        let src = Vec::from_iter(events.iter().map(|event| self.node(event.0)));
        let dst = Vec::from_iter(events.iter().map(|event| self.node(event.1)));
        let ts = Vec::from_iter(events.iter().map(|event| event.2));
        model
            .score(&self.graph, &src, &dst, &ts, &Monitor::default())
            .unwrap()
    }

    pub fn try_evaluate(
        &self,
        model: &Arc<Model>,
        range: Option<TimeRange>,
        given: &str,
    ) -> Result<ResultTable> {
        let evaluation = Evaluation::new(model.clone(), self.graph.clone(), range, options(given))?;
        let batches = evaluation.run(&Monitor::default())?;
        assert!(
            batches
                .iter()
                .all(|batch| batch.schema() == evaluation.schema())
        );
        Ok(ResultTable(
            concat_batches(&evaluation.schema(), &batches).unwrap(),
        ))
    }

    pub fn evaluate(&self, model: &Arc<Model>, given: &str) -> ResultTable {
        self.try_evaluate(model, None, given).unwrap()
    }
}

/// A model caches by a snapshot's version, which identifies a graph only within one database. So a
/// test that scores on another database uses a copy.
pub fn copy(model: &Model) -> Arc<Model> {
    Arc::new(Model::load(&model.description(), &model.weights().unwrap()).unwrap())
}

fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("; ").filter_map(|pair| pair.split_once(" = "))
}

/// Options written as `name = value; name = value`.
pub fn options(text: &str) -> Options {
    Options::new(pairs(text)).unwrap()
}

/// One fact of a model's description.
pub fn metadata_value(model: &Model, name: &str) -> Option<String> {
    let metadata_rows = tidegraph_learning::metadata_rows(&model.description()).unwrap();
    metadata_rows
        .into_iter()
        .find(|(known, _)| known == name)
        .map(|(_, value)| value)
}

/// One of the ranges in a model's description: `train`, `validation` or `test`.
pub fn range_of(model: &Model, part: &str) -> Option<TimeRange> {
    let description: serde_json::Value = serde_json::from_str(&model.description()).unwrap();
    serde_json::from_value(description["ranges"][part].clone()).unwrap()
}

/// A monitor, and the notices that it has heard.
pub fn recording_monitor() -> (Monitor, std::sync::mpsc::Receiver<String>) {
    let (sender, notices) = std::sync::mpsc::channel();
    let monitor = Monitor::new(move |event| {
        if let tidegraph_core::Event::Notice(text) = event {
            sender.send(text.to_owned()).unwrap();
        }
    });
    (monitor, notices)
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "'{message}' lacks '{words}'");
}

#[track_caller]
pub fn assert_close(left: &[f64], right: &[f64], tolerance: f64) {
    assert_eq!(left.len(), right.len());
    for (index, (left, right)) in left.iter().zip(right).enumerate() {
        assert!(
            (left - right).abs() <= tolerance,
            "{left} is not {right} at {index}"
        );
    }
}

/// A result.
#[derive(Debug, PartialEq)]
pub struct ResultTable(pub RecordBatch);

impl ResultTable {
    pub fn names(&self) -> String {
        let fields = self.0.schema_ref().fields().iter();
        Vec::from_iter(fields.map(|field| field.name().as_str())).join(" ")
    }

    pub fn numbers(&self, column: &str) -> Vec<Option<f64>> {
        let values = cast(&self.0[column], &DataType::Float64).unwrap();
        values.as_primitive::<Float64Type>().iter().collect()
    }

    pub fn values(&self, column: &str) -> Vec<f64> {
        self.numbers(column)
            .into_iter()
            .map(Option::unwrap)
            .collect()
    }

    pub fn texts(&self, column: &str) -> Vec<String> {
        let texts = cast(&self.0[column], &DataType::Utf8).unwrap();
        let texts = texts.as_string::<i32>();
        (0..texts.len())
            .map(|row| texts.value(row).to_owned())
            .collect()
    }

    /// The number in `column` of the row of `kind`.
    pub fn at(&self, kind: &str, column: &str) -> Option<f64> {
        let row = self.texts("kind").iter().position(|other| other == kind);
        self.numbers(column)[row.unwrap()]
    }

    /// The samples of a detail table.
    pub fn events(&self) -> Vec<Event> {
        let [src, dst, ts] = ["src", "dst", "ts"].map(|column| self.values(column));
        let event = |row: usize| (src[row] as u64, dst[row] as u64, Timestamp(ts[row] as i64));
        (0..ts.len()).map(event).collect()
    }
}
