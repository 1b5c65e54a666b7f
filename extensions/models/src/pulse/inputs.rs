//! The features that one model reads, by name, and how it standardises them.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tidegraph_storage::{Snapshot, TimeRange};

use super::clock::Clock;
use super::evidence::Reader;
use super::features::names;
use crate::link_model::{Link, Setup};
use crate::{Error, Result};

/// How many edges of the training range give the means and deviations.
const EDGES_SAMPLED: u64 = 2048;
/// A rare feature is not blown up by more than the inverse of this.
const LEAST_DEVIATION: f64 = 0.1;

/// What PULSE takes from its training range.
#[derive(Serialize, Deserialize)]
pub struct Fitted {
    clock: Clock,
    features: Vec<Feature>,
}

#[derive(Serialize, Deserialize)]
struct Feature {
    name: String,
    mean: f32,
    deviation: f32,
}

impl Fitted {
    /// Leaves out the features that never vary, such as a user's in-edges in a user-item graph.
    pub fn new(graph: &Snapshot, setup: &Setup) -> Self {
        let clock = Clock::fit(graph, setup.train);
        let names = names(&clock);
        let (mut reader, mut values) = (Reader::new(graph, &clock), Vec::new());
        for link in typical_links(graph, setup.train) {
            reader.read(link.src, link.dst, setup.horizon(link.ts), &mut values);
        }
        let (width, rows) = (names.len(), (values.len() / names.len()) as f64);
        let features = names.into_iter().enumerate().filter_map(|(place, name)| {
            let column = || {
                values[place..]
                    .iter()
                    .step_by(width)
                    .map(|value| f64::from(*value))
            };
            let mean = column().sum::<f64>() / rows;
            let variance = column().map(|value| (value - mean).powi(2)).sum::<f64>() / rows;
            (variance > 1e-12 || name == "pair.is_loop").then(|| Feature {
                name,
                mean: mean as f32,
                deviation: variance.sqrt().max(LEAST_DEVIATION) as f32,
            })
        });
        let features = features.collect();
        Self { clock, features }
    }
}

/// Edges spread over `range`, and as many links that pair the ends of two different ones.
fn typical_links(graph: &Snapshot, range: TimeRange) -> Vec<Link> {
    let stride = graph.count(range).div_ceil(EDGES_SAMPLED).max(1);
    let edges = Vec::from_iter(graph.edges(range).step_by(stride as usize));
    let others = edges.iter().cycle().skip(edges.len() * 2 / 3);
    let both = edges.iter().zip(others).flat_map(|(edge, other)| {
        let (src, ts) = (edge.src, edge.ts);
        [edge.dst, other.dst].map(|dst| Link { src, dst, ts })
    });
    both.collect()
}

/// Turns links into rows of standardised features.
pub struct Inputs {
    clock: Clock,
    setup: Setup,
    /// For each input: its place among all features, its mean, and the inverse of its deviation.
    columns: Vec<(usize, f32, f32)>,
}

impl Inputs {
    pub fn new(fitted: Fitted, setup: Setup) -> Result<Self> {
        let Fitted { clock, features } = fitted;
        let is_sound = clock.finest.0 > 0 && clock.scales.iter().all(|scale| scale.0 > 0);
        if !is_sound || features.is_empty() {
            return Err(Error::Invalid(
                "the model's description has no features or no time scales".into(),
            ));
        }
        let names = names(&clock);
        let columns = features.into_iter().map(|feature| {
            match names.iter().position(|name| *name == feature.name) {
                Some(place) => Ok((place, feature.mean, feature.deviation.recip())),
                None => Err(Error::Invalid(format!(
                    "the model reads the feature {}, which this release lacks; upgrade Tidegraph",
                    feature.name
                ))),
            }
        });
        let columns = columns.collect::<Result<_>>()?;
        Ok(Self {
            clock,
            setup,
            columns,
        })
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// Cuts `links` into pieces of `size`, and on rayon's threads turns each one's rows into a result.
    pub fn map_pieces<T: Send>(
        &self,
        graph: &Snapshot,
        links: &[Link],
        size: usize,
        finish: impl Fn(Vec<f32>) -> T + Sync,
    ) -> Vec<T> {
        let start = || (Reader::new(graph, &self.clock), Vec::new());
        let pieces = links
            .par_chunks(size)
            .map_init(start, |(reader, all), links| {
                let mut rows = Vec::with_capacity(links.len() * self.width());
                for link in links {
                    all.clear();
                    reader.read(link.src, link.dst, self.setup.horizon(link.ts), all);
                    let columns = self.columns.iter();
                    rows.extend(columns.map(|(place, mean, scale)| (all[*place] - mean) * scale));
                }
                finish(rows)
            });
        pieces.collect()
    }
}
