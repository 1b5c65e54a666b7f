//! Detects a file that was cut off in the time of its last row.

use arrow::array::{Array, StringViewArray};

/// The last time is compared with this many before it.
const COMPARED_ROWS: usize = 100;
/// With this many earlier rows, even a small number or a bare date stands out.
const MANY_ROWS: usize = 10;
/// A count since 1970 has at least this many digits, from 1973 on.
const EPOCH_DIGITS: usize = 9;

/// Whether the last of `times` is only the start of a time that is written like those before it.
pub fn is_last_cut_off(times: &StringViewArray) -> bool {
    let recent = times.slice(
        times.len().saturating_sub(COMPARED_ROWS),
        times.len().min(COMPARED_ROWS),
    );
    let recent = Vec::from_iter(recent.iter().map(Option::unwrap_or_default));
    let Some((last, earlier)) = recent.split_last() else {
        return false;
    };
    let (shape, shapes) = (
        shape_of(last),
        Vec::from_iter(earlier.iter().map(|it| shape_of(it))),
    );
    let missing = Vec::from_iter(shapes.iter().filter_map(|other| other.strip_prefix(&shape)));
    if shape.is_empty() || missing.is_empty() || missing.contains(&"") {
        return false;
    }
    let is_many = earlier.len() >= MANY_ROWS;
    if shape.bytes().all(|byte| byte == b'0') {
        let numbers = Vec::from_iter(earlier.iter().map(|it| it.parse::<f64>().ok()));
        let digits = shapes
            .iter()
            .map(|it| it.bytes().take_while(|byte| *byte == b'0').count());
        let fewest = digits.min().unwrap_or(0);
        return numbers.iter().all(Option::is_none)
            || fewest > shape.len() && (fewest >= EPOCH_DIGITS || is_many && numbers.is_sorted());
    }
    let lacks_whole_part = missing.iter().all(|rest| rest.starts_with([' ', 'T', ':']));
    is_many || !lacks_whole_part
}

/// `time` with zeros for its digits, and without a fraction of a second or a final `Z`, which may
/// be missing from a whole one.
fn shape_of(time: &str) -> String {
    let shape = time
        .trim_end_matches('Z')
        .replace(|it: char| it.is_ascii_digit(), "0");
    let Some((seconds, fraction)) = shape.rsplit_once(['.', ',']) else {
        return shape;
    };
    match seconds.ends_with(":00") || seconds.bytes().all(|byte| byte == b'0') {
        true => seconds.to_owned() + fraction.trim_start_matches('0'),
        false => shape,
    }
}
