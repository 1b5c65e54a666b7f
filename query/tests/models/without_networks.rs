//! What works without the networks, also on a database that holds one, and what the rest says.

use std::path::Path;

use tempfile::TempDir;
use tidegraph_learning::set_install_hint;
use tidegraph_query::ErrorKind;

use crate::{column, number, open};

const HINT: &str = "Ask your host for the networks";

fn copy_folder(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy_folder(&entry.path(), &to.join(entry.file_name())),
            false => drop(std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}

/// A folder whose `db` is a stored database with the graph `forum`, and the models `bank`, `pulse`
/// and `tgn`.
fn stored_database() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/formats/1/db");
    copy_folder(&fixture, &folder.path().join("db"));
    folder
}

#[test]
fn pulse_trains_and_is_evaluated() {
    let folder = stored_database();
    let session = open(&folder.path().join("db"));
    let job = "TRAIN MODEL m USING PULSE ON forum WITH (epochs = 1);
               SELECT auc(label, score) FROM (EVALUATE MODEL m WITH (detail = true))";
    assert!(number(&session, job) > 0.8);
}

#[test]
fn a_stored_network_is_listed_checked_copied_and_dropped() {
    let folder = stored_database();
    let session = open(&folder.path().join("db"));
    let [backup, file] = ["backup", "tgn.safetensors"].map(|name| folder.path().join(name));
    let run = |sql: &str| column(&session, sql).unwrap();
    assert_eq!(run("SHOW MODELS"), ["bank", "pulse", "tgn"]);
    assert!(run("DESCRIBE tgn").contains(&"time_dim".to_owned()));
    run("CHECK DATABASE");
    run(&format!("BACKUP TO '{}'", backup.display()));
    run("DROP MODEL tgn");
    assert_eq!(run("SHOW MODELS"), ["bank", "pulse"]);

    let export = format!("EXPORT MODEL tgn TO '{}'", file.display());
    column(&open(&backup), &export).unwrap();
    let bytes = std::fs::read(file).unwrap();
    let (_, header) = safetensors::SafeTensors::read_metadata(&bytes).unwrap();
    assert_eq!(header.info("gru.state.weight").unwrap().shape, [24, 8]);
    assert!(header.metadata().as_ref().unwrap()["tidegraph"].contains(r#""kind":"tgn""#));
}

#[test]
fn what_needs_libtorch_ends_with_the_hosts_hint() {
    set_install_hint(HINT);
    set_install_hint("A later hint has no effect");
    let folder = stored_database();
    let session = open(&folder.path().join("db"));
    let file = folder.path().join("tgn.safetensors").display().to_string();
    let prepare = format!(
        "EXPORT MODEL tgn TO '{file}';
         CREATE TEMP VIEW log AS SELECT * FROM simulated_chat(messages => 50);
         CREATE TEMP VIEW plain AS SELECT * EXCLUDE (embedding) FROM log;
         SELECT count(*) FROM chat_graph('log', device => 'cpu')"
    );
    assert!(number(&session, &prepare) >= 50.0);
    for sql in [
        "TRAIN MODEL m USING GRAPHMIXER ON forum",
        "CROSS VALIDATE PULSE, TGN ON forum BY MONTH",
        "EVALUATE MODEL tgn",
        "SELECT score('tgn', src, dst, ts) FROM forum",
        "SELECT * FROM recommend('tgn', 'user1')",
        &format!("IMPORT MODEL copy FROM '{file}' ON forum"),
        "SELECT embed('hello')",
        "SELECT * FROM chat_graph('plain')",
    ] {
        let error = column(&session, sql).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid, "{sql}: {error}");
        assert!(error.message().ends_with(HINT), "{sql}: {error}");
    }
    let misspelt = column(&session, "TRAIN MODEL m USING PULS ON forum").unwrap_err();
    assert!(misspelt.message().ends_with("did you mean pulse?"));
}
