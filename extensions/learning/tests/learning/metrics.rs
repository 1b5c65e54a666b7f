//! AUC and average precision against their definitions.

use libtest_mimic::Trial;
use tidegraph_learning::{auc, average_precision};

use crate::conformance::fixture::{TestRng, assert_close};

pub fn trials() -> Vec<Trial> {
    trials![metrics: they_equal_their_definitions, they_equal_scikit_learn, they_are_absent_where_undefined]
}

/// The share of pairs of a positive and a negative that are in order; a tie is half.
pub fn naive_auc(labels: &[bool], scores: &[f64]) -> f64 {
    let with = |label| (0..labels.len()).filter(move |row| labels[*row] == label);
    let pairs = with(true)
        .flat_map(|up| with(false).map(move |down| scores[up].partial_cmp(&scores[down]).unwrap()));
    let points = Vec::from_iter(pairs.map(|order| f64::from(order as i8 + 1) / 2.0));
    points.iter().sum::<f64>() / points.len() as f64
}

/// The mean over positives of the precision among all that score at least as high.
pub fn naive_ap(labels: &[bool], scores: &[f64]) -> f64 {
    let precision = |row: usize| {
        let above = Vec::from_iter((0..labels.len()).filter(|other| scores[*other] >= scores[row]));
        above.iter().filter(|other| labels[**other]).count() as f64 / above.len() as f64
    };
    let all = Vec::from_iter((0..labels.len()).filter(|row| labels[*row]).map(precision));
    all.iter().sum::<f64>() / all.len() as f64
}

fn they_equal_their_definitions() {
    let mut rng = TestRng::new(1);
    let values = [
        0.0,
        -0.0,
        f64::INFINITY,
        0.5,
        -3.0,
        f64::NEG_INFINITY,
        0.25,
        1e-300,
        7.0,
    ];
    for _ in 0..500 {
        let (length, levels) = (rng.below(60), 1 + rng.below(values.len()));
        let mut labels = vec![true, false];
        labels.extend((0..length).map(|_| rng.below(3) == 0));
        let scores = Vec::from_iter(labels.iter().map(|_| values[rng.below(levels)]));
        let ours = [auc(&labels, &scores), average_precision(&labels, &scores)].map(Option::unwrap);
        assert_close(
            &ours,
            &[naive_auc(&labels, &scores), naive_ap(&labels, &scores)],
            1e-12,
        );
    }
}

fn they_equal_scikit_learn() {
    let labels = [1, 0, 1, 1, 0, 0, 1, 0, 0].map(|label| label == 1);
    let scores = [0.9, 0.9, 0.7, 0.4, 0.4, 0.4, 0.1, 0.2, 0.1];
    let ours = [auc(&labels, &scores), average_precision(&labels, &scores)].map(Option::unwrap);
    assert_close(&ours, &[0.6, 0.5277777777777778], 1e-15);
}

fn they_are_absent_where_undefined() {
    assert_eq!(auc(&[true, true], &[0.1, 0.2]), None);
    assert_eq!(auc(&[], &[]), None);
    assert_eq!(auc(&[true, false], &[f64::NAN, 0.2]), None);
    assert_eq!(average_precision(&[false], &[0.1]), None);
    assert_eq!(average_precision(&[true], &[0.1]), Some(1.0));
}
