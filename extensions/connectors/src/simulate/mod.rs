//! Made-up data, for trying Tidegraph without a download.

mod chance;
mod chat;
mod forum;
mod phrases;

pub use chat::SimulatedChat;
pub use forum::simulate_forum;
