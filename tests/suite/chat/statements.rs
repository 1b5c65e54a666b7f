//! The chat functions in statements, on messages that bring their embeddings.

use std::process::Command;

use libtest_mimic::Trial;

use crate::sandbox::{BINARY, Sandbox, repository};

const MESSAGES: &str =
    "CREATE TEMP TABLE m AS SELECT * FROM simulated_chat(messages => 3000, width => 16)";

#[track_caller]
fn assert_fails(sandbox: &Sandbox, sql: &str, cause: &str) {
    let outcome = sandbox.run(&["-c", sql], "");
    assert!(
        outcome.status == Some(1) && outcome.stderr.contains(cause),
        "{outcome:?}"
    );
}

fn tables_views_and_files_give_one_graph() {
    let sandbox = Sandbox::new();
    let rows = |prepare: &str, arguments: &str| {
        sandbox.csv(&format!(
            "{MESSAGES}; {prepare}; SELECT * FROM chat_graph({arguments})"
        ))
    };
    let expected = rows("COPY (SELECT * FROM m) TO 'm.parquet'", "'M'");
    assert!(expected.starts_with(
        "src,dst,ts,kind,text,embedding,paid,amount,currency,weight,stream,channel\n"
    ));
    assert!(expected.contains(",similar,") && expected.contains(",filtered,"));
    let renamed = "CREATE TEMP VIEW \"A \"\"view\"\"\" AS SELECT * EXCEPT (author, embedding), author AS who, embedding AS v FROM m ORDER BY who";
    for (prepare, arguments) in [
        ("COPY (SELECT * FROM m) TO 'm.csv.gz'", "'m.csv.gz'"),
        (
            "COPY (SELECT * FROM m) TO 'm.jsonl'",
            "path => 'm.jsonl', window => '30 seconds'",
        ),
        (
            "CREATE TEMP VIEW v AS SELECT * FROM chat('m.parquet')",
            "'v', similarity => cos(radians(15))",
        ),
        (renamed, "'A \"view\"', author => 'who', embedding => 'v'"),
        (
            "CREATE TEMP VIEW a AS SELECT * FROM m WHERE NOT paid; CREATE TEMP VIEW b AS SELECT * EXCEPT (paid) FROM m WHERE paid",
            "'a', superchats => 'b'",
        ),
    ] {
        assert!(rows(prepare, arguments) == expected, "{arguments}");
    }
}

fn each_process_continues_the_graph() {
    let sandbox = Sandbox::new();
    let up_to =
        |count| format!("{MESSAGES}; CREATE TEMP VIEW log AS SELECT * FROM m LIMIT {count}");
    sandbox.csv(&format!(
        "{}; CREATE GRAPH g AS SELECT * FROM chat_graph('log')",
        up_to(0)
    ));
    for count in [1, 1000, 1001, 1001, 3000] {
        let insert = "INSERT INTO g SELECT * FROM chat_graph('log', continue => 'g') WHERE true";
        sandbox.csv(&format!("{}; {insert}", up_to(count)));
    }
    let at_once = sandbox.csv(&format!("{MESSAGES}; SELECT * FROM chat_graph('m')"));
    assert!(sandbox.csv("SELECT * FROM g") == at_once);
}

fn an_insert_replaces_what_an_earlier_read_got_wrong() {
    let sandbox = Sandbox::new();
    let start = "ts;author;text;embedding;amount\n1;a;hello;[1,0];\n2;b;hello;[1,0];";
    let insert = "INSERT INTO g SELECT * FROM chat_graph('log.csv', continue => 'G')";
    let rows = "SELECT src, dst, amount FROM g ORDER BY ts, src";
    sandbox.write("log.csv", start);
    sandbox.csv("CREATE GRAPH g AS SELECT * FROM chat_graph('log.csv')");
    sandbox.write("log.csv", format!("{start}100\n3;c;goodbye;[0,1];5"));
    let preview = sandbox.csv("SELECT src FROM chat_graph('log.csv', continue => 'g')");
    assert_eq!(preview, "src\nb\n");
    let expected = "src,dst,amount\na,a,\na,b,\nb,b,100.0\nc,c,5.0\n";
    for before in ["", "DELETE FROM g WHERE src = 'b';"] {
        sandbox.csv(&format!("{before} {insert}"));
        assert_eq!(sandbox.csv(rows), expected);
    }
}

fn mistakes_are_named() {
    let sandbox = Sandbox::new();
    for (sql, cause) in [
        ("FROM chat('absent')", "no table, view or file named absent"),
        ("FROM chat('absent.json')", "absent.json"),
        ("FROM chat_graph('m', continue => 'g')", "no graph named g"),
        (
            "FROM chat_graph('m', windwo => '1 second')",
            "did you mean window?",
        ),
        ("FROM chat('m', max_edges => 1)", "unknown option max_edges"),
        (
            "FROM simulated_chat(signal => 'compny')",
            "did you mean company?",
        ),
        (
            "FROM simulated_chat(messages => 1000000000)",
            "must be from 1 to",
        ),
    ] {
        assert_fails(&sandbox, &format!("{MESSAGES}; SELECT * {sql}"), cause);
    }
    let circle = "CREATE TEMP VIEW v AS SELECT * FROM m; CREATE OR REPLACE TEMP VIEW v AS SELECT * FROM chat('v')";
    assert_fails(
        &sandbox,
        &format!("{MESSAGES}; {circle}; SELECT * FROM v"),
        "refers to itself",
    );
}

fn a_scatter_chart_draws_every_point_and_the_rare_ones_last() {
    let sandbox = Sandbox::new();
    sandbox.csv(
        "COPY (SELECT value % 5 AS x, value AS y, value < 3 AS paid FROM range(40))
         TO 'figure.svg' WITH (chart = 'scatter', series = 'paid')",
    );
    let figure = std::fs::read_to_string(sandbox.path("figure.svg")).unwrap();
    let dots = Vec::from_iter(figure.lines().filter(|line| line.starts_with("<circle")));
    let is_first_series = Vec::from_iter(dots.iter().map(|dot| dot.contains("#0072B2")));
    assert_eq!(is_first_series, [vec![false; 37], vec![true; 3]].concat());
    assert!(!figure.contains("mean"));
}

fn the_demo_lists_likely_donors() {
    let sandbox = Sandbox::new();
    sandbox.csv("COPY (SELECT * EXCEPT (author), author AS who FROM simulated_chat(messages => 12000, signal => 'company')) TO 'it''s.parquet'");
    let mut demo = Command::new(repository().join("examples/demo-chat.sh"));
    demo.env("TIDEGRAPH_BINARY", BINARY)
        .env("DATA", sandbox.path("it's.parquet"));
    let output = demo.env("WITH", "author => 'who'").output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let printed = String::from_utf8(output.stdout).unwrap();
    let listed = printed
        .lines()
        .filter(|line| line.contains("viewer") && line.contains("stream0"));
    assert_eq!(listed.count(), 10, "{printed}");
}

fn a_column_with_no_name_has_no_role() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "log.jsonl",
        r#"{"":1,"ts":1612137600,"author":"a","text":"hello"}"#.to_owned() + "\n",
    );
    let printed = sandbox.csv("SELECT paid, amount, currency FROM chat('log.jsonl')");
    assert_eq!(printed, "paid,amount,currency\nfalse,,\n");
}

fn a_time_zone_is_refused_for_a_tools_log() {
    let sandbox = Sandbox::new();
    let line = r#"{"message_type":"text_message","message":"hi","timestamp":1612137600000000,"author":{"id":"a","name":"A"}}"#;
    sandbox.write("log.jsonl", line.to_owned() + "\n");
    assert_eq!(
        sandbox.number("SELECT count(*) FROM chat('log.jsonl')"),
        1.0
    );
    let zoned = "SELECT * FROM chat('log.jsonl', time_zone => 'Asia/Tokyo')";
    assert_fails(&sandbox, zoned, "chat-downloader");
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        tables_views_and_files_give_one_graph,
        each_process_continues_the_graph,
        an_insert_replaces_what_an_earlier_read_got_wrong,
        mistakes_are_named,
        a_column_with_no_name_has_no_role,
        a_time_zone_is_refused_for_a_tools_log,
        a_scatter_chart_draws_every_point_and_the_rare_ones_last,
        the_demo_lists_likely_donors,
    ]
}
