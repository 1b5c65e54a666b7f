//! Logs that are read while their last row is half written, or that lack their last line break.

use arrow::compute::concat_batches;
use tidegraph_connectors::Chat;
use tidegraph_io::Input;

use super::{continuation, create, extend, graph, logs, sorted_rows, table};
use crate::sandbox::{Sandbox, assert_refused, assert_says, edges, lines, options};

/// Makes the graph of `log` from a first read that ends at each byte from `least` on and a read of
/// the whole, and again from reads that each have one byte more. No later read of a part spoils it.
fn check_every_cut(name: &str, log: &[u8], least: usize) {
    let sandbox = Sandbox::new();
    let up_to = |end: usize| Input::Files(sandbox.write(name, &log[..end]));
    let shown = |end: usize| String::from_utf8_lossy(&log[..end]);
    let expected = sorted_rows(&create(&sandbox, up_to(log.len()), &[]));
    assert!(
        expected.iter().any(|row| row.contains("|true|")),
        "{expected:?}"
    );

    let mut earlier = None;
    for end in least..log.len() {
        let first = graph(&sandbox, up_to(end), &[], None);
        let first = first.unwrap_or_else(|error| panic!("{error}\n{}", shown(end)));
        if earlier.replace(first.clone()).as_ref() != Some(&first) {
            let stored = sandbox.create(table(&first), &[]).unwrap();
            let stored = extend(&sandbox, stored, up_to(log.len()), &[]);
            assert_eq!(sorted_rows(&stored), expected, "{}", shown(end));
        }
    }

    let mut stored = create(&sandbox, up_to(least), &[]);
    for end in least..=log.len() {
        let found = continuation(&sandbox, &stored, up_to(end), &[]);
        let (rows, replacement) = found.unwrap_or_else(|error| panic!("{error}\n{}", shown(end)));
        if rows.num_rows() > 0 {
            stored = sandbox.amend(table(&rows), replacement).unwrap();
        }
        if end == log.trim_ascii_end().len() {
            assert_eq!(sorted_rows(&stored), expected, "{}", shown(end));
        }
    }
    assert_eq!(sorted_rows(&stored), expected, "{}", shown(log.len()));

    // The log is written anew, and has got past its first message.
    let has_messages = |end: &usize| {
        graph(&sandbox, up_to(*end), &[("growing", "true")], None)
            .unwrap()
            .num_rows()
            > 0
    };
    for end in (least..log.len()).find(has_messages).unwrap()..log.len() {
        let (rows, replacement) = continuation(&sandbox, &stored, up_to(end), &[]).unwrap();
        if rows.num_rows() > 0 {
            stored = sandbox.amend(table(&rows), replacement).unwrap();
            stored = extend(&sandbox, stored, up_to(log.len()), &[]);
            assert_eq!(sorted_rows(&stored), expected, "{}", shown(end));
        }
    }
}

/// `rows` as delimited text, with the column `last` moved to the end.
fn ending_with<const N: usize>(
    rows: &[[&str; N]],
    last: usize,
    delimiter: &str,
    end: &str,
) -> String {
    let line = |row: &[&str; N]| {
        let mut cells = row.to_vec();
        cells[last..].rotate_left(1);
        cells.join(delimiter) + end
    };
    rows.iter().map(line).collect()
}

#[test]
fn a_tools_log_may_be_cut_at_any_byte() {
    check_every_cut("a.live_chat.json.part", logs::yt_dlp().as_bytes(), 0);
    check_every_cut("a.json", logs::downloader_json().as_bytes(), 0);
    check_every_cut("a.jsonl", logs::downloader_json_lines().as_bytes(), 0);
    check_every_cut("a.csv", logs::DOWNLOADER_CSV.as_bytes(), 0);
    #[rustfmt::skip]
    let twitch = [
        ["author.id", "bits", "message", "message_type", "timestamp"],
        ["171", "150", "Cheer150 hello there", "text_message", "1672531201000000"],
        ["17", "", "hello there", "text_message", "1672531202500000"],
        ["172", "100", "hello newPrefix100 there", "text_message", "1672531202500000"],
        ["18", "25", "Kappa25", "text_message", "1672531204000000"],
    ];
    for last in 0..5 {
        check_every_cut(
            "a.csv",
            ending_with(&twitch, last, ",", "\r\n").as_bytes(),
            0,
        );
    }
}

#[test]
fn a_table_may_be_cut_at_any_byte_of_any_last_column() {
    #[rustfmt::skip]
    let full = [
        ["ts", "author", "text", "paid", "amount", "currency", "stream", "channel", "note"],
        ["2021-01-31 09:30:01.25", "ann", "hello there", "true", "100", "JPY", "v12", "c1", "x"],
        ["2021-01-31 09:30:02", "an", "hello there", "false", "", "", "v1", "c1", ""],
        ["2021-01-31 09:30:12.75", "anna", "\"hello,\n\"\"there\"\"\"", "true", "12.5", "EUR", "v12", "c1", "y"],
        ["2021-01-31 09:30:12.75", "bob", "hello there", "", "25", "USD", "v12", "c1", ""],
        ["2021-01-31 10:30:11+01:00", "bo", "hello there 草", "true", "", "", "v12", "c1", ""],
    ];
    for last in 0..9 {
        check_every_cut("a.csv", ending_with(&full, last, ",", "\n").as_bytes(), 0);
    }
    #[rustfmt::skip]
    let short = [
        ["ts", "author", "text", "amount"],
        ["1612085401", "ann", "hello there", "1.000 ¥"],
        ["1612085402.5", "bob", "\"hello\" there", ""],
        ["1612085402.5", "bob", "hello", "NT$75"],
        ["1612085403", "cy", "hello there", "2,49 €"],
    ];
    for last in 0..4 {
        check_every_cut("a.csv", ending_with(&short, last, ";", "\r").as_bytes(), 0);
        let text = ending_with(&short, last, "\t", "\r\n");
        let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
        let utf16 = Vec::from_iter(units.flat_map(u16::to_le_bytes));
        check_every_cut("a.tsv", &utf16, 0);
    }
    let json = "{\"ts\":1,\"author\":\"a\",\"text\":\"hello\"}\n\
                {\"ts\":2,\"author\":\"b\",\"text\":\"hello\",\"amount\":100}\n";
    check_every_cut("a.txt", json.as_bytes(), 0);
}

#[test]
fn an_embedding_may_be_cut() {
    let first = "ts,author,text,amount,embedding\n1,a,hello,,\"[1,2]\"\n";
    let rest = "2,b,hello,5,\"[1,2]\"\n3,c,hi,,\"[1,2]\"\n";
    check_every_cut("a.csv", [first, rest].concat().as_bytes(), first.len());
}

#[test]
fn a_query_may_have_read_the_half_written_row() {
    let sandbox = Sandbox::new();
    #[rustfmt::skip]
    let rows = [
        ["ts", "author", "text", "amount", "currency"],
        ["1612085401", "ann", "hello there", "", ""],
        ["1612085402", "bob", "hello there", "100", "JPY"],
    ];
    for last in 0..5 {
        let log = ending_with(&rows, last, ",", "\n");
        let view = |end: usize| {
            let file = Input::Files(sandbox.write("a.csv", &log[..end]));
            let chat = Chat::read(file, None, options(&[]), &sandbox.monitor).unwrap();
            let batches = Vec::from_iter(chat.batches().map(Result::unwrap));
            table(&concat_batches(&chat.schema(), &batches).unwrap())
        };
        let expected = sorted_rows(&create(&sandbox, view(log.len()), &[]));
        for end in log.len() - 12..log.len() {
            let stored = create(&sandbox, view(end), &[]);
            let stored = extend(&sandbox, stored, view(log.len()), &[]);
            assert_eq!(sorted_rows(&stored), expected, "{}", &log[..end]);
        }
    }
}

fn log(sandbox: &Sandbox, text: &str) -> Input {
    Input::Files(sandbox.write("a.csv", text))
}

#[test]
fn a_payment_that_was_lost_earlier_is_restored() {
    let sandbox = Sandbox::new();
    let with = |bits| {
        let rows = format!("1,a,hello,\n2,b,hello cheer5,{bits}\n3,c,hello,\n4,d,hello,\n");
        log(&sandbox, &format!("ts,author,text,bits\n{rows}"))
    };
    let expected = sorted_rows(&create(&sandbox, with("5"), &[]));
    let stored = create(&sandbox, with(""), &[]);
    assert_eq!(
        sorted_rows(&extend(&sandbox, stored, with("5"), &[])),
        expected
    );
}

#[test]
fn pieces_are_not_taken_for_half_written_rows() {
    let sandbox = Sandbox::new();
    for (header, first, second) in [
        ("ts,author,text", "4,b,hello\n5,a,hi\n", "5,a,hi there\n"),
        (
            "ts,author,text",
            "5,a,hi\n5,b,hello\n",
            "5,b,hello\n5,a,hi there\n",
        ),
        ("ts,author,text", "5,a,hi\n", "5,ab,hi\n"),
        ("ts,author,text", "1,a,hi\n", "10,a,hi\n"),
        ("ts,author,text,amount", "5,a,hi,\n", "5,a,hi there,\n"),
        ("author,text,ts", "a,hi,1\n", "a,hi,20\n"),
    ] {
        let stored = create(&sandbox, log(&sandbox, &format!("{header}\n{first}")), &[]);
        let before = lines(&edges(&stored));
        let stored = extend(
            &sandbox,
            stored,
            log(&sandbox, &format!("{header}\n{second}")),
            &[],
        );
        let after = lines(&edges(&stored));
        assert!(
            after.starts_with(&before) && after.len() == before.len() + 1,
            "{after:?}"
        );
    }
}

#[test]
fn faults_that_no_cut_explains_are_errors() {
    let sandbox = Sandbox::new();
    let of = |rows: &str, given| {
        let input = log(&sandbox, &format!("ts,author,text,amount\n1,a,hi,\n{rows}"));
        graph(&sandbox, input, given, None).map(|rows| rows.num_rows())
    };
    assert_refused(of("soon,b,hi,5", &[]), &["line 3, column ts"]);
    assert_refused(of("2,b,hi,five\n", &[]), &["line 3, column amount"]);
    assert_refused(
        of("2,b,\"hi,\n3,c,hi,5\n", &[]),
        &["line 3", "never closes"],
    );
    assert_eq!(of("2,b,hi,five", &[]).unwrap(), 1);
    assert_says(&sandbox.notices(), &["left out the last line", "'five'"]);
    assert_eq!(of("2,b,hi,5", &[]).unwrap(), 2);
    assert_eq!(sandbox.notices(), "");
    assert_eq!(of("2,b,hi,5", &[("growing", "true")]).unwrap(), 1);
    assert_eq!(of("2,b,hi,5\r", &[("growing", "true")]).unwrap(), 2);
}
