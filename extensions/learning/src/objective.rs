//! The loss that suits each type of target, and its derivatives. Forests and networks share it.

use crate::link::{RankingList, Target};
use crate::nn::softmax;

/// The output of a Poisson loss is cut off here, so that its exponential stays finite.
const MAX_LOGARITHM: f32 = 40.0;

/// A loss. A sample's `outputs` are one number, or one for each class.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Objective {
    /// For 0 and 1. The output is a logit.
    Logistic,
    /// For numbers that are never negative. The output is the logarithm of the expected value.
    Poisson,
    /// For other numbers.
    Squared,
    /// For classes. The label is an index, and there is a logit for each.
    Softmax,
}

pub(crate) fn sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

impl Objective {
    /// What `output` should predict for a sample with this label.
    #[inline]
    pub(crate) fn wanted(self, label: f32, output: usize) -> f32 {
        match self {
            Self::Softmax => f32::from(label == output as f32),
            _ => label,
        }
    }

    /// The output that predicts `mean` for every sample.
    pub(crate) fn bias(self, mean: f64) -> f32 {
        (match self {
            Self::Logistic => (mean / (1.0 - mean)).ln(),
            Self::Poisson | Self::Softmax => mean.max(1e-9).ln(),
            Self::Squared => mean,
        }) as f32
    }

    /// What one of `outputs` predicts, and the loss's second derivative there. The first is the
    /// prediction less what is [wanted](Self::wanted).
    #[inline]
    pub(crate) fn predicted(self, outputs: &[f32], output: usize) -> (f32, f32) {
        let value = outputs[output];
        let probability = match self {
            Self::Poisson => {
                let expected = value.min(MAX_LOGARITHM).exp();
                return (expected, expected);
            }
            Self::Squared => return (value, 1.0),
            Self::Logistic => (1.0 + (-value).exp()).recip(),
            Self::Softmax => {
                let odds = outputs.iter().map(|other| (other - value).exp());
                odds.sum::<f32>().recip()
            }
        };
        (probability, probability * (1.0 - probability))
    }

    /// The cross-entropy, half the Poisson deviance, or half the squared error.
    #[inline]
    pub(crate) fn loss(self, outputs: &[f32], label: f32) -> f32 {
        let value = outputs[0];
        match self {
            // Only a validation label can be negative. It counts as the nearest that can be predicted.
            Self::Poisson if label <= 0.0 => value.exp(),
            Self::Poisson => value.exp() + label * (label.ln() - value - 1.0),
            Self::Squared => (value - label).powi(2) / 2.0,
            Self::Logistic => value.max(0.0) + (-value.abs()).exp().ln_1p() - label * value,
            Self::Softmax => {
                let largest = outputs.iter().copied().fold(f32::MIN, f32::max);
                let odds: f32 = outputs.iter().map(|it| (it - largest).exp()).sum();
                // No model can predict a class that training never saw.
                (outputs.get(label as usize)).map_or(0.0, |own| odds.ln() + largest - own)
            }
        }
    }

    /// Replaces `outputs`, which have a row for each of `targets`, with the gradient of their
    /// weighted loss. It returns that loss.
    pub fn backward(self, outputs: &mut [f32], targets: &[Target]) -> f64 {
        let (width, mut loss, mut row) = (outputs.len() / targets.len(), 0.0, Vec::new());
        for (gradient, Target { label, weights }) in outputs.chunks_mut(width).zip(targets) {
            gradient.as_ref().clone_into(&mut row);
            loss += f64::from(weights[0] * self.loss(&row, *label));
            for (output, slot) in gradient.iter_mut().enumerate() {
                *slot = weights[0] * (self.predicted(&row, output).0 - self.wanted(*label, output));
            }
        }
        loss
    }
}

/// As [`Objective::backward`], for a logit of each example of `lists`. A sampled softmax loss orders
/// each list, and the logistic loss sets the level of its logits. Only the latter is returned.
pub fn ranking_backward(mut logits: &mut [f32], lists: &[RankingList]) -> f64 {
    let (mut loss, mut shares) = (0.0, Vec::new());
    for list in lists {
        let own = logits.split_off_mut(..list.examples.len());
        let own = own.expect("each example has a logit");
        shares.clear();
        shares.extend(
            own.iter()
                .zip(&list.offsets)
                .map(|(logit, offset)| logit + offset),
        );
        softmax(&mut shares);
        let targets = Vec::from_iter(list.examples.iter().map(|it| it.target));
        loss += f64::from(list.weight) * Objective::Logistic.backward(own, &targets);
        for ((gradient, target), share) in own.iter_mut().zip(targets).zip(&shares) {
            *gradient = list.weight * (*gradient + share - target.label);
        }
    }
    loss
}
