//! Compares storage with a plain list of edges, and tests what it promises about files.

mod changes;
mod columns;
mod damage;
mod directory;
mod fixtures;
mod history;
mod lookups;
mod oracle;
mod tables;
mod transactions;
