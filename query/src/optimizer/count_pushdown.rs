//! Lets a source answer `SELECT x, count(*) ... GROUP BY x` from its own codes for x, so that each
//! code is decoded once and not once a row.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, LogicalPlanBuilder, TableScan};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::tables::SourceTable;

#[derive(Debug)]
pub struct CountPushdown;

impl OptimizerRule for CountPushdown {
    fn name(&self) -> &str {
        "count_pushdown"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let LogicalPlan::Aggregate(aggregate) = &plan else {
            return Ok(Transformed::no(plan));
        };
        let Some(counts) = counts(aggregate) else {
            return Ok(Transformed::no(plan));
        };
        let scan = counts.into_plan("counts")?;
        let columns = scan
            .schema()
            .columns()
            .into_iter()
            .zip(plan.schema().columns());
        let renamed = columns
            .map(|(ours, theirs)| Expr::Column(ours).alias_qualified(theirs.relation, theirs.name));
        let renamed: Vec<Expr> = renamed.collect();
        Ok(Transformed::yes(
            LogicalPlanBuilder::new(scan).project(renamed)?.build()?,
        ))
    }
}

fn counts(aggregate: &Aggregate) -> Option<SourceTable> {
    let ([Expr::Column(key)], [count]) = (&*aggregate.group_expr, &*aggregate.aggr_expr) else {
        return None;
    };
    let scan =
        input_scan(&aggregate.input).filter(|scan| scan.fetch.is_none() && counts_rows(count))?;
    let table = SourceTable::of(scan)?;
    let source = table.source(&scan.filters);
    let column = source.schema().index_of(key.name()).ok()?;
    Some(SourceTable::new(
        Arc::new(source.counted_by(column)?),
        &table.monitor,
    ))
}

fn input_scan(plan: &LogicalPlan) -> Option<&TableScan> {
    match plan {
        LogicalPlan::SubqueryAlias(alias) => input_scan(&alias.input),
        LogicalPlan::TableScan(scan) => Some(scan),
        _ => None,
    }
}

fn counts_rows(expr: &Expr) -> bool {
    match expr {
        Expr::Alias(alias) => counts_rows(&alias.expr),
        Expr::AggregateFunction(call) => {
            let is_constant = |arg: &Expr| arg.as_literal().is_some_and(|value| !value.is_null());
            let is_plain = !call.params.distinct && call.params.filter.is_none();
            call.func.name() == "count" && is_plain && call.params.args.iter().all(is_constant)
        }
        _ => false,
    }
}
