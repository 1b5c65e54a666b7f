//! `x IN (SELECT y ...)`, `EXISTS` and their negations.
//!
//! A hash join visits every match, even where one is enough. With a hub on both sides that is the
//! product of its two degrees, so the subquery's values are made distinct first.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::error::Result;
use datafusion::logical_expr::{Aggregate, Expr, Join, JoinType, LogicalPlan};

pub fn dedup_semi_join_input(plan: &LogicalPlan) -> Result<Option<LogicalPlan>> {
    use JoinType::{LeftAnti, LeftMark, LeftSemi};
    let LogicalPlan::Join(join) = plan else {
        return Ok(None);
    };
    let asks_membership = matches!(join.join_type, LeftSemi | LeftAnti | LeftMark);
    let keys = BTreeSet::from_iter(join.on.iter().flat_map(|(_, key)| key.column_refs()));
    if !asks_membership || join.filter.is_some() || keys.is_empty() {
        return Ok(None);
    }
    let keys = keys.into_iter().cloned().map(Expr::Column).collect();
    let distinct = Aggregate::try_new(join.right.clone(), keys, Vec::new())?;
    Ok(Some(LogicalPlan::Join(Join {
        right: Arc::new(LogicalPlan::Aggregate(distinct)),
        ..join.clone()
    })))
}
