//! A heat map: a grid of cells, each coloured by its value.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use serde::Deserialize;

use crate::axis::bounds;
use crate::columns::{Column, Scale, find};
use crate::levels::Levels;
use crate::page::{
    Area, Drawn, GRID, HEADING_SIZE, LINE, MARGIN, TEXT_SIZE, colour, page, short, text, widest,
};
use crate::{AxisScale, Error, Result, bad_option};

const MAX_CELLS_PER_SIDE: usize = 200;
/// The size of a cell that shows its value, in pixels. A grid of many cells has them a line high.
const LARGE_CELL: (u32, u32) = (76, 48);
const MAX_LARGE_CELLS: usize = 16;
const LEGEND_STEPS: u32 = 64;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HeatmapOptions {
    x: Option<String>,
    y: Option<String>,
    value: Option<String>,
    x_label: Option<String>,
    y_label: Option<String>,
    value_scale: AxisScale,
}

struct Heatmap {
    /// The headings of the x axis, of the y axis and of the colours.
    headings: [String; 3],
    columns: Vec<String>,
    rows: Vec<String>,
    /// The mean value at each column and row.
    cells: Vec<((usize, usize), f64)>,
    scale: AxisScale,
}

pub fn svg(batch: &RecordBatch, title: Option<&str>, options: HeatmapOptions) -> Result<String> {
    let map = Heatmap::new(batch, options)?;
    let is_large = map.columns.len().max(map.rows.len()) <= MAX_LARGE_CELLS;
    let cell = if is_large { LARGE_CELL } else { (LINE, LINE) };
    let grid = (
        cell.0 * map.columns.len() as u32,
        cell.1 * map.rows.len() as u32,
    );
    let upright = Some(widest(&map.columns)).filter(|width| width + 8 > cell.0);
    let corner = (2 * LINE + MARGIN + widest(&map.rows), 2 * LINE);
    let legend_width = 3 * LINE + widest([&map.headings[2]]).max(LARGE_CELL.0);
    let below = upright.unwrap_or(LINE) + 2 * LINE + MARGIN;
    page(
        title,
        (corner.0 + grid.0 + legend_width, corner.1 + grid.1 + below),
        |area| {
            let origin = (corner.0 as i32, corner.1 as i32);
            let at = |x: f64, y: f64| {
                (
                    origin.0 + (x * f64::from(cell.0)) as i32,
                    origin.1 + (y * f64::from(cell.1)) as i32,
                )
            };
            map.draw_cells(area, at, is_large)?;
            map.draw_labels(area, at, upright.is_some(), below)?;
            map.draw_legend(area, (origin.0 + (grid.0 + LINE) as i32, origin.1), grid.1)
        },
    )
}

impl Heatmap {
    fn new(batch: &RecordBatch, options: HeatmapOptions) -> Result<Self> {
        let all = Column::all(batch);
        let named = |option, name: &Option<String>| {
            name.as_ref().map(|it| find(&all, option, it)).transpose()
        };
        let (x, y) = (named("x", &options.x)?, named("y", &options.y)?);
        let is_free = |column: &Column| [x, y].iter().flatten().all(|it| it.name != column.name);
        let last_number = all
            .iter()
            .copied()
            .rfind(|it| it.scale() == Scale::Number && is_free(it));
        let value = named("value", &options.value)?.or(last_number);
        let value = (value.filter(|it| it.scale() == Scale::Number))
            .ok_or_else(|| bad_option("value", "a heat map needs a column of numbers for it"))?;
        let mut spare = all
            .iter()
            .copied()
            .filter(|it| is_free(it) && it.name != value.name);
        let x = (x.or_else(|| spare.next()))
            .ok_or_else(|| bad_option("x", "no column is left for it; select one"))?;
        let y = y.or_else(|| spare.next());

        // A motif's name gives both: its first two edges are the row, and its third the column.
        let (x_labels, y_labels) = (x.labels()?, y.map(Column::labels).transpose()?);
        let labels = |row: usize| match &y_labels {
            Some(y_labels) => Ok(y_labels[row].as_deref().zip(x_labels[row].as_deref())),
            None if x.name == "motif" => {
                Ok(x_labels[row].as_deref().and_then(|it| it.rsplit_once(',')))
            }
            None => Err(bad_option("y", "no column is left for it; select one")),
        };
        let [mut columns, mut rows] =
            ["x", "y"].map(|option| Levels::new(option, MAX_CELLS_PER_SIDE));
        let mut sums = BTreeMap::<_, (f64, f64)>::new();
        for (row, number) in value.numbers()?.into_iter().enumerate() {
            if let (Some((y, x)), Some(number)) = (labels(row)?, number) {
                let (sum, count) = sums.entry((columns.index(x)?, rows.index(y)?)).or_default();
                (*sum, *count) = (*sum + number, *count + 1.0);
            }
        }
        if sums.is_empty() {
            return Err(Error::Invalid(format!(
                "there is nothing to draw: the query gave no {}",
                value.name
            )));
        }
        let mean = if sums.values().any(|it| it.1 > 1.0) {
            "mean "
        } else {
            ""
        };
        let (x_name, y_name) = y.map_or(("third edge", "first two edges"), |y| (x.name, y.name));
        let headings = [
            options.x_label.as_deref().unwrap_or(x_name),
            options.y_label.as_deref().unwrap_or(y_name),
            &format!("{mean}{}", value.name),
        ];
        let shortened = |levels: Levels| levels.labels.iter().map(|it| short(it)).collect();
        Ok(Self {
            headings: headings.map(short),
            columns: shortened(columns),
            rows: shortened(rows),
            cells: sums
                .into_iter()
                .map(|(at, (sum, count))| (at, sum / count))
                .collect(),
            scale: options.value_scale,
        })
    }

    /// The least and the greatest value that has a colour.
    fn extent(&self) -> (f64, f64) {
        let values = self.cells.iter().map(|(_, value)| *value);
        let (low, high) = bounds(values.filter(|it| self.scale.position(*it).is_finite()));
        if low <= high { (low, high) } else { (1.0, 1.0) }
    }

    fn draw_cells(
        &self,
        area: &Area,
        at: impl Fn(f64, f64) -> (i32, i32),
        shows_values: bool,
    ) -> Drawn {
        let (low, high) = self.extent();
        let (low, high) = (self.scale.position(low), self.scale.position(high));
        for ((column, row), value) in &self.cells {
            let (x, y) = (*column as f64, *row as f64);
            let share = (self.scale.position(*value) - low) / (high - low).max(f64::MIN_POSITIVE);
            let (first, last) = (at(x, y), at(x + 1.0, y + 1.0));
            let fill = if share.is_finite() {
                shade(share)
            } else {
                GRID
            };
            area.draw(&Rectangle::new(
                [first, (last.0 - 1, last.1 - 1)],
                fill.filled(),
            ))?;
            if shows_values {
                let ink = if share > 0.65 { &WHITE } else { &BLACK };
                let style = text(TEXT_SIZE, HPos::Center).color(ink);
                area.draw_text(&brief(*value), &style, at(x + 0.5, y + 0.5))?;
            }
        }
        Ok(())
    }

    fn draw_labels(
        &self,
        area: &Area,
        at: impl Fn(f64, f64) -> (i32, i32),
        is_upright: bool,
        below: u32,
    ) -> Drawn {
        let (columns, rows, gap) = (
            self.columns.len() as f64,
            self.rows.len() as f64,
            MARGIN as i32 / 2,
        );
        let turned = |style: TextStyle<'static>| style.transform(FontTransform::Rotate270);
        for (label, row) in self.rows.iter().zip(0..) {
            let (x, y) = at(0.0, f64::from(row) + 0.5);
            area.draw_text(label, &text(TEXT_SIZE, HPos::Right), (x - gap, y))?;
        }
        for (label, column) in self.columns.iter().zip(0..) {
            let (x, y) = at(f64::from(column) + 0.5, rows);
            match is_upright {
                true => {
                    area.draw_text(label, &turned(text(TEXT_SIZE, HPos::Right)), (x, y + gap))?
                }
                false => area.draw_text(label, &text(TEXT_SIZE, HPos::Center), (x, y + 2 * gap))?,
            }
        }
        let (heading, (x, bottom)) = (text(HEADING_SIZE, HPos::Center), at(columns / 2.0, rows));
        area.draw_text(
            &self.headings[0],
            &heading,
            (x, bottom + (below - LINE - MARGIN / 2) as i32),
        )?;
        area.draw_text(
            &self.headings[1],
            &turned(heading),
            (LINE as i32, at(0.0, rows / 2.0).1),
        )
    }

    fn draw_legend(&self, area: &Area, (x, top): (i32, i32), height: u32) -> Drawn {
        let (y, right) = (
            |step: u32| top + (step * height / LEGEND_STEPS) as i32,
            x + LINE as i32,
        );
        for step in 0..LEGEND_STEPS {
            let fill = shade(1.0 - f64::from(step) / f64::from(LEGEND_STEPS - 1));
            area.draw(&Rectangle::new(
                [(x, y(step)), (right, y(step + 1))],
                fill.filled(),
            ))?;
        }
        let (style, (low, high)) = (text(TEXT_SIZE, HPos::Left), self.extent());
        area.draw_text(&self.headings[2], &style, (x, top - MARGIN as i32))?;
        area.draw_text(&brief(high), &style, (right + 6, top + 6))?;
        area.draw_text(&brief(low), &style, (right + 6, y(LEGEND_STEPS) - 6))
    }
}

/// From nearly white at 0 to the first colour at 1. It also reads well in grey.
fn shade(share: f64) -> RGBColor {
    let RGBColor(red, green, blue) = colour(0);
    let mix = |full: u8| (255.0 + (f64::from(full) - 255.0) * (0.05 + 0.95 * share)) as u8;
    RGBColor(mix(red), mix(green), mix(blue))
}

/// A number in at most about eight characters.
fn brief(value: f64) -> String {
    match value.abs() {
        size if size < 1e8 && (value.fract() == 0.0 || size >= 100.0) => format!("{value:.0}"),
        0.01..100.0 => format!("{value:.3}"),
        _ => format!("{value:.2e}"),
    }
}
