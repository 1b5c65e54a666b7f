//! Lets the module with networks find the libtorch of the torch package that is installed beside it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if cfg!(feature = "networks") && std::env::var_os("CARGO_CFG_UNIX").is_some() {
        println!("cargo::rustc-link-arg=-Wl,-rpath,$ORIGIN/../torch/lib");
    }
}
