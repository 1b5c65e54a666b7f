//! A graph that is built as its log grows.

use arrow::array::RecordBatch;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_sources::Input;
use tidegraph_storage::Snapshot;

use super::naive::{self, Rules};
use super::{graph, logs, table};
use crate::sandbox::{Given, Sandbox, assert_refused, assert_says, edges, lines};

tests![
    pieces_and_second_reads_equal_one_read,
    a_log_may_end_at_any_byte,
    late_messages_and_other_streams_are_added,
    holding_back_waits_for_late_messages,
    graphs_that_cannot_be_continued,
];

fn create(sandbox: &Sandbox, input: Input, given: Given) -> Snapshot {
    let rows = graph(sandbox, input, given, None).unwrap();
    sandbox.create(table(&rows), &[]).unwrap()
}

fn extend(sandbox: &Sandbox, stored: Snapshot, input: Input, given: Given) -> Snapshot {
    let rows = graph(sandbox, input, given, Some(stored)).unwrap();
    sandbox.append(table(&rows), &[]).unwrap()
}

#[track_caller]
fn assert_same(found: &RecordBatch, expected: &RecordBatch) {
    if found != expected {
        assert_eq!(lines(found), lines(expected));
        panic!("the graphs differ in a way that their text does not show");
    }
}

fn pieces_and_second_reads_equal_one_read() {
    for seed in 0..24 {
        let (sandbox, random) = (Sandbox::new(), &mut Xoshiro256PlusPlus::seed_from_u64(seed));
        let mut messages = naive::messages(if seed == 1 { 12_000 } else { 300 }, random);
        let (is_read_again, has_vectors) = (seed % 2 == 1, seed % 4 < 2);
        if !is_read_again {
            // A piece that starts with a copy of a stored message cannot be told from a second read.
            let mut seen = std::collections::HashSet::new();
            messages.retain(|it| seen.insert((it.second, it.author.clone(), it.text.clone())));
        }
        let all = naive::rows(&messages, naive::width(&messages).filter(|_| has_vectors));
        Rules::random(random).with_options(|given| {
            let expected = edges(&create(&sandbox, table(&all), given));
            let mut cuts = [(); 8].map(|()| random.random_range(0..=messages.len()));
            cuts[0] = messages.len();
            cuts.sort();
            let mut stored = create(&sandbox, table(&all.slice(0, cuts[0])), given);
            for pair in cuts.windows(2) {
                let start = if is_read_again { 0 } else { pair[0] };
                stored = extend(
                    &sandbox,
                    stored,
                    table(&all.slice(start, pair[1] - start)),
                    given,
                );
            }
            assert_same(&edges(&stored), &expected);
            assert_eq!(
                graph(&sandbox, table(&all), given, Some(stored))
                    .unwrap()
                    .num_rows(),
                0
            );
            assert_eq!(sandbox.notices(), "");
        });
    }
}

fn a_log_may_end_at_any_byte() {
    let table = "ts,author,text\n1,ann,hello there\n2,bob,\"hello, there\"\n2,cy,こんにちは\n";
    let logs = [
        ("a.live_chat.json.part", logs::yt_dlp(), 1),
        ("a.json", logs::downloader_json(), 1),
        ("a.csv", table.to_owned(), "ts,author,text".len()),
    ];
    for (name, log, least) in logs {
        let sandbox = Sandbox::new();
        let up_to = |end: usize| Input::Files(sandbox.write(name, &log.as_bytes()[..end]));
        let expected = edges(&create(&sandbox, up_to(log.len()), &[]));
        assert!(expected.num_rows() >= 3);
        let mut stored = create(&sandbox, up_to(0), &[]);
        for end in least + 1..=log.len() {
            let rows = graph(&sandbox, up_to(end), &[], Some(stored.clone()));
            let rows = rows.unwrap_or_else(|error| panic!("{name} up to {end}: {error}"));
            if rows.num_rows() > 0 {
                stored = sandbox.append(super::table(&rows), &[]).unwrap();
            }
        }
        assert_same(&edges(&stored), &expected);
        assert_says(&sandbox.notices(), &["the last line"]);
    }
}

fn log(sandbox: &Sandbox, rows: &str) -> Input {
    Input::Files(sandbox.write("a.csv", format!("ts,author,stream,text\n{rows}")))
}

fn ends(stored: &Snapshot) -> Vec<String> {
    lines(&edges(stored).project(&[0, 1, 2]).unwrap())
}

fn late_messages_and_other_streams_are_added() {
    let sandbox = Sandbox::new();
    let stored = create(&sandbox, log(&sandbox, "10,a,x,hello\n20,c,x,hello\n"), &[]);
    let stored = extend(
        &sandbox,
        stored,
        log(&sandbox, "5,d,y,hello\n10,a,y,hello\n"),
        &[],
    );
    assert_eq!(sandbox.notices(), "");
    let stored = extend(
        &sandbox,
        stored,
        log(&sandbox, "15,b,x,hello\n20,c,x,hello\n"),
        &[],
    );
    assert_says(&sandbox.notices(), &["1 message came after", "hold =>"]);
    #[rustfmt::skip]
    let expected = ["d|d|5", "a|a|10", "a|a|10", "d|a|10", "b|b|15", "a|b|15", "c|c|20", "a|c|20"];
    assert_eq!(ends(&stored), expected);
    let nameless = log(&sandbox, "15,b,,hello\n20,c,,hello\n");
    assert_eq!(ends(&extend(&sandbox, stored, nameless, &[])), expected);
}

fn holding_back_waits_for_late_messages() {
    let (sandbox, hold) = (Sandbox::new(), [("hold", "5 seconds")]);
    let rows = [
        "10,a,x,hello\n",
        "20,c,x,hello\n",
        "17,b,x,hello\n",
        "25,d,x,hello\n",
    ];
    let expected = edges(&create(&sandbox, log(&sandbox, &rows.concat()), &[]));
    let mut stored = create(&sandbox, log(&sandbox, rows[0]), &hold);
    for end in 2..=rows.len() {
        stored = extend(
            &sandbox,
            stored,
            log(&sandbox, &rows[..end].concat()),
            &hold,
        );
    }
    assert_eq!(ends(&stored).last().unwrap(), "a|c|20");
    let stored = extend(&sandbox, stored, log(&sandbox, &rows.concat()), &[]);
    assert_same(&edges(&stored), &expected);
}

fn graphs_that_cannot_be_continued() {
    let sandbox = Sandbox::new();
    let more = |stored| graph(&sandbox, log(&sandbox, "61,b,x,hello\n"), &[], Some(stored));
    let plain = sandbox.import("g.csv", "a,b,1\n", &[]).unwrap();
    assert_refused(more(plain), &["option continue", "no column kind"]);
    let rows = graph(&sandbox, log(&sandbox, "60,a,x,hello\n"), &[], None).unwrap();
    let with = |given: Given| sandbox.create(table(&rows), given).unwrap();
    assert_refused(
        more(with(&[("resolution", "1 minute")])),
        &["floors times to 1 minute"],
    );
    assert_eq!(
        more(with(&[("resolution", "1 second")]))
            .unwrap()
            .num_rows(),
        2
    );
    assert_refused(more(with(&[("bipartite", "true")])), &["bipartite"]);
    let narrow = sandbox.write("n.csv", "ts;author;text;embedding\n1;a;hello;[1, 2]\n");
    let narrow = create(&sandbox, Input::Files(narrow), &[]);
    let blank = || Input::Files(sandbox.write("b.csv", "ts;author;text;embedding\n2;b;hello;\n"));
    assert_refused(graph(&sandbox, blank(), &[], None), &["holds no vector"]);
    let rows = graph(&sandbox, blank(), &[], Some(narrow.clone())).unwrap();
    assert!(lines(&rows)[0].starts_with("b|b|2|filtered|hello|NULL"));
    assert_refused(more(narrow), &["have 2 numbers, and these have 13"]);
}
