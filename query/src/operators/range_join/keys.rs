//! The keys and the time bounds of a range join, evaluated for a batch.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::UInt32Type;
use datafusion::common::float_semantics::normalize_floats;
use datafusion::common::hash_utils::{QualityRandomState, create_hashes};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;

use crate::operators::{evaluate, integers};

/// The expressions that must be equal on the two sides.
#[derive(Debug)]
pub struct Keys {
    pub probe: Vec<Arc<dyn PhysicalExpr>>,
    pub build: Vec<Arc<dyn PhysicalExpr>>,
    /// Set if the keys are one or two internal ids, of which the first is below this bound on the
    /// build side. Other keys are hashed, and the residual filter has to compare them.
    pub node_bound: Option<usize>,
}

/// A row's key as two numbers: its node and its second node, or the halves of its hash.
pub struct KeyCodes {
    pub major: ScalarBuffer<u32>,
    pub minor: Option<ScalarBuffer<u32>>,
    /// NULL for a row that matches none.
    pub nulls: Option<NullBuffer>,
}

pub struct BuildKeys {
    pub codes: KeyCodes,
    pub times: ScalarBuffer<i64>,
}

impl Keys {
    pub(super) fn of_probe_rows(&self, batch: &RecordBatch) -> Result<KeyCodes> {
        self.codes(&self.probe, batch)
    }

    pub(super) fn of_build_rows(
        &self,
        time: &Arc<dyn PhysicalExpr>,
        batch: &RecordBatch,
    ) -> Result<BuildKeys> {
        let mut codes = self.codes(&self.build, batch)?;
        let (_, times, nulls) = integers(&evaluate(time, batch)?)?.into_parts();
        codes.nulls = NullBuffer::union(codes.nulls.as_ref(), nulls.as_ref());
        Ok(BuildKeys { codes, times })
    }

    fn codes(&self, keys: &[Arc<dyn PhysicalExpr>], batch: &RecordBatch) -> Result<KeyCodes> {
        let keys = keys.iter().map(|key| evaluate(key, batch));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let nulls = keys.iter().fold(None, |nulls: Option<NullBuffer>, key| {
            NullBuffer::union(nulls.as_ref(), key.logical_nulls().as_ref())
        });
        if self.node_bound.is_some() {
            let mut ids =
                (keys.iter()).map(|key| key.as_primitive::<UInt32Type>().values().clone());
            let (major, minor) = (ids.next().expect("there is a key"), ids.next());
            return Ok(KeyCodes {
                major,
                minor,
                nulls,
            });
        }
        let mut hashes = vec![0; batch.num_rows()];
        create_hashes(
            keys.iter().map(normalize_floats),
            &QualityRandomState::default(),
            &mut hashes,
        )?;
        let half = |shift: u32| hashes.iter().map(|hash| (hash >> shift) as u32).collect();
        let (major, minor) = (half(0), Some(half(32)));
        Ok(KeyCodes {
            major,
            minor,
            nulls,
        })
    }
}

/// An inclusive bound on the build side's time: a constant plus terms of the probe side.
#[derive(Debug)]
pub struct Bound {
    pub is_upper: bool,
    /// Each with its sign, 1 or -1.
    pub terms: Vec<(i8, Arc<dyn PhysicalExpr>)>,
    pub constant: i128,
}

/// The times that each row of `batch` admits. The range is empty where a term is NULL.
pub fn admitted_times(bounds: &[Bound], batch: &RecordBatch) -> Result<Vec<RangeInclusive<i64>>> {
    const EMPTY: RangeInclusive<i64> = RangeInclusive::new(i64::MAX, i64::MIN);
    let mut ranges = vec![i64::MIN..=i64::MAX; batch.num_rows()];
    for bound in bounds {
        let mut sums = vec![bound.constant; ranges.len()];
        for (sign, term) in &bound.terms {
            let (_, values, nulls) = integers(&evaluate(term, batch)?)?.into_parts();
            for (sum, value) in sums.iter_mut().zip(&values) {
                *sum += i128::from(*sign) * i128::from(*value);
            }
            for row in
                (nulls.iter()).flat_map(|nulls| (0..sums.len()).filter(|it| nulls.is_null(*it)))
            {
                ranges[row] = EMPTY;
            }
        }
        for (range, sum) in ranges.iter_mut().zip(sums) {
            let (first, last) = (*range.start(), *range.end());
            *range = match (bound.is_upper, i64::try_from(sum)) {
                (true, Ok(limit)) => first..=last.min(limit),
                (false, Ok(limit)) => first.max(limit)..=last,
                (is_upper, Err(_)) if is_upper == (sum > 0) => continue,
                _ => EMPTY,
            };
        }
    }
    Ok(ranges)
}
