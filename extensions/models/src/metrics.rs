//! AUC, average precision and ranks, with ties handled as scikit-learn handles them.

use rayon::slice::ParallelSliceMut;

/// The area under the ROC curve. There is none without both labels, or if a score is NaN.
pub fn auc(labels: &[bool], scores: &[f64]) -> Option<f64> {
    let (positives, negatives) = by_label(labels, scores)?;
    Some(Separation::of(&positives, &negatives)?.auc)
}

/// The mean precision at each positive. There is none without a positive, or if a score is NaN.
pub fn average_precision(labels: &[bool], scores: &[f64]) -> Option<f64> {
    let (positives, negatives) = by_label(labels, scores)?;
    match Separation::of(&positives, &negatives) {
        Some(separation) => Some(separation.ap),
        None => (!positives.0.is_empty()).then_some(1.0),
    }
}

fn by_label(labels: &[bool], scores: &[f64]) -> Option<(Descending, Descending)> {
    if labels.len() != scores.len() || scores.iter().any(|score| score.is_nan()) {
        return None;
    }
    let with_label = |wanted: bool| {
        let rows = labels.iter().zip(scores);
        let rows = rows.filter(|(label, _)| **label == wanted);
        Descending::new(rows.map(|(_, score)| *score).collect())
    };
    Some((with_label(true), with_label(false)))
}

/// Scores from the highest to the lowest. None is NaN.
pub(crate) struct Descending(Vec<f64>);

impl Descending {
    pub fn new(mut scores: Vec<f64>) -> Self {
        scores.par_sort_unstable_by(|left, right| right.total_cmp(left));
        Self(scores)
    }
}

/// How well scores tell positives from negatives.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Separation {
    pub auc: f64,
    pub ap: f64,
}

impl Separation {
    /// There is none unless there are both positives and negatives.
    pub fn of(positives: &Descending, negatives: &Descending) -> Option<Self> {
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

/// The place of `score` among itself and `rivals`, from 1 for the highest. Ties take their mean.
pub(crate) fn mean_rank(score: f64, rivals: impl IntoIterator<Item = f64>) -> f64 {
    let ahead = rivals.into_iter().map(|rival| match rival == score {
        true => 0.5,
        false => f64::from(u8::from(rival > score)),
    });
    1.0 + ahead.sum::<f64>()
}
