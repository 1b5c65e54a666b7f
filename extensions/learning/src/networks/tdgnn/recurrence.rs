//! Passes messages one by one, each with the states that all earlier ones left.
//!
//! These are plain loops on the CPU. Waves of independent messages would suit tensors, but a wave
//! costs as much as thirty messages do here, and in a flood every wave is one message.

use std::sync::Arc;

use tch::Tensor;

use super::Tdgnn;
use super::messages::Piece;
use super::states::{States, Viewer};
use crate::dense::Dense;
use crate::label::Sample;
use crate::nn::{LayerNorm, Pass, Weights, add_scaled, dot, download, softmax, vectorised};

/// The states that some messages saw, row after row.
#[derive(Default)]
pub struct Seen {
    /// The author's, for each message.
    pub own: Vec<f32>,
    /// The part of each item that is not its time code.
    pub items: Vec<f32>,
}

/// All about a piece that no state has a say in.
pub struct Prepared {
    inputs: Vec<f32>,
    codes: Vec<f32>,
    /// For the messages with company alone: the others have one item, which gets all attention.
    probes: Vec<f32>,
}

/// The weights that act on states.
pub struct Recurrence {
    /// The value projection of each head.
    values: Vec<Dense>,
    out: Dense,
    norm: [Vec<f32>; 2],
    scale: f32,
    difference: bool,
    dim: usize,
    time_dim: usize,
}

impl Tdgnn {
    pub(super) fn prepare(&self, pass: &Pass, piece: &Piece) -> Prepared {
        let (inputs, codes) = self.encode(pass, piece);
        let rows = (0..).zip(&piece.samples);
        let rows = rows.filter_map(|(row, it)| (!it.company.is_empty()).then_some(row));
        let rows = Vec::from_iter(rows);
        let probes = (!rows.is_empty()).then(|| {
            let asking = Self::asking(pass, piece, &rows, [&inputs, &codes]);
            self.attention.probes(pass, &asking)
        });
        let [inputs, codes, probes] = [Some(&inputs), Some(&codes), probes.as_ref()]
            .map(|tensor: Option<&Tensor>| tensor.map_or_else(Vec::new, download));
        Prepared {
            inputs,
            codes,
            probes,
        }
    }

    pub(super) fn recurrence(&self, weights: &Weights) -> Recurrence {
        let (dim, time_dim) = (self.options.dim, self.options.time_dim);
        let no_bias = vec![0.0; dim / self.attention.heads];
        let values = weights.parameter(self.attention.value);
        let by_head = values.chunks(no_bias.len() * (dim + time_dim));
        Recurrence {
            values: by_head.map(|head| Dense::new(head, &no_bias)).collect(),
            out: Dense::of(weights, &self.out),
            norm: [self.norm.weight, self.norm.bias].map(|it| weights.parameter(it)),
            scale: self.attention.scale as f32,
            difference: self.options.difference,
            dim,
            time_dim,
        }
    }
}

impl Recurrence {
    /// Passes the messages of `piece`. `visit` hears what each saw, and what it left.
    pub fn advance(
        &self,
        states: &mut States,
        piece: &Piece,
        prepared: &Prepared,
        mut visit: impl FnMut(&Sample, &Seen, &Arc<Viewer>),
    ) {
        let mut seen = Seen::default();
        let mut probes = (prepared.probes).chunks(self.values.len() * (self.dim + self.time_dim));
        let messages = piece.samples.iter().zip(prepared.inputs.chunks(self.dim));
        for ((sample, input), start) in messages.zip(&piece.starts) {
            let (link, codes) = (sample.link, &prepared.codes[start * self.time_dim..]);
            let probes = sample.company.first().and_then(|_| probes.next());
            states.reach(link.ts);
            let state = vectorised(
                #[inline(always)]
                || {
                    self.look(states, sample, &mut seen);
                    self.next_state(&seen, input, codes, probes)
                },
            );
            let message = (link.ts, link.own_row().tie);
            let viewer = Arc::new(Viewer { message, state });
            visit(sample, &seen, &viewer);
            states.set(link.src, viewer);
        }
    }

    /// Gathers the author's state and the temporal differences, their sum first.
    #[inline(always)]
    fn look(&self, states: &States, sample: &Sample, seen: &mut Seen) {
        seen.own.clear();
        match states.own(sample.link.src) {
            Some(viewer) => seen.own.extend_from_slice(&viewer.state),
            None => seen.own.resize(self.dim, 0.0),
        }
        seen.items.clear();
        (seen.items).resize((1 + sample.company.len()) * self.dim, 0.0);
        let (sum, items) = seen.items.split_at_mut(self.dim);
        for (item, (node, weight)) in items.chunks_mut(self.dim).zip(&sample.company) {
            if let Some(viewer) = states.settled(*node) {
                add_scaled(item, *weight, &viewer.state);
            }
            if self.difference {
                add_scaled(item, -weight, &seen.own);
            }
            add_scaled(sum, 1.0, item);
        }
    }

    #[inline(always)]
    fn next_state(
        &self,
        seen: &Seen,
        input: &[f32],
        codes: &[f32],
        probes: Option<&[f32]>,
    ) -> Vec<f32> {
        let width = self.dim + self.time_dim;
        let items = || seen.items.chunks(self.dim).zip(codes.chunks(self.time_dim));
        let (mut attended, mut mixed) = (Vec::with_capacity(self.dim), vec![0.0; width]);
        let mut shares = vec![1.0; seen.items.len() / self.dim];
        for (head, value) in self.values.iter().enumerate() {
            if let Some(probes) = probes {
                let (of_item, of_code) = probes[head * width..][..width].split_at(self.dim);
                for (share, (item, code)) in shares.iter_mut().zip(items()) {
                    *share = self.scale * (dot(of_item, item) + dot(of_code, code));
                }
                softmax(&mut shares);
            }
            mixed.fill(0.0);
            for (share, (item, code)) in shares.iter().zip(items()) {
                add_scaled(&mut mixed[..self.dim], *share, item);
                add_scaled(&mut mixed[self.dim..], *share, code);
            }
            attended.extend(value.forward(&mixed));
        }
        let mut state = self.out.forward(&attended);
        add_scaled(&mut state, 1.0, &seen.own);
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
