//! The state of every viewer, in a table whose copies share all that has not changed.

use std::sync::Arc;

use foldhash::HashMap;
use tidegraph_core::Timestamp;
use tidegraph_storage::NodeId;

use crate::memory_cache::Footprint;
use crate::state_cache::{NodeRows, StoredMemory};

/// How many viewers share a page, which is copied when one of them changes.
const PAGE_SIZE: usize = 64;

/// What a message left its author with.
pub struct NodeState {
    /// The message's time and tie.
    pub message: (Timestamp, u32),
    pub state: Vec<f32>,
}

type Page = [Option<Arc<NodeState>>; PAGE_SIZE];

#[derive(Clone, Default)]
pub struct NodeStates {
    pages: Vec<Option<Arc<Page>>>,
    node_states: usize,
    /// The time of the messages in `pending`.
    now: Timestamp,
    /// States of the current time, which only their own viewers may see yet.
    pending: HashMap<NodeId, Arc<NodeState>>,
}

impl NodeStates {
    /// Moves on to the time of the next message.
    pub fn advance_to(&mut self, ts: Timestamp) {
        if std::mem::replace(&mut self.now, ts) != ts {
            self.end_timestamp();
        }
    }

    /// Ends the current time.
    pub fn end_timestamp(&mut self) {
        for (node, node_state) in self.pending.drain() {
            let number = node.index() / PAGE_SIZE;
            if self.pages.len() <= number {
                self.pages.resize(number + 1, None);
            }
            let page =
                self.pages[number].get_or_insert_with(|| Arc::new([const { None }; PAGE_SIZE]));
            let old = Arc::make_mut(page)[node.index() % PAGE_SIZE].replace(node_state);
            self.node_states += usize::from(old.is_none());
        }
        // Emptying a table takes as long as it is large.
        self.pending.shrink_to(PAGE_SIZE);
    }

    /// `node` as it stood before the current time.
    pub fn before_now(&self, node: NodeId) -> Option<&Arc<NodeState>> {
        let page = self.pages.get(node.index() / PAGE_SIZE)?.as_ref()?;
        page[node.index() % PAGE_SIZE].as_ref()
    }

    /// `node` as its own next message sees it.
    pub fn own(&self, node: NodeId) -> Option<&Arc<NodeState>> {
        self.pending.get(&node).or_else(|| self.before_now(node))
    }

    pub fn set(&mut self, node: NodeId, node_state: Arc<NodeState>) {
        self.pending.insert(node, node_state);
    }

    /// The states that [`to_rows`](StoredMemory::to_rows) gave, each `dim` wide.
    pub fn from_rows(NodeRows { messages, states }: NodeRows, dim: usize) -> Self {
        let mut all = Self::default();
        for ([node, ts, tie], state) in messages.into_iter().zip(states.chunks(dim)) {
            let (message, state) = ((Timestamp(ts), tie as u32), state.to_vec());
            all.set(NodeId(node as u32), Arc::new(NodeState { message, state }));
        }
        all.end_timestamp();
        all
    }

    /// Its bytes, where a step is one message and a state is `dim` wide.
    pub fn footprint(&self, dim: usize) -> Footprint {
        let node_state = size_of::<NodeState>() + dim * size_of::<f32>();
        Footprint {
            whole: self.node_states * node_state + self.pages.len() * size_of::<Page>(),
            per_step: node_state + size_of::<Page>(),
        }
    }
}

impl StoredMemory for NodeStates {
    const METADATA_KEY: &str = "tdgnn-1";

    fn nodes(&self) -> usize {
        self.node_states
    }

    fn to_rows(&self) -> NodeRows {
        let mut rows = NodeRows::default();
        for node in (0..(self.pages.len() * PAGE_SIZE) as u32).map(NodeId) {
            if let Some(own) = self.before_now(node) {
                let (ts, tie) = own.message;
                rows.messages.push([node.0.into(), ts.0, tie.into()]);
                rows.states.extend(&own.state);
            }
        }
        rows
    }
}
