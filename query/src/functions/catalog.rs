//! Lists the functions that a statement can call, for HELP and for completion.

use std::sync::LazyLock;

use datafusion::execution::SessionStateDefaults as Defaults;
use datafusion::logical_expr::Documentation;

use super::{scalar_functions, table_functions};
use crate::metrics;

/// One name of one function.
pub struct FunctionInfo {
    /// In lower case.
    pub name: String,
    /// Whether it stands after FROM.
    pub is_table: bool,
    /// The parameters that may be given without their name, in order.
    pub positional: &'static [&'static str],
    /// DataFusion's description of one of its own functions, in Markdown.
    pub help: Option<String>,
}

/// The functions that Tidegraph adds, which the manual describes.
pub fn own_functions() -> &'static [FunctionInfo] {
    static OWN: LazyLock<Vec<FunctionInfo>> = LazyLock::new(|| {
        let tables = table_functions().map(|it| info(it.name, true, it.positional));
        let scalars = scalar_functions().map(|it| info(it.name, false, it.parameters));
        let aggregates = metrics::aggregates().map(|it| info(it.name(), false, &[]));
        tables.chain(scalars).chain(aggregates).collect()
    });
    &OWN
}

/// DataFusion's functions.
pub fn builtin_functions() -> &'static [FunctionInfo] {
    static BUILTIN: LazyLock<Vec<FunctionInfo>> = LazyLock::new(|| {
        let tables = Defaults::default_table_functions();
        let mut all = Vec::from_iter(tables.iter().map(|it| info(it.name(), true, &[])));
        macro_rules! add {
            ($($list:ident),+) => {$(
                for function in Defaults::$list() {
                    let aliases = function.aliases().iter().map(String::as_str);
                    all.extend(aliases.chain([function.name()]).map(|name| FunctionInfo {
                        help: function.documentation().map(|it| markdown(name, it)),
                        ..info(name, false, &[])
                    }));
                }
            )+};
        }
        add!(
            default_scalar_functions,
            default_aggregate_functions,
            default_window_functions,
            default_higher_order_functions
        );
        all
    });
    &BUILTIN
}

fn info(name: &str, is_table: bool, positional: &'static [&'static str]) -> FunctionInfo {
    FunctionInfo {
        name: name.to_owned(),
        is_table,
        positional,
        help: None,
    }
}

fn markdown(name: &str, manual: &Documentation) -> String {
    let (syntax, description) = (&manual.syntax_example, manual.description.trim());
    let mut text =
        format!("## {name}(), from DataFusion\n\n```sql\n{syntax}\n```\n\n{description}\n\n");
    for (argument, meaning) in manual.arguments.iter().flatten() {
        text += &format!("- `{argument}`: {}\n\n", meaning.trim());
    }
    text + manual.sql_example.as_deref().unwrap_or_default().trim() + "\n\n"
}
