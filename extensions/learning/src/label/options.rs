//! The options that pose a task, and those that balance its classes.

use serde::{Deserialize, Serialize};
use tidegraph_core::{Options, Span};

use super::expression::{Each, PredictClause};
use crate::error::{Error, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct LabelOptions {
    /// The column to predict, in place of a `PREDICT` clause.
    pub label: Option<String>,
    /// The label is whether the node has a true row this recently.
    pub window: Option<Span>,
    /// How far a forecast looks ahead.
    pub horizon: Option<Span>,
    /// A forecast is made for the nodes that had an edge this recently.
    pub active: Option<Span>,
    /// The time between a forecast's cut-offs.
    pub every: Option<Span>,
    /// Whether `horizon` starts at each row of a node, and not at cut-offs.
    pub per_row: bool,
    /// Whether a network reads lengths, counts and gaps beside the features.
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
            active: None,
            every: None,
            per_row: false,
            activity: true,
            undersample: 1.0,
            cost_sensitive: true,
        }
    }
}

impl LabelOptions {
    /// The options that only a network has.
    pub const OF_NETWORKS: [&str; 3] = ["activity", "undersample", "cost_sensitive"];
    /// Those of them that even out positives and negatives.
    pub const OF_BALANCING: [&str; 2] = ["undersample", "cost_sensitive"];
    const OF_TASKS: [&str; 5] = ["window", "horizon", "active", "every", "per_row"];

    /// Takes and checks the options. There are none without `label` or a `clause`.
    pub fn take(given: &mut Options, clause: Option<&PredictClause>) -> Result<Option<Self>> {
        let mut own = Self::OF_TASKS.into_iter().chain(Self::OF_NETWORKS);
        let stray = own.find(|name| given.contains(name));
        let options = given.take::<Self>()?;
        match (options.label.is_some() || clause.is_some(), stray) {
            (true, _) => options.validate(clause).map(|()| Some(options)),
            (false, None) => Ok(None),
            (false, Some(stray)) => Err(Error::option(
                stray,
                "applies only to labels; add PREDICT ... FOR EACH ..., or label = 'column'",
            )),
        }
    }

    /// The horizon, if the task is a forecast.
    pub fn forecast_horizon(&self) -> Option<Span> {
        self.horizon.filter(|_| !self.per_row)
    }

    fn validate(&self, clause: Option<&PredictClause>) -> Result<()> {
        let (each, is_forecast) = (clause.map(|it| it.each), self.forecast_horizon().is_some());
        let (option, reason) = if clause.is_some() && self.label.is_some() {
            ("label", "give either PREDICT or label")
        } else if clause.is_some() && self.window.is_some() {
            ("window", "applies to label; for PREDICT, give a horizon")
        } else if self.window.and(self.horizon).is_some() {
            ("horizon", "give either window or horizon")
        } else if self.per_row && (self.label.is_none() || self.horizon.is_none()) {
            ("per_row", "applies only to label with horizon")
        } else if is_forecast && each == Some(Each::Edge) {
            ("horizon", "a forecast is made FOR EACH src, dst or node")
        } else if !is_forecast && self.active.is_some() {
            ("active", "applies only to a forecast; add a horizon")
        } else if !is_forecast && self.every.is_some() {
            ("every", "applies only to a forecast; add a horizon")
        } else if !(self.undersample >= 0.0 && self.undersample.is_finite()) {
            ("undersample", "must be a number above 0, or 0 to keep all")
        } else {
            return Ok(());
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
