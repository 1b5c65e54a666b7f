//! Runs the SQL examples of the README, of each page under `docs/`, and the demo.

use std::path::{Path, PathBuf};

use libtest_mimic::Trial;

use crate::sandbox::{Sandbox, files_in, repository};

/// The blocks marked `sql`. Those marked `sql ignore` are forms, or need files that are not here.
fn examples(page: &Path) -> String {
    let text = std::fs::read_to_string(page).unwrap();
    let blocks = text.split("```").skip(1).step_by(2);
    let examples = blocks.filter_map(|block| block.strip_prefix("sql\n"));
    examples.map(|example| format!("{example};\n")).collect()
}

fn run_examples(script: &str) {
    let sandbox = Sandbox::new();
    sandbox.csv("COPY (SELECT src, dst, to_unixtime(ts) AS ts FROM simulated_forum(edges => 5000)) TO 'forum.csv'");
    let outcome = sandbox.run(&[], script);
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
}

fn the_demo_shows_dins_ahead_of_random() {
    let sandbox = Sandbox::new();
    sandbox.csv("CREATE GRAPH demo WITH (resolution = '5 minutes') AS SELECT * FROM simulated_forum(edges => 8000)");
    for script in ["examples/demo.sql", "examples/demo-network.sql"] {
        let rows = sandbox.json(&std::fs::read_to_string(repository().join(script)).unwrap());
        let comparison = &rows[rows.len() - 7..];
        let kinds = Vec::from_iter(comparison.iter().map(|row| row["kind"].as_str().unwrap()));
        assert_eq!(
            kinds,
            ["sender", "receiver", "loop", "6h", "12h", "24h", "overall"]
        );
        let overall = |model: &str| comparison[6][model].as_f64().unwrap();
        let gain = overall("trained_with_dins") - overall("trained_with_random");
        assert!(gain > 0.02, "{script}: {gain}");
    }
    let churn = std::fs::read_to_string(repository().join("examples/demo-churn.sql")).unwrap();
    let rows = sandbox.json(&churn);
    let test = rows.iter().find(|row| row.get("floor_rule").is_some());
    assert!(test.unwrap()["auc"].as_f64().unwrap() > 0.6);
    assert!(rows[rows.len() - 5]["importance"].as_f64().unwrap() > 0.0);
}

pub fn trials() -> Vec<Trial> {
    let mut trials = crate::trials![the_demo_shows_dins_ahead_of_random];
    let pages: Vec<PathBuf> = [files_in("", "md"), files_in("docs", "md")].concat();
    for page in pages {
        let (name, script) = (
            format!("docs::{}", page.file_stem().unwrap().display()),
            examples(&page),
        );
        if !script.is_empty() {
            trials.push(Trial::test(name, move || {
                run_examples(&script);
                Ok(())
            }));
        }
    }
    trials
}
