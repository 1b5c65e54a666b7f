//! Tells whether rows that an earlier statement read would be the same in this one.

use std::sync::{Arc, Weak};

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan, Volatility};
use tidegraph_storage::{RelationSchema, Version};

use super::{MemoryTable, Relation, StatementContext, Temporary};
use crate::Result;

/// What a name stood for in one statement.
#[derive(Clone)]
pub struct RelationState {
    name: String,
    contents: Contents,
}

#[derive(Clone)]
enum Contents {
    Stored(Version, RelationSchema),
    /// It is weak, so that a dropped table gives back its memory.
    Temporary(Weak<MemoryTable>),
    /// The text of a view.
    View(String),
}

impl StatementContext {
    fn contents(&self, name: &str) -> Result<Contents> {
        match self.pinned_temporary(name) {
            Some(Temporary::Table(table)) => {
                return Ok(Contents::Temporary(Arc::downgrade(&table)));
            }
            Some(Temporary::View(_, text)) => return Ok(Contents::View(text.to_string())),
            None => {}
        }
        if let Some(view) = self.commit()?.view(name) {
            return Ok(Contents::View(view.sql.clone()));
        }
        let version = match self.relation(name)? {
            Relation::Graph(graph) => graph.version(),
            Relation::Table(table) => table.version(),
            _ => unreachable!("a temporary table or a view was found above"),
        };
        let schema = self.commit()?.schema(name)?.clone();
        Ok(Contents::Stored(version, schema))
    }

    /// The states of `names`, if the rows of `plan` depend on nothing else, such as a file or the clock.
    pub(super) fn states_behind(
        &self,
        plan: &LogicalPlan,
        names: Vec<String>,
    ) -> Result<Option<Vec<RelationState>>> {
        let varies = |expr: &Expr| {
            let is_mutable = |it: &Volatility| *it != Volatility::Immutable;
            Ok(
                matches!(expr, Expr::ScalarFunction(it) if is_mutable(&it.func.signature().volatility)),
            )
        };
        let mut is_repeatable = true;
        plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node {
                is_repeatable &= names.iter().any(|name| name == scan.table_name.table());
            }
            node.apply_expressions(|expr| {
                is_repeatable &= !expr.exists(varies)?;
                Ok(TreeNodeRecursion::Continue)
            })
        })?;
        let state = |name: String| {
            let contents = self.contents(&name)?;
            Ok(RelationState { name, contents })
        };
        (is_repeatable.then(|| names.into_iter().map(state).collect())).transpose()
    }

    /// Whether the name still stands for the same.
    pub(super) fn is_unchanged(&self, state: &RelationState) -> bool {
        use Contents::{Stored, Temporary, View};
        match (&state.contents, &self.contents(&state.name)) {
            (Stored(then, old), Ok(Stored(now, new))) => then == now && old == new,
            (Temporary(then), Ok(Temporary(now))) => then.ptr_eq(now),
            (View(then), Ok(View(now))) => then == now,
            _ => false,
        }
    }
}
