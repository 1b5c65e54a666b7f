//! The same edges, in the many forms in which people save them.

use tidegraph_io::Input;
use tidegraph_storage::IdType;

use crate::sandbox::{Sandbox, assert_refused, assert_says, gzip, lines, rows, types, zstd_long};

const CLEAN: &str = "src,dst,ts\nann,bob,100\nbob,cy,200\n";
const EDGES: [&str; 2] = ["ann|bob|100", "bob|cy|200"];

#[test]
fn every_form_gives_the_same_graph() {
    let forms = [
        CLEAN,
        "src,dst,ts\r\nann,bob,100\r\nbob,cy,200",
        "src,dst,ts\rann,bob,100\rbob,cy,200\r",
        "src;dst;ts\nann;bob;100,0\nbob;cy;200,0\n",
        "src\tdst\tts\nann\tbob\t100\nbob\tcy\t200\n",
        "src|dst|ts\nann|bob|100\nbob|cy|200\n",
        "\"src\",\"dst\",\"ts\"\n\"ann\",\"bob\",\"100\"\n\"bob\",\"cy\",\"200\"\n",
        " Source ID , TARGET_id,Time Stamp \nann , bob,  100\n bob, \"cy\" ,200\n",
        "\n\nfrom,to,time\n\nann,bob,100\n   \n,,\nbob,cy,2e2\n,,\n\n",
        "ts,dst,src\n100,bob,ann\n200,cy,bob\n",
        "src,dst,ts,\nann,bob,100,\nbob,cy,200,\n",
        "src,dst,ts\nann,bob,100,\nbob,cy,200,\n",
        ",u,i,ts\n0,ann,bob,100.0\n1,bob,cy,200.0\n",
        "#,src,dst,ts\n1,ann,bob,100\n2,bob,cy,200\n",
        "Replies, by day\nExported,2021-01-01\n\nsrc,dst,ts\nann,bob,100\nbob,cy,200\n",
        "Replies,,\n,,\nsrc,dst,ts\nann,bob,100\nbob,cy,200\n",
        "# it's \"odd, no?\nsrc,dst,ts\nann,bob,100\n# later, then, more\n#end\nbob,cy,200\n",
        "sep=;\nsrc;dst;ts\nann;bob;100\nbob;cy;200\n",
        "sep=,\nann,bob,100\nbob,cy,200\n",
        "ann,bob,100\nbob,cy,200\n",
        "ann bob 100\nbob cy 200\n",
        "  ann   bob\t100 \nbob cy  200\n",
        "% replies\n% 2 3\nann bob 100\n% more\nbob cy 200\n",
        "# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\tTime\nann\tbob\t100\nbob\tcy\t200\n",
        "# ts dst src\n100 bob ann\n200 cy bob\n",
        "#ts,dst,src\n100,bob,ann\n200,cy,bob\n",
        "ann,bob,1970-01-01 00:01:40\nbob,cy,1970-01-01 00:03:20\n",
        "ann\tbob\t1970-01-01 00:01:40\nbob\tcy\t1970-01-01 00:03:20\n",
        "{\"src\":\"ann\",\"dst\":\"bob\",\"ts\":100}\r\n\n{\"TS\":\"200\",\"dst\":\"\\u0063y\",\"src\":\"bob\"}",
    ];
    let sandbox = Sandbox::new();
    for form in forms {
        assert_eq!(sandbox.rows("edges.txt", form, &[]), EDGES, "{form}");
        if !form.starts_with('{') {
            assert_eq!(sandbox.rows("edges.CSV", form, &[]), EDGES, "{form}");
        }
    }
    assert_says(
        &sandbox.notices(),
        &["title above the header on line 4", "2 comment lines"],
    );
}

#[test]
fn compression_and_byte_order_marks() {
    let marked = format!("\u{feff}{CLEAN}");
    let forms = [
        (
            "a.csv.gz",
            [gzip(&CLEAN[..15]), gzip(&CLEAN[15..])].concat(),
        ),
        (
            "a.csv.zst",
            [zstd_long(&CLEAN[..15]), zstd_long(&CLEAN[15..])].concat(),
        ),
        ("unpacked.csv.gz", CLEAN.into()),
        ("packed.csv", gzip(&marked)),
        (
            "a.csv",
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ),
        (
            "a.csv",
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ),
        ("a [1].csv", marked.clone().into()),
    ];
    let sandbox = Sandbox::new();
    for (name, content) in forms {
        assert_eq!(sandbox.rows(name, content, &[]), EDGES, "{name}");
    }
}

#[test]
fn ids_come_back_as_written() {
    let ids = [
        "0",
        "007",
        "7",
        "+7",
        "7.0",
        "NA",
        "null",
        "#tag",
        "%x",
        "9007199254740993",
        "9007199254740992",
        "'=x",
        "=x",
        "5\"",
        "a",
        "a\0",
        "twelve bytes",
        "thirteen byte",
        "é",
    ];
    let csv = String::from_iter((0..).zip(ids).map(|(ts, id)| format!("{id},{id},{ts}\n")));
    let expected = Vec::from_iter((0..).zip(ids).map(|(ts, id)| format!("{id}|{id}|{ts}")));
    let sandbox = Sandbox::new();
    let graph = sandbox.import("a.csv", csv.repeat(2), &[]).unwrap();
    assert_eq!(graph.node_bound() as usize, ids.len());
    assert_eq!(
        Vec::from_iter(rows(&graph).into_iter().step_by(2)),
        expected
    );

    let json = "{\"src\":9007199254740993,\"dst\":-1,\"ts\":1}";
    let graph = sandbox.import("a.jsonl", json, &[]).unwrap();
    assert_eq!(graph.schema().ids, Some(IdType::BigInt));
    assert_eq!(rows(&graph), ["9007199254740993|-1|1"]);

    let quoted = "src,dst,ts\n\"a,\"\"b\"\"\r\nc\",\" d \",1\n\"Hi\" there,x,2\n";
    assert_eq!(
        sandbox.rows("a.csv", quoted, &[]),
        ["a,\"b\"\r\nc| d |1", "\"Hi\" there|x|2"]
    );
}

#[test]
fn hashtags_are_no_comments() {
    let sandbox = Sandbox::new();
    for form in [
        "#a #b 1\n# c d\n#b #c 2\n",
        "#a,#b,1\n#b,#c,2\n",
        "# tags\nsrc,dst,ts\n#a,#b,1\n#b,#c,2\n",
    ] {
        assert_eq!(
            sandbox.rows("a.txt", form, &[]),
            ["#a|#b|1", "#b|#c|2"],
            "{form}"
        );
    }
    let bad = sandbox.import("a.csv", "src,dst,ts\n#a,#b,soon\n", &[]);
    assert_refused(bad, &["line 2", "'soon'"]);
    let unfinished = "src,dst,ts\na,b,1\n# note,\"\nc,d,2\n\",\n";
    assert_refused(sandbox.import("a.csv", unfinished, &[]), &["line 3"]);
}

#[test]
fn a_first_row_is_never_dropped() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.rows("a.csv", "u,v,1\nsrc,dst,2\n", &[]),
        ["u|v|1", "src|dst|2"]
    );
    assert_refused(
        sandbox.import("a.csv", "a,b\nb,c,2\nc,d,3\n", &[]),
        &["line 1", "2 cells"],
    );
    assert_refused(
        sandbox.import("a.csv", "a,b,\nb,c,2\nc,d,3\n", &[]),
        &["'a', 'b'"],
    );
    assert_refused(
        sandbox.import("a.csv", "a,b,x\nb,c,2\n", &[]),
        &["'a', 'b', 'x'"],
    );
    let named = [("columns", "src, dst, ts")];
    assert_refused(
        sandbox.import("a.csv", "a,b,x\nb,c,2\n", &named),
        &["line 1", "'x'"],
    );
    let late_header = "a,b,1\nsrc,dst,ts\nb,c,2\n";
    assert_refused(
        sandbox.import("a.csv", late_header, &[]),
        &["line 2", "'ts'"],
    );
}

#[test]
fn files_without_a_header() {
    let (sandbox, four) = (Sandbox::new(), "1,2,5,100\n2,3,-1,200\n");
    assert_refused(
        sandbox.import("a.csv", four, &[]),
        &["4 columns", "columns = "],
    );
    assert_refused(
        sandbox.import("a.txt", "1 2\n2 3\n", &[]),
        &["only 2 columns"],
    );
    let too_few = sandbox.import("a.csv", four, &[("columns", "src, dst, ts")]);
    assert_refused(too_few, &["3 names", "have 4"]);
    for given in [("columns", "src, dst, Rating, ts"), ("ts", "column4")] {
        assert_eq!(
            sandbox.rows("a.csv", four, &[given]),
            ["1|2|100|5", "2|3|200|-1"]
        );
    }
    let renamed = [("columns", "dst, src, ts"), ("header", "true")];
    assert_eq!(sandbox.rows("a.csv", "0,1,2\na,b,5\n", &renamed), ["b|a|5"]);
    let colons = [("delimiter", ":"), ("header", "false")];
    assert_eq!(sandbox.rows("a.csv", "a,1:b,2:5\n", &colons), ["a,1|b,2|5"]);
}

#[test]
fn a_data_frame_numbers_its_columns() {
    let sandbox = Sandbox::new();
    for form in [
        "0,1,2\nann,bob,100\nbob,cy,200\n",
        "0\t1\t2\nann\tbob\t100\nbob\tcy\t200\n",
        ",0,1,2\n0,ann,bob,100\n1,bob,cy,200\n",
    ] {
        assert_eq!(sandbox.rows("a.csv", form, &[]), EDGES, "{form}");
        assert_says(&sandbox.notices(), &["column numbers", "header = false"]);
    }
    let dated = "0,1,2\n5,6,1600000000\n";
    assert_eq!(sandbox.rows("a.csv", dated, &[]), ["5|6|1600000000"]);
    assert_eq!(
        sandbox.rows("a.csv", dated, &[("header", "false")]).len(),
        2
    );
    let named = [("columns", "src, dst, w, ts")];
    assert_eq!(
        sandbox.rows("a.csv", "0,1,2,3\na,b,7,1\n", &named),
        ["a|b|1|7"]
    );

    sandbox.notices();
    assert_eq!(
        sandbox.rows("a.csv", "0,1,2\n1,2,3\n", &[]),
        ["0|1|2", "1|2|3"]
    );
    assert_says(&sandbox.notices(), &["line 1 for a row", "header = true"]);
}

#[test]
fn one_json_array() {
    let sandbox = Sandbox::new();
    let edge = |ts| serde_json::json!({"src": "a\\", "dst": "\"],{", "ts": ts, "v": [ts, 0.5]});
    let edges = Vec::from_iter((0..20_000).map(edge));
    let expected = sandbox.rows(
        "a.jsonl",
        String::from_iter(edges.iter().map(|it| format!("{it}\n"))),
        &[],
    );
    let pretty = serde_json::to_string_pretty(&edges).unwrap();
    assert_eq!(sandbox.rows("a.json", &pretty, &[]), expected);
    assert_eq!(
        sandbox.rows("a.txt", serde_json::to_string(&edges).unwrap(), &[]),
        expected
    );
    let cut = sandbox.import("a.json", pretty.trim_end_matches(']'), &[]);
    assert_refused(cut, &["a.json", "never closes"]);
    let bad =
        "[\n{\"src\": 1, \"dst\": 2,\n\"ts\": 3},\n{\"src\": 1, \"dst\": 2, \"ts\": \"soon\"}]";
    assert_refused(sandbox.import("a.json", bad, &[]), &["row 2, column ts"]);
}

#[test]
fn jodie_files() {
    let header = "user_id,item_id,timestamp,state_label,comma_separated_list_of_features\n";
    let (sandbox, jodie) = (Sandbox::new(), [("format", "jodie")]);
    let file = format!("{header}0,0,0.0,0,-0.5,1\n\n1,0,36.5,1,2e-1,0\r\n");
    let graph = sandbox.import("wikipedia.csv", &file, &jodie).unwrap();
    assert_eq!(types(&graph), "state_label BOOLEAN, features FLOAT[2]");
    let expected = ["0|0|0|false|[-0.5, 1.0]", "1|0|36.500|true|[0.2, 0.0]"];
    assert_eq!(rows(&graph), expected);
    assert!(graph.schema().bipartite && graph.node_bound() == 3);
    assert_eq!(
        sandbox.rows("a.csv", &file[header.len()..], &jodie),
        expected
    );
    assert_eq!(
        sandbox.rows("a.csv", format!("{header}0,0,5,1\n"), &jodie),
        ["0|0|5|true"]
    );

    assert_eq!(
        sandbox.rows("a.csv", file.replace(',', "\t"), &jodie),
        expected
    );
    let detected = sandbox.import("a.csv", &file, &[]).unwrap();
    assert!(detected.schema().bipartite && rows(&detected) == expected);
    let starting = |start: &str| sandbox.import("a.csv", format!("{start}0,0,1,0,1\n"), &jodie);
    assert_refused(
        starting(&format!("{header}0,0,oops,1,1\n")),
        &["line 2, column ts"],
    );
    assert_refused(starting("0,0\n"), &["line 1", "2 cells"]);
    assert_refused(starting("0,0,1,36.5,1\n"), &["column state_label"]);
    assert_refused(starting(",u,i,ts,label\n"), &["third column", "'i'"]);
    let with = |row: &str| sandbox.import("a.csv", file.clone() + row, &jodie);
    assert_refused(with("2,0,40,0,1"), &["line 5", "5 cells"]);
    assert_refused(with("2,0,40,0,1,x"), &["line 5, column features"]);
    assert_refused(with("2,0,40,maybe,1,1"), &["column state_label"]);
    assert_refused(with("2,0,soon,0,1,1"), &["line 5, column ts"]);
}

#[test]
fn columns_by_option() {
    let sandbox = Sandbox::new();
    let file = "My edges\nWho,Whom,Sent At\nann,bob,100\nbob,cy,200\n";
    let given = [("src", "who"), ("dst", "WHOM"), ("ts", "sent_at")];
    assert_eq!(sandbox.rows("a.csv", file, &given), EDGES);
    assert_refused(
        sandbox.import("a.csv", file, &[]),
        &["a.csv", "'who', 'whom'", "src = "],
    );
    assert_refused(
        sandbox.import("a.csv", file, &[("src", "wjo")]),
        &["did you mean who?"],
    );
    let swapped = sandbox.rows("a.csv", CLEAN, &[("src", "dst"), ("dst", "src")]);
    assert_eq!(swapped, ["bob|ann|100", "cy|bob|200"]);
    let numbered = "from,to,when,2020\na,b,1,5\n";
    assert_eq!(
        sandbox.rows("a.csv", numbered, &[("ts", "When")]),
        ["a|b|1|5"]
    );
    let with_source = "source,from,to,date,timestamp\nweb,a,b,x,1\n";
    assert_eq!(sandbox.rows("a.csv", with_source, &[]), ["a|b|1|web|x"]);
    let two_pairs = sandbox.import("a.csv", "source,target,from,to,ts\na,b,c,d,1\n", &[]);
    assert_refused(two_pairs, &["both source and from"]);
    let twice = sandbox.import("a.csv", "src,dst,ts,W,w\na,b,1,2,3\n", &[]);
    assert_refused(twice, &["two columns are named w"]);
}

#[test]
fn unnamed_columns() {
    let sandbox = Sandbox::new();
    let graph = sandbox
        .import("a.csv", ",src,dst,ts,,w\nx,a,b,1,y,2\n", &[])
        .unwrap();
    assert_eq!(types(&graph), "column1 TEXT, column5 TEXT, w BIGINT");
    assert_eq!(
        sandbox.rows("a.csv", ",src,dst\n5,a,b\n", &[("ts", "column1")]),
        ["a|b|5"]
    );
}

#[test]
fn globs_match_columns_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("part-2.csv", "Time;Note;Target;Source;W\n1;x;d;c;2,5\n");
    sandbox.write("part-1.csv", "src,dst,ts,w\na,b,1,1\n");
    sandbox.write(
        "part-3.jsonl.gz",
        gzip("{\"src\":\"e\",\"dst\":\"f\",\"ts\":1}"),
    );
    sandbox.write("part-4.csv", "");
    let graph = sandbox
        .create(Input::Files(sandbox.path("part-*")), &[])
        .unwrap();
    assert_eq!(types(&graph), "w DOUBLE, note TEXT");
    assert_eq!(
        rows(&graph),
        ["a|b|1|1.0|NULL", "c|d|1|2.5|x", "e|f|1|NULL|NULL"]
    );
}

#[test]
fn a_table_keeps_ids_and_types() {
    let sandbox = Sandbox::new();
    let path = sandbox.write(
        "a.csv",
        "Src,Dst,ts,n\n7,1,2021-01-01,NA\nNA,2,2021-01-02,3\n",
    );
    let table = sandbox.table(&path, &[]).unwrap();
    assert_eq!(lines(&table), ["7|1|1609459200|NULL", "NA|2|1609545600|3"]);
    let fields = table.schema_ref().fields().iter();
    let types =
        Vec::from_iter(fields.map(|field| format!("{} {}", field.name(), field.data_type())));
    assert_eq!(
        types,
        ["src Utf8", "dst Int64", "ts Timestamp(µs)", "n Int64"]
    );

    let names = sandbox.write("names.csv", "name\nAnn Lee\nBob Ray\n");
    assert_eq!(
        lines(&sandbox.table(&names, &[]).unwrap()),
        ["Ann Lee", "Bob Ray"]
    );
}

#[test]
fn quotes_can_be_plain_text() {
    let (sandbox, content) = (Sandbox::new(), "a\tb\t1\n\"c\td\t2\n\"e\"\tf\t3\n");
    assert_refused(
        sandbox.import("a.tsv", content, &[]),
        &["line 2", "quotes = false"],
    );
    let edges = sandbox.rows("a.tsv", content, &[("quotes", "false")]);
    assert_eq!(edges, ["a|b|1", "\"c|d|2", "\"e\"|f|3"]);
}
