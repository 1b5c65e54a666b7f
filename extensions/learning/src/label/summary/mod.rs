//! A summary of all that is known about a sample, as numbers with names that people can read:
//! counts, gaps and partners over several windows, the columns of those edges, and attributes.

mod activity;
mod gather;
mod inputs;
mod properties;
mod sink;

use arrow::array::RecordBatch;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tidegraph_core::{Span, TimeRange};
use tidegraph_storage::{Edge, Side, Snapshot};

pub use sink::Input;

use super::edge_list::EdgeList;
use super::expression::{Each, edge_column, evaluate_on_edges};
use super::schedule::{rounded, unit_within};
use super::task::{LabelTask, TaskKind};
use crate::error::{Error, Result};
use crate::inputs::{Column, is_attribute, sampled_edges};
use crate::link::Link;

/// How many samples one thread reads at a time.
const CHUNK_SIZE: usize = 64;
const MAX_DEPTH: usize = 256;
/// Reading edges is most of the work. So many are read where the latest tell nearly all.
const SHALLOW_DEPTH: usize = 64;
const MAX_WINDOWS: usize = 8;

/// What is read about a sample. It is stored with the model.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    /// The time scale: the horizon, or a part of the training range.
    period: Span,
    /// Times are counted in this unit.
    unit: Span,
    /// They ascend.
    windows: Vec<Span>,
    lists: Vec<ListSpec>,
    /// How many of a list's latest edges are read.
    depth: usize,
    /// How many of each partner's latest edges are read.
    partner_depth: usize,
    /// The graph's columns, and then the terms of a forecast's target.
    columns: Vec<Column>,
    terms: usize,
    attributes: Vec<(Side, Column)>,
}

/// Some edges of one end of a sample.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct ListSpec {
    end: Side,
    list: EdgeList,
    /// How many of the latest partners are summarised too.
    partners: usize,
    /// How many of its latest edges are read, if that is less than for the other lists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    depth: Option<usize>,
}

impl Summary {
    /// The summary for `task` that reads `features`, which are columns of the graph or attributes.
    pub fn fit(
        task: &LabelTask,
        graph: &Snapshot,
        train: TimeRange,
        features: &[String],
    ) -> Result<Self> {
        let length = Span((train.end - train.start).0 / 12);
        let (period, shares, depth, partner_depth): (_, &[f64], _, _) = match task.kind {
            TaskKind::Forecast(it) => {
                let shares = &[0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 12.0];
                (it.horizon, shares, MAX_DEPTH, 8)
            }
            TaskKind::Node(_) => (rounded(length), &[0.25, 1.0, 3.0, 6.0], MAX_DEPTH, 32),
            TaskKind::Edge => (
                rounded(length),
                &[0.002, 0.016, 0.125, 1.0, 4.0],
                SHALLOW_DEPTH,
                0,
            ),
        };
        let grid = graph.step_before(train.end).unwrap_or(Span(1));
        let mut windows = Vec::from_iter(shares.iter().map(|share| {
            let window = Span((period.0 as f64 * share) as i64);
            let window = if *share < 1.0 {
                rounded(window)
            } else {
                window
            };
            window.max(grid)
        }));
        windows.dedup();
        let mut summary = Self {
            period,
            unit: unit_within(Span(period.0 / 2)).0,
            windows,
            lists: lists(task, graph, train),
            depth,
            partner_depth,
            columns: Vec::new(),
            terms: 0,
            attributes: Vec::new(),
        };
        summary.fit_columns(task, graph, train, features)?;
        Ok(summary)
    }

    fn fit_columns(
        &mut self,
        task: &LabelTask,
        graph: &Snapshot,
        train: TimeRange,
        features: &[String],
    ) -> Result<()> {
        let (edges, mut names) = (sampled_edges(graph, train), features.to_vec());
        let is_listed = |name: &str| (features.iter()).any(|it| it.eq_ignore_ascii_case(name));
        if task.is_forecast() && task.alias.is_none() && !is_listed(&task.column) {
            names.push(task.column.clone());
        }
        for name in &names {
            if is_attribute(graph, name) {
                (self.attributes).extend(task.tables.fit_column(name, train.end)?);
                continue;
            }
            let property = match graph.schema().property(name) {
                Some(property) => property,
                None => graph.schema().feature(name)?.0,
            };
            let name = &graph.schema().properties[property].name;
            let values = edge_column(graph, name, &edges)?;
            self.columns.push(Column::fit_feature(name, &values)?);
        }
        if task.is_forecast() && task.alias.is_some() {
            for (name, term) in task
                .expression()?
                .terms()
                .iter()
                .filter(|it| !is_listed(&it.0))
            {
                let column = Column::fit(name, &evaluate_on_edges(&**term, graph, &edges, &[])?)?;
                self.terms += usize::from(column.is_some());
                self.columns.extend(column);
            }
        }
        Ok(())
    }

    /// The values of one of `columns` at `edges`.
    fn values(
        &self,
        (task, graph): (&LabelTask, &Snapshot),
        index: usize,
        edges: &[Edge],
    ) -> Result<Vec<f32>> {
        let column = &self.columns[index];
        if index < self.columns.len() - self.terms {
            return column.encode(&edge_column(graph, &column.name, edges)?);
        }
        let mut terms = task.expression()?.terms().iter();
        let (_, term) = terms.find(|it| it.0 == column.name).ok_or_else(|| {
            Error::Invalid(format!("the model's target has no term {}", column.name))
        })?;
        column.encode(&evaluate_on_edges(&**term, graph, edges, &[])?)
    }

    /// Refuses a graph or a table that lacks what is read, and a description that is not valid.
    pub fn check(&self, task: &LabelTask, graph: &Snapshot) -> Result<()> {
        self.validate()?;
        gather::Gathered::read(self, (task, graph), &[], None).map(drop)
    }

    pub fn validate(&self) -> Result<()> {
        let is_valid = (1..=MAX_DEPTH).contains(&self.depth)
            && self.partner_depth <= MAX_DEPTH
            && self.windows.len() <= MAX_WINDOWS
            && self.terms <= self.columns.len()
            && !self.lists.is_empty();
        let message = "the model's description has a summary that is not valid";
        is_valid
            .then_some(())
            .ok_or_else(|| Error::Invalid(message.into()))
    }

    /// Reads the inputs of `samples` chunk by chunk on rayon's threads, and collects what `finish`
    /// makes of each chunk's rows. `rows` holds the columns of edges that are not stored.
    pub fn map<T: Send>(
        &self,
        source: (&LabelTask, &Snapshot),
        (samples, rows): (&[Link], Option<&RecordBatch>),
        finish: impl Fn(&mut [f32]) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let read = |scratch: &mut (Vec<f32>, _), (index, samples): (usize, &[Link])| {
            let rows = rows.map(|rows| rows.slice(index * CHUNK_SIZE, samples.len()));
            let gathered = gather::Gathered::read(self, source, samples, rows.as_ref())?;
            let (values, partners) = scratch;
            values.clear();
            (0..samples.len()).for_each(|sample| gathered.write(sample, partners, values));
            finish(values)
        };
        let chunks = samples.par_chunks(CHUNK_SIZE).enumerate();
        chunks.map_init(Default::default, read).collect()
    }

    /// Every input, in the order of a row.
    pub fn inputs(&self, task: &LabelTask) -> Vec<Input> {
        let mut names = sink::Names::default();
        gather::Gathered::blank(self, task).write(0, &mut Default::default(), &mut names);
        names.inputs
    }
}

/// The place of each of `names` among `inputs`.
pub fn positions<'a>(inputs: &[Input], names: impl Iterator<Item = &'a str>) -> Result<Vec<usize>> {
    let position = |name| {
        inputs.iter().position(|it| it.name == name).ok_or_else(|| {
            Error::Invalid(format!(
                "the model reads the feature {name}, which this release lacks; upgrade Tidegraph"
            ))
        })
    };
    names.map(position).collect()
}

/// The lists that can tell something in this graph. The first holds the sample's own edges.
fn lists(task: &LabelTask, graph: &Snapshot, train: TimeRange) -> Vec<ListSpec> {
    use EdgeList::{FromOthers, Loops, Received, ToOthers};
    let partners = match task.kind {
        TaskKind::Forecast(_) => [3, 0],
        TaskKind::Node(_) => [16, 16],
        TaskKind::Edge => [0, 0],
    };
    let spec = |end, list, partners| ListSpec {
        end,
        list,
        partners: if list == Loops { 0 } else { partners },
        depth: (task.is_forecast() && list != task.own_edges()).then_some(SHALLOW_DEPTH),
    };
    let others: &[_] = match task.each {
        _ if task.is_chat => &[FromOthers, ToOthers],
        Each::Node => &[FromOthers, ToOthers],
        _ if graph.is_two_sided_before(train.end) => &[],
        Each::Dst => &[ToOthers],
        Each::Src | Each::Edge => &[FromOthers],
    };
    let mut lists = vec![spec(Side::Src, task.own_edges(), partners[0])];
    lists.extend(others.iter().map(|it| spec(Side::Src, *it, partners[1])));
    if !task.is_chat && graph.has_self_loop_before(train.end) {
        lists.push(spec(Side::Src, Loops, 0));
    }
    if task.is_of_edges() && !task.is_chat {
        lists.push(spec(Side::Dst, Received, 0));
        lists.extend(others.first().map(|_| spec(Side::Dst, ToOthers, 0)));
    }
    lists
}
