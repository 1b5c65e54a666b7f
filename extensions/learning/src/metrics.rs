//! AUC, average precision, F1 and ranks, with ties handled as scikit-learn handles them.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use tidegraph_storage::NodeId;

/// The area under the ROC curve. There is none without both labels, or if a score is NaN.
pub fn auc(labels: &[bool], scores: &[f64]) -> Option<f64> {
    let (positives, negatives) = by_label(labels, scores)?;
    Some(AucAp::of(&positives, &negatives)?.auc)
}

/// The mean precision at each positive. There is none without a positive, or if a score is NaN.
pub fn average_precision(labels: &[bool], scores: &[f64]) -> Option<f64> {
    let (positives, negatives) = by_label(labels, scores)?;
    match AucAp::of(&positives, &negatives) {
        Some(both) => Some(both.ap),
        None => (!positives.0.is_empty()).then_some(1.0),
    }
}

fn by_label(labels: &[bool], scores: &[f64]) -> Option<(SortedScores, SortedScores)> {
    if labels.len() != scores.len() || scores.iter().any(|score| score.is_nan()) {
        return None;
    }
    let with_label = |wanted: bool| {
        let rows = labels.iter().zip(scores);
        let rows = rows.filter(|(label, _)| **label == wanted);
        SortedScores::new(rows.map(|(_, score)| *score).collect())
    };
    Some((with_label(true), with_label(false)))
}

/// Scores from the highest to the lowest. None is NaN.
pub(crate) struct SortedScores(Vec<f64>);

impl SortedScores {
    pub fn new(mut scores: Vec<f64>) -> Self {
        scores.par_sort_unstable_by(|left, right| right.total_cmp(left));
        Self(scores)
    }
}

/// How well scores tell positives from negatives.
#[derive(Debug, Clone, Copy)]
pub(crate) struct AucAp {
    pub auc: f64,
    pub ap: f64,
}

impl AucAp {
    /// There is none unless there are both positives and negatives.
    pub fn of(positives: &SortedScores, negatives: &SortedScores) -> Option<Self> {
        let (positives, negatives) = (&positives.0, &negatives.0);
        if positives.is_empty() || negatives.is_empty() {
            return None;
        }
        let (mut wins, mut precisions) = (0.0, 0.0);
        let (mut found, mut above) = (0, 0);
        for tied in positives.chunk_by(|left, right| left == right) {
            let rest = &negatives[above..];
            let higher = rest.iter().take_while(|score| **score > tied[0]).count();
            let equal = rest[higher..].iter().take_while(|score| **score == tied[0]);
            let equal = equal.count();
            above += higher + equal;
            found += tied.len();
            wins += tied.len() as f64 * ((negatives.len() - above) as f64 + equal as f64 / 2.0);
            precisions += tied.len() as f64 * found as f64 / (found + above) as f64;
        }
        Some(Self {
            auc: wins / (positives.len() as f64 * negatives.len() as f64),
            ap: precisions / positives.len() as f64,
        })
    }
}

/// The AUC of ascending scores of any type. There is none unless there are both kinds.
pub(crate) fn auc_of_sorted<T: Ord>(positives: &[T], negatives: &[T]) -> Option<f64> {
    let (mut wins, mut below) = (0.0, 0);
    for tied in positives.chunk_by(|left, right| left == right) {
        below += (negatives[below..].iter().take_while(|it| **it < tied[0])).count();
        let equal = (negatives[below..].iter().take_while(|it| **it == tied[0])).count();
        wins += tied.len() as f64 * (below as f64 + equal as f64 / 2.0);
    }
    let pairs = positives.len() as f64 * negatives.len() as f64;
    (pairs > 0.0).then(|| wins / pairs)
}

/// The place of `score` among itself and `candidates`, from 1 for the highest. Ties take their mean.
pub(crate) fn mean_rank<T: PartialOrd>(score: T, candidates: impl Iterator<Item = T>) -> f64 {
    let twice_ahead = candidates.map(|other| u64::from(other > score) + u64::from(other >= score));
    1.0 + twice_ahead.sum::<u64>() as f64 / 2.0
}

/// The metrics of lists with one relevant item each, as sums over the lists or as means.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct RankMetrics {
    pub mrr: f64,
    pub hits_10: f64,
    pub recall: f64,
    pub ndcg: f64,
}

impl RankMetrics {
    /// Adds a list whose relevant item has this `rank`. Recall and NDCG count ranks up to `k`.
    pub fn add(&mut self, rank: f64, k: usize) {
        self.mrr += 1.0 / rank;
        self.hits_10 += f64::from(rank <= 10.0);
        if rank <= k as f64 {
            self.recall += 1.0;
            self.ndcg += 1.0 / (1.0 + rank).log2();
        }
    }

    pub fn mean(self, lists: u64) -> Option<Self> {
        (lists > 0).then(|| Self {
            mrr: self.mrr / lists as f64,
            hits_10: self.hits_10 / lists as f64,
            recall: self.recall / lists as f64,
            ndcg: self.ndcg / lists as f64,
        })
    }
}

/// The share of positives among the `k` highest scores. Ties at the cut count in proportion.
pub(crate) fn precision_at(k: usize, labels: &[bool], scores: &[f64]) -> Option<f64> {
    let (k, mut sorted) = (k.min(scores.len()), scores.to_vec());
    let cut = *(sorted.select_nth_unstable_by(k.checked_sub(1)?, |a, b| b.total_cmp(a))).1;
    let count = |test: &dyn Fn(f64) -> bool| {
        let rows = labels.iter().zip(scores).filter(|row| test(*row.1));
        rows.fold((0.0, 0.0), |(all, hits), row| {
            (all + 1.0, hits + f64::from(*row.0))
        })
    };
    let (above, tied) = (count(&|score| score > cut), count(&|score| score == cut));
    Some((above.1 + (k as f64 - above.0) * tied.1 / tied.0) / k as f64)
}

/// The mean F1 of the classes that are true or predicted in any of `pairs`.
pub(crate) fn macro_f1(pairs: impl Iterator<Item = (usize, usize)>) -> f64 {
    // For each class: how often it is true, plus how often predicted; and twice how often both.
    let mut counts = std::collections::BTreeMap::<usize, (f64, f64)>::new();
    for (label, predicted) in pairs {
        for class in [label, predicted] {
            let (mentions, right) = counts.entry(class).or_default();
            (*mentions, *right) = (*mentions + 1.0, *right + f64::from(label == predicted));
        }
    }
    let scores = counts.values().map(|(mentions, right)| right / mentions);
    scores.sum::<f64>() / counts.len() as f64
}

/// What comes of calling some samples positive.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ConfusionCounts {
    predicted_positives: usize,
    right: usize,
    positives: usize,
}

impl ConfusionCounts {
    /// Calls those positive that score at least `threshold`.
    pub fn at(threshold: f64, labels: &[bool], scores: &[f64]) -> Self {
        let predicted_positives = || labels.iter().zip(scores).filter(|row| *row.1 >= threshold);
        Self {
            predicted_positives: predicted_positives().count(),
            right: predicted_positives().filter(|row| *row.0).count(),
            positives: labels.iter().filter(|label| **label).count(),
        }
    }

    pub fn precision(self) -> f64 {
        self.right as f64 / self.predicted_positives.max(1) as f64
    }

    pub fn recall(self) -> f64 {
        self.right as f64 / self.positives.max(1) as f64
    }

    pub fn f1(self) -> f64 {
        2.0 * self.right as f64 / (self.predicted_positives + self.positives).max(1) as f64
    }
}

/// The threshold with the best F1, and the highest of equals. It lies halfway to the next lower
/// score, so that rounding moves no sample across it.
pub(crate) fn best_threshold(labels: &[bool], scores: &[f64]) -> Option<f64> {
    let (SortedScores(positives), SortedScores(negatives)) = by_label(labels, scores)?;
    let reach = |scores: &[f64], from: f64| scores.partition_point(|score| *score >= from);
    let f1 = |from: f64| {
        let right = reach(&positives, from);
        let hits = ConfusionCounts {
            predicted_positives: right + reach(&negatives, from),
            right,
            positives: positives.len(),
        };
        hits.f1()
    };
    let best = (positives.iter().rev()).max_by(|left, right| f1(**left).total_cmp(&f1(**right)))?;
    let lower = [&positives, &negatives].map(|scores| scores.get(reach(scores, *best)).copied());
    let lower = lower.into_iter().flatten().reduce(f64::max);
    Some(best.midpoint(lower.unwrap_or(0.0)))
}

/// The middle 95% of the AUCs of resamples that draw whole nodes, as one node's samples are alike.
pub(crate) fn auc_interval(
    labels: &[bool],
    scores: &[f64],
    nodes: &[NodeId],
    seed: u64,
) -> Option<[f64; 2]> {
    // Where samples are many, the interval is narrow and its ends need few resamples.
    let resamples = (50_000_000 / scores.len().max(1)).clamp(80, 1000);
    // Node numbers depend on how the edges were inserted, so nodes are numbered as they appear.
    let mut node_indices = foldhash::HashMap::default();
    let mut rows = Vec::from_iter(scores.iter().zip(labels).zip(nodes).map(|(row, node)| {
        let next = node_indices.len() as u32;
        (*row.0, *row.1, *node_indices.entry(*node).or_insert(next))
    }));
    rows.par_sort_unstable_by(|left, right| left.0.total_cmp(&right.0));
    let resample = |seed: u64| {
        let (mut random, mut copies) = (
            Xoshiro256PlusPlus::seed_from_u64(seed),
            vec![0_u32; node_indices.len()],
        );
        for _ in 0..copies.len() {
            copies[random.random_range(0..node_indices.len())] += 1;
        }
        let (mut twice_wins, mut positives, mut below) = (0_u64, 0, 0);
        for tied in rows.chunk_by(|left, right| left.0 == right.0) {
            let mut counts = [0; 2];
            for (_, label, node) in tied {
                counts[usize::from(*label)] += u64::from(copies[*node as usize]);
            }
            twice_wins += counts[1] * (2 * below + counts[0]);
            (positives, below) = (positives + counts[1], below + counts[0]);
        }
        (positives > 0 && below > 0).then(|| twice_wins as f64 / (2 * positives * below) as f64)
    };
    let seeds = Xoshiro256PlusPlus::seed_from_u64(seed).random_iter();
    let seeds = Vec::from_iter(seeds.take(resamples));
    let SortedScores(aucs) =
        SortedScores::new(seeds.into_par_iter().filter_map(resample).collect());
    let tail = aucs.len() / 40;
    Some([*aucs.iter().nth_back(tail)?, aucs[tail]])
}

/// Leaves the first `count` of `items` by `order`, sorted.
pub(crate) fn top_k_by<T>(
    items: &mut Vec<T>,
    count: usize,
    order: impl Fn(&T, &T) -> std::cmp::Ordering,
) {
    if count < items.len() {
        items.select_nth_unstable_by(count, &order);
        items.truncate(count);
    }
    items.sort_unstable_by(order);
}
