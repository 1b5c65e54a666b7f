//! The shared key of a join with USING, or of a NATURAL one.
//!
//! DataFusion calls the bare key ambiguous in WHERE, and takes it from the left side even where a
//! RIGHT or FULL join has no row there. So each bare key is marked with an operator, which is
//! resolved once the columns are known.

use std::collections::BTreeMap;

use datafusion::common::DFSchema;
use datafusion::error::Result as PlanResult;
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::logical_expr::Expr as Planned;
use datafusion::logical_expr::planner::RawBinaryExpr;
use sqlparser::ast::{
    BinaryOperator, Distinct, Expr, GroupByExpr, Ident, JoinConstraint, JoinOperator,
    NamedWindowDefinition, NamedWindowExpr, OrderByKind, Query, ReplaceSelectElement,
    ReplaceSelectItem, Select, SelectItem, SetExpr, Spanned, TableFactor, TableWithJoins, Value,
};

use super::syntax::binary;
use super::walk::walk_names;
use crate::parse::folded;
use crate::{Error, Result};

/// The operator that marks a key. Its right operand is the text `outer,joins,name`.
pub const KEY: &str = "(shared key)";

/// The keys of one FROM clause.
#[derive(Default)]
struct Keys {
    named: BTreeMap<String, Key>,
    /// Any name may be the key of a NATURAL join.
    natural_joins: usize,
}

#[derive(Default, Clone, Copy)]
struct Key {
    joins: usize,
    /// Whether it may be NULL on the left and not on the right.
    is_outer: bool,
}

pub fn mark_keys(select: &mut Select) -> Result<()> {
    let keys = Keys::of(select)?;
    if let Some(condition) = &mut select.selection {
        keys.mark(condition)?;
    }
    let keys = keys.only_outer();
    if keys.named.is_empty() {
        return Ok(());
    }
    let mut exprs = Vec::from_iter(select.having.iter_mut().chain(&mut select.qualify));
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
        if let SelectItem::UnnamedExpr(Expr::Identifier(name)) = item {
            let (expr, alias) = (Expr::Identifier(name.clone()), name.clone());
            *item = SelectItem::ExprWithAlias { expr, alias };
        }
        match item {
            SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => {
                exprs.push(expr);
            }
            SelectItem::Wildcard(options) => {
                let none = ReplaceSelectItem { items: Vec::new() };
                let replaced = &mut options.opt_replace.get_or_insert(none).items;
                for name in keys.named.keys() {
                    if replaced.iter().all(|it| folded(&it.column_name) != *name) {
                        let column_name = Ident::with_quote('"', name);
                        replaced.push(Box::new(ReplaceSelectElement {
                            expr: Expr::Identifier(column_name.clone()),
                            column_name,
                            as_keyword: true,
                        }));
                    }
                }
                exprs.extend(replaced.iter_mut().map(|it| &mut it.expr));
            }
            _ => {}
        }
    }
    exprs.into_iter().try_for_each(|expr| keys.mark(expr))
}

/// In ORDER BY, the name of a column of the result means that column.
pub fn mark_order_keys(query: &mut Query) -> Result<()> {
    let order = query.order_by.as_mut().map(|order| &mut order.kind);
    let (SetExpr::Select(select), Some(OrderByKind::Expressions(order))) = (&*query.body, order)
    else {
        return Ok(());
    };
    let mut keys = Keys::of(select)?.only_outer();
    for item in &select.projection {
        let heading = match item {
            SelectItem::ExprWithAlias { alias, .. } => Some(alias),
            SelectItem::UnnamedExpr(Expr::Identifier(name)) => Some(name),
            SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) => parts.last(),
            SelectItem::Wildcard(_) => return Ok(()),
            _ => None,
        };
        heading.and_then(|heading| keys.named.remove(&folded(heading)));
    }
    order
        .iter_mut()
        .try_for_each(|key| keys.mark(&mut key.expr))
}

/// The column, or the columns together, that a marked name stands for.
pub fn resolve(marked: RawBinaryExpr, schema: &DFSchema) -> PlanResult<Planned> {
    let note = marked.right.as_literal().and_then(|it| it.try_as_str()?);
    let note = Vec::from_iter(note.unwrap_or_default().splitn(3, ','));
    let [is_outer, joins, name] = note[..] else {
        return Ok(marked.left);
    };
    let columns = schema.columns_with_unqualified_name(name).into_iter();
    let mut columns = Vec::from_iter(
        columns
            .filter(|it| it.relation.is_some())
            .map(Planned::Column),
    );
    let joins: usize = joins.parse().unwrap_or_default();
    Ok(match columns.len() {
        0 | 1 => marked.left,
        count if count > joins + 1 => {
            let message = format!(
                "{name} is ambiguous: it is a key of a join, and a column of another table too; write table.{name}"
            );
            return Err(Error::invalid(message).about(name).into());
        }
        _ if is_outer == "true" => coalesce(columns),
        _ => columns.swap_remove(0),
    })
}

impl Keys {
    fn of(select: &Select) -> Result<Self> {
        let mut keys = Self::default();
        select.from.iter().try_for_each(|it| keys.add(it))?;
        Ok(keys)
    }

    fn only_outer(mut self) -> Self {
        self.named.retain(|_, key| key.is_outer);
        Self {
            natural_joins: 0,
            ..self
        }
    }

    fn add(&mut self, relation: &TableWithJoins) -> Result<()> {
        use JoinOperator::{FullOuter, Inner, Join, Left, LeftOuter, Right, RightOuter};
        let factors = relation.joins.iter().map(|join| &join.relation);
        for factor in factors.chain([&relation.relation]) {
            if let TableFactor::NestedJoin {
                table_with_joins, ..
            } = factor
            {
                self.add(table_with_joins)?;
            }
        }
        for join in &relation.joins {
            let (constraint, is_outer) = match &join.join_operator {
                Right(on) | RightOuter(on) | FullOuter(on) => (on, true),
                Join(on) | Inner(on) | Left(on) | LeftOuter(on) => (on, false),
                _ => continue,
            };
            let refusal = |what: &str, key: &str| {
                let message = format!("{what} is not supported; join ON {key}");
                Err(Error::invalid(message).at(join.relation.span().start))
            };
            match constraint {
                JoinConstraint::Natural if is_outer => {
                    return refusal(
                        "a NATURAL join that is RIGHT or FULL",
                        "the keys, or with USING",
                    );
                }
                JoinConstraint::Natural if self.named.values().any(|key| key.is_outer) => {
                    return refusal("a NATURAL join after a RIGHT or FULL one", "the keys");
                }
                JoinConstraint::Natural => self.natural_joins += 1,
                JoinConstraint::Using(names) => {
                    let names = names.iter().filter_map(|name| name.0.last()?.as_ident());
                    for name in names.map(folded) {
                        let key = self.named.entry(name.clone()).or_default();
                        if key.is_outer {
                            let on = format!("coalesce(a.{name}, b.{name}) = c.{name}");
                            return refusal("USING the key of an earlier RIGHT or FULL join", &on);
                        }
                        let joins = key.joins + 1;
                        *key = Key { joins, is_outer };
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn mark(&self, expr: &mut Expr) -> Result<()> {
        if self.named.is_empty() && self.natural_joins == 0 {
            return Ok(());
        }
        walk_names(expr, &mut |name| {
            let key = self.named.get(&folded(name)).copied().unwrap_or_default();
            let joins = key.joins + self.natural_joins;
            let note = format!("{},{joins},{}", key.is_outer, folded(name));
            let note = Expr::value(Value::SingleQuotedString(note));
            let name = Expr::Identifier(name.clone());
            (joins > 0).then(|| binary(name, BinaryOperator::Custom(KEY.into()), note))
        })
    }
}
