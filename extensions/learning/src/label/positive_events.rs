//! The rows whose label column is true, and the labels of samples that follow from them.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use foldhash::HashMap;
use parking_lot::Mutex;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::{NodeId, Snapshot, Version};

use super::{LabelTask, LabelWindow};
use crate::architecture::Link;
use crate::{Error, Result};

/// The true rows of a graph.
#[derive(Debug, Clone, Default)]
pub struct PositiveEvents {
    /// In the graph's order.
    all: Vec<(Timestamp, NodeId)>,
    /// The time and the tie of each, in order.
    by_node: HashMap<NodeId, Vec<(Timestamp, u32)>>,
    /// The time and the value of the first row that is neither 0, 1 nor NULL.
    first_invalid: Option<(Timestamp, f64)>,
}

/// The true rows of the graph that was last asked about, so that an insert costs only its own rows.
#[derive(Debug, Default)]
pub struct PositiveEventCache(Mutex<Option<(Version, Arc<PositiveEvents>)>>);

impl PositiveEvents {
    /// The time and the node of those in `range`.
    pub fn within(&self, range: TimeRange) -> &[(Timestamp, NodeId)] {
        let index = |bound| self.all.partition_point(|(ts, _)| *ts < bound);
        &self.all[index(range.start)..index(range.end)]
    }

    /// Those of the sample's node, up to the sample's own row.
    pub fn up_to(&self, sample: &Link) -> &[(Timestamp, u32)] {
        let (own, index) = (self.of(sample.src), (sample.ts, sample.sample_row().tie));
        &own[..own.partition_point(|row| *row <= index)]
    }

    fn of(&self, node: NodeId) -> &[(Timestamp, u32)] {
        self.by_node.get(&node).map_or(&[], Vec::as_slice)
    }

    /// Whether `node` has one in (`after`, `until`].
    fn has_between(&self, node: NodeId, after: Timestamp, until: Timestamp) -> bool {
        let own = self.of(node);
        let next = own.get(own.partition_point(|(ts, _)| *ts <= after));
        next.is_some_and(|(ts, _)| *ts <= until)
    }

    fn truncate(&mut self, since: Timestamp) {
        self.first_invalid.take_if(|(ts, _)| *ts >= since);
        while let Some((_, node)) = self.all.pop_if(|(ts, _)| *ts >= since) {
            self.by_node.get_mut(&node).and_then(Vec::pop);
        }
    }
}

/// Samples whose label is known, in the graph's order.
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
}

impl LabelTask {
    /// The true rows of all of `graph`. A value that is no label is an error only before `end`,
    /// where the caller stops reading.
    pub fn positive_events(&self, graph: &Snapshot, end: Timestamp) -> Result<Arc<PositiveEvents>> {
        let mut held = self.positive_events.0.lock();
        let (since, mut positive_events) = match held.take() {
            Some((version, positive_events)) => (graph.changed_since(version), positive_events),
            None => (Some(Timestamp::MIN), Arc::default()),
        };
        if let Some(since) = since {
            let (positive_events, range) =
                (Arc::make_mut(&mut positive_events), TimeRange::since(since));
            positive_events.truncate(since);
            let (property, mut rows) = (self.property(graph)?, self.rows(graph, range));
            for chunk in graph.scan(range) {
                let values = cast(&chunk.property(property)?, &DataType::Float64)?;
                let values = values.as_primitive::<Float64Type>();
                for (value, (edge, row)) in values.iter().zip(&mut rows) {
                    if let Some(value) = value.filter(|value| !is_label(*value)) {
                        positive_events
                            .first_invalid
                            .get_or_insert((edge.ts, value));
                    } else if let (Some(1.0), Some(row)) = (value, row) {
                        positive_events.all.push((edge.ts, edge.src));
                        let own = positive_events.by_node.entry(edge.src).or_default();
                        own.push((edge.ts, row.tie));
                    }
                }
            }
        }
        *held = Some((graph.version(), positive_events.clone()));
        match positive_events.first_invalid {
            Some((ts, value)) if ts < end => Err(self.invalid_label(value)),
            _ => Ok(positive_events),
        }
    }

    /// The samples of `range` whose labels can be told from the rows before its end, up to
    /// which the graph must be complete.
    ///
    /// It is an error unless both labels occur. `part` is what the error calls the range.
    pub fn labelled(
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
        let cause = match self.reach {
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
    pub fn held_out_samples(
        &self,
        graph: &Snapshot,
        range: TimeRange,
        part: &str,
    ) -> Result<LabelledSamples> {
        let endpoints = graph.first_and_last(range);
        let end = endpoints.map_or(range.end, |(_, last)| last.next());
        self.labelled(graph, TimeRange::new(range.start, end), part)
    }

    fn labels(
        &self,
        graph: &Snapshot,
        samples: &[Link],
        end: Timestamp,
    ) -> Result<Vec<Option<bool>>> {
        let each = samples.iter();
        Ok(match self.reach {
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
                let positive_events = self.positive_events(graph, end)?;
                let label =
                    |it: &Link| Some(positive_events.has_between(it.src, it.ts - span, it.ts));
                each.map(label).collect()
            }
            LabelWindow::Horizon(span) => {
                let positive_events = self.positive_events(graph, end)?;
                let label = |it: &Link| positive_events.has_between(it.src, it.ts, it.ts + span);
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
