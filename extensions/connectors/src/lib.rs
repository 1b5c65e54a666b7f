//! Sources of edges that need more than a file reader: Reddit dumps, live chat and the simulators.

mod chat;
mod chat_graph;
mod reddit;
mod simulate;

pub use chat::Chat;
pub use chat_graph::{ChatGraph, ChatGraphOptions, Continued, Embedder};
pub use reddit::Reddit;
pub use simulate::{SimulatedChat, simulate_forum};
