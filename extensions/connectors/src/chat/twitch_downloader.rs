//! Reads TwitchDownloader's JSON: one object, whose `comments` are the messages.

use arrow::array::Array;
use serde::Deserialize;
use serde_json::Value;
use tidegraph_io::Result;
use tidegraph_io::raw_batch::RawBatch;
use tidegraph_io::value::ParseErrors;
use tidegraph_io::value::time::TimeParser;

use super::items::{Item, ItemResult, Items, NoItem, id_text, integer};
use super::kept::{BADGES, joined_badges};
use super::log_rows::{self, LogRow};
use super::money::Money;
use super::{KeptColumns, cheermotes};

/// The key of the messages, and words of which one stands near the start of such a file.
pub(super) const NESTED_ROWS: (&str, &[&str]) = (
    "comments",
    &["\"FileInfo\"", "\"streamer\"", "\"commenter\""],
);
/// The kinds of notice that hold a viewer's own words.
const WRITTEN_NOTICES: [&str; 4] = ["", "highlighted-message", "resub", "skip-subs-mode-message"];

#[derive(Deserialize, Default)]
struct Commenter {
    _id: Option<Value>,
    name: Option<String>,
}

#[derive(Deserialize)]
struct Message {
    body: Option<String>,
    bits_spent: Option<Value>,
    user_notice_params: Option<Notice>,
}

#[derive(Deserialize)]
struct Notice {
    #[serde(alias = "msg-id")]
    msg_id: Option<String>,
}

/// Whether these are the columns of its comments.
pub(super) fn is_its_output(names: &[String]) -> bool {
    let needed = ["commenter", "message", "content_offset_seconds"];
    needed.iter().all(|it| names.iter().any(|name| name == it))
}

/// The messages of such a batch. Rows at fault join its rejects.
pub(super) fn items(raw: &mut RawBatch, kept: &KeptColumns) -> Result<Items> {
    let times = TimeParser::default().column(&raw.values("created_at"), &mut ParseErrors::new())?;
    let micros = |row: LogRow| times.is_valid(row.index).then(|| times.value(row.index));
    log_rows::items(raw, |row| item(row, micros(row), kept))
}

fn item(row: LogRow, micros: Option<i64>, kept: &KeptColumns) -> ItemResult {
    let message: Message = row.nested("message")?.ok_or(NoItem::NoMessage)?;
    let notice = message.user_notice_params.and_then(|it| it.msg_id);
    if !WRITTEN_NOTICES.contains(&notice.as_deref().unwrap_or_default()) {
        return Err(NoItem::NoMessage);
    }
    let commenter: Commenter = row.nested("commenter")?.unwrap_or_default();
    let text = message.body.unwrap_or_default();
    // Some versions state only the bits of the first cheermote.
    let bits = match message.bits_spent.and_then(|it| integer(&id_text(it))) {
        Some(0) => 0.0,
        stated => cheermotes::bits(&text).max(stated.unwrap_or_default() as f64),
    };
    let kept_value = |name: &String| match name.as_str() {
        BADGES => Some(joined_badges(|index| {
            row.at_path(&format!("message.user_badges.{index}._id"))
        })),
        path => row.find(path, &["commenter", "message"]),
    };
    Ok(Item {
        id: row.owned("_id"),
        text,
        payment: Money::of_bits(bits),
        stream: row.owned("content_id"),
        channel: row.owned("channel_id"),
        kept: kept.names().iter().map(kept_value).collect(),
        ..Item::new(commenter._id.map(id_text).or(commenter.name), micros)?
    })
}
