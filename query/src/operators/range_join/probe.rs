//! Joins one batch of the probe side, a bounded number of candidate pairs at a time.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{is_not_null, take};
use datafusion::error::Result;

use super::keys::admitted_times;
use super::{BuildSide, JoinColumn, Matches, Projection, RangeJoinPlan};
use crate::operators::{BATCH_ROWS, passing};

const NO_MATCH: u32 = u32::MAX;

pub struct Probe<'a> {
    plan: &'a RangeJoinPlan,
    build: &'a BuildSide,
    batch: RecordBatch,
    /// Each row's candidates that have not been tried.
    ranges: Vec<Range<u32>>,
    /// The rows that have such candidates and need them.
    pending: VecDeque<u32>,
    /// Each row's first match on the build side. It is taken for the last step.
    found: Option<Vec<u32>>,
}

impl<'a> Probe<'a> {
    pub fn new(plan: &'a RangeJoinPlan, build: &'a BuildSide, batch: RecordBatch) -> Result<Self> {
        let mut codes = plan.keys.of_probe_rows(&batch)?;
        if let Some(filter) = &plan.probe_filter {
            let passes = NullBuffer::new(passing(filter, &batch)?);
            codes.nulls = NullBuffer::union(codes.nulls.as_ref(), Some(&passes));
        }
        let ranges = (build.rows).find(&codes, &admitted_times(&plan.bounds, &batch)?);
        let (mut found, mut pending) = (vec![NO_MATCH; ranges.len()], VecDeque::new());
        let with_candidates = (0..).zip(&ranges).filter(|(_, range)| !range.is_empty());
        for (row, range) in with_candidates {
            match (plan.matches, &plan.residual) {
                (Matches::Earliest, None) => found[row as usize] = build.rows.row(range.start),
                (Matches::Latest, None) => found[row as usize] = build.rows.row(range.end - 1),
                _ => pending.push_back(row),
            }
        }
        let found = Some(found);
        Ok(Self {
            plan,
            build,
            batch,
            ranges,
            pending,
            found,
        })
    }

    /// The next rows of the output, which may be none, or `None` at the end.
    pub fn step(&mut self) -> Result<Option<RecordBatch>> {
        if self.pending.is_empty() {
            let found = self.found.take();
            return found.map(|found| self.last_rows(&found)).transpose();
        }
        let (mut probe_rows, mut build_rows) = self.next_candidates();
        if let Some((filter, input)) = &self.plan.residual {
            let passes = passing(filter, &self.gather(input, &probe_rows, &build_rows)?)?;
            let keep = |rows: &UInt32Array| passes.set_indices().map(|it| rows.value(it)).collect();
            let kept: [Vec<u32>; 2] = [keep(&probe_rows), keep(&build_rows)];
            [probe_rows, build_rows] = kept.map(UInt32Array::from);
        }
        let found = self.found.as_mut().expect("no row is pending at the end");
        let pairs = probe_rows.values().iter().zip(build_rows.values());
        if self.plan.matches != Matches::All || self.plan.emits_unmatched {
            (pairs.rev()).for_each(|(probe, build)| found[*probe as usize] = *build);
        }
        if self.plan.matches == Matches::All {
            return (self.gather(&self.plan.output, &probe_rows, &build_rows)).map(Some);
        }
        self.pending.retain(|row| found[*row as usize] == NO_MATCH);
        Ok(Some(RecordBatch::new_empty(
            self.plan.output.schema.clone(),
        )))
    }

    /// Where one match is enough, every pending row gets an equal share of the pairs.
    fn next_candidates(&mut self) -> (UInt32Array, UInt32Array) {
        let matches = self.plan.matches;
        let share = match matches {
            Matches::All => BATCH_ROWS,
            _ => (BATCH_ROWS / self.pending.len()).max(1),
        };
        let mut probe_rows = Vec::with_capacity(BATCH_ROWS);
        let mut build_rows = Vec::with_capacity(BATCH_ROWS);
        while probe_rows.len() < BATCH_ROWS
            && let Some(row) = self.pending.pop_front()
        {
            let range = &mut self.ranges[row as usize];
            let count = range.len().min(share).min(BATCH_ROWS - probe_rows.len());
            let build_row = |position| self.build.rows.row(position);
            if matches == Matches::Latest {
                range.end -= count as u32;
                build_rows.extend((range.end..range.end + count as u32).rev().map(build_row));
            } else {
                build_rows.extend((range.start..range.start + count as u32).map(build_row));
                range.start += count as u32;
            }
            probe_rows.resize(build_rows.len(), row);
            match matches {
                _ if range.start == range.end => {}
                Matches::All => self.pending.push_front(row),
                _ => self.pending.push_back(row),
            }
        }
        (probe_rows.into(), build_rows.into())
    }

    /// The rows that depend on whether a probe row has any match.
    fn last_rows(&self, found: &[u32]) -> Result<RecordBatch> {
        let emits_matched = self.plan.emits_matched && self.plan.matches != Matches::All;
        let is_emitted = |row: &u32| match found[*row as usize] {
            NO_MATCH => self.plan.emits_unmatched,
            _ => emits_matched,
        };
        let probe_rows = Vec::from_iter((0..found.len() as u32).filter(is_emitted));
        let build_rows = Vec::from_iter(probe_rows.iter().map(|row| found[*row as usize]));
        let is_matched =
            BooleanBuffer::collect_bool(build_rows.len(), |it| build_rows[it] != NO_MATCH);
        let build_rows = UInt32Array::new(build_rows.into(), Some(is_matched.into()));
        self.gather(&self.plan.output, &probe_rows.into(), &build_rows)
    }

    fn gather(
        &self,
        projection: &Projection,
        probe_rows: &UInt32Array,
        build_rows: &UInt32Array,
    ) -> Result<RecordBatch> {
        let column = |column: &JoinColumn| -> Result<ArrayRef> {
            Ok(match *column {
                JoinColumn::Probe(index) => take(self.batch.column(index), probe_rows, None)?,
                JoinColumn::Build(index) => match &self.build.columns[index] {
                    none if none.is_empty() => new_null_array(none.data_type(), build_rows.len()),
                    values => take(values, build_rows, None)?,
                },
                JoinColumn::Mark => Arc::new(is_not_null(build_rows)?),
            })
        };
        let columns = projection
            .columns
            .iter()
            .map(column)
            .collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(probe_rows.len()));
        let schema = projection.schema.clone();
        Ok(RecordBatch::try_new_with_options(
            schema, columns, &options,
        )?)
    }
}
