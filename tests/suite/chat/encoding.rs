//! `embed()` and `chat_graph()` with a published encoder, which is downloaded once.

use libtest_mimic::Trial;
use tidegraph::Database;

use crate::sandbox::{Sandbox, cells};

const ENCODER: &str = "encoder => 'all-MiniLM-L6-v2', device => 'cpu'";

fn rows(db: &Database, sql: &str) -> Vec<Vec<String>> {
    cells(&db.execute(sql).unwrap())
}

fn embed_puts_like_texts_close() {
    let sandbox = Sandbox::new();
    let db = Database::open(sandbox.path("db")).unwrap();
    let found = rows(
        &db,
        &format!(
            "SELECT array_length(v), round(array_distance(v, embed('thank you so much', {ENCODER})), 2)
             FROM (SELECT embed(column1, {ENCODER}) AS v
                   FROM (VALUES ('thank you so much'), ('thanks a lot'), ('the boss is hard'), (NULL)))"
        ),
    );
    let distance = |row: usize| found[row][1].parse::<f64>().unwrap();
    assert_eq!([&found[0][0], &found[3][0]], ["384", "NULL"]);
    assert!(
        distance(0) == 0.0 && distance(1) < 0.9 && distance(2) > 1.1,
        "{found:?}"
    );
    let error = db
        .execute("SELECT embed('a', encoder => './absent')")
        .unwrap_err();
    assert!(error.to_string().contains("absent"), "{error}");
}

fn encoded_pieces_equal_one_read_and_given_embeddings() {
    let sandbox = Sandbox::new();
    let db = Database::open(sandbox.path("db")).unwrap();
    let up_to = |count| {
        format!(
            "CREATE OR REPLACE TEMP VIEW log AS SELECT * FROM simulated_chat({count}, signal => 'company', width => 0)"
        )
    };
    let graph = format!("SELECT * FROM chat_graph('log', {ENCODER}");
    rows(&db, &format!("{}; CREATE GRAPH g AS {graph})", up_to(100)));
    for count in [101, 102, 300] {
        rows(
            &db,
            &format!("{}; INSERT INTO g {graph}, continue => 'g')", up_to(count)),
        );
    }
    let stored = rows(&db, "SELECT * FROM g");
    assert!(stored.iter().filter(|row| row[3] == "similar").count() > 10);
    assert!(stored == rows(&db, &format!("{graph})")));
    let given =
        format!("CREATE TEMP VIEW given AS SELECT *, embed(text, {ENCODER}) AS embedding FROM log");
    assert!(stored == rows(&db, &format!("{given}; SELECT * FROM chat_graph('given')")));
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        embed_puts_like_texts_close,
        encoded_pieces_equal_one_read_and_given_embeddings
    ]
}
