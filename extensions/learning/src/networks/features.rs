//! Edge properties as standardised numbers.

use std::ops::Range;

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tidegraph_core::TimeRange;
use tidegraph_storage::{EdgeId, Snapshot};

use crate::architecture::ModelContext;
use crate::running_stats::RunningStats;
use crate::{Error, Result};

/// The columns that a model reads, with their statistics in the training range.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Features(Vec<Column>);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Column {
    name: String,
    /// The mean and deviation of each of its numbers: one, unless it holds vectors.
    scales: Vec<(f64, f64)>,
}

/// The features of some edges.
pub struct FeatureTable {
    width: usize,
    rows: HashMap<EdgeId, usize>,
    values: Vec<f32>,
}

impl Features {
    /// Measures the columns called `names` over `range`.
    pub fn fit(names: &[String], graph: &Snapshot, range: TimeRange) -> Result<Self> {
        let mut columns: Vec<Column> = Vec::new();
        for name in names {
            let (property, width) = graph.schema().feature(name)?;
            let name = graph.schema().properties[property].name.clone();
            if columns.iter().any(|column| column.name == name) {
                return Err(Error::option("features", format!("{name} is listed twice")));
            }
            let mut stats = vec![RunningStats::default(); width];
            for edges in graph.scan(range) {
                for_each_number(&edges.property(property)?, |_, index, value| {
                    stats[index].add(value);
                })?;
            }
            let scales = Vec::from_iter(stats.iter().map(RunningStats::scale));
            if !scales.iter().all(|scale| (scale.0 + scale.1).is_finite()) {
                return Err(not_finite(&name));
            }
            columns.push(Column { name, scales });
        }
        Ok(Self(columns))
    }

    /// The same over the training range. A label model has measured its features already.
    pub fn of(names: &[String], context: &ModelContext, graph: &Snapshot) -> Result<Self> {
        match &context.label {
            Some(label) => Ok(label.inputs.features.clone()),
            None => Self::fit(names, graph, context.train),
        }
    }

    /// Divides each column by the `factor` for its places in a row.
    pub fn shrink(&mut self, factor: impl Fn(Range<usize>) -> f64) {
        let mut end = 0;
        for Column { scales, .. } in &mut self.0 {
            end += scales.len();
            let factor = factor(end - scales.len()..end);
            scales.iter_mut().for_each(|scale| scale.1 *= factor);
        }
    }

    /// How many columns there are.
    pub fn columns(&self) -> usize {
        self.0.len()
    }

    /// How many numbers an edge has.
    pub fn width(&self) -> usize {
        self.0.iter().map(|column| column.scales.len()).sum()
    }

    /// Refuses a graph that does not have these columns.
    pub fn check(&self, graph: &Snapshot) -> Result<()> {
        (self.0.iter()).try_for_each(|column| column.property(graph).map(drop))
    }

    /// Reads the features of `edges`, each distinct edge once.
    pub fn read(
        &self,
        graph: &Snapshot,
        edges: impl IntoIterator<Item = EdgeId>,
    ) -> Result<FeatureTable> {
        let (width, mut rows, mut distinct) = (self.width(), HashMap::default(), Vec::new());
        if width > 0 {
            for edge in edges {
                rows.entry(edge).or_insert_with(|| {
                    distinct.push(edge);
                    distinct.len() - 1
                });
            }
        }
        // NULL stays 0, which is the mean.
        let mut values = vec![0.0_f32; distinct.len() * width];
        let mut offset = 0;
        for column in &self.0 {
            let array = graph.property(column.property(graph)?, distinct.iter().copied())?;
            let mut is_finite = true;
            for_each_number(&array, |row, index, value| {
                let (mean, deviation) = column.scales[index];
                let standard = ((value - mean) / deviation) as f32;
                is_finite &= standard.is_finite();
                values[row * width + offset + index] = standard;
            })?;
            if !is_finite {
                return Err(not_finite(&column.name));
            }
            offset += column.scales.len();
        }
        Ok(FeatureTable {
            width,
            rows,
            values,
        })
    }
}

impl Column {
    /// The column's place among the graph's properties.
    fn property(&self, graph: &Snapshot) -> Result<usize> {
        let (name, trained) = (&self.name, self.scales.len());
        match graph.schema().feature(name)? {
            (property, width) if width == trained => Ok(property),
            (_, width) => Err(Error::option(
                "features",
                format!(
                    "{name} has {width} numbers an edge in this graph, but the model was trained on {trained}"
                ),
            )),
        }
    }
}

impl FeatureTable {
    /// How many numbers an edge has.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The features of `edge`, which must have been read.
    pub fn row(&self, edge: EdgeId) -> &[f32] {
        match self.width {
            0 => &[],
            width => &self.values[self.rows[&edge] * width..][..width],
        }
    }

    /// A row for each of `edges`, which must have been read; zeros for `None`.
    pub fn gather(&self, edges: &[Option<EdgeId>]) -> Vec<f32> {
        let mut gathered = vec![0.0; edges.len() * self.width];
        for (row, edge) in gathered.chunks_mut(self.width.max(1)).zip(edges) {
            if let Some(edge) = edge {
                row.copy_from_slice(self.row(*edge));
            }
        }
        gathered
    }
}

/// Visits the row, the place in the row, and the value of every number that is not NULL.
fn for_each_number(column: &dyn Array, mut visit: impl FnMut(usize, usize, f64)) -> Result<()> {
    let (numbers, width) = match column.as_fixed_size_list_opt() {
        Some(vectors) => (vectors.values().as_ref(), vectors.value_length() as usize),
        None => (column, 1),
    };
    let numbers = cast(numbers, &DataType::Float64)?;
    let numbers = numbers.as_primitive::<Float64Type>();
    for row in (0..column.len()).filter(|row| column.is_valid(*row)) {
        for index in (0..width).filter(|index| numbers.is_valid(row * width + index)) {
            visit(row, index, numbers.value(row * width + index));
        }
    }
    Ok(())
}

fn not_finite(name: &str) -> Error {
    Error::Invalid(format!(
        "the feature {name} holds NaN, infinity or a number too large to use; replace such values with NULL"
    ))
}
