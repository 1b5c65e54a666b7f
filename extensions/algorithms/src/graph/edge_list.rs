//! A window's edges between its own dense node numbers, read at a cost that follows the window.

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use hashbrown::HashMap;
use serde::Deserialize;
use tidegraph_core::suggestion;
use tidegraph_storage::{NodeId, PropertyType};

use super::Window;
use crate::error::{Error, Result, bad_option};

/// An array for all of the graph's nodes is used if the window has an edge for this many of them.
const MAX_NODES_PER_EDGE: usize = 32;
/// How many edges are located at a time.
const SCAN_EDGES: usize = 1 << 20;

/// What a pair of nodes weighs: 1, the number of its edges, or the sum of a property over them.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Weight(Option<String>);

impl Weight {
    pub const NONE: Self = Self(None);

    pub fn column(&self) -> Option<&str> {
        self.0
            .as_deref()
            .filter(|name| !name.eq_ignore_ascii_case("count"))
    }

    pub fn is_given(&self) -> bool {
        self.0.is_some()
    }

    fn property(&self, window: &Window) -> Result<Option<usize>> {
        let Some(name) = self.column() else {
            return Ok(None);
        };
        let properties = &window.graph.schema().properties;
        let named = |name: &str| properties.iter().position(|it| it.name == name);
        let Some(index) = named(name).or_else(|| named(&name.to_lowercase())) else {
            let hint = suggestion(name, properties.iter().map(|it| &*it.name).chain(["count"]));
            return Err(bad_option(
                "weight",
                format!("the edges have no column {name}{hint}"),
            ));
        };
        match properties[index].kind {
            PropertyType::BigInt | PropertyType::Double => Ok(Some(index)),
            _ => Err(bad_option(
                "weight",
                format!("{name} does not hold numbers"),
            )),
        }
    }
}

/// The edges other than loops, in order of time.
#[derive(Default)]
pub struct EdgeList {
    /// The node of each number. Numbers are given in order of first appearance.
    pub nodes: Vec<NodeId>,
    pub ends: Vec<[u32; 2]>,
    /// Empty unless they were asked for.
    pub times: Vec<i64>,
    /// `None` where parallel edges count once.
    pub weights: Option<Vec<f64>>,
}

impl EdgeList {
    pub fn new(window: &Window, weight: &Weight) -> Result<Self> {
        Self::read(window, weight, false)
    }

    pub fn with_times(window: &Window) -> Result<Self> {
        Self::read(window, &Weight::NONE, true)
    }

    fn read(window: &Window, weight: &Weight, with_times: bool) -> Result<Self> {
        let (graph, property) = (&window.graph, weight.property(window)?);
        let count = graph.count(window.range) as usize;
        if count > i32::MAX as usize {
            let message = format!(
                "an algorithm takes at most {} edges; set since and until",
                i32::MAX
            );
            return Err(Error::Invalid(message));
        }
        let mut numbers = NodeNumbers::new(graph.node_bound() as usize, count);
        let mut list = Self {
            ends: Vec::with_capacity(count),
            ..Self::default()
        };
        let mut weights = Vec::new();
        let parts = graph.batches(window.range, SCAN_EDGES);
        for edges in parts.flat_map(|part| graph.scan(part.range)) {
            window.monitor.check()?;
            let (src, dst) = (edges.src(), edges.dst());
            let pairs = src.values().iter().zip(dst.values());
            let (start, mut end) = (list.ends.len(), list.ends.len());
            list.ends.resize(start + src.len(), [0; 2]);
            // A loop is overwritten by the next edge, as a branch on it would often be mispredicted.
            for (src, dst) in pairs.clone() {
                list.ends[end] = [*src, *dst];
                end += usize::from(src != dst);
            }
            list.ends.truncate(end);
            numbers.replace(list.ends[start..].as_flattened_mut(), &mut list.nodes);
            let kept = (0..)
                .zip(pairs)
                .filter_map(|(row, (src, dst))| (src != dst).then_some(row));
            if with_times {
                let times = edges.ts();
                list.times.extend(kept.clone().map(|row| times.value(row)));
            }
            if let Some(property) = property {
                let values = cast(&edges.property(property)?, &DataType::Float64)?;
                let values = Vec::from_iter(values.as_primitive::<Float64Type>());
                weights.extend(kept.map(|row| values[row].unwrap_or(0.0)));
            }
        }
        if let Some(bad) = weights.iter().find(|it| !(0.0..=1e150).contains(*it)) {
            let reason = format!(
                "an edge weighs {bad}, and weights lie from 0 to 1e150; give a view that changes or leaves out such edges"
            );
            return Err(bad_option("weight", reason));
        }
        list.weights = weight.is_given().then(|| {
            weights.resize(list.ends.len(), 1.0);
            weights
        });
        Ok(list)
    }

    /// Numbers the nodes in the order of their ids, for an algorithm whose result depends on that.
    pub fn sorted_by_id(mut self, window: &Window) -> Self {
        let order = window.order_by_id(&self.nodes);
        let mut numbers = vec![0; order.len()];
        (0..)
            .zip(&order)
            .for_each(|(new, old)| numbers[*old as usize] = new);
        self.nodes = order.iter().map(|old| self.nodes[*old as usize]).collect();
        (self.ends.as_flattened_mut().iter_mut()).for_each(|node| *node = numbers[*node as usize]);
        self
    }
}

/// Each node's number plus one, or 0 if it has none yet.
enum NodeNumbers {
    Dense(Vec<u32>),
    Sparse(HashMap<u32, u32>),
}

impl NodeNumbers {
    fn new(nodes: usize, edges: usize) -> Self {
        match nodes / MAX_NODES_PER_EDGE <= edges {
            true => Self::Dense(vec![0; nodes]),
            false => Self::Sparse(HashMap::with_capacity(edges)),
        }
    }

    /// Replaces each of `nodes` by its number. One that has none yet is added to `numbered`.
    fn replace(&mut self, nodes: &mut [u32], numbered: &mut Vec<NodeId>) {
        let mut number_of = |node: u32, number: &mut u32| {
            if *number == 0 {
                numbered.push(NodeId(node));
                *number = numbered.len() as u32;
            }
            *number - 1
        };
        let nodes = nodes.iter_mut();
        match self {
            Self::Dense(all) => nodes.for_each(|it| *it = number_of(*it, &mut all[*it as usize])),
            Self::Sparse(all) => {
                nodes.for_each(|it| *it = number_of(*it, all.entry(*it).or_default()))
            }
        }
    }
}
