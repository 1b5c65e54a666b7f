//! Batches for a program's own model.

use std::sync::Arc;

use serde::Deserialize;
use tidegraph_batches::{Batch, Edges, Features, LinkSource, Loader, TrainingLinks};
use tidegraph_core::{Options, TimeRange, Timestamp};
use tidegraph_sampling::Strategy;
use tidegraph_storage::Snapshot;

use tidegraph_query::{Error, Result, catch_panics};

/// The edges to work on. Earlier ones remain visible as history.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Bounds {
    /// The first time.
    since: Option<Timestamp>,
    /// The end, which is left out.
    until: Option<Timestamp>,
}

impl Bounds {
    pub fn take(options: &mut Options) -> Result<TimeRange> {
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
    pub(super) loader: Arc<Loader>,
    /// Present if the links are those of `EVALUATE`.
    pub(super) test: Option<Arc<super::evaluation::Test>>,
}

impl Batches {
    /// The edges of a range with the samples of `SAMPLE NEGATIVE`. The options are `since`, `until`,
    /// `negatives`, the samplers' own, and those of [`LoaderOptions`](tidegraph_batches::LoaderOptions).
    pub fn training(graph: &Snapshot, mut options: Options) -> Result<Self> {
        catch_panics(|| {
            let range = Bounds::take(&mut options)?;
            let Negatives { negatives } = options.take()?;
            let (sampler, loader) = (options.take()?, options.take()?);
            options.finish()?;
            let link_source = Arc::new(TrainingLinks::new(graph, range, &negatives, sampler)?);
            Ok(Self {
                loader: Arc::new(Loader::new(graph, link_source, loader)?),
                test: None,
            })
        })
    }

    /// The edges of a range in the graph's order, and the width of their features. The options are
    /// `since`, `until` and `features`.
    pub fn edges(graph: &Snapshot, mut options: Options) -> Result<(Edges, usize)> {
        catch_panics(|| {
            let (range, Columns { features }) = (Bounds::take(&mut options)?, options.take()?);
            options.finish()?;
            let features = Features::new(graph, &features)?;
            let edges = Vec::from_iter(graph.edges(range));
            Ok((Edges::new(graph, &edges, &features)?, features.width()))
        })
    }

    /// The number of batches.
    pub fn len(&self) -> usize {
        self.link_source().batches().len()
    }

    /// Whether there is no batch.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The name of each kind of link, at the place of its number.
    pub fn kinds(&self) -> Vec<String> {
        let kinds = self.link_source().kinds().into_iter();
        kinds.map(|(name, _)| name).collect()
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

    fn link_source(&self) -> &dyn LinkSource {
        self.loader.link_source()
    }
}
