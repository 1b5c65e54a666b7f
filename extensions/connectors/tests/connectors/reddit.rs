//! `reddit()`, held to a naive join.

use std::collections::HashMap;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::{Value, json};
use tidegraph_connectors::Reddit;
use tidegraph_io::Result;

use crate::sandbox::{
    GivenOptions, Sandbox, assert_refused, assert_says, lines, options, zstd_long,
};

pub fn read(
    sandbox: &Sandbox,
    posts: &str,
    comments: &str,
    given: GivenOptions,
) -> Result<RecordBatch> {
    let given = [&[("submissions", posts), ("comments", comments)], given].concat();
    let reddit = Reddit::open(options(&given), &sandbox.monitor)?;
    let edges = |reddit: &Reddit| -> Result<_> {
        let batches: Vec<_> = reddit
            .batches((0..11).collect(), &sandbox.monitor)
            .collect::<Result<_>>()?;
        Ok(concat_batches(&reddit.schema(), &batches)?)
    };
    let earlier = sandbox.notices();
    let (spilled, notices) = (
        edges(&reddit.clone().with_max_held_bytes(0))?,
        sandbox.notices(),
    );
    let held = edges(&reddit)?;
    assert_eq!((&held, &notices), (&spilled, &sandbox.notices()));
    sandbox.monitor.notice(earlier + &notices);
    Ok(held)
}

const POSTS: &str = r#"{"id":"p","author":"ann","created_utc":10,"title":"Buy $gme!","selftext":"now","score":5,"subreddit":"wsb","media":{"id":1}}
{"id":"q","author":"[deleted]","created_utc":"11","title":"GMEX and my_gme","selftext":"GameStop \ud83d"}
{"id":"r","author":"cy","created_utc":12.5,"title":"GMEX and my_gme","selftext":""}
"#;
const COMMENTS: &str = "id,author,created_utc,parent_id,link_id,body
b,ann,9,t1_p,t3_p,early
p,bob,10,t3_p,t3_p,\"yes,\nno\"
p,bob,10,t3_p,t3_p,again
c,bob,13,t3_q,t3_q,
d,dan,14,t1_c,t3_q,
e,[removed],15,t3_r,t3_r,
f,,16,t3_r,t3_r,
g,dan,17,t1_gone,t3_r,
h,cy,18,r,r,
";

fn small(sandbox: &Sandbox, given: GivenOptions) -> Vec<String> {
    let (posts, comments) = (
        sandbox.write("RS.zst", zstd_long(POSTS)),
        sandbox.write("c.csv", COMMENTS),
    );
    lines(&read(sandbox, &posts, &comments, given).unwrap())
}

#[test]
fn a_small_forum() {
    let sandbox = Sandbox::new();
    let expected = [
        "ann|bob|9|comment|b|NULL|NULL|early|p|p|2",
        "ann|ann|10|post|p|wsb|5|Buy $gme!\n\nnow|NULL|p|0",
        "bob|ann|10|comment|p|NULL|NULL|yes,\nno|p|p|1",
        "cy|cy|12.500|post|r|NULL|NULL|GMEX and my_gme|NULL|r|0",
        "dan|bob|14|comment|d|NULL|NULL|NULL|c|q|2",
        "cy|cy|18|comment|h|NULL|NULL|NULL|r|r|1",
    ];
    assert_eq!(small(&sandbox, &[]), expected);
    let counts = [
        "dropped 6 rows",
        "3 whose author",
        "1 whose parent's author",
        "1 whose parent is not",
        "1 whose id",
    ];
    assert_says(&sandbox.notices(), &counts);
}

#[test]
fn mentions_keep_whole_threads() {
    let sandbox = Sandbox::new();
    let ids = |words| {
        let rows = small(&sandbox, &[("mentions", words)]);
        String::from_iter(rows.iter().map(|row| row.split('|').nth(4).unwrap()))
    };
    assert_eq!(ids("GME"), "bpp");
    assert_says(
        &sandbox.notices(),
        &["kept 1 thread,", "8 rows of other threads"],
    );
    assert_eq!(ids("gme, GAMESTOP"), "bppd");
    assert_eq!(ids("game"), "");
}

#[test]
fn agrees_with_a_naive_join() {
    let (sandbox, random) = (Sandbox::new(), &mut Xoshiro256PlusPlus::seed_from_u64(8));
    let id = |number: u32| match number % 50 {
        0 => format!("Long-Id-{number:012}"),
        _ => format!("{number:x}"),
    };
    let mut row = |number, is_post: bool| {
        let author = [
            "[deleted]".into(),
            format!("u{}", random.random_range(0..900)),
        ];
        let parent = ["t3_", "t1_"].choose(random).unwrap().to_string()
            + &id(random.random_range(0..22_000));
        json!({
            "id": id(number),
            "author": author[usize::from(random.random_bool(0.9))],
            "created_utc": random.random_range(0..5000),
            if is_post { "title" } else { "parent_id" }: parent,
        })
    };
    let mut posts = Vec::from_iter((0..15_000).map(|number| row(number, true)));
    let mut comments = Vec::from_iter((0..20_000).map(|number| row(number, false)));
    let run = |posts: &[Value], comments: &[Value]| {
        let text = |rows: &[Value]| String::from_iter(rows.iter().map(|row| format!("{row}\n")));
        sandbox.write("RC_1", text(&comments[..9000]));
        sandbox.write("RC_2", text(&comments[9000..]));
        let edges = read(
            &sandbox,
            &sandbox.write("RS", text(posts)),
            &sandbox.path("RC_*"),
            &[],
        );
        lines(&edges.unwrap().project(&[0, 1, 2]).unwrap())
    };
    for rows in [&mut posts, &mut comments] {
        rows.sort_by_key(|row| row["created_utc"].as_i64());
    }
    let mut expected = naive(&posts, &comments);
    assert!(run(&posts, &comments) == expected);
    comments.shuffle(random);
    let mut found = run(&posts, &comments);
    found.sort();
    expected.sort();
    assert!(found == expected);
}

/// The edges by time, with posts first among ties.
fn naive(posts: &[Value], comments: &[Value]) -> Vec<String> {
    let text = |row: &Value, key: &str| row[key].as_str().unwrap().to_owned();
    let named = posts
        .iter()
        .map(|row| ("t3_", row))
        .chain(comments.iter().map(|row| ("t1_", row)));
    let named = named.filter(|(_, row)| row["author"] != "[deleted]");
    let mut rows =
        Vec::from_iter(named.map(|(prefix, row)| (prefix.to_owned() + &text(row, "id"), row)));
    let authors: HashMap<_, _> = rows
        .iter()
        .map(|(name, row)| (name.clone(), text(row, "author")))
        .collect();
    rows.sort_by_key(|(_, row)| row["created_utc"].as_i64());
    let edge = |(name, row): &(String, &Value)| {
        let receiver = authors.get(row["parent_id"].as_str().unwrap_or(name))?;
        Some(format!(
            "{}|{receiver}|{}",
            authors[name], row["created_utc"]
        ))
    };
    rows.iter().filter_map(edge).collect()
}

#[test]
fn refusals() {
    let sandbox = Sandbox::new();
    let (posts, comments) = (
        sandbox.write("p.jsonl", POSTS),
        sandbox.write("c.csv", COMMENTS),
    );
    assert_refused(
        read(&sandbox, &comments, &posts, &[]),
        &["c.csv", "these are comments"],
    );
    assert_refused(
        read(&sandbox, &posts, &posts, &[]),
        &["p.jsonl", "no column parent_id"],
    );
    assert_refused(
        read(&sandbox, &posts, &comments, &[("mentions", " ")]),
        &["option mentions"],
    );
    assert_refused(
        Reddit::open(options(&[]), &sandbox.monitor),
        &["submissions"],
    );
    let damaged = sandbox.write("d.csv", format!("{COMMENTS}i,ann,soon,t3_p,t3_p,\n"));
    assert_refused(
        read(&sandbox, &posts, &damaged, &[]),
        &["d.csv, line 12, column created_utc: 'soon'"],
    );
    assert_eq!(
        read(&sandbox, &posts, &damaged, &[("on_error", "skip")])
            .unwrap()
            .num_rows(),
        6
    );
    assert_eq!(sandbox.notices().matches("skipped 1 bad row").count(), 1);
}

/// The source, the destination and the depth of each comment under ann's post `p1`.
fn replies(sandbox: &Sandbox, comments: impl AsRef<[u8]>, given: GivenOptions) -> Vec<String> {
    let post = r#"{"id":"p1","author":"ann","created_utc":0,"title":"up"}"#;
    let (posts, comments) = (sandbox.write("RS", post), sandbox.write("RC", comments));
    let edges = read(sandbox, &posts, &comments, given).unwrap();
    lines(&edges.project(&[0, 1, 10]).unwrap()).split_off(1)
}

#[test]
fn parents_that_are_null_or_in_base_10() {
    let (sandbox, expected) = (Sandbox::new(), ["bob|ann|1", "cy|bob|2", "dan|ann|1"]);
    let json = r#"{"id":"c1a","author":"bob","created_utc":1,"parent_id":null,"link_id":"t3_p1"}
{"id":"c1b","author":"cy","created_utc":2,"parent_id":15598,"link_id":"t3_p1"}
{"id":"c1c","author":"dan","created_utc":3,"parent_id":901,"link_id":"t3_p1"}
"#;
    let csv = "id,author,created_utc,parent_id,link_id
c1a,bob,1,,t3_p1
c1b,cy,2,15598.0,t3_p1
c1c,dan,3,901.0,t3_p1
";
    let with_stray_bytes = json
        .replacen('\n', "\n\0\0\0", 1)
        .replace("}\n{", "}\0\u{feff}{");
    for comments in [json, csv, &with_stray_bytes] {
        assert_eq!(replies(&sandbox, comments, &[]), expected, "{comments}");
    }
    let latin = b"id;author;created_utc;parent_id\nc;Zo\xeb;1612085400000;t3_p1\n";
    let given = [("encoding", "latin1"), ("time_unit", "ms")];
    assert_eq!(replies(&sandbox, latin, &given), ["Zoë|ann|1"]);
}

#[test]
fn the_text_of_any_row_is_what_a_json_parser_finds() {
    let (sandbox, random) = (Sandbox::new(), &mut Xoshiro256PlusPlus::seed_from_u64(9));
    let pieces = [
        "\\",
        "\"",
        "\\\\\"",
        "{",
        "}",
        "[",
        "]",
        ":",
        ",",
        "é🚀",
        "\n",
        "\"author\":\"x\",",
        "word ",
    ];
    let (mut dump, mut expected) = (String::new(), Vec::new());
    for number in 0..3000 {
        let mut text = || {
            let length = random.random_range(0..40);
            String::from_iter((0..length).map(|_| *pieces.choose(random).unwrap()))
        };
        let body = text();
        let mut entries = [
            ("id", json!(format!("c{number}"))),
            ("author", json!("bob")),
            ("created_utc", json!(number)),
            ("parent_id", json!("t3_p")),
            ("body", json!(body)),
            ("score", json!(-number)),
            (
                "media",
                json!({"author": text(), "all": [{"body": text()}, []]}),
            ),
            ("link \"author", json!(text())),
            ("parent_body", json!(text())),
        ];
        entries.shuffle(random);
        let (colon, comma) = [(":", ","), (": ", ", "), (" : ", " , ")][number as usize % 3];
        let entries = entries.map(|(key, value)| format!("{}{colon}{value}", json!(key)));
        dump += &format!("{{{}}}\n", entries.join(comma));
        expected.push(format!("bob|{}|{body}", -number));
    }
    let (posts, comments) = (sandbox.write("RS", POSTS), sandbox.write("RC", dump));
    let edges = read(&sandbox, &posts, &comments, &[]).unwrap();
    let mut found = lines(&edges.project(&[0, 6, 7]).unwrap());
    found.retain(|row| row.starts_with("bob|"));
    assert!(found == expected);
}
