//! A trained model: storing it, moving it, and asking it.

use std::collections::HashMap;
use std::sync::Arc;

use safetensors::SafeTensors;
use tidegraph_core::{Monitor, Timestamp};
use tidegraph_storage::{NodeId, Snapshot};

use super::metadata::ModelMetadata;
use crate::architecture::{Architecture, ModelKind, Output, StateCache};
use crate::device::{DeviceChoice, DeviceOptions, Precision};
use crate::error::{Error, Result, catch_panics};
use crate::forest::FOREST;
use crate::inputs::NodeTableNames;
use crate::label::{Catalog, Estimate, LabelConfig, NoCatalog, TargetType};
use crate::link::Link;
use crate::nn::{ParamSpec, Weights};
use crate::registry::find_kind;

/// The key of the description in an exported file's metadata.
const METADATA_KEY: &str = "tidegraph";

/// A trained model. It holds no graph, so it sees whichever snapshot it is asked about.
///
/// Any [`NodeId`] at or above a snapshot's `node_bound` is a node that has no edge.
#[derive(Clone)]
pub struct Model {
    pub(crate) metadata: ModelMetadata,
    pub(crate) kind: ModelKind,
    pub(crate) architecture: Arc<dyn Architecture>,
    pub(crate) weights: Weights,
}

/// One safetensors file that holds a stored model's weights, with its description in the header.
/// The model's kind need not be registered.
pub fn export_stored(description: &str, weights: &[u8]) -> Result<Vec<u8>> {
    let header = HashMap::from([(METADATA_KEY.to_owned(), description.to_owned())]);
    let weights = SafeTensors::deserialize(weights).map_err(Error::bad_weights)?;
    safetensors::serialize(weights.tensors(), Some(header)).map_err(Error::bad_weights)
}

fn check_outputs(outputs: &[f32]) -> Result<()> {
    match outputs.iter().any(|output| output.is_nan()) {
        true => Err(Error::Invalid(
            "the model's output is not a number; train it with a lower learning_rate, and check its features for extreme values".into(),
        )),
        false => Ok(()),
    }
}

impl Model {
    /// Its kind, options, ranges and metrics, as JSON.
    pub fn description(&self) -> String {
        serde_json::to_string(&self.metadata).expect("every key is text")
    }

    /// Its weights, as safetensors.
    pub fn weights(&self) -> Result<Vec<u8>> {
        self.weights.to_safetensors()
    }

    /// The model with this description and these weights. It runs on the `device` that it was
    /// trained with or, if this machine cannot use that, on the one that `'auto'` chooses.
    pub fn load(description: &str, weights: &[u8]) -> Result<Self> {
        Self::load_on(description, weights, None)
    }

    /// As [`load`](Self::load), but `device` overrides the device that it was trained with.
    pub fn load_on(
        description: &str,
        weights: &[u8],
        device: Option<DeviceChoice>,
    ) -> Result<Self> {
        let mut metadata = ModelMetadata::parse(description)?;
        let kind = match metadata.is_forest {
            true => FOREST,
            false => find_kind(&metadata.kind)?,
        };
        let precision = Precision::F32;
        let resolve = |device| (kind.resolve_device)(DeviceOptions { device, precision });
        metadata.context.compute =
            resolve(device.unwrap_or(metadata.device)).or_else(|_| resolve(DeviceChoice::Auto))?;
        Self::assemble(metadata, kind, |params| {
            Weights::from_safetensors(params, weights)
        })
    }

    /// Builds the model that `metadata` describes. `weights` gives the values of its parameters.
    pub(crate) fn assemble(
        metadata: ModelMetadata,
        kind: ModelKind,
        weights: impl FnOnce(ParamSpec) -> Result<Weights>,
    ) -> Result<Self> {
        let build = || {
            (kind.build)(
                &metadata.options,
                &metadata.fitted,
                metadata.context.clone(),
            )
        };
        let (architecture, params) = catch_panics(build)?;
        Ok(Self {
            weights: weights(params)?,
            architecture: architecture.into(),
            metadata,
            kind,
        })
    }

    /// Lets the model save what it has computed in `cache`, and resume from it. No score changes.
    pub fn set_state_cache(&self, cache: impl StateCache + 'static) {
        self.architecture.set_state_cache(Box::new(cache));
    }

    /// The model as [`export_stored`] writes it.
    pub fn export(&self) -> Result<Vec<u8>> {
        export_stored(&self.description(), &self.weights()?)
    }

    /// Reads an exported file, and checks that `graph` has the columns that the model reads.
    pub fn import(file: &[u8], graph: &Snapshot) -> Result<Self> {
        Self::import_into(file, graph, &NoCatalog, NodeTableNames::default())
    }

    /// As [`import`](Self::import), and [binds](Self::bind) the model.
    pub fn import_into(
        file: &[u8],
        graph: &Snapshot,
        catalog: &dyn Catalog,
        tables: NodeTableNames,
    ) -> Result<Self> {
        let refuse =
            |why: String| Error::Invalid(format!("{why}; import a file that EXPORT MODEL wrote"));
        let (_, header) = SafeTensors::read_metadata(file)
            .map_err(|error| refuse(format!("this is not a whole safetensors file ({error})")))?;
        let description = (header
            .metadata()
            .iter()
            .find_map(|all| all.get(METADATA_KEY)))
        .ok_or_else(|| refuse("this safetensors file describes no Tidegraph model".into()))?;
        let mut model = Self::load(description, file)?;
        if model.needs_binding() || !tables.is_empty() {
            model = model.bind(graph, catalog, tables)?;
        }
        model.check_graph(graph)?;
        Ok(model)
    }

    /// Refuses a graph that lacks what the model reads.
    pub(crate) fn check_graph(&self, graph: &Snapshot) -> Result<()> {
        let label = self.metadata.context.label.as_ref();
        label.map_or(Ok(()), |label| label.check_graph(graph))?;
        (self.metadata.context.attributes.iter()).try_for_each(|it| it.check())?;
        self.architecture.check_graph(graph)
    }

    /// Refuses a graph whose links this model cannot score, and a model of labels.
    pub fn check_links(&self, graph: &Snapshot) -> Result<()> {
        match &self.metadata.context.label {
            None => self.check_graph(graph),
            Some(label) => Err(Error::Invalid(format!(
                "this model predicts the label {} of nodes, so use score(model, node, ts) or predict()",
                label.task.column
            ))),
        }
    }

    /// Whether it predicts a label of nodes, and not links.
    pub fn predicts_labels(&self) -> bool {
        self.metadata.context.label.is_some()
    }

    /// What makes this a label model, or an error if it is none.
    pub(crate) fn label_config(&self) -> Result<&LabelConfig> {
        self.metadata.context.label.as_deref().ok_or_else(|| {
            Error::Invalid(
                "this model predicts links, so use score(model, src, dst, ts) or recommend(); \
                 to score nodes, train with PREDICT ... FOR EACH ..."
                    .into(),
            )
        })
    }

    /// Refuses a graph that this model cannot classify, and a model of links.
    pub fn check_labels(&self, graph: &Snapshot) -> Result<()> {
        self.label_config()?;
        self.check_graph(graph)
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

    /// The score of each link.
    pub(crate) fn scores(
        &self,
        graph: &Snapshot,
        links: &[Link],
        output: Output,
        monitor: &Monitor,
    ) -> Result<Vec<f64>> {
        let estimates = self.estimates_of(self.raw_outputs(graph, links, output, monitor)?)?;
        Ok(estimates.iter().map(|estimate| estimate.score).collect())
    }

    /// A model's `outputs` as its target's type reads them, and an offset that is still to be added.
    pub(super) fn mapped(&self, mut outputs: Vec<f32>) -> Result<(Vec<f32>, f64)> {
        check_outputs(&outputs)?;
        let Some(label) = &self.metadata.context.label else {
            return Ok((outputs, 0.0));
        };
        if let Some(map) = &label.output_map {
            map.apply(label.task.target.objective(), &mut outputs);
        }
        Ok((outputs, label.offset.into()))
    }

    /// The one place where a model's outputs become scores.
    pub(crate) fn estimates_of(&self, outputs: Vec<f32>) -> Result<Vec<Estimate>> {
        let (outputs, offset) = self.mapped(outputs)?;
        let label = self.metadata.context.label.as_ref();
        let target = label.map_or(&TargetType::Boolean, |label| &label.task.target);
        let rows = outputs.chunks(target.outputs());
        Ok(rows.map(|row| target.estimate(row, offset)).collect())
    }

    /// The raw outputs for `links` in time order, in parts between which it can be cancelled.
    /// `progress` hears how many are done.
    pub(crate) fn outputs_in_chunks(
        &self,
        graph: &Snapshot,
        (links, output): (&[Link], Output),
        monitor: &Monitor,
        progress: &dyn Fn(u64),
    ) -> Result<Vec<f32>> {
        const SCORING_CHUNK_SIZE: usize = 1 << 14;
        let (mut outputs, mut done) = (Vec::with_capacity(links.len()), 0);
        for links in links.chunks(SCORING_CHUNK_SIZE) {
            monitor.check()?;
            outputs.extend(self.raw_outputs(graph, links, output, monitor)?);
            done += links.len() as u64;
            progress(done);
        }
        check_outputs(&outputs)?;
        Ok(outputs)
    }

    /// The predictions that those give.
    pub(crate) fn estimates(
        &self,
        graph: &Snapshot,
        links: (&[Link], Output),
        monitor: &Monitor,
        progress: &dyn Fn(u64),
    ) -> Result<Vec<Estimate>> {
        self.estimates_of(self.outputs_in_chunks(graph, links, monitor, progress)?)
    }

    /// The scores of those.
    pub(crate) fn scores_in_chunks(
        &self,
        graph: &Snapshot,
        links: &[Link],
        output: Output,
        monitor: &Monitor,
        progress: &dyn Fn(u64),
    ) -> Result<Vec<f64>> {
        let estimates = self.estimates(graph, (links, output), monitor, progress)?;
        Ok(estimates.iter().map(|estimate| estimate.score).collect())
    }

    /// The width of a node's embedding, or an error if the model has none.
    pub fn embedding_width(&self) -> Result<usize> {
        self.architecture.embedding_width().ok_or_else(|| {
            if self.metadata.is_forest {
                let message = "a forest has no embeddings; train the model with forest = false";
                return Error::Invalid(message.into());
            }
            Error::Invalid(format!(
                "{} looks only at pairs of nodes, so one node has no embedding; HELP embedding names the kinds that have one",
                self.metadata.kind.to_uppercase()
            ))
        })
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Model({})", self.metadata.kind)
    }
}
