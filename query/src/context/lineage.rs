//! What the rows of a query keep of the graph or the file that their edges come from.

use std::sync::Arc;

use datafusion::logical_expr::{Expr, LogicalPlan};
use tidegraph_io::{BIPARTITE_MARK, FILE_TIMES_MARK, usual_edge_columns};

use super::StatementContext;
use crate::parse::Query;
use crate::tables::SourceTable;
use crate::{Result, Rows};

impl StatementContext {
    /// The rows of `query`. Their schema's metadata says whether their endpoints are the two sides
    /// of a bipartite graph, and whether their times are those of a file.
    pub fn edge_rows(self: &Arc<Self>, query: Query) -> Result<Rows> {
        let plan = self.plan(query)?;
        let rows = self.execute(&plan)?;
        let mut schema = rows.schema().as_ref().clone();
        let Some([src, dst, ts]) = usual_edge_columns(&schema) else {
            return Ok(rows);
        };
        let sides = [src, dst].map(|column| trace(&plan, column, &SourceTable::side));
        let file = trace(&plan, ts, &|table, _| table.as_file().map(drop));
        let is_bipartite = matches!(sides, [Some(src), Some(dst)] if src != dst);
        for (mark, holds) in [
            (BIPARTITE_MARK, is_bipartite),
            (FILE_TIMES_MARK, file.is_some()),
        ] {
            match holds {
                true => schema.metadata.insert(mark.to_owned(), "true".to_owned()),
                false => schema.metadata.remove(mark),
            };
        }
        Ok(rows.with_schema(Arc::new(schema)))
    }
}

/// What `describe` says of the table column that the column `index` of `plan` is a copy of.
fn trace<T: PartialEq>(
    plan: &LogicalPlan,
    index: usize,
    describe: &dyn Fn(&SourceTable, usize) -> Option<T>,
) -> Option<T> {
    let inputs = plan.inputs();
    let of_expression = |expr: &Expr| match expr.clone().unalias_nested().data {
        Expr::Column(column) => trace(
            inputs[0],
            inputs[0].schema().maybe_index_of_column(&column)?,
            describe,
        ),
        _ => None,
    };
    match plan {
        LogicalPlan::TableScan(scan) => {
            let index = scan
                .projection
                .as_ref()
                .map_or(index, |columns| columns[index]);
            describe(SourceTable::of(scan)?, index)
        }
        LogicalPlan::Projection(projection) => of_expression(projection.expr.get(index)?),
        LogicalPlan::Aggregate(aggregate) => of_expression(aggregate.group_expr.get(index)?),
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => {
            let mut found = inputs.iter().map(|input| trace(input, index, describe));
            let first = found.next()??;
            found
                .all(|other| other.as_ref() == Some(&first))
                .then_some(first)
        }
        // Filters, sorts, limits, windows and joins pass columns on under their names.
        _ => {
            let column = plan.schema().qualified_field(index).into();
            let position = |input: &&LogicalPlan| input.schema().maybe_index_of_column(&column);
            let (input, index) = inputs
                .iter()
                .find_map(|input| Some((input, position(input)?)))?;
            trace(input, index, describe)
        }
    }
}
