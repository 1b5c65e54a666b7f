//! TRAIN, EXPORT, IMPORT, SHOW MODELS and DESCRIBE of a model.

use std::collections::HashMap;
use std::path::Path;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use tidegraph_io::write_file;
use tidegraph_learning::{Model, export_stored, metadata_rows};
use tidegraph_storage::{Error as StorageError, NewModel, ObjectKind, StoredModel};

use super::Executor;
use super::show::texts;
use crate::context::StatementContext;
use crate::parse::{CreateTarget, EdgeSelection, Statement};
use crate::plan::Binder;
use crate::{Output, Result};

pub fn statement(executor: &Executor, statement: Statement) -> Result<Output> {
    let context = executor.context;
    if let Statement::Train { target, .. } | Statement::ImportModel { target, .. } = &statement
        && let Some(unchanged) = executor.check_name_available(target)?
    {
        return Ok(unchanged);
    }
    match statement {
        Statement::Train {
            target,
            kind,
            edges,
        } => train(&Binder::new(context), &target, &kind, edges),
        Statement::ImportModel {
            target,
            path,
            graph,
            mut options,
        } => {
            let tables = options.take()?;
            options.finish()?;
            let snapshot = context.graph(&graph)?;
            let file = std::fs::read(&path).map_err(StorageError::at(Path::new(&path)))?;
            let model = Model::import_into(&file, &snapshot, &context.catalog(&graph), tables)?;
            store_model(context, &target, &graph, &model)?;
            Ok(Output::Done(format!(
                "imported model {} on {graph}",
                target.name
            )))
        }
        Statement::ExportModel { model, path } => {
            let (stored, weights) = (
                context.commit()?.model(&model)?,
                context.stored_weights(&model)?,
            );
            write_file(&path, &export_stored(&stored.description, &weights)?)?;
            Ok(Output::Done(format!("wrote model {model} to {path}")))
        }
        other => unreachable!("{other:?} does not concern a model"),
    }
}

fn train(
    binder: &Binder,
    target: &CreateTarget,
    kind: &str,
    edges: EdgeSelection,
) -> Result<Output> {
    let context = &binder.context;
    let (graph, range) = (
        context.graph(&edges.graph)?,
        binder.range(edges.bounds.as_deref())?,
    );
    let statement = tidegraph_learning::Statement {
        predict: edges.predict,
        catalog: &context.catalog(&edges.graph),
    };
    let trained = tidegraph_learning::train_in(
        statement,
        kind,
        &graph,
        range,
        edges.options,
        &context.monitor,
    )?;
    store_model(context, target, &edges.graph, &trained.model)?;
    Ok(trained.epochs.into())
}

fn store_model(
    context: &StatementContext,
    target: &CreateTarget,
    graph: &str,
    model: &Model,
) -> Result<()> {
    let (description, weights) = (model.description(), model.weights()?);
    // The best epoch of an interrupted training is stored, even if that means waiting for a writer.
    let monitor = match context.monitor.check() {
        Ok(()) => &context.monitor,
        Err(_) => &Default::default(),
    };
    let mut tables = model.table_names();
    let tables = tables.iter_mut().map(|name| context.relation_name(name));
    let tables = tables.collect::<Result<Vec<_>>>()?;
    let model = NewModel {
        graph,
        tables: &tables,
        description: &description,
        weights: &weights,
    };
    Ok((context.store()).put_model(&target.name, target.or_replace, model, monitor)?)
}

/// Fails if the model cannot be used on its graph and its tables as they are now.
fn check_usable(context: &StatementContext, name: &str) -> Result<()> {
    let stored = context.commit()?.model(name)?;
    let graph = context.graph(&stored.graph)?;
    for table in &stored.tables {
        context.relation(table)?;
    }
    let model = context.bound(&context.model(name)?, &graph)?;
    match model.predicts_labels() {
        true => Ok(model.check_labels(&graph)?),
        false => Ok(model.check_links(&graph)?),
    }
}

/// `ok`, or the reason why the model cannot be used.
fn status(context: &StatementContext, name: &str) -> Result<String> {
    let stored = context.commit()?.model(name)?;
    if context.commit()?.kind(&stored.graph) != Some(ObjectKind::Graph) {
        return Ok(format!("its graph {} is gone", stored.graph));
    }
    match check_usable(context, name) {
        Ok(()) => Ok("ok".into()),
        Err(error) if context.is_outdated() => Err(error),
        Err(error) => Ok(error.message().to_owned()),
    }
}

fn stored_metadata(model: &StoredModel) -> Result<Vec<(String, String)>> {
    let mut facts = metadata_rows(&model.description)?;
    facts.insert(0, ("graph".into(), model.graph.clone()));
    Ok(facts)
}

pub fn show(context: &StatementContext) -> Result<RecordBatch> {
    let commit = context.commit()?;
    let names = commit.names(ObjectKind::Model);
    let metadata_of =
        |name: &String| Ok(HashMap::from_iter(stored_metadata(&*commit.model(name)?)?));
    let models = names
        .iter()
        .map(metadata_of)
        .collect::<Result<Vec<HashMap<_, _>>>>()?;
    let mut columns = vec![("name", texts(names.iter().map(Some)))];
    for (key, data_type) in [
        ("kind", DataType::Utf8),
        ("graph", DataType::Utf8),
        ("negatives", DataType::Utf8),
        ("val_auc", DataType::Float64),
        ("val_ap", DataType::Float64),
    ] {
        let values = texts(models.iter().map(|model| model.get(key)));
        columns.push((key, cast(&values, &data_type)?));
    }
    let statuses = names.iter().map(|name| status(context, name).map(Some));
    columns.push(("status", texts(statuses.collect::<Result<Vec<_>>>()?)));
    Ok(RecordBatch::try_from_iter(columns)?)
}

pub fn describe(model: &StoredModel) -> Result<RecordBatch> {
    let facts = stored_metadata(model)?;
    Ok(RecordBatch::try_from_iter([
        ("name", texts(facts.iter().map(|(name, _)| Some(name)))),
        ("value", texts(facts.iter().map(|(_, value)| Some(value)))),
    ])?)
}
