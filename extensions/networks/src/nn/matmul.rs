//! Matrix products, through the back end that is fastest for their shape.
//!
//! On a CPU libtorch sends bf16 products to oneDNN and f32 ones to MKL, which on AMD processors has
//! half of oneDNN's speed. oneDNN compiles a kernel for each shape that it meets, so row counts are
//! rounded up to a few sizes.

use tch::{Kind, Tensor};

/// Below this many multiplications, handing f32 tensors to oneDNN costs more than it saves.
const MIN_ONEDNN_MULTIPLICATIONS: i64 = 6_000_000;

/// The next row count for which a kernel is kept: a multiple of 8, at most a quarter above `rows` from
/// 32 on, and an eighth from 512 on. A caller that pads its rows to this spares every product a copy.
pub fn round_rows(rows: usize) -> usize {
    let size = rows.next_power_of_two();
    rows.next_multiple_of((size / 16).max((size / 8).clamp(8, 64)))
}

/// `x · weightᵀ + bias` over the last axis of `x`. Its rows are the axis before that.
pub(crate) fn matmul(x: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Tensor {
    let is_f32 = x.kind() == Kind::Float;
    let is_small = x.numel() as i64 * weight.size()[0] < MIN_ONEDNN_MULTIPLICATIONS;
    if x.device().is_cuda() || (is_f32 && (is_small || !tch::utils::has_mkldnn())) {
        return x.linear(weight, bias);
    }
    let multiply = |x: &Tensor| match is_f32 {
        true => (x.to_mkldnn().mkldnn_linear(&weight.contiguous(), bias)).to_dense(None, false),
        false => x.linear(weight, bias),
    };
    let rows = x.size().into_iter().nth_back(1).unwrap_or(0);
    match round_rows(rows as usize) as i64 - rows {
        0 => multiply(x),
        extra => multiply(&x.constant_pad_nd([0, 0, 0, extra])).narrow(-2, 0, rows),
    }
}
