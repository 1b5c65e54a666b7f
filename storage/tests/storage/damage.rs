//! Damaged indexes give right answers, and damaged edges give errors.

use std::fs;
use std::path::PathBuf;

use arrow::array::AsArray;
use tidegraph_core::Monitor;
use tidegraph_storage::{
    Access, Error, GraphSchema, NodeId, ObjectKind, SegmentConfig, Store, catch_panic,
};

use crate::fixtures::{
    Database, InputEdge, TINY, create, insert, names, random_edges, with_properties,
};
use crate::oracle::check;

/// A graph of one segment, and the path of its index file.
fn indexed(edges: &[InputEdge]) -> (Database, PathBuf) {
    let database = Database::new();
    let store = database.writer().with_segment_config(SegmentConfig {
        bulk_bytes: 1,
        ..SegmentConfig::default()
    });
    create(&store, "g", &with_properties(), edges);
    let [index] = database.files_ending("run").try_into().unwrap();
    (database, index)
}

fn flipped(bytes: &[u8], offset: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[offset] ^= 0x10;
    bytes
}

#[test]
fn a_missing_cut_or_foreign_index_is_rebuilt() {
    let edges = random_edges(200, 20);
    let (database, index) = indexed(&edges);
    let original = fs::read(&index).unwrap();
    let (_other, foreign) = indexed(&random_edges(200, 21));
    let damages = [
        None,
        Some(Vec::new()),
        Some(original[..original.len() - 1].to_vec()),
        Some(original[64..].to_vec()),
        Some(vec![0; original.len()]),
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
        assert!(fs::read(&index).unwrap() == original);
    }
}

#[test]
fn a_flipped_bit_anywhere_in_an_index_changes_no_answer() {
    let edges = random_edges(40, 12);
    let (database, index) = indexed(&edges);
    let original = fs::read(&index).unwrap();
    // Sections start at multiples of 64 bytes, so this hits each of them, and the footer.
    let trailer = original.len() - 12..original.len();
    for offset in (0..original.len()).step_by(64).chain(trailer) {
        fs::write(&index, flipped(&original, offset)).unwrap();
        let store = database.reader();
        check(&store.snapshot("g").unwrap(), &edges, 4);
    }
}

#[test]
fn a_name_that_is_not_utf8_is_found_although_its_checksum_is_right() {
    /// The CRC-32 polynomial. Adding it to any bytes leaves their checksum as it is.
    const POLYNOMIAL: [u8; 5] = [0x41, 0x06, 0x71, 0xdb, 0x01];
    for (name, is_inline) in [("xxxxxxxx", true), ("long name xxxxxxxx", false)] {
        let mut edges = random_edges(3, 3);
        edges[0].src = name.into();
        let (database, index) = indexed(&edges);
        let mut bytes = fs::read(&index).unwrap();
        let start = bytes.windows(8).position(|it| it == b"xxxxxxxx").unwrap();
        std::iter::zip(&mut bytes[start..], POLYNOMIAL).for_each(|(byte, bits)| *byte ^= bits);
        fs::write(&index, bytes).unwrap();
        let graph = database.reader().snapshot("g").unwrap();
        match catch_panic(|| graph.names(&[NodeId(0)])) {
            Ok(names) => assert!(is_inline && names.as_string_view().value(0) == name),
            Err(cause) => assert!(!is_inline && format!("{cause:?}").contains("not UTF-8")),
        }
        database.writer().check(&Monitor::default()).unwrap();
        check(&database.reader().snapshot("g").unwrap(), &edges, 1);
    }
}

#[test]
fn a_writer_repairs_a_page_that_several_threads_meet() {
    let edges = random_edges(20_000, 300);
    let (database, index) = indexed(&edges);
    let original = fs::read(&index).unwrap();
    for offset in [100_000, 250_000, original.len() - 100_000] {
        fs::write(&index, flipped(&original, offset)).unwrap();
        let store = database.writer();
        let graph = store.snapshot("g").unwrap();
        rayon::join(|| check(&graph, &edges, 1), || check(&graph, &edges, 1));
        assert!(fs::read(&index).unwrap() == original);
    }
}

#[test]
fn an_old_snapshot_repairs_itself_after_its_blocks_are_gone() {
    let edges = random_edges(20_000, 300);
    let (database, index) = indexed(&edges);
    fs::write(&index, flipped(&fs::read(&index).unwrap(), 100_000)).unwrap();
    let (writer, reader) = (database.writer(), database.reader());
    let old = [&writer, &reader].map(|store| store.snapshot("g").unwrap());
    insert(&writer, "g", &edges).unwrap();
    assert!(!index.exists() && reader.snapshot("g").unwrap().len() == 40_000);
    check(&old[0], &edges, 1);
    assert!(!index.exists());
    drop((writer, reader));
    fs::remove_dir_all(database.path()).unwrap();
    check(&old[1], &edges, 1);
}

#[test]
fn a_check_finds_what_no_query_has_touched() {
    let (database, index) = indexed(&random_edges(2000, 20));
    let original = fs::read(&index).unwrap();
    fs::write(&index, flipped(&original, 100)).unwrap();
    let notices = |store: Store| {
        let (send, notices) = std::sync::mpsc::channel();
        let monitor = Monitor::new(move |event| {
            if let tidegraph_core::Event::Notice(text) = event {
                send.send(text.to_owned()).unwrap();
            }
        });
        store.check(&monitor).map(|_| notices.try_iter().count())
    };
    assert_eq!(notices(database.reader()).unwrap(), 1);
    assert_eq!(notices(database.writer()).unwrap(), 1);
    assert!(fs::read(&index).unwrap() == original);
    assert_eq!(notices(database.writer()).unwrap(), 0);

    let [table, ..] = &database.files_ending("sst")[..] else {
        panic!("the edges have a table file");
    };
    fs::write(table, flipped(&fs::read(table).unwrap(), 500)).unwrap();
    let error = notices(database.writer()).unwrap_err();
    assert!(error.to_string().contains("damaged (graph g: "), "{error}");
    let copy = Database::new();
    let copied = database.reader().backup(copy.path(), &Monitor::default());
    assert!(matches!(copied, Err(Error::Damaged(_))) && copy.files().is_empty());
}

/// The manifest forgets a table file of earlier commits, while the log still has the last commit.
#[test]
fn a_cut_manifest_is_an_error_and_not_a_database_that_lacks_a_graph() {
    let database = Database::new();
    for name in ["a", "b", "c"] {
        create(
            &database.writer(),
            name,
            &GraphSchema::default(),
            &random_edges(9, 5),
        );
    }
    let mut files = database.files().into_iter();
    let is_manifest = |path: &PathBuf| path.to_string_lossy().contains("MANIFEST");
    let (manifest, original) = files.find(|(path, _)| is_manifest(path)).unwrap();
    for length in (0..original.len()).step_by(7) {
        fs::write(&manifest, &original[..length]).unwrap();
        let before = database.files();
        match Store::open(database.path(), Access::ReadWrite) {
            Ok(store) => return assert_eq!(names(&store, ObjectKind::Graph), ["a", "b", "c"]),
            Err(_) => assert!(database.files() == before),
        }
    }
}

#[test]
fn a_record_of_a_recycled_log_is_an_error_and_not_an_endless_loop() {
    let database = Database::new();
    let store = database.writer();
    for name in ["a", "b"] {
        create(&store, name, &GraphSchema::default(), &random_edges(9, 5));
    }
    drop(store);
    let is_log = |path: &str| path.ends_with(".log") || path.contains("MANIFEST");
    for (path, original) in database.files() {
        if is_log(&path.to_string_lossy()) {
            let second = 7 + usize::from(u16::from_le_bytes([original[4], original[5]]));
            let mut bytes = original.clone();
            bytes[second + 6] = 5;
            fs::write(&path, bytes).unwrap();
            let opened = Store::open(database.path(), Access::ReadOnly);
            assert!(matches!(opened, Err(Error::Damaged(_))));
            fs::write(&path, original).unwrap();
        }
    }
}

#[test]
fn damaged_edges_without_an_index_are_an_error() {
    let (database, index) = indexed(&random_edges(2000, 20));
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
        let store = database.writer().with_segment_config(TINY);
        create(&store, "g", &GraphSchema::default(), &random_edges(50, 9));
        insert(&store, "g", &random_edges(50, 9)).unwrap();
        drop(store);
        let [log] = database.files_ending("log").try_into().unwrap();
        fs::write(&log, damage(&fs::read(&log).unwrap())).unwrap();
        let before = database.files();
        let opened = Store::open(database.path(), Access::ReadWrite);
        assert!(matches!(opened, Err(Error::Damaged(_))));
        assert!(database.files() == before, "the open changed a file");
    }
}
