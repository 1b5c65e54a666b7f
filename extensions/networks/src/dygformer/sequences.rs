//! DyGFormer's input: the two sequences of each link, laid end to end with no batch padding.

use tidegraph_core::Timestamp;
use tidegraph_learning::architecture::ModelContext;
use tidegraph_learning::inputs::{Histories, History};
use tidegraph_learning::{Link, Result};
use tidegraph_storage::{Direction, NodeId, Snapshot};

use super::DyGFormerOptions;
use crate::attributes::NodeFeatures;
use crate::micro_batches::balanced_size;
use crate::nn::round_rows;
use crate::tokens::Tokens;

/// The patches of some links: for each link its sender's, then its receiver's.
#[derive(Default)]
pub struct MicroBatch {
    /// The rows of its links in the list that was cut.
    pub links: Vec<usize>,
    /// `patch_size` for each patch.
    pub positions: Tokens,
    /// For each position, its node and the time of its link's history. Padding is an unseen node.
    nodes: Vec<(NodeId, Timestamp)>,
    /// The attributes of those, if the model reads any.
    pub node_features: Option<NodeFeatures>,
    /// For each position, how often its node occurs in the sender's and the receiver's sequence.
    pub counts: Vec<i16>,
    /// For each patch, its side: twice its link's place, plus 1 for the receiver.
    pub sides: Vec<i64>,
    /// For each side, its number of patches.
    pub lengths: Vec<i64>,
    /// The patches in a link and the number of such links, for each run of equal length.
    pub runs: Vec<(i64, i64)>,
}

/// Sorts `links` by length and cuts them into pieces of about `size` patches.
pub fn cut(
    graph: &Snapshot,
    links: impl Iterator<Item = Link>,
    (options, context): (&DyGFormerOptions, &ModelContext),
    size: usize,
    workers: usize,
) -> Result<Vec<MicroBatch>> {
    let mut histories = Histories::new(graph, Direction::Both, options.neighbors);
    let endpoints = Vec::from_iter(links.map(|link| {
        [link.src, link.dst].map(|end| histories.add(end, context.cutoff(graph, link.ts)))
    }));
    let patches = |end| patches(&histories.get(end), options.patch_size);
    let lengths = endpoints
        .iter()
        .map(|endpoints| patches(endpoints[0]) + patches(endpoints[1]));
    let mut by_length = Vec::from_iter(lengths.zip(0..));
    by_length.sort_unstable();
    let total = by_length.iter().map(|(length, _)| length).sum();
    let size = balanced_size(total, size, workers);

    let (mut micro_batches, mut micro_batch, mut done) = (Vec::new(), MicroBatch::default(), 0);
    for (length, link) in by_length {
        micro_batch.push(
            link,
            endpoints[link].map(|end| histories.get(end)),
            options.patch_size,
        );
        done += length;
        if done >= total.min(size * (micro_batches.len() + 1)) {
            micro_batch.fill(options.patch_size);
            let nodes = std::mem::take(&mut micro_batch.nodes);
            micro_batch.node_features = NodeFeatures::read(context, graph, nodes)?;
            micro_batches.push(std::mem::take(&mut micro_batch));
        }
    }
    Ok(micro_batches)
}

/// A sequence is the node itself, then its history.
fn patches(history: &History, patch_size: usize) -> usize {
    (1 + history.edges.len()).div_ceil(patch_size)
}

fn nodes(history: &History) -> Vec<NodeId> {
    let others = history
        .edges
        .iter()
        .rev()
        .map(|edge| edge.other_end(history.node));
    [history.node].into_iter().chain(others).collect()
}

impl MicroBatch {
    fn push(&mut self, link: usize, endpoints: [History; 2], patch_size: usize) {
        let sequences = endpoints.each_ref().map(nodes);
        let first_patch = self.sides.len();
        for (history, sequence) in endpoints.iter().zip(&sequences) {
            self.positions.push_node();
            for edge in history.edges.iter().rev() {
                self.positions.push_edge(history, edge);
            }
            for node in sequence {
                self.nodes.push((*node, history.ts));
                let count = |among: &Vec<NodeId>| among.iter().filter(|it| *it == node).count();
                (self.counts).extend(sequences.iter().map(|among| count(among) as i16));
            }
            self.end_side(patches(history, patch_size), patch_size);
        }
        self.links.push(link);
        let length = (self.sides.len() - first_patch) as i64;
        match self.runs.last_mut() {
            Some((same, links)) if *same == length => *links += 1,
            _ => self.runs.push((length, 1)),
        }
    }

    /// Closes a side of this many patches, padding the last.
    fn end_side(&mut self, patches: usize, patch_size: usize) {
        (self.sides).resize(self.sides.len() + patches, self.lengths.len() as i64);
        self.lengths.push(patches as i64);
        (self.positions).pad(self.sides.len() * patch_size - self.positions.len());
        (self.nodes).resize(self.positions.len(), (NodeId::UNSEEN, Timestamp::MIN));
        self.counts.resize(2 * self.positions.len(), 0);
    }

    /// Rounds the rows up with patches that attend only to themselves, on a last side of no link.
    fn fill(&mut self, patch_size: usize) {
        let extra = round_rows(self.sides.len()) - self.sides.len();
        self.end_side(extra, patch_size);
        self.runs.extend((extra > 0).then_some((1, extra as i64)));
    }
}
