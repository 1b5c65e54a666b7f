//! Binds what may follow FROM beside a name: a file, one of our functions or one of our statements.

use std::sync::Arc;

use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use sqlparser::ast::{FunctionArg, Ident, Spanned, TableFactor};
use tidegraph_core::{Options, suggestion};

use super::{Binder, ctes};
use crate::parse::{Embedded, PLACEHOLDER, folded};
use crate::scope::Scope;
use crate::tables::{SampleSource, Source, Table};
use crate::{Error, Result, models, readers, tables};

/// A function that stands after FROM.
pub struct TableFunction {
    pub name: &'static str,
    /// The parameters that may be given without their name, in order.
    pub positional: &'static [&'static str],
    pub bind: Bind,
}

type Bind = fn(&Arc<Scope>, Options) -> Result<Arc<dyn Source>>;

impl TableFunction {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        [
            tables::TABLE_FUNCTIONS,
            readers::TABLE_FUNCTIONS,
            models::TABLE_FUNCTIONS,
        ]
        .into_iter()
        .flatten()
    }
}

/// Fails unless DataFusion has a table function of this name.
fn check_built_in(scope: &Scope, name: &str) -> Result<()> {
    let built_in = scope.state.table_functions();
    if built_in.contains_key(name) {
        return Ok(());
    }
    let ours = TableFunction::all().map(|function| function.name);
    let hint = suggestion(name, ours.chain(built_in.keys().map(String::as_str)));
    Err(Error::invalid(format!("there is no table function named {name}{hint}")).about(name))
}

#[derive(Debug)]
pub struct Relations {
    pub scope: Arc<Scope>,
    pub embedded: Vec<Embedded>,
}

impl Relations {
    /// The source and the qualifier of its columns, or `None` if DataFusion is to bind the name.
    fn bind(
        &self,
        name: &Ident,
        args: Option<&[FunctionArg]>,
    ) -> Result<Option<(Arc<dyn Source>, String)>> {
        let binder = Binder::new(&self.scope);
        match args {
            None if name.quote_style == Some('\'') => {
                let source = readers::read(&self.scope, Options::new([("path", &name.value)])?)?;
                let file = name.value.rsplit('/').next().unwrap_or_default();
                let stem = file.split('.').next().unwrap_or_default();
                Ok(Some((source, stem.to_lowercase())))
            }
            Some([number]) if name.value == PLACEHOLDER => {
                let statement = number.to_string().parse().ok();
                let Some(statement) = statement.and_then(|place: usize| self.embedded.get(place))
                else {
                    return Ok(None);
                };
                Ok(Some((
                    embedded(&binder, statement.clone())?,
                    format!("statement{number}"),
                )))
            }
            Some(args) => {
                let Some(function) =
                    TableFunction::all().find(|function| function.name == folded(name))
                else {
                    return check_built_in(&self.scope, &folded(name)).map(|()| None);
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

fn embedded(binder: &Binder, statement: Embedded) -> Result<Arc<dyn Source>> {
    let Embedded::Sample {
        sampler,
        edges,
        limit,
    } = statement
    else {
        return models::embedded(binder, statement);
    };
    let mix = sampler
        .parse()
        .map_err(|error| Error::from(error).about(&sampler))?;
    let (graph, range) = (
        binder.scope.graph(&edges.graph)?,
        binder.range(edges.bounds.as_deref())?,
    );
    Ok(Arc::new(SampleSource::new(
        graph,
        range,
        &mix,
        edges.options,
        limit,
        &binder.scope,
    )?))
}

impl RelationPlanner for Relations {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> PlanResult<RelationPlanning> {
        if let Some(start) = ctes::recursion_start(&relation) {
            let plan = ctes::with_text_views(context.plan(start)?)?;
            let planned = PlannedRelation::new(plan, None);
            return Ok(RelationPlanning::Planned(Box::new(planned)));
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
        let plan = Table::new(source, &self.scope.monitor).into_plan(&qualifier)?;
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(
            plan,
            alias.clone(),
        ))))
    }
}
