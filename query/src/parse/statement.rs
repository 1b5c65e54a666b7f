//! The statements, as parsed. Names are folded to lower case unless they were quoted.

use sqlparser::ast::{self, Expr};
use tidegraph_core::Options;
use tidegraph_storage::Property;

#[derive(Debug)]
pub enum Statement {
    Query(Query),
    Explain {
        query: Query,
        analyze: bool,
        verbose: bool,
    },
    CreateGraph {
        target: CreateTarget,
        contents: GraphContents,
        options: Options,
    },
    CreateTable {
        target: CreateTarget,
        columns: Vec<Property>,
        query: Option<Query>,
    },
    CreateView {
        target: CreateTarget,
        query: Query,
    },
    Insert {
        table: String,
        columns: Vec<String>,
        query: Query,
    },
    Delete {
        graph: String,
        /// Returns the row id of each row to delete.
        row_ids: Query,
    },
    CopyFrom {
        graph: String,
        path: String,
        options: Options,
    },
    CopyTo {
        query: Query,
        path: String,
        options: Options,
    },
    Drop {
        object: Object,
        name: String,
        if_exists: bool,
    },
    /// One graph, or else all.
    Compact(Option<String>),
    /// Without a value, the setting goes back to its default.
    Set {
        name: String,
        value: Option<String>,
    },
    ShowSettings,
    Check,
    /// The path of the copy.
    Backup(String),
    Show(Object),
    /// The topic, which may be empty.
    Help(String),
    DescribeName(String),
    DescribeQuery(Query),
    Train {
        target: CreateTarget,
        kind: String,
        edges: EdgeSelection,
    },
    ExportModel {
        model: String,
        path: String,
    },
    ImportModel {
        target: CreateTarget,
        path: String,
        graph: String,
    },
}

/// The name of something new, and what to do if it is taken.
#[derive(Debug)]
pub struct CreateTarget {
    pub name: String,
    pub or_replace: bool,
    pub if_not_exists: bool,
}

#[derive(Debug)]
pub enum GraphContents {
    Files(String),
    Query(Query),
    Columns(Vec<Property>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Object {
    Graph,
    Model,
    /// A temporary table or view.
    Table,
}

/// A SELECT, in which each of our statements in brackets is a placeholder for one of `nested`.
#[derive(Debug, Clone)]
pub struct Query {
    pub ast: Box<ast::Query>,
    pub nested: Vec<NestedStatement>,
}

/// A statement of ours that returns rows, and can stand wherever a subquery can.
#[derive(Debug, Clone)]
pub enum NestedStatement {
    Sample {
        sampler: String,
        edges: EdgeSelection,
        limit: Option<usize>,
    },
    Evaluate {
        model: String,
        graph: Option<String>,
        bounds: Option<Box<Expr>>,
        options: Options,
    },
    CrossValidate {
        kinds: Vec<String>,
        edges: EdgeSelection,
        by: Periods,
    },
}

/// `g [WHERE bounds] [WITH (options)]`.
#[derive(Debug, Clone)]
pub struct EdgeSelection {
    pub graph: String,
    pub bounds: Option<Box<Expr>>,
    pub options: Options,
}

#[derive(Debug, Clone)]
pub enum Periods {
    Month,
    Week,
    Day,
    Dates(Vec<Expr>),
}
