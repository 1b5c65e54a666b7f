//! Tests of `reddit()`, chat and the simulators.

mod chat;
mod fuzzing;
#[path = "../../../io/tests/io/mutation.rs"]
mod mutation;
mod reddit;
#[path = "../../../io/tests/io/sandbox.rs"]
mod sandbox;
mod simulate;
