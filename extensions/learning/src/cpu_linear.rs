//! Linear layers as plain loops, for rows that come a few at a time.
//!
//! A library's matrix product adds in an order that depends on the number of rows. Here every row
//! adds in one order, so equal links get equal bits however they are batched, and ties stay ties.

use crate::nn::{Linear, Weights};

/// How many outputs are summed side by side, in registers.
const BLOCK: usize = 32;

/// A linear layer.
pub struct CpuLinear {
    inputs: usize,
    outputs: usize,
    /// For each block of outputs: its biases, then its weights for each input.
    blocks: Vec<[f32; BLOCK]>,
}

impl CpuLinear {
    /// A copy of `layer`. This waits for the device.
    pub fn of(weights: &Weights, layer: &Linear) -> Self {
        let [weight, bias] = [layer.weight, layer.bias].map(|it| weights.parameter(it));
        Self::new(&weight, &bias)
    }

    /// `weights` has a row for each output.
    pub fn new(weights: &[f32], biases: &[f32]) -> Self {
        let (outputs, inputs) = (biases.len(), weights.len() / biases.len());
        let mut blocks = vec![[0.0; BLOCK]; outputs.div_ceil(BLOCK) * (inputs + 1)];
        for (output, (row, bias)) in weights.chunks(inputs).zip(biases).enumerate() {
            let block = &mut blocks[output / BLOCK * (inputs + 1)..];
            for (slots, value) in block.iter_mut().zip([bias].into_iter().chain(row)) {
                slots[output % BLOCK] = *value;
            }
        }
        Self {
            inputs,
            outputs,
            blocks,
        }
    }

    pub fn width(&self) -> usize {
        self.outputs
    }

    /// The outputs of each of `rows`, row after row.
    #[inline(always)]
    pub fn forward(&self, rows: &[f32]) -> Vec<f32> {
        let mut all = vec![0.0; rows.len() / self.inputs * self.outputs];
        for (number, block) in self.blocks.chunks(self.inputs + 1).enumerate() {
            for (row, outputs) in rows.chunks(self.inputs).zip(all.chunks_mut(self.outputs)) {
                let mut sums = block[0];
                for (input, weights) in row.iter().zip(&block[1..]) {
                    for (sum, weight) in sums.iter_mut().zip(weights) {
                        *sum += input * weight;
                    }
                }
                let outputs = &mut outputs[number * BLOCK..];
                let length = outputs.len().min(BLOCK);
                outputs[..length].copy_from_slice(&sums[..length]);
            }
        }
        all
    }
}
