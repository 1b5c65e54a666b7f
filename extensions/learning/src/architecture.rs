//! The traits that a model implements, whether it predicts links or labels.

use std::any::Any;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidegraph_core::{Monitor, Options, Span, TimeRange, Timestamp};
use tidegraph_storage::Snapshot;

use crate::device::DeviceOptions;
use crate::error::{Error, Result, catch_panics};
use crate::inputs::{Features, NodeAttributes, is_attribute};
use crate::label::LabelConfig;
use crate::link::{ExampleBatch, Link, cutoff};
use crate::nn::{ParamSpec, Weights};
use crate::objective::Objective;

/// A model's architecture. Its [`Weights`] are a separate value.
///
/// A score must depend only on the weights, the link, and the edges before
/// [`ModelContext::cutoff`]. Where a label's sample is a row, the model also sees that row, its
/// in-edges, and the node's earlier rows of the same time.
pub trait Architecture: Any + Send + Sync {
    /// The model's own options in `WITH (...)`.
    type Options: Serialize + DeserializeOwned
    where
        Self: Sized;

    /// What it computes from the training range besides weights, such as the means of features.
    type Fitted: Serialize + DeserializeOwned
    where
        Self: Sized;

    /// Refuses options that are not valid.
    fn check(_options: &Self::Options) -> Result<()>
    where
        Self: Sized,
    {
        Ok(())
    }

    /// Computes the fitted state, before training.
    fn fit(
        options: &Self::Options,
        context: &ModelContext,
        graph: &Snapshot,
    ) -> Result<Self::Fitted>
    where
        Self: Sized;

    /// The fitted state of a model that goes on from a stored model's weights, given that model's
    /// and the result of [`fit`](Self::fit). It must keep all that gives the weights their meaning.
    fn refit(stored: Self::Fitted, _fresh: Self::Fitted) -> Self::Fitted
    where
        Self: Sized,
    {
        stored
    }

    /// Builds the model and declares its parameters in `params`.
    fn new(
        options: Self::Options,
        fitted: Self::Fitted,
        context: ModelContext,
        params: &mut ParamSpec,
    ) -> Result<Self>
    where
        Self: Sized;

    /// Refuses a graph that lacks a column which the model reads.
    fn check_graph(&self, _graph: &Snapshot) -> Result<()> {
        Ok(())
    }

    /// Starts training from the given weights. The seed must decide all that is random, such as
    /// dropout. Only a model with no parameters may leave this out.
    fn train_state<'a>(
        &'a self,
        _graph: &'a Snapshot,
        _weights: &Weights,
        _learning_rate: f64,
        _seed: u64,
    ) -> Option<Box<dyn TrainState + 'a>> {
        None
    }

    /// The `output` for each link, row after row: a logit, or an embedding.
    fn predict(
        &self,
        weights: &Weights,
        graph: &Snapshot,
        links: &[Link],
        output: Output,
        monitor: &Monitor,
    ) -> Result<Vec<f32>>;

    /// A label model's [`Output::Score`] for each row of `given`, which it reads in place of
    /// [`LabelConfig::read`]. `explain()` and rows that are not stored need this.
    fn predict_given(
        &self,
        _weights: &Weights,
        _graph: &Snapshot,
        _given: &GivenInputs,
        _monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        let message = "this kind of model scores only stored rows, and cannot be explained";
        Err(Error::Invalid(message.into()))
    }

    /// Lets the model share what it computes with later processes. Its weights are final by then.
    fn set_state_cache(&self, _cache: Box<dyn StateCache>) {}

    /// The width of its embeddings, if it has any: [`Output::SampleEmbedding`] for a label model,
    /// and [`Output::NodeEmbedding`] for a link model.
    fn embedding_width(&self) -> Option<usize> {
        None
    }
}

/// Samples whose own inputs do not come from the graph. Many may have the same link.
#[derive(Default)]
pub struct GivenInputs {
    /// Links without rows. Each sees the edges strictly before its time.
    pub links: Vec<Link>,
    /// The place of each sample's link in `links`.
    pub link_indices: Vec<usize>,
    /// A row of [`LabelConfig::width`] numbers for each sample.
    pub inputs: Vec<f32>,
}

/// A model's weights and optimiser during training.
///
/// The model owns its steps. The trainer draws the examples, validates, averages weights and stops.
pub trait TrainState {
    /// Takes the optimiser steps of one epoch, which need not match the batches one to one. After
    /// each step it must call `after_step` with itself, and return any error from that.
    fn train_epoch(&mut self, batches: EpochBatches, after_step: AfterStep) -> Result<()>;

    /// A copy of the current weights.
    fn weights(&self) -> Weights;

    /// The sum of the main head's weighted losses since the last call. It must not be finite if
    /// training has diverged.
    fn take_loss(&mut self) -> f64;
}

/// The batches of an epoch. They are in time order unless [`ModelKind::shuffles`] is set.
pub type EpochBatches<'a> = Box<dyn Iterator<Item = ExampleBatch> + Send + 'a>;

/// The trainer's callback after each optimiser step.
pub type AfterStep<'a> = &'a mut dyn FnMut(&mut dyn TrainState) -> Result<()>;

/// Passes `items` to `consume`, while another thread computes up to `ahead` further items. With
/// this, a model reads the graph for its next step while it runs the current one.
pub fn pipeline<T: Send>(
    items: impl Iterator<Item = Result<T>> + Send,
    ahead: usize,
    consume: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    std::thread::scope(|scope| {
        let (sender, receiver) = sync_channel(ahead);
        let produce = move || {
            for item in items {
                if sender.send(item?).is_err() {
                    break;
                }
            }
            Ok(())
        };
        let producer = scope.spawn(|| catch_panics(produce));
        let consumed = receiver.into_iter().try_for_each(consume);
        let produced = producer.join().expect("its panics are caught");
        produced.and(consumed)
    })
}

/// What a model is asked to compute for a link.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Output {
    /// The main head's logit: that the link is an edge, or that the sample is positive. For a number
    /// or a class, it is the outputs that [`ModelContext::objective`] reads.
    Score,
    /// The ranking head's logit, which orders receivers. A model without that head gives its score.
    RankScore,
    /// The sender's embedding, from a link model.
    NodeEmbedding,
    /// The input of a label model's last layer.
    SampleEmbedding,
    /// The embeddings of both ends side by side, from a network whose head reads those.
    PairEmbedding,
}

/// The settings that the trainer chooses for a model. They are stored with it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ModelContext {
    /// The training range.
    pub train: TimeRange,
    /// The number of edges in a batch.
    pub batch_size: usize,
    /// How long before a link's time its history ends.
    pub lead: Option<Span>,
    /// Whether the examples have weights for a ranking head.
    #[serde(rename = "second_head")]
    pub has_ranking_head: bool,
    /// The label to predict. A link model has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Arc<LabelConfig>>,
    /// The attributes that a link model reads. A label model has its own among its inputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Arc<NodeAttributes>>,
    /// The result of [`ModelKind::resolve_device`] in this process. It is not stored.
    #[serde(skip)]
    pub compute: DeviceOptions,
}

impl ModelContext {
    /// A score at `ts` reads only the edges strictly before this time.
    pub fn cutoff(&self, graph: &Snapshot, ts: Timestamp) -> Timestamp {
        cutoff(graph, ts, self.lead)
    }

    /// The loss of the main head.
    pub fn objective(&self) -> Objective {
        (self.label.as_ref()).map_or(Objective::Logistic, |it| it.task.target.objective())
    }

    /// How many outputs the main head has: one, or one for each class.
    pub fn outputs(&self) -> usize {
        self.label.as_ref().map_or(1, |it| it.task.target.outputs())
    }

    /// How many numbers the attributes of a node have.
    pub fn attribute_width(&self) -> usize {
        self.attributes.as_ref().map_or(0, |it| it.width())
    }

    /// `rows`, one for each of `links`, each followed by the attributes of both ends if there are any.
    pub fn with_attributes(
        &self,
        graph: &Snapshot,
        links: &[Link],
        rows: Vec<f32>,
    ) -> Result<Vec<f32>> {
        let Some(attributes) = self.attributes.as_ref().filter(|_| !links.is_empty()) else {
            return Ok(rows);
        };
        let at_cutoff = |it: &Link| Link::new(it.src, it.dst, self.cutoff(graph, it.ts));
        let pairs = attributes.read_pairs(graph, links.iter().map(at_cutoff))?;
        let both =
            (rows.chunks(rows.len() / links.len())).zip(pairs.chunks(attributes.pair_width()));
        Ok(Vec::from_iter(both.flat_map(|(row, pair)| [row, pair])).concat())
    }

    /// The graph's columns among `names`, standardised over the training range. A label model has
    /// them already.
    pub fn fit_features(&self, names: &[String], graph: &Snapshot) -> Result<Features> {
        let own = names.iter().filter(|name| !is_attribute(graph, name));
        match &self.label {
            Some(label) => Ok(label.inputs.features.clone()),
            None => Features::fit(&Vec::from_iter(own.cloned()), graph, self.train),
        }
    }
}

/// A cache beside one stored model, for state that is slow to compute. It may be lost at any time.
pub trait StateCache: Send + Sync {
    /// The bytes that were last put.
    fn fetch(&self) -> Option<Vec<u8>>;

    /// Replaces the bytes, if the cache can be written.
    fn put(&self, bytes: &[u8]);
}

/// What a kind of model can be trained to predict.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SupportedTasks {
    /// Links only.
    Links,
    /// Node labels only.
    Labels,
    /// Either.
    Both,
}

/// A model, and the parameters that it declared.
pub type BuiltModel = (Box<dyn Architecture>, ParamSpec);

/// A kind of model: its name, its constructor, and how it is trained. Start from [`ModelKind::of`].
#[derive(Clone, Copy)]
pub struct ModelKind {
    /// Its name after `USING`, in lower case.
    pub name: &'static str,
    /// What it can predict.
    pub tasks: SupportedTasks,
    /// The default of `epochs`.
    pub epochs: usize,
    /// The default of `sample_budget`, if `epochs` is not given.
    pub sample_budget: Option<u64>,
    /// The default of `patience`.
    pub patience: usize,
    /// The default of `learning_rate` for links.
    pub learning_rate: f64,
    /// The default of `learning_rate` for labels.
    pub label_learning_rate: f64,
    /// The upper limit of the default `batch_size` for labels.
    pub label_batch_size: usize,
    /// Defaults that override those of [`Architecture::Options`], as names and values.
    pub presets: &'static [(&'static str, &'static str)],
    /// Further such defaults, for link models alone.
    pub link_presets: &'static [(&'static str, &'static str)],
    /// Whether batches come in random order, which suits only a model that carries no state.
    pub shuffles: bool,
    /// Whether its ranking head trains on [`ExampleBatch::lists`], and not on the examples.
    pub ranks_lists: bool,
    /// The default of `average_weights`.
    pub averages: bool,
    /// Whether a link's score has the same bits at any position in any batch.
    pub is_batch_invariant: bool,
    /// Whether DyGLib's evaluation shows it only the edges before each batch.
    pub has_batch_history_in_dyglib: bool,
    /// Turns the `device` and `precision` that were asked for into those that the model will use.
    pub resolve_device: fn(DeviceOptions) -> Result<DeviceOptions>,
    /// Takes and checks the model's own options, and gives them as JSON.
    pub take_options: fn(&mut Options) -> Result<Value>,
    /// [`Architecture::fit`], with the options and the result as JSON.
    pub fit: fn(&Value, &ModelContext, &Snapshot) -> Result<Value>,
    /// [`Architecture::refit`], with the states as JSON.
    pub refit: fn(&Value, &Value) -> Result<Value>,
    /// [`Architecture::new`], with the options and the fitted state as JSON.
    pub build: fn(&Value, &Value, ModelContext) -> Result<BuiltModel>,
}

impl ModelKind {
    /// The kind whose models are `M`. They run on the CPU, and get their batches in time order.
    pub const fn of<M: Architecture + 'static>(name: &'static str) -> Self {
        Self {
            name,
            tasks: SupportedTasks::Both,
            epochs: 50,
            sample_budget: None,
            patience: 5,
            learning_rate: 1e-3,
            label_learning_rate: 1e-3,
            label_batch_size: 1000,
            presets: &[],
            link_presets: &[],
            shuffles: false,
            ranks_lists: false,
            averages: false,
            is_batch_invariant: false,
            has_batch_history_in_dyglib: false,
            resolve_device: DeviceOptions::cpu_only,
            take_options: |given| {
                let options = given.take()?;
                M::check(&options)?;
                to_json(&options)
            },
            fit: |options, context, graph| to_json(&M::fit(&from_json(options)?, context, graph)?),
            refit: |stored, fresh| to_json(&M::refit(from_json(stored)?, from_json(fresh)?)),
            build: |options, fitted, context| {
                let (options, mut params) = (from_json(options)?, ParamSpec::default());
                M::check(&options)?;
                let model = M::new(options, from_json(fitted)?, context, &mut params)?;
                params.check_size()?;
                Ok((Box::new(model), params))
            },
        }
    }
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<Value> {
    serde_json::to_value(value).map_err(Error::bad_description)
}

pub(crate) fn from_json<T: DeserializeOwned>(value: &Value) -> Result<T> {
    T::deserialize(value).map_err(Error::bad_description)
}
