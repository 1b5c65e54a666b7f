//! Matches the arguments of our functions, given by position or by name, to their parameters.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use sqlparser::ast::{self, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Spanned, Value};
use tidegraph_core::{Options, suggestion};

use tidegraph_io::id_texts;

use super::Binder;
use super::walk::{Node, walk};
use crate::functions::{self, TableFunction, option_text};
use crate::parse::literal_text;
use crate::tables::Source;
use crate::time::check_not_a_date;
use crate::{Error, Result};

/// Each argument with the name of its parameter.
fn named(
    function: &str,
    positional: &[&str],
    args: Vec<FunctionArg>,
) -> Result<Vec<(String, Expr)>> {
    let name = |(index, arg): (usize, FunctionArg)| {
        let at = arg.span().start;
        match (arg, positional.get(index)) {
            (
                FunctionArg::Named {
                    name,
                    arg: FunctionArgExpr::Expr(value),
                    ..
                },
                _,
            ) => Ok((name.value.to_lowercase(), value)),
            (FunctionArg::Unnamed(FunctionArgExpr::Expr(value)), Some(name)) => {
                Ok((name.to_string(), value))
            }
            _ => {
                let form = format!("{function}({}), or name => value", positional.join(", "));
                Err(Error::invalid(format!("unexpected argument; write {form}")).at(at))
            }
        }
    };
    args.into_iter().enumerate().map(name).collect()
}

/// `name = value` as `name => value`, so that an option is written alike in `WITH` and in a call.
fn with_arrow(arg: &FunctionArg) -> FunctionArg {
    if let FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::BinaryOp {
        left,
        op: ast::BinaryOperator::Eq,
        right,
    })) = arg
        && let Expr::Identifier(name) = left.as_ref()
    {
        return FunctionArg::Named {
            name: name.clone(),
            arg: FunctionArgExpr::Expr(*right.clone()),
            operator: ast::FunctionArgOperator::RightArrow,
        };
    }
    arg.clone()
}

impl Binder {
    /// Binds a table function to its arguments, which must be constants.
    pub(super) fn call(
        &self,
        called: &TableFunction,
        args: &[FunctionArg],
    ) -> Result<Arc<dyn Source>> {
        let (function, mut pairs, mut numbers) = (called.name, Vec::new(), Vec::new());
        for (name, mut value) in named(
            function,
            called.positional,
            args.iter().map(with_arrow).collect(),
        )? {
            check_constant(&mut value, || {
                let twin = functions::scalars_named(&format!("{function}_list")).pop();
                let twin =
                    twin.map(|twin| format!("; for many rows, use unnest({}(...))", twin.name));
                let twin = twin.unwrap_or_default();
                format!("{function}() takes constants, with text in single quotes{twin}")
            })?;
            let literal = literal_text(&value);
            let is_plain = literal.is_some() || matches!(value, Expr::TypedString(_));
            let text = match literal {
                _ if is_plain && matches!(name.as_str(), "at" | "since" | "until") => {
                    let number = literal.and_then(|text| text.parse::<i64>().ok());
                    numbers.extend(number.map(ScalarValue::from));
                    Some(self.time(&value)?.to_string())
                }
                _ if matches!(name.as_str(), "node" | "from" | "to") => {
                    let ids = id_texts(&self.constants(vec![value])?[0].to_array()?)?;
                    ids.iter().next().flatten().map(str::to_owned)
                }
                Some(text) => Some(text),
                None => option_text(&self.constants(vec![value])?[0])?,
            };
            pairs.extend(text.map(|text| (name, text)));
        }
        let source = (called.bind)(&self.context, Options::new(pairs)?)?;
        // Only now has the function's graph been read.
        for number in &numbers {
            check_not_a_date(number, || self.context.time_span())?;
        }
        Ok(source)
    }
}

/// Fails with `message` if `value` refers to a column or holds a subquery.
pub fn check_constant(value: &mut Expr, message: impl Fn() -> String) -> Result<()> {
    walk(value, &mut |node| match node {
        Node::Expr(
            expr @ (Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Subquery(_)),
        ) => Err(Error::invalid(message()).at(expr.span().start)),
        _ => Ok(()),
    })
}

/// Gives a call of one of our scalar functions all its arguments, in order, with NULL for those left
/// out. DataFusion cannot skip an optional argument.
pub fn make_positional(call: &mut ast::Function) -> Result<()> {
    let function = functions::called_by(call);
    let (Some(function), FunctionArguments::List(list)) = (function, &mut call.args) else {
        return Ok(());
    };
    let (parameters, at) = (function.parameters, call.name.span().start);
    let fail = |why: String| Error::invalid(format!("{}(): {why}", function.name)).at(at);
    let mut values = vec![None; parameters.len()];
    for (name, value) in named(function.name, parameters, std::mem::take(&mut list.args))? {
        let index = parameters.iter().position(|parameter| *parameter == name);
        let unknown = || {
            fail(format!(
                "unknown argument {name}{}",
                suggestion(&name, parameters)
            ))
        };
        if values[index.ok_or_else(unknown)?].replace(value).is_some() {
            return Err(fail(format!("{name} is given twice")));
        }
    }
    if let Some(missing) = values[..function.required].iter().position(Option::is_none) {
        let all = parameters.join(", ");
        return Err(fail(format!(
            "{} is missing from ({all})",
            parameters[missing]
        )));
    }
    let values = values
        .into_iter()
        .map(|value| value.unwrap_or(Expr::value(Value::Null)));
    list.args = values
        .map(|value| FunctionArg::Unnamed(FunctionArgExpr::Expr(value)))
        .collect();
    Ok(())
}
