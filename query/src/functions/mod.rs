//! The functions that Tidegraph adds to SQL. A new one is its own code and one entry here.

mod algorithms;
mod catalog;
mod chat;
mod encoder;
mod files;
mod label_models;
mod link_models;
mod neighbors;
mod nodes;
mod recommend;
mod scalar;

use std::sync::{Arc, LazyLock};

use sqlparser::ast::{FunctionArg, FunctionArguments};
use tidegraph_core::Options;

use crate::Result;
use crate::context::StatementContext;
use crate::parse::folded;
use crate::tables::Source;
pub use catalog::{FunctionInfo, builtin_functions, own_functions};
pub use files::{quoted_path, read};
use neighbors::Neighbors;
use nodes::Nodes;
pub use scalar::{ScalarFunction, option_text};

/// A function that stands after FROM.
pub struct TableFunction {
    pub name: &'static str,
    /// The parameters that may be given without their name, in order.
    pub positional: &'static [&'static str],
    pub bind: Bind,
}

type Bind =
    &'static (dyn Fn(&Arc<StatementContext>, Options) -> Result<Arc<dyn Source>> + Send + Sync);

const TABLE_FUNCTIONS: &[TableFunction] = &[
    TableFunction {
        name: "nodes",
        positional: Nodes::POSITIONAL,
        bind: &Nodes::bind,
    },
    TableFunction {
        name: "neighbors",
        positional: Neighbors::POSITIONAL,
        bind: &Neighbors::bind,
    },
    TableFunction {
        name: "read",
        positional: &["path"],
        bind: &files::read,
    },
    TableFunction {
        name: "reddit",
        positional: &["submissions", "comments", "mentions"],
        bind: &files::reddit,
    },
    TableFunction {
        name: "simulated_forum",
        positional: &["edges", "seed"],
        bind: &files::simulated_forum,
    },
    TableFunction {
        name: "chat",
        positional: &["path"],
        bind: &chat::messages,
    },
    TableFunction {
        name: "chat_graph",
        positional: &["path"],
        bind: &chat::graph,
    },
    TableFunction {
        name: "simulated_chat",
        positional: &["messages", "seed"],
        bind: &chat::simulated,
    },
    TableFunction {
        name: "recommend",
        positional: recommend::PARAMETERS,
        bind: &recommend::recommend,
    },
    TableFunction {
        name: "predict",
        positional: &["model", "k", "at"],
        bind: &label_models::predict,
    },
    TableFunction {
        name: "explain",
        positional: &["model", "node", "at"],
        bind: &label_models::explain,
    },
];

const SCALAR_FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction {
        name: "neighbors_list",
        parameters: Neighbors::POSITIONAL,
        required: 2,
        evaluate: neighbors::neighbors_list,
    },
    ScalarFunction {
        name: "reachable_list",
        parameters: &["graph", "node", "since", "until", "hops", "side"],
        required: 2,
        evaluate: algorithms::reachable_list,
    },
    ScalarFunction {
        name: "embed",
        parameters: &["text", "encoder", "device", "precision"],
        required: 1,
        evaluate: encoder::embed,
    },
    ScalarFunction {
        name: "score",
        parameters: &["model", "src", "dst", "ts"],
        required: 4,
        evaluate: link_models::score,
    },
    ScalarFunction {
        name: "score",
        parameters: &["model", "node", "ts"],
        required: 3,
        evaluate: label_models::score,
    },
    ScalarFunction {
        name: "score",
        parameters: &["model", "node", "ts", "side"],
        required: 4,
        evaluate: label_models::score,
    },
    ScalarFunction {
        name: "embedding",
        parameters: &["model", "node", "ts", "side"],
        required: 3,
        evaluate: link_models::embedding,
    },
    ScalarFunction {
        name: "recommend_list",
        parameters: recommend::PARAMETERS,
        required: 2,
        evaluate: recommend::recommend_list,
    },
];

pub fn table_functions() -> impl Iterator<Item = &'static TableFunction> {
    static ALGORITHMS: LazyLock<Vec<TableFunction>> = LazyLock::new(|| {
        let describe = |function: &'static tidegraph_algorithms::Function| TableFunction {
            name: function.name,
            positional: function.positional,
            bind: Box::leak(Box::new(move |context: &_, options| {
                algorithms::bind(function, context, options)
            })),
        };
        tidegraph_algorithms::FUNCTIONS
            .iter()
            .map(describe)
            .collect()
    });
    TABLE_FUNCTIONS.iter().chain(ALGORITHMS.iter())
}

pub fn scalar_functions() -> impl Iterator<Item = &'static ScalarFunction> {
    SCALAR_FUNCTIONS.iter()
}

/// The scalar functions of this name, which differ in their parameters.
pub fn scalars_named(name: &str) -> Vec<&'static ScalarFunction> {
    Vec::from_iter(scalar_functions().filter(|function| function.name == name))
}

/// The scalar function that `call` calls, if it is one of ours.
pub fn called_by(call: &sqlparser::ast::Function) -> Option<&'static ScalarFunction> {
    let overloads = scalars_named(&folded(call.name.0.last()?.as_ident()?));
    match &call.args {
        FunctionArguments::List(list) => {
            let is_side = |argument: &FunctionArg| match argument {
                FunctionArg::Named { name, .. } => folded(name) == "side",
                FunctionArg::ExprNamed { name, .. } => {
                    name.to_string().eq_ignore_ascii_case("side")
                }
                FunctionArg::Unnamed(_) => false,
            };
            ScalarFunction::overload(&overloads, list.args.len(), list.args.iter().any(is_side))
        }
        _ => overloads.first().copied(),
    }
}
