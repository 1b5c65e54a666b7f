//! Notices for a file whose times are valid, but were probably meant otherwise.

use std::ops::Range;

use tidegraph_core::{Monitor, Timestamp};

/// Spreadsheets' day numbers, and dates written as eight digits.
const DATE_NUMBERS: [Range<i64>; 2] = [30_000..50_000, 19_000_101..21_000_101];
/// The seconds of 1969 and 1970, where ids and weights fall.
const SMALL_NUMBERS: Range<i64> = -31_536_000..31_536_000;

/// Running checks for suspicious timestamps.
pub struct TimeWarnings {
    may_be_dates: bool,
    may_be_another_column: bool,
    has_times: bool,
}

impl TimeWarnings {
    /// Checks for times that are dates, and for a column that was wrongly taken for the time.
    pub fn new(may_be_dates: bool, may_be_another_column: bool) -> Self {
        Self {
            may_be_dates,
            may_be_another_column,
            has_times: false,
        }
    }

    /// Checks more times.
    pub fn see(&mut self, times: impl Iterator<Item = Timestamp> + Clone) {
        let seconds = || times.clone().map(|ts| ts.0 / 1_000_000);
        self.has_times |= seconds().next().is_some();
        let is_date = |number| DATE_NUMBERS.iter().any(|dates| dates.contains(&number));
        self.may_be_dates = self.may_be_dates && seconds().all(is_date);
        self.may_be_another_column =
            self.may_be_another_column && seconds().all(|number| SMALL_NUMBERS.contains(&number));
    }

    /// Gives a notice if all times so far are suspicious.
    pub fn report(&self, monitor: &Monitor) {
        if self.has_times && self.may_be_dates {
            monitor.notice(
                "the times were read as seconds, which puts them all in 1970; if they are dates, \
                 set time_format = '%Y%m%d' for 20210131, or time_format = 'spreadsheet' for 44227",
            );
        } else if self.has_times && self.may_be_another_column {
            monitor.notice(
                "with no header, the third column was read as the time, which puts every edge \
                 around 1970; if the time is another column, say so, as in columns = 'ts, src, dst'",
            );
        }
    }
}
