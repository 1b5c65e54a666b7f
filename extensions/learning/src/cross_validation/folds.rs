//! Cuts time into periods, and pairs each with the next into a fold.

use chrono::{DateTime, Datelike, Months, NaiveTime};
use tidegraph_core::{Monitor, Span, TimeRange, Timestamp};
use tidegraph_sampling::check_range;
use tidegraph_storage::Snapshot;

use crate::error::{Error, Result};
use crate::split::{Ranges, boundary};

/// How many skipped folds get a notice of their own.
const MAX_NOTICES: usize = 5;

/// How cross-validation cuts time into periods, in UTC.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Periods {
    /// Calendar months.
    Month,
    /// Weeks from Monday.
    Week,
    /// Days from midnight.
    Day,
    /// A period starts at each of these ascending times. The last one ends with the range.
    Dates(Vec<Timestamp>),
}

impl Periods {
    /// The start of each period, up to the one that holds `last`.
    fn starts(&self, first: Timestamp, last: Timestamp) -> Result<Vec<Timestamp>> {
        let every = |length: Span, start: Timestamp| -> Box<dyn Iterator<Item = Timestamp>> {
            Box::new((0..).map(move |number| start + length * number))
        };
        let first_monday = Span::DAY * 4;
        let starts = match self {
            Self::Month => Box::new((0..).map_while(|number| month_start(first, number))),
            Self::Week => every(
                Span::WEEK,
                (first - first_monday).floor(Span::WEEK) + first_monday,
            ),
            Self::Day => every(Span::DAY, first.floor(Span::DAY)),
            Self::Dates(dates) => {
                if let Some([before, after]) = dates
                    .array_windows()
                    .find(|[before, after]| before >= after)
                {
                    return Err(Error::Invalid(format!(
                        "the dates after BY must ascend, but {after} follows {before}"
                    )));
                }
                Box::new(dates.iter().copied())
            }
        };
        Ok(starts.take_while(|start| *start <= last).collect())
    }
}

/// The start of the month that is `later` months after that of `ts`.
fn month_start(ts: Timestamp, later: u32) -> Option<Timestamp> {
    let date = DateTime::from_timestamp_micros(ts.0)?.date_naive();
    let start = date.with_day(1)?.checked_add_months(Months::new(later))?;
    Some(Timestamp(
        start.and_time(NaiveTime::MIN).and_utc().timestamp_micros(),
    ))
}

/// One period to train on, and the next to validate and test on.
#[derive(Debug, Clone, Copy)]
pub struct Fold {
    pub number: usize,
    pub train: TimeRange,
    pub validation: TimeRange,
    pub test: TimeRange,
    /// The edges in each of the three.
    pub edges: [u64; 3],
}

impl Fold {
    pub fn ranges(&self) -> Ranges {
        Ranges {
            train: self.train,
            validation: Some(self.validation),
            test: Some(self.test),
        }
    }

    fn describe(&self) -> String {
        let [train, validation, test] = self.edges;
        format!(
            "fold {}, from {}, has {train} edges to train on, {validation} to validate and {test} to test",
            self.number, self.train.start
        )
    }
}

/// The folds that were asked for.
#[derive(Debug)]
pub struct Folds {
    pub usable: Vec<Fold>,
    too_small: Vec<Fold>,
    min_edges: u64,
}

impl Folds {
    /// Those numbered in `chosen`, or else all. One is usable if each part has `min_edges`.
    pub fn cut(
        graph: &Snapshot,
        range: TimeRange,
        by: &Periods,
        chosen: Option<&[usize]>,
        min_edges: u64,
    ) -> Result<Self> {
        let mut folds = all_folds(graph, range, by)?;
        if let Some(chosen) = chosen {
            if chosen.is_empty() || chosen.iter().any(|number| *number >= folds.len()) {
                let reason = format!("choose among the folds 0 to {}", folds.len() - 1);
                return Err(Error::option("folds", reason));
            }
            folds.retain(|fold| chosen.contains(&fold.number));
        }
        let fewest = |fold: &Fold| fold.edges.into_iter().min();
        let (usable, too_small): (Vec<_>, Vec<_>) = folds
            .iter()
            .partition(|fold| fewest(fold) >= Some(min_edges));
        match too_small.iter().max_by_key(|fold| fewest(fold)) {
            Some(largest) if usable.is_empty() => Err(Error::Invalid(format!(
                "every fold has too few edges: {}, and each part needs {min_edges}; choose longer periods or lower min_edges",
                largest.describe()
            ))),
            _ => Ok(Self {
                usable,
                too_small,
                min_edges,
            }),
        }
    }

    pub fn report_skipped(&self, monitor: &Monitor) {
        for fold in self.too_small.iter().take(MAX_NOTICES) {
            monitor.notice(format!(
                "skipped for too few edges: {}; min_edges is {}",
                fold.describe(),
                self.min_edges
            ));
        }
        if let more @ 1.. = self.too_small.len().saturating_sub(MAX_NOTICES) {
            monitor.notice(format!("{more} more folds were skipped for too few edges"));
        }
    }
}

fn all_folds(graph: &Snapshot, range: TimeRange, by: &Periods) -> Result<Vec<Fold>> {
    check_range(graph, range)?;
    let (first, last) = graph.first_and_last(range).expect("the range has edges");
    let mut bounds = by.starts(first, last)?;
    bounds.push(last.next());
    let folds = bounds
        .array_windows()
        .enumerate()
        .map(|(number, &[start, middle, end])| {
            let next = TimeRange::new(middle, end).intersect(range);
            let test_from = boundary(graph, next, 0.5);
            let parts = [
                TimeRange::new(start, middle).intersect(range),
                TimeRange::new(next.start, test_from),
                TimeRange::new(test_from, next.end),
            ];
            let ([train, validation, test], edges) = (parts, parts.map(|part| graph.count(part)));
            Fold {
                number,
                train,
                validation,
                test,
                edges,
            }
        });
    Some(Vec::from_iter(folds)).filter(|folds| !folds.is_empty()).ok_or_else(|| {
        Error::Invalid(format!(
            "a fold needs two periods, but the edges lie from {first} to {last}; choose shorter periods or a longer range"
        ))
    })
}
