//! The node attributes that a link model reads, as standardised numbers.

use arrow::array::UInt32Array;
use foldhash::HashMap;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};
use tidegraph_core::Timestamp;
use tidegraph_storage::{NodeId, Side, Snapshot};

use super::column::Column;
use super::node_tables::{NodeTables, is_attribute};
use super::scaling::ScaledInput;
use crate::error::{Error, Result};
use crate::link::Link;

/// How many of an attribute's commonest categories get an input each.
const MAX_CATEGORIES: usize = 64;
/// About how many of an attribute's numbers give its means and deviations.
const MAX_MEASURED: usize = 1 << 22;

/// Columns of tables of nodes. It is stored with the model, without the tables' rows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NodeAttributes {
    pub(crate) tables: NodeTables,
    attributes: Vec<Attribute>,
    /// Whether both ends of a link have the same attributes. Only the senders' are listed then.
    is_shared: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Attribute {
    column: (Side, Column),
    /// Each with the place, among the numbers of a value, that it reads.
    inputs: Vec<(usize, ScaledInput)>,
}

/// The attributes of a list of nodes. Nodes that have the same rows of the tables share a row here.
#[derive(Default)]
pub struct AttributeRows {
    /// The row of each node.
    pub indices: Vec<i64>,
    /// The rows, each of [`NodeAttributes::width`] numbers. The first is zero, for nodes without any.
    pub values: Vec<f32>,
}

impl Attribute {
    fn fit(tables: &NodeTables, column: (Side, Column), end: Timestamp) -> Result<Self> {
        let rows = tables.required(column.0)?.rows_before(end);
        let (width, mut random) = (column.1.width(), Xoshiro256PlusPlus::seed_from_u64(0));
        let stride = (rows.len() * width).div_ceil(MAX_MEASURED).max(1);
        let pick = |rows: &[u32]| rows[random.random_range(..rows.len())];
        let rows = UInt32Array::from_iter_values(rows.values().chunks(stride).map(pick));
        let values = tables.encode(&column, &rows)?;
        let about = (column.1.name.as_str(), column.1.categories(), width);
        let inputs = (0..width).flat_map(|place| {
            let own = values.iter().copied().skip(place).step_by(width);
            let inputs = ScaledInput::fit(about, MAX_CATEGORIES, own.filter(|it| !it.is_nan()));
            inputs.into_iter().map(move |input| (place, input))
        });
        let inputs = inputs.collect();
        Ok(Self { column, inputs })
    }

    /// Appends the inputs for the value with this index. NULL gives zeros, which are the means.
    fn write(&self, values: &[f32], index: usize, row: &mut Vec<f32>) {
        let value = &values[index * self.column.1.width()..];
        row.extend(self.inputs.iter().map(|(place, input)| {
            let known = value.get(*place).filter(|number| !number.is_nan());
            known.map_or(0.0, |number| input.scale(*number))
        }));
    }

    /// How many of its categories are told apart, if it has any.
    fn categories(&self) -> Option<usize> {
        Some(self.column.1.categories()?.names.len())
    }
}

impl NodeAttributes {
    /// The attributes among `features`, measured over the rows before `end`.
    pub fn fit(
        tables: &NodeTables,
        graph: &Snapshot,
        features: &[String],
        end: Timestamp,
    ) -> Result<Option<Self>> {
        let (is_shared, mut attributes) = (tables.names.nodes.is_some(), Vec::new());
        for name in features.iter().filter(|name| is_attribute(graph, name)) {
            let columns = tables.fit_column(name, end)?.into_iter();
            for column in columns.take(if is_shared { 1 } else { 2 }) {
                attributes.push(Attribute::fit(tables, column, end)?);
            }
        }
        let fitted = Self {
            tables: tables.clone(),
            attributes,
            is_shared,
        };
        let reason = match fitted.width() {
            _ if tables.names.is_empty() => return Ok(None),
            1.. => return Ok(Some(fitted)),
            _ if fitted.attributes.is_empty() => {
                "names no attribute; list the columns to read from the table of nodes, as table.column"
            }
            _ => {
                "no attribute varies among the rows that hold in the training range; a category needs five rows"
            }
        };
        Err(Error::option("features", reason))
    }

    /// Refuses tables that lack a column, or have it with another type.
    pub(crate) fn check(&self) -> Result<()> {
        if self.is_shared && self.tables.names.nodes.is_none() && !self.tables.names.is_empty() {
            let reason = "the model was trained with one table for both ends; name it with nodes";
            return Err(Error::option("src_nodes", reason));
        }
        self.encode(|_| &[]).map(drop)
    }

    /// The numbers of each attribute at the `rows` of its side's table.
    fn encode<'a>(&self, rows: impl Fn(Side) -> &'a [Option<u32>]) -> Result<Vec<Vec<f32>>> {
        let rows = [Side::Src, Side::Dst].map(|side| UInt32Array::from_iter(rows(side)));
        let encode = |it: &Attribute| self.tables.encode(&it.column, &rows[it.column.0 as usize]);
        self.attributes.iter().map(encode).collect()
    }

    /// How many numbers a node has. With a table for each side, it has the columns of both.
    pub fn width(&self) -> usize {
        self.attributes.iter().map(|it| it.inputs.len()).sum()
    }

    /// The attributes of each of `nodes`, as they stood strictly before its time.
    pub fn read(
        &self,
        graph: &Snapshot,
        nodes: impl IntoIterator<Item = (NodeId, Timestamp)>,
    ) -> Result<AttributeRows> {
        let mut known = HashMap::from_iter([([None; 2], 0)]);
        let mut rows = [vec![None], vec![None]];
        let indices = Vec::from_iter(nodes.into_iter().map(|(node, ts)| {
            let row = |side| self.tables.row(graph, side, node, ts);
            let receiver = (!self.is_shared).then(|| row(Side::Dst));
            let key = [row(Side::Src), receiver.flatten()];
            *known.entry(key).or_insert_with(|| {
                (rows.iter_mut().zip(key)).for_each(|(rows, row)| rows.push(row));
                rows[0].len() as i64 - 1
            })
        }));
        let encoded = self.encode(|side| &rows[side as usize])?;
        let mut values = Vec::with_capacity(known.len() * self.width());
        for index in 0..known.len() {
            for (attribute, numbers) in self.attributes.iter().zip(&encoded) {
                attribute.write(numbers, index, &mut values);
            }
        }
        Ok(AttributeRows { indices, values })
    }

    /// How many numbers [`read_pairs`](Self::read_pairs) gives for a link.
    pub fn pair_width(&self) -> usize {
        let categories = self.attributes.iter().filter_map(Attribute::categories);
        self.width() + usize::from(self.is_shared) * (self.width() + categories.count())
    }

    /// For each of `links`: its sender's and its receiver's attributes, strictly before its time.
    /// Where both have the same columns, it also says of each category whether theirs is the same.
    pub fn read_pairs(
        &self,
        graph: &Snapshot,
        links: impl Iterator<Item = Link>,
    ) -> Result<Vec<f32>> {
        let (senders, receivers): (Vec<_>, Vec<_>) = Iterator::collect(links.map(|link| {
            let row = |side, node| self.tables.row(graph, side, node, link.ts);
            (row(Side::Src, link.src), row(Side::Dst, link.dst))
        }));
        let own = self.encode(|side| [&senders[..], &receivers][side as usize])?;
        let others = self.is_shared.then(|| self.encode(|_| &receivers));
        let others = others.transpose()?;
        let mut rows = Vec::with_capacity(senders.len() * self.pair_width());
        for link in 0..senders.len() {
            for (index, attribute) in self.attributes.iter().enumerate() {
                attribute.write(&own[index], link, &mut rows);
                let Some(others) = &others else { continue };
                attribute.write(&others[index], link, &mut rows);
                if let Some(count) = attribute.categories() {
                    let code = own[index][link];
                    rows.push(f32::from(
                        code == others[index][link] && code < count as f32,
                    ));
                }
            }
        }
        Ok(rows)
    }
}
