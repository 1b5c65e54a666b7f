//! Sampling, training and scoring, across threads, processes and later inserts, and their metrics.

use std::process::Command;

use libtest_mimic::Trial;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph::{Database, Monitor, Output};

use crate::sandbox::{FORUM, Sandbox, cells};

fn samples_do_not_depend_on_threads_or_on_how_edges_arrived() {
    let sandbox = Sandbox::new();
    sandbox.csv(&format!(
        "{FORUM};
        CREATE GRAPH pieces WITH (resolution = '5 minutes') AS SELECT * FROM g WHERE ts >= '2021-01-15';
        INSERT INTO pieces SELECT * FROM g WHERE ts < '2021-01-15'"
    ));
    let samples = |graph: &str, threads| {
        let sql = format!("SAMPLE NEGATIVE DINS FROM {graph} WITH (seed = 3, batch_size = 100)");
        sandbox
            .run(&["--format", "csv", "--threads", threads, "-c", &sql], "")
            .stdout
    };
    let expected = samples("g", "1");
    assert!(expected.lines().count() > 28_000);
    assert!(samples("g", "2") == expected && samples("pieces", "2") == expected);
}

fn a_model_outlasts_its_process_and_ignores_later_edges() {
    let sandbox = Sandbox::new();
    let scores = "SELECT score('m', src, dst, ts), score('m', src, 'newcomer', ts) FROM g WHERE ts < '2021-04-01'";
    let first = sandbox.csv(&format!(
        "{FORUM}; TRAIN MODEL m USING PULSE ON g WITH (epochs = 1); {scores}"
    ));
    sandbox.csv("INSERT INTO g SELECT src, 'newcomer', ts + INTERVAL '100 days' FROM g");
    let later = sandbox.csv(scores);
    assert!(later.lines().count() == 4001 && first.ends_with(&later));
}

fn recommending_for_an_unknown_node_suggests_a_similar_id() {
    let sandbox = Sandbox::new();
    sandbox.csv(
        "CREATE GRAPH g AS SELECT * FROM (VALUES ('Annika', 'bob', 1), ('bob', 'Zoë', 2)) AS t(src, dst, ts);
        TRAIN MODEL m USING EDGEBANK ON g WITH (split = '100/0/0')",
    );
    let notice = |id: &str| {
        sandbox
            .run(
                &["-c", &format!("SELECT * FROM recommend('m', '{id}')")],
                "",
            )
            .stderr
    };
    for typed in ["annika", "Anika", "Annkia", "Annikaa", "Annoka", " Annika "] {
        assert!(notice(typed).contains("did you mean 'Annika'?"), "{typed}");
    }
    assert!(notice("zoë").contains("did you mean 'Zoë'?"));
    assert!(notice("carol").ends_with("no node 'carol', so it is answered as a new one\n"));
    assert_eq!(notice("bob"), "");
}

fn uniformly_random_edges_score_one_half() {
    let sandbox = Sandbox::new();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut node = || rng.random_range(0..2000);
    let edges: String = (0..20_000)
        .map(|at| format!("{} {} {}\n", node(), node(), 60 * at))
        .collect();
    sandbox.write("edges.txt", edges);
    sandbox
        .csv("CREATE GRAPH g FROM 'edges.txt'; TRAIN MODEL m USING PULSE ON g WITH (epochs = 2)");
    let auc = sandbox.number("SELECT auc FROM (EVALUATE MODEL m WITH (negatives = 'random'))");
    // Four standard errors, for 3,000 edges against 3,000 negatives.
    assert!((auc - 0.5).abs() < 0.03, "{auc}");
}

fn metrics_match_scikit_learn() {
    const ORACLE: &str = "
import csv, sys
from sklearn.metrics import average_precision_score, roc_auc_score
for path in sys.argv[1:]:
    rows = list(csv.DictReader(open(path)))
    for kind in ['sender', 'receiver', 'loop', '6h', '12h', '24h', 'overall']:
        kept = [r for r in rows if r['label'] == '1' or kind in (r['kind'], 'overall')]
        labels, scores = [int(r['label']) for r in kept], [float(r['score']) for r in kept]
        print(roc_auc_score(labels, scores), average_precision_score(labels, scores))
";
    let sandbox = Sandbox::new();
    sandbox.csv(&format!(
        "{FORUM}; TRAIN MODEL pulse USING PULSE ON g WITH (epochs = 1); TRAIN MODEL bank USING EDGEBANK ON g;
        COPY (EVALUATE MODEL pulse WITH (detail = true)) TO 'pulse.csv';
        COPY (EVALUATE MODEL bank WITH (detail = true)) TO 'bank.csv'"
    ));
    let files = [sandbox.path("pulse.csv"), sandbox.path("bank.csv")];
    let oracle = Command::new("python3")
        .args(["-c", ORACLE])
        .args(files)
        .output()
        .unwrap();
    assert!(
        oracle.status.success(),
        "{}",
        String::from_utf8_lossy(&oracle.stderr)
    );
    let expected = String::from_utf8(oracle.stdout).unwrap();
    let expected = Vec::from_iter(
        expected
            .split_whitespace()
            .map(|value| value.parse::<f64>().unwrap()),
    );
    let rows = sandbox.json(
        "EVALUATE MODEL pulse; EVALUATE MODEL bank;
        SELECT auc(label, score) AS auc, average_precision(label, score) AS ap FROM 'bank.csv'",
    );
    let ours = Vec::from_iter(
        rows.iter()
            .flat_map(|row| ["auc", "ap"].map(|metric| row[metric].as_f64().unwrap())),
    );
    assert_eq!((ours.len(), expected.len()), (30, 28));
    for (ours, expected) in ours.iter().zip(expected.iter().chain(&expected[26..])) {
        assert!((ours - expected).abs() < 1e-12, "{ours} against {expected}");
    }
}

fn cancelling_keeps_the_best_finished_epoch() {
    let sandbox = Sandbox::new();
    let monitor = std::sync::Arc::new_cyclic(|this: &std::sync::Weak<tidegraph::Monitor>| {
        let this = this.clone();
        tidegraph::Monitor::new(move |event| match event {
            tidegraph::Event::Progress(progress) if progress.task.contains("epoch 3") => {
                this.upgrade().unwrap().cancel()
            }
            _ => {}
        })
    });
    let database = tidegraph::Database::open(sandbox.path("db")).unwrap();
    let sql = format!(
        "{FORUM}; TRAIN MODEL m USING PULSE ON g WITH (epochs = 500, patience = 500); DROP MODEL m"
    );
    let outputs = Vec::from_iter(
        database
            .run(&sql, &monitor)
            .map(|output| output.err().map(|error| error.kind())),
    );
    assert_eq!(outputs, [None, None, Some(tidegraph::ErrorKind::Cancelled)]);
    assert_eq!(
        database.execute("EVALUATE MODEL m").unwrap()[0].num_rows(),
        7
    );
}

fn a_result_keeps_its_model_while_that_is_replaced() {
    let sandbox = Sandbox::new();
    let database = Database::open(sandbox.path("db")).unwrap();
    let create = "CREATE GRAPH g AS SELECT * FROM simulated_forum(edges => 40000);
                  TRAIN MODEL m USING EDGEBANK ON g";
    database.execute(create).unwrap();
    let query = "SELECT score('m', src, dst, ts) FROM g";
    let expected = cells(&database.execute(query).unwrap());
    let Ok(Output::Rows(mut rows)) = database.run(query, &Monitor::default()).finish() else {
        panic!("a query gives rows");
    };
    let mut batches = vec![rows.next().unwrap().unwrap()];
    let replace = "TRAIN OR REPLACE MODEL m USING EDGEBANK ON g WITH (lead = '30 days')";
    database.execute(replace).unwrap();
    batches.extend(rows.map(Result::unwrap));
    assert!(cells(&batches) == expected);
    assert!(cells(&database.execute(query).unwrap()) != expected);
}

fn an_unseen_item_is_recommended_senders() {
    let printed = Sandbox::new().csv(
        "CREATE GRAPH g WITH (bipartite = true) AS
         SELECT 'user' || (value % 3) AS src, 'item' || (value % 5) AS dst, value AS ts FROM range(100);
         TRAIN MODEL m USING EDGEBANK ON g;
         SELECT node FROM recommend('m', 'new', side => 'dst') ORDER BY node",
    );
    assert!(
        printed.ends_with("node\nuser0\nuser1\nuser2\n"),
        "{printed}"
    );
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        samples_do_not_depend_on_threads_or_on_how_edges_arrived,
        a_model_outlasts_its_process_and_ignores_later_edges,
        recommending_for_an_unknown_node_suggests_a_similar_id,
        uniformly_random_edges_score_one_half,
        metrics_match_scikit_learn,
        a_result_keeps_its_model_while_that_is_replaced,
        an_unseen_item_is_recommended_senders,
        cancelling_keeps_the_best_finished_epoch,
    ]
}
