//! Payments as YouTube shows them: `$5.00`, `¥1,000`, `SEK 50.00`, `2,49 €`.

use tidegraph_io::value::ParseError;
use tidegraph_io::value::number::{self, DecimalSeparator};

/// The currency of Twitch's cheers.
pub(super) const BITS: &str = "bits";

/// The signs that YouTube uses. It writes every other currency as its ISO 4217 code.
#[rustfmt::skip]
const SIGNS: [(&str, &str); 19] = [
    ("$", "USD"), ("US$", "USD"), ("A$", "AUD"), ("CA$", "CAD"), ("HK$", "HKD"), ("MX$", "MXN"),
    ("NT$", "TWD"), ("NZ$", "NZD"), ("R$", "BRL"), ("£", "GBP"), ("€", "EUR"), ("₹", "INR"),
    ("₪", "ILS"), ("₱", "PHP"), ("₫", "VND"), ("₩", "KRW"), ("￦", "KRW"), ("¥", "JPY"),
    ("￥", "JPY"),
];

/// The currencies that do have three decimals.
const IN_THOUSANDTHS: [&str; 7] = ["BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"];

#[derive(Debug, Clone, Default)]
pub(super) struct Money {
    pub amount: Option<f64>,
    pub currency: Option<String>,
}

impl Money {
    /// A number with a currency before or after it.
    pub fn read(text: &str, mark: Option<DecimalSeparator>) -> Result<Self, ParseError> {
        let is_digit = |next: char| next.is_ascii_digit();
        let (start, end) = (text.find(is_digit), text.rfind(is_digit));
        let (start, end) = start.zip(end).ok_or(ParseError::NotNumber)?;
        let digits = text[start..=end].replace(' ', "\u{a0}");
        let ((sign, "") | ("", sign)) = (text[..start].trim(), text[end + 1..].trim()) else {
            return Err(ParseError::NotNumber);
        };
        // A point may end an abbreviation, as in `Rs. 100`.
        let ends_in_mark = sign
            .strip_suffix(['.', ','])
            .is_some_and(|it| !it.ends_with(char::is_alphabetic));
        if sign.is_empty() || sign.contains(['-', '\u{2212}']) || ends_in_mark {
            return Err(ParseError::NotNumber);
        }
        // Money has two decimals at most, so a mark before three digits separates thousands.
        let marks = match digits.contains(',') || IN_THOUSANDTHS.contains(&sign) {
            true => [DecimalSeparator::Point, DecimalSeparator::Comma],
            false => [DecimalSeparator::Comma, DecimalSeparator::Point],
        };
        let read = |by| number::float(&digits, Some(by));
        let marks = mark.into_iter().chain(marks);
        let amount = marks
            .map(read)
            .find(Result::is_ok)
            .unwrap_or(Err(ParseError::NotNumber))?;
        let code = SIGNS.iter().find(|(known, _)| *known == sign);
        Ok(Self {
            amount: Some(amount),
            currency: Some(code.map_or(sign, |(_, code)| code).to_owned()),
        })
    }

    /// A payment stays one even if its amount cannot be read.
    pub fn shown_as(text: &str) -> Self {
        Self::read(text, None).unwrap_or_default()
    }
}
