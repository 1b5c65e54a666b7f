//! A small graph as dots and arrows, placed by a force-directed layout.

use std::collections::BTreeMap;

use arrow::array::{AsArray, RecordBatch};
use fjadra::{Link, ManyBody, Node, PositionX, PositionY, SimulationBuilder};
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use serde::Deserialize;

use crate::axis::bounds;
use crate::columns::{Column, find};
use crate::levels::Levels;
use crate::page::{Area, Drawn, LINE, TEXT_SIZE, colour, page, short, text, widest};
use crate::{Error, Result, bad_option};

const MAX_NODES: usize = 300;
// Lengths are in pixels.
const EDGE_LENGTH: f64 = 130.0;
const RADIUS: f64 = 9.0;
const ARROWHEAD: f64 = 11.0;
/// How far an arrow lies to the side if another goes the opposite way.
const SIDEWAYS: f64 = 4.0;
const INK: RGBColor = RGBColor(0x60, 0x60, 0x60);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GraphOptions {
    src: Option<String>,
    dst: Option<String>,
    /// The column whose values are written on the edges.
    label: Option<String>,
}

struct Graph {
    is_bipartite: bool,
    /// Each is the number of the node's colour, as one digit, and then its id.
    nodes: Levels,
    /// The label of each pair's first edge, and its number of edges.
    pairs: BTreeMap<(usize, usize), (Option<String>, usize)>,
}

pub fn svg(
    batch: &RecordBatch,
    is_bipartite: bool,
    title: Option<&str>,
    options: GraphOptions,
) -> Result<String> {
    let graph = Graph::new(batch, is_bipartite, &options)?;
    let names = Vec::from_iter(graph.nodes.labels.iter().map(|name| short(&name[1..])));
    let positions = graph.layout();
    let [(left, right), (top, bottom)] =
        [0, 1].map(|axis| bounds(positions.iter().map(|it| it[axis])));
    let labels = graph.pairs.values().filter_map(|(label, _)| label.as_ref());
    let margin = [
        (widest(&names) / 2).max(widest(labels)) + 2 * LINE,
        3 * LINE,
    ]
    .map(f64::from);
    let positions = Vec::from_iter(
        positions
            .iter()
            .map(|[x, y]| [x - left + margin[0], y - top + margin[1]]),
    );
    let size = (
        right - left + 2.0 * margin[0],
        bottom - top + 2.0 * margin[1],
    );
    page(title, (size.0 as u32, size.1 as u32), |area| {
        for (&(src, dst), (label, count)) in &graph.pairs {
            let label = match (label, count) {
                (label, 1) => label.clone().unwrap_or_default(),
                (Some(label), _) => format!("{label} and {} more", count - 1),
                (None, _) => format!("×{count}"),
            };
            let has_opposite = graph.pairs.contains_key(&(dst, src));
            draw_edge(area, positions[src], positions[dst], has_opposite, &label)?;
        }
        for ((name, key), [x, y]) in names.iter().zip(&graph.nodes.labels).zip(&positions) {
            area.draw(&Circle::new(
                pixel([*x, *y]),
                RADIUS as i32,
                colour(key.starts_with('1').into()).filled(),
            ))?;
            // A name lies on the side away from the middle, where fewer arrows come from.
            let y = y + if *y > size.1 / 2.0 + RADIUS {
                2.2
            } else {
                -2.2
            } * RADIUS;
            let half = f64::from(widest([name])) / 2.0;
            let corners = [pixel([x - half, y - 7.0]), pixel([x + half, y + 7.0])];
            area.draw(&Rectangle::new(corners, WHITE.mix(0.8).filled()))?;
            area.draw_text(name, &text(TEXT_SIZE, HPos::Center), pixel([*x, y]))?;
        }
        Ok(())
    })
}

impl Graph {
    fn new(batch: &RecordBatch, is_bipartite: bool, options: &GraphOptions) -> Result<Self> {
        let all = Column::all(batch);
        let mut graph = Self {
            is_bipartite,
            nodes: Levels::new("src", MAX_NODES),
            pairs: BTreeMap::new(),
        };
        let list = |name| batch.column_by_name(name)?.as_list_opt::<i32>();
        if let (None, Some(cycles)) = (&options.src, list("nodes")) {
            for row in 0..batch.num_rows() {
                let labels = |values| {
                    Column {
                        name: "",
                        values: &values,
                    }
                    .labels()
                };
                let nodes = labels(cycles.value(row))?;
                let times = list("times")
                    .map(|times| labels(times.value(row)))
                    .transpose()?;
                let next = nodes.iter().skip(1).chain(nodes.first()).cloned().collect();
                graph.add(nodes, next, times)?;
            }
        } else {
            let column = |option, name: &Option<String>, index: usize| match name {
                Some(name) => find(&all, option, name),
                None => (find(&all, option, option).ok().or(all.get(index).copied()))
                    .ok_or_else(|| bad_option(option, "no column is left for it; select one")),
            };
            let (src, dst) = (
                column("src", &options.src, 0)?,
                column("dst", &options.dst, 1)?,
            );
            let label = options
                .label
                .as_ref()
                .map(|name| find(&all, "label", name)?.labels());
            graph.add(src.labels()?, dst.labels()?, label.transpose()?)?;
        }
        match graph.pairs.is_empty() {
            true => Err(Error::Invalid(
                "there is nothing to draw: the query gave no edge".into(),
            )),
            false => Ok(graph),
        }
    }

    fn add(
        &mut self,
        src: Vec<Option<String>>,
        dst: Vec<Option<String>>,
        labels: Option<Vec<Option<String>>>,
    ) -> Result<()> {
        let labels = labels.into_iter().flatten().chain(std::iter::repeat(None));
        for ((src, dst), label) in src.into_iter().zip(dst).zip(labels) {
            if let Some((src, dst)) = src.zip(dst) {
                let pair = (
                    self.nodes.index(&format!("0{src}"))?,
                    self.nodes
                        .index(&format!("{}{dst}", u8::from(self.is_bipartite)))?,
                );
                self.pairs
                    .entry(pair)
                    .or_insert((label.as_deref().map(short), 0))
                    .1 += 1;
            }
        }
        Ok(())
    }

    fn layout(&self) -> Vec<[f64; 2]> {
        // On a circle in order of appearance, a cycle starts with no crossing.
        let count = self.nodes.labels.len();
        let radius = EDGE_LENGTH * (count as f64).sqrt() / 2.0;
        let start = |node: usize| {
            let (sin, cos) = (std::f64::consts::TAU * node as f64 / count as f64).sin_cos();
            Node::default().position(radius * sin, -radius * cos)
        };
        let links = self.pairs.keys().copied().filter(|(src, dst)| src != dst);
        let mut simulation = (SimulationBuilder::default().build((0..count).map(start)))
            .add_force("link", Link::new(links).distance(EDGE_LENGTH))
            .add_force("charge", ManyBody::new().strength(-6.0 * EDGE_LENGTH))
            .add_force("x", PositionX::new().strength(0.04))
            .add_force("y", PositionY::new().strength(0.04));
        simulation.step();
        simulation.positions().collect()
    }
}

fn pixel([x, y]: [f64; 2]) -> (i32, i32) {
    (x.round() as i32, y.round() as i32)
}

fn draw_edge(area: &Area, from: [f64; 2], to: [f64; 2], has_opposite: bool, label: &str) -> Drawn {
    let style = text(TEXT_SIZE - 3, HPos::Center).color(&INK);
    let length = (to[0] - from[0]).hypot(to[1] - from[1]);
    if length == 0.0 {
        area.draw(&Circle::new(
            pixel([from[0], from[1] + 1.5 * RADIUS]),
            RADIUS as i32,
            INK,
        ))?;
        return area.draw_text(label, &style, pixel([from[0], from[1] + 3.5 * RADIUS]));
    }
    let (dx, dy) = ((to[0] - from[0]) / length, (to[1] - from[1]) / length);
    let shift = if has_opposite { SIDEWAYS } else { 0.0 };
    let at = |along: f64, across: f64| {
        pixel([
            from[0] + along * dx - (across + shift) * dy,
            from[1] + along * dy + (across + shift) * dx,
        ])
    };
    let (tip, base) = (length - RADIUS - 1.0, length - RADIUS - 1.0 - ARROWHEAD);
    area.draw(&PathElement::new([at(RADIUS, 0.0), at(base, 0.0)], INK))?;
    let head = [
        at(tip, 0.0),
        at(base, ARROWHEAD / 3.0),
        at(base, -ARROWHEAD / 3.0),
    ];
    area.draw(&Polygon::new(head, INK.filled()))?;
    // The label lies beside the line, by as much as its width needs.
    let clearance = 9.0 + dy.abs() * f64::from(widest([&label.to_owned()])) / 2.3;
    let side = if has_opposite { 1.0 } else { -1.0 };
    area.draw_text(label, &style, at(length / 2.0, side * clearance))
}
