//! The edges of a range and the negatives to set them against, for validation and evaluation alike.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_core::{Span, TimeRange, Timestamp};
use tidegraph_sampling::{SampleKind, SampleRange, SamplerOptions, Samples, Sampling, Strategy};
use tidegraph_storage::{BatchRange, NodeId, Snapshot};

use super::options::{EvaluateOptions, Negatives, Protocol, UnseenNodes};
use crate::Result;
use crate::architecture::Link;
use crate::split::Ranges;

/// The group of the edges themselves. Groups of negatives follow it.
pub const EDGES: u8 = 0;

/// Samples to score.
#[derive(Default)]
pub struct EvalBatch {
    pub links: Vec<Link>,
    /// Places in [`EvalSet::groups`].
    pub group: Vec<u8>,
    /// The position in the range of the edge that each was made from.
    pub anchor: Vec<u64>,
    /// Negatives that had no valid choice.
    pub left_out: u64,
    /// Random receivers that stand in for historical or inductive pairs, under DyGLib's protocol.
    pub filled_in: u64,
}

impl EvalBatch {
    fn push(&mut self, samples: &Samples, row: usize, ts: Timestamp, group: u8) {
        let (src, dst) = (samples.src[row], samples.dst[row]);
        self.links.push(Link::new(src, dst, ts));
        self.group.push(group);
        self.anchor.push(samples.anchor[row]);
    }
}

/// A fixed set of samples, made batch by batch. It knows nothing of the model.
pub struct EvalSet {
    pub graph: Snapshot,
    /// The name of each group of samples.
    pub groups: Vec<String>,
    sampling: Sampling,
    /// The group of each [`SampleKind`].
    group_of: [u8; SampleKind::ALL.len()],
    /// The offsets that lie on the graph's grid, each with its group.
    offsets: Vec<(Span, u8)>,
    /// No offset negative lies after this.
    last_ts: Timestamp,
    fills_in: bool,
    /// DyGLib's unchecked receivers, and their seed.
    dyglib_receivers: Option<(Vec<NodeId>, u64)>,
}

impl EvalSet {
    /// The samples of `EVALUATE` over `range`, for a model that was trained on `ranges`.
    ///
    /// Offset negatives lie before `until`. All else follows from the edges up to the range's end.
    pub fn test(
        graph: &Snapshot,
        range: TimeRange,
        until: Timestamp,
        ranges: &Ranges,
        options: &EvaluateOptions,
    ) -> Result<Self> {
        let trained_on = || {
            graph
                .edges(ranges.train)
                .flat_map(|edge| [edge.src.0, edge.dst.0])
        };
        let scope = SampleRange {
            range,
            nodes: (options.unseen_nodes == UnseenNodes::Drop).then(|| trained_on().collect()),
            inductive_since: Some(ranges.seen_until()),
        };
        let (strategy, name) = match options.negatives() {
            Negatives::Dins => ("dins-temporal", "dins"),
            Negatives::Random => ("random", "random"),
            Negatives::Ranking => ("random", "ranking"),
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
            eval_set.fills_in = strategy != "random";
        }
        if options.protocol == Protocol::Dyglib && options.negatives() == Negatives::Random {
            eval_set.dyglib_receivers = Some((receivers(graph, &scope), options.seed));
        }
        Ok(eval_set)
    }

    /// The negatives of the training strategy over `range`. None of them looks past its end.
    pub fn validation(
        graph: &Snapshot,
        range: TimeRange,
        strategy: &Strategy,
        training: &SamplerOptions,
    ) -> Result<Self> {
        let defaults = EvaluateOptions::default();
        let mut options = SamplerOptions {
            seed: training.seed,
            without: training.without.clone(),
            ..defaults.sampler(graph.count(range))
        };
        options
            .without
            .extend([SampleKind::Temporal, SampleKind::Enhancement]);
        let mut eval_set = Self::new(graph, range.into(), strategy, &options)?;
        eval_set.add_group("negative");
        if strategy.kinds(training).contains(&SampleKind::Temporal) {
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
            fills_in: false,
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
            let endpoints = self.graph.first_and_last(TimeRange::before(end));
            endpoints.map_or(Timestamp::MIN, |(_, last)| last)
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
        self.sampling.batches().iter().map(|batch| batch.len).sum()
    }

    /// The edges of each batch.
    pub fn batch_ranges(&self) -> &[BatchRange] {
        self.sampling.batches()
    }

    /// The samples of one batch.
    pub fn batch(&self, number: usize) -> EvalBatch {
        self.rows(&self.sampling.sample(number))
    }

    /// The samples of each batch, in order, with the number of edges up to its end.
    pub fn batches(&self) -> impl Iterator<Item = (EvalBatch, u64)> {
        let rows = |samples: Samples| {
            (
                self.rows(&samples),
                samples.batch.offset + samples.batch.len,
            )
        };
        self.sampling.stream().map(rows)
    }

    fn rows(&self, samples: &Samples) -> EvalBatch {
        if let Some((receivers, seed)) = &self.dyglib_receivers {
            return dyglib_batch(samples, receivers, *seed);
        }
        let mut rows = EvalBatch::default();
        for (row, kind) in samples.kind.iter().enumerate() {
            rows.push(samples, row, samples.ts[row], self.group_of[*kind as usize]);
            rows.filled_in += u64::from(self.fills_in && *kind == SampleKind::Receiver);
        }
        rows.left_out = samples.left_out;
        for &(offset, group) in &self.offsets {
            for row in edge_rows(samples) {
                let ts = samples.ts[row] + offset;
                if ts <= self.last_ts
                    && !self.graph.contains(samples.src[row], samples.dst[row], ts)
                {
                    rows.push(samples, row, ts, group);
                }
            }
        }
        rows
    }
}

fn edge_rows(samples: &Samples) -> impl Iterator<Item = usize> {
    (0..samples.len()).filter(|row| samples.kind[*row] == SampleKind::Edge)
}

/// The edges of `samples`, and for each of its negatives any one of `receivers`.
fn dyglib_batch(samples: &Samples, receivers: &[NodeId], seed: u64) -> EvalBatch {
    let mut rows = EvalBatch::default();
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed.rotate_left(32) ^ samples.batch.number);
    let edges = samples.batch.len;
    let per_edge = (samples.len() as u64 + samples.left_out) / edges - 1;
    for row in edge_rows(samples) {
        rows.push(samples, row, samples.ts[row], EDGES);
    }
    for row in edge_rows(samples) {
        for _ in 0..per_edge {
            rows.push(samples, row, samples.ts[row], EDGES + 1);
            let drawn = receivers[random.random_range(..receivers.len())];
            rows.links.last_mut().expect("a row was just added").dst = drawn;
        }
    }
    rows
}

/// The receivers up to the end of the range, in order of first edge, which no order of inserts changes.
fn receivers(graph: &Snapshot, scope: &SampleRange) -> Vec<NodeId> {
    let mut seen = vec![false; graph.node_bound() as usize];
    let all = graph
        .edges(TimeRange::before(scope.range.end))
        .map(|edge| edge.dst);
    all.filter(|node| !std::mem::replace(&mut seen[node.index()], true))
        .filter(|node| {
            scope
                .nodes
                .as_ref()
                .is_none_or(|nodes| nodes.contains(node.0))
        })
        .collect()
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
