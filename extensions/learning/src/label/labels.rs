//! Finds the samples of a range and computes their labels, for each kind of task.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Float64Array, UInt32Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use rayon::prelude::*;
use tidegraph_core::{Span, TimeRange, Timestamp};
use tidegraph_storage::{Edge, Snapshot};

use super::edge_list::EdgeList;
use super::expression::evaluate_on_edges;
use super::labelled::LabelledSamples;
use super::positive_events::PositiveEvents;
use super::schedule::ceiling;
use super::target::{LabelEncoder, MAX_CLASSES, TargetType};
use super::task::{LabelTask, LabelWindow, TaskKind};
use crate::error::{Error, Result};
use crate::link::Link;
use crate::split::Part;

/// How many samples are labelled at once on one thread.
const CHUNK_SIZE: usize = 2048;
/// The most samples of a forecast in its training range, and in its validation range.
const MAX_FORECAST_SAMPLES: [usize; 2] = [1 << 20, 1 << 18];
/// How many of a column's values an error shows.
const MAX_VALUES_SHOWN: usize = 6;

impl LabelTask {
    /// The samples of `range` whose labels can be told from the rows before its end.
    ///
    /// It is an error if the labels leave nothing to learn or to measure.
    pub(crate) fn labelled(
        &self,
        graph: &Snapshot,
        mut range: TimeRange,
        part: Part,
    ) -> Result<LabelledSamples> {
        let samples = match self.kind {
            TaskKind::Edge => {
                // Only a later edge could show that the graph is complete after a range's last.
                let last = graph.first_and_last(range).filter(|_| part != Part::Train);
                range.end = last.map_or(range.end, |(_, last)| last.next());
                self.links(graph, range)?
            }
            TaskKind::Forecast(schedule) => {
                let limit = MAX_FORECAST_SAMPLES.get(part as usize).copied();
                let (cutoffs, whose) = (schedule.cutoffs(graph, range, part)?, self.whose());
                schedule.samples(graph, whose, &cutoffs, limit.unwrap_or(usize::MAX))
            }
            TaskKind::Node(split) => {
                let end = match range.end {
                    Timestamp::MAX => graph.now(),
                    end => end,
                };
                let mut samples = self.nodes_at(graph, ceiling(graph, end))?;
                let part_of = |it: &Link| Some(split.part(self.tables.id(graph, it.src)?));
                samples.retain(|sample| part_of(sample) == Some(part));
                samples
            }
        };
        let mut encoder = LabelEncoder::new(&self.column, self.target.classes());
        let labels = self.labels(graph, &samples, range.end, &mut encoder)?;
        let known = samples.into_iter().zip(labels);
        let (samples, labels) =
            (known.filter_map(|(sample, label)| Some((sample, label?)))).unzip();
        let labelled = LabelledSamples {
            samples,
            labels,
            classes: encoder.classes,
        };
        self.check_labels(&labelled, range, part)?;
        Ok(labelled)
    }

    /// The samples of a forecast or of a node task at one time.
    pub(crate) fn nodes_at(&self, graph: &Snapshot, ts: Timestamp) -> Result<Vec<Link>> {
        if let TaskKind::Forecast(schedule) = self.kind {
            return Ok(schedule.samples(graph, self.whose(), &[ts], usize::MAX));
        }
        let nodes = self.tables.nodes_at(graph, self.side(), ts)?.into_iter();
        Ok(nodes.map(|node| Link::new(node, node, ts)).collect())
    }

    fn whose(&self) -> (super::Each, bool) {
        (self.each, self.is_chat)
    }

    fn check_labels(&self, labelled: &LabelledSamples, range: TimeRange, part: Part) -> Result<()> {
        let (labels, column) = (&labelled.labels, &self.column);
        let is_constant = labels.iter().all(|label| *label == labels[0]);
        let found = match self.target {
            TargetType::Boolean if is_constant => {
                let cause = match (self.kind, self.window) {
                    (TaskKind::Edge, LabelWindow::Horizon(span)) => {
                        format!(", without those of its last {span}")
                    }
                    _ => String::new(),
                };
                let (positives, negatives) = (labelled.positives(), labelled.negatives());
                format!(
                    "{positives} positive and {negatives} negative samples of {column}{cause}; it needs both"
                )
            }
            _ if labels.is_empty() => format!("no sample for which {column} is known"),
            _ if is_constant && part == Part::Train => {
                format!("the same value of {column} in all {} samples", labels.len())
            }
            _ if part == Part::Train && labelled.classes.len() > MAX_CLASSES => {
                return Err(Error::Invalid(format!(
                    "{column} has {} different values, and the limit is {MAX_CLASSES} classes; group the rare ones with CASE",
                    labelled.classes.len()
                )));
            }
            _ => return Ok(()),
        };
        Err(Error::OneClass(match self.kind {
            TaskKind::Node(_) => {
                format!("the nodes of the {part} have {found}, so choose another split or seed")
            }
            _ => format!("the {part}, {range}, has {found}, so choose other ranges"),
        }))
    }

    /// The label of each of `samples`, if the rows before `end` tell it.
    pub(crate) fn labels(
        &self,
        graph: &Snapshot,
        samples: &[Link],
        end: Timestamp,
        encoder: &mut LabelEncoder,
    ) -> Result<Vec<Option<f64>>> {
        let each = samples.iter();
        match (self.kind, self.window) {
            (TaskKind::Edge, LabelWindow::Window(span)) => {
                let events = self.positive_events(graph, end)?;
                let label = |it: &Link| events.has_between(it.src, it.ts - span, it.ts);
                Ok(each.map(|it| Some(label(it).into())).collect())
            }
            (TaskKind::Edge, LabelWindow::Horizon(span)) => {
                let events = self.positive_events(graph, end)?;
                let label = |it: &Link| events.has_between(it.src, it.ts, it.ts + span);
                Ok((each.map(|it| (it.ts + span < end).then(|| label(it).into()))).collect())
            }
            _ => {
                let chunks = samples.par_chunks(CHUNK_SIZE);
                let values: Vec<_> = chunks.map(|it| self.targets(graph, it, end)).collect();
                let mut labels = Vec::with_capacity(samples.len());
                for values in values {
                    encoder.encode(&values?, &mut labels)?;
                }
                Ok(labels)
            }
        }
    }

    /// The value of the target for each of `samples`.
    fn targets(&self, graph: &Snapshot, samples: &[Link], end: Timestamp) -> Result<ArrayRef> {
        let (edges, groups) = match self.kind {
            TaskKind::Edge => {
                let rows = samples.iter().map(|it| graph.edge(it.sample_row().edge));
                (rows.collect(), Vec::new())
            }
            TaskKind::Forecast(it) => self.edges_within(graph, samples, it.horizon),
            TaskKind::Node(_) => {
                let table = self.tables.required(self.side())?;
                let row = |it: &Link| self.tables.row(graph, self.side(), it.src, it.ts);
                let rows = UInt32Array::from_iter(samples.iter().map(row));
                let expression = self.expression()?;
                let columns = expression.columns().iter();
                let columns = columns.map(|name| table.values(name, &rows));
                return expression.evaluate(columns.collect::<Result<_>>()?, samples.len(), &[]);
            }
        };
        if self.alias.is_some() {
            return evaluate_on_edges(self.expression()?, graph, &edges, &groups);
        }
        let values = graph.property(self.property(graph)?, edges.iter().map(|edge| edge.id))?;
        let values = numbers(&values)?;
        if values.iter().flatten().any(|value| !is_label(value)) {
            return Err(self.invalid_label(graph, end)?);
        }
        let has_positive = |group: &Range<usize>| {
            let own = values.slice(group.start, group.len());
            Some(own.iter().any(|value| value == Some(1.0)))
        };
        Ok(match self.kind {
            TaskKind::Edge => Arc::new(values),
            _ => Arc::new(BooleanArray::from_iter(groups.iter().map(has_positive))),
        })
    }

    /// The edges in each sample's horizon, in the graph's order, and where each sample's are.
    fn edges_within(
        &self,
        graph: &Snapshot,
        samples: &[Link],
        horizon: Span,
    ) -> (Vec<Edge>, Vec<Range<usize>>) {
        let (list, mut edges) = (self.own_edges(), Vec::new());
        let groups = Vec::from_iter(samples.iter().map(|sample| {
            let (start, range) = (edges.len(), TimeRange::new(sample.ts, sample.ts + horizon));
            for timeline in list.timelines(graph, sample.src) {
                edges.extend(timeline.edges(range));
            }
            edges[start..].sort_unstable();
            start..edges.len()
        }));
        (edges, groups)
    }

    /// Which edges of a sample's node are its own.
    pub(crate) fn own_edges(&self) -> EdgeList {
        EdgeList::own(self.each, self.is_chat)
    }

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
                let values = numbers(&chunk.property(property)?)?;
                for (value, (edge, row)) in values.iter().zip(&mut rows) {
                    if value.is_some_and(|value| !is_label(value)) {
                        events.first_invalid.get_or_insert(edge.ts);
                    } else if let (Some(1.0), Some(row)) = (value, row) {
                        events.push(edge.src, edge.ts, row.tie);
                    }
                }
            }
            Ok(())
        })?;
        match events.first_invalid {
            Some(ts) if ts < end => Err(self.invalid_label(graph, end)?),
            _ => Ok(events),
        }
    }

    /// The error for a `label` column that holds other values than 0 and 1 before `end`.
    fn invalid_label(&self, graph: &Snapshot, end: Timestamp) -> Result<Error> {
        let (mut found, mut has_more) = (Vec::<f64>::new(), false);
        for chunk in graph.scan(TimeRange::before(end)) {
            for value in numbers(&chunk.property(self.property(graph)?)?)?
                .iter()
                .flatten()
            {
                if found.iter().all(|known| known.total_cmp(&value).is_ne()) {
                    has_more |= found.len() == MAX_VALUES_SHOWN;
                    found.extend((!has_more).then_some(value));
                }
            }
        }
        found.sort_by(f64::total_cmp);
        let found = Vec::from_iter(found.iter().map(f64::to_string)).join(", ");
        let (column, more) = (&self.column, if has_more { " and more" } else { "" });
        let reason = format!(
            "{column} holds {found}{more}, but a label is true, false, 0 or 1; write a condition \
             after PREDICT, in which nullif({column}, x) leaves the rows with x unlabelled"
        );
        Ok(Error::option("label", reason))
    }
}

fn numbers(values: &ArrayRef) -> Result<Float64Array> {
    let values = cast(values, &DataType::Float64)?;
    Ok(values.as_primitive::<Float64Type>().clone())
}

fn is_label(value: f64) -> bool {
    value == 0.0 || value == 1.0
}
