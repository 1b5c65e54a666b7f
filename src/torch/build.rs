//! Lets the command and its tests find libtorch with no environment variable set.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_CFG_UNIX").is_some()
        && let Ok(folder) = std::env::var("DEP_TCH_LIBTORCH_LIB")
    {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
}
