//! Infers the type of a column of text: the narrowest one that holds every cell without loss.

use tidegraph_storage::{PropertyType, canonical_integer};

use super::number::{self, DecimalSeparator};
use super::{TypeSource, is_absent, time, vector};
use crate::limits::MAX_VECTOR_WIDTH;

/// The types that fit all the cells seen so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum TypeCandidates {
    /// There is no value yet.
    #[default]
    Anything,
    /// Only words such as `NaN`, which are numbers among numbers and text otherwise.
    NotFinite,
    Number(Numbers),
    Other(PropertyType),
}

/// The types that fit some numbers, for each decimal separator.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Numbers {
    point: ExactTypes,
    comma: ExactTypes,
    has_comma: bool,
}

/// The types that hold a number exactly as it is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct ExactTypes {
    integer: bool,
    float: bool,
}

impl ExactTypes {
    const NONE: Self = Self {
        integer: false,
        float: false,
    };
    const FLOAT: Self = Self {
        integer: false,
        float: true,
    };

    fn of(text: &str, mark: DecimalSeparator) -> Self {
        let Ok(number) = number::plain(text, Some(mark)) else {
            return Self::NONE;
        };
        let digits = number.trim_start_matches(['-', '+']);
        let is_whole = digits.bytes().all(|byte| byte.is_ascii_digit());
        // Codes such as 007 and telephone numbers would lose their first characters.
        let is_code = matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..])
            || is_whole && text.starts_with('+') && digits.len() > 6;
        match number.parse() {
            _ if is_code => Self::NONE,
            Ok(integer) => Self::of_integer(integer),
            Err(_) if is_whole || !number.parse().is_ok_and(f64::is_finite) => Self::NONE,
            Err(_) => Self::FLOAT,
        }
    }

    fn of_integer(integer: i64) -> Self {
        let float = integer.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS;
        Self {
            integer: true,
            float,
        }
    }

    fn and(self, other: Self) -> Self {
        Self {
            integer: self.integer && other.integer,
            float: self.float && other.float,
        }
    }

    fn kind(self) -> Option<PropertyType> {
        let integer = self.integer.then_some(PropertyType::BigInt);
        integer.or(self.float.then_some(PropertyType::Double))
    }
}

impl TypeCandidates {
    pub const TEXT: Self = Self::Other(PropertyType::Text);

    pub fn of_type(kind: PropertyType) -> Self {
        match kind {
            PropertyType::BigInt => Self::unmarked(ExactTypes::of_integer(0)),
            PropertyType::Double => Self::unmarked(ExactTypes::FLOAT),
            other => Self::Other(other),
        }
    }

    /// A cell of node ids, which only a plain integer keeps from being text.
    pub fn of_id(text: &str) -> Self {
        canonical_integer(text).map_or(Self::TEXT, |_| Self::of_type(PropertyType::BigInt))
    }

    pub fn of_cell(text: &str, type_source: TypeSource, decimal: Option<DecimalSeparator>) -> Self {
        const NOT_FINITE: [&str; 5] = ["nan", "inf", "-inf", "infinity", "-infinity"];
        let is_open = type_source != TypeSource::JsonString;
        if let Some(fraction) =
            Self::of_plain_fraction(text).filter(|_| is_open && decimal.is_none())
        {
            return fraction;
        }
        if let Some(integer) = canonical_integer(text).filter(|_| is_open) {
            return Self::unmarked(ExactTypes::of_integer(integer));
        }
        let text = text.trim();
        let is = |word: &&str| text.eq_ignore_ascii_case(word);
        match text.as_bytes() {
            _ if is_absent(text) => Self::Anything,
            _ if NOT_FINITE.iter().any(is) => Self::NotFinite,
            _ if time::iso(text).is_some() => Self::Other(PropertyType::Timestamp),
            _ if !is_open => Self::TEXT,
            _ if ["true", "false"].iter().any(is) => Self::Other(PropertyType::Boolean),
            [b'[', ..] => vector_width(text)
                .map_or(Self::TEXT, |width| Self::Other(PropertyType::Vector(width))),
            [b'0'..=b'9' | b'-' | b'+' | b'.' | b',' | 0xe2, ..] => {
                Self::of_number(text, type_source, decimal)
            }
            _ => Self::TEXT,
        }
    }

    /// Whether these are floats with a point, which `text` plainly is too, so that it changes nothing.
    #[inline]
    pub fn is_settled_for(self, text: &str) -> bool {
        let Self::Number(Numbers {
            point: ExactTypes::FLOAT,
            comma: ExactTypes::NONE,
            ..
        }) = self
        else {
            return false;
        };
        Self::of_plain_fraction(text).is_some()
    }

    /// The fast path for a number such as `-12.5`, which is classified without being parsed.
    #[inline]
    fn of_plain_fraction(text: &str) -> Option<Self> {
        /// With no more digits before its point, a number is finite.
        const MAX_DIGITS: usize = f64::MAX_10_EXP as usize;
        let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
        let point = digits.iter().position(|byte| !byte.is_ascii_digit())?;
        let (whole @ ([b'0'] | [b'1'..=b'9', ..]), [b'.', fraction @ ..]) = digits.split_at(point)
        else {
            return None;
        };
        let is_plain = point <= MAX_DIGITS && fraction.iter().all(u8::is_ascii_digit);
        let may_be_thousands = fraction.len() == 3 && point <= 3 && whole != b"0";
        let comma = match may_be_thousands {
            true => ExactTypes::of_integer(0),
            false => ExactTypes::NONE,
        };
        is_plain.then(|| Self::of_numbers(ExactTypes::FLOAT, comma, false))
    }

    fn of_number(text: &str, type_source: TypeSource, decimal: Option<DecimalSeparator>) -> Self {
        let has_comma = text.contains(',');
        if has_comma && decimal.is_none() && type_source == TypeSource::TextBetweenCommas {
            return Self::TEXT;
        }
        let exact_types = |mark| match decimal.is_none_or(|given| given == mark) {
            true => ExactTypes::of(text, mark),
            false => ExactTypes::NONE,
        };
        Self::of_numbers(
            exact_types(DecimalSeparator::Point),
            exact_types(DecimalSeparator::Comma),
            has_comma,
        )
    }

    fn unmarked(exact_types: ExactTypes) -> Self {
        Self::of_numbers(exact_types, exact_types, false)
    }

    fn of_numbers(point: ExactTypes, comma: ExactTypes, has_comma: bool) -> Self {
        match point == ExactTypes::NONE && comma == ExactTypes::NONE {
            true => Self::TEXT,
            false => Self::Number(Numbers {
                point,
                comma,
                has_comma,
            }),
        }
    }

    /// The types that fit the cells of both.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Anything, only) | (only, Self::Anything) => only,
            (Self::NotFinite, number @ Self::Number(_))
            | (number @ Self::Number(_), Self::NotFinite) => {
                number.and(Self::unmarked(ExactTypes::FLOAT))
            }
            (Self::Number(one), Self::Number(other)) => Self::of_numbers(
                one.point.and(other.point),
                one.comma.and(other.comma),
                one.has_comma || other.has_comma,
            ),
            _ => Self::TEXT,
        }
    }

    /// The decimal mark, if the cells make sense with only one.
    pub fn decimal(self) -> Option<DecimalSeparator> {
        match self {
            Self::Number(numbers) if numbers.comma == ExactTypes::NONE => {
                Some(DecimalSeparator::Point)
            }
            Self::Number(numbers) if numbers.point == ExactTypes::NONE => {
                numbers.has_comma.then_some(DecimalSeparator::Comma)
            }
            _ => None,
        }
    }

    /// The type and the decimal mark. If neither the cells nor `usual` tell the mark, reading will
    /// report the first cell that depends on it.
    pub fn resolve(
        self,
        usual: Option<DecimalSeparator>,
    ) -> (PropertyType, Option<DecimalSeparator>) {
        let numbers = match self {
            Self::Anything | Self::NotFinite => return (PropertyType::Text, None),
            Self::Other(kind) => return (kind, None),
            Self::Number(numbers) => numbers,
        };
        match (numbers.point.kind(), numbers.comma.kind()) {
            (_, Some(kind)) if usual == Some(DecimalSeparator::Comma) => (kind, usual),
            (Some(_), Some(_)) if numbers.has_comma && usual.is_none() => {
                (PropertyType::Double, None)
            }
            (Some(kind), _) => (kind, Some(DecimalSeparator::Point)),
            (None, Some(kind)) if numbers.has_comma => (kind, Some(DecimalSeparator::Comma)),
            // Points alone, as in the address 10.100.200.100, are no sign of thousands.
            (None, _) => (PropertyType::Text, None),
        }
    }
}

/// The length of a list of numbers that 32-bit floats can hold, as they cannot a list of long ids.
fn vector_width(text: &str) -> Option<u32> {
    let mut width = 0;
    for item in vector::items(text)? {
        let float = item.parse::<f32>().ok().filter(|float| float.is_finite())?;
        if float.abs() >= (1 << f32::MANTISSA_DIGITS) as f32 && !item.contains(['.', 'e', 'E']) {
            return None;
        }
        width += 1;
    }
    (1..=MAX_VECTOR_WIDTH)
        .contains(&width)
        .then_some(width as u32)
}
