//! Makes sums exact, makes intervals group, sort and aggregate by their total length, and counts
//! distinct nested values in little memory.
//!
//! An aggregate's argument is converted to a type for which DataFusion is right, and a projection
//! above converts the result back. Names and types of the results stay as they were.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray};
use arrow::datatypes::{DataType, Decimal128Type, FieldRef, Int64Type};
use arrow::error::ArrowError;
use arrow::row::{RowConverter, SortField};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue, internal_err, not_impl_err};
use datafusion::error::Result;
use datafusion::functions::math::expr_fn::round;
use datafusion::functions_aggregate::expr_fn::min;
use datafusion::logical_expr::expr::WindowFunctionDefinition;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;
use datafusion::logical_expr::{
    Accumulator, Aggregate, AggregateUDF, AggregateUDFImpl, Distinct, Expr, ExprSchemable,
    LogicalPlan, Projection, Signature, SortExpr, Volatility, Window, cast, ident, lit,
};
use tidegraph_storage::TIMESTAMP;

use crate::kernel::{Kernel, KernelResult};
use crate::time::lengths::{
    DURATION, decode, durations, encode, is_interval, is_length, strict_cast, to_duration,
};

/// The aggregates that are computed on an interval's or a duration's microseconds.
const AVERAGES: [&str; 7] = [
    "avg",
    "median",
    "percentile_cont",
    "approx_median",
    "approx_percentile_cont",
    "stddev",
    "stddev_pop",
];

/// Ten billion decimals of this many digits have a sum that fits 128 bits.
const MAX_SUMMABLE_DIGITS: u8 = 28;

/// How an aggregate's result is converted back.
#[derive(Clone, Copy)]
enum Encoding {
    /// An integer or a duration in 128 bits, where no sum overflows.
    Wide,
    /// A decimal of many digits, in 256 bits.
    Decimal,
    Microseconds,
    Interval,
}

pub fn rewrite(mut node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    match &mut node {
        LogicalPlan::Aggregate(_) => return rewrite_aggregate(node),
        LogicalPlan::Window(window) => return rewrite_window(window.clone()),
        LogicalPlan::Sort(sort) => sort_by_length(&mut sort.expr, sort.input.schema()),
        LogicalPlan::Distinct(Distinct::On(on)) => {
            let schema = on.input.schema();
            on.on_expr.iter_mut().for_each(|key| by_length(key, schema));
            sort_by_length(on.sort_expr.as_deref_mut().unwrap_or_default(), schema);
        }
        LogicalPlan::Distinct(Distinct::All(input))
            if input
                .schema()
                .iter()
                .any(|(_, it)| is_interval(it.data_type())) =>
        {
            let keys = input.schema().iter().map(Expr::from).collect();
            let groups = Aggregate::try_new(input.clone(), keys, Vec::new())?;
            return rewrite_aggregate(LogicalPlan::Aggregate(groups));
        }
        _ => {}
    }
    Ok(Transformed::no(node))
}

fn has_type(expr: &Expr, schema: &DFSchema, test: fn(&DataType) -> bool) -> bool {
    expr.get_type(schema).is_ok_and(|it| test(&it))
}

fn by_length(key: &mut Expr, schema: &DFSchema) {
    if has_type(key, schema, is_interval) {
        *key = to_duration(std::mem::take(key).unalias());
    }
}

fn sort_by_length(keys: &mut [SortExpr], schema: &DFSchema) {
    keys.iter_mut()
        .for_each(|key| by_length(&mut key.expr, schema));
}

fn rewrite_aggregate(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Aggregate(mut groups) = node else {
        return internal_err!("the node is no aggregate");
    };
    let input = groups.input.schema();
    let mut outputs = Vec::from_iter(groups.schema.iter().map(Expr::from));
    let first_call = outputs.len() - groups.aggr_expr.len();
    let mut changed = convert_calls(
        &mut groups.aggr_expr,
        input,
        &mut outputs[first_call..],
        &groups.schema,
    )?;
    for (index, key) in groups.group_expr.iter_mut().enumerate() {
        if let Expr::GroupingSet(sets) = key {
            if (sets.distinct_expr().iter()).any(|key| has_type(key, input, is_interval)) {
                return not_impl_err!(
                    "an interval cannot be a key of ROLLUP, CUBE or GROUPING SETS; use extract(epoch FROM ...)"
                );
            }
            break;
        }
        if has_type(key, input, is_interval) {
            // Intervals of equal length, such as 1 day and 24 hours, form one group, shown as one
            // of them.
            let (interval, name) = (std::mem::take(key).unalias(), format!("(key {index})"));
            groups
                .aggr_expr
                .push(min(encode(interval.clone())).alias(&name));
            *key = to_duration(interval).alias(format!("(length {index})"));
            let (table, field) = groups.schema.qualified_field(index);
            outputs[index] = decode(ident(name)).alias_qualified(table.cloned(), field.name());
            changed = true;
        }
    }
    if !changed {
        return Ok(Transformed::no(LogicalPlan::Aggregate(groups)));
    }
    // Only the aggregate itself reads this column, to compute grouping().
    outputs.retain(|it| {
        it.try_as_col()
            .is_none_or(|it| it.name() != Aggregate::INTERNAL_GROUPING_ID)
    });
    let groups = Aggregate::try_new(groups.input, groups.group_expr, groups.aggr_expr)?;
    projected(outputs, LogicalPlan::Aggregate(groups))
}

fn rewrite_window(mut window: Window) -> Result<Transformed<LogicalPlan>> {
    let input = window.input.schema();
    let mut outputs = Vec::from_iter(window.schema.iter().map(Expr::from));
    let calls = &mut outputs[input.fields().len()..];
    if !convert_calls(&mut window.window_expr, input, calls, &window.schema)? {
        return Ok(Transformed::no(LogicalPlan::Window(window)));
    }
    let window = Window::try_new(window.window_expr, window.input)?;
    projected(outputs, LogicalPlan::Window(window))
}

fn projected(outputs: Vec<Expr>, input: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let projection = Projection::try_new(outputs, Arc::new(input))?;
    Ok(Transformed::yes(LogicalPlan::Projection(projection)))
}

/// Converts the arguments of `calls`, and makes `outputs` convert their results back. Says whether
/// any result needs that.
fn convert_calls(
    calls: &mut [Expr],
    input: &DFSchema,
    outputs: &mut [Expr],
    schema: &DFSchema,
) -> Result<bool> {
    let mut changed = false;
    for (call, output) in calls.iter_mut().zip(outputs) {
        let (name, mut encoding) = (NamePreserver::new_for_projection().save(call), None);
        let converted = std::mem::take(call).transform_up(|mut part| {
            encoding = convert_call(&mut part, input)?.or(encoding);
            Ok(Transformed::yes(part))
        })?;
        *call = name.restore(converted.data);
        let Some(encoding) = encoding else { continue };
        let (table, field) = output.to_field(schema)?;
        let result = std::mem::take(output);
        let result = match encoding {
            Encoding::Decimal => result,
            Encoding::Wide if field.data_type().is_unsigned_integer() => result,
            Encoding::Wide => Kernel::Unary("narrow", narrow).call([result]),
            Encoding::Microseconds => cast(
                round(vec![cast(result, DataType::Float64)]),
                DataType::Int64,
            ),
            Encoding::Interval => decode(result),
        };
        *output = cast(result, field.data_type().clone()).alias_qualified(table, field.name());
        changed = true;
    }
    Ok(changed)
}

fn convert_call(expr: &mut Expr, schema: &DFSchema) -> Result<Option<Encoding>> {
    let (function, args, is_distinct) = match expr {
        Expr::AggregateFunction(call) => {
            sort_by_length(&mut call.params.order_by, schema);
            (&mut call.func, &mut call.params.args, call.params.distinct)
        }
        Expr::WindowFunction(call) => {
            let params = &mut call.params;
            params
                .partition_by
                .iter_mut()
                .for_each(|key| by_length(key, schema));
            for SortExpr { expr: key, .. } in &mut params.order_by {
                // As a timestamp counted from 1970, the key accepts an interval as the offset of a
                // RANGE frame.
                if has_type(key, schema, is_length) {
                    let epoch = lit(ScalarValue::new_zero(&TIMESTAMP)?);
                    *key = epoch + to_duration(std::mem::take(key));
                }
            }
            match &mut call.fun {
                // DataFusion sums distinct values over a moving frame in 64 bits only.
                WindowFunctionDefinition::AggregateUDF(function)
                    if function.name() == "sum" && params.distinct =>
                {
                    return Ok(None);
                }
                WindowFunctionDefinition::AggregateUDF(function) => {
                    (function, &mut params.args, params.distinct)
                }
                WindowFunctionDefinition::WindowUDF(function) => {
                    if let ("lag" | "lead", [value, _, default]) =
                        (function.name(), &mut params.args[..])
                        && has_type(value, schema, |it| *it == DURATION)
                    {
                        by_length(default, schema);
                    }
                    return Ok(None);
                }
            }
        }
        _ => return Ok(None),
    };
    if let Some(IntervalAggregate { inner, .. }) = function.inner().downcast_ref() {
        *function = inner.clone();
    }
    let Some((arg, Ok(data_type))) = args.first_mut().map(|arg| {
        let data_type = arg.get_type(schema);
        (arg, data_type)
    }) else {
        return Ok(None);
    };
    let widen = |value| Kernel::Cast("widen", widen).call([value]);
    let as_bytes = |value| Kernel::Cast("row_bytes", row_bytes).call([value]);
    let micros = |length| cast(to_duration(length), DataType::Int64);
    let (digits, scale) = match data_type {
        DataType::Decimal128(digits, scale) => (digits, scale),
        _ => (0, 0),
    };
    let widen_decimal = |value| cast(value, DataType::Decimal256(digits, scale));
    let (convert, encoding): (&dyn Fn(Expr) -> Expr, _) = match function.name() {
        "sum" | "min" | "max" if is_interval(&data_type) => (&encode, Some(Encoding::Interval)),
        "sum" if data_type.is_integer() => (&widen, Some(Encoding::Wide)),
        "sum" if digits > MAX_SUMMABLE_DIGITS => (&widen_decimal, Some(Encoding::Decimal)),
        "sum" | "avg" if is_length(&data_type) => (&widen, Some(Encoding::Wide)),
        name if AVERAGES.contains(&name) && is_length(&data_type) => {
            (&micros, Some(Encoding::Microseconds))
        }
        "count" if is_distinct && is_interval(&data_type) => (&to_duration, None),
        // DataFusion keeps a whole batch in memory for each distinct struct or list.
        "count" if is_distinct && data_type.is_nested() => (&as_bytes, None),
        _ => return Ok(None),
    };
    *arg = convert(std::mem::take(arg));
    Ok(encoding)
}

/// Each value in Arrow's row format, where equal values have equal bytes.
fn row_bytes(values: &ArrayRef) -> KernelResult {
    let converter = RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
    let rows = converter.convert_columns(std::slice::from_ref(values))?;
    let (offsets, bytes, _) = rows.try_into_binary()?.into_parts();
    let bytes = BinaryArray::try_new(offsets, bytes, values.logical_nulls())?;
    Ok(Arc::new(bytes))
}

const WIDE: DataType = DataType::Decimal128(38, 0);

/// An integer as it is, a duration in its own unit and an interval in microseconds.
fn widen(values: &ArrayRef) -> KernelResult {
    let integers = match values.data_type() {
        DataType::UInt64 => return strict_cast(values, &WIDE),
        DataType::Interval(_) => {
            strict_cast(&(Arc::new(durations(values)?) as _), &DataType::Int64)?
        }
        _ => strict_cast(values, &DataType::Int64)?,
    };
    let wide = (integers.as_primitive::<Int64Type>()).unary::<_, Decimal128Type>(i128::from);
    Ok(Arc::new(wide.with_data_type(WIDE)))
}

/// The whole part of a sum or a mean of widened values.
fn narrow(values: &ArrayRef) -> KernelResult {
    let Some(wide) = values.as_primitive_opt::<Decimal128Type>() else {
        return strict_cast(values, &DataType::Int64);
    };
    let unit = 10_i128.pow(wide.scale().unsigned_abs().into());
    let narrow = wide.try_unary::<_, Int64Type, _>(|value| {
        let whole = if unit == 1 { value } else { value / unit };
        i64::try_from(whole).map_err(|_| {
            let message = format!("the sum {whole} does not fit 64 bits; sum it as DOUBLE or DECIMAL(38, 0), or a length of time as extract(epoch FROM ...)");
            ArrowError::ArithmeticOverflow(message)
        })
    })?;
    Ok(Arc::new(narrow))
}

/// Wraps `function` so that the planner accepts an interval or a duration as its argument.
pub fn accepting_intervals(function: Arc<AggregateUDF>) -> Arc<AggregateUDF> {
    if !AVERAGES.contains(&function.name()) {
        return function;
    }
    Arc::new(AggregateUDF::new_from_impl(IntervalAggregate {
        inner: function,
        signature: Signature::variadic_any(Volatility::Immutable),
    }))
}

/// Used only for type checking. [`rewrite`] replaces it with the wrapped function.
#[derive(Debug, PartialEq, Eq, Hash)]
struct IntervalAggregate {
    inner: Arc<AggregateUDF>,
    signature: Signature,
}

impl AggregateUDFImpl for IntervalAggregate {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn supports_within_group_clause(&self) -> bool {
        self.inner.supports_within_group_clause()
    }

    fn return_field(&self, args: &[FieldRef]) -> Result<FieldRef> {
        let data_type = match args.first().map(|first| first.data_type()) {
            Some(duration @ DataType::Duration(_)) if self.name() == "avg" => duration.clone(),
            Some(length) if is_length(length) => DURATION,
            _ => {
                return self
                    .inner
                    .return_field(&fields_with_udf(args, &*self.inner)?);
            }
        };
        Ok(Arc::new(arrow::datatypes::Field::new(
            self.name(),
            data_type,
            true,
        )))
    }

    fn return_type(&self, _types: &[DataType]) -> Result<DataType> {
        internal_err!("the type is that of the return field")
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.inner.accumulator(args)
    }
}
