//! Tables, views and transactions, across threads and processes.

use libtest_mimic::Trial;
use tidegraph::{Database, ErrorKind, params};

use crate::sandbox::{FORUM, Sandbox, cells};

fn count(database: &Database, table: &str) -> String {
    let sql = format!("SELECT count(*) FROM {table}");
    cells(&database.execute(&sql).unwrap()).concat().concat()
}

fn open() -> (Database, Sandbox) {
    let sandbox = Sandbox::new();
    let database = Database::open(sandbox.path("db")).unwrap();
    let tables = "CREATE TABLE t (id BIGINT); CREATE TEMP TABLE scratch (id BIGINT)";
    database.execute(tables).unwrap();
    (database, sandbox)
}

const INSERTS: &str = "INSERT INTO t VALUES (1); INSERT INTO scratch VALUES (1)";
const BOTH: &str = "(FROM t UNION ALL FROM scratch)";

fn a_handle_alone_sees_its_writes_and_ends_when_it_is_dropped() {
    let (database, _sandbox) = open();
    let transaction = database.transaction().unwrap();
    transaction.execute(INSERTS).unwrap();
    assert_eq!(
        [count(&transaction, BOTH), count(&database, BOTH)],
        ["2", "0"]
    );
    drop(transaction);
    assert_eq!(count(&database, BOTH), "0");

    let transaction = database.transaction().unwrap();
    transaction.execute(INSERTS).unwrap();
    std::thread::spawn(|| transaction.commit().unwrap())
        .join()
        .unwrap();
    assert_eq!(count(&database, BOTH), "2");

    let ended = database.transaction().unwrap();
    ended.execute("COMMIT").unwrap();
    assert!(
        ended
            .execute(INSERTS)
            .unwrap_err()
            .message()
            .contains("has ended")
    );
}

fn begin_belongs_to_its_thread_and_ends_with_it_or_with_the_database() {
    let (database, sandbox) = open();
    let script = format!("BEGIN; {INSERTS}");
    std::thread::scope(|threads| {
        threads.spawn(|| database.execute(&script).unwrap());
    });
    // This waits until that thread has ended.
    database.execute(&script).unwrap();
    let elsewhere = std::thread::scope(|threads| threads.spawn(|| count(&database, BOTH)).join());
    assert_eq!([count(&database, BOTH), elsewhere.unwrap()], ["2", "0"]);
    drop(database);
    assert_eq!(
        count(&Database::open(sandbox.path("db")).unwrap(), "t"),
        "0"
    );
}

fn a_temporary_table_that_is_changed_on_both_sides_fails_the_commit() {
    let (database, _sandbox) = open();
    let transaction = database.transaction().unwrap();
    transaction.execute(INSERTS).unwrap();
    database
        .execute("INSERT INTO scratch VALUES (2), (3)")
        .unwrap();
    assert_eq!(transaction.commit().unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(
        [count(&database, "t"), count(&database, "scratch")],
        ["0", "2"]
    );
    database.execute(INSERTS).unwrap();
}

fn concurrent_updates_lose_no_increment() {
    let (database, _sandbox) = open();
    database.execute(INSERTS).unwrap();
    let increments = "UPDATE t SET id = id + 1; UPDATE scratch SET id = id + 1;".repeat(25);
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| database.execute(&increments).unwrap());
        }
    });
    assert_eq!(cells(&database.execute(BOTH).unwrap()), [["101"], ["101"]]);
}

fn the_command_rolls_back_what_is_left_open_and_says_so() {
    let sandbox = Sandbox::new();
    sandbox.csv("CREATE TABLE t (id BIGINT)");
    for (ending, status) in [("", 0), ("SELECT 1 / 0; COMMIT;", 1)] {
        let outcome = sandbox.run(&[], &format!("BEGIN;\nINSERT INTO t VALUES (1);\n{ending}"));
        assert_eq!(outcome.status, Some(status));
        assert!(
            outcome
                .stderr
                .contains("notice: a transaction was left open")
        );
        assert_eq!(sandbox.number("SELECT count(*) FROM t"), 0.0);
    }
    let outcome = sandbox.run(
        &["-c", "BEGIN", "-c", "INSERT INTO t VALUES (1); COMMIT"],
        "",
    );
    assert!(!outcome.stderr.contains("notice"), "{outcome:?}");
    assert_eq!(sandbox.number("SELECT count(*) FROM t"), 1.0);
}

fn a_view_is_stored_with_its_parameters_and_nested_statements() {
    let (database, sandbox) = open();
    database.execute(FORUM).unwrap();
    let query = "SELECT 'é' AS \"größe\", ? AS text, 1-? AS n, ? AS x, count(*) AS samples\r\n\
                 FROM (SAMPLE NEGATIVE RANDOM FROM g WITH (seed=?)) WHERE src IN?";
    let values = params!["O'Brien; --", -2, f64::INFINITY, 3, ["user1", "user2"]];
    let expected = cells(&database.execute_with(query, &values).unwrap());
    let script = format!("SELECT 'ü';\n  CREATE VIEW v AS {query}; SELECT 1");
    database.execute_with(&script, &values).unwrap();
    let reader = Database::open_read_only(sandbox.path("db")).unwrap();
    assert_eq!(cells(&reader.execute("FROM v").unwrap()), expected);
}

fn dependents_are_named_and_models_say_whether_they_fit() {
    let sandbox = Sandbox::new();
    sandbox.csv(
        "CREATE GRAPH g AS SELECT *, length(src) AS size FROM simulated_forum(edges => 500);
         TRAIN MODEL m USING PULSE ON g WITH (epochs = 1, features = 'size');
         CREATE VIEW scored AS SELECT score('m', 'user1', 'user2', '2021-02-01') AS score",
    );
    let notice = |sql: &str| sandbox.run(&["--format", "csv", "-c", sql], "").stderr;
    let status = || {
        sandbox.json("SHOW MODELS")[0]["status"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let score = sandbox.csv("FROM scored");
    assert_eq!(status(), "ok");
    assert!(notice("ALTER GRAPH g RENAME size TO length").contains("the model m"));
    assert!(status().contains("size"), "{}", status());
    sandbox.csv(
        "ALTER GRAPH g ADD size BIGINT; UPDATE g SET size = length; ALTER GRAPH g DROP length",
    );
    assert_eq!(notice("ALTER GRAPH g RENAME TO h"), "");
    assert_eq!((status(), sandbox.csv("FROM scored")), ("ok".into(), score));
    assert!(notice("DROP GRAPH h").contains("the model m and the view scored depend on h"));
    assert_eq!(status(), "its graph h is gone");
}

fn few_rows_are_looked_up_by_the_first_column_and_many_are_scanned() {
    let sandbox = Sandbox::new();
    sandbox.csv(
        "CREATE TABLE numbers AS SELECT value * 7 % 100000 AS id FROM range(100000);
         CREATE TABLE texts AS SELECT 'n' || id AS id FROM numbers;
         CREATE TABLE days AS SELECT (DATE '1900-01-01' + id::INT) AS id FROM numbers",
    );
    for (rows, count, is_indexed) in [
        ("numbers WHERE id = 5", 1, true),
        ("numbers WHERE id IN (5, 6, 7, 8, 9, -1)", 5, true),
        ("numbers WHERE id > 10 AND 20 > id", 9, true),
        ("numbers WHERE id BETWEEN 20 AND 10", 0, true),
        ("numbers WHERE id > 10", 99989, false),
        ("numbers WHERE id <> 10", 99999, false),
        ("texts WHERE id = 'n5' OR id = 'n6'", 2, true),
        ("texts WHERE id > 'n99998'", 1, false),
        (
            "days WHERE id BETWEEN '2021-01-01' AND '2021-01-31'",
            31,
            true,
        ),
    ] {
        assert_eq!(
            sandbox.number(&format!("SELECT count(*) FROM {rows}")),
            f64::from(count)
        );
        let plan = sandbox.csv(&format!("EXPLAIN SELECT * FROM {rows}"));
        assert_eq!(plan.contains("all rows of a table"), !is_indexed, "{plan}");
    }
}

fn every_function_is_listed() {
    let listed = Sandbox::new().json("SHOW FUNCTIONS");
    let kind = |name: &str| {
        listed
            .iter()
            .find(|row| row["name"] == name)
            .map(|row| &row["kind"])
    };
    assert!(
        tidegraph::help::function_names()
            .into_iter()
            .all(|name| kind(name).is_some())
    );
    for (name, expected) in [
        ("nodes", "table"),
        ("abs", "scalar"),
        ("auc", "aggregate"),
        ("lag", "window"),
    ] {
        assert_eq!(kind(name).unwrap(), expected);
    }
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        a_handle_alone_sees_its_writes_and_ends_when_it_is_dropped,
        begin_belongs_to_its_thread_and_ends_with_it_or_with_the_database,
        a_temporary_table_that_is_changed_on_both_sides_fails_the_commit,
        concurrent_updates_lose_no_increment,
        the_command_rolls_back_what_is_left_open_and_says_so,
        a_view_is_stored_with_its_parameters_and_nested_statements,
        dependents_are_named_and_models_say_whether_they_fit,
        few_rows_are_looked_up_by_the_first_column_and_many_are_scanned,
        every_function_is_listed,
    ]
}
