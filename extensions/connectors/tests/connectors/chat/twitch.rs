//! Twitch's recordings, as chat-downloader and TwitchDownloader save them.

use serde_json::{Value, json};

use super::logs::{messages, read};
use crate::sandbox::{Sandbox, assert_says, gzip};

fn item(second: u32, author: Value, text: &str) -> Value {
    json!({
        "author": author, "message": text, "message_id": second.to_string(),
        "message_type": "text_message", "time_in_seconds": second, "timestamp": second * 1_000_000,
    })
}

#[test]
fn a_recording_has_its_bits_only_as_words() {
    let (sandbox, ann) = (Sandbox::new(), || json!({"id": "11"}));
    let mut live = item(6, ann(), "cheer100 is how you pay");
    live.as_object_mut().unwrap().remove("time_in_seconds");
    let log = json!([
        item(1, ann(), "Cheer500 nice run"),
        item(2, json!({"colour": null}), "from a closed account"),
        item(3, ann(), "Kappa5 top10 bobrossCheer20"),
        item(4, ann(), "cheer0 @cheer5 cheer 100"),
        item(5, json!({"id": "UCbob"}), "Cheer500 on YouTube"),
        live,
    ]);
    let expected = [
        "1|11|nice run|true|500.0|bits|NULL|NULL",
        "3|11|top10|true|25.0|bits|NULL|NULL",
        "4|11|cheer0 @cheer5 cheer 100|false|NULL|NULL|NULL|NULL",
        "5|UCbob|Cheer500 on YouTube|false|NULL|NULL|NULL|NULL",
        "6|11|cheer100 is how you pay|false|NULL|NULL|NULL|NULL",
    ];
    assert_eq!(messages(&sandbox, "a.json", log.to_string()), expected);
    assert_says(&sandbox.notices(), &["dropped 1 row: 1 with no author"]);
    let csv = "author.id,message,message_type,time_in_seconds,timestamp
11.0,Cheer500 nice run,text_message,1,1000000
,from a closed account,text_message,2,2000000
";
    assert_eq!(messages(&sandbox, "a.csv", csv), expected[..1]);
}

#[test]
fn twitch_downloader() {
    let comment = |second: u32, message: Value| {
        json!({
            "_id": format!("m{second}"), "created_at": format!("1970-01-01T00:00:0{second}.5Z"),
            "channel_id": "9", "content_id": "77", "content_offset_seconds": second,
            "commenter": {"_id": "11", "name": "ann"}, "message": message,
        })
    };
    let badges = json!([{"_id": "subscriber", "version": "3"}, {"_id": "vip", "version": "1"}]);
    let mut closed = comment(4, json!({"body": "gone"}));
    closed["commenter"] = Value::Null;
    let file = json!({
        "FileInfo": {"Version": {"Major": 1}},
        "video": {"title": "\"comments\": [", "chapters": [{"comments": []}]},
        "comments": [
            comment(1, json!({"body": "hi ]}", "bits_spent": 0, "user_badges": badges})),
            comment(2, json!({"body": "Cheer100 go Cheer100", "bits_spent": 100})),
            comment(2, json!({"body": "Cheer100 go Cheer100", "bits_spent": 100})),
            comment(3, json!({"body": "ann gifted a sub", "user_notice_params": {"msg_id": "subgift"}})),
            closed,
        ],
        "embeddedData": {"firstParty": [{"id": "1"}]},
    });
    let expected = [
        "1.500|11|hi ]}|false|NULL|NULL|77|9|subscriber,vip|ann",
        "2.500|11|go|true|200.0|bits|77|9||ann",
    ];
    let sandbox = Sandbox::new();
    let pretty = serde_json::to_vec_pretty(&file).unwrap();
    for (name, content) in [("a.json", pretty), ("a.json.gz", gzip(file.to_string()))] {
        let found = read(
            &sandbox,
            &[sandbox.write(name, content)],
            &[("keep", "badges, name")],
        );
        assert_eq!(found.unwrap(), expected);
        let counts = [
            "dropped 3 rows",
            "1 with no message",
            "1 whose",
            "1 with no author",
        ];
        assert_says(&sandbox.notices(), &counts);
    }
}

#[test]
fn the_text_of_a_payment_outranks_the_tools_number() {
    let sandbox = Sandbox::new();
    let paid = |money: Value| {
        let mut item = item(1, json!({"id": "UCa"}), "");
        (item["message_type"], item["money"]) = (json!("paid_message"), money);
        messages(&sandbox, "a.json", item.to_string())
    };
    let german = paid(json!({"text": "1.000 ¥", "amount": 1.0, "currency": "¥"}));
    assert_eq!(german, ["1|UCa||true|1000.0|JPY|NULL|NULL"]);
    assert_eq!(
        paid(json!({"text": "a lot"})),
        ["1|UCa||true|NULL|NULL|NULL|NULL"]
    );
    assert_says(&sandbox.notices(), &["amount of 1 payment"]);
}
