//! Reads yt-dlp's `.live_chat.json`, each line of which holds actions of YouTube's own chat player.

use serde::Deserialize;
use serde_json::value::RawValue;
use tidegraph_io::Result;
use tidegraph_io::bad_rows::BadRow;
use tidegraph_io::raw_batch::RawBatch;
use tidegraph_io::value::{ParseErrors, texts};

use super::items::Item;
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
    plain: Option<Box<Renderer<'a>>>,
    #[serde(
        rename = "liveChatPaidMessageRenderer",
        alias = "liveChatPaidStickerRenderer"
    )]
    paid: Option<Box<Renderer<'a>>>,
    #[serde(rename = "liveChatMembershipItemRenderer")]
    membership: Option<Box<Renderer<'a>>>,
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
    fn item(self) -> Option<std::result::Result<Item, String>> {
        if let Some(ticker) = self.ticker {
            let shown = ticker.show_item_endpoint?.show_live_chat_item_endpoint?;
            let (copy, is_ticker) = (shown.renderer?.item()?.ok()?, true);
            return Some(Ok(Item { is_ticker, ..copy }));
        }
        // A membership is no payment, and is a message only if the member wrote something.
        let milestone = self.membership.filter(|member| member.message.is_some());
        let is_paid = self.paid.is_some();
        Some(self.paid.or(self.plain).or(milestone)?.item(is_paid))
    }
}

impl Renderer<'_> {
    fn item(self, is_paid: bool) -> std::result::Result<Item, String> {
        let author = self.author_external_channel_id;
        let author = author.or_else(|| self.author_name.map(Words::text));
        let micros = self.timestamp_usec.map(|raw| raw.get().trim_matches('"'));
        let shown = self.purchase_amount_text.map(Words::text);
        Ok(Item {
            id: self.id,
            text: self.message.map(Words::text).unwrap_or_default(),
            payment: is_paid.then(|| Money::shown_as(&shown.unwrap_or_default())),
            ..Item::new(author, micros)?
        })
    }
}

/// The messages of a batch that has the column [`KEY`]. Lines at fault join its rejects.
pub(super) fn items(raw: &mut RawBatch) -> Result<Vec<Item>> {
    let (lines, mut items) = (
        texts(&raw.values(KEY), &mut ParseErrors::new())?,
        Vec::new(),
    );
    for (row, line) in lines.iter().enumerate() {
        match line.map(items_of_line) {
            Some(Ok(found)) => items.extend(found),
            Some(Err(reason)) => {
                let bad = BadRow::new(raw.location(row), lines.value(row).as_bytes(), reason);
                raw.rejected.push(bad);
            }
            None => {}
        }
    }
    Ok(items)
}

fn items_of_line(json: &str) -> std::result::Result<Vec<Item>, String> {
    let replay: Replay = serde_json::from_str(json)
        .map_err(|reason| format!("is not an action of a YouTube chat: {reason}"))?;
    let additions = replay.actions.into_iter().filter_map(|action| {
        let chat = action
            .add_chat_item_action
            .or(action.replace_chat_item_action);
        chat.or(action.add_live_chat_ticker_item_action)
    });
    additions
        .filter_map(|addition| addition.item?.item())
        .collect()
}
