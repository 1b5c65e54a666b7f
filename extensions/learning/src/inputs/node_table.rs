//! A table of node attributes, whose rows are looked up by id and time. It knows no graph, so new
//! edges do not outdate it.

use std::hash::BuildHasher;

use arrow::array::{
    Array, ArrayRef, RecordBatch, StringViewArray, TimestampMicrosecondArray, UInt32Array,
};
use arrow::compute::take;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use tidegraph_core::{Timestamp, suggestion};

use crate::error::{Error, Result};

/// The rows of a table of nodes.
pub struct TableRows {
    /// The first column, as text.
    pub ids: StringViewArray,
    /// The column `ts`, if there is one.
    pub times: Option<TimestampMicrosecondArray>,
    /// Every column.
    pub rows: RecordBatch,
}

/// The rows with an index of their ids. An entry is a distinct id, numbered in order of first rows.
pub struct NodeTable {
    pub name: String,
    rows: TableRows,
    /// The first row of each entry.
    first_rows: Vec<u32>,
    entries: HashTable<u32>,
    hasher: RandomState,
    /// With times: the entry, the time and the number of each row, sorted.
    timed: Vec<(u32, Timestamp, u32)>,
    /// With times: where each entry's rows start in `timed`, and where the last one's end.
    starts: Vec<usize>,
}

impl NodeTable {
    pub fn new(name: &str, rows: TableRows) -> Result<Self> {
        let (ids, hasher) = (&rows.ids, RandomState::default());
        let (mut entries, mut first_rows) = (HashTable::with_capacity(ids.len()), Vec::new());
        let (mut times, mut timed) = (rows.times.iter().flatten(), Vec::new());
        for (id, row) in ids.iter().zip(0..) {
            let ts = times.next().unwrap_or(Some(Timestamp::MIN.0));
            let (Some(id), Some(ts)) = (id, ts) else {
                return Err(Error::Invalid(format!(
                    "row {} of {name} has no id or no ts; leave such rows out with a view",
                    row + 1
                )));
            };
            let id_of = |entry: &u32| ids.value(first_rows[*entry as usize] as usize);
            let rehash = |entry: &u32| hasher.hash_one(id_of(entry));
            let slot = entries.entry(hasher.hash_one(id), |it| id_of(it) == id, rehash);
            let entry = *slot.or_insert(first_rows.len() as u32).get();
            if entry as usize == first_rows.len() {
                first_rows.push(row);
            } else if rows.times.is_none() {
                return Err(Error::Invalid(format!(
                    "{name} has {} rows for the id {id}; its first column must be the node's id, and \
                     only a table with a column ts may repeat one",
                    ids.iter().filter(|other| *other == Some(id)).count()
                )));
            }
            timed.extend(rows.times.is_some().then_some((entry, Timestamp(ts), row)));
        }
        timed.sort_unstable();
        let mut starts = vec![0];
        for own in timed.chunk_by(|left, right| left.0 == right.0) {
            starts.push(starts[starts.len() - 1] + own.len());
        }
        Ok(Self {
            name: name.to_owned(),
            rows,
            first_rows,
            entries,
            hasher,
            timed,
            starts,
        })
    }

    pub fn is_timed(&self) -> bool {
        self.rows.times.is_some()
    }

    /// The last time, if the times differ and were given as numbers.
    pub fn last_numeric_time(&self) -> Option<Timestamp> {
        column_named(&self.rows.rows, "ts").filter(|it| it.data_type().is_numeric())?;
        let times = || self.timed.iter().map(|(_, ts, _)| *ts);
        times().max().filter(|last| times().any(|ts| ts < *last))
    }

    /// The number of entries.
    pub fn entries(&self) -> u32 {
        self.first_rows.len() as u32
    }

    pub fn id(&self, entry: u32) -> &str {
        (self.rows.ids).value(self.first_rows[entry as usize] as usize)
    }

    pub fn entry(&self, id: &str) -> Option<u32> {
        let hash = self.hasher.hash_one(id);
        self.entries.find(hash, |it| self.id(*it) == id).copied()
    }

    /// The entry's last row strictly before `ts`.
    pub fn row(&self, entry: u32, ts: Timestamp) -> Option<u32> {
        if !self.is_timed() {
            return Some(entry);
        }
        let own = &self.timed[self.starts[entry as usize]..self.starts[entry as usize + 1]];
        let known = &own[..own.partition_point(|(_, since, _)| *since < ts)];
        known.last().map(|(.., row)| *row)
    }

    /// Every row that holds at some time before `end`.
    pub fn rows_before(&self, end: Timestamp) -> UInt32Array {
        let times = self.rows.times.as_ref();
        let is_known = |row: &u32| times.is_none_or(|it| it.value(*row as usize) < end.0);
        UInt32Array::from_iter_values((0..self.rows.rows.num_rows() as u32).filter(is_known))
    }

    /// The values of a column at `rows`. A missing row gives NULL.
    pub fn values(&self, name: &str, rows: &UInt32Array) -> Result<ArrayRef> {
        let all = &self.rows.rows;
        let column = column_named(all, name).ok_or_else(|| {
            let hint = suggestion(name, all.schema_ref().fields().iter().map(|it| it.name()));
            Error::Invalid(format!("{} has no column {name}{hint}", self.name))
        })?;
        Ok(take(column, rows, None)?)
    }
}

/// The column of `rows` with this name, in any letter case.
pub fn column_named<'a>(rows: &'a RecordBatch, name: &str) -> Option<&'a ArrayRef> {
    rows.column_by_name(name).or_else(|| {
        let (wanted, mut fields) = (name.to_lowercase(), rows.schema_ref().fields().iter());
        Some(rows.column(fields.position(|field| field.name().to_lowercase() == wanted)?))
    })
}

/// The same among rows that are to be scored, where its absence is an error.
pub fn required_column<'a>(rows: &'a RecordBatch, name: &str) -> Result<&'a ArrayRef> {
    let missing = || Error::Invalid(format!("the rows have no column {name}"));
    column_named(rows, name).ok_or_else(missing)
}
