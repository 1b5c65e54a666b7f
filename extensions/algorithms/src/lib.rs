//! Graph algorithms over a snapshot.
//!
//! An [`Algorithm`] gives rows for the edges of one time range. A [`Job`] runs one on a whole
//! range, or on each rolling window of it. A new algorithm is one file, and one line in [`FUNCTIONS`].

mod algorithm;
mod error;
mod graph;
mod job;
mod rolling;
mod static_graph;
mod temporal;

pub use algorithm::{Algorithm, Batches, Function};
pub use error::{Error, Result};
pub use graph::Window;
pub use job::{Job, Reserve};
pub use temporal::reachable::{Reached, arrival_rows, reachable};

use static_graph::{betweenness, communities, components, cores, pagerank, triangles};
use temporal::{cycles, motifs, path, reachable, shuffled};

/// The algorithms, by the names of their SQL functions.
pub const FUNCTIONS: &[Function] = &[
    Function::new::<pagerank::PageRank>("pagerank", &["graph", "damping"]),
    Function::new::<components::Components>("components", &["graph", "strong"]),
    Function::new::<communities::Communities>("communities", &["graph", "resolution", "seed"]),
    Function::new::<cores::Cores>("cores", &["graph"]),
    Function::new::<triangles::Triangles>("triangles", &["graph"]),
    Function::new::<betweenness::Betweenness>("betweenness", &["graph", "samples"]),
    Function::new::<motifs::Motifs>("motifs", &["graph", "within", "per_node"]),
    Function::new::<cycles::Cycles>("cycles", &["graph", "within", "hops"]),
    Function::new::<path::Path>("path", &["graph", "from", "to", "since", "until"]),
    Function::new::<reachable::Reachable>(
        "reachable",
        &["graph", "node", "since", "until", "hops"],
    ),
    Function::new::<shuffled::Shuffled>("shuffled", &["graph", "seed"]),
];
