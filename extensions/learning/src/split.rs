//! Cuts a range of edges into the parts to train, validate and test on.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tidegraph_core::{Options, TimeRange, Timestamp};
use tidegraph_storage::Snapshot;

use crate::error::{Error, Result};

/// The options that place the cuts.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct SplitOptions {
    /// Training ends and validation starts at this time.
    validate_from: Option<Timestamp>,
    /// Validation ends and the test range starts at this time.
    test_from: Option<Timestamp>,
    /// The percentages of the edges to train, validate and test on, where no time is given.
    split: Option<Percentages>,
    /// Under a benchmark's protocol, the cuts are that benchmark's.
    #[serde(skip)]
    protocol: Protocol,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProtocolOption {
    protocol: Protocol,
}

/// Whose rules apply to a split and to an evaluation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Protocol {
    #[default]
    Tidegraph,
    Dyglib,
    Tgb,
}

/// Three percentages that add up to 100.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Percentages([f64; 3]);

/// Consecutive ranges, each with at least one edge when they were cut.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ranges {
    pub train: TimeRange,
    pub validation: Option<TimeRange>,
    pub test: Option<TimeRange>,
}

/// One of the three parts of a split.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Train,
    Validation,
    Test,
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Train => "training range",
            Self::Validation => "validation range",
            Self::Test => "range to evaluate",
        })
    }
}

/// Puts each node in one part by a hash of its id. Models store it, so it must never vary.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct NodeSplit {
    pub(crate) seed: u64,
    percentages: [f64; 3],
}

impl Default for NodeSplit {
    fn default() -> Self {
        Self {
            seed: 0,
            percentages: Percentages::default().0,
        }
    }
}

impl fmt::Display for NodeSplit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let split = Percentages(self.percentages);
        write!(f, "seed = {} and split = '{split}'", self.seed)
    }
}

impl NodeSplit {
    /// Whether no node is in a later part than it was in `earlier`.
    pub(crate) fn follows(&self, earlier: &Self) -> bool {
        let ([train, _, test], [old_train, _, old_test]) = (self.percentages, earlier.percentages);
        self.seed == earlier.seed && train >= old_train && test <= old_test
    }

    pub(crate) fn part(&self, id: &str) -> Part {
        // The finaliser of SplitMix64. A CRC alone is linear, so a seed would only permute ranges.
        let mix = |mut hash: u64| {
            hash = (hash ^ hash >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
            hash = (hash ^ hash >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
            hash ^ hash >> 31
        };
        let hash = mix(mix(self.seed) ^ u64::from(crc32fast::hash(id.as_bytes())));
        let [train, validation, _] = self.percentages;
        match (hash >> 11) as f64 / (1_u64 << 53) as f64 * 100.0 {
            place if place < train => Part::Train,
            place if place < train + validation => Part::Validation,
            _ => Part::Test,
        }
    }
}

/// The times of what is being split: a graph's edges, or a label's samples.
pub(crate) trait TimeSource {
    fn count(&self, range: TimeRange) -> u64;

    fn first_and_last(&self, range: TimeRange) -> Option<(Timestamp, Timestamp)>;

    /// The first time in `range` that is later than the first `count`, or than the very first.
    fn first_after(&self, range: TimeRange, count: usize) -> Option<Timestamp>;
}

impl TimeSource for Snapshot {
    fn count(&self, range: TimeRange) -> u64 {
        self.count(range)
    }

    fn first_and_last(&self, range: TimeRange) -> Option<(Timestamp, Timestamp)> {
        self.first_and_last(range)
    }

    fn first_after(&self, range: TimeRange, count: usize) -> Option<Timestamp> {
        let head = self.batches(range, count).next()?;
        Some(
            self.first_and_last(TimeRange::new(head.range.end, range.end))?
                .0,
        )
    }
}

/// They are in order.
impl TimeSource for Vec<Timestamp> {
    fn count(&self, range: TimeRange) -> u64 {
        within(self, range).len() as u64
    }

    fn first_and_last(&self, range: TimeRange) -> Option<(Timestamp, Timestamp)> {
        let times = within(self, range);
        Some((*times.first()?, *times.last()?))
    }

    fn first_after(&self, range: TimeRange, count: usize) -> Option<Timestamp> {
        let last = within(self, range).get(count.saturating_sub(1))?;
        within(self, TimeRange::new(last.next(), range.end))
            .first()
            .copied()
    }
}

fn within(times: &[Timestamp], range: TimeRange) -> &[Timestamp] {
    let rest = &times[times.partition_point(|ts| *ts < range.start)..];
    &rest[..rest.partition_point(|ts| *ts < range.end)]
}

impl Ranges {
    /// The first time that had no bearing on the weights.
    pub fn seen_until(&self) -> Timestamp {
        self.validation.unwrap_or(self.train).end
    }
}

impl SplitOptions {
    /// Takes them from `given`. Only a model of links takes `protocol`.
    pub fn take(given: &mut Options, is_of_links: bool) -> Result<Self> {
        let mut options: Self = given.take()?;
        if is_of_links {
            options.protocol = given.take::<ProtocolOption>()?.protocol;
        }
        Ok(options)
    }

    /// Whether nothing was asked of the cuts.
    pub fn is_default(&self) -> bool {
        self.fixed_cuts() == [false; 2] && self.protocol == Protocol::Tidegraph
    }

    /// Whether the start of validation was asked for, and whether that of the test range was.
    pub fn fixed_cuts(&self) -> [bool; 2] {
        [self.validate_from, self.test_from].map(|cut| cut.is_some() || self.split.is_some())
    }

    /// The split of a task whose parts are sets of nodes, each of which sees all of `range`.
    pub fn split_nodes(&self, range: TimeRange) -> Result<(NodeSplit, Ranges)> {
        if self.validate_from.or(self.test_from).is_some() {
            let option = self.validate_from.map_or("test_from", |_| "validate_from");
            let reason = "nodes are split by their ids; give split, such as '70/15/15'";
            return Err(Error::option(option, reason));
        }
        let Percentages(percentages) = self.split.unwrap_or_default();
        let [_, validation, test] = percentages.map(|share| (share > 0.0).then_some(range));
        let (train, seed) = (range, 0);
        Ok((
            NodeSplit { seed, percentages },
            Ranges {
                train,
                validation,
                test,
            },
        ))
    }

    /// Cuts `range`, which holds at least one of the times of `graph`.
    pub fn split(&self, graph: &impl TimeSource, range: TimeRange) -> Result<Ranges> {
        match (self.split, self.validate_from.or(self.test_from)) {
            (None, None) if self.protocol != Protocol::Tidegraph => {
                split_at_quantiles(graph, range)
            }
            _ if self.protocol != Protocol::Tidegraph => Err(Error::option(
                "protocol",
                "places the cuts itself; leave out split, validate_from and test_from",
            )),
            (Some(_), Some(_)) => Err(Error::option(
                "split",
                "give either split or the times validate_from and test_from",
            )),
            (None, Some(_)) => self.split_at_times(graph, range),
            (percentages, None) => percentages.unwrap_or_default().split(graph, range),
        }
    }

    /// With one time given, the other cut keeps the default proportions on its side.
    fn split_at_times(&self, graph: &impl TimeSource, range: TimeRange) -> Result<Ranges> {
        let [train, validation, test] = Percentages::default().0;
        let (validate_from, test_from) = match (self.validate_from, self.test_from) {
            (Some(validate_from), Some(test_from)) => (validate_from, test_from),
            (Some(from), None) => {
                let rest = range.intersect(TimeRange::since(from));
                (
                    from,
                    boundary(graph, rest, validation / (validation + test)),
                )
            }
            (None, until) => {
                let until = until.unwrap_or(range.end);
                let start = range.intersect(TimeRange::before(until));
                (boundary(graph, start, train / (train + validation)), until)
            }
        };
        let ranges = between(graph, range, validate_from, test_from);
        let edges = format!(
            "the edges lie from {} to {}",
            range.start,
            Timestamp(range.end.0 - 1)
        );
        let (option, reason) = if graph.count(ranges.train) == 0 {
            let option = self.validate_from.map_or("test_from", |_| "validate_from");
            (option, format!("leaves no edge to train on; {edges}"))
        } else if self.validate_from.is_some() && validate_from >= range.end {
            (
                "validate_from",
                format!("leaves no edge to validate on; {edges}"),
            )
        } else if test_from < validate_from {
            ("test_from", "must not be before validate_from".to_owned())
        } else if self.test_from.is_some() && ranges.test.is_none() {
            ("test_from", format!("leaves no edge to test on; {edges}"))
        } else if self.validate_from.is_some()
            && validate_from < test_from
            && ranges.validation.is_none()
        {
            (
                "validate_from",
                format!("leaves no edge to validate on before {test_from}"),
            )
        } else {
            return Ok(ranges);
        };
        Err(Error::option(option, reason))
    }
}

impl Percentages {
    fn split(self, graph: &impl TimeSource, range: TimeRange) -> Result<Ranges> {
        let [train, validation, test] = self.0;
        let validate_from = boundary(graph, range, train / 100.0);
        let test_from = boundary(graph, range, 1.0 - test / 100.0);
        // Cuts round up to whole timestamps, so each is moved back if that would empty its part.
        let keeping_nonempty = |cut: Timestamp, share: f64, end: Timestamp| {
            let times = graph.first_and_last(TimeRange::new(range.start, end));
            match times.filter(|(first, last)| share > 0.0 && first < last) {
                Some((_, last)) => cut.min(last),
                None => end,
            }
        };
        let test_from = keeping_nonempty(test_from, test, range.end);
        let validate_from = keeping_nonempty(validate_from, validation, test_from);
        let ranges = between(graph, range, validate_from, test_from);
        let lacks = |share: f64, part: Option<TimeRange>| share > 0.0 && part.is_none();
        if lacks(validation, ranges.validation) || lacks(test, ranges.test) {
            return Err(Error::Invalid(format!(
                "the {} edges {range} have too few different times to be split {self}; choose \
                 a longer range, or train on all of it with split = '100/0/0'",
                graph.count(range)
            )));
        }
        Ok(ranges)
    }
}

/// The split of TGB and of DyGLib: edges up to the 0.70 and the 0.85 quantile of time go to the
/// earlier part.
pub(crate) fn split_at_quantiles(graph: &impl TimeSource, range: TimeRange) -> Result<Ranges> {
    let edges = graph.count(range);
    let after = |count: u64| graph.first_after(range, count as usize);
    let [validate_from, test_from] = [0.70, 0.85].map(|share| {
        let place = (edges - 1) as f64 * share;
        let count = place as u64 + 1;
        let next = after(count)?;
        // NumPy interpolates between two times in seconds, and may round up to the later one.
        let head = TimeRange::new(range.start, next);
        let [low, high] = [graph.first_and_last(head)?.1, next].map(|ts| ts.0 as f64 / 1e6);
        let rounds_up = high - (high - low) * (1.0 - place.fract()) >= high;
        after(count + u64::from(rounds_up && graph.count(head) == count))
    });
    let cuts = validate_from.zip(test_from);
    let ranges =
        cuts.map(|(validate_from, test_from)| between(graph, range, validate_from, test_from));
    ranges.filter(|it| it.validation.is_some()).ok_or_else(|| {
        let reason = format!(
            "the {edges} edges {range} have too few different times for cuts at the 0.70 and 0.85 \
             quantiles"
        );
        Error::option("protocol", reason)
    })
}

fn between(
    graph: &impl TimeSource,
    range: TimeRange,
    validate_from: Timestamp,
    test_from: Timestamp,
) -> Ranges {
    let part = |start, end| Some(TimeRange::new(start, end)).filter(|part| graph.count(*part) > 0);
    Ranges {
        train: TimeRange::new(range.start, validate_from),
        validation: part(validate_from, test_from),
        test: part(test_from, range.end),
    }
}

/// The time of the first edge after `share` of the edges of `range` and all that are tied with
/// them, or else the end of the range.
pub(crate) fn boundary(graph: &impl TimeSource, range: TimeRange, share: f64) -> Timestamp {
    let edges = (graph.count(range) as f64 * share).round() as usize;
    graph.first_after(range, edges).unwrap_or(range.end)
}

impl Default for Percentages {
    fn default() -> Self {
        Self([70.0, 15.0, 15.0])
    }
}

impl TryFrom<String> for Percentages {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Self, String> {
        let numbers = text.split('/').map(|part| f64::from_str(part.trim()).ok());
        let numbers: Option<Vec<f64>> = numbers.collect();
        let percentages = numbers.and_then(|numbers| <[f64; 3]>::try_from(numbers).ok());
        let adds_up =
            |percentages: &[f64; 3]| (percentages.iter().sum::<f64>() - 100.0).abs() < 1e-6;
        let has_signs = |percentages: &[f64; 3]| {
            percentages[0] > 0.0 && percentages[1] >= 0.0 && percentages[2] >= 0.0
        };
        percentages.filter(adds_up).filter(has_signs).map(Self).ok_or_else(|| {
            format!("expected three percentages that add up to 100, the first above 0, such as '70/15/15', not '{text}'")
        })
    }
}

impl fmt::Display for Percentages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [train, validation, test] = self.0;
        write!(f, "{train}/{validation}/{test}")
    }
}
