//! The edges of a range and the negatives to set them against, for validation and evaluation alike.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_core::{Monitor, Span, TimeRange, Timestamp};
use tidegraph_sampling::{SampleKind, SampleRange, SamplerOptions, Samples, Sampling, Strategy};
use tidegraph_storage::{BatchRange, NodeId, Snapshot};

use super::accumulator::{EDGES, MetricAccumulator};
use super::options::{DYGLIB_BATCH_SIZE, EvaluateOptions, Negatives};
use super::ranks::RankedLists;
use super::receivers::receivers_before;
use crate::architecture::Output;
use crate::batches::{LinkBatch, LinkSource};
use crate::error::Result;
use crate::link::Link;
use crate::model::Model;
use crate::split::Protocol;

/// A fixed set of samples, made batch by batch. It knows nothing of the model.
pub struct EvalSet {
    graph: Snapshot,
    /// The name of each group of samples.
    pub groups: Vec<String>,
    sampling: Sampling,
    /// The group of each [`SampleKind`].
    group_of: [u8; SampleKind::ALL.len()],
    /// The offsets that lie on the graph's grid, each with its group.
    offsets: Vec<(Span, u8)>,
    /// No offset negative lies after this.
    last_ts: Timestamp,
    /// Whether each [`SampleKind`] only stands in for another.
    is_fallback: [bool; SampleKind::ALL.len()],
    protocol: Protocol,
    /// DyGLib's unchecked receivers, and their seed.
    dyglib_receivers: Option<(Vec<NodeId>, u64)>,
}

impl EvalSet {
    /// The samples of `EVALUATE` over `scope`. Offset negatives lie before `until`.
    pub fn test(
        graph: &Snapshot,
        scope: SampleRange,
        until: Timestamp,
        options: &EvaluateOptions,
    ) -> Result<Self> {
        let range = scope.range;
        let (strategy, name) = match options.negatives() {
            Negatives::Dins => ("dins-temporal", "dins"),
            Negatives::Random => ("random", "random"),
            Negatives::Ranking | Negatives::All => ("random", "ranking"),
            Negatives::Historical => ("historical", "historical"),
            Negatives::Inductive => ("inductive", "inductive"),
        };
        let sampler = options.sampler(graph.count(range));
        let mut eval_set = Self::new(graph, scope.clone(), &strategy.parse()?, &sampler)?;
        if options.negatives() == Negatives::Dins {
            for kind in [SampleKind::Sender, SampleKind::Receiver, SampleKind::Loop] {
                eval_set.group_of[kind as usize] = eval_set.add_group(kind.name());
            }
            eval_set.add_offsets(options, range, until);
        } else {
            eval_set.add_group(name);
        }
        eval_set.protocol = options.protocol;
        if options.protocol == Protocol::Dyglib && options.negatives() == Negatives::Random {
            let receivers = receivers_before(graph, range.end, &scope);
            eval_set.dyglib_receivers = Some((receivers, options.seed));
        }
        Ok(eval_set)
    }

    /// The negatives of the training strategy over `range`. None of them looks past its end.
    /// With `edges`, only about so many edges are taken, from all over the range.
    pub fn validation(
        graph: &Snapshot,
        range: TimeRange,
        strategy: &Strategy,
        training: &SamplerOptions,
        edges: Option<u64>,
    ) -> Result<Self> {
        let defaults = EvaluateOptions::default();
        let mut options = SamplerOptions {
            seed: training.seed,
            without: training.without.clone(),
            ..defaults.sampler(graph.count(range))
        };
        // Fixed offsets take the place of the samples that the strategy shifts in time.
        let shifted = SampleKind::ALL
            .into_iter()
            .filter(|it| it.is_time_shifted());
        options.without.extend(shifted);
        let mut eval_set = Self::new(graph, range.into(), strategy, &options)?;
        if let Some(edges) = edges {
            eval_set.sampling.keep_evenly(edges);
        }
        eval_set.add_group("negative");
        let is_shifted_negative = |kind: &SampleKind| kind.is_time_shifted() && !kind.label();
        if strategy.kinds(training).iter().any(is_shifted_negative) {
            eval_set.add_offsets(&defaults, range, range.end);
        }
        Ok(eval_set)
    }

    /// All negatives start in the first group after the edges.
    fn new(
        graph: &Snapshot,
        scope: SampleRange,
        strategy: &Strategy,
        options: &SamplerOptions,
    ) -> Result<Self> {
        Ok(Self {
            graph: graph.clone(),
            groups: vec![SampleKind::Edge.name().to_owned()],
            sampling: Sampling::new(graph, scope, strategy, options)?,
            group_of: SampleKind::ALL.map(|kind| EDGES + u8::from(!kind.label())),
            offsets: Vec::new(),
            last_ts: Timestamp::MIN,
            is_fallback: SampleKind::ALL.map(|kind| strategy.counts_as(kind, options) != kind),
            protocol: Protocol::Tidegraph,
            dyglib_receivers: None,
        })
    }

    fn add_group(&mut self, name: &str) -> u8 {
        self.groups.push(name.to_owned());
        (self.groups.len() - 1) as u8
    }

    /// The negatives stop at the last edge before `until` that an offset can reach from `range`.
    fn add_offsets(&mut self, options: &EvaluateOptions, range: TimeRange, until: Timestamp) {
        let step = self.graph.step_before(range.end);
        let offsets = options.offsets(step);
        let last_before = |end| {
            let times = self.graph.first_and_last(TimeRange::before(end));
            times.map_or(Timestamp::MIN, |(_, last)| last)
        };
        let reach = last_before(range.end) + offsets.iter().copied().max().unwrap_or_default();
        self.last_ts = last_before(until.min(reach.next()));
        for offset in offsets {
            let group = self.add_group(&short_name(offset));
            // Off the grid, a model could spot a negative by its clock.
            if step.is_some_and(|step| offset.0 % step.0 == 0) {
                self.offsets.push((offset, group));
            }
        }
    }

    /// The number of edges.
    pub fn edges(&self) -> u64 {
        self.sampling.edges()
    }

    /// Passes each batch to `visit`: its samples, its links and their scores.
    pub fn score(
        &self,
        model: &Model,
        output: Output,
        monitor: &Monitor,
        mut visit: impl FnMut(&Samples, &LinkBatch, &[f64]),
    ) -> Result<()> {
        let is_delayed =
            self.protocol == Protocol::Dyglib && model.kind.has_batch_history_in_dyglib;
        let mut starts = Vec::new();
        for samples in self.sampling.stream() {
            let batch = self.links_of(&samples);
            let scores = match is_delayed {
                true => {
                    let links = at_batch_starts(&batch, &mut starts);
                    model.scores_in_chunks(&self.graph, &links, output, monitor, &|_| ())?
                }
                false => score_links(model, &self.graph, &batch, output, monitor)?,
            };
            visit(&samples, &batch, &scores);
        }
        Ok(())
    }

    /// Scores every batch, and computes no floors. `progress` gets the number of edges that are done.
    pub fn evaluate(
        &self,
        model: &Model,
        options: &EvaluateOptions,
        monitor: &Monitor,
        progress: &dyn Fn(u64),
    ) -> Result<MetricAccumulator> {
        let mut accumulator = MetricAccumulator::new(self.kinds(), options, None);
        let mut done = 0;
        self.score(
            model,
            options.output(),
            monitor,
            |samples, batch, scores| {
                accumulator.add(batch, scores);
                done += samples.count(SampleKind::Edge) as u64;
                progress(done);
            },
        )?;
        Ok(accumulator)
    }

    /// How many of `samples` are fallbacks for a kind that had too few choices.
    pub fn filled_in(&self, samples: &Samples) -> usize {
        let is_fallback = |kind: &&SampleKind| self.is_fallback[**kind as usize];
        samples.kind.iter().filter(is_fallback).count()
    }

    fn links_of(&self, samples: &Samples) -> LinkBatch {
        if let Some((receivers, seed)) = &self.dyglib_receivers {
            return dyglib_batch(samples, receivers, *seed);
        }
        let mut batch = LinkBatch::new(samples, &self.group_of);
        for &(offset, group) in &self.offsets {
            for row in edge_rows(samples) {
                let Link { src, dst, ts, .. } = batch.links[row];
                let ts = ts + offset;
                if ts <= self.last_ts && !self.graph.contains(src, dst, ts) {
                    batch.push(Link::new(src, dst, ts), group, samples.anchor[row]);
                }
            }
        }
        batch
    }
}

impl LinkSource for EvalSet {
    fn kinds(&self) -> Vec<(String, bool)> {
        let groups = self.groups.iter().zip(0..);
        Vec::from_iter(groups.map(|(name, group)| (name.clone(), group == EDGES)))
    }

    fn batches(&self) -> &[BatchRange] {
        self.sampling.batches()
    }

    fn links(&self, batch: usize) -> LinkBatch {
        self.links_of(&self.sampling.sample(batch))
    }
}

/// The score of each link. For a ranking, the model gets the links of one sender and time side by
/// side, so that it can share work between them.
pub fn score_links(
    model: &Model,
    graph: &Snapshot,
    batch: &LinkBatch,
    output: Output,
    monitor: &Monitor,
) -> Result<Vec<f64>> {
    let score = |links: &[Link]| model.scores_in_chunks(graph, links, output, monitor, &|_| ());
    if output != Output::RankScore {
        return score(&batch.links);
    }
    let lists = RankedLists::of(batch);
    let links = Vec::from_iter(lists.rows().map(|row| batch.links[row]));
    let mut scores = vec![0.0; links.len()];
    for (row, score) in lists.rows().zip(score(&links)?) {
        scores[row] = score;
    }
    Ok(scores)
}

fn edge_rows(samples: &Samples) -> impl Iterator<Item = usize> {
    (0..samples.len()).filter(|row| samples.kind[*row] == SampleKind::Edge)
}

/// The links of `batch`, each dated at the first edge of its batch in DyGLib. `starts` holds those
/// times for the batches so far.
fn at_batch_starts(batch: &LinkBatch, starts: &mut Vec<Timestamp>) -> Vec<Link> {
    let links = batch.links.iter().zip(&batch.anchor).map(|(link, anchor)| {
        let number = *anchor as usize / DYGLIB_BATCH_SIZE;
        // The edges come first and in order, so the first link of a new batch is its first edge.
        starts.resize(starts.len().max(number + 1), link.ts);
        Link::new(link.src, link.dst, starts[number])
    });
    links.collect()
}

/// The edges of `samples`, and for each of its negatives any one of `receivers`.
fn dyglib_batch(samples: &Samples, receivers: &[NodeId], seed: u64) -> LinkBatch {
    let mut rows = LinkBatch::default();
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed.rotate_left(32) ^ samples.batch.number);
    let edges = samples.batch.len;
    let per_edge = (samples.len() as u64 + samples.left_out) / edges - 1;
    for row in edge_rows(samples) {
        rows.push(Link::of_sample(samples, row), EDGES, samples.anchor[row]);
    }
    for row in edge_rows(samples) {
        for _ in 0..per_edge {
            let dst = receivers[random.random_range(..receivers.len())];
            let link = Link::new(samples.src[row], dst, samples.ts[row]);
            rows.push(link, EDGES + 1, samples.anchor[row]);
        }
    }
    rows
}

/// `6h`, `7d`, `30m` or `10s`. One day is `24h`, as in the DINS paper.
fn short_name(offset: Span) -> String {
    let units = [(Span::DAY, "d"), (Span::HOUR, "h"), (Span::MINUTE, "m")];
    let fits = |(unit, _): &(Span, _)| offset.0 % unit.0 == 0;
    match units
        .into_iter()
        .skip(usize::from(offset == Span::DAY))
        .find(fits)
    {
        Some((unit, name)) => format!("{}{name}", offset.0 / unit.0),
        None => format!("{}s", offset.seconds()),
    }
}
