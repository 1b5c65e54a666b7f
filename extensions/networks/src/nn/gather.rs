//! Takes and sums the rows of a matrix, with results and gradients that are the same in every run.

use tch::Tensor;

/// On a GPU, `embedding` adds gradients in no fixed order once a table's rows are taken about 30
/// times each. Unused rows keep the mean under this.
const MAX_USES_PER_ROW: i64 = 16;

/// The rows `indices` of the matrix `table`.
///
/// Where a place repeats, `index_select` would make a GPU add its gradients in any order, and a
/// seed would no longer decide the weights.
pub fn gather(table: &Tensor, indices: &Tensor) -> Tensor {
    if !(table.device().is_cuda() && table.requires_grad()) {
        return table.index_select(0, indices);
    }
    let take = |table: &Tensor| Tensor::embedding(table, indices, -1, false, false);
    match indices.numel() as i64 / MAX_USES_PER_ROW - table.size()[0] {
        ..=0 => take(table),
        missing => take(&table.constant_pad_nd([0, 0, 0, missing])),
    }
}

/// The sum of each stretch of consecutive rows. `segment_ids` has the stretch of each row, and
/// `lengths` the rows of each stretch.
pub fn segment_sum(x: &Tensor, segment_ids: &Tensor, lengths: &Tensor) -> Tensor {
    if x.device().is_cuda() {
        return Tensor::segment_reduce(x, "sum", Some(lengths), None, None, 0, true, 0);
    }
    let shape = [lengths.size()[0], x.size()[1]];
    x.new_zeros(shape, (x.kind(), x.device()))
        .index_add(0, segment_ids, x)
}
