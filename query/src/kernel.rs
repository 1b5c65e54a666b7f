//! Arrow kernels as DataFusion functions, for the expressions that our rewrites insert.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, Datum, Scalar, new_empty_array};
use arrow::datatypes::{DataType, Field, FieldRef};
use arrow::error::ArrowError;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};

pub type KernelResult = std::result::Result<ArrayRef, ArrowError>;

/// A function that gives NULL exactly where an argument is NULL.
#[derive(Debug, Clone, Copy)]
pub enum Kernel {
    /// A function, with its name.
    Unary(&'static str, fn(&ArrayRef) -> KernelResult),
    /// Likewise, but as a cast does, it keeps the column name of its argument.
    Cast(&'static str, fn(&ArrayRef) -> KernelResult),
    /// An operator, with its symbol.
    Binary(&'static str, fn(&dyn Datum, &dyn Datum) -> KernelResult),
}

impl Kernel {
    pub fn call(self, args: impl Into<Vec<Expr>>) -> Expr {
        let signature = Signature::variadic_any(Volatility::Immutable);
        let function = KernelFunction {
            kernel: self,
            signature,
        };
        ScalarUDF::new_from_impl(function).call(args.into())
    }

    fn evaluate(self, args: &[ColumnarValue]) -> Result<ArrayRef> {
        let datum = |arg: &ColumnarValue| -> Result<Box<dyn Datum>> {
            Ok(match arg {
                ColumnarValue::Array(array) => Box::new(array.clone()),
                ColumnarValue::Scalar(value) => Box::new(Scalar::new(value.to_array()?)),
            })
        };
        Ok(match self {
            Self::Unary(_, kernel) | Self::Cast(_, kernel) => kernel(&args[0].to_array(1)?)?,
            Self::Binary(_, kernel) => kernel(&*datum(&args[0])?, &*datum(&args[1])?)?,
        })
    }
}

#[derive(Debug)]
struct KernelFunction {
    kernel: Kernel,
    signature: Signature,
}

impl ScalarUDFImpl for KernelFunction {
    fn name(&self) -> &str {
        let (Kernel::Unary(name, _) | Kernel::Cast(name, _) | Kernel::Binary(name, _)) =
            self.kernel;
        name
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        let names = Vec::from_iter(args.iter().map(|arg| arg.schema_name().to_string()));
        Ok(match self.kernel {
            Kernel::Unary(name, _) => format!("{name}({})", names[0]),
            _ => names.join(&format!(" {} ", self.name())),
        })
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        // The optimizer may put an untyped NULL in the place of one operand.
        let typed = types.iter().find(|it| !it.is_null());
        let empty = |it: &DataType| new_empty_array(typed.filter(|_| it.is_null()).unwrap_or(it));
        let args = Vec::from_iter(types.iter().map(|it| empty(it).into()));
        Ok(self.kernel.evaluate(&args)?.data_type().clone())
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let types = Vec::from_iter(args.arg_fields.iter().map(|it| it.data_type().clone()));
        let is_nullable = args.arg_fields.iter().any(|it| it.is_nullable());
        let field = Field::new(self.name(), self.return_type(&types)?, is_nullable);
        Ok(Arc::new(field))
    }

    fn is_strict(&self) -> bool {
        true
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if call.args.iter().any(|arg| arg.data_type().is_null()) {
            return Ok(ScalarValue::try_new_null(call.return_type())?.into());
        }
        let values = self.kernel.evaluate(&call.args)?;
        let is_scalar = |arg: &ColumnarValue| matches!(arg, ColumnarValue::Scalar(_));
        Ok(match call.args.iter().all(is_scalar) {
            true => ScalarValue::try_from_array(&values, 0)?.into(),
            false => values.into(),
        })
    }
}

impl PartialEq for KernelFunction {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for KernelFunction {}

impl Hash for KernelFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

/// Scatters `values`, which are for the rows that are `present`, over all rows, with NULL between.
pub fn scatter(values: ArrayRef, present: &[bool]) -> crate::Result<ArrayRef> {
    if values.len() == present.len() {
        return Ok(values);
    }
    let mut indices = 0..;
    let indices = present
        .iter()
        .map(|present| present.then(|| indices.next()).flatten());
    Ok(arrow::compute::take(
        &values,
        &arrow::array::UInt32Array::from_iter(indices),
        None,
    )?)
}
