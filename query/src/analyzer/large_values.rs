//! Checks the functions that make a value of any size, such as `repeat`, against the memory limit.

use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::functions::string::expr_fn::octet_length;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility, lit,
};

use crate::memory::Memory;

/// A builder that grows by doubling takes up to this many times the size of its result.
const COPIES: usize = 2;
/// What is assumed of one item of a list.
const ITEM_BYTES: i64 = 16;

/// Passes the count of such a call, its second argument, through the check.
pub fn checked(
    mut expr: Expr,
    schema: &DFSchema,
    memory: &Arc<Memory>,
) -> Result<Transformed<Expr>> {
    let Expr::ScalarFunction(call) = &mut expr else {
        return Ok(Transformed::no(expr));
    };
    let (name, [value, count, ..]) = (call.func.name(), &mut call.args[..]) else {
        return Ok(Transformed::no(expr));
    };
    let unit_bytes = match name {
        "repeat" => octet_length(value.clone()),
        "lpad" | "rpad" => lit(1_i64),
        "array_repeat" | "array_resize" => lit(ITEM_BYTES),
        _ => return Ok(Transformed::no(expr)),
    };
    let check = CheckedCount {
        function: format!("{name}()"),
        data_type: count.get_type(schema)?,
        memory: memory.clone(),
        signature: Signature::any(3, Volatility::Stable),
    };
    // With the value among its arguments, the check is constant only where the call is.
    let args = vec![std::mem::take(count), unit_bytes, value.clone()];
    *count = ScalarUDF::new_from_impl(check).call(args);
    Ok(Transformed::yes(expr))
}

/// Gives its first argument, a count, if that many times its second in bytes fit for all rows.
#[derive(Debug)]
struct CheckedCount {
    function: String,
    data_type: DataType,
    memory: Arc<Memory>,
    signature: Signature,
}

impl ScalarUDFImpl for CheckedCount {
    fn name(&self) -> &str {
        "checked_count"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _types: &[DataType]) -> Result<DataType> {
        Ok(self.data_type.clone())
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let numbers = |index: usize| -> Result<Arc<dyn Array>> {
            Ok(cast(
                &call.args[index].to_array(call.number_rows)?,
                &DataType::Int64,
            )?)
        };
        let (counts, units) = (numbers(0)?, numbers(1)?);
        let rows = counts
            .as_primitive::<Int64Type>()
            .iter()
            .zip(units.as_primitive::<Int64Type>());
        let sizes =
            rows.filter_map(|(count, unit)| usize::try_from(count?.saturating_mul(unit?)).ok());
        let bytes = sizes.fold(0, usize::saturating_add);
        self.memory
            .check(&self.function, bytes.saturating_mul(COPIES))?;
        Ok(call.args.swap_remove(0))
    }
}

impl PartialEq for CheckedCount {
    fn eq(&self, other: &Self) -> bool {
        self.function == other.function
    }
}

impl Eq for CheckedCount {}

impl std::hash::Hash for CheckedCount {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.function.hash(state);
    }
}
