//! The features that one model reads, by name, and how it standardises them.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tidegraph_storage::Snapshot;

use super::extract::{FeatureExtractor, PROPERTY_EDGES};
use super::features::names;
use super::time_scales::TimeScales;
use crate::architecture::ModelContext;
use crate::error::{Error, Result};
use crate::inputs::Features;
use crate::link::Link;

/// How many links one thread reads at a time.
const LINK_CHUNK_SIZE: usize = 128;
/// How many edges of the training range give the means and deviations.
const EDGES_SAMPLED: u64 = 2048;
/// A rare feature is not blown up by more than the inverse of this.
const MIN_DEVIATION: f64 = 0.1;

/// What PULSE takes from its training range.
#[derive(Serialize, Deserialize)]
pub struct PulseFitted {
    #[serde(rename = "clock")]
    scales: TimeScales,
    features: Vec<Feature>,
    /// Those of the ranking head, if it has a network of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ranker: Option<Vec<Feature>>,
    /// The edge properties whose latest values follow the features.
    properties: Features,
}

#[derive(Serialize, Deserialize)]
struct Feature {
    name: String,
    mean: f32,
    deviation: f32,
}

impl PulseFitted {
    pub fn new(graph: &Snapshot, context: &ModelContext, properties: &[String]) -> Result<Self> {
        // A label model reads the properties of its sample's own row instead.
        let properties = match context.label {
            Some(_) => Features::default(),
            None => context.fit_features(properties, graph)?,
        };
        let scales = TimeScales::fit(graph, context.train);
        let mut links = typical_links(graph, context)?;
        (links.iter_mut()).for_each(|link| link.ts = context.cutoff(graph, link.ts));
        let fit = |with_walks| {
            let extractor = FeatureExtractor::new(graph, &scales, &properties, with_walks);
            fit_features(extractor, names(&scales, with_walks), &links)
        };
        let ranker = context.has_ranking_head.then(|| fit(true)).transpose()?;
        Ok(Self {
            features: fit(context.label.is_none() && ranker.is_none())?,
            scales,
            ranker,
            properties,
        })
    }

    /// The inputs of the main network, and of the ranker if there is one.
    pub fn inputs(self, context: &ModelContext) -> Result<(PulseInputs, Option<PulseInputs>)> {
        let inputs = |features| PulseInputs::new(&self, features, context.clone());
        Ok((
            inputs(&self.features)?,
            self.ranker.as_deref().map(inputs).transpose()?,
        ))
    }
}

/// Leaves out the features that never vary, such as a user's in-edges in a user-item graph.
fn fit_features(
    mut extractor: FeatureExtractor,
    names: Vec<String>,
    links: &[Link],
) -> Result<Vec<Feature>> {
    let mut values = Vec::new();
    for link in links {
        extractor.read(link.src, link.dst, link.ts, &mut values)?;
    }
    let (width, rows) = (names.len(), links.len() as f64);
    let features = names.into_iter().enumerate().filter_map(|(index, name)| {
        let column = || {
            values[index..]
                .iter()
                .step_by(width)
                .map(|it| f64::from(*it))
        };
        let mean = column().sum::<f64>() / rows;
        let variance = column().map(|value| (value - mean).powi(2)).sum::<f64>() / rows;
        (variance > 1e-12 || name == "pair.is_loop").then(|| Feature {
            name,
            mean: mean as f32,
            deviation: variance.sqrt().max(MIN_DEVIATION) as f32,
        })
    });
    Ok(features.collect())
}

/// Samples spread over the training range, or else edges and as many links that pair the ends of
/// two different ones.
fn typical_links(graph: &Snapshot, context: &ModelContext) -> Result<Vec<Link>> {
    let range = context.train;
    if let Some(label) = &context.label {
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
pub struct PulseInputs {
    scales: TimeScales,
    context: ModelContext,
    /// For each input: its place among all features, its mean, and the inverse of its deviation.
    columns: Vec<(usize, f32, f32)>,
    reads_walks: bool,
    properties: Features,
}

impl PulseInputs {
    fn new(fitted: &PulseFitted, features: &[Feature], context: ModelContext) -> Result<Self> {
        let (scales, properties) = (fitted.scales, fitted.properties.clone());
        let is_valid = scales.finest.0 > 0 && scales.spans.iter().all(|scale| scale.0 > 0);
        if !is_valid || features.is_empty() {
            return Err(Error::Invalid(
                "the model's description has no features or no time scales".into(),
            ));
        }
        let (cheap, names) = (names(&scales, false).len(), names(&scales, true));
        // Beside a label's own inputs, all of these together count as one, or they would drown those.
        let shrinkage = (context.label.as_ref()).map_or(1.0, |_| (features.len() as f32).sqrt());
        let columns = features.iter().map(|feature| {
            match names.iter().position(|name| *name == feature.name) {
                Some(index) => Ok((index, feature.mean, (feature.deviation * shrinkage).recip())),
                None => Err(Error::Invalid(format!(
                    "the model reads the feature {}, which this release lacks; upgrade Tidegraph",
                    feature.name
                ))),
            }
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        Ok(Self {
            reads_walks: columns.iter().any(|column| column.0 >= cheap),
            scales,
            context,
            columns,
            properties,
        })
    }

    pub fn predicts_labels(&self) -> bool {
        self.context.label.is_some()
    }

    pub fn width(&self) -> usize {
        let attributes = self.context.attributes.as_ref();
        self.columns.len() + self.property_width() + attributes.map_or(0, |it| it.pair_width())
    }

    /// How many numbers follow the features.
    fn property_width(&self) -> usize {
        match &self.context.label {
            Some(label) => label.width(),
            None => PROPERTY_EDGES[usize::from(self.reads_walks)] * self.properties.width(),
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
        let start =
            || FeatureExtractor::new(graph, &self.scales, &self.properties, self.reads_walks);
        let read = |extractor: &mut FeatureExtractor, links| {
            let rows = self.rows(graph, extractor, links)?;
            self.context
                .with_attributes(graph, links, rows)
                .map(&finish)
        };
        let chunks = links.par_chunks(LINK_CHUNK_SIZE).map_init(start, read);
        Ok(chunks.collect::<Result<Vec<_>>>()?.concat())
    }

    fn rows(
        &self,
        graph: &Snapshot,
        extractor: &mut FeatureExtractor,
        links: &[Link],
    ) -> Result<Vec<f32>> {
        let mut rows = Vec::with_capacity(links.len() * self.columns.len());
        let (mut all, mut latest) = (Vec::new(), Vec::new());
        let property_width = self.property_width();
        for link in links {
            all.clear();
            extractor.read(
                link.src,
                link.dst,
                self.context.cutoff(graph, link.ts),
                &mut all,
            )?;
            let columns = self.columns.iter();
            rows.extend(columns.map(|(index, mean, scale)| (all[*index] - mean) * scale));
            if property_width > 0 {
                latest.extend(extractor.property_edges());
            }
        }
        if property_width == 0 {
            return Ok(rows);
        }
        let properties = match &self.context.label {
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
