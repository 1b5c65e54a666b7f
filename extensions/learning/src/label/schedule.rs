//! When a forecast is made: its ranges, the cut-offs in each, and the nodes that are active there.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};
use tidegraph_core::{Span, TimeRange, Timestamp};
use tidegraph_storage::{NodeId, Snapshot};

use super::expression::Each;
use crate::error::{Error, Result};
use crate::link::Link;
use crate::split::{Part, Ranges, SplitOptions};

/// By default a node is active if it had an edge within this many horizons.
const ACTIVE_HORIZONS: i64 = 4;
/// By default a short training range has overlapping horizons, to get about this many cut-offs.
const WANTED_CUTOFFS: i64 = 48;
const MAX_CUTOFFS_PER_HORIZON: i64 = 7;
/// By default a range has at most this many cut-offs.
const MAX_DEFAULT_CUTOFFS: i64 = 512;
const MAX_CUTOFFS: i64 = 1_000_000;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Schedule {
    pub horizon: Span,
    pub active: Span,
    /// Without it, each range chooses its own.
    pub every: Option<Span>,
}

/// The largest of a second, a minute, an hour and a day that is at most `span`, with its plural.
pub fn unit_within(span: Span) -> (Span, &'static str) {
    let units = [
        (Span::DAY, "days"),
        (Span::HOUR, "hours"),
        (Span::MINUTE, "minutes"),
    ];
    let unit = units.into_iter().find(|(unit, _)| *unit <= span);
    unit.unwrap_or((Span::SECOND, "seconds"))
}

/// `span` as a whole number of its largest unit.
pub fn rounded(span: Span) -> Span {
    let (unit, _) = unit_within(span);
    match span < unit {
        true => Span(span.0.max(1)),
        false => unit * (span.0.saturating_add(unit.0 / 2) / unit.0),
    }
}

/// The first time at or after `ts` that the graph can store.
pub fn ceiling(graph: &Snapshot, ts: Timestamp) -> Timestamp {
    let step = graph.schema().resolution.unwrap_or(Span(1));
    graph.schema().stored_time(ts + Span(step.0 - 1))
}

impl Schedule {
    pub fn new(horizon: Span, active: Option<Span>, every: Option<Span>) -> Self {
        Self {
            horizon,
            active: active.unwrap_or(horizon * ACTIVE_HORIZONS),
            every,
        }
    }

    /// The time between the cut-offs of `range`.
    pub fn every(&self, graph: &Snapshot, range: TimeRange, part: Part) -> Span {
        let horizons = ((range.end - range.start).0 / self.horizon.0).max(1);
        self.every.unwrap_or_else(|| match part {
            Part::Train if 2 * horizons <= WANTED_CUTOFFS => {
                let parts = (WANTED_CUTOFFS / horizons).min(MAX_CUTOFFS_PER_HORIZON);
                let grid = graph.step_before(range.end).unwrap_or(Span(1));
                let steps = (rounded(Span(self.horizon.0 / parts)).0 / grid.0).max(1);
                (grid * steps).min(self.horizon)
            }
            _ => {
                // With such a multiple, the cut-offs fall on all times of the day and the week.
                let is_irregular = |it: &i64| [2, 3, 5, 7].iter().all(|prime| it % prime != 0);
                let least = (horizons - 1) / MAX_DEFAULT_CUTOFFS + 1;
                self.horizon * (least..).find(is_irregular).unwrap_or(least)
            }
        })
    }

    /// The cut-offs of `range` whose horizons end inside it, and by the graph's last edge.
    pub fn cutoffs(
        &self,
        graph: &Snapshot,
        range: TimeRange,
        part: Part,
    ) -> Result<Vec<Timestamp>> {
        let start = match (range.start, graph.first_and_last(TimeRange::ALL)) {
            (Timestamp::MIN, Some((first, _))) => first,
            (start, _) => ceiling(graph, start),
        };
        let range = TimeRange::new(start, range.end.min(ceiling(graph, graph.now())));
        let (room, every) = (range.end - start, self.every(graph, range, part));
        if room < self.horizon {
            return Err(Error::OneClass(format!(
                "the {part}, {range}, is shorter than the horizon of {}; choose a longer range",
                self.horizon
            )));
        }
        match (room.0 - self.horizon.0) / every.0 + 1 {
            count @ ..=MAX_CUTOFFS => Ok((0..count).map(|index| start + every * index).collect()),
            count => Err(Error::option(
                "every",
                format!("gives the {part} {count} cut-offs, and the limit is {MAX_CUTOFFS}"),
            )),
        }
    }

    /// A sample for each node that is active at each of `cutoffs`, which ascend. If they are more
    /// than `limit`, about that many are chosen at random.
    pub fn samples(
        &self,
        graph: &Snapshot,
        (each, is_chat): (Each, bool),
        cutoffs: &[Timestamp],
        limit: usize,
    ) -> Vec<Link> {
        // The time of each active node's last edge, and those nodes in the order of the edges.
        let mut last = vec![Timestamp::MIN; graph.node_bound() as usize];
        let (mut active, mut read_until) = (Vec::<NodeId>::new(), Timestamp::MIN);
        let mut chosen = RandomSubset::new(limit);
        for &cutoff in cutoffs {
            let since = cutoff - self.active;
            for edge in graph.edges(TimeRange::new(since.max(read_until), cutoff)) {
                let ends = match each {
                    _ if is_chat && edge.src != edge.dst => continue,
                    Each::Src | Each::Edge => &[edge.src][..],
                    Each::Dst => &[edge.dst],
                    Each::Node => &[edge.src, edge.dst],
                };
                for node in ends {
                    if std::mem::replace(&mut last[node.index()], edge.ts) == Timestamp::MIN {
                        active.push(*node);
                    }
                }
            }
            active.retain(|node| {
                let is_active = last[node.index()] >= since;
                match is_active {
                    true => chosen.offer(Link::new(*node, *node, cutoff)),
                    false => last[node.index()] = Timestamp::MIN,
                }
                is_active
            });
            read_until = cutoff;
        }
        chosen.finish()
    }

    /// Splits `range` so that each part has room for a horizon, and training for some history too.
    /// Cuts that were not asked for are moved to make that room.
    pub fn split(
        &self,
        options: &SplitOptions,
        graph: &Snapshot,
        range: TimeRange,
    ) -> Result<Ranges> {
        let range = TimeRange::new(range.start, ceiling(graph, range.end));
        let asked = options.split(graph, range)?;
        let [is_validation_fixed, is_test_fixed] = options.fixed_cuts();
        let ranges = self.with_room(graph, asked, [is_validation_fixed, is_test_fixed]);
        let Some((part, short)) = self.short_part(ranges) else {
            return Ok(ranges);
        };
        let whole = SplitOptions::default().split(graph, range).unwrap_or(asked);
        let advice = match self.with_room(graph, whole, [false; 2]) {
            proposal @ Ranges {
                validation: Some(validation),
                test: Some(test),
                ..
            } if self.short_part(proposal).is_none() => format!(
                "these ranges work: validate_from = '{}', test_from = '{}'",
                validation.start, test.start
            ),
            _ => format!(
                "the edges lie {range}, which has room for a horizon of about {}",
                rounded(Span((range.end - range.start).0 / 8))
            ),
        };
        let reason = format!("{} is too long for the {part}, {short}", self.horizon);
        Err(Error::option("horizon", format!("{reason}; {advice}")))
    }

    /// Gives validation and test a whole number of horizons each, and at least one.
    fn with_room(&self, graph: &Snapshot, mut ranges: Ranges, fixed: [bool; 2]) -> Ranges {
        let (unit, _) = unit_within(Span(self.horizon.0 / 2));
        let mut end = ranges
            .test
            .or(ranges.validation)
            .unwrap_or(ranges.train)
            .end;
        let parts = [&mut ranges.validation, &mut ranges.test];
        for (part, is_fixed) in parts.into_iter().zip(fixed).rev() {
            if let Some(range) = part {
                let horizons = ((range.end - range.start).0 / self.horizon.0).max(1);
                let start = (end - self.horizon * horizons).floor(unit.min(self.horizon));
                if !is_fixed {
                    range.start = graph.schema().stored_time(start);
                }
                range.end = std::mem::replace(&mut end, range.start);
            }
        }
        ranges.train.end = end;
        ranges
    }

    fn short_part(&self, ranges: Ranges) -> Option<(Part, TimeRange)> {
        let parts = [
            (Part::Test, ranges.test, self.horizon),
            (Part::Validation, ranges.validation, self.horizon),
            (Part::Train, Some(ranges.train), self.horizon * 2),
        ];
        parts.into_iter().find_map(|(part, range, least)| {
            let short = range.filter(|range| range.end - range.start < least)?;
            Some((
                part,
                TimeRange::new(short.start, short.end.max(short.start)),
            ))
        })
    }
}

/// A uniform choice of about `limit` of the samples that are offered, in their order.
struct RandomSubset {
    limit: usize,
    /// Each with a random key, which is at most `max_key`.
    kept: Vec<(Link, f32)>,
    max_key: f32,
    random: Xoshiro256PlusPlus,
}

impl RandomSubset {
    fn new(limit: usize) -> Self {
        Self {
            limit,
            kept: Vec::new(),
            max_key: 1.0,
            random: Xoshiro256PlusPlus::seed_from_u64(0),
        }
    }

    fn offer(&mut self, sample: Link) {
        let key: f32 = self.random.random();
        if key <= self.max_key {
            self.kept.push((sample, key));
            if self.kept.len() / 2 > self.limit {
                self.thin();
            }
        }
    }

    fn thin(&mut self) {
        self.max_key *= (self.limit as f32 / self.kept.len() as f32).min(1.0);
        self.kept.retain(|(_, key)| *key <= self.max_key);
    }

    fn finish(mut self) -> Vec<Link> {
        self.thin();
        self.kept.into_iter().map(|(sample, _)| sample).collect()
    }
}
