//! Graphs from lists of edges, and samples in terms of those lists.

use std::cell::Cell;

use tempfile::TempDir;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_sampling::{SampleKind, SamplerOptions, Samples, Sampling, Strategy};
use tidegraph_storage::{
    Access, EdgeBatch, GraphSchema, NodeId, SegmentConfig, Side, Snapshot, Store,
};

/// Added to the receivers of a bipartite graph, which differ from the senders of the same id.
pub const ITEM: u32 = 1_000_000;

/// A sender, a receiver and a time in microseconds.
pub type Triple = (u32, u32, i64);

/// A sample, with its nodes by id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    pub kind: SampleKind,
    pub anchor: u64,
    pub triple: Triple,
}

pub struct Graphs {
    store: Store,
    made: Cell<u32>,
    _directory: TempDir,
}

impl Graphs {
    pub fn new() -> Self {
        Self::with_segment_config(SegmentConfig::default())
    }

    /// Every few edges make a segment, so that segments overlap in time.
    pub fn fragmented() -> Self {
        Self::with_segment_config(SegmentConfig {
            tiny_bytes: 0,
            max_edges: 13,
            ..SegmentConfig::default()
        })
    }

    fn with_segment_config(config: SegmentConfig) -> Self {
        let directory = TempDir::new().unwrap();
        let store = Store::open(directory.path(), Access::ReadWrite).unwrap();
        Self {
            store: store.with_segment_config(config),
            made: Cell::new(0),
            _directory: directory,
        }
    }

    pub fn plain(&self, edges: impl IntoIterator<Item = Triple>) -> Snapshot {
        self.insert(GraphSchema::default(), [&Vec::from_iter(edges)[..]])
    }

    pub fn insert<'a>(
        &self,
        schema: GraphSchema,
        inserts: impl IntoIterator<Item = &'a [Triple]>,
    ) -> Snapshot {
        let name = format!("g{}", self.made.replace(self.made.get() + 1));
        let mut creation = Some(
            self.store
                .create_graph(&name, schema, &Default::default())
                .unwrap(),
        );
        for edges in inserts {
            let append = creation.take();
            let mut append =
                append.unwrap_or_else(|| self.store.append(&name, &Default::default()).unwrap());
            let edges = edges.iter();
            let edges = edges.map(|&(src, dst, ts)| (src, dst % ITEM, Timestamp(ts)));
            append.push(&EdgeBatch::from_edges(edges)).unwrap();
            append.commit().unwrap();
        }
        self.store.snapshot(&name).unwrap()
    }
}

pub fn id(graph: &Snapshot, node: NodeId) -> u32 {
    let id: u32 = graph.name(node).parse().unwrap();
    match graph.side(node) {
        Side::Src => id,
        Side::Dst => id + ITEM,
    }
}

pub fn rows(graph: &Snapshot, samples: &Samples) -> Vec<Row> {
    let Samples { src, dst, ts, .. } = samples;
    let lengths = [src.len(), dst.len(), ts.len(), samples.anchor.len()];
    assert_eq!(lengths, [samples.len(); 4]);
    Vec::from_iter((0..samples.len()).map(|row| Row {
        kind: samples.kind[row],
        anchor: samples.anchor[row],
        triple: (id(graph, src[row]), id(graph, dst[row]), ts[row].0),
    }))
}

/// Every sample of the whole graph, and how many were left out.
pub fn sample_all(graph: &Snapshot, strategy: &str, options: &SamplerOptions) -> (Vec<Row>, u64) {
    let strategy: Strategy = strategy.parse().unwrap();
    let sampling = Sampling::new(graph, TimeRange::ALL, &strategy, options).unwrap();
    let (mut all, mut left_out) = (Vec::new(), 0);
    for samples in sampling.stream() {
        all.extend(rows(graph, &samples));
        left_out += samples.left_out;
    }
    (all, left_out)
}

/// Options that leave out every kind but `kind`.
pub fn only(kind: SampleKind) -> SamplerOptions {
    let others = SampleKind::ALL.into_iter().filter(|other| *other != kind);
    SamplerOptions {
        without: others.collect(),
        ..SamplerOptions::default()
    }
}
