//! The option `keep`, which carries other columns to the messages and their graph.

use serde_json::json;
use tidegraph_io::Input;

use super::logs::read;
use super::{create, extend, sorted_rows};
use crate::sandbox::{Sandbox, assert_refused, edges, lines, types};

const LOG: &str = "ts,author,text,Is Member,months
1,a,hello there,true,12
2,b,hello there,false,
3,c,ok,true,345
";
const KEEP: [(&str, &str); 1] = [("keep", "is_member, months")];

#[test]
fn loops_have_the_kept_columns_with_their_types() {
    let sandbox = Sandbox::new();
    let graph = create(&sandbox, Input::Files(sandbox.write("a.csv", LOG)), &KEEP);
    assert!(types(&graph).ends_with("is_member BOOLEAN, months BIGINT"));
    let expected = [
        "a|message|true|12",
        "b|message|false|NULL",
        "a|similar|NULL|NULL",
        "c|filtered|true|345",
    ];
    assert_eq!(
        lines(&edges(&graph).project(&[0, 3, 12, 13]).unwrap()),
        expected
    );
}

#[test]
fn a_growing_log_gives_the_graph_of_one_read() {
    let sandbox = Sandbox::new();
    let start = |length: usize| Input::Files(sandbox.write("a.csv", &LOG[..length]));
    let expected = sorted_rows(&create(&sandbox, start(LOG.len()), &KEEP));
    let first_row = LOG.find("\n2,").unwrap();
    let mut graph = create(&sandbox, start(first_row), &KEEP);
    for length in first_row..=LOG.len() {
        graph = extend(&sandbox, graph, start(length), &KEEP);
    }
    assert_eq!(sorted_rows(&graph), expected);
}

#[test]
fn the_keys_of_a_tools_log() {
    let sandbox = Sandbox::new();
    let badge = json!({"liveChatAuthorBadgeRenderer": {"tooltip": "Member (6 months)"}});
    let renderer = json!({
        "timestampUsec": "1000000", "authorExternalChannelId": "UCa",
        "authorName": {"simpleText": "Ann"}, "authorBadges": [badge],
    });
    let action = json!({"addChatItemAction": {"item": {"liveChatTextMessageRenderer": renderer}}});
    let item = json!({
        "timestamp": 1_000_000, "message_type": "text_message",
        "author": {"id": "UCa", "name": "Ann", "badges": [{"title": "Member (6 months)"}]},
    });
    let csv = "author.badges.0.title,author.id,author.name,message_type,timestamp
Member (6 months),UCa,Ann,text_message,1000000
";
    for (log, keep) in [
        (
            json!({"replayChatItemAction": {"actions": [action]}}).to_string(),
            "badges, author_name",
        ),
        (item.to_string(), "badges, author.name"),
        (csv.to_owned(), "badges, name"),
    ] {
        let found = read(&sandbox, &[sandbox.write("a.txt", log)], &[("keep", keep)]);
        assert_eq!(
            found.unwrap(),
            ["1|UCa||false|NULL|NULL|NULL|NULL|Member (6 months)|Ann"]
        );
    }
}

#[test]
fn refusals() {
    let sandbox = Sandbox::new();
    let paths = [
        sandbox.write("a.csv", LOG),
        sandbox.write("paid.csv", "ts,author,amount\n2,a,5\n"),
    ];
    let keeping = |paths, names| read(&sandbox, paths, &[("keep", names)]);
    assert_refused(keeping(&paths[..1], "month"), &["option keep", "month"]);
    assert_refused(keeping(&paths[..1], "kind"), &["has a column kind"]);
    assert_refused(keeping(&paths, "months"), &["give their payments away"]);
}
