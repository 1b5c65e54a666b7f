//! Gathers node histories, edge features and node attributes, for built-in models and for users'
//! batches alike.

mod attributes;
mod column;
mod features;
mod history;
mod node_table;
mod node_tables;
mod scaling;
pub(crate) mod walks;

pub use attributes::{AttributeRows, NodeAttributes};
pub(crate) use column::{Categories, Column, ColumnKind, is_text};
pub use features::{FeatureTable, Features};
pub use history::{Histories, History};
pub(crate) use node_table::required_column;
pub use node_table::{TableRows, column_named};
pub use node_tables::{NodeTableNames, NodeTables};
pub(crate) use node_tables::{is_attribute, side_of};
pub(crate) use scaling::{MIN_DEVIATION, ScaledInput};

use tidegraph_core::TimeRange;
use tidegraph_storage::{Edge, Snapshot};

/// The edges of a training range that decide its categories, evenly spaced.
pub(crate) fn sampled_edges(graph: &Snapshot, range: TimeRange) -> Vec<Edge> {
    const MAX_EDGES: u64 = 1 << 17;
    let stride = graph.count(range).div_ceil(MAX_EDGES).max(1);
    graph.edges(range).step_by(stride as usize).collect()
}
