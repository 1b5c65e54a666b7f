//! The statements, as parsed. Names are folded to lower case unless they were quoted.

use sqlparser::ast::{self, Expr};
use tidegraph_core::Options;
use tidegraph_storage::Property;

#[derive(Debug)]
#[cfg_attr(not(feature = "models"), allow(dead_code))]
pub enum Statement {
    Query(Query),
    Explain {
        query: Query,
        analyze: bool,
        verbose: bool,
    },
    CreateGraph {
        target: Creation,
        contents: GraphContents,
        options: Options,
    },
    CreateTable {
        target: Creation,
        columns: Vec<Property>,
        query: Option<Query>,
    },
    CreateView {
        target: Creation,
        query: Query,
    },
    Insert {
        table: String,
        columns: Vec<String>,
        query: Query,
    },
    Delete {
        graph: String,
        /// Gives the arrival number of each row to delete.
        numbers: Query,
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
        target: Creation,
        kind: String,
        edges: Selection,
    },
    ExportModel {
        model: String,
        path: String,
    },
    ImportModel {
        target: Creation,
        path: String,
        graph: String,
    },
}

/// The name of something new, and what to do if it is taken.
#[derive(Debug)]
pub struct Creation {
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

/// A SELECT, in which each of our statements in brackets is a placeholder for one of `embedded`.
#[derive(Debug, Clone)]
pub struct Query {
    pub ast: Box<ast::Query>,
    pub embedded: Vec<Embedded>,
}

/// A statement of ours that returns rows, and can stand wherever a subquery can.
#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "models"), allow(dead_code))]
pub enum Embedded {
    Sample {
        sampler: String,
        edges: Selection,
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
        edges: Selection,
        by: Periods,
    },
}

/// `g [WHERE bounds] [WITH (options)]`.
#[derive(Debug, Clone)]
pub struct Selection {
    pub graph: String,
    pub bounds: Option<Box<Expr>>,
    pub options: Options,
}

#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "models"), allow(dead_code))]
pub enum Periods {
    Month,
    Week,
    Day,
    Dates(Vec<Expr>),
}
