//! Tests of import and export.

mod bad_input;
mod exports;
mod fuzzing;
mod large_files;
mod layouts;
mod mutation;
mod properties;
mod rows;
mod sandbox;
mod times;
