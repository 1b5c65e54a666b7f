//! Finds whether a column of dates has the day or the month first.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use tidegraph_core::Monitor;

use crate::Result;
use crate::file::InputFiles;
use crate::raw_batch::RawBatch;
use crate::value::time::DateOrder;
use crate::value::{ParseErrors, decoded, texts};

/// `None` if `times` have no date such as `03/04/2021`, and else the order of the first that shows one.
fn order_in(times: &ArrayRef) -> Result<Option<Option<DateOrder>>> {
    let times = decoded(times)?;
    if !times.data_type().is_string() {
        return Ok(None);
    }
    let texts = texts(&times, &mut ParseErrors::new())?;
    let mut dates = texts.iter().flatten().filter_map(DateOrder::of).peekable();
    Ok(dates.peek().is_some().then(|| dates.flatten().next()))
}

/// The order of the first date that shows one. Reading stops there, or at a batch with no such dates.
pub fn date_order(batches: impl Iterator<Item = Result<ArrayRef>>) -> Result<Option<DateOrder>> {
    for times in batches {
        let times = times?;
        match order_in(&times)? {
            Some(None) => {}
            None if times.is_empty() => {}
            found => return Ok(found.flatten()),
        }
    }
    Ok(None)
}

/// The same for `files`, each of which has its times in the column that `columns` names for it.
pub fn date_order_of_files(
    files: &InputFiles,
    columns: Vec<String>,
    monitor: &Monitor,
) -> Result<Option<DateOrder>> {
    let may_be_text = |kind: &DataType| !kind.is_numeric() && !kind.is_temporal();
    let mut has_dates = false;
    for (file, column) in files.sources.iter().zip(&columns) {
        has_dates = has_dates
            || file.may_have_unordered_dates
                && may_be_text(file.empty_batch()?.values(column).data_type())
                && order_in(&file.first_batch()?.values(column))?.is_some();
    }
    if !has_dates {
        return Ok(None);
    }
    let order = move |file: usize, raw: RawBatch| order_in(&raw.values(&columns[file]));
    let orders = files.map(Some("finding the order of dates"), monitor, order);
    orders
        .filter_map(|order| order.map(Option::flatten).transpose())
        .next()
        .transpose()
}
