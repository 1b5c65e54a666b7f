//! The `tidegraph` binary.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    tidegraph::cli::main(std::env::args_os()).into()
}
