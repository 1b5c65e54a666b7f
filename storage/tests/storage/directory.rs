//! Which directories open, for whom, and how many files they grow.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use tidegraph_core::{Monitor, Timestamp};
use tidegraph_storage::{Access, Error, GraphSchema, ObjectKind, SegmentConfig, Store};

use crate::fixtures::{Database, TINY, create, insert, names, put_model, random_edges};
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
    assert_eq!(names(&database.writer(), ObjectKind::Graph), ["g"]);
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let database = Database::new();
    let edges = random_edges(5, 5);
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
fn a_reader_follows_its_path_to_another_database() {
    let (database, edges) = (Database::new(), random_edges(30, 9));
    let fill = |edges| {
        let store = database.writer();
        create(&store, "g", &GraphSchema::default(), edges);
        put_model(&store, "m", false, &[1]).unwrap();
    };
    fill(&edges[..20]);
    let reader = database.reader();
    let (graph, model) = (
        reader.snapshot("g").unwrap(),
        reader.latest().unwrap().model("m").unwrap(),
    );
    fs::remove_dir_all(database.path()).unwrap();
    assert!(reader.snapshot("g").is_err() && !database.path().exists());
    fill(&edges[10..]);
    let remade = reader.snapshot("g").unwrap();
    check(&remade, &edges[10..], 3);
    assert_eq!(remade.changed_since(graph.version()), Some(Timestamp::MIN));
    assert_ne!(
        reader.latest().unwrap().model("m").unwrap().id(),
        model.id()
    );
}

#[test]
fn a_restored_backup_is_not_taken_for_the_graph_that_it_replaces() {
    let (database, copy, edges) = (Database::new(), Database::new(), random_edges(30, 9));
    create(
        &database.writer(),
        "g",
        &GraphSchema::default(),
        &edges[..10],
    );
    let reader = database.reader();
    reader.backup(copy.path(), &Monitor::default()).unwrap();
    insert(&database.writer(), "g", &edges[10..20]).unwrap();
    insert(&copy.writer(), "g", &edges[20..]).unwrap();
    let lost = reader.snapshot("g").unwrap().version();
    fs::remove_dir_all(database.path()).unwrap();
    fs::rename(copy.path(), database.path()).unwrap();
    let restored = reader.snapshot("g").unwrap();
    check(&restored, &[&edges[..10], &edges[20..]].concat(), 3);
    assert_eq!(restored.changed_since(lost), Some(Timestamp::MIN));
}

#[test]
fn a_writer_whose_database_is_gone_writes_nowhere() {
    let (database, edges) = (Database::new(), random_edges(90, 9));
    let stale = database.writer().with_segment_config(TINY);
    create(&stale, "g", &GraphSchema::default(), &edges[..30]);
    insert(&stale, "g", &edges).unwrap();
    stale
        .remove(ObjectKind::Graph, "g", &Monitor::default())
        .unwrap();
    create(&stale, "g", &GraphSchema::default(), &[]);
    let other = Database::new();
    create(
        &other.writer().with_segment_config(TINY),
        "h",
        &GraphSchema::default(),
        &edges,
    );
    fs::remove_dir_all(database.path()).unwrap();
    fs::rename(other.path(), database.path()).unwrap();
    let before = database.files();
    let error = insert(&stale, "g", &edges).unwrap_err().to_string();
    assert!(error.contains("moved, replaced or deleted"), "{error}");
    drop(stale);
    assert!(database.files() == before);
    check(&database.writer().snapshot("h").unwrap(), &edges, 1);
}

#[test]
fn a_commit_that_cannot_be_announced_is_not_made() {
    let (database, edges) = (Database::new(), random_edges(9, 5));
    let (store, commit) = (database.writer(), database.path().join("COMMIT"));
    create(&store, "g", &GraphSchema::default(), &edges);
    fs::remove_file(&commit).unwrap();
    fs::create_dir(&commit).unwrap();
    assert!(insert(&store, "g", &edges).is_err());
    fs::remove_dir(&commit).unwrap();
    drop(store);
    check(&database.writer().snapshot("g").unwrap(), &edges, 1);
}

#[test]
fn a_backup_is_as_private_as_its_database_and_never_inside_it() {
    let (database, parent, monitor) = (Database::new(), Database::new(), Monitor::default());
    fs::set_permissions(database.path(), fs::Permissions::from_mode(0o710)).unwrap();
    let (store, copy) = (database.writer(), parent.path().join("copy"));
    store.backup(&copy, &monitor).unwrap();
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o710);
    let name = database.path().file_name().unwrap();
    let roundabout = parent.path().join("absent/../..").join(name).join("copy");
    let error = store.backup(roundabout, &monitor).unwrap_err();
    assert!(error.to_string().contains("inside the database"), "{error}");
}

#[test]
fn a_wait_for_another_writer_can_be_cancelled() {
    let (database, monitor) = (Database::new(), Monitor::default());
    let store = database.writer();
    let append = store
        .create_graph("g", GraphSchema::default(), &Default::default())
        .unwrap();
    monitor.cancel();
    assert!(matches!(
        store.remove(ObjectKind::Graph, "g", &monitor),
        Err(Error::Cancelled)
    ));
    append.commit().unwrap();
    store.remove(ObjectKind::Graph, "g", &monitor).unwrap();
}

#[test]
fn many_short_sessions_leave_few_files() {
    let every_merge_in_a_file = SegmentConfig {
        max_edges: 1 << 20,
        max_bytes: 1 << 30,
        ..TINY
    };
    for sizes in [SegmentConfig::default(), every_merge_in_a_file] {
        let (database, edges) = (Database::new(), random_edges(1000, 30));
        create(&database.writer(), "g", &GraphSchema::default(), &[]);
        for edges in edges.chunks(5) {
            insert(&database.writer().with_segment_config(sizes), "g", edges).unwrap();
        }
        for _ in 0..50 {
            database.writer();
        }
        let files = Vec::from_iter(database.files().into_keys());
        assert!(files.len() < 32, "{files:#?}");
        check(&database.reader().snapshot("g").unwrap(), &edges, 3);
    }
}
