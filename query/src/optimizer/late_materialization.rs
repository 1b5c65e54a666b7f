//! Groups and joins on internal ids, and looks up external ids only for the rows of the result.
//!
//! A scan returns internal ids. They pass up the plan while a column is only copied, grouped or
//! partitioned on, or tested for equality with internal ids of the same graph. Any other use looks up the external id.

use std::cell::Cell;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Field, FieldRef, UInt32Type};
use datafusion::common::tree_node::TreeNodeRecursion::Jump;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{
    Aggregate, AsOfJoin, BinaryExpr, ColumnarValue, Expr, Join, JoinType, LogicalPlan, Operator,
    Projection, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    TableScan, TableScanBuilder, Volatility, Window,
};
use tidegraph_storage::NodeId;

use super::bare_column;
use crate::kernel::scatter;
use crate::tables::{NodeDictionary, SourceTable};

/// Rewrites `plan` to use internal ids, if it groups, partitions or joins on nodes.
pub fn late_materialize(plan: LogicalPlan) -> Result<LogicalPlan> {
    let materializer = LateMaterializer::default();
    let rewritten = materializer.rewrite(plan.clone())?.materialize()?;
    Ok(if materializer.is_beneficial.get() {
        rewritten
    } else {
        plan
    })
}

/// A plan, with the dictionary of each column that holds internal ids.
struct EncodedPlan {
    plan: Arc<LogicalPlan>,
    columns: Vec<Option<NodeDictionary>>,
}

impl EncodedPlan {
    /// The plan's columns beyond those in `columns` are not encoded.
    fn new(plan: LogicalPlan, mut columns: Vec<Option<NodeDictionary>>) -> Result<Self> {
        let plan = Arc::new(plan.recompute_schema()?);
        columns.resize(plan.schema().fields().len(), None);
        Ok(Self { plan, columns })
    }

    /// The dictionary of `expr`, if it is a bare column of internal ids.
    fn dictionary(&self, expr: &Expr) -> Option<NodeDictionary> {
        self.columns[bare_column(expr, &self.plan)?].clone()
    }

    /// `expr` with each encoded column decoded to external ids.
    fn with_external_ids(&self, expr: Expr) -> Result<Expr> {
        decoded(expr, &|part| self.dictionary(part))
    }

    /// As [`with_external_ids`](Self::with_external_ids), under the name that `expr` had.
    fn output_with_external_ids(&self, expr: Expr) -> Result<Expr> {
        let name = NamePreserver::new_for_projection().save(&expr);
        Ok(name.restore(self.with_external_ids(expr)?))
    }

    /// Decodes `exprs`, except bare encoded columns, whose dictionaries are returned instead.
    fn outputs(&self, exprs: Vec<Expr>) -> Result<(Vec<Expr>, Vec<Option<NodeDictionary>>)> {
        let output = |expr: Expr| match self.dictionary(&expr) {
            None => Ok((self.output_with_external_ids(expr)?, None)),
            dictionary => Ok((expr, dictionary)),
        };
        exprs.into_iter().map(output).collect()
    }

    /// The plan with external ids in every column.
    fn materialize(self) -> Result<LogicalPlan> {
        if self.columns.iter().all(Option::is_none) {
            return Ok(Arc::unwrap_or_clone(self.plan));
        }
        let columns = self.plan.schema().columns().into_iter();
        let exprs = columns.map(|column| self.output_with_external_ids(Expr::Column(column)));
        Projection::try_new(exprs.collect::<Result<_>>()?, self.plan).map(LogicalPlan::Projection)
    }
}

/// `expr` with external ids in place of the columns that have a `dictionary`.
fn decoded(expr: Expr, dictionary: &dyn Fn(&Expr) -> Option<NodeDictionary>) -> Result<Expr> {
    let of_column = |part: &Expr| part.try_as_col().and_then(|_| dictionary(part));
    let look_up = |part: Expr| {
        let is_kept = match &part {
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Operator::Eq | Operator::NotEq,
                right,
            }) => of_column(left).is_some_and(|ours| of_column(right) == Some(ours)),
            _ => false,
        };
        Ok(match of_column(&part) {
            Some(dictionary) => Transformed::new(external_ids(part, dictionary), true, Jump),
            None if is_kept => Transformed::new(part, false, Jump),
            None => Transformed::no(part),
        })
    };
    expr.transform_down(look_up).data()
}

#[derive(Default)]
struct LateMaterializer {
    /// Whether internal ids have become the key of a group or a join.
    is_beneficial: Cell<bool>,
}

impl LateMaterializer {
    fn input(&self, plan: &LogicalPlan) -> Result<EncodedPlan> {
        /// The stack that one level may need, and how much more to take when that is not left.
        const STACK: (usize, usize) = (256 << 10, 4 << 20);
        stacker::maybe_grow(STACK.0, STACK.1, || self.rewrite(plan.clone()))
    }

    fn rewrite(&self, plan: LogicalPlan) -> Result<EncodedPlan> {
        let has_sets = |keys: &[Expr]| keys.iter().any(|key| matches!(key, Expr::GroupingSet(_)));
        match plan {
            LogicalPlan::TableScan(scan) => encode_scan(scan),
            LogicalPlan::Join(join) => self.join(join),
            LogicalPlan::AsOfJoin(join) => self.as_of_join(join),
            LogicalPlan::Window(window) => self.window(window),
            LogicalPlan::Aggregate(groups) if !has_sets(&groups.group_expr) => self.group(groups),
            LogicalPlan::Projection(projection) => {
                let input = self.input(&projection.input)?;
                let (exprs, columns) = input.outputs(projection.expr)?;
                EncodedPlan::new(
                    LogicalPlan::Projection(Projection::try_new(exprs, input.plan)?),
                    columns,
                )
            }
            LogicalPlan::Filter(_)
            | LogicalPlan::Sort(_)
            | LogicalPlan::Limit(_)
            | LogicalPlan::SubqueryAlias(_) => {
                let input = self.input(plan.inputs()[0])?;
                let plan = plan
                    .map_expressions(|expr| input.with_external_ids(expr).map(Transformed::yes))?;
                let replace = |_| Ok(Transformed::yes(LogicalPlan::clone(&input.plan)));
                EncodedPlan::new(plan.data.map_children(replace)?.data, input.columns)
            }
            LogicalPlan::Union(_)
            | LogicalPlan::Aggregate(_)
            | LogicalPlan::MaterializedCte(_)
            | LogicalPlan::Explain(_)
            | LogicalPlan::Analyze(_) => {
                let name = |input| self.input(&input)?.materialize().map(Transformed::yes);
                EncodedPlan::new(plan.map_children(name)?.data, Vec::new())
            }
            other => EncodedPlan::new(other, Vec::new()),
        }
    }

    fn group(&self, groups: Aggregate) -> Result<EncodedPlan> {
        let input = self.input(&groups.input)?;
        let (keys, columns) = input.outputs(groups.group_expr)?;
        self.is_beneficial
            .update(|is_beneficial| is_beneficial || columns.iter().any(Option::is_some));
        let aggregate = |expr: Expr| match &expr.clone().unalias() {
            Expr::AggregateFunction(call)
                if call.func.name() == "count"
                    && call.params.filter.is_none()
                    && call
                        .params
                        .args
                        .iter()
                        .all(|arg| input.dictionary(arg).is_some()) =>
            {
                self.is_beneficial
                    .update(|is_beneficial| is_beneficial || call.params.distinct);
                Ok(expr)
            }
            _ => input.output_with_external_ids(expr),
        };
        let aggregates = groups
            .aggr_expr
            .into_iter()
            .map(aggregate)
            .collect::<Result<_>>()?;
        EncodedPlan::new(
            LogicalPlan::Aggregate(Aggregate::try_new(input.plan, keys, aggregates)?),
            columns,
        )
    }

    fn window(&self, window: Window) -> Result<EncodedPlan> {
        let input = self.input(&window.input)?;
        let rewrite = |expr: Expr| {
            let name = NamePreserver::new_for_projection().save(&expr);
            let Expr::WindowFunction(mut call) = expr.clone().unalias_nested().data else {
                return input.output_with_external_ids(expr);
            };
            let keys = std::mem::take(&mut call.params.partition_by);
            let mut expr = input.with_external_ids(Expr::WindowFunction(call))?;
            if let Expr::WindowFunction(call) = &mut expr {
                for key in keys {
                    call.params.partition_by.push(match input.dictionary(&key) {
                        Some(_) => self.keep_encoded(key),
                        None => input.with_external_ids(key)?,
                    });
                }
            }
            Ok(name.restore(expr))
        };
        let calls = window.window_expr.into_iter().map(rewrite);
        let window = Window::try_new(calls.collect::<Result<_>>()?, input.plan.clone())?;
        EncodedPlan::new(LogicalPlan::Window(window), input.columns)
    }

    fn keep_encoded<T>(&self, key: T) -> T {
        self.is_beneficial.set(true);
        key
    }

    /// The equal keys of a join, decoded unless both are internal ids with one dictionary.
    fn keys(
        &self,
        on: Vec<(Expr, Expr)>,
        left: &EncodedPlan,
        right: &EncodedPlan,
    ) -> Result<Vec<(Expr, Expr)>> {
        let matched = |(ours, theirs): (Expr, Expr)| match left.dictionary(&ours) {
            dictionary @ Some(_) if right.dictionary(&theirs) == dictionary => {
                Ok(self.keep_encoded((ours, theirs)))
            }
            _ => Ok((
                left.with_external_ids(ours)?,
                right.with_external_ids(theirs)?,
            )),
        };
        on.into_iter().map(matched).collect()
    }

    fn as_of_join(&self, mut join: AsOfJoin) -> Result<EncodedPlan> {
        let (left, right) = (self.input(&join.left)?, self.input(&join.right)?);
        join.on = self.keys(join.on, &left, &right)?;
        let condition = &mut *join.match_condition;
        condition.left = left.with_external_ids(condition.left.clone())?;
        condition.right = right.with_external_ids(condition.right.clone())?;
        (join.left, join.right) = (left.plan, right.plan);
        EncodedPlan::new(
            LogicalPlan::AsOfJoin(join),
            [left.columns, right.columns].concat(),
        )
    }

    fn join(&self, join: Join) -> Result<EncodedPlan> {
        let (left, right) = (self.input(&join.left)?, self.input(&join.right)?);
        let on = self.keys(join.on, &left, &right)?;
        let dictionary =
            |column: &Expr| left.dictionary(column).or_else(|| right.dictionary(column));
        let filter = join.filter.map(|filter| decoded(filter, &dictionary));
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
        EncodedPlan::new(LogicalPlan::Join(join), columns)
    }
}

fn encode_scan(scan: TableScan) -> Result<EncodedPlan> {
    let table = SourceTable::of(&scan).and_then(|table| table.with_internal_ids());
    let Some((table, all)) = table else {
        return EncodedPlan::new(LogicalPlan::TableScan(scan), Vec::new());
    };
    let columns = match &scan.projection {
        Some(chosen) => chosen
            .iter()
            .map(|index| all.get(*index).cloned())
            .collect(),
        None => all.into_iter().map(Some).collect(),
    };
    let source = table.into_table_source();
    let scan = TableScanBuilder::from(TableScan { source, ..scan }).build()?;
    EncodedPlan::new(LogicalPlan::TableScan(scan), columns)
}

fn external_ids(internal_ids: Expr, dictionary: NodeDictionary) -> Expr {
    let signature = Signature::exact(vec![DataType::UInt32], Volatility::Stable);
    ScalarUDF::new_from_impl(ExternalId {
        dictionary,
        signature,
    })
    .call(vec![internal_ids])
}

/// Decodes internal ids. They are NULL where an outer join found no match.
#[derive(PartialEq, Eq)]
struct ExternalId {
    dictionary: NodeDictionary,
    signature: Signature,
}

impl ScalarUDFImpl for ExternalId {
    fn name(&self) -> &str {
        "external_id"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _types: &[DataType]) -> Result<DataType> {
        Ok(self.dictionary.graph.schema().id_data_type())
    }

    /// The column is as nullable as it was with external ids, which the nodes above rely on.
    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let field = Field::new(
            self.name(),
            self.return_type(&[])?,
            args.arg_fields[0].is_nullable(),
        );
        Ok(Arc::new(field))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let (graph, internal_ids) = (&self.dictionary.graph, call.args[0].to_array(1)?);
        let internal_ids = internal_ids.as_primitive::<UInt32Type>();
        if internal_ids.null_count() == 0 {
            return Ok(graph
                .names(bytemuck::cast_slice(internal_ids.values()))
                .into());
        }
        let ids = graph.names(&Vec::from_iter(internal_ids.iter().flatten().map(NodeId)));
        let present = Vec::from_iter(internal_ids.iter().map(|number| number.is_some()));
        Ok(scatter(ids, &present)?.into())
    }
}

impl Hash for ExternalId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl fmt::Debug for ExternalId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
