//! The types that columns of text are given.

use tidegraph_io::Input;

use crate::sandbox::{Sandbox, assert_refused, assert_says, rows, types};

/// A file whose column `p` has these cells.
fn file(delimiter: char, cells: &[&str]) -> String {
    let rows = cells
        .iter()
        .map(|cell| format!("a{delimiter}b{delimiter}1{delimiter}{cell}\n"));
    format!("src{delimiter}dst{delimiter}ts{delimiter} P\n") + &String::from_iter(rows)
}

#[track_caller]
fn assert_read(sandbox: &Sandbox, content: String, kind: &str, values: &str) {
    let graph = sandbox.import("a.txt", &content, &[]).unwrap();
    let found = Vec::from_iter(rows(&graph).iter().map(|row| row.replace("a|b|1|", "")));
    assert_eq!(
        (types(&graph), found.join(" ")),
        (format!("p {kind}"), values.into()),
        "{content}"
    );
}

#[test]
fn the_narrowest_type_without_loss() {
    let cases: [(&[_], _, _); 18] = [
        (&["1", "-2", "+3", "", "NA"], "BIGINT", "1 -2 3 NULL NULL"),
        (
            &["1", "2.5", "1e3", "NaN", "-inf"],
            "DOUBLE",
            "1.0 2.5 1000.0 NaN -inf",
        ),
        (&["1", "007", "NA"], "TEXT", "1 007 NA"),
        (&["9007199254740993", "1"], "BIGINT", "9007199254740993 1"),
        (&["9007199254740993", "1.5"], "TEXT", "9007199254740993 1.5"),
        (&["99999999999999999999"], "TEXT", "99999999999999999999"),
        (&["1e999"], "TEXT", "1e999"),
        (&["+4915112345678"], "TEXT", "+4915112345678"),
        (&["10.100.200.100"], "TEXT", "10.100.200.100"),
        (&["Nan", "Inf"], "TEXT", "Nan Inf"),
        (&["TRUE", "false", ""], "BOOLEAN", "true false NULL"),
        (&["true", "1"], "TEXT", "true 1"),
        (
            &["1970-01-02", "9999-01-01T00:00:00Z"],
            "TIMESTAMP",
            "86400 253370764800",
        ),
        (
            &["[1, 2.5]", "", "[3 4]"],
            "FLOAT[2]",
            "[1.0, 2.5] NULL [3.0, 4.0]",
        ),
        (&["[1]", "[1,2]"], "TEXT", "[1] [1,2]"),
        (&["[1234567890123]"], "TEXT", "[1234567890123]"),
        (&["[]"], "TEXT", "[]"),
        (&[""], "TEXT", "NULL"),
    ];
    let sandbox = Sandbox::new();
    for (cells, kind, values) in cases {
        assert_read(&sandbox, file('\t', cells), kind, values);
    }
}

#[test]
fn decimal_marks() {
    let sandbox = Sandbox::new();
    assert_read(
        &sandbox,
        file(';', &["1,234", "-2,5", "1.000,25"]),
        "DOUBLE",
        "1.234 -2.5 1000.25",
    );
    assert_read(
        &sandbox,
        file(';', &["1,234", "2,000,000"]),
        "BIGINT",
        "1234 2000000",
    );
    assert_read(&sandbox, file(';', &["1.234"]), "DOUBLE", "1.234");
    let doubtful = file(';', &["7", "1,234"]);
    assert_refused(
        sandbox.import("a.csv", &doubtful, &[]),
        &["line 3", "'1,234'", "decimal"],
    );
    assert_eq!(
        sandbox.rows("a.csv", &doubtful, &[("decimal", ".")])[1],
        "a|b|1|1234"
    );
    assert_eq!(
        sandbox.rows("a.csv", &doubtful, &[("decimal", ",")])[1],
        "a|b|1|1.234"
    );

    let shown_by_another = "src;dst;ts;w;n\na;b;1;0,5;1.200\n";
    assert_eq!(
        sandbox.rows("a.csv", shown_by_another, &[]),
        ["a|b|1|0.5|1200"]
    );
    let graph = sandbox
        .append(Input::Files(sandbox.path("a.csv")), &[])
        .unwrap();
    assert_eq!(rows(&graph)[1], "a|b|1|0.5|1200");

    let between_commas = file(',', &["\"1,5\""]);
    assert_eq!(
        sandbox.rows("a.csv", &between_commas, &[("decimal", ",")]),
        ["a|b|1|1.5"]
    );
    assert_read(&sandbox, between_commas, "TEXT", "1,5");
    assert_says(&sandbox.notices(), &["column p is TEXT", "set decimal"]);
}

#[test]
fn quotes_tell_text() {
    let sandbox = Sandbox::new();
    assert_read(
        &sandbox,
        file(',', &["\"12\"", "\"\"", ""]),
        "TEXT",
        "12  NULL",
    );
    let all_quoted = "src,dst,ts,p\n\"a\",\"b\",\"1\",\"12\"\n\"a\",\"b\",\"1\",\"\"\n";
    assert_read(&sandbox, all_quoted.into(), "BIGINT", "12 NULL");
}

#[test]
fn json_types() {
    let cases: [(&[_], _, _); 6] = [
        (
            &["1", "2.5", "null", "NaN", "-Infinity"],
            "DOUBLE",
            "1.0 2.5 NULL NaN -inf",
        ),
        (&["\"1\"", "\"a \\\" NaN\\\\\""], "TEXT", "1 a \" NaN\\"),
        (&["true"], "BOOLEAN", "true"),
        (&["\"1970-01-01T00:00:05\""], "TIMESTAMP", "5"),
        (&["[0.5, 1]"], "FLOAT[2]", "[0.5, 1.0]"),
        (&["{\"k\": [\"v\"]}"], "TEXT", "{\"k\": [\"v\"]}"),
    ];
    let sandbox = Sandbox::new();
    for (cells, kind, values) in cases {
        let line = |cell| format!("{{\"src\":\"a\",\"dst\":\"b\",\"ts\":1,\"p\":{cell}}}\n");
        assert_read(&sandbox, cells.iter().map(line).collect(), kind, values);
    }
}

#[test]
fn the_last_row_decides() {
    let sandbox = Sandbox::new();
    for (last, kind) in [("8", "BIGINT"), ("0.5", "DOUBLE"), ("007", "TEXT")] {
        let content = file(',', &[vec!["7"; 100_000], vec![last]].concat());
        let graph = sandbox.import("a.csv", content, &[]).unwrap();
        assert_eq!(types(&graph), format!("p {kind}"));
        assert_eq!(rows(&graph)[100_000], format!("a|b|1|{last}"));
    }
    assert_says(
        &sandbox.notices(),
        &["column p is TEXT", "'007'", "line 100002"],
    );

    let json = "{\"src\":1,\"dst\":2,\"ts\":3}\n".repeat(50_000)
        + "{\"src\":1,\"dst\":2,\"ts\":4,\"late\":5}";
    let edges = sandbox.rows("a.jsonl", json, &[]);
    assert_eq!(edges[49_999..], ["1|2|3|NULL", "1|2|4|5"]);
}

#[test]
fn skipped_rows_decide_nothing() {
    let joined = file(',', &["1"]).repeat(2);
    let graph = Sandbox::new()
        .import("a.csv", joined, &[("on_error", "skip")])
        .unwrap();
    assert_eq!((graph.len(), types(&graph)), (2, "p BIGINT".into()));
}

#[test]
fn copying_into_a_graph() {
    let sandbox = Sandbox::new();
    sandbox
        .import("a.csv", "src,dst,ts,n,ok\n1,2,1,5,true\n", &[])
        .unwrap();
    let copy = |content| sandbox.append(Input::Files(sandbox.write("b.csv", content)), &[]);
    copy("OK,time,target,source\nno,2,3,4\n").unwrap();
    let graph = copy("src,dst,ts,n\n5,6,3,12.0\n").unwrap();
    assert_eq!(
        rows(&graph),
        ["1|2|1|5|true", "4|3|2|NULL|false", "5|6|3|12|NULL"]
    );
    assert_refused(
        copy("src,dst,ts,n\n5,6,3,1.5\n"),
        &["line 2, column n: '1.5'"],
    );
    assert_refused(
        copy("src,dst,ts,oks\n"),
        &["no column oks", "did you mean ok?"],
    );
    assert_refused(
        copy("src,dst,ts\n1,2,3\n1,007,3\n"),
        &["line 3, column dst: '007'", "BIGINT"],
    );
    let skipping = sandbox.append(Input::Files(sandbox.path("b.csv")), &[("on_error", "skip")]);
    assert_eq!(skipping.unwrap().len(), 4);
}
