//! Heads an unnamed result column with its SQL text, where DataFusion's own heading would not do.
//!
//! It would call every subquery `(<subquery>)` and refuse two of them, and would show the
//! arguments that were filled in for our functions.

use std::convert::Infallible;
use std::ops::ControlFlow;

use sqlparser::ast::{
    Expr, Ident, Query, Select, SelectItem, VisitMut, VisitorMut, visit_expressions,
};

use super::ScalarFunction;

pub fn add(query: &mut Query) {
    let ControlFlow::Continue(()) = query.visit(&mut Headings);
}

struct Headings;

impl VisitorMut for Headings {
    type Break = Infallible;

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Infallible> {
        for item in &mut select.projection {
            if let SelectItem::UnnamedExpr(expr) = item
                && visit_expressions(expr, find_awkward).is_break()
            {
                let (alias, expr) = (Ident::with_quote('"', expr.to_string()), expr.clone());
                *item = SelectItem::ExprWithAlias { expr, alias };
            }
        }
        ControlFlow::Continue(())
    }
}

fn find_awkward(expr: &Expr) -> ControlFlow<()> {
    match expr {
        Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. } => ControlFlow::Break(()),
        Expr::Function(call) if ScalarFunction::called_by(call).is_some() => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    }
}
