//! Our scalar functions. Each names a graph or a model, so it is bound to one statement's context.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ListArray, RecordBatch, StringViewArray, StructArray,
    TimestampMicrosecondArray, new_empty_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};
use tidegraph_core::{Options, Timestamp};

use crate::context::StatementContext;
use crate::time::{check_not_a_date, time_of};
use crate::{Error, Result};

/// The parameters that take a value from each row. All others take a constant.
const PER_ROW: [&str; 8] = ["node", "src", "dst", "ts", "at", "since", "until", "text"];

#[derive(Debug)]
pub struct ScalarFunction {
    pub name: &'static str,
    pub parameters: &'static [&'static str],
    /// How many of the first parameters must be given.
    pub required: usize,
    /// Planning calls it with no rows, which checks the constants and shows the result's type.
    pub evaluate: fn(&StatementContext, Call) -> Result<ArrayRef>,
}

impl ScalarFunction {
    /// Among functions of one name, the one that takes so many arguments, with or without a side, or
    /// else the first.
    pub fn overload(
        overloads: &[&'static Self],
        arguments: usize,
        has_side: bool,
    ) -> Option<&'static Self> {
        let fitting = (overloads.iter()).find(|it| {
            it.parameters.len() == arguments && it.parameters.contains(&"side") == has_side
        });
        fitting.or(overloads.first()).copied()
    }

    /// `overloads` are the functions of one name, the usual one first.
    pub fn bind(overloads: Vec<&'static Self>, context: &Arc<StatementContext>) -> Arc<ScalarUDF> {
        Arc::new(ScalarUDF::new_from_impl(BoundFunction {
            overloads,
            context: context.clone(),
            signature: Signature::variadic_any(Volatility::Stable),
        }))
    }
}

/// The arguments for a batch of rows.
pub struct Call {
    pub constants: Options,
    columns: Vec<(&'static str, ArrayRef)>,
}

impl Call {
    pub fn column(&self, name: &str) -> &ArrayRef {
        let column = self
            .columns
            .iter()
            .find(|(parameter, _)| *parameter == name);
        &column.expect("the function declares this parameter").1
    }

    pub fn ids(&self, name: &str) -> Result<StringViewArray> {
        Ok(tidegraph_io::id_texts(self.column(name))?)
    }

    pub fn times(&self, name: &str) -> Result<TimestampMicrosecondArray> {
        Ok(tidegraph_io::timestamps(self.column(name))?)
    }

    /// As [`times`](Self::times), or `default` in every row if the argument was left out.
    pub fn times_or(&self, name: &str, default: Timestamp) -> Result<TimestampMicrosecondArray> {
        match self.column(name) {
            absent if absent.data_type().is_null() => Ok(TimestampMicrosecondArray::from_value(
                default.0,
                absent.len(),
            )),
            _ => self.times(name),
        }
    }
}

/// `rows` cut into lists of these lengths. `None` is a NULL list.
pub fn list_of(rows: RecordBatch, lengths: Vec<Option<usize>>) -> Result<ArrayRef> {
    if i32::try_from(rows.num_rows()).is_err() {
        return Err(Error::invalid(
            "the lists are too long; ask for a smaller k",
        ));
    }
    let items: ArrayRef = Arc::new(StructArray::from(rows));
    let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
    let valid = lengths.iter().map(Option::is_some).collect();
    Ok(Arc::new(ListArray::try_new(
        field,
        offsets,
        items,
        Some(valid),
    )?))
}

#[derive(Debug)]
struct BoundFunction {
    overloads: Vec<&'static ScalarFunction>,
    context: Arc<StatementContext>,
    signature: Signature,
}

impl BoundFunction {
    fn evaluate(&self, values: Vec<ColumnarValue>, rows: usize) -> Result<ArrayRef> {
        let (mut constants, mut columns, mut times) = (Vec::new(), Vec::new(), Vec::new());
        let has_side = matches!(values.last(), Some(ColumnarValue::Scalar(last))
            if last.try_as_str().flatten().is_some_and(|text| ["src", "dst"].contains(&text)));
        let function = ScalarFunction::overload(&self.overloads, values.len(), has_side);
        let function = function.expect("one was bound");
        for (&name, value) in function.parameters.iter().zip(values) {
            match value {
                ColumnarValue::Scalar(time)
                    if matches!(name, "ts" | "at" | "since" | "until") && !time.is_null() =>
                {
                    let column = TimestampMicrosecondArray::from_value(time_of(&time)?.0, rows);
                    columns.push((name, Arc::new(column) as ArrayRef));
                    times.push(time);
                }
                value if PER_ROW.contains(&name) => columns.push((name, value.into_array(rows)?)),
                ColumnarValue::Scalar(value) => {
                    constants.extend(option_text(&value)?.map(|text| (name, text)))
                }
                ColumnarValue::Array(_) => {
                    let function = function.name;
                    let message = format!(
                        "{function}(): {name} must be a literal, with text in single quotes"
                    );
                    return Err(Error::invalid(message).about(function));
                }
            }
        }
        let constants = Options::new(constants)?;
        let result = (function.evaluate)(&self.context, Call { constants, columns })?;
        // Only now has the function's graph been read.
        for time in &times {
            check_not_a_date(time, || self.context.time_span())?;
        }
        Ok(result)
    }
}

impl ScalarUDFImpl for BoundFunction {
    fn name(&self) -> &str {
        self.overloads[0].name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _types: &[DataType]) -> PlanResult<DataType> {
        datafusion::common::internal_err!("the type depends on the constant arguments")
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> PlanResult<FieldRef> {
        let value = |(field, literal): (&FieldRef, &Option<&ScalarValue>)| match literal {
            Some(literal) => ColumnarValue::Scalar((*literal).clone()),
            None => ColumnarValue::Array(new_empty_array(field.data_type())),
        };
        let values = args.arg_fields.iter().zip(args.scalar_arguments).map(value);
        let no_rows = self.evaluate(values.collect(), 0)?;
        Ok(Arc::new(Field::new(
            self.name(),
            no_rows.data_type().clone(),
            true,
        )))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> PlanResult<ColumnarValue> {
        self.context.monitor.check().map_err(Error::from)?;
        Ok(ColumnarValue::Array(
            self.evaluate(call.args, call.number_rows)?,
        ))
    }
}

/// All calls in one statement share its context, so the name tells two functions apart.
impl PartialEq for BoundFunction {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for BoundFunction {}

impl Hash for BoundFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

/// A value as an option would spell it. NULL leaves the option at its default.
pub fn option_text(value: &ScalarValue) -> Result<Option<String>> {
    let text = value.cast_to(&arrow::datatypes::DataType::Utf8)?;
    Ok(text.try_as_str().flatten().map(str::to_owned))
}
