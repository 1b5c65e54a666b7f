//! Numbers as people write them: with a decimal point or comma, and perhaps in groups of three.

use std::borrow::Cow;

use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::Decimal128Type;
use serde::Deserialize;

use super::ParseError;

/// The mark before the fraction of a number. The other one may separate thousands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum DecimalSeparator {
    /// `1,234.5`
    #[serde(rename = ".")]
    Point,
    /// `1.234,5`
    #[serde(rename = ",")]
    Comma,
}

/// `text` in the form that programs write. With no `mark`, only `1,234` is in doubt.
pub fn plain(text: &str, mark: Option<DecimalSeparator>) -> Result<Cow<'_, str>, ParseError> {
    if mark != Some(DecimalSeparator::Comma) && text.parse::<f64>().is_ok() {
        return Ok(text.into());
    }
    let read = |by| ungrouped(text, by).filter(|_| mark.is_none_or(|mark| mark == by));
    match (read(DecimalSeparator::Point), read(DecimalSeparator::Comma)) {
        (Some(point), Some(comma)) if point != comma => Err(ParseError::DecimalOrThousands),
        (Some(number), _) | (_, Some(number)) => Ok(number.into()),
        (None, None) => Err(ParseError::NotNumber),
    }
}

fn ungrouped(text: &str, mark: DecimalSeparator) -> Option<String> {
    let (decimal, thousands) = match mark {
        DecimalSeparator::Point => ('.', ','),
        DecimalSeparator::Comma => (',', '.'),
    };
    let digits = text.strip_prefix(['-', '\u{2212}', '+']).unwrap_or(text);
    let (whole, fraction) = digits.split_once(decimal).unzip();
    let mut groups = whole
        .unwrap_or(digits)
        .split([thousands, '\u{a0}', '\u{202f}']);
    let first = groups.next()?;
    let may_lead = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let is_group =
        |group: &str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
    if !groups.clone().all(|group| may_lead && is_group(group)) {
        return None;
    }
    let is_negative = text.starts_with(['-', '\u{2212}']);
    let sign = if is_negative { "-" } else { "" };
    let mut number = String::from_iter([sign, first].into_iter().chain(groups));
    if let Some(fraction) = fraction {
        number.extend([".", fraction]);
    }
    number.parse::<f64>().is_ok().then_some(number)
}

/// A [`plain`] number times ten to the power of `scale`, rounded, without passing through a float.
pub fn scaled(number: &str, scale: i8) -> Option<i128> {
    parse_decimal::<Decimal128Type>(number, 38, scale).ok()
}

/// A number in any of these spellings.
pub fn float(text: &str, mark: Option<DecimalSeparator>) -> Result<f64, ParseError> {
    match text.parse() {
        Ok(float) if mark != Some(DecimalSeparator::Comma) => Ok(float),
        _ => plain(text, mark)?
            .parse()
            .map_err(|_| ParseError::NotNumber),
    }
}

/// A whole number, which may be written as `12.0` or `1.2e1`.
pub fn integer(text: &str, mark: Option<DecimalSeparator>) -> Result<i64, ParseError> {
    const FRACTION_DIGITS: i8 = 18;
    const ONE: i128 = 10i128.pow(FRACTION_DIGITS as u32);
    if let Ok(integer) = text.parse() {
        return Ok(integer);
    }
    let whole = scaled(&plain(text, mark)?, FRACTION_DIGITS).filter(|number| number % ONE == 0);
    whole
        .and_then(|number| (number / ONE).try_into().ok())
        .ok_or(ParseError::NotInteger)
}
