//! CREATE GRAPH, and adding edges to a graph.

use tidegraph_core::Options;
use tidegraph_io::{GraphOptions, Input, counted};
use tidegraph_storage::{GraphSchema, IdType, Property, PropertyType};

use super::Executor;
use crate::parse::{CreateTarget, GraphContents, Object};
use crate::{Error, Output, Result};

impl Executor<'_> {
    pub(super) fn create_graph(
        &self,
        target: &CreateTarget,
        contents: GraphContents,
        options: Options,
    ) -> Result<Output> {
        if let Some(unchanged) = self.check_name_available(target, Object::Graph)? {
            return Ok(unchanged);
        }
        let (store, name) = (self.context.store(), &target.name);
        let import = |input, options| {
            tidegraph_io::create_graph(store, name, input, options, &self.context.monitor)
        };
        let edges = match contents {
            GraphContents::Files(path) => import(Input::Files(path), options)?,
            GraphContents::Query(query) => import(self.rows(query)?.into_input(), options)?,
            GraphContents::Columns(columns) => store
                .create_graph(name, declared(columns, options)?, &self.context.monitor)?
                .commit()?,
        };
        Ok(Output::Done(format!(
            "created graph {name} with {}",
            counted(edges, "edge")
        )))
    }

    pub(super) fn copy_from(&self, graph: &str, path: String, options: Options) -> Result<Output> {
        self.append(graph, Input::Files(path), options)
    }

    pub(super) fn append(&self, graph: &str, input: Input, options: Options) -> Result<Output> {
        let replacements = std::mem::take(&mut *self.context.replacements.lock());
        let edges = tidegraph_io::append_replacing(
            self.context.store(),
            graph,
            input,
            options,
            &replacements,
            &self.context.monitor,
        )?;
        Ok(Output::Done(format!(
            "added {} to {graph}",
            counted(edges, "edge")
        )))
    }
}

/// INSERT without a column list follows the stored order, so the declared one must be the same.
fn declared(mut columns: Vec<Property>, mut options: Options) -> Result<GraphSchema> {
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
