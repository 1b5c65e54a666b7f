//! The rows of SAMPLE NEGATIVE.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{
    ArrayRef, Int64Array, RecordBatch, StringViewArray, TimestampMicrosecondArray, UInt8Array,
};
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use rayon::prelude::*;
use tidegraph_core::{Monitor, Options, TimeRange};
use tidegraph_sampling::{NO_ANCHOR, SampleKind, SamplerOptions, Samples, Sampling, Strategy};
use tidegraph_storage::{Snapshot, TIMESTAMP};

use super::{Batches, Partition, Source, StreamSource, batch_of, counted, par_map_ordered};
use crate::Result;
use crate::memory::Memory;

/// The bytes of one sample while it is drawn, which also bound its size in one output column.
const SAMPLE_BYTES: usize = 25;
const COLUMN_BYTES: usize = 16;
/// Batches of more samples are made one at a time, and count towards the memory limit.
const MAX_SMALL_BATCH: u64 = 100_000;

pub struct SampleSource {
    memory: Arc<Memory>,
    graph: Snapshot,
    sampling: Sampling,
    description: String,
    limit: Option<usize>,
    monitor: Monitor,
    left_out: AtomicU64,
}

impl SampleSource {
    pub fn new(
        graph: Snapshot,
        range: TimeRange,
        mix: &Strategy,
        mut options: Options,
        limit: Option<usize>,
        memory: &Arc<Memory>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let settings: SamplerOptions = options.take()?;
        options.finish()?;
        Ok(Self {
            sampling: Sampling::new(&graph, range, mix, &settings)?,
            graph,
            description: format!("{mix} samples of the edges {range}"),
            limit,
            monitor: monitor.clone(),
            memory: memory.clone(),
            left_out: AtomicU64::new(0),
        })
    }

    fn is_small(&self) -> bool {
        self.sampling.max_batch_samples() <= MAX_SMALL_BATCH
    }

    fn sample_into(&self, batch: usize, samples: &mut Samples) {
        self.sampling.sample_into(batch, samples);
        self.left_out.fetch_add(samples.left_out, Ordering::Relaxed);
    }

    fn column(&self, samples: &Samples, name: &str) -> Result<ArrayRef> {
        let integers = |values: Vec<i64>, nulls| Arc::new(Int64Array::new(values.into(), nulls));
        Ok(match name {
            "batch" => integers(vec![samples.batch.number as i64; samples.len()], None),
            "anchor" => {
                let anchors = &samples.anchor;
                let valid =
                    NullBuffer::from_iter(anchors.iter().map(|anchor| *anchor != NO_ANCHOR));
                integers(bytemuck::cast_slice(anchors).to_vec(), Some(valid))
            }
            "src" => self.graph.names(&samples.src),
            "dst" => self.graph.names(&samples.dst),
            "ts" => Arc::new(TimestampMicrosecondArray::from(
                bytemuck::cast_slice::<_, i64>(&samples.ts).to_vec(),
            )),
            "label" => integers(
                samples
                    .kind
                    .iter()
                    .map(|kind| kind.label().into())
                    .collect(),
                None,
            ),
            _ => kind_names(samples.kind.iter().map(|kind| *kind as u8)),
        })
    }

    fn batch(
        &self,
        schema: &Schema,
        columns: &[usize],
        batch: usize,
        samples: &mut Samples,
    ) -> Result<RecordBatch> {
        self.sample_into(batch, samples);
        batch_of(schema, columns, samples.len(), |column| {
            self.column(samples, schema.field(column).name())
        })
    }

    fn count_kinds(&self) -> Result<Vec<i64>> {
        let count = |samples: &mut Samples, batch| {
            self.monitor.check()?;
            self.sample_into(batch, samples);
            Ok(SampleKind::ALL.map(|kind| samples.count(kind) as i64))
        };
        let per_thread = self.sampling.max_batch_samples() as usize * SAMPLE_BYTES;
        let threads = rayon::current_num_threads().min(self.sampling.batches().len());
        self.memory
            .check("batch of samples", threads * per_thread)?;
        let batches = (0..self.sampling.batches().len()).into_par_iter();
        let counts = batches.map_init(Samples::default, count);
        let add = |left: [i64; SampleKind::ALL.len()], right: [i64; SampleKind::ALL.len()]| {
            Ok::<_, crate::Error>(std::array::from_fn(|kind| left[kind] + right[kind]))
        };
        Ok(counts.try_reduce(Default::default, add)?.to_vec())
    }
}

fn kind_names(codes: impl Iterator<Item = u8>) -> ArrayRef {
    let names = StringViewArray::from_iter_values(SampleKind::ALL.map(SampleKind::name));
    take(&names, &UInt8Array::from_iter_values(codes), None).expect("every kind has a name")
}

impl Source for SampleSource {
    fn schema(&self) -> SchemaRef {
        let ids = self.graph.schema().id_data_type();
        Arc::new(Schema::new(vec![
            Field::new("batch", DataType::Int64, false),
            Field::new("anchor", DataType::Int64, true),
            Field::new("src", ids.clone(), false),
            Field::new("dst", ids, false),
            Field::new("ts", TIMESTAMP, false),
            Field::new("label", DataType::Int64, false),
            Field::new("kind", DataType::Utf8View, false),
        ]))
    }

    fn describe(&self) -> String {
        self.description.clone()
    }

    fn read(self: Arc<Self>, columns: Vec<usize>, partition: Partition) -> Batches {
        let (schema, mut room) = (self.schema(), self.limit.unwrap_or(usize::MAX));
        let numbers = partition.share(self.sampling.batches().len());
        let is_small = self.is_small();
        let reservation = self.memory.reservation("batch of samples");
        let bytes_per_sample = SAMPLE_BYTES + COLUMN_BYTES * columns.len();
        let bytes = self.sampling.max_batch_samples() as usize * bytes_per_sample;
        if let Err(error) = reservation.try_grow(if is_small { 0 } else { bytes }) {
            return Box::new(std::iter::once(Err(error.into())));
        }
        let sample =
            move |samples: &mut Samples, batch| self.batch(&schema, &columns, batch, samples);
        let mut batches = if partition == Partition::WHOLE && is_small {
            par_map_ordered(numbers, sample)
        } else {
            let mut samples = Samples::default();
            Box::new(numbers.map(move |batch| sample(&mut samples, batch)))
        };
        Box::new(std::iter::from_fn(move || {
            let _until_dropped = &reservation;
            let batch = (room > 0).then(|| batches.next())??;
            Some(batch.map(|batch| {
                let kept = room.min(batch.num_rows());
                room -= kept;
                batch.slice(0, kept)
            }))
        }))
    }

    fn splits(&self) -> bool {
        self.limit.is_none()
    }

    fn counted_by(self: Arc<Self>, column: usize) -> Option<StreamSource> {
        let applies = self.limit.is_none() && self.schema().field(column).name() == "kind";
        let source = self.clone();
        let names = |codes: &[u32]| kind_names(codes.iter().map(|code| *code as u8));
        applies.then(|| counted(&*self, column, move || source.count_kinds(), names))
    }
}

impl Drop for SampleSource {
    /// Only on drop is it certain that no partition will be read any further.
    fn drop(&mut self) {
        let left_out = *self.left_out.get_mut();
        if left_out > 0 {
            let notice = format!("{left_out} samples were left out, as no valid choice existed");
            self.monitor.notice(notice);
        }
    }
}
