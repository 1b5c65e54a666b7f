//! Payments as YouTube shows them in its locales: `$5.00`, `₹1,00,000.00`, `2,49 €`, `5,00 $US`.

use tidegraph_io::value::ParseError;
use tidegraph_io::value::number::DecimalSeparator;

/// The currency of Twitch's cheers.
pub(super) const BITS: &str = "bits";

/// Each currency with the signs that locales have for it, without their spaces and a final point.
/// A sign that several currencies share, such as `kr`, is not listed, except for `$` and `¥`.
#[rustfmt::skip]
const SIGNS: [(&str, &str); 71] = [
    ("USD", "$ US$ $US ＄ щ.д"), ("EUR", "€"), ("GBP", "£ UK£ £GB ￡"), ("JPY", "¥ ￥ JP¥ ¥JP 円"),
    ("AED", "د.إ"), ("ARS", "$AR"), ("AUD", "A$ AU$ $AU"), ("AZN", "₼"), ("BAM", "KM КМ"),
    ("BDT", "৳"), ("BGN", "лв"), ("BHD", "د.ب"), ("BRL", "R$ BR$"), ("BYN", "Br"),
    ("CAD", "CA$ $CA C$"), ("CLP", "$CL"), ("CNY", "CN¥ ¥CN 元"), ("COP", "$CO"), ("CRC", "₡"),
    ("CZK", "Kč"), ("DKK", "Dkr"), ("DOP", "RD$"), ("DZD", "د.ج"), ("EGP", "ج.م EG£ E£"),
    ("GEL", "₾"), ("GHS", "GH₵"), ("HKD", "HK$ $HK"), ("HUF", "Ft"), ("IDR", "Rp"),
    ("ILS", "₪ NIS"), ("INR", "₹"), ("IQD", "د.ع"), ("ISK", "Ikr"), ("JOD", "د.أ"), ("KES", "Ksh"),
    ("KHR", "៛"), ("KRW", "₩ ￦ 원"), ("KWD", "د.ك"), ("KZT", "₸"), ("LAK", "₭"),
    ("LBP", "ل.ل £LB"), ("LKR", "රු"), ("LYD", "د.ل"), ("MAD", "د.م"), ("MKD", "ден"),
    ("MXN", "MX$ $MX"), ("MYR", "RM"), ("NGN", "₦"), ("NOK", "Nkr"), ("NPR", "नेरू"),
    ("NZD", "NZ$ $NZ"), ("OMR", "ر.ع"), ("PEN", "S/"), ("PHP", "₱"), ("PLN", "zł"), ("PYG", "₲ Gs"),
    ("QAR", "ر.ق"), ("RSD", "din"), ("RUB", "₽ руб"), ("SAR", "ر.س"), ("SGD", "$SG S$"),
    ("THB", "฿"), ("TND", "د.ت"), ("TRY", "₺"), ("TWD", "NT$"), ("TZS", "TSh"), ("UAH", "₴ грн"),
    ("UYU", "$UY"), ("VND", "₫"), ("XOF", "FCFA فرانکCFA සිෆ්එ"), ("ZAR", "R"),
];
/// The currencies that are shown with three decimals.
const IN_THOUSANDTHS: [&str; 6] = ["BHD", "JOD", "KWD", "LYD", "OMR", "TND"];
/// The zeros of the Arabic, Persian, Devanagari, Bengali, Burmese and full-width digits.
const ZEROS: [char; 6] = ['٠', '۰', '०', '০', '၀', '０'];

#[derive(Debug, Clone, Default)]
pub(super) struct Money {
    pub amount: Option<f64>,
    pub currency: Option<String>,
}

impl Money {
    /// A number with a currency before or after it.
    pub fn read(text: &str, mark: Option<DecimalSeparator>) -> Result<Self, ParseError> {
        let text = String::from_iter(text.chars().filter_map(normalized));
        let is_digit = |next: char| next.is_ascii_digit();
        let (start, end) = (text.find(is_digit), text.rfind(is_digit));
        let (start, end) = start.zip(end).ok_or(ParseError::NotNumber)?;
        let ((sign, "") | ("", sign)) = (text[..start].trim(), text[end + 1..].trim()) else {
            return Err(ParseError::NotNumber);
        };
        // A point may end an abbreviation, as in `Rs. 100`.
        let ends_in_mark = sign
            .strip_suffix(['.', ','])
            .is_some_and(|it| it.is_empty() || it.ends_with(['$', '€', '£', '¥', '₹', ' ']));
        if sign.is_empty() || sign.contains(['-', '\u{2212}']) || ends_in_mark {
            return Err(ParseError::NotNumber);
        }
        let currency = currency(sign);
        let amount = amount(&text[start..=end], mark, IN_THOUSANDTHS.contains(&currency));
        Ok(Self {
            amount: Some(amount.ok_or(ParseError::NotNumber)?),
            currency: Some(currency.to_owned()),
        })
    }

    /// A payment stays one even if its amount cannot be read.
    pub fn shown_as(text: &str) -> Self {
        Self::read(text, None).unwrap_or_default()
    }

    /// A cheer of so many bits, unless there are none.
    pub fn of_bits(bits: f64) -> Option<Self> {
        (bits > 0.0).then(|| Self {
            amount: Some(bits),
            currency: Some(BITS.into()),
        })
    }
}

/// A digit or a separator as ASCII. The marks that set the direction of text are dropped.
fn normalized(character: char) -> Option<char> {
    let digit = |zero: &char| char::from_digit((character as u32).checked_sub(*zero as u32)?, 10);
    match character {
        '\u{200e}' | '\u{200f}' | '\u{61c}' | '\u{202a}'..='\u{202e}' => None,
        '\u{66b}' => Some('.'),
        '\u{66c}' | '\'' | '’' => Some(' '),
        _ if character.is_whitespace() => Some(' '),
        _ => ZEROS.iter().find_map(digit).or(Some(character)),
    }
}

/// The ISO 4217 code of `sign`, or else the sign itself.
fn currency(sign: &str) -> &str {
    let bare = sign.trim_end_matches('.').replace(' ', "");
    let has_sign = |(_, signs): &&(&str, &str)| signs.split(' ').any(|known| known == bare);
    SIGNS.iter().find(has_sign).map_or(sign, |(code, _)| code)
}

/// Most money has two decimals at most, so a mark before three digits separates thousands.
fn amount(digits: &str, mark: Option<DecimalSeparator>, has_thousandths: bool) -> Option<f64> {
    let is_decimal = |at: &usize| {
        let (whole, (found, fraction)) = (&digits[..*at], digits[*at..].split_at(1));
        let is_expected = match mark {
            Some(DecimalSeparator::Point) => found == ".",
            Some(DecimalSeparator::Comma) => found == ",",
            None => has_thousandths,
        };
        let follows_groups = whole.contains([' ', '.', ',']);
        !whole.contains(found)
            && (fraction.len() != 3 || is_expected || follows_groups || whole == "0")
    };
    let (whole, fraction) = match digits.rfind(['.', ',']).filter(is_decimal) {
        Some(at) => (&digits[..at], &digits[at + 1..]),
        None => (digits, "0"),
    };
    let groups = Vec::from_iter(whole.split([' ', '.', ',']));
    // In India, the groups before the last have two digits.
    let is_grouped = match &groups[..] {
        [first, middle @ .., last] => {
            (1..=3).contains(&first.len())
                && middle.iter().all(|group| (2..=3).contains(&group.len()))
                && last.len() == 3
        }
        _ => true,
    };
    let number = format!("{}.{fraction}", groups.concat());
    let is_plain = number.bytes().all(|it| it.is_ascii_digit() || it == b'.');
    number.parse().ok().filter(|_| is_grouped && is_plain)
}
