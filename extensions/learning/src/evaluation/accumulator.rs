//! Collects the scores of a trial, and turns them into its metrics.

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use rayon::prelude::*;

use super::link_floors::{LinkFloors, Rule, RuleInputs};
use super::options::{DYGLIB_BATCH_SIZE, EvaluateOptions, Negatives};
use super::ranks::RankSums;
use crate::batch_builder::RecordBatchBuilder;
use crate::batches::LinkBatch;
use crate::metrics::{AucAp, RankMetrics, SortedScores, auc_of_sorted};
use crate::split::Protocol;

/// The index of the kind of the edges themselves.
pub const EDGES: u8 = 0;
/// The index of the kind of a ranking's negatives.
pub const NEGATIVES: u8 = 1;
/// The index of the kind of the edges that cannot be ranked, as their receiver is no candidate.
pub const NEW_RECEIVERS: u8 = 2;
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
    pub ranks: Option<RankMetrics>,
    /// Those of the rule with the best MRR.
    pub floor_ranks: Option<RankMetrics>,
    pub floor_rule: Option<&'static str>,
}

/// Samples of one group.
#[derive(Clone, Default)]
struct KindScores {
    scores: Vec<f64>,
    /// It stays empty where no floors are computed.
    inputs: Vec<RuleInputs>,
}

/// The AUC of each of [`Rule::ALL`], for each kind of one block.
type RuleAucs = Vec<[f64; Rule::ALL.len()]>;

/// The scores so far.
pub struct MetricAccumulator {
    /// The name and the label of each kind of link.
    kinds: Vec<(String, bool)>,
    negatives: Negatives,
    floors: Option<LinkFloors>,
    /// Metrics are means over blocks of this many edges. But for DyGLib's protocol there is one.
    block_edges: u64,
    blocks: Vec<Vec<KindScores>>,
    ranks: RankSums,
}

impl MetricAccumulator {
    pub fn new(
        kinds: Vec<(String, bool)>,
        options: &EvaluateOptions,
        floors: Option<LinkFloors>,
    ) -> Self {
        Self {
            kinds,
            negatives: options.negatives(),
            floors,
            block_edges: match options.protocol {
                Protocol::Dyglib => DYGLIB_BATCH_SIZE as u64,
                _ => u64::MAX,
            },
            blocks: Vec::new(),
            ranks: RankSums::new(options.k()),
        }
    }

    /// Adds one batch.
    pub fn add(&mut self, rows: &LinkBatch, scores: &[f64]) {
        let inputs = (self.floors.as_ref()).map(|floors| floors.inputs(&rows.links));
        if self.negatives.is_ranked() {
            return self.ranks.add(rows, scores, inputs.as_deref());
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
            group.inputs.extend(inputs.as_ref().map(|it| it[row]));
        }
    }

    /// A row for each kind of negative and then, for DINS, one for all of them.
    pub fn metric_rows(&self) -> Vec<MetricRow> {
        if self.negatives.is_ranked() {
            return vec![self.ranks.metric_row(&self.kinds[usize::from(NEGATIVES)].0)];
        }
        let kinds = Vec::from_iter(self.negative_kinds());
        let each = (kinds.chunks(1)).map(|kind| (self.kinds[kind[0]].0.as_str(), kind));
        let overall = (self.negatives == Negatives::Dins).then_some((OVERALL, &kinds[..]));
        let rule_aucs = Vec::from_iter(self.blocks.iter().map(|block| rule_aucs(block)));
        let rows = each.chain(overall).map(|(name, kinds)| {
            let (floor_rule, floor_auc) = self.best_rule(&rule_aucs, kinds).unzip();
            MetricRow {
                floor_auc,
                floor_rule,
                ..self.metric_row(name, kinds)
            }
        });
        rows.collect()
    }

    /// The edges against all negatives, without a floor.
    pub fn overall(&self) -> MetricRow {
        self.metric_row(OVERALL, &Vec::from_iter(self.negative_kinds()))
    }

    fn negative_kinds(&self) -> impl Iterator<Item = usize> {
        (0..self.kinds.len()).filter(|kind| !self.kinds[*kind].1)
    }

    fn metric_row(&self, kind: &str, negative_kinds: &[usize]) -> MetricRow {
        let (mut positives, mut negatives, mut measured) = (0, 0, Vec::new());
        for block in &self.blocks {
            let edges = block[usize::from(EDGES)].scores.clone();
            let against = negative_kinds.iter().flat_map(|kind| &block[*kind].scores);
            let against = Vec::from_iter(against.copied());
            positives += edges.len() as u64;
            negatives += against.len() as u64;
            let [edges, against] = [edges, against].map(SortedScores::new);
            measured.extend(AucAp::of(&edges, &against));
        }
        MetricRow {
            kind: kind.to_owned(),
            positives,
            negatives,
            auc: mean(measured.iter().map(|block| block.auc)),
            ap: mean(measured.iter().map(|block| block.ap)),
            ..MetricRow::default()
        }
    }

    /// The name and the AUC of the best rule against the negatives of `kinds`.
    fn best_rule(&self, aucs: &[RuleAucs], kinds: &[usize]) -> Option<(&'static str, f64)> {
        let rules = Rule::ALL.iter().enumerate().filter_map(|(index, rule)| {
            let blocks = self.blocks.iter().zip(aucs).filter_map(|(block, aucs)| {
                // The AUC against several kinds is the mean of theirs, weighted by their sizes.
                let size = |kind: &usize| block[*kind].inputs.len() as f64;
                let total: f64 = kinds.iter().map(size).sum();
                let weighted = kinds.iter().map(|it| aucs[*it][index] * (size(it) / total));
                (total > 0.0).then(|| weighted.sum())
            });
            Some((rule.name(), mean(blocks)?))
        });
        rules.rev().max_by(|left, right| left.1.total_cmp(&right.1))
    }
}

fn rule_aucs(block: &[KindScores]) -> RuleAucs {
    let mut aucs = vec![[0.0; Rule::ALL.len()]; block.len()];
    for (index, rule) in Rule::ALL.iter().enumerate() {
        let sorted = |group: &KindScores| {
            let mut scores = Vec::from_iter(group.inputs.iter().map(|link| rule.score(link)));
            scores.par_sort_unstable();
            scores
        };
        let edges = sorted(&block[usize::from(EDGES)]);
        for (group, aucs) in block.iter().zip(&mut aucs).skip(1) {
            aucs[index] = auc_of_sorted(&edges, &sorted(group)).unwrap_or_default();
        }
    }
    aucs
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0_u64), |(sum, count), it| (sum + it, count + 1));
    (count > 0).then(|| sum / count as f64)
}

/// The result of `EVALUATE` for a link model.
pub fn metrics_table(metric_rows: &[MetricRow]) -> RecordBatch {
    let rules = StringArray::from_iter(metric_rows.iter().map(|row| row.floor_rule));
    RecordBatchBuilder::new(metric_rows)
        .text("kind", |row| &row.kind)
        .count("positives", |row| row.positives)
        .count("negatives", |row| row.negatives)
        .metric("auc", |row| row.auc)
        .metric("floor_auc", |row| row.floor_auc)
        .metric("ap", |row| row.ap)
        .metric("mrr", |row| Some(row.ranks?.mrr))
        .metric("hits_10", |row| Some(row.ranks?.hits_10))
        .metric("recall_k", |row| Some(row.ranks?.recall))
        .metric("ndcg_k", |row| Some(row.ranks?.ndcg))
        .metric("floor_mrr", |row| Some(row.floor_ranks?.mrr))
        .metric("floor_recall_k", |row| Some(row.floor_ranks?.recall))
        .metric("floor_ndcg_k", |row| Some(row.floor_ranks?.ndcg))
        .array("floor_rule", Arc::new(rules), true)
        .finish()
}
