//! `date_trunc` for any year. DataFusion's finds weeks, months and years only from 1677 to 2262.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::kernels::numeric;
use arrow::datatypes::{DataType, DurationMicrosecondType, FieldRef, TimestampMicrosecondType};
use datafusion::error::Result;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::preimage::PreimageResult;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::sort_properties::{ExprProperties, SortProperties};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};
use tidegraph_core::Span;

/// The calendar, with its weekdays, repeats every 400 years.
const CYCLE: i64 = 146_097 * Span::DAY.0;

pub fn for_any_year(call: &ScalarFunction) -> Option<Expr> {
    let is_ours = call.func.inner().is::<DateTrunc>();
    let function = || ScalarUDF::new_from_impl(DateTrunc(call.func.clone()));
    (!is_ours).then(|| function().call(call.args.clone()))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct DateTrunc(Arc<ScalarUDF>);

impl ScalarUDFImpl for DateTrunc {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        self.0.return_field_from_args(args)
    }

    fn output_ordering(&self, inputs: &[ExprProperties]) -> Result<SortProperties> {
        self.0.output_ordering(inputs)
    }

    fn preimage(&self, args: &[Expr], of: &Expr, info: &SimplifyContext) -> Result<PreimageResult> {
        self.0.preimage(args, of, info)
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let error = match self.0.invoke_with_args(call.clone()) {
            Ok(truncated) => return Ok(truncated),
            Err(error) => error,
        };
        let times: ArrayRef = call.args[1].to_array(call.number_rows)?;
        let Some(micros) = times.as_primitive_opt::<TimestampMicrosecondType>() else {
            return Err(error);
        };
        // Whole cycles move each time to within 200 years of 1970, and back afterwards.
        let shift = micros.unary::<_, DurationMicrosecondType>(|micros| {
            micros
                .saturating_add(CYCLE / 2)
                .div_euclid(CYCLE)
                .saturating_mul(CYCLE)
        });
        call.args[1] = numeric::sub(&times, &shift)?.into();
        let truncated = self.0.invoke_with_args(call)?.into_array(times.len())?;
        Ok(numeric::add(&truncated, &shift)?.into())
    }
}
