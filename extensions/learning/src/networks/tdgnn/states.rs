//! The state of every viewer, in a table whose copies share all that has not changed.

use std::sync::Arc;

use foldhash::HashMap;
use tidegraph_core::Timestamp;
use tidegraph_storage::NodeId;

use crate::networks::checkpoints::Footprint;

/// How many viewers share a page, which is copied when one of them changes.
const PAGE: usize = 64;

/// What a message left its author with.
pub struct Viewer {
    /// The message's time and tie.
    pub message: (Timestamp, u32),
    pub state: Vec<f32>,
}

type Page = [Option<Arc<Viewer>>; PAGE];

#[derive(Clone, Default)]
pub struct States {
    pages: Vec<Option<Arc<Page>>>,
    viewers: usize,
    /// The time of the messages in `pending`.
    now: Timestamp,
    /// States of the current time, which only their own viewers may see yet.
    pending: HashMap<NodeId, Arc<Viewer>>,
}

impl States {
    /// Moves on to the time of the next message.
    pub fn reach(&mut self, ts: Timestamp) {
        if std::mem::replace(&mut self.now, ts) != ts {
            self.settle();
        }
    }

    /// Ends the current time.
    pub fn settle(&mut self) {
        for (node, viewer) in self.pending.drain() {
            let number = node.index() / PAGE;
            if self.pages.len() <= number {
                self.pages.resize(number + 1, None);
            }
            let page = self.pages[number].get_or_insert_with(|| Arc::new([const { None }; PAGE]));
            let old = Arc::make_mut(page)[node.index() % PAGE].replace(viewer);
            self.viewers += usize::from(old.is_none());
        }
        // Emptying a table takes as long as it is large.
        self.pending.shrink_to(PAGE);
    }

    /// `node` as it stood before the current time.
    pub fn settled(&self, node: NodeId) -> Option<&Arc<Viewer>> {
        let page = self.pages.get(node.index() / PAGE)?.as_ref()?;
        page[node.index() % PAGE].as_ref()
    }

    /// `node` as its own next message sees it.
    pub fn own(&self, node: NodeId) -> Option<&Arc<Viewer>> {
        self.pending.get(&node).or_else(|| self.settled(node))
    }

    pub fn set(&mut self, node: NodeId, viewer: Arc<Viewer>) {
        self.pending.insert(node, viewer);
    }

    /// How many viewers have a settled state.
    pub fn len(&self) -> usize {
        self.viewers
    }

    /// Each of those.
    pub fn viewers(&self) -> impl Iterator<Item = (NodeId, &Viewer)> {
        let nodes = (0..(self.pages.len() * PAGE) as u32).map(NodeId);
        nodes.filter_map(|node| Some((node, &**self.settled(node)?)))
    }

    /// Its bytes, where a step is one message and a state is `dim` wide.
    pub fn footprint(&self, dim: usize) -> Footprint {
        let viewer = size_of::<Viewer>() + dim * size_of::<f32>();
        Footprint {
            whole: self.viewers * viewer + self.pages.len() * size_of::<Page>(),
            per_step: viewer + size_of::<Page>(),
        }
    }
}
