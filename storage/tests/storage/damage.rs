//! Damaged indexes give right answers, and damaged edges give errors.

use std::fs;
use std::path::PathBuf;

use tidegraph_storage::{Access, Error, GraphSchema, Sizes, Store};

use crate::fixtures::{Database, Input, TINY, create, insert, scattered, with_properties};
use crate::oracle::check;

/// A graph in one run, whose index file is returned too.
fn indexed(edges: &[Input]) -> (Database, PathBuf) {
    let database = Database::new();
    let store = database.writer().with_sizes(Sizes {
        bulk_bytes: 1,
        ..Sizes::default()
    });
    create(&store, "g", &with_properties(), edges);
    let [index] = database.files_ending("run").try_into().unwrap();
    (database, index)
}

fn flipped(bytes: &[u8], place: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[place] ^= 0x10;
    bytes
}

#[test]
fn a_missing_cut_or_foreign_index_is_rebuilt() {
    let edges = scattered(200, 20);
    let (database, index) = indexed(&edges);
    let sound = fs::read(&index).unwrap();
    let (_other, foreign) = indexed(&scattered(200, 21));
    let damages = [
        None,
        Some(Vec::new()),
        Some(sound[..sound.len() - 1].to_vec()),
        Some(sound[64..].to_vec()),
        Some(vec![0; sound.len()]),
        Some(fs::read(foreign).unwrap()),
    ];
    for damaged in damages {
        match &damaged {
            Some(bytes) => fs::write(&index, bytes).unwrap(),
            None => fs::remove_file(&index).unwrap(),
        }
        check(&database.reader().snapshot("g").unwrap(), &edges, 3);
        assert!(fs::read(&index).ok() == damaged, "a reader wrote");
        check(&database.writer().snapshot("g").unwrap(), &edges, 3);
        assert!(fs::read(&index).unwrap() == sound);
    }
}

#[test]
fn a_flipped_bit_anywhere_in_an_index_changes_no_answer() {
    let edges = scattered(40, 12);
    let (database, index) = indexed(&edges);
    let sound = fs::read(&index).unwrap();
    // Sections start at multiples of 64 bytes, so this hits each of them, and the footer.
    let trailer = sound.len() - 12..sound.len();
    for place in (0..sound.len()).step_by(64).chain(trailer) {
        fs::write(&index, flipped(&sound, place)).unwrap();
        let store = database.reader();
        check(&store.snapshot("g").unwrap(), &edges, 4);
    }
}

#[test]
fn a_writer_repairs_a_page_that_several_threads_meet() {
    let edges = scattered(20_000, 300);
    let (database, index) = indexed(&edges);
    let sound = fs::read(&index).unwrap();
    for place in [100_000, 250_000, sound.len() - 100_000] {
        fs::write(&index, flipped(&sound, place)).unwrap();
        let store = database.writer();
        let graph = store.snapshot("g").unwrap();
        rayon::join(|| check(&graph, &edges, 1), || check(&graph, &edges, 1));
        assert!(fs::read(&index).unwrap() == sound);
    }
}

#[test]
fn damaged_edges_without_an_index_are_an_error() {
    let (database, index) = indexed(&scattered(2000, 20));
    let [table] = database.files_ending("sst").try_into().unwrap();
    fs::write(&table, flipped(&fs::read(&table).unwrap(), 500)).unwrap();
    fs::remove_file(index).unwrap();
    for access in [Access::ReadOnly, Access::ReadWrite] {
        let graph = Store::open(database.path(), access).and_then(|store| store.snapshot("g"));
        assert!(matches!(graph, Err(Error::Damaged(_))), "{graph:?}");
    }
}

#[test]
fn a_lost_commit_is_an_error_and_not_an_older_graph() {
    type Damage = fn(&[u8]) -> Vec<u8>;
    let damages: [Damage; 3] = [
        |log| log[..log.len() - 20].to_vec(),
        |log| flipped(log, log.len() / 2),
        |_| Vec::new(),
    ];
    for damage in damages {
        let database = Database::new();
        let store = database.writer().with_sizes(TINY);
        create(&store, "g", &GraphSchema::default(), &scattered(50, 9));
        insert(&store, "g", &scattered(50, 9)).unwrap();
        drop(store);
        let [log] = database.files_ending("log").try_into().unwrap();
        fs::write(&log, damage(&fs::read(&log).unwrap())).unwrap();
        let tables = database.files_ending("sst");
        let opened = Store::open(database.path(), Access::ReadWrite);
        assert!(matches!(opened, Err(Error::Damaged(_))));
        assert!(tables.iter().all(|table| table.exists()));
    }
}
