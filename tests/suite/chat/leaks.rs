//! Where a coin decides which messages are paid, no format lets a model tell them.

use libtest_mimic::Trial;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::{Value, json};
use tidegraph::Database;

use crate::sandbox::{Sandbox, cells};

const MESSAGES: usize = 3000;
#[rustfmt::skip]
const WORDS: [&str; 12] = [
    "nice", "run", "hello", "chat", "boss", "again", "wow", "so", "close", "love", "this", "song",
];
const PREFIXES: [&str; 6] = [
    "Cheer",
    "cheer",
    "4Head",
    "SHOWLOVE",
    "bobrossCheer",
    "NewSponsor",
];

struct Message {
    micros: usize,
    author: u32,
    /// Empty for some of the paid ones.
    words: String,
    /// The same with a cheermote somewhere among them, if it is paid.
    cheered: String,
    amount: Option<u32>,
}

fn messages() -> Vec<Message> {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(1);
    let message = |number| {
        let length = random.random_range(1..5);
        let mut words = Vec::from_iter((0..length).map(|_| *WORDS.choose(random).unwrap()));
        let amount = random.random_bool(0.5).then(|| random.random_range(1..500));
        if amount.is_some() && random.random_bool(0.4) {
            words.clear();
        }
        let (plain, prefix) = (words.join(" "), PREFIXES.choose(random).unwrap());
        let cheermote = amount.map(|bits| format!("{prefix}{bits}"));
        if let Some(cheermote) = &cheermote {
            words.insert(random.random_range(0..=words.len()), cheermote);
        }
        Message {
            micros: 1_672_531_200_000_000 + number * 1_000_000,
            author: random.random_range(0..1000),
            words: plain,
            cheered: words.join(" "),
            amount,
        }
    };
    (0..MESSAGES).map(message).collect()
}

fn lines(header: &str, line: impl Fn(&Message) -> String) -> String {
    let lines = messages().into_iter().map(|message| line(&message) + "\n");
    header.to_owned() + &String::from_iter(lines)
}

fn cell(amount: Option<u32>) -> String {
    amount.map_or(String::new(), |amount| amount.to_string())
}

/// TDGNN's test AUC on the graph of `log`, which must have every payment.
fn auc(log: String, arguments: &str) -> f64 {
    let sandbox = Sandbox::new();
    sandbox.write("log", log);
    let (db, path) = (
        Database::open(sandbox.path("db")).unwrap(),
        sandbox.path("log"),
    );
    let value = |sql: &str| {
        cells(&db.execute(sql).unwrap())[0][0]
            .parse::<f64>()
            .unwrap()
    };
    let payments = value(&format!(
        "CREATE GRAPH g AS SELECT * FROM chat_graph('{}', encoder => 'all-MiniLM-L6-v2' {arguments});
         SELECT count(*) FROM g WHERE paid",
        path.display()
    ));
    assert_eq!(
        payments as usize,
        messages().iter().flat_map(|it| it.amount).count()
    );
    let auc = value(
        "TRAIN MODEL m USING TDGNN ON g WITH (label = 'paid'); SELECT auc FROM (EVALUATE MODEL m)",
    );
    println!("AUC {auc:.3}");
    auc
}

/// The standard error is about 0.027.
#[track_caller]
fn assert_chance(log: String, arguments: &str) {
    let auc = auc(log, arguments);
    assert!((auc - 0.5).abs() < 0.08, "AUC {auc}");
}

fn twitch_in_chat_downloaders_json() {
    let line = |it: &Message| {
        let item = json!({
            "author": {"id": it.author}, "bits": it.amount, "message": it.cheered,
            "message_type": "text_message", "timestamp": it.micros,
        });
        item.to_string()
    };
    assert_chance(lines("", line), "");
}

fn twitch_in_chat_downloaders_csv() {
    let line = |it: &Message| {
        let (author, bits) = (it.author, cell(it.amount));
        format!("{author},{bits},{},text_message,{}", it.cheered, it.micros)
    };
    let header = "author.id,bits,message,message_type,timestamp\n";
    assert_chance(lines(header, line), "");
}

fn twitch_in_a_table() {
    let table = |currency: &str| {
        lines("ts,author,text,amount,currency\n", |it| {
            let (second, amount) = (it.micros / 1_000_000, cell(it.amount));
            format!("{second},{},{},{amount},{currency}", it.author, it.cheered)
        })
    };
    assert_chance(table("bits"), "");
    assert_chance(table("bits"), ", min_length => 0");
    // Here the words stay, which shows that the model would find them.
    assert!(auc(table("USD"), "") > 0.95);
}

fn youtube_in_chat_downloaders_json() {
    let line = |it: &Message| {
        let kind = match (it.amount, it.words.is_empty()) {
            (None, _) => "text_message",
            (Some(amount), true) if amount % 2 == 0 => "paid_sticker",
            (Some(_), _) => "paid_message",
        };
        let item = json!({
            "author": {"id": format!("UC{}", it.author)}, "message_type": kind, "timestamp": it.micros,
            "message": Some(&it.words).filter(|words| !words.is_empty()),
            "money": it.amount.map(|amount| json!({"amount": amount, "currency": "USD"})),
        });
        item.to_string()
    };
    assert_chance(lines("", line), "");
}

fn youtube_in_yt_dlps_json() {
    let line = |it: &Message| {
        let kind = match (it.amount, it.words.is_empty()) {
            (None, _) => "TextMessage",
            (Some(amount), true) if amount % 2 == 0 => "PaidSticker",
            (Some(_), _) => "PaidMessage",
        };
        let runs = json!({"runs": [{"text": it.words}]});
        let renderer = json!({
            "timestampUsec": it.micros.to_string(), "authorExternalChannelId": format!("UC{}", it.author),
            "message": if it.words.is_empty() { Value::Null } else { runs },
            "purchaseAmountText": it.amount.map(|amount| json!({"simpleText": format!("${amount}")})),
        });
        let action =
            json!({"addChatItemAction": {"item": {format!("liveChat{kind}Renderer"): renderer}}});
        json!({"replayChatItemAction": {"actions": [action]}}).to_string()
    };
    assert_chance(lines("", line), "");
}

fn youtube_in_vtuber_1b() {
    let table = |is_paid: bool| {
        lines("timestamp,authorChannelId,body,amount,currency\n", |it| {
            let (second, amount) = (it.micros / 1_000_000, cell(it.amount));
            let line = format!("{second},UC{},{},{amount},JPY", it.author, it.words);
            if it.amount.is_some() == is_paid {
                line
            } else {
                String::new()
            }
        })
    };
    let sandbox = Sandbox::new();
    sandbox.write("superchats.csv", table(true));
    let superchats = format!(
        ", superchats => '{}'",
        sandbox.path("superchats.csv").display()
    );
    assert_chance(table(false), &superchats);
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        twitch_in_chat_downloaders_json,
        twitch_in_chat_downloaders_csv,
        twitch_in_a_table,
        youtube_in_chat_downloaders_json,
        youtube_in_yt_dlps_json,
        youtube_in_vtuber_1b,
    ]
}
