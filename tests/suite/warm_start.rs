//! `init_from`: every kind of network goes on from a stored model. `init_from.slt` has the rules.

use std::collections::HashMap;

use libtest_mimic::Trial;
use tidegraph::Database;

use crate::sandbox::{Sandbox, cells};

const SETUP: &str = "
    CREATE GRAPH g AS SELECT value * value % 47 AS src, value * 7 % 53 AS dst,
        to_timestamp(value * 1800) AS ts, value % 89 + value / 9.0 AS amount, value % 7 < 2 AS flag
    FROM range(900);
    CREATE TABLE users AS SELECT value AS id, value * 37 % 101 AS balance FROM range(53)";
const KINDS: [(&str, &str); 6] = [
    ("pulse", "dim = 8"),
    ("tgn", "dim = 8, time_dim = 6, neighbors = 3"),
    ("tgat", "dim = 8, time_dim = 6, neighbors = 2"),
    ("graphmixer", "dim = 8, time_dim = 6, neighbors = 3"),
    (
        "dygformer",
        "dim = 8, time_dim = 6, neighbors = 3, channel_dim = 4",
    ),
    ("tdgnn", "dim = 8, time_dim = 6, decoders = 2"),
];

/// The features and the attributes have other means by the second training, so a model that measured
/// them again would give other values for the same weights.
fn steps_of_no_size_change_nothing(kind: &str, options: &str, value: &str) {
    let sandbox = Sandbox::new();
    let database = Database::open(sandbox.path("db")).unwrap();
    let run = |sql: &str| cells(&database.execute(sql).unwrap());
    run(SETUP);
    run(&format!(
        "TRAIN MODEL old USING {kind} ON g WHERE ts < '1970-01-10' WITH ({options}, epochs = 1,
             nodes = 'users', features = 'amount, users.balance');
         UPDATE users SET balance = balance * 3 WHERE id < 20"
    ));
    let largest_change = |rate: f64| -> f64 {
        run(&format!(
            "TRAIN OR REPLACE MODEL new USING {kind} ON g
             WITH (init_from = 'old', learning_rate = {rate:e}, epochs = 1, seed = 1)"
        ));
        let [old, new] = ["'old'", "'new'"].map(|model| value.replace("MODEL", model));
        let rows = run(&format!("SELECT max(abs({old} - {new})) FROM g"));
        rows[0][0].parse().unwrap()
    };
    assert!(largest_change(1e-12) < 1e-6);
    assert!(largest_change(1e-2) > 1e-3);
}

/// Without a validation range, nothing is calibrated. The later edges have larger numbers, and their
/// classes come in another order.
fn numbers_keep_their_unit_and_classes_their_order() {
    for target in ["amount", "amount - 30", "'c' || src % 3"] {
        let sandbox = Sandbox::new();
        let train = |name: &str, range: &str, options: &str| {
            format!(
                "TRAIN MODEL {name} USING PULSE ON g WHERE ts {range} PREDICT {target} FOR EACH edge
                 WITH ({options}, split = '100/0/0', epochs = 1)"
            )
        };
        let old = train("old", "< to_timestamp(502 * 1800)", "dim = 8");
        let new = train(
            "new",
            ">= to_timestamp(502 * 1800)",
            "init_from = 'old', learning_rate = 1e-12",
        );
        sandbox.csv(&format!("{SETUP}; {old}; {new}"));
        let [old, new] = ["old", "new"]
            .map(|name| sandbox.json(&format!("SELECT * FROM predict('{name}', k => 20)")));
        assert_eq!(old.len(), 20);
        for (old, new) in old.iter().zip(&new) {
            let ratio = old["score"].as_f64().unwrap() / new["score"].as_f64().unwrap();
            assert!(
                (ratio - 1.0).abs() < 1e-4 && old["class"] == new["class"],
                "{old} {new}"
            );
        }
    }
}

/// Runs `sql`, and gives what `DESCRIBE m` then says.
fn described(sandbox: &Sandbox, sql: &str) -> HashMap<String, String> {
    let database = Database::open(sandbox.path("db")).unwrap();
    let rows = cells(&database.execute(&format!("{sql}; DESCRIBE m")).unwrap());
    HashMap::from_iter(rows.iter().map(|row| (row[0].clone(), row[1].clone())))
}

fn options_and_cuts_follow_the_stored_model() {
    let sandbox = Sandbox::new();
    let train = |range: &str, options: &str| {
        let sql =
            format!("TRAIN OR REPLACE MODEL m USING TGN ON g {range} WITH (epochs = 1, {options})");
        described(&sandbox, &sql)
    };
    sandbox.csv(SETUP);
    let early = "WHERE ts < to_timestamp(800 * 1800)";
    let first = train(
        early,
        "dim = 8, time_dim = 6, negatives = 'random', batch_size = 50",
    );
    let again = train(early, "init_from = 'm', dropout = 0.3");
    for name in [
        "dim",
        "negatives",
        "batch_size",
        "validation_range",
        "test_range",
    ] {
        assert_eq!(again[name], first[name], "{name}");
    }
    assert_eq!([&again["init_from"], &again["dropout"]], ["m", "0.3"]);

    // The default cuts of all 900 edges would lie among the first 800, so the last 100 are split.
    train(early, "init_from = 'm', split = '100/0/0'");
    let later = train("WHERE ts >= '1970-01-03'", "init_from = 'm'");
    assert_eq!(
        later["train_range"],
        "from 1970-01-03 00:00:00 to 1970-01-19 03:00:00"
    );
    assert_eq!(
        later["validation_range"],
        "from 1970-01-19 03:00:00 to 1970-01-19 10:30:00"
    );

    let outcome = sandbox.run(&["-c", "EVALUATE MODEL m WHERE ts < '1970-01-03'"], "");
    assert!(
        outcome.stderr.contains("trained on 96 of these 96 edges"),
        "{outcome:?}"
    );
}

fn a_model_keeps_the_time_code_that_it_was_stored_with() {
    let facts = described(
        &Sandbox::new(),
        "CREATE GRAPH g AS SELECT src, dst, ts + INTERVAL '1 year' AS ts FROM simulated_forum(edges => 500);
         IMPORT MODEL old FROM 'extensions/networks/tests/formats/graphmixer-1.safetensors' ON g;
         TRAIN MODEL m USING GRAPHMIXER ON g WITH (init_from = 'old', epochs = 1)",
    );
    assert_eq!(
        [&facts["time_scale"], &facts["directed"]],
        ["linear", "false"]
    );
}

pub fn trials() -> Vec<Trial> {
    let mut trials = crate::trials![
        numbers_keep_their_unit_and_classes_their_order,
        options_and_cuts_follow_the_stored_model,
        a_model_keeps_the_time_code_that_it_was_stored_with,
    ];
    for (kind, sizes) in KINDS {
        // A label's scores are calibrated anew, so its embeddings are compared.
        let tasks = [
            ("links", "lead = '1 hour'", "score(MODEL, src, dst, ts)"),
            (
                "labels",
                "label = 'flag'",
                "array_sum(embedding(MODEL, src, ts))",
            ),
        ];
        for (task, options, value) in tasks.into_iter().skip(usize::from(kind == "tdgnn")) {
            trials.push(Trial::test(
                format!("warm_start::{task}::{kind}"),
                move || {
                    steps_of_no_size_change_nothing(kind, &format!("{sizes}, {options}"), value);
                    Ok(())
                },
            ));
        }
    }
    trials
}
