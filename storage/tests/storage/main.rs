//! Holds storage to a plain list of edges, and to its promises about files.

mod damage;
mod deleting;
mod directory;
mod fixtures;
mod lookups;
mod oracle;
mod transactions;
