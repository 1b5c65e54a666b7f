//! What a program that embeds Tidegraph does without a statement.

mod appender;
mod batches;
#[cfg(feature = "models")]
mod evaluation;
mod frames;
#[cfg(feature = "models")]
mod study;

pub use appender::Appender;
pub use batches::Batches;
#[cfg(feature = "models")]
pub use study::Study;
