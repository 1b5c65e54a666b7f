//! What a training run is asked to predict, if that is not links, and whether a forest suits it.

use serde::Deserialize;
use tidegraph_core::{Options, TimeRange};
use tidegraph_sampling::check_range;
use tidegraph_storage::Snapshot;

use crate::error::{Error, Result};
use crate::inputs::NodeTables;
use crate::label::{Catalog, LabelOptions, LabelTask, NoCatalog, PredictClause};
use crate::label::{TargetType, default_features};

/// What a statement gives to training beside a graph and options.
pub struct Statement<'a> {
    /// Its `PREDICT` clause.
    pub predict: Option<PredictClause>,
    /// The database in which it runs.
    pub catalog: &'a dyn Catalog,
}

impl Default for Statement<'_> {
    fn default() -> Self {
        Self {
            predict: None,
            catalog: &NoCatalog,
        }
    }
}

impl Statement<'_> {
    /// Takes the options that name tables of nodes, and reads those.
    pub(crate) fn take_tables(&self, given: &mut Options, graph: &Snapshot) -> Result<NodeTables> {
        let tables = NodeTables::read(given.take()?, graph, |name| self.catalog.table(name))?;
        tables.check_time_units(graph)?;
        Ok(tables)
    }
}

#[derive(Clone)]
pub struct Question {
    pub clause: Option<PredictClause>,
    pub options: LabelOptions,
    pub task: LabelTask,
    /// Whether the samples are edges that have a vector among their features.
    reads_own_vector: bool,
}

#[derive(Deserialize)]
struct FeatureOption {
    features: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct ForestOption {
    /// Whether PULSE grows a forest, and not a network.
    forest: Option<bool>,
}

impl Question {
    /// The question that `given` and `statement` pose. It leaves the options unread.
    pub fn read(
        given: &Options,
        (Statement { predict, catalog }, tables): (Statement, &NodeTables),
        graph: &Snapshot,
        range: TimeRange,
    ) -> Result<Option<Self>> {
        let mut given = given.clone();
        let Some(options) = LabelOptions::take(&mut given, predict.as_ref())? else {
            return Ok(None);
        };
        check_range(graph, range)?;
        let database = (catalog, tables.clone());
        let task = LabelTask::new((&options, predict.as_ref()), graph, range, database)?;
        let features = given.take::<FeatureOption>()?.features;
        let features = features.map_or_else(|| default_features(graph, range), Ok)?;
        let is_vector = |name: &String| graph.schema().feature(name).is_ok_and(|it| it.1 > 1);
        Ok(Some(Self {
            reads_own_vector: task.is_of_edges() && features.iter().any(is_vector),
            clause: predict,
            options,
            task,
        }))
    }

    /// Takes PULSE's option `forest`. By default it is a forest unless an option asks for a network,
    /// or an edge has a vector, whose many weak inputs suit trees badly.
    pub fn take_forest(&self, given: &mut Options) -> Result<bool> {
        let own = ["dim", "layers", "dropout", "batch_size"].into_iter();
        let of_network = own
            .chain(LabelOptions::OF_NETWORKS)
            .find(|it| given.contains(it));
        let suits_network = self.reads_own_vector && self.task.target == TargetType::Boolean;
        let is_forest = match (given.take::<ForestOption>()?.forest, of_network) {
            (Some(true), Some(option)) => {
                return Err(Error::option(
                    option,
                    "applies to a network, not to a forest",
                ));
            }
            (Some(forest), _) => forest,
            (None, _) => of_network.is_none() && (!suits_network || given.contains("depth")),
        };
        if suits_network && !is_forest {
            // A deeper network learns a few dozen positives' vectors by heart.
            given.set_default("layers", 1);
            given.set_default("dropout", 0.5);
        }
        Ok(is_forest)
    }
}
