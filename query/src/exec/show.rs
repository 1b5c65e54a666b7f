//! SHOW and DESCRIBE.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Schema};
use tidegraph_core::Timestamp;
use tidegraph_storage::GraphSummary;

use super::{Executor, models};
use crate::Result;
use crate::context::Temporary;
use crate::parse::{Object, Query};
use crate::plan::Binder;

/// A text column, in which `None` is NULL.
pub fn texts<S: AsRef<str>>(values: impl IntoIterator<Item = Option<S>>) -> ArrayRef {
    Arc::new(StringArray::from_iter(values))
}

impl Executor<'_> {
    pub(super) fn show(&self, object: Object) -> Result<RecordBatch> {
        match object {
            Object::Graph => self.show_graphs(),
            Object::Model => models::show(self.context),
            Object::Table => self.show_tables(),
        }
    }

    fn show_graphs(&self) -> Result<RecordBatch> {
        let names = self.context.commit()?.graph_names();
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

    fn show_tables(&self) -> Result<RecordBatch> {
        let graphs = self.context.commit()?.graph_names();
        let temporaries = self.context.session.temporaries.read();
        let temporaries = temporaries.iter().map(|(name, temporary)| match temporary {
            Temporary::Table(..) => (Some(name), Some("temporary table")),
            Temporary::View(_) => (Some(name), Some("temporary view")),
        });
        let graphs = graphs.iter().map(|name| (Some(name), Some("graph")));
        let (names, kinds): (Vec<_>, Vec<_>) = graphs.chain(temporaries).unzip();
        Ok(RecordBatch::try_from_iter([
            ("name", texts(names)),
            ("kind", texts(kinds)),
        ])?)
    }

    pub(super) fn describe_name(&self, name: &str) -> Result<RecordBatch> {
        match self.context.temporary(name) {
            Some(Temporary::Table(table)) => return columns(&table.schema, |_| None),
            Some(Temporary::View(query)) => return self.describe_query(Query::clone(&query)),
            None => {}
        }
        if let Ok(model) = self.context.commit()?.model(name) {
            return models::describe(&model);
        }
        let graph = self.context.graph(name)?;
        let schema = graph.schema();
        columns(&schema.arrow_schema(), |column| match column {
            "src" | "dst" => schema.bipartite.then(|| "bipartite".into()),
            "ts" => schema.resolution.map(|step| format!("resolution {step}")),
            _ => None,
        })
    }

    pub(super) fn describe_query(&self, query: Query) -> Result<RecordBatch> {
        let (plan, state) = (Binder::plan(self.context, query)?, &self.context.state);
        let analyzer = state.analyzer();
        let typed = analyzer.execute_and_check(plan, state.config_options(), |_, _| {})?;
        columns(typed.schema().as_arrow(), |_| None)
    }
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

/// The SQL name of a type that a graph can store, and Arrow's name for any other.
fn type_name(data_type: &DataType) -> String {
    let stored = tidegraph_io::property_type(data_type);
    let is_same = |stored: &DataType| stored == data_type || data_type.is_string();
    match stored.filter(|stored| is_same(&stored.data_type())) {
        Some(stored) => stored.to_string(),
        None => data_type.to_string(),
    }
}
