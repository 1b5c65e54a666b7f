//! The DINS study: its example, its figures, and what a stopped run keeps.

use std::time::Duration;

use libtest_mimic::Trial;

use crate::sandbox::{Sandbox, repository};

/// Dumps in which each edge of a simulated forum is a comment on a post of its receiver.
const DUMPS: &str = "
    CREATE TEMP TABLE edges AS
    SELECT *, to_unixtime(ts) AS created_utc, row_number() OVER () AS n FROM simulated_forum(edges => 400);
    COPY (SELECT 'p' || n AS id, dst AS author, created_utc, 'GME to the moon' AS title FROM edges)
    TO 'dumps/wsb_submissions.jsonl.zst';
    COPY (SELECT 'c' || n AS id, src AS author, created_utc + 60 AS created_utc, 't3_p' || n AS parent_id, 't3_p' || n AS link_id FROM edges)
    TO 'dumps/wsb_comments.jsonl.zst'";

fn the_example_goes_from_dumps_to_tables_and_a_chart() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("dumps")).unwrap();
    sandbox.csv(DUMPS);
    let example = std::fs::read_to_string(repository().join("examples/meme_stocks.sql")).unwrap();
    let small = "epochs = 1, dim = 8, time_dim = 4, neighbors = 3, channel_dim = 4, min_edges = 5";
    let rows = sandbox.json(&example.replace("epochs = 50", small));
    assert_eq!(rows[0]["edges"], 800);
    let ranks = Vec::from_iter(rows.iter().filter_map(|row| row["mean_rank"].as_f64()));
    assert!(ranks.len() == 9 && ranks.iter().all(|rank| (1.0..=3.0).contains(rank)));
    let ablations = Vec::from_iter(
        rows.iter()
            .filter(|row| row["without_loop"].is_f64() && row["dins"].is_f64()),
    );
    assert_eq!(ablations.len(), 2);
    let figure = std::fs::read_to_string(sandbox.path("dygformer.svg")).unwrap();
    for label in ["historical", "overall", "2021-02", "auc"] {
        assert!(figure.contains(label), "{label}");
    }
}

fn names_stay_text_in_a_figure() {
    let sandbox = Sandbox::new();
    for chart in ["bar", "line"] {
        sandbox.csv(&format!(
            "COPY (SELECT * FROM (VALUES (1, 0.5, '<script>&'), (2, 0.7, '<script>&'), (1, NULL, 'b')) AS t(x, \"<y>\", name))
            TO 'figure.svg' WITH (chart = '{chart}', x = 'x', y = '<y>', series = 'name', facet = 'name', title = '</svg>')"
        ));
        let figure = std::fs::read_to_string(sandbox.path("figure.svg")).unwrap();
        assert!(figure.contains("&lt;script&gt;&amp;") && figure.contains("&lt;y&gt;"));
        assert!(!figure.contains("<script") && figure.matches("</svg>").count() == 1);
    }
}

fn a_killed_study_keeps_its_finished_rows() {
    let sandbox = Sandbox::new();
    sandbox.csv("CREATE GRAPH g WITH (resolution = '1 hour') AS SELECT * FROM simulated_forum(edges => 1000)");
    let study = "COPY (CROSS VALIDATE PULSE ON g BY MONTH WITH (repeats = 10000, epochs = 1)) TO 'study.csv'";
    let mut child = sandbox
        .command(&["--read-only", "-c", study])
        .spawn()
        .unwrap();
    while !sandbox.path("study.csv").exists() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(10));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    let rows = sandbox.number("SELECT count(*) FROM 'study.csv'") as u64;
    assert!(rows > 0 && rows.is_multiple_of(7), "{rows}");
}

fn a_study_reaches_a_pipe_once() {
    let printed = Sandbox::new().csv(
        "CREATE GRAPH g AS SELECT * FROM simulated_forum(edges => 4000);
         COPY (SELECT fold FROM (CROSS VALIDATE EDGEBANK ON g BY MONTH WITH (min_edges = 5)))
         TO '/dev/stdout' WITH (format = 'csv')",
    );
    assert!(
        printed.matches("fold").count() == 1 && printed.lines().count() > 2,
        "{printed}"
    );
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        a_study_reaches_a_pipe_once,
        the_example_goes_from_dumps_to_tables_and_a_chart,
        names_stay_text_in_a_figure,
        a_killed_study_keeps_its_finished_rows,
    ]
}
