//! What every other crate uses: options, time, and progress and cancellation.

mod monitor;
mod options;
mod time;

pub use monitor::{Cancelled, Event, Monitor, Progress};
pub use options::{OptionError, Options, nearest_name, suggestion};
pub use time::{Span, TimeError, TimeRange, Timestamp};
