//! The question that a label model answers, and the options that pose it.

use serde::{Deserialize, Serialize};
use tidegraph_core::{Options, Span, TimeRange, suggestion};
use tidegraph_storage::{PropertyType, Snapshot, chat};

use super::positive_events::PositiveEventCache;
use crate::error::{Error, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct LabelOptions {
    /// The column to predict, instead of links.
    pub label: Option<String>,
    /// The label is whether the node has a true row this recently.
    pub window: Option<Span>,
    /// The label is whether the node will have a true row this soon.
    pub horizon: Option<Span>,
    /// Whether the model reads lengths, counts and gaps beside the features.
    pub activity: bool,
    /// The negatives kept for each positive in an epoch, or 0 to keep all.
    pub undersample: f64,
    /// Whether the positives together weigh as much as the negatives that are kept.
    pub cost_sensitive: bool,
}

impl Default for LabelOptions {
    fn default() -> Self {
        Self {
            label: None,
            window: None,
            horizon: None,
            activity: true,
            undersample: 1.0,
            cost_sensitive: true,
        }
    }
}

impl LabelOptions {
    const LABEL_ONLY_OPTIONS: [&str; 5] = [
        "window",
        "horizon",
        "activity",
        "undersample",
        "cost_sensitive",
    ];

    /// Takes and checks the options. There are none unless `label` is given.
    pub fn take(given: &mut Options) -> Result<Option<Self>> {
        let stray = (Self::LABEL_ONLY_OPTIONS.into_iter()).find(|name| given.contains(name));
        let options: Self = given.take()?;
        let (option, reason) = match (&options.label, stray) {
            (None, None) => return Ok(None),
            (None, Some(stray)) => (stray, "applies only to labels; add label = 'column'"),
            _ if options.window.and(options.horizon).is_some() => {
                ("horizon", "give either window or horizon")
            }
            _ if !(options.undersample >= 0.0 && options.undersample.is_finite()) => {
                ("undersample", "must be a number above 0, or 0 to keep all")
            }
            _ => return Ok(Some(options)),
        };
        Err(Error::option(option, reason))
    }
}

/// Refuses those of `names` that are given, as they would have no effect on a label.
pub fn refuse_link_options(given: &Options, names: &[impl AsRef<str>]) -> Result<()> {
    match names
        .iter()
        .map(AsRef::as_ref)
        .find(|name| given.contains(name))
    {
        Some(name) => Err(Error::option(name, "applies to links, not to a label")),
        None => Ok(()),
    }
}

/// Which rows decide the label of a sample at t.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LabelWindow {
    /// Its own.
    Own,
    /// Its node's in (t - span, t].
    Window(Span),
    /// Its node's in (t, t + span].
    Horizon(Span),
}

impl LabelWindow {
    /// How long a sample speaks for its node.
    pub fn span(self) -> Option<Span> {
        match self {
            Self::Own => None,
            Self::Window(span) | Self::Horizon(span) => Some(span),
        }
    }
}

/// Which rows are samples, and how their labels are defined.
#[derive(Debug, Serialize, Deserialize)]
pub struct LabelTask {
    pub(crate) column: String,
    #[serde(rename = "reach")]
    pub(crate) window: LabelWindow,
    /// Whether the samples are a chat graph's messages, and not all edges.
    pub is_chat: bool,
    #[serde(skip)]
    pub(super) positive_events: PositiveEventCache,
}

impl LabelTask {
    /// The task that `options` pose on `range` of `graph`.
    pub(crate) fn new(options: &LabelOptions, graph: &Snapshot, range: TimeRange) -> Result<Self> {
        let window = match (options.window, options.horizon) {
            (Some(span), _) => LabelWindow::Window(span),
            (_, Some(span)) => LabelWindow::Horizon(span),
            _ => LabelWindow::Own,
        };
        let mut task = Self {
            column: options.label.clone().unwrap_or_default(),
            window,
            is_chat: graph.is_chat(range)?,
            positive_events: PositiveEventCache::default(),
        };
        task.column = graph.schema().properties[task.property(graph)?]
            .name
            .clone();
        task.check_graph(graph)?;
        Ok(task)
    }

    /// The label column's place among the graph's properties.
    pub(super) fn property(&self, graph: &Snapshot) -> Result<usize> {
        let (name, properties) = (&self.column, &graph.schema().properties);
        let Some(index) = graph.schema().property(name) else {
            let hint = suggestion(name, properties.iter().map(|known| known.name.as_str()));
            let reason = format!("the graph has no property {name}{hint}");
            return Err(Error::option("label", reason));
        };
        match properties[index].kind {
            PropertyType::Boolean | PropertyType::BigInt | PropertyType::Double => Ok(index),
            kind => Err(Error::option(
                "label",
                format!("{name} is {kind}; a label is a boolean, or a number that is 0 or 1"),
            )),
        }
    }

    /// Refuses a graph whose samples cannot be found, or whose times are too coarse for the task.
    pub(super) fn check_graph(&self, graph: &Snapshot) -> Result<()> {
        if self.is_chat {
            kind_column(graph)?;
        }
        let (option, span) = match self.window {
            LabelWindow::Own => return Ok(()),
            LabelWindow::Window(span) => ("window", span),
            LabelWindow::Horizon(span) => ("horizon", span),
        };
        match graph.schema().resolution {
            Some(step) if span.0 % step.0 != 0 => Err(Error::option(
                option,
                format!("{span} is not a multiple of the graph's resolution, which is {step}"),
            )),
            _ => Ok(()),
        }
    }

    /// Refuses `features` that hold the answer. With a horizon none does, as the answer lies ahead.
    pub(crate) fn check_features(&self, features: &[String]) -> Result<()> {
        let label = self.column.to_lowercase();
        let leaks = |name: &&String| {
            let name = name.to_lowercase();
            name == label || (chat::PAYMENT.contains(&&*label) && chat::PAYMENT.contains(&&*name))
        };
        match (self.window, features.iter().find(leaks)) {
            (LabelWindow::Horizon(_), _) | (_, None) => Ok(()),
            (_, Some(name)) => Err(Error::option(
                "features",
                format!("{name} gives the label away; only a model with a horizon may read it"),
            )),
        }
    }
}

pub(super) fn kind_column(graph: &Snapshot) -> Result<usize> {
    graph.schema().chat_kind().ok_or_else(|| {
        Error::Invalid(
            "the model was trained on a chat graph, but this graph has no text property kind; make it with chat_graph()".into(),
        )
    })
}
