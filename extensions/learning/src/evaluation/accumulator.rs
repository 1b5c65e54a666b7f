//! Collects the scores of a trial, and turns them into its metrics.

use arrow::array::RecordBatch;
use foldhash::HashMap;
use tidegraph_core::Span;
use tidegraph_storage::Snapshot;

use super::options::{DYGLIB_BATCH_SIZE, EvaluateOptions, Negatives, Protocol};
use crate::batch_builder::RecordBatchBuilder;
use crate::batches::LinkBatch;
use crate::edgebank::is_repeat;
use crate::metrics::{AucAp, SortedScores, mean_rank};

/// The index of the kind of the edges themselves.
pub const EDGES: u8 = 0;
/// The name of the row that sets the edges against the negatives of every kind.
const OVERALL: &str = "overall";

/// One row of `EVALUATE`.
#[derive(Debug, Clone, Default)]
pub struct MetricRow {
    pub kind: String,
    pub positives: u64,
    pub negatives: u64,
    pub auc: Option<f64>,
    pub floor_auc: Option<f64>,
    pub ap: Option<f64>,
    pub mrr: Option<f64>,
    pub hits_10: Option<f64>,
}

/// Samples of one group.
#[derive(Clone, Default)]
struct KindScores {
    scores: Vec<f64>,
    /// How many of their pairs had occurred before.
    repeats: u64,
}

impl KindScores {
    fn share_of_repeats(&self) -> f64 {
        self.repeats as f64 / self.scores.len() as f64
    }
}

/// The scores so far.
pub struct MetricAccumulator {
    /// The name and the label of each kind of link.
    kinds: Vec<(String, bool)>,
    negatives: Negatives,
    /// Metrics are means over blocks of this many edges. But for DyGLib's protocol there is one.
    block_edges: u64,
    blocks: Vec<Vec<KindScores>>,
    ranks: RankSums,
}

/// Sums over the edges that had a rival.
#[derive(Default)]
struct RankSums {
    edges: u64,
    candidates: u64,
    reciprocal: f64,
    in_top_ten: u64,
}

impl MetricAccumulator {
    pub fn new(kinds: Vec<(String, bool)>, options: &EvaluateOptions) -> Self {
        Self {
            kinds,
            negatives: options.negatives(),
            block_edges: match options.protocol {
                Protocol::Tidegraph => u64::MAX,
                Protocol::Dyglib => DYGLIB_BATCH_SIZE as u64,
            },
            blocks: Vec::new(),
            ranks: RankSums::default(),
        }
    }

    /// Adds one batch. The baseline sees as much of `graph` as a model with this `lead` does.
    pub fn add(&mut self, graph: &Snapshot, lead: Option<Span>, rows: &LinkBatch, scores: &[f64]) {
        if self.negatives == Negatives::Ranking {
            return self.ranks.add(rows, scores);
        }
        for (row, score) in scores.iter().enumerate() {
            let block = match self.block_edges {
                u64::MAX => 0,
                edges => (rows.anchor[row] / edges) as usize,
            };
            if block >= self.blocks.len() {
                let empty = vec![KindScores::default(); self.kinds.len()];
                self.blocks.resize(block + 1, empty);
            }
            let group = &mut self.blocks[block][usize::from(rows.kind[row])];
            group.scores.push(*score);
            group.repeats += u64::from(is_repeat(graph, rows.links[row], lead));
        }
    }

    /// A row for each kind of negative and then, for DINS, one for all of them.
    pub fn metric_rows(&self) -> Vec<MetricRow> {
        if self.negatives == Negatives::Ranking {
            return vec![self.ranks.metric_row(&self.kinds[1].0)];
        }
        let row = |kind: usize| self.metric_row(&self.kinds[kind].0, &[kind]);
        let overall = (self.negatives == Negatives::Dins).then(|| self.overall());
        self.negative_kinds().map(row).chain(overall).collect()
    }

    /// The edges against all negatives.
    pub fn overall(&self) -> MetricRow {
        self.metric_row(OVERALL, &Vec::from_iter(self.negative_kinds()))
    }

    fn negative_kinds(&self) -> impl Iterator<Item = usize> {
        (0..self.kinds.len()).filter(|kind| !self.kinds[*kind].1)
    }

    fn metric_row(&self, kind: &str, negative_kinds: &[usize]) -> MetricRow {
        let (mut positives, mut negatives, mut measured) = (0, 0, Vec::new());
        for block in &self.blocks {
            let edges = &block[usize::from(EDGES)];
            let groups = || negative_kinds.iter().map(|kind| &block[*kind]);
            let against = KindScores {
                scores: groups().flat_map(|group| &group.scores).copied().collect(),
                repeats: groups().map(|group| group.repeats).sum(),
            };
            positives += edges.scores.len() as u64;
            negatives += against.scores.len() as u64;
            // The AUC of a score that is 0 or 1 follows from how often it is 1 on each side.
            let edgebank = 0.5 + (edges.share_of_repeats() - against.share_of_repeats()) / 2.0;
            let [edges, against] = [edges.scores.clone(), against.scores].map(SortedScores::new);
            measured.extend(AucAp::of(&edges, &against).map(|it| [it.auc, it.ap, edgebank]));
        }
        let [auc, ap, edgebank] = std::array::from_fn(|metric| {
            let sum: f64 = measured.iter().map(|block| block[metric]).sum();
            (!measured.is_empty()).then(|| sum / measured.len() as f64)
        });
        MetricRow {
            kind: kind.to_owned(),
            positives,
            negatives,
            auc,
            floor_auc: edgebank.map(|auc| auc.max(1.0 - auc)),
            ap,
            ..MetricRow::default()
        }
    }
}

impl RankSums {
    fn add(&mut self, rows: &LinkBatch, scores: &[f64]) {
        let is_edge = |row: &usize| rows.kind[*row] == EDGES;
        let mut candidates: HashMap<u64, Vec<f64>> = HashMap::default();
        for row in (0..scores.len()).filter(|row| !is_edge(row)) {
            candidates
                .entry(rows.anchor[row])
                .or_default()
                .push(scores[row]);
        }
        for row in (0..scores.len()).filter(is_edge) {
            if let Some(candidates) = candidates.get(&rows.anchor[row]) {
                let rank = mean_rank(scores[row], candidates.iter().copied());
                self.edges += 1;
                self.candidates += candidates.len() as u64;
                self.reciprocal += 1.0 / rank;
                self.in_top_ten += u64::from(rank <= 10.0);
            }
        }
    }

    fn metric_row(&self, kind: &str) -> MetricRow {
        let mean = |sum: f64| (self.edges > 0).then(|| sum / self.edges as f64);
        MetricRow {
            kind: kind.to_owned(),
            positives: self.edges,
            negatives: self.candidates,
            mrr: mean(self.reciprocal),
            hits_10: mean(self.in_top_ten as f64),
            ..MetricRow::default()
        }
    }
}

/// The result of `EVALUATE` for a link model.
pub fn metrics_table(metric_rows: &[MetricRow]) -> RecordBatch {
    RecordBatchBuilder::new(metric_rows)
        .text("kind", |row| &row.kind)
        .count("positives", |row| row.positives)
        .count("negatives", |row| row.negatives)
        .metric("auc", |row| row.auc)
        .metric("floor_auc", |row| row.floor_auc)
        .metric("ap", |row| row.ap)
        .metric("mrr", |row| row.mrr)
        .metric("hits_10", |row| row.hits_10)
        .finish()
}
