//! The functions that a statement can call: ours, which the manual describes, and DataFusion's.

use std::sync::LazyLock;

use datafusion::execution::SessionStateDefaults as Defaults;
use datafusion::logical_expr::Documentation;

use super::lexer::{levels, tokens};
use super::manual::{self, OptionRow, Section, names_in};
use super::markdown::{Block, code_spans};
use crate::models;
use crate::plan::{ScalarFunction, TableFunction};

pub struct Function {
    pub name: String,
    /// Whether it stands after FROM.
    pub is_table: bool,
    /// The parameters that may be given without their name, in order.
    pub positional: &'static [&'static str],
}

/// A function of DataFusion's.
pub struct BuiltIn {
    pub name: String,
    pub is_table: bool,
    /// In Markdown.
    pub help: Option<String>,
}

pub fn ours() -> &'static [Function] {
    static OURS: LazyLock<Vec<Function>> = LazyLock::new(|| {
        let function = |name: &str, is_table, positional| Function {
            name: name.to_owned(),
            is_table,
            positional,
        };
        let tables = TableFunction::all().map(|ours| function(ours.name, true, ours.positional));
        let scalars = ScalarFunction::all().map(|ours| function(ours.name, false, ours.parameters));
        let aggregates = models::aggregates().map(|ours| function(ours.name(), false, &[]));
        tables.chain(scalars).chain(aggregates).collect()
    });
    &OURS
}

pub fn named(name: &str) -> Option<&'static Function> {
    ours().iter().find(|function| function.name == name)
}

pub fn built_in() -> &'static [BuiltIn] {
    static BUILT_IN: LazyLock<Vec<BuiltIn>> = LazyLock::new(|| {
        let mut all = Vec::new();
        let mut add = |name: &str, aliases: &[String], manual: Option<&Documentation>| {
            let names = [name].into_iter().chain(aliases.iter().map(String::as_str));
            all.extend(names.map(|name| BuiltIn {
                name: name.to_owned(),
                is_table: false,
                help: manual.map(|manual| described(name, manual)),
            }));
        };
        for function in Defaults::default_scalar_functions() {
            add(
                function.name(),
                function.aliases(),
                function.documentation(),
            );
        }
        for function in Defaults::default_aggregate_functions() {
            add(
                function.name(),
                function.aliases(),
                function.documentation(),
            );
        }
        for function in Defaults::default_window_functions() {
            add(
                function.name(),
                function.aliases(),
                function.documentation(),
            );
        }
        for function in Defaults::default_higher_order_functions() {
            add(
                function.name(),
                function.aliases(),
                function.documentation(),
            );
        }
        let tables = Defaults::default_table_functions();
        all.extend(tables.iter().map(|function| BuiltIn {
            name: function.name().to_owned(),
            is_table: true,
            help: None,
        }));
        all
    });
    &BUILT_IN
}

fn described(name: &str, manual: &Documentation) -> String {
    let mut text = Block::Heading(&format!("{name}(), from DataFusion")).to_string();
    text += &Block::sql(&manual.syntax_example).to_string();
    text += &format!("{}\n\n", manual.description.trim());
    for (argument, meaning) in manual.arguments.iter().flatten() {
        text += &format!("- `{argument}`: {}\n\n", meaning.trim());
    }
    text + manual.sql_example.as_deref().unwrap_or_default().trim() + "\n\n"
}

impl Function {
    pub fn section(&self) -> Option<&'static Section> {
        manual::section_about(&format!("{}(", self.name))
    }

    /// Its section, unless that is about a statement's options, whose tables are not its own. Then
    /// that of any function that it takes `what` from, as in "the arguments of `chat()`".
    fn sections(&self, what: &str) -> Vec<&'static Section> {
        let Some(own) = self.section().filter(|own| own.heading != "Options") else {
            return Vec::new();
        };
        let text = own.to_markdown().replace('\n', " ");
        let lends = |other: &&Self| text.contains(&format!("the {what} of `{}()`", other.name));
        let lenders = ours().iter().filter(lends).filter_map(Self::section);
        [own].into_iter().chain(lenders).collect()
    }

    pub fn options(&self) -> impl Iterator<Item = OptionRow> {
        self.sections("arguments")
            .into_iter()
            .flat_map(Section::options)
    }

    /// The parameters that may be given by name.
    pub fn parameters(&self) -> Vec<&'static str> {
        let mut names = self.positional.to_vec();
        names.extend(self.options().flat_map(|row| row.names()));
        let signatures = self.section().map(Section::terms).unwrap_or_default();
        for code in manual::examples().chain(signatures) {
            let tokens = tokens(code);
            for arrow in (1..tokens.len()).filter(|place| tokens[*place].is("=>")) {
                if let [.., outside, _] = &levels(&tokens[..arrow])[..]
                    && matches!(&outside[..], [.., callee, _] if callee.is(&self.name))
                {
                    names.push(tokens[arrow - 1].text);
                }
            }
        }
        names
    }

    /// Its row in a table of functions and their columns.
    pub fn row(&self) -> Option<&'static Vec<&'static str>> {
        let call = format!("{}(", self.name);
        let tables = manual::sections().flat_map(|section| section.tables(&["Function"]));
        let mut rows = tables.flat_map(|table| &table.rows);
        rows.find(|row| code_spans(row[0]).any(|code| code.starts_with(&call)))
    }

    /// The columns of a table function, as far as the manual lists them.
    pub fn columns(&self) -> Vec<&'static str> {
        let described = || {
            self.sections("columns")
                .into_iter()
                .flat_map(Section::columns)
        };
        match self.row() {
            _ if !self.is_table => Vec::new(),
            Some(row) => row[1..].iter().flat_map(|cell| names_in(cell)).collect(),
            None => described().collect(),
        }
    }
}

/// The kinds of model that this build can train, in lower case.
pub fn model_kinds() -> Vec<&'static str> {
    #[cfg(feature = "models")]
    return tidegraph_learning::kinds();
    #[cfg(not(feature = "models"))]
    Vec::new()
}
