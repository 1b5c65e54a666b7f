//! Compares storage with a plain list of edges, and tests what it promises about files.

mod damage;
mod deleting;
mod directory;
mod fixtures;
mod lookups;
mod oracle;
mod transactions;
