//! Cuts links into pieces for a model that embeds each end on its own.
//!
//! An embedding depends on a node and a time. In time order, the links that share one are
//! neighbours, so a piece computes it once and needs nothing from another piece.

use rayon::prelude::*;
use tch::Device;
use tidegraph_learning::architecture::EpochBatches;
use tidegraph_learning::{Example, ExampleBatch, Link, Result, Target};

use crate::nn::{Workers, steps_ahead};
use crate::train_state::{Step, Steps};

/// Up to this many lanes take pieces of full size.
const FULL_SIZE_WORKERS: usize = 4;

/// A link and its row in the caller's list.
pub type Query = (Link, usize);

/// The `step` of each batch. One core cannot assemble as fast as a GPU computes, so there every
/// core takes a batch.
pub fn assemble<'a>(
    mut batches: EpochBatches<'a>,
    device: Device,
    step: impl Fn(ExampleBatch) -> Result<Step<'a>> + Send + Sync + 'a,
) -> Steps<'a> {
    let windows = std::iter::from_fn(move || {
        let window = Vec::from_iter(batches.by_ref().take(steps_ahead(device)));
        let steps: Vec<_> = window.into_par_iter().map(&step).collect();
        (!steps.is_empty()).then_some(steps)
    });
    Box::new(windows.flatten())
}

/// `examples` in pieces of about `size`, each as its links and their targets.
pub fn split_examples(
    examples: Vec<Example>,
    size: usize,
    device: Device,
) -> Vec<(Vec<Link>, Vec<Target>)> {
    let examples = by_time_and_sender(&examples, |example| example.link);
    let unzip =
        |micro_batch: &[Example]| micro_batch.iter().map(|one| (one.link, one.target)).unzip();
    let micro_batches = cut(&examples, size, Workers::count(device));
    micro_batches.map(unzip).collect()
}

/// `links` in time order.
pub fn queries(links: impl IntoIterator<Item = Link>) -> Vec<Query> {
    let queries = Vec::from_iter(links.into_iter().zip(0..));
    by_time_and_sender(&queries, |(link, _)| *link)
}

/// `items` by time, and within a time by sender.
///
/// The order decides dropout masks and rounding. So senders rank by their first place in `items`,
/// and not by their numbers, which depend on the order in which the graph's edges arrived.
fn by_time_and_sender<T: Copy>(items: &[T], link: impl Fn(&T) -> Link) -> Vec<T> {
    let mut first_places = foldhash::HashMap::default();
    let mut keys = Vec::from_iter(items.iter().map(link).enumerate().map(|(index, link)| {
        let sender = *first_places.entry(link.src).or_insert(index);
        (link.ts, sender, index)
    }));
    keys.sort_unstable();
    keys.iter().map(|(.., index)| items[*index]).collect()
}

/// The length of equal pieces that are no longer than `size` and, unless that would make them tiny,
/// give each of the `workers` the same number.
pub fn balanced_size(total: usize, size: usize, workers: usize) -> usize {
    // Many lanes take shorter pieces, so that memory does not grow with the cores.
    let size = (size * FULL_SIZE_WORKERS)
        .div_ceil(workers.clamp(FULL_SIZE_WORKERS, 8 * FULL_SIZE_WORKERS));
    let count = total.div_ceil(size).max(1).next_multiple_of(workers);
    total.div_ceil(count).max(size.div_ceil(8))
}

/// `items` in pieces of [`balanced_size`].
pub fn cut<T>(items: &[T], size: usize, workers: usize) -> impl Iterator<Item = &[T]> {
    items.chunks(balanced_size(items.len(), size, workers))
}

/// Puts the answers to `queries`, which come piece by piece, back in the caller's order.
pub fn restore_order(queries: &[Query], results: Vec<Result<Vec<f32>>>) -> Result<Vec<f32>> {
    let results = results.into_iter().collect::<Result<Vec<_>>>()?;
    let mut ordered = vec![0.0; results.iter().map(Vec::len).sum()];
    let width = ordered.len() / queries.len().max(1);
    let rows = results
        .iter()
        .flat_map(|micro_batch| micro_batch.chunks(width));
    for (row, (_, index)) in rows.zip(queries) {
        ordered[index * width..][..width].copy_from_slice(row);
    }
    Ok(ordered)
}
