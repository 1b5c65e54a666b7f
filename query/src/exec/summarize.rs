//! SUMMARIZE: statistics of each column, from one pass over the rows.

use arrow::array::{ArrayRef, RecordBatch, new_empty_array};
use arrow::compute::{cast as cast_array, concat, concat_batches};
use arrow::datatypes::{DataType, Field};
use datafusion::common::ScalarValue;
use datafusion::functions::core::expr_fn::least;
use datafusion::functions::math::expr_fn::abs;
use datafusion::functions_aggregate::approx_percentile_cont::approx_percentile_cont_udaf;
use datafusion::functions_aggregate::expr_fn::{approx_distinct, avg, count, max, min, stddev};
use datafusion::logical_expr::utils::find_aggregate_exprs;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast, lit, when};

use super::Executor;
use super::show::{texts, type_name};
use crate::Result;
use crate::parse::Query;

/// The result's columns after `column_name` and `data_type`, in the order of [`statistics`].
const STATISTICS: [(&str, DataType); 10] = [
    ("min", DataType::Utf8),
    ("max", DataType::Utf8),
    ("approx_unique", DataType::Int64),
    ("avg", DataType::Float64),
    ("std", DataType::Float64),
    ("q25", DataType::Float64),
    ("q50", DataType::Float64),
    ("q75", DataType::Float64),
    ("count", DataType::Int64),
    ("null_percentage", DataType::Float64),
];

impl Executor<'_> {
    pub(super) fn summarize(&self, query: Query) -> Result<RecordBatch> {
        let input = self.typed_plan(query)?;
        let schema = input.schema().clone();
        let columns = schema
            .iter()
            .map(|column| statistics(column.into(), column.1));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let values = self.aggregate(input, columns.concat())?;
        let fields = || schema.fields().iter();
        let mut result = vec![
            ("column_name", texts(fields().map(|it| Some(it.name())))),
            (
                "data_type",
                texts(fields().map(|it| Some(type_name(it.data_type())))),
            ),
        ];
        for (index, (name, data_type)) in STATISTICS.into_iter().enumerate() {
            let cells = values.iter().skip(index).step_by(STATISTICS.len());
            let cells = cells.map(|cell| Ok(cast_array(cell, &data_type)?));
            let cells = [Ok(new_empty_array(&data_type))].into_iter().chain(cells);
            let cells: Vec<ArrayRef> = cells.collect::<Result<_>>()?;
            result.push((name, concat(&Vec::from_iter(cells.iter().map(|it| &**it)))?));
        }
        let result = result
            .into_iter()
            .map(|(name, values)| (name, values, true));
        Ok(RecordBatch::try_from_iter_with_nullable(result)?)
    }

    /// The value of each of `outputs`, which are expressions over aggregates of `input`.
    fn aggregate(&self, input: LogicalPlan, outputs: Vec<Expr>) -> Result<Vec<ArrayRef>> {
        let aggregates = find_aggregate_exprs(&outputs);
        let named = (outputs.into_iter().enumerate()).map(|(at, it)| it.alias(at.to_string()));
        let plan = LogicalPlanBuilder::new(input).aggregate(Vec::<Expr>::new(), aggregates)?;
        let rows = self.context.execute(&plan.project(named)?.build()?)?;
        let row = concat_batches(&rows.schema(), &rows.into_batches()?)?;
        Ok(row.columns().to_vec())
    }
}

/// An expression for each of [`STATISTICS`]. It is NULL where the column's type has no such value.
fn statistics(column: Expr, field: &Field) -> Result<[Expr; STATISTICS.len()]> {
    let (data_type, float) = (field.data_type(), |expr| cast(expr, DataType::Float64));
    let only_if = |applies: bool, expr| {
        if applies {
            expr
        } else {
            lit(ScalarValue::Null)
        }
    };
    let is_scalar = !data_type.is_nested() && !data_type.is_null();
    // DataFusion cannot count distinct floats.
    let hashable = match data_type.is_floating() {
        true => cast(column.clone(), DataType::Utf8View),
        false => column.clone(),
    };
    let mut number = float(column.clone());
    if data_type.is_floating() {
        number = when(abs(number.clone()).lt(lit(f64::INFINITY)), number).end()?;
    }
    let of_numbers = |aggregate| only_if(data_type.is_numeric(), aggregate);
    let quantile =
        |share: f64| approx_percentile_cont_udaf().call(vec![number.clone(), lit(share)]);
    let (rows, values) = (count(lit(1)), count(column.clone()));
    let (nulls, distinct) = (
        rows.clone() - values.clone(),
        cast(approx_distinct(hashable), DataType::Int64),
    );
    let null_percentage = lit(100.0) * float(nulls) / float(rows.clone());
    Ok([
        only_if(is_scalar, min(column.clone())),
        only_if(is_scalar, max(column)),
        only_if(is_scalar, least(vec![distinct, values])),
        of_numbers(avg(number.clone())),
        of_numbers(stddev(number.clone())),
        of_numbers(quantile(0.25)),
        of_numbers(quantile(0.5)),
        of_numbers(quantile(0.75)),
        rows.clone(),
        when(rows.gt(lit(0)), null_percentage).end()?,
    ])
}
