//! What the manual says about each of our functions.

use std::sync::LazyLock;

use tidegraph_query::{FunctionInfo, own_functions};

use super::lexer::{levels, tokens};
use super::manual::{self, OptionRow, Section, names_in};
use super::markdown::code_spans;

/// One of our functions.
pub struct Function(&'static FunctionInfo);

impl std::ops::Deref for Function {
    type Target = FunctionInfo;

    fn deref(&self) -> &FunctionInfo {
        self.0
    }
}

pub fn ours() -> &'static [Function] {
    static OURS: LazyLock<Vec<Function>> =
        LazyLock::new(|| own_functions().iter().map(Function).collect());
    &OURS
}

pub fn named(name: &str) -> Option<&'static Function> {
    ours().iter().find(|function| function.name == name)
}

/// The name of each function that Tidegraph adds to DataFusion's.
pub fn function_names() -> Vec<&'static str> {
    ours().iter().map(|ours| &*ours.name).collect()
}

impl Function {
    pub fn section(&self) -> Option<&'static Section> {
        manual::section_about(&format!("{}(", self.name))
    }

    /// The function's section, unless that describes a statement's options. Then the sections of
    /// the functions from which it takes `what`, as in "the arguments of `chat()`".
    fn sections(&self, what: &str) -> Vec<&'static Section> {
        let Some(own) = self.section().filter(|own| own.heading != "Options") else {
            return Vec::new();
        };
        let text = own.to_markdown().replace('\n', " ");
        let is_referenced =
            |other: &&Self| text.contains(&format!("the {what} of `{}()`", other.name));
        let referenced = ours()
            .iter()
            .filter(is_referenced)
            .filter_map(Self::section);
        [own].into_iter().chain(referenced).collect()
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
            for arrow in (1..tokens.len()).filter(|index| tokens[*index].is("=>")) {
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
