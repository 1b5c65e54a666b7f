//! The forms of the statements, as `docs/statements.md` gives them, and what may come next in one.

use std::sync::LazyLock;

use super::lexer::{Kind, Lexeme, levels, tokens};
use super::manual::{self, OptionRow, Section};
use super::markdown::{code_spans, link_targets};

/// The heading over the forms that may stand wherever a `query` does.
const QUERIES: &str = "Queries";

static FORMS: LazyLock<Vec<Form>> = LazyLock::new(|| {
    let mut forms = Vec::new();
    for section in manual::linked("statements.md") {
        let rows = section.tables(&["Form"]).flat_map(|table| &table.rows);
        forms.extend(rows.filter_map(|row| Form::new(section, row)));
    }
    forms
});

pub struct Form {
    /// As written, such as `DROP GRAPH [IF EXISTS] graph`.
    pub synopsis: String,
    pub purpose: &'static str,
    pub is_query: bool,
    /// What it links to. Those on the page of the first describe it, and the rest add options.
    pub sections: Vec<&'static Section>,
    /// Each way to write it, once every option and choice is settled. The first is the shortest.
    spellings: Vec<Vec<Item>>,
}

/// A keyword, or a slot to be filled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Item {
    Keyword(&'static str),
    /// The name of something new.
    Name,
    Graph,
    /// A graph, a table or a view.
    Relation,
    /// A table or a view.
    Table,
    Column,
    /// The type of a column.
    Type,
    Model,
    /// A kind of model.
    Kind,
    Kinds,
    Path,
    Options,
    /// Anything else in brackets.
    Brackets,
    /// Bounds on `ts`.
    Bounds,
    Condition,
    /// What follows SET in an UPDATE.
    Assignments,
    Query,
    /// The rest of a SELECT.
    Clauses,
    Topic,
    /// Any other one token, such as a number.
    Value,
    End,
}

/// An item that may come next in the statement `form`, with the `tokens` that it has matched so
/// far.
pub struct Next<'a> {
    pub form: &'static Form,
    pub item: Item,
    pub tokens: &'a [Lexeme<'a>],
}

pub fn forms() -> impl Iterator<Item = &'static Form> + Clone {
    FORMS.iter()
}

/// What may follow `tokens`, which are one level of a statement, or of a query if `is_query`.
pub fn next<'a>(tokens: &'a [Lexeme<'a>], is_query: bool) -> Vec<Next<'a>> {
    let mut found: Vec<Next> = Vec::new();
    for form in forms().filter(|form| form.is_query || !is_query) {
        for (item, rest) in form.follow(tokens) {
            match item {
                Item::Query => found.extend(next(rest, true)),
                _ => found.push(Next { form, item, tokens }),
            }
        }
    }
    found
}

impl Form {
    fn new(section: &Section, row: &[&'static str]) -> Option<Self> {
        let written = code_spans(row[0]).next()?;
        let links = link_targets(row.get(2)?);
        Some(Self {
            synopsis: written.replace("\\|", "|"),
            purpose: row[1],
            is_query: section.heading == QUERIES,
            sections: links.flat_map(|target| manual::linked(&target)).collect(),
            spellings: choices(&mut symbols(written).into_iter()),
        })
    }

    /// The keywords that it starts with, such as `CREATE TEMP TABLE`.
    pub fn name(&self) -> String {
        let leading = self.spellings[0].iter().map_while(Item::keyword);
        Vec::from_iter(leading).join(" ")
    }

    pub fn keywords(&self) -> impl Iterator<Item = &'static str> {
        self.spellings.iter().flatten().filter_map(Item::keyword)
    }

    /// Whether it can start with the first of `words` and go on to the others, as in `copy to`.
    pub fn matches_topic(&self, words: &[&str]) -> bool {
        self.spellings.iter().any(|items| {
            let mut keywords = items.iter().filter_map(Item::keyword).peekable();
            let first = keywords.peek().zip(words.first());
            first.is_some_and(|(keyword, word)| keyword.eq_ignore_ascii_case(word))
                && (words.iter()).all(|word| keywords.any(|next| next.eq_ignore_ascii_case(word)))
        })
    }

    /// The manual's statements of this form.
    pub fn examples(&self) -> impl Iterator<Item = &'static str> {
        manual::examples().filter(|example| {
            let levels = levels(&tokens(example));
            let next = self.follow(&levels[0]);
            next.iter().any(|(item, rest)| match item {
                Item::Query => !rest.is_empty(),
                item => *item == Item::End,
            })
        })
    }

    pub fn options(&self) -> impl Iterator<Item = OptionRow> {
        let takes_options = self
            .spellings
            .iter()
            .flatten()
            .any(|item| *item == Item::Options);
        let sections = self.sections.iter().filter(move |_| takes_options);
        sections.flat_map(|section| section.options())
    }

    /// Each item that may come after `tokens`, with those of them that it has taken already.
    fn follow<'a>(&self, tokens: &'a [Lexeme<'a>]) -> Vec<(Item, &'a [Lexeme<'a>])> {
        let mut found: Vec<(Item, &[Lexeme])> = Vec::new();
        for items in &self.spellings {
            for (item, taken) in self.follow_spelling(items, tokens) {
                if found.iter().all(|(known, _)| *known != item) {
                    found.push((item, taken));
                }
            }
        }
        found
    }

    fn follow_spelling<'a>(
        &self,
        items: &[Item],
        tokens: &'a [Lexeme<'a>],
    ) -> Vec<(Item, &'a [Lexeme<'a>])> {
        let item = items.first().copied().unwrap_or(Item::End);
        let Some(first) = tokens.first() else {
            return vec![(item, tokens)];
        };
        let is_ours = |token: &Lexeme| self.keywords().any(|keyword| token.is(keyword));
        let taken = match item {
            Item::Query => return vec![(item, tokens)],
            Item::Clauses | Item::Topic => tokens.len(),
            Item::Kinds | Item::Bounds | Item::Condition | Item::Assignments => {
                tokens.iter().take_while(|token| !is_ours(token)).count()
            }
            _ if item.takes(first) => return self.follow_spelling(&items[1..], &tokens[1..]),
            _ => return Vec::new(),
        };
        let mut found = self.follow_spelling(&items[1..], &tokens[taken..]);
        if taken == tokens.len() {
            // After an operator or a comma, the run must go on.
            if tokens[taken - 1].wants_operand() {
                found.clear();
            }
            found.push((item, tokens));
        }
        found
    }
}

impl Item {
    fn new(symbol: &'static str) -> Self {
        match symbol {
            "name" => Self::Name,
            "graph" => Self::Graph,
            "relation" => Self::Relation,
            "table" | "view" => Self::Table,
            "column" => Self::Column,
            "type" => Self::Type,
            "model" => Self::Model,
            "kind" => Self::Kind,
            "kinds" => Self::Kinds,
            "'path'" => Self::Path,
            "(options)" => Self::Options,
            "bounds" => Self::Bounds,
            "condition" | "expression" => Self::Condition,
            "assignments" => Self::Assignments,
            "query" => Self::Query,
            "..." => Self::Clauses,
            "topic" => Self::Topic,
            _ if symbol.starts_with('(') => Self::Brackets,
            _ if symbol.starts_with(char::is_uppercase) => Self::Keyword(symbol),
            _ => Self::Value,
        }
    }

    fn keyword(&self) -> Option<&'static str> {
        match self {
            Self::Keyword(word) => Some(word),
            _ => None,
        }
    }

    /// Whether this one token fills it.
    fn takes(self, token: &Lexeme) -> bool {
        match self {
            Self::Keyword(word) => token.is(word),
            Self::Path => token.kind == Kind::Text,
            Self::Options | Self::Brackets => token.is("("),
            Self::Value => true,
            Self::End => false,
            _ => token.is_name() && !token.is("IF"),
        }
    }
}

/// The words of a form, and each of its marks `[`, `]`, `{`, `}` and `|`.
fn symbols(form: &'static str) -> Vec<&'static str> {
    let is_mark = |c| matches!(c, '[' | ']' | '{' | '}' | '|');
    let mut symbols = Vec::new();
    for part in form.split_inclusive(is_mark) {
        let (words, mark) = part.split_at(part.trim_end_matches(is_mark).len());
        symbols.extend(words.trim_end_matches('\\').split_whitespace());
        symbols.extend((!mark.is_empty()).then_some(mark));
    }
    symbols
}

/// The spellings of what comes before the next closing mark, which is read too.
fn choices(symbols: &mut std::vec::IntoIter<&'static str>) -> Vec<Vec<Item>> {
    let (mut finished, mut current) = (Vec::new(), vec![Vec::new()]);
    while let Some(symbol) = symbols.next() {
        let endings = match symbol {
            "]" | "}" => break,
            "|" => {
                finished.append(&mut current);
                current.push(Vec::new());
                continue;
            }
            "[" => [vec![Vec::new()], choices(symbols)].concat(),
            "{" => choices(symbols),
            word => vec![vec![Item::new(word)]],
        };
        let longer = |start: &Vec<Item>| {
            Vec::from_iter(endings.iter().map(|end| [&start[..], end].concat()))
        };
        current = current.iter().flat_map(longer).collect();
    }
    finished.append(&mut current);
    finished
}
