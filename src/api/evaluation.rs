//! The negatives and the metrics of `EVALUATE`, for a program's own model.

use std::sync::Arc;

use arrow::array::RecordBatch;
use tidegraph_batches::{LinkSource, Links, Loader};
use tidegraph_core::{Monitor, Options};
use tidegraph_learning::architecture::Link;
use tidegraph_learning::{ExternalEvalSet, ExternalEvaluator};
use tidegraph_storage::{BatchRange, Snapshot};

use super::batches::{Batches, Bounds};
use tidegraph_query::{Error, Result, catch_panics};

pub struct Test(ExternalEvalSet);

impl LinkSource for Test {
    fn kinds(&self) -> Vec<(String, bool)> {
        self.0.kinds()
    }

    fn batches(&self) -> &[BatchRange] {
        self.0.batches()
    }

    fn links(&self, batch: usize) -> Links {
        let (links, kind, anchor) = self.0.samples(batch);
        let (src, dst, ts) = links.iter().map(|it| (it.src, it.dst, it.ts)).collect();
        Links {
            src,
            dst,
            ts,
            kind,
            anchor,
        }
    }
}

impl Batches {
    /// The edges of a range with the negatives of `EVALUATE`. The options are `since`, `until`, that
    /// statement's own, and those of [`LoaderOptions`](tidegraph_batches::LoaderOptions).
    pub fn evaluation(graph: &Snapshot, mut options: Options) -> Result<Self> {
        catch_panics(|| {
            let (range, loader) = (Bounds::take(&mut options)?, options.take()?);
            let test = Arc::new(Test(ExternalEvalSet::new(graph, range, options)?));
            Ok(Self {
                loader: Arc::new(Loader::new(graph, test.clone(), loader)?),
                test: Some(test),
            })
        })
    }

    /// The rows of `EVALUATE` for `scores`: one for each link of each batch, in order, and higher
    /// where an edge is likelier.
    pub fn evaluate(&self, scores: &[f64], monitor: &Monitor) -> Result<RecordBatch> {
        if let Some(index) = scores.iter().position(|score| score.is_nan()) {
            return Err(Error::invalid(format!("score {index} is NaN")));
        }
        let (link_source, lead) = (self.loader.link_source(), self.loader.options().lead);
        let mut evaluator = match &self.test {
            Some(test) => test.0.evaluator(),
            None => ExternalEvaluator::by_kind(&link_source.kinds()),
        };
        catch_panics(|| {
            let (mut unread, mut total) = (scores.iter(), 0);
            for batch in 0..self.len() {
                monitor.check()?;
                let links = link_source.links(batch);
                total += links.ts.len();
                let samples = (0..links.ts.len()).zip(&mut unread).map(|(at, score)| {
                    let (src, dst, ts) = (links.src[at], links.dst[at], links.ts[at]);
                    (
                        Link::new(src, dst, ts),
                        links.kind[at],
                        links.anchor[at],
                        *score,
                    )
                });
                evaluator.add(self.loader.graph(), lead.unwrap_or_default(), samples);
            }
            match scores.len() {
                given if given == total => Ok(evaluator.table()),
                given => Err(Error::invalid(format!(
                    "the batches hold {total} links, but there are {given} scores; score every link of every batch, in order"
                ))),
            }
        })
    }
}
