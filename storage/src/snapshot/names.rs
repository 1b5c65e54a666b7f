//! Translates between internal node ids and names, which are the external ids that users gave.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, MAX_INLINE_VIEW_LEN, StringViewArray, make_view};
use arrow::buffer::Buffer;

use super::Snapshot;
use crate::index::NameIndex;
use crate::{Error, IdType, NodeId, Side};

impl Snapshot {
    /// The node with this id, if it has an edge. `side` matters only in a bipartite graph.
    pub fn node(&self, side: Side, name: &str) -> Option<NodeId> {
        let has_edge = |node: &NodeId| {
            self.relation().meta.changes.count == 0
                || self.segments().iter().any(|segment| segment.touches(*node))
        };
        self.assigned_id(side, name).filter(has_edge)
    }

    /// The internal id that this name was given, even if its edges have all been deleted.
    pub(crate) fn assigned_id(&self, side: Side, name: &str) -> Option<NodeId> {
        let side = self.schema().namespace(side);
        self.segments()
            .iter()
            .find_map(|segment| segment.names.find(side, name))
    }

    /// A node's id as text. The node must belong to the graph.
    pub fn name(&self, node: NodeId) -> &str {
        let bytes = self.name_index(node).bytes(node);
        str::from_utf8(bytes).unwrap_or_else(|_| invalid_name())
    }

    /// The side that a node of a bipartite graph is on.
    pub fn side(&self, node: NodeId) -> Side {
        self.name_index(node).side(node)
    }

    /// The ids of `nodes`, in the graph's id type. The nodes must belong to the graph.
    pub fn names(&self, nodes: &[NodeId]) -> ArrayRef {
        if self.schema().ids != Some(IdType::BigInt) {
            return Arc::new(self.text_names(nodes));
        }
        Arc::new(Int64Array::from(self.gather(nodes, NameIndex::integer)))
    }

    /// A value for each of `nodes`. All addresses are found first, so that the reads overlap.
    #[inline]
    fn gather<T: Copy>(
        &self,
        nodes: &[NodeId],
        locate: impl Fn(&NameIndex, NodeId) -> &T,
    ) -> Vec<T> {
        /// Few enough addresses to stay in the L1 cache.
        const CHUNK_SIZE: usize = 1024;
        if let [only] = self.segments() {
            return Vec::from_iter(nodes.iter().map(|node| *locate(&only.names, *node)));
        }
        let locate = |node: &NodeId| locate(self.name_index(*node), *node);
        let (mut values, mut locations) = (Vec::with_capacity(nodes.len()), Vec::new());
        for nodes in nodes.chunks(CHUNK_SIZE) {
            locations.extend(nodes.iter().map(locate));
            values.extend(locations.drain(..).copied());
        }
        values
    }

    #[allow(unsafe_code)]
    fn text_names(&self, nodes: &[NodeId]) -> StringViewArray {
        /// Offsets into a buffer of views are 32 bits wide.
        const MAX_BUFFER_BYTES: usize = 1 << 30;
        let mut views = self.gather(nodes, NameIndex::view);
        let (mut buffers, mut text) = (Vec::<Buffer>::new(), Vec::<u8>::new());
        for (view, node) in views.iter_mut().zip(nodes) {
            if *view as u32 > MAX_INLINE_VIEW_LEN {
                if text.len() > MAX_BUFFER_BYTES {
                    buffers.push(validated(std::mem::take(&mut text)));
                }
                let name = self.name_index(*node).bytes(*node);
                // A name in valid text is valid itself if it starts at a character.
                if name[0] & 0xc0 == 0x80 {
                    invalid_name();
                }
                *view = make_view(name, buffers.len() as u32, text.len() as u32);
                text.extend_from_slice(name);
            }
        }
        buffers.extend((!text.is_empty()).then(|| validated(text)));
        // SAFETY: each long view was made just now, over UTF-8 that was validated above. The text
        // of each inline view was validated when its page was first read.
        unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), None) }
    }

    #[inline]
    fn name_index(&self, node: NodeId) -> &NameIndex {
        &self.segments()[self.0.name_ends.partition_point(|end| *end <= node.0)].names
    }
}

fn validated(text: Vec<u8>) -> Buffer {
    let text = String::from_utf8(text).unwrap_or_else(|_| invalid_name());
    text.into_bytes().into()
}

fn invalid_name() -> ! {
    Error::Invalid("an index holds an id that is not UTF-8; CHECK DATABASE rebuilds it".into())
        .unwind()
}
