//! The Rust API. Parameters and batches are also tested at length through Python.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};
use libtest_mimic::Trial;
use tidegraph::{Batches, Database, ErrorKind, Event, Monitor, Timestamp, Value, options, params};

use crate::sandbox::{FORUM, Sandbox, cells};

const COLUMNS: &str = "(src TEXT, dst TEXT, ts TIMESTAMP, n BIGINT, x DOUBLE, yes BOOLEAN, \
                       note TEXT, seen TIMESTAMP, v FLOAT[2], h HALF[1])";

fn open() -> (Database, Sandbox) {
    let sandbox = Sandbox::new();
    (Database::open(sandbox.path("db")).unwrap(), sandbox)
}

fn rows(db: &Database, sql: &str) -> Vec<Vec<String>> {
    cells(&db.execute(sql).unwrap())
}

fn a_parameter_that_holds_sql_stays_a_value() {
    let (db, _sandbox) = open();
    db.execute("CREATE GRAPH g (src TEXT, dst TEXT, ts TIMESTAMP)")
        .unwrap();
    let name = "x', 'y', 0); DROP GRAPH g; --";
    db.execute_with("INSERT INTO g VALUES (?, ?, ?)", &params![name, "007", 5])
        .unwrap();
    let sql = "SELECT src, neighbor FROM g, neighbors('g', $who) WHERE src = $WHO";
    let found = db.execute_with(sql, &params! { "who" => name }).unwrap();
    assert_eq!(cells(&found), [[name, "007"]]);
}

fn the_appender_stores_what_insert_does() {
    let (db, _sandbox) = open();
    db.execute(&format!(
        "CREATE GRAPH a {COLUMNS}; CREATE GRAPH b {COLUMNS}"
    ))
    .unwrap();
    let ts = Timestamp(1_600_000_000_000_001);
    let properties: [Value; 7] = [
        (-7).into(),
        2.into(),
        true.into(),
        "".into(),
        ts.into(),
        [0.5, 1.0].into(),
        [0.25].into(),
    ];
    let mut appender = db.appender("a").unwrap();
    appender
        .push_with("O'Brien", 7, ts, properties.clone())
        .unwrap();
    appender.push("007", "b", ts).unwrap();
    for too_large in [f64::NAN, 1e6] {
        let half = Value::from([too_large]);
        assert!(
            appender
                .push_with("a", "b", ts, [&properties[..6], &[half]].concat())
                .is_err()
        );
    }
    assert_eq!(appender.commit().unwrap(), 2);

    let values = [&["O'Brien".into(), 7.into(), ts.into()], &properties[..]].concat();
    let sql = "INSERT INTO b VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10); \
               INSERT INTO b (src, dst, ts) VALUES ('007', 'b', $3)";
    db.execute_with(sql, &tidegraph::Params::Positional(values))
        .unwrap();
    assert_eq!(rows(&db, "FROM a"), rows(&db, "FROM b"));
}

fn the_appender_refuses_a_bad_edge_alone_and_stores_only_at_commit() {
    let (db, _sandbox) = open();
    db.execute("CREATE GRAPH g (src BIGINT, dst BIGINT, ts TIMESTAMP, n BIGINT)")
        .unwrap();
    let mut appender = db.appender("g").unwrap();
    for number in 0..40_000 {
        let ts = Timestamp::from_seconds(number);
        appender.push_with(number, 1, ts, [number.into()]).unwrap();
        if number % 10_000 == 0 {
            assert!(appender.push("007", 1, ts).is_err());
            assert!(appender.push(1, 2, Timestamp::MAX).is_err());
            assert!(appender.push_with(1, 2, ts, [0.5.into()]).is_err());
            assert!(appender.push_with(1, 2, ts, [1.into(), 2.into()]).is_err());
        }
    }
    db.execute("INSERT INTO g VALUES (-1, 1, 0, -1)").unwrap();
    assert_eq!(db.snapshot("g").unwrap().len(), 1);
    assert_eq!(appender.commit().unwrap(), 40_000);
    assert_eq!(appender.commit().unwrap(), 0);
    appender.push(1, 2, Timestamp(0)).unwrap();
    drop(appender);
    assert_eq!(
        rows(&db, "SELECT count(*), sum(abs(src - n)) FROM g"),
        [["40001", "0"]]
    );
}

fn arrow_rows_become_a_table_and_a_graph() {
    let (db, _sandbox) = open();
    let column = |values: [i64; 2]| Arc::new(Int64Array::from(values.to_vec())) as ArrayRef;
    let columns = [
        ("U", column([1, 2])),
        ("V", column([2, 3])),
        ("At", column([61, 5])),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let reader = || RecordBatchIterator::new([Ok(batch.clone())], batch.schema());
    let monitor = Monitor::default();
    db.register("t", reader(), &monitor).unwrap();
    assert_eq!(rows(&db, "SELECT sum(U) FROM t"), [["3"]]);
    let options = options! { ts = "at", resolution = "1 minute" };
    assert_eq!(
        db.create_graph("g", reader(), options, &monitor).unwrap(),
        2
    );
    assert_eq!(
        rows(&db, "SELECT src, to_unixtime(ts) FROM g"),
        [["2", "0"], ["1", "60"]]
    );
}

fn progress_is_heard_and_can_lead_to_cancelling() {
    let (db, _sandbox) = open();
    let (sender, heard) = std::sync::mpsc::channel();
    let monitor = Monitor::new(move |event| {
        if let Event::Progress(_) = event {
            let _ = sender.send(());
        }
    });
    let endless =
        "CREATE GRAPH g AS SELECT value % 9 AS src, 1 AS dst, 0 AS ts FROM range(1000000000000)";
    let canceller = monitor.clone();
    std::thread::spawn(move || heard.recv().map(|()| canceller.cancel()));
    let error = db.run(endless, &monitor).finish().err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    assert!(rows(&db, "SHOW GRAPHS").is_empty());
}

fn batches_are_the_same_one_by_one_ahead_and_inside_a_pool() {
    let (db, _sandbox) = open();
    db.execute(FORUM).unwrap();
    let graph = db.snapshot("g").unwrap();
    let batches = Batches::training(&graph, options! { neighbors = 2, batch_size = 300 }).unwrap();
    let all = || Vec::from_iter(batches.iter().map(Result::unwrap));
    let one_by_one = Vec::from_iter((0..batches.len()).map(|number| batches.get(number).unwrap()));
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .build()
        .unwrap();
    assert!(all() == one_by_one && pool.install(all) == one_by_one);
    assert_eq!(
        one_by_one
            .iter()
            .map(|batch| batch.edges.ts.len())
            .sum::<usize>(),
        4000
    );
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        a_parameter_that_holds_sql_stays_a_value,
        the_appender_stores_what_insert_does,
        the_appender_refuses_a_bad_edge_alone_and_stores_only_at_commit,
        arrow_rows_become_a_table_and_a_graph,
        progress_is_heard_and_can_lead_to_cancelling,
        batches_are_the_same_one_by_one_ahead_and_inside_a_pool,
    ]
}
