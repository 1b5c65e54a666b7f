//! A model from outside Tidegraph's crates: logistic regression on how often the pair and the
//! receiver occur among the latest edges.

use std::sync::Once;

use serde::{Deserialize, Serialize};
use tidegraph_core::Monitor;
use tidegraph_learning::architecture::{
    AfterStep, Architecture, EpochBatches, ModelContext, ModelKind, Output, SupportedTasks,
    TrainState,
};
use tidegraph_learning::inputs::Histories;
use tidegraph_learning::nn::{Adam, Init, ParamSpec, Weights, add_scaled, check_size, dot};
use tidegraph_learning::{Example, Link, Result, register_model};
use tidegraph_query::ErrorKind;
use tidegraph_storage::{Direction, Snapshot};

use crate::{column, number, open};

const LOGISTIC: ModelKind = ModelKind {
    tasks: SupportedTasks::Links,
    learning_rate: 0.05,
    ..ModelKind::of::<Logistic>("logistic")
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct LogisticOptions {
    neighbors: usize,
    has_bug: bool,
}

struct Logistic {
    options: LogisticOptions,
    context: ModelContext,
}

impl Logistic {
    fn features(&self, graph: &Snapshot, link: Link) -> [f32; 3] {
        assert!(!self.options.has_bug, "a bug in the model");
        let mut histories = Histories::new(graph, Direction::Both, self.options.neighbors);
        let index = histories.add(link.dst, self.context.cutoff(graph, link.ts));
        let edges = histories.get(index).edges;
        let of_pair = edges.iter().filter(|it| it.other_end(link.dst) == link.src);
        [1, edges.len(), of_pair.count()].map(|count| (count as f32).ln_1p())
    }
}

impl Architecture for Logistic {
    type Options = LogisticOptions;
    type Fitted = ();

    fn check(options: &LogisticOptions) -> Result<()> {
        check_size("neighbors", options.neighbors, 1..=1000)
    }

    fn fit(_: &LogisticOptions, _: &ModelContext, _: &Snapshot) -> Result<()> {
        Ok(())
    }

    fn new(
        options: LogisticOptions,
        _: (),
        context: ModelContext,
        params: &mut ParamSpec,
    ) -> Result<Self> {
        params.add("weight", &[3], Init::Constant(0.0));
        Ok(Self { options, context })
    }

    fn train_state<'a>(
        &'a self,
        graph: &'a Snapshot,
        weights: &Weights,
        learning_rate: f64,
        _seed: u64,
    ) -> Option<Box<dyn TrainState + 'a>> {
        Some(Box::new(LogisticTrainState {
            model: self,
            graph,
            optimizer: Adam::new(weights.params(), learning_rate),
            weights: weights.clone(),
            loss: 0.0,
        }))
    }

    fn predict(
        &self,
        weights: &Weights,
        graph: &Snapshot,
        links: &[Link],
        _: Output,
        _: &Monitor,
    ) -> Result<Vec<f32>> {
        let logit = |link: &Link| dot(weights.values(), &self.features(graph, *link));
        Ok(links.iter().map(logit).collect())
    }
}

struct LogisticTrainState<'a> {
    model: &'a Logistic,
    graph: &'a Snapshot,
    optimizer: Adam,
    weights: Weights,
    loss: f64,
}

impl TrainState for LogisticTrainState<'_> {
    fn train_epoch(&mut self, batches: EpochBatches, after_step: AfterStep) -> Result<()> {
        for batch in batches {
            let (mut values, mut gradient) = (self.weights.values().to_vec(), [0.0; 3]);
            for Example { link, target } in batch.examples {
                let features = self.model.features(self.graph, link);
                let error = 1.0 / (1.0 + (-dot(&values, &features)).exp()) - target.label;
                self.loss -= f64::from(target.weights[0] * (1.0 - error.abs()).ln());
                add_scaled(&mut gradient, target.weights[0] * error, &features);
            }
            self.optimizer.step(&mut values, &gradient);
            self.weights = Weights::new(self.weights.params().clone(), values);
            after_step(self)?;
        }
        Ok(())
    }

    fn weights(&self) -> Weights {
        self.weights.clone()
    }

    fn take_loss(&mut self) -> f64 {
        std::mem::take(&mut self.loss)
    }
}

fn forum() -> tempfile::TempDir {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| register_model(LOGISTIC).unwrap());
    let folder = tempfile::tempdir().unwrap();
    let create = "CREATE GRAPH forum AS SELECT * FROM simulated_forum(edges => 5000)";
    column(&open(&folder.path().join("db")), create).unwrap();
    folder
}

#[test]
fn it_is_trained_stored_reloaded_and_evaluated() {
    let folder = forum();
    let session = open(&folder.path().join("db"));
    let train = "TRAIN MODEL m USING LOGISTIC ON forum WITH (neighbors = 30, negatives = 'random', epochs = 4)";
    assert_eq!(column(&session, train).unwrap(), ["1", "2", "3", "4"]);
    let scores = |name: &str| format!("SELECT score('{name}', src, dst, ts) FROM forum");
    let trained = column(&session, &scores("m")).unwrap();
    drop(session);

    let session = open(&folder.path().join("db"));
    assert_eq!(column(&session, &scores("m")).unwrap(), trained);
    let auc = number(
        &session,
        "SELECT auc FROM (EVALUATE MODEL m WITH (negatives = 'random'))",
    );
    assert!(auc > 0.6, "{auc}");
    let best = column(&session, "SELECT * FROM recommend('m', 'user0', k => 3)");
    assert_eq!(best.unwrap().len(), 3);

    let file = folder.path().join("m.safetensors").display().to_string();
    let copy = format!("EXPORT MODEL m TO '{file}'; IMPORT MODEL copy FROM '{file}' ON forum");
    column(&session, &copy).unwrap();
    assert_eq!(column(&session, &scores("copy")).unwrap(), trained);
    let compare = "SELECT DISTINCT model FROM (CROSS VALIDATE LOGISTIC, EDGEBANK ON forum BY MONTH \
                   WITH (neighbors = 5, epochs = 1, folds = '0')) ORDER BY model";
    assert_eq!(column(&session, compare).unwrap(), ["edgebank", "logistic"]);
}

#[test]
fn its_errors_are_the_users_and_its_panics_are_internal() {
    let folder = forum();
    let session = open(&folder.path().join("db"));
    for (rest, kind, words) in [
        (
            "LOGISTIK ON forum",
            ErrorKind::Invalid,
            "did you mean logistic",
        ),
        (
            "LOGISTIC ON forum WITH (neighbors = 0)",
            ErrorKind::Invalid,
            "from 1 to 1000",
        ),
        (
            "LOGISTIC ON forum WITH (neighbors = 1, has_bug = true)",
            ErrorKind::Internal,
            "a bug in the model",
        ),
    ] {
        let error = column(&session, &format!("TRAIN MODEL m USING {rest}")).unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert!(error.message().contains(words), "{error}");
    }
    let taken = register_model(LOGISTIC).unwrap_err();
    assert!(taken.to_string().contains("already registered"));
}
