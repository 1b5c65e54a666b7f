//! `a ASOF [LEFT] JOIN b ON a.key = b.key AND a.ts >= b.ts`, and the same with `USING (key, ts)`.
//!
//! It is planned as an ordinary join whose right relation carries a mark, and converted once the
//! columns of each side are known.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::utils::{find_valid_equijoin_key_pair, split_conjunction_owned};
use datafusion::logical_expr::{
    AsOfJoin, AsOfMatch, BinaryExpr, Expr, Join, JoinType, LogicalPlan, LogicalPlanBuilder,
    Operator, Projection, ident, lit,
};
use sqlparser::ast::{Ident, Select, TableAlias, TableFactor, TableWithJoins};

use crate::Error;

const MARK: &str = "(as of)";

/// Wraps the right relation of each ASOF join, which the parser has read as GLOBAL.
pub fn mark_relations(select: &mut Select) {
    let mut unread = Vec::from_iter(&mut select.from);
    while let Some(TableWithJoins { relation, joins }) = unread.pop() {
        for join in joins.iter_mut() {
            if std::mem::take(&mut join.global) {
                join.relation = marked(join.relation.clone());
            }
        }
        for factor in joins
            .iter_mut()
            .map(|it| &mut it.relation)
            .chain([relation])
        {
            if let TableFactor::NestedJoin {
                table_with_joins, ..
            } = factor
            {
                unread.push(table_with_joins);
            }
        }
    }
}

fn marked(relation: TableFactor) -> TableFactor {
    let joins = Vec::new();
    TableFactor::NestedJoin {
        table_with_joins: Box::new(TableWithJoins { relation, joins }),
        alias: Some(TableAlias {
            explicit: true,
            name: Ident::new(MARK),
            columns: Vec::new(),
            at: None,
        }),
    }
}

/// The relation inside `relation`, if that is a mark.
pub fn marked_relation(relation: &TableFactor) -> Option<TableFactor> {
    match relation {
        TableFactor::NestedJoin {
            table_with_joins,
            alias: Some(alias),
        } if alias.name == Ident::new(MARK) => Some(table_with_joins.relation.clone()),
        _ => None,
    }
}

/// The mark in a plan is a filter that passes every row.
pub fn mark_plan(plan: LogicalPlan) -> PlanResult<LogicalPlan> {
    LogicalPlanBuilder::new(plan)
        .filter(marking_predicate())?
        .build()
}

fn marking_predicate() -> Expr {
    lit(MARK).is_not_null()
}

/// Converts `node` if it is a join with a marked right side.
pub fn rewrite(node: LogicalPlan) -> PlanResult<Transformed<LogicalPlan>> {
    if let LogicalPlan::Join(join) = &node
        && let LogicalPlan::Filter(mark) = &*join.right
        && mark.predicate == marking_predicate()
    {
        let right = mark.input.clone();
        return convert(Join {
            right,
            ..join.clone()
        })
        .map(Transformed::yes);
    }
    Ok(Transformed::no(node))
}

fn convert(mut join: Join) -> PlanResult<LogicalPlan> {
    let refusal = |problem: &str| {
        let example = "ON a.src = b.src AND a.ts >= b.ts, or USING (src, ts)";
        Err(Error::invalid(format!("an ASOF JOIN {problem}; write {example}")).into())
    };
    let last_key = join
        .on
        .pop()
        .map(|(left, right)| AsOfMatch::new(left, Operator::GtEq, right));
    let mut inequalities = Vec::from_iter(last_key);
    let conditions = join.filter.into_iter().flat_map(split_conjunction_owned);
    for condition in conditions {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else {
            return refusal("takes only comparisons in its ON");
        };
        let pair =
            find_valid_equijoin_key_pair(&left, &right, join.left.schema(), join.right.schema())?;
        let Some((ours, theirs)) = pair else {
            return refusal(
                "compares its two sides in each condition, so filter one side in a subquery",
            );
        };
        match if ours == *left { Some(op) } else { op.swap() } {
            Some(Operator::Eq) => join.on.push((ours, theirs)),
            Some(op @ (Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq)) => {
                inequalities.push(AsOfMatch::new(ours, op, theirs));
            }
            _ => return refusal("compares with =, <, <=, > or >="),
        }
    }
    let Ok([mut inequality]) = <[_; 1]>::try_from(inequalities) else {
        return refusal("needs exactly one inequality, and any other belongs in WHERE");
    };
    // As a column, the compared value is NULL exactly where there is no match.
    let is_computed = inequality.right.try_as_col().is_none();
    if is_computed {
        let value = std::mem::replace(&mut inequality.right, ident(MARK)).alias(MARK);
        let columns = join
            .right
            .schema()
            .iter()
            .map(Expr::from)
            .chain([value])
            .collect();
        join.right = Arc::new(LogicalPlan::Projection(Projection::try_new(
            columns, join.right,
        )?));
    }
    let is_matched = inequality.right.clone().is_not_null();
    let as_of = AsOfJoin::try_new(
        join.left,
        join.right,
        join.on,
        inequality,
        join.join_constraint,
    )?;
    let mut plan = LogicalPlanBuilder::new(LogicalPlan::AsOfJoin(as_of));
    if join.join_type == JoinType::Inner {
        plan = plan.filter(is_matched)?;
    }
    if is_computed {
        plan = plan.project(join.schema.iter().map(Expr::from))?;
    }
    plan.build()
}
