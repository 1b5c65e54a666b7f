//! COMPACT erases deleted values, and writes do not disturb a sample, a training run or a backup.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use libtest_mimic::Trial;
use tidegraph::{Database, Event, Monitor, Output};

use super::state::{bytes_in, files};
use crate::sandbox::{FORUM, Sandbox, cells};

const DISRUPTIVE_WRITES: &str = "DELETE FROM g WHERE length(src) % 2 = 0; COMPACT;
    INSERT INTO g SELECT * FROM simulated_forum(edges => 20000, seed => 1); DROP GRAPH g; COMPACT";

fn compact_leaves_no_deleted_value_in_any_file() {
    // No four bytes repeat, so compression leaves them as they are.
    let secrets = [
        "Qz7#kLw9",
        "Vb2@xNp5!Hy8$Rm3%Td6",
        "Gf4^Js1&Wc0*",
        "Ue9(Ao3)Ik7+",
    ];
    let [short_id, long_id, text, dropped] = secrets;
    let sandbox = Sandbox::new();
    let path = sandbox.path("db");
    let found = || {
        let contents = Vec::from_iter(files(&path).iter().flat_map(std::fs::read));
        secrets.map(|secret| {
            let mut windows = contents
                .iter()
                .flat_map(|bytes| bytes.windows(secret.len()));
            windows.any(|window| window == secret.as_bytes())
        })
    };
    for (edges, reopens) in [(10, false), (10, true), (30_000, false), (30_000, true)] {
        let insert = format!(
            "INSERT INTO g VALUES ('{short_id}', 'user1', 5, NULL), ('user1', '{long_id}', 6, '{text}');"
        );
        let mut database = Database::open(&path).unwrap();
        for script in [
            "CREATE GRAPH g (src TEXT, dst TEXT, ts TIMESTAMP, note TEXT)".into(),
            format!("CREATE GRAPH h AS SELECT '{dropped}' AS src, 'b' AS dst, 1 AS ts"),
            format!(
                "{insert} INSERT INTO g SELECT *, 'kept' FROM simulated_forum(edges => {edges}); {insert}"
            ),
            format!(
                "CREATE TABLE t AS SELECT value AS id, note AS updated, note AS altered
                 FROM (SELECT value, CASE value WHEN 3 THEN '{text}' END AS note FROM range({edges}))"
            ),
            "DELETE FROM g WHERE ts < 10; DROP GRAPH h;
             UPDATE t SET updated = 'new' WHERE id = 3; ALTER TABLE t DROP altered"
                .into(),
        ] {
            assert!(!script.starts_with("DELETE") || found() == [true; 4]);
            database.execute(&script).unwrap();
            if reopens {
                drop(database);
                database = Database::open(&path).unwrap();
            }
        }
        database.execute("COMPACT").unwrap();
        assert_eq!(found(), [false; 4]);
        let count = database.execute("SELECT count(*) FROM g").unwrap();
        assert_eq!(cells(&count), [[edges.to_string()]]);
        database
            .execute("DELETE FROM g; DROP TABLE t; COMPACT; DROP GRAPH g")
            .unwrap();
        assert!(bytes_in(&path) < 100_000, "{:#?}", files(&path));
    }
}

fn a_sample_under_way_is_unaffected_by_writes() {
    let sandbox = Sandbox::new();
    let database = Database::open(sandbox.path("db")).unwrap();
    let create = "CREATE GRAPH g AS SELECT * FROM simulated_forum(edges => 30000)";
    let sample = "SAMPLE NEGATIVE DINS FROM g WITH (batch_size = 200, temporal_samples = 1)";
    let expected = database.execute(&format!("{create}; {sample}")).unwrap();
    let Some(Ok(Output::Rows(mut rows))) = database.run(sample, &Monitor::default()).next() else {
        panic!("a sample has rows");
    };
    let first = rows.next();
    database.execute(DISRUPTIVE_WRITES).unwrap();
    let found = Vec::from_iter(first.into_iter().chain(rows).map(Result::unwrap));
    assert!(found.len() > 100 && found == expected);
}

fn a_training_run_under_way_is_unaffected_by_writes() {
    let sandbox = Sandbox::new();
    let database = Arc::new(Database::open(sandbox.path("db")).unwrap());
    let train = |name| format!("TRAIN MODEL {name} USING PULSE ON g WITH (epochs = 2)");
    database
        .execute(&format!("{FORUM}; {}", train("calm")))
        .unwrap();
    let pending = Arc::new(Mutex::new(Some(database.clone())));
    let writer = pending.clone();
    let monitor = Monitor::new(move |event| {
        if let Event::Progress(_) = event
            && let Some(database) = writer.lock().unwrap().take()
        {
            let writes = std::thread::spawn(move || database.execute(DISRUPTIVE_WRITES).unwrap());
            writes.join().unwrap();
        }
    });
    database
        .run(&train("disturbed"), &monitor)
        .for_each(|output| drop(output.unwrap()));
    assert!(pending.lock().unwrap().is_none());
    database.execute(FORUM).unwrap();
    let [alone, disturbed] = ["calm", "disturbed"].map(|model| {
        let scores = format!("SELECT score('{model}', src, dst, ts) FROM g");
        cells(&database.execute(&scores).unwrap())
    });
    assert!(alone == disturbed);
}

/// Each commit of the other process leaves the rows `first..first + 6000` for some `first`.
fn a_reader_backs_up_and_checks_beside_a_writing_process() {
    let sandbox = Sandbox::new();
    let rows = |first: usize, count: usize| {
        format!(
            "SELECT value % 97 AS src, value AS dst, value AS ts, repeat('x', 60) AS padding
             FROM range({first}, {})",
            first + count
        )
    };
    sandbox.csv(&format!("CREATE GRAPH g AS {}", rows(0, 6000)));
    let mut writer = sandbox.command(&["--format", "csv"]).spawn().unwrap();
    let (mut input, is_done) = (writer.stdin.take().unwrap(), AtomicBool::new(false));
    let reader = Database::open_read_only(sandbox.path("db")).unwrap();
    let back_up_until_it_has_moved_on = || {
        let mut firsts = std::collections::BTreeSet::new();
        for round in 0.. {
            let copy = sandbox.path(&format!("copy{round}"));
            let backup = format!("CHECK DATABASE; BACKUP TO '{}'", copy.display());
            reader.execute(&backup).unwrap();
            let summary = "CHECK DATABASE; SELECT min(dst), max(dst) + 1, count(DISTINCT dst), count(*) FROM g";
            let summary =
                cells(&Database::open(&copy).unwrap().execute(summary).unwrap()).remove(0);
            let [first, end, distinct, count] =
                [0, 1, 2, 3].map(|at| summary[at].parse::<u64>().unwrap());
            assert!([6000, 8000].contains(&count) && distinct == count && end - first == count);
            std::fs::remove_dir_all(copy).unwrap();
            firsts.insert(first);
            assert!(round < 2000, "the writer has stopped");
            if firsts.len() == 12 {
                break;
            }
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for first in (0..)
                .step_by(2000)
                .take_while(|_| !is_done.load(Ordering::Relaxed))
            {
                let (added, end) = (rows(first + 6000, 2000), first + 2000);
                // The spaces fill the pipe, so that few statements wait in it.
                let script =
                    format!("INSERT INTO g {added}; DELETE FROM g WHERE dst < {end}; COMPACT;");
                writeln!(input, "{script}{}", " ".repeat(30_000)).unwrap();
            }
        });
        let outcome = scope.spawn(back_up_until_it_has_moved_on).join();
        let second = sandbox.run(&["-c", "SELECT 1"], "");
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap();
        assert!(
            second.stderr.contains("db is in use by another writer"),
            "{second:?}"
        );
    });
    drop(input);
    let output = writer.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn two_thousand_sessions_leave_few_files() {
    let sandbox = Sandbox::new();
    let run = |sql: &str| {
        Database::open(sandbox.path("db"))
            .unwrap()
            .execute(sql)
            .unwrap()
    };
    run("CREATE GRAPH g (src BIGINT, dst BIGINT, ts TIMESTAMP)");
    for session in 0..2000 {
        run(&format!("INSERT INTO g VALUES ({session}, 1, {session})"));
    }
    let (files, bytes) = (files(&sandbox.path("db")), bytes_in(&sandbox.path("db")));
    assert!(
        files.len() < 20 && bytes < 300_000,
        "{bytes} bytes in {files:#?}"
    );
    let totals = run("CHECK DATABASE; SELECT count(*), sum(src) FROM g");
    assert_eq!(cells(&totals), [["2000", "1999000"]]);
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        compact_leaves_no_deleted_value_in_any_file,
        a_sample_under_way_is_unaffected_by_writes,
        a_training_run_under_way_is_unaffected_by_writes,
        a_reader_backs_up_and_checks_beside_a_writing_process,
        two_thousand_sessions_leave_few_files,
    ]
}
