//! Binds what may follow FROM beside a name: a file, one of our functions or one of our statements.

use std::sync::Arc;

use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use sqlparser::ast::{FunctionArg, Ident, Spanned, TableFactor};
use tidegraph_core::suggestion;

use super::{Binder, asof, ctes, evaluation};
use crate::context::StatementContext;
use crate::parse::{NestedStatement, PLACEHOLDER, folded};
use crate::tables::{SampleSource, Source, SourceTable};
use crate::{Error, Result, functions};

/// Fails unless DataFusion has a table function of this name.
fn check_built_in(context: &StatementContext, name: &str) -> Result<()> {
    let built_in = context.state.table_functions();
    if built_in.contains_key(name) {
        return Ok(());
    }
    let ours = functions::table_functions().map(|function| function.name);
    let hint = suggestion(name, ours.chain(built_in.keys().map(String::as_str)));
    Err(Error::invalid(format!("there is no table function named {name}{hint}")).about(name))
}

#[derive(Debug)]
pub struct RelationBinder {
    pub context: Arc<StatementContext>,
    pub nested: Vec<NestedStatement>,
}

impl RelationBinder {
    /// The source and the qualifier of its columns, or `None` if DataFusion is to bind the name.
    fn bind(
        &self,
        name: &Ident,
        args: Option<&[FunctionArg]>,
    ) -> Result<Option<(Arc<dyn Source>, String)>> {
        let binder = Binder::new(&self.context);
        match args {
            None if name.quote_style == Some('\'') => {
                let source = functions::quoted_path(&self.context, &name.value)?;
                let file = name.value.rsplit('/').next().unwrap_or_default();
                let stem = file.split('.').next().unwrap_or_default();
                Ok(Some((source, stem.to_lowercase())))
            }
            Some([number]) if name.value == PLACEHOLDER => {
                let statement = number.to_string().parse().ok();
                let Some(statement) = statement.and_then(|index: usize| self.nested.get(index))
                else {
                    return Ok(None);
                };
                Ok(Some((
                    nested(&binder, statement.clone())?,
                    format!("statement{number}"),
                )))
            }
            Some(args) => {
                let Some(function) =
                    functions::table_functions().find(|function| function.name == folded(name))
                else {
                    return check_built_in(&self.context, &folded(name)).map(|()| None);
                };
                Ok(Some((
                    binder.call(function, args)?,
                    function.name.to_owned(),
                )))
            }
            None => Ok(None),
        }
    }
}

/// sqlparser reads these for other databases, and DataFusion would pass over them in silence.
fn refuse_ignored_clauses(relation: &TableFactor) -> Result<()> {
    let message = match relation {
        TableFactor::Table { with_hints, .. } if !with_hints.is_empty() => {
            "options do not follow a table; write CREATE GRAPH g WITH (...) AS SELECT, \
             or for a file, FROM read('path', option => value)"
        }
        TableFactor::Table {
            sample: Some(_), ..
        }
        | TableFactor::Derived {
            sample: Some(_), ..
        } => {
            "a table cannot be sampled like this; use WHERE random() < 0.1, or SAMPLE NEGATIVE in brackets"
        }
        TableFactor::Table {
            with_ordinality: true,
            ..
        }
        | TableFactor::Function {
            with_ordinality: true,
            ..
        } => "WITH ORDINALITY is not supported; use row_number() OVER ()",
        _ => return Ok(()),
    };
    Err(Error::invalid(message).at(relation.span().start))
}

fn nested(binder: &Binder, statement: NestedStatement) -> Result<Arc<dyn Source>> {
    let NestedStatement::Sample {
        sampler,
        edges,
        limit,
    } = statement
    else {
        return evaluation::nested(binder, statement);
    };
    let mix = sampler
        .parse()
        .map_err(|error| Error::from(error).about(&sampler))?;
    let (graph, range) = (
        binder.context.graph(&edges.graph)?,
        binder.range(edges.bounds.as_deref())?,
    );
    Ok(Arc::new(SampleSource::new(
        graph,
        range,
        &mix,
        edges.options,
        limit,
        &binder.context.session.engine.memory,
        &binder.context.monitor,
    )?))
}

impl RelationPlanner for RelationBinder {
    fn plan_relation(
        &self,
        relation: TableFactor,
        planner: &mut dyn RelationPlannerContext,
    ) -> PlanResult<RelationPlanning> {
        let planned = |plan| RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, None)));
        if let Some(start) = ctes::recursion_start(&relation) {
            return ctes::with_text_views(planner.plan(start)?).map(planned);
        }
        if let Some(inner) = asof::marked_relation(&relation) {
            return asof::mark_plan(planner.plan(inner)?).map(planned);
        }
        refuse_ignored_clauses(&relation)?;
        let (name, args, alias) = match &relation {
            TableFactor::Table {
                name, args, alias, ..
            } => (name, args.as_ref().map(|call| &*call.args), alias),
            TableFactor::Function {
                name, args, alias, ..
            } => (name, Some(&**args), alias),
            _ => return Ok(RelationPlanning::Original(Box::new(relation))),
        };
        let bound = match name.0.as_slice() {
            [only] => only
                .as_ident()
                .map(|name| self.bind(name, args))
                .transpose()?,
            _ => None,
        };
        let Some((source, qualifier)) = bound.flatten() else {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        };
        let plan = SourceTable::new(source, &self.context.monitor).into_plan(&qualifier)?;
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(
            plan,
            alias.clone(),
        ))))
    }
}
