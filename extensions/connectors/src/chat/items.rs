//! The messages in the logs of download tools, and their deduplication.

use std::path::Path;

use arrow::array::{BooleanArray, StringViewArray, TimestampMicrosecondArray};
use hashbrown::HashSet;
use tidegraph_core::Timestamp;
use tidegraph_io::MAX_ID_BYTES;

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
}

impl Item {
    /// An unpaid message with no text, or the reason why the row is invalid.
    pub fn new(author: Option<String>, micros: Option<&str>) -> Result<Self, String> {
        let author = author.filter(|author| (1..=MAX_ID_BYTES).contains(&author.len()));
        // A data frame that has passed the log on may have made floats of the times.
        let micros = micros.map(|micros| micros.trim().trim_end_matches(".0"));
        let ts = micros.and_then(|micros| micros.parse().ok()).map(Timestamp);
        let ts = ts.filter(|ts| Timestamp::STORABLE.contains(*ts));
        Ok(Self {
            id: None,
            ts: ts.ok_or("is a message with no time in microseconds since 1970")?,
            author: author.ok_or("is a message with no author")?,
            text: String::new(),
            payment: None,
            is_ticker: false,
        })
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
    let endings = ".gz .zst .part .json .jsonl .csv .live_chat".split(' ');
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
        stream: items.iter().map(|_| stream).collect(),
        channel: StringViewArray::new_null(items.len()),
        embedding: None,
        written_times: None,
    }
}
