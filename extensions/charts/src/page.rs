//! What every kind of figure shares: the page, its colours and its text.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use unicode_width::UnicodeWidthStr;

use crate::figure::MAX_SERIES;
use crate::{Error, Result};

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; MAX_SERIES / 2] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0x56, 0xb4, 0xe9),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0xf0, 0xe4, 0x42),
    RGBColor(0x00, 0x00, 0x00),
];
pub const GRID: RGBColor = RGBColor(0xe0, 0xe0, 0xe0);

pub const FONT: &str = "sans-serif";
pub const TEXT_SIZE: u32 = 15;
pub const HEADING_SIZE: u32 = 18;
const TITLE_SIZE: u32 = 24;
/// Longer names are cut short.
const MAX_CHARACTERS: usize = 48;

// Lengths are in pixels.
pub const LINE: u32 = 20;
pub const MARGIN: u32 = 12;

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Drawn = std::result::Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// The SVG text of a white page, on which `draw` gets an area of `size` below the title.
pub fn page(
    title: Option<&str>,
    size: (u32, u32),
    draw: impl FnOnce(&Area) -> Drawn,
) -> Result<String> {
    let title = title.map(plain);
    let top = title.as_ref().map_or(0, |_| 2 * LINE);
    let width = size
        .0
        .max(widest(&title) * TITLE_SIZE / TEXT_SIZE + 2 * MARGIN);
    let draw_all = |page: Area| {
        page.fill(&WHITE)?;
        if let Some(title) = title {
            let style = text(TITLE_SIZE, HPos::Center);
            page.draw_text(&title, &style, (width as i32 / 2, (LINE + 4) as i32))?;
        }
        draw(&page.clone().shrink((0, top), size))?;
        page.present()
    };
    let mut svg = String::new();
    draw_all(SVGBackend::with_string(&mut svg, (width, top + size.1)).into_drawing_area())
        .map_err(|error| Error::Invalid(format!("the chart cannot be drawn: {error}")))?;
    Ok(svg)
}

/// After the eight colours come the same again, half-way to white.
pub fn colour(series: usize) -> RGBColor {
    let RGBColor(red, green, blue) = COLOURS[series % COLOURS.len()];
    match series < COLOURS.len() {
        true => RGBColor(red, green, blue),
        false => RGBColor(red.midpoint(255), green.midpoint(255), blue.midpoint(255)),
    }
}

pub fn text(size: u32, anchor: HPos) -> TextStyle<'static> {
    TextStyle::from((FONT, size)).pos(Pos::new(anchor, VPos::Center))
}

/// Without the characters that XML forbids or that would break a line. The library escapes markup.
fn plain(name: &str) -> String {
    let spaced = name
        .chars()
        .map(|c| if c.is_whitespace() { ' ' } else { c });
    let is_allowed = |c: &char| !c.is_control() && !matches!(c, '\u{fffe}' | '\u{ffff}');
    spaced.filter(is_allowed).collect()
}

pub fn short(name: &str) -> String {
    let name = plain(name);
    match name.chars().count() > MAX_CHARACTERS {
        true => name.chars().take(MAX_CHARACTERS - 1).chain(['…']).collect(),
        false => name,
    }
}

/// About the width of the widest of `labels`. The font is the viewer's, so it cannot be measured.
pub fn widest<'a>(labels: impl IntoIterator<Item = &'a String>) -> u32 {
    let widths = labels.into_iter().map(|label| 7 * label.width() as u32);
    widths.max().unwrap_or(0)
}
