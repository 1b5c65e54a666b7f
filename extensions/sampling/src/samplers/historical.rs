//! Historical and inductive negatives: pairs from before a batch that do not occur in it.

use foldhash::HashSet;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::NodeId;

use super::corrupt_endpoint::CorruptEndpoint;
use super::{Sampler, SamplerSpec};
use crate::context::SamplerContext;
use crate::pool::Pools;
use crate::positive_batch::PositiveBatch;
use crate::rng::SamplerRng;
use crate::samples::Sample;
use crate::{SampleKind, Samples};

pub(super) const HISTORICAL: SamplerSpec = SamplerSpec {
    name: "historical",
    kinds: &[SampleKind::Historical, SampleKind::Receiver],
    per_edge: |options| options.per_edge,
    prepare: |context, pools| prepare(SampleKind::Historical, context, pools),
};

pub(super) const INDUCTIVE: SamplerSpec = SamplerSpec {
    name: "inductive",
    kinds: &[SampleKind::Inductive, SampleKind::Receiver],
    per_edge: |options| options.per_edge,
    prepare: |context, pools| prepare(SampleKind::Inductive, context, pools),
};

type Pair = (NodeId, NodeId);

struct HistoricalSampler {
    kind: SampleKind,
    /// In order of first edge.
    pairs: Vec<Pair>,
    /// For each batch, how many of `pairs` come before it.
    known: Vec<usize>,
    fill_in: Option<CorruptEndpoint>,
}

fn prepare(kind: SampleKind, context: &SamplerContext, pools: &Pools) -> Box<dyn Sampler> {
    let SamplerContext { graph, scope, .. } = context;
    let since = match kind {
        SampleKind::Inductive => scope.inductive_since.unwrap_or(scope.range.start),
        _ => Timestamp::MIN,
    };
    let starts = context.batches.iter().map(|batch| batch.range.start);
    let until = starts.clone().next_back().unwrap_or(since);
    let firsts = graph.first_occurrences(TimeRange::new(since, until));
    let mut firsts = firsts.filter(|edge| scope.has_endpoints(edge)).peekable();
    let (mut pairs, mut known) = (Vec::new(), Vec::new());
    for start in starts {
        while let Some(edge) = firsts.next_if(|edge| edge.ts < start) {
            pairs.push((edge.src, edge.dst));
        }
        known.push(pairs.len());
    }
    let fills_in = !context.options.without.contains(&SampleKind::Receiver);
    Box::new(HistoricalSampler {
        kind,
        pairs,
        known,
        fill_in: fills_in.then(|| CorruptEndpoint::random(context, pools)),
    })
}

impl HistoricalSampler {
    /// A distinct pair for each sample. If there are too few, random samples get none.
    fn draw(&self, positives: &PositiveBatch, rng: &mut SamplerRng) -> Vec<Option<Pair>> {
        let slots = positives.edges.len() * positives.context.options.per_edge;
        let pairs = &self.pairs[..self.known[positives.batch.number as usize]];
        let max_used = positives.edges.len() + slots;
        let mut used = HashSet::with_capacity_and_hasher(max_used, Default::default());
        used.extend(positives.edges.iter().map(|edge| (edge.src, edge.dst)));
        if pairs.len() >= 2 * max_used {
            // At least every other draw succeeds.
            let mut drawn = Vec::with_capacity(slots);
            while drawn.len() < slots {
                // The pairs are read after the draws, so that those reads overlap.
                let indexes = (drawn.len()..slots).map(|_| rng.below(pairs.len() as u64));
                let indexes = Vec::from_iter(indexes);
                let candidates = Vec::from_iter(indexes.iter().map(|at| pairs[*at as usize]));
                let unused = candidates.into_iter().filter(|pair| used.insert(*pair));
                drawn.extend(unused.map(Some));
            }
            return drawn;
        }
        let free = pairs.iter().filter(|pair| !used.contains(pair));
        let mut drawn = Vec::from_iter(free.copied().map(Some));
        drawn.resize(drawn.len().max(slots), None);
        rng.shuffle_and_keep(&mut drawn, slots);
        drawn
    }
}

impl Sampler for HistoricalSampler {
    fn sample(&self, positives: &PositiveBatch, mut rng: SamplerRng, out: &mut Samples) {
        let options = &positives.context.options;
        let drawn = self.draw(positives, &mut rng);
        let (mut samples, mut unfilled) = (Vec::with_capacity(drawn.len()), Vec::new());
        for (edge, pairs) in positives.samples().zip(drawn.chunks(options.per_edge)) {
            for pair in pairs {
                match *pair {
                    Some((src, dst)) => samples.push(Sample { src, dst, ..edge }),
                    None => unfilled.push(edge),
                }
            }
        }
        if !options.without.contains(&self.kind) {
            out.extend(self.kind, samples.iter().copied());
        }
        match &self.fill_in {
            Some(random) if !unfilled.is_empty() => {
                let start = out.len();
                out.extend(SampleKind::Receiver, unfilled.iter().copied());
                random.replace(positives, start, rng, out);
            }
            _ => out.left_out += unfilled.len() as u64,
        }
    }
}
