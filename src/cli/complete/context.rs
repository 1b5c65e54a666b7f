//! Works out what may be written at the cursor from the tokens before it.

use super::Candidate;
use super::catalog::Catalog;
use crate::help::functions::{self, Function};
use crate::help::keywords::{CONSTANTS, INFIX_KEYWORDS, POSTFIX_KEYWORDS, PREFIX_KEYWORDS, TYPES};
use crate::help::lexer::{Lexeme, levels, tokens};
use crate::help::manual::OptionRow;
use crate::help::syntax::{self, Form, Item, Next};
use crate::help::topics;

/// The words after which a bracket holds a query.
const BEFORE_QUERY: &[&str] = &["FROM", "JOIN", "COPY", "AS", "EXISTS"];
/// The words that end a list of tables.
const AFTER_TABLES: &[&str] = &["SELECT", "WHERE", "ON", "BY", "HAVING", "LIMIT"];

pub struct Context<'a> {
    pub catalog: Catalog<'a>,
    /// The tokens on both sides of the word at the cursor.
    pub statement: &'a [Lexeme<'a>],
    /// Whether the word has been begun. Until then, hundreds of functions would only be noise.
    pub has_typed: bool,
}

impl Context<'_> {
    /// What may follow `levels`: the tokens outside any bracket, then those of each open one.
    pub fn candidates(&self, levels: &[Vec<Lexeme>]) -> Vec<Candidate> {
        let (outside, inside) = match levels {
            [.., outside, inside] => (&outside[..outside.len() - 1], inside),
            _ => return self.in_statement(&levels[0], false),
        };
        let expected = syntax::next(outside, levels.len() > 2);
        let opener = outside.last();
        let is_after = |words| opener.is_some_and(|opener| opener.is_any(words));
        let with_options = expected.iter().filter(|next| next.item == Item::Options);
        let with_options = Vec::from_iter(with_options.map(|next| next.form));
        if !with_options.is_empty() {
            return self.in_options(&with_options, inside);
        }
        if let Some(function) = opener.and_then(|opener| functions::named(&opener.value())) {
            return self.in_call(function, inside);
        }
        let declares = |next: &Next| next.item == Item::Brackets && next.tokens[0].is("CREATE");
        if expected.iter().any(declares) {
            let after_name = matches!(last_argument(inside), [_]);
            return words(TYPES.iter().filter(|_| after_name), "");
        }
        match self.in_statement(inside, true) {
            candidates if candidates.is_empty() => self.in_expression(inside),
            _ if inside.is_empty() && !is_after(BEFORE_QUERY) => self.in_expression(inside),
            candidates => candidates,
        }
    }

    fn in_statement(&self, tokens: &[Lexeme], is_query: bool) -> Vec<Candidate> {
        let expected = syntax::next(tokens, is_query);
        expected.iter().flat_map(|next| self.fill(next)).collect()
    }

    fn fill(&self, Next { item, tokens, .. }: &Next) -> Vec<Candidate> {
        let last = tokens.last();
        let wants_operand = last.is_none_or(Lexeme::wants_operand);
        let kinds = || {
            tidegraph_learning::kinds()
                .into_iter()
                .map(Candidate::keyword)
                .collect()
        };
        match item {
            Item::Keyword(word) => vec![Candidate::keyword(word)],
            Item::Graph => names(self.catalog.graphs()),
            Item::Relation => names(self.catalog.relations()),
            Item::Table => names(self.catalog.tables()),
            Item::Column => names(self.catalog.columns(self.statement)),
            Item::Type => words(TYPES, ""),
            Item::Model => names(self.catalog.models()),
            Item::Kind => kinds(),
            Item::Kinds if last.is_some_and(|last| last.is_any(&["VALIDATE", ","])) => kinds(),
            Item::Path => vec![Candidate::Path],
            Item::Options => vec![Candidate::word("(", "")],
            Item::Bounds if last.is_some_and(|last| last.is_any(&["WHERE", "AND"])) => {
                vec![Candidate::word("ts", " ")]
            }
            Item::Bounds if !wants_operand => words(["AND", "BETWEEN"], " "),
            Item::Condition | Item::Assignments | Item::Clauses => self.in_expression(tokens),
            Item::Topic => in_topic(&tokens[1..]),
            _ => Vec::new(),
        }
    }

    fn in_expression(&self, tokens: &[Lexeme]) -> Vec<Candidate> {
        let mut clauses = tokens.iter().rev();
        let clause = clauses.find(|token| token.is("FROM") || token.is_any(AFTER_TABLES));
        let lists_tables = clause.is_some_and(|clause| clause.is("FROM"));
        match tokens {
            [.., last] if last.is_any(&["FROM", "JOIN"]) || (lists_tables && last.is(",")) => {
                self.relations()
            }
            [.., last] if last.is_any(&["GROUP", "ORDER", "PARTITION"]) => words(["BY"], " "),
            [.., last] if last.is_any(&["AS", "::"]) => {
                words(TYPES.iter().filter(|_| self.has_typed), "")
            }
            [.., qualifier, dot] if dot.is(".") => self.qualified(qualifier),
            [.., last] if !last.wants_operand() && !last.is("SET") => {
                words([INFIX_KEYWORDS, POSTFIX_KEYWORDS].concat(), " ")
            }
            _ => self.operands(),
        }
    }

    fn relations(&self) -> Vec<Candidate> {
        let defines = |tokens: &&[Lexeme]| tokens[1].is("AS") && tokens[2].is("(");
        let defined = self.statement.windows(3).filter(defines);
        let mut candidates = names(defined.map(|tokens| tokens[0].value()));
        candidates.extend(names(self.catalog.relations()));
        candidates.extend(calls(true));
        candidates.push(Candidate::Path);
        candidates
    }

    fn operands(&self) -> Vec<Candidate> {
        let mut candidates = names(self.columns());
        if self.has_typed {
            candidates.extend(calls(false));
            candidates.extend(words(PREFIX_KEYWORDS, " "));
            candidates.extend(words(CONSTANTS, ""));
        }
        candidates
    }

    /// Those of the statement's tables or, before it has named any, of all tables.
    fn columns(&self) -> Vec<String> {
        let mut columns = self.catalog.columns(self.statement);
        let names_tables = |token: &Lexeme| token.is_any(&["FROM", "INTO", "ON", "UPDATE"]);
        if !self.statement.iter().any(names_tables) {
            let tables = self.catalog.relations();
            columns.extend(tables.iter().flat_map(|name| self.catalog.columns_of(name)));
        }
        columns
    }

    /// The columns after `qualifier.`, which is a table or its alias.
    fn qualified(&self, qualifier: &Lexeme) -> Vec<Candidate> {
        let name = qualifier.value();
        let tokens = Vec::from_iter(self.statement.iter().filter(|token| !token.is("AS")));
        let aliases = tokens.windows(2).filter(|pair| pair[1].value() == name);
        let tables = aliases.map(|pair| pair[0].value()).chain([name.clone()]);
        let mut columns = tables.map(|table| self.catalog.columns_of(&table));
        let known = columns.find(|columns| !columns.is_empty());
        names(known.unwrap_or_else(|| self.columns()))
    }

    fn in_options(&self, forms: &[&Form], inside: &[Lexeme]) -> Vec<Candidate> {
        let rows = Vec::from_iter(forms.iter().flat_map(|form| form.options()));
        match last_argument(inside) {
            [] => {
                let mut known = Vec::from_iter(rows.iter().flat_map(OptionRow::names));
                known.extend(forms.iter().flat_map(|form| options_in_examples(form)));
                unused(known, inside, " = ")
            }
            [name, _] => self.values(&name.value(), &rows),
            _ => Vec::new(),
        }
    }

    fn in_call(&self, function: &Function, inside: &[Lexeme]) -> Vec<Candidate> {
        let rows = Vec::from_iter(function.options());
        let mut candidates = match last_argument(inside) {
            [name, arrow] if arrow.is("=>") => self.values(&name.value(), &rows),
            [] => self.arguments(function, inside, &rows),
            _ => Vec::new(),
        };
        let names_model_or_graph = matches!(candidates.first(), Some(Candidate::Text(_)));
        if !function.is_table && !names_model_or_graph {
            candidates.extend(self.in_expression(inside));
        }
        candidates
    }

    /// How the next argument may start: with a positional value, or with a parameter name.
    fn arguments(
        &self,
        function: &Function,
        inside: &[Lexeme],
        rows: &[OptionRow],
    ) -> Vec<Candidate> {
        let unnamed = inside.iter().take_while(|token| !token.is("=>"));
        let index = unnamed.filter(|token| token.is(",")).count();
        let (given, rest) = function
            .positional
            .split_at(index.min(function.positional.len()));
        let next = rest.first().filter(|_| assigned(inside).next().is_none());
        let mut candidates = next.map_or(Vec::new(), |name| self.values(name, rows));
        if !matches!(next, Some(&("graph" | "model"))) {
            let mut known = function.parameters();
            // Offered beside a column of the same name, a parameter would only be in the way.
            known.retain(|name| !given.contains(name) && (function.is_table || !is_column(name)));
            candidates.extend(unused(known, inside, " => "));
        }
        candidates
    }

    /// The values of the option or parameter `name`.
    fn values(&self, name: &str, rows: &[OptionRow]) -> Vec<Candidate> {
        let texts = |texts: Vec<String>| texts.into_iter().map(Candidate::Text).collect();
        match name {
            "graph" | "continue" => texts(self.catalog.graphs()),
            "model" => texts(self.catalog.models()),
            "path" | "submissions" | "comments" | "superchats" => vec![Candidate::Path],
            "features" | "label" | "x" | "y" | "series" | "facet" => {
                texts(self.catalog.columns(self.statement))
            }
            _ => {
                let rows = rows.iter().filter(|row| row.names().any(|own| own == name));
                let values = rows.flat_map(OptionRow::values);
                let mut candidates: Vec<Candidate> = texts(
                    values
                        .map(|text| text[1..text.len() - 1].to_owned())
                        .collect(),
                );
                candidates.extend(words(
                    ["true", "false"].iter().filter(|_| self.has_typed),
                    "",
                ));
                candidates
            }
        }
    }
}

fn is_column(name: &str) -> bool {
    ["node", "src", "dst", "ts", "text"].contains(&name)
}

/// The tokens since the last comma.
fn last_argument<'a>(list: &'a [Lexeme<'a>]) -> &'a [Lexeme<'a>] {
    list.rsplit(|token| token.is(",")).next().unwrap_or(list)
}

fn names(names: impl IntoIterator<Item = String>) -> Vec<Candidate> {
    names.into_iter().map(Candidate::Name).collect()
}

fn words<S: ToString>(words: impl IntoIterator<Item = S>, suffix: &'static str) -> Vec<Candidate> {
    let candidate = |word: S| Candidate::word(word.to_string(), suffix);
    words.into_iter().map(candidate).collect()
}

fn calls(is_table: bool) -> Vec<Candidate> {
    let ours = functions::ours().iter().map(|f| (&f.name, f.is_table));
    let all = ours.chain(
        tidegraph_query::builtin_functions()
            .iter()
            .map(|f| (&f.name, f.is_table)),
    );
    let fitting = all.filter_map(|(name, kind)| (kind == is_table).then_some(name));
    words(fitting, "(")
}

/// Those of the options `known` that `list` has not set yet.
fn unused(mut known: Vec<&str>, list: &[Lexeme], suffix: &'static str) -> Vec<Candidate> {
    let set = Vec::from_iter(assigned(list));
    known.retain(|name| !set.iter().any(|set| set.eq_ignore_ascii_case(name)));
    words(known, suffix)
}

/// The names that `list` gives a value to.
fn assigned<'a>(list: &[Lexeme<'a>]) -> impl Iterator<Item = &'a str> {
    let pairs = list.windows(2).filter(|pair| pair[1].is_any(&["=", "=>"]));
    pairs.map(|pair| pair[0].text)
}

/// The options in the closing brackets of the manual's examples of `form`.
fn options_in_examples(form: &Form) -> Vec<&'static str> {
    let mut names = Vec::new();
    for example in form.examples() {
        let tokens = tokens(example);
        let levels = levels(&tokens[..tokens.len() - 1]);
        if let [outside, inside] = &levels[..]
            && matches!(&outside[..], [.., with, _] if with.is("WITH"))
        {
            names.extend(assigned(inside));
        }
    }
    names
}

/// The next word of each topic that starts with `typed`.
fn in_topic(typed: &[Lexeme]) -> Vec<Candidate> {
    let start = String::from_iter(typed.iter().map(|word| word.value() + " "));
    let topics = topics::names();
    let rests = topics.iter().filter_map(|topic| topic.strip_prefix(&start));
    words(rests.filter_map(|rest| rest.split(' ').next()), "")
}
