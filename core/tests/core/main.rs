//! Options and time.

mod options;
mod time;
