//! Lists the functions that a statement can call, for SHOW FUNCTIONS, HELP and completion.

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
    /// `table`, `scalar`, `aggregate` or `window`.
    pub kind: &'static str,
    /// A call, with the names of its parameters.
    pub syntax: String,
    /// The parameters that may be given without their name, in order.
    pub positional: &'static [&'static str],
    /// DataFusion's description of one of its own functions, in Markdown.
    pub help: Option<String>,
}

/// The functions that Tidegraph adds, which the manual describes.
pub fn own_functions() -> &'static [FunctionInfo] {
    static OWN: LazyLock<Vec<FunctionInfo>> = LazyLock::new(|| {
        let tables = table_functions().map(|it| info(it.name, "table", it.positional));
        let scalars = scalar_functions().map(|it| info(it.name, "scalar", it.parameters));
        let aggregates = metrics::aggregates().map(|it| FunctionInfo {
            syntax: format!("{}(label, score)", it.name()),
            ..info(it.name(), "aggregate", &[])
        });
        tables.chain(scalars).chain(aggregates).collect()
    });
    &OWN
}

/// DataFusion's functions.
pub fn builtin_functions() -> &'static [FunctionInfo] {
    static BUILTIN: LazyLock<Vec<FunctionInfo>> = LazyLock::new(|| {
        let tables = Defaults::default_table_functions();
        let mut all = Vec::from_iter(tables.iter().map(|it| info(it.name(), "table", &[])));
        macro_rules! add {
            ($($list:ident: $kind:literal),+) => {$(
                for function in Defaults::$list() {
                    let aliases = function.aliases().iter().map(String::as_str);
                    for name in aliases.chain([function.name()]) {
                        let mut info = info(name, $kind, &[]);
                        if let Some(manual) = function.documentation() {
                            info.help = Some(markdown(name, manual));
                            let words = manual.syntax_example.split_whitespace();
                            info.syntax = Vec::from_iter(words).join(" ");
                        }
                        all.push(info);
                    }
                }
            )+};
        }
        add!(
            default_scalar_functions: "scalar",
            default_aggregate_functions: "aggregate",
            default_window_functions: "window",
            default_higher_order_functions: "scalar"
        );
        all
    });
    &BUILTIN
}

fn info(name: &str, kind: &'static str, positional: &'static [&'static str]) -> FunctionInfo {
    FunctionInfo {
        name: name.to_owned(),
        is_table: kind == "table",
        kind,
        syntax: match positional {
            [] => format!("{name}(...)"),
            _ => format!("{name}({})", positional.join(", ")),
        },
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
