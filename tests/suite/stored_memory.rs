//! TGN's memory, as one process leaves it to the next.

use libtest_mimic::Trial;

use crate::sandbox::Sandbox;

const SETUP: &str = "
    CREATE GRAPH g AS SELECT value * value % 397 AS src, value * 7 % 101 AS dst,
        to_timestamp(value / 2 * 60) AS ts, value * 13 % 89 / 4.0 AS amount FROM range(9000);
    TRAIN MODEL m USING TGN ON g WHERE ts >= to_timestamp(600) AND ts < to_timestamp(20000)
        WITH (dim = 8, time_dim = 6, neighbors = 3, features = 'amount', batch_size = 500, epochs = 1);
    EXPORT MODEL m TO 'm.safetensors'";

fn scores(sandbox: &Sandbox, model: &str, seconds: u32) -> Vec<f64> {
    let score = format!("score('{model}', value, value * 3 % 101, to_timestamp({seconds}))");
    let rows = sandbox.json(&format!("SELECT {score} AS score FROM range(400)"));
    Vec::from_iter(rows.iter().map(|row| row["score"].as_f64().unwrap()))
}

/// The scores of a copy, which has no checkpoint and so replays every edge.
fn replayed(sandbox: &Sandbox, seconds: u32) -> Vec<f64> {
    sandbox.csv("IMPORT MODEL copy FROM 'm.safetensors' ON g");
    let scores = scores(sandbox, "copy", seconds);
    sandbox.csv("DROP MODEL copy");
    scores
}

/// The bytes of each checkpoint in the database.
fn checkpoints(sandbox: &Sandbox) -> Vec<Vec<u8>> {
    let files = std::fs::read_dir(sandbox.path("db/index")).unwrap();
    let paths = files.map(|file| file.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|it| it == "cache"));
    paths.map(|path| std::fs::read(path).unwrap()).collect()
}

fn no_change_to_the_graph_leaves_a_stale_memory() {
    const NOW: u32 = 300_000;
    let sandbox = Sandbox::new();
    sandbox.csv(SETUP);
    let mut before = scores(&sandbox, "m", NOW);
    let mut stored = checkpoints(&sandbox);
    assert_eq!(stored.len(), 1);
    // The last of these lies before the training range.
    for seconds in [NOW, 262_000, 200_000, 300] {
        assert_eq!(scores(&sandbox, "m", seconds), replayed(&sandbox, seconds));
        assert_eq!(checkpoints(&sandbox), stored);
    }
    let newer = "SELECT value % 450, value % 90, to_timestamp(270000 + value), 1.0 FROM range(700)";
    for (change, is_kept) in [
        (&*format!("INSERT INTO g {newer}"), true),
        ("DELETE FROM g WHERE ts > to_timestamp(270400)", true),
        (
            "UPDATE g SET amount = 9 WHERE ts >= to_timestamp(269000)",
            true,
        ),
        (
            "INSERT INTO g VALUES (4, 999, to_timestamp(100000), 2)",
            false,
        ),
        (
            "UPDATE g SET amount = 50 WHERE ts < to_timestamp(200000)",
            false,
        ),
        ("UPDATE g SET dst = 5 WHERE src = 9", false),
        ("DELETE FROM g WHERE src = 16", false),
        ("DELETE FROM g WHERE src = 25; COMPACT DATABASE", false),
    ] {
        sandbox.csv(change);
        let expected = replayed(&sandbox, NOW);
        assert_ne!(expected, before, "{change}");
        // The second process starts from what the first one left.
        for _ in 0..2 {
            assert_eq!(scores(&sandbox, "m", NOW), expected, "{change}");
        }
        let now = checkpoints(&sandbox);
        assert_eq!((now.len(), now == stored), (1, is_kept), "{change}");
        (before, stored) = (expected, now);
    }
}

fn a_change_that_is_rolled_back_leaves_no_memory() {
    let sandbox = Sandbox::new();
    sandbox.csv(SETUP);
    sandbox.csv(
        "BEGIN; UPDATE g SET amount = 50 WHERE src < 200;
         SELECT score('m', 1, 2, to_timestamp(300000)); ROLLBACK;
         UPDATE g SET amount = 3 WHERE ts > to_timestamp(269000)",
    );
    assert_eq!(scores(&sandbox, "m", 300_000), replayed(&sandbox, 300_000));
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        no_change_to_the_graph_leaves_a_stale_memory,
        a_change_that_is_rolled_back_leaves_no_memory,
    ]
}
