//! `CROSS VALIDATE`: trains and tests every model with every strategy, period by period.

mod folds;
mod runs;

use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use serde::Deserialize;
use tidegraph_core::{Monitor, Options, Span, TimeRange, Timestamp};
use tidegraph_sampling::Strategy;
use tidegraph_storage::Snapshot;

use folds::{Fold, Folds};

use crate::batch_builder::RecordBatchBuilder;
use crate::error::{Error, Result, catch_panics};
use crate::evaluation::{
    EvaluateOptions, LABEL_KIND, Negatives, ScoredSamples, TestSet, UnseenNodes,
};
use crate::label::{TargetType, refuse_link_options};
use crate::model::Model;
use crate::registry::find_kind;
use crate::split::Protocol;
use crate::train::{Question, Statement, TrainConfig, TrainProgress};

pub use folds::Periods;

/// The options that say nothing about a label.
const LINK_ONLY_OPTIONS: &[&str] = &[
    "negatives",
    "test_negatives",
    "test_per_edge",
    "k",
    "offsets",
    "unseen_nodes",
    "protocol",
];
const MAX_REPEATS: u64 = 10_000;
/// The units of progress in the training and testing of one model.
const RUN_UNITS: u64 = 100;

#[derive(Deserialize)]
#[serde(default)]
struct CrossValidationOptions {
    /// The training strategies to compare.
    negatives: Vec<Strategy>,
    /// How many seeds to try, counting up from `seed`.
    repeats: u64,
    /// The numbers of the folds to run.
    folds: Option<Vec<usize>>,
    /// A fold is skipped unless it has this many edges to train on, to validate and to test.
    min_edges: u64,
    /// `EVALUATE`'s `negatives`.
    test_negatives: Option<Negatives>,
    /// `EVALUATE`'s `per_edge`.
    test_per_edge: Option<usize>,
    /// As in `EVALUATE`.
    k: Option<usize>,
    /// As in `EVALUATE`.
    offsets: Option<Vec<Span>>,
    /// As in `EVALUATE`.
    unseen_nodes: UnseenNodes,
    /// As in `EVALUATE`.
    protocol: Protocol,
}

impl Default for CrossValidationOptions {
    fn default() -> Self {
        Self {
            negatives: vec![Strategy::default()],
            repeats: 1,
            folds: None,
            min_edges: 20,
            test_negatives: None,
            test_per_edge: None,
            k: None,
            offsets: None,
            unseen_nodes: UnseenNodes::default(),
            protocol: Protocol::default(),
        }
    }
}

impl CrossValidationOptions {
    fn validate(&self) -> Result<()> {
        let tested = self.evaluation(0).negatives();
        let (option, reason) = if self.negatives.is_empty() {
            ("negatives", "name at least one strategy".into())
        } else if let Some(twice) = repeated(&self.negatives) {
            ("negatives", format!("names {twice} twice"))
        } else if !(1..=MAX_REPEATS).contains(&self.repeats) {
            ("repeats", format!("must be from 1 to {MAX_REPEATS}"))
        } else if self.min_edges == 0 {
            ("min_edges", "must be at least 1".into())
        } else if self.k.is_some() && !tested.is_ranked() {
            ("k", "needs test_negatives = 'ranking' or 'all'".into())
        } else if self.test_per_edge.is_some() && matches!(tested, Negatives::Dins | Negatives::All)
        {
            let reason = "does not apply to test_negatives = 'dins' or 'all'";
            ("test_per_edge", reason.into())
        } else {
            return self.evaluation(0).validate();
        };
        Err(Error::option(option, reason))
    }

    fn evaluation(&self, seed: u64) -> EvaluateOptions {
        EvaluateOptions {
            negatives: self.test_negatives,
            per_edge: self.test_per_edge,
            k: self.k,
            seed,
            offsets: self.offsets.clone(),
            unseen_nodes: self.unseen_nodes,
            protocol: self.protocol,
            ..EvaluateOptions::default()
        }
    }
}

fn repeated<T: PartialEq>(items: &[T]) -> Option<&T> {
    let again = |(index, item): &(usize, &T)| items[..*index].contains(item);
    items.iter().enumerate().find(again).map(|(_, item)| item)
}

/// A cross-validation whose options and folds have been checked.
pub struct CrossValidation {
    graph: Snapshot,
    /// The end of the whole range. Offset negatives may lie past their fold, but not past this.
    end: Timestamp,
    folds: Folds,
    options: CrossValidationOptions,
    /// For each model, a plan for each strategy.
    configs: Vec<Vec<TrainConfig>>,
}

/// One row of the result.
struct ResultRow {
    fold: Fold,
    model: &'static str,
    /// The strategy, or for a label how many negatives were kept.
    trained_with: String,
    seed: u64,
    outcome: Outcome,
    seconds: f64,
}

/// How a model did against one kind of negative, or on a label.
struct Outcome {
    kind: String,
    test_edges: u64,
    /// The values of [`CrossValidation::metric_names`].
    metrics: [Option<f64>; 3],
}

impl CrossValidation {
    /// Checks the request, and trains nothing. A model's own option goes to the models that have it.
    pub fn new(
        kinds: &[String],
        graph: Snapshot,
        range: TimeRange,
        by: Periods,
        options: Options,
    ) -> Result<Self> {
        Self::new_in(Statement::default(), kinds, graph, range, by, options)
    }

    /// As [`new`](Self::new), for a statement that may have a `PREDICT` clause and name tables.
    pub fn new_in(
        statement: Statement,
        kinds: &[String],
        graph: Snapshot,
        range: TimeRange,
        by: Periods,
        mut options: Options,
    ) -> Result<Self> {
        let specs: Vec<_> = kinds
            .iter()
            .map(|kind| find_kind(kind))
            .collect::<Result<_>>()?;
        let names = Vec::from_iter(specs.iter().map(|spec| spec.name));
        if names.is_empty() || repeated(&names).is_some() {
            return Err(Error::Invalid(
                "name at least one model, and each only once".into(),
            ));
        }
        let tables = statement.take_tables(&mut options, &graph)?;
        let question = Question::read(&options, (statement, &tables), &graph, range)?;
        let has_label = question.is_some();
        if has_label {
            refuse_link_options(&options, LINK_ONLY_OPTIONS)?;
        }
        let own: CrossValidationOptions = options.take()?;
        own.validate()?;
        let configs = specs.iter().map(|spec| {
            let with_strategy = |strategy: &Strategy| {
                let mut options = options.clone();
                if !has_label {
                    options.set_default("negatives", strategy);
                }
                TrainConfig::take(*spec, &mut options, question.clone(), &tables)
            };
            own.negatives.iter().map(with_strategy).collect()
        });
        let configs = configs.collect::<Result<_>>()?;
        for spec in specs {
            // Each model has judged all of its options above. Here they are only ticked off.
            let _ = TrainConfig::take(spec, &mut options, question.clone(), &tables);
        }
        options.finish()?;
        let folds = Folds::cut(&graph, range, &by, own.folds.as_deref(), own.min_edges)?;
        Ok(Self {
            graph,
            end: range.end,
            folds,
            options: own,
            configs,
        })
    }

    /// The columns of the result.
    pub fn schema(&self) -> SchemaRef {
        table(&[], self.metric_names()).schema()
    }

    /// The main metric, its floor, and a second metric.
    fn metric_names(&self) -> [&'static str; 3] {
        if self.options.evaluation(0).negatives().is_ranked() {
            return ["mrr", "floor_mrr", "ndcg_k"];
        }
        let label = self.configs[0][0].label.as_ref();
        let names = (label.map_or(&TargetType::Boolean, |it| &it.task.target)).metric_names();
        [names[0].0, names[0].1, names[1].0]
    }

    fn train_and_test(
        &self,
        fold: Fold,
        config: &TrainConfig,
        gives_notices: bool,
        monitor: &Monitor,
        progress: &dyn Fn(u64),
    ) -> Result<Vec<ResultRow>> {
        let start = Instant::now();
        let report = |at: TrainProgress| {
            let epochs = (at.epoch - 1) as f64 + at.done as f64 / at.total as f64;
            progress((epochs / at.epochs as f64 * (RUN_UNITS - 1) as f64) as u64);
        };
        let mut ranges = fold.ranges();
        ranges.train = config.affordable(&self.graph, ranges.train);
        let untrained = catch_panics(|| config.init_model(&self.graph, ranges))?;
        let run = config.run(&self.graph, untrained, monitor, &report)?;
        if gives_notices {
            config.report_left_out(
                &run,
                &self.graph,
                monitor,
                &format!("fold {}: ", fold.number),
            );
        }
        // A model whose training was cut short must not pass for a finished one.
        monitor.check()?;
        let (seconds, seed) = (start.elapsed().as_secs_f64(), config.sampler.seed);
        let (metric_rows, trained_with) = self.test(&run.model, fold, config, monitor)?;
        let row = |outcome: Outcome| ResultRow {
            fold,
            model: config.kind.name,
            trained_with: trained_with.clone(),
            seed,
            outcome,
            seconds,
        };
        Ok(metric_rows.into_iter().map(row).collect())
    }

    /// How `model` does on the fold's test range, and what it was trained with.
    fn test(
        &self,
        model: &Model,
        fold: Fold,
        config: &TrainConfig,
        monitor: &Monitor,
    ) -> Result<(Vec<Outcome>, String)> {
        if let Some(label) = &config.label {
            let scored = ScoredSamples::new(model, &self.graph, fold.test, monitor, &|_, _| ())?;
            let report = scored.measure(&model.label_config()?.task, &self.graph, 0)?;
            let outcome = Outcome {
                kind: LABEL_KIND.into(),
                test_edges: scored.labelled.labels.len() as u64,
                metrics: [report.metrics[0], report.floors[0], report.metrics[1]],
            };
            let trained_with = match config.is_forest {
                true => "forest".into(),
                false if label.task.target != TargetType::Boolean => "network".into(),
                false => format!("undersample {}", label.options.undersample),
            };
            return Ok((vec![outcome], trained_with));
        }
        let options = self.options.evaluation(config.sampler.seed);
        let trained = (&fold.ranges(), model.metadata.context.lead);
        let test_set = TestSet::new(&self.graph, fold.test, self.end, trained, &options)?;
        let mut accumulator = test_set.accumulator();
        test_set.score(model, monitor, |links, scores, _| {
            accumulator.add(links, scores)
        })?;
        let outcomes = accumulator.metric_rows().into_iter().map(|row| Outcome {
            kind: row.kind,
            test_edges: row.positives,
            metrics: match row.ranks {
                Some(ranks) => [
                    Some(ranks.mrr),
                    row.floor_ranks.map(|it| it.mrr),
                    Some(ranks.ndcg),
                ],
                None => [row.auc, row.floor_auc, row.ap],
            },
        });
        Ok((outcomes.collect(), config.options.negatives.to_string()))
    }
}

/// The rows of one run, not yet ranked.
fn table(rows: &[ResultRow], metrics: [&'static str; 3]) -> RecordBatch {
    RecordBatchBuilder::new(rows)
        .count("fold", |row| row.fold.number as u64)
        .time("train_from", |row| row.fold.train.start)
        .count("train_edges", |row| row.fold.edges[0])
        .count("val_edges", |row| row.fold.edges[1])
        .count("test_edges", |row| row.outcome.test_edges)
        .text("model", |row| row.model)
        .text("trained_with", |row| &row.trained_with)
        .count("seed", |row| row.seed)
        .text("kind", |row| &row.outcome.kind)
        .metric(metrics[0], |row| row.outcome.metrics[0])
        .metric(metrics[1], |row| row.outcome.metrics[1])
        .metric(metrics[2], |row| row.outcome.metrics[2])
        .optional_int("rank", |_| None)
        .metric("seconds", |row| Some(row.seconds))
        .finish()
}

impl std::fmt::Debug for CrossValidation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "CrossValidation({} folds)", self.folds.usable.len())
    }
}
