//! The labels of samples.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::Snapshot;

use super::positive_events::PositiveEvents;
use super::task::{LabelTask, LabelWindow};
use crate::error::{Error, Result};
use crate::link::Link;

/// Samples whose label is known, in the graph's order.
#[derive(Clone)]
pub struct LabelledSamples {
    pub samples: Vec<Link>,
    pub labels: Vec<bool>,
}

impl LabelledSamples {
    pub fn positives(&self) -> usize {
        self.labels.iter().filter(|label| **label).count()
    }

    pub fn negatives(&self) -> usize {
        self.labels.len() - self.positives()
    }

    /// How many negatives are kept at `ratio` for each positive. A ratio of 0 keeps all.
    pub fn kept_negatives(&self, ratio: f64) -> usize {
        match ratio {
            0.0 => self.negatives(),
            _ => ((self.positives() as f64 * ratio).round() as usize).clamp(1, self.negatives()),
        }
    }

    /// Which samples are kept: every positive, and this many random `negatives`.
    pub fn undersample_mask(&self, negatives: usize, seed: u64) -> Vec<bool> {
        let mut kept = self.labels.clone();
        let candidates = Vec::from_iter((0..kept.len()).filter(|index| !kept[*index]));
        // The first weights and the order of batches come from the start of the same stream.
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        random.long_jump();
        for index in candidates.sample(&mut random, negatives) {
            kept[*index] = true;
        }
        kept
    }

    /// Keeps every positive, and `ratio` random negatives for each. A ratio of 0 keeps all.
    pub fn undersample(&mut self, ratio: f64, seed: u64) {
        let mask = self.undersample_mask(self.kept_negatives(ratio), seed);
        let kept = (0..mask.len()).filter(|index| mask[*index]);
        (self.samples, self.labels) = kept.map(|at| (self.samples[at], self.labels[at])).unzip();
    }

    /// The indices of each batch of `size` samples, extended to the end of its last timestamp.
    pub fn batches(&self, size: usize) -> Vec<Range<usize>> {
        let (mut batches, mut start) = (Vec::new(), 0);
        while let Some(rest) = Some(&self.samples[start..]).filter(|rest| !rest.is_empty()) {
            let last = rest[size.min(rest.len()) - 1].ts;
            let end = start + rest.partition_point(|sample| sample.ts <= last);
            batches.push(std::mem::replace(&mut start, end)..end);
        }
        batches
    }
}

impl LabelTask {
    /// The positive rows of all of `graph`. A value that is not a valid label is an error only
    /// before `end`, where the caller stops reading.
    pub(crate) fn positive_events(
        &self,
        graph: &Snapshot,
        end: Timestamp,
    ) -> Result<Arc<PositiveEvents>> {
        let events = self.positive_events.update(graph, |events, range| {
            let (property, mut rows) = (self.property(graph)?, self.rows(graph, range));
            for chunk in graph.scan(range) {
                let values = cast(&chunk.property(property)?, &DataType::Float64)?;
                let values = values.as_primitive::<Float64Type>();
                for (value, (edge, row)) in values.iter().zip(&mut rows) {
                    if let Some(value) = value.filter(|value| !is_label(*value)) {
                        events.first_invalid.get_or_insert((edge.ts, value));
                    } else if let (Some(1.0), Some(row)) = (value, row) {
                        events.push(edge.src, edge.ts, row.tie);
                    }
                }
            }
            Ok(())
        })?;
        match events.first_invalid {
            Some((ts, value)) if ts < end => Err(self.invalid_label(value)),
            _ => Ok(events),
        }
    }

    /// The samples of `range` whose labels can be told from the rows before its end, up to
    /// which the graph must be complete.
    ///
    /// It is an error unless both labels occur. `part` is what the error calls the range.
    pub(crate) fn labelled(
        &self,
        graph: &Snapshot,
        range: TimeRange,
        part: &str,
    ) -> Result<LabelledSamples> {
        let samples = self.links(graph, range)?;
        let labels = self.labels(graph, &samples, range.end)?;
        let known = samples.into_iter().zip(labels);
        let (samples, labels) =
            (known.filter_map(|(sample, label)| Some((sample, label?)))).unzip();
        let labelled = LabelledSamples { samples, labels };
        let (positives, negatives) = (labelled.positives(), labelled.negatives());
        if positives > 0 && negatives > 0 {
            return Ok(labelled);
        }
        let cause = match self.window {
            LabelWindow::Horizon(span) => format!(", without those of its last {span}"),
            _ => String::new(),
        };
        Err(Error::OneClass(format!(
            "the {part}, {range}, has {positives} positive and {negatives} negative samples of {}{cause}; it needs both, so choose other ranges",
            self.column
        )))
    }

    /// The same for a range to measure a model on. That ends with its last edge, as only a later
    /// edge could show that the graph is complete any further.
    pub(crate) fn held_out_samples(
        &self,
        graph: &Snapshot,
        range: TimeRange,
        part: &str,
    ) -> Result<LabelledSamples> {
        let end = (graph.first_and_last(range)).map_or(range.end, |(_, last)| last.next());
        self.labelled(graph, TimeRange::new(range.start, end), part)
    }

    fn labels(
        &self,
        graph: &Snapshot,
        samples: &[Link],
        end: Timestamp,
    ) -> Result<Vec<Option<bool>>> {
        let each = samples.iter();
        Ok(match self.window {
            LabelWindow::Own => {
                let rows = each.map(|sample| sample.sample_row().edge);
                let values = graph.property(self.property(graph)?, rows)?;
                let values = cast(&values, &DataType::Float64)?;
                let values = values.as_primitive::<Float64Type>();
                if let Some(value) = values.iter().flatten().find(|value| !is_label(*value)) {
                    return Err(self.invalid_label(value));
                }
                values.iter().map(|value| Some(value? == 1.0)).collect()
            }
            LabelWindow::Window(span) => {
                let events = self.positive_events(graph, end)?;
                let label = |it: &Link| Some(events.has_between(it.src, it.ts - span, it.ts));
                each.map(label).collect()
            }
            LabelWindow::Horizon(span) => {
                let events = self.positive_events(graph, end)?;
                let label = |it: &Link| events.has_between(it.src, it.ts, it.ts + span);
                each.map(|it| (it.ts + span < end).then(|| label(it)))
                    .collect()
            }
        })
    }

    fn invalid_label(&self, value: f64) -> Error {
        Error::option(
            "label",
            format!(
                "{0} holds {value}, but a label is true, false, 0 or 1; make a column such as {0} > 0",
                self.column
            ),
        )
    }
}

fn is_label(value: f64) -> bool {
    value == 0.0 || value == 1.0
}
