//! CREATE GRAPH, CREATE TABLE and CREATE VIEW.

use std::sync::Arc;

use arrow::datatypes::Schema;
use tidegraph_core::Options;
use tidegraph_io::{GraphOptions, Input, counted};
use tidegraph_storage::{
    GraphSchema, IdType, ObjectKind, Property, PropertyType, StoredView, TableSchema,
};

use super::Executor;
use super::temporary::check_names;
use crate::context::Temporary;
use crate::parse::{Contents, CreateTarget, Query};
use crate::plan::Binder;
use crate::time::lengths::is_length;
use crate::{Error, Output, Result};

impl Executor<'_> {
    pub(super) fn create(
        &self,
        target: &CreateTarget,
        columns: Vec<Property>,
        contents: Option<Contents>,
        options: Options,
    ) -> Result<Output> {
        if let Some(unchanged) = self.check_name_available(target)? {
            return Ok(unchanged);
        }
        let (kind, noun) = match target.kind {
            ObjectKind::Graph => ("graph", "edge"),
            _ if target.is_temporary => ("temporary table", "row"),
            _ => ("table", "row"),
        };
        let declared = (!columns.is_empty()).then_some(TableSchema { columns });
        let count = match (declared, contents) {
            (declared, contents) if target.is_temporary => {
                self.create_temporary(&target.name, declared, contents, options)?
            }
            (Some(declared), contents) => {
                self.create_declared(target, declared, contents, options)?
            }
            (None, Some(Contents::Files(path))) => {
                self.import(target, Input::Files(path), options)?
            }
            (None, Some(Contents::Query(query))) => {
                self.import(target, self.context.edge_rows(query)?.into_input(), options)?
            }
            (None, None) => unreachable!("the grammar needs columns or contents"),
        };
        let (name, count) = (&target.name, counted(count, noun));
        Ok(Output::Done(format!("created {kind} {name} with {count}")))
    }

    /// Creates a graph or a table with the columns of `input`, and gives the number of its rows.
    pub fn import(&self, target: &CreateTarget, input: Input, options: Options) -> Result<u64> {
        let (store, monitor, name) = (self.context.store(), &self.context.monitor, &target.name);
        if let (ObjectKind::Table, Input::Rows { schema, .. }) = (target.kind, &input) {
            refuse_lengths(schema)?;
        }
        Ok(match target.kind {
            ObjectKind::Graph => tidegraph_io::create_graph(store, name, input, options, monitor)?,
            _ => {
                tidegraph_io::create_table(store, name, target.or_replace, input, options, monitor)?
            }
        })
    }

    fn create_declared(
        &self,
        target: &CreateTarget,
        schema: TableSchema,
        contents: Option<Contents>,
        options: Options,
    ) -> Result<u64> {
        let (store, monitor, name) = (self.context.store(), &self.context.monitor, &target.name);
        if target.kind == ObjectKind::Graph {
            let schema = declared_graph(schema.columns, options)?;
            return Ok(store.create_graph(name, schema, monitor)?.commit()?);
        }
        let input = match contents {
            Some(Contents::Files(path)) => Input::Files(path),
            Some(Contents::Query(query)) => {
                (self.rows_for(&schema.arrow_schema(), Vec::new(), query)?).into_input()
            }
            None => {
                options.finish()?;
                return Ok(
                    (store.create_table(name, schema, target.or_replace, monitor)?).commit()?,
                );
            }
        };
        let append = store.create_table(name, schema, target.or_replace, monitor)?;
        Ok(tidegraph_io::append_into(
            append, name, input, options, monitor,
        )?)
    }

    pub(super) fn create_view(
        &self,
        target: CreateTarget,
        query: Query,
        sql: String,
    ) -> Result<Output> {
        if let Some(unchanged) = self.check_name_available(&target)? {
            return Ok(unchanged);
        }
        let (context, name) = (self.context, &target.name);
        check_names(Binder::plan(context, query.clone())?.schema().as_arrow())?;
        if target.is_temporary {
            self.define(name, Temporary::View(Arc::new(query), sql.into()));
            return Ok(Output::Done(format!("created temporary view {name}")));
        }
        let reads = Vec::from_iter(context.reads.lock().iter().cloned());
        let dependents = context.commit()?.dependents(name);
        for read in &reads {
            let message = if read == name || dependents.iter().any(|(_, it)| it == read) {
                format!("the view {name} would refer to itself, through {read}")
            } else if context.pinned_temporary(read).is_some() {
                format!("a stored view cannot read the temporary {read}; write CREATE TEMP VIEW")
            } else {
                continue;
            };
            return Err(Error::invalid(message).about(read));
        }
        let view = StoredView { sql, reads };
        (context.store()).put_view(name, target.or_replace, view, &context.monitor)?;
        Ok(Output::Done(format!("created view {name}")))
    }

    /// Checks the name of a new object, before any work is spent on it. Gives the statement's
    /// outcome if IF NOT EXISTS leaves nothing to do.
    pub fn check_name_available(&self, target: &CreateTarget) -> Result<Option<Output>> {
        let (store, name) = (self.context.store(), &target.name);
        let exists = match target.is_temporary {
            true => self.context.temporary(name).is_some(),
            false => store.latest()?.kind(name) == Some(target.kind),
        };
        if exists && target.if_not_exists {
            let done = format!("{name} exists already, and is left as it is");
            return Ok(Some(Output::Done(done)));
        }
        if !target.is_temporary {
            store.check_writable()?;
        }
        if exists && target.or_replace {
            return Ok(None);
        }
        self.check_no_temporary(name)?;
        if exists && target.kind == ObjectKind::Model {
            let message = format!(
                "a model named {name} already exists; add OR REPLACE before MODEL, or choose another name"
            );
            return Err(Error::invalid(message).about(name));
        }
        store.check_name_available(name)?;
        Ok(None)
    }

    pub(super) fn check_no_temporary(&self, name: &str) -> Result<()> {
        let Some(temporary) = self.context.temporary(name) else {
            return Ok(());
        };
        let kind = temporary.kind();
        let message =
            format!("a {kind} named {name} already exists; drop it or choose another name");
        Err(Error::invalid(message).about(name))
    }
}

/// A length of time would be stored as text, which neither sorts nor compares as it does.
fn refuse_lengths(schema: &Schema) -> Result<()> {
    match schema.fields().iter().find(|it| is_length(it.data_type())) {
        Some(field) => Err(Error::invalid(format!(
            "column {} is a length of time, which a table cannot store; \
             divide it by a unit, as in gap / INTERVAL '1 second'",
            field.name()
        ))),
        None => Ok(()),
    }
}

/// INSERT without a column list follows the stored order, so the declared one must be the same.
fn declared_graph(mut columns: Vec<Property>, mut options: Options) -> Result<GraphSchema> {
    let GraphOptions {
        resolution,
        bipartite,
    } = options.take()?;
    options.finish()?;
    let names = columns.iter().map(|column| column.name.as_str());
    if !names.take(3).eq(["src", "dst", "ts"]) {
        return Err(Error::invalid(
            "a graph's first columns are src, dst and ts, as in (src TEXT, dst TEXT, ts TIMESTAMP, weight DOUBLE)",
        ));
    }
    let properties = columns.split_off(3);
    let ids = match (columns[0].kind, columns[1].kind) {
        (PropertyType::Text, PropertyType::Text) => IdType::Text,
        (PropertyType::BigInt, PropertyType::BigInt) => IdType::BigInt,
        _ => {
            return Err(
                Error::invalid("src and dst must be both TEXT or both BIGINT").about("src"),
            );
        }
    };
    if columns[2].kind != PropertyType::Timestamp {
        let message = "ts must be a TIMESTAMP; numbers inserted into it are seconds since 1970";
        return Err(Error::invalid(message).about("ts"));
    }
    Ok(GraphSchema {
        ids: Some(ids),
        resolution,
        bipartite,
        properties,
    })
}
