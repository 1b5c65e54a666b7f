//! SHOW and DESCRIBE.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Schema};
use datafusion::logical_expr::LogicalPlan;
use tidegraph_core::Timestamp;
use tidegraph_storage::{GraphSummary, ObjectKind};

use super::{Executor, models};
use crate::Result;
use crate::context::Relation;
use crate::functions::{builtin_functions, own_functions};
use crate::parse::{Listing, Query};
use crate::plan::Binder;

/// A text column, in which `None` is NULL.
pub fn texts<S: AsRef<str>>(values: impl IntoIterator<Item = Option<S>>) -> ArrayRef {
    Arc::new(StringArray::from_iter(values))
}

impl Executor<'_> {
    pub(super) fn show(&self, listing: Listing) -> Result<RecordBatch> {
        match listing {
            Listing::Graphs => self.show_graphs(),
            Listing::Models => models::show(self.context),
            Listing::Tables => self.show_tables(),
            Listing::Schema(only) => self.show_schema(only.as_deref()),
            Listing::Functions => show_functions(),
            Listing::Settings => self.show_settings(),
        }
    }

    fn show_graphs(&self) -> Result<RecordBatch> {
        let names = self.context.commit()?.names(ObjectKind::Graph);
        let summary = |name: &String| Ok(self.context.graph(name)?.summary());
        let summaries = names.iter().map(summary).collect::<Result<Vec<_>>>()?;
        let counts = |count: fn(&GraphSummary) -> u64| -> ArrayRef {
            Arc::new(Int64Array::from_iter_values(
                summaries.iter().map(|graph| count(graph) as i64),
            ))
        };
        let times = |pick: fn((Timestamp, Timestamp)) -> Timestamp| -> ArrayRef {
            let times = summaries
                .iter()
                .map(|graph| Some(pick(graph.first_and_last?).0));
            Arc::new(TimestampMicrosecondArray::from_iter(times))
        };
        Ok(RecordBatch::try_from_iter([
            ("name", texts(names.iter().map(Some))),
            ("nodes", counts(|graph| graph.nodes)),
            ("edges", counts(|graph| graph.edges)),
            ("pairs", counts(|graph| graph.pairs)),
            ("loops", counts(|graph| graph.loops)),
            ("first_ts", times(|(first, _)| first)),
            ("last_ts", times(|(_, last)| last)),
        ])?)
    }

    pub(super) fn describe_name(&self, name: &str) -> Result<RecordBatch> {
        if let (None, Ok(model)) = (
            self.context.temporary(name),
            self.context.commit()?.model(name),
        ) {
            return models::describe(&model);
        }
        let graph = match self.context.relation(name)? {
            Relation::Graph(graph) => graph,
            Relation::Table(table) => return columns(&table.schema().arrow_schema(), |_| None),
            Relation::Temporary(table) => return columns(&table.schema, |_| None),
            Relation::View(query) => {
                return self
                    .describe_query(query)
                    .map_err(|error| error.in_view(name));
            }
        };
        let schema = graph.schema();
        columns(&schema.arrow_schema(), |column| match column {
            "src" | "dst" => schema.bipartite.then(|| "bipartite".into()),
            "ts" => schema.resolution.map(|step| format!("resolution {step}")),
            _ => None,
        })
    }

    pub(super) fn describe_query(&self, query: Query) -> Result<RecordBatch> {
        columns(self.typed_plan(query)?.schema().as_arrow(), |_| None)
    }

    /// The plan of `query`, whose schema has the types of its result.
    pub(super) fn typed_plan(&self, query: Query) -> Result<LogicalPlan> {
        let (plan, state) = (Binder::plan(self.context, query)?, &self.context.state);
        Ok((state.analyzer()).execute_and_check(plan, state.config_options(), |_, _| {})?)
    }
}

/// Ours, and then DataFusion's, each in order of name.
fn show_functions() -> Result<RecordBatch> {
    let sorted = [own_functions(), builtin_functions()].map(|functions| {
        let mut functions = Vec::from_iter(functions);
        functions.sort_by_key(|it| &it.name);
        functions
    });
    let all = sorted.concat();
    Ok(RecordBatch::try_from_iter([
        ("name", texts(all.iter().map(|it| Some(&it.name)))),
        ("kind", texts(all.iter().map(|it| Some(it.kind)))),
        ("syntax", texts(all.iter().map(|it| Some(&it.syntax)))),
    ])?)
}

fn columns(schema: &Schema, note: impl Fn(&str) -> Option<String>) -> Result<RecordBatch> {
    let fields = || schema.fields().iter();
    Ok(RecordBatch::try_from_iter([
        (
            "column_name",
            texts(fields().map(|field| Some(field.name()))),
        ),
        (
            "data_type",
            texts(fields().map(|field| Some(type_name(field.data_type())))),
        ),
        ("note", texts(fields().map(|field| note(field.name())))),
    ])?)
}

/// The SQL name of a type that can be stored, and Arrow's name for any other.
pub fn type_name(data_type: &DataType) -> String {
    if *data_type == DataType::Date32 {
        return "DATE".into();
    }
    let stored = tidegraph_io::property_type(data_type);
    let is_same = |stored: &DataType| stored == data_type || data_type.is_string();
    match stored.filter(|stored| is_same(&stored.data_type())) {
        Some(stored) => stored.to_string(),
        None => data_type.to_string(),
    }
}
