//! A page of the manual as a list of headings, paragraphs, tables and code.

use std::fmt;

use pulldown_cmark::{CodeBlockKind, CowStr, Event, Options, Parser, Tag};

const FENCE: &str = "```";

/// A part of a page.
#[derive(Debug, Clone)]
pub enum Block<'a> {
    /// A heading of any level, without its marks.
    Heading(&'a str),
    /// The lines of a paragraph, or of one item of a list with its mark.
    Paragraph(Vec<&'a str>),
    /// A table.
    Table(Table<'a>),
    /// Text between fences.
    Code {
        /// What follows the opening fence.
        language: &'a str,
        /// The lines between the fences.
        text: String,
    },
}

/// The cells of a table, as they were written.
#[derive(Debug, Clone)]
pub struct Table<'a> {
    /// The first row.
    pub header: Vec<&'a str>,
    /// The rows under the rule.
    pub rows: Vec<Vec<&'a str>>,
}

/// The blocks of `page`, in order. Their text is the page's own, with its inline markup.
pub fn blocks(page: &str) -> Vec<Block<'_>> {
    let mut events = Parser::new_ext(page, Options::ENABLE_TABLES).into_offset_iter();
    let mut blocks = Vec::new();
    while let Some((event, range)) = events.next() {
        let tag = match event {
            Event::Start(tag) if !matches!(tag, Tag::List(_)) => tag,
            _ => continue,
        };
        let (source, end) = (page[range.clone()].trim(), Event::End(tag.to_end()));
        let inside = events
            .by_ref()
            .take_while(|(event, at)| *event != end || *at != range);
        let (mut rows, mut text) = (Vec::<Vec<&str>>::new(), String::new());
        for (event, range) in inside {
            match (event, rows.last_mut()) {
                (Event::Start(Tag::TableHead | Tag::TableRow), _) => rows.push(Vec::new()),
                (Event::Start(Tag::TableCell), Some(row)) => row.push(page[range].trim()),
                (Event::Text(part), None) => text += &part,
                _ => {}
            }
        }
        blocks.push(match tag {
            Tag::Heading { .. } => Block::Heading(source.trim_start_matches('#').trim()),
            Tag::Table(_) => Block::Table(Table {
                header: rows.remove(0),
                rows,
            }),
            Tag::CodeBlock(kind) => {
                let language = match kind {
                    CodeBlockKind::Fenced(CowStr::Borrowed(language)) => language,
                    _ => "",
                };
                Block::Code {
                    language,
                    text: text.trim_end().to_owned(),
                }
            }
            _ => Block::Paragraph(source.lines().collect()),
        });
    }
    blocks
}

/// The inline code of `text`, without its backticks.
pub fn code_spans(text: &str) -> impl Iterator<Item = &str> {
    let events = Parser::new(text).into_offset_iter();
    let code = events.filter(|(event, _)| matches!(event, Event::Code(_)));
    code.map(|(_, range)| text[range].trim_matches('`'))
}

/// Where the links of `text` lead.
pub fn link_targets(text: &str) -> impl Iterator<Item = CowStr<'_>> {
    Parser::new(text).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. }) => Some(dest_url),
        _ => None,
    })
}

/// The name by which a link refers to a heading.
pub fn anchor(heading: &str) -> String {
    let kept = |c: &char| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_');
    let kept: String = heading.chars().filter(kept).collect();
    kept.to_lowercase().replace(' ', "-")
}

impl<'a> Block<'a> {
    pub(crate) fn sql(text: impl Into<String>) -> Self {
        Self::Code {
            language: "sql",
            text: text.into(),
        }
    }

    pub(crate) fn as_table(&self) -> Option<&Table<'a>> {
        match self {
            Self::Table(table) => Some(table),
            _ => None,
        }
    }
}

impl fmt::Display for Block<'_> {
    /// As Markdown, with the empty line that ends it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Heading(text) => writeln!(f, "## {text}")?,
            Self::Paragraph(lines) => writeln!(f, "{}", lines.join("\n"))?,
            Self::Code { language, text } => writeln!(f, "{FENCE}{language}\n{text}\n{FENCE}")?,
            Self::Table(Table { header, rows }) => {
                let rule = vec!["---"; header.len()];
                for row in [header, &rule].into_iter().chain(rows) {
                    writeln!(f, "| {} |", row.join(" | "))?;
                }
            }
        }
        writeln!(f)
    }
}
