//! A list for each node, in compressed sparse rows.

use std::ops::{Index, Range};
use std::sync::Mutex;

use rayon::prelude::*;

/// A task of a parallel loop over nodes takes about this many items.
const ITEMS_PER_TASK: usize = 1 << 14;

pub struct Lists<T> {
    /// Where each list starts in `items`, and where the last ends.
    pub offsets: Vec<u32>,
    pub items: Vec<T>,
}

impl<T: Copy + Default + Send + Sync> Lists<T> {
    /// Sorts pairs of a node and an item by counting. Each list keeps the order of its items.
    pub fn new(nodes: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut offsets = vec![0_u32; nodes + 2];
        pairs
            .clone()
            .for_each(|(node, _)| offsets[node as usize + 2] += 1);
        (0..=nodes).for_each(|node| offsets[node + 1] += offsets[node]);
        let mut items = vec![T::default(); offsets[nodes + 1] as usize];
        pairs.for_each(|(node, item)| {
            let next = &mut offsets[node as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        offsets.pop();
        Self { offsets, items }
    }

    pub fn nodes(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn range(&self, node: u32) -> Range<usize> {
        self.offsets[node as usize] as usize..self.offsets[node as usize + 1] as usize
    }

    /// Ranges of nodes with about equal work. They do not depend on the number of threads.
    pub fn tasks(&self) -> Vec<Range<u32>> {
        let (mut tasks, mut start) = (Vec::new(), 0);
        while start < self.nodes() {
            let last_item = self.offsets[start] as usize + ITEMS_PER_TASK;
            let candidates = &self.offsets[start + 1..self.nodes().min(start + ITEMS_PER_TASK)];
            let end = start + 1 + candidates.partition_point(|it| (*it as usize) < last_item);
            tasks.push(std::mem::replace(&mut start, end) as u32..end as u32);
        }
        tasks
    }

    /// What `work` gives for each task, from that task's nodes with their lists.
    pub fn par_map_mut<R: Send>(
        &mut self,
        work: impl Fn(&mut dyn Iterator<Item = (u32, &mut [T])>) -> R + Sync,
    ) -> Vec<R> {
        let (tasks, offsets, mut rest) = (self.tasks(), &self.offsets, &mut self.items[..]);
        let length = |nodes: Range<u32>| {
            (offsets[nodes.end as usize] - offsets[nodes.start as usize]) as usize
        };
        let shares = Vec::from_iter(tasks.into_iter().map(|nodes| {
            let items = rest.split_off_mut(..length(nodes.clone()));
            (nodes, items.expect("the offsets lie in the items"))
        }));
        let run = |(nodes, mut items): (Range<u32>, &mut [T])| {
            work(
                &mut nodes
                    .map_while(|node| Some((node, items.split_off_mut(..length(node..node + 1))?))),
            )
        };
        shares.into_par_iter().map(run).collect()
    }

    /// Shortens each list to the length that `shorten` gives, after changing it as it likes.
    /// Each thread lends it one `scratch`.
    pub fn shortened<S: Send>(
        mut self,
        scratch: impl Fn() -> S,
        shorten: impl Fn(&mut S, &mut [T]) -> usize + Sync,
    ) -> Self {
        let threads = rayon::current_num_threads();
        let scratches = Vec::from_iter((0..threads).map(|_| Mutex::new(scratch())));
        let lengths = self.par_map_mut(|lists| {
            let own = &scratches[rayon::current_thread_index().unwrap_or(0)];
            let mut own = own.lock().expect("no task has panicked");
            Vec::from_iter(lists.map(|(_, list)| shorten(&mut own, list) as u32))
        });
        let mut end = 0;
        for (offset, length) in self
            .offsets
            .iter_mut()
            .zip(lengths.iter().flatten().chain(&[0]))
        {
            let start = std::mem::replace(offset, end);
            (self.items).copy_within(start as usize..(start + length) as usize, end as usize);
            end += length;
        }
        self.items.truncate(end as usize);
        self
    }
}

impl<T: Copy + Default + Send + Sync> Index<u32> for Lists<T> {
    type Output = [T];

    #[inline]
    fn index(&self, node: u32) -> &[T] {
        &self.items[self.range(node)]
    }
}
