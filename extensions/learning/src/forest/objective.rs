//! The loss that a forest minimises, and its derivatives.

use crate::label::{TargetType, sigmoid};

#[derive(Clone, Copy)]
pub enum Objective {
    Logistic,
    /// For numbers that are never negative. The output is the logarithm of the expected value.
    Poisson,
    Squared,
    Softmax,
}

impl Objective {
    pub fn of(target: &TargetType) -> Self {
        match target {
            TargetType::Boolean => Self::Logistic,
            TargetType::Number { is_log: true, .. } => Self::Poisson,
            TargetType::Number { .. } => Self::Squared,
            TargetType::Class { .. } => Self::Softmax,
        }
    }

    /// The size of a typical label. Numbers are divided by it, so that their unit has no effect.
    pub fn scale(self, labels: &[f64]) -> f64 {
        let mean = |value: &dyn Fn(f64) -> f64| {
            labels.iter().map(|label| value(*label)).sum::<f64>() / labels.len() as f64
        };
        let center = mean(&|label| label);
        match self {
            Self::Poisson => center,
            Self::Squared => mean(&|label| (label - center).powi(2)).sqrt(),
            Self::Logistic | Self::Softmax => 1.0,
        }
    }

    /// What `output` should predict for a sample with this label.
    #[inline]
    pub fn wanted(self, label: f32, output: usize) -> f32 {
        match self {
            Self::Softmax => f32::from(label == output as f32),
            _ => label,
        }
    }

    /// The output that predicts `mean` for every sample.
    pub fn bias(self, mean: f64) -> f32 {
        (match self {
            Self::Logistic => (mean / (1.0 - mean)).ln(),
            Self::Poisson | Self::Softmax => mean.max(1e-9).ln(),
            Self::Squared => mean,
        }) as f32
    }

    /// What `output` predicts for `row`, and the loss's second derivative there. The first is the
    /// prediction less what is [wanted](Self::wanted).
    #[inline]
    pub fn predicted(self, outputs: &[Vec<f32>], output: usize, row: usize) -> (f32, f32) {
        let value = outputs[output][row];
        let probability = match self {
            Self::Poisson => return (value.exp(), value.exp()),
            Self::Squared => return (value, 1.0),
            Self::Logistic => (1.0 + (-value).exp()).recip(),
            Self::Softmax => {
                let odds = outputs.iter().map(|other| (other[row] - value).exp());
                odds.sum::<f32>().recip()
            }
        };
        (probability, probability * (1.0 - probability))
    }

    /// The cross-entropy, half the Poisson deviance, or half the squared error.
    pub fn loss(self, outputs: &[Vec<f32>], row: usize, label: f32) -> f64 {
        const MIN_PROBABILITY: f64 = 1e-12;
        let (value, number) = (f64::from(outputs[0][row]), f64::from(label));
        let probability = match self {
            Self::Poisson if label == 0.0 => return value.exp(),
            Self::Poisson => return value.exp() + number * (number.ln() - value - 1.0),
            Self::Squared => return (value - number).powi(2) / 2.0,
            Self::Logistic => sigmoid(if label == 1.0 { value } else { -value }),
            // No model can predict a class that training never saw.
            Self::Softmax if label as usize >= outputs.len() => return 0.0,
            Self::Softmax => self.predicted(outputs, label as usize, row).0.into(),
        };
        -probability.max(MIN_PROBABILITY).ln()
    }
}
