//! The inputs that follow from the times and the partners of a node's edges.

use tidegraph_core::Timestamp;
use tidegraph_storage::{Edge, NodeId};

use super::gather::History;
use super::sink::Sink;
use super::{MAX_DEPTH, MAX_WINDOWS, Summary};
use crate::label::edge_list::EdgeList;
use crate::label::schedule::unit_within;

/// The half-weight ages of decayed counts, in periods.
const DECAYS: [(f32, &str); 3] = [(0.25, "short"), (1.0, "medium"), (4.0, "long")];
/// How many of the latest periods are checked for any edge.
const PERIODS: u32 = 12;

/// A set of up to [`MAX_DEPTH`] numbers that is emptied in constant time.
pub struct SmallSet {
    /// A slot is taken if its high half is the current generation.
    slots: Vec<u64>,
    generation: u64,
}

impl Default for SmallSet {
    fn default() -> Self {
        Self {
            slots: vec![0; Self::SLOTS],
            generation: 1,
        }
    }
}

impl SmallSet {
    const SLOTS: usize = 4 * MAX_DEPTH;

    pub fn clear(&mut self) {
        self.generation += 1;
    }

    /// The slot that holds `key`, or else the free one where it belongs.
    #[inline]
    fn find(&self, key: u32) -> (usize, u64) {
        let entry = self.generation << 32 | u64::from(key);
        let mut slot = (key.wrapping_mul(0x9E37_79B1) >> 16) as usize % Self::SLOTS;
        while self.slots[slot] != entry && self.slots[slot] >> 32 == self.generation {
            slot = (slot + 1) % Self::SLOTS;
        }
        (slot, entry)
    }

    /// Whether `key` is new.
    #[inline]
    pub fn insert(&mut self, key: u32) -> bool {
        let (slot, entry) = self.find(key);
        std::mem::replace(&mut self.slots[slot], entry) != entry
    }

    #[inline]
    pub fn contains(&self, key: u32) -> bool {
        let (slot, entry) = self.find(key);
        self.slots[slot] == entry
    }
}

/// What one pass over a node's latest edges finds. An active unit is a day, an hour, a minute or a
/// second, counted back from the sample's time, that has an edge.
#[derive(Default)]
struct Tally {
    /// The active units and the partners in each window.
    windows: [(u32, u32); MAX_WINDOWS],
    units: u32,
    partners: u32,
    /// Edges and active units, weighted by each of [`DECAYS`].
    decayed: [[f32; DECAYS.len()]; 2],
    /// The latest and the longest gap between active units, and the age of the oldest.
    gaps: Option<[f32; 2]>,
    oldest: f32,
    /// Bit k is set if the period that ended k periods ago has an edge.
    periods: u32,
}

impl Summary {
    /// How many units before `ts` something happened.
    #[inline]
    pub(super) fn age(&self, ts: Timestamp, then: Option<Timestamp>) -> f32 {
        then.map_or(f32::NAN, |then| {
            ((ts - then).0 as f64 / self.unit.0 as f64) as f32
        })
    }

    pub(super) fn unit_name(&self) -> &'static str {
        unit_within(self.unit).1
    }

    /// It leaves the partners in `partners`.
    fn tally(
        &self,
        history: &History,
        edges: &[Edge],
        ts: Timestamp,
        partners: &mut SmallSet,
    ) -> Tally {
        let (mut tally, mut current) = (Tally::default(), -1);
        let per_period = (self.unit.0 as f64 / self.period.0 as f64) as f32;
        let (mut window, per_micro) = (0, (self.unit.0 as f64).recip());
        partners.clear();
        for (index, edge) in edges.iter().enumerate() {
            while window < self.windows.len() && history.counts[window] as usize <= index {
                tally.windows[window] = (tally.units, tally.partners);
                window += 1;
            }
            // Half a microsecond keeps an edge that is a whole number of units old in the later one.
            let age = ((ts - edge.ts).0 as f64 - 0.5) * per_micro;
            let (unit, periods) = (age as i64, age as f32 * per_period);
            let weights = DECAYS.map(|(half, _)| (1.0 + 0.414 * periods / half).powi(2).recip());
            let is_new = unit != current;
            for (sums, factor) in tally.decayed.iter_mut().zip([1.0, f32::from(is_new)]) {
                (sums.iter_mut().zip(weights)).for_each(|(sum, weight)| *sum += factor * weight);
            }
            if is_new && current >= 0 {
                let gap = (unit - current) as f32;
                let [_, longest] = tally.gaps.get_or_insert([gap; 2]);
                *longest = longest.max(gap);
            }
            let NodeId(partner) = edge.other_end(history.node);
            tally.partners += u32::from(partner != history.node.0 && partners.insert(partner));
            tally.units += u32::from(is_new);
            tally.periods |= 1 << (periods as u32).min(PERIODS);
            (current, tally.oldest) = (unit, age as f32);
        }
        tally.windows[window..].fill((tally.units, tally.partners));
        tally
    }

    /// The counts, gaps and partners of one list. Those of a sample's own edges are `detailed`.
    pub(super) fn write_activity(
        &self,
        (list, detailed): (EdgeList, bool),
        (history, edges, ts): (&History, &[Edge], Timestamp),
        partners: &mut SmallSet,
        sink: &mut impl Sink,
    ) {
        let (tally, units) = (self.tally(history, edges, ts, partners), self.unit_name());
        let since = |index: usize| self.age(ts, edges.get(index).map(|edge| edge.ts));
        let (total, lifetime) = (history.total as f32, self.age(ts, history.first));
        let has_partners = list != EdgeList::Loops;
        sink.put(total, format_args!("count in all"));
        sink.put(since(0), format_args!("{units} since the last"));
        sink.put(lifetime, format_args!("{units} since the first"));
        sink.put(tally.units as f32, format_args!("active {units}"));
        if has_partners {
            sink.put(tally.partners as f32, format_args!("partners"));
            let per_partner = edges.len() as f32 / tally.partners as f32;
            sink.put(per_partner.min(total), format_args!("count per partner"));
        }
        for (index, window) in self.windows.iter().enumerate() {
            let (count, (active, partners)) = (history.counts[index], tally.windows[index]);
            sink.put(count as f32, format_args!("count in the last {window}"));
            if detailed && *window > self.unit {
                let active = active as f32;
                sink.put(active, format_args!("active {units} in the last {window}"));
            }
            if has_partners && index % 2 == 1 {
                let partners = partners as f32;
                sink.put(partners, format_args!("partners in the last {window}"));
            }
        }
        for (index, (_, memory)) in DECAYS.iter().enumerate() {
            let [count, active] = tally.decayed.map(|sums| sums[index]);
            sink.put(count, format_args!("recent count, {memory} memory"));
            if detailed {
                sink.put(
                    active,
                    format_args!("recent active {units}, {memory} memory"),
                );
            }
        }
        if !detailed {
            return;
        }
        for (index, ordinal) in [(1, "second"), (3, "fourth"), (7, "eighth")] {
            sink.put(
                since(index),
                format_args!("{units} since the {ordinal} last"),
            );
        }
        let [latest, longest] = tally.gaps.unwrap_or([f32::NAN; 2]);
        let mean_gap = (tally.oldest - since(0)) / (tally.units.max(2) - 1) as f32;
        let mean_gap = tally.gaps.map_or(f32::NAN, |_| mean_gap.max(1.0));
        sink.put(latest, format_args!("latest gap in {units}"));
        sink.put(longest, format_args!("longest gap in {units}"));
        sink.put(mean_gap, format_args!("mean gap in {units}"));
        sink.put(since(0) / mean_gap, format_args!("silence over mean gap"));
        let share = tally.units as f32 / (tally.oldest + 1.0);
        sink.put(share, format_args!("share of {units} active"));
        let per_unit = edges.len() as f32 / tally.units.max(1) as f32;
        sink.put(per_unit, format_args!("count when active"));
        let ([short, _, long], period) = (tally.decayed[0], self.period);
        sink.put(short / long, format_args!("trend"));
        let periods = (lifetime * self.unit.0 as f32 / period.0 as f32).max(1.0);
        sink.put(total / periods, format_args!("mean count in {period}"));
        for last in [PERIODS / 3, PERIODS] {
            let active = (tally.periods % (1 << last)).count_ones() as f32;
            sink.put(active, format_args!("active periods of the last {last}"));
        }
    }
}
