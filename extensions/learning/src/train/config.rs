//! The options of a training run, read and checked before any work.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tch::Device;
use tidegraph_core::{Options, Span};
use tidegraph_sampling::{SampleKind, SamplerOptions, Strategy};
use tidegraph_storage::Snapshot;

use super::LossWeighting;
use crate::architecture::ModelContext;
use crate::label::{LabelOptions, refuse_link_options};
use crate::nn::{DeviceChoice, Precision};
use crate::registry::{ModelSpec, SupportedTasks};
use crate::{Error, Result};

/// The most epochs that can be asked for.
const MAX_EPOCHS: usize = 1_000_000;
/// The options of the trainer and the sampler that say nothing about a label.
const LINK_ONLY_OPTIONS: &[&str] = &[
    "negatives",
    "lead",
    "loss",
    "temporal_samples",
    "temporal_horizon",
    "cap",
    "without",
    "with_edges",
    "per_edge",
];

/// How the trainer feeds a kind of model.
#[derive(Debug, Clone, Copy)]
pub struct TrainingStyle {
    /// Whether batches come in random order. Only a model that carries no state can take them so.
    pub shuffles: bool,
    /// Whether a running average of the weights is validated and kept instead of the last weights.
    pub averages: bool,
    /// By default, training runs no more epochs than it takes to see this many samples.
    pub sample_budget: Option<u64>,
    /// The default of the `loss` option.
    pub loss_weighting: LossWeighting,
    /// The most samples in a batch of a label model, unless `batch_size` is given.
    pub label_batch_size: usize,
    /// The default of a label model's `learning_rate`.
    pub label_learning_rate: f64,
}

impl TrainingStyle {
    /// As the networks' papers train them.
    pub const IN_ORDER: Self = Self {
        shuffles: false,
        averages: false,
        sample_budget: None,
        loss_weighting: LossWeighting::Kinds,
        label_batch_size: 1000,
        label_learning_rate: 1e-3,
    };
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct TrainOptions {
    /// The strategy that draws negatives, or a sum of strategies.
    pub negatives: Strategy,
    /// How far ahead to forecast: a score at t reads only edges before t - lead.
    pub lead: Option<Span>,
    /// The most passes over the training range.
    pub epochs: Option<usize>,
    /// Training stops after this many epochs with no better validation AP.
    pub patience: Option<usize>,
    /// Adam's step size.
    pub learning_rate: Option<f64>,
    /// Whether each kind of sample or each sample counts equally.
    pub loss: Option<LossWeighting>,
    /// Where the model is trained.
    pub device: DeviceChoice,
    /// The type of matrix products in training.
    pub precision: Precision,
}

/// Everything about a training run but its graph and ranges.
#[derive(Clone)]
pub struct TrainConfig {
    pub spec: &'static ModelSpec,
    pub options: TrainOptions,
    pub sampler: SamplerOptions,
    /// The model's own options.
    pub model: Value,
    pub device: Device,
    /// There are none for a link model.
    pub label: Option<LabelOptions>,
    /// Whether `batch_size` was given, and whether `features` was. Their defaults depend on the graph.
    pub has_batch_size: bool,
    pub has_features: bool,
}

impl TrainConfig {
    /// Takes the options of the trainer, of the sampler and of the model.
    pub fn take(spec: &'static ModelSpec, given: &mut Options) -> Result<Self> {
        let label = LabelOptions::take(given)?;
        if label.is_some() {
            refuse_link_options(given, LINK_ONLY_OPTIONS)?;
        }
        let options: TrainOptions = given.take()?;
        given.set_default("with_edges", true);
        for (name, value) in spec.presets {
            given.set_default(name, value);
        }
        let config = Self {
            spec,
            label,
            has_batch_size: given.contains("batch_size"),
            has_features: given.contains("features"),
            sampler: given.take()?,
            model: (spec.kind.take_options)(given)?,
            device: options.device.resolve()?,
            options,
        };
        config.validate()?;
        Ok(config)
    }

    fn validate(&self) -> Result<()> {
        self.sampler.validate()?;
        let name = self.spec.kind.name.to_uppercase();
        match (self.spec.tasks, &self.label) {
            (SupportedTasks::Labels, None) => {
                return Err(Error::Invalid(format!(
                    "{name} predicts a label of nodes; name its column, as in WITH (label = 'paid')"
                )));
            }
            (SupportedTasks::Links, Some(_)) => {
                return Err(Error::option(
                    "label",
                    format!("{name} predicts only links"),
                ));
            }
            _ => {}
        }
        let (kinds, rate) = (self.kinds(), self.learning_rate());
        let (option, reason) = if !self.sampler.with_edges {
            ("with_edges", "training always learns from the edges".into())
        } else if !kinds.contains(&SampleKind::Edge) {
            ("without", "training always learns from the edges".into())
        } else if kinds.iter().all(|kind| kind.label()) {
            ("without", "leaves no negatives to learn from".into())
        } else if self
            .options
            .epochs
            .is_some_and(|epochs| !(1..=MAX_EPOCHS).contains(&epochs))
        {
            ("epochs", format!("must be from 1 to {MAX_EPOCHS}"))
        } else if self.patience() == 0 {
            ("patience", "must be at least 1".into())
        } else if !(rate.is_finite() && rate > 0.0) {
            ("learning_rate", "must be a number above 0".into())
        } else {
            return Ok(());
        };
        Err(Error::option(option, reason))
    }

    pub fn kinds(&self) -> Vec<SampleKind> {
        self.options.negatives.kinds(&self.sampler)
    }

    /// Whether random receivers are drawn for their own sake, and not only to fill in.
    pub fn draws_receivers(&self) -> bool {
        let only_fills_in = |name| matches!(name, "historical" | "inductive");
        let fills_in = self.options.negatives.names().all(only_fills_in);
        self.kinds().contains(&SampleKind::Receiver) && !fills_in
    }

    /// Other kinds teach *when* at a cost in *who*, which the second head wins back.
    pub fn has_ranking_head(&self) -> bool {
        let is_other = |kind: &SampleKind| !matches!(kind, SampleKind::Edge | SampleKind::Receiver);
        self.draws_receivers() && self.kinds().iter().any(is_other)
    }

    pub fn loss_weighting(&self) -> LossWeighting {
        self.options.loss.unwrap_or(self.spec.style.loss_weighting)
    }

    pub fn patience(&self) -> usize {
        self.options
            .patience
            .unwrap_or(self.spec.kind.defaults.patience)
    }

    pub fn learning_rate(&self) -> f64 {
        self.options.learning_rate.unwrap_or(match self.label {
            Some(_) => self.spec.style.label_learning_rate,
            None => self.spec.kind.defaults.learning_rate,
        })
    }

    /// The most epochs over a training range of this many edges.
    pub fn epochs(&self, edges: u64) -> usize {
        if self.label.is_some() {
            return (self.options.epochs).unwrap_or(self.spec.kind.defaults.epochs);
        }
        let per_edge = self.kinds().into_iter().map(|kind| match kind {
            SampleKind::Temporal => self.sampler.temporal_samples,
            SampleKind::Historical | SampleKind::Inductive => self.sampler.per_edge,
            SampleKind::Receiver if !self.draws_receivers() => 0,
            SampleKind::Receiver if self.options.negatives.names().any(|name| name == "random") => {
                self.sampler.per_edge
            }
            SampleKind::Loop => 0,
            _ => 1,
        });
        let samples = edges.saturating_mul(per_edge.sum::<usize>() as u64).max(1);
        let budget = self.spec.style.sample_budget.unwrap_or(u64::MAX);
        let usual = budget
            .div_ceil(samples)
            .min(self.spec.kind.defaults.epochs as u64);
        self.options.epochs.unwrap_or(usual as usize)
    }

    /// The options as they were resolved, for a model's description.
    pub fn resolved_options(&self, graph: &Snapshot, context: &ModelContext) -> Map<String, Value> {
        let own = json!({
            "negatives": self.options.negatives,
            "lead": self.options.lead,
            "max_epochs": self.epochs(graph.count(context.train)),
            "patience": self.patience(),
            "learning_rate": self.learning_rate(),
            "loss": self.loss_weighting(),
            "device": crate::nn::device_name(self.device),
            "precision": self.options.precision.resolve(self.device),
        });
        let sampler = SamplerOptions {
            batch_size: context.batch_size,
            temporal_horizon: Some(self.sampler.horizon(graph.step_before(context.train.end))),
            ..self.sampler.clone()
        };
        let parts = [json!(self.label), own, json!(sampler)];
        let specs = parts.iter().filter_map(Value::as_object).flatten();
        let unused = self
            .label
            .as_ref()
            .map_or(&["with_edges"][..], |_| LINK_ONLY_OPTIONS);
        let specs = specs.filter(|(name, _)| !unused.contains(&name.as_str()));
        specs
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }

    /// The notice that says where training runs.
    pub fn device_notice(&self) -> String {
        let device = crate::nn::device_name(self.device);
        let precision = self.options.precision.resolve(self.device);
        format!("training on {device}, with {precision} products")
    }
}
