//! Walks a syntax tree. Each type of visitor compiles a walk over all of sqlparser's types, which
//! takes tens of seconds, so there is only this one.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, Ident, Query, Select, VisitMut, VisitorMut};

use crate::{Error, Result};

pub enum Node<'a> {
    Select(&'a mut Select),
    Query(&'a mut Query),
    Expr(&'a mut Expr),
}

/// Passes each query, SELECT and expression of `tree` to `visit`, parents first, up to an error.
pub fn walk(tree: &mut impl VisitMut, visit: &mut dyn FnMut(Node) -> Result<()>) -> Result<()> {
    Visitor::Nodes(visit).run(tree)
}

/// Replaces each unqualified name in `expr`, outside its subqueries, by the result of `replace`.
pub fn walk_names(expr: &mut Expr, replace: &mut dyn FnMut(&Ident) -> Option<Expr>) -> Result<()> {
    Visitor::Names(replace, 0).run(expr)
}

enum Visitor<'a> {
    Nodes(&'a mut dyn FnMut(Node) -> Result<()>),
    /// With the number of subqueries around the current node.
    Names(&'a mut dyn FnMut(&Ident) -> Option<Expr>, usize),
}

impl Visitor<'_> {
    fn run(mut self, tree: &mut impl VisitMut) -> Result<()> {
        tree.visit(&mut self).break_value().map_or(Ok(()), Err)
    }

    fn pass(&mut self, node: Node) -> ControlFlow<Error> {
        match self {
            Self::Nodes(visit) => {
                visit(node).map_or_else(ControlFlow::Break, ControlFlow::Continue)
            }
            Self::Names(_, depth) => {
                *depth += usize::from(matches!(node, Node::Query(_)));
                ControlFlow::Continue(())
            }
        }
    }
}

impl VisitorMut for Visitor<'_> {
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

    fn post_visit_query(&mut self, _query: &mut Query) -> ControlFlow<Error> {
        if let Self::Names(_, depth) = self {
            *depth -= 1;
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        if let (Self::Names(replace, 0), Expr::Identifier(name)) = (self, &*expr)
            && let Some(replacement) = replace(name)
        {
            *expr = replacement;
        }
        ControlFlow::Continue(())
    }
}
