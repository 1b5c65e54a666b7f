//! The tests of the models crate.

mod networks;

use libtest_mimic::Arguments;

fn main() {
    libtest_mimic::run(&Arguments::from_args(), networks::trials()).exit();
}
