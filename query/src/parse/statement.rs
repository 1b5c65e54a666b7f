//! The statements, as parsed. Names are folded to lower case unless they were quoted.

use sqlparser::ast::{self, Expr};
use sqlparser::tokenizer::Location;
use tidegraph_core::Options;
use tidegraph_learning::label::PredictClause;
use tidegraph_storage::{Alteration, ObjectKind, Property};

#[derive(Debug)]
pub enum Statement {
    Query(Query),
    Explain {
        query: Query,
        analyze: bool,
        verbose: bool,
    },
    /// A graph or a table. It has `columns` or `contents`, and a table may have both.
    Create {
        target: CreateTarget,
        columns: Vec<Property>,
        contents: Option<Contents>,
        options: Options,
    },
    CreateView {
        target: CreateTarget,
        query: Query,
        /// Where the query starts in the script.
        start: Location,
        /// The query's text, with its parameters written out.
        sql: String,
    },
    Alter {
        kind: ObjectKind,
        name: String,
        alteration: Alteration,
    },
    Insert {
        table: String,
        columns: Vec<String>,
        query: Query,
    },
    Delete {
        table: String,
        /// Returns the row id of each row to delete.
        row_ids: Query,
    },
    Update {
        table: String,
        columns: Vec<String>,
        /// Returns the ascending row ids of the rows to change, and then a value for each column.
        values: Query,
    },
    Begin {
        read_only: bool,
    },
    Commit,
    Rollback,
    CopyFrom {
        table: String,
        path: String,
        options: Options,
    },
    CopyTo {
        query: Query,
        path: String,
        options: Options,
    },
    Drop {
        kind: ObjectKind,
        name: String,
        if_exists: bool,
    },
    /// One graph or table, or else all.
    Compact(Option<String>),
    /// Without a value, the setting goes back to its default.
    Set {
        name: String,
        value: Option<String>,
    },
    Check,
    /// The path of the copy.
    Backup(String),
    Show(Listing),
    Summarize(Query),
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
        options: Options,
    },
}

/// The name of something new, and what to do if it is taken.
#[derive(Debug)]
pub struct CreateTarget {
    pub kind: ObjectKind,
    pub name: String,
    pub is_temporary: bool,
    pub or_replace: bool,
    pub if_not_exists: bool,
}

/// The first rows of a graph or a table.
#[derive(Debug)]
pub enum Contents {
    Files(String),
    Query(Query),
}

/// What SHOW lists.
#[derive(Debug, Clone)]
pub enum Listing {
    Graphs,
    Models,
    Tables,
    Functions,
    Settings,
    /// The definition of one graph, table or view, or else of all.
    Schema(Option<String>),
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

/// `g [WHERE bounds] [PREDICT expression FOR EACH unit] [WITH (options)]`.
#[derive(Debug, Clone)]
pub struct EdgeSelection {
    pub graph: String,
    pub bounds: Option<Box<Expr>>,
    pub predict: Option<PredictClause>,
    pub options: Options,
}

#[derive(Debug, Clone)]
pub enum Periods {
    Month,
    Week,
    Day,
    Dates(Vec<Expr>),
}
