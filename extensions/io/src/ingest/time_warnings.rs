//! Notices for a file whose times are valid, but were probably meant otherwise.

use std::ops::Range;

use tidegraph_core::{Monitor, Timestamp};

use super::ImportOptions;
use super::input::OpenInput;
use crate::value::time::TimeOptions;

/// Spreadsheets' day numbers, and dates written as eight digits.
const DATE_NUMBERS: [Range<i64>; 2] = [30_000..50_000, 19_000_101..21_000_101];
/// The seconds of 1969 and 1970, where ids and weights fall.
const SMALL_NUMBERS: Range<i64> = -31_536_000..31_536_000;

/// Running checks for suspicious timestamps.
pub struct TimeWarnings {
    may_be_dates: bool,
    may_be_another_column: bool,
}

impl TimeWarnings {
    /// Nothing is checked if an option says what the times are.
    pub(super) fn new(input: &OpenInput, settings: &ImportOptions) -> Self {
        let assumes_seconds = settings.times.assumes_seconds();
        Self {
            may_be_dates: assumes_seconds && matches!(input, OpenInput::Files { .. }),
            may_be_another_column: assumes_seconds
                && settings.columns.ts.is_none()
                && input.has_nameless_files(),
        }
    }

    /// For files whose column of times has a name.
    pub fn of_named(times: &TimeOptions) -> Self {
        Self {
            may_be_dates: times.assumes_seconds(),
            may_be_another_column: false,
        }
    }

    /// Checks more times.
    pub fn see(&mut self, times: impl Iterator<Item = Timestamp> + Clone) {
        let seconds = || times.clone().map(|ts| ts.0 / 1_000_000);
        let is_date = |number| DATE_NUMBERS.iter().any(|dates| dates.contains(&number));
        self.may_be_dates = self.may_be_dates && seconds().all(is_date);
        self.may_be_another_column =
            self.may_be_another_column && seconds().all(|number| SMALL_NUMBERS.contains(&number));
    }

    /// Gives a notice if all times so far are suspicious.
    pub fn report(&self, monitor: &Monitor) {
        if self.may_be_dates {
            monitor.notice(
                "the times were read as seconds, which puts them all in 1970; if they are dates, \
                 set time_format = '%Y%m%d' for 20210131, or time_format = 'spreadsheet' for 44227",
            );
        } else if self.may_be_another_column {
            monitor.notice(
                "with no header, the third column was read as the time, which puts every edge \
                 around 1970; if the time is another column, say so, as in columns = 'ts, src, dst'",
            );
        }
    }
}
