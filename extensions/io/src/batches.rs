//! Iterators of results that end at their first error.

use arrow::array::RecordBatch;

use crate::Result;

/// Rows, a batch at a time. The first error is the last item.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// The items up to and with the first error. A reader that has failed may fail for ever.
pub fn until_error<T>(
    mut items: impl Iterator<Item = Result<T>>,
) -> impl Iterator<Item = Result<T>> {
    let mut has_failed = false;
    std::iter::from_fn(move || {
        let item = (!has_failed).then(|| items.next())??;
        has_failed = item.is_err();
        Some(item)
    })
}

/// The items of an iterator, or else the error that kept it from being made.
pub fn flatten_result<T>(
    items: Result<impl Iterator<Item = Result<T>>>,
) -> impl Iterator<Item = Result<T>> {
    let (items, error) =
        items.map_or_else(|error| (None, Some(error)), |items| (Some(items), None));
    error
        .map(Err)
        .into_iter()
        .chain(items.into_iter().flatten())
}
