//! Random inserts, deletions, updates and alterations of a graph, against the oracle.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray, TimestampMicrosecondArray};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use tidegraph_core::{Event, Monitor, TimeRange, Timestamp};
use tidegraph_storage::{
    Access, Alteration, Append, EdgeBatch, Error, GraphSchema, ObjectKind, Side, Snapshot, Store,
};

use crate::columns::{ExpectedColumn, move_to_end, remove};
use crate::fixtures::{
    Database, InputEdge, TINY, create, delete, insert, random_edges, with_properties,
};
use crate::history::{Model, Pick, configs, run, steps};
use crate::oracle::{check, check_survivors};

#[derive(Debug, Clone)]
enum Change {
    /// So many edges, among about so many nodes.
    Insert(usize, u64),
    DeleteRows(Pick),
    /// Deletes rows in the commit that inserts this many edges.
    Replace(Pick, usize),
    DeleteNode(usize),
    DeleteBefore(i64),
    /// The bits of the first number choose among src, dst and ts, and those of the second among
    /// the properties.
    Update(Pick, u8, u8),
    AddColumn(usize),
    DropColumn(usize),
    RenameColumn(usize),
}

fn change() -> impl Strategy<Value = Change> {
    let sizes = (select(&[1usize, 3, 20, 70, 150]), select(&[3u64, 12, 500]));
    let columns = (select(&[0u8, 0, 0, 0, 1, 2, 4, 7]), any::<u8>());
    prop_oneof![
        6 => sizes.prop_map(|(edges, nodes)| Change::Insert(edges, nodes)),
        3 => Pick::any().prop_map(Change::DeleteRows),
        2 => (Pick::any(), select(&[0usize, 1, 5, 70])).prop_map(|(rows, edges)| Change::Replace(rows, edges)),
        2 => any::<usize>().prop_map(Change::DeleteNode),
        1 => (-500..0i64).prop_map(Change::DeleteBefore),
        6 => (Pick::any(), columns).prop_map(|(rows, (keys, others))| Change::Update(rows, keys, others)),
        1 => (0..6usize).prop_map(Change::AddColumn),
        1 => any::<usize>().prop_map(Change::DropColumn),
        1 => any::<usize>().prop_map(Change::RenameColumn),
    ]
}

#[derive(Clone, Default)]
struct ExpectedGraph {
    edges: Vec<InputEdge>,
    /// For each edge, a number that is new whenever the edge or one of its values is.
    revisions: Vec<usize>,
    columns: Vec<ExpectedColumn>,
}

/// Never repeats, not even after a rollback.
fn new_number() -> usize {
    thread_local!(static LAST: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });
    LAST.replace(LAST.get() + 1)
}

impl Model for ExpectedGraph {
    type Change = Change;
    type Snapshot = Snapshot;

    fn apply(&mut self, store: &Store, change: &Change) {
        let (count, edges, columns) = (self.edges.len(), &self.edges, self.columns.len());
        let deleted: Vec<usize> = match *change {
            Change::Insert(count, nodes) => {
                self.push(store, count, nodes).commit().unwrap();
                return;
            }
            Change::Update(rows, keys, others) => {
                return self.update(store, &rows.rows(count), keys, others);
            }
            Change::Replace(rows, added) => {
                let row_ids = Vec::from_iter(rows.rows(count).iter().map(|row| *row as u64));
                let read = store.snapshot("g").unwrap().version();
                (self
                    .push(store, added, 500)
                    .commit_replacing(read, &row_ids))
                .unwrap();
                return self.remove_rows(&rows.rows(count));
            }
            Change::AddColumn(kind) => {
                let column = ExpectedColumn::new(format!("c{}", new_number()), kind, count);
                let added = Alteration::AddColumn(self.columns.push_mut(column).property());
                return self.alter(store, added);
            }
            Change::DropColumn(_) | Change::RenameColumn(_) if columns == 0 => return,
            Change::DropColumn(index) => {
                let dropped = Alteration::DropColumn(self.columns.remove(index % columns).name);
                return self.alter(store, dropped);
            }
            Change::RenameColumn(index) => {
                let new = format!("c{}", new_number());
                let old = std::mem::replace(&mut self.columns[index % columns].name, new.clone());
                return self.alter(store, Alteration::RenameColumn(old, new));
            }
            Change::DeleteRows(rows) => rows.rows(count),
            Change::DeleteNode(pick) => Vec::from_iter((0..count).filter(|row| {
                [&edges[*row].src, &edges[*row].dst].contains(&&edges[pick % count].src)
            })),
            Change::DeleteBefore(end) => {
                Vec::from_iter((0..count).filter(|row| edges[*row].ts.0 < end))
            }
        };
        assert_eq!(delete(store, "g", &deleted), deleted.len() as u64);
        self.remove_rows(&deleted);
    }

    fn read(store: &Store) -> Snapshot {
        store.snapshot("g").unwrap()
    }

    fn check(&self, graph: &Snapshot) {
        let properties = Vec::from_iter(self.columns.iter().map(ExpectedColumn::property));
        assert_eq!(graph.schema().properties, properties);
        let values = Vec::from_iter(self.columns.iter().map(ExpectedColumn::values));
        check_survivors(graph, &self.edges, &values, 3);
    }

    /// What a cache made from one state may rely on in the other.
    fn check_versions((old, old_list): &(Snapshot, Self), (graph, list): &(Snapshot, Self)) {
        let differs = list.first_difference(old_list).unwrap_or(Timestamp::MAX);
        let reported = graph.changed_since(old.version()).unwrap_or(Timestamp::MAX);
        assert!(reported <= differs);
        assert!(old.changed_since(graph.version()).unwrap_or(Timestamp::MAX) <= differs);
        let numbered = |graph: &Snapshot| {
            let edges = graph.edges(TimeRange::before(reported));
            Vec::from_iter(edges.map(|edge| (edge.src, edge.dst, edge.ts)))
        };
        assert_eq!(numbered(old), numbered(graph));
        for edge in old_list.edges.iter().step_by(5) {
            let is_same = |src: &String, dst: &String| {
                *src == edge.src || (!graph.schema().bipartite && *dst == edge.src)
            };
            let remains = list.edges.iter().any(|any| is_same(&any.src, &any.dst));
            assert_eq!(graph.node(Side::Src, &edge.src).is_some(), remains);
        }
    }

    fn check_step(
        change: Option<&Change>,
        [(old, old_list), (graph, list)]: [&(Snapshot, Self); 2],
    ) {
        match change {
            None => assert_eq!(u64::from(graph.node_bound()), graph.summary().nodes),
            Some(Change::AddColumn(_) | Change::DropColumn(_) | Change::RenameColumn(_)) => {}
            Some(_) => assert_eq!(
                graph.changed_since(old.version()),
                list.first_difference(old_list)
            ),
        }
    }
}

impl ExpectedGraph {
    fn push<'a>(&mut self, store: &'a Store, count: usize, nodes: u64) -> Append<'a> {
        let added = random_edges(count + self.edges.len() % 3, nodes);
        let seeds = Vec::from_iter(added.iter().map(|_| Some(new_number())));
        let mut batch = EdgeBatch::from_edges(added.iter().map(|it| (&it.src, &it.dst, it.ts)));
        for column in &mut self.columns {
            batch.properties.push(column.values_of(&seeds));
            column.seeds.extend(&seeds);
        }
        self.revisions.extend(seeds.into_iter().flatten());
        self.edges.extend(added);
        let mut append = store.append("g", &Default::default()).unwrap();
        append.push(&batch).unwrap();
        append
    }

    /// Every third row gets the keys that it has already, and so must keep its row id.
    fn update(&mut self, store: &Store, rows: &[usize], keys: u8, others: u8) {
        let (mut values, mut moved) = (Vec::<(String, ArrayRef)>::new(), Vec::new());
        for (row, new) in rows.iter().zip(random_edges(rows.len(), 30)) {
            let (edge, old) = (&mut self.edges[*row].clone(), &mut self.edges[*row]);
            let is_set = |bit: u8| keys & bit != 0 && row % 3 > 0;
            edge.src = if is_set(1) { new.src } else { old.src.clone() };
            edge.dst = if is_set(2) { new.dst } else { old.dst.clone() };
            edge.ts = if is_set(4) { new.ts } else { old.ts };
            moved.extend((edge != old).then_some(*row));
            std::mem::swap(edge, old);
        }
        let edges = || rows.iter().map(|row| &self.edges[*row]);
        let key_columns: [(&str, ArrayRef); 3] = [
            (
                "src",
                Arc::new(StringViewArray::from_iter_values(edges().map(|it| &it.src))),
            ),
            (
                "dst",
                Arc::new(StringViewArray::from_iter_values(edges().map(|it| &it.dst))),
            ),
            (
                "ts",
                Arc::new(TimestampMicrosecondArray::from_iter_values(
                    edges().map(|it| it.ts.0),
                )),
            ),
        ];
        let chosen = (0..)
            .zip(key_columns)
            .filter(|(bit, _)| keys >> bit & 1 == 1);
        values.extend(chosen.map(|(_, (name, column))| (name.to_owned(), column)));
        let (mut changed, seeds) = (
            &moved[..],
            Vec::from_iter(rows.iter().map(|_| Some(new_number()))),
        );
        for (_, column) in (0..8)
            .zip(&mut self.columns)
            .filter(|(bit, _)| others >> bit & 1 == 1)
        {
            (rows.iter().zip(&seeds)).for_each(|(row, seed)| column.seeds[*row] = *seed);
            values.push((column.name.clone(), column.values_of(&seeds)));
            changed = rows;
        }
        if values.is_empty() {
            return;
        }
        (changed.iter()).for_each(|row| self.revisions[*row] = new_number());
        let values = RecordBatch::try_from_iter_with_nullable(
            values.into_iter().map(|(name, it)| (name, it, true)),
        )
        .unwrap();
        let mut update = store.update("g", &Default::default()).unwrap();
        for (start, rows) in (0..).step_by(10).zip(rows.chunks(10)) {
            let row_ids = Vec::from_iter(rows.iter().map(|row| *row as u64));
            update
                .push(&row_ids, &values.slice(start, rows.len()))
                .unwrap();
        }
        assert_eq!(update.commit().unwrap(), rows.len() as u64);
        move_to_end(&mut self.edges, &moved);
        move_to_end(&mut self.revisions, &moved);
        (self.columns.iter_mut()).for_each(|column| move_to_end(&mut column.seeds, &moved));
    }

    fn alter(&mut self, store: &Store, alteration: Alteration) {
        (store.alter(ObjectKind::Graph, "g", alteration, &Default::default())).unwrap();
        self.revisions.fill_with(new_number);
    }

    fn remove_rows(&mut self, rows: &[usize]) {
        remove(&mut self.edges, rows);
        remove(&mut self.revisions, rows);
        (self.columns.iter_mut()).for_each(|column| drop(remove(&mut column.seeds, rows)));
    }

    /// The earliest time of an edge that only one of the two lists has.
    fn first_difference(&self, other: &Self) -> Option<Timestamp> {
        let own = |list: &Self, other: &Self| {
            let shared = std::collections::HashSet::<_>::from_iter(&other.revisions);
            let edges = list.edges.iter().zip(&list.revisions);
            let own = edges.filter(|(_, revision)| !shared.contains(revision));
            own.map(|(edge, _)| edge.ts).min()
        };
        own(self, other).into_iter().chain(own(other, self)).min()
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 120,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    })]

    #[test]
    fn any_history_of_a_graph_matches_a_list(
        steps in steps(change()),
        config in configs(),
        bipartite in prop::bool::weighted(0.25),
        properties in select(&[0usize, 6, 6]),
    ) {
        let column = |kind| ExpectedColumn::new(format!("p{kind}"), kind, 0);
        let columns = Vec::from_iter((0..properties).map(column));
        let properties = columns.iter().map(ExpectedColumn::property).collect();
        let database = Database::new();
        create(&database.writer(), "g", &GraphSchema { bipartite, properties, ..Default::default() }, &[]);
        run(&database, config, ExpectedGraph { columns, ..Default::default() }, &steps);
    }
}

/// Large enough for several property chunks, pages and fences, and for long slices between holes.
#[test]
fn small_changes_to_a_large_segment_leave_its_index_as_it_is() {
    for nodes in [12, 3000] {
        let (database, mut model) = (Database::new(), ExpectedGraph::default());
        let store = database.writer();
        create(&store, "g", &GraphSchema::default(), &[]);
        for change in [
            Change::AddColumn(1),
            Change::AddColumn(5),
            Change::Insert(50_000, nodes),
        ] {
            model.apply(&store, &change);
        }
        let indexes = database.files_ending("run");
        let changes = [
            Change::DeleteRows(Pick::new(0, 100, 4001)),
            Change::Update(Pick::new(0, 100, 97), 0, 3),
            Change::AddColumn(0),
            Change::DeleteRows(Pick::new(30, 45, 1)),
            Change::Update(Pick::new(20, 21, 1), 0, 5),
            Change::Update(Pick::new(0, 100, 150), 1, 4),
            Change::DeleteBefore(2000),
        ];
        for change in changes {
            model.apply(&store, &change);
            model.check(&store.snapshot("g").unwrap());
        }
        assert_eq!(database.files_ending("run"), indexes);
        model.check(&database.reader().snapshot("g").unwrap());
        store.compact(None, &Monitor::default()).unwrap();
        assert_ne!(database.files_ending("run"), indexes);
        model.check(&store.snapshot("g").unwrap());
    }
}

#[test]
fn a_deletion_that_coarsens_the_time_step_is_noticed() {
    let database = Database::new();
    let store = database.writer();
    let edge = |ts| InputEdge {
        src: "a".into(),
        dst: "b".into(),
        ts: Timestamp(ts),
    };
    let mut edges = Vec::from_iter((0..20_000).map(|tick| edge(tick * 10)));
    edges.insert(9000, edge(89_995));
    create(&store, "g", &GraphSchema::default(), &[]);
    insert(&store, "g", &edges).unwrap();
    delete(&store, "g", &[0, 9000]);
    remove(&mut edges, &[0, 9000]);
    check(&store.snapshot("g").unwrap(), &edges, 2);
}

#[test]
fn a_state_before_many_deletions_counts_as_all_changed() {
    let database = Database::new();
    let store = database.writer();
    create(&store, "g", &GraphSchema::default(), &random_edges(60, 9));
    let first = store.snapshot("g").unwrap().version();
    for left in (20..60).rev() {
        delete(&store, "g", &[left]);
    }
    let changed = store.snapshot("g").unwrap().changed_since(first);
    assert_eq!(changed, Some(Timestamp::MIN));
}

#[test]
fn rows_are_not_replaced_once_their_row_ids_may_have_changed() {
    let database = Database::new();
    let store = database.writer();
    create(&store, "g", &GraphSchema::default(), &random_edges(60, 9));
    let read = store.snapshot("g").unwrap().version();
    delete(&store, "g", &[0]);
    let append = store.append("g", &Default::default()).unwrap();
    let refusal = append.commit_replacing(read, &[5]);
    assert!(matches!(refusal, Err(Error::Invalid(_))));
    assert_eq!(store.snapshot("g").unwrap().len(), 59);
}

#[test]
fn a_cancelled_deletion_or_backup_leaves_no_trace() {
    let (database, edges) = (Database::new(), random_edges(200, 20));
    let store = database.writer().with_segment_config(TINY);
    create(&store, "g", &with_properties(), &edges);
    let cancelled_at = |step: u64| {
        let outer = std::sync::Arc::new(std::sync::OnceLock::<Monitor>::new());
        let inner = outer.clone();
        let monitor = Monitor::new(move |event| match event {
            Event::Progress(at) if at.done >= step => inner.get().unwrap().cancel(),
            _ => {}
        });
        outer.get_or_init(|| monitor).clone()
    };
    let before = database.files_ending("run");
    let mut deletion = store.delete("g", &cancelled_at(4)).unwrap();
    assert!(deletion.remove(&[200]).is_err());
    deletion
        .remove(&Vec::from_iter((0..200).step_by(2)))
        .unwrap();
    let outcome = deletion.commit();
    assert!(matches!(outcome, Err(Error::Cancelled)));
    assert_eq!(database.files_ending("run"), before);
    check(&store.snapshot("g").unwrap(), &edges, 3);

    let parent = Database::new();
    let copy = parent.path().join("copy");
    let outcome = store.backup(&copy, &cancelled_at(4));
    assert!(matches!(outcome, Err(Error::Cancelled)) && !copy.exists());
    store.backup(&copy, &Monitor::default()).unwrap();
    let copy = Store::open(copy, Access::ReadOnly).unwrap();
    check(&copy.snapshot("g").unwrap(), &edges, 3);
}
