//! Runs random changes, transactions and reopenings on a store and on a model of what it holds.

use std::fmt::Debug;

use proptest::prelude::*;
use proptest::sample::select;
use tidegraph_core::{Event, Monitor};
use tidegraph_storage::{SegmentConfig, Store};

use crate::fixtures::{Database, TINY};

/// What one graph or table should hold.
pub trait Model: Clone {
    type Change: Debug + Clone + 'static;
    type Snapshot;

    fn apply(&mut self, store: &Store, change: &Self::Change);
    fn read(store: &Store) -> Self::Snapshot;
    fn check(&self, snapshot: &Self::Snapshot);
    /// Checks what `now` says has changed since `earlier`, which may have been rolled back.
    fn check_versions(earlier: &(Self::Snapshot, Self), now: &(Self::Snapshot, Self));
    /// Further checks of the states before and after `change`, which is `None` for COMPACT.
    fn check_step(_: Option<&Self::Change>, _: [&(Self::Snapshot, Self); 2]) {}
}

#[derive(Debug, Clone)]
pub enum Step<C> {
    Change(C),
    Compact,
    Reopen,
    Begin,
    Commit,
    Rollback,
}

/// A range of rows, in per cent of all, and the stride of those in it that are picked.
#[derive(Debug, Clone, Copy)]
pub struct Pick(usize, usize, usize);

impl Pick {
    pub fn any() -> impl Strategy<Value = Self> {
        let share = || select(&[0usize, 0, 30, 50, 55, 90, 100, 100]);
        let parts = (share(), share(), select(&[1usize, 1, 2, 7, 30]));
        parts.prop_map(|(one, other, stride)| Self(one.min(other), one.max(other), stride))
    }

    pub fn new(from: usize, to: usize, stride: usize) -> Self {
        Self(from, to, stride)
    }

    pub fn rows(self, count: usize) -> Vec<usize> {
        Vec::from_iter((count * self.0 / 100..count * self.1 / 100).step_by(self.2))
    }
}

pub fn steps<C: Debug + Clone + 'static>(
    change: impl Strategy<Value = C> + 'static,
) -> impl Strategy<Value = Vec<Step<C>>> {
    let others = select(vec![
        Step::Compact,
        Step::Reopen,
        Step::Begin,
        Step::Begin,
        Step::Commit,
        Step::Rollback,
    ]);
    let step = prop_oneof![3 => change.prop_map(Step::Change), 1 => others];
    proptest::collection::vec(step, 6..24)
}

/// From rewriting every segment that changes to rewriting none that keeps a row.
pub fn configs() -> impl Strategy<Value = SegmentConfig> {
    let never_rewritten = |max_edges| SegmentConfig {
        max_edges,
        max_bytes: 1 << 20,
        max_changed_share: 4.0,
        ..TINY
    };
    let (small, large) = (never_rewritten(23), never_rewritten(200));
    select(vec![SegmentConfig::default(), TINY, small, large, large])
}

/// `model` describes what `database` holds at the start.
pub fn run<M: Model>(
    database: &Database,
    config: SegmentConfig,
    mut model: M,
    steps: &[Step<M::Change>],
) {
    let quiet = Monitor::new(|event| assert!(matches!(event, Event::Progress(_))));
    let (mut store, reader) = (
        database.writer().with_segment_config(config),
        database.reader(),
    );
    let (mut transaction, mut committed) = (None::<Store>, model.clone());
    let mut history = vec![(M::read(&store), model.clone())];
    for step in steps {
        let writer = transaction.as_ref().unwrap_or(&store);
        match step {
            Step::Change(change) => model.apply(writer, change),
            Step::Compact => writer.compact(None, &quiet).unwrap(),
            Step::Begin if transaction.is_some() => assert!(writer.begin(false, &quiet).is_err()),
            Step::Begin => transaction = Some(store.begin(false, &quiet).unwrap()),
            Step::Commit => transaction
                .take()
                .iter()
                .for_each(|it| it.commit().unwrap()),
            Step::Rollback => (transaction, model) = (None, committed.clone()),
            Step::Reopen => {
                (transaction, model) = (None, committed.clone());
                drop(store);
                store = database.writer().with_segment_config(config);
            }
        }
        match transaction {
            Some(_) => committed.check(&M::read(&store)),
            None => committed = model.clone(),
        }
        let now = (
            M::read(transaction.as_ref().unwrap_or(&store)),
            model.clone(),
        );
        let elsewhere = (M::read(&reader), committed.clone());
        for now in [&now, &elsewhere] {
            now.1.check(&now.0);
            (history.iter()).for_each(|earlier| M::check_versions(earlier, now));
        }
        match (step, [&history[history.len() - 1], &now]) {
            (Step::Change(change), states) => M::check_step(Some(change), states),
            (Step::Compact, states) => M::check_step(None, states),
            _ => {}
        }
        history.push(now);
    }
    reader.check(&quiet).unwrap();
    let copy = Database::new();
    reader.backup(copy.path(), &quiet).unwrap();
    committed.check(&M::read(&copy.reader()));
    copy.writer().check(&quiet).unwrap();
    drop((transaction, store));
    (history.iter()).for_each(|(snapshot, model)| model.check(snapshot));
}
