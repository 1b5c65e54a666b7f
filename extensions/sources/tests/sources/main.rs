//! Tests of files, ingest and the other sources.

mod simulate;
