//! Takes and sums the rows of a matrix, with results and gradients that are the same in every run.

use tch::Tensor;

/// On a GPU, `embedding` adds gradients in no fixed order once a table's rows are taken about 30
/// times each. Unused rows keep the mean under this.
const MAX_USES_A_ROW: i64 = 16;

/// The rows `places` of the matrix `table`.
///
/// Where a place repeats, `index_select` would make a GPU add its gradients in any order, and a
/// seed would no longer decide the weights.
pub fn gather(table: &Tensor, places: &Tensor) -> Tensor {
    if !(table.device().is_cuda() && table.requires_grad()) {
        return table.index_select(0, places);
    }
    let take = |table: &Tensor| Tensor::embedding(table, places, -1, false, false);
    match places.numel() as i64 / MAX_USES_A_ROW - table.size()[0] {
        ..=0 => take(table),
        missing => take(&table.constant_pad_nd([0, 0, 0, missing])),
    }
}

/// The sum of each stretch of consecutive rows. `owners` has the stretch of each row, and
/// `lengths` the rows of each stretch.
pub fn sum_stretches(x: &Tensor, owners: &Tensor, lengths: &Tensor) -> Tensor {
    if x.device().is_cuda() {
        return Tensor::segment_reduce(x, "sum", Some(lengths), None, None, 0, true, 0);
    }
    let shape = [lengths.size()[0], x.size()[1]];
    x.new_zeros(shape, (x.kind(), x.device()))
        .index_add(0, owners, x)
}
