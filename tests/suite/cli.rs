//! The `tidegraph` command: its formats, its exit status and what outlasts a process.

use std::io::{BufRead, BufReader, Read, Write};

use libtest_mimic::Trial;

use crate::sandbox::{FORUM, Sandbox};

fn formats_print_rows_and_nothing_else() {
    let sandbox = Sandbox::new();
    let script = "CREATE GRAPH g (src TEXT, dst TEXT, ts TIMESTAMP, w DOUBLE);
        INSERT INTO g VALUES ('a,\"b\"', '=1', 1.5, 0.123456789), ('007', 'c', 2, NULL);
        SELECT * FROM g; SELECT src FROM g WHERE false";
    let csv = "src,dst,ts,w\n\"a,\"\"b\"\"\",=1,1970-01-01T00:00:01.500,0.123456789\n007,c,1970-01-01T00:00:02,\nsrc\n";
    assert_eq!(sandbox.csv(script), csv);
    let rows = sandbox.json("SELECT src, w FROM g");
    let expected =
        serde_json::json!([{"src": "a,\"b\"", "w": 0.123456789}, {"src": "007", "w": null}]);
    assert_eq!(serde_json::Value::from(rows), expected);
    let table = sandbox.print("table", "SELECT dst, w FROM g");
    assert_eq!(
        table,
        "dst       w\n───  ──────\n=1   0.1235\nc      NULL\n\n"
    );
}

fn data_cannot_steer_the_terminal() {
    let sandbox = Sandbox::new();
    let table = sandbox.print("table", "SELECT chr(27) || '[2J' || chr(10) AS text");
    assert!(table.contains(r"\u{1b}[2J\n"), "{table}");
    sandbox.write("edges.csv", "src,dst,ts\na,b,\u{1b}[2J\n");
    let failed = sandbox.run(&["-c", "CREATE GRAPH g FROM 'edges.csv'"], "");
    assert!(
        failed.status == Some(1) && !failed.stderr.contains('\u{1b}'),
        "{failed:?}"
    );
    let failed = sandbox.run(&["-c", "FROM \"a\nerror: b\""], "");
    assert!(failed.stderr.contains(r"named a\nerror: b"), "{failed:?}");
}

fn a_script_stops_at_its_first_error_and_names_its_line() {
    let sandbox = Sandbox::new();
    let script =
        "SELECT 'one;\n;' AS a;\n-- a comment;\nSELECT 2 AS b; SELECT\n  nothing;\nSELECT 3;";
    let outcome = sandbox.run(&["--format", "csv"], script);
    assert_eq!(
        (outcome.status, outcome.stdout.as_str()),
        (Some(1), "a\n\"one;\n;\"\nb\n2\n")
    );
    assert!(
        outcome.stderr.contains("line 5:   nothing;\n          ^"),
        "{}",
        outcome.stderr
    );
}

fn errors_name_their_cause_and_change_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.csv", "src,dst,ts\nnew,b,1\na,b,soon\n");
    sandbox.csv(&format!("{FORUM}; TRAIN MODEL m USING EDGEBANK ON g"));
    let state = || sandbox.csv("SHOW GRAPHS; SHOW MODELS; DESCRIBE m; SELECT * FROM nodes('g')");
    let before = state();
    for (sql, cause) in [
        ("CREATE GRAPH h FROM 'missing.csv'", "missing.csv"),
        ("CREATE GRAPH h FROM 'bad.csv'", "line 3"),
        ("COPY g FROM 'bad.csv'", "soon"),
        (
            "INSERT INTO g VALUES ('new', 'b', 1), ('a', NULL, 2)",
            "dst",
        ),
        (
            "INSERT INTO g VALUES ('new', 'b', 1633046400000)",
            "to_timestamp_millis",
        ),
        (
            "CREATE GRAPH h FROM 'bad.csv' WITH (resolutoin = '1 hour')",
            "did you mean resolution?",
        ),
        ("CREATE GRAPH g FROM 'bad.csv'", "already exists"),
        ("SAMPLE NEGATIVE DINS FROM gg", "did you mean g?"),
        ("SAMPLE NEGATIVE DINZ FROM g", "did you mean dins?"),
        (
            "SAMPLE NEGATIVE DINS FROM g WHERE ts < '2020-01-01'",
            "2020-01-01",
        ),
        (
            "TRAIN MODEL n USING PULSE ON g WHERE ts >= '2030-01-01'",
            "2030-01-01",
        ),
        ("TRAIN MODEL n USING PLUSE ON g", "did you mean pulse?"),
        (
            "TRAIN OR REPLACE MODEL m USING PULSE ON g WITH (epoch = 1)",
            "did you mean epochs?",
        ),
        ("TRAIN MODEL m USING PULSE ON g", "OR REPLACE"),
        ("EVALUATE MODEL mm", "did you mean m?"),
        ("EVALUATE MODEL m WHERE ts >= '2030-01-01'", "2030-01-01"),
        ("DROP GRAPH m", "m is a model"),
        (
            "CREATE TABLE g AS SELECT 1",
            "a graph named g already exists",
        ),
        ("UPDATE g SET ts = src", "is not a time"),
    ] {
        let outcome = sandbox.run(&["-c", sql], "");
        assert_eq!(
            (outcome.status, outcome.stdout.as_str()),
            (Some(1), ""),
            "{sql}"
        );
        assert!(outcome.stderr.contains(cause), "{sql}\n{}", outcome.stderr);
    }
    assert_eq!(state(), before);
}

fn a_reader_works_beside_the_writer_and_a_second_writer_is_refused() {
    let sandbox = Sandbox::new();
    let writer = tidegraph::Database::open(sandbox.path("db")).unwrap();
    writer.execute(FORUM).unwrap();
    let second = sandbox.run(&["-c", "SHOW GRAPHS"], "");
    assert!(
        second.status == Some(1) && second.stderr.contains("--read-only"),
        "{second:?}"
    );
    let reader = sandbox.run(
        &["--read-only", "--format", "csv"],
        "SELECT count(*) n FROM g; DROP GRAPH g;",
    );
    assert_eq!(
        (reader.status, reader.stdout.as_str()),
        (Some(1), "n\n4000\n")
    );
    assert!(reader.stderr.contains("read-only"), "{reader:?}");
}

fn an_acknowledged_insert_survives_a_kill() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.command(&["--format", "csv"]).spawn().unwrap();
    let script = format!("{FORUM};\nINSERT INTO g VALUES ('a', 'b', 1);\nSELECT 1 AS done;\n");
    child
        .stdin
        .as_mut()
        .unwrap()
        .write_all(script.as_bytes())
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "done");
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(sandbox.number("SELECT count(*) FROM g"), 4001.0);
}

fn long_chains_run_or_are_refused() {
    let sandbox = Sandbox::new();
    let run = |term: &str, operator: &str, terms: usize| {
        let chain = vec![term; terms].join(operator);
        sandbox.run(
            &["--format", "csv"],
            &format!("SELECT sum(n) FROM (SELECT {chain} AS n FROM range(1, 2))"),
        )
    };
    assert!(run("value", " + ", 1000).stdout.ends_with("\n1000\n"));
    for refused in [
        run("value", " + ", 50_000),
        run("1", " UNION ALL SELECT ", 5000),
    ] {
        assert!(
            refused.status == Some(1) && refused.stderr.contains("too deep"),
            "{refused:?}"
        );
    }
}

fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::new();
    let copy = "COPY (FROM range(10000000)) TO '/dev/stdout' WITH (format = 'csv')";
    for (format, sql) in [
        ("csv", "FROM range(10000000)"),
        ("table", "FROM range(10000000)"),
        ("csv", copy),
    ] {
        let mut child = sandbox
            .command(&["--format", format, "-c", sql])
            .spawn()
            .unwrap();
        child
            .stdout
            .take()
            .unwrap()
            .read_exact(&mut [0; 5])
            .unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{sql}: {output:?}"
        );
    }
}

fn a_piped_statement_may_hold_semicolons_on_any_line() {
    let script = "SELECT 'a;\nb;\n' AS x -- c;\n-- d;\n/* e;\n; */, 2 AS y; -- f\nSELECT 3 AS z;\n";
    let outcome = Sandbox::new().run(&["--format", "csv"], script);
    assert_eq!(outcome.stdout, "x,y\n\"a;\nb;\n\",2\nz\n3\n", "{outcome:?}");
}

/// Read again at every line, these would take hours.
fn a_stray_quote_in_a_long_script_is_reported() {
    for line in ["SELECT 'a';\n", "SELECT 1;\n"] {
        let script = "SELECT 'O'Brien';\n".to_owned() + &line.repeat(100_000);
        let outcome = Sandbox::new().run(&[], &script);
        assert!(outcome.status == Some(1) && outcome.stderr.contains("line"));
    }
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        formats_print_rows_and_nothing_else,
        data_cannot_steer_the_terminal,
        a_script_stops_at_its_first_error_and_names_its_line,
        errors_name_their_cause_and_change_nothing,
        a_reader_works_beside_the_writer_and_a_second_writer_is_refused,
        an_acknowledged_insert_survives_a_kill,
        long_chains_run_or_are_refused,
        a_closed_pipe_ends_quietly,
        a_piped_statement_may_hold_semicolons_on_any_line,
        a_stray_quote_in_a_long_script_is_reported,
    ]
}
