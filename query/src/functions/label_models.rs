//! score(), predict() and explain() for a label model.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray,
    new_null_array,
};
use arrow::datatypes::DataType;
use serde::Deserialize;
use tidegraph_core::{Options, Timestamp};
use tidegraph_io::{id_texts, timestamps};
use tidegraph_learning::inputs::column_named;
use tidegraph_learning::{Contribution, Link, Model, Prediction};
use tidegraph_storage::{Side, Snapshot, chat};

use super::link_models::{model_of, nodes_at, now};
use super::scalar::Call;
use crate::context::StatementContext;
use crate::kernel::scatter;
use crate::tables::{Source, StreamSource};
use crate::{Error, Result};

/// A column of a result: its name, its values, and whether it may hold NULL.
type Column = (String, ArrayRef, bool);

/// Takes the arguments `model` and `side`, and gives that label model with its graph.
fn label_model(
    context: &StatementContext,
    options: &mut Options,
) -> Result<(Arc<Model>, Snapshot)> {
    #[derive(Deserialize)]
    struct Arguments {
        side: Option<Side>,
    }
    let (model, graph) = model_of(context, options)?;
    model.check_labels(&graph)?;
    model.check_side(&graph, options.take::<Arguments>()?.side)?;
    Ok((model, graph))
}

pub fn score(context: &StatementContext, mut call: Call) -> Result<ArrayRef> {
    let (model, graph) = label_model(context, &mut call.constants)?;
    let (nodes, present) = nodes_at(&call, &model, &graph, model.side())?;
    let estimates = model
        .estimate(&graph, &nodes, &context.monitor)?
        .into_iter();
    let values: ArrayRef = match model.classes() {
        [] => Arc::new(Float64Array::from_iter(estimates.map(|it| Some(it?.score)))),
        names => Arc::new(StringArray::from_iter(
            estimates.map(|it| Some(&names[it?.class])),
        )),
    };
    scatter(values, &present)
}

/// The rows that `compute` gives when they are read. With `false` it must give none, and do no work.
fn deferred(
    description: &str,
    compute: impl Fn(bool) -> Result<Vec<Column>> + Send + Sync + 'static,
) -> Result<Arc<dyn Source>> {
    let rows =
        move |is_read| Result::Ok(RecordBatch::try_from_iter_with_nullable(compute(is_read)?)?);
    let schema = rows(false)?.schema();
    let source = StreamSource::deferred(description, schema, move || Ok(vec![rows(true)?]));
    Ok(Arc::new(source))
}

pub fn predict(context: &Arc<StatementContext>, mut options: Options) -> Result<Arc<dyn Source>> {
    #[derive(Deserialize)]
    struct Arguments {
        k: Option<usize>,
        at: Option<Timestamp>,
        rows: Option<String>,
    }
    let (model, graph) = label_model(context, &mut options)?;
    let (Arguments { k, at, rows }, monitor) = (options.take()?, context.monitor.clone());
    options.finish()?;
    let Some(name) = rows else {
        let (k, at) = (k.unwrap_or(20), at.unwrap_or(now(&graph)));
        return deferred("predictions", move |is_read| {
            let best = is_read.then(|| model.predict(&graph, at, k, &monitor));
            node_columns(&model, &graph, &best.transpose()?.unwrap_or_default())
        });
    };
    if k.is_some() || at.is_some() {
        let message =
            "with rows, each row is scored at its own ts; use ORDER BY and LIMIT for the highest";
        return Err(Error::invalid(message));
    }
    let given = GivenEdges::read(context, &model, &graph, &name)?;
    deferred("predictions", move |is_read| {
        let (edges, rows) = given.all_if(is_read);
        let estimates = model.predict_rows(&graph, (edges, &rows), &monitor)?;
        let added = score_columns(&model, estimates.iter().map(|it| (it.score, it.class)));
        let own = rows.schema_ref().fields().iter().zip(rows.columns());
        let own = own.filter(|(field, _)| added.iter().all(|it| it.0 != *field.name()));
        let own = Vec::from_iter(own.map(|(it, values)| (it.name().clone(), values.clone(), true)));
        Ok([own, added].concat())
    })
}

fn score_columns(model: &Model, rows: impl Iterator<Item = (f64, usize)>) -> Vec<Column> {
    let (scores, classes): (Vec<_>, Vec<_>) = rows.unzip();
    let mut columns: Vec<Column> =
        vec![("score".into(), Arc::new(Float64Array::from(scores)), false)];
    if let names @ [_, ..] = model.classes() {
        let classes = StringArray::from_iter_values(classes.iter().map(|it| &names[*it]));
        columns.push(("class".into(), Arc::new(classes), false));
    }
    columns
}

fn node_columns(model: &Model, graph: &Snapshot, best: &[Prediction]) -> Result<Vec<Column>> {
    let streams = match graph.schema().property(chat::STREAM) {
        Some(index) => scatter(
            graph.property(index, best.iter().filter_map(|it| Some(it.last?.id)))?,
            &Vec::from_iter(best.iter().map(|it| it.last.is_some())),
        )?,
        None => new_null_array(&DataType::Utf8, best.len()),
    };
    let nodes = model.names(graph, &Vec::from_iter(best.iter().map(|it| it.node)))?;
    let times = TimestampMicrosecondArray::from_iter(best.iter().map(|it| Some(it.last?.ts.0)));
    let mut columns = vec![
        ("node".into(), nodes, true),
        ("stream".into(), streams, true),
        ("last_ts".into(), Arc::new(times) as _, true),
    ];
    columns.extend(score_columns(
        model,
        best.iter().map(|it| (it.score, it.class)),
    ));
    if graph.schema().bipartite {
        let sides = StringArray::from(vec![model.side().name(); best.len()]);
        columns.push(("side".into(), Arc::new(sides), false));
    }
    Ok(columns)
}

/// The rows of the argument `rows`, as edges that need not be stored.
struct GivenEdges {
    edges: Vec<Link>,
    rows: RecordBatch,
}

impl GivenEdges {
    fn read(
        context: &Arc<StatementContext>,
        model: &Model,
        graph: &Snapshot,
        name: &str,
    ) -> Result<Self> {
        let rows = context.read_whole(name)?;
        let column = |column: &str| match column_named(&rows, column) {
            Some(values) if values.logical_null_count() == 0 => Ok(values),
            Some(_) => Err(Error::invalid(format!(
                "{column} is NULL in a row of {name}"
            ))),
            None => Err(Error::invalid(format!(
                "{name} has no column {column}; rows need src, dst, ts and the model's features"
            ))),
        };
        let (senders, receivers) = (id_texts(column("src")?)?, id_texts(column("dst")?)?);
        let times = timestamps(column("ts")?)?;
        let edge = |row: usize| {
            let (src, dst) = model.endpoints(graph, senders.value(row), receivers.value(row));
            Link::new(
                src,
                dst,
                graph.schema().stored_time(Timestamp(times.value(row))),
            )
        };
        let edges = (0..rows.num_rows()).map(edge).collect();
        Ok(Self { edges, rows })
    }

    fn all_if(&self, is_read: bool) -> (&[Link], RecordBatch) {
        let count = if is_read { self.edges.len() } else { 0 };
        (&self.edges[..count], self.rows.slice(0, count))
    }
}

pub fn explain(context: &Arc<StatementContext>, mut options: Options) -> Result<Arc<dyn Source>> {
    #[derive(Deserialize)]
    struct Arguments {
        node: Option<String>,
        at: Option<Timestamp>,
        rows: Option<String>,
    }
    let (model, graph) = label_model(context, &mut options)?;
    let (Arguments { node, at, rows }, monitor) = (options.take()?, context.monitor.clone());
    options.finish()?;
    match (node, at, rows) {
        (None, None, None) => deferred("importances", move |is_read| {
            let all = is_read
                .then(|| model.importances(&graph, &monitor))
                .transpose()?;
            let (features, shares): (Vec<_>, Vec<_>) = all.into_iter().flatten().unzip();
            Ok(vec![
                (
                    "feature".into(),
                    Arc::new(StringArray::from(features)),
                    false,
                ),
                (
                    "importance".into(),
                    Arc::new(Float64Array::from(shares)),
                    false,
                ),
            ])
        }),
        (Some(name), at, None) => {
            let node = model.node(&graph, model.side(), &name);
            let at = graph.schema().stored_time(at.unwrap_or(now(&graph)));
            deferred("an explanation", move |is_read| {
                let samples = &[Link::new(node, node, at)][..usize::from(is_read)];
                let parts = model.explain(&graph, (samples, None), &monitor)?;
                Ok(contribution_columns(&parts.concat()))
            })
        }
        (None, None, Some(name)) => {
            let given = GivenEdges::read(context, &model, &graph, &name)?;
            deferred("explanations", move |is_read| {
                let (edges, rows) = given.all_if(is_read);
                let all = model.explain(&graph, (edges, Some(&rows)), &monitor)?;
                let numbers = (1..)
                    .zip(&all)
                    .flat_map(|(row, parts)| vec![row; parts.len()]);
                let numbers = Arc::new(Int64Array::from_iter_values(numbers));
                Ok([
                    vec![("row".into(), numbers as _, false)],
                    contribution_columns(&all.concat()),
                ]
                .concat())
            })
        }
        _ => Err(Error::invalid(
            "write explain(model), explain(model, node, at => time) or explain(model, rows => 'table')",
        )),
    }
}

fn contribution_columns(parts: &[Contribution]) -> Vec<Column> {
    let features = StringArray::from_iter_values(parts.iter().map(|it| &it.feature));
    let values = Float64Array::from_iter(parts.iter().map(|it| it.value));
    let sizes = Float64Array::from_iter_values(parts.iter().map(|it| it.contribution));
    vec![
        ("feature".into(), Arc::new(features), false),
        ("value".into(), Arc::new(values), true),
        ("contribution".into(), Arc::new(sizes), false),
    ]
}
