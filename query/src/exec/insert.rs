//! INSERT and COPY ... FROM. Their rows are never cast here: they reach the ingest path as a file's would.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use arrow::datatypes::{Field, Schema};
use datafusion::common::ScalarValue;
use sqlparser::ast::{self, Expr, SetExpr, Spanned};
use tidegraph_core::{Options, suggestion};
use tidegraph_io::{Input, counted};
use tidegraph_storage::RelationSchema;

use super::{Executor, Target};
use crate::parse::{Query, literal_text};
use crate::plan::Binder;
use crate::{Error, Output, Result, Rows};

impl Executor<'_> {
    pub(super) fn insert(&self, table: &str, columns: Vec<String>, query: Query) -> Result<Output> {
        let target = self.target(table)?;
        let added = match &target {
            Target::Stored(schema) => {
                self.context.target.get_or_init(|| table.to_owned());
                let rows = self.rows_for(&schema.arrow_schema(), columns, query)?;
                self.append(table, rows.into_input(), Options::default())?
            }
            Target::Temporary(schema) => {
                self.extend_temporary(table, schema, self.rows_for(schema, columns, query)?)?
            }
        };
        Ok(done(added, &target, table))
    }

    pub(super) fn copy_from(&self, table: &str, path: String, options: Options) -> Result<Output> {
        let target = self.target(table)?;
        let added = self.append(table, Input::Files(path), options)?;
        Ok(done(added, &target, table))
    }

    /// Adds `input` to a graph or a stored table, and gives the number of its rows.
    pub fn append(&self, name: &str, input: Input, options: Options) -> Result<u64> {
        let (store, monitor) = (self.context.store(), &self.context.monitor);
        let replacements = std::mem::take(&mut *self.context.replacements.lock());
        Ok(match self.target(name)? {
            Target::Stored(RelationSchema::Graph(_)) => {
                tidegraph_io::append_replacing(store, name, input, options, &replacements, monitor)?
            }
            Target::Stored(RelationSchema::Table(_)) => {
                tidegraph_io::append_rows(store, name, input, options, monitor)?
            }
            Target::Temporary(_) => {
                let message = format!("{name} is a temporary table; add rows to it with INSERT");
                return Err(Error::invalid(message).about(name));
            }
        })
    }

    /// The rows of `query`, with each column named after the one of `target` that it is for.
    pub(super) fn rows_for(
        &self,
        target: &Schema,
        columns: Vec<String>,
        query: Query,
    ) -> Result<Rows> {
        let rows = match plain_values(&query.ast) {
            Some(rows) => self.values(rows)?.into(),
            None => self.rows(query)?,
        };
        named_for(target, columns, rows)
    }

    /// DataFusion would cast each column of VALUES to one type, and turn '007' beside 8 into 7.
    fn values(&self, rows: Vec<&[Expr]>) -> Result<RecordBatch> {
        let width = rows[0].len();
        if let Some(odd) = rows.iter().find(|row| row.len() != width) {
            let message = format!(
                "this row has {} values, and the first has {width}",
                odd.len()
            );
            let first = odd
                .first()
                .map_or(sqlparser::tokenizer::Span::empty(), Spanned::span);
            return Err(Error::invalid(message).at(first.start));
        }
        let mut columns = Vec::new();
        for column in 0..width {
            let cells = Vec::from_iter(rows.iter().map(|row| &row[column]));
            columns.push((column.to_string(), self.column_of(&cells)?));
        }
        Ok(RecordBatch::try_from_iter(columns)?)
    }

    /// Literals stay the text that was written. A column with cells of different types becomes
    /// text.
    fn column_of(&self, cells: &[&Expr]) -> Result<ArrayRef> {
        let texts = Vec::from_iter(cells.iter().map(|cell| literal_text(cell)));
        if texts.iter().all(Option::is_some) {
            return Ok(Arc::new(StringViewArray::from(texts)));
        }
        let others = cells.iter().zip(&texts).filter(|(_, text)| text.is_none());
        let others = others.map(|(cell, _)| (*cell).clone()).collect();
        let mut computed = Binder::new(self.context).constants(others)?.into_iter();
        let value = |text: Option<String>| text.map(ScalarValue::from).or_else(|| computed.next());
        let values = Vec::from_iter(texts.into_iter().filter_map(value));
        let mut types = values
            .iter()
            .filter(|value| !value.is_null())
            .map(ScalarValue::data_type);
        let common = match types.next() {
            Some(first) if types.all(|other| other == first) => first,
            _ => arrow::datatypes::DataType::Utf8,
        };
        let cast: std::result::Result<Vec<_>, _> =
            values.iter().map(|value| value.cast_to(&common)).collect();
        Ok(ScalarValue::iter_to_array(cast?)?)
    }
}

fn done(added: u64, target: &Target, table: &str) -> Output {
    Output::Done(format!(
        "added {} to {table}",
        counted(added, target.noun())
    ))
}

/// `rows` with the names of `columns`, or else of all columns of `target`, in order.
pub(super) fn named_for(target: &Schema, columns: Vec<String>, rows: Rows) -> Result<Rows> {
    let given = rows.schema();
    let names = target_names(target, columns, given.fields().len())?;
    let fields = given.fields().iter().zip(names);
    let fields = fields.map(|(field, name)| Field::new(name, field.data_type().clone(), true));
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    let renamed = schema.clone();
    let rename = move |batch: Result<RecordBatch>| {
        Ok(RecordBatch::try_new(
            renamed.clone(),
            batch?.columns().to_vec(),
        )?)
    };
    Ok(Rows::new(schema, Box::new(rows.map(rename))))
}

/// The rows of a query that is nothing but VALUES.
fn plain_values(query: &ast::Query) -> Option<Vec<&[Expr]>> {
    let is_bare = query.with.is_none()
        && query.order_by.is_none()
        && query.limit_clause.is_none()
        && query.fetch.is_none();
    match &*query.body {
        SetExpr::Values(values) if is_bare => {
            Some(values.rows.iter().map(|row| row.as_slice()).collect())
        }
        _ => None,
    }
}

fn names_of(schema: &Schema) -> Vec<String> {
    Vec::from_iter(schema.fields().iter().map(|field| field.name().clone()))
}

/// Fails unless `columns` are distinct columns of `target`.
pub(super) fn check_columns(target: &Schema, columns: &[String]) -> Result<()> {
    let all = names_of(target);
    for (index, name) in columns.iter().enumerate() {
        if !all.contains(name) {
            let message = format!("there is no column named {name}{}", suggestion(name, &all));
            return Err(Error::invalid(message).about(name));
        }
        if columns[..index].contains(name) {
            return Err(Error::invalid(format!("the column {name} is listed twice")).about(name));
        }
    }
    Ok(())
}

fn target_names(target: &Schema, mut columns: Vec<String>, given: usize) -> Result<Vec<String>> {
    check_columns(target, &columns)?;
    if columns.is_empty() {
        columns = names_of(target);
    }
    if columns.len() != given {
        let list = columns.join(", ");
        return Err(Error::invalid(format!(
            "each row has {given} values for the {} columns ({list}); to fill others, list them after the name",
            columns.len()
        )));
    }
    Ok(columns)
}
