//! Tables and views that last as long as their session.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::execution::memory_pool::MemoryReservation;

use crate::parse::Query;

pub type Temporaries = BTreeMap<String, Temporary>;

#[derive(Clone)]
pub enum Temporary {
    Table(Arc<MemoryTable>),
    /// A query with its text. It is planned anew at each use, so that it sees the latest rows.
    View(Arc<Query>, Arc<str>),
}

/// The rows of a temporary table.
#[derive(Clone)]
pub struct MemoryTable {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
    /// The table's shares of the memory limit. Each is given back with the last version that has it.
    reservations: Vec<Arc<MemoryReservation>>,
}

impl Temporary {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Table(_) => "temporary table",
            Self::View(..) => "temporary view",
        }
    }

    /// Whether both are clones of one version.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Table(left), Self::Table(right)) => Arc::ptr_eq(left, right),
            (Self::View(left, _), Self::View(right, _)) => Arc::ptr_eq(left, right),
            _ => false,
        }
    }
}

impl MemoryTable {
    pub fn empty(schema: SchemaRef) -> Self {
        Self {
            schema,
            batches: Vec::new(),
            reservations: Vec::new(),
        }
    }

    pub fn len(&self) -> u64 {
        self.batches.iter().map(|it| it.num_rows() as u64).sum()
    }

    /// Adds `batches`, whose memory `reservation` accounts for.
    pub fn extend(&mut self, batches: Vec<RecordBatch>, reservation: MemoryReservation) {
        self.batches.extend(batches);
        match self.reservations.last_mut().and_then(Arc::get_mut) {
            Some(own) => own.grow(reservation.free()),
            None => self.reservations.push(Arc::new(reservation)),
        }
    }
}
