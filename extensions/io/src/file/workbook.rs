//! Reads a sheet of a workbook as CSV, so that its title, header and types are found as in any file.

use std::io::{Cursor, Read};

use calamine::{Data, ExcelDateTime, Reader, Sheets};
use hashbrown::HashSet;
use tidegraph_core::suggestion;
use zip::ZipArchive;

use super::ReadOptions;
use super::byte_source::{ByteSource, Content};
use crate::format::{Delimiter, FileOptions, Format, Quotes};
use crate::{Error, Result, quoted_list};

/// The cells that hold something, each after its row and column.
type Cells = Vec<((u32, u32), Data)>;

pub fn is_workbook(source: &ByteSource) -> bool {
    let has_workbook = || {
        let archive = ZipArchive::new(source.file().ok()?).ok()?;
        let has = |name| archive.index_for_name(name).is_some();
        Some(
            has("xl/workbook.xml")
                || has("xl/workbook.bin")
                || has("content.xml") && has("mimetype"),
        )
    };
    source.content == Content::Xls || source.content == Content::Zip && has_workbook() == Some(true)
}

/// The chosen sheet as CSV with a line for each row, and the options for reading that.
pub fn to_csv(source: &ByteSource, options: &ReadOptions) -> Result<(ByteSource, ReadOptions)> {
    let text = csv(chosen_sheet(source, options)?);
    let copy = ByteSource::copied(&source.path, &mut text.as_bytes());
    let file = FileOptions {
        format: options
            .file
            .format
            .filter(|it| *it == Format::Jodie)
            .or(Some(Format::Csv)),
        delimiter: Some(Delimiter::COMMA),
        header: options.file.header,
        escape_formulas: Some(false),
    };
    let options = ReadOptions {
        file,
        quotes: Some(Quotes::Double),
        encoding: None,
        ..options.clone()
    };
    Ok((copy.map_err(Error::at(&source.path))?, options))
}

/// The sheet that the option names, or else the only one that may hold the rows.
fn chosen_sheet(source: &ByteSource, options: &ReadOptions) -> Result<Cells> {
    let (path, mut bytes) = (&source.path, Vec::new());
    let read = source
        .reader()
        .and_then(|mut reader| reader.read_to_end(&mut bytes));
    read.map_err(Error::at(path))?;
    let damaged = |cause| {
        Error::in_file(
            path,
            format!("the workbook is damaged or encrypted ({cause})"),
        )
    };
    let mut workbook =
        calamine::open_workbook_auto_from_rs(Cursor::new(&bytes[..])).map_err(damaged)?;
    let sheets = workbook.sheets_metadata().iter();
    let sheets = sheets.filter(|sheet| sheet.typ == calamine::SheetType::WorkSheet);
    let names = Vec::from_iter(sheets.map(|sheet| sheet.name.clone()));
    if let Some(name) = &options.sheet {
        let found = names
            .iter()
            .find(|it| it.to_lowercase() == name.to_lowercase());
        let reason = format!(
            "{} has no sheet {name}{}",
            path.display(),
            suggestion(name, &names)
        );
        return cells(
            &mut workbook,
            found.ok_or_else(|| Error::option("sheet", reason))?,
        )
        .map_err(damaged);
    }
    let mut filled = Vec::new();
    for name in names {
        let cells = cells(&mut workbook, &name).map_err(damaged)?;
        filled.extend((!cells.is_empty()).then_some((name, cells)));
    }
    let may_hold_edges = |(_, cells): &(String, Cells)| {
        HashSet::<_>::from_iter(cells.iter().map(|((_, column), _)| column)).len() >= 3
    };
    if options.holds_edges && filled.iter().any(may_hold_edges) {
        filled.retain(may_hold_edges);
    }
    let names = Vec::from_iter(filled.iter().map(|(name, _)| name.clone()));
    match filled.into_iter().max_by_key(|(_, cells)| cells.len()) {
        Some((largest, _)) if names.len() > 1 => Err(Error::in_file(
            path,
            format!(
                "the workbook has {} sheets: {}; choose one, as in sheet = '{}'",
                names.len(),
                quoted_list(&names),
                largest.escape_debug()
            ),
        )),
        only => Ok(only.unwrap_or_default().1),
    }
}

fn cells(
    workbook: &mut Sheets<Cursor<&[u8]>>,
    sheet: &str,
) -> std::result::Result<Cells, calamine::Error> {
    let mut cells = Cells::new();
    // A range is dense, and one stray cell in a far corner of these sheets would make it huge.
    if let Sheets::Xlsx(workbook) = workbook {
        let mut reader = workbook.worksheet_cells_reader(sheet)?;
        while let Some(cell) = reader.next_cell()? {
            cells.push((cell.get_position(), cell.get_value().clone().into()));
        }
    } else {
        let range = workbook.worksheet_range(sheet)?;
        let (top, left) = range.start().unwrap_or_default();
        let place = |(row, column, value): (usize, usize, &Data)| {
            ((top + row as u32, left + column as u32), value.clone())
        };
        cells.extend(range.used_cells().map(place));
    }
    cells.retain(|(_, value)| *value != Data::Empty && *value != "");
    cells.sort_by_key(|(position, _)| *position);
    cells.dedup_by_key(|(position, _)| *position);
    Ok(cells)
}

fn csv(cells: Cells) -> String {
    let columns = cells.iter().map(|((_, column), _)| *column);
    let (left, right) = (
        columns.clone().min().unwrap_or(0),
        columns.max().unwrap_or(0),
    );
    let right = right.min(left.saturating_add(crate::MAX_COLUMNS as u32));
    let (mut text, mut line) = (String::new(), 0);
    for row in cells.chunk_by(|(one, _), (other, _)| one.0 == other.0) {
        let ((number, _), mut at) = (row[0].0, left);
        text.extend((line..number).map(|_| '\n'));
        for ((_, column), value) in row {
            text.extend((at..*column).map(|_| ','));
            text += &cell_text(value);
            at = *column;
        }
        text.extend((at..right).map(|_| ','));
        line = number;
    }
    text + "\n"
}

fn cell_text(value: &Data) -> String {
    match value {
        Data::String(text) if text.contains([',', '"', '\n', '\r']) => {
            format!("\"{}\"", text.trim().replace('"', "\"\""))
        }
        Data::DateTime(time) => time_text(time),
        other => other.to_string(),
    }
}

/// ISO 8601 for a date, and hours, minutes and seconds for a time of day or a duration.
fn time_text(time: &ExcelDateTime) -> String {
    /// The day number of 1 January 10000.
    const END: f64 = 2_958_466.0;
    let days = time.as_f64();
    // Spreadsheets keep milliseconds; the digits beyond are a float's noise.
    let millis = (days * 86_400_000.0).round() as i64;
    if time.is_datetime() && (1.0..END).contains(&days) {
        // The date is taken from the whole days, so that rounding cannot give a 60th second.
        let (year, month, day, ..) = time.to_ymd_hms_milli();
        let date = chrono::NaiveDate::from_ymd_opt(year.into(), month.into(), day.into());
        let within = chrono::TimeDelta::milliseconds(millis - days as i64 * 86_400_000);
        if let Some(date) = date {
            return format!("{:?}", date.and_time(chrono::NaiveTime::MIN) + within);
        }
    }
    let (sign, millis) = (if millis < 0 { "-" } else { "" }, millis.unsigned_abs());
    let (hours, minutes, seconds) = (
        millis / 3_600_000,
        millis / 60_000 % 60,
        (millis % 60_000) as f64 / 1e3,
    );
    format!(
        "{sign}{hours:02}:{minutes:02}:{}{seconds}",
        if seconds < 10.0 { "0" } else { "" }
    )
}
