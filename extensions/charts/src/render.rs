//! Lays a figure out and draws it.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use unicode_width::UnicodeWidthStr;

use super::Chart;
use super::axis::Axis;
use super::figure::{Domain, Figure, MAX_SERIES, Panel, Point};
use crate::{Error, Result};

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; MAX_SERIES / 2] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0x56, 0xb4, 0xe9),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0xf0, 0xe4, 0x42),
    RGBColor(0x00, 0x00, 0x00),
];
const GRID: RGBColor = RGBColor(0xe0, 0xe0, 0xe0);

const FONT: &str = "sans-serif";
const TEXT_SIZE: u32 = 15;
const HEADING_SIZE: u32 = 18;
const TITLE_SIZE: u32 = 24;
/// Longer names are cut short.
const MAX_CHARACTERS: usize = 48;

// Lengths are in pixels.
const LINE: u32 = 20;
const MARGIN: u32 = 12;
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

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Plot<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;
type Drawn = std::result::Result<(), DrawingAreaErrorKind<std::io::Error>>;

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
    let mut svg = String::new();
    let drawn = Layout::new(figure).draw(&mut svg);
    drawn.map_err(|error| Error::Invalid(format!("the chart cannot be drawn: {error}")))?;
    Ok(svg)
}

impl<'a> Layout<'a> {
    fn new(figure: &'a Figure) -> Self {
        let base = (figure.chart == Chart::Bar).then_some(0.0);
        let y = Axis::of_numbers(figure.points().map(|point| point.1).chain(base));
        let xs = figure.points().map(|point| point.0);
        let (mut x, plot_width, may_thin) = match &figure.domain {
            Domain::Times => (Axis::of_times(xs), PLOT_WIDTH, true),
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

    fn draw(&self, svg: &mut String) -> Drawn {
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
        let title = title.as_deref().map(plain);
        let top = title.as_ref().map_or(0, |_| 2 * LINE);
        let title_width = widest(&title) * TITLE_SIZE / TEXT_SIZE + 2 * MARGIN;
        let size = (
            title_width.max(columns * width + legend_width),
            top + (rows * height).max(names.len() as u32 * LINE + 2 * MARGIN + heading),
        );

        let page = SVGBackend::with_string(svg, size).into_drawing_area();
        page.fill(&WHITE)?;
        if let Some(title) = title {
            let style = text(TITLE_SIZE, HPos::Center);
            page.draw_text(&title, &style, (size.0 as i32 / 2, (LINE + 4) as i32))?;
        }
        for (place, panel) in (0..).zip(panels) {
            let corner = (place % columns * width, top + place / columns * height);
            self.draw_panel(&page.clone().shrink(corner, (width, height)), panel)?;
        }
        let corner = (columns * width, top + MARGIN + heading);
        self.draw_legend(&page.clone().shrink(corner, size), &names)?;
        page.present()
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
        for (series, points) in layers {
            match self.figure.chart {
                Chart::Bar => draw_bars(&mut plot, points, series, panel.series.len())?,
                Chart::Line => draw_line(&mut plot, points, series)?,
                Chart::Scatter => draw_dots(&mut plot, points, series)?,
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

fn draw_bars(plot: &mut Plot, points: &[Point], series: usize, all_series: usize) -> Drawn {
    let side = |place: usize| (place as f64 / all_series as f64 - 0.5) * BARS_SHARE;
    let bars = points.iter().map(|&(x, y)| {
        let corners = [(x + side(series), y), (x + side(series + 1), 0.0)];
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

/// After the eight colours come the same again, half-way to white.
fn colour(series: usize) -> RGBColor {
    let RGBColor(red, green, blue) = COLOURS[series % COLOURS.len()];
    match series < COLOURS.len() {
        true => RGBColor(red, green, blue),
        false => RGBColor(red.midpoint(255), green.midpoint(255), blue.midpoint(255)),
    }
}

fn text(size: u32, anchor: HPos) -> TextStyle<'static> {
    TextStyle::from((FONT, size)).pos(Pos::new(anchor, VPos::Center))
}

/// Without the characters that XML forbids or that would break a line. The library escapes markup.
fn plain(name: &str) -> String {
    let spaced = name
        .chars()
        .map(|c| if c.is_whitespace() { ' ' } else { c });
    let is_allowed = |c: &char| !c.is_control() && !matches!(c, '\u{fffe}' | '\u{ffff}');
    spaced.filter(is_allowed).collect()
}

fn short(name: &str) -> String {
    let name = plain(name);
    match name.chars().count() > MAX_CHARACTERS {
        true => name.chars().take(MAX_CHARACTERS - 1).chain(['…']).collect(),
        false => name,
    }
}

/// About the width of the widest of `labels`. The font is the viewer's, so it cannot be measured.
fn widest<'a>(labels: impl IntoIterator<Item = &'a String>) -> u32 {
    let widths = labels.into_iter().map(|label| 7 * label.width() as u32);
    widths.max().unwrap_or(0)
}
