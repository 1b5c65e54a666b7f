//! The question that a label model answers: what a sample is, and what is predicted about it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tidegraph_core::{Span, TimeRange, suggestion};
use tidegraph_storage::{PropertyType, Side, Snapshot, chat};

use super::expression::{Catalog, Each, Expression, PredictClause};
use super::options::LabelOptions;
use super::positive_events::PositiveEventCache;
use super::schedule::Schedule;
use super::target::TargetType;
use crate::error::{Error, Result};
use crate::inputs::NodeTables;
use crate::split::NodeSplit;

/// Which rows of a `label` column decide the label of a sample at t.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LabelWindow {
    /// Its own.
    Own,
    /// Its node's in (t - span, t].
    Window(Span),
    /// Its node's in (t, t + span] or, in a forecast, in [t, t + span).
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

/// What a sample is.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskKind {
    /// A row of the graph.
    #[default]
    Edge,
    /// A node at a cut-off.
    Forecast(Schedule),
    /// A node of a table, at the end of a range.
    Node(NodeSplit),
}

/// What is sampled, and how the labels are defined.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LabelTask {
    /// The `label` column, or the expression after `PREDICT`.
    pub(crate) column: String,
    #[serde(rename = "reach")]
    pub(crate) window: LabelWindow,
    /// Whether a node's rows are its messages in a chat graph, and not all edges that it sent.
    pub is_chat: bool,
    #[serde(default)]
    pub(crate) kind: TaskKind,
    /// Whose edges count.
    #[serde(default)]
    pub each: Each,
    /// The name by which the expression knows its graph or table. A `label` has none.
    #[serde(default)]
    pub(crate) alias: Option<String>,
    #[serde(default)]
    pub(crate) target: TargetType,
    #[serde(default, rename = "table_names")]
    pub(crate) tables: NodeTables,
    #[serde(skip)]
    compiled: CompiledTarget,
    #[serde(skip)]
    pub(super) positive_events: PositiveEventCache,
}

/// The compiled target, or why there is none. A model can score without its target's columns.
#[derive(Clone, Default)]
struct CompiledTarget(Option<std::result::Result<Arc<dyn Expression>, String>>);

impl std::fmt::Debug for CompiledTarget {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("CompiledTarget")
    }
}

impl LabelTask {
    /// The task that `options` and `clause` pose on `range` of `graph`.
    pub(crate) fn new(
        (options, clause): (&LabelOptions, Option<&PredictClause>),
        graph: &Snapshot,
        range: TimeRange,
        (catalog, tables): (&dyn Catalog, NodeTables),
    ) -> Result<Self> {
        let window = match (options.window, options.horizon) {
            (Some(span), _) => LabelWindow::Window(span),
            (_, Some(span)) if clause.is_none() => LabelWindow::Horizon(span),
            _ => LabelWindow::Own,
        };
        let each = clause.map(|clause| clause.each);
        let (kind, each) = match (options.forecast_horizon(), each) {
            (Some(horizon), _) => (
                TaskKind::Forecast(Schedule::new(horizon, options.active, options.every)),
                each.unwrap_or(Each::Src),
            ),
            (_, None | Some(Each::Edge)) => (TaskKind::Edge, Each::Edge),
            (_, Some(each)) => (TaskKind::Node(NodeSplit::default()), each),
        };
        if each == Each::Node && graph.schema().bipartite {
            let message = "the graph is bipartite, so choose a side: FOR EACH src or FOR EACH dst";
            return Err(Error::Invalid(message.into()));
        }
        let mut task = Self {
            column: options.label.clone().unwrap_or_default(),
            window,
            is_chat: graph.is_chat(range)?,
            kind,
            each,
            alias: None,
            target: TargetType::Boolean,
            tables,
            compiled: CompiledTarget::default(),
            positive_events: PositiveEventCache::default(),
        };
        match clause {
            Some(clause) => task.pose(clause, catalog)?,
            None => {
                let property = &graph.schema().properties[task.property(graph)?];
                task.column = property.name.clone();
            }
        }
        task.check_graph(graph)?;
        Ok(task)
    }

    fn pose(&mut self, clause: &PredictClause, catalog: &dyn Catalog) -> Result<()> {
        let expression = &clause.expression;
        self.column = expression.clone();
        self.alias = Some(match (self.kind, self.target_table()) {
            (TaskKind::Node(_), Some(table)) => table.to_ascii_lowercase(),
            (TaskKind::Node(_), None) => {
                return Err(Error::Invalid(format!(
                    "to forecast {expression}, give a horizon, as in WITH (horizon = '7 days'); to \
                     predict a column of a table of nodes, name it, as in WITH (nodes = 'accounts')"
                )));
            }
            _ => clause.graph.clone(),
        });
        self.compile(catalog);
        let compiled = self.expression()?;
        let fault = match (self.kind, compiled.is_aggregate()) {
            (TaskKind::Forecast(_), false) => {
                "is no aggregate; a forecast predicts one of a node's edges, such as count(*) = 0 or sum(amount)"
            }
            (TaskKind::Edge | TaskKind::Node(_), true) => {
                "is an aggregate, so it needs a horizon, and FOR EACH src, dst or node"
            }
            _ => {
                self.target = TargetType::of(expression, &compiled.data_type())?;
                return Ok(());
            }
        };
        Err(Error::Invalid(format!("{expression} {fault}")))
    }

    /// The table that a node task's target reads.
    fn target_table(&self) -> Option<&str> {
        let is_of_table = matches!(self.kind, TaskKind::Node(_));
        self.tables.names.of(self.side()).filter(|_| is_of_table)
    }

    /// Compiles the target, if it is an expression.
    pub(crate) fn compile(&mut self, catalog: &dyn Catalog) {
        self.compiled = CompiledTarget(self.alias.as_ref().map(|alias| {
            let compiled = catalog.compile(&self.column, self.target_table(), alias);
            compiled.map_err(|error| error.to_string())
        }));
    }

    /// The compiled target of a `PREDICT` clause.
    pub(super) fn expression(&self) -> Result<&dyn Expression> {
        let reason = match &self.compiled.0 {
            Some(Ok(expression)) => return Ok(&**expression),
            Some(Err(reason)) => reason,
            None => "the model is not bound to a database",
        };
        Err(Error::Invalid(format!("PREDICT {}: {reason}", self.column)))
    }

    /// Whether a sample is a row of the graph, and not a node at a time.
    pub fn is_of_edges(&self) -> bool {
        matches!(self.kind, TaskKind::Edge)
    }

    /// Whether a sample is a node at a cut-off.
    pub fn is_forecast(&self) -> bool {
        matches!(self.kind, TaskKind::Forecast(_))
    }

    pub(crate) fn side(&self) -> Side {
        self.each.side()
    }

    /// The `label` column's place among the graph's properties.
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
                format!(
                    "{name} is {kind}; a label is a boolean, or a number that is 0 or 1, and PREDICT takes others"
                ),
            )),
        }
    }

    /// Refuses a graph whose samples cannot be found, or whose times are too coarse for the task.
    pub(super) fn check_graph(&self, graph: &Snapshot) -> Result<()> {
        if self.is_chat {
            kind_column(graph)?;
        }
        let spans = match (self.kind, self.window) {
            (TaskKind::Forecast(it), _) => [("horizon", Some(it.horizon)), ("every", it.every)],
            (_, LabelWindow::Horizon(span)) => [("horizon", Some(span)), ("every", None)],
            (_, window) => [("window", window.span()), ("every", None)],
        };
        for (option, span) in spans {
            if let Some((span, step)) = span.zip(graph.schema().resolution)
                && span.0 % step.0 != 0
            {
                let reason = "is not a multiple of the graph's resolution, which is";
                return Err(Error::option(option, format!("{span} {reason} {step}")));
            }
        }
        Ok(())
    }

    /// Refuses `features` that hold the answer. With a horizon none does, as the answer lies ahead.
    pub(crate) fn check_features(&self, features: &[String]) -> Result<()> {
        if self.is_forecast() || matches!(self.window, LabelWindow::Horizon(_)) {
            return Ok(());
        }
        let read = match self.alias {
            Some(_) => self.expression()?.columns(),
            None => std::slice::from_ref(&self.column),
        };
        let table = (self.target_table()).map_or(String::new(), |table| format!("{table}."));
        let read = Vec::from_iter(read.iter().map(|it| format!("{table}{it}").to_lowercase()));
        let is_payment = |name: &String| chat::PAYMENT.contains(&&**name);
        let hides_payments = (self.is_chat || self.alias.is_none()) && read.iter().any(is_payment);
        let leaks = |name: &&String| {
            let name = name.to_lowercase();
            read.contains(&name) || (hides_payments && is_payment(&name))
        };
        features.iter().find(leaks).map_or(Ok(()), |name| {
            let reason = "gives the label away; only a model with a horizon may read it";
            Err(Error::option("features", format!("{name} {reason}")))
        })
    }
}

pub(super) fn kind_column(graph: &Snapshot) -> Result<usize> {
    graph.schema().chat_kind().ok_or_else(|| {
        Error::Invalid(
            "the model was trained on a chat graph, but this graph has no text property kind; make it with chat_graph()".into(),
        )
    })
}
