//! Random inserts, deletions, compactions, backups and reopenings, against the oracle.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use tidegraph_core::{Event, Monitor, TimeRange, Timestamp};
use tidegraph_storage::{Access, Append, Error, GraphSchema, SegmentConfig, Side, Snapshot, Store};

use crate::fixtures::{
    Database, InputEdge, TINY, batch, create, delete, random_edges, with_properties,
};
use crate::oracle::{check, check_survivors};

#[derive(Debug, Clone)]
enum Step {
    Insert(usize, u64),
    /// A range of row ids, in per cent of all rows, and the stride of those that are deleted.
    DeleteRows(usize, usize, usize),
    /// Deletes such a range in the commit that inserts this many edges.
    Replace(usize, usize, usize, usize),
    DeleteNode(usize),
    DeleteBefore(i64),
    Compact,
    Reopen,
}

fn step() -> impl Strategy<Value = Step> {
    let share = || select(&[0usize, 0, 30, 50, 90, 100, 100]);
    prop_oneof![
        5 => (select(&[1usize, 3, 20, 70]), select(&[3u64, 12, 500]))
            .prop_map(|(edges, nodes)| Step::Insert(edges, nodes)),
        2 => (share(), share(), select(&[1usize, 1, 2, 30]))
            .prop_map(|(one, other, stride)| Step::DeleteRows(one.min(other), one.max(other), stride)),
        3 => (share(), share(), select(&[1usize, 2, 30]), select(&[0usize, 1, 5, 70]))
            .prop_map(|(one, other, stride, edges)| Step::Replace(one.min(other), one.max(other), stride, edges)),
        1 => any::<usize>().prop_map(Step::DeleteNode),
        1 => (-500..0i64).prop_map(Step::DeleteBefore),
        1 => Just(Step::Compact),
        1 => Just(Step::Reopen),
    ]
}

/// The edges that a graph should hold, each with the number that its properties were made from.
#[derive(Clone, Default)]
struct ExpectedGraph {
    edges: Vec<InputEdge>,
    rows: Vec<usize>,
    inserted: usize,
}

impl ExpectedGraph {
    fn apply(&mut self, store: &Store, step: &Step) {
        let (count, edges) = (self.edges.len(), &self.edges);
        let deleted: Vec<usize> = match *step {
            Step::Insert(count, nodes) => {
                self.push(store, count, nodes).commit().unwrap();
                return;
            }
            Step::Replace(from, to, stride, added) => {
                let deleted =
                    Vec::from_iter((count * from / 100..count * to / 100).step_by(stride));
                let row_ids = Vec::from_iter(deleted.iter().map(|row| *row as u64));
                let read = store.snapshot("g").unwrap().version();
                let append = self.push(store, added, 500);
                append
                    .commit_replacing(read, &row_ids, &Monitor::default())
                    .unwrap();
                return self.remove_rows(deleted);
            }
            Step::Compact => return store.compact(None, &Monitor::default()).unwrap(),
            Step::Reopen => return,
            Step::DeleteRows(from, to, stride) => {
                Vec::from_iter((count * from / 100..count * to / 100).step_by(stride))
            }
            Step::DeleteNode(pick) => Vec::from_iter((0..count).filter(|row| {
                [&edges[*row].src, &edges[*row].dst].contains(&&edges[pick % count].src)
            })),
            Step::DeleteBefore(end) => {
                Vec::from_iter((0..count).filter(|row| edges[*row].ts.0 < end))
            }
        };
        assert_eq!(delete(store, "g", &deleted), deleted.len() as u64);
        self.remove_rows(deleted);
    }

    fn push<'a>(&mut self, store: &'a Store, count: usize, nodes: u64) -> Append<'a> {
        let added = random_edges(count + self.inserted % 3, nodes);
        let mut append = store.append("g", &Default::default()).unwrap();
        let batch = batch(&added, append.schema(), self.inserted);
        append.push(&batch).unwrap();
        self.rows.extend(self.inserted..self.inserted + added.len());
        self.inserted += added.len();
        self.edges.extend(added);
        append
    }

    fn remove_rows(&mut self, deleted: Vec<usize>) {
        for row in deleted.into_iter().rev() {
            self.edges.remove(row);
            self.rows.remove(row);
        }
    }

    fn check(&self, graph: &Snapshot) {
        check_survivors(graph, &self.edges, &self.rows, 3);
    }

    /// The earliest time of an edge that only one of the two lists has.
    fn first_difference(&self, other: &Self) -> Option<Timestamp> {
        let own = |list: &Self, other: &Self| {
            let edges = list.edges.iter().zip(&list.rows);
            let own = edges.filter(|(_, row)| !other.rows.contains(row));
            own.map(|(edge, _)| edge.ts).min()
        };
        own(self, other).into_iter().chain(own(other, self)).min()
    }
}

/// What a cache made from `earlier` may rely on, once the graph is `graph`.
fn check_change(earlier: &(Snapshot, ExpectedGraph), graph: &Snapshot, list: &ExpectedGraph) {
    let (old, old_list) = earlier;
    let reported = graph.changed_since(old.version()).unwrap_or(Timestamp::MAX);
    assert!(reported <= list.first_difference(old_list).unwrap_or(Timestamp::MAX));
    let numbered = |graph: &Snapshot| {
        let edges = graph.edges(TimeRange::before(reported));
        Vec::from_iter(edges.map(|edge| (edge.src, edge.dst, edge.ts)))
    };
    assert_eq!(numbered(old), numbered(graph));
    let backwards = old.changed_since(graph.version()).unwrap_or(Timestamp::MAX);
    assert!(backwards <= list.first_difference(old_list).unwrap_or(Timestamp::MAX));
    for edge in &old_list.edges {
        let is_same = |src: &String, dst: &String| {
            *src == edge.src || (!graph.schema().bipartite && *dst == edge.src)
        };
        let remains = list.edges.iter().any(|any| is_same(&any.src, &any.dst));
        assert_eq!(graph.node(Side::Src, &edge.src).is_some(), remains);
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 80,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_history_matches_a_list(
        steps in vec(step(), 4..16),
        sizes in select(vec![SegmentConfig::default(), TINY, TINY]),
        bipartite in prop::bool::weighted(0.25),
        schema in select(vec![GraphSchema::default(), with_properties()]),
    ) {
        let database = Database::new();
        let mut store = database.writer().with_segment_config(sizes);
        create(&store, "g", &GraphSchema { bipartite, ..schema }, &[]);
        let (reader, mut list) = (database.reader(), ExpectedGraph::default());
        let mut history = vec![(store.snapshot("g").unwrap(), list.clone())];
        for step in &steps {
            if let Step::Reopen = step {
                drop(store);
                store = database.writer().with_segment_config(sizes);
            }
            list.apply(&store, step);
            let graph = store.snapshot("g").unwrap();
            list.check(&graph);
            list.check(&reader.snapshot("g").unwrap());
            for earlier in &history {
                check_change(earlier, &graph, &list);
                check_change(earlier, &reader.snapshot("g").unwrap(), &list);
            }
            let (last, last_list) = history.last().unwrap();
            match step {
                Step::Compact => assert_eq!(u64::from(graph.node_bound()), graph.summary().nodes),
                _ => assert_eq!(graph.changed_since(last.version()), list.first_difference(last_list)),
            }
            history.push((graph, list.clone()));
        }
        let quiet = Monitor::new(|event| assert!(matches!(event, Event::Progress(_))));
        assert_eq!(reader.check(&quiet).unwrap().edges, list.edges.len() as u64);
        let copy = Database::new();
        reader.backup(copy.path(), &quiet).unwrap();
        list.check(&copy.reader().snapshot("g").unwrap());
        copy.writer().check(&quiet).unwrap();
        drop(store);
        for (graph, list) in &history {
            list.check(graph);
        }
    }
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
    let refusal = append.commit_replacing(read, &[5], &Monitor::default());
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
    let mut deletion = store.delete("g", &Default::default()).unwrap();
    assert!(deletion.remove(&[200]).is_err());
    deletion
        .remove(&Vec::from_iter((0..200).step_by(9)))
        .unwrap();
    let outcome = deletion.commit(&cancelled_at(4));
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
