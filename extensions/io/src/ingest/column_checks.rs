//! Refuses a file whose first rows suggest that another column is the time than the one chosen.

use hashbrown::HashSet;

use crate::edge_columns::{ColumnOptions, EdgeColumns, TIME_NAMES, key};
use crate::file::InputFile;
use crate::raw_batch::RawBatch;
use crate::value::{ParseErrors, date, decoded, number, texts};
use crate::{Error, Result};

/// The first rows that are examined.
const MAX_ROWS: usize = 2000;
/// With this many rows, a column is not in order by chance.
const MANY_ROWS: usize = 10;
/// The seconds from 1970 to 1980 and to 2040.
const EPOCH_SECONDS: std::ops::Range<f64> = 3.15e8..2.21e9;

/// Fails if a role that no option gave has another plausible column in `file`.
pub(super) fn check(file: &InputFile, roles: &EdgeColumns, given: &ColumnOptions) -> Result<()> {
    if given.ts.is_some() {
        return Ok(());
    }
    if !file.has_names() {
        return check_positions(&file.first_batch()?, roles, given);
    }
    let is_rival =
        |name: &&String| !roles.contains(name) && TIME_NAMES.concat().contains(&key(name).as_str());
    let rivals = Vec::from_iter(file.names.iter().filter(is_rival));
    if rivals.is_empty() || roles.ts == "ts" {
        return Ok(());
    }
    let raw = file.first_batch()?;
    let rival = rivals
        .into_iter()
        .find(|name| Profile::of(&raw, name).is_calendar_time());
    match rival.filter(|_| Profile::of(&raw, &roles.ts).is_small_number()) {
        Some(rival) => Err(Error::Invalid(format!(
            "both {} and {rival} could be ts, and only {rival} holds dates; choose with the option ts = '{rival}'",
            roles.ts
        ))),
        None => Ok(()),
    }
}

/// In three columns with no header the last is the time, unless another looks more like one.
fn check_positions(raw: &RawBatch, roles: &EdgeColumns, given: &ColumnOptions) -> Result<()> {
    let [src, dst, ts] = [&roles.src, &roles.dst, &roles.ts].map(|name| Profile::of(raw, name));
    let (position, columns) = if given.src.is_none() && ts.has_rival(&src, &dst) {
        ("first", "ts, src, dst")
    } else if given.dst.is_none() && ts.has_rival(&dst, &src) {
        ("second", "src, ts, dst")
    } else {
        return Ok(());
    };
    Err(Error::Invalid(format!(
        "there is no header, and the time may be the {position} column or the third; name the \
         columns in order, as in columns = '{columns}' or columns = 'src, dst, ts'"
    )))
}

/// What the first values of a column are.
#[derive(Default)]
struct Profile {
    numbers: Vec<f64>,
    dates: usize,
    words: usize,
}

impl Profile {
    fn of(raw: &RawBatch, name: &str) -> Self {
        let (values, mut profile) = (
            raw.values(name).slice(0, raw.rows.min(MAX_ROWS)),
            Self::default(),
        );
        let texts = decoded(&values).and_then(|values| texts(&values, &mut ParseErrors::new()));
        for text in texts.iter().flatten().flatten() {
            match number::float(text, None) {
                Ok(number) => profile.numbers.push(number),
                Err(_) if date::is_date(text) => profile.dates += 1,
                Err(_) => profile.words += 1,
            }
        }
        profile
    }

    /// Whether `count` values are nearly all, since a few bad rows are reported later.
    fn is_most(&self, count: usize) -> bool {
        count * 10 > (self.numbers.len() + self.dates + self.words) * 9
    }

    fn is_numeric(&self) -> bool {
        self.is_most(self.numbers.len())
    }

    /// Whether the values are dates, or recent counts since 1970 in some unit.
    fn is_calendar_time(&self) -> bool {
        let count = |unit: f64| {
            self.numbers
                .iter()
                .filter(|it| EPOCH_SECONDS.contains(&(**it / unit)))
                .count()
        };
        self.is_most(self.dates)
            || [1.0, 1e3, 1e6, 1e9]
                .into_iter()
                .any(|unit| self.is_most(count(unit)))
    }

    fn is_small_number(&self) -> bool {
        self.is_numeric() && self.numbers.iter().all(|number| number.abs() < 1e8)
    }

    fn rises(&self) -> bool {
        self.numbers.is_sorted() && self.numbers.first() < self.numbers.last()
    }

    fn falls(&self) -> bool {
        self.numbers.iter().rev().is_sorted() && self.numbers.first() > self.numbers.last()
    }

    /// The Jaccard similarity of the two sets of numbers. That of two columns of ids is high.
    fn overlap(&self, other: &Self) -> f64 {
        let [ours, theirs] = [self, other]
            .map(|it| HashSet::<u64>::from_iter(it.numbers.iter().map(|it| it.to_bits())));
        ours.intersection(&theirs).count() as f64 / ours.union(&theirs).count().max(1) as f64
    }

    /// Whether `rival` may be the time in place of this column, which is then an endpoint like `other`.
    fn has_rival(&self, rival: &Self, other: &Self) -> bool {
        match (self.is_calendar_time(), rival.is_calendar_time()) {
            (false, true) => return !(other.is_calendar_time() && other.is_numeric()),
            (true, false) => return false,
            _ if !(self.is_numeric() && rival.is_numeric() && other.is_numeric()) => return false,
            _ => {}
        }
        let (is_many, is_ordered) = (
            self.numbers.len() >= MANY_ROWS,
            self.rises() || self.falls(),
        );
        let (ours, theirs) = (self.overlap(other), rival.overlap(other));
        match (is_ordered, rival.rises()) {
            (true, true) => !is_many && ours > 0.0 && theirs == 0.0,
            (true, false) => false,
            (false, true) => ours >= theirs,
            (false, false) => is_many && ours > 0.25 && ours > 4.0 * theirs,
        }
    }
}
