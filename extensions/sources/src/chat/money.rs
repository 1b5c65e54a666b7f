//! Payments as YouTube shows them: `$5.00`, `¥1,000`, `SEK 50.00`, `2,49 €`.

use crate::value::Why;
use crate::value::number::{self, Decimal};

/// The signs that YouTube uses. It writes every other currency as its ISO 4217 code.
#[rustfmt::skip]
const SIGNS: [(&str, &str); 19] = [
    ("$", "USD"), ("US$", "USD"), ("A$", "AUD"), ("CA$", "CAD"), ("HK$", "HKD"), ("MX$", "MXN"),
    ("NT$", "TWD"), ("NZ$", "NZD"), ("R$", "BRL"), ("£", "GBP"), ("€", "EUR"), ("₹", "INR"),
    ("₪", "ILS"), ("₱", "PHP"), ("₫", "VND"), ("₩", "KRW"), ("￦", "KRW"), ("¥", "JPY"),
    ("￥", "JPY"),
];

#[derive(Debug, Clone, Default)]
pub(super) struct Money {
    pub amount: Option<f64>,
    pub currency: Option<String>,
}

impl Money {
    /// A number with a currency before or after it.
    pub fn read(text: &str, mark: Option<Decimal>) -> Result<Self, Why> {
        let is_digit = |next: char| next.is_ascii_digit();
        let (start, end) = (text.find(is_digit), text.rfind(is_digit));
        let (start, end) = start.zip(end).ok_or(Why::NotNumber)?;
        let digits = text[start..=end].replace(' ', "\u{a0}");
        // Where the sign follows the number, as in German, the comma is the decimal mark.
        let (sign, marks) = match (text[..start].trim(), text[end + 1..].trim()) {
            (sign, "") => (sign, [Decimal::Point, Decimal::Comma]),
            ("", sign) => (sign, [Decimal::Comma, Decimal::Point]),
            _ => return Err(Why::NotNumber),
        };
        if sign.is_empty() || sign.contains(['-', '\u{2212}']) || sign.ends_with(['.', ',']) {
            return Err(Why::NotNumber);
        }
        let read = |by| number::float(&digits, mark.or(Some(by)));
        let code = SIGNS.iter().find(|(known, _)| *known == sign);
        Ok(Self {
            amount: Some(read(marks[0]).or_else(|_| read(marks[1]))?),
            currency: Some(code.map_or(sign, |(_, code)| code).to_owned()),
        })
    }

    /// A payment stays one even if its amount cannot be read.
    pub fn shown_as(text: &str) -> Self {
        Self::read(text, None).unwrap_or_default()
    }
}
