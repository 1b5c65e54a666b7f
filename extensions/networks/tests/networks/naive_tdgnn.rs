//! TDGNN one message at a time, in f64, from a list of messages and a stored model.

use std::collections::HashMap;

use safetensors::SafeTensors;
use serde_json::Value;
use tidegraph_core::{Span, Timestamp};
use tidegraph_learning::Model;

use crate::conformance::chat::Message;

type Vector = Vec<f64>;

pub struct Naive {
    weights: HashMap<String, Vector>,
    options: Value,
    label: Value,
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    assert_eq!(left.len(), right.len());
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

fn add(left: &[f64], right: &[f64], factor: f64) -> Vector {
    Vec::from_iter(left.iter().zip(right).map(|(a, b)| a + factor * b))
}

fn times(matrix: &[f64], x: &[f64]) -> Vector {
    matrix.chunks(x.len()).map(|row| dot(row, x)).collect()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

impl Naive {
    pub fn of(model: &Model) -> Self {
        let file = model.weights().unwrap();
        let tensors = SafeTensors::deserialize(&file).unwrap().tensors();
        let weights = tensors.into_iter().map(|(name, tensor)| {
            let values: Vec<f32> = bytemuck::pod_collect_to_vec(tensor.data());
            (name, values.into_iter().map(f64::from).collect())
        });
        let description: Value = serde_json::from_str(&model.description()).unwrap();
        Self {
            weights: weights.collect(),
            options: description["options"].clone(),
            label: description["setup"]["label"].clone(),
        }
    }

    fn size(&self, name: &str) -> usize {
        number(&self.options[name]) as usize
    }

    /// Layer `name`, or the `part`th of as many as lie below each other in it.
    fn linear(&self, name: &str, (part, parts): (usize, usize), x: &[f64]) -> Vector {
        let [weight, bias] = ["weight", "bias"].map(|kind| {
            let all = &self.weights[&format!("{name}.{kind}")];
            all.chunks(all.len() / parts).nth(part).unwrap()
        });
        add(&times(weight, x), bias, 1.0)
    }

    fn time_encoding(&self, delta: Option<Span>) -> Vector {
        let (seconds, phases) = (
            delta.map_or(0.0, Span::seconds),
            &self.weights["time.phase"],
        );
        let parts = self.weights["time.frequency"].iter().zip(phases);
        Vec::from_iter(parts.map(|(frequency, phase)| (frequency * seconds + phase).cos()))
    }

    /// The inputs of the last of `own`, which are one author's messages.
    fn inputs(&self, own: &[&Message]) -> Vector {
        let (message, earlier) = own.split_last().unwrap();
        let since = |other: Option<&&Message>| other.map(|it| (message.ts - it.ts).seconds());
        let paid = Vec::from_iter(own.iter().copied().filter(|it| it.paid));
        let standard = |x: f64, mean, deviation| (x - number(mean)) / number(deviation);
        let scales = self.label["inputs"]["features"][0]["scales"].as_array();
        let features = scales.into_iter().flatten().zip(message.embedding.unwrap());
        let features = features.map(|(scale, x)| standard(x.into(), &scale[0], &scale[1]));
        let activity = self.label["inputs"]["activity"].as_array().unwrap();
        let activity = activity.iter().map(|input| {
            let value = match input[0].as_str().unwrap() {
                "length" => Some((message.length as f64).ln_1p()),
                "rows" => Some((earlier.len() as f64).ln_1p()),
                "is_first" => Some(f64::from(earlier.is_empty())),
                "since_last" => since(earlier.last()).map(f64::ln_1p),
                "since_fourth_last" => since(earlier.iter().nth_back(3)).map(f64::ln_1p),
                "since_first" => since(earlier.first()).map(f64::ln_1p),
                "truths" => Some((paid.len() as f64).ln_1p()),
                "has_truth" => Some(f64::from(!paid.is_empty())),
                "truth_recency" => {
                    Some(since(paid.last()).map_or(0.0, |delta| 60.0 / (60.0 + delta)))
                }
                other => panic!("no naive version of {other}"),
            };
            value.map_or(0.0, |value| standard(value, &input[1], &input[2]))
        });
        features.chain(activity).collect()
    }

    fn attend(&self, query: &[f64], items: &[Vector]) -> Vector {
        let project = |name: &str, x| times(&self.weights[&format!("attention.{name}.weight")], x);
        let width = self.size("dim") / self.size("heads");
        let mut attended = Vector::new();
        for head in 0..self.size("heads") {
            let part = |name, x| project(name, x)[head * width..][..width].to_vec();
            let score = |item| dot(&part("query", query), &part("key", item));
            let shares = items
                .iter()
                .map(|it| (score(it) / (width as f64).sqrt()).exp());
            let shares = Vector::from_iter(shares);
            let mut sum = vec![0.0; width];
            for (item, share) in items.iter().zip(&shares) {
                sum = add(
                    &sum,
                    &part("value", item),
                    share / shares.iter().sum::<f64>(),
                );
            }
            attended.extend(sum);
        }
        self.linear("attention.out", (0, 1), &attended)
    }

    fn normalise(&self, x: &[f64]) -> Vector {
        let mean = x.iter().sum::<f64>() / x.len() as f64;
        let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / x.len() as f64;
        let (scales, shifts) = (&self.weights["norm.weight"], &self.weights["norm.bias"]);
        let each = |i: usize| (x[i] - mean) / (variance + 1e-5).sqrt() * scales[i] + shifts[i];
        (0..x.len()).map(each).collect()
    }

    /// The state that each kept message leaves. `messages` are in the graph's order.
    pub fn states(&self, messages: &[Message]) -> Vec<Vector> {
        let zero = vec![0.0; self.size("dim")];
        let mut left: Vec<(u64, Timestamp, Vector)> = Vec::new();
        for (index, message) in messages.iter().enumerate() {
            if message.embedding.is_none() {
                continue;
            }
            let state = |viewer: u64, before: Timestamp| {
                let last = left.iter().rfind(|it| it.0 == viewer && it.1 < before);
                last.map_or(&zero, |it| &it.2)
            };
            let delta = |viewer: u64, before: Timestamp| {
                let mut earlier = messages[..index].iter();
                let last = earlier.rfind(|it| it.author == viewer && it.ts < before);
                self.time_encoding(last.map(|it| message.ts - it.ts))
            };
            let (own, own_gap) = (
                state(message.author, Timestamp::MAX),
                delta(message.author, Timestamp::MAX),
            );
            let mut neighbors = message.neighbors.clone();
            neighbors.sort_by(|left, right| right.1.total_cmp(&left.1));
            let (mut sum, mut items) = (zero.clone(), Vec::new());
            for (viewer, weight) in neighbors.into_iter().take(self.size("neighbors")) {
                let minus = -f64::from(self.options["difference"] == true);
                let item = add(&zero, &add(state(viewer, message.ts), own, minus), weight);
                sum = add(&sum, &item, 1.0);
                items.push([item, delta(viewer, message.ts)].concat());
            }
            items.push([sum, own_gap.clone()].concat());
            let written = messages[..=index].iter();
            let written = Vec::from_iter(written.filter(|it| it.author == message.author));
            let input = match self.inputs(&written) {
                none if none.is_empty() => self.weights["input.bias"].clone(),
                inputs => self.linear("input", (0, 1), &inputs),
            };
            let attended = self.attend(&[&input[..], &own_gap].concat(), &items);
            let new = self.normalise(&add(&add(own, &input, 1.0), &attended, 1.0));
            left.push((message.author, message.ts, new));
        }
        left.into_iter().map(|it| it.2).collect()
    }

    /// The softmax of the decoders' mean, with the odds calibrated.
    pub fn score(&self, state: &[f64]) -> f64 {
        let count = self.size("decoders");
        let relu = |x: Vector| Vector::from_iter(x.into_iter().map(|x| x.max(0.0)));
        let mut mean = vec![0.0; 2];
        for decoder in (0..count).map(|decoder| (decoder, count)) {
            let x = relu(self.linear("decoders.0", decoder, state));
            let x = relu(self.linear("decoders.1", decoder, &x));
            let outputs = self.linear("decoders.2", decoder, &x);
            mean = add(&mean, &outputs, 1.0 / count as f64);
        }
        let (map, calibration) = (
            &self.label["output_map"],
            &self.label["output_map"]["calibration"],
        );
        let limited = |logit: f64| match logit.abs() - number(&map["limits"][1]) {
            ..=0.0 => logit,
            excess => (logit.abs() - excess + excess.ln_1p()).copysign(logit),
        };
        let logit = limited(mean[1] - mean[0] + number(&map["offset"]));
        let logit =
            limited(logit * number(&calibration["slope"]) + number(&calibration["shifts"][0]));
        1.0 / (1.0 + (-logit).exp())
    }

    /// The score of each kept message.
    pub fn scores(&self, messages: &[Message]) -> Vec<f64> {
        Vec::from_iter(self.states(messages).iter().map(|state| self.score(state)))
    }
}
