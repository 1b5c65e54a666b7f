//! TRAIN, EXPORT, IMPORT, SHOW MODELS and DESCRIBE of a model.

use std::collections::HashMap;
use std::path::Path;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use tidegraph_io::write_file;
use tidegraph_learning::{Model, metadata_rows};
use tidegraph_storage::{Error as StorageError, StoredModel};

use crate::parse::{Creation, Object, Selection, Statement};
use crate::plan::Binder;
use crate::run::{Runner, texts};
use crate::scope::Scope;
use crate::{Output, Result};

pub fn statement(runner: &Runner, statement: Statement) -> Result<Output> {
    let scope = runner.scope;
    if let Statement::Train { target, .. } | Statement::ImportModel { target, .. } = &statement
        && let Some(unchanged) = runner.claim(target, Object::Model)?
    {
        return Ok(unchanged);
    }
    match statement {
        Statement::Train {
            target,
            kind,
            edges,
        } => train(&Binder::new(scope), &target, &kind, edges),
        Statement::ImportModel {
            target,
            path,
            graph,
        } => {
            let snapshot = scope.graph(&graph)?;
            let file = std::fs::read(&path).map_err(StorageError::at(Path::new(&path)))?;
            store_model(scope, &target, &graph, &Model::import(&file, &snapshot)?)?;
            Ok(Output::Done(format!(
                "imported model {} on {graph}",
                target.name
            )))
        }
        Statement::ExportModel { model, path } => {
            write_file(&path, &scope.model(&model)?.model.export()?)?;
            Ok(Output::Done(format!("wrote model {model} to {path}")))
        }
        other => unreachable!("{other:?} does not concern a model"),
    }
}

fn train(binder: &Binder, target: &Creation, kind: &str, edges: Selection) -> Result<Output> {
    let scope = &binder.scope;
    let (graph, range) = (
        scope.graph(&edges.graph)?,
        binder.range(edges.bounds.as_deref())?,
    );
    let trained = tidegraph_learning::train(kind, &graph, range, edges.options, &scope.monitor)?;
    store_model(scope, target, &edges.graph, &trained.model)?;
    Ok(trained.epochs.into())
}

fn store_model(scope: &Scope, target: &Creation, graph: &str, model: &Model) -> Result<()> {
    let (description, weights) = (model.description(), model.weights()?);
    // The best epoch of an interrupted training is stored, even if that means waiting for a writer.
    let monitor = match scope.monitor.check() {
        Ok(()) => &scope.monitor,
        Err(_) => &Default::default(),
    };
    Ok(scope.store().put_model(
        &target.name,
        target.or_replace,
        graph,
        description,
        &weights,
        monitor,
    )?)
}

fn stored_metadata(model: &StoredModel) -> Result<Vec<(String, String)>> {
    let mut facts = metadata_rows(&model.description)?;
    facts.insert(0, ("graph".into(), model.graph.clone()));
    Ok(facts)
}

pub fn show(scope: &Scope) -> Result<RecordBatch> {
    let commit = scope.commit()?;
    let names = commit.model_names();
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
    Ok(RecordBatch::try_from_iter(columns)?)
}

pub fn describe(model: &StoredModel) -> Result<RecordBatch> {
    let facts = stored_metadata(model)?;
    Ok(RecordBatch::try_from_iter([
        ("name", texts(facts.iter().map(|(name, _)| Some(name)))),
        ("value", texts(facts.iter().map(|(_, value)| Some(value)))),
    ])?)
}
