//! The features that one model reads, by name, and how it standardises them.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tidegraph_storage::Snapshot;

use super::clock::Clock;
use super::evidence::{LATEST_EDGES, Reader};
use super::features::names;
use crate::link_model::{Link, Setup};
use crate::networks::Features;
use crate::{Error, Result};

/// How many links one thread reads at a time.
const PIECE: usize = 128;
/// How many edges of the training range give the means and deviations.
const EDGES_SAMPLED: u64 = 2048;
/// A rare feature is not blown up by more than the inverse of this.
const MIN_DEVIATION: f64 = 0.1;

/// What PULSE takes from its training range.
#[derive(Serialize, Deserialize)]
pub struct Fitted {
    clock: Clock,
    features: Vec<Feature>,
    /// The edge properties whose latest values follow the features.
    properties: Features,
}

#[derive(Serialize, Deserialize)]
struct Feature {
    name: String,
    mean: f32,
    deviation: f32,
}

impl Fitted {
    /// Leaves out the features that never vary, such as a user's in-edges in a user-item graph.
    pub fn new(graph: &Snapshot, setup: &Setup, properties: &[String]) -> Result<Self> {
        // A label model reads the properties of its sample's own row instead.
        let properties = setup.label.as_ref().map_or(properties, |_| &[]);
        let properties = Features::fit(properties, graph, setup.train)?;
        let clock = Clock::fit(graph, setup.train);
        let names = names(&clock);
        let (mut reader, mut values) = (Reader::new(graph, &clock), Vec::new());
        for link in typical_links(graph, setup)? {
            reader.read(
                link.src,
                link.dst,
                setup.cutoff(graph, link.ts),
                &mut values,
            );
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
                deviation: variance.sqrt().max(MIN_DEVIATION) as f32,
            })
        });
        let features = features.collect();
        Ok(Self {
            clock,
            features,
            properties,
        })
    }
}

/// Samples spread over the training range, or else edges and as many links that pair the ends of
/// two different ones.
fn typical_links(graph: &Snapshot, setup: &Setup) -> Result<Vec<Link>> {
    let range = setup.train;
    if let Some(label) = &setup.label {
        let samples = label.task.links(graph, range)?;
        let stride = samples.len().div_ceil(EDGES_SAMPLED as usize).max(1);
        return Ok(samples.into_iter().step_by(stride).collect());
    }
    let stride = graph.count(range).div_ceil(EDGES_SAMPLED).max(1);
    let edges = Vec::from_iter(graph.edges(range).step_by(stride as usize));
    let others = edges.iter().cycle().skip(edges.len() * 2 / 3);
    let both = edges.iter().zip(others).flat_map(|(edge, other)| {
        let (src, ts) = (edge.src, edge.ts);
        [edge.dst, other.dst].map(|dst| Link::new(src, dst, ts))
    });
    Ok(both.collect())
}

/// Turns links into rows of standardised features.
pub struct Inputs {
    clock: Clock,
    setup: Setup,
    /// For each input: its place among all features, its mean, and the inverse of its deviation.
    columns: Vec<(usize, f32, f32)>,
    properties: Features,
}

impl Inputs {
    pub fn new(fitted: Fitted, setup: Setup) -> Result<Self> {
        let Fitted {
            clock,
            features,
            properties,
        } = fitted;
        let is_sound = clock.finest.0 > 0 && clock.scales.iter().all(|scale| scale.0 > 0);
        if !is_sound || features.is_empty() {
            return Err(Error::Invalid(
                "the model's description has no features or no time scales".into(),
            ));
        }
        let names = names(&clock);
        // Beside a label's own inputs, all of these together count as one, or they would drown those.
        let damping = (setup.label.as_ref()).map_or(1.0, |_| (features.len() as f32).sqrt());
        let columns = features.into_iter().map(|feature| {
            match names.iter().position(|name| *name == feature.name) {
                Some(place) => Ok((place, feature.mean, (feature.deviation * damping).recip())),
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
            properties,
        })
    }

    pub fn width(&self) -> usize {
        self.columns.len() + self.property_width()
    }

    /// How many numbers follow the features.
    fn property_width(&self) -> usize {
        match &self.setup.label {
            Some(label) => label.inputs.width(),
            None => LATEST_EDGES * self.properties.width(),
        }
    }

    pub fn check_graph(&self, graph: &Snapshot) -> Result<()> {
        self.properties.check(graph)
    }

    /// Reads the rows of `links` piece by piece on rayon's threads, and joins what `finish` makes
    /// of each piece.
    pub fn map(
        &self,
        graph: &Snapshot,
        links: &[Link],
        finish: impl Fn(Vec<f32>) -> Vec<f32> + Sync,
    ) -> Result<Vec<f32>> {
        let start = || Reader::new(graph, &self.clock);
        let read = |reader: &mut Reader, links| self.rows(graph, reader, links).map(&finish);
        let pieces = links.par_chunks(PIECE).map_init(start, read);
        Ok(pieces.collect::<Result<Vec<_>>>()?.concat())
    }

    fn rows(&self, graph: &Snapshot, reader: &mut Reader, links: &[Link]) -> Result<Vec<f32>> {
        let mut rows = Vec::with_capacity(links.len() * self.columns.len());
        let (mut all, mut latest) = (Vec::new(), Vec::new());
        let property_width = self.property_width();
        for link in links {
            all.clear();
            reader.read(
                link.src,
                link.dst,
                self.setup.cutoff(graph, link.ts),
                &mut all,
            );
            let columns = self.columns.iter();
            rows.extend(columns.map(|(place, mean, scale)| (all[*place] - mean) * scale));
            if property_width > 0 {
                latest.extend(reader.latest_edges());
            }
        }
        if property_width == 0 {
            return Ok(rows);
        }
        let properties = match &self.setup.label {
            Some(label) => label.read(graph, links)?,
            None => {
                ((self.properties).read(graph, latest.iter().flatten().copied())?).gather(&latest)
            }
        };
        let both = rows
            .chunks(self.columns.len())
            .zip(properties.chunks(property_width));
        Ok(Vec::from_iter(both.flat_map(|(row, properties)| [row, properties])).concat())
    }
}
