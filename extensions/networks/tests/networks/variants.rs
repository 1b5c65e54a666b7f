//! Small graphs, and small networks with the weights that training would start from.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::{Value, json};
use tempfile::TempDir;
use tidegraph_core::{Monitor, Span, TimeRange, Timestamp};
use tidegraph_learning::architecture::{ModelContext, ModelKind, Output};
use tidegraph_learning::device::DeviceOptions;
use tidegraph_learning::nn::{ParamSpec, Weights};
use tidegraph_learning::{Example, ExampleBatch, Link, Target};
use tidegraph_networks::{DyGFormer, GraphMixer, KINDS, Network, Tgn};
use tidegraph_storage::{
    Access, EdgeBatch, GraphSchema, NodeId, Property, PropertyType, Side, Snapshot, Store,
};

use super::attributes;

/// The properties of every [`Graph`].
pub const FEATURES: [&str; 2] = ["a", "b"];
/// The edges in a block of memory.
pub const BLOCK: usize = 10;

/// An edge as it is inserted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Row {
    pub src: u32,
    pub dst: u32,
    pub ts: Timestamp,
    pub features: [Option<f64>; 2],
}

/// A sender, a receiver and a time, with ids as they are inserted.
pub type IdLink = (u32, u32, Timestamp);

/// A database of one graph.
pub struct Graph {
    store: Store,
    /// In order of arrival.
    pub rows: Vec<Row>,
    _directory: TempDir,
}

impl Graph {
    pub fn new(rows: &[Row]) -> Self {
        let directory = TempDir::new().unwrap();
        let store = Store::open(directory.path(), Access::ReadWrite).unwrap();
        let property = |name: &str| Property {
            name: name.into(),
            kind: PropertyType::Double,
        };
        let schema = GraphSchema {
            properties: FEATURES.map(property).into(),
            ..GraphSchema::default()
        };
        store
            .create_graph("g", schema, &Default::default())
            .unwrap()
            .commit()
            .unwrap();
        let mut graph = Self {
            store,
            rows: Vec::new(),
            _directory: directory,
        };
        graph.insert(rows);
        graph
    }

    pub fn insert(&mut self, rows: &[Row]) {
        let mut batch = EdgeBatch::from_edges(rows.iter().map(|row| (row.src, row.dst, row.ts)));
        let column = |i: usize| Float64Array::from_iter(rows.iter().map(|row| row.features[i]));
        batch.properties = [0, 1].map(|i| Arc::new(column(i)) as ArrayRef).into();
        let mut append = self.store.append("g", &Default::default()).unwrap();
        append.push(&batch).unwrap();
        append.commit().unwrap();
        self.rows.extend(rows);
    }

    pub fn snapshot(&self) -> Snapshot {
        self.store.snapshot("g").unwrap()
    }

    pub fn links(&self, id_links: &[IdLink]) -> Vec<Link> {
        let graph = self.snapshot();
        let tables = attributes::tables(&graph);
        let node = |id: u32| match tables.node(&graph, Side::Src, &id.to_string()) {
            NodeId::UNSEEN => NodeId(u32::MAX / 2 - id),
            known => known,
        };
        Vec::from_iter(
            id_links
                .iter()
                .map(|&(src, dst, ts)| Link::new(node(src), node(dst), ts)),
        )
    }

    /// A batch for every block of edges. Its examples lie at the edges' times, and later.
    pub fn batches(&self, range: TimeRange) -> Vec<ExampleBatch> {
        let graph = self.snapshot();
        let batches = graph.batches(range, BLOCK).map(|batch| {
            let examples = graph.edges(batch.range).flat_map(|edge| {
                let (src, other) = (edge.src, NodeId((edge.dst.0 + 1) % graph.node_bound()));
                let later = edge.ts + Span::HOUR * i64::from(1 + 9 * src.0);
                let links = [
                    (edge.dst, edge.ts, 1.0),
                    (other, edge.ts, 0.0),
                    (edge.dst, later, 0.0),
                ];
                links.map(|(dst, ts, label)| Example {
                    link: Link::new(src, dst, ts),
                    target: Target {
                        label,
                        weights: [0.1 + 0.01 * dst.0 as f32, 0.2],
                    },
                })
            });
            ExampleBatch {
                lists: Vec::new(),
                since: batch.range.start,
                examples: examples.collect(),
            }
        });
        batches.collect()
    }
}

/// Edges out of time order, with a hub, loops, ties, parallel edges, NULLs, and gaps from a
/// microsecond to two years.
pub fn awkward_rows(count: usize, seed: u64) -> Vec<Row> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let deltas = [
        Span(0),
        Span(0),
        Span(1),
        Span::SECOND * 7,
        Span::HOUR,
        Span::DAY,
    ];
    let mut ts = Timestamp::from_seconds(1_600_000_000);
    let mut rows = Vec::from_iter((0..count).map(|number| {
        let rare = Span::DAY * 730 * i64::from(number % 50 == 35);
        ts = ts + deltas[random.random_range(0..deltas.len())] + rare;
        let mut node = || random.random_range(0..20_u32).saturating_sub(6);
        let (src, dst) = (node(), node());
        let feature = |scale: f64| {
            random
                .random_bool(0.9)
                .then(|| scale * random.random::<f64>())
        };
        let features = [1.0, 1e6].map(feature);
        Row {
            src,
            dst,
            ts,
            features,
        }
    }));
    for index in (5..count).step_by(3) {
        rows.swap(index, random.random_range(0..index));
    }
    rows
}

/// Each edge at its own time, then just after it and a year later with other, also unseen, nodes.
pub fn id_links(rows: &[Row]) -> Vec<IdLink> {
    let around = rows.iter().zip(0..).flat_map(|(row, number)| {
        [
            (row.src, row.dst, row.ts),
            (row.dst, number % 17, row.ts.next()),
            (number % 16, number % 18, row.ts + Span::DAY * 365),
        ]
    });
    around.collect()
}

/// A kind of network with small sizes.
#[derive(Clone)]
pub struct Variant {
    pub name: String,
    pub kind: ModelKind,
    pub options: Value,
    has_attributes: bool,
}

impl Variant {
    pub fn new(name: &str, kind: &str, own: Value) -> Self {
        let small = json!({"dim": 8, "time_dim": 6, "neighbors": 5, "dropout": 0.0});
        let name = name.to_owned();
        Self {
            name,
            kind: kind_named(kind),
            options: small,
            has_attributes: false,
        }
        .with(own)
    }

    pub fn tgn() -> Self {
        Self::new(
            "tgn",
            "tgn",
            json!({"layers": 1, "heads": 2, "memory": true}),
        )
    }

    pub fn with(mut self, more: Value) -> Self {
        for (name, value) in more.as_object().unwrap() {
            self.options[name] = value.clone();
        }
        self
    }

    pub fn with_features(mut self) -> Self {
        self.name += "_with_features";
        self.with(json!({"features": FEATURES}))
    }

    fn with_attributes(mut self) -> Self {
        self.name += "_with_attributes";
        self.has_attributes = true;
        self
    }

    fn with_log_time(mut self) -> Self {
        self.name += "_with_log_time";
        self.with(json!({"time_scale": "log", "directed": true}))
    }

    /// Every architecture without features and with them, and each network with the directed code of log time,
    /// and with attributes.
    pub fn all() -> Vec<Self> {
        let former =
            json!({"channel_dim": 7, "patch_size": 3, "neighbors": 7, "layers": 2, "heads": 2});
        let deep = |memory| json!({"layers": 2, "heads": 2, "neighbors": 3, "memory": memory});
        let plain = [
            Self::tgn(),
            Self::new("tgat", "tgn", deep(false)),
            Self::new("deep_tgn", "tgn", deep(true)),
            Self::new("graphmixer", "graphmixer", json!({"layers": 2})),
            Self::new("dygformer", "dygformer", former),
        ];
        let log = [0, 3, 4].map(|index| plain[index].clone().with_log_time());
        let attributed = [0, 2, 3, 4].map(|index| plain[index].clone().with_attributes());
        let both = plain
            .into_iter()
            .flat_map(|one| [one.clone(), one.with_features()]);
        both.chain(log).chain(attributed).collect()
    }

    pub fn build(&self, graph: &Graph, mut context: ModelContext) -> TestNetwork {
        if self.has_attributes {
            context.attributes = Some(attributes::fit(&graph.snapshot(), context.train.end).into());
        }
        let fitted = (self.kind.fit)(&self.options, &context, &graph.snapshot()).unwrap();
        let build = match self.kind.name {
            "graphmixer" => build_network::<GraphMixer>,
            "dygformer" => build_network::<DyGFormer>,
            _ => build_network::<Tgn>,
        };
        let (model, params) = build(self.options.clone(), fitted, context.clone());
        // Norms start at exactly 1 and 0, and phases at 0, which would hide a mix-up.
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut values = Weights::initial(params.clone(), 0).values().to_vec();
        for value in values
            .iter_mut()
            .filter(|value| [0.0, 1.0].contains(*value))
        {
            *value += random.random_range(-0.4..0.4);
        }
        TestNetwork {
            weights: Weights::new(params.clone().into(), values),
            variant: self.clone(),
            model,
            params,
            context,
        }
    }
}

pub fn kind_named(name: &str) -> ModelKind {
    KINDS.into_iter().find(|kind| kind.name == name).unwrap()
}

/// As [`ModelKind::build`], but the result also gives its training steps.
fn build_network<N: Network + 'static>(
    options: Value,
    fitted: Value,
    context: ModelContext,
) -> (Box<dyn Network>, ParamSpec) {
    let (options, fitted) = (
        serde_json::from_value(options),
        serde_json::from_value(fitted),
    );
    let mut params = ParamSpec::default();
    let network = N::new(options.unwrap(), fitted.unwrap(), context, &mut params);
    (Box::new(network.unwrap()), params)
}

pub struct TestNetwork {
    pub variant: Variant,
    pub model: Box<dyn Network>,
    pub params: ParamSpec,
    pub weights: Weights,
    pub context: ModelContext,
}

impl TestNetwork {
    pub fn logits(&self, graph: &Graph, id_links: &[IdLink]) -> Vec<f32> {
        let (links, graph) = (graph.links(id_links), graph.snapshot());
        (self.model.predict(
            &self.weights,
            &graph,
            &links,
            Output::Score,
            &Monitor::default(),
        ))
        .unwrap()
    }
}

/// Trains on everything, with one head and no lead.
pub const PLAIN: ModelContext = ModelContext {
    train: TimeRange::ALL,
    batch_size: BLOCK,
    lead: None,
    has_ranking_head: false,
    label: None,
    attributes: None,
    compute: DeviceOptions::CPU,
};

#[track_caller]
pub fn assert_close(actual: &[f32], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (row, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let error = (f64::from(*actual) - expected).abs();
        assert!(
            error <= tolerance,
            "row {row}: {actual} should be {expected}"
        );
    }
}
