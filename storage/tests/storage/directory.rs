//! Which directories open, for whom, and how many files they grow.

use std::fs;

use tidegraph_storage::{Access, Error, GraphSchema, Sizes, Store};

use crate::fixtures::{Database, TINY, create, insert, scattered};
use crate::oracle::check;

/// Both kinds of access fail with `message`, and no file or folder is made or changed.
fn assert_refused(database: &Database, message: &str) {
    let state = || {
        let entries = fs::read_dir(database.path()).unwrap().count();
        (entries, database.files())
    };
    let before = state();
    for access in [Access::ReadWrite, Access::ReadOnly] {
        let error = Store::open(database.path(), access).err().unwrap();
        assert!(error.to_string().contains(message), "{error}");
    }
    assert!(state() == before);
}

#[test]
fn a_second_writer_is_refused_until_the_first_closes() {
    let database = Database::new();
    let first = database.writer();
    let second = Store::open(database.path(), Access::ReadWrite);
    assert!(matches!(second, Err(Error::InUse(_))));
    create(&first, "g", &GraphSchema::default(), &[]);
    drop(first);
    assert_eq!(database.writer().graph_names().unwrap(), ["g"]);
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let database = Database::new();
    let edges = scattered(5, 5);
    create(&database.writer(), "g", &GraphSchema::default(), &edges);
    fs::write(database.path().join("FORMAT"), "tidegraph format 99\n").unwrap();
    assert_refused(&database, "has format 99");
}

#[test]
fn another_directory_is_refused_untouched() {
    for files in [&["notes.txt"][..], &["FORMAT"], &["FORMAT", "notes.txt"]] {
        let database = Database::new();
        for file in files {
            fs::write(database.path().join(file), "mine").unwrap();
        }
        assert_refused(&database, "is not a Tidegraph database");
        let file = Store::open(database.path().join(files[0]), Access::ReadWrite);
        assert!(matches!(file, Err(Error::Invalid(_))));
    }
}

#[test]
fn only_a_writer_creates_a_database() {
    let parent = Database::new();
    let path = parent.path().join("new/db");
    assert!(Store::open(&path, Access::ReadOnly).is_err() && !path.exists());
    Store::open(&path, Access::ReadWrite).unwrap();
    Store::open(&path, Access::ReadOnly).unwrap();
}

#[test]
fn many_short_sessions_leave_few_files() {
    let every_merge_in_a_file = Sizes {
        most_edges: 1 << 20,
        most_bytes: 1 << 30,
        ..TINY
    };
    for sizes in [Sizes::default(), every_merge_in_a_file] {
        let (database, edges) = (Database::new(), scattered(1000, 30));
        create(&database.writer(), "g", &GraphSchema::default(), &[]);
        for edges in edges.chunks(5) {
            insert(&database.writer().with_sizes(sizes), "g", edges).unwrap();
        }
        for _ in 0..50 {
            database.writer();
        }
        let files = Vec::from_iter(database.files().into_keys());
        assert!(files.len() < 32, "{files:#?}");
        check(&database.reader().snapshot("g").unwrap(), &edges, 3);
    }
}
