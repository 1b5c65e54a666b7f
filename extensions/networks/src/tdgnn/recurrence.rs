//! Passes messages one by one, each with the states that all earlier ones left.
//!
//! These are plain loops on the CPU. Waves of independent messages would suit tensors, but a wave
//! costs as much as thirty messages do here, and in a flood every wave is one message.

use std::sync::Arc;

use tch::Tensor;
use tidegraph_learning::label::Sample;
use tidegraph_learning::nn::{CpuLinear, add_scaled, dot, softmax, vectorised};

use super::Tdgnn;
use super::messages::MicroBatch;
use super::states::{NodeState, NodeStates};
use crate::nn::{DeviceWeights, ForwardPass, LayerNorm, download};

/// The states that some messages saw, row after row.
#[derive(Default)]
pub struct GatheredStates {
    /// The author's, for each message.
    pub own: Vec<f32>,
    /// The part of each item that is not its time code.
    pub items: Vec<f32>,
}

/// All about a piece that no state has a say in.
pub struct Prepared {
    inputs: Vec<f32>,
    encodings: Vec<f32>,
    /// For the messages with company alone: the others have one item, which gets all attention.
    projected_queries: Vec<f32>,
}

/// The weights that act on states.
pub struct Recurrence {
    /// The value projection of each head.
    values: Vec<CpuLinear>,
    out: CpuLinear,
    norm: [Vec<f32>; 2],
    scale: f32,
    difference: bool,
    dim: usize,
    time_dim: usize,
}

impl Tdgnn {
    pub(super) fn prepare(&self, pass: &ForwardPass, micro_batch: &MicroBatch) -> Prepared {
        let (inputs, encodings) = self.encode(pass, micro_batch);
        let rows = (0..).zip(&micro_batch.samples);
        let rows = rows.filter_map(|(row, it)| (!it.neighbors.is_empty()).then_some(row));
        let rows = Vec::from_iter(rows);
        let projected_queries = (!rows.is_empty()).then(|| {
            let queries = Self::attention_queries(pass, micro_batch, &rows, [&inputs, &encodings]);
            self.attention.project_queries(pass, &queries)
        });
        let [inputs, encodings, projected_queries] =
            [Some(&inputs), Some(&encodings), projected_queries.as_ref()]
                .map(|tensor: Option<&Tensor>| tensor.map_or_else(Vec::new, download));
        Prepared {
            inputs,
            encodings,
            projected_queries,
        }
    }

    pub(super) fn recurrence(&self, weights: &DeviceWeights) -> Recurrence {
        let (dim, time_dim) = (self.options.dim, self.options.time_dim);
        let no_bias = vec![0.0; dim / self.attention.heads];
        let values = weights.parameter(self.attention.value);
        let by_head = values.chunks(no_bias.len() * (dim + time_dim));
        Recurrence {
            values: by_head.map(|head| CpuLinear::new(head, &no_bias)).collect(),
            out: CpuLinear::new(
                &weights.parameter(self.out.weight),
                &weights.parameter(self.out.bias),
            ),
            norm: [self.norm.weight, self.norm.bias].map(|it| weights.parameter(it)),
            scale: self.attention.scale as f32,
            difference: self.options.difference,
            dim,
            time_dim,
        }
    }
}

impl Recurrence {
    /// Passes the messages of `micro_batch`. `visit` hears what each saw, and what it left.
    pub fn advance(
        &self,
        states: &mut NodeStates,
        micro_batch: &MicroBatch,
        prepared: &Prepared,
        mut visit: impl FnMut(&Sample, &GatheredStates, &Arc<NodeState>),
    ) {
        let mut gathered = GatheredStates::default();
        let mut projected_queries =
            (prepared.projected_queries).chunks(self.values.len() * (self.dim + self.time_dim));
        let messages = micro_batch
            .samples
            .iter()
            .zip(prepared.inputs.chunks(self.dim));
        for ((sample, input), start) in messages.zip(&micro_batch.starts) {
            let (link, encodings) = (sample.link, &prepared.encodings[start * self.time_dim..]);
            let projected_queries = sample
                .neighbors
                .first()
                .and_then(|_| projected_queries.next());
            states.advance_to(link.ts);
            let state = vectorised(
                #[inline(always)]
                || {
                    let own = states.own(link.src).map(|it| &it.state[..]);
                    let company = sample.neighbors.iter().map(|(node, weight)| {
                        (states.before_now(*node).map(|it| &it.state[..]), *weight)
                    });
                    self.gather_states(own, company, &mut gathered);
                    self.next_state(&gathered, input, encodings, projected_queries)
                },
            );
            let message = (link.ts, link.sample_row().tie);
            let node_state = Arc::new(NodeState { message, state });
            visit(sample, &gathered, &node_state);
            states.set(link.src, node_state);
        }
    }

    /// Gathers the author's state and the temporal differences, their sum first.
    #[inline(always)]
    pub fn gather_states<'a>(
        &self,
        own: Option<&[f32]>,
        company: impl ExactSizeIterator<Item = (Option<&'a [f32]>, f32)>,
        gathered: &mut GatheredStates,
    ) {
        gathered.own.clear();
        match own {
            Some(state) => gathered.own.extend_from_slice(state),
            None => gathered.own.resize(self.dim, 0.0),
        }
        gathered.items.clear();
        (gathered.items).resize((1 + company.len()) * self.dim, 0.0);
        let (sum, items) = gathered.items.split_at_mut(self.dim);
        for (item, (state, weight)) in items.chunks_mut(self.dim).zip(company) {
            if let Some(state) = state {
                add_scaled(item, weight, state);
            }
            if self.difference {
                add_scaled(item, -weight, &gathered.own);
            }
            add_scaled(sum, 1.0, item);
        }
    }

    #[inline(always)]
    fn next_state(
        &self,
        gathered: &GatheredStates,
        input: &[f32],
        encodings: &[f32],
        projected_queries: Option<&[f32]>,
    ) -> Vec<f32> {
        let width = self.dim + self.time_dim;
        let items = || {
            gathered
                .items
                .chunks(self.dim)
                .zip(encodings.chunks(self.time_dim))
        };
        let (mut attended, mut mixed) = (Vec::with_capacity(self.dim), vec![0.0; width]);
        let mut weights = vec![1.0; gathered.items.len() / self.dim];
        for (head, value) in self.values.iter().enumerate() {
            if let Some(projected_queries) = projected_queries {
                let (for_item, for_time) =
                    projected_queries[head * width..][..width].split_at(self.dim);
                for (weight, (item, encoder)) in weights.iter_mut().zip(items()) {
                    *weight = self.scale * (dot(for_item, item) + dot(for_time, encoder));
                }
                softmax(&mut weights);
            }
            mixed.fill(0.0);
            for (weight, (item, encoder)) in weights.iter().zip(items()) {
                add_scaled(&mut mixed[..self.dim], *weight, item);
                add_scaled(&mut mixed[self.dim..], *weight, encoder);
            }
            attended.extend(value.forward(&mixed));
        }
        let mut state = self.out.forward(&attended);
        add_scaled(&mut state, 1.0, &gathered.own);
        add_scaled(&mut state, 1.0, input);
        self.normalise(&mut state);
        state
    }

    #[inline(always)]
    fn normalise(&self, state: &mut [f32]) {
        let mean = state.iter().sum::<f32>() / self.dim as f32;
        state.iter_mut().for_each(|value| *value -= mean);
        let variance = dot(state, state) / self.dim as f32;
        let factor = (variance + LayerNorm::EPSILON as f32).sqrt().recip();
        let [scales, shifts] = &self.norm;
        for ((value, scale), shift) in state.iter_mut().zip(scales).zip(shifts) {
            *value = *value * factor * scale + shift;
        }
    }
}
