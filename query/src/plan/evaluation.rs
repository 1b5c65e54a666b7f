//! EVALUATE and CROSS VALIDATE, as sources of rows.

use std::sync::{Arc, OnceLock, mpsc};

use tidegraph_core::Monitor;
use tidegraph_learning::inputs::NodeTableNames;
use tidegraph_learning::{CrossValidation, Evaluation, Periods, Statement};

use super::Binder;
use crate::Result;
use crate::error::catch_panics;
use crate::parse::{self, EdgeSelection, NestedStatement};
use crate::tables::{Batches, Source, StreamSource};

pub fn nested(binder: &Binder, statement: NestedStatement) -> Result<Arc<dyn Source>> {
    let (context, monitor) = (&binder.context, binder.context.monitor.clone());
    Ok(Arc::new(match statement {
        NestedStatement::Evaluate {
            model: name,
            graph,
            bounds,
            mut options,
        } => {
            let (loaded, tables) = (context.model(&name)?, options.take::<NodeTableNames>()?);
            let snapshot = match &graph {
                Some(graph) => context.graph(graph)?,
                None => context.training_graph(&name, &loaded.stored)?,
            };
            let model = if !tables.is_empty() || (graph.is_some() && loaded.model.needs_binding()) {
                let catalog = context.catalog(graph.as_ref().unwrap_or(&loaded.stored.graph));
                let tables = if tables.is_empty() {
                    loaded.table_names()
                } else {
                    tables
                };
                Arc::new(loaded.model.bind(&snapshot, &catalog, tables)?)
            } else {
                context.bound(&loaded, &snapshot)?
            };
            let range = bounds
                .map(|bounds| binder.range(Some(&bounds)))
                .transpose()?;
            let mut evaluation = Evaluation::new(model, snapshot, range, options)?;
            evaluation.read_negatives(|table, model, graph, range| {
                context.fixed_negatives(table, model, graph, range)
            })?;
            // A WITH query that is used twice reads its source twice.
            let (schema, rows) = (evaluation.schema(), OnceLock::new());
            let compute = move || rows.get_or_init(|| Ok(evaluation.run(&monitor)?)).clone();
            StreamSource::deferred(format!("evaluation of {name}"), schema, compute)
        }
        NestedStatement::CrossValidate { kinds, edges, by } => {
            let runs = Arc::new(cross_validation(binder, &kinds, edges, by)?);
            let schema = runs.schema();
            let description = format!("cross validation of {}", kinds.join(", "));
            StreamSource::new(description, schema, move || {
                stream_runs(runs.clone(), monitor.clone())
            })
        }
        NestedStatement::Sample { .. } => unreachable!("sampling needs no model"),
    }))
}

/// A CROSS VALIDATE, checked and ready to run.
pub fn cross_validation(
    binder: &Binder,
    kinds: &[String],
    edges: EdgeSelection,
    by: parse::Periods,
) -> Result<CrossValidation> {
    let graph = binder.context.graph(&edges.graph)?;
    let (range, by) = (binder.range(edges.bounds.as_deref())?, periods(binder, by)?);
    let statement = Statement {
        predict: edges.predict,
        catalog: &binder.context.catalog(&edges.graph),
    };
    Ok(CrossValidation::new_in(
        statement,
        kinds,
        graph,
        range,
        by,
        edges.options,
    )?)
}

fn periods(binder: &Binder, by: parse::Periods) -> Result<Periods> {
    Ok(match by {
        parse::Periods::Month => Periods::Month,
        parse::Periods::Week => Periods::Week,
        parse::Periods::Day => Periods::Day,
        parse::Periods::Dates(dates) => Periods::Dates(
            dates
                .iter()
                .map(|date| binder.time(date))
                .collect::<Result<_>>()?,
        ),
    })
}

/// Runs the cross-validation on its own thread, which works only while the reader waits for rows.
fn stream_runs(cross_validation: Arc<CrossValidation>, monitor: Monitor) -> Batches {
    let (rows, finished) = mpsc::channel();
    let (ask, asked) = mpsc::channel();
    std::thread::spawn(move || {
        let mut emit = |batch| rows.send(Ok(batch)).is_ok() && asked.recv().is_ok();
        if let Err(error) = catch_panics(|| Ok(cross_validation.run(&monitor, &mut emit)?)) {
            // The receiver may have been dropped.
            let _ = rows.send(Err(error));
        }
    });
    let mut is_first = true;
    Box::new(std::iter::from_fn(move || {
        if !std::mem::take(&mut is_first) {
            let _ = ask.send(());
        }
        finished.recv().ok()
    }))
}
