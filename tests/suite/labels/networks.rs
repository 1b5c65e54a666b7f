//! Every network takes every task and every type of target, scores rows that are not stored, and is
//! explained.

use libtest_mimic::Trial;
use serde_json::Value;

use crate::sandbox::Sandbox;

const KINDS: [(&str, &str); 5] = [
    ("PULSE", "layers = 1"),
    ("TDGNN", "time_dim = 4, neighbors = 2, decoders = 2"),
    ("TGN", "time_dim = 4, neighbors = 2"),
    ("GRAPHMIXER", "time_dim = 4, neighbors = 2, layers = 1"),
    (
        "DYGFORMER",
        "time_dim = 4, neighbors = 1, channel_dim = 4, layers = 1",
    ),
];

/// Only the amount decides whether a payment is fraud, its fee and its band.
const PAYMENTS: &str = "
    CREATE GRAPH g WITH (bipartite = true) AS
    SELECT value * 31 % 90 AS src, value * 17 % 23 AS dst, to_timestamp(value * 60) AS ts, amount,
        value * value % 7919 % 10 AS noise, amount > 60 AS fraud, amount / 10 - 1007 AS fee,
        CASE WHEN amount < 30 THEN 'low' WHEN amount < 70 THEN 'middle' ELSE 'high' END AS band
    FROM (SELECT value, value * value * 13 % 9973 / 100.0 AS amount FROM range(2000));
    CREATE TABLE incoming AS SELECT 1 AS src, 1 AS dst, max(ts) AS ts, 3 AS noise, id, t.amount
    FROM g, (VALUES (1, 3.0), (2, 95.0), (3, 5e30), (4, -5e30), (5, NULL)) AS t(id, amount) GROUP BY ALL";

/// A shop receives as many payments a day as its size says. Those from 60 on have none.
const SHOPS: &str = "
    CREATE TABLE shops AS SELECT value AS id, 1 + value * value % 101 % 5 AS size FROM range(600);
    CREATE GRAPH g WITH (bipartite = true) AS
    SELECT (id * 7 + day.value + copy.value) % 50 AS src, id AS dst,
        to_timestamp(day.value * 86400 + id * 60 + copy.value) AS ts
    FROM shops, range(12) day, range(5) copy WHERE copy.value < size AND id < 60";

struct Network {
    sandbox: Sandbox,
    kind: &'static str,
    sizes: &'static str,
}

impl Network {
    fn train(&self, question: &str, options: &str) {
        let Self { kind, sizes, .. } = self;
        self.sandbox.csv(&format!(
            "TRAIN OR REPLACE MODEL m USING {kind} ON g PREDICT {question}
            WITH ({options}, {sizes}, dim = 16, dropout = 0, learning_rate = 0.01, epochs = 8)"
        ));
    }

    /// Every column of the query's one row must be true.
    #[track_caller]
    fn check(&self, sql: &str) {
        let rows = self.sandbox.json(sql);
        let is_true = |row: &Value| row.as_object().unwrap().values().all(|it| *it == true);
        assert!(rows.len() == 1 && is_true(&rows[0]), "{sql}\n{rows:?}");
    }

    /// A stored row has the same score when it is given, and its contributions add up to `total`.
    #[track_caller]
    fn check_rows(&self, total: &str) {
        self.check(
            "SELECT count(*) > 100 AS many, max(abs(e.score - p.score)) < 1e-3 AS same
            FROM (EVALUATE MODEL m WITH (detail = true)) e JOIN predict('m', rows => 'g') p USING (ts)",
        );
        self.check(&format!(
            "CREATE TEMP TABLE parts AS SELECT * FROM explain('m', rows => 'incoming');
            SELECT count(*) = 5 AS each, max(abs(total - {total})) < 1e-3 AS adds_up,
                (SELECT feature = 'amount' AND value = 3 FROM parts WHERE row = 1 LIMIT 1) AS cause,
                (SELECT feature = 'amount' FROM explain('m') LIMIT 1) AS importance
            FROM (SELECT *, row_number() OVER () AS row FROM predict('m', rows => 'incoming')) p
            JOIN (SELECT row, sum(contribution) AS total FROM parts GROUP BY row) e USING (row)"
        ));
    }
}

fn edges(network: &Network) {
    let features = "features = 'amount, noise'";
    network.sandbox.csv(PAYMENTS);
    network.train("fraud FOR EACH edge", features);
    network.check("SELECT auc > 0.97 AS good FROM (EVALUATE MODEL m)");
    network.check_rows("ln(score / (1 - score))");
    network.check(
        "SELECT bool_and((score > 0.5) = (amount > 60)) AS right,
            bool_and(score BETWEEN 1e-5 AND 1 - 1e-5) AS modest
        FROM predict('m', rows => 'incoming')",
    );

    network.train("fee FOR EACH edge", features);
    network.check("SELECT rmse < 0.4 * floor_rmse AS good FROM (EVALUATE MODEL m)");
    network.check_rows("score");
    network.check(
        "SELECT max(abs(score + 1002)) < 15 AS modest FROM predict('m', rows => 'incoming')",
    );

    network.train("band FOR EACH edge", features);
    network.check("SELECT accuracy > 0.8 AS good FROM (EVALUATE MODEL m)");
    network.check(
        "SELECT bool_and(class = CASE WHEN amount < 30 THEN 'low' ELSE 'high' END) AS right
        FROM predict('m', rows => 'incoming') WHERE id < 3",
    );
    network.check_rows("ln(score / (1 - score))");
}

fn nodes(network: &Network) {
    network.sandbox.csv(SHOPS);
    network.train("count(*) FOR EACH dst", "horizon = '1 day'");
    network.check("SELECT rmse < 0.7 AS good FROM (EVALUATE MODEL m)");
    network.check(
        "SELECT abs(sum(contribution) - score('m', 7, '1970-01-10', side => 'dst')) < 1e-3 AS adds_up
        FROM explain('m', 7, at => '1970-01-10', side => 'dst')",
    );
    network.check(
        "SELECT count(*) = 60 AS each, bool_and(side = 'dst') AS side FROM predict('m', k => 1000)",
    );
    for call in [
        "score('m', 7, now(), side => 'src')",
        "* FROM predict('m', side => 'src')",
    ] {
        let outcome = network.sandbox.run(&["-c", &format!("SELECT {call}")], "");
        assert!(
            outcome.stderr.contains("predicts for the side 'dst'"),
            "{outcome:?}"
        );
    }

    let attributes = "dst_nodes = 'shops', features = 'shops.large'";
    network
        .sandbox
        .csv("ALTER TABLE shops ADD COLUMN large BOOLEAN; UPDATE shops SET large = size > 2");
    network.train("size > 2 FOR EACH dst", attributes);
    network.check("SELECT auc > 0.99 AS good FROM (EVALUATE MODEL m)");
    network.check("SELECT feature = 'shops.large' AS cause FROM explain('m', 500) LIMIT 1");

    network.sandbox.csv(
        "DROP MODEL m; ALTER GRAPH g RENAME TO sales;
        CREATE GRAPH g WITH (bipartite = false) AS SELECT src + 1000 AS src, dst, ts FROM sales",
    );
    network.train("count(*) > 2 FOR EACH node", "horizon = '1 day'");
    network.check("SELECT auc > 0.9 AS good FROM (EVALUATE MODEL m)");
}

pub fn trials() -> Vec<Trial> {
    let tests = [("edges", edges as fn(&Network)), ("nodes", nodes)];
    let of_kind = |(kind, sizes): (&'static str, &'static str)| {
        tests.map(|(name, test)| {
            Trial::test(format!("labels::networks::{name}::{kind}"), move || {
                let sandbox = Sandbox::new();
                test(&Network {
                    sandbox,
                    kind,
                    sizes,
                });
                Ok(())
            })
        })
    };
    KINDS.into_iter().flat_map(of_kind).collect()
}
