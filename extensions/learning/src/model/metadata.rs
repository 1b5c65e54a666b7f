//! What is stored with a model beside its weights.
//!
//! Every option is stored as it was resolved, so that a later change of a default changes no model.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tidegraph_core::{TimeRange, Timestamp};

use crate::architecture::ModelContext;
use crate::device::DeviceChoice;
use crate::error::{Error, Result};
use crate::fingerprint::Fingerprint;
use crate::split::Ranges;

/// Raised when a description cannot be read by the releases before.
pub(crate) const FORMAT: u32 = 4;
/// A link model's description has only gained optional fields since this format.
pub(crate) const LINK_FORMAT: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ModelMetadata {
    pub format: u32,
    pub kind: String,
    /// Whether it is PULSE's forest, and not its network.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_forest: bool,
    /// The model's own options.
    pub options: Value,
    /// What the model took from the training range beside weights.
    pub fitted: Value,
    #[serde(rename = "setup")]
    pub context: ModelContext,
    pub ranges: Ranges,
    /// With `init_from`: the earliest start of a training range, its own or an earlier model's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trained_since: Option<Timestamp>,
    /// Of the training and validation ranges. Models of earlier releases have none.
    #[serde(default)]
    pub fingerprint: Option<Fingerprint>,
    /// The device that was asked for.
    pub device: DeviceChoice,
    /// The trainer's and the sampler's options, for the record.
    pub training: Map<String, Value>,
    /// How training went, if there was any.
    #[serde(rename = "record")]
    pub summary: Option<TrainingSummary>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TrainingSummary {
    /// The epochs that were finished.
    pub epochs: usize,
    /// The one whose weights were kept, from 1.
    pub best_epoch: usize,
    /// Metrics are text, because reading a JSON number may change its last digit.
    pub val_auc: Option<String>,
    pub val_ap: Option<String>,
    /// For a label: the score from which on calling samples positive did best in validation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<String>,
    /// For a number, and for a class.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub val_rmse: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub val_accuracy: Option<String>,
}

impl ModelMetadata {
    /// A range that holds every edge which its weights were trained on.
    pub fn trained_range(&self) -> TimeRange {
        let own = self.ranges.train;
        TimeRange::new(self.trained_since.unwrap_or(own.start), own.end)
    }

    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        match serde_json::from_str(text).map_err(Error::bad_description)? {
            Version { format: ..=FORMAT } => {
                serde_json::from_str(text).map_err(Error::bad_description)
            }
            Version { format } => Err(Error::Invalid(format!(
                "the model has format {format} and this release reads up to {FORMAT}; upgrade Tidegraph"
            ))),
        }
    }
}

/// What there is to say about a stored model, by name: its kind, metrics, ranges and options.
pub fn metadata_rows(description: &str) -> Result<Vec<(String, String)>> {
    let description = ModelMetadata::parse(description)?;
    let mut metadata_rows = vec![("kind".to_owned(), description.kind)];
    let mut add = |name: &str, value: Option<String>| {
        metadata_rows.extend(value.map(|value| (name.to_owned(), value)));
    };
    if let Some(summary) = description.summary {
        add("val_auc", summary.val_auc);
        add("val_ap", summary.val_ap);
        add("val_rmse", summary.val_rmse);
        add("val_accuracy", summary.val_accuracy);
        add("threshold", summary.threshold);
        add("epochs", Some(summary.epochs.to_string()));
        add("best_epoch", Some(summary.best_epoch.to_string()));
    }
    let Ranges {
        train,
        validation,
        test,
    } = description.ranges;
    add("train_range", Some(train.to_string()));
    add(
        "validation_range",
        validation.map(|range| range.to_string()),
    );
    add("test_range", test.map(|range| range.to_string()));
    let own = description.options.as_object().into_iter().flatten();
    for (name, value) in description.training.iter().chain(own) {
        add(name, as_written(value));
    }
    Ok(metadata_rows)
}

/// A value as `WITH (...)` would give it.
pub(crate) fn as_written(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        Value::Array(items) if items.is_empty() => None,
        Value::Array(items) => Some(Vec::from_iter(items.iter().filter_map(as_written)).join(", ")),
        other => Some(other.to_string()),
    }
}
