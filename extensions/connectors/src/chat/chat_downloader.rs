//! Reads what chat-downloader writes: JSON with nested objects, or CSV with names such as `author.id`.

use serde::Deserialize;
use serde_json::Value;
use tidegraph_io::raw_batch::RawBatch;
use tidegraph_io::value::{ParseErrors, is_absent_or_nan, texts};
use tidegraph_io::{Result, quoted};

use super::items::{Item, ItemResult, Items, NoItem, id_text, integer};
use super::kept::{BADGES, KeptColumns, joined_badges};
use super::log_rows::{self, LogRow};
use super::money::Money;
use super::origin::Field;
use super::{cheermotes, table};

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

/// A value of a row, or why the row is bad.
type Read<T> = std::result::Result<T, String>;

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

/// The messages of such a batch. Rows at fault join its rejects.
pub(super) fn items(raw: &mut RawBatch, kept: &KeptColumns) -> Result<Items> {
    log_rows::items(raw, |row| item(row, kept))
}

fn item(row: LogRow, kept: &KeptColumns) -> ItemResult {
    let kind = row.cell("message_type").unwrap_or("text_message");
    let (author, text) = (author(row)?, text(row)?);
    let is_paid = PAYMENTS.iter().any(|start| kind.starts_with(start));
    let has_text_and_author = !text.is_empty() && author.is_some();
    if !(kind == "text_message" || is_paid || has_text_and_author)
        || NOT_MESSAGES.iter().any(|start| kind.starts_with(start))
    {
        return Err(NoItem::NoMessage);
    }
    // Only recordings have offsets, and only Twitch numbers its users.
    let is_twitch_recording =
        row.cell("time_in_seconds").is_some() && author.as_deref().and_then(integer).is_some();
    let bits = stated_bits(row)?.or(is_twitch_recording.then(|| cheermotes::bits(&text)));
    let payment = money(row)?.or(bits.and_then(Money::of_bits));
    let kept_value = |name: &String| match name.as_str() {
        BADGES => Some(joined_badges(|index| {
            let part = |key| row.at_path(&format!("author.badges.{index}.{key}"));
            part("name").or_else(|| part("title"))
        })),
        path => row.find(path, &["author"]),
    };
    let is_ticker = kind.starts_with("ticker");
    match Item::new(author, row.cell("timestamp").and_then(integer)) {
        Err(_) if is_ticker => Err(NoItem::NoMessage),
        item => Ok(Item {
            id: row.owned("message_id"),
            text,
            payment: payment.or(is_paid.then(Money::default)),
            is_ticker,
            kept: kept.names().iter().map(kept_value).collect(),
            ..item?
        }),
    }
}

fn author(row: LogRow) -> Read<Option<String>> {
    let Author { id, name } = row.nested("author")?.unwrap_or_default();
    // A data frame makes floats of Twitch's ids as soon as one is missing.
    let flat_id = row.cell("author.id").map(|id| match integer(id) {
        Some(_) => id.trim_end_matches(".0").to_owned(),
        None => id.to_owned(),
    });
    let flat = || flat_id.or_else(|| row.owned("author.name"));
    Ok(id.map(id_text).or(name).or_else(flat))
}

/// The tool writes an emoji by its name, and lists the emoji itself as that name's id.
fn text(row: LogRow) -> Read<String> {
    let mut text = row.owned("message").unwrap_or_default();
    let mut restore = |id: Option<&str>, name: Option<&str>| {
        // An emoji has no colon, so no replacement can make another name.
        if let (Some(id), Some(name)) = (id, name)
            && name.starts_with(':')
            && !(id.is_ascii() || id.contains(':') || id.len() > MAX_EMOJI_BYTES)
        {
            text = text.replace(name, id);
        }
    };
    for emote in row.nested::<Vec<Emote>>("emotes")?.unwrap_or_default() {
        let id = emote.id.as_ref().and_then(|id| id.as_str());
        restore(id, emote.name.as_deref());
    }
    let flat = |number: usize, key: &str| row.cell(&format!("emotes.{number}.{key}"));
    for (id, name) in (0..).map_while(|number| flat(number, "id").zip(flat(number, "name"))) {
        restore(Some(id), Some(name));
    }
    Ok(text)
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|it: &f64| it.is_finite())
}

fn stated_bits(row: LogRow) -> Read<Option<f64>> {
    let bits = row.cell("bits").map(str::trim);
    let unreadable = |bits| format!("has {} as its bits, which is not a number", quoted(bits));
    let read = |bits| number(bits).ok_or_else(|| unreadable(bits));
    bits.filter(|it| !is_absent_or_nan(it))
        .map(read)
        .transpose()
}

/// The tool reads the text as if it were English, so its own number counts only where the text has none.
fn money(row: LogRow) -> Read<Option<Money>> {
    let paid = row.nested("money")?.unwrap_or_else(|| Paid {
        amount: row.owned("money.amount").map(Value::String),
        currency: row.owned("money.currency"),
        // Early versions have only the text, as `amount`.
        text: row.owned("money.text").or_else(|| row.owned("amount")),
    });
    let shown = paid.text.as_deref().map(Money::shown_as);
    let amount = paid.amount.and_then(|amount| number(&id_text(amount)));
    let code = paid.currency.map(|code| code.trim().to_owned());
    let is_code = |it: &String| it.len() == 3 && it.bytes().all(|byte| byte.is_ascii_uppercase());
    Ok(match shown {
        Some(shown) if shown.amount.is_some() => Some(Money {
            currency: code.filter(is_code).or(shown.currency),
            ..shown
        }),
        _ if amount.is_some() => Some(Money {
            amount,
            currency: code,
        }),
        unreadable => unreadable,
    })
}
