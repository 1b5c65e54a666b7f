//! Groups and joins on node numbers, and looks up ids only for the rows that come out.
//!
//! A scan hands out numbers in place of ids. They pass upwards while a column is only copied,
//! grouped on or matched with numbers of the same graph. Any other use of one looks up its id.

use std::cell::Cell;
use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, UInt32Type};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{
    Aggregate, ColumnarValue, Expr, Join, JoinType, LogicalPlan, Projection, TableScan,
    TableScanBuilder, Volatility, create_udf,
};
use tidegraph_storage::NodeId;

use super::bare_column;
use crate::plan::spread;
use crate::tables::{Numbering, Table};

/// `plan` on node numbers, if it groups or joins on ids.
pub fn named_late(plan: LogicalPlan) -> Result<LogicalPlan> {
    let recoder = Recoder::default();
    let recoded = recoder.recode(plan.clone())?.named()?;
    Ok(if recoder.gains.get() { recoded } else { plan })
}

/// A plan, with the numbering of each column that holds numbers in place of ids.
struct Coded {
    plan: Arc<LogicalPlan>,
    columns: Vec<Option<Numbering>>,
}

impl Coded {
    /// Columns beyond `columns` hold what they seem to.
    fn new(plan: LogicalPlan, mut columns: Vec<Option<Numbering>>) -> Result<Self> {
        let plan = Arc::new(plan.recompute_schema()?);
        columns.resize(plan.schema().fields().len(), None);
        Ok(Self { plan, columns })
    }

    /// The numbering of `expr`, if it is a bare column of numbers.
    fn numbering(&self, expr: &Expr) -> Option<Numbering> {
        self.columns[bare_column(expr, &self.plan)?].clone()
    }

    /// `expr`, reading ids wherever it did.
    fn on_ids(&self, expr: Expr) -> Result<Expr> {
        let look_up = |part: Expr| {
            Ok(
                match part.try_as_col().and_then(|_| self.numbering(&part)) {
                    Some(numbering) => Transformed::yes(ids_of(part, numbering)),
                    None => Transformed::no(part),
                },
            )
        };
        expr.transform_up(look_up).data()
    }

    /// As [`on_ids`](Self::on_ids), under the name that `expr` had.
    fn output_on_ids(&self, expr: Expr) -> Result<Expr> {
        let name = NamePreserver::new_for_projection().save(&expr);
        Ok(name.restore(self.on_ids(expr)?))
    }

    /// `exprs` with those that are bare columns of numbers left so, and the numbering of each.
    fn outputs(&self, exprs: Vec<Expr>) -> Result<(Vec<Expr>, Vec<Option<Numbering>>)> {
        let output = |expr: Expr| match self.numbering(&expr) {
            None => Ok((self.output_on_ids(expr)?, None)),
            numbering => Ok((expr, numbering)),
        };
        exprs.into_iter().map(output).collect()
    }

    /// The plan with ids in every column.
    fn named(self) -> Result<LogicalPlan> {
        if self.columns.iter().all(Option::is_none) {
            return Ok(Arc::unwrap_or_clone(self.plan));
        }
        let columns = self.plan.schema().columns().into_iter();
        let exprs = columns.map(|column| self.output_on_ids(Expr::Column(column)));
        Projection::try_new(exprs.collect::<Result<_>>()?, self.plan).map(LogicalPlan::Projection)
    }
}

#[derive(Default)]
struct Recoder {
    /// Whether numbers have become the key of a group or a join.
    gains: Cell<bool>,
}

impl Recoder {
    fn input(&self, plan: &LogicalPlan) -> Result<Coded> {
        /// The stack that one level may need, and how much more to take when that is not left.
        const STACK: (usize, usize) = (256 << 10, 4 << 20);
        stacker::maybe_grow(STACK.0, STACK.1, || self.recode(plan.clone()))
    }

    fn recode(&self, plan: LogicalPlan) -> Result<Coded> {
        let has_sets = |keys: &[Expr]| keys.iter().any(|key| matches!(key, Expr::GroupingSet(_)));
        match plan {
            LogicalPlan::TableScan(scan) => numbered(scan),
            LogicalPlan::Join(join) => self.join(join),
            LogicalPlan::Aggregate(groups) if !has_sets(&groups.group_expr) => self.group(groups),
            LogicalPlan::Projection(projection) => {
                let input = self.input(&projection.input)?;
                let (exprs, columns) = input.outputs(projection.expr)?;
                Coded::new(
                    LogicalPlan::Projection(Projection::try_new(exprs, input.plan)?),
                    columns,
                )
            }
            LogicalPlan::Filter(_)
            | LogicalPlan::Sort(_)
            | LogicalPlan::Limit(_)
            | LogicalPlan::SubqueryAlias(_) => {
                let input = self.input(plan.inputs()[0])?;
                let plan = plan.map_expressions(|expr| input.on_ids(expr).map(Transformed::yes))?;
                let replace = |_| Ok(Transformed::yes(LogicalPlan::clone(&input.plan)));
                Coded::new(plan.data.map_children(replace)?.data, input.columns)
            }
            LogicalPlan::Union(_)
            | LogicalPlan::Window(_)
            | LogicalPlan::Aggregate(_)
            | LogicalPlan::MaterializedCte(_)
            | LogicalPlan::Explain(_)
            | LogicalPlan::Analyze(_) => {
                let name = |input| self.input(&input)?.named().map(Transformed::yes);
                Coded::new(plan.map_children(name)?.data, Vec::new())
            }
            other => Coded::new(other, Vec::new()),
        }
    }

    fn group(&self, groups: Aggregate) -> Result<Coded> {
        let input = self.input(&groups.input)?;
        let (keys, columns) = input.outputs(groups.group_expr)?;
        self.gains
            .update(|gains| gains || columns.iter().any(Option::is_some));
        let aggregate = |expr: Expr| match &expr.clone().unalias() {
            Expr::AggregateFunction(call)
                if call.func.name() == "count"
                    && call.params.filter.is_none()
                    && call
                        .params
                        .args
                        .iter()
                        .all(|arg| input.numbering(arg).is_some()) =>
            {
                self.gains.update(|gains| gains || call.params.distinct);
                Ok(expr)
            }
            _ => input.output_on_ids(expr),
        };
        let aggregates = groups
            .aggr_expr
            .into_iter()
            .map(aggregate)
            .collect::<Result<_>>()?;
        Coded::new(
            LogicalPlan::Aggregate(Aggregate::try_new(input.plan, keys, aggregates)?),
            columns,
        )
    }

    fn join(&self, join: Join) -> Result<Coded> {
        let (left, right) = (self.input(&join.left)?, self.input(&join.right)?);
        let matched = |(ours, theirs): (Expr, Expr)| match left.numbering(&ours) {
            Some(numbering)
                if right
                    .numbering(&theirs)
                    .is_some_and(|other| other == numbering) =>
            {
                self.gains.set(true);
                Ok((ours, theirs))
            }
            _ => Ok((left.on_ids(ours)?, right.on_ids(theirs)?)),
        };
        let on = join.on.into_iter().map(matched).collect::<Result<_>>()?;
        let filter = join.filter.map(|filter| right.on_ids(left.on_ids(filter)?));
        let columns = match join.join_type {
            JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => left.columns,
            JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark => right.columns,
            _ => [left.columns, right.columns].concat(),
        };
        let join = Join {
            left: left.plan,
            right: right.plan,
            on,
            filter: filter.transpose()?,
            ..join
        };
        Coded::new(LogicalPlan::Join(join), columns)
    }
}

fn numbered(scan: TableScan) -> Result<Coded> {
    let table = Table::of(&scan).and_then(|table| table.with_node_numbers());
    let Some((table, all)) = table else {
        return Coded::new(LogicalPlan::TableScan(scan), Vec::new());
    };
    let columns = match &scan.projection {
        Some(chosen) => chosen
            .iter()
            .map(|place| all.get(*place).cloned())
            .collect(),
        None => all.into_iter().map(Some).collect(),
    };
    let source = table.into_table_source();
    let scan = TableScanBuilder::from(TableScan { source, ..scan }).build()?;
    Coded::new(LogicalPlan::TableScan(scan), columns)
}

/// An outer join leaves NULL in place of a number.
fn ids_of(numbers: Expr, numbering: Numbering) -> Expr {
    let graph = numbering.graph;
    let id_type = graph.schema().id_data_type();
    let look_up = move |values: &[ColumnarValue]| {
        let numbers = values[0].to_array(1)?;
        let numbers = numbers.as_primitive::<UInt32Type>();
        if numbers.null_count() == 0 {
            return Ok(graph.names(bytemuck::cast_slice(numbers.values())).into());
        }
        let ids = graph.names(&Vec::from_iter(numbers.iter().flatten().map(NodeId)));
        let present = Vec::from_iter(numbers.iter().map(|number| number.is_some()));
        Ok(spread(ids, &present)?.into())
    };
    let (from, volatility) = (vec![DataType::UInt32], Volatility::Stable);
    create_udf("id_of", from, id_type, volatility, Arc::new(look_up)).call(vec![numbers])
}
