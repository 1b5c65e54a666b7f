//! Text as a terminal shows it: safe, measured in cells, and cut to fit.

use unicode_width::UnicodeWidthStr;

pub const ELLIPSIS: &str = "…";

/// Whether `character` moves the cursor, starts a command or reorders the text around it.
pub fn is_control_char(character: char) -> bool {
    let reorders = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}');
    let breaks_or_nests = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || reorders || breaks_or_nests
}

/// `text` with each control character spelt out, so that data cannot steer the terminal.
pub fn escaped(text: &str) -> String {
    escaped_except(text, &[])
}

/// As [`escaped`], but the characters `kept` stay as they are.
pub fn escaped_except(text: &str, kept: &[char]) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match is_control_char(character) && !kept.contains(&character) {
            true => safe.extend(character.escape_default()),
            false => safe.push(character),
        }
    }
    safe
}

/// The longest start of `text` that takes at most `width` cells.
pub fn start_within(text: &str, width: usize) -> &str {
    // A character's width depends on its neighbours, so whole starts are measured.
    let start = |bytes| &text[..text.floor_char_boundary(bytes)];
    let (mut fitting, mut step) = (0, 1);
    while step > 0 && fitting < text.len() {
        let longer = (fitting + step).min(text.len());
        match start(longer).width() <= width {
            true => (fitting, step) = (longer, step * 2),
            false => step /= 2,
        }
    }
    start(fitting)
}

/// `text`, ending in an ellipsis if it takes more than `width` cells.
pub fn cut(text: &str, width: usize) -> String {
    match start_within(text, width).len() == text.len() {
        true => text.to_owned(),
        false => start_within(text, width.saturating_sub(1)).to_owned() + ELLIPSIS,
    }
}

/// `text` in lines of at most `width` cells, broken at spaces where there are any. The last of
/// `max_lines` is cut.
pub fn wrapped(mut text: &str, width: usize, max_lines: usize) -> Vec<String> {
    let mut lines = Vec::new();
    loop {
        let start = start_within(text, width);
        if start.len() == text.len() || start.is_empty() || lines.len() + 1 >= max_lines {
            lines.push(cut(text, width));
            return lines;
        }
        let ends_word = text[start.len()..].starts_with(' ');
        let space = start
            .rfind(' ')
            .filter(|at| !ends_word && !start[..*at].trim().is_empty());
        let (line, rest) = text.split_at(space.unwrap_or(start.len()));
        lines.push(line.to_owned());
        text = rest.trim_start_matches(' ');
    }
}

/// The spaces that bring `text` up to `width` cells.
pub fn padding(text: &str, width: usize) -> String {
    " ".repeat(width.saturating_sub(text.width()))
}

/// A bar that fills `share` of `width` cells, to the nearest eighth of one.
pub fn bar(share: f64, width: usize) -> String {
    const PARTS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (share.clamp(0.0, 1.0) * (width * 8) as f64).round() as usize;
    "█".repeat(eighths / 8) + PARTS[eighths % 8]
}

/// How many cells wide `terminal` is, if it is one.
pub fn width_of(terminal: &console::Term) -> Option<usize> {
    terminal.is_term().then(|| terminal.size().1.into())
}
