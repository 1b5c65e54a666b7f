//! Reads a stored chat graph for the messages that are to continue it.
//!
//! Every look-up is by the times of those messages, so the cost does not depend on the size of the
//! graph.

use arrow::array::{ArrayRef, AsArray, StringViewArray, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Fields, Float64Type};
use half::f16;
use tidegraph_core::TimeRange;
use tidegraph_io::{Error, Result};
use tidegraph_storage::chat::{
    AMOUNT, CHANNEL, CURRENCY, EMBEDDING, KIND, MESSAGE, PAID, SIMILAR, STREAM, TEXT, WEIGHT,
};
use tidegraph_storage::{AdjacencyKey, Edge, PropertyType, Side, Snapshot};

use super::changes::MessageKey;
use crate::chat::messages::{Messages, Position, or_empty, without_nulls};

/// The number of edges at the start of a graph that are searched for a text with its embedding.
const MAX_PROBED_EDGES: usize = 1000;

/// A graph that has what `continue` needs: `kind`, `text`, `stream` and `embedding`.
pub(super) struct StoredChat {
    pub graph: Snapshot,
    pub width: usize,
    /// The columns that `keep` names.
    pub kept: Fields,
}

/// A stored edge to a message.
#[derive(Clone)]
pub(super) struct StoredEdge {
    pub sender: String,
    pub weight: Option<f64>,
    pub row_id: u64,
}

fn continue_error(reason: impl std::fmt::Display) -> Error {
    Error::option("continue", reason)
}

impl StoredChat {
    pub fn new(graph: Snapshot, kept: Fields) -> Result<Self> {
        let properties = &graph.schema().properties;
        let index = |name: &str| {
            let index = properties.iter().position(|property| property.name == name);
            index.ok_or_else(|| {
                continue_error(format!(
                    "the graph has no column {name}; create it AS SELECT * FROM chat_graph(...)"
                ))
            })
        };
        for name in [KIND, TEXT, STREAM] {
            index(name)?;
        }
        let embedding = index(EMBEDDING)?;
        let (PropertyType::HalfVector(width) | PropertyType::Vector(width)) =
            properties[embedding].kind
        else {
            return Err(continue_error("the graph's embedding is not a vector"));
        };
        if graph.schema().bipartite {
            return Err(continue_error(
                "the graph is bipartite, and a chat graph is not",
            ));
        }
        Ok(Self {
            graph,
            width: width as usize,
            kept,
        })
    }

    pub fn check_width(&self, width: usize) -> Result<()> {
        match width == self.width {
            true => Ok(()),
            false => Err(continue_error(format!(
                "the graph's embeddings have {} numbers, and these have {width}; give the encoder \
                 that the graph was made with",
                self.width
            ))),
        }
    }

    pub fn check_resolution(&self, positions: &[Position]) -> Result<()> {
        let schema = self.graph.schema();
        let is_coarsened = |position: &Position| schema.stored_time(position.ts) != position.ts;
        match schema.resolution {
            Some(step) if positions.iter().any(is_coarsened) => Err(continue_error(format!(
                "the graph floors times to {step}, and so has lost its windows; create it with no \
                 resolution, or floor the times of the messages first"
            ))),
            _ => Ok(()),
        }
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.graph.schema().property(name).is_some()
    }

    /// The loops in `range`, in the graph's order.
    pub fn loops(&self, range: TimeRange) -> impl Iterator<Item = Edge> {
        self.graph.edges(range).filter(|edge| edge.src == edge.dst)
    }

    pub fn are_kept(&self, loops: &[Edge]) -> Result<Vec<bool>> {
        let kinds = self.texts(KIND, loops)?;
        Ok(kinds.iter().map(|kind| kind == Some(MESSAGE)).collect())
    }

    /// The similar edges to the messages of one stream, author and time.
    pub fn edges(&self, (stream, author, ts): MessageKey) -> Result<Vec<StoredEdge>> {
        let Some(node) = self.graph.node(Side::Dst, author) else {
            return Ok(Vec::new());
        };
        let received = self.graph.timeline(AdjacencyKey::Received(node));
        let edges = Vec::from_iter(received.edges(TimeRange::at(ts)));
        if edges.is_empty() {
            return Ok(Vec::new());
        }
        let (kinds, streams) = (self.texts(KIND, &edges)?, self.texts(STREAM, &edges)?);
        let weights = self.column(WEIGHT, &edges, &DataType::Float64)?;
        let weights = weights.as_primitive::<Float64Type>();
        let is_link = |at| or_empty(&kinds, at) == SIMILAR && or_empty(&streams, at) == stream;
        let edges = edges
            .iter()
            .zip(weights)
            .enumerate()
            .filter(|(at, _)| is_link(*at));
        let edges = edges.map(|(_, (edge, weight))| StoredEdge {
            sender: self.graph.name(edge.src).to_owned(),
            weight,
            row_id: self.graph.row_id(edge.id),
        });
        Ok(edges.collect())
    }

    /// The text and the vector of an early message, against which an encoder can be checked.
    pub fn probe(&self) -> Result<Option<(String, Vec<f16>)>> {
        let first = self.graph.edges(TimeRange::ALL).take(MAX_PROBED_EDGES);
        for edge in first.filter(|edge| edge.src == edge.dst) {
            let message = self.messages(&[edge], true)?;
            if let (Some(vector), text) = (message.vector(0), message.text.value(0))
                && !text.is_empty()
            {
                return Ok(Some((text.to_owned(), vector.to_vec())));
            }
        }
        Ok(None)
    }

    /// The messages of these loops. What the graph has no column for is NULL.
    pub fn messages(&self, loops: &[Edge], with_embedding: bool) -> Result<Messages> {
        let halves = PropertyType::HalfVector(self.width as u32).data_type();
        let vectors = with_embedding.then(|| self.column(EMBEDDING, loops, &halves));
        let authors = loops.iter().map(|edge| self.graph.name(edge.src));
        let paid = self.column(PAID, loops, &DataType::Boolean)?;
        let amount = self.column(AMOUNT, loops, &DataType::Float64)?;
        let kept = |field: &FieldRef| self.column(field.name(), loops, field.data_type());
        Ok(Messages {
            ts: Vec::from_iter(loops.iter().map(|edge| edge.ts.0)).into(),
            author: StringViewArray::from_iter_values(authors),
            text: without_nulls(self.texts(TEXT, loops)?),
            paid: paid.as_boolean().clone(),
            amount: amount.as_primitive().clone(),
            currency: self.texts(CURRENCY, loops)?,
            stream: self.texts(STREAM, loops)?,
            channel: self.texts(CHANNEL, loops)?,
            embedding: (vectors.transpose()?).map(|it| it.as_fixed_size_list().clone()),
            kept: self.kept.iter().map(kept).collect::<Result<_>>()?,
            written_times: None,
        })
    }

    pub fn texts(&self, name: &str, edges: &[Edge]) -> Result<StringViewArray> {
        let texts = self.column(name, edges, &DataType::Utf8View)?;
        Ok(texts.as_string_view().clone())
    }

    pub fn column(&self, name: &str, edges: &[Edge], kind: &DataType) -> Result<ArrayRef> {
        let Some(index) = self.graph.schema().property(name) else {
            return Ok(new_null_array(kind, edges.len()));
        };
        let ids = edges.iter().map(|edge| edge.id);
        Ok(cast(&self.graph.property(index, ids)?, kind)?)
    }
}
