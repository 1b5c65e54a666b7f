//! The option `init_from`: training that goes on from a stored model's weights.

use std::mem::discriminant;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tidegraph_core::{Options, TimeRange};
use tidegraph_storage::Snapshot;

use super::config::TrainConfig;
use super::init::Untrained;
use super::question::Statement;
use crate::architecture::ModelKind;
use crate::error::{Error, Result};
use crate::fingerprint::Fingerprint;
use crate::label::{LabelConfig, LabelWindow, LabelledSamples, OutputMap, TargetType, TaskKind};
use crate::model::{Model, as_written};
use crate::nn::Weights;
use crate::split::{Ranges, SplitOptions};

/// The options that pose a task, as a model records them. They must stay as they were.
const TASK_OPTIONS: [&str; 5] = ["label", "window", "horizon", "active", "activity"];
/// The parts of a `PREDICT` clause, likewise.
const CLAUSE: [&str; 2] = ["predict", "for_each"];
/// The one option of a model's own that may change.
const DROPOUT: &str = "dropout";

#[derive(Deserialize)]
struct InitOption {
    /// The stored model whose weights training starts from.
    init_from: Option<String>,
}

/// The stored model that a training run starts from.
pub struct WarmStart {
    name: String,
    model: Model,
}

impl WarmStart {
    /// Takes `init_from`. The options that shape the stored model become defaults in `given`.
    pub fn take(
        given: &mut Options,
        kind: ModelKind,
        statement: &Statement,
    ) -> Result<Option<Self>> {
        let Some(name) = given.take::<InitOption>()?.init_from else {
            return Ok(None);
        };
        let record = statement.catalog.model(&name)?;
        let model = Model::load(&record.description, &record.weights)?;
        let mut tables = model.table_names();
        let mut tables = tables.iter_mut().zip(record.tables);
        let renamed = tables.find(|(was, now)| !was.eq_ignore_ascii_case(now));
        let stored = Self { name, model };
        let (metadata, recorded) = (&stored.model.metadata, &stored.model.metadata.training);
        let clause = CLAUSE.map(|part| recorded.get(part).and_then(as_written));
        let fault = match (clause, renamed) {
            _ if metadata.kind != kind.name => format!(
                "is of the kind {}, and not {}",
                metadata.kind.to_uppercase(),
                kind.name.to_uppercase()
            ),
            _ if metadata.is_forest => {
                "is a forest, and only a network can be trained further".into()
            }
            _ if stored.model.weights.params().is_empty() => "has no weights".into(),
            ([Some(target), Some(each)], _) if statement.predict.is_none() => {
                format!("was trained with PREDICT {target} FOR EACH {each}; repeat that clause")
            }
            ([None, _], _) if statement.predict.is_some() => "was trained without PREDICT".into(),
            _ if given.contains("label") && !stored.model.predicts_labels() => {
                "predicts links, and not a label".into()
            }
            (_, Some((was, now))) => {
                format!(
                    "names its features after the table {was}, which is now {now}; rename it back"
                )
            }
            _ => {
                stored.set_defaults(given)?;
                return Ok(Some(stored));
            }
        };
        Err(stored.refusal(fault))
    }

    fn refusal(&self, fault: impl std::fmt::Display) -> Error {
        Error::option("init_from", format!("the model {} {fault}", self.name))
    }

    fn set_defaults(&self, given: &mut Options) -> Result<()> {
        let (model, mut defaults) = (&self.model, fixed_options(&self.model)?);
        defaults.retain(|name, _| !CLAUSE.contains(&&**name));
        let mut free = vec!["batch_size", "lead"];
        if !given.contains("negatives") {
            free.extend(["negatives", "without"]);
        }
        if let Some(TaskKind::Node(_)) = task_kind(model) {
            free.push("seed");
        }
        let recorded = model.metadata.training.iter();
        let recorded = recorded.filter(|(name, _)| free.contains(&name.as_str()));
        defaults.extend(recorded.map(|(name, value)| (name.clone(), value.clone())));
        for (name, value) in defaults.iter().filter(|(_, value)| !value.is_null()) {
            given.set_default(name, as_written(value).unwrap_or_default());
        }
        Ok(())
    }

    /// Cuts `range` so that validation gets nothing that the stored model was trained on, and the
    /// test nothing that it has seen. If default cuts do not, they split only the newer edges.
    ///
    /// A model that starts from the new one is checked against that alone. That is enough, because no
    /// cut ever moves back.
    pub fn split(
        &self,
        config: &mut TrainConfig,
        options: &SplitOptions,
        graph: &Snapshot,
        range: TimeRange,
    ) -> Result<Ranges> {
        let (asked, old) = (
            config.split(options, graph, range)?,
            self.model.metadata.ranges,
        );
        let follows =
            |new: &Ranges| new.train.end >= old.train.end && new.seen_until() >= old.seen_until();
        // The parts of a task of nodes are not times.
        if follows(&asked) || matches!(task_kind(&self.model), Some(TaskKind::Node(_))) {
            return Ok(asked);
        }
        let newer = range.intersect(TimeRange::since(old.seen_until()));
        if options.is_default()
            && let Ok(mut ranges) = config.split(options, graph, newer)
            && follows(&ranges)
        {
            ranges.train.start = asked.train.start;
            ranges.train = config.affordable(graph, ranges.train);
            return Ok(ranges);
        }
        Err(self.refusal(format!(
            "was trained on edges before {} and has seen those before {}, so the new training range \
             must reach the first of these times, and the test range must not start before the \
             second; here they are {} and {}. Choose later edges, or set validate_from and test_from",
            old.train.end,
            old.seen_until(),
            asked.train.end,
            asked.seen_until()
        )))
    }

    /// The untrained model of `config`, with the stored model's weights and fitted inputs.
    pub fn init_model(
        &self,
        config: &mut TrainConfig,
        graph: &Snapshot,
        ranges: Ranges,
    ) -> Result<Untrained> {
        if let Some((question, old)) = config.label.as_mut().zip(self.model.label_config().ok())
            && discriminant(&question.task.target) == discriminant(&old.task.target)
        {
            // Classes keep their numbers.
            question.task.target = old.task.target.clone();
        }
        let Untrained { model, samples } = config.init_model(graph, ranges)?;
        self.check_match(&model)?;
        let (old, mut new) = (&self.model.metadata, model.metadata);
        new.fitted = (model.kind.refit)(&old.fitted, &new.fitted)?;
        if let Some((new, old)) = new.context.label.as_mut().zip(old.context.label.as_ref()) {
            self.keep_label(Arc::make_mut(new), old, &samples)?;
        }
        new.context.attributes = old.context.attributes.clone();
        if let Some(attributes) = &mut new.context.attributes {
            Arc::make_mut(attributes).tables = config.tables.clone();
        }
        let since = old.trained_range().start.min(ranges.train.start);
        new.trained_since = Some(since);
        let seen = TimeRange::new(since, ranges.seen_until());
        let of_other_data = old.fingerprint.as_ref().filter(|it| !it.matches(graph));
        new.fingerprint = Some(Fingerprint::new(graph, seen).with(of_other_data));
        new.training.insert("init_from".into(), json!(self.name));
        let stored = self.model.weights()?;
        let weights = |params| Weights::from_safetensors(params, &stored);
        let model = Model::assemble(new, model.kind, weights)?;
        model.check_graph(graph)?;
        Ok(Untrained { model, samples })
    }

    /// Gives `new` the inputs and the units of `old`. Its odds and its calibration stay its own.
    fn keep_label(
        &self,
        new: &mut LabelConfig,
        old: &LabelConfig,
        train: &LabelledSamples,
    ) -> Result<()> {
        use TargetType::{Boolean, Class, Number};
        new.inputs = old.inputs.clone();
        let fault = match (&old.task.target, &mut new.task.target) {
            (Boolean, Boolean) => return Ok(()),
            (Class { names: known, .. }, Class { names, .. }) => match names.get(known.len()) {
                Some(name) => format!("has no output for the class '{name}'"),
                None => return Ok(()),
            },
            (Number { is_log: true, .. }, Number { is_log: false, .. }) => {
                "cannot predict negative numbers, which the training range has".into()
            }
            (
                Number {
                    is_log: was_log, ..
                },
                Number { is_log, .. },
            ) => {
                *is_log = *was_log;
                let keep = |old: &OutputMap| {
                    OutputMap::with_scale(&new.task.target, train, 0.0, old.scale)
                };
                new.output_map = old.output_map.as_ref().map(keep);
                return Ok(());
            }
            _ => "predicts a target of another type".into(),
        };
        Err(self.refusal(fault))
    }

    /// Refuses a `new` model in which the stored weights would mean something else.
    fn check_match(&self, new: &Model) -> Result<()> {
        let (old, new_options) = (&self.model, fixed_options(new)?);
        for (name, value) in fixed_options(old)?.iter().filter(|it| it.0 != DROPOUT) {
            let [was, is] = [value, &new_options[name]]
                .map(|value| as_written(value).map_or("none".into(), |text| format!("'{text}'")));
            // In a target, 'a' is not 'A'.
            if was != is && (name == "predict" || !was.eq_ignore_ascii_case(&is)) {
                return Err(
                    self.refusal(format!("has {name} = {was}, which cannot change to {is}"))
                );
            }
        }
        let heads = |model: &Model| 1 + usize::from(model.metadata.context.has_ranking_head);
        let is_chat = |model: &Model| model.label_config().is_ok_and(|it| it.task.is_chat);
        let fault = match (task_kind(old), task_kind(new)) {
            _ if heads(old) < heads(new) && new.kind.ranks_lists => {
                "has no second network to rank with, and these negatives train one; use negatives = \
                 'random', or train without init_from"
                    .into()
            }
            _ if heads(old) != heads(new) => format!(
                "has {} of the two heads, and these negatives train {}; keep its negatives",
                heads(old),
                heads(new)
            ),
            _ if is_chat(old) != is_chat(new) => {
                "and this graph do not agree on whether the samples are messages of a chat".into()
            }
            (Some(TaskKind::Node(old)), Some(TaskKind::Node(new))) if !new.follows(&old) => {
                format!("has seen nodes that would now be validated or tested on; keep its {old}")
            }
            _ => return Ok(()),
        };
        Err(self.refusal(fault))
    }
}

fn task_kind(model: &Model) -> Option<TaskKind> {
    Some(model.label_config().ok()?.task.kind)
}

/// The model's own options and those of its task and its tables. Each is present, and null if it does not apply.
fn fixed_options(model: &Model) -> Result<Map<String, Value>> {
    // An option that is younger than the stored model gets the value that it was built with.
    let stored = model.metadata.options.as_object().into_iter().flatten();
    let stored = stored.filter_map(|(name, value)| Some((name, as_written(value)?)));
    let own = (model.kind.take_options)(&mut Options::new(stored)?)?;
    let mut all = own.as_object().cloned().unwrap_or_default();
    for name in CLAUSE.into_iter().chain(TASK_OPTIONS) {
        all.insert(name.into(), json!(model.metadata.training.get(name)));
    }
    model.table_names().record(&mut all);
    // A model of format 2 has a sample for each row, and does not record that.
    let task = model.label_config().map(|label| &label.task);
    let per_row =
        task.is_ok_and(|it| it.is_of_edges() && matches!(it.window, LabelWindow::Horizon(_)));
    all.insert("per_row".into(), json!(per_row.then_some(true)));
    Ok(all)
}
