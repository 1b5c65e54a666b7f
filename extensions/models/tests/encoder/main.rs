//! The tests of the sentence encoder.

fn main() {}
