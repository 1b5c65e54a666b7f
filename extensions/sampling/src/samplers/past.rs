//! Historical and inductive negatives: pairs from before a batch that do not occur in it.

use foldhash::HashSet;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::NodeId;

use super::ends::OtherEnd;
use super::{Recipe, Sampler};
use crate::anchors::Anchors;
use crate::draws::Draws;
use crate::frame::Frame;
use crate::pool::Pools;
use crate::samples::Sample;
use crate::{SampleKind, Samples};

pub(super) const HISTORICAL: Recipe = Recipe {
    name: "historical",
    kinds: &[SampleKind::Historical, SampleKind::Receiver],
    per_edge: |options| options.per_edge,
    prepare: |frame, pools| {
        let since = Timestamp::MIN;
        Box::new(PastPairs::new(SampleKind::Historical, since, frame, pools))
    },
};

pub(super) const INDUCTIVE: Recipe = Recipe {
    name: "inductive",
    kinds: &[SampleKind::Inductive, SampleKind::Receiver],
    per_edge: |options| options.per_edge,
    prepare: |frame, pools| {
        let scope = &frame.scope;
        let since = scope.inductive_since.unwrap_or(scope.range.start);
        Box::new(PastPairs::new(SampleKind::Inductive, since, frame, pools))
    },
};

type Pair = (NodeId, NodeId);

struct PastPairs {
    kind: SampleKind,
    /// In order of first edge.
    pairs: Vec<Pair>,
    /// For each batch, how many of `pairs` come before it.
    known: Vec<usize>,
    fill_in: Option<OtherEnd>,
}

impl PastPairs {
    /// Lists the pairs whose first edge is at or after `since`.
    fn new(kind: SampleKind, since: Timestamp, frame: &Frame, pools: &Pools) -> Self {
        let starts = frame.batches.iter().map(|batch| batch.range.start);
        let until = starts.clone().next_back().unwrap_or(since);
        let first_occurrences = frame.graph.first_occurrences(TimeRange::new(since, until));
        let mut first_occurrences = first_occurrences
            .filter(|edge| frame.scope.has_ends(edge))
            .peekable();
        let (mut pairs, mut known) = (Vec::new(), Vec::new());
        for start in starts {
            while let Some(edge) = first_occurrences.next_if(|edge| edge.ts < start) {
                pairs.push((edge.src, edge.dst));
            }
            known.push(pairs.len());
        }
        let fills_in = !frame.options.without.contains(&SampleKind::Receiver);
        Self {
            kind,
            pairs,
            known,
            fill_in: fills_in.then(|| OtherEnd::random(frame, pools)),
        }
    }

    /// A distinct pair for each of `slots`. If there are too few, random slots stay empty.
    fn draw(&self, anchors: &Anchors, slots: usize, draws: &mut Draws) -> Vec<Option<Pair>> {
        let pairs = &self.pairs[..self.known[anchors.batch.number as usize]];
        let most_used = anchors.edges.len() + slots;
        let mut used = HashSet::with_capacity_and_hasher(most_used, Default::default());
        used.extend(anchors.edges.iter().map(|edge| (edge.src, edge.dst)));
        if pairs.len() >= 2 * most_used {
            // At least every other draw succeeds.
            let mut drawn = Vec::with_capacity(slots);
            while drawn.len() < slots {
                // The pairs are read after the draws, so that those reads overlap.
                let places = (drawn.len()..slots).map(|_| draws.below(pairs.len() as u64));
                let places = Vec::from_iter(places);
                let candidates = Vec::from_iter(places.iter().map(|at| pairs[*at as usize]));
                drawn.extend(
                    candidates
                        .into_iter()
                        .filter(|pair| used.insert(*pair))
                        .map(Some),
                );
            }
            return drawn;
        }
        let free = pairs.iter().filter(|pair| !used.contains(pair));
        let mut drawn = Vec::from_iter(free.copied().map(Some));
        drawn.resize(drawn.len().max(slots), None);
        draws.shuffle_and_keep(&mut drawn, slots);
        drawn
    }
}

impl Sampler for PastPairs {
    fn sample(&self, anchors: &Anchors, mut draws: Draws, out: &mut Samples) {
        let options = &anchors.frame.options;
        let slots = anchors.edges.len() * options.per_edge;
        let drawn = self.draw(anchors, slots, &mut draws);
        let (mut samples, mut unfilled) = (Vec::with_capacity(slots), Vec::new());
        for (edge, pairs) in anchors.samples().zip(drawn.chunks(options.per_edge)) {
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
                random.replace(anchors, start, draws, out);
            }
            _ => out.left_out += unfilled.len() as u64,
        }
    }
}
