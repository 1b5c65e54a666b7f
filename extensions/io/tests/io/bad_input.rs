//! Input that is refused, or skipped, and what is said about it.

use tidegraph_io::{Input, MAX_COLUMNS, MAX_ID_BYTES, MAX_ROW_BYTES};

use crate::sandbox::{Sandbox, assert_refused, assert_says, gzip, zstd_long};

#[test]
fn errors_name_the_place_and_the_cause() {
    let cases: [(&[u8], &[_]); 8] = [
        (
            b"c,d,soon\n",
            &["a.csv, line 5, column ts: 'soon' is not a time"],
        ),
        (b"c,,2\n", &["line 5, column dst: the value is missing"]),
        (b"c,d\n", &["line 5: 'c,d' has 2 cells", "3 columns"]),
        (b"c,d,2,3\n", &["line 5", "4 cells"]),
        (b"\"c,d,2\ne,f,3\n", &["line 5", "quote"]),
        (b"caf\xe9,d,2\n", &["line 5", "UTF-8"]),
        (b"c,d,\x1b[31m\n", &["'\\u{1b}[31m'"]),
        (b"c,d,later\nc,d\n", &["line 5", "'later'"]),
    ];
    let sandbox = Sandbox::new();
    for (rows, parts) in cases {
        let content = [b"src,dst,ts\r\n\"a\r\nb\",b,1\r\n\r\n", rows].concat();
        assert_refused(sandbox.import("a.csv", content, &[]), parts);
    }
    let cases = [
        (
            "{\"src\":1,\"dst\":2}",
            "line 2, column ts: the value is missing",
        ),
        ("{\"src\":1,\"dst\":2,\"ts\":3", "line 2"),
        ("{\"src\":1,\"SRC\":2}", "has the key src twice"),
        ("{\"src\":\"\\ud83d\",\"dst\":2,\"ts\":3}", "line 2"),
        ("[1,2,3]", "is not a JSON object"),
    ];
    for (line, part) in cases {
        let content = format!("{{\"src\":1,\"dst\":2,\"ts\":3}}\n{line}\n");
        assert_refused(sandbox.import("a.jsonl", content, &[]), &["a.jsonl", part]);
    }
}

#[test]
fn skipping_reports_the_first_rows() {
    let (sandbox, skip) = (Sandbox::new(), [("on_error", "skip")]);
    let content = format!(
        "src,dst,ts\na,b,1\n\"x,b,2\nb,c,3\n{}\"c\",d,4\n",
        ",,x\n".repeat(9)
    );
    assert_eq!(
        sandbox.rows("a.csv", content, &skip),
        ["a|b|1", "b|c|3", "c|d|4"]
    );
    let notice = sandbox.notices();
    assert_says(&notice, &["skipped 10 bad rows", "line 3", "line 8"]);
    assert!(!notice.contains("line 9"));
    let all_bad = sandbox.import("a.csv", "a,b,1612085400000\n", &skip);
    assert_refused(all_bad, &["every row is bad", "time_unit"]);
}

#[test]
fn missing_and_foreign_files() {
    let sandbox = Sandbox::new();
    let open = |name| sandbox.create(Input::Files(sandbox.path(name)), &[]);
    assert_refused(open("absent.csv"), &["absent.csv", "No such file"]);
    assert_refused(open("*.csv"), &["no file matches"]);
    assert_refused(open("db"), &["is a folder", "not Parquet"]);
    assert_refused(sandbox.import("a.csv", " \n", &[]), &["a.csv", "empty"]);
    assert_refused(
        sandbox.import("a.xlsx", "PK\x03\x04", &[]),
        &["a.xlsx", "Zip"],
    );
    assert_refused(
        sandbox.import("a.parquet", "a,b,1\n", &[]),
        &["not Parquet"],
    );
    assert_refused(
        sandbox.import("a.json", "[{\"src\":1}]", &[]),
        &["no column is named dst"],
    );
    assert!(
        sandbox
            .import("a.csv", "src,dst,ts\n", &[])
            .unwrap()
            .is_empty()
    );
}

#[test]
fn damaged_archives() {
    let content = String::from_iter((0..100_000).map(|ts| format!("a,b,{ts}\n")));
    let sandbox = Sandbox::new();
    for packed in [gzip(&content), zstd_long(&content)] {
        let cut = &packed[..packed.len() - 10];
        assert_refused(
            sandbox.import("cut.csv", cut, &[("on_error", "skip")]),
            &["cut.csv"],
        );
    }
}

#[test]
fn bad_options() {
    let cases = [
        ("on_eror", "skip", "did you mean on_error?"),
        ("on_error", "ignore", "choose from stop, skip"),
        ("delimiter", "and", "punctuation"),
        ("time_unit", "months", "option time_unit"),
        ("format", "xml", "option format"),
        ("resolution", "1 month", "option resolution"),
    ];
    let sandbox = Sandbox::new();
    for (name, value, part) in cases {
        assert_refused(
            sandbox.import("a.csv", "a,b,1\n", &[(name, value)]),
            &[part],
        );
    }
}

#[test]
fn limits() {
    let sandbox = Sandbox::new();
    let with_id = |bytes| sandbox.import("a.csv", format!("{},b,1\n", "x".repeat(bytes)), &[]);
    assert!(with_id(MAX_ID_BYTES).is_ok());
    assert_refused(with_id(MAX_ID_BYTES + 1), &["line 1", "an id may have"]);
    let names = String::from_iter((0..MAX_COLUMNS).map(|number| format!(",c{number}")));
    assert_refused(
        sandbox.import("a.csv", format!("src,dst,ts{names}\n"), &[]),
        &["columns"],
    );
    let endless = "a,b,1\n".repeat(5000) + "\"" + &"a,b,1\n".repeat(MAX_ROW_BYTES / 5);
    assert_refused(
        sandbox.import("a.csv", endless, &[]),
        &["line 5001", "never closes"],
    );
}

#[test]
fn cancelling_stores_nothing() {
    let sandbox = Sandbox::new();
    sandbox.monitor.cancel();
    assert_refused(sandbox.import("a.csv", "a,b,1\n", &[]), &["cancelled"]);
}
