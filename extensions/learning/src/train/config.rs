//! The options of a training run, read and checked before any work.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tidegraph_core::{Monitor, Options, Span};
use tidegraph_sampling::{SampleKind, SamplerOptions, Strategy};
use tidegraph_storage::Snapshot;

use super::question::Question;
use crate::architecture::{ModelContext, ModelKind, SupportedTasks};
use crate::device::{DeviceChoice, DeviceOptions};
use crate::error::{Error, Result};
use crate::forest::FOREST;
use crate::inputs::NodeTables;
use crate::label::{LabelOptions, TargetType, TaskKind, refuse_link_options};
use crate::split::Part;

const MAX_EPOCHS: usize = 1_000_000;

/// The `loss` option: how the samples of a batch are weighted in its cross-entropy.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LossWeighting {
    /// Every sample weighs as much as an edge. Kinds that are drawn once for each timestamp, and not
    /// for each edge, weigh more where they are few.
    #[default]
    Samples,
    /// The loss is the sum of each kind's mean, as in the code of DINS's authors. Where pairs seldom
    /// recur, the few enhancement samples then cancel all the temporal negatives.
    Kinds,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct TrainOptions {
    /// The strategy that draws negatives, or a sum of strategies.
    pub negatives: Strategy,
    /// How far ahead to forecast: a score at t reads only edges before t - lead.
    pub lead: Option<Span>,
    /// The maximum number of epochs.
    pub epochs: Option<usize>,
    /// About how many samples a link model trains on in all.
    pub sample_budget: Option<u64>,
    /// Training stops after this many epochs with no better validation AP or, for a label, loss.
    pub patience: Option<usize>,
    /// Adam's step size.
    pub learning_rate: Option<f64>,
    /// How the samples of a batch are weighted.
    pub loss: LossWeighting,
    /// Whether a running average of the weights is validated and kept, instead of the last weights.
    pub average_weights: Option<bool>,
}

/// Everything about a training run except its graph and ranges.
#[derive(Clone)]
pub struct TrainConfig {
    pub kind: ModelKind,
    pub options: TrainOptions,
    pub sampler: SamplerOptions,
    /// The model's own options.
    pub model: Value,
    /// The device that was asked for.
    pub device: DeviceChoice,
    /// The device and the precision that the model uses.
    pub compute: DeviceOptions,
    /// A link model has none.
    pub label: Option<Question>,
    /// The tables of nodes that the options name.
    pub tables: NodeTables,
    /// Whether `kind` is PULSE's forest.
    pub is_forest: bool,
    /// Whether `batch_size` was given, and whether `features` was. Their defaults depend on the graph.
    pub has_batch_size: bool,
    pub has_features: bool,
}

/// The options of the trainer and the samplers that have no meaning for a label model.
fn link_only_options() -> Vec<String> {
    let of_samplers = json!(SamplerOptions::default());
    let names = of_samplers.as_object().into_iter().flat_map(Map::keys);
    let names = names.filter(|name| !matches!(name.as_str(), "batch_size" | "seed"));
    let own = ["negatives", "lead", "loss", "sample_budget", "protocol"].map(String::from);
    own.into_iter().chain(names.cloned()).collect()
}

/// The `features` among a model's own options.
pub fn features_among(options: &Value) -> Vec<String> {
    let features = options["features"].as_array().into_iter().flatten();
    features
        .filter_map(Value::as_str)
        .map(str::to_owned)
        .collect()
}

impl TrainConfig {
    /// Takes the options of the trainer, of the samplers and of the model.
    pub fn take(
        kind: ModelKind,
        given: &mut Options,
        label: Option<Question>,
        tables: &NodeTables,
    ) -> Result<Self> {
        let mut is_forest = false;
        if let Some(question) = &label {
            refuse_link_options(given, &link_only_options())?;
            is_forest = kind.name == FOREST.name && question.take_forest(given)?;
            let balancing = LabelOptions::OF_BALANCING
                .into_iter()
                .find(|it| given.contains(it));
            if let Some(option) = balancing.filter(|_| question.task.target != TargetType::Boolean)
            {
                return Err(Error::option(
                    option,
                    "applies only to a target that is true or false",
                ));
            }
            LabelOptions::take(given, question.clause.as_ref())?;
        }
        let kind = if is_forest { FOREST } else { kind };
        given.set_default("with_edges", true);
        let link_presets = kind.link_presets.iter().filter(|_| label.is_none());
        for (name, value) in kind.presets.iter().chain(link_presets) {
            given.set_default(name, value);
        }
        let (options, device): (TrainOptions, DeviceOptions) = (given.take()?, given.take()?);
        let config = Self {
            kind,
            options,
            label,
            tables: tables.clone(),
            is_forest,
            has_batch_size: given.contains("batch_size"),
            has_features: given.contains("features"),
            sampler: given.take()?,
            model: (kind.take_options)(given)?,
            device: device.device,
            compute: (kind.resolve_device)(device)?,
        };
        config.validate()?;
        Ok(config)
    }

    fn validate(&self) -> Result<()> {
        self.sampler.validate()?;
        let features = features_among(&self.model);
        for (index, name) in features.iter().enumerate() {
            if (features[index + 1..].iter()).any(|later| later.eq_ignore_ascii_case(name)) {
                return Err(Error::option("features", format!("{name} is listed twice")));
            }
        }
        let (name, tasks) = (self.kind.name.to_uppercase(), self.kind.tasks);
        if tasks == SupportedTasks::Labels && self.label.is_none() {
            return Err(Error::Invalid(format!(
                "{name} predicts a label of nodes; name its column, as in WITH (label = 'paid'), or add PREDICT"
            )));
        }
        let reads_features = self.model.get("features").is_some();
        let (kinds, rate) = (self.sample_kinds(), self.learning_rate());
        let (option, reason) = if tasks == SupportedTasks::Links && self.label.is_some() {
            ("label", format!("{name} predicts only links"))
        } else if self.label.is_none() && !self.tables.names.is_empty() && !reads_features {
            ("nodes", format!("{name} reads no attributes"))
        } else if !self.sampler.with_edges {
            ("with_edges", "training always learns from the edges".into())
        } else if !kinds.contains(&SampleKind::Edge) {
            ("without", "training always learns from the edges".into())
        } else if kinds.iter().all(|kind| kind.label()) {
            ("without", "leaves no negatives to learn from".into())
        } else if !(1..=MAX_EPOCHS).contains(&self.options.epochs.unwrap_or(1)) {
            ("epochs", format!("must be from 1 to {MAX_EPOCHS}"))
        } else if self.options.sample_budget == Some(0) {
            ("sample_budget", "must be at least 1".into())
        } else if self.patience() == 0 {
            ("patience", "must be at least 1".into())
        } else if !(rate.is_finite() && rate > 0.0) {
            ("learning_rate", "must be a number above 0".into())
        } else {
            return Ok(());
        };
        Err(Error::option(option, reason))
    }

    fn sample_kinds(&self) -> Vec<SampleKind> {
        self.options.negatives.kinds(&self.sampler)
    }

    /// Negatives that change the sender or the time hurt the ranking of receivers. If they are mixed
    /// with negatives that change only the receiver, a second head trains on the latter alone. A model
    /// that trains on lists has that head whatever they are mixed with.
    pub fn has_ranking_head(&self) -> bool {
        let kinds = self.sample_kinds();
        let trains_ranking = |kind: &SampleKind| {
            let is_fallback = self.options.negatives.counts_as(*kind, &self.sampler) != *kind;
            kind.keeps_sender_and_time() && !kind.label() && !is_fallback
        };
        (self.kind.ranks_lists || kinds.iter().any(trains_ranking))
            && !kinds.iter().all(|it| it.keeps_sender_and_time())
    }

    pub fn averages_weights(&self) -> bool {
        self.options.average_weights.unwrap_or(self.kind.averages)
    }

    pub fn patience(&self) -> usize {
        self.options.patience.unwrap_or(self.kind.patience)
    }

    pub fn learning_rate(&self) -> f64 {
        self.options.learning_rate.unwrap_or(match self.label {
            Some(_) => self.kind.label_learning_rate,
            None => self.kind.learning_rate,
        })
    }

    /// The options with their defaults filled in, for a model's metadata.
    pub fn resolved_options(&self, graph: &Snapshot, context: &ModelContext) -> Map<String, Value> {
        let own = json!({
            "negatives": self.options.negatives,
            "lead": self.options.lead,
            "max_epochs": self.plan(graph.count(context.train)).epochs,
            "sample_budget": self.sample_budget(graph.count(context.train)),
            "patience": self.patience(),
            "learning_rate": self.learning_rate(),
            "loss": self.options.loss,
            "average_weights": self.averages_weights(),
            "device": self.compute.device,
            "precision": self.compute.precision,
        });
        let sampler = SamplerOptions {
            batch_size: context.batch_size,
            temporal_horizon: Some(self.sampler.horizon(graph.step_before(context.train.end))),
            ..self.sampler.clone()
        };
        let parts = [
            json!(self.label.as_ref().map(|it| &it.options)),
            own,
            json!(sampler),
        ];
        let all = parts.iter().filter_map(Value::as_object).flatten();
        let mut all = Map::from_iter(all.map(|(name, value)| (name.clone(), value.clone())));
        let unused =
            (self.label.as_ref()).map_or(vec!["with_edges".into()], |_| link_only_options());
        all.retain(|name, _| !unused.contains(name));
        if !self.tables.names.is_empty() {
            self.tables.names.record(&mut all);
        }
        if let Some(Question { task, clause, .. }) = &self.label {
            if let Some(clause) = clause {
                all.shift_insert(0, "for_each".into(), json!(clause.each));
                all.shift_insert(0, "predict".into(), json!(clause.expression));
            }
            if let TaskKind::Forecast(schedule) = task.kind {
                all["active"] = json!(schedule.active);
                all["every"] = json!(schedule.every(graph, context.train, Part::Train));
            }
            all.retain(|name, value| name != "per_row" || *value == true);
            if task.target != TargetType::Boolean {
                all.retain(|name, _| !LabelOptions::OF_BALANCING.contains(&&**name));
            }
        }
        if self.is_forest {
            all.retain(|name, _| {
                name != "batch_size" && !LabelOptions::OF_NETWORKS.contains(&&**name)
            });
            all.insert("forest".into(), true.into());
        }
        all
    }

    /// Says where training runs, and what may be wrong with its tables of nodes.
    pub fn report_start(&self, graph: &Snapshot, monitor: &Monitor) {
        let DeviceOptions { device, precision } = self.compute;
        monitor.notice(format!("training on {device}, in {precision}"));
        let looks_ahead = self.label.as_ref().is_none_or(|it| it.task.is_forecast());
        self.tables.report(graph, looks_ahead, monitor);
    }
}
