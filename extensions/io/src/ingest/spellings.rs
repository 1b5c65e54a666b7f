//! Refuses a file whose ids or times another program has respelled, so that they mean something else.

use tidegraph_storage::canonical_integer;

use crate::edge_columns::EdgeColumns;
use crate::file::InputFile;
use crate::value::{ParseErrors, texts};
use crate::{Error, Result, quoted};

/// Such a program treats a whole column alike, so the first rows show it.
pub(super) fn check(file: &InputFile, roles: &EdgeColumns) -> Result<()> {
    if !file.may_have_respelled_numbers {
        return Ok(());
    }
    let raw = file.first_batch()?;
    let column = |name| texts(&raw.values(name), &mut ParseErrors::new());
    for name in [&roles.src, &roles.dst, &roles.ts] {
        if let Some(rounded) = column(name)?.iter().flatten().find(|it| is_rounded(it)) {
            return Err(Error::Invalid(format!(
                "column {name} holds {}, which a spreadsheet has rounded to six digits; use the \
                 original file, or format the column as text before you save it",
                quoted(rounded)
            )));
        }
    }
    let all_end_with = |name, ending: &str| -> Result<bool> {
        let (ids, integer) = (column(name)?, |id: &str| {
            canonical_integer(id.strip_suffix(ending)?)
        });
        let mut ids = ids.iter().flatten().peekable();
        Ok(ids.peek().is_some() && ids.all(|id| integer(id).is_some()))
    };
    for (floats, integers) in [(&roles.src, &roles.dst), (&roles.dst, &roles.src)] {
        if !roles.name_two_kinds() && all_end_with(floats, ".0")? && all_end_with(integers, "")? {
            return Err(Error::Invalid(format!(
                "column {floats} writes ids such as 7.0 and column {integers} such as 7, which would \
                 be two nodes; import it AS SELECT * REPLACE ({floats}::DOUBLE AS {floats})"
            )));
        }
    }
    Ok(())
}

/// Whether `text` is how a spreadsheet shows a number of twelve digits or more, as in `1.23457E+15`.
fn is_rounded(text: &str) -> bool {
    let Some((digits, exponent)) = text.split_once("E+") else {
        return false;
    };
    let is_short = matches!(digits.as_bytes(), [b'1'..=b'9', b'.' | b',', rest @ ..]
        if rest.len() <= 5 && rest.iter().all(u8::is_ascii_digit));
    is_short && exponent.parse().is_ok_and(|exponent: u8| exponent >= 11)
}
