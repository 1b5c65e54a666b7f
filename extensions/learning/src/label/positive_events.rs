//! The rows whose label column is true, and the labels of samples that follow from them.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::{NodeId, Snapshot, Version};

use crate::error::Result;
use crate::link::Link;

/// The true rows of a graph.
#[derive(Debug, Clone, Default)]
pub struct PositiveEvents {
    /// In the graph's order.
    all: Vec<(Timestamp, NodeId)>,
    /// The time and the tie of each, in order.
    by_node: HashMap<NodeId, Vec<(Timestamp, u32)>>,
    /// The time of the first row that is neither 0, 1 nor NULL.
    pub first_invalid: Option<Timestamp>,
}

/// The true rows of the graph that was last asked about, so that an insert costs only its own rows.
#[derive(Debug, Default)]
pub struct PositiveEventCache(Mutex<Option<(Version, Arc<PositiveEvents>)>>);

impl Clone for PositiveEventCache {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.0.lock().clone()))
    }
}

impl PositiveEvents {
    /// The time and the node of those in `range`.
    pub fn within(&self, range: TimeRange) -> &[(Timestamp, NodeId)] {
        let index = |bound| self.all.partition_point(|(ts, _)| *ts < bound);
        &self.all[index(range.start)..index(range.end)]
    }

    /// Those of the sample's node, up to the sample's own row, or before its time if it has none.
    pub fn up_to(&self, sample: &Link) -> &[(Timestamp, u32)] {
        let (own, end) = (self.of(sample.src), sample.row.map_or(0, |row| row.tie + 1));
        &own[..own.partition_point(|row| *row < (sample.ts, end))]
    }

    fn of(&self, node: NodeId) -> &[(Timestamp, u32)] {
        self.by_node.get(&node).map_or(&[], Vec::as_slice)
    }

    /// Whether `node` has one in (`after`, `until`].
    pub fn has_between(&self, node: NodeId, after: Timestamp, until: Timestamp) -> bool {
        let own = self.of(node);
        let next = own.get(own.partition_point(|(ts, _)| *ts <= after));
        next.is_some_and(|(ts, _)| *ts <= until)
    }

    pub fn push(&mut self, node: NodeId, ts: Timestamp, tie: u32) {
        self.all.push((ts, node));
        self.by_node.entry(node).or_default().push((ts, tie));
    }

    fn truncate(&mut self, since: Timestamp) {
        self.first_invalid.take_if(|ts| *ts >= since);
        while let Some((_, node)) = self.all.pop_if(|(ts, _)| *ts >= since) {
            self.by_node.get_mut(&node).and_then(Vec::pop);
        }
    }
}

impl PositiveEventCache {
    /// The events of `graph`. `read` adds those of the range that has changed since the last call.
    pub fn update(
        &self,
        graph: &Snapshot,
        read: impl FnOnce(&mut PositiveEvents, TimeRange) -> Result<()>,
    ) -> Result<Arc<PositiveEvents>> {
        let mut cached = self.0.lock();
        let (since, mut events) = match cached.take() {
            Some((version, events)) => (graph.changed_since(version), events),
            None => (Some(Timestamp::MIN), Arc::default()),
        };
        if let Some(since) = since {
            let events = Arc::make_mut(&mut events);
            events.truncate(since);
            read(events, TimeRange::since(since))?;
        }
        Ok(cached.insert((graph.version(), events)).1.clone())
    }
}
