//! The Markdown of HELP, set for a terminal.

use console::style;
use tidegraph_query::help::{Block, Table, blocks};
use unicode_width::UnicodeWidthStr;

use super::highlight::highlighted;
use super::table::{GAP, share_out};
use super::text::{padding, wrapped};

/// Longer lines are hard to read.
const WIDEST: usize = 100;
const INDENT: &str = "  ";

pub fn typeset(markdown: &str, width: Option<usize>) -> String {
    let width = width.unwrap_or(WIDEST).min(WIDEST);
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
        Vec::from_iter((0..count).map(|place| plain(row.get(place).unwrap_or(&""))))
    };
    let rows = Vec::from_iter([&table.header].into_iter().chain(&table.rows).map(cells));
    let widest = |place: usize| rows.iter().map(|row| row[place].width()).max().unwrap_or(0);
    let mut widths = vec![1; count];
    let room = width.saturating_sub(count + GAP.len() * (count - 1));
    share_out(room, &mut widths, &Vec::from_iter((0..count).map(widest)));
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
    let (mut unlinked, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("](")
        && let Some((before, label)) = before.rsplit_once('[')
        && let Some((target, after)) = after.split_once(')')
    {
        let page = target.split_once(".md").map(|(page, _)| page);
        unlinked += before;
        unlinked += &match page {
            _ if target.contains("://") => format!("{label} ({target})"),
            Some(page) if !tidegraph_query::help::has_page(page) => label.to_owned(),
            Some(page) if label.ends_with(".md") => format!("HELP {page}"),
            Some(page) => format!("{label} (HELP {page})"),
            None => label.to_owned(),
        };
        rest = after;
    }
    let unmarked = (unlinked + rest).replace("**", "").replace('`', "");
    unmarked.replace("\\|", "|")
}
