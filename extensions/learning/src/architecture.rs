//! What the trainer and the scorer ask of a model, whether it predicts links or labels.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tch::Device;
use tidegraph_core::{Monitor, Options, Span, TimeRange, Timestamp};
use tidegraph_storage::{EdgeId, NodeId, Snapshot};

use crate::Result;
use crate::label::LabelConfig;
use crate::metadata::unreadable;
use crate::nn::{ParamSpec, Target, Weights, Workers};

/// A possible edge or, for a label model, a sample with its partner.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Link {
    /// The sender.
    pub src: NodeId,
    /// The receiver.
    pub dst: NodeId,
    /// When it would happen.
    pub ts: Timestamp,
    /// The row that a label model classifies. Every link that it is asked about has one.
    pub row: Option<SampleRow>,
}

/// One of a node's own rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SampleRow {
    /// Where it lies.
    pub edge: EdgeId,
    /// How many of the node's rows of the same time arrived before it.
    pub tie: u32,
}

impl Link {
    /// A possible edge.
    pub fn new(src: NodeId, dst: NodeId, ts: Timestamp) -> Self {
        let row = None;
        Self { src, dst, ts, row }
    }

    pub(crate) fn sample_row(&self) -> SampleRow {
        self.row.expect("a label model is asked only about samples")
    }
}

/// A link to learn from.
#[derive(Debug, Clone, Copy)]
pub struct Example {
    /// What is asked.
    pub link: Link,
    /// The answer, and how much it counts.
    pub target: Target,
}

/// The examples drawn for one batch of edges.
#[derive(Debug, Clone)]
pub struct ExampleBatch {
    /// The time of the batch's first edge. No example of this or a later batch is dated before it.
    pub since: Timestamp,
    /// In any order.
    pub examples: Vec<Example>,
}

/// One of a model's outputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Output {
    /// Whether the link is an edge.
    Score,
    /// Whether the receiver is the right one. A model without this head answers with the main one.
    RankScore,
    /// The sender's embedding, from a link model that has one.
    NodeEmbedding,
    /// What a label model's last layer reads of a sample.
    SampleEmbedding,
}

/// What the trainer settles for a model. It is stored with the model.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ModelContext {
    /// The training range.
    pub train: TimeRange,
    /// The edges in a batch.
    pub batch_size: usize,
    /// How long before a link's time its history stops.
    pub lead: Option<Span>,
    /// Whether there is a [`Output::RankScore`].
    #[serde(rename = "second_head")]
    pub has_ranking_head: bool,
    /// What is predicted, unless it is links.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Arc<LabelConfig>>,
}

impl ModelContext {
    /// A score at `ts` reads only the edges strictly before this time.
    ///
    /// A stored time is floored, so a step of the graph that reaches into the lead is left out whole.
    pub fn cutoff(&self, graph: &Snapshot, ts: Timestamp) -> Timestamp {
        (self.lead).map_or(ts, |lead| graph.schema().stored_time(ts - lead))
    }
}

/// A model's own defaults for the trainer's options.
#[derive(Debug, Clone, Copy)]
pub struct Defaults {
    /// The most epochs.
    pub epochs: usize,
    /// The epochs without improvement after which training stops.
    pub patience: usize,
    /// Adam's step size.
    pub learning_rate: f64,
}

/// The tensor work of one optimiser step, with its input already assembled. It calls
/// [`ForwardPass::learn`](crate::nn::ForwardPass::learn) for each of its pieces.
pub type Step<'a> = Box<dyn FnOnce(&mut Workers) + Send + 'a>;

/// The batches of an epoch, in time order.
pub type Batches<'a> = Box<dyn Iterator<Item = ExampleBatch> + Send + 'a>;

/// The steps of an epoch. Advancing it reads the graph and touches no tensor, so one thread can
/// assemble a step while another runs the one before.
pub type Steps<'a> = Box<dyn Iterator<Item = Result<Step<'a>>> + Send + 'a>;

/// A place beside one stored model for state that took long to compute. It may lose that at any time.
pub trait StateCache: Send + Sync {
    /// What was last put there.
    fn fetch(&self) -> Option<Vec<u8>>;

    /// Replaces that, if it can.
    fn put(&self, bytes: &[u8]);
}

/// A model's architecture. Its [`Weights`] are a separate value.
///
/// A score depends on the weights, the link, and the edges before [`ModelContext::cutoff`]: on nothing
/// else. A label model also sees its sample's own row, in-edges and earlier ties.
pub trait Architecture: Send + Sync {
    /// The model's own options in `WITH (...)`.
    type Options: Serialize + DeserializeOwned
    where
        Self: Sized;

    /// What it takes from the training range beside weights, such as the means of features.
    type Fitted: Serialize + DeserializeOwned
    where
        Self: Sized;

    /// Refuses options that make no model.
    fn check(_options: &Self::Options) -> Result<()>
    where
        Self: Sized,
    {
        Ok(())
    }

    /// Reads what it needs from the training range.
    fn fit(
        options: &Self::Options,
        context: &ModelContext,
        graph: &Snapshot,
    ) -> Result<Self::Fitted>
    where
        Self: Sized;

    /// Builds the model and declares its parameters in `params`.
    fn new(
        options: Self::Options,
        fitted: Self::Fitted,
        context: ModelContext,
        params: &mut ParamSpec,
    ) -> Result<Self>
    where
        Self: Sized;

    /// Refuses a graph that lacks what the model reads.
    fn check_graph(&self, _graph: &Snapshot) -> Result<()> {
        Ok(())
    }

    /// Turns batches into steps, cut into pieces that suit `device`. Steps must run in order, and
    /// need not match batches one to one. State such as memory begins afresh with each call.
    fn epoch<'a>(&'a self, graph: &'a Snapshot, batches: Batches<'a>, device: Device) -> Steps<'a>;

    /// The row of `output` for each link, computed in f32: a logit, or an embedding.
    fn predict(
        &self,
        weights: &Weights,
        graph: &Snapshot,
        links: &[Link],
        output: Output,
        monitor: &Monitor,
    ) -> Result<Vec<f32>>;

    /// Lets the model share what it has computed with later processes. Its weights must not change
    /// from now on.
    fn set_state_cache(&self, _shelf: Box<dyn StateCache>) {}

    /// The width of [`Output::SampleEmbedding`] for a label model, or else of [`Output::NodeEmbedding`] if it has that.
    fn embedding_width(&self) -> Option<usize> {
        None
    }
}

/// A model and the parameters that it declared.
pub type BuiltModel = (Box<dyn Architecture>, ParamSpec);

/// A kind of model, with its options and fitted state as JSON.
#[derive(Clone, Copy)]
pub struct ModelKind {
    /// Its name after `USING`, in lower case.
    pub name: &'static str,
    /// Its defaults for the trainer's options.
    pub defaults: Defaults,
    /// Takes and checks the model's own options.
    pub take_options: fn(&mut Options) -> Result<Value>,
    /// [`Architecture::fit`], from those options.
    pub fit: fn(&Value, &ModelContext, &Snapshot) -> Result<Value>,
    /// [`Architecture::new`], from those options and the fitted state.
    pub build: fn(&Value, &Value, ModelContext) -> Result<BuiltModel>,
}

impl ModelKind {
    /// The kind whose models are `M`.
    pub const fn of<M: Architecture + 'static>(name: &'static str, defaults: Defaults) -> Self {
        Self {
            name,
            defaults,
            take_options: |given| {
                let options = given.take()?;
                M::check(&options)?;
                to_json(&options)
            },
            fit: |options, context, graph| to_json(&M::fit(&from_json(options)?, context, graph)?),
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

fn to_json(value: &impl Serialize) -> Result<Value> {
    serde_json::to_value(value).map_err(unreadable)
}

fn from_json<T: DeserializeOwned>(value: &Value) -> Result<T> {
    T::deserialize(value).map_err(unreadable)
}
