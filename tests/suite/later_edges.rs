//! Later edges of every kind change nothing for an earlier range, whenever they arrive.
//!
//! Each test puts the same questions to a random graph and to copies of it with later edges.

use libtest_mimic::Trial;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph::{Batches, Database, NodeId, Span, Timestamp, options};

use crate::sandbox::{Sandbox, cells};

/// Monday, 18 January 2021. The earlier edges lie in the two weeks before it.
const END: Timestamp = Timestamp::from_seconds(1_610_928_000);
const EARLIER: &str = "WHERE ts < '2021-01-18'";
const USERS: u32 = 16;

const NETWORK: &str = "dim = 8, time_dim = 6, neighbors = 3, features = 'weight'";
const MODELS: [(&str, &str); 7] = [
    ("edgebank", "seed = 0"),
    ("pulse", "dim = 8, features = 'weight'"),
    ("tgn", NETWORK),
    ("tgat", NETWORK),
    ("graphmixer", NETWORK),
    (
        "dygformer",
        "dim = 8, time_dim = 6, neighbors = 3, channel_dim = 4, layers = 1",
    ),
    (
        "tdgnn",
        "dim = 8, time_dim = 6, decoders = 2, features = 'weight'",
    ),
];

/// What the earlier edges are like. Later edges break each shape but the last.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Shape {
    UsersAndItems,
    NoLoops,
    Chat,
    Bipartite,
}

#[derive(Clone)]
struct Row {
    src: String,
    dst: String,
    ts: Timestamp,
    kind: &'static str,
    weight: f64,
    flag: u8,
}

/// A random graph on a grid of hours, and edges at or after [`END`].
struct Case {
    seed: u64,
    shape: Shape,
    earlier: Vec<Row>,
    later: Vec<Row>,
}

impl Case {
    fn all() -> impl Iterator<Item = Self> {
        let shapes = [
            Shape::UsersAndItems,
            Shape::NoLoops,
            Shape::Chat,
            Shape::Bipartite,
        ];
        (0..)
            .zip(shapes)
            .map(|(seed, shape)| Self::new(seed, shape))
    }

    fn new(seed: u64, shape: Shape) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut case = Self {
            seed,
            shape,
            earlier: Vec::new(),
            later: Vec::new(),
        };
        case.earlier = Vec::from_iter((0..500).map(|_| case.earlier_row(&mut rng)));
        case.earlier.sort_by_key(|row| row.ts);
        case.later = Vec::from_iter((0..120).map(|place| case.later_row(place, &mut rng)));
        case.later.shuffle(&mut rng);
        case
    }

    /// Whether the earlier edges stop two days before the later ones start, and not an hour.
    fn has_gap(&self) -> bool {
        self.seed.is_multiple_of(2)
    }

    fn earlier_row(&self, rng: &mut Xoshiro256PlusPlus) -> Row {
        let src = rng.random_range(0..USERS);
        let other = (src + rng.random_range(1..USERS)) % USERS;
        let (dst, kind) = match self.shape {
            Shape::UsersAndItems => (format!("item{other}"), "edge"),
            Shape::NoLoops | Shape::Bipartite => (format!("user{other}"), "edge"),
            Shape::Chat if rng.random_bool(0.7) => (format!("user{src}"), "message"),
            Shape::Chat => (format!("user{other}"), "similar"),
        };
        let hours = rng.random_range(if self.has_gap() { 49 } else { 1 }..=14 * 24);
        Row {
            src: format!("user{src}"),
            dst,
            ts: END - Span::HOUR * hours,
            kind,
            weight: rng.random(),
            flag: rng.random_bool(0.35).into(),
        }
    }

    /// An earlier edge again, reversed, as a loop or with a new node; on the grid or off it; soon or
    /// in 2030; and with values that no earlier edge has.
    fn later_row(&self, place: usize, rng: &mut Xoshiro256PlusPlus) -> Row {
        let Row { src, dst, .. } = self.earlier[rng.random_range(0..self.earlier.len())].clone();
        let new = format!("new{}", rng.random_range(0..4));
        let (src, dst) = match place % 6 {
            0 => (src, dst),
            1 => (dst, src),
            2 => (src.clone(), src),
            3 => (dst.clone(), dst),
            4 => (src, new),
            _ => (new, dst),
        };
        let wait = match place % 5 {
            0 => Span(0),
            1 | 2 => Span::HOUR * rng.random_range(0..24),
            3 => Span(rng.random_range(0..Span::DAY.0)),
            _ => Span::SECOND * (3300 * 86_400 + 1),
        };
        let (weight, flag) = (1e6 * rng.random::<f64>(), rng.random_range(0..3));
        Row {
            src,
            dst,
            ts: END + wait,
            kind: "message",
            weight,
            flag,
        }
    }

    /// A database whose graph `g` was made by one import for each of `parts`.
    fn database(&self, parts: &[&[Row]]) -> Db {
        let sandbox = Sandbox::new();
        let db = Db {
            database: Database::open(sandbox.path("db")).unwrap(),
            sandbox,
        };
        let bipartite = self.shape == Shape::Bipartite;
        db.rows(&format!(
            "CREATE GRAPH g FROM {} WITH (bipartite = {bipartite})",
            db.file(parts[0])
        ));
        parts[1..].iter().for_each(|rows| db.append(rows));
        db
    }

    /// Checks that what `prepare` and `ask` give does not depend on the later edges, whether those
    /// arrive between the two calls, before the earlier edges, or among them.
    fn check(&self, prepare: impl Fn(&Db) -> Vec<Answer>, ask: impl Fn(&Db) -> Vec<Answer>) {
        let db = self.database(&[&self.earlier]);
        let (prepared, expected) = (prepare(&db), ask(&db));
        db.append(&self.later);
        self.compare(&ask(&db.reopened()), &expected);
        let (first, rest) = self.earlier.split_at(200);
        let mixed = [&self.later[..60], first, &self.later[60..]].concat();
        for parts in [[&self.later[..], &self.earlier], [&mixed, rest]] {
            let db = self.database(&parts);
            self.compare(&prepare(&db), &prepared);
            self.compare(&ask(&db), &expected);
        }
    }

    fn compare(&self, found: &[Answer], expected: &[Answer]) {
        assert_eq!(found.len(), expected.len());
        for ((question, found), (_, expected)) in found.iter().zip(expected) {
            let context = format!("{question}, on {:?} with seed {}", self.shape, self.seed);
            assert_eq!(found.len(), expected.len(), "{context}");
            for (found, expected) in found.iter().zip(expected) {
                assert_eq!(found, expected, "{context}");
            }
        }
    }
}

/// A question, and the cells of its rows.
type Answer = (String, Vec<Vec<String>>);

struct Db {
    database: Database,
    sandbox: Sandbox,
}

impl Db {
    /// Without the states that a model keeps, which change how its scores are batched and rounded.
    fn reopened(self) -> Self {
        let Self { database, sandbox } = self;
        drop(database);
        let database = Database::open(sandbox.path("db")).unwrap();
        Self { database, sandbox }
    }

    /// Writes `rows`, and gives the file's path as a literal.
    fn file(&self, rows: &[Row]) -> String {
        let lines = rows.iter().map(|row| {
            let Row {
                src,
                dst,
                ts,
                kind,
                weight,
                flag,
            } = row;
            format!("{src},{dst},{ts},{kind},{weight:?},{flag}\n")
        });
        let text = format!("src,dst,ts,kind,weight,flag\n{}", String::from_iter(lines));
        self.sandbox.write("edges.csv", text);
        format!("'{}'", self.sandbox.path("edges.csv").display())
    }

    fn append(&self, rows: &[Row]) {
        self.rows(&format!("COPY g FROM {}", self.file(rows)));
    }

    fn rows(&self, sql: &str) -> Vec<Vec<String>> {
        let batches = self.database.execute(sql);
        cells(&batches.unwrap_or_else(|error| panic!("{sql}: {error}")))
    }

    fn answers(&self, questions: &[String]) -> Vec<Answer> {
        Vec::from_iter(questions.iter().map(|sql| {
            let rows = self.rows(sql);
            assert!(!rows.is_empty(), "{sql} gave no rows");
            (sql.clone(), rows)
        }))
    }

    /// Trains `m`, and gives its exported file: the weights, the ranges and all that was fitted.
    fn train(&self, kind: &str, options: &str) -> Vec<Answer> {
        let path = self.sandbox.path("m.safetensors");
        let sql = format!("TRAIN MODEL m USING {kind} ON g {EARLIER} WITH ({options})");
        self.rows(&format!("{sql}; EXPORT MODEL m TO '{}'", path.display()));
        let file = std::fs::read(path).unwrap();
        let lines = file
            .chunks(64)
            .map(|bytes| vec![bytes.escape_ascii().to_string()]);
        vec![(sql, lines.collect())]
    }
}

/// Pairs of old nodes and of one that only later edges have, at times up to [`END`].
fn links() -> String {
    let ends = "(VALUES ('user1'), ('user2'), ('item3'), ('new0'))";
    format!(
        "(SELECT * FROM {ends} AS senders(src), {ends} AS receivers(dst),
          (VALUES (TIMESTAMP '2021-01-04 02:00:00'), (TIMESTAMP '2021-01-13 10:30:00'),
                  (TIMESTAMP '2021-01-17 23:59:59')) AS times(ts) ORDER BY ts, src, dst)"
    )
}

/// The study of the earlier edges and, after a gap longer than an offset, the first fold of all.
fn studies(case: &Case, kind: &str, options: &str) -> Vec<String> {
    let ranges = [Some(EARLIER), case.has_gap().then_some("")];
    Vec::from_iter(ranges.into_iter().flatten().map(|range| {
        let study =
            format!("CROSS VALIDATE {kind} ON g {range} BY WEEK WITH (folds = '0', {options})");
        format!("SELECT * EXCLUDE (seconds) FROM ({study})")
    }))
}

fn samples() {
    let questions = Vec::from_iter(
        ["dins", "random", "historical", "inductive"]
            .iter()
            .flat_map(|mix| {
                ["", "AND ts >= '2021-01-11'"].map(|since| {
                    format!("SAMPLE NEGATIVE {mix} FROM g {EARLIER} {since} WITH (batch_size = 40)")
                })
            }),
    );
    Case::all().for_each(|case| case.check(|_| Vec::new(), |db| db.answers(&questions)));
}

fn batches() {
    let ask = |db: &Db| {
        let graph = db.database.snapshot("g").unwrap();
        let names = |nodes: &[i64]| {
            let name = |node: &i64| u32::try_from(*node).map_or("", |it| graph.name(NodeId(it)));
            Vec::from_iter(nodes.iter().map(name)).join(" ")
        };
        let given = || options! { since = "2021-01-11", until = "2021-01-18", features = "weight", neighbors = 3 };
        let both = [
            Batches::training(&graph, given()),
            Batches::evaluation(&graph, given()),
        ];
        let batches = both.into_iter().flat_map(|batches| batches.unwrap().iter());
        let rows = batches.map(Result::unwrap).map(|batch| {
            let mut row = vec![names(&batch.src), names(&batch.dst)];
            row.push(format!("{:?}", (&batch.ts, &batch.kind, &batch.anchor)));
            for history in [&batch.src_history, &batch.dst_history] {
                row.extend([
                    names(&history.node),
                    format!("{:?}", (&history.ts, &history.features)),
                ]);
            }
            row
        });
        vec![("batches".to_owned(), rows.collect())]
    };
    Case::all().for_each(|case| case.check(|_| Vec::new(), ask));
}

fn link_model(kind: &str, sizes: &str) {
    for case in Case::all() {
        let training = [
            "negatives = 'dins'",
            "negatives = 'dins + random', lead = '2 hours'",
        ];
        let training = training[case.seed as usize / 2 % 2];
        let options = format!("{sizes}, {training}, epochs = 1, batch_size = 60");
        let mut questions = studies(&case, kind, &options);
        for given in [
            "detail = true",
            "unseen_nodes = 'drop'",
            "negatives = 'historical', batch_size = 20",
            "negatives = 'inductive'",
            "negatives = 'ranking', per_edge = 5",
            "protocol = 'dyglib'",
            "protocol = 'tgb', per_edge = 6, part = 'validation'",
            "negatives = 'all', k = 3",
        ] {
            questions.push(format!("EVALUATE MODEL m WITH ({given})"));
        }
        questions.push(format!("EVALUATE MODEL m {EARLIER} AND ts >= '2021-01-14'"));
        questions.push(format!("SELECT score('m', src, dst, ts) FROM {}", links()));
        if matches!(kind, "tgn" | "tgat" | "graphmixer") {
            questions.push(format!("SELECT embedding('m', src, ts) FROM {}", links()));
        }
        for side in ["src", "dst"] {
            questions.push(format!(
                "SELECT recommend_list('m', src, k => 100, at => ts, side => '{side}')
                 FROM {} WHERE dst = 'new0'",
                links()
            ));
        }
        questions
            .push("SELECT * FROM recommend('m', 'user0', k => 100, at => '2021-01-18')".into());
        case.check(|db| db.train(kind, &options), |db| db.answers(&questions));
    }
}

fn label_model(kind: &str, sizes: &str) {
    let tasks = [
        "horizon = '12 hours', per_row = true",
        "window = '6 hours'",
        "horizon = '10 hours', per_row = true",
        "activity = true",
    ];
    for (case, task) in Case::all().zip(tasks) {
        let options = format!("{sizes}, label = 'flag', {task}, epochs = 1");
        let mut questions = studies(&case, kind, &options);
        questions.extend([
            "EVALUATE MODEL m".to_owned(),
            format!("EVALUATE MODEL m {EARLIER} AND ts >= '2021-01-12' WITH (detail = true)"),
            format!(
                "SELECT score('m', src, ts), embedding('m', src, ts) FROM {}",
                links()
            ),
            "SELECT * FROM predict('m', at => '2021-01-15 12:00:00')".to_owned(),
        ]);
        case.check(|db| db.train(kind, &options), |db| db.answers(&questions));
    }
}

fn a_later_loop_changes_no_sample() {
    let changed = Sandbox::new().csv(
        "CREATE GRAPH g AS SELECT 'u' || src AS src, 'i' || dst AS dst, date_trunc('hour', ts) AS ts
         FROM simulated_forum(edges => 5000);
         CREATE TEMP TABLE before AS SAMPLE NEGATIVE DINS FROM g WHERE ts < '2021-02-01';
         INSERT INTO g VALUES ('z', 'z', '2030-01-01 00:00:01');
         SELECT count(*) AS changed FROM (
             SELECT * FROM (SAMPLE NEGATIVE DINS FROM g WHERE ts < '2021-02-01') EXCEPT SELECT * FROM before
         )",
    );
    assert!(changed.ends_with("changed\n0\n"), "{changed}");
}

pub fn trials() -> Vec<Trial> {
    let mut trials = crate::trials![a_later_loop_changes_no_sample, samples, batches];
    for (kind, sizes) in MODELS {
        let links = (kind != "tdgnn").then_some(("links", link_model as fn(&str, &str)));
        let labels = (kind != "edgebank").then_some(("labels", label_model as fn(&str, &str)));
        trials.extend(links.into_iter().chain(labels).map(|(task, test)| {
            Trial::test(format!("later_edges::{task}::{kind}"), move || {
                test(kind, sizes);
                Ok(())
            })
        }));
    }
    trials
}
