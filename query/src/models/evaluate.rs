//! EVALUATE and CROSS VALIDATE, as sources of rows.

use std::sync::{Arc, OnceLock, mpsc};

use tidegraph_core::Monitor;
use tidegraph_learning::{CrossValidation, Evaluation, Periods};

use super::LoadedModel;
use crate::Result;
use crate::error::guarded;
use crate::parse::{self, Embedded, Selection};
use crate::plan::Binder;
use crate::tables::{Batches, Source, Stream};

pub fn embedded(binder: &Binder, statement: Embedded) -> Result<Arc<dyn Source>> {
    let (scope, monitor) = (&binder.scope, binder.scope.monitor.clone());
    Ok(Arc::new(match statement {
        Embedded::Evaluate {
            model: name,
            graph,
            bounds,
            options,
        } => {
            let LoadedModel { stored, model } = scope.model(&name)?;
            let graph = match graph {
                Some(graph) => scope.graph(&graph)?,
                None => scope.training_graph(&name, &stored)?,
            };
            let range = bounds
                .map(|bounds| binder.range(Some(&bounds)))
                .transpose()?;
            let evaluation = Evaluation::new(model, graph, range, options)?;
            // A WITH query that is used twice reads its source twice.
            let (schema, rows) = (evaluation.schema(), OnceLock::new());
            let compute = move || rows.get_or_init(|| Ok(evaluation.run(&monitor)?)).clone();
            Stream::deferred(format!("evaluation of {name}"), schema, compute)
        }
        Embedded::CrossValidate { kinds, edges, by } => {
            let study = study(binder, &kinds, edges, by)?;
            let (schema, study) = (study.schema(), Arc::new(study));
            let description = format!("cross validation of {}", kinds.join(", "));
            Stream::new(description, schema, move || {
                stream_runs(study.clone(), monitor.clone())
            })
        }
        Embedded::Sample { .. } => unreachable!("sampling needs no model"),
    }))
}

/// A CROSS VALIDATE, checked and ready to run.
pub fn study(
    binder: &Binder,
    kinds: &[String],
    edges: Selection,
    by: parse::Periods,
) -> Result<CrossValidation> {
    let graph = binder.scope.graph(&edges.graph)?;
    let (range, by) = (binder.range(edges.bounds.as_deref())?, periods(binder, by)?);
    Ok(CrossValidation::new(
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

/// Runs the study on its own thread, which goes on only while its reader is waiting for rows.
fn stream_runs(study: Arc<CrossValidation>, monitor: Monitor) -> Batches {
    let (rows, finished) = mpsc::channel();
    let (ask, asked) = mpsc::channel();
    std::thread::spawn(move || {
        let mut emit = |batch| rows.send(Ok(batch)).is_ok() && asked.recv().is_ok();
        if let Err(error) = guarded(|| Ok(study.run(&monitor, &mut emit)?)) {
            // Nobody may be left to tell.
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
