//! Heads an unnamed result column with its SQL text, where DataFusion's own heading would not do.
//!
//! It would call every subquery `(<subquery>)` and refuse two of them, and would show the
//! arguments that were filled in for our functions.

use sqlparser::ast::{Expr, Ident, Select, SelectFlavor, SelectItem};

use super::ScalarFunction;
use super::walk::{Node, walk};
use crate::Result;

pub fn add(select: &mut Select) -> Result<()> {
    if select.flavor == SelectFlavor::FromFirstNoSelect {
        // A query that starts with FROM and has no SELECT would get no column at all.
        select.projection = vec![SelectItem::Wildcard(Default::default())];
    }
    for item in &mut select.projection {
        let SelectItem::UnnamedExpr(expr) = item else {
            continue;
        };
        let mut needs_heading = false;
        walk(expr, &mut |node| {
            needs_heading |= match node {
                Node::Select(_) | Node::Values(_) => true,
                Node::Expr(Expr::Function(call)) => ScalarFunction::called_by(call).is_some(),
                Node::Expr(_) => false,
            };
            Ok(())
        })?;
        if needs_heading {
            let (alias, expr) = (Ident::with_quote('"', expr.to_string()), expr.clone());
            *item = SelectItem::ExprWithAlias { expr, alias };
        }
    }
    Ok(())
}
