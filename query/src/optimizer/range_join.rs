//! Finds the joins that bound a column of one side by the other, and plans them as range joins.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use datafusion::common::{Column, DFSchema, DFSchemaRef, NullEquality};
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, ExprSchemable, JoinType, LogicalPlan, Operator, binary_expr};

use super::preserve_order::in_order;
use super::scans::{BaseScan, estimated_row_bytes, estimated_rows};
use super::time_bounds::{TimeBound, reads_only, time_bounds};
use super::{PlanningContext, can_compile};
use crate::operators::OperatorNode;
use crate::operators::range_join::{
    BYTES_PER_ROW, Bound, JoinColumn, Keys, Matches, Projection, RangeJoin, RangeJoinPlan,
};

/// `plan` as a range join, with only the `needed` columns if those are known.
pub fn use_range_join(
    plan: &LogicalPlan,
    needed: Option<&HashSet<&Column>>,
    context: &PlanningContext,
) -> Result<Option<LogicalPlan>> {
    if !matches!(plan, LogicalPlan::Join(_) | LogicalPlan::AsOfJoin(_)) {
        return Ok(None);
    }
    // Inputs whose columns share a name cannot be told apart in a condition.
    let inputs = plan.inputs();
    let Ok(both) = inputs[0].schema().join(inputs[1].schema()) else {
        return Ok(None);
    };
    let is_supported = |expr: &Expr| can_compile(expr) && !expr.is_volatile();
    if !plan.expressions().iter().all(is_supported) {
        return Ok(None);
    }
    let fits = |sides: &OrientedJoin| {
        let row_bytes = BYTES_PER_ROW + 2 * estimated_row_bytes(sides.build.schema());
        let rows = estimated_rows(sides.build).filter(|_| !sides.is_as_of());
        rows.is_none_or(|rows| rows <= context.memory_share / row_bytes)
    };
    let candidates = OrientedJoin::of(plan).into_iter().filter(fits);
    let candidates = candidates.filter_map(|sides| Candidate::new(sides, &both));
    let best = candidates.min_by_key(|candidate| {
        let rows = estimated_rows(candidate.sides.build).unwrap_or(usize::MAX);
        (!is_bounded_on_both_ends(&candidate.bounds), rows)
    });
    best.map(|best| best.into_plan(plan.schema(), needed, &both, context))
        .transpose()
}

/// A join with one choice of the side that is sorted.
#[derive(Clone)]
struct OrientedJoin<'a> {
    probe: &'a LogicalPlan,
    build: &'a LogicalPlan,
    /// Pairs of the probe side's key and the build side's.
    on: Vec<(Expr, Expr)>,
    conditions: Vec<Expr>,
    /// The kind of join, with the probe side on the left.
    join_type: JoinType,
    matches: Matches,
    is_swapped: bool,
}

impl<'a> OrientedJoin<'a> {
    fn of(plan: &'a LogicalPlan) -> Vec<Self> {
        use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi, Right};
        let (on, conditions, join_type, matches) = match plan {
            LogicalPlan::AsOfJoin(join) => {
                let condition = (*join.match_condition).clone();
                let matches = match condition.op {
                    Operator::Gt | Operator::GtEq => Matches::Latest,
                    _ => Matches::Earliest,
                };
                let condition = binary_expr(condition.left, condition.op, condition.right);
                (&join.on, vec![condition], Left, matches)
            }
            LogicalPlan::Join(join)
                if !join.null_aware && join.null_equality == NullEquality::NullEqualsNothing =>
            {
                let conditions = join.filter.iter().flat_map(split_conjunction).cloned();
                let matches = match join.join_type {
                    Inner | Left | Right => Matches::All,
                    LeftSemi | LeftAnti | LeftMark => Matches::Earliest,
                    _ => return Vec::new(),
                };
                (&join.on, conditions.collect(), join.join_type, matches)
            }
            _ => return Vec::new(),
        };
        let inputs = plan.inputs();
        let sides = Self {
            probe: inputs[0],
            build: inputs[1],
            on: on.clone(),
            conditions,
            join_type,
            matches,
            is_swapped: false,
        };
        match join_type {
            Inner => vec![sides.clone(), sides.swapped()],
            Right => vec![sides.swapped()],
            _ => vec![sides],
        }
    }

    fn is_as_of(&self) -> bool {
        self.join_type == JoinType::Left && self.matches != Matches::All
    }

    fn swapped(self) -> Self {
        Self {
            probe: self.build,
            build: self.probe,
            on: self.on.into_iter().map(|(a, b)| (b, a)).collect(),
            join_type: self.join_type.swap(),
            is_swapped: true,
            ..self
        }
    }

    /// The bound of the build side's ids, if the keys are a node or a pair of a graph's scan.
    fn node_bound(&self) -> Option<usize> {
        let scan = BaseScan::of(self.build).filter(|_| self.on.len() <= 2)?;
        let bound = |(_, key): &(Expr, Expr)| scan.source().node_bound(scan.column(key)?);
        self.on.iter().map(bound).collect::<Option<Vec<_>>>()?.pop()
    }

    /// Where each column of `schema`, the join's own, comes from.
    fn output_columns(&self, schema: &DFSchema) -> Vec<JoinColumn> {
        let probe = (0..self.probe.schema().fields().len()).map(JoinColumn::Probe);
        let build = (0..self.build.schema().fields().len()).map(JoinColumn::Build);
        match self.join_type {
            JoinType::LeftMark => probe.chain([JoinColumn::Mark]).collect(),
            _ if self.is_swapped => build.chain(probe).collect(),
            _ => probe.chain(build).take(schema.fields().len()).collect(),
        }
    }
}

/// A join whose conditions are divided into bounds on one expression of the build side, and the rest.
struct Candidate<'a> {
    sides: OrientedJoin<'a>,
    bounds: Vec<TimeBound>,
    other_conditions: Vec<Expr>,
}

fn is_bounded_on_both_ends<'a>(bounds: impl IntoIterator<Item = &'a TimeBound>) -> bool {
    BTreeSet::from_iter(bounds.into_iter().map(|bound| bound.is_upper)).len() == 2
}

impl<'a> Candidate<'a> {
    fn new(sides: OrientedJoin<'a>, both: &DFSchema) -> Option<Self> {
        let hashes_alike =
            |(probe, build): &(Expr, Expr)| match [probe, build].map(|it| it.get_type(both)) {
                [Ok(probe), Ok(build)] => probe == build && !probe.is_nested(),
                _ => false,
            };
        if !sides.on.iter().all(hashes_alike) {
            return None;
        }
        let solve = |condition: &Expr| time_bounds(condition, sides.build.schema(), both);
        let solved = Vec::from_iter(sides.conditions.iter().map(solve));
        let all = || solved.iter().flatten().flatten();
        let on_time = |time: &Expr| is_bounded_on_both_ends(all().filter(|it| it.time == *time));
        let time = all()
            .min_by_key(|bound| !on_time(&bound.time))?
            .time
            .clone();
        let (mut bounds, mut other_conditions) = (Vec::new(), Vec::new());
        for (condition, solved) in sides.conditions.iter().zip(solved) {
            match solved {
                Some(solved) if solved.iter().all(|it| it.time == time) => bounds.extend(solved),
                _ => other_conditions.push(condition.clone()),
            }
        }
        Some(Self {
            sides,
            bounds,
            other_conditions,
        })
    }

    fn into_plan(
        self,
        schema: &DFSchema,
        needed: Option<&HashSet<&Column>>,
        both: &DFSchema,
        context: &PlanningContext,
    ) -> Result<LogicalPlan> {
        let Self {
            sides,
            bounds,
            other_conditions,
        } = self;
        let (probe, build) = (sides.probe.schema(), sides.build.schema());
        let of_probe = |expr: &Expr| context.expr(expr, probe);
        let of_build = |expr: &Expr| context.expr(expr, build);
        let keys = Keys {
            probe: sides
                .on
                .iter()
                .map(|on| of_probe(&on.0))
                .collect::<Result<_>>()?,
            build: sides
                .on
                .iter()
                .map(|on| of_build(&on.1))
                .collect::<Result<_>>()?,
            node_bound: sides.node_bound(),
        };
        let equalities = Vec::from_iter(sides.on.iter().map(|(a, b)| a.clone().eq(b.clone())));
        let described = equalities
            .iter()
            .chain(&sides.conditions)
            .map(Expr::to_string);
        let described = Vec::from_iter(described).join(" AND ");
        let (probe_filter, mut residual): (Vec<_>, Vec<_>) =
            (other_conditions.into_iter()).partition(|it| reads_only(it, probe));
        if keys.node_bound.is_none() {
            residual.splice(0..0, equalities);
        }
        let residual = conjunction(residual).map(|filter| -> Result<_> {
            let inner = OrientedJoin {
                join_type: JoinType::Inner,
                ..sides.clone()
            };
            let (input, schema) = project(
                both,
                inner.output_columns(both),
                Some(&filter.column_refs()),
            )?;
            Ok((context.expr(&filter, &schema)?, input))
        });
        let compile = |bound: &TimeBound| -> Result<Bound> {
            let terms = (bound.sum.terms.iter()).map(|(sign, term)| Ok((*sign, of_probe(term)?)));
            Ok(Bound {
                is_upper: bound.is_upper,
                terms: terms.collect::<Result<_>>()?,
                constant: bound.sum.constant,
            })
        };
        let (output, schema) = project(schema, sides.output_columns(schema), needed)?;
        let plan = RangeJoinPlan {
            description: format!(
                "{}, {:?} matches of {described}",
                sides.join_type, sides.matches
            ),
            matches: sides.matches,
            emits_matched: sides.join_type != JoinType::LeftAnti,
            emits_unmatched: !matches!(sides.join_type, JoinType::Inner | JoinType::LeftSemi),
            keys,
            time: of_build(&bounds[0].time)?,
            bounds: bounds.iter().map(compile).collect::<Result<_>>()?,
            probe_filter: conjunction(probe_filter)
                .as_ref()
                .map(of_probe)
                .transpose()?,
            residual: residual.transpose()?,
            output,
        };
        // Among rows of equal time, an ASOF join chooses by their order.
        let build = in_order(sides.build).filter(|_| sides.is_as_of());
        let node = OperatorNode {
            operator: Arc::new(RangeJoin::new(Arc::new(plan))),
            inputs: vec![
                sides.probe.clone(),
                build.unwrap_or_else(|| sides.build.clone()),
            ],
            schema,
            grouped_by: None,
            is_serial: false,
            rows: estimated_rows(sides.probe),
        };
        Ok(node.into_plan())
    }
}

/// The `needed` columns of `schema`, whose columns come from `sources`.
fn project(
    schema: &DFSchema,
    sources: Vec<JoinColumn>,
    needed: Option<&HashSet<&Column>>,
) -> Result<(Projection, DFSchemaRef)> {
    let needed = needed.map(|needed| {
        BTreeSet::from_iter(
            needed
                .iter()
                .filter_map(|it| schema.maybe_index_of_column(it)),
        )
    });
    let kept =
        (0..sources.len()).filter(|it| needed.as_ref().is_none_or(|needed| needed.contains(it)));
    let field = |index: usize| {
        let (table, field) = schema.qualified_field(index);
        ((table.cloned(), field.clone()), sources[index])
    };
    let (fields, columns): (Vec<_>, Vec<_>) = kept.map(field).unzip();
    let schema = Arc::new(DFSchema::new_with_metadata(
        fields,
        schema.metadata().clone(),
    )?);
    let projection = Projection {
        columns,
        schema: schema.inner().clone(),
    };
    Ok((projection, schema))
}
