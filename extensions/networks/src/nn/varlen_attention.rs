//! Self-attention within sequences that lie end to end, in order of length.
//!
//! A CPU takes the sequences of each length as one dense batch, which wastes nothing. A GPU would
//! spend its time starting those many small operations, so it pads them all and masks the padding.

use tch::{Kind, Tensor};

use super::forward_pass::ForwardPass;
use super::transfer::HostArray;

/// Where the sequences lie among the rows of a matrix.
pub enum VarlenBatch {
    /// The length and the number of sequences, for each run of equal length.
    Runs(Vec<(i64, i64)>),
    /// Every sequence as long as the longest.
    Padded {
        /// For each slot, its row. Padding repeats its sequence's last.
        rows: Tensor,
        /// For each row, its slot.
        slots: Tensor,
        /// `[sequence, 1, 1, slot]`: 0, or for padding what softmax turns into 0.
        mask: Tensor,
    },
}

impl VarlenBatch {
    /// The form that suits the device. `runs` is as in [`Runs`](Self::Runs).
    pub fn new(pass: &ForwardPass, runs: &[(i64, i64)]) -> Self {
        match pass.device().is_cuda() {
            true => Self::padded(pass, runs),
            false => Self::Runs(runs.to_vec()),
        }
    }

    /// The padded form, on any device.
    pub fn padded(pass: &ForwardPass, runs: &[(i64, i64)]) -> Self {
        let each = |&(length, count): &(i64, i64)| std::iter::repeat_n(length, count as usize);
        let lengths = Vec::from_iter(runs.iter().flat_map(each));
        let (longest, total) = (
            lengths.iter().fold(1, |a, b| a.max(*b)),
            lengths.iter().sum(),
        );
        let [lengths] = pass.upload([HostArray::shaped(&lengths, &[lengths.len(), 1])]);
        let count_to = |end: i64| Tensor::arange(end, (Kind::Int64, pass.device()));
        let (endpoints, indices) = (lengths.cumsum(0, None), count_to(longest));
        let is_padding = indices.ge_tensor(&lengths);
        let slots = is_padding.logical_not().view([-1]).nonzero_static(total, 0);
        Self::Padded {
            rows: (&endpoints - &lengths + indices)
                .minimum(&(endpoints - 1))
                .view([-1]),
            slots: slots.view([-1]),
            mask: (is_padding.to_kind(pass.kind()) * -1e30).view([-1, 1, 1, longest]),
        }
    }

    /// For each row and head, its sequence's values weighted by the softmax of its query's
    /// products with their keys. A row of `qkv` holds the queries, the keys and then the values.
    pub fn attend(&self, pass: &ForwardPass, qkv: &Tensor, heads: i64, dropout: f64) -> Tensor {
        let (width, kind) = (qkv.size()[1] / 3, qkv.kind());
        let attend_dense = |qkv: &Tensor, length: i64, mask: Option<&Tensor>| {
            let parts = qkv.view([-1, length, 3, heads, width / heads]).unbind(2);
            // On a CPU, small products of ever new shapes are quicker in f32, which compiles no kernels.
            let inner = if qkv.device().is_cuda() {
                kind
            } else {
                Kind::Float
            };
            let [q, k, v] = [0, 1, 2].map(|part| parts[part].transpose(1, 2).to_kind(inner));
            let scores = q.matmul(&k.transpose(2, 3)) / ((width / heads) as f64).sqrt();
            let scores = mask.into_iter().fold(scores, |scores, mask| scores + mask);
            let attention = pass.dropout(scores.softmax(-1, None), dropout);
            let attended = attention.matmul(&v).to_kind(kind).transpose(1, 2);
            attended.reshape([-1, width])
        };
        match self {
            Self::Runs(runs) => {
                let rows = Vec::from_iter(runs.iter().map(|(length, count)| length * count));
                let runs = qkv.split_with_sizes(rows, 0).into_iter().zip(runs);
                let attended = runs.map(|(qkv, (length, _))| attend_dense(&qkv, *length, None));
                Tensor::cat(&Vec::from_iter(attended), 0)
            }
            // Only padding repeats a row, and its gradient is 0, so the order of sums is no matter.
            Self::Padded { rows, slots, mask } => {
                let padded = qkv.index_select(0, rows);
                attend_dense(&padded, mask.size()[3], Some(mask)).index_select(0, slots)
            }
        }
    }
}
