//! Opens a database of each released format. `tests/formats/README.md` says how they are made.

use std::path::Path;

use libtest_mimic::Trial;

use crate::durability::copy;
use crate::sandbox::{Sandbox, repository};

fn opens_whole(fixture: &Path) {
    let sandbox = Sandbox::new();
    copy(&fixture.join("db"), &sandbox.path("db"));
    let [check, expected] = ["check.sql", "expected.csv"]
        .map(|name| std::fs::read_to_string(fixture.join(name)).unwrap());
    assert_eq!(
        sandbox
            .run(&["--read-only", "--format", "csv"], &check)
            .stdout,
        expected
    );
    assert_eq!(sandbox.csv(&check), expected);
    let edges = "SELECT count(*) FROM forum";
    let before = sandbox.number(edges);
    sandbox.csv("INSERT INTO forum SELECT * FROM forum");
    assert_eq!(sandbox.number(edges), 2.0 * before);
}

pub fn trials() -> Vec<Trial> {
    let entries = std::fs::read_dir(repository().join("tests/formats")).unwrap();
    let fixtures = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir());
    let trial = |fixture: std::path::PathBuf| {
        let name = format!("formats::{}", fixture.file_name().unwrap().display());
        Trial::test(name, move || {
            opens_whole(&fixture);
            Ok(())
        })
    };
    fixtures.map(trial).collect()
}
