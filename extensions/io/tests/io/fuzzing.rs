//! Damaged files give rows or an error, and never a panic or text that is not UTF-8.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph_io::{Input, timestamps};

use crate::exports::hard_edges;
use crate::mutation::{cases, mutated};
use crate::sandbox::{GivenOptions, Sandbox, edges};

/// Reads a file in both ways, and tells whether it made a graph.
fn read(sandbox: &Sandbox, name: &str, content: &[u8], given: GivenOptions) -> bool {
    let path = sandbox.write(name, content);
    let table = sandbox.table(&path, given);
    let graph = sandbox
        .create(Input::Files(path), given)
        .map(|graph| edges(&graph));
    for column in table.iter().chain(&graph).flat_map(|batch| batch.columns()) {
        column.to_data().validate_full().unwrap();
    }
    graph.is_ok()
}

fn exported(sandbox: &Sandbox, name: &str) -> Vec<u8> {
    let path = sandbox.export(name, &hard_edges(6), 6, &[]).unwrap();
    std::fs::read(path).unwrap()
}

#[test]
fn text_files() {
    let (mut sandbox, random) = (Sandbox::new(), &mut Xoshiro256PlusPlus::seed_from_u64(4));
    let mut seeds = Vec::from(["a.csv", "a.tsv", "a.jsonl"].map(|name| exported(&sandbox, name)));
    seeds.push("% a list\n# src dst ts\n#é b 1.5\n2  3 2021-01-31\n".into());
    seeds.push("Title\n;u;i;ts;w\n0;a;b;31.01.2021 09:30;1.234,5\n".into());
    seeds.push("a,b,1\n".into());
    seeds.push("é::\"b::\\\"\"::1\nb::é\\é::2\n".into());
    seeds.push("% bip positive\n1 2 1 5\n".into());
    seeds.push(",0,1,2\n0,a,b,1\n".into());
    seeds.push("user_id,item_id,timestamp,state_label,f\n0,0,1.5,0,1,2\n1,é,2,1,3,4\n".into());
    seeds.push("[{\"src\": \"a\\\"\", \"dst\": 1,\n\"ts\": 2, \"v\": [1]},\n{}]".into());
    let choices: [GivenOptions; 9] = [
        &[("on_error", "skip"), ("quotes", "backslash")],
        &[("quotes", "single"), ("encoding", "shift_jis")],
        &[("on_error", "skip"), ("format", "jodie")],
        &[],
        &[("on_error", "skip")],
        &[("on_error", "skip"), ("header", "true")],
        &[
            ("on_error", "skip"),
            ("header", "false"),
            ("delimiter", " "),
        ],
        &[
            ("on_error", "skip"),
            ("columns", "src, dst, ts"),
            ("decimal", ","),
        ],
        &[("columns", "")],
    ];
    let mut graphs = 0;
    for case in 1..=cases(4000) {
        let content = mutated(seeds.choose(random).unwrap(), random);
        graphs += usize::from(read(
            &sandbox,
            "a.txt",
            &content,
            choices.choose(random).unwrap(),
        ));
        if case % 1000 == 0 {
            sandbox = Sandbox::new();
        }
    }
    assert!(
        graphs > cases(400),
        "only {graphs} cases got as far as a graph"
    );
}

#[test]
fn binary_files() {
    let (sandbox, random) = (Sandbox::new(), &mut Xoshiro256PlusPlus::seed_from_u64(5));
    for (name, count) in [("a.parquet", 2000), ("a.csv.gz", 100), ("a.csv.zst", 100)] {
        let (seed, mut refused) = (exported(&sandbox, name), 0);
        for _ in 0..cases(count) {
            let mut content = seed.clone();
            for _ in 0..random.random_range(1..4) {
                content[random.random_range(0..seed.len())] = random.random();
            }
            refused += usize::from(!read(&sandbox, name, &content, &[]));
        }
        assert!(
            refused > cases(count) / 4,
            "{name}: only {refused} were refused"
        );
    }
}

#[test]
fn times() {
    let seeds = [
        "2021-01-31T09:30:60.5+05:30",
        "1/31/2021 9:30 PM",
        "Sun, 31 Jan 2021 09:30:00 GMT",
        "-1.6e9",
        "1.234,5",
    ];
    let (random, mut read) = (&mut Xoshiro256PlusPlus::seed_from_u64(7), 0);
    for _ in 0..cases(50_000) {
        let text = mutated(seeds.choose(random).unwrap().as_bytes(), random);
        let texts: ArrayRef = Arc::new(StringArray::from_iter_values([String::from_utf8_lossy(
            &text,
        )]));
        read += usize::from(timestamps(&texts).is_ok());
    }
    assert!(read > cases(500));
}
