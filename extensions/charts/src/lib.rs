//! Draws a query's rows as an SVG figure: bars, lines or dots in panels, a heat map, or a small graph.

mod axis;
mod columns;
mod figure;
mod heatmap;
mod levels;
mod node_link;
mod page;
mod render;

use arrow::array::RecordBatch;
use serde::Deserialize;
use tidegraph_core::Options;

use figure::Figure;

/// The most rows in one figure. A caller need collect no more than one past this.
pub const MAX_ROWS: usize = 1_000_000;

/// Why a figure cannot be drawn.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An option is unknown or has a bad value.
    #[error(transparent)]
    Options(#[from] tidegraph_core::OptionError),
    /// A column cannot be read as its role requires.
    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),
    /// The rows do not make a figure.
    #[error("{0}")]
    Invalid(String),
}

type Result<T> = std::result::Result<T, Error>;

fn bad_option(name: &str, reason: impl std::fmt::Display) -> Error {
    tidegraph_core::OptionError::invalid(name, reason).into()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Chart {
    Bar,
    Line,
    Scatter,
    Heatmap,
    Graph,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum AxisScale {
    #[default]
    Linear,
    Log,
}

impl AxisScale {
    /// Where `value` lies on an axis. It is not finite if the axis cannot show the value.
    fn position(self, value: f64) -> f64 {
        match self {
            Self::Linear => value,
            Self::Log => value.log10(),
        }
    }
}

/// The options of every kind of chart.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Kind {
    chart: Option<Chart>,
    /// A heading for the figure.
    title: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct ChartOptions {
    /// The column along the bottom; by default, the first that has no other use.
    x: Option<String>,
    /// The column of values, or several with commas. By default it is the first column of
    /// fractions that has no other use, or else the first of whole numbers.
    y: Option<String>,
    /// The column whose values each get a colour.
    series: Option<String>,
    /// The column whose values each get a panel.
    facet: Option<String>,
    x_label: Option<String>,
    y_label: Option<String>,
    x_scale: AxisScale,
    y_scale: AxisScale,
}

/// The SVG text of a figure of `batch`.
///
/// Rows with a NULL, or with a number that is not finite, are left out. For bars and lines, rows
/// that agree in panel, series and `x` are averaged, and the axis says so. If the rows are edges of a
/// bipartite graph, a sender and a receiver with one id are two nodes.
pub fn draw(batch: &RecordBatch, is_bipartite: bool, mut options: Options) -> Result<String> {
    let kind: Kind = options.take()?;
    if batch.num_rows() > MAX_ROWS {
        return Err(Error::Invalid(format!(
            "a chart takes at most {MAX_ROWS} rows; sum them up with GROUP BY"
        )));
    }
    match kind.chart {
        Some(Chart::Heatmap) => heatmap::svg(batch, kind.title.as_deref(), all(options)?),
        Some(Chart::Graph) => {
            node_link::svg(batch, is_bipartite, kind.title.as_deref(), all(options)?)
        }
        _ => render::svg(&Figure::new(batch, kind, &all(options)?)?),
    }
}

/// The rest of `options`, all of which must be fields of `T`.
fn all<T: serde::de::DeserializeOwned>(mut options: Options) -> Result<T> {
    let taken = options.take()?;
    options.finish()?;
    Ok(taken)
}
