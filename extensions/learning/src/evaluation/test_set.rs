//! The links of one evaluation, whichever negatives its options ask for.

use std::sync::Arc;

use tidegraph_core::{Monitor, Span, TimeRange, Timestamp};
use tidegraph_sampling::{SampleRange, check_range};
use tidegraph_storage::Snapshot;

use super::accumulator::MetricAccumulator;
use super::candidate_set::{CandidateSet, Candidates};
use super::eval_set::{EvalSet, score_links};
use super::link_floors::LinkFloors;
use super::options::{EvaluateOptions, Negatives, UnseenNodes};
use super::receivers::{KnownReceivers, TgbReceivers, receivers_before};
use crate::batches::{LinkBatch, LinkSource};
use crate::error::{Error, Result};
use crate::model::Model;
use crate::split::{Protocol, Ranges};

/// The most rows of `detail` for lists of receivers. They are held in memory, at about 50 bytes each.
const MAX_DETAIL_ROWS: u64 = 50_000_000;

/// The edges of a range and their negatives. Of the model it knows only the ranges and the lead.
pub struct TestSet<'a> {
    graph: &'a Snapshot,
    options: &'a EvaluateOptions,
    lead: Option<Span>,
    links: Links,
}

enum Links {
    Sampled(Arc<EvalSet>),
    Listed(Arc<CandidateSet>),
}

/// The negatives that were asked for and could not be had.
#[derive(Default)]
pub struct MissingNegatives {
    pub left_out: u64,
    /// How many are of another kind.
    pub filled_in: usize,
}

impl<'a> TestSet<'a> {
    /// The links over `range`, for a model with this `lead` that was trained on `ranges`.
    ///
    /// Offset negatives lie before `until`, and TGB's receivers before the end of the test range.
    /// All else follows from the edges up to the end of `range`.
    pub fn new(
        graph: &'a Snapshot,
        range: TimeRange,
        until: Timestamp,
        (ranges, lead): (&Ranges, Option<Span>),
        options: &'a EvaluateOptions,
    ) -> Result<Self> {
        check_range(graph, range)?;
        let trained_on = || {
            let edges = graph.edges(ranges.train);
            edges.flat_map(|edge| [edge.src.0, edge.dst.0]).collect()
        };
        let scope = SampleRange {
            range,
            nodes: (options.unseen_nodes == UnseenNodes::Drop).then(trained_on),
            inductive_since: Some(ranges.seen_until()),
        };
        let sampler = options.sampler(graph.count(range));
        let candidates = if let Some(table) = &options.negatives_from {
            let missing = || Error::Invalid(format!("there is no table named {table}"));
            Some(Candidates::Fixed(
                options.fixed.clone().ok_or_else(missing)?,
            ))
        } else if options.negatives() == Negatives::All {
            Some(Candidates::All(KnownReceivers::new(graph, &scope, lead)))
        } else if options.protocol == Protocol::Tgb {
            let end = range.end.max(ranges.test.unwrap_or(range).end);
            // A budget may move the start of training, which must not change the negatives.
            let ranges = [TimeRange::before(ranges.train.end), range];
            let pool = receivers_before(graph, end, &scope);
            let tgb = TgbReceivers::new(graph, pool, ranges, sampler.per_edge, sampler.seed);
            Some(Candidates::Tgb(tgb))
        } else {
            None
        };
        let links = match candidates {
            Some(candidates) => {
                let set = CandidateSet::new(graph, scope, candidates, sampler.batch_size)?;
                if options.detail && set.total_links > MAX_DETAIL_ROWS {
                    let reason = format!(
                        "about {} rows are over the limit of {MAX_DETAIL_ROWS}; choose a shorter range",
                        set.total_links
                    );
                    return Err(Error::option("detail", reason));
                }
                Links::Listed(Arc::new(set))
            }
            None => Links::Sampled(Arc::new(EvalSet::test(graph, scope, until, options)?)),
        };
        Ok(Self {
            graph,
            options,
            lead,
            links,
        })
    }

    pub fn source(&self) -> Arc<dyn LinkSource> {
        match &self.links {
            Links::Sampled(set) => set.clone(),
            Links::Listed(set) => set.clone(),
        }
    }

    /// The number of edges.
    pub fn edges(&self) -> u64 {
        self.source().batches().iter().map(|batch| batch.len).sum()
    }

    /// An empty accumulator for these links, with floors.
    pub fn accumulator(&self) -> MetricAccumulator {
        let source = self.source();
        let floors = LinkFloors::new(self.graph, source.batches(), self.lead);
        MetricAccumulator::new(source.kinds(), self.options, Some(floors))
    }

    /// Passes each batch to `visit`: its links, their scores, and the number of edges that are done.
    pub fn score(
        &self,
        model: &Model,
        monitor: &Monitor,
        mut visit: impl FnMut(&LinkBatch, &[f64], u64),
    ) -> Result<MissingNegatives> {
        let (mut missing, output) = (MissingNegatives::default(), self.options.output());
        match &self.links {
            Links::Sampled(set) => {
                set.score(model, output, monitor, |samples, links, scores| {
                    missing.left_out += samples.left_out;
                    missing.filled_in += set.filled_in(samples);
                    visit(links, scores, samples.batch.offset + samples.batch.len);
                })?
            }
            Links::Listed(set) => {
                for (index, batch) in set.batches().iter().enumerate() {
                    let (links, left_out) = set.links_and_left_out(index);
                    missing.left_out += left_out;
                    let scores = score_links(model, self.graph, &links, output, monitor)?;
                    visit(&links, &scores, batch.offset + batch.len);
                }
            }
        }
        Ok(missing)
    }
}
