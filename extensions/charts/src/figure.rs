//! Rows, gathered into the panels, series and points of a figure.

use arrow::array::RecordBatch;

use super::columns::{Column, Roles, Scale};
use super::levels::Levels;
use super::{AxisScale, Chart, ChartOptions, Kind, bad_option};
use crate::{Error, Result};

/// Each needs a colour that can be told from the others.
pub(super) const MAX_SERIES: usize = 16;
const MAX_PANELS: usize = 100;
const MAX_CATEGORIES: usize = 2500;

/// An `x` and a `y`. On an axis of categories, `x` is the category's index.
pub(super) type Point = (f64, f64);

/// The kind of values on the x axis.
pub(super) enum Domain {
    Times,
    Numbers,
    /// Of numbers, to the base ten.
    Logarithms,
    /// In the query's order. If they are ascending times or numbers, not each needs its label.
    Categories {
        labels: Vec<String>,
        ascend: bool,
    },
}

pub(super) struct Panel {
    pub heading: Option<String>,
    /// The points of each series; by `x`, unless they are scattered.
    pub series: Vec<Vec<Point>>,
}

pub(super) struct Figure {
    pub chart: Chart,
    pub title: Option<String>,
    pub domain: Domain,
    pub x_label: String,
    pub y_label: String,
    /// On a logarithmic axis, points hold logarithms to the base ten.
    pub y_scale: AxisScale,
    /// What the colours stand for, if that is a column.
    pub legend_label: Option<String>,
    /// The name of each series; empty if there is only the one, unnamed.
    pub legend: Vec<String>,
    pub panels: Vec<Panel>,
}

/// The points of all rows, by panel and then by series, and what each of those is called.
struct GroupedPoints {
    facets: Levels,
    series: Levels,
    categories: Levels,
    points: Vec<[Vec<Point>; MAX_SERIES]>,
}

impl GroupedPoints {
    fn new(roles: &Roles, rows: usize, by_category: bool) -> Result<Self> {
        let labels = |column: Option<Column>| match column {
            Some(column) => column.labels(),
            None => Ok(vec![Some(String::new()); rows]),
        };
        let (facets, series) = (labels(roles.facet)?, labels(roles.series)?);
        let categories = labels(by_category.then_some(roles.x))?;
        let xs = match by_category {
            true => vec![Some(0.0); rows],
            false => roles.x.numbers()?,
        };
        let ys = roles.y.iter().map(|y| Ok((y.name, y.numbers()?)));
        let ys: Vec<_> = ys.collect::<Result<_>>()?;
        let mut all = Self {
            facets: Levels::new("facet", MAX_PANELS),
            series: Levels::new("series", MAX_SERIES),
            categories: Levels::new("x", MAX_CATEGORIES),
            points: vec![Default::default(); MAX_PANELS],
        };
        for (row, (name, y)) in (0..rows).flat_map(|row| ys.iter().map(move |y| (row, y))) {
            let (Some(facet), Some(series), Some(category), Some(x), Some(y)) = (
                &facets[row],
                &series[row],
                &categories[row],
                xs[row],
                y[row],
            ) else {
                continue;
            };
            let series = match (roles.series, ys.len()) {
                (_, 1) => all.series.index(series)?,
                (None, _) => all.series.index(name)?,
                (Some(_), _) => all.series.index(&format!("{series}: {name}"))?,
            };
            let x = x + all.categories.index(category)? as f64;
            all.points[all.facets.index(facet)?][series].push((x, y));
        }
        Ok(all)
    }
}

impl Figure {
    pub fn new(batch: &RecordBatch, kind: Kind, options: &ChartOptions) -> Result<Self> {
        let roles = Roles::new(batch, options)?;
        let scale = roles.x.scale();
        let chart = kind.chart.unwrap_or(match scale {
            Scale::Name => Chart::Bar,
            Scale::Time | Scale::Number => Chart::Line,
        });
        let by_category = chart == Chart::Bar || scale == Scale::Name;
        let all = GroupedPoints::new(&roles, batch.num_rows(), by_category)?;
        let mut y_label = Vec::from_iter(roles.y.iter().map(|y| y.name)).join(", ");
        if all.series.labels.is_empty() {
            return Err(Error::Invalid(format!(
                "there is nothing to draw: the query gave no row with both {} and {y_label}",
                roles.x.name
            )));
        }
        let panels = all.facets.labels.iter().zip(all.points);
        let mut panels = Vec::from_iter(panels.map(|(label, series)| Panel {
            heading: roles.facet.map(|facet| format!("{} = {label}", facet.name)),
            series: series.into_iter().take(all.series.labels.len()).collect(),
        }));
        let lists = panels.iter_mut().flat_map(|panel| &mut panel.series);
        if chart != Chart::Scatter && lists.map(average_repeats).max() > Some(1) {
            y_label = format!("mean {y_label}");
        }
        let is_x_logarithmic = options.x_scale == AxisScale::Log;
        if is_x_logarithmic && (by_category || scale != Scale::Number) {
            return Err(bad_option(
                "x_scale",
                "it is for lines and dots whose x is a number",
            ));
        }
        for points in panels.iter_mut().flat_map(|panel| &mut panel.series) {
            points.retain_mut(|(x, y)| {
                (*x, *y) = (options.x_scale.position(*x), options.y_scale.position(*y));
                x.is_finite() && y.is_finite()
            });
        }
        if panels
            .iter()
            .flat_map(|panel| &panel.series)
            .all(Vec::is_empty)
        {
            return Err(Error::Invalid("a log scale needs values above zero".into()));
        }
        let domain = match scale {
            _ if is_x_logarithmic => Domain::Logarithms,
            Scale::Time if !by_category => Domain::Times,
            Scale::Number if !by_category => Domain::Numbers,
            _ => Domain::Categories {
                labels: all.categories.labels,
                ascend: scale != Scale::Name && first_appearances_ascend(&roles.x.numbers()?),
            },
        };
        let has_legend = roles.series.is_some() || roles.y.len() > 1;
        Ok(Self {
            chart,
            title: kind.title,
            domain,
            x_label: options
                .x_label
                .as_deref()
                .unwrap_or(roles.x.name)
                .to_owned(),
            y_label: options.y_label.clone().unwrap_or(y_label),
            y_scale: options.y_scale,
            legend_label: roles.series.map(|series| series.name.to_owned()),
            legend: Vec::from_iter(all.series.labels.into_iter().filter(|_| has_legend)),
            panels,
        })
    }

    pub fn points(&self) -> impl Iterator<Item = &Point> {
        let lists = self.panels.iter().flat_map(|panel| &panel.series);
        lists.flatten()
    }
}

/// Leaves one point for each `x`, in order, and returns the most that any `x` had.
fn average_repeats(points: &mut Vec<Point>) -> usize {
    points.sort_by(|left, right| left.0.total_cmp(&right.0));
    let groups = points.chunk_by(|left, right| left.0 == right.0);
    let most = groups.clone().map(<[Point]>::len).max().unwrap_or(0);
    let mean = |group: &[Point]| group.iter().map(|p| p.1).sum::<f64>() / group.len() as f64;
    *points = groups.map(|group| (group[0].0, mean(group))).collect();
    most
}

fn first_appearances_ascend(values: &[Option<f64>]) -> bool {
    let mut seen = std::collections::HashSet::new();
    let values = values.iter().flatten();
    values.filter(|x| seen.insert(x.to_bits())).is_sorted()
}
