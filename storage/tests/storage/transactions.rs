//! What commits, drops and failures leave behind, and who sees it.

use std::sync::atomic::{AtomicBool, Ordering};

use tidegraph_core::{TimeRange, Timestamp};
use tidegraph_storage::{Access, EdgeBatch, Error, GraphSchema, ObjectKind, Store};

use crate::fixtures::{
    Database, TINY, batch, create, insert, names, put_model, random_edges, with_properties,
};
use crate::oracle::check;

#[test]
fn a_dropped_append_leaves_no_trace() {
    let (database, schema) = (Database::new(), with_properties());
    let (kept, lost) = (random_edges(60, 9), random_edges(200, 50));
    let store = database.writer().with_segment_config(TINY);
    create(&store, "g", &schema, &kept);
    let data_files = || [database.files_ending("run"), database.files_ending("sst")];
    let before = data_files();
    for name in ["g", "new"] {
        let append = store.create_graph(name, schema.clone(), &Default::default());
        let mut append = append
            .or_else(|_| store.append(name, &Default::default()))
            .unwrap();
        append.push(&batch(&lost, &schema, 0)).unwrap();
        assert_ne!(data_files(), before);
        check(&store.snapshot("g").unwrap(), &kept, 1);
        drop(append);
        assert_eq!(data_files(), before);
    }
    assert_eq!(names(&store, ObjectKind::Graph), ["g"]);
    insert(&store, "g", &lost[100..]).unwrap();
    drop(store);
    let all = [&kept, &lost[100..]].concat();
    check(&database.writer().snapshot("g").unwrap(), &all, 10);
}

#[test]
fn the_files_of_an_append_that_never_ended_go_at_the_next_open() {
    let (database, crashed) = (Database::new(), Database::new());
    let (schema, kept) = (GraphSchema::default(), random_edges(5, 9));
    let store = database.writer().with_segment_config(TINY);
    create(&store, "g", &schema, &kept);
    let mut append = store.append("g", &Default::default()).unwrap();
    append
        .push(&batch(&random_edges(200, 50), &schema, 0))
        .unwrap();
    for (path, bytes) in database.files() {
        let copy = (crashed.path()).join(path.strip_prefix(database.path()).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::write(copy, bytes).unwrap();
    }
    assert!(crashed.files_ending("run").len() > 5);
    check(&crashed.reader().snapshot("g").unwrap(), &kept, 5);

    let recovered = crashed.writer().with_segment_config(TINY);
    assert!(crashed.files_ending("run").is_empty() && crashed.files_ending("sst").len() <= 1);
    let later = random_edges(150, 20);
    insert(&recovered, "g", &later).unwrap();
    drop(recovered);
    std::fs::remove_dir_all(crashed.path().join("index")).unwrap();
    let graph = crashed.writer().snapshot("g").unwrap();
    check(&graph, &[kept, later].concat(), 5);
}

#[test]
fn a_failed_statement_leaves_its_transaction_open_and_a_rollback_leaves_no_file() {
    let (database, edges, monitor) = (Database::new(), random_edges(200, 20), Default::default());
    let store = database.writer().with_segment_config(TINY);
    let transaction = store.begin(false, &monitor).unwrap();
    create(&transaction, "g", &with_properties(), &edges[..100]);
    put_model(&transaction, "m", false, &[1, 2]).unwrap();
    let files = database.files_ending("run");
    let mut append = transaction.append("g", &monitor).unwrap();
    append.push(&batch(&edges, &with_properties(), 0)).unwrap();
    drop(append);
    assert_eq!(database.files_ending("run"), files);
    insert(&transaction, "g", &edges[100..]).unwrap();
    check(&transaction.snapshot("g").unwrap(), &edges, 2);
    let weights = transaction.weights_at(&transaction.latest().unwrap(), "m");
    assert_eq!(weights.unwrap().unwrap(), [1, 2]);
    assert!(names(&store, ObjectKind::Graph).is_empty());
    transaction.rollback().unwrap();
    assert!(database.files_ending("run").is_empty() && database.files_ending("sst").is_empty());
    assert!(matches!(transaction.commit(), Err(Error::TransactionEnded)));
    assert!(matches!(
        put_model(&transaction, "m", false, &[]),
        Err(Error::TransactionEnded)
    ));
}

#[test]
fn other_writers_wait_for_a_transaction_but_its_own_thread_is_refused() {
    let (database, edges, monitor) = (Database::new(), random_edges(20, 9), Default::default());
    let store = database.writer();
    create(&store, "g", &GraphSchema::default(), &[]);
    let transaction = store.begin(false, &monitor).unwrap();
    std::thread::scope(|threads| {
        threads.spawn(|| insert(&store, "g", &edges[10..]).unwrap());
        assert!(matches!(
            insert(&store, "g", &edges),
            Err(Error::WaitsForItself)
        ));
        insert(&transaction, "g", &edges[..10]).unwrap();
        transaction.commit().unwrap();
    });
    check(&store.snapshot("g").unwrap(), &edges, 2);
}

#[test]
fn a_read_only_transaction_keeps_its_commit_and_blocks_no_writer() {
    let (database, edges, monitor) = (Database::new(), random_edges(200, 20), Default::default());
    create(
        &database.writer().with_segment_config(TINY),
        "g",
        &with_properties(),
        &edges,
    );
    let store = database.writer();
    let transactions = [
        store.begin(true, &monitor),
        database.reader().begin(false, &monitor),
    ];
    store.remove(ObjectKind::Graph, "g", &monitor).unwrap();
    store.compact(None, &monitor).unwrap();
    for transaction in transactions.map(Result::unwrap) {
        check(&transaction.snapshot("g").unwrap(), &edges, 2);
        assert!(transaction.append("g", &monitor).is_err());
        transaction.commit().unwrap();
    }
}

#[test]
fn a_bad_batch_ends_its_append() {
    let (database, schema) = (Database::new(), with_properties());
    let store = database.writer();
    create(&store, "g", &schema, &[]);
    let good = batch(&random_edges(3, 5), &schema, 0);
    let faults: [fn(&mut EdgeBatch); 6] = [
        |batch| batch.ts[1] = Timestamp::STORABLE.end,
        |batch| batch.ts.truncate(2),
        |batch| batch.dst = vec![Some("a"), None, Some("b")].into(),
        |batch| batch.properties.swap(0, 1),
        |batch| batch.properties.truncate(2),
        |batch| batch.properties.clear(),
    ];
    for fault in faults {
        let (mut append, mut bad) = (
            store.append("g", &Default::default()).unwrap(),
            good.clone(),
        );
        fault(&mut bad);
        append.push(&good).unwrap();
        assert!(append.push(&bad).is_err() && append.push(&good).is_err());
        assert!(append.commit().is_err());
    }
    check(&store.snapshot("g").unwrap(), &[], 1);
}

#[test]
fn a_snapshot_outlives_merges_a_drop_and_its_store() {
    let (database, edges) = (Database::new(), random_edges(300, 20));
    let store = database.writer().with_segment_config(TINY);
    create(&store, "g", &with_properties(), &[]);
    let snapshots = Vec::from_iter(edges.chunks(10).map(|edges| {
        insert(&store, "g", edges).unwrap();
        store.snapshot("g").unwrap()
    }));
    store
        .remove(ObjectKind::Graph, "g", &Default::default())
        .unwrap();
    assert!(database.files_ending("run").is_empty() && database.files_ending("sst").is_empty());
    create(&store, "g", &with_properties(), &edges[..10]);
    let (again, first) = (store.snapshot("g").unwrap(), snapshots[0].version());
    assert_eq!(again.changed_since(first), Some(Timestamp::MIN));
    drop(store);
    let _unlocked = database.writer();
    for (inserts, graph) in (1..).zip(&snapshots) {
        check(graph, &edges[..10 * inserts], 3);
    }
}

#[test]
fn a_reader_sees_each_commit_and_changes_nothing() {
    let (database, edges) = (Database::new(), random_edges(200, 20));
    let writer = database.writer().with_segment_config(TINY);
    let reader = database.reader();
    assert!(names(&reader, ObjectKind::Graph).is_empty());
    create(&writer, "g", &with_properties(), &[]);
    for (inserts, added) in (1..).zip(edges.chunks(8)) {
        insert(&writer, "g", added).unwrap();
        check(&reader.snapshot("g").unwrap(), &edges[..8 * inserts], 2);
    }
    assert!(matches!(
        reader.append("g", &Default::default()),
        Err(Error::ReadOnly)
    ));
    assert!(matches!(
        reader.remove(ObjectKind::Graph, "g", &Default::default()),
        Err(Error::ReadOnly)
    ));
    writer
        .remove(ObjectKind::Graph, "g", &Default::default())
        .unwrap();
    assert!(matches!(reader.snapshot("g"), Err(Error::NotFound { .. })));
    create(&writer, "h", &with_properties(), &edges);
    drop(writer);
    let before = database.files();
    check(&database.reader().snapshot("h").unwrap(), &edges, 2);
    assert!(database.files() == before);
}

#[test]
fn readers_beside_a_busy_writer_see_whole_commits() {
    let (database, edges) = (Database::new(), random_edges(1500, 30));
    let writer = database.writer().with_segment_config(TINY);
    create(&writer, "g", &GraphSchema::default(), &[]);
    let (reader, is_done) = (database.reader(), AtomicBool::new(false));
    let watch = |store: &Store| {
        let mut seen = 0;
        while !is_done.load(Ordering::Relaxed) {
            let graph = store.snapshot("g").unwrap();
            let len = graph.len() as usize;
            assert!(len >= seen && len.is_multiple_of(5));
            for edge in graph.edges(TimeRange::ALL) {
                let input = &edges[graph.row_id(edge.id) as usize];
                assert_eq!((graph.name(edge.src), edge.ts), (&*input.src, input.ts));
            }
            seen = len;
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| watch(&reader));
        scope.spawn(|| watch(&writer));
        let written = (edges.chunks(5)).try_for_each(|some| insert(&writer, "g", some).map(drop));
        is_done.store(true, Ordering::Relaxed);
        written.unwrap();
    });
    check(&reader.snapshot("g").unwrap(), &edges, 3);
}

/// The log is flushed and deleted when it is full, and whenever a writer opens the database.
#[test]
fn a_reader_that_opens_while_the_log_is_replaced_misses_no_commit() {
    const MODELS: usize = 300;
    for (bytes, session) in [(200 << 10, MODELS), (10, 10)] {
        let (database, is_done) = (Database::new(), AtomicBool::new(false));
        let models = Vec::from_iter((0..MODELS).map(|number| format!("m{number:04}")));
        let watch = || {
            while !is_done.load(Ordering::Relaxed) {
                let reader = database.reader();
                let seen = names(&reader, ObjectKind::Model);
                assert!(seen == models[..seen.len()], "a commit is missing");
            }
        };
        // Many table files keep a reader busy between its look at the manifest and at the log.
        let (schema, edges) = (GraphSchema::default(), random_edges(4000, 9));
        create(
            &database.writer().with_segment_config(TINY),
            "g",
            &schema,
            &edges,
        );
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(watch);
            }
            let weights = vec![7; bytes];
            let written = models.chunks(session).try_for_each(|names| {
                let writer = Store::open(database.path(), Access::ReadWrite)?;
                let put = |name: &String| put_model(&writer, name, false, &weights);
                names.iter().try_for_each(put)
            });
            is_done.store(true, Ordering::Relaxed);
            written.unwrap();
        });
    }
}

#[test]
fn writers_on_several_threads_take_turns() {
    let (database, edges) = (Database::new(), random_edges(400, 30));
    let store = database.writer().with_segment_config(TINY);
    create(&store, "g", &GraphSchema::default(), &[]);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..5).for_each(|_| assert!(insert(&store, "g", &edges[..20]).is_ok())));
        }
    });
    let expected = vec![&edges[..20]; 20].concat();
    check(&store.snapshot("g").unwrap(), &expected, 5);
}

#[test]
fn models_of_any_size_come_back() {
    let database = Database::new();
    let mut ids = Vec::new();
    for size in [0, 10, 5 << 20, 300 << 10, 10] {
        let weights = Vec::from_iter((0..size).map(|byte: u32| (byte % 251) as u8));
        let store = database.writer();
        let description = format!("{size} bytes");
        (put_model(&store, "m", true, &weights)).unwrap();
        drop(store);
        let reader = database.reader();
        let stored = reader.weights_at(&reader.latest().unwrap(), "m");
        let (model, stored) = (
            reader.latest().unwrap().model("m").unwrap(),
            stored.unwrap().unwrap(),
        );
        assert!(stored == weights && !ids.contains(&model.id()));
        assert_eq!((&*model.graph, &model.description), ("g", &description));
        ids.push(model.id());
    }
    let bytes: usize = database.files().values().map(Vec::len).sum();
    assert!(bytes < 200 << 10, "replaced weights take {bytes} bytes");
    database
        .writer()
        .remove(ObjectKind::Model, "m", &Default::default())
        .unwrap();
    assert!(names(&database.reader(), ObjectKind::Model).is_empty());
}

#[test]
fn a_cache_lasts_as_long_as_its_model_and_no_damage_shows() {
    let database = Database::new();
    let store = database.writer();
    let put = || {
        put_model(&store, "m", true, &[1]).unwrap();
        store.latest().unwrap().model("m").unwrap()
    };
    let (first, reader) = (put(), database.reader());
    reader.put_model_cache(&first, b"lost");
    assert_eq!(store.model_cache(&first), None);
    store.put_model_cache(&first, b"state");
    assert_eq!(reader.model_cache(&first).unwrap(), b"state");
    let [file] = database.files_ending("cache").try_into().unwrap();
    std::fs::write(file, b"other bytes").unwrap();
    assert_eq!(store.model_cache(&first), None);
    let second = put();
    store.put_model_cache(&first, b"stale");
    assert!(database.files_ending("cache").is_empty());
    store.put_model_cache(&second, b"state");
    drop(store);
    let store = database.writer();
    assert_eq!(store.model_cache(&second).unwrap(), b"state");
    store.compact(None, &Default::default()).unwrap();
    assert_eq!(store.model_cache(&second), None);
}

#[test]
fn graphs_and_models_share_their_names() {
    let database = Database::new();
    let store = database.writer();
    create(&store, "forum", &GraphSchema::default(), &[]);
    let put = |name, replace| put_model(&store, name, replace, &[1]);
    put("m", false).unwrap();
    assert!(matches!(put("m", false), Err(Error::Exists { .. })));
    assert!(matches!(put("forum", true), Err(Error::Exists { .. })));
    let taken = store.create_graph("m", GraphSchema::default(), &Default::default());
    assert!(matches!(taken, Err(Error::Exists { what: "model", .. })));
    let error = |name| {
        store
            .remove(ObjectKind::Graph, name, &Default::default())
            .unwrap_err()
            .to_string()
    };
    assert!(error("m").ends_with("m is a model"));
    assert!(error("froum").ends_with("did you mean forum?"));
    store
        .remove(ObjectKind::Graph, "forum", &Default::default())
        .unwrap();
    assert_eq!(names(&store, ObjectKind::Model), ["m"]);
}
