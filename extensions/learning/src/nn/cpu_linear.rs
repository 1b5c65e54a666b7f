//! A linear layer whose result for a row does not depend on the other rows.
//!
//! A library's matmul adds in an order that depends on the number of rows. Here every row adds in
//! the same order, so equal links get equal bits in any batch, and tied scores stay tied.

use super::simd::vectorised;

/// How many outputs are summed side by side, in registers.
const BLOCK: usize = 32;
/// How many rows share each load of the weights. More would not fit AVX2's registers.
const TILE_ROWS: usize = 2;

/// A linear layer, with its weights packed for the CPU.
pub struct CpuLinear {
    inputs: usize,
    outputs: usize,
    /// For each block of outputs: its biases, then its weights for each input.
    blocks: Vec<[f32; BLOCK]>,
}

impl CpuLinear {
    /// Packs `weights`, which has a row for each output.
    pub fn new(weights: &[f32], biases: &[f32]) -> Self {
        let (outputs, inputs) = (biases.len(), weights.len() / biases.len());
        let mut blocks = vec![[0.0; BLOCK]; outputs.div_ceil(BLOCK) * (inputs + 1)];
        for (output, (row, bias)) in weights.chunks(inputs).zip(biases).enumerate() {
            let block = &mut blocks[output / BLOCK * (inputs + 1)..];
            block[0][output % BLOCK] = *bias;
            for (slots, weight) in block[1..].iter_mut().zip(row) {
                slots[output % BLOCK] = *weight;
            }
        }
        Self {
            inputs,
            outputs,
            blocks,
        }
    }

    /// The outputs for each of `rows`, row after row.
    pub fn forward(&self, rows: &[f32]) -> Vec<f32> {
        let count = rows.len() / self.inputs;
        let mut outputs = vec![0.0; count * self.outputs];
        let tiled = count - count % TILE_ROWS;
        let (rows, last_rows) = rows.split_at(tiled * self.inputs);
        let (first, last) = outputs.split_at_mut(tiled * self.outputs);
        vectorised(
            #[inline(always)]
            || {
                self.forward_tiles::<TILE_ROWS>(rows, first);
                self.forward_tiles::<1>(last_rows, last);
            },
        );
        outputs
    }

    #[inline(always)]
    fn forward_tiles<const ROWS: usize>(&self, rows: &[f32], outputs: &mut [f32]) {
        for (block, start) in (self.blocks.chunks(self.inputs + 1)).zip((0..).step_by(BLOCK)) {
            let (weights, width) = (&block[1..], BLOCK.min(self.outputs - start));
            let tiles = rows.chunks(ROWS * self.inputs);
            for (tile, outputs) in tiles.zip(outputs.chunks_mut(ROWS * self.outputs)) {
                let rows: [_; ROWS] =
                    std::array::from_fn(|row| &tile[row * self.inputs..][..weights.len()]);
                let mut sums = [block[0]; ROWS];
                for (input, weights) in weights.iter().enumerate() {
                    for (sums, row) in sums.iter_mut().zip(rows) {
                        let value = row[input];
                        // Written as a loop over lanes, this is not vectorised.
                        *sums = std::array::from_fn(|lane| sums[lane] + value * weights[lane]);
                    }
                }
                for (outputs, sums) in outputs.chunks_mut(self.outputs).zip(sums) {
                    outputs[start..][..width].copy_from_slice(&sums[..width]);
                }
            }
        }
    }
}
