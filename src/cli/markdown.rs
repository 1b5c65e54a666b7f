//! Renders the Markdown of HELP for a terminal.

use crate::help::has_page;
use crate::help::markdown::{Block, Table, blocks};
use console::style;
use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;

use super::highlight::highlighted;
use super::table::{GAP, distribute_width};
use super::text::{padding, wrapped};

/// Longer lines are hard to read.
const MAX_WIDTH: usize = 100;
const INDENT: &str = "  ";

pub fn render_markdown(markdown: &str, width: Option<usize>) -> String {
    let width = width.unwrap_or(MAX_WIDTH).min(MAX_WIDTH);
    let mut page = String::new();
    let mut was_item = false;
    for block in blocks(markdown) {
        let is_item = matches!(&block, Block::Paragraph(lines) if lines[0].starts_with("- "));
        let lines = match block {
            Block::Heading(text) => vec![style(plain(text)).bold().to_string()],
            Block::Paragraph(lines) => paragraph(&lines, width),
            Block::Table(table) => columns(&table, width),
            Block::Code { language, text } => code(language, text),
        };
        if !(page.is_empty() || is_item && was_item) {
            page.push('\n');
        }
        page.extend(lines.iter().flat_map(|line| [line.trim_end(), "\n"]));
        was_item = is_item;
    }
    page
}

fn paragraph(lines: &[&str], width: usize) -> Vec<String> {
    let text = plain(&Vec::from_iter(lines.iter().map(|line| line.trim())).join(" "));
    let Some(item) = text.strip_prefix("- ") else {
        return wrapped(&text, width, usize::MAX);
    };
    let lines = wrapped(item, width.saturating_sub(INDENT.len()), usize::MAX);
    let marks = ["- "].into_iter().chain(std::iter::repeat(INDENT));
    Vec::from_iter(marks.zip(lines).map(|(mark, line)| format!("{mark}{line}")))
}

/// Its lines are never broken, so that they can be copied.
fn code(language: &str, text: String) -> Vec<String> {
    let text = match language.starts_with("sql") && console::colors_enabled() {
        true => highlighted(&text),
        false => text,
    };
    text.lines().map(|line| format!("{INDENT}{line}")).collect()
}

fn columns(table: &Table, width: usize) -> Vec<String> {
    let count = table.header.len();
    let cells = |row: &Vec<&str>| {
        Vec::from_iter((0..count).map(|index| plain(row.get(index).unwrap_or(&""))))
    };
    let rows = Vec::from_iter([&table.header].into_iter().chain(&table.rows).map(cells));
    let widest = |index: usize| rows.iter().map(|row| row[index].width()).max().unwrap_or(0);
    let mut widths = vec![1; count];
    let room = width.saturating_sub(count + GAP.len() * (count - 1));
    distribute_width(room, &mut widths, &Vec::from_iter((0..count).map(widest)));
    let mut lines = Vec::new();
    for (number, row) in rows.iter().enumerate() {
        let wrap = |(cell, width): (&String, &usize)| wrapped(cell, *width, usize::MAX);
        let cells = Vec::from_iter(row.iter().zip(&widths).map(wrap));
        for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            let parts = cells.iter().zip(&widths).map(|(cell, width)| {
                let text = cell.get(line).map_or("", String::as_str);
                format!("{text}{}", padding(text, *width))
            });
            lines.push(Vec::from_iter(parts).join(GAP));
        }
        if number == 0 {
            lines.push(Vec::from_iter(widths.iter().map(|width| "─".repeat(*width))).join(GAP));
        }
    }
    lines
}

/// `text` without its marks. A link to a page of the manual becomes the HELP that shows it.
fn plain(text: &str) -> String {
    let (mut plain, mut link) = (String::new(), None);
    // After the full stop, a leading number or sign cannot start a list.
    for event in Parser::new(&format!(". {}", text.replace("\\|", "|"))) {
        match event {
            Event::Text(part) | Event::Code(part) | Event::InlineHtml(part) => plain += &part,
            Event::Start(Tag::Link { dest_url, .. }) => {
                link = Some((plain.len(), dest_url.to_string()))
            }
            Event::End(TagEnd::Link) => {
                let (start, target) = link.take().unwrap_or_default();
                let label = plain.split_off(start);
                plain += &match target.split_once(".md").map(|(page, _)| page) {
                    _ if target.contains("://") => format!("{label} ({target})"),
                    Some(page) if has_page(page) && label.ends_with(".md") => {
                        format!("HELP {page}")
                    }
                    Some(page) if has_page(page) => format!("{label} (HELP {page})"),
                    _ => label,
                };
            }
            _ => {}
        }
    }
    plain[1..].trim_start().to_owned()
}
