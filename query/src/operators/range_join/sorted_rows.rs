//! The build side of a range join, sorted by key and time.

use std::hint::select_unpredictable;
use std::ops::{Range, RangeInclusive};

use bytemuck::Zeroable;
use datafusion::common::resources_err;
use datafusion::error::Result;
use rayon::prelude::*;

use super::keys::{BuildKeys, KeyCodes};

/// The memory for one row: its entry, its key codes and its share of the buckets.
pub const BYTES_PER_ROW: usize = size_of::<Entry>() + 16;
/// Each thread of the counting sort reads all keys, so more threads than this gain nothing.
const MAX_SORT_THREADS: usize = 8;
const SHORT_RANGE: usize = 3;
const HASHED_ROWS_PER_BUCKET: usize = 4;

#[derive(Debug, Clone, Copy, Zeroable)]
struct Entry {
    minor: u32,
    row: u32,
    time: i64,
}

impl Entry {
    fn sort_key(&self) -> i128 {
        sort_key(self.minor, self.time)
    }
}

fn sort_key(minor: u32, time: i64) -> i128 {
    (i128::from(minor) << 65) + i128::from(time)
}

/// Rows are in buckets by their major code, and there in order of minor code, time and arrival.
#[derive(Debug)]
pub struct SortedRows {
    /// Where each bucket starts in `entries`, and where the last ends.
    offsets: Vec<u32>,
    entries: Vec<Entry>,
    /// The bits of a major code that are its bucket.
    mask: u32,
}

impl SortedRows {
    pub fn new(batches: &[BuildKeys], node_bound: Option<usize>) -> Result<Self> {
        let rows: usize = batches.iter().map(|batch| batch.times.len()).sum();
        if rows > i32::MAX as usize {
            return resources_err!("a join cannot hold {rows} rows of one side");
        }
        let hashed = (rows / HASHED_ROWS_PER_BUCKET).next_power_of_two();
        let (buckets, mask) = node_bound.map_or((hashed, hashed as u32 - 1), |it| (it, u32::MAX));
        let mut offsets = vec![0; buckets + 1];
        for_each_row(batches, mask, 0..buckets, |bucket, _| {
            offsets[bucket + 1] += 1
        });
        for bucket in 0..buckets {
            offsets[bucket + 1] += offsets[bucket];
        }
        let mut entries = bytemuck::zeroed_vec(offsets[buckets] as usize);

        // Each thread fills a range of buckets with about the same number of rows.
        let threads = rayon::current_num_threads().min(MAX_SORT_THREADS);
        let threads = threads.min(rows.div_ceil(1 << 15));
        let (mut shares, mut rest, mut first) = (Vec::new(), &mut entries[..], 0);
        for thread in 1..=threads {
            let target = offsets[buckets] as usize * thread / threads;
            let end = offsets.partition_point(|offset| (*offset as usize) < target);
            let share = rest.split_off_mut(..(offsets[end] - offsets[first]) as usize);
            shares.push((first..end, share.expect("the offsets lie in the entries")));
            first = end;
        }
        (shares.into_par_iter()).for_each(|(range, share)| {
            fill(batches, mask, range.clone(), &offsets[range], share);
        });
        Ok(Self {
            offsets,
            entries,
            mask,
        })
    }

    /// The row of the build side at a position of a range.
    pub fn row(&self, position: u32) -> u32 {
        self.entries[position as usize].row
    }

    /// For each probe row, the positions with its codes and with a time that it admits.
    pub fn find(&self, codes: &KeyCodes, times: &[RangeInclusive<i64>]) -> Vec<Range<u32>> {
        let bucket = |(row, major): (usize, &u32)| {
            let bucket = (major & self.mask) as usize;
            let is_null = codes.nulls.as_ref().is_some_and(|it| it.is_null(row));
            match self.offsets.get(bucket..bucket + 2) {
                Some(ends) if !is_null && !times[row].is_empty() => ends[0]..ends[1],
                _ => 0..0,
            }
        };
        let mut ranges = Vec::from_iter(codes.major.iter().enumerate().map(bucket));
        let minor = |row: usize| codes.minor.as_ref().map_or(0, |minor| minor[row]);
        let needs_search = |is_bounded: fn(&RangeInclusive<i64>) -> bool| {
            codes.minor.is_some() || times.iter().any(|it| !it.is_empty() && is_bounded(it))
        };
        if needs_search(|times| *times.start() > i64::MIN) {
            let starts = self.search(&ranges, |row| sort_key(minor(row), *times[row].start()));
            (ranges.iter_mut().zip(starts)).for_each(|(range, start)| range.start = start);
        }
        if needs_search(|times| *times.end() < i64::MAX) {
            let target = |row: usize| sort_key(minor(row), *times[row].end()) + 1;
            // Most ranges are short, and end in memory that the first search has just read.
            for (row, range) in ranges
                .iter_mut()
                .enumerate()
                .filter(|it| it.1.len() > SHORT_RANGE)
            {
                let near = range.start + SHORT_RANGE as u32;
                let is_short = self.entries[near as usize].sort_key() >= target(row);
                range.end = select_unpredictable(is_short, near, range.end);
            }
            let ends = self.search(&ranges, target);
            (ranges.iter_mut().zip(ends)).for_each(|(range, end)| range.end = end);
        }
        ranges
    }

    /// The first position of each range whose sort key is not below `target`. All the binary
    /// searches take one step in turn, so that their reads from memory overlap.
    fn search(&self, ranges: &[Range<u32>], target: impl Fn(usize) -> i128) -> Vec<u32> {
        let targets = Vec::from_iter((0..ranges.len()).map(target));
        let mut starts = Vec::from_iter(ranges.iter().map(|range| range.start));
        let lengths = ranges.iter().map(|range| range.len() as u32);
        let mut active = Vec::from_iter((0_u32..).zip(lengths).filter(|(_, length)| *length > 0));
        while !active.is_empty() {
            let mut kept = 0;
            for index in 0..active.len() {
                let (row, length) = active[index];
                let (start, half) = (&mut starts[row as usize], length.div_ceil(2));
                let probe = &self.entries[(*start + half - 1) as usize];
                *start += select_unpredictable(probe.sort_key() < targets[row as usize], half, 0);
                active[kept] = (row, length - half);
                kept += usize::from(length > 1);
            }
            active.truncate(kept);
        }
        starts
    }
}

/// Fills `share` with the sorted rows of `buckets`, which start at `offsets`.
fn fill(
    batches: &[BuildKeys],
    mask: u32,
    buckets: Range<usize>,
    offsets: &[u32],
    share: &mut [Entry],
) {
    let mut next = Vec::from_iter(offsets.iter().map(|offset| offset - offsets[0]));
    for_each_row(batches, mask, buckets.clone(), |bucket, entry| {
        let position = &mut next[bucket - buckets.start];
        share[*position as usize] = entry;
        *position += 1;
    });
    let mut start = 0;
    for end in next {
        let bucket = &mut share[std::mem::replace(&mut start, end) as usize..end as usize];
        if !bucket.is_sorted_by_key(Entry::sort_key) {
            bucket.sort_by_key(Entry::sort_key);
        }
    }
}

/// Visits, in order of arrival, the rows that can match and lie in `buckets`.
fn for_each_row(
    batches: &[BuildKeys],
    mask: u32,
    buckets: Range<usize>,
    mut visit: impl FnMut(usize, Entry),
) {
    let (mut first_row, mut chosen) = (0, Vec::new());
    for BuildKeys { codes, times } in batches {
        let bucket = |row: usize| (codes.major[row] & mask) as usize;
        // Rows are chosen without a branch, as a thread's rows are scattered among the others.
        chosen.resize(times.len(), 0);
        let mut count = 0;
        for row in 0..times.len() {
            chosen[count] = row;
            let is_valid = codes.nulls.as_ref().is_none_or(|it| it.is_valid(row));
            count +=
                usize::from(is_valid & (bucket(row).wrapping_sub(buckets.start) < buckets.len()));
        }
        for &row in &chosen[..count] {
            let minor = codes.minor.as_ref().map_or(0, |minor| minor[row]);
            let (time, position) = (times[row], first_row + row as u32);
            visit(
                bucket(row),
                Entry {
                    minor,
                    row: position,
                    time,
                },
            );
        }
        first_row += times.len() as u32;
    }
}
