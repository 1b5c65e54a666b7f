//! Walks a syntax tree. Each type of visitor compiles a walk over all of sqlparser's types, which
//! takes tens of seconds, so there is only this one.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, Query, Select, VisitMut, VisitorMut};

use crate::{Error, Result};

pub enum Node<'a> {
    Select(&'a mut Select),
    Query(&'a mut Query),
    Expr(&'a mut Expr),
}

/// Passes each query, SELECT and expression of `tree` to `visit`, parents first, up to an error.
pub fn walk(tree: &mut impl VisitMut, visit: &mut dyn FnMut(Node) -> Result<()>) -> Result<()> {
    tree.visit(&mut Walker(visit))
        .break_value()
        .map_or(Ok(()), Err)
}

struct Walker<'a>(&'a mut dyn FnMut(Node) -> Result<()>);

impl Walker<'_> {
    fn pass(&mut self, node: Node) -> ControlFlow<Error> {
        (self.0)(node).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }
}

impl VisitorMut for Walker<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        self.pass(Node::Query(query))
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        self.pass(Node::Select(select))
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        self.pass(Node::Expr(expr))
    }
}
