//! Activity inputs: how long a message is, and how much and how lately its author has written.

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};
use tidegraph_core::{Span, TimeRange, Timestamp};
use tidegraph_storage::{AdjacencyKey, Direction, PropertyType, Snapshot, chat};

use super::task::{LabelTask, LabelWindow};
use crate::error::{Error, Result};
use crate::inputs::required_column;
use crate::link::Link;

/// How many rows back the longer gap reaches.
const LOOKBACK: usize = 4;

/// One input. Stored models refer to these by name: add freely, but never change what one means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// The characters of the row's text.
    Length,
    /// The node's rows before this one.
    Rows,
    IsFirst,
    SinceLast,
    SinceFourthLast,
    SinceFirst,
    /// The node's true rows, this one included.
    #[serde(rename = "truths")]
    Positives,
    #[serde(rename = "has_truth")]
    HasPositive,
    /// 1 if the last of those is now, a half after one horizon, and 0 without any.
    #[serde(rename = "truth_recency")]
    PositiveRecency,
}

impl Activity {
    const OF_ROWS: [Self; 5] = [
        Self::Rows,
        Self::IsFirst,
        Self::SinceLast,
        Self::SinceFourthLast,
        Self::SinceFirst,
    ];
    const OF_POSITIVES: [Self; 3] = [Self::Positives, Self::HasPositive, Self::PositiveRecency];

    /// All that `task` allows and `graph` offers.
    pub fn all(task: &LabelTask, graph: &Snapshot) -> Vec<Self> {
        let may_read_text = task.check_features(&[chat::TEXT.to_owned()]).is_ok();
        let reads_text = may_read_text && text_column(graph).is_ok();
        let mut all = Vec::from_iter(reads_text.then_some(Self::Length));
        all.extend(Self::OF_ROWS);
        if let LabelWindow::Horizon(_) = task.window {
            all.extend(Self::OF_POSITIVES);
        }
        all
    }

    /// Its name in batches.
    pub fn name(self) -> &'static str {
        match self {
            Self::Length => "length",
            Self::Rows => "rows",
            Self::IsFirst => "is_first",
            Self::SinceLast => "since_last",
            Self::SinceFourthLast => "since_fourth_last",
            Self::SinceFirst => "since_first",
            Self::Positives => "positives",
            Self::HasPositive => "has_positive",
            Self::PositiveRecency => "positive_recency",
        }
    }

    /// Its name in an explanation.
    pub fn words(self) -> &'static str {
        match self {
            Self::Length => "length of text",
            Self::Rows => "sender's earlier rows",
            Self::IsFirst => "is the sender's first row",
            Self::SinceLast => "seconds since the sender's last row",
            Self::SinceFourthLast => "seconds since the sender's fourth last row",
            Self::SinceFirst => "seconds since the sender's first row",
            Self::Positives => "sender's true rows",
            Self::HasPositive => "sender has a true row",
            Self::PositiveRecency => "recency of the sender's last true row",
        }
    }

    /// Its `value` without the logarithm.
    pub fn unscaled(self, value: f64) -> f64 {
        match self {
            Self::IsFirst | Self::HasPositive | Self::PositiveRecency => value,
            _ => value.exp_m1(),
        }
    }

    /// Refuses a graph that lacks the column which this reads.
    pub fn check_graph(self, task: &LabelTask, graph: &Snapshot) -> Result<()> {
        match self {
            Self::Length => text_column(graph).map(drop),
            _ if Self::OF_POSITIVES.contains(&self) => task.property(graph).map(drop),
            _ => Ok(()),
        }
    }
}

fn text_column(graph: &Snapshot) -> Result<usize> {
    let is_text = |index: &usize| graph.schema().properties[*index].kind == PropertyType::Text;
    (graph.schema().property(chat::TEXT).filter(is_text)).ok_or_else(|| {
        Error::Invalid(
            "the model reads the length of text, a property that this graph lacks".into(),
        )
    })
}

/// What is known of a node at one of its rows.
struct NodeActivity {
    length: usize,
    rows: u64,
    /// The times of its last rows, newest first.
    latest: [Option<Timestamp>; LOOKBACK],
    first: Option<Timestamp>,
    positive_events: usize,
    last_positive: Option<Timestamp>,
}

impl NodeActivity {
    /// There is no value for a gap to a row that does not exist.
    fn value(&self, input: Activity, ts: Timestamp, horizon: Span) -> Option<f64> {
        let since = |then: Option<Timestamp>| then.map(|then| (ts - then).seconds());
        match input {
            Activity::Length => Some((self.length as f64).ln_1p()),
            Activity::Rows => Some((self.rows as f64).ln_1p()),
            Activity::IsFirst => Some(f64::from(self.rows == 0)),
            Activity::SinceLast => since(self.latest[0]).map(f64::ln_1p),
            Activity::SinceFourthLast => since(self.latest[LOOKBACK - 1]).map(f64::ln_1p),
            Activity::SinceFirst => since(self.first).map(f64::ln_1p),
            Activity::Positives => Some((self.positive_events as f64).ln_1p()),
            Activity::HasPositive => Some(f64::from(self.positive_events > 0)),
            Activity::PositiveRecency => {
                let recency = |delta: f64| (1.0 + delta / horizon.seconds()).recip();
                Some(since(self.last_positive).map_or(0.0, recency))
            }
        }
    }
}

/// The value of each of `inputs` for each of `samples`, row after row. `rows` holds the columns of
/// samples that are not stored.
pub fn read_activity(
    inputs: &[Activity],
    task: &LabelTask,
    graph: &Snapshot,
    (samples, rows): (&[Link], Option<&RecordBatch>),
) -> Result<Vec<Option<f64>>> {
    if inputs.is_empty() {
        return Ok(Vec::new());
    }
    let edges = samples.iter().map(|sample| sample.sample_row().edge);
    let texts = match rows {
        _ if !inputs.contains(&Activity::Length) => None,
        Some(rows) => Some(cast(required_column(rows, chat::TEXT)?, &DataType::Utf8)?),
        None => Some(graph.property(text_column(graph)?, edges)?),
    };
    let mut texts = texts.iter().flat_map(|texts| texts.as_string::<i32>());
    let last = samples.iter().map(|sample| sample.ts).max();
    let end = last.map_or(Timestamp::MIN, Timestamp::next);
    // This is the one way by which the label column reaches a model that does not list it.
    let (positive_events, horizon) = match task.window {
        LabelWindow::Horizon(span) => (Some(task.positive_events(graph, end)?), span),
        _ => (None, Span::SECOND),
    };
    let (mut values, mut newest) = (Vec::new(), Vec::new());
    for sample in samples {
        let (node, ts, ties) = (sample.src, sample.ts, sample.tie() as usize);
        match task.is_chat {
            true => {
                (graph.timeline(AdjacencyKey::SelfLoops(node))).recent(ts, LOOKBACK, &mut newest)
            }
            false => graph.recent(node, Direction::Out, ts, LOOKBACK, &mut newest),
        }
        let mut latest = std::iter::repeat_n(ts, ties).chain(newest.iter().map(|edge| edge.ts));
        let known = positive_events
            .as_ref()
            .map_or(&[][..], |all| all.up_to(sample));
        let mut activity = NodeActivity {
            length: texts.next().flatten().map_or(0, |it| it.chars().count()),
            rows: ties as u64,
            latest: std::array::from_fn(|_| latest.next()),
            first: (ties > 0).then_some(ts),
            positive_events: known.len(),
            last_positive: known.last().map(|(ts, _)| *ts),
        };
        for list in task.timelines(graph, node) {
            activity.rows += list.count(TimeRange::before(ts));
            let first = list.first(TimeRange::before(ts));
            activity.first = activity.first.into_iter().chain(first).min();
        }
        values.extend(
            inputs
                .iter()
                .map(|input| activity.value(*input, ts, horizon)),
        );
    }
    Ok(values)
}
