//! A trained model: storing it, moving it, and asking it.

use std::collections::HashMap;
use std::sync::Arc;

use safetensors::SafeTensors;
use tidegraph_core::{Monitor, Timestamp};
use tidegraph_storage::{NodeId, Snapshot};

use crate::architecture::{Architecture, Link, Output, StateCache};
use crate::error::catch_panics;
use crate::metadata::ModelMetadata;
use crate::nn::{DeviceChoice, Weights};
use crate::registry::ModelSpec;
use crate::{Error, Result};

/// The key of the description in an exported file's metadata.
const METADATA_KEY: &str = "tidegraph";

/// A trained model. It holds no graph, so it sees whichever snapshot it is asked about.
///
/// Any [`NodeId`] at or above a snapshot's `node_bound` is a node that was never seen.
#[derive(Clone)]
pub struct Model {
    pub(crate) description: ModelMetadata,
    pub(crate) spec: &'static ModelSpec,
    pub(crate) architecture: Arc<dyn Architecture>,
    pub(crate) weights: Weights,
}

impl Model {
    /// Its kind, options, ranges and metrics, as JSON.
    pub fn description(&self) -> String {
        self.description.to_json()
    }

    /// Its weights, as safetensors.
    pub fn weights(&self) -> Result<Vec<u8>> {
        catch_panics(|| self.weights.to_safetensors(None))
    }

    /// The model with this description and these weights. It goes to the `device` that it was
    /// trained with, or if this machine lacks that, wherever `'auto'` goes.
    pub fn load(description: &str, weights: &[u8]) -> Result<Self> {
        let chosen = ModelMetadata::parse(description)?.device;
        let device = chosen.resolve().map_or(DeviceChoice::Auto, |_| chosen);
        Self::load_on(description, weights, device)
    }

    /// As [`load`](Self::load), on the given device.
    pub fn load_on(description: &str, weights: &[u8], device: DeviceChoice) -> Result<Self> {
        let description = ModelMetadata::parse(description)?;
        let spec = ModelSpec::find(&description.kind)?;
        catch_panics(|| {
            let ModelMetadata {
                options,
                fitted,
                context,
                ..
            } = &description;
            let (architecture, params) = (spec.kind.build)(options, fitted, context.clone())?;
            Ok(Self {
                weights: Weights::from_safetensors(&params, weights, device.resolve()?)?,
                architecture: architecture.into(),
                description,
                spec,
            })
        })
    }

    /// Lets the model leave what it has computed on `cache`, and start from what lies there. That
    /// changes no score.
    pub fn set_state_cache(&self, cache: impl StateCache + 'static) {
        self.architecture.set_state_cache(Box::new(cache));
    }

    /// One safetensors file, with the description in its metadata.
    pub fn export(&self) -> Result<Vec<u8>> {
        let metadata = HashMap::from([(METADATA_KEY.to_owned(), self.description())]);
        catch_panics(|| self.weights.to_safetensors(Some(metadata)))
    }

    /// Reads what [`export`](Self::export) wrote, and checks that `graph` has what the model reads.
    pub fn import(file: &[u8], graph: &Snapshot) -> Result<Self> {
        let refuse =
            |why: String| Error::Invalid(format!("{why}; import a file that EXPORT MODEL wrote"));
        let (_, header) = SafeTensors::read_metadata(file)
            .map_err(|error| refuse(format!("this is not a whole safetensors file ({error})")))?;
        let description = header
            .metadata()
            .as_ref()
            .and_then(|all| all.get(METADATA_KEY));
        let description = description
            .ok_or_else(|| refuse("this safetensors file describes no Tidegraph model".into()))?;
        let model = Self::load(description, file)?;
        model.check_graph(graph)?;
        Ok(model)
    }

    /// Refuses a graph that lacks what the model reads.
    pub(crate) fn check_graph(&self, graph: &Snapshot) -> Result<()> {
        let label = self.description.context.label.as_ref();
        label.map_or(Ok(()), |label| label.check_graph(graph))?;
        self.architecture.check_graph(graph)
    }

    /// Refuses a graph whose links this model cannot score, and a model of labels.
    pub fn check_links(&self, graph: &Snapshot) -> Result<()> {
        match &self.description.context.label {
            None => self.check_graph(graph),
            Some(label) => Err(Error::Invalid(format!(
                "this model predicts the label {} of nodes, so use score(model, node, ts) or predict()",
                label.task.column
            ))),
        }
    }

    /// How much each (`src`, `dst`, `ts`) looks like an edge, from 0 to 1.
    pub fn score(
        &self,
        graph: &Snapshot,
        src: &[NodeId],
        dst: &[NodeId],
        ts: &[Timestamp],
        monitor: &Monitor,
    ) -> Result<Vec<f64>> {
        self.check_links(graph)?;
        if src.len() != ts.len() || dst.len() != ts.len() {
            return Err(Error::Invalid(
                "the nodes and the times differ in number".into(),
            ));
        }
        let rows = src.iter().zip(dst).zip(ts);
        let links = Vec::from_iter(rows.map(|((&src, &dst), &ts)| Link::new(src, dst, ts)));
        self.scores(graph, &links, Output::Score, monitor)
    }

    /// The row of `output` for each link.
    pub(crate) fn raw_outputs(
        &self,
        graph: &Snapshot,
        links: &[Link],
        output: Output,
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        self.check_graph(graph)?;
        if links.is_empty() {
            return Ok(Vec::new());
        }
        catch_panics(|| (self.architecture).predict(&self.weights, graph, links, output, monitor))
    }

    /// The one place where logits become scores.
    pub(crate) fn scores(
        &self,
        graph: &Snapshot,
        links: &[Link],
        output: Output,
        monitor: &Monitor,
    ) -> Result<Vec<f64>> {
        let logits = self.raw_outputs(graph, links, output, monitor)?;
        if logits.iter().any(|logit| logit.is_nan()) {
            return Err(Error::Invalid(
                "the model's output is not a number; train it with a lower learning_rate, and check its features for extreme values".into(),
            ));
        }
        let label = self.description.context.label.as_ref();
        let offset = label.map_or(0.0, |label| f64::from(label.offset));
        let sigmoid = |logit: f32| 1.0 / (1.0 + (-f64::from(logit) - offset).exp());
        Ok(logits.into_iter().map(sigmoid).collect())
    }

    /// The same for `links` in time order, in parts between which it can be cancelled. `progress`
    /// hears how many are done.
    pub(crate) fn scores_in_chunks(
        &self,
        graph: &Snapshot,
        links: &[Link],
        output: Output,
        monitor: &Monitor,
        progress: &dyn Fn(u64),
    ) -> Result<Vec<f64>> {
        const SCORING_CHUNK_SIZE: usize = 1 << 14;
        let mut scores = Vec::with_capacity(links.len());
        for links in links.chunks(SCORING_CHUNK_SIZE) {
            monitor.check()?;
            scores.extend(self.scores(graph, links, output, monitor)?);
            progress(scores.len() as u64);
        }
        Ok(scores)
    }

    /// The width of a node's embedding, or an error if the model has none.
    pub fn embedding_width(&self) -> Result<usize> {
        self.architecture.embedding_width().ok_or_else(|| {
            Error::Invalid(format!(
                "{} looks only at pairs of nodes, so one node has no embedding; train TGN or GRAPHMIXER for that",
                self.description.kind.to_uppercase()
            ))
        })
    }

    /// The embeddings of nodes at their times, row after row, and which of the nodes have one.
    ///
    /// For a link model all do. A label model embeds a node's latest sample, if there is any.
    pub fn embed(
        &self,
        graph: &Snapshot,
        nodes: &[(NodeId, Timestamp)],
        monitor: &Monitor,
    ) -> Result<(Vec<f32>, Vec<bool>)> {
        self.embedding_width()?;
        if self.predicts_labels() {
            return self.embed_samples(graph, nodes, monitor);
        }
        // The receiver of a loop costs nothing more.
        let loops = Vec::from_iter(nodes.iter().map(|&(node, ts)| Link::new(node, node, ts)));
        let values = self.raw_outputs(graph, &loops, Output::NodeEmbedding, monitor)?;
        Ok((values, vec![true; nodes.len()]))
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Model({})", self.description.kind)
    }
}
