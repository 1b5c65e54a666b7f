//! A graph that is built as its log grows.

use arrow::array::RecordBatch;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_connectors::Continued;
use tidegraph_core::TimeRange;
use tidegraph_io::Input;
use tidegraph_storage::Snapshot;

use super::naive::{self, Rules};
use super::{continuation, create, extend, graph, sorted_rows, table};
use crate::sandbox::{GivenOptions, Sandbox, assert_refused, assert_says, edges, lines};

#[track_caller]
fn assert_same(found: &RecordBatch, expected: &RecordBatch) {
    if found != expected {
        assert_eq!(lines(found), lines(expected));
        panic!("the graphs differ in a way that their text does not show");
    }
}

#[test]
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
            let again = extend(&sandbox, stored.clone(), table(&all), given);
            assert_eq!(again.version(), stored.version());
            assert_eq!(sandbox.notices(), "");
        });
    }
}

#[test]
fn messages_in_any_order_give_the_rows_of_one_read() {
    let mut amended = 0;
    for seed in 0..40 {
        let (sandbox, random) = (Sandbox::new(), &mut Xoshiro256PlusPlus::seed_from_u64(seed));
        let mut messages = naive::messages(if seed == 1 { 12_000 } else { 300 }, random);
        let delay = [3, 20, 1000][seed as usize % 3];
        messages.sort_by_cached_key(|it| it.second + random.random_range(0..delay));
        let all = naive::rows(&messages, naive::width(&messages).filter(|_| seed % 2 == 0));
        Rules::random(random).with_options(|given| {
            let expected = sorted_rows(&create(&sandbox, table(&all), given));
            let mut ends = [(); 6].map(|()| random.random_range(20..=messages.len()));
            ends[0] = messages.len();
            ends.sort();
            let first = create(&sandbox, table(&all.slice(0, ends[0])), given);
            let read =
                |stored, end: &usize| extend(&sandbox, stored, table(&all.slice(0, *end)), given);
            let found = sorted_rows(&ends.iter().fold(first.clone(), read));
            assert!(found == expected, "seed {seed}");
            let is_gone = |row: &&String| found.binary_search(row).is_err();
            amended += sorted_rows(&first).iter().filter(is_gone).count();
        });
    }
    assert!(amended > 30, "only {amended} rows were replaced");
}

#[test]
fn deleted_loops_come_back_with_each_edge_once() {
    for seed in 0..30 {
        let (sandbox, random) = (Sandbox::new(), &mut Xoshiro256PlusPlus::seed_from_u64(seed));
        let messages = naive::messages(300, random);
        let all = naive::rows(&messages, naive::width(&messages).filter(|_| seed % 2 == 0));
        Rules::random(random).with_options(|given| {
            let whole = create(&sandbox, table(&all), given);
            let loops = whole
                .self_loops(TimeRange::ALL)
                .filter(|_| random.random_bool(0.1));
            let stored = sandbox.delete(&Vec::from_iter(loops.map(|edge| whole.row_id(edge.id))));
            assert!(stored.len() < whole.len());
            let stored = extend(&sandbox, stored, table(&all), given);
            assert!(sorted_rows(&stored) == sorted_rows(&whole), "seed {seed}");
        });
    }
}

fn log(sandbox: &Sandbox, rows: &str) -> Input {
    Input::Files(sandbox.write("a.csv", format!("ts,author,stream,text\n{rows}")))
}

fn ends(stored: &Snapshot) -> Vec<String> {
    lines(&edges(stored).project(&[0, 1, 2]).unwrap())
}

#[test]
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
    #[rustfmt::skip]
    let expected = ["d|d|5", "a|a|10", "a|a|10", "d|a|10", "b|b|15", "a|b|15", "c|c|20", "a|c|20", "b|c|20"];
    assert_eq!(ends(&stored), expected);
    let nameless = log(&sandbox, "15,b,,hello\n20,c,,hello\n");
    assert_eq!(ends(&extend(&sandbox, stored, nameless, &[])), expected);
}

/// As when the rows wait in a temporary table.
#[test]
fn rows_that_can_only_be_added() {
    let sandbox = Sandbox::new();
    let file =
        |rows: &str| Input::Files(sandbox.write("a.csv", format!("ts,author,text,amount\n{rows}")));
    let added = |graph_so_far: Snapshot, rows| {
        let continued = Continued {
            graph: graph_so_far,
            replacement: None,
        };
        let rows = graph(&sandbox, file(rows), &[], Some(continued)).unwrap();
        lines(&rows.project(&[0, 1, 3, 7]).unwrap())
    };
    create(&sandbox, file("1,a,hello,\n2,b,hello,\n"), &[]);
    assert_eq!(
        added(sandbox.delete(&[1]), "1,a,hello,\n2,b,hello,\n"),
        ["b|b|message|NULL"]
    );
    assert_eq!(sandbox.notices(), "");
    let stored = create(&sandbox, file("1,a,hello,\n2,b,hello,"), &[]);
    assert_eq!(
        added(stored, "1,a,hello,\n2,b,hello,5\n"),
        ["b|b|message|5.0"]
    );
    assert_says(&sandbox.notices(), &["replace 1 row", "INSERT"]);
}

#[test]
fn an_author_that_is_no_integer_makes_the_ids_text() {
    let sandbox = Sandbox::new();
    let rows = ["1,17,x,hello\n", "2,18,x,hello\n", "3,ann,x,hello\n"];
    for end in 2..=3 {
        let expected = edges(&create(&sandbox, log(&sandbox, &rows[..end].concat()), &[]));
        let stored = create(&sandbox, log(&sandbox, rows[0]), &[]);
        let stored = extend(&sandbox, stored, log(&sandbox, &rows[..end].concat()), &[]);
        assert_eq!(edges(&stored), expected);
    }
}

#[test]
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

#[test]
fn graphs_that_cannot_be_continued() {
    let sandbox = Sandbox::new();
    let rows_for = |stored, input| continuation(&sandbox, &stored, input, &[]).map(|it| it.0);
    let more = |stored| rows_for(stored, log(&sandbox, "61,b,x,hello\n"));
    let plain = sandbox.import("g.csv", "a,b,1\n", &[]).unwrap();
    assert_refused(more(plain), &["option continue", "no column kind"]);
    let rows = graph(&sandbox, log(&sandbox, "60,a,x,hello\n"), &[], None).unwrap();
    let with = |given: GivenOptions| sandbox.create(table(&rows), given).unwrap();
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
    let rows = rows_for(narrow.clone(), blank()).unwrap();
    assert!(lines(&rows)[0].starts_with("b|b|2|filtered|hello|NULL"));
    assert_refused(more(narrow), &["have 2 numbers, and these have 13"]);
    let foreign = "ts;author;text;embedding\n1;a;hello;[1,0,0,0,0,0,0,0,0,0,0,0,0]\n";
    let foreign = create(&sandbox, Input::Files(sandbox.write("f.csv", foreign)), &[]);
    assert_refused(more(foreign), &["not this encoder's"]);
}
