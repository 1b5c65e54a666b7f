//! From a parsed query to a logical plan: names are bound here, and DataFusion does the rest.

mod aggregates;
mod arguments;
mod asof;
mod bounds;
mod coercion;
mod column_aliases;
mod ctes;
mod evaluation;
mod expressions;
mod relations;
mod set_operations;
mod subqueries;
mod syntax;
mod using;
mod walk;

use std::sync::{Arc, LazyLock};

use arrow::array::{RecordBatch, UInt64Array};
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{DFSchema, ScalarValue, TableReference};
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::error::Result as PlanResult;
use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::planner::{
    ContextProvider, ExprPlanner, RelationPlanner, TypePlanner,
};
use datafusion::logical_expr::{
    AggregateUDF, Expr, HigherOrderUDF, LogicalPlan, LogicalPlanBuilder, ScalarUDF, TableSource,
    WindowUDF, lit,
};
use datafusion::sql::planner::{ParserOptions, PlannerContext, SqlToRel};
use sqlparser::ast;

use crate::context::{MemoryTable, Relation, StatementContext};
use crate::functions::{self, ScalarFunction};
use crate::parse::{NestedStatement, Query, WITH_ROW_IDS};
use crate::tables::{SourceTable, StreamSource, with_row_id_column};
use crate::time::TimePlanner;
use crate::{Error, Result};
pub use evaluation::cross_validation;
pub use expressions::compile;
use syntax::SqlOperatorPlanner;
use walk::{Node, walk};

/// How many views may lie inside each other. It also stops a view that refers to itself.
const MAX_VIEW_DEPTH: usize = 32;
/// The stack that planning one query may need. Each view inside it needs that again.
const PLANNER_STACK: usize = 1 << 20;

/// Tells DataFusion's planner what the names in one query mean.
pub struct Binder {
    pub context: Arc<StatementContext>,
    view_depth: usize,
    relations: Vec<Arc<dyn RelationPlanner>>,
}

impl Binder {
    /// A binder for expressions that stand outside any query.
    pub fn new(context: &Arc<StatementContext>) -> Self {
        Self::within(context, Vec::new(), 0)
    }

    fn within(
        context: &Arc<StatementContext>,
        nested: Vec<NestedStatement>,
        view_depth: usize,
    ) -> Self {
        let context = context.clone();
        let ours = relations::RelationBinder {
            context: context.clone(),
            nested,
        };
        Self {
            context,
            view_depth,
            relations: vec![Arc::new(ours)],
        }
    }

    pub fn plan(context: &Arc<StatementContext>, query: Query) -> Result<LogicalPlan> {
        corrected(Self::plan_nested(context, query, 0)?, context)
    }

    /// A view's plan becomes part of the outer one, and is corrected with it.
    fn plan_nested(
        context: &Arc<StatementContext>,
        mut query: Query,
        view_depth: usize,
    ) -> Result<LogicalPlan> {
        walk(&mut *query.ast, &mut prepare)?;
        let binder = Self::within(context, query.nested, view_depth);
        let plan = binder
            .planner()
            .sql_statement_to_plan(ast::Statement::Query(query.ast))?;
        if matches!(plan, LogicalPlan::Ddl(_) | LogicalPlan::Dml(_)) {
            return Err(Error::invalid(
                "a query cannot write; use CREATE, INSERT, UPDATE or DELETE as a statement of its own",
            ));
        }
        Ok(plan)
    }

    fn planner(&self) -> SqlToRel<'_, Self> {
        SqlToRel::new_with_options(self, ParserOptions::from(&self.options().sql_parser))
    }

    /// The values of expressions that refer to no column, such as `now() - INTERVAL '1 day'`.
    pub fn constants(&self, exprs: Vec<ast::Expr>) -> Result<Vec<ScalarValue>> {
        let (planner, no_columns) = (self.planner(), DFSchema::empty());
        let mut planned = Vec::new();
        for mut expr in exprs {
            walk(&mut expr, &mut prepare)?;
            planned.push(planner.sql_to_expr(expr, &no_columns, &mut PlannerContext::new())?);
        }
        self.values_of(planned)
    }

    fn values_of(&self, mut planned: Vec<Expr>) -> Result<Vec<ScalarValue>> {
        if planned.iter().any(|expr| expr.as_literal().is_none()) {
            let named = planned
                .into_iter()
                .enumerate()
                .map(|(at, expr)| expr.alias(at.to_string()));
            let plan = LogicalPlanBuilder::empty(true).project(named)?.build()?;
            let plan = corrected(plan, &self.context)?;
            planned = self.context.state.optimize(&plan)?.expressions();
        }
        let value = |expr: Expr| match expr.unalias() {
            Expr::Literal(value, _) => Ok(value),
            other => self.evaluate(other),
        };
        planned.into_iter().map(value).collect()
    }

    /// Evaluates what the optimizer leaves: volatile functions, and expressions that fail.
    fn evaluate(&self, expr: Expr) -> Result<ScalarValue> {
        let no_columns = DFSchema::empty();
        let physical = self.context.state.create_physical_expr(expr, &no_columns)?;
        let one_row = arrow::array::RecordBatchOptions::new().with_row_count(Some(1));
        let batch =
            RecordBatch::try_new_with_options(no_columns.inner().clone(), vec![], &one_row)?;
        Ok(ScalarValue::try_from_array(
            &physical.evaluate(&batch)?.into_array(1)?,
            0,
        )?)
    }

    fn table(&self, name: &str, with_row_ids: bool) -> Result<Arc<dyn TableSource>> {
        let monitor = &self.context.monitor;
        let table = match self.context.relation(name)? {
            Relation::Graph(graph) => SourceTable::graph(graph, monitor),
            Relation::Table(table) => SourceTable::stored(table, monitor),
            Relation::Temporary(table) => {
                SourceTable::new(Arc::new(temporary_source(&table, with_row_ids)?), monitor)
            }
            Relation::View(query) => return self.view(name, query),
        };
        let table = if with_row_ids {
            table.with_row_ids()
        } else {
            table
        };
        Ok(table.into_table_source())
    }

    fn view(&self, name: &str, query: Query) -> Result<Arc<dyn TableSource>> {
        if self.view_depth == MAX_VIEW_DEPTH {
            let message =
                format!("the view {name} refers to itself, or lies {MAX_VIEW_DEPTH} views deep");
            return Err(Error::invalid(message));
        }
        let reads = self.context.reads.lock().clone();
        let plan = || Self::plan_nested(&self.context, query, self.view_depth + 1);
        let plan = stacker::maybe_grow(PLANNER_STACK, 4 * PLANNER_STACK, plan);
        let plan = plan.map_err(|error| error.in_view(name))?;
        *self.context.reads.lock() = reads;
        Ok(provider_as_source(Arc::new(ViewTable::new(plan, None))))
    }
}

fn temporary_source(table: &MemoryTable, with_row_ids: bool) -> Result<StreamSource> {
    let (mut schema, mut batches) = (table.schema.clone(), table.batches.clone());
    if with_row_ids {
        schema = with_row_id_column(&schema);
        let mut row_ids = 0..;
        for batch in &mut batches {
            let own = Vec::from_iter(row_ids.by_ref().take(batch.num_rows()));
            let columns = [batch.columns(), &[Arc::new(UInt64Array::from(own)) as _]].concat();
            *batch = RecordBatch::try_new(schema.clone(), columns)?;
        }
    }
    Ok(StreamSource::ready("a temporary table", schema, batches))
}

/// Turns a part of the syntax tree into one that DataFusion plans rightly.
fn prepare(node: Node) -> Result<()> {
    match node {
        Node::Query(query) => {
            if let ast::SetExpr::Values(values) = &mut *query.body {
                coercion::keep_text(values);
            }
            ctes::prepare(query)?;
            syntax::fetch_as_limit(query)?;
            using::mark_order_keys(query)
        }
        Node::Select(select) => {
            column_aliases::add(select)?;
            using::mark_keys(select)?;
            asof::mark_relations(select);
            Ok(())
        }
        Node::Expr(ast::Expr::Function(call)) => arguments::make_positional(call),
        Node::Expr(expr) => {
            syntax::rewrite_operator(expr);
            Ok(())
        }
    }
}

/// Corrects what DataFusion has planned, before it analyses the types.
fn corrected(plan: LogicalPlan, context: &StatementContext) -> Result<LogicalPlan> {
    let plan = set_operations::rewrite(plan)?;
    let correct = |node| {
        let node = coercion::rewrite(node, context)?;
        let node = node.transform_data(subqueries::aggregate_look_ups)?;
        let node = node.transform_data(subqueries::hoist)?;
        node.transform_data(aggregates::rewrite)
    };
    let plan = plan.transform_up_with_subqueries(correct)?.data;
    let finish = |node| asof::rewrite(node)?.transform_data(ctes::inline_where_safe);
    Ok(plan.transform_up_with_subqueries(finish)?.data)
}

impl ContextProvider for Binder {
    fn get_table_source(&self, name: TableReference) -> PlanResult<Arc<dyn TableSource>> {
        match name {
            TableReference::Bare { table } => Ok(self.table(&table, false)?),
            TableReference::Partial { schema, table } if &*schema == WITH_ROW_IDS => {
                Ok(self.table(&table, true)?)
            }
            _ => Err(Error::invalid(format!(
                "there is no graph or table named {name}; to read a file, put its path in single quotes"
            ))
            .into()),
        }
    }

    fn get_table_function_source(
        &self,
        name: &str,
        args: Vec<Expr>,
    ) -> PlanResult<Arc<dyn TableSource>> {
        let built_in = self.context.state.table_functions();
        let Some(function) = built_in.get(&name.to_lowercase()) else {
            return datafusion::common::plan_err!("there is no table function named {name}");
        };
        let args = Vec::from_iter(self.values_of(args)?.into_iter().map(lit));
        let args = datafusion::catalog::TableFunctionArgs::new(&args, &self.context.state);
        Ok(provider_as_source(
            function.create_table_provider_with_args(args)?,
        ))
    }

    fn create_cte_work_table(
        &self,
        name: &str,
        schema: SchemaRef,
    ) -> PlanResult<Arc<dyn TableSource>> {
        Ok(provider_as_source(Arc::new(CteWorkTable::new(
            name, schema,
        ))))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        static PLANNERS: LazyLock<Vec<Arc<dyn ExprPlanner>>> = LazyLock::new(|| {
            let ours: [Arc<dyn ExprPlanner>; _] =
                [Arc::new(SqlOperatorPlanner), Arc::new(TimePlanner)];
            [&ours, &SessionStateDefaults::default_expr_planners()[..]].concat()
        });
        &PLANNERS
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        Some(Arc::new(TimePlanner))
    }

    fn get_relation_planners(&self) -> &[Arc<dyn RelationPlanner>] {
        &self.relations
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        let built_in = self.context.state.scalar_functions().get(name).cloned();
        let ours = Some(functions::scalars_named(name)).filter(|it| !it.is_empty());
        built_in.or_else(|| Some(ScalarFunction::bind(ours?, &self.context)))
    }

    fn get_higher_order_meta(&self, name: &str) -> Option<Arc<HigherOrderUDF>> {
        self.context
            .state
            .higher_order_functions()
            .get(name)
            .cloned()
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        let function = self.context.state.aggregate_functions().get(name);
        function.cloned().map(aggregates::accepting_intervals)
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        self.context.state.window_functions().get(name).cloned()
    }

    fn get_variable_type(&self, _names: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        self.context.state.config_options()
    }

    fn udf_names(&self) -> Vec<String> {
        let ours = functions::scalar_functions().map(|function| function.name.to_owned());
        ours.chain(self.context.state.scalar_functions().keys().cloned())
            .collect()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        self.context
            .state
            .higher_order_functions()
            .keys()
            .cloned()
            .collect()
    }

    fn udaf_names(&self) -> Vec<String> {
        self.context
            .state
            .aggregate_functions()
            .keys()
            .cloned()
            .collect()
    }

    fn udwf_names(&self) -> Vec<String> {
        self.context
            .state
            .window_functions()
            .keys()
            .cloned()
            .collect()
    }
}
