//! Reads what chat-downloader writes: JSON with nested objects, or CSV with names such as `author.id`.

use arrow::array::{Array, StringViewArray};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tidegraph_io::bad_rows::BadRow;
use tidegraph_io::raw_batch::RawBatch;
use tidegraph_io::value::{ParseErrors, is_absent_or_nan, texts};
use tidegraph_io::{Result, quoted};

use super::items::Item;
use super::money::{BITS, Money};
use super::origin::Field;
use super::table;

/// The starts of the types of item that may have an author and words, and yet are no message. The
/// words are the site's own, as in "Donated $5" or "Ann gifted a sub".
#[rustfmt::skip]
const NOT_MESSAGES: [&str; 21] = [
    "banner", "deleted", "ban_user", "placeholder",
    // YouTube's.
    "ticker_sponsor", "sponsorships", "legacy_paid", "donation_announcement", "purchased_product",
    // Twitch's.
    "subscription_gift", "mystery_subscription", "anonymous_", "extend_subscription",
    "standard_pay_forward", "community_pay_forward", "prime_community_gift", "prime_paid_upgrade",
    "gift_paid_upgrade", "reward_gift", "raid", "unraid",
];
/// The starts of the types of Super Chats and Super Stickers.
const PAYMENTS: [&str; 2] = ["paid_", "ticker_paid_"];

const MAX_EMOJI_BYTES: usize = 64;

type ItemResult<T> = std::result::Result<T, String>;

/// Whether chat-downloader wrote `raw`, of an input that has columns of these `names`.
pub(super) fn is_its_output(raw: &RawBatch, names: &[String]) -> bool {
    let has = |wanted: &str| names.iter().any(|name| name == wanted);
    let author = raw.columns.iter().find(|column| column.name == "author");
    let is_nested = match author {
        Some(column) => texts(&column.values, &mut ParseErrors::new()).is_ok_and(|authors| {
            let first = authors.iter().flatten().next();
            first.map_or(raw.rows > 0, |first| {
                first.starts_with('{') && first.ends_with('}')
            })
        }),
        // A batch of system notices has no authors at all.
        None => has("author") || !table::has_author(names),
    };
    has("timestamp") && has("message_type") && (is_nested || has("author.id") || has("author.name"))
}

/// The part of a message that a column of its CSV holds.
pub(super) fn field(column: &str) -> Option<Field> {
    match column.split('.').next()? {
        "timestamp" => Some(Field::Time),
        "author" => Some(Field::Author),
        "message" => Some(Field::Text),
        "money" | "amount" | "bits" | "message_type" => Some(Field::Payment),
        _ => None,
    }
}

#[derive(Deserialize, Default)]
struct Author {
    id: Option<Value>,
    name: Option<String>,
}

#[derive(Deserialize)]
struct Paid {
    amount: Option<Value>,
    currency: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct Emote {
    id: Option<Value>,
    name: Option<String>,
}

fn to_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

struct Columns(Vec<(String, StringViewArray)>);

/// The messages of such a batch. Rows at fault join its rejects.
pub(super) fn items(raw: &mut RawBatch) -> Result<Vec<Item>> {
    let columns = raw
        .columns
        .iter()
        .filter(|column| !column.values.data_type().is_nested());
    let columns =
        columns.map(|it| Ok((it.name.clone(), texts(&it.values, &mut ParseErrors::new())?)));
    let mut columns = Columns(columns.collect::<Result<_>>()?);
    columns.0.sort_by(|left, right| left.0.cmp(&right.0));
    let mut items = Vec::new();
    for row in 0..raw.rows {
        match columns.item(row) {
            Ok(item) => items.extend(item),
            Err(reason) => {
                let text = columns.cell("message", row).unwrap_or_default();
                let bad = BadRow::new(raw.location(row), text.as_bytes(), reason);
                raw.rejected.push(bad);
            }
        }
    }
    Ok(items)
}

impl Columns {
    fn cell(&self, name: &str, row: usize) -> Option<&str> {
        let index = self
            .0
            .binary_search_by(|column| column.0.as_str().cmp(name));
        let texts = &self.0[index.ok()?].1;
        tidegraph_io::value::text_at(texts, row).filter(|text| !text.is_empty())
    }

    fn owned(&self, name: &str, row: usize) -> Option<String> {
        self.cell(name, row).map(str::to_owned)
    }

    fn nested<T: DeserializeOwned>(&self, name: &str, row: usize) -> ItemResult<Option<T>> {
        let value = self.cell(name, row).map(serde_json::from_str).transpose();
        value.map_err(|reason| format!("has a value of {name} that cannot be read: {reason}"))
    }

    fn item(&self, row: usize) -> ItemResult<Option<Item>> {
        let kind = self.cell("message_type", row).unwrap_or("text_message");
        let (author, text) = (self.author(row)?, self.text(row)?);
        let is_paid = PAYMENTS.iter().any(|start| kind.starts_with(start));
        let payment = self.payment(row)?.or(is_paid.then(Money::default));
        let has_text_and_author = !text.is_empty() && author.is_some();
        if !(kind == "text_message" || is_paid || has_text_and_author)
            || NOT_MESSAGES.iter().any(|start| kind.starts_with(start))
        {
            return Ok(None);
        }
        let is_ticker = kind.starts_with("ticker");
        match Item::new(author, self.cell("timestamp", row)) {
            Err(_) if is_ticker => Ok(None),
            item => Ok(Some(Item {
                id: self.owned("message_id", row),
                text,
                payment,
                is_ticker,
                ..item?
            })),
        }
    }

    fn author(&self, row: usize) -> ItemResult<Option<String>> {
        let Author { id, name } = self.nested("author", row)?.unwrap_or_default();
        let flat = || {
            self.owned("author.id", row)
                .or_else(|| self.owned("author.name", row))
        };
        Ok(id.map(to_text).or(name).or_else(flat))
    }

    /// The tool writes an emoji by its name, and lists the emoji itself as that name's id.
    fn text(&self, row: usize) -> ItemResult<String> {
        let mut text = self.owned("message", row).unwrap_or_default();
        let mut restore = |id: Option<&str>, name: Option<&str>| {
            // An emoji has no colon, so no replacement can make another name.
            if let (Some(id), Some(name)) = (id, name)
                && name.starts_with(':')
                && !(id.is_ascii() || id.contains(':') || id.len() > MAX_EMOJI_BYTES)
            {
                text = text.replace(name, id);
            }
        };
        for emote in self
            .nested::<Vec<Emote>>("emotes", row)?
            .unwrap_or_default()
        {
            restore(
                emote.id.as_ref().and_then(|id| id.as_str()),
                emote.name.as_deref(),
            );
        }
        let flat = |number: usize, key: &str| self.cell(&format!("emotes.{number}.{key}"), row);
        for (id, name) in (0..).map_while(|number| flat(number, "id").zip(flat(number, "name"))) {
            restore(Some(id), Some(name));
        }
        Ok(text)
    }

    fn payment(&self, row: usize) -> ItemResult<Option<Money>> {
        let number = |text: &str| text.trim().parse().ok().filter(|it: &f64| it.is_finite());
        let paid = self.nested("money", row)?.unwrap_or_else(|| Paid {
            amount: self.owned("money.amount", row).map(Value::String),
            currency: self.owned("money.currency", row),
            // Early versions have only the text, as `amount`.
            text: self
                .owned("money.text", row)
                .or_else(|| self.owned("amount", row)),
        });
        let bits = self
            .cell("bits", row)
            .map(str::trim)
            .filter(|bits| !is_absent_or_nan(bits));
        let unreadable = |bits| format!("has {} as its bits, which is not a number", quoted(bits));
        let bits = bits
            .map(|bits| number(bits).ok_or_else(|| unreadable(bits)))
            .transpose()?;
        let cheered = bits.filter(|bits| *bits > 0.0).map(|bits| Money {
            amount: Some(bits),
            currency: Some(BITS.into()),
        });
        let Paid {
            amount,
            currency,
            text,
        } = paid;
        let amount = amount.and_then(|amount| number(&to_text(amount)));
        let currency = currency.map(|code| code.trim().to_owned());
        let stated = amount.map(|_| Money { amount, currency });
        Ok(stated
            .or_else(|| text.as_deref().map(Money::shown_as))
            .or(cheered))
    }
}
