//! Public data sets, held to the counts that are known of them.

use std::path::PathBuf;

use tidegraph_io::{Input, write_json_lines};
use tidegraph_storage::Snapshot;

use crate::reddit;
use crate::sandbox::{Given, Sandbox, lines, slices, types, zstd_long};

tests![edge_lists, the_forum_row_for_row, wallstreetbets];

pub fn folder() -> PathBuf {
    let beside = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../../shared");
    std::env::var_os("TIDEGRAPH_SHARED")
        .map_or_else(beside, PathBuf::from)
        .join("data")
}

fn path(name: &str) -> String {
    folder().join(name).to_str().unwrap().to_owned()
}

/// Edges, nodes and loops.
fn counts(graph: &Snapshot) -> [u64; 3] {
    let summary = graph.summary();
    [graph.len(), summary.nodes, summary.loops]
}

fn edge_lists() {
    let sandbox = Sandbox::new();
    let import = |name, given: Given| sandbox.create(Input::Files(path(name)), given).unwrap();
    assert_eq!(
        counts(&import("forum/edges.csv.gz", &[])),
        [211_977, 38_438, 16_770]
    );
    assert_eq!(
        counts(&import("benchmarks/CollegeMsg.txt.gz", &[]))[..2],
        [59_835, 1899]
    );
    assert_eq!(
        counts(&import("benchmarks/sx-mathoverflow.txt.gz", &[])),
        [506_550, 24_818, 116_109]
    );
    let enron = import("benchmarks/ml_enron.csv.gz", &[]);
    assert_eq!(
        (counts(&enron), types(&enron)),
        ([125_235, 184, 16_410], "label BIGINT, idx BIGINT".into())
    );
    let bitcoin = import(
        "benchmarks/soc-sign-bitcoinotc.csv.gz",
        &[("columns", "src, dst, rating, ts")],
    );
    assert_eq!(
        (bitcoin.len(), types(&bitcoin)),
        (35_592, "rating BIGINT".into())
    );
    assert_eq!(sandbox.notices(), "");
}

/// The paths of a subreddit's two tables: as they are, and as Pushshift would give them.
fn dumps(sandbox: &Sandbox, subreddit: &str) -> [[String; 2]; 2] {
    let csv = ["submissions", "comments"].map(|table| path(&format!("{subreddit}/{table}.csv.gz")));
    let json = [0, 1].map(|table| {
        let mut json = Vec::new();
        write_json_lines(&mut json, &sandbox.table(&csv[table], &[]).unwrap()).unwrap();
        sandbox.write(&format!("{table}.zst"), zstd_long(json))
    });
    [csv, json]
}

fn the_forum_row_for_row() {
    let sandbox = Sandbox::new();
    let expected = lines(&sandbox.table(&path("forum/edges.csv.gz"), &[]).unwrap());
    for [posts, comments] in dumps(&sandbox, "forum") {
        let edges = reddit::read(&sandbox, &posts, &comments, &[]).unwrap();
        assert!(
            lines(&edges.project(&[0, 1, 2]).unwrap()) == expected,
            "from {posts}"
        );
    }
}

fn wallstreetbets() {
    let sandbox = Sandbox::new();
    for [posts, comments] in dumps(&sandbox, "wsb") {
        let edges = reddit::read(&sandbox, &posts, &comments, &[]).unwrap();
        let input = Input::Rows {
            schema: edges.schema(),
            batches: slices(&edges, 8192),
        };
        assert_eq!(
            counts(&sandbox.create(input, &[]).unwrap()),
            [36_030, 17_934, 14_569]
        );
    }
}
