//! Turns a budget of samples into epochs, so that training takes about as long on any graph.

use tidegraph_core::TimeRange;
use tidegraph_storage::Snapshot;

use super::config::TrainConfig;
use super::ranking::LIST_LENGTH;

/// A model that shuffles spends its budget in at least this many epochs, so that one ends soon.
const MIN_EPOCHS: u64 = 4;
/// Under a budget, validation takes about this many edges.
const VALIDATION_EDGES: u64 = 10_000;
/// Above so many training edges the indexes outgrow the processor's caches and a sample costs
/// several times as much, so the default budget is halved.
const CACHED_EDGES: u64 = 2_000_000;

/// How long training runs.
#[derive(Clone, Copy)]
pub struct EpochPlan {
    /// The maximum number of epochs.
    pub epochs: usize,
    /// About how many edges each takes, if not all.
    pub edges: Option<u64>,
}

impl TrainConfig {
    /// The budget for a training range of this many edges. Where only `epochs` is given, there is none.
    pub fn sample_budget(&self, edges: u64) -> Option<u64> {
        let default = (self.kind.sample_budget).filter(|_| self.options.epochs.is_none());
        let default = default.map(|samples| samples / (1 + u64::from(edges > CACHED_EDGES)));
        (self.options.sample_budget.or(default)).filter(|_| self.label.is_none())
    }

    /// How many edges that pays for.
    fn edge_budget(&self, edges: u64) -> Option<u64> {
        let drawn = self.options.negatives.samples_per_edge(&self.sampler);
        let per_edge = match self.kind.ranks_lists {
            true => LIST_LENGTH + drawn * usize::from(self.has_ranking_head()),
            false => drawn,
        };
        Some(self.sample_budget(edges)?.div_ceil(per_edge as u64))
    }

    /// The plan for a training range of this many edges.
    pub fn plan(&self, edges: u64) -> EpochPlan {
        let Some(budget) = self.edge_budget(edges) else {
            let epochs = self.options.epochs.unwrap_or(self.kind.epochs);
            return EpochPlan {
                epochs,
                edges: None,
            };
        };
        let fewest = if self.kind.shuffles { MIN_EPOCHS } else { 1 };
        let most_edges = budget.div_ceil(self.options.epochs.map_or(fewest, |it| it as u64));
        let parts = edges.div_ceil(most_edges).max(1);
        let each = if self.kind.shuffles {
            edges.div_ceil(parts)
        } else {
            edges
        }
        .max(1);
        let epochs = (budget.saturating_add(each / 2) / each).clamp(1, self.kind.epochs as u64);
        EpochPlan {
            epochs: self.options.epochs.unwrap_or(epochs as usize),
            edges: (each < edges).then_some(each),
        }
    }

    /// The latest part of `train` that the budget pays for, if the model takes its batches in order.
    pub fn affordable(&self, graph: &Snapshot, train: TimeRange) -> TimeRange {
        let Some(budget) = self
            .edge_budget(graph.count(train))
            .filter(|_| !self.kind.shuffles)
        else {
            return train;
        };
        let edges = budget.div_ceil(self.options.epochs.unwrap_or(1) as u64);
        TimeRange::new(
            train.start.max(graph.start_of_last(edges, train.end)),
            train.end,
        )
    }

    /// About how many edges validation takes, if not all.
    pub fn validation_edges(&self) -> Option<u64> {
        (self.options.sample_budget.or(self.kind.sample_budget)).map(|_| VALIDATION_EDGES)
    }
}
