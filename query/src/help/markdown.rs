//! The little Markdown that the manual is written in.

use std::fmt;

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

/// The blocks of `page`, in order.
pub fn blocks(page: &str) -> Vec<Block<'_>> {
    let mut lines = page.lines().peekable();
    let mut blocks = Vec::new();
    while let Some(line) = lines.next() {
        if let Some(language) = line.strip_prefix(FENCE) {
            let code = lines.by_ref().take_while(|line| !line.starts_with(FENCE));
            let text = Vec::from_iter(code).join("\n");
            blocks.push(Block::Code { language, text });
        } else if line.starts_with('#') {
            blocks.push(Block::Heading(line.trim_start_matches('#').trim()));
        } else if line.starts_with('|') {
            let rest = std::iter::from_fn(|| lines.next_if(|line| line.starts_with('|')));
            let (header, rows) = (cells(line), rest.skip(1).map(cells).collect());
            blocks.push(Block::Table(Table { header, rows }));
        } else if !line.trim().is_empty() {
            let rest = std::iter::from_fn(|| lines.next_if(|line| continues_paragraph(line)));
            blocks.push(Block::Paragraph([line].into_iter().chain(rest).collect()));
        }
    }
    blocks
}

fn continues_paragraph(line: &str) -> bool {
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let starts_block = ["#", "|", "- ", FENCE].map(|mark| line.starts_with(mark));
    !(line.trim().is_empty() || starts_block.contains(&true) || unnumbered.starts_with(". "))
}

/// Never empty.
fn cells(row: &str) -> Vec<&str> {
    let bars = row.match_indices('|').map(|(at, _)| at);
    let bars = Vec::from_iter(bars.filter(|at| !row[..*at].ends_with('\\')));
    let cells = bars.windows(2).map(|bars| row[bars[0] + 1..bars[1]].trim());
    match bars.len() {
        0 | 1 => vec![row],
        _ => cells.collect(),
    }
}

/// What stands between backticks.
pub fn code_spans(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// Where the links of `text` lead.
pub fn link_targets(text: &str) -> impl Iterator<Item = &str> {
    let rests = text.split("](").skip(1);
    rests.filter_map(|rest| Some(rest.split_once(')')?.0))
}

/// The name by which a link refers to a heading.
pub fn anchor(heading: &str) -> String {
    let kept = |c: &char| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_');
    let kept: String = heading.chars().filter(kept).collect();
    kept.to_lowercase().replace(' ', "-")
}

impl<'a> Block<'a> {
    pub(super) fn sql(text: impl Into<String>) -> Self {
        Self::Code {
            language: "sql",
            text: text.into(),
        }
    }

    pub(super) fn as_table(&self) -> Option<&Table<'a>> {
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
