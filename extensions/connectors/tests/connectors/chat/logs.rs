//! One made-up chat, as each tool would have saved it.

use arrow::compute::concat_batches;
use serde_json::{Value, json};
use tidegraph_connectors::Chat;
use tidegraph_io::{Input, Result};

use crate::sandbox::{GivenOptions, Sandbox, assert_refused, assert_says, gzip, lines, options};

const MESSAGES: [&str; 6] = [
    "1|UCann|hello 😀 there :_wave:|false|NULL|NULL|NULL|NULL",
    "2.500|UCbob|for \"snacks\", thanks|true|1000.0|JPY|NULL|NULL",
    "3|UCcy||true|2.49|EUR|NULL|NULL",
    "4|UCann|was held|false|NULL|NULL|NULL|NULL",
    "5|UCdee|a year already|false|NULL|NULL|NULL|NULL",
    "6|UCeve|only in the ticker|true|5.0|USD|NULL|NULL",
];

pub fn read(sandbox: &Sandbox, paths: &[String], given: GivenOptions) -> Result<Vec<String>> {
    let input = |path: &String| Input::Files(path.clone());
    let (messages, superchats) = (input(&paths[0]), paths.get(1).map(input));
    let chat = Chat::read(messages, superchats, options(given), &sandbox.monitor)?;
    let batches: Vec<_> = chat.batches().collect::<Result<_>>()?;
    Ok(lines(&concat_batches(&chat.schema(), &batches)?))
}

pub fn messages(sandbox: &Sandbox, name: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    read(sandbox, &[sandbox.write(name, content)], &[]).unwrap()
}

fn renderer(id: &str, second: f64, author: &str, runs: Value, amount: Option<&str>) -> Value {
    let mut renderer = json!({
        "id": id,
        "timestampUsec": format!("{}", second * 1e6),
        "authorName": {"simpleText": author},
        "authorExternalChannelId": format!("UC{author}"),
    });
    if !runs.is_null() {
        renderer["message"] = json!({"runs": runs});
    }
    if let Some(amount) = amount {
        renderer["purchaseAmountText"] = json!({"simpleText": amount});
    }
    renderer
}

fn add(kind: &str, renderer: &Value) -> Value {
    json!({"addChatItemAction": {"item": {format!("liveChat{kind}Renderer"): renderer}}})
}

fn ticker(kind: &str, renderer: &Value) -> Value {
    let shown = json!({"renderer": {format!("liveChat{kind}Renderer"): renderer}});
    let item = json!({"durationSec": 60, "showItemEndpoint": {"showLiveChatItemEndpoint": shown}});
    let item = json!({format!("liveChatTicker{kind}ItemRenderer"): item});
    json!({"addLiveChatTickerItemAction": {"item": item}})
}

fn line(action: Value) -> String {
    let replay = json!({"actions": [action], "videoOffsetTimeMsec": "0"});
    format!("{}\n", json!({"replayChatItemAction": replay}))
}

pub fn yt_dlp() -> String {
    let words = |text: &str| json!([{"text": text}]);
    let runs = json!([
        {"text": "hello "},
        {"emoji": {"emojiId": "😀", "shortcuts": [":grinning:"]}},
        {"text": " there "},
        {"emoji": {"emojiId": "UCx/abc", "shortcuts": [":_wave:"], "isCustomEmoji": true}},
    ]);
    let first = renderer("m1", 1.0, "ann", runs, None);
    let paid = renderer(
        "m2",
        2.5,
        "bob",
        words("for \"snacks\", thanks"),
        Some("¥1,000"),
    );
    let sticker = renderer("m3", 3.0, "cy", Value::Null, Some("€2.49"));
    let held =
        json!({"liveChatTextMessageRenderer": renderer("m4", 4.0, "ann", words("was held"), None)});
    let mut unnamed = paid.clone();
    unnamed["id"] = Value::Null;
    let actions = [
        add(
            "ViewerEngagementMessage",
            &json!({"id": "e", "timestampUsec": "1"}),
        ),
        add("TextMessage", &first),
        add("PaidMessage", &paid),
        ticker("PaidMessage", &paid),
        ticker("PaidMessage", &unnamed),
        ticker("PaidSticker", &sticker),
        add("PaidSticker", &sticker),
        add("TextMessage", &first),
        add(
            "PlaceholderItem",
            &json!({"id": "m4", "timestampUsec": "4000000"}),
        ),
        json!({"replaceChatItemAction": {"targetItemId": "m4", "replacementItem": held}}),
        json!({"markChatItemAsDeletedAction": {"targetItemId": "m1"}}),
        add(
            "MembershipItem",
            &renderer("j", 4.5, "new", Value::Null, None),
        ),
        add(
            "MembershipItem",
            &renderer("m5", 5.0, "dee", words("a year already"), None),
        ),
        ticker(
            "PaidMessage",
            &renderer("m6", 6.0, "eve", words("only in the ticker"), Some("$5.00")),
        ),
    ];
    String::from_iter(actions.map(line))
}

fn downloader_items() -> Vec<Value> {
    let item = |kind: &str, id: &str, second: f64, author: &str, text: Option<&str>| {
        json!({
            "message_type": kind, "message_id": id, "timestamp": (second * 1e6) as i64,
            "author": {"id": format!("UC{author}"), "name": author}, "message": text,
        })
    };
    let paid = |mut item: Value, amount: f64, currency: &str| {
        item["money"] = json!({"amount": amount, "currency": currency, "text": "?"});
        item
    };
    let mut first = item(
        "text_message",
        "m1",
        1.0,
        "ann",
        Some("hello :grinning: there :_wave:"),
    );
    first["emotes"] =
        json!([{"id": "😀", "name": ":grinning:"}, {"id": "UCx/abc", "name": ":_wave:"}]);
    let thanks = |kind| {
        paid(
            item(kind, "m2", 2.5, "bob", Some("for \"snacks\", thanks")),
            1e3,
            "JPY",
        )
    };
    vec![
        json!({"message_type": "viewer_engagement_message", "message_id": "e", "timestamp": 1, "message": "Replay is on"}),
        first,
        thanks("paid_message"),
        thanks("ticker_paid_message_item"),
        paid(item("paid_sticker", "m3", 3.0, "cy", None), 2.49, "EUR"),
        item("text_message", "m4", 4.0, "ann", Some("was held")),
        item("banner", "b", 4.2, "host", Some("pinned")),
        item("membership_item", "j", 4.5, "new", None),
        item("membership_item", "m5", 5.0, "dee", Some("a year already")),
        paid(
            item(
                "ticker_paid_message_item",
                "m6",
                6.0,
                "eve",
                Some("only in the ticker"),
            ),
            5.0,
            "USD",
        ),
    ]
}

pub fn downloader_json() -> String {
    serde_json::to_string_pretty(&downloader_items()).unwrap()
}

pub fn downloader_json_lines() -> String {
    String::from_iter(downloader_items().iter().map(|item| format!("{item}\n")))
}

pub const DOWNLOADER_CSV: &str = "\
author.id,author.name,emotes.0.id,emotes.0.name,message,message_id,message_type,money.amount,money.currency,timestamp\r
UCann,ann,😀,:grinning:,hello :grinning: there :_wave:,m1,text_message,,,1000000\r
UCbob,bob,,,\"for \"\"snacks\"\", thanks\",m2,paid_message,1000.0,JPY,2500000\r
UCbob,bob,,,\"for \"\"snacks\"\", thanks\",m2,ticker_paid_message_item,1000.0,JPY,2500000\r
UCann,ann,,,was held,m4,text_message,,,4000000\r
UCcy,cy,,,,m3,paid_sticker,2.49,EUR,3000000\r
UCdee,dee,,,a year already,m5,membership_item,,,5000000\r
UCeve,eve,,,only in the ticker,m6,ticker_paid_message_item,5.0,USD,6000000\r
";

#[test]
fn every_tool_gives_the_same_messages() {
    let sandbox = Sandbox::new();
    let forms = [
        ("a.live_chat.json", yt_dlp().into_bytes()),
        ("a.live_chat.json.part", yt_dlp().trim_end().into()),
        ("a.live_chat.json.gz", gzip(yt_dlp())),
        ("a.json", downloader_json().into()),
        ("a.json", serde_json::to_vec(&downloader_items()).unwrap()),
        ("a.jsonl", downloader_json_lines().into()),
        ("a.csv", DOWNLOADER_CSV.into()),
    ];
    for (name, content) in forms {
        assert_eq!(messages(&sandbox, name, content), MESSAGES, "{name}");
        let counts = match name {
            "a.csv" => ["dropped 1 row:", "1 whose message came before"],
            _ if name.contains("live_chat") => {
                ["dropped 8 rows: 4 with no message", "4 whose message"]
            }
            _ => ["dropped 4 rows: 3 with no message", "1 whose message"],
        };
        assert_says(&sandbox.notices(), &counts);
    }
    for name in ["a.jsonl", "a.live_chat.json"] {
        let rows = sandbox.table(&sandbox.path(name), &[]).unwrap();
        let path = sandbox.export("a.parquet", &rows, 100, &[]).unwrap();
        assert_eq!(read(&sandbox, &[path], &[]).unwrap(), MESSAGES, "{name}");
    }
}

#[test]
fn a_file_name_tells_the_stream() {
    let sandbox = Sandbox::new();
    let log = |id| {
        line(add(
            "TextMessage",
            &renderer(id, 1.0, "ann", Value::Null, None),
        ))
    };
    let streams = |rows: Vec<String>| {
        Vec::from_iter(
            rows.iter()
                .map(|row| row.split('|').nth(6).unwrap().to_owned()),
        )
    };
    let named = messages(
        &sandbox,
        "[New] Day 2 [a-b_C012345].live_chat.json.part",
        log("1"),
    );
    assert_eq!(streams(named), ["a-b_C012345"]);
    assert_eq!(
        streams(messages(&sandbox, "day 1.5.live_chat.json", log("1"))),
        ["NULL"]
    );
    let both = read(&sandbox, &[sandbox.path("*.live_chat.*")], &[]).unwrap();
    assert_eq!(streams(both), ["a-b_C012345", "day 1.5"]);
}

#[test]
fn amounts_as_youtube_shows_them() {
    let cases = [
        ("CA$1,234.50", "1234.5|CAD"),
        ("₩10,000", "10000.0|KRW"),
        ("SEK\u{a0}50.00", "50.0|SEK"),
        ("2,49\u{a0}€", "2.49|EUR"),
        ("1.000 ¥", "1000.0|JPY"),
        ("1 000,00 RUB", "1000.0|RUB"),
        ("R$ 5,00", "5.0|BRL"),
        ("1,000円", "1000.0|JPY"),
        ("IDR 10.000", "10000.0|IDR"),
        ("5.00 $", "5.0|USD"),
        ("KWD 1.500", "1.5|KWD"),
        ("Rs. 100", "100.0|Rs."),
        ("₹1,00,000.00", "100000.0|INR"),
        ("CHF\u{a0}1’234.50", "1234.5|CHF"),
        ("1\u{202f}234,50\u{a0}$US", "1234.5|USD"),
        ("5,00\u{a0}$\u{a0}AU", "5.0|AUD"),
        ("JP¥\u{a0}10.000", "10000.0|JPY"),
        ("20,00\u{a0}zł", "20.0|PLN"),
        ("50,00\u{a0}kr.", "50.0|kr."),
        ("\u{200f}١٬٢٣٤٫٥٠\u{a0}ج.م.\u{200f}", "1234.5|EGP"),
        ("\u{200e}€۵٫۰۰", "5.0|EUR"),
        ("১,০০,০০০.০০৳", "100000.0|BDT"),
        ("1.234,500 KWD", "1234.5|KWD"),
        ("1,500 KWD", "1.5|KWD"),
        ("IQD 1,500", "1500.0|IQD"),
        ("$1,2,3", "NULL|NULL"),
        ("$.50", "NULL|NULL"),
        ("a gift", "NULL|NULL"),
    ];
    let sandbox = Sandbox::new();
    for (shown, expected) in cases {
        let log = line(add(
            "PaidMessage",
            &renderer("m", 1.0, "a", Value::Null, Some(shown)),
        ));
        assert_eq!(
            messages(&sandbox, "a.json", log),
            [format!("1|UCa||true|{expected}|NULL|NULL")]
        );
    }
}

#[test]
fn vtuber_1b_with_its_superchats() {
    let sandbox = Sandbox::new();
    let expected = [
        "1|u1|NA|false|NULL|NULL|v1|c1",
        "2|u2||true|500.0|JPY|v1|c1",
        "3|u1|#tag|false|NULL|NULL|v2|c1",
    ];
    for names in [
        "authorChannelId,videoId,channelId",
        "channelId,originVideoId,originChannelId",
    ] {
        let chats = format!(
            "timestamp,body,isModerator,{names}\n1970-01-01T00:00:03+00:00,#tag,0,u1,v2,c1\n\
             1970-01-01T00:00:01.000000+00:00,NA,0,u1,v1,c1\n"
        );
        let paid = format!(
            "timestamp,amount,currency,color,body,{names}\n1970-01-01 00:00:02+00:00,500,JPY,green,,u2,v1,c1\n"
        );
        let paths = [
            sandbox.write("chats.csv", chats),
            sandbox.write("superchats.csv", paid),
        ];
        assert_eq!(read(&sandbox, &paths, &[]).unwrap(), expected);
    }
}

#[test]
fn tables_in_many_forms() {
    let expected = [
        "1|007|hi, all|false|NULL|NULL|NULL|NULL",
        "2|7||true|4.5|EUR|NULL|NULL",
    ];
    let renamed: GivenOptions = &[
        ("ts", "Sent"),
        ("author", "who"),
        ("text", "said"),
        ("paid", "gave"),
    ];
    let forms: [(&str, GivenOptions); 7] = [
        (
            "ts,author,text,paid,amount,currency\n1,007,\"hi, all\",false,,\n2,7,,true,4.5,EUR",
            &[],
        ),
        (
            "\u{feff}My chat\n\nTime;User ID;Message;Amount\r\n2;7;;4,50 €\r\n1;007;hi, all;\r\n",
            &[],
        ),
        (
            "ts\tauthor\ttext\tis_paid\tamount\n1\t007\thi, all\t0.0\tNaN\n2\t7\t\t1.0\t€4.50\n",
            &[],
        ),
        (
            "sent|who|said|gave|amount\n1|007|hi, all|no|\n2|7||yes|EUR 4.5\n",
            renamed,
        ),
        (
            "1000|007|hi, all|\n2000|7||€4.5\n",
            &[("columns", "ts, author, text, amount"), ("time_unit", "ms")],
        ),
        (
            "ts|author|text|tip\n1|007|hi, all|\n2|7||€4.5\n",
            &[("paid", "tip"), ("amount", "tip")],
        ),
        (
            "{\"ts\":1,\"author\":\"007\",\"text\":\"hi, all\"}\n{\"ts\":2,\"author\":7,\"amount\":4.5,\"currency\":\"EUR\"}",
            &[],
        ),
    ];
    let sandbox = Sandbox::new();
    for (form, given) in forms {
        let found = read(&sandbox, &[sandbox.write("a.txt", form)], given);
        assert_eq!(found.unwrap(), expected, "{form}");
    }
    let german = messages(
        &sandbox,
        "a.csv",
        "ts;author;amount\n1;a;2.000\n2;b;1.234,5\n",
    );
    assert!(german[0].contains("|2000.0|") && german[1].contains("|1234.5|"));
    assert_says(&sandbox.notices(), &["title above the header"]);
    let dated = messages(&sandbox, "a.csv", "ts,author\n02/01/1970,a\n13/01/1970,b\n");
    assert!(dated[0].starts_with("86400|a|"));
    let days = sandbox.write("a.csv", "ts,author\n44613,a\n");
    assert_refused(read(&sandbox, &[days], &[]), &["'spreadsheet'"]);
}

#[test]
fn no_column_or_option_goes_unheeded() {
    let sandbox = Sandbox::new();
    let of = |content: &str, given: GivenOptions| {
        read(&sandbox, &[sandbox.write("a.txt", content)], given)
    };
    let flattened = "timestamp,author.id,content,paid\n1000,a,hi,$2.00\n2000,b,ho,$0.00\n";
    let expected = [
        "1|a|hi|true|NULL|NULL|NULL|NULL",
        "2|b|ho|false|NULL|NULL|NULL|NULL",
    ];
    assert_eq!(of(flattened, &[("time_unit", "ms")]).unwrap(), expected);
    assert_refused(
        of(&yt_dlp(), &[("text", "words")]),
        &["yt-dlp", "the option text"],
    );
    assert_refused(
        of(DOWNLOADER_CSV, &[("time_unit", "ms")]),
        &["an option for times"],
    );
    let added = "timestamp,author.id,message,message_type,stream\n1000000,a,hi,text_message,s\n";
    assert_refused(
        of(added, &[]),
        &["chat-downloader", "the column stream", "plain table"],
    );
    let plain = of(added, &[("author", "author.id"), ("time_unit", "us")]);
    assert_eq!(plain.unwrap(), ["1|a|hi|false|NULL|NULL|s|NULL"]);

    let json = "{\"ts\":1,\"author\":\"a\"}\n{\"ts\":\"yesterday\",\"author\":\"b\"}";
    assert_refused(of(json, &[("growing", "true")]), &["line 2, column ts"]);
}

#[test]
fn errors_name_the_place_and_the_cause() {
    let sandbox = Sandbox::new();
    let of = |content: &str, given: GivenOptions| {
        read(&sandbox, &[sandbox.write("a.txt", content)], given)
    };
    assert_refused(
        of("ts,who,text\n", &[]),
        &["a.txt", "no column is named author", "'who'"],
    );
    assert_refused(
        of("ts,who,text\n", &[("author", "wjo")]),
        &["did you mean who?"],
    );
    let bad = "ts,author,text,paid\n1,a,x,maybe\n2,,x,no\n3,b,x,no\n";
    assert_refused(of(bad, &[]), &["line 2, column paid: 'maybe'"]);
    assert_eq!(of(bad, &[("on_error", "skip")]).unwrap().len(), 1);
    assert_says(
        &sandbox.notices(),
        &["skipped 2 bad rows", "line 3, column author"],
    );
    assert_refused(
        of("ts,author,text\n1600000000000,a,x\n", &[]),
        &["time_unit"],
    );

    let timeless = line(add(
        "TextMessage",
        &json!({"authorExternalChannelId": "UCa"}),
    ));
    assert_refused(of(&(yt_dlp() + &timeless), &[]), &["line 15", "no time"]);
    let cut = &timeless[..40];
    assert_refused(
        of(&format!("{cut}\n{}", yt_dlp()), &[]),
        &["line 1", "JSON"],
    );
    assert_eq!(of(&(yt_dlp() + cut), &[]).unwrap(), MESSAGES);
    assert_says(&sandbox.notices(), &["left out the last line"]);
}
