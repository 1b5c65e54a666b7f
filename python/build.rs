//! Lets the module find the libtorch of the torch package that is installed beside it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg=-Wl,-rpath,$ORIGIN/../torch/lib");
}
