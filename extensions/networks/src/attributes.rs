//! Node attributes as tensors: the static node features of the papers.

use tch::Tensor;
use tidegraph_core::Timestamp;
use tidegraph_learning::Result;
use tidegraph_learning::architecture::ModelContext;
use tidegraph_learning::inputs::AttributeRows;
use tidegraph_storage::{NodeId, Snapshot};

use crate::nn::{ForwardPass, HostArray, gather};

/// The attributes of a list of nodes.
pub struct NodeFeatures {
    rows: AttributeRows,
    width: usize,
}

impl NodeFeatures {
    /// Those of each of `nodes` strictly before its time. There are none if the model reads none.
    pub fn read(
        context: &ModelContext,
        graph: &Snapshot,
        nodes: impl IntoIterator<Item = (NodeId, Timestamp)>,
    ) -> Result<Option<Self>> {
        let Some(attributes) = &context.attributes else {
            return Ok(None);
        };
        let (rows, width) = (attributes.read(graph, nodes)?, attributes.width());
        Ok(Some(Self { rows, width }))
    }

    /// The numbers of the node with this place in the list.
    pub fn get(&self, node: usize) -> &[f32] {
        &self.rows.values[self.rows.indices[node] as usize * self.width..][..self.width]
    }

    /// A row for each node. `project` is applied to each distinct row once.
    pub fn upload(&self, pass: &ForwardPass, project: impl Fn(Tensor) -> Tensor) -> Tensor {
        let AttributeRows { indices, values } = &self.rows;
        let [indices, values] = pass.upload([
            HostArray::vector(indices),
            HostArray::shaped(values, &[values.len() / self.width, self.width]),
        ]);
        gather(&project(values), &indices)
    }
}
