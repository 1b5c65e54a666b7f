//! Writes rows to a file, for `COPY TO`.

mod atomic_file;
mod cell;
mod csv;
mod json;
mod nested;
mod parquet;

use std::path::Path;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, SchemaRef};
use tidegraph_core::{Monitor, Options};

use self::atomic_file::{AtomicFile, compress};
pub use self::atomic_file::{is_stream, write_file};
use self::csv::CsvWriter;
pub use self::csv::write_csv;
pub use self::json::write_json_lines;
use crate::format::{self, Compression, Delimiter, FileOptions, Format};
use crate::{BIPARTITE_MARK, Batches, Error, Result, par_map_ordered, until_error};

/// About how many cells are formatted and compressed as one.
const CELLS_PER_CHUNK: usize = 1 << 16;

/// Writes `batches` to `path`, and returns the number of rows.
///
/// The name or the option `format` chooses the kind of file, and `.gz` or `.zst` compresses it. A
/// file that is already there stays whole until the new one is.
pub fn export(
    path: &str,
    schema: SchemaRef,
    batches: Batches,
    mut options: Options,
    monitor: &Monitor,
) -> Result<u64> {
    let file: FileOptions = options.take()?;
    options.finish()?;
    let path = Path::new(path);
    let (named, compression) = format::by_name(path);
    let format = file.format.or(named).ok_or_else(|| {
        let reason = "the name does not say what kind of file to write; end it in .csv, .tsv, .jsonl \
                   or .parquet, with .gz or .zst if you like, or set the option format";
        Error::in_file(path, reason)
    })?;
    let dialect = dialect(format, &file)?;
    let mut output = AtomicFile::create(path)?;
    let rows = match format {
        Format::Parquet => parquet::write(&mut output, &schema, batches, compression, monitor)?,
        _ => {
            let mut header = Vec::new();
            let with_header = dialect.filter(|_| file.header != Some(false));
            let escaped = with_header.map_or(0, |dialect| dialect.header(&mut header, &schema));
            output.write(&compress(header, compression)?)?;
            write_text(&mut output, batches, dialect, compression, escaped, monitor)?
        }
    };
    monitor.check()?;
    output.finish()?;
    if format != Format::Parquet && schema.metadata().contains_key(BIPARTITE_MARK) {
        monitor.notice("a text file cannot record that the graph is bipartite; import it with bipartite = true");
    }
    Ok(rows)
}

/// `None` for a format that is not delimited.
fn dialect(format: Format, options: &FileOptions) -> Result<Option<CsvWriter>> {
    let usual = match format {
        Format::Csv => Delimiter::COMMA,
        Format::Tsv => Delimiter::TAB,
        Format::Edges => Delimiter::SPACES,
        Format::Jodie => return Err(Error::option("format", "JODIE files are read, not written")),
        Format::Jsonl | Format::Parquet => {
            let given = options
                .delimiter
                .map(|_| "delimiter")
                .or(options.header.map(|_| "header"));
            return given.map_or(Ok(None), |name| {
                Err(Error::option(name, "only CSV and TSV files have one"))
            });
        }
    };
    Ok(Some(CsvWriter {
        delimiter: options.delimiter.unwrap_or(usual),
        marks_text: true,
        escapes_formulas: options.escape_formulas != Some(false),
    }))
}

/// Writes JSON Lines where there is no `dialect`. `escaped` cells have been written already.
fn write_text(
    output: &mut AtomicFile,
    batches: Batches,
    dialect: Option<CsvWriter>,
    compression: Option<Compression>,
    mut escaped: u64,
    monitor: &Monitor,
) -> Result<u64> {
    let chunks = par_map_ordered(
        until_error(rechunk(batches, CELLS_PER_CHUNK)),
        move |chunk| -> Result<_> {
            let (mut text, mut rows, mut escaped) = (Vec::new(), 0, 0);
            for batch in chunk? {
                rows += batch.num_rows() as u64;
                match dialect {
                    Some(dialect) => escaped += dialect.rows(&mut text, &batch)?,
                    None => json::rows(&mut text, &batch)?,
                }
            }
            Ok((compress(text, compression)?, rows, escaped))
        },
    );
    let mut done = 0;
    for chunk in chunks {
        let (bytes, rows, escaped_here) = chunk?;
        monitor.check()?;
        output.write(&bytes)?;
        (done, escaped) = (done + rows, escaped + escaped_here);
        monitor.progress("exporting rows", done, None);
    }
    if escaped > 0 {
        monitor.notice(format!(
            "put an apostrophe before {} that a spreadsheet would run as a formula; an import \
             takes it away, and escape_formulas = false writes none",
            crate::counted(escaped, "text")
        ));
    }
    Ok(done)
}

/// Regroups the rows into chunks of about `cells` cells.
fn rechunk(mut batches: Batches, cells: usize) -> impl Iterator<Item = Result<Vec<RecordBatch>>> {
    let (mut rest, mut has_ended) = (None, false);
    std::iter::from_fn(move || {
        let (mut chunk, mut remaining) = (Vec::new(), cells);
        while remaining > 0 && !has_ended {
            let batch = match rest.take().map(Ok).or_else(|| batches.next()) {
                Some(Ok(batch)) => batch,
                Some(Err(error)) => return Some(Err(error)),
                None => {
                    has_ended = true;
                    break;
                }
            };
            let widths = batch
                .columns()
                .iter()
                .map(|column| match column.data_type() {
                    DataType::FixedSizeList(_, width) => *width as usize,
                    _ => 1,
                });
            let width = widths.sum::<usize>().max(1);
            let rows = batch.num_rows().min(remaining.div_ceil(width));
            rest = (rows < batch.num_rows()).then(|| batch.slice(rows, batch.num_rows() - rows));
            let taken = batch.slice(0, rows);
            let long: usize = taken.columns().iter().map(extra_cells).sum();
            remaining = remaining.saturating_sub(rows * width + long);
            chunk.extend((rows > 0).then_some(taken));
        }
        (!chunk.is_empty()).then_some(Ok(chunk))
    })
}

/// The additional cells that long texts and lists count as, which keeps a chunk of them small.
fn extra_cells(column: &ArrayRef) -> usize {
    const CELL_BYTES: usize = 32;
    match column.data_type() {
        DataType::Utf8View => column.as_string_view().total_buffer_bytes_used() / CELL_BYTES,
        DataType::Utf8 => span(column.as_string::<i32>().offsets()) / CELL_BYTES,
        DataType::List(_) => span(column.as_list::<i32>().offsets()),
        _ => 0,
    }
}

fn span(offsets: &[i32]) -> usize {
    (offsets[offsets.len() - 1] - offsets[0]) as usize
}
