//! Names an unnamed result column by its SQL text, where DataFusion's own name is unsuitable.
//!
//! It would call every subquery `(<subquery>)` and refuse two of them, and would show the
//! arguments that were filled in for our functions. It would also refuse `SELECT 1, 1`, which is
//! what two equal parameters make.

use std::collections::HashMap;

use sqlparser::ast::{Expr, Ident, Select, SelectFlavor, SelectItem};

use super::walk::{Node, walk};
use crate::Result;
use crate::functions;

pub fn add(select: &mut Select) -> Result<()> {
    if select.flavor == SelectFlavor::FromFirstNoSelect {
        // A query that starts with FROM and has no SELECT would get no column at all.
        select.projection = vec![SelectItem::Wildcard(Default::default())];
    }
    let (mut seen, is_alone) = (HashMap::new(), select.projection.len() == 1);
    for item in &mut select.projection {
        let SelectItem::UnnamedExpr(expr) = item else {
            continue;
        };
        let mut needs_heading = false;
        walk(expr, &mut |node| {
            needs_heading |= match node {
                Node::Select(_) | Node::Query(_) => true,
                Node::Expr(Expr::Function(call)) => functions::called_by(call).is_some(),
                Node::Expr(_) => false,
            };
            Ok(())
        })?;
        if is_alone && !needs_heading {
            continue;
        }
        let text = expr.to_string();
        let count = seen.entry(text.clone()).or_insert(0);
        *count += 1;
        let heading = match *count {
            1 if !needs_heading => continue,
            1 => text,
            count => format!("{text}_{count}"),
        };
        let (alias, expr) = (Ident::with_quote('"', heading), expr.clone());
        *item = SelectItem::ExprWithAlias { expr, alias };
    }
    Ok(())
}
