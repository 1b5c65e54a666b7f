//! Batches for a program's own model.

use std::sync::Arc;

use arrow::array::RecordBatch;
use serde::Deserialize;
use tidegraph_algorithms::Window;
use tidegraph_core::{Monitor, Options, TimeRange, Timestamp};
use tidegraph_learning::ExternalEvaluator;
use tidegraph_learning::batches::{Batch, Edges, LabelLinks, Loader, LoaderOptions, TrainingLinks};
use tidegraph_learning::inputs::Features;
use tidegraph_sampling::Strategy;
use tidegraph_storage::Snapshot;

use tidegraph_query::{Error, Result, catch_panics};

/// The edges to work on. Earlier ones remain visible as history.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Bounds {
    /// The first time.
    since: Option<Timestamp>,
    /// The end, which is left out.
    until: Option<Timestamp>,
}

impl Bounds {
    fn take(options: &mut Options) -> Result<TimeRange> {
        let Self { since, until } = options.take()?;
        Ok(TimeRange::new(
            since.unwrap_or(Timestamp::MIN),
            until.unwrap_or(Timestamp::MAX),
        ))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Negatives {
    /// The strategy, or several joined by `+`.
    negatives: Strategy,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Columns {
    /// The properties to give with each edge.
    features: Vec<String>,
}

/// Links to score, with histories and features, as arrays for a model of your own.
///
/// They come from one snapshot, and depend only on that and the options.
#[derive(Clone)]
pub struct Batches {
    loader: Arc<Loader>,
    task: Task,
}

#[derive(Clone)]
enum Task {
    Links(ExternalEvaluator),
    Label(Arc<LabelLinks>),
}

impl Batches {
    /// The edges of a range with the samples of `SAMPLE NEGATIVE`. The options are `since`, `until`,
    /// `negatives`, the samplers' own, and those of [`LoaderOptions`].
    pub fn training(graph: &Snapshot, mut options: Options) -> Result<Self> {
        catch_panics(|| {
            let range = Bounds::take(&mut options)?;
            let Negatives { negatives } = options.take()?;
            let (sampler, loader) = (options.take()?, options.take()?);
            options.finish()?;
            let links = TrainingLinks::new(graph, range, &negatives, sampler)?;
            Ok(Self {
                loader: Arc::new(Loader::new(graph, Arc::new(links), loader)?),
                task: Task::Links(ExternalEvaluator::default()),
            })
        })
    }

    /// The edges of a range with the negatives of `EVALUATE`. The options are `since`, `until`, that
    /// statement's own, and those of [`LoaderOptions`].
    pub fn evaluation(graph: &Snapshot, mut options: Options) -> Result<Self> {
        catch_panics(|| {
            let (range, loader): (_, LoaderOptions) =
                (Bounds::take(&mut options)?, options.take()?);
            let evaluator = ExternalEvaluator::new(options)?;
            let links = evaluator.links(graph, range, loader.lead)?;
            let loader = Arc::new(Loader::new(graph, links, loader)?);
            let task = Task::Links(evaluator);
            Ok(Self { loader, task })
        })
    }

    /// The samples of a node label in a range. The options are `label`, `window`, `horizon`,
    /// `activity`, `undersample` (by default 0, which keeps all), `seed`, `batch_size`, `since`,
    /// `until`, `neighbors`, `direction` and `features`.
    pub fn labels(graph: &Snapshot, mut options: Options) -> Result<Self> {
        catch_panics(|| {
            let (range, loader): (_, LoaderOptions) =
                (Bounds::take(&mut options)?, options.take()?);
            if loader.lead.is_some() {
                return Err(Error::invalid(
                    "lead applies to links; a label takes a horizon",
                ));
            }
            let samples = Arc::new(LabelLinks::new(graph, range, &loader.features, options)?);
            Ok(Self {
                loader: Arc::new(Loader::new(graph, samples.clone(), loader)?),
                task: Task::Label(samples),
            })
        })
    }

    /// The edges of a range in the graph's order, and the width of their features. The options are
    /// `since`, `until` and `features`.
    pub fn edges(graph: &Snapshot, mut options: Options) -> Result<(Edges, usize)> {
        catch_panics(|| {
            let (range, Columns { features }) = (Bounds::take(&mut options)?, options.take()?);
            options.finish()?;
            let features = Features::raw(&features, graph)?;
            let edges = Vec::from_iter(graph.edges(range));
            Ok((Edges::new(graph, &edges, &features)?, features.width()))
        })
    }

    /// The edges of a range with the graph's own columns. The options are `since` and `until`.
    pub fn edge_rows(graph: &Snapshot, mut options: Options) -> Result<RecordBatch> {
        catch_panics(|| {
            let range = Bounds::take(&mut options)?;
            options.finish()?;
            let window = Window::new(graph.clone(), range, Monitor::default());
            Ok(window.edge_rows(graph.edges(range).collect())?)
        })
    }

    /// The number of batches.
    pub fn len(&self) -> usize {
        self.loader.source().batches().len()
    }

    /// Whether there is no batch.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The name of each kind of link, by its number.
    pub fn kinds(&self) -> Vec<String> {
        let kinds = self.loader.source().kinds().into_iter();
        kinds.map(|(name, _)| name).collect()
    }

    /// The name of each activity input of a label's samples. Links have none.
    pub fn activity(&self) -> Vec<&'static str> {
        match &self.task {
            Task::Links(_) => Vec::new(),
            Task::Label(samples) => samples.activity_names(),
        }
    }

    /// The length of each history, and how many numbers each edge's features have.
    pub fn shape(&self) -> (usize, usize) {
        self.loader.shape()
    }

    /// One batch, made on the calling thread alone.
    pub fn get(&self, number: usize) -> Result<Batch> {
        if number >= self.len() {
            let message = format!("there is no batch {number} among {}", self.len());
            return Err(Error::invalid(message));
        }
        catch_panics(|| Ok(self.loader.batch(number)?))
    }

    /// Every batch in order. The next few are made on other threads while the reader works.
    pub fn iter(&self) -> impl Iterator<Item = Result<Batch>> + Send + use<> {
        let mut batches = self.loader.clone().prefetch();
        std::iter::from_fn(move || catch_panics(|| Ok(batches.next().transpose()?)).transpose())
    }

    /// The rows of `EVALUATE` for `scores`: one for each link of each batch, in order, and higher
    /// where an edge or the label is likelier.
    pub fn evaluate(&self, scores: &[f64], monitor: &Monitor) -> Result<RecordBatch> {
        catch_panics(|| {
            Ok(match &self.task {
                Task::Links(evaluator) => evaluator.evaluate(&self.loader, scores, monitor)?,
                Task::Label(samples) => ExternalEvaluator::evaluate_label(samples, scores)?,
            })
        })
    }
}
