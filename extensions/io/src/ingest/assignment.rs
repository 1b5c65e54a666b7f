//! Converts the new values of an UPDATE by the rules of an import.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use tidegraph_storage::RelationSchema;

use crate::value::property::PropertyConverter;
use crate::value::time::TimeParser;
use crate::value::{ParseErrors, id, strictly};
use crate::{Error, Result};

/// `values` for the columns `names` of `schema`, in the types that an
/// [`Update`](tidegraph_storage::Update) takes.
pub fn convert_assignments(
    schema: &RelationSchema,
    names: &[String],
    values: &[ArrayRef],
) -> Result<RecordBatch> {
    let columns = names.iter().zip(values).map(|(name, values)| {
        let converted = strictly(values, |values, errors| {
            convert(schema, name, values, errors)
        });
        let in_column = |error| Error::Invalid(format!("column {name}: {error}"));
        Ok((name, converted.map_err(in_column)?, true))
    });
    let columns: Vec<_> = columns.collect::<Result<_>>()?;
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}

fn convert(
    schema: &RelationSchema,
    name: &str,
    values: &ArrayRef,
    errors: &mut ParseErrors,
) -> Result<ArrayRef> {
    let times = TimeParser::default();
    let property = schema.properties().iter().find(|it| it.name == name);
    match (schema, name, property) {
        (.., Some(property)) => {
            PropertyConverter::new(property, None).column(values, &times, errors)
        }
        (RelationSchema::Graph(graph), "src" | "dst", _) => {
            Ok(Arc::new(id::endpoints(values, graph.ids, errors)?))
        }
        (RelationSchema::Graph(_), "ts", _) => Ok(Arc::new(times.edge_times(values, errors)?)),
        _ => Err(Error::Invalid("there is no such column".into())),
    }
}
