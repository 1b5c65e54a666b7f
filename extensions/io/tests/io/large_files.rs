//! Files of many chunks, held to the `csv` crate's writer and to a plain list of edges.

use std::collections::HashSet;
use std::io::Write;
use std::os::fd::AsRawFd;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_io::Input;

use crate::sandbox::{Sandbox, assert_refused, rows, types};

/// Text that is hard to delimit. It starts and ends with a letter, as a bare cell is trimmed.
pub fn awkward(random: &mut Xoshiro256PlusPlus) -> String {
    let parts = [
        "\n", "\r\n", "\r", "\"", "\"\"", ",", ";", "\t", " ", "#", "é", "😀", "7", "word", "'",
        "\\",
    ];
    let count = random.random_range(0..6);
    format!(
        "x{}y",
        String::from_iter((0..count).map(|_| *parts.choose(random).unwrap()))
    )
}

#[test]
fn chunks_never_split_a_record() {
    let dialects = [
        (b',', csv::Terminator::CRLF, csv::QuoteStyle::Necessary),
        (
            b'\t',
            csv::Terminator::Any(b'\n'),
            csv::QuoteStyle::NonNumeric,
        ),
        (b';', csv::Terminator::Any(b'\r'), csv::QuoteStyle::Always),
    ];
    let (sandbox, mut random) = (Sandbox::new(), Xoshiro256PlusPlus::seed_from_u64(2));
    for (delimiter, terminator, quotes) in dialects {
        let mut builder = csv::WriterBuilder::new();
        builder
            .delimiter(delimiter)
            .terminator(terminator)
            .quote_style(quotes);
        let (mut writer, mut expected) = (builder.from_writer(Vec::new()), Vec::new());
        writer.write_record(["src", "dst", "ts", "note"]).unwrap();
        for ts in 0..100_000 {
            let [src, dst, note] = [(); 3].map(|()| awkward(&mut random));
            let note = note.repeat(if ts == 500 { 200_000 } else { 1 });
            let row = [src, dst, ts.to_string(), note];
            writer.write_record(&row).unwrap();
            expected.push(row.join("|"));
        }
        let found = sandbox.rows("a.csv", writer.into_inner().unwrap(), &[]);
        assert!(
            found == expected,
            "with the delimiter {}",
            char::from(delimiter)
        );
    }
}

#[test]
fn line_numbers_survive_chunks() {
    let sandbox = Sandbox::new();
    for end in ["\n", "\r\n", "\r"] {
        let rows = format!("\"a{end}b\",5\" disk,1{end}{end}").repeat(70_001);
        let content = format!("src,dst,ts{end}{rows}a,b,never{end}{rows}a,b,again");
        assert_refused(
            sandbox.import("a.csv", content, &[]),
            &["line 210005,", "'never'"],
        );
    }
}

#[test]
fn a_pool_of_one_thread_suffices() {
    let content =
        String::from_iter((0..200_000).map(|ts| format!("{},{},{ts}\n", ts % 9973, ts % 101)));
    let import = |threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| Sandbox::new().rows("a.csv", &content, &[]))
    };
    let expected = Vec::from_iter(content.lines().map(|line| line.replace(',', "|")));
    assert!(import(1) == expected && import(5) == expected);
}

#[test]
fn a_table_can_be_left_unfinished() {
    let sandbox = Sandbox::new();
    let path = sandbox.write("a.csv", "a,b,1\n".repeat(2_000_000));
    let table =
        tidegraph_io::FileTable::open(&path, Default::default(), &Default::default()).unwrap();
    assert_eq!(table.batches(&sandbox.monitor).take(3).flatten().count(), 3);
}

#[test]
fn every_id_is_one_node() {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(9);
    let mut id = || {
        let (number, padding) = (
            random.random_range(0..5000),
            ["x", "\0", "é"].choose(random).unwrap(),
        );
        format!("{number}{}", padding.repeat(random.random_range(0..14)))
    };
    let edges = Vec::from_iter((0..100_000).map(|_| (id(), id())));
    let content = String::from_iter(edges.iter().map(|(src, dst)| format!("{src},{dst},1\n")));
    let (senders, receivers): (HashSet<_>, HashSet<_>) = edges.into_iter().unzip();
    let sandbox = Sandbox::new();
    for (bipartite, nodes) in [
        ("false", senders.union(&receivers).count()),
        ("true", senders.len() + receivers.len()),
    ] {
        let graph = sandbox
            .import("a.csv", &content, &[("bipartite", bipartite)])
            .unwrap();
        assert_eq!(graph.node_bound() as usize, nodes);
        assert!(
            rows(&graph)
                .into_iter()
                .eq(content.lines().map(|line| line.replace(',', "|")))
        );
    }
}

#[test]
fn a_pipe_is_read_like_a_file() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let content = format!("src,dst,ts,w\n{}", "a,b,1,2\n".repeat(100_000));
    let writing = std::thread::spawn(move || writer.write_all(content.as_bytes()));
    let path = format!("/dev/fd/{}", reader.as_raw_fd());
    assert_eq!(
        Sandbox::new()
            .create(Input::Files(path), &[])
            .unwrap()
            .len(),
        100_000
    );
    writing.join().unwrap().unwrap();
}

#[test]
fn the_last_row_of_a_large_file_counts_as_much_as_the_first() {
    let sandbox = Sandbox::new();
    let first_rows = format!("src;dst;ts;n;x\n{}", "ann;bob;1;7;1.500\n".repeat(100_000));
    for (last, expected, first) in [
        ("a;b;2;8;2.5", "n BIGINT, x DOUBLE", "7|1.5"),
        ("a;b;2;8.5;2.5", "n DOUBLE, x DOUBLE", "7.0|1.5"),
        ("a;b;2;008;2.5", "n TEXT, x DOUBLE", "7|1.5"),
        ("a;b;2;8;2,5", "n BIGINT, x DOUBLE", "7|1500.0"),
        ("a;b;ts;n;x", "n BIGINT, x DOUBLE", "7|1.5"),
    ] {
        let file = format!("{first_rows}{last}\n");
        let graph = sandbox
            .import("a.csv", file, &[("on_error", "skip")])
            .unwrap();
        assert_eq!(types(&graph), expected, "{last}");
        assert_eq!(rows(&graph)[0], format!("ann|bob|1|{first}"), "{last}");
    }
}
