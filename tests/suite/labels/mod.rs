//! Models of node labels, through SQL: on simulated streams, on JODIE's files, and live.

mod networks;
mod properties;

use std::fmt::Write;

use libtest_mimic::Trial;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::sandbox::Sandbox;

const WINDOW: &str = "label = 'paid', window = '30 seconds'";
const SMALL: &str = "dim = 16, time_dim = 8, decoders = 2, epochs = 1";

/// A sandbox with the graph `g` of a simulated stream.
fn stream(arguments: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.csv(&format!(
        "CREATE TEMP VIEW log AS SELECT * FROM simulated_chat({arguments});
        CREATE GRAPH g AS SELECT * FROM chat_graph('log')"
    ));
    sandbox
}

fn test_auc(sandbox: &Sandbox, kind: &str, options: &str) -> f64 {
    sandbox.csv(&format!(
        "TRAIN OR REPLACE MODEL m USING {kind} ON g WITH ({options})"
    ));
    sandbox.number("SELECT auc FROM (EVALUATE MODEL m)")
}

fn only_a_model_that_reads_the_company_finds_its_signal() {
    let sandbox = stream("messages => 16000, signal => 'company'");
    let options = format!("{WINDOW}, split = '50/10/40'");
    let with_company = test_auc(&sandbox, "TDGNN", &options);
    assert!(with_company > 0.9, "{with_company}");
    // With about 150 positives, the AUC of noise has a deviation of 0.024.
    let text_alone = test_auc(&sandbox, "TDGNN", &format!("{options}, neighbors = 0"));
    assert!((text_alone - 0.5).abs() < 0.07, "{text_alone}");
}

/// A user's state is 1 at the second of two harsh edits in a row.
fn state_labels_of_a_bipartite_graph_are_learned() {
    let (sandbox, mut random) = (Sandbox::new(), Xoshiro256PlusPlus::seed_from_u64(0));
    let mut file =
        "user_id,item_id,timestamp,state_label,comma_separated_list_of_features\n".to_owned();
    let mut last = [0.0; 100];
    for second in 0..4000 {
        let (user, item) = (random.random_range(0..100), random.random_range(0..30));
        let (tone, noise): (f64, f64) = random.random();
        let label = u8::from(tone > 0.6 && last[user] > 0.6);
        last[user] = tone;
        writeln!(file, "{user},{item},{second}.0,{label},{tone},{noise}").unwrap();
    }
    sandbox.write("edits.csv", file);
    sandbox.csv("CREATE GRAPH g FROM 'edits.csv' WITH (format = 'jodie')");
    let task =
        "label = 'state_label', features = 'features', dim = 16, epochs = 6, learning_rate = 0.01";
    for (kind, sizes) in [
        ("TDGNN", ", time_dim = 4"),
        ("TGAT", ", time_dim = 4, neighbors = 2"),
        ("PULSE", ""),
    ] {
        let auc = test_auc(&sandbox, kind, &format!("{task}{sizes}"));
        // The row's own tone alone gives 0.86. TDGNN's state also holds the tone before.
        assert!(
            auc > if kind == "TDGNN" { 0.93 } else { 0.8 },
            "{kind}: {auc}"
        );
        let users =
            sandbox.number("SELECT count(*) FROM predict('m', k => 1000) WHERE stream IS NULL");
        assert_eq!(users, 100.0);
    }
}

/// The largest difference between the scores of `m` and of a twin that has never been asked.
const DRIFT: &str = "
    DROP MODEL IF EXISTS twin; IMPORT MODEL twin FROM 'm.safetensors' ON g;
    SELECT count(*) AS n, max(abs(a.score - b.score)) AS drift, sum(a.score) AS total
    FROM predict('m', k => 1000) a FULL JOIN predict('twin', k => 1000) b USING (node, last_ts);";

#[track_caller]
fn assert_no_drift(rows: &[serde_json::Value]) {
    let number = |row: &serde_json::Value, name: &str| row[name].as_f64().unwrap();
    assert!(
        rows.iter().all(|row| number(row, "drift") < 1e-5),
        "{rows:?}"
    );
    let has_changed =
        |pair: &[_]| (number(&pair[0], "total") - number(&pair[1], "total")).abs() > 1e-5;
    assert!(rows.windows(2).all(has_changed), "{rows:?}");
}

fn inserts_updates_and_deletes_reach_a_live_model_in_any_process() {
    let sandbox = stream("messages => 14000");
    sandbox.csv(&format!(
        "TRAIN MODEL m USING TDGNN ON g WHERE ts < '2021-01-01 13:00:00'
        WITH (label = 'paid', horizon = '10 minutes', split = '100/0/0', {SMALL});
        EXPORT MODEL m TO 'm.safetensors'"
    ));
    let changes = [
        "SELECT 1 WHERE false",
        "CREATE TEMP VIEW log AS SELECT * FROM simulated_chat(messages => 14200);
        INSERT INTO g SELECT * FROM chat_graph('log', continue => 'g')",
        "DELETE FROM g WHERE paid AND ts > '2021-01-01 15:30:00'",
        "INSERT INTO g SELECT * FROM g WHERE paid AND ts < '2021-01-01 15:00:00'",
        "UPDATE g SET embedding = NULL WHERE ts >= '2021-01-01 15:00:00' AND src LIKE '%3'",
        "UPDATE g SET ts = ts - INTERVAL '20 minutes' WHERE src LIKE '%5'",
        "DELETE FROM g WHERE src LIKE '%7' OR dst LIKE '%7'",
    ];
    let steps = changes.map(|change| format!("{change}; {DRIFT}"));
    sandbox.csv("BACKUP TO 'backup'");
    let in_one_process = sandbox.json(&steps.concat());
    assert_eq!(in_one_process.len(), steps.len());
    assert_no_drift(&in_one_process);

    std::fs::remove_dir_all(sandbox.path("db")).unwrap();
    std::fs::rename(sandbox.path("backup"), sandbox.path("db")).unwrap();
    assert_no_drift(&Vec::from_iter(
        steps.iter().flat_map(|step| sandbox.json(step)),
    ));
}

pub fn trials() -> Vec<Trial> {
    let own = crate::trials![
        only_a_model_that_reads_the_company_finds_its_signal,
        state_labels_of_a_bipartite_graph_are_learned,
        inserts_updates_and_deletes_reach_a_live_model_in_any_process,
    ];
    [own, networks::trials(), properties::trials()]
        .into_iter()
        .flatten()
        .collect()
}
