//! Compiles the expression after PREDICT, so that a model can evaluate it on rows of its choosing.
//!
//! It is planned as a SELECT, and so means what it does there. The result needs no runtime, as it
//! is evaluated inside other queries.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions, new_empty_array};
use arrow::compute::{cast, filter_record_batch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::optimizer::Optimizer;
use datafusion::optimizer::simplify_expressions::SimplifyExpressions;
use datafusion::physical_expr::aggregate::{LoweredAggregate, LoweredAggregateBuilder};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments, Ident};
use tidegraph_learning::label::{Expression, Term};

use super::Binder;
use super::walk::{Node, walk};
use crate::context::StatementContext;
use crate::parse::{folded, parse_query};
use crate::{Error, Result, functions};

/// One node of the plan, with the schema of its input.
enum Step {
    Project(SchemaRef, Vec<Arc<dyn PhysicalExpr>>),
    Aggregate(SchemaRef, Vec<LoweredAggregate>),
}

struct Compiled {
    columns: Vec<String>,
    data_type: DataType,
    steps: Vec<Step>,
    terms: Vec<Term>,
}

/// Compiles `expression` over the rows of `relation`, which it knows as `alias`.
pub fn compile(
    context: &Arc<StatementContext>,
    expression: &str,
    [relation, alias]: [&str; 2],
) -> Result<Arc<dyn Expression>> {
    let [from, name] = [relation, alias].map(|name| Ident::with_quote('"', name));
    let mut query = parse_query(&format!("SELECT ({expression}) FROM {from} AS {name}"))?;
    let (mut terms, mut queries) = (Vec::<(String, String)>::new(), 0);
    walk(&mut *query.ast, &mut |node| {
        queries += usize::from(matches!(node, Node::Query(_)));
        match node {
            Node::Expr(ast::Expr::Function(call))
                if functions::called_by(call).is_none() && call.over.is_none() =>
            {
                let term = term_of(context, call);
                terms.extend(term.filter(|term| !terms.contains(term)));
                Ok(())
            }
            Node::Expr(ast::Expr::Function(_)) => Err(unsupported()),
            _ if queries > 1 => Err(unsupported()),
            _ => Ok(()),
        }
    })?;
    let (plan, state) = (Binder::plan(context, query)?, &context.state);
    let plan = (state.analyzer()).execute_and_check(plan, state.config_options(), |_, _| ())?;
    let simplifier = Optimizer::with_rules(vec![Arc::new(SimplifyExpressions::new())]);
    let plan = simplifier.optimize(plan, state, |_, _| ())?;
    let mut compiled = Compiled {
        columns: Vec::new(),
        data_type: plan.schema().field(0).data_type().clone(),
        steps: Vec::new(),
        terms: Vec::new(),
    };
    compiled.add_steps(&plan, context)?;
    for (name, sql) in terms {
        (compiled.terms).push((name, compile(context, &sql, [relation, alias])?));
    }
    Ok(Arc::new(compiled))
}

fn unsupported() -> Error {
    Error::invalid(
        "a target reads only its own rows, with no subquery, window function, unnest or model; store such a value as a column first",
    )
}

/// If `call` is an aggregate that does more than count: a name for what it takes from a row, and
/// that in SQL.
fn term_of(context: &StatementContext, call: &ast::Function) -> Option<(String, String)> {
    let name = folded(call.name.0.last()?.as_ident()?);
    context.state.aggregate_functions().get(&name)?;
    let FunctionArguments::List(list) = &call.args else {
        return None;
    };
    let value = match list.args.first() {
        Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(value))) => match value {
            ast::Expr::Value(_) => None,
            ast::Expr::Identifier(name) if ["src", "dst", "ts"].contains(&&*folded(name)) => None,
            _ => Some(value),
        },
        _ => None,
    };
    let is_count = name == "count" && list.duplicate_treatment.is_none();
    let value = value.map(|value| match is_count {
        true => format!("({value}) IS NOT NULL"),
        false => value.to_string(),
    });
    match (value, &call.filter) {
        (None, None) => None,
        (Some(value), None) => Some((value.clone(), value)),
        (None, Some(test)) => Some((format!("({test})"), format!("({test}) IS TRUE"))),
        (Some(value), Some(test)) => Some((
            format!("({value} where {test})"),
            format!("CASE WHEN {test} THEN {value} END"),
        )),
    }
}

impl Compiled {
    fn add_steps(&mut self, plan: &LogicalPlan, context: &StatementContext) -> Result<()> {
        let (input, expressions) = match plan {
            LogicalPlan::Projection(it) => (&it.input, &it.expr),
            LogicalPlan::Aggregate(it) if it.group_expr.is_empty() => (&it.input, &it.aggr_expr),
            _ => return Err(unsupported()),
        };
        let mut schema = DFSchema::clone(input.schema());
        if let LogicalPlan::SubqueryAlias(_) = &**input {
            let is_read = |name: &String| {
                (expressions.iter()).any(|it| it.column_refs().iter().any(|it| it.name == *name))
            };
            let read = schema.iter().filter(|(_, field)| is_read(field.name()));
            let read = Vec::from_iter(read.map(|(table, field)| (table.cloned(), field.clone())));
            self.columns = read.iter().map(|(_, field)| field.name().clone()).collect();
            schema = DFSchema::new_with_metadata(read, schema.metadata().clone())?;
        } else {
            self.add_steps(input, context)?;
        }
        let (props, planning) = (
            context.state.execution_props(),
            &PhysicalPlanningContext::default(),
        );
        let nullable = schema
            .fields()
            .iter()
            .map(|it| Field::clone(it).with_nullable(true));
        let (fields, each) = (
            Arc::new(Schema::new(Vec::from_iter(nullable))),
            expressions.iter(),
        );
        self.steps.push(match plan {
            LogicalPlan::Aggregate(_) => {
                let lower = |it| {
                    LoweredAggregateBuilder::new(it, &schema, &fields, props, planning).build()
                };
                Step::Aggregate(
                    fields.clone(),
                    each.map(lower).collect::<std::result::Result<_, _>>()?,
                )
            }
            _ => {
                let lower = |it| create_physical_expr(it, &schema, props, planning);
                Step::Project(
                    fields,
                    each.map(lower).collect::<std::result::Result<_, _>>()?,
                )
            }
        });
        Ok(())
    }

    fn run(
        &self,
        mut columns: Vec<ArrayRef>,
        mut rows: usize,
        groups: &[Range<usize>],
    ) -> Result<ArrayRef> {
        for step in &self.steps {
            let (Step::Project(schema, _) | Step::Aggregate(schema, _)) = step;
            let typed = columns.iter().zip(schema.fields());
            let typed = typed.map(|(values, field)| Ok(cast(values, field.data_type())?));
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            let batch = RecordBatch::try_new_with_options(
                schema.clone(),
                typed.collect::<Result<_>>()?,
                &options,
            )?;
            columns = match step {
                Step::Project(_, all) => all
                    .iter()
                    .map(|it| values_of(it, &batch))
                    .collect::<Result<_>>()?,
                Step::Aggregate(_, all) => {
                    rows = groups.len();
                    all.iter()
                        .map(|it| aggregate(it, &batch, groups))
                        .collect::<Result<_>>()?
                }
            };
        }
        Ok(columns.swap_remove(0))
    }
}

fn values_of(expression: &Arc<dyn PhysicalExpr>, batch: &RecordBatch) -> Result<ArrayRef> {
    Ok(expression.evaluate(batch)?.into_array(batch.num_rows())?)
}

/// The value of one aggregate for each of `groups` of rows. A sum of nothing is 0.
fn aggregate(
    call: &LoweredAggregate,
    batch: &RecordBatch,
    groups: &[Range<usize>],
) -> Result<ArrayRef> {
    let function = &call.aggregate;
    let keys = function.order_bys().iter().map(|key| key.expr.clone());
    let inputs = function.expressions().into_iter().chain(keys);
    let mut batch = batch.clone();
    // For each row, how many earlier ones pass the filter.
    let mut passed = Vec::from_iter(0..=batch.num_rows());
    if let Some(test) = &call.filter {
        let passes = values_of(test, &batch)?;
        for (row, passes) in passes.as_boolean().iter().enumerate() {
            passed[row + 1] = passed[row] + usize::from(passes == Some(true));
        }
        batch = filter_record_batch(&batch, passes.as_boolean())?;
    }
    let inputs = inputs
        .map(|it| values_of(&it, &batch))
        .collect::<Result<Vec<_>>>()?;
    let of_rows = |rows: Range<usize>| {
        let mut accumulator = function.create_accumulator()?;
        if !rows.is_empty() {
            let own = inputs
                .iter()
                .map(|values| values.slice(rows.start, rows.len()));
            accumulator.update_batch(&Vec::from_iter(own))?;
        }
        match accumulator.evaluate()? {
            null if null.is_null() && function.fun().name() == "sum" => {
                ScalarValue::new_zero(&null.data_type())
            }
            value => Ok(value),
        }
    };
    let (of_none, mut values) = (of_rows(0..0)?, Vec::with_capacity(groups.len()));
    for group in groups {
        values.push(match passed[group.start]..passed[group.end] {
            rows if rows.is_empty() => of_none.clone(),
            rows => of_rows(rows)?,
        });
    }
    match values.is_empty() {
        true => Ok(new_empty_array(&of_none.data_type())),
        false => Ok(ScalarValue::iter_to_array(values)?),
    }
}

impl Expression for Compiled {
    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn data_type(&self) -> DataType {
        self.data_type.clone()
    }

    fn is_aggregate(&self) -> bool {
        (self.steps.iter()).any(|step| matches!(step, Step::Aggregate(..)))
    }

    fn evaluate(
        &self,
        columns: Vec<ArrayRef>,
        rows: usize,
        groups: &[Range<usize>],
    ) -> tidegraph_learning::Result<ArrayRef> {
        let invalid =
            |error: Error| tidegraph_learning::Error::Invalid(error.message().to_string());
        self.run(columns, rows, groups).map_err(invalid)
    }

    fn terms(&self) -> &[Term] {
        &self.terms
    }
}
