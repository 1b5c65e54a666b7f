//! Reads yt-dlp's `.live_chat.json`, each line of which holds actions of YouTube's own chat player.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tidegraph_io::Result;
use tidegraph_io::bad_rows::BadRow;
use tidegraph_io::raw_batch::RawBatch;
use tidegraph_io::value::{ParseErrors, texts};

use super::items::{Item, ItemResult, Items, NoItem, integer};
use super::kept::{BADGES, KeptColumns, joined_badges, text_at_path};
use super::money::Money;

/// The key of every line, in a replay and in a log of a stream that is under way.
pub(super) const KEY: &str = "replaychatitemaction";

#[derive(Deserialize)]
struct Replay<'a> {
    #[serde(borrow, default)]
    actions: Vec<Action<'a>>,
}

/// Other actions delete or pin messages, or show polls.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Action<'a> {
    #[serde(borrow)]
    add_chat_item_action: Option<Addition<'a>>,
    /// A message that was held for review takes the place of its placeholder.
    replace_chat_item_action: Option<Addition<'a>>,
    add_live_chat_ticker_item_action: Option<Addition<'a>>,
}

#[derive(Deserialize)]
struct Addition<'a> {
    #[serde(borrow, alias = "replacementItem")]
    item: Option<Renderers<'a>>,
}

/// One of these is present, unless the item is a notice, a gift or a placeholder.
#[derive(Deserialize)]
struct Renderers<'a> {
    #[serde(borrow, rename = "liveChatTextMessageRenderer")]
    plain: Option<&'a RawValue>,
    #[serde(
        borrow,
        rename = "liveChatPaidMessageRenderer",
        alias = "liveChatPaidStickerRenderer"
    )]
    paid: Option<&'a RawValue>,
    #[serde(borrow, rename = "liveChatMembershipItemRenderer")]
    membership: Option<&'a RawValue>,
    #[serde(
        rename = "liveChatTickerPaidMessageItemRenderer",
        alias = "liveChatTickerPaidStickerItemRenderer"
    )]
    ticker: Option<Box<Ticker<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Ticker<'a> {
    #[serde(borrow)]
    show_item_endpoint: Option<Endpoint<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Endpoint<'a> {
    #[serde(borrow)]
    show_live_chat_item_endpoint: Option<Shown<'a>>,
}

#[derive(Deserialize)]
struct Shown<'a> {
    #[serde(borrow)]
    renderer: Option<Renderers<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Renderer<'a> {
    id: Option<String>,
    #[serde(borrow)]
    timestamp_usec: Option<&'a RawValue>,
    author_external_channel_id: Option<String>,
    author_name: Option<Words>,
    message: Option<Words>,
    purchase_amount_text: Option<Words>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Words {
    simple_text: Option<String>,
    #[serde(default)]
    runs: Vec<TextRun>,
}

#[derive(Deserialize)]
struct TextRun {
    text: Option<String>,
    emoji: Option<Emoji>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Emoji {
    /// The emoji itself, unless it is a picture of the channel's or of YouTube's.
    emoji_id: Option<String>,
    #[serde(default)]
    shortcuts: Vec<String>,
}

impl Words {
    fn text(self) -> String {
        let runs = self.runs.into_iter();
        let runs = runs.filter_map(|run| run.text.or_else(|| run.emoji?.text()));
        self.simple_text.into_iter().chain(runs).collect()
    }
}

impl Emoji {
    /// A picture is written as viewers type it: `:_wave:`.
    fn text(self) -> Option<String> {
        let character = self.emoji_id.filter(|id| !id.is_ascii());
        character.or(self.shortcuts.into_iter().next())
    }
}

impl Renderers<'_> {
    fn item(self, kept: &KeptColumns) -> ItemResult {
        if let Some(ticker) = self.ticker {
            let shown = ticker.show_item_endpoint;
            let shown = shown.and_then(|it| it.show_live_chat_item_endpoint?.renderer);
            let copy = shown.and_then(|renderers| renderers.item(kept).ok());
            let (copy, is_ticker) = (copy.ok_or(NoItem::NoMessage)?, true);
            return Ok(Item { is_ticker, ..copy });
        }
        let json = self.paid.or(self.plain).or(self.membership);
        let json = json.ok_or(NoItem::NoMessage)?.get();
        let renderer: Renderer = serde_json::from_str(json).map_err(not_an_action)?;
        // A membership is no payment, and is a message only if the member wrote something.
        if self.membership.is_some() && renderer.message.is_none() {
            return Err(NoItem::NoMessage);
        }
        Ok(Item {
            kept: kept_values(json, kept)?,
            ..renderer.item(self.paid.is_some())?
        })
    }
}

impl Renderer<'_> {
    fn item(self, is_paid: bool) -> ItemResult {
        let author = self.author_external_channel_id;
        let author = author.or_else(|| self.author_name.map(Words::text));
        let micros = self.timestamp_usec.map(|raw| raw.get().trim_matches('"'));
        let shown = self.purchase_amount_text.map(Words::text);
        Ok(Item {
            id: self.id,
            text: self.message.map(Words::text).unwrap_or_default(),
            payment: is_paid.then(|| Money::shown_as(&shown.unwrap_or_default())),
            ..Item::new(author, micros.and_then(integer))?
        })
    }
}

/// The kept values of a renderer. One such as `{"simpleText": "Ann"}` is its text.
fn kept_values(json: &str, kept: &KeptColumns) -> std::result::Result<Vec<Option<String>>, String> {
    if kept.names().is_empty() {
        return Ok(Vec::new());
    }
    let renderer: Value = serde_json::from_str(json).map_err(not_an_action)?;
    let at = |path: &str| text_at_path(&renderer, path);
    let badge = |index| {
        at(&format!(
            "authorBadges.{index}.liveChatAuthorBadgeRenderer.tooltip"
        ))
    };
    let value = |name: &String| match name.as_str() {
        BADGES => Some(joined_badges(badge)),
        path => at(&format!("{path}.simpleText")).or_else(|| at(path)),
    };
    Ok(kept.names().iter().map(value).collect())
}

fn not_an_action(reason: serde_json::Error) -> String {
    format!("is not an action of a YouTube chat: {reason}")
}

/// The messages of a batch that has the column [`KEY`]. Lines at fault join its rejects.
pub(super) fn items(raw: &mut RawBatch, kept: &KeptColumns) -> Result<Items> {
    let lines = texts(&raw.values(KEY), &mut ParseErrors::new())?;
    let mut items = Items::default();
    for (row, line) in lines.iter().enumerate() {
        let line = line.unwrap_or("{}");
        if let Err(reason) = push_line(&mut items, line, kept) {
            let bad = BadRow::new(raw.location(row), line.as_bytes(), reason);
            raw.rejected.push(bad);
        }
    }
    Ok(items)
}

fn push_line(items: &mut Items, json: &str, kept: &KeptColumns) -> std::result::Result<(), String> {
    let replay: Replay = serde_json::from_str(json).map_err(not_an_action)?;
    items.left_out.no_messages += u64::from(replay.actions.is_empty());
    replay.actions.into_iter().try_for_each(|action| {
        let addition = (action.add_chat_item_action)
            .or(action.replace_chat_item_action)
            .or(action.add_live_chat_ticker_item_action);
        let renderers = addition.and_then(|addition| addition.item);
        items.push(renderers.map_or(Err(NoItem::NoMessage), |it| it.item(kept)))
    })
}
