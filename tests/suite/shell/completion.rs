//! What Tab offers. `^` marks the cursor.

use std::collections::BTreeSet;

use libtest_mimic::Trial;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tidegraph::Database;
use tidegraph::cli::complete::complete;
use tidegraph::help::{function_names, lex};

use super::{choices, database, error};
use crate::sandbox::Sandbox;

fn offered(database: &Database, marked: &str) -> Vec<String> {
    let cursor = marked.find('^').unwrap();
    complete(database, &marked.replace('^', ""), cursor).candidates
}

fn check(cases: &[(&str, &[&str])]) {
    let sandbox = Sandbox::new();
    let database = database(&sandbox);
    let wrong = cases.iter().filter_map(|(marked, expected)| {
        let found = offered(&database, marked);
        (found != *expected).then(|| format!("{marked} gave {found:?}\n"))
    });
    let wrong = String::from_iter(wrong);
    assert!(wrong.is_empty(), "{wrong}");
}

fn keywords_and_names_follow_the_form_of_the_statement() {
    check(&[
        ("tr^", &["TRAIN "]),
        ("SELECT 1; -- a note\nsho^", &["SHOW "]),
        ("TRAIN ^", &["MODEL ", "OR "]),
        ("TRAIN MODEL m ^", &["USING "]),
        ("TRAIN MODEL m USING p^", &["PULSE "]),
        ("TRAIN MODEL m USING PULSE ON f^", &["forum"]),
        (
            "TRAIN MODEL m USING PULSE ON forum ^",
            &["PREDICT ", "WHERE ", "WITH "],
        ),
        ("TRAIN MODEL m USING PULSE ON forum WHERE ^", &["ts "]),
        (
            "TRAIN MODEL m USING PULSE ON forum WHERE ts < '2021-01-01' W^",
            &["WITH "],
        ),
        ("CROSS VALIDATE PULSE, e^", &["EDGEBANK "]),
        (
            "CROSS VALIDATE PULSE ON forum BY ^",
            &["DAY ", "MONTH ", "WEEK "],
        ),
        ("COMPACT GRAPH f^", &["forum"]),
        ("ALTER GRAPH forum DROP COLUMN w^", &["weight"]),
        ("ALTER TABLE people ADD born DA^", &["DATE"]),
        ("UPDATE forum SET wei^", &["weight"]),
        ("EVALUATE MODEL ^", &["bank"]),
        ("DROP MODEL ^", &["IF ", "bank"]),
        ("DROP VIEW IF EXISTS po^", &["posts"]),
        ("SELECT * FROM (SAMPLE NEGATIVE d^", &["DINS "]),
        ("COPY (EVALUATE MODEL b^) TO 'x.csv'", &["bank"]),
        ("CREATE GRAPH g AS SELECT * FROM fo^", &["forum"]),
        ("CREATE GRAPH g (src TEXT, ts TI^", &["TIMESTAMP"]),
        ("SELECT * FROM forum GROUP ^", &["BY "]),
        ("SELECT * FROM forum WHER^", &["WHERE "]),
        (
            "WITH recent AS (SELECT 1) SELECT * FROM forum, rece^",
            &["recent"],
        ),
        ("HELP cross v^", &["validate", "validation"]),
        ("SELECT 1 -- fr^", &[]),
        ("SELECT * FROM forum WHERE src = 'fo^", &[]),
    ]);
}

fn columns_are_those_of_the_statements_tables() {
    check(&[
        ("SELECT ^ FROM forum", &["dst", "src", "ts", "weight"]),
        ("SELECT count(wei^) FROM forum; SELECT 1", &["weight"]),
        ("SELECT nick^ FROM forum", &[]),
        ("SELECT nick^", &["nickname"]),
        (
            "SELECT p.^ FROM forum f JOIN people AS p ON true",
            &["nickname"],
        ),
        ("SELECT wri^ FROM posts", &["writer"]),
        (
            "SELECT count(*) AS total FROM forum ORDER BY tot^",
            &["total"],
        ),
        ("SELECT out_^ FROM nodes('forum')", &["out_degree"]),
        ("SELECT wei^ FROM neighbors('forum', 'a')", &["weight"]),
        (
            "SELECT floor_au^ FROM (EVALUATE MODEL bank)",
            &["floor_auc"],
        ),
        ("DELETE FROM forum WHERE src = 'a' AND wei^", &["weight"]),
        ("SELECT hop^ FROM reachable('forum', 'a')", &["hops"]),
        ("SELECT kin^ FROM chat_graph('log')", &["kind"]),
        ("SELECT auth^ FROM simulated_chat()", &["author"]),
        ("INSERT INTO forum (src, wei^", &["weight"]),
        ("SELECT date_tr^", &["date_trunc("]),
        ("SELECT * FROM neigh^", &["neighbors("]),
    ]);
}

fn arguments_and_options_have_their_own_values() {
    check(&[
        ("SELECT * FROM recommend(^", &["'bank'"]),
        ("SELECT score('b^', src, dst, ts) FROM forum", &["'bank"]),
        ("SELECT score('bank', sr^) FROM forum", &["src"]),
        ("SELECT * FROM nodes('f^", &["'forum'"]),
        (
            "SELECT * FROM neighbors('forum', 'a', k => 3, di^",
            &["direction => "],
        ),
        ("SELECT * FROM read('x.csv', deli^", &["delimiter => "]),
        (
            "TRAIN MODEL m USING PULSE ON forum WITH (epo^",
            &["epochs = "],
        ),
        (
            "TRAIN MODEL m USING PULSE ON forum WITH (epochs = 1, epo^",
            &[],
        ),
        (
            "TRAIN MODEL m USING PULSE ON forum WITH (negatives = 'h^",
            &["'historical'"],
        ),
        (
            "TRAIN MODEL m USING PULSE ON forum WITH (features = 'w^",
            &["'weight'"],
        ),
        (
            "TRAIN MODEL m USING TDGNN ON forum WITH (hor^",
            &["horizon = "],
        ),
        (
            "SELECT * FROM chat_graph('log', super^",
            &["superchats => "],
        ),
        (
            "SELECT * FROM chat_graph('log', continue => 'f^",
            &["'forum'"],
        ),
        ("SELECT * FROM predict(^", &["'bank'"]),
        ("EVALUATE MODEL bank WITH (epo^", &[]),
        ("EVALUATE MODEL bank WITH (detail = t^", &["true"]),
        (
            "SELECT * FROM (SAMPLE NEGATIVE DINS FROM forum WITH (se^",
            &["seed = "],
        ),
        (
            "CREATE GRAPH g WITH (reso^) AS SELECT 1",
            &["resolution = "],
        ),
        ("COPY forum TO 'x.svg' WITH (cha^", &["chart = "]),
    ]);
}

fn odd_names_are_quoted_so_that_they_run() {
    check(&[
        ("SELECT * FROM my^", &[r#""My ""Mail""""#]),
        (r#"SELECT * FROM "My ""M^"#, &[r#""My ""Mail""""#]),
        ("SELECT * FROM nodes('o''^", &["'o''clock'"]),
        (r#"SELECT 'é', grö^ FROM "o'clock""#, &[r#""größe""#]),
    ]);
    let sandbox = Sandbox::new();
    let database = database(&sandbox);
    for table in offered(&database, "INSERT INTO ^") {
        let columns = offered(&database, &format!("SELECT {table}.^ FROM {table}"));
        assert!(!columns.is_empty(), "{table}");
        let sql = format!("SELECT {} FROM {table}", columns.join(", "));
        assert!(
            table == "posts" || error(&database, &sql).is_none(),
            "{sql}"
        );
    }
}

/// The product's own message for an unknown option is the oracle.
fn every_option_is_offered_and_has_help() {
    let sandbox = Sandbox::new();
    let database = database(&sandbox);
    sandbox.write("edges.csv", "src,dst,ts\na,b,1\n");
    let path = |name| sandbox.path(name).display().to_string();
    let kinds = choices(&database, "TRAIN MODEL m USING qqqqqqqqqqqq ON forum");
    let training = kinds
        .iter()
        .map(|kind| format!("TRAIN MODEL m USING {kind} ON forum"));
    let others = [
        "SAMPLE NEGATIVE DINS FROM forum".to_owned(),
        "EVALUATE MODEL bank".to_owned(),
        "CROSS VALIDATE PULSE ON forum BY MONTH".to_owned(),
        format!("CREATE GRAPH g FROM '{}'", path("edges.csv")),
        format!("COPY forum FROM '{}'", path("edges.csv")),
        format!("COPY forum TO '{}'", path("out.csv")),
        format!("COPY forum TO '{}'", path("out.svg")),
    ];
    let mut missing = BTreeSet::new();
    for statement in training.chain(others) {
        let offered = offered(&database, &format!("{statement} WITH (^"));
        let label = if statement.contains("tdgnn") {
            "label = 'weight', "
        } else {
            ""
        };
        let unknown = format!("{statement} WITH ({label}qqqqqqqqqqqq = 1)");
        for option in choices(&database, &unknown) {
            let has_help = error(&database, &format!("HELP {option}")).is_none();
            // Training always has its edges, so only SAMPLE documents this one.
            let is_idle = option == "with_edges" && !statement.starts_with("SAMPLE");
            if !(is_idle || has_help && offered.contains(&format!("{option} = "))) {
                missing.insert(format!("{statement}: {option}"));
            }
        }
    }
    assert!(missing.is_empty(), "{missing:#?}");
}

fn any_text_and_cursor_can_be_completed() {
    let sandbox = Sandbox::new();
    let database = database(&sandbox);
    let pieces = "SELECT FROM WITH AS TRAIN MODEL CREATE GRAPH COPY HELP CROSS VALIDATE WHERE ON BY forum \
                  ( ( ) , . ; = => ' \" ` -- /* */ /*! é 日本 \n \r\n \t 1 $ \\ N' \u{feff}";
    let pieces = Vec::from_iter(pieces.split(' ').chain(function_names()));
    let mut random = Xoshiro256PlusPlus::seed_from_u64(7);
    for _ in 0..2000 {
        let mut text = String::new();
        for _ in 0..random.random_range(0..10) {
            text += pieces[random.random_range(0..pieces.len())];
            text += if random.random_bool(0.7) { " " } else { "" };
        }
        for cursor in [
            text.len(),
            text.floor_char_boundary(random.random_range(0..=text.len())),
        ] {
            let start = tidegraph::cli::complete(&database, &text, cursor).start;
            assert!(start <= cursor && text.is_char_boundary(start), "{text:?}");
        }
        let mut end = 0;
        for lexeme in lex(&text) {
            assert!(
                lexeme.start >= end && text[lexeme.start..].starts_with(lexeme.text),
                "{text:?}"
            );
            end = lexeme.end();
        }
    }
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        keywords_and_names_follow_the_form_of_the_statement,
        columns_are_those_of_the_statements_tables,
        arguments_and_options_have_their_own_values,
        odd_names_are_quoted_so_that_they_run,
        every_option_is_offered_and_has_help,
        any_text_and_cursor_can_be_completed,
    ]
}
