//! Opens a database of each released format. `tests/formats/README.md` says how they are made.

use std::path::Path;

use libtest_mimic::Trial;

use crate::durability::{copy, files};
use crate::sandbox::{Sandbox, repository};

fn opens_whole(fixture: &Path) {
    let sandbox = Sandbox::new();
    copy(&fixture.join("db"), &sandbox.path("db"));
    let [check, expected] = ["check.sql", "expected.csv"]
        .map(|name| std::fs::read_to_string(fixture.join(name)).unwrap());
    let contents = || {
        let paths = files(&sandbox.path("db")).into_iter();
        Vec::from_iter(paths.map(|path| (std::fs::read(&path).unwrap(), path)))
    };
    let (stored, read) = (contents(), || {
        sandbox.run(&["--read-only", "--format", "csv"], &check)
    });
    assert_eq!(read().stdout, expected);
    assert!(contents() == stored, "a reader has changed a file");
    assert_eq!(sandbox.csv(&check), expected);
    // Each changes how the graph is stored, beside entries of the fixture's format, and no answer.
    for change in [
        "ALTER GRAPH forum ADD extra BIGINT; UPDATE forum SET extra = 1 WHERE src = 'user1';
         ALTER GRAPH forum DROP extra; CREATE TABLE added AS FROM forum",
        "ALTER GRAPH forum RENAME TO other; ALTER GRAPH other RENAME TO forum",
        "COMPACT",
    ] {
        sandbox.csv(&format!("{change}; CHECK DATABASE"));
        assert_eq!(read().stdout, expected, "{change}");
    }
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
