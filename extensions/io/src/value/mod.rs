//! Turns columns of any Arrow type into ids, times and properties.
//!
//! Whatever is not already of the right type goes through its text, so a value means the same in a
//! file as in a query.

pub(crate) mod date;
pub mod id;
pub(crate) mod infer;
pub mod number;
pub(crate) mod numeric_dates;
pub mod property;
pub mod time;
pub(crate) mod truncation;
pub mod vector;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, NullBufferBuilder, PrimitiveArray,
    StringViewArray,
};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow::util::display::array_value_to_string;

use crate::limits::MAX_ID_BYTES;
use crate::{Error, Result, quoted};

/// Where the type of a column comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TypeSource {
    /// The input declares the type.
    Declared,
    /// The values are text, from which a type is inferred.
    Text,
    /// As `Text`, in a format where commas are separators. A comma is then not taken for a decimal
    /// or thousands separator.
    TextBetweenCommas,
    /// The values are JSON strings. They are text, or else timestamps, for which JSON has no type.
    JsonString,
    /// The values are text that the format defines as truth values.
    Boolean,
}

/// The rows of a column that could not be converted, with the cause. Their values are arbitrary.
pub type ParseErrors = Vec<(usize, ParseError)>;

/// What is wrong with a value, as the rest of a sentence that starts with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum ParseError {
    #[error("is missing")]
    Missing,
    #[error("is not UTF-8 text")]
    NotText,
    #[error("is longer than the {MAX_ID_BYTES} bytes that an id may have")]
    LongId,
    #[error("is a float too large to be an exact id; give it as an integer or as text")]
    InexactId,
    #[error("is not a plainly written integer, and the ids of this graph are BIGINT")]
    NotIntegerId,
    #[error("is not a time")]
    NotTime,
    #[error("is not a date")]
    NotDate,
    #[error("does not match time_format")]
    NotInFormat,
    #[error("is outside the years 1 to 2200 when read as {0}")]
    WrongUnit(&'static str),
    #[error("is outside the years 1 to 2200")]
    OutOfYears,
    #[error("may have the day or the month first, and no other date in the column tells")]
    DayOrMonth,
    #[error("has the {other} first, but an earlier date has the {0} first; write all dates in one order", other = .0.opposite())]
    OtherOrder(date::DateOrder),
    #[error(
        "seems to be cut off, as it is shorter than the times above it and ends the file; if it is whole, end the file with a line break, and if not, set on_error = 'skip'"
    )]
    CutOff,
    #[error(
        "comes twice in this time_zone, as clocks go back; give the time an offset, or use a fixed one, as in time_zone = '+01:00'"
    )]
    RepeatedHour,
    #[error("does not exist in this time_zone, as clocks go forward")]
    SkippedHour,
    #[error("may have a decimal comma or a thousands comma")]
    DecimalOrThousands,
    #[error(
        "has an integer that a vector's floats cannot hold exactly; cast it to FLOAT[] to round it, or to TEXT to keep it"
    )]
    InexactItem,
    #[error("is not a number")]
    NotNumber,
    #[error("is not a whole number that fits BIGINT")]
    NotInteger,
    #[error("is not true or false")]
    NotBoolean,
    #[error("is not a list of {0} finite numbers")]
    NotVector(u32),
}

impl ParseError {
    /// Whether the value has two readings, between which an option must choose.
    pub fn is_ambiguity(self) -> bool {
        matches!(
            self,
            Self::DayOrMonth
                | Self::OtherOrder(_)
                | Self::InexactItem
                | Self::RepeatedHour
                | Self::DecimalOrThousands
        )
    }

    /// What to do, as the end of a message. INSERT and scalar functions take no options.
    pub fn advice(self, takes_options: bool) -> &'static str {
        match (self, takes_options) {
            (Self::NotTime, true) => {
                "; write it as 2021-01-31 09:30:00 or seconds since 1970, or set time_format"
            }
            (Self::NotTime, false) => "; write it as 2021-01-31 09:30:00 or seconds since 1970",
            (Self::NotDate, true) => "; write it as 2021-01-31, or set time_format",
            (Self::NotDate, false) => "; write it as 2021-01-31",
            (Self::WrongUnit(_), true) => {
                "; set time_unit to 's', 'ms', 'us' or 'ns', or time_format if it is a date"
            }
            (Self::WrongUnit(_), false) => {
                "; convert it with to_timestamp_millis(), to_timestamp_micros() or to_timestamp_nanos()"
            }
            (Self::DayOrMonth, true) => "; set time_format, as in '%d/%m/%Y' or '%m/%d/%Y %H:%M'",
            (Self::DayOrMonth, false) => {
                "; convert it, as in to_timestamp('03/04/2021', '%d/%m/%Y')"
            }
            (Self::DecimalOrThousands, true) => "; set decimal to ',' or '.'",
            (Self::DecimalOrThousands, false) => "; write it as 1234 or 1.234",
            _ => "",
        }
    }

    /// The sentence, without advice.
    pub fn about(self, value: &str) -> String {
        match self {
            Self::Missing => format!("the value {self}"),
            _ => format!("{} {self}", quoted(value)),
        }
    }
}

/// The result of `convert`, or an error for the first invalid value.
pub fn strictly<T>(
    values: &ArrayRef,
    convert: impl FnOnce(&ArrayRef, &mut ParseErrors) -> Result<T>,
) -> Result<T> {
    let mut errors = ParseErrors::new();
    let converted = convert(values, &mut errors)?;
    match errors.first() {
        Some((row, reason)) => Err(Error::Invalid(
            reason.about(&array_value_to_string(values, *row)?) + reason.advice(false),
        )),
        None => Ok(converted),
    }
}

/// The values without dictionary or run-end encoding.
pub fn decoded(values: &ArrayRef) -> Result<ArrayRef> {
    match values.data_type() {
        DataType::Dictionary(_, item) => decoded(&cast(values, item)?),
        DataType::RunEndEncoded(_, item) => decoded(&cast(values, item.data_type())?),
        _ => Ok(values.clone()),
    }
}

/// The values as text.
pub fn texts(values: &ArrayRef, errors: &mut ParseErrors) -> Result<StringViewArray> {
    match values.data_type() {
        DataType::Utf8View => Ok(values.as_string_view().clone()),
        DataType::Null => Ok(StringViewArray::new_null(values.len())),
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => {
            let texts = cast(&cast(values, &DataType::LargeUtf8)?, &DataType::Utf8View)?;
            report_new_nulls(values, &texts, ParseError::NotText, errors);
            Ok(texts.as_string_view().clone())
        }
        DataType::FixedSizeBinary(_) => {
            let hex = |row| array_value_to_string(values, row).ok();
            let rows = 0..values.len();
            Ok(rows
                .map(|row| hex(row).filter(|_| values.is_valid(row)))
                .collect())
        }
        _ => Ok(cast(values, &DataType::Utf8View)?.as_string_view().clone()),
    }
}

/// Reports the values that a cast could not convert, and so made NULL.
fn report_new_nulls(
    before: &dyn Array,
    after: &dyn Array,
    reason: ParseError,
    errors: &mut ParseErrors,
) {
    if after.null_count() > before.null_count() {
        let lost = (0..after.len()).filter(|row| after.is_null(*row) && before.is_valid(*row));
        errors.extend(lost.map(|row| (row, reason)));
    }
}

/// Applies `read` to each value. [`ParseError::Missing`] gives NULL, and is not reported.
pub fn read_each<V, T: ArrowPrimitiveType>(
    values: impl ExactSizeIterator<Item = Option<V>>,
    errors: &mut ParseErrors,
    read: impl Fn(V) -> std::result::Result<T::Native, ParseError>,
) -> PrimitiveArray<T> {
    let mut nulls = NullBufferBuilder::new(values.len());
    nulls.append_n_non_nulls(values.len());
    let mut results = Vec::with_capacity(values.len());
    for (row, value) in values.enumerate() {
        let result = value.map_or(Err(ParseError::Missing), &read);
        results.push(result.unwrap_or_else(|reason| {
            nulls.set_bit(row, false);
            errors.extend((reason != ParseError::Missing).then_some((row, reason)));
            T::Native::default()
        }));
    }
    PrimitiveArray::new(results.into(), nulls.finish())
}

/// Reports every NULL as missing.
pub fn require(values: &dyn Array, errors: &mut ParseErrors) {
    if values.null_count() > 0 {
        let nulls = (0..values.len()).filter(|row| values.is_null(*row));
        errors.extend(nulls.map(|row| (row, ParseError::Missing)));
    }
}

/// Whether `text` stands for no value, where a number, a time or a truth value is expected.
#[inline]
pub fn is_absent(text: &str) -> bool {
    let marks = ["", "na", "n/a", "#n/a", "null", "none", "nat", "\\n"];
    let is_number = matches!(text.as_bytes(), [b'-' | b'0'..=b'9', ..]);
    !is_number && marks.iter().any(|mark| text.eq_ignore_ascii_case(mark))
}

/// As [`is_absent`], where NaN is no value either.
pub fn is_absent_or_nan(text: &str) -> bool {
    is_absent(text) || text.eq_ignore_ascii_case("nan")
}

/// The text in a row, unless that is NULL.
#[inline]
pub fn text_at(column: &StringViewArray, row: usize) -> Option<&str> {
    column.is_valid(row).then(|| column.value(row))
}

/// Whether `text` is a number or a date, as no column name is.
pub fn is_value(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    let is_timelike = digits >= 4 && text.as_bytes()[0].is_ascii_digit();
    let is_number = || number::plain(text, None) != Err(ParseError::NotNumber);
    is_timelike || digits > 0 && (is_number() || date::is_date(text))
}
