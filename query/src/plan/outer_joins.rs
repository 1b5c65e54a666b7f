//! Refuses the shared key of a RIGHT or FULL join, which DataFusion gets wrong.
//!
//! It takes the key of `USING` from the left side, even where that side has no row.

use sqlparser::ast::{
    Distinct, Expr, GroupByExpr, JoinConstraint, JoinOperator, NamedWindowDefinition,
    NamedWindowExpr, OrderByKind, Query, Select, SelectItem, SetExpr, Spanned, TableFactor,
    TableWithJoins,
};

use super::walk::{Node, walk};
use crate::parse::folded;
use crate::{Error, Result};

pub fn check(select: &mut Select) -> Result<()> {
    let keys = keys_of(select)?;
    let Some(first) = keys.first() else {
        return Ok(());
    };
    let mut exprs = Vec::from_iter(select.selection.iter_mut().chain(&mut select.having));
    exprs.extend(&mut select.qualify);
    for NamedWindowDefinition(_, window) in &mut select.named_window {
        if let NamedWindowExpr::WindowSpec(window) = window {
            exprs.extend(&mut window.partition_by);
            exprs.extend(window.order_by.iter_mut().map(|key| &mut key.expr));
        }
    }
    if let Some(Distinct::On(columns)) = &mut select.distinct {
        exprs.extend(columns);
    }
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
    refuse_any(&keys, exprs)
}

/// In ORDER BY, the name of a column of the result means that column.
pub fn check_order(query: &mut Query) -> Result<()> {
    let order = query.order_by.as_mut().map(|order| &mut order.kind);
    let (SetExpr::Select(select), Some(OrderByKind::Expressions(order))) = (&*query.body, order)
    else {
        return Ok(());
    };
    let mut keys = keys_of(select)?;
    for item in &select.projection {
        let heading = match item {
            SelectItem::ExprWithAlias { alias, .. } => Some(alias),
            SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) => parts.last(),
            _ => None,
        };
        keys.retain(|key| heading.is_none_or(|heading| folded(heading) != *key));
    }
    refuse_any(&keys, order.iter_mut().map(|key| &mut key.expr).collect())
}

fn keys_of(select: &Select) -> Result<Vec<String>> {
    let mut keys = Vec::new();
    for relation in &select.from {
        add_keys(relation, &mut keys)?;
    }
    Ok(keys)
}

fn refuse_any(keys: &[String], exprs: Vec<&mut Expr>) -> Result<()> {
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
