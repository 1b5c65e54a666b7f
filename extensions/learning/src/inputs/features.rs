//! Edge properties as rows of f32, either as stored or standardised.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tidegraph_core::TimeRange;
use tidegraph_storage::{EdgeId, PropertyType, Snapshot};

use super::column::Categories;
use super::node_table::required_column;
use super::sampled_edges;
use super::scaling::{MAX_DEVIATIONS, MIN_DEVIATION};
use crate::error::{Error, Result};
use crate::link::Link;
use crate::nn::vectorised;
use crate::running_stats::RunningStats;

/// About how many numbers are gathered at a time, so that the intermediate copies stay in cache.
const GATHER_CHUNK_SIZE: usize = 1 << 15;

/// How many of a text column's commonest values get a number each. The rest share one.
const MAX_CATEGORIES: usize = 16;

/// The property columns that a model reads, side by side.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Features(Vec<FeatureColumn>);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct FeatureColumn {
    name: String,
    /// The mean and standard deviation of each of its numbers. Only a vector or text has more than one.
    scales: Vec<(f64, f64)>,
    /// The largest size of a standardised value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    limit: Option<f32>,
    /// For text: the values that are told apart. A number is 1 where the text has its code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    categories: Option<Categories>,
}

/// The features of a set of edges, by edge.
pub struct FeatureTable {
    width: usize,
    rows: HashMap<EdgeId, usize>,
    values: Vec<f32>,
}

impl Features {
    /// The columns `names`, with their values as stored. Each is a number, a boolean or a vector.
    pub fn raw(names: &[String], graph: &Snapshot) -> Result<Self> {
        let columns = names.iter().map(|name| FeatureColumn::raw(name, graph));
        columns.collect::<Result<_>>().map(Self)
    }

    /// The columns `names`, standardised by their mean and standard deviation over `range`. Text is
    /// a category.
    pub fn fit(names: &[String], graph: &Snapshot, range: TimeRange) -> Result<Self> {
        let fit = |name: &String| {
            let mut column = match text_property(graph, name) {
                Some(property) => FeatureColumn::of_text(property, graph, range)?,
                None => FeatureColumn::raw(name, graph)?,
            };
            column.fit(graph, range).map(|()| column)
        };
        names.iter().map(fit).collect::<Result<_>>().map(Self)
    }

    /// The same, with values clamped to [`MAX_DEVIATIONS`].
    pub(crate) fn bounded(mut self) -> Self {
        (self.0.iter_mut()).for_each(|column| column.limit = Some(MAX_DEVIATIONS));
        self
    }

    /// Divides each column by the `factor` for its positions in a row.
    pub(crate) fn shrink(&mut self, factor: impl Fn(Range<usize>) -> f64) {
        let mut end = 0;
        for FeatureColumn { scales, .. } in &mut self.0 {
            end += scales.len();
            let factor = factor(end - scales.len()..end);
            scales.iter_mut().for_each(|scale| scale.1 *= factor);
        }
    }

    /// The same columns, with their values as stored.
    pub(crate) fn unscaled(&self) -> Self {
        let mut raw = self.clone();
        for column in &mut raw.0 {
            column.scales.fill((0.0, 1.0));
            column.limit = None;
        }
        raw
    }

    /// Each column's name, and how many numbers it has.
    pub(crate) fn widths(&self) -> impl Iterator<Item = (&str, usize)> {
        (self.0.iter()).map(|column| (column.name.as_str(), column.scales.len()))
    }

    /// A row for each of `samples`, from `rows` if they are not stored.
    pub(crate) fn of_samples(
        &self,
        graph: &Snapshot,
        (samples, rows): (&[Link], Option<&RecordBatch>),
    ) -> Result<Vec<f32>> {
        let Some(rows) = rows else {
            return self.rows(
                graph,
                &Vec::from_iter(samples.iter().map(|it| it.sample_row().edge)),
            );
        };
        let (width, mut offset) = (self.width(), 0);
        let mut values = vec![0.0; samples.len() * width];
        for column in &self.0 {
            let array = column.among(rows)?;
            column.write(
                array,
                values.chunks_mut(width).map(|row| &mut row[offset..]),
            )?;
            offset += column.scales.len();
        }
        Ok(values)
    }

    pub(crate) fn columns(&self) -> usize {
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

    /// A row for each of `edges`. NULL gives 0, which in a standardised column is the mean.
    pub fn rows(&self, graph: &Snapshot, edges: &[EdgeId]) -> Result<Vec<f32>> {
        let width = self.width();
        let mut values = vec![0.0; edges.len() * width];
        let chunk_size = GATHER_CHUNK_SIZE.div_ceil(width.max(1));
        let chunks = values.chunks_mut(chunk_size * width.max(1));
        for (rows, edges) in chunks.zip(edges.chunks(chunk_size)) {
            let mut offset = 0;
            for column in &self.0 {
                let array = graph.property(column.property(graph)?, edges.iter().copied())?;
                column.write(&array, rows[offset..].chunks_mut(width))?;
                offset += column.scales.len();
            }
        }
        Ok(values)
    }

    /// Reads the features of `edges`, each distinct edge once.
    pub fn read(
        &self,
        graph: &Snapshot,
        edges: impl IntoIterator<Item = EdgeId>,
    ) -> Result<FeatureTable> {
        let (width, mut rows, mut distinct) = (self.width(), HashMap::default(), Vec::new());
        for edge in edges.into_iter().take_while(|_| width > 0) {
            rows.entry(edge).or_insert_with(|| {
                distinct.push(edge);
                distinct.len() - 1
            });
        }
        Ok(FeatureTable {
            width,
            rows,
            values: self.rows(graph, &distinct)?,
        })
    }
}

fn text_property(graph: &Snapshot, name: &str) -> Option<usize> {
    let is_text = |index: &usize| graph.schema().properties[*index].kind == PropertyType::Text;
    graph.schema().property(name).filter(is_text)
}

impl FeatureColumn {
    fn raw(name: &str, graph: &Snapshot) -> Result<Self> {
        let (property, width) = graph.schema().feature(name)?;
        Ok(Self {
            name: graph.schema().properties[property].name.clone(),
            scales: vec![(0.0, 1.0); width],
            limit: None,
            categories: None,
        })
    }

    fn of_text(property: usize, graph: &Snapshot, range: TimeRange) -> Result<Self> {
        let edges = sampled_edges(graph, range).into_iter().map(|edge| edge.id);
        let mut names = Categories::fit(&graph.property(property, edges)?)?.names;
        names.truncate(MAX_CATEGORIES);
        Ok(Self {
            name: graph.schema().properties[property].name.clone(),
            scales: vec![(0.0, 1.0); names.len() + 1],
            limit: None,
            categories: Some(names.into()),
        })
    }

    /// The column's index among the graph's properties.
    fn property(&self, graph: &Snapshot) -> Result<usize> {
        let (name, trained) = (&self.name, self.scales.len());
        if self.categories.is_some() {
            let reason = || format!("the model reads the text {name}, which this graph lacks");
            return text_property(graph, name).ok_or_else(|| Error::option("features", reason()));
        }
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

    /// The column among `rows`, which must have its type.
    fn among<'a>(&self, rows: &'a RecordBatch) -> Result<&'a ArrayRef> {
        let (name, width) = (&self.name, self.scales.len());
        let array = required_column(rows, name)?;
        let fits = match array.data_type() {
            DataType::FixedSizeList(_, found) => *found as usize == width,
            DataType::Boolean | DataType::Null => width == 1,
            other => other.is_numeric() && width == 1,
        };
        fits.then_some(array).ok_or_else(|| {
            Error::Invalid(format!(
                "{name} has the type {} here, but the model was trained on {width} numbers a row",
                array.data_type()
            ))
        })
    }

    fn fit(&mut self, graph: &Snapshot, range: TimeRange) -> Result<()> {
        let (property, width) = (self.property(graph)?, self.scales.len());
        let mut stats = vec![RunningStats::default(); width];
        for chunk in graph.scan(range) {
            let array = chunk.property(property)?;
            let numbers = self.numbers(&array)?;
            for row in (0..array.len()).filter(|row| array.is_valid(*row)) {
                let own = stats.iter_mut().zip(row * width..);
                for (stats, index) in own.filter(|(_, index)| numbers.is_valid(*index)) {
                    stats.add(numbers.value(index));
                }
            }
        }
        self.scales = stats.iter().map(RunningStats::mean_and_deviation).collect();
        if self.categories.is_some() {
            (self.scales.iter_mut()).for_each(|scale| scale.1 = scale.1.max(MIN_DEVIATION));
        }
        self.check_finite(self.scales.iter().all(|it| (it.0 + it.1).is_finite()))
    }

    /// The numbers of `column`, row after row.
    fn numbers(&self, column: &dyn Array) -> Result<Float64Array> {
        if let Some(categories) = &self.categories {
            let flags = |code| (0..self.scales.len()).map(move |it| f64::from(code == Some(it)));
            let codes = categories.encode(column)?.into_iter();
            return Ok(Vec::from_iter(codes.flat_map(flags)).into());
        }
        let numbers = (column.as_fixed_size_list_opt()).map_or(column, |vectors| vectors.values());
        Ok(cast(numbers, &DataType::Float64)?.as_primitive().clone())
    }

    /// Writes the scaled values of `array` to the start of each of `rows`, which hold zeros.
    fn write<'a>(
        &self,
        array: &dyn Array,
        rows: impl Iterator<Item = &'a mut [f32]>,
    ) -> Result<()> {
        let (numbers, width) = (self.numbers(array)?, self.scales.len());
        let (nulls, mut is_finite) = (numbers.nulls(), true);
        let rows = rows.zip(numbers.values().chunks(width)).enumerate();
        vectorised(
            #[inline(always)]
            || {
                for (index, (row, values)) in rows.filter(|(index, _)| array.is_valid(*index)) {
                    let row = &mut row[..width];
                    for ((slot, value), scale) in row.iter_mut().zip(values).zip(&self.scales) {
                        *slot = ((value - scale.0) / scale.1) as f32;
                    }
                    if let Some(nulls) = nulls {
                        let slots = row.iter_mut().zip(index * width..);
                        slots.for_each(|(it, at)| *it = if nulls.is_null(at) { 0.0 } else { *it });
                    }
                    is_finite &= row.iter().fold(true, |all, value| all & value.is_finite());
                    if let Some(limit) = self.limit {
                        row.iter_mut()
                            .for_each(|it| *it = it.min(limit).max(-limit));
                    }
                }
            },
        );
        self.check_finite(is_finite)
    }

    fn check_finite(&self, is_finite: bool) -> Result<()> {
        is_finite.then_some(()).ok_or_else(|| {
            Error::Invalid(format!(
                "the feature {} holds NaN, infinity or a number too large to use; replace such values with NULL",
                self.name
            ))
        })
    }
}

impl FeatureTable {
    /// How many numbers an edge has.
    pub fn width(&self) -> usize {
        self.width
    }

    /// A row for each of `edges`, which must have been read. `None` gives zeros.
    pub fn gather(&self, edges: &[Option<EdgeId>]) -> Vec<f32> {
        let mut gathered = vec![0.0; edges.len() * self.width];
        for (row, edge) in gathered.chunks_mut(self.width.max(1)).zip(edges) {
            if let Some(edge) = edge {
                row.copy_from_slice(&self.values[self.rows[edge] * self.width..][..self.width]);
            }
        }
        gathered
    }
}
