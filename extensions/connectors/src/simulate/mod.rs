//! Made-up data, for trying Tidegraph without a download.

mod chat;
mod forum;
mod phrases;

use rand_distr::LogNormal;
use rand_xoshiro::Xoshiro256PlusPlus as SimRng;

pub use chat::SimulatedChat;
pub use forum::simulate_forum;

/// `sigma` is the standard deviation of the logarithm.
fn log_normal(median: f64, sigma: f64) -> LogNormal<f64> {
    LogNormal::new(median.ln(), sigma).expect("sigma is finite")
}
