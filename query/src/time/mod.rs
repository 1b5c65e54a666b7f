//! What times and lengths of time mean in SQL, where DataFusion's own meaning is wrong for us.
//!
//! Every time is in UTC and counts microseconds. A difference of times is an Arrow `Duration`, and
//! an `INTERVAL` is an Arrow `Interval` of months, days and nanoseconds. Both are *lengths*, and
//! compare as such, with 24 hours to a day and 30 days to a month.

pub mod lengths;
mod literals;
mod operators;
mod precision;
mod truncate;

pub use literals::{DEFAULT_TIME_SPAN, TimeSpan, check_not_a_date, covering, time_of};
pub use operators::{NEGATE, TimePlanner};
pub use precision::{has_nanoseconds, normalize};
