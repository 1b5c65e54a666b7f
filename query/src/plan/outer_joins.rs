//! Refuses the shared key of a RIGHT or FULL join, which DataFusion gets wrong.
//!
//! It takes the key of `USING` from the left side, even where that side has no row.

use sqlparser::ast::{
    Expr, GroupByExpr, JoinConstraint, JoinOperator, Select, SelectItem, Spanned, TableFactor,
    TableWithJoins,
};

use super::walk::{Node, walk};
use crate::parse::folded;
use crate::{Error, Result};

pub fn check(select: &mut Select) -> Result<()> {
    let mut keys = Vec::new();
    for relation in &select.from {
        add_keys(relation, &mut keys)?;
    }
    let Some(first) = keys.first() else {
        return Ok(());
    };
    let mut exprs = Vec::from_iter(select.selection.iter_mut().chain(&mut select.having));
    if let GroupByExpr::Expressions(groups, _) = &mut select.group_by {
        exprs.extend(groups);
    }
    for item in &mut select.projection {
        match item {
            SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => {
                exprs.push(expr);
            }
            SelectItem::Wildcard(_) => return Err(refusal(first).at(item.span().start)),
            _ => {}
        }
    }
    exprs.into_iter().try_for_each(|expr| {
        walk(expr, &mut |node| match node {
            Node::Expr(Expr::Identifier(name)) if keys.contains(&folded(name)) => {
                Err(refusal(&folded(name)).at(name.span.start))
            }
            _ => Ok(()),
        })
    })
}

/// Adds the keys that may be NULL on the left. No later join may use them.
fn add_keys(relation: &TableWithJoins, keys: &mut Vec<String>) -> Result<()> {
    use JoinOperator::{FullOuter, Inner, Join, Left, LeftOuter, Right, RightOuter};
    let factors = relation.joins.iter().map(|join| &join.relation);
    for factor in factors.chain([&relation.relation]) {
        if let TableFactor::NestedJoin {
            table_with_joins, ..
        } = factor
        {
            add_keys(table_with_joins, keys)?;
        }
    }
    for join in &relation.joins {
        let (constraint, keeps_right) = match &join.join_operator {
            Right(constraint) | RightOuter(constraint) | FullOuter(constraint) => {
                (constraint, true)
            }
            Join(constraint) | Inner(constraint) | Left(constraint) | LeftOuter(constraint) => {
                (constraint, false)
            }
            _ => continue,
        };
        let at = || join.relation.span().start;
        match constraint {
            JoinConstraint::Natural if keeps_right => return Err(refusal("key").at(at())),
            JoinConstraint::Using(names) => {
                let names = names.iter().filter_map(|name| name.0.last()?.as_ident());
                for name in names.map(folded) {
                    if keys.contains(&name) {
                        return Err(refusal(&name).at(at()));
                    }
                    keys.extend(keeps_right.then_some(name));
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn refusal(key: &str) -> Error {
    Error::invalid(format!(
        "the shared key of a RIGHT or FULL join is not supported; \
         join ON a.{key} = b.{key}, and select coalesce(a.{key}, b.{key})"
    ))
}
