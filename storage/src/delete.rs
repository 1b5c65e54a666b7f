//! Removes edges from a graph, by rebuilding the segments that hold them.
//!
//! Nodes keep their numbers, so the other segments stay as they are. A node that loses its last edge
//! keeps its name, unseen, until the graph is compacted.

use std::sync::Arc;

use arrow::array::{BooleanArray, BooleanBufferBuilder};
use tidegraph_core::Monitor;

use crate::draft::Draft;
use crate::rows::Rows;
use crate::run::Run;
use crate::version::Removal;
use crate::{Error, Result, Snapshot};

/// A run finds its long names by 32-bit offsets.
const MAX_NAME_BYTES: usize = 1 << 31;

/// Edges on their way out of a graph. They go together at [`commit`](Self::commit), or never.
///
/// Other writers wait while it exists, so its [`snapshot`](Self::snapshot) stays the latest.
pub struct Deletion<'a> {
    draft: Draft<'a>,
    marks: Marks,
}

impl<'a> Deletion<'a> {
    pub(crate) fn new(draft: Draft<'a>) -> Self {
        let marks = Marks::new(draft.before.runs());
        Self { draft, marks }
    }

    /// The graph that edges are being removed from.
    pub fn snapshot(&self) -> &Snapshot {
        &self.draft.before
    }

    /// Marks the edges with these [arrival numbers](Snapshot::row_id), in any order and any number
    /// of times.
    pub fn remove(&mut self, arrivals: &[u64]) -> Result<()> {
        self.marks.add(self.draft.before.runs(), arrivals)
    }

    /// Removes the edges durably, and returns their number.
    pub fn commit(mut self, monitor: &Monitor) -> Result<u64> {
        let Some((removed, last)) = self.marks.apply(&mut self.draft, false, monitor)? else {
            return Ok(0);
        };
        self.draft.add(last)?;
        monitor.check()?;
        self.draft.commit()?;
        Ok(removed)
    }
}

/// For each segment that loses rows, those that it keeps.
pub(crate) struct Marks(Vec<Option<BooleanBufferBuilder>>);

impl Marks {
    pub fn new(runs: &[Arc<Run>]) -> Self {
        Self(runs.iter().map(|_| None).collect())
    }

    pub fn add(&mut self, runs: &[Arc<Run>], arrivals: &[u64]) -> Result<()> {
        for &row in arrivals {
            let place = runs.partition_point(|run| run.segment.rows().end <= row);
            let Some(segment) = runs.get(place).map(|run| &run.segment) else {
                return Err(Error::Invalid(format!("the graph has no row {row}")));
            };
            let kept = self.0[place].get_or_insert_with(|| {
                let mut all = BooleanBufferBuilder::new(segment.edges as usize);
                all.append_n(segment.edges as usize, true);
                all
            });
            kept.set_bit((row - segment.first_row) as usize, false);
        }
        Ok(())
    }

    /// Takes the marked rows out of `draft`, if there are any. Gives their number, and the rebuilt
    /// rows that the caller must add as the last. Where more rows will follow, every name is kept.
    pub fn apply(
        self,
        draft: &mut Draft,
        will_append: bool,
        monitor: &Monitor,
    ) -> Result<Option<(u64, Rows)>> {
        let finish = |mut kept: BooleanBufferBuilder| BooleanArray::from(kept.finish());
        let kept = Vec::from_iter(self.0.into_iter().map(|kept| kept.map(finish)));
        let Some(removal) = removal(draft.runs()?, &kept) else {
            return Ok(None);
        };
        let mut runs = Vec::from_iter(std::mem::take(draft.runs()?).into_iter().zip(kept));
        // Only later segments use the names of a segment.
        let is_emptied = |kept: &BooleanArray| kept.true_count() == 0;
        while let Some((_, Some(kept))) = runs.last()
            && is_emptied(kept)
            && !will_append
        {
            runs.pop();
        }
        let (mut pending, total) = (Rows::default(), runs.len() as u64);
        for (done, (run, kept)) in (0..).zip(runs) {
            monitor.check()?;
            let has_only_names = pending.len() == 0 && pending.names.len() > 0;
            if kept.is_none() && !has_only_names {
                draft.add(std::mem::take(&mut pending))?;
                draft.keep(run)?;
                continue;
            }
            monitor.progress("deleting", done, Some(total));
            let mut rows = draft.rows_of(&run.segment)?;
            if let Some(kept) = kept {
                rows.retain(&kept)?;
            }
            if pending.len() > 0 && rows.len() > 0 && !draft.sizes().fit(&pending, &rows) {
                draft.add(std::mem::take(&mut pending))?;
            }
            pending.extend(rows);
            if pending.names.bytes() > MAX_NAME_BYTES {
                let message = "this DELETE leaves too many ids in one segment; \
                               delete fewer rows at a time, with a COMPACT after each";
                return Err(Error::Invalid(message.into()));
            }
        }
        draft.graph.deletions.add(removal);
        Ok(Some((removal.rows, pending)))
    }
}

/// What goes if each segment keeps only `kept`, unless that is nothing.
fn removal(runs: &[Arc<Run>], kept: &[Option<BooleanArray>]) -> Option<Removal> {
    let parts = runs.iter().zip(kept).filter_map(|(run, kept)| {
        let kept = kept.as_ref()?;
        let is_removed = |row: usize| !kept.value(row);
        let first_row = (0..kept.len()).find(|row| is_removed(*row))?;
        let mut arrivals = run.arrival.all().iter();
        let position = arrivals.position(|row| is_removed(*row as usize))?;
        let earliest = run.time(position as u32);
        Some(Removal {
            first_row: run.segment.first_row + first_row as u64,
            rows: kept.false_count() as u64,
            earliest,
        })
    });
    parts.reduce(|first, later| Removal {
        first_row: first.first_row,
        rows: first.rows + later.rows,
        earliest: first.earliest.min(later.earliest),
    })
}
