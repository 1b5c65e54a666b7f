//! Chooses which columns a table shows, and how wide.

use super::cells::CellKind;

pub const GAP: &str = "  ";
/// With no width to fit, a longer cell is printed whole but does not widen its column.
const MAX_UNFITTED_WIDTH: usize = 100;
/// Columns are left out before text is cut shorter than this.
const MIN_TEXT_WIDTH: usize = 12;
const NARROWEST_BAR: usize = 5;
const WIDEST_BAR: usize = 10;

/// A column, and the width that would show all of it.
pub struct Column {
    pub name: String,
    pub kind: CellKind,
    pub widest_cell: usize,
    pub name_width: usize,
    /// Whether some cell so far is not NULL.
    pub has_values: bool,
}

/// A column that is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ColumnLayout {
    pub column: usize,
    pub width: usize,
    /// The width of the bar after it, or 0.
    pub bar: usize,
}

impl Column {
    fn has_bar(&self) -> bool {
        self.kind == CellKind::Auc && self.has_values
    }

    fn full_width(&self) -> usize {
        self.widest_cell.max(self.name_width)
    }

    fn min_width(&self) -> usize {
        match self.kind.may_shrink() {
            true => self.full_width().min(MIN_TEXT_WIDTH),
            false => self.widest_cell.max(self.name_width.min(MIN_TEXT_WIDTH)),
        }
    }
}

/// The columns to show, in their order, within `width` cells if that is given.
pub fn lay_out(columns: &[Column], width: Option<usize>) -> Vec<ColumnLayout> {
    let Some(width) = width else {
        let slot = |(index, column): (usize, &Column)| ColumnLayout {
            column: index,
            width: column.full_width().min(MAX_UNFITTED_WIDTH),
            bar: usize::from(column.has_bar()) * WIDEST_BAR,
        };
        return columns.iter().enumerate().map(slot).collect();
    };
    let mut slots = choose(columns, width);
    let room = |slots: &[ColumnLayout]| width.saturating_sub(taken_by(slots));
    let mut widths = Vec::from_iter(slots.iter().map(|slot| slot.width));
    let full = Vec::from_iter(slots.iter().map(|slot| columns[slot.column].full_width()));
    distribute_width(room(&slots), &mut widths, &full);
    for (slot, width) in slots.iter_mut().zip(widths) {
        slot.width = width;
    }
    let is_auc = |index: &usize| columns[slots[*index].column].has_bar();
    // Bars of different lengths could not be compared, so a later one is whole or absent.
    for index in Vec::from_iter((0..slots.len()).filter(is_auc)) {
        slots[index].bar = match (slots[index].bar, room(&slots)) {
            (0, room) => usize::from(room > WIDEST_BAR) * WIDEST_BAR,
            (bar, room) => (bar + room).min(WIDEST_BAR),
        };
    }
    slots
}

/// As many columns as fit at their narrowest, and at least one.
fn choose(columns: &[Column], width: usize) -> Vec<ColumnLayout> {
    let first_auc = columns.iter().position(Column::has_bar);
    let mut order = Vec::from_iter(0..columns.len());
    order.sort_by_key(|&index| match columns[index].kind {
        _ if index == 0 || first_auc.is_none() => (0, 0),
        _ if Some(index) == first_auc => (1, 0),
        _ if !columns[index].has_values => (4, 0),
        CellKind::Text | CellKind::Auc => (2, 0),
        // The other metrics are narrow, and the sizes and times are wide.
        _ => (3, columns[index].min_width()),
    });
    let mut slots = Vec::new();
    for index in order {
        slots.push(ColumnLayout {
            column: index,
            width: columns[index].min_width(),
            bar: usize::from(Some(index) == first_auc) * NARROWEST_BAR,
        });
        if slots.len() > 1 && taken_by(&slots) > width {
            slots.pop();
            break;
        }
    }
    slots.sort_by_key(|slot| slot.column);
    slots
}

fn taken_by(slots: &[ColumnLayout]) -> usize {
    let taken = |slot: &ColumnLayout| GAP.len() + slot.width + slot.bar + usize::from(slot.bar > 0);
    let taken: usize = slots.iter().map(taken).sum();
    taken.saturating_sub(GAP.len())
}

/// Adds `room` to `widths`, always to the narrowest that is still short of its `full` width.
pub fn distribute_width(room: usize, widths: &mut [usize], full: &[usize]) {
    for _ in 0..room {
        let short = widths
            .iter_mut()
            .zip(full)
            .filter(|(width, full)| **width < **full);
        match short.map(|(width, _)| width).min() {
            Some(width) => *width += 1,
            None => return,
        }
    }
}
