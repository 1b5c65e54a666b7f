//! Tests of import and export.

mod bad_input;
mod columns;
mod exports;
mod fuzzing;
mod large_files;
mod layouts;
mod mutation;
mod properties;
mod quoting;
mod rows;
mod sandbox;
mod times;
