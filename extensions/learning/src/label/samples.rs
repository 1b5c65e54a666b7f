//! Finds the samples of a graph, and the company that each keeps.
//!
//! A node's own rows are its loops in a chat graph, and the edges that it sent in any other.

use arrow::array::{Array, AsArray, Float64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use foldhash::HashMap;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::{
    AdjacencyKey, Edge, EdgeColumns, NodeId, PropertyType, Snapshot, Timeline, chat,
};

use super::task::{LabelTask, kind_column};
use crate::error::{Error, Result};
use crate::link::{Link, SampleRow};

/// A row to classify.
#[derive(Clone)]
pub struct Sample {
    /// From the row's node to its partner: the edge's receiver or, for a message, the viewer whom
    /// it echoes most closely, and failing that the author.
    pub link: Link,
    /// The other end and the weight of each of a message's in-edges, the heaviest first.
    pub neighbors: Vec<(NodeId, f32)>,
}

/// The `features` of a model that names none: the embedding, in a chat graph that has one.
pub fn default_features(graph: &Snapshot, range: TimeRange) -> Result<Vec<String>> {
    let embedding = graph
        .schema()
        .property(chat::EMBEDDING)
        .map(|at| &graph.schema().properties[at]);
    Ok(match embedding.map(|column| (&column.name, column.kind)) {
        Some((name, PropertyType::Vector(_) | PropertyType::HalfVector(_)))
            if graph.is_chat(range)? =>
        {
            vec![name.clone()]
        }
        _ => Vec::new(),
    })
}

/// The `weight` of each row, if the graph has such numbers.
fn weights(graph: &Snapshot, rows: &EdgeColumns) -> Result<Option<Float64Array>> {
    let weights = graph
        .schema()
        .property(chat::WEIGHT)
        .map(|index| rows.property(index));
    match weights.transpose()? {
        Some(weights) if weights.data_type().is_numeric() => {
            let weights = cast(&weights, &DataType::Float64)?;
            Ok(Some(weights.as_primitive::<Float64Type>().clone()))
        }
        _ => Ok(None),
    }
}

impl LabelTask {
    /// The lists that hold the own rows of `node`.
    pub(super) fn timelines<'a>(
        &self,
        graph: &'a Snapshot,
        node: NodeId,
    ) -> impl Iterator<Item = Timeline<'a>> + use<'a> {
        let sent = (!self.is_chat).then_some(AdjacencyKey::Sent(node));
        let lists = sent.into_iter().chain([AdjacencyKey::SelfLoops(node)]);
        lists.map(|list| graph.timeline(list))
    }

    /// The time of the last own row of `node` in `range`.
    pub fn last_row_time(
        &self,
        graph: &Snapshot,
        node: NodeId,
        range: TimeRange,
    ) -> Option<Timestamp> {
        let lists = self.timelines(graph, node);
        lists.filter_map(|list| list.last(range)).max()
    }

    /// Every edge of `range`, with its [`SampleRow`] if it is one of its sender's own.
    pub(super) fn rows<'a>(
        &self,
        graph: &'a Snapshot,
        range: TimeRange,
    ) -> impl Iterator<Item = (Edge, Option<SampleRow>)> + use<'a> {
        let (is_chat, mut latest) = (self.is_chat, HashMap::default());
        graph.edges(range).map(move |edge| {
            if is_chat && edge.src != edge.dst {
                return (edge, None);
            }
            let (ts, next) = latest.entry(edge.src).or_insert((edge.ts, 0));
            let tie = if *ts == edge.ts { *next } else { 0 };
            (*ts, *next) = (edge.ts, tie + 1);
            (edge, Some(SampleRow { edge: edge.id, tie }))
        })
    }

    /// The samples of `range`, in the graph's order.
    pub fn samples(&self, graph: &Snapshot, range: TimeRange) -> Result<Vec<Sample>> {
        let sample = |edge: Edge, row| Sample {
            link: Link {
                row,
                ..Link::new(edge.src, edge.dst, edge.ts)
            },
            neighbors: Vec::new(),
        };
        let mut rows = self.rows(graph, range);
        if !self.is_chat {
            return Ok(rows.map(|(edge, row)| sample(edge, row)).collect());
        }
        let (kind, mut samples) = (kind_column(graph)?, Vec::<Sample>::new());
        // An in-edge belongs to a message of its receiver at its time: the one that it follows or,
        // in rows that were sorted or inserted in another order, the first.
        let (mut latest, mut early) = (
            HashMap::<_, usize>::default(),
            HashMap::<_, Vec<_>>::default(),
        );
        for chunk in graph.scan(range) {
            let (kinds, weights) = (chunk.property(kind)?, weights(graph, &chunk)?);
            let kinds = kinds.as_string::<i32>().iter().enumerate();
            for ((index, kind), (edge, row)) in kinds.zip(&mut rows) {
                let message = (edge.dst, edge.ts);
                if row.is_none() {
                    let neighbor = (edge.src, weight_at(weights.as_ref(), index)?);
                    match latest.get(&message) {
                        Some(at) => samples[*at].add_neighbor(neighbor),
                        None => early.entry(message).or_default().push(neighbor),
                    }
                } else if kind == Some(chat::MESSAGE) {
                    let mut sample = sample(edge, row);
                    let neighbors = early.remove(&message).into_iter().flatten();
                    neighbors.for_each(|neighbor| sample.add_neighbor(neighbor));
                    latest.insert(message, samples.len());
                    samples.push(sample);
                }
            }
        }
        Ok(samples)
    }

    /// The same without their company, which would be most of their memory.
    pub fn links(&self, graph: &Snapshot, range: TimeRange) -> Result<Vec<Link>> {
        const ROW_CHUNK_SIZE: usize = 1 << 16;
        let mut links = Vec::new();
        for batch in graph.batches(range, ROW_CHUNK_SIZE) {
            let samples = self.samples(graph, batch.range)?;
            links.extend(samples.iter().map(|sample| sample.link));
        }
        Ok(links)
    }
}

/// An in-edge without a weight counts in full.
fn weight_at(weights: Option<&Float64Array>, index: usize) -> Result<f32> {
    let known = weights.filter(|weights| weights.is_valid(index));
    let weight = known.map_or(1.0, |weights| weights.value(index) as f32);
    weight.is_finite().then_some(weight).ok_or_else(|| {
        Error::Invalid(
            "weight holds NaN, infinity or a number too large to use; replace such values with NULL"
                .into(),
        )
    })
}

impl Sample {
    fn add_neighbor(&mut self, (node, weight): (NodeId, f32)) {
        let index = (self.neighbors).partition_point(|(_, heavier)| *heavier >= weight);
        self.neighbors.insert(index, (node, weight));
        self.link.dst = self.neighbors[0].0;
    }
}
