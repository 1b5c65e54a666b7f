//! The rules of sampling, written out over a list of edges with no regard for speed.

use std::collections::BTreeSet;
use std::ops::Range;

use tidegraph_core::Span;
use tidegraph_sampling::{Cap, NO_ANCHOR, SampleKind, SamplerOptions};

use crate::graphs::{Row, Triple};

pub struct Oracle {
    /// The graph up to the end of the range, by time and then arrival.
    pub edges: Vec<Triple>,
    pub resolution: Option<i64>,
    pub range: Range<i64>,
    pub nodes: Option<BTreeSet<u32>>,
    pub inductive_since: i64,
    pub options: SamplerOptions,
}

/// The edges of a batch, each with its anchor.
pub type Anchored = [(u64, Triple)];

impl Oracle {
    fn has_node(&self, node: &u32) -> bool {
        self.nodes.as_ref().is_none_or(|nodes| nodes.contains(node))
    }

    fn has_endpoints(&self, (src, dst, _): &Triple) -> bool {
        self.has_node(src) && self.has_node(dst)
    }

    pub fn in_range(&self) -> impl Iterator<Item = Triple> {
        let edges = self.edges.iter().copied();
        edges.filter(|edge| self.range.contains(&edge.2))
    }

    pub fn batches(&self) -> Vec<Vec<(u64, Triple)>> {
        let mut rest = Vec::from_iter((0..).zip(self.in_range().filter(|e| self.has_endpoints(e))));
        let mut batches = Vec::new();
        while !rest.is_empty() {
            let last = rest[self.options.batch_size.min(rest.len()) - 1].1.2;
            batches.push(rest.extract_if(.., |(_, edge)| edge.2 <= last).collect());
        }
        batches
    }

    fn has_loops(&self) -> bool {
        self.edges.iter().any(|(src, dst, _)| src == dst)
    }

    fn pool(&self, senders: bool, receivers: bool) -> BTreeSet<u32> {
        let endpoints = |(src, dst, _)| [senders.then_some(src), receivers.then_some(dst)];
        let nodes = self.in_range().flat_map(endpoints).flatten();
        nodes.filter(|node| self.has_node(node)).collect()
    }

    fn is_two_way(&self) -> bool {
        let receives = |node| self.edges.iter().any(|edge| edge.1 == node);
        self.edges.iter().any(|edge| receives(edge.0))
    }

    fn not_edges(&self, candidates: impl Iterator<Item = Triple>) -> Vec<Triple> {
        Vec::from_iter(candidates.filter(|candidate| !self.edges.contains(candidate)))
    }

    fn senders(&self, (u, v, t): Triple) -> Vec<Triple> {
        let pool = self.pool(true, self.is_two_way()).into_iter();
        self.not_edges(pool.filter(|r| *r != u && *r != v).map(|r| (r, v, t)))
    }

    fn receivers(&self, (u, v, t): Triple) -> Vec<Triple> {
        let pool = self.pool(self.is_two_way(), true).into_iter();
        self.not_edges(pool.filter(|r| *r != u && *r != v).map(|r| (u, r, t)))
    }

    fn random(&self, (u, _, t): Triple) -> Vec<Triple> {
        let pool = self.pool(false, true).into_iter();
        let possible = pool.filter(|r| *r != u || self.has_loops());
        self.not_edges(possible.map(|r| (u, r, t)))
    }

    fn later_times(&self, (u, v, t): Triple, batch: &Anchored) -> Vec<Triple> {
        let gaps = self.edges.windows(2).map(|two| Span(two[1].2 - two[0].2));
        let step = self.resolution.unwrap_or(gaps.fold(Span(0), Span::gcd).0);
        let cap = match self.options.cap {
            Cap::Range => self.in_range().last().unwrap().2,
            Cap::Batch => batch.last().unwrap().1.2,
        };
        let times = t + 1..=cap.min(t + self.options.temporal_horizon.unwrap().0);
        self.not_edges(times.filter(|x| (x - t) % step == 0).map(|x| (u, v, x)))
    }

    fn loops(&self, t: i64) -> Vec<Triple> {
        let has_looped = |r| (self.edges.iter()).any(|e| (e.0, e.1) == (r, r) && e.2 <= t);
        let pool = self.pool(true, true).into_iter();
        Vec::from_iter(pool.filter(|r| !has_looped(*r)).map(|r| (r, r, t)))
    }

    fn past_pairs(&self, since: i64, batch: &Anchored) -> BTreeSet<(u32, u32)> {
        let pairs_before = |end: i64| {
            let earlier = self
                .edges
                .iter()
                .filter(|e| e.2 < end && self.has_endpoints(e));
            BTreeSet::from_iter(earlier.map(|edge| (edge.0, edge.1)))
        };
        let mut pairs = &pairs_before(batch[0].1.2) - &pairs_before(since);
        pairs.retain(|pair| !occurs(*pair, batch));
        pairs
    }

    /// Checks the rows of one batch under a single `strategy`, and says how many must be missing.
    pub fn check(&self, strategy: &str, batch: &Anchored, rows: &[Row]) -> u64 {
        let mut rows = rows.to_vec();
        let edges = take(&mut rows, SampleKind::Edge, None);
        let own = batch.iter().filter(|_| self.options.with_edges).copied();
        let found = Vec::from_iter(edges.iter().map(|row| (row.anchor, row.triple)));
        assert_eq!(found, Vec::from_iter(own));
        let missing = match strategy {
            "dins" => self.check_dins(batch, &mut rows),
            "random" => {
                let wanted = self.options.per_edge;
                let check = |edge: &_| self.check_random(*edge, wanted, &mut rows);
                batch.iter().map(check).sum()
            }
            "historical" => self.check_past(SampleKind::Historical, i64::MIN, batch, &mut rows),
            _ => self.check_past(
                SampleKind::Inductive,
                self.inductive_since,
                batch,
                &mut rows,
            ),
        };
        assert_eq!(rows, [], "no rule asks for these");
        missing as u64
    }

    fn check_dins(&self, batch: &Anchored, rows: &mut Vec<Row>) -> usize {
        let mut missing = 0;
        for &(anchor, edge) in batch {
            let mut take = |kind| take(rows, kind, Some(anchor));
            missing += check_among(&take(SampleKind::Sender), 1, &self.senders(edge));
            missing += check_among(&take(SampleKind::Receiver), 1, &self.receivers(edge));
            let (found, free) = (take(SampleKind::Temporal), self.later_times(edge, batch));
            let wanted = self.options.temporal_samples;
            check_among(&found, wanted.min(free.len()), &free);
            assert_eq!(BTreeSet::from_iter(&found).len(), found.len());
            missing += wanted - found.len();
        }
        if self.has_loops() {
            let mut loops = take(rows, SampleKind::Loop, Some(NO_ANCHOR));
            for t in BTreeSet::from_iter(batch.iter().map(|(_, edge)| edge.2)) {
                let found = Vec::from_iter(loops.extract_if(.., |row| row.triple.2 == t));
                missing += check_among(&found, 1, &self.loops(t));
            }
            assert_eq!(loops, []);
        }
        let last = batch.last().unwrap().1.2;
        let later = self.in_range();
        let later = later.filter(|edge| edge.2 > last && occurs((edge.0, edge.1), batch));
        let found = take(rows, SampleKind::Enhancement, Some(NO_ANCHOR));
        assert_eq!(
            Vec::from_iter(found.iter().map(|row| row.triple)),
            Vec::from_iter(later.take(self.options.batch_size))
        );
        missing
    }

    fn check_random(&self, edge: (u64, Triple), wanted: usize, rows: &mut Vec<Row>) -> usize {
        let found = take(rows, SampleKind::Receiver, Some(edge.0));
        check_among(&found, wanted, &self.random(edge.1))
    }

    fn check_past(
        &self,
        kind: SampleKind,
        since: i64,
        batch: &Anchored,
        rows: &mut Vec<Row>,
    ) -> usize {
        let mut unused = self.past_pairs(since, batch);
        let (mut filled_in, mut missing) = (0, 0);
        for &(anchor, edge) in batch {
            let found = take(rows, kind, Some(anchor));
            for Row { triple, .. } in &found {
                assert!(unused.remove(&(triple.0, triple.1)), "{triple:?}");
                assert!(triple.2 == edge.2 && !self.edges.contains(triple));
            }
            let rest = self.options.per_edge.checked_sub(found.len()).unwrap();
            missing += self.check_random((anchor, edge), rest, rows);
            filled_in += rest;
        }
        assert!(filled_in == 0 || unused.is_empty(), "{unused:?} were left");
        missing
    }
}

fn occurs(pair: (u32, u32), batch: &Anchored) -> bool {
    batch.iter().any(|(_, edge)| (edge.0, edge.1) == pair)
}

/// Removes and returns the rows of one kind and, if given, one anchor.
fn take(rows: &mut Vec<Row>, kind: SampleKind, anchor: Option<u64>) -> Vec<Row> {
    let matches = |row: &mut Row| row.kind == kind && anchor.is_none_or(|at| at == row.anchor);
    rows.extract_if(.., matches).collect()
}

/// There must be `wanted` rows, all valid, or none if nothing is valid. Says how many are missing.
fn check_among(found: &[Row], wanted: usize, valid: &[Triple]) -> usize {
    for row in found {
        assert!(valid.contains(&row.triple), "{row:?} is not in {valid:?}");
    }
    assert_eq!(found.len(), if valid.is_empty() { 0 } else { wanted });
    wanted - found.len()
}
