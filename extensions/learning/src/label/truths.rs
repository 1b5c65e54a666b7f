//! The rows whose label column is true, and the labels of samples that follow from them.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use foldhash::HashMap;
use parking_lot::Mutex;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::{NodeId, Snapshot, Version};

use super::{Reach, Task};
use crate::link_model::Link;
use crate::{Error, Result};

/// The true rows of a graph.
#[derive(Debug, Clone, Default)]
pub struct Truths {
    /// In the graph's order.
    all: Vec<(Timestamp, NodeId)>,
    /// The time and the tie of each, in order.
    by_node: HashMap<NodeId, Vec<(Timestamp, u32)>>,
    /// The time and the value of the first row that is neither 0, 1 nor NULL.
    first_invalid: Option<(Timestamp, f64)>,
}

/// The true rows of the graph that was last asked about, so that an insert costs only its own rows.
#[derive(Debug, Default)]
pub struct TruthCache(Mutex<Option<(Version, Arc<Truths>)>>);

impl Truths {
    /// The time and the node of those in `range`.
    pub fn within(&self, range: TimeRange) -> &[(Timestamp, NodeId)] {
        let place = |bound| self.all.partition_point(|(ts, _)| *ts < bound);
        &self.all[place(range.start)..place(range.end)]
    }

    /// Those of the sample's node, up to the sample's own row.
    pub fn up_to(&self, sample: &Link) -> &[(Timestamp, u32)] {
        let (own, place) = (self.of(sample.src), (sample.ts, sample.own_row().tie));
        &own[..own.partition_point(|row| *row <= place)]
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

    fn forget(&mut self, since: Timestamp) {
        self.first_invalid.take_if(|(ts, _)| *ts >= since);
        while let Some((_, node)) = self.all.pop_if(|(ts, _)| *ts >= since) {
            self.by_node.get_mut(&node).and_then(Vec::pop);
        }
    }
}

/// Samples whose label is known, in the graph's order.
pub struct Labelled {
    pub samples: Vec<Link>,
    pub labels: Vec<bool>,
}

impl Labelled {
    pub fn positives(&self) -> usize {
        self.labels.iter().filter(|label| **label).count()
    }

    pub fn negatives(&self) -> usize {
        self.labels.len() - self.positives()
    }
}

impl Task {
    /// The true rows of all of `graph`. A value that is no label is an error only before `end`,
    /// where the caller stops reading.
    pub fn truths(&self, graph: &Snapshot, end: Timestamp) -> Result<Arc<Truths>> {
        let mut held = self.truths.0.lock();
        let (since, mut truths) = match held.take() {
            Some((version, truths)) => (graph.changed_since(version), truths),
            None => (Some(Timestamp::MIN), Arc::default()),
        };
        if let Some(since) = since {
            let (truths, range) = (Arc::make_mut(&mut truths), TimeRange::since(since));
            truths.forget(since);
            let (property, mut rows) = (self.property(graph)?, self.rows(graph, range));
            for piece in graph.scan(range) {
                let values = cast(&piece.property(property)?, &DataType::Float64)?;
                let values = values.as_primitive::<Float64Type>();
                for (value, (edge, row)) in values.iter().zip(&mut rows) {
                    if let Some(value) = value.filter(|value| !is_label(*value)) {
                        truths.first_invalid.get_or_insert((edge.ts, value));
                    } else if let (Some(1.0), Some(row)) = (value, row) {
                        truths.all.push((edge.ts, edge.src));
                        let own = truths.by_node.entry(edge.src).or_default();
                        own.push((edge.ts, row.tie));
                    }
                }
            }
        }
        *held = Some((graph.version(), truths.clone()));
        match truths.first_invalid {
            Some((ts, value)) if ts < end => Err(self.invalid_label(value)),
            _ => Ok(truths),
        }
    }

    /// The samples of `range` whose labels can be told from the rows before its end, up to
    /// which the graph must be complete.
    ///
    /// It is an error unless both labels occur. `part` is what the error calls the range.
    pub fn labelled(&self, graph: &Snapshot, range: TimeRange, part: &str) -> Result<Labelled> {
        let samples = self.links(graph, range)?;
        let labels = self.labels(graph, &samples, range.end)?;
        let known = samples.into_iter().zip(labels);
        let (samples, labels) =
            (known.filter_map(|(sample, label)| Some((sample, label?)))).unzip();
        let labelled = Labelled { samples, labels };
        let (positives, negatives) = (labelled.positives(), labelled.negatives());
        if positives > 0 && negatives > 0 {
            return Ok(labelled);
        }
        let cause = match self.reach {
            Reach::Horizon(span) => format!(", without those of its last {span}"),
            _ => String::new(),
        };
        Err(Error::OneClass(format!(
            "the {part}, {range}, has {positives} positive and {negatives} negative samples of {}{cause}; it needs both, so choose other ranges",
            self.column
        )))
    }

    /// The same for a range to measure a model on. That ends with its last edge, as only a later
    /// edge could show that the graph is complete any further.
    pub fn held_out(&self, graph: &Snapshot, range: TimeRange, part: &str) -> Result<Labelled> {
        let ends = graph.first_and_last(range);
        let end = ends.map_or(range.end, |(_, last)| last.next());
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
            Reach::Own => {
                let rows = each.map(|sample| sample.own_row().edge);
                let values = graph.property(self.property(graph)?, rows)?;
                let values = cast(&values, &DataType::Float64)?;
                let values = values.as_primitive::<Float64Type>();
                if let Some(value) = values.iter().flatten().find(|value| !is_label(*value)) {
                    return Err(self.invalid_label(value));
                }
                values.iter().map(|value| Some(value? == 1.0)).collect()
            }
            Reach::Window(span) => {
                let truths = self.truths(graph, end)?;
                let label = |it: &Link| Some(truths.has_between(it.src, it.ts - span, it.ts));
                each.map(label).collect()
            }
            Reach::Horizon(span) => {
                let truths = self.truths(graph, end)?;
                let label = |it: &Link| truths.has_between(it.src, it.ts, it.ts + span);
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
