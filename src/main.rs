//! The `tidegraph` binary.

#[global_allocator]
static ALLOCATOR: tidegraph::allocator::Allocator = tidegraph::allocator::Allocator;

fn main() -> std::process::ExitCode {
    tidegraph::cli::main(std::env::args_os()).into()
}
