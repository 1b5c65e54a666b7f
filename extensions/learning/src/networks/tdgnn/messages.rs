//! What TDGNN reads from the graph about some messages.

use tch::Device;
use tidegraph_core::TimeRange;
use tidegraph_storage::{Direction, Edge, NodeId, Snapshot};

use super::Tdgnn;
use crate::Result;
use crate::label::Sample;
use crate::link_model::Link;
use crate::networks::pieces::cut;
use crate::nn::{Lanes, piece_size};

/// Messages in the graph's order. Each attends to items: the sum over its company, then each member.
pub struct Piece {
    pub samples: Vec<Sample>,
    pub inputs: Vec<f32>,
    /// For each item, the seconds since the last row of the author or the member; 0 without any.
    pub gaps: Vec<f64>,
    /// The place of each message's first item.
    pub starts: Vec<usize>,
}

/// `items` in pieces that suit `device`.
pub fn in_pieces<T>(items: &[T], device: Device) -> Vec<&[T]> {
    /// How many messages suit a core.
    const IN_CACHE: usize = 256;
    cut(items, piece_size(device, IN_CACHE), Lanes::count(device)).collect()
}

impl Tdgnn {
    pub(super) fn assemble(&self, graph: &Snapshot, samples: &[Sample]) -> Result<Piece> {
        let links = Vec::from_iter(samples.iter().map(|sample| sample.link));
        let mut piece = Piece {
            samples: Vec::with_capacity(samples.len()),
            inputs: self.label.read(graph, &links)?,
            gaps: Vec::new(),
            starts: Vec::new(),
        };
        let (task, mut newest) = (&self.label.task, Vec::new());
        for Sample { link, company } in samples {
            let company = match task.is_chat {
                true => company[..company.len().min(self.options.neighbors)].to_vec(),
                false => self.company_at_receiver(graph, link, &mut newest),
            };
            let gap = |node| {
                let last = task.last_row(graph, node, TimeRange::before(link.ts));
                last.map_or(0.0, |last| (link.ts - last).seconds())
            };
            piece.starts.push(piece.gaps.len());
            let is_tied = link.own_row().tie > 0;
            piece.gaps.push(if is_tied { 0.0 } else { gap(link.src) });
            (piece.gaps).extend(company.iter().map(|(node, _)| gap(*node)));
            let link = *link;
            piece.samples.push(Sample { link, company });
        }
        Ok(piece)
    }

    /// An edge has no in-edges. Its company is its receiver and whoever last dealt with that.
    fn company_at_receiver(
        &self,
        graph: &Snapshot,
        link: &Link,
        newest: &mut Vec<Edge>,
    ) -> Vec<(NodeId, f32)> {
        let most = self.options.neighbors;
        graph.recent(link.dst, Direction::Both, link.ts, most, newest);
        let others = newest.iter().map(|edge| edge.other_end(link.dst));
        let mut company = Vec::new();
        for node in [link.dst].into_iter().chain(others) {
            if company.len() < most && node != link.src && !company.contains(&(node, 1.0)) {
                company.push((node, 1.0));
            }
        }
        company
    }
}
