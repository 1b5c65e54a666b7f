//! Searching in a sorted sequence.

/// Exponential search: the first of `0..length` for which `predicate` is false.
pub(crate) fn gallop(length: usize, predicate: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, 1);
    while high <= length && predicate(high - 1) {
        (low, high) = (high, 2 * high);
    }
    let mut high = length.min(high - 1);
    while low < high {
        let middle = low.midpoint(high);
        match predicate(middle) {
            true => low = middle + 1,
            false => high = middle,
        }
    }
    low
}
