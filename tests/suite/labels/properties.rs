//! PREDICT on seeded random graphs: its targets are those of plain SQL, it sees nothing from its
//! cut-off on, and it finds nothing in random labels.

use std::fmt::Write;

use libtest_mimic::Trial;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::sandbox::Sandbox;

const HOUR: i64 = 3600;
/// The edges and the attributes lie within so many hours.
const HOURS: i64 = 400;
const FEATURES: &str = "amount, shop, users.level, users.plan";

/// A random database: the graph `g`, the timed table `users`, and `coins` with labels for each node.
struct World {
    sandbox: Sandbox,
    random: Xoshiro256PlusPlus,
    nodes: u32,
}

impl World {
    fn new(seed: u64, nodes: u32, edges: usize) -> Self {
        let mut world = Self {
            sandbox: Sandbox::new(),
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            nodes,
        };
        world.write_rows(edges, 0);
        let mut coins = "id,heads,pips,face\n".to_owned();
        for id in 0..nodes {
            let (heads, pips, face): (bool, u8, u8) = world.random.random();
            writeln!(coins, "{id},{heads},{pips},f{}", face % 4).unwrap();
        }
        world.sandbox.write("coins.csv", coins);
        let resolution = ["", "WITH (resolution = '1 hour')"][seed as usize % 2];
        world.sandbox.csv(&format!(
            "CREATE GRAPH g {resolution} AS {EDGES}; CREATE TABLE users AS {USERS};
            CREATE TABLE coins FROM 'coins.csv'"
        ));
        world
    }

    /// Writes edges and attributes from the hour `since` on, in no order. They have hubs, loops and
    /// NULLs. Most times are whole hours, so many are tied with each other and with a cut-off.
    fn write_rows(&mut self, count: usize, since: i64) {
        let (random, nodes) = (&mut self.random, self.nodes);
        let mut edges = "src,dst,at,amount,shop,heads\n".to_owned();
        let mut users = "id,at,level,plan\n".to_owned();
        for row in 0..count {
            let [src, dst] =
                [(); 2].map(|()| (random.random::<f64>().powi(2) * f64::from(nodes)) as u32);
            let dst = if random.random_bool(0.1) { src } else { dst };
            let hour = if row % 20 == 0 {
                since
            } else {
                random.random_range(since..HOURS)
            };
            let at =
                hour * HOUR + i64::from(random.random_bool(0.3)) * random.random_range(0..HOUR);
            let amount = Some(random.random_range(-20..200)).filter(|_| random.random_bool(0.9));
            let amount = amount.map_or(String::new(), |it| format!("{}", f64::from(it) / 4.0));
            let (shop, heads) = (random.random_range(0..4), random.random::<bool>());
            writeln!(edges, "{src},{dst},{at},{amount},k{shop},{heads}").unwrap();
            if row % 4 == 0 {
                writeln!(users, "{dst},{at},{amount},p{shop}").unwrap();
            }
        }
        self.sandbox.write("edges.csv", edges);
        self.sandbox.write("users.csv", users);
    }

    fn train(&self, kind: &str, question: &str, options: &str) {
        (self.sandbox).csv(&format!(
            "TRAIN OR REPLACE MODEL m USING {kind} ON g PREDICT {question} WITH ({options})"
        ));
    }
}

const EDGES: &str = "SELECT src, dst, to_timestamp(at) AS ts, amount, shop, heads FROM 'edges.csv'";
const USERS: &str = "SELECT id, to_timestamp(at) AS ts, level, plan FROM 'users.csv'";

/// A target, and the same over a left join, in which a node without an edge has one row of NULLs.
const TARGETS: [(&str, &str); 7] = [
    ("count(*) = 0", "(count(g.ts) = 0)::INT"),
    (
        "count(*) FILTER (WHERE src <> dst)",
        "count(g.ts) FILTER (WHERE src <> dst)",
    ),
    ("sum(amount)", "coalesce(sum(amount), 0)"),
    ("avg(amount) > 22", "(avg(amount) > 22)::INT"),
    ("count(DISTINCT shop)", "count(DISTINCT shop)"),
    ("max(amount) - min(amount)", "max(amount) - min(amount)"),
    ("min(shop)", "min(shop)"),
];

fn targets_equal_plain_sql() {
    for seed in 0..3 {
        let mut world = World::new(seed, 150, 1500);
        for (target, plain) in TARGETS {
            let random = &mut world.random;
            let (each, ends) = [("src", "src"), ("dst", "dst"), ("node", "src, dst")]
                .choose(random)
                .unwrap();
            let [horizon, active, every, start] =
                [6..30, 5..80, 7..40, 50..250].map(|it| random.random_range(it));
            let end = start + random.random_range(2 * horizon..140);
            let options = format!(
                "horizon = '{horizon} hours', active = '{active} hours', every = '{every} hours', epochs = 1"
            );
            world.train("PULSE", &format!("{target} FOR EACH {each}"), &options);
            let rows = world.sandbox.json(&format!(
                "WITH cuts AS (SELECT to_timestamp(value * {HOUR}) AS cut FROM generate_series({start}, {end} - {horizon}, {every})),
                samples AS (SELECT DISTINCT node, cut FROM (SELECT unnest([{ends}]) AS node, ts FROM g)
                    JOIN cuts ON ts < cut AND ts >= cut - INTERVAL '{active} hours'),
                plain AS (SELECT node, cut AS ts, {plain} AS label FROM samples LEFT JOIN g
                    ON node IN ({ends}) AND g.ts >= cut AND g.ts < cut + INTERVAL '{horizon} hours' GROUP BY node, cut)
                SELECT count(m.label) AS samples, count(*) FILTER (WHERE plain.label IS DISTINCT FROM m.label) AS wrong
                FROM plain FULL JOIN (EVALUATE MODEL m WHERE ts >= to_timestamp({start} * {HOUR})
                    AND ts < to_timestamp({end} * {HOUR}) WITH (detail = true)) m USING (node, ts)"
            ));
            let is_right = rows[0]["samples"].as_i64() > Some(0) && rows[0]["wrong"] == 0;
            assert!(
                is_right,
                "seed {seed}: {target} FOR EACH {each}, {options}: {rows:?}"
            );
        }
    }
}

/// A network gives every input a weight, and its explanation lists the value of each.
fn no_input_changes_with_rows_from_the_cut_off_on() {
    for seed in 0..3 {
        let mut world = World::new(seed, 40, 600);
        let (cutoff, each) = (
            world.random.random_range(100..300),
            ["src", "dst", "node"][seed as usize],
        );
        let at = format!("to_timestamp({})", cutoff * HOUR);
        let tasks = [
            (
                format!("sum(amount) FOR EACH {each} WITH (horizon = '20 hours', "),
                "forecast",
            ),
            ("heads FOR EACH edge WITH (".to_owned(), "edge"),
        ];
        let mut asked = format!(
            "CREATE TEMP VIEW given AS SELECT value AS src, value * 7 % 45 AS dst, {at} AS ts, 2.5 AS amount, 'k1' AS shop FROM range(45);"
        );
        for (name, learner) in [("forest", "forest = true"), ("network", "dim = 4")] {
            for (task, prefix) in &tasks {
                world.sandbox.csv(&format!(
                    "TRAIN MODEL {prefix}_{name} USING PULSE ON g PREDICT {task}
                    nodes = 'users', features = '{FEATURES}', {learner}, epochs = 2)"
                ));
            }
            write!(
                asked,
                "SELECT * FROM explain('edge_{name}', rows => 'given');
                SELECT * FROM predict('forecast_{name}', k => 100, at => {at});"
            )
            .unwrap();
            for node in [0, 7, 39, 44] {
                write!(
                    asked,
                    "SELECT * FROM explain('forecast_{name}', {node}, at => {at});"
                )
                .unwrap();
            }
        }
        let (before, latest) = (
            world.sandbox.csv(&asked),
            "SELECT * FROM explain('forecast_network', 0)",
        );
        assert!(before.contains("partners of") && before.contains("users.plan = p"));
        let latest_before = world.sandbox.csv(latest);
        world.nodes = 45;
        world.write_rows(400, cutoff);
        world.sandbox.csv(&format!(
            "DELETE FROM g WHERE ts >= {at} AND shop = 'k2'; INSERT INTO g {EDGES}; INSERT INTO users {USERS}"
        ));
        assert!(world.sandbox.csv(&asked) == before, "seed {seed}");
        assert_ne!(world.sandbox.csv(latest), latest_before);
    }
}

/// How many standard deviations the test scores of `m` are from chance. A class is one of four.
fn deviations_from_chance(sandbox: &Sandbox) -> f64 {
    let row = &sandbox.json("EVALUATE MODEL m")[0];
    let number = |name: &str| row[name].as_f64();
    let (excess, variance) = if let Some(auc) = number("auc") {
        let counts = ["positives", "negatives"].map(|name| number(name).unwrap());
        (auc - 0.5, (counts[0].recip() + counts[1].recip()) / 12.0)
    } else if let Some(accuracy) = number("accuracy") {
        (accuracy - 0.25, 0.25 * 0.75 / number("samples").unwrap())
    } else {
        let correlation = sandbox.number(
            "SELECT coalesce(nanvl(corr(score, label), 0), 0) FROM (EVALUATE MODEL m WITH (detail = true))",
        );
        (correlation, number("samples").unwrap().recip())
    };
    assert!(variance < 1e-3, "too few samples to tell: {row}");
    excess / variance.sqrt()
}

/// The labels of a node's partners, and of its earlier edges, are in the database too. The forest
/// takes each task with each type of target, and a network takes each task with another type.
fn random_labels_cannot_be_predicted() {
    let tasks = [
        (
            "? FOR EACH edge",
            ["heads", "amount", "shop"],
            "nodes = 'coins', features = 'coins.pips'",
        ),
        (
            "? FOR EACH node",
            ["heads", "pips", "face"],
            "nodes = 'coins', features = 'amount'",
        ),
        (
            "last_value(? ORDER BY ts) FOR EACH src",
            ["heads", "amount", "shop"],
            "horizon = '24 hours'",
        ),
    ];
    let small = "dim = 8, time_dim = 4, neighbors = 2, epochs = 2";
    let learners = [
        ("PULSE", "epochs = 10".to_owned()),
        ("PULSE", "dim = 8, epochs = 3".to_owned()),
        ("TDGNN", format!("{small}, decoders = 1")),
        ("TGN", small.to_owned()),
        ("GRAPHMIXER", format!("{small}, layers = 1")),
        ("DYGFORMER", format!("{small}, layers = 1, channel_dim = 4")),
    ];
    for (seed, (learner, sizes)) in learners.iter().enumerate() {
        let world = World::new(seed as u64, 2500, 8000);
        for (place, (question, targets, options)) in tasks.iter().enumerate() {
            let count = if seed == 0 { targets.len() } else { 1 };
            for target in targets.iter().cycle().skip(seed + place).take(count) {
                let question = question.replace('?', target);
                let options = format!("{options}, {sizes}, split = '40/10/50'");
                world.train(learner, &question, &options);
                let found = deviations_from_chance(&world.sandbox);
                assert!(found.abs() < 3.5, "{learner}, {question}: {found}");
            }
        }
    }
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        targets_equal_plain_sql,
        no_input_changes_with_rows_from_the_cut_off_on,
        random_labels_cannot_be_predicted,
    ]
}
