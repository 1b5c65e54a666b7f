//! The command with the networks and the sentence encoder, which links libtorch.

#[global_allocator]
static ALLOCATOR: tidegraph::allocator::Allocator = tidegraph::allocator::Allocator;

fn main() -> std::process::ExitCode {
    tidegraph_networks::register();
    tidegraph::cli::main(std::env::args_os()).into()
}
