//! Counts triples of edges by prefix sums.
//!
//! Two of a triple's edges form a *pair*, and the third comes from a list in time order. The number
//! of thirds that fit a pair is a difference of two prefix counts, each of which depends on only one
//! edge of the pair. So an edge's [terms](Partners::terms) need only its number of partners.

use std::sync::atomic::{AtomicI64, Ordering};

use super::names::{EdgeKind, MOTIFS, motif};

/// An edge in the list of one of its ends.
#[derive(Clone, Copy, Default)]
pub struct Event {
    pub time: i64,
    pub neighbor: u32,
    /// Twice the number of received edges before it in its list, plus 1 if it is received itself.
    received: u32,
}

impl Event {
    pub fn new(time: i64, neighbor: u32, is_received: bool) -> Self {
        Self {
            time,
            neighbor,
            received: is_received.into(),
        }
    }

    /// 0 if it is sent, and 1 if it is received.
    pub fn direction(&self) -> usize {
        self.received as usize & 1
    }
}

/// Makes `events`, which are in time order, a list for [`count_first`].
pub fn number(events: &mut [Event]) {
    let mut received = 0;
    for event in events {
        let direction = event.received & 1;
        event.received = 2 * received + direction;
        received += direction;
    }
}

/// How many of the first `count` events have each direction.
fn count_first(events: &[Event], count: usize) -> [i64; 2] {
    let received = count
        .checked_sub(1)
        .map_or(0, |last| events[last].received.div_ceil(2));
    [count as i64 - i64::from(received), received.into()]
}

/// An edge's partners by direction: those up to `within` before it, and up to `within` after it.
pub struct Partners {
    pub earlier: [i64; 2],
    pub later: [i64; 2],
}

/// The thirds before `bound` count `weight` times, for the pair `pair` with the third at `slot`.
pub struct Term {
    pub pair: [EdgeKind; 2],
    /// The third's place among the three edges, from 0.
    pub slot: usize,
    /// An index in [`bounds`].
    pub bound: usize,
    pub weight: i64,
}

impl Term {
    pub fn motif(&self, third: EdgeKind) -> usize {
        let [first, second] = self.pair;
        motif(
            [
                [third, first, second],
                [first, third, second],
                [first, second, third],
            ][self.slot],
        )
    }
}

/// How many of `events` lie before `time - within`, before `time`, up to `time` and up to `time + within`.
pub fn bounds(events: &[Event], time: i64, within: i64) -> [usize; 4] {
    limits(time, within).map(|limit| events.partition_point(|it| it.time < limit))
}

fn limits(time: i64, within: i64) -> [i64; 4] {
    [
        time.saturating_sub(within),
        time,
        time + 1,
        (time + 1).saturating_add(within),
    ]
}

/// Visits each of `events` that has a partner among `others`, with its [`bounds`] there.
pub fn for_each_with_partners(
    events: &[Event],
    others: &[Event],
    within: i64,
    mut visit: impl FnMut(&Event, Partners, [usize; 4]),
) {
    let mut bounds = [0; 4];
    for event in events {
        for (bound, limit) in bounds.iter_mut().zip(limits(event.time, within)) {
            while others.get(*bound).is_some_and(|it| it.time < limit) {
                *bound += 1;
            }
        }
        if bounds[0] < bounds[1] || bounds[2] < bounds[3] {
            let counts = bounds.map(|bound| count_first(others, bound));
            let between = |from: usize| [0, 1].map(|it| counts[from + 1][it] - counts[from][it]);
            visit(
                event,
                Partners {
                    earlier: between(0),
                    later: between(2),
                },
                bounds,
            );
        }
    }
}

impl Partners {
    /// The terms of an edge of the kind `own`. A partner's kind is `others` with its direction
    /// flipping the lowest bit.
    #[inline]
    pub fn terms(&self, own: EdgeKind, others: EdgeKind, mut visit: impl FnMut(Term)) {
        for direction in 0..2 {
            let other = others ^ direction;
            let as_first = (
                [own, other],
                self.later[direction],
                [(1, 1), (2, -1), (3, 1)],
            );
            let as_second = (
                [other, own],
                self.earlier[direction],
                [(0, -1), (1, 1), (2, -1)],
            );
            for (pair, partners, signed_bounds) in [as_first, as_second] {
                if partners > 0 {
                    for (slot, (bound, sign)) in signed_bounds.into_iter().enumerate() {
                        visit(Term {
                            pair,
                            slot,
                            bound,
                            weight: sign * partners,
                        });
                    }
                }
            }
        }
    }
}

/// A count for each motif.
pub struct Counts(pub [i128; MOTIFS]);

impl Default for Counts {
    fn default() -> Self {
        Self([0; MOTIFS])
    }
}

impl Counts {
    /// Adds `term` for the `thirds` of the kind `kind`, in which its edge has `bounds`.
    #[inline]
    pub fn add_term(&mut self, term: &Term, kind: EdgeKind, thirds: &[Event], bounds: [usize; 4]) {
        for (direction, count) in count_first(thirds, bounds[term.bound])
            .into_iter()
            .enumerate()
        {
            self.0[term.motif(kind ^ direction)] += i128::from(term.weight * count);
        }
    }

    pub fn add(&mut self, other: &Self, sign: i128) {
        (self.0.iter_mut().zip(&other.0)).for_each(|(sum, count)| *sum += sign * count);
    }
}

/// The counts of each node, or of none if they are not wanted. Partial sums may wrap around.
pub struct NodeCounts(Vec<[AtomicI64; MOTIFS]>);

impl NodeCounts {
    pub fn new(nodes: usize) -> Self {
        Self(
            (0..nodes)
                .map(|_| std::array::from_fn(|_| AtomicI64::new(0)))
                .collect(),
        )
    }

    pub fn are_wanted(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn add_one(&self, node: u32, motif: usize, count: i64) {
        if count != 0 {
            self.0[node as usize][motif].fetch_add(count, Ordering::Relaxed);
        }
    }

    pub fn add(&self, node: u32, counts: &Counts, sign: i128) {
        if self.are_wanted() {
            (counts.0.iter().enumerate())
                .for_each(|(motif, it)| self.add_one(node, motif, (sign * it) as i64));
        }
    }

    pub fn of(&self, node: usize) -> impl Iterator<Item = i64> {
        self.0[node]
            .iter()
            .map(|count| count.load(Ordering::Relaxed))
    }
}
