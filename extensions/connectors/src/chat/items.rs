//! The messages in the logs of download tools, and their deduplication.

use std::path::Path;

use arrow::array::{BooleanArray, StringViewArray, TimestampMicrosecondArray};
use hashbrown::HashSet;
use serde_json::Value;
use tidegraph_core::{Monitor, Timestamp};
use tidegraph_io::{MAX_ID_BYTES, counted};

use super::messages::Messages;
use super::money::Money;

pub(super) struct Item {
    /// YouTube's or Twitch's name for the message.
    pub id: Option<String>,
    pub ts: Timestamp,
    pub author: String,
    pub text: String,
    pub payment: Option<Money>,
    /// Whether it is the copy of a paid message that stands above the chat for a while.
    pub is_ticker: bool,
    pub stream: Option<String>,
    pub channel: Option<String>,
    /// The text of each kept column.
    pub kept: Vec<Option<String>>,
}

/// Why an entry of a log gives no message.
pub(super) enum NoItem {
    /// It is a notice, a gift, a deletion or the like.
    NoMessage,
    /// The sites leave out the author whose account is closed.
    NoAuthor,
    /// It is a bad row, for this reason.
    Invalid(String),
}

impl From<String> for NoItem {
    fn from(reason: String) -> Self {
        Self::Invalid(reason)
    }
}

pub(super) type ItemResult = Result<Item, NoItem>;

impl Item {
    /// An unpaid message with no text.
    pub fn new(author: Option<String>, micros: Option<i64>) -> ItemResult {
        let ts = micros.map(Timestamp);
        let ts = ts.filter(|ts| Timestamp::STORABLE.contains(*ts));
        let ts = ts.ok_or_else(|| "is a message with no time that can be read".to_owned())?;
        let author = author.filter(|it| !it.is_empty()).ok_or(NoItem::NoAuthor)?;
        if author.len() > MAX_ID_BYTES {
            return Err(format!("has an author of more than {MAX_ID_BYTES} bytes").into());
        }
        Ok(Self {
            id: None,
            ts,
            author,
            text: String::new(),
            payment: None,
            is_ticker: false,
            stream: None,
            channel: None,
            kept: Vec::new(),
        })
    }
}

/// An integer of a log. A data frame that has passed the log on may have made a float of it.
pub(super) fn integer(text: &str) -> Option<i64> {
    text.trim().trim_end_matches(".0").parse().ok()
}

/// The content of a string, or any other value as JSON.
pub(super) fn id_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

/// The messages of a batch.
#[derive(Default)]
pub(super) struct Items {
    pub items: Vec<Item>,
    pub left_out: LeftOut,
}

impl Items {
    /// Adds or counts an entry, or gives the reason why its row is bad.
    pub fn push(&mut self, item: ItemResult) -> Result<(), String> {
        match item {
            Ok(item) => self.items.push(item),
            Err(NoItem::NoMessage) => self.left_out.no_messages += 1,
            Err(NoItem::NoAuthor) => self.left_out.no_authors += 1,
            Err(NoItem::Invalid(reason)) => return Err(reason),
        }
        Ok(())
    }
}

/// Counts what a log has and its messages lack.
#[derive(Default, Clone, Copy)]
pub(super) struct LeftOut {
    pub no_messages: u64,
    pub no_authors: u64,
    pub repeats: u64,
    /// The payments that are kept without an amount.
    pub amounts: u64,
}

impl LeftOut {
    pub fn add(&mut self, other: Self) {
        self.no_messages += other.no_messages;
        self.no_authors += other.no_authors;
        self.repeats += other.repeats;
        self.amounts += other.amounts;
    }

    pub fn report(self, monitor: &Monitor) {
        let counts = [
            (
                self.no_messages,
                "with no message, such as a notice or a gift",
            ),
            (self.repeats, "whose message came before"),
            (
                self.no_authors,
                "with no author, as when an account is closed",
            ),
        ];
        let reasons = counts.iter().filter(|(count, _)| *count > 0);
        let reasons = Vec::from_iter(reasons.map(|(count, words)| format!("{count} {words}")));
        if !reasons.is_empty() {
            let total = counted(counts.iter().map(|(count, _)| count).sum(), "row");
            monitor.notice(format!("dropped {total}: {}", reasons.join("; ")));
        }
        if self.amounts > 0 {
            let payments = counted(self.amounts, "payment");
            monitor.notice(format!(
                "the amount of {payments} cannot be read, and is NULL"
            ));
        }
    }
}

/// Keeps the first copy of each message, so that the start of a log never depends on the rest.
#[derive(Default)]
pub(super) struct Deduplicator {
    ids: HashSet<String>,
    /// Who paid when, and whether a ticker said so, for copies that lack their message's id.
    payments: HashSet<(String, Timestamp, bool)>,
}

impl Deduplicator {
    pub fn is_new(&mut self, item: &mut Item) -> bool {
        if item.id.take().is_some_and(|id| !self.ids.insert(id)) {
            return false;
        }
        let payment = |is_ticker| (item.author.clone(), item.ts, is_ticker);
        item.payment.is_none() || {
            let is_first = self.payments.insert(payment(item.is_ticker));
            (is_first || !item.is_ticker) && !self.payments.contains(&payment(!item.is_ticker))
        }
    }
}

/// The stream of a log, which only its file's name can tell: yt-dlp's is `Title [video id].*`.
///
/// Other names count only where they must tell the files of a glob apart, so that a log may be
/// copied or renamed and still continue its graph.
pub(super) fn stream_of(path: &Path, is_among_others: bool) -> Option<String> {
    const ID_LENGTH: usize = 11;
    let name = path.file_name()?.to_string_lossy();
    let bracketed = name
        .rsplit_once("].")
        .and_then(|(start, _)| start.rsplit_once('['));
    let is_id = |id: &&str| {
        let fits = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        id.len() == ID_LENGTH && id.bytes().all(fits)
    };
    let endings = ".gz .zst .xz .bz2 .part .json .jsonl .csv .live_chat".split(' ');
    let stem = endings.fold(&*name, str::trim_end_matches);
    let id = bracketed.map(|(_, id)| id).filter(is_id);
    id.or(is_among_others.then_some(stem)).map(str::to_owned)
}

pub(super) fn messages(items: &[Item], stream: Option<&str>) -> Messages {
    let payments = || items.iter().map(|item| item.payment.as_ref());
    Messages {
        ts: TimestampMicrosecondArray::from_iter_values(items.iter().map(|item| item.ts.0)),
        author: StringViewArray::from_iter_values(items.iter().map(|item| &item.author)),
        text: StringViewArray::from_iter_values(items.iter().map(|item| &item.text)),
        paid: BooleanArray::from(Vec::from_iter(payments().map(|paid| paid.is_some()))),
        amount: payments().map(|paid| paid?.amount).collect(),
        currency: payments().map(|paid| paid?.currency.as_deref()).collect(),
        stream: items
            .iter()
            .map(|it| it.stream.as_deref().or(stream))
            .collect(),
        channel: items.iter().map(|item| item.channel.as_deref()).collect(),
        embedding: None,
        kept: Vec::new(),
        written_times: None,
    }
}
