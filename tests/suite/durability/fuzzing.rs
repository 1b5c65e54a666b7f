//! Mutated and deeply nested statements give errors, and never a panic or a stack overflow.
//!
//! `TIDEGRAPH_MUTANTS` sets how many statements are tried.

use libtest_mimic::Trial;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;
use tidegraph::{Database, ErrorKind, Monitor, Output};

use crate::sandbox::Sandbox;

const MUTANTS: usize = 20_000;

/// Spaces separate the tokens that are mutated. `$FILE` is a path in a scratch folder.
const STATEMENTS: &[&str] = &[
    "CREATE GRAPH IF NOT EXISTS h FROM $FILE WITH ( resolution = '5s' , bipartite = true , src = src )",
    "CREATE GRAPH h ( src TEXT NOT NULL , dst TEXT , ts TIMESTAMP , v FLOAT [ 3 ] , w HALF [ 2 ] )",
    "CREATE GRAPH h WITH ( resolution = INTERVAL '1' DAY ) AS SELECT src , dst , ts FROM g",
    "CREATE OR REPLACE TEMP TABLE t ( a BIGINT , b TEXT ) AS VALUES ( 1 , 'x' ) , ( NULL , 2 )",
    "CREATE OR REPLACE TEMP VIEW v AS FROM g SELECT * WHERE src = dst",
    "INSERT INTO g ( src , dst , ts ) VALUES ( 'a' , - 7 , 1.5 ) , ( 'a' || 'b' , 007 , TIMESTAMP '2021-01-01' )",
    "INSERT INTO g SELECT * FROM g LIMIT 1",
    "DELETE FROM g AS e WHERE e . src IN ( SELECT node FROM nodes ( 'g' ) WHERE loops > 5 ) AND ts < 0",
    "CREATE OR REPLACE TABLE s ( a BIGINT , d DATE ) AS VALUES ( 1 , '2021-01-31' ) ; SUMMARIZE s",
    "CREATE OR REPLACE VIEW w AS SELECT a FROM s WHERE a IN ( 1 , 2 ) ; SHOW SCHEMA w ; FROM w",
    "UPDATE s AS x SET a = - 7 , d = ts FROM ( FROM g LIMIT 1 ) WHERE x . a > 0",
    "ALTER TABLE s ADD COLUMN b TEXT ; ALTER TABLE s DROP b",
    "BEGIN ; UPDATE g SET src = dst , ts = 5 WHERE src = 'a' ; ROLLBACK",
    "DELETE FROM g WHERE EXISTS ( SAMPLE NEGATIVE RANDOM FROM g LIMIT 0 )",
    "COPY ( SELECT src , count ( * ) FROM g GROUP BY 1 ) TO $FILE WITH ( format = 'csv' )",
    "COPY g FROM $FILE WITH ( on_error = 'skip' , time_unit = ms , columns = [ 'src' , 'dst' , 'ts' ] )",
    "DROP GRAPH IF EXISTS h ; DROP MODEL IF EXISTS n ; DROP VIEW v",
    "SHOW GRAPHS ; SHOW MODELS ; SHOW TABLES ; DESCRIBE MODEL m ; DESCRIBE $FILE",
    "EXPLAIN ANALYZE VERBOSE SELECT * FROM g WHERE src = 5 AND ts BETWEEN 1 AND '2021-01-01'",
    "COMPACT GRAPH h ; CHECK DATABASE ; BACKUP TO $FILE ; HELP delete",
    "SELECT * FROM neighbors ( 'g' , 'a' , at => 5 , k => 2 , direction => 'in' )",
    "SELECT * FROM reachable ( 'g' , 'a' , since => 0 , until => now ( ) , hops => 2 ) AS r ( a , b , c )",
    "SELECT unnest ( neighbors_list ( 'g' , src , k => 1 ) ) , ( SELECT 1 ) FROM g",
    "WITH s AS ( SAMPLE NEGATIVE DINS FROM g WHERE ts >= 1 AND ts < 9 WITH ( seed = 1 , per_edge = 2 ) LIMIT 5 ) SELECT kind FROM s",
    "SAMPLE NEGATIVE 'random+historical' FROM g WITH ( batch_size = 2 , temporal_horizon = 5 )",
    "SELECT CASE src WHEN 1 THEN 2 END , ( src , dst ) IN ( ( 1 , 2 ) ) FROM g JOIN g h USING ( src , dst )",
    "TRAIN OR REPLACE MODEL n USING EDGEBANK ON g WHERE ts > 0 WITH ( split = '70/15/15' )",
    "EVALUATE MODEL m ON g WHERE ts > 2 WITH ( negatives = 'random' , detail = true )",
    "CROSS VALIDATE EDGEBANK , EDGEBANK ON g BY ( 3 , 6 ) WITH ( repeats = 1 )",
    "SELECT score ( 'm' , src , dst , ts ) , auc ( 1 , 0.5 ) OVER ( ) FROM g , recommend ( 'm' , 'a' , k => 1 )",
    "EXPORT MODEL m TO $FILE ; IMPORT MODEL n FROM $FILE ON g",
];
const ODD_TOKENS: &[&str] = &[
    "'",
    "\"",
    "`",
    "''",
    "\"\"",
    "--",
    "/*",
    "$$",
    "$1",
    "?",
    ":a",
    "\\",
    "\0",
    "\n",
    "\r",
    "é",
    "🌊",
    "\u{feff}",
    "{",
    "}",
    "::",
    "-1",
    "0",
    "1e999",
    "1e-999",
    "18446744073709551615",
    "9223372036854775807",
    "-9223372036854775808",
    "99999999999999999999999999999999999999999",
    "0x",
    "x'ff'",
    "NULL",
    "'NaN'",
    "\"embedded statement\"",
    "\"numbered rows\"",
    "'0001-01-01'",
    "'9999-12-31'",
    "[ ]",
    "( )",
];

fn mutant(rng: &mut Rng) -> Vec<&'static str> {
    let tokens = |rng: &mut Rng| Vec::from_iter(STATEMENTS.choose(rng).unwrap().split(' '));
    let mut mutant = tokens(rng);
    for _ in 0..[1, 1, 1, 2, 5][rng.random_range(0..5)] {
        let (index, other) = (rng.random_range(0..mutant.len()), tokens(rng));
        let start = rng.random_range(0..other.len());
        let is_value = |token: &str| token.starts_with(|c: char| c == '\'' || c.is_ascii_digit());
        match rng.random_range(0..8) {
            0 => mutant.truncate(index + 1),
            1 if mutant.len() > 1 => drop(mutant.remove(index)),
            2 => mutant.insert(index, other[start]),
            3 => mutant[index] = other[start],
            4 => drop(mutant.splice(index.., other[start..].iter().copied())),
            5 => mutant[index] = ODD_TOKENS.choose(rng).unwrap(),
            _ => {
                let value = mutant[index..].iter_mut().find(|token| is_value(token));
                value
                    .into_iter()
                    .for_each(|value| *value = ODD_TOKENS.choose(rng).unwrap());
            }
        }
    }
    mutant
}

/// Runs `sql` and reads its first rows.
fn attempt(database: &Database, sql: &str) -> tidegraph::Result<()> {
    for output in database.run(sql, &Monitor::default()) {
        if let Output::Rows(rows) = output? {
            rows.take(2).try_for_each(|batch| batch.map(drop))?;
        }
    }
    Ok(())
}

fn mangled_statements_never_panic() {
    let (sandbox, mut rng) = (Sandbox::new(), Rng::seed_from_u64(5));
    let database = Database::open(sandbox.path("db")).unwrap();
    let file = format!("'{}'", sandbox.path("file.csv").display());
    let reset = format!(
        "DROP GRAPH IF EXISTS g; DROP GRAPH IF EXISTS h;
         CREATE GRAPH g AS SELECT chr(97 + value % 3) AS src, chr(97 + value % 5) AS dst, value AS ts FROM range(12);
         COPY g TO {file}; TRAIN OR REPLACE MODEL m USING EDGEBANK ON g"
    );
    let mutants =
        std::env::var("TIDEGRAPH_MUTANTS").map_or(MUTANTS, |count| count.parse().unwrap());
    let (mut panics, mut successes) = (std::collections::BTreeMap::new(), 0);
    for round in 0..mutants {
        if round % 200 == 0 {
            database.execute(&reset).unwrap();
        }
        let tokens = mutant(&mut rng);
        // Nothing is written outside the scratch folder.
        if tokens
            .windows(2)
            .any(|pair| pair[0] == "TO" && pair[1] != "$FILE")
        {
            continue;
        }
        let sql = tokens.join(" ").replace("$FILE", &file);
        match attempt(&database, &sql) {
            Ok(()) => successes += 1,
            Err(error) if error.kind() == ErrorKind::Internal => {
                panics.insert(error.message().to_owned(), sql);
            }
            Err(error) => assert!(!error.to_string().is_empty()),
        }
        if database.in_transaction() {
            database.execute("ROLLBACK").unwrap();
        }
    }
    assert!(panics.is_empty(), "{panics:#?}");
    assert!(successes > mutants / 50, "only {successes} statements ran");
    database.execute("CHECK DATABASE").unwrap();
}

/// Each is an opening, a part that repeats, a middle and a second part that repeats.
const NESTINGS: &[[&str; 4]] = &[
    ["SELECT ", "(", "1", ")"],
    ["SELECT ", "[", "1", "]"],
    ["SELECT ", "{a: ", "1", "}"],
    ["SELECT ", "NOT ", "true", ""],
    ["SELECT ", "- ", "1", ""],
    ["SELECT ", "abs(", "1", ")"],
    ["SELECT ", "CASE WHEN true THEN ", "1", " END"],
    ["SELECT ", "INTERVAL ", "'1 day'", ""],
    ["SELECT 1", "", "", " + 1"],
    ["SELECT 1", "", "", "::INT"],
    ["SELECT NULL::INT", "", "", "[]"],
    ["SELECT NULL::", "STRUCT<a INT, b ", "INT", " >"],
    ["SELECT [1]", "", "", "[1]"],
    ["SELECT 1", "", "", " UNION ALL SELECT 1"],
    ["SELECT 1 FROM g", "", "", ", g"],
    ["SELECT 1 FROM g", "", "", " CROSS JOIN g"],
    ["FROM g", "", "", " |> SELECT src, dst"],
    ["", "SELECT * FROM (", "SELECT 1", ")"],
    ["WITH a AS (FROM g)", ", b AS (FROM a)", " FROM a", ""],
    ["", "EXPLAIN ", "SELECT 1", ""],
    ["", "WITH a AS (", "SELECT 1", ") SELECT 1"],
    ["", "SAMPLE NEGATIVE DINS FROM g WHERE ts > (", "1", ")"],
    [
        "DELETE FROM g WHERE ",
        "src IN (SELECT src FROM g WHERE ",
        "false",
        ")",
    ],
    ["UPDATE g SET src = 'a'", "", "", " || 'a'"],
    ["DELETE FROM g WHERE false", "", "", " OR src = 'a'"],
    ["CREATE GRAPH h FROM 'f' WITH (a = ", "[", "1", "]"],
];

/// In a process of its own, since a stack overflow would end this one.
fn deep_statements_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.csv("CREATE GRAPH g (src TEXT, dst TEXT, ts TIMESTAMP)");
    let chain = " + 1".repeat(3000);
    let chains = format!(
        "SELECT {}1{}",
        "(".repeat(40),
        format!("{chain})").repeat(40)
    );
    assert_eq!(sandbox.run(&[], &chains).status, Some(1));
    assert_eq!(sandbox.number(&format!("SELECT 1{chain} AS sum")), 3001.0);
    for [opening, before, middle, after] in NESTINGS {
        let times = 100_000;
        let sql = [
            *opening,
            &before.repeat(times),
            middle,
            &after.repeat(times),
        ]
        .concat();
        let outcome = sandbox.run(&["--format", "csv"], &sql);
        let is_refused = outcome.status == Some(1) && !outcome.stderr.contains("internal");
        assert!(is_refused, "{opening}{before}{middle}{after}: {outcome:?}");
    }
}

pub fn trials() -> Vec<Trial> {
    crate::trials![mangled_statements_never_panic, deep_statements_are_refused]
}
