//! What other graph stores have been reported to get wrong in ordinary files, through the command.

use libtest_mimic::Trial;

use crate::sandbox::Sandbox;

/// What `sql` prints as CSV, without the header.
fn rows(sandbox: &Sandbox, sql: &str) -> Vec<String> {
    sandbox.csv(sql).lines().skip(1).map(String::from).collect()
}

fn with_graph(content: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("edges.csv", content);
    sandbox.csv("CREATE GRAPH g FROM 'edges.csv'");
    sandbox
}

fn identical_rows_are_two_edges_and_a_loop_is_one() {
    let sandbox = with_graph("src,dst,ts\na,b,1\na,b,1\na,a,2\n");
    let history = "SELECT neighbor, to_unixtime(ts) FROM neighbors('g', 'a')";
    assert_eq!(rows(&sandbox, history), ["a,2", "b,1", "b,1"]);
    let counts =
        "SELECT count(*), count(*) FILTER (WHERE src = dst) FROM g WHERE src = 'a' OR dst = 'a'";
    assert_eq!(rows(&sandbox, counts), ["3,1"]);
    assert_eq!(
        rows(&sandbox, "SELECT loops FROM nodes('g') WHERE node = 'a'"),
        ["1"]
    );
}

fn awkward_ids_survive_import_and_every_export() {
    let ids = [
        "0",
        "007",
        "7",
        "NA",
        "null",
        "9007199254740993",
        "a,b",
        "say \"hi\"",
        "two\nlines",
    ];
    let line = |(ts, id): (usize, &&str)| format!("\"{}\",x,{ts}\n", id.replace('"', "\"\""));
    let sandbox = with_graph(&format!(
        "src,dst,ts\n{}",
        String::from_iter(ids.iter().enumerate().map(line))
    ));
    for kind in ["csv", "tsv", "jsonl", "parquet"] {
        let found = sandbox.json(&format!(
            "COPY (SELECT * FROM g) TO 'out.{kind}'; CREATE GRAPH g_{kind} FROM 'out.{kind}';
             SELECT src FROM g_{kind}"
        ));
        assert_eq!(
            Vec::from_iter(found.iter().map(|row| row["src"].as_str().unwrap())),
            ids,
            "{kind}"
        );
    }
}

fn the_time_zone_of_the_machine_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "edges.csv",
        "src,dst,ts\na,b,2021-03-14 02:30\na,b,2021-03-14T02:31:00+09:00\na,b,-1\n",
    );
    for zone in ["UTC", "America/New_York", "JST-9"] {
        let sql =
            "DROP GRAPH IF EXISTS g; CREATE GRAPH g FROM 'edges.csv' WITH (resolution = '1 day');
                   SELECT ts, to_unixtime(ts) AS seconds FROM g WHERE ts <= '2021-03-14'";
        let mut command = sandbox.command(&["--format", "csv", "-c", sql]);
        let printed = command.env("TZ", zone).output().unwrap().stdout;
        let expected = "ts,seconds\n1969-12-31T00:00:00,-86400\n2021-03-13T00:00:00,1615593600\n\
                        2021-03-14T00:00:00,1615680000\n";
        assert_eq!(String::from_utf8(printed).unwrap(), expected, "{zone}");
    }
}

fn a_look_up_sees_a_late_insert_in_its_place() {
    let sandbox = with_graph("src,dst,ts\na,b,10\na,d,30\n");
    sandbox.write("late.csv", "src,dst,ts\na,c,20\n");
    sandbox.csv("COPY g FROM 'late.csv'");
    let before = |at| {
        rows(
            &sandbox,
            &format!("SELECT neighbor FROM neighbors('g', 'a', at => {at})"),
        )
    };
    assert_eq!(
        [20, 21, 31].map(|at| before(at).concat()),
        ["b", "cb", "dcb"]
    );
}

fn an_error_names_the_column_and_the_option() {
    let sandbox = with_graph("src,dst,ts,weight\na,b,1,0.5\n");
    for (row, causes) in [
        ("a,b,1612085400000,1", ["line 2, column ts", "time_unit"]),
        ("a,b,03/04/2021,1", ["line 2, column ts", "time_format"]),
        ("a,,2,1", ["line 2, column dst", "missing"]),
        ("a,b,2,heavy", ["line 2, column weight", "'heavy'"]),
    ] {
        sandbox.write("more.csv", format!("src,dst,ts,weight\n{row}\n"));
        let message = sandbox.run(&["-c", "COPY g FROM 'more.csv'"], "").stderr;
        assert!(
            causes.iter().all(|cause| message.contains(cause)),
            "{message}"
        );
    }
    assert_eq!(rows(&sandbox, "SELECT count(*) FROM g"), ["1"]);
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        identical_rows_are_two_edges_and_a_loop_is_one,
        awkward_ids_survive_import_and_every_export,
        the_time_zone_of_the_machine_changes_nothing,
        a_look_up_sees_a_late_insert_in_its_place,
        an_error_names_the_column_and_the_option,
    ]
}
