//! Lays out and draws bars, lines and dots.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axis::Axis;
use super::figure::{Domain, Figure, Panel, Point};
use super::page::{
    Area, Drawn, FONT, GRID, HEADING_SIZE, LINE, MARGIN, TEXT_SIZE, colour, page, short, text,
    widest,
};
use super::{AxisScale, Chart};
use crate::Result;

// Lengths are in pixels.
const PLOT_WIDTH: u32 = 520;
const PLOT_HEIGHT: u32 = 280;
/// Panels share a row as far as they fit in this.
const ROW_WIDTH: u32 = 2000;

/// The share of a category's width that its bars fill.
const BARS_SHARE: f64 = 0.8;
/// A line with more points than this shows no dots.
const MAX_DOTS: usize = 60;
/// A scattered series with more points than this has smaller dots.
const MAX_LARGE_DOTS: usize = 500;
const DOT_OPACITY: f64 = 0.7;

type Plot<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;

/// What all panels share.
struct Layout<'a> {
    figure: &'a Figure,
    x: Axis,
    y: Axis,
    plot_width: u32,
    /// The height of the labels along the bottom, if they must stand upright to fit.
    upright: Option<u32>,
}

pub(super) fn svg(figure: &Figure) -> Result<String> {
    Layout::new(figure).draw()
}

impl<'a> Layout<'a> {
    fn new(figure: &'a Figure) -> Self {
        let base = (figure.chart == Chart::Bar).then_some(0.0);
        let ys = figure.points().map(|point| point.1);
        let y = match figure.y_scale {
            AxisScale::Linear => Axis::of_numbers(ys.chain(base)),
            AxisScale::Log => Axis::of_logarithms(ys),
        };
        let xs = figure.points().map(|point| point.0);
        let (mut x, plot_width, may_thin) = match &figure.domain {
            Domain::Times => (Axis::of_times(xs), PLOT_WIDTH, true),
            Domain::Logarithms => (Axis::of_logarithms(xs), PLOT_WIDTH, true),
            Domain::Numbers => (Axis::of_numbers(xs), PLOT_WIDTH, true),
            Domain::Categories { labels, ascend } => {
                let bars = base.map_or(1, |_| figure.legend.len().max(1)) as u32;
                let each = if *ascend { 4 * bars } else { 10 * bars + 6 };
                let axis = Axis::of_categories(labels.iter().map(|label| short(label)));
                (axis, PLOT_WIDTH.max(each * labels.len() as u32), *ascend)
            }
        };
        let widest = widest(x.ticks.iter().map(|tick| &tick.1));
        let stride = (f64::from(widest + 8) / x.spacing(plot_width)).ceil() as usize;
        if may_thin {
            x.thin(stride);
        }
        Self {
            figure,
            x,
            y,
            plot_width,
            upright: (stride > 1 && !may_thin).then_some(widest),
        }
    }

    /// The room for labels to the left of a plot, and below it.
    fn label_room(&self) -> (u32, u32) {
        let left = widest(self.y.ticks.iter().map(|tick| &tick.1)) + 2 * LINE;
        (left, self.upright.unwrap_or(LINE / 2) + 2 * LINE)
    }

    /// The room to the right of a plot, into which the last label may reach.
    fn overhang(&self) -> u32 {
        match self.upright {
            Some(_) => MARGIN,
            None => MARGIN.max(widest(self.x.ticks.last().map(|tick| &tick.1)) / 2),
        }
    }

    fn draw(&self) -> Result<String> {
        let Figure { title, panels, .. } = self.figure;
        let (left, below) = self.label_room();
        let heading = panels[0].heading.as_ref().map_or(0, |_| LINE + MARGIN);
        let width = MARGIN + left + self.plot_width + self.overhang();
        let height = 2 * MARGIN + heading + PLOT_HEIGHT + below;
        let rows = (panels.len() as u32).div_ceil((ROW_WIDTH / width).max(1));
        let columns = (panels.len() as u32).div_ceil(rows);

        let names = self.figure.legend_label.iter().chain(&self.figure.legend);
        let names = Vec::from_iter(names.map(|name| short(name)));
        let legend_width = names.first().map_or(0, |_| widest(&names) + 2 * LINE);
        let size = (
            columns * width + legend_width,
            (rows * height).max(names.len() as u32 * LINE + 2 * MARGIN + heading),
        );
        page(title.as_deref(), size, |area| {
            for (place, panel) in (0..).zip(panels) {
                let corner = (place % columns * width, place / columns * height);
                self.draw_panel(&area.clone().shrink(corner, (width, height)), panel)?;
            }
            let corner = (columns * width, MARGIN + heading);
            self.draw_legend(&area.clone().shrink(corner, size), &names)
        })
    }

    /// `names` end with those of the series, after a heading if there is one.
    fn draw_legend(&self, area: &Area, names: &[String]) -> Drawn {
        let headings = names.len() - self.figure.legend.len();
        for (row, name) in names.iter().enumerate() {
            let middle = (row as u32 * LINE + LINE / 2) as i32;
            let mut indent = 4;
            if let Some(series) = row.checked_sub(headings) {
                let corners = [(indent, middle - 6), (indent + 12, middle + 6)];
                area.draw(&Rectangle::new(corners, colour(series).filled()))?;
                indent += 18;
            }
            area.draw_text(name, &text(TEXT_SIZE, HPos::Left), (indent, middle))?;
        }
        Ok(())
    }

    fn draw_panel(&self, area: &Area, panel: &Panel) -> Drawn {
        let (left, below) = self.label_room();
        let mut above = MARGIN;
        if let Some(heading) = &panel.heading {
            let centre = (
                (MARGIN + left + self.plot_width / 2) as i32,
                (MARGIN + LINE / 2) as i32,
            );
            area.draw_text(&short(heading), &text(HEADING_SIZE, HPos::Center), centre)?;
            above += LINE + MARGIN;
        }
        let mut plot = ChartBuilder::on(area)
            .margin(MARGIN)
            .margin_top(above)
            .margin_right(self.overhang())
            .y_label_area_size(left)
            .x_label_area_size(below)
            .build_cartesian_2d(self.x.clone(), self.y.clone())?;
        self.draw_axes(area, &mut plot)?;
        let mut layers = Vec::from_iter(panel.series.iter().enumerate());
        if self.figure.chart == Chart::Scatter {
            // A rare class, such as payers, would vanish under a common one.
            layers.sort_by_key(|(_, points)| std::cmp::Reverse(points.len()));
        }
        let base = match self.figure.y_scale {
            AxisScale::Linear => 0.0,
            AxisScale::Log => plot.y_range().start,
        };
        for (series, points) in layers {
            match self.figure.chart {
                Chart::Bar => draw_bars(&mut plot, points, series, panel.series.len(), base)?,
                Chart::Line => draw_line(&mut plot, points, series)?,
                _ => draw_dots(&mut plot, points, series)?,
            }
        }
        Ok(())
    }

    fn draw_axes(&self, area: &Area, plot: &mut Plot) -> Drawn {
        let blank = |_: &f64| String::new();
        let mut mesh = plot.configure_mesh();
        mesh.x_desc(short(&self.figure.x_label))
            .y_desc(short(&self.figure.y_label))
            .label_style((FONT, TEXT_SIZE))
            .axis_desc_style((FONT, HEADING_SIZE))
            .bold_line_style(GRID)
            .disable_x_mesh();
        if self.upright.is_none() {
            return mesh.draw();
        }
        // The library would centre a turned label on its tick, across the axis.
        mesh.x_label_formatter(&blank).draw()?;
        let style = text(TEXT_SIZE, HPos::Right).transform(FontTransform::Rotate270);
        let (origin, bottom) = (area.get_base_pixel(), plot.y_range().start);
        for (value, label) in &self.x.ticks {
            let (x, y) = plot.backend_coord(&(*value, bottom));
            area.draw_text(label, &style, (x - origin.0, y - origin.1 + 10))?;
        }
        Ok(())
    }
}

fn draw_bars(
    plot: &mut Plot,
    points: &[Point],
    series: usize,
    all_series: usize,
    base: f64,
) -> Drawn {
    let side = |place: usize| (place as f64 / all_series as f64 - 0.5) * BARS_SHARE;
    let bars = points.iter().map(|&(x, y)| {
        let corners = [(x + side(series), y), (x + side(series + 1), base)];
        Rectangle::new(corners, colour(series).filled())
    });
    plot.draw_series(bars).map(drop)
}

fn draw_line(plot: &mut Plot, points: &[Point], series: usize) -> Drawn {
    let radius = if points.len() <= MAX_DOTS { 3 } else { 0 };
    let style = colour(series).filled().stroke_width(2);
    let line = LineSeries::new(points.iter().copied(), style).point_size(radius);
    plot.draw_series(line).map(drop)
}

/// Of the dots that fall on one pixel only the first is drawn, which bounds the size of the file.
fn draw_dots(plot: &mut Plot, points: &[Point], series: usize) -> Drawn {
    let mut pixels = std::collections::HashSet::new();
    let visible = points
        .iter()
        .filter(|point| pixels.insert(plot.backend_coord(point)));
    let radius = if points.len() <= MAX_LARGE_DOTS { 3 } else { 2 };
    let style = colour(series).mix(DOT_OPACITY).filled();
    let dots = Vec::from_iter(visible.map(|point| Circle::new(*point, radius, style)));
    plot.draw_series(dots).map(drop)
}
