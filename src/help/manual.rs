//! The manual's pages, cut into sections, and what each section defines.

use std::sync::LazyLock;

use super::lexer::{Lexeme, tokens};
use super::markdown::{Block, Table, anchor, blocks, code_spans};

macro_rules! pages {
    ($($name:literal),+ $(,)?) => {
        &[$(($name, include_str!(concat!("../../docs/", $name, ".md")))),+]
    };
}

/// The pages about the language, by name.
pub const PAGES: &[(&str, &str)] = pages![
    "statements",
    "language",
    "tables",
    "algorithms",
    "importing",
    "sampling",
    "models",
    "networks",
    "evaluation",
    "chat",
    "predicting",
    "labels",
    "storage",
    "shell",
];

static SECTIONS: LazyLock<Vec<Section>> = LazyLock::new(|| {
    let mut sections: Vec<Section> = Vec::new();
    for &(page, text) in PAGES {
        for block in blocks(text) {
            match (block, sections.last_mut()) {
                (Block::Heading(heading), _) => sections.push(Section {
                    page,
                    heading,
                    blocks: Vec::new(),
                }),
                (block, Some(section)) => section.blocks.push(block),
                (_, None) => {}
            }
        }
    }
    sections
});

/// What lies between one heading and the next.
pub struct Section {
    pub page: &'static str,
    pub heading: &'static str,
    pub blocks: Vec<Block<'static>>,
}

/// A row of a table of options.
pub struct OptionRow {
    pub section: &'static Section,
    pub header: &'static [&'static str],
    pub cells: &'static [&'static str],
}

pub fn sections() -> impl Iterator<Item = &'static Section> {
    SECTIONS.iter()
}

/// The section that a link such as `models.md#training` leads to, or else all those of its page.
pub fn linked(target: &str) -> Vec<&'static Section> {
    let (file, name) = target.split_once('#').unwrap_or((target, ""));
    let page = || sections().filter(|section| file.strip_suffix(".md") == Some(section.page));
    match page().find(|section| anchor(section.heading) == name) {
        Some(section) => vec![section],
        None => page().collect(),
    }
}

/// Each statement of the blocks that the tests run, in the manual's order.
pub fn examples() -> impl Iterator<Item = &'static str> {
    static EXAMPLES: LazyLock<Vec<&str>> =
        LazyLock::new(|| sections().flat_map(Section::examples).collect());
    EXAMPLES.iter().copied()
}

/// Whether `code` has the word or string `name`, with one of `followers` next if any is given.
pub fn uses(code: &str, name: &str, followers: &[&str]) -> bool {
    let tokens = tokens(code);
    let is_followed = |next: Option<&Lexeme>| next.is_some_and(|next| next.is_any(followers));
    let mut indices = (0..tokens.len()).filter(|index| tokens[*index].value() == name);
    indices.any(|index| followers.is_empty() || is_followed(tokens.get(index + 1)))
}

/// The section that says most about `term`, which for a function ends with its opening bracket.
pub fn section_about(term: &str) -> Option<&'static Section> {
    let rated = sections().map(|section| (section.relevance(term), section));
    let best = rated.filter(|(relevance, _)| *relevance > Relevance::default());
    best.max_by_key(|(relevance, _)| *relevance)
        .map(|(_, section)| section)
}

/// The sections that define `term`, which for a function ends with its opening bracket.
pub fn sections_defining(term: &str) -> impl Iterator<Item = &'static Section> {
    sections().filter(|section| section.relevance(term).is_defined)
}

/// Earlier fields count for more.
#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Relevance {
    is_heading: bool,
    is_defined: bool,
    has_own_row: bool,
    has_example: bool,
    mentions: usize,
}

impl Section {
    pub fn examples(&'static self) -> impl Iterator<Item = &'static str> {
        let scripts = self.blocks.iter().filter_map(|block| match block {
            Block::Code { language, text } if *language == "sql" => Some(text),
            _ => None,
        });
        scripts.flat_map(|script| statements(script))
    }

    /// The tables whose first column has one of these headers.
    pub fn tables(
        &'static self,
        headers: &[&str],
    ) -> impl Iterator<Item = &'static Table<'static>> {
        let tables = self.blocks.iter().filter_map(Block::as_table);
        tables.filter(|table| headers.contains(&table.header[0]))
    }

    pub fn options(&'static self) -> impl Iterator<Item = OptionRow> {
        self.tables(&["Option", "Argument"]).flat_map(move |table| {
            table.rows.iter().map(move |cells| OptionRow {
                section: self,
                header: &table.header,
                cells,
            })
        })
    }

    /// The result columns that it describes.
    pub fn columns(&'static self) -> impl Iterator<Item = &'static str> {
        self.tables(&["Column"]).flat_map(|table| {
            // A header such as `kind = 'message'` names the column that tells the rows apart.
            let spans = table.header.iter().flat_map(|cell| code_spans(cell));
            let heading = spans.filter_map(|code| Some(code.split_once(" = ")?.0));
            heading.chain(table.rows.iter().flat_map(|row| names_in(row[0])))
        })
    }

    /// The code that opens one of its paragraphs, or stands in the first cell of one of its rows.
    pub fn terms(&self) -> Vec<&'static str> {
        let mut terms = Vec::new();
        for block in &self.blocks {
            match block {
                Block::Table(table) => {
                    terms.extend(table.rows.iter().flat_map(|row| code_spans(row[0])));
                }
                Block::Paragraph(lines) => {
                    let opening = lines[0].trim_start_matches(['-', ' ', '*']);
                    let first = code_spans(opening).next();
                    terms.extend(first.filter(|_| opening.starts_with('`')));
                }
                _ => {}
            }
        }
        terms
    }

    fn relevance(&'static self, term: &str) -> Relevance {
        let call = term.strip_suffix('(');
        let is_term = |code: &str| {
            let code = code.trim_matches('\'').to_lowercase();
            code == term || (call.is_some() && code.starts_with(term))
        };
        // A row that only points to another page, or says what Tab offers, defines nothing.
        let is_index = self
            .tables(&["Statement", "Form", "After"])
            .next()
            .is_some();
        let text = String::from_iter(self.blocks.iter().map(Block::to_string));
        let followers: &[&str] = if call.is_some() { &["("] } else { &[] };
        let is_example = |example| uses(example, call.unwrap_or(term), followers);
        let tables = self.blocks.iter().filter_map(Block::as_table);
        let mut rows = tables.flat_map(|table| &table.rows);
        Relevance {
            is_heading: self.heading.eq_ignore_ascii_case(call.unwrap_or(term))
                && (call.is_none() || text.contains(term))
                || code_spans(self.heading).any(is_term),
            is_defined: !is_index && self.terms().into_iter().any(is_term),
            has_own_row: !is_index && rows.any(|row| is_term(row[0].trim_matches('`'))),
            has_example: !is_index && self.examples().any(is_example),
            mentions: text.to_lowercase().matches(term).count(),
        }
    }

    pub fn to_markdown(&self) -> String {
        let heading = Block::Heading(self.heading);
        let blocks = [&heading].into_iter().chain(&self.blocks);
        blocks.map(Block::to_string).collect()
    }
}

impl OptionRow {
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        names_in(self.cells[0])
    }

    /// The strings that it spells out, such as `'cpu'`.
    pub fn values(&self) -> impl Iterator<Item = &'static str> + use<> {
        let spans = self.cells[1..].iter().flat_map(|cell| code_spans(cell));
        spans.filter(|code| code.starts_with('\'') && code.ends_with('\'') && code.len() > 2)
    }
}

/// The code spans in `text` that are one bare name.
pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    code_spans(text).filter(move |code| !code.is_empty() && code.chars().all(is_plain))
}

/// The statements of `script`, without their semicolons and the comments between them.
fn statements(script: &str) -> Vec<&str> {
    let lexemes = tokens(script);
    let statements = lexemes.split(|lexeme| lexeme.is(";"));
    let text = |tokens: &[Lexeme]| Some(&script[tokens.first()?.start..tokens.last()?.end()]);
    statements.filter_map(text).collect()
}

/// Whether HELP has the page of the manual that is named `name`, without its extension.
pub fn has_page(name: &str) -> bool {
    PAGES.iter().any(|(page, _)| *page == name)
}
