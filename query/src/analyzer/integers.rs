//! Integer arithmetic that fails where DataFusion's wraps around.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Datum, Scalar, make_array};
use arrow::compute::kernels::numeric;
use arrow::datatypes::{DataType, Field, FieldRef, Int64Type};
use arrow::error::ArrowError;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, ScalarValue, internal_err};
use datafusion::error::Result;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, ReturnFieldArgs, ScalarFunctionArgs,
    ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::physical_expr_common::datum::apply;

use crate::kernel::{Kernel, KernelResult};
use crate::time::lengths::strict_cast;

/// Rewrites the top of `expr`, whose operands have been rewritten and have one type.
pub fn checked(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    use Operator::{BitwiseShiftLeft, Divide, Minus, Modulo, Multiply, Plus};
    let is_integer = |operand: &Expr| operand.get_type(schema).is_ok_and(|it| it.is_integer());
    let BinaryExpr { left, op, right } = match expr {
        Expr::Negative(operand) if is_integer(&operand) => {
            let negate = Kernel::Unary("negate", |values| numeric::neg(values));
            return Ok(Transformed::yes(negate.call([*operand])));
        }
        Expr::BinaryExpr(binary) => binary,
        other => return Ok(Transformed::no(other)),
    };
    let wraps = matches!(op, Plus | Minus | Multiply | BitwiseShiftLeft);
    let (mut operators, mut operands) = match *left {
        Expr::ScalarFunction(ScalarFunction { func, args })
            if (wraps || matches!(op, Divide | Modulo))
                && func.inner().is::<Arithmetic>()
                && is_integer(&right) =>
        {
            let earlier = func.inner().downcast_ref::<Arithmetic>();
            (
                earlier.map(|it| it.operators.clone()).unwrap_or_default(),
                args,
            )
        }
        left if wraps && is_integer(&right) && is_integer(&left) => (Vec::new(), vec![left]),
        left => {
            let unchanged = BinaryExpr::new(Box::new(left), op, right);
            return Ok(Transformed::no(Expr::BinaryExpr(unchanged)));
        }
    };
    operators.push(op);
    operands.push(*right);
    let signature = Signature::variadic_any(Volatility::Immutable);
    let function = ScalarUDF::new_from_impl(Arithmetic {
        operators,
        signature,
    });
    Ok(Transformed::yes(function.call(operands)))
}

/// Applies its operators from left to right. A long sum is one call, because DataFusion takes
/// cubic time to plan nested ones.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Arithmetic {
    operators: Vec<Operator>,
    signature: Signature,
}

impl ScalarUDFImpl for Arithmetic {
    fn name(&self) -> &str {
        "checked_arithmetic"
    }

    fn schema_name(&self, operands: &[Expr]) -> Result<String> {
        let steps = self.operators.iter().zip(&operands[1..]);
        let steps =
            steps.map(|(operator, operand)| format!(" {operator} {}", operand.schema_name()));
        Ok(format!(
            "({}{})",
            operands[0].schema_name(),
            String::from_iter(steps)
        ))
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _types: &[DataType]) -> Result<DataType> {
        internal_err!("the type is that of the return field")
    }

    /// The optimizer may put an untyped NULL in the place of an operand.
    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let mut types = args.arg_fields.iter().map(|it| it.data_type());
        let data_type = types.find(|it| !it.is_null()).unwrap_or(&DataType::Int64);
        let is_nullable = args.arg_fields.iter().any(|it| it.is_nullable());
        Ok(Arc::new(Field::new(
            self.name(),
            data_type.clone(),
            is_nullable,
        )))
    }

    fn is_strict(&self) -> bool {
        true
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if call.args.iter().any(|arg| arg.data_type().is_null()) {
            return Ok(ScalarValue::try_new_null(call.return_type())?.into());
        }
        let mut steps = self.operators.iter().zip(&call.args[1..]);
        steps.try_fold(call.args[0].clone(), |result, (operator, operand)| {
            let kernel = match operator {
                Operator::Plus => numeric::add,
                Operator::Minus => numeric::sub,
                Operator::Multiply => numeric::mul,
                Operator::Divide => numeric::div,
                Operator::Modulo => numeric::rem,
                _ => shift_left,
            };
            apply(&result, operand, kernel)
        })
    }
}

/// Multiplies by a power of two.
fn shift_left(values: &dyn Datum, bits: &dyn Datum) -> KernelResult {
    let (bits, is_scalar) = bits.get();
    let wide = strict_cast(&make_array(bits.to_data()), &DataType::Int64)?;
    let power = |bits: i64| {
        let power = u32::try_from(bits)
            .ok()
            .and_then(|it| 2_i64.checked_pow(it));
        power.ok_or_else(|| ArrowError::ArithmeticOverflow(format!("a shift by {bits} bits")))
    };
    let powers = wide.as_primitive::<Int64Type>();
    let powers: ArrayRef = Arc::new(powers.try_unary::<_, Int64Type, _>(power)?);
    let powers = strict_cast(&powers, bits.data_type())?;
    match is_scalar {
        true => numeric::mul(values, &Scalar::new(powers)),
        false => numeric::mul(values, &powers),
    }
}
