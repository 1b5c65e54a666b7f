//! A statement reads one commit, and exports never write into a database's directory.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use libtest_mimic::Trial;
use tidegraph::{Database, Event, Monitor, Output};

use super::state::files;
use crate::sandbox::{FORUM, Sandbox, cells};

/// Each round adds to `a` and then to `b`, so at any commit `a` has as many edges as `b` or one more.
fn two_graphs_are_read_at_one_commit() {
    let sandbox = Sandbox::new();
    let writer = Database::open(sandbox.path("db")).unwrap();
    let create = |name| format!("CREATE GRAPH {name} (src TEXT, dst TEXT, ts TIMESTAMP);");
    writer.execute(&(create("a") + &create("b"))).unwrap();
    let reader = Database::open_read_only(sandbox.path("db")).unwrap();
    let is_done = AtomicBool::new(false);
    let differences = std::thread::scope(|threads| {
        threads.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                let round =
                    "INSERT INTO a VALUES ('x', 'y', 1); INSERT INTO b VALUES ('x', 'y', 1)";
                writer.execute(round).unwrap();
            }
        });
        let difference = "SELECT (SELECT count(*) FROM a) - (SELECT count(*) FROM b)";
        let readers = [(&writer, 300), (&reader, 10)].into_iter();
        let readers = readers.flat_map(|(database, times)| std::iter::repeat_n(database, times));
        let differences = Vec::from_iter(readers.map(|database| database.execute(difference)));
        is_done.store(true, Ordering::Relaxed);
        differences
    });
    for difference in differences {
        let difference = cells(&difference.unwrap()).concat().concat();
        assert!(difference == "0" || difference == "1", "{difference}");
    }
}

/// Each transaction moves a unit from a table to a graph, so at any commit they hold 1,000 together.
fn no_reader_sees_part_of_a_transaction() {
    let sandbox = Sandbox::new();
    let writer = Database::open(sandbox.path("db")).unwrap();
    let create =
        "CREATE TABLE t AS SELECT 1000 AS stock; CREATE GRAPH g (src TEXT, dst TEXT, ts TIMESTAMP)";
    writer.execute(create).unwrap();
    let reader = Database::open_read_only(sandbox.path("db")).unwrap();
    let is_done = AtomicBool::new(false);
    let totals = std::thread::scope(|threads| {
        threads.spawn(|| {
            let endings = ["COMMIT", "COMMIT", "ROLLBACK"].into_iter().cycle();
            for ending in endings.take_while(|_| !is_done.load(Ordering::Relaxed)) {
                let transaction = format!(
                    "BEGIN; UPDATE t SET stock = stock - 1; ALTER TABLE t RENAME TO u;
                     INSERT INTO g VALUES ('x', 'y', 1); ALTER TABLE u RENAME TO t; {ending}"
                );
                writer.execute(&transaction).unwrap();
            }
        });
        let total = "SELECT stock + (SELECT count(*) FROM g) FROM t";
        let readers = [(&writer, 200), (&reader, 10)].into_iter();
        let readers = readers.flat_map(|(database, times)| std::iter::repeat_n(database, times));
        let totals = Vec::from_iter(readers.map(|database| database.execute(total)));
        is_done.store(true, Ordering::Relaxed);
        totals
    });
    for total in totals {
        assert_eq!(cells(&total.unwrap()), [["1000"]]);
    }
}

/// Reading the file gives a notice, at which `b` is replaced before anything has opened it.
fn a_graph_that_is_replaced_during_planning_is_read_at_the_later_commit() {
    let sandbox = Sandbox::new();
    sandbox.csv("CREATE GRAPH a AS SELECT 1 AS src, 2 AS dst, 3 AS ts; CREATE GRAPH b AS FROM a");
    sandbox.write("f.csv", "A title\n\nx,y\n1,2\n");
    let database = Arc::new(Database::open(sandbox.path("db")).unwrap());
    let (writer, replaced) = (database.clone(), Arc::new(OnceLock::new()));
    let once = replaced.clone();
    let monitor = Monitor::new(move |event| {
        if matches!(event, Event::Progress(_)) {
            let change = "INSERT INTO a FROM a; DROP GRAPH b; CREATE GRAPH b AS FROM a";
            once.get_or_init(|| writer.execute(change).unwrap());
        }
    });
    let sql = format!(
        "SELECT count(*) FROM a, '{}', b",
        sandbox.path("f.csv").display()
    );
    let Output::Rows(rows) = database.run(&sql, &monitor).finish().unwrap() else {
        panic!("a query gives rows");
    };
    assert!(replaced.get().is_some());
    assert_eq!(cells(&rows.into_batches().unwrap()), [["4"]]);
}

fn nothing_is_exported_into_a_database() {
    let sandbox = Sandbox::new();
    sandbox.csv(&format!(
        "{FORUM}; TRAIN MODEL m USING EDGEBANK ON g; BACKUP TO 'copy'"
    ));
    std::os::unix::fs::symlink("db/FORMAT", sandbox.path("link.csv")).unwrap();
    std::os::unix::fs::symlink("db/rocks", sandbox.path("folder")).unwrap();
    let contents = || {
        let paths = ["db", "copy"]
            .map(|name| files(&sandbox.path(name)))
            .concat();
        Vec::from_iter(
            paths
                .into_iter()
                .map(|path| (std::fs::read(&path).unwrap(), path)),
        )
    };
    let before = contents();
    let paths = [
        "db/rocks/CURRENT",
        "./db/../db/COMMIT",
        "link.csv",
        "folder/999999.log",
        "copy/FORMAT",
    ];
    for path in paths {
        for statement in [
            format!("COPY g TO '{path}' WITH (format = 'csv')"),
            format!("EXPORT MODEL m TO '{path}'"),
            "COPY (SELECT ts, 1.5 AS y FROM g) TO 'db/index/figure.svg'".into(),
        ] {
            let outcome = sandbox.run(&["--read-only", "-c", &statement], "");
            assert!(
                outcome.stderr.contains("inside the database"),
                "{statement}: {outcome:?}"
            );
        }
    }
    assert!(contents() == before);
    sandbox.csv("COPY g TO 'db.csv'");
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        two_graphs_are_read_at_one_commit,
        no_reader_sees_part_of_a_transaction,
        a_graph_that_is_replaced_during_planning_is_read_at_the_later_commit,
        nothing_is_exported_into_a_database
    ]
}
