//! Lets this package's tests find libtorch at run time with no environment variable set.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_CFG_UNIX").is_some()
        && let Ok(directory) = std::env::var("DEP_TCH_LIBTORCH_LIB")
    {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{directory}");
    }
}
