//! The type of a target: how its values become labels, and how a model's outputs become predictions.

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::inputs::is_text;
use crate::objective::{Objective, sigmoid};

/// The most classes that a model tells apart.
pub const MAX_CLASSES: usize = 32;

/// What a model predicts. The fields are taken from the training range.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TargetType {
    /// A probability. Labels are 0 and 1, and the model's output is a logit.
    #[default]
    Boolean,
    /// An expected value. If no label is negative, the model's output is its logarithm.
    Number { mean: f64, is_log: bool },
    /// A class. Labels are indices, and the model has a logit for each class.
    Class {
        names: Vec<String>,
        commonest: usize,
    },
}

/// What a model says about one sample.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    /// The probability, the expected value, or the probability of `class`.
    pub score: f64,
    /// The index of the likeliest class, or else 0.
    pub class: usize,
}

impl TargetType {
    /// The type of `expression`, before it is [fitted](Self::fit).
    pub fn of(expression: &str, data_type: &DataType) -> Result<Self> {
        match data_type {
            DataType::Boolean => Ok(Self::Boolean),
            number if number.is_numeric() => Ok(Self::Number {
                mean: 0.0,
                is_log: false,
            }),
            text if is_text(text) => Ok(Self::Class {
                names: Vec::new(),
                commonest: 0,
            }),
            other => Err(Error::Invalid(format!(
                "{expression} has the type {other}; PREDICT takes a boolean, a number or text"
            ))),
        }
    }

    /// Takes the classes or the mean from the labels of the training range.
    pub fn fit(&mut self, labels: &[f64], classes: &[String]) {
        match self {
            Self::Boolean => {}
            Self::Number { mean, is_log } => {
                *mean = labels.iter().sum::<f64>() / labels.len() as f64;
                *is_log = labels.iter().all(|label| *label >= 0.0);
            }
            Self::Class { names, commonest } => {
                let mut counts = vec![0; classes.len()];
                labels.iter().for_each(|label| counts[*label as usize] += 1);
                *commonest = (0..counts.len()).max_by_key(|it| counts[*it]).unwrap_or(0);
                *names = classes.to_vec();
            }
        }
    }

    /// The loss that suits it.
    pub fn objective(&self) -> Objective {
        match self {
            Self::Boolean => Objective::Logistic,
            Self::Number { is_log: true, .. } => Objective::Poisson,
            Self::Number { .. } => Objective::Squared,
            Self::Class { .. } => Objective::Softmax,
        }
    }

    /// Whether a label counts as positive where only two groups can be compared: a number above the
    /// mean, or any class but the commonest.
    pub fn stands_out(&self, label: f64) -> bool {
        match self {
            Self::Boolean => label == 1.0,
            Self::Number { mean, .. } => label > *mean,
            Self::Class { commonest, .. } => label as usize != *commonest,
        }
    }

    /// The names of its classes, if it has any.
    pub fn classes(&self) -> &[String] {
        match self {
            Self::Class { names, .. } => names,
            _ => &[],
        }
    }

    /// How many outputs a model has for a sample.
    pub fn outputs(&self) -> usize {
        self.classes().len().max(1)
    }

    /// What a sample's outputs mean.
    pub fn estimate(&self, outputs: &[f32], offset: f64) -> Estimate {
        let higher = |left: &usize, right: &usize| outputs[*left].total_cmp(&outputs[*right]);
        let class = (0..outputs.len()).max_by(higher).unwrap_or(0);
        let output = f64::from(outputs[class]);
        let score = match self {
            Self::Boolean => sigmoid(output + offset),
            Self::Number { is_log: true, .. } => output.exp(),
            Self::Number { .. } => output,
            Self::Class { .. } => {
                let odds = outputs.iter().map(|it| (f64::from(*it) - output).exp());
                odds.sum::<f64>().recip()
            }
        };
        Estimate { score, class }
    }

    /// The logit of the probability of `class`, and its derivative by each of `outputs`. A single
    /// output is its own logit.
    pub(crate) fn logit(outputs: &[f32], class: usize) -> (f64, Vec<f64>) {
        let (own, mut others) = (f64::from(outputs[class]), outputs.to_vec());
        if others.len() == 1 {
            return (own, vec![1.0]);
        }
        others[class] = f32::NEG_INFINITY;
        let largest = others.iter().copied().fold(f32::MIN, f32::max);
        let odds = Vec::from_iter(others.iter().map(|it| f64::from(it - largest).exp()));
        let total: f64 = odds.iter().sum();
        let mut slopes = Vec::from_iter(odds.iter().map(|it| -it / total));
        slopes[class] = 1.0;
        (own - f64::from(largest) - total.ln(), slopes)
    }
}

/// Turns the values of a target into labels. Each new class gets the next index.
pub struct LabelEncoder<'a> {
    expression: &'a str,
    indices: foldhash::HashMap<String, usize>,
    pub classes: Vec<String>,
}

impl<'a> LabelEncoder<'a> {
    pub fn new(expression: &'a str, classes: &[String]) -> Self {
        Self {
            expression,
            indices: classes.iter().cloned().zip(0..).collect(),
            classes: classes.to_vec(),
        }
    }

    /// Adds a label for each of `values` to `labels`. NULL has none.
    pub fn encode(&mut self, values: &dyn Array, labels: &mut Vec<Option<f64>>) -> Result<()> {
        if is_text(values.data_type()) {
            let values = cast(values, &DataType::Utf8View)?;
            let values = values.as_string_view().iter();
            labels.extend(values.map(|name| Some(self.index(name?) as f64)));
            return Ok(());
        }
        let values = cast(values, &DataType::Float64)?;
        let values = values.as_primitive::<Float64Type>();
        if let Some(value) = values.iter().flatten().find(|it| !(*it as f32).is_finite()) {
            return Err(Error::Invalid(format!(
                "{} gives {value:e}, which cannot be learned; turn such values into NULL",
                self.expression
            )));
        }
        labels.extend(values);
        Ok(())
    }

    fn index(&mut self, name: &str) -> usize {
        self.indices.get(name).copied().unwrap_or_else(|| {
            self.indices.insert(name.to_owned(), self.classes.len());
            self.classes.push(name.to_owned());
            self.classes.len() - 1
        })
    }
}
