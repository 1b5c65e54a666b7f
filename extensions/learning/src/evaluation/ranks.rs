//! Ranks each edge among its negatives, by a model's scores and by each rule's.

use foldhash::HashMap;

use super::accumulator::{EDGES, MetricRow, NEGATIVES};
use super::link_floors::{Rule, RuleInputs};
use crate::batches::LinkBatch;
use crate::metrics::{RankMetrics, mean_rank};

/// The rows of a batch, in lists: some edges of one sender and time, and then their negatives.
///
/// Where negatives are shared, an edge without any has those of the first edge of its sender and time.
pub struct RankedLists(Vec<(u64, usize)>);

impl RankedLists {
    pub fn of(batch: &LinkBatch) -> Self {
        let edges = batch.kind.iter().take_while(|kind| **kind != NEGATIVES);
        let (edges, negatives) = batch.anchor.split_at(edges.count());
        let mut first_anchors = HashMap::default();
        let lists = edges.iter().zip(&batch.links).map(|(anchor, link)| {
            let first = *first_anchors.entry((link.src, link.ts)).or_insert(*anchor);
            match batch.shares_negatives && negatives.binary_search(anchor).is_err() {
                true => first,
                false => *anchor,
            }
        });
        let mut rows = Vec::from_iter(lists.chain(negatives.iter().copied()).zip(0..));
        rows.sort_by_key(|(list, _)| *list);
        Self(rows)
    }

    /// Every row, list after list. The lists are in order of time.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|(_, row)| *row)
    }
}

/// Sums over the edges so far.
pub struct RankSums {
    k: usize,
    edges: u64,
    negatives: u64,
    model: RankMetrics,
    rules: Option<[RankMetrics; Rule::RANKING.len()]>,
}

impl RankSums {
    pub fn new(k: usize) -> Self {
        Self {
            k,
            edges: 0,
            negatives: 0,
            model: RankMetrics::default(),
            rules: None,
        }
    }

    /// An edge without negatives is left out. One whose receiver was no candidate counts as missed.
    pub fn add(&mut self, batch: &LinkBatch, scores: &[f64], inputs: Option<&[RuleInputs]>) {
        let lists = RankedLists::of(batch);
        for list in lists.0.chunk_by(|left, right| left.0 == right.0) {
            let edges = list.partition_point(|(_, row)| batch.kind[*row] != NEGATIVES);
            let (edges, negatives) = list.split_at(edges);
            let negatives = || negatives.iter().map(|(_, row)| *row);
            for &(_, edge) in edges {
                if batch.kind[edge] != EDGES {
                    self.edges += 1;
                } else if negatives().len() > 0 {
                    self.edges += 1;
                    self.negatives += negatives().len() as u64;
                    let rank = mean_rank(scores[edge], negatives().map(|row| scores[row]));
                    self.model.add(rank, self.k);
                    if let Some(inputs) = inputs {
                        self.add_rules(&inputs[edge], || negatives().map(|row| &inputs[row]));
                    }
                }
            }
        }
    }

    fn add_rules<'a, Negatives: Iterator<Item = &'a RuleInputs>>(
        &mut self,
        edge: &RuleInputs,
        negatives: impl Fn() -> Negatives,
    ) {
        let sums = self.rules.get_or_insert_default();
        for (rule, sums) in Rule::RANKING.into_iter().zip(sums) {
            let rank = mean_rank(rule.score(edge), negatives().map(|it| rule.score(it)));
            sums.add(rank, self.k);
        }
    }

    pub fn metric_row(&self, kind: &str) -> MetricRow {
        let rules = self
            .rules
            .iter()
            .flat_map(|it| Rule::RANKING.iter().zip(it));
        let best = (rules.rev()).max_by(|left, right| left.1.mrr.total_cmp(&right.1.mrr));
        MetricRow {
            kind: kind.to_owned(),
            positives: self.edges,
            negatives: self.negatives,
            ranks: self.model.mean(self.edges),
            floor_ranks: best.and_then(|(_, sums)| sums.mean(self.edges)),
            floor_rule: best.map(|(rule, _)| rule.name()),
            ..MetricRow::default()
        }
    }
}
