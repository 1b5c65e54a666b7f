//! Random changes to a table, with its scans and look-ups against a list of rows.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Date32Array, Int64Array, RecordBatch, StringArray, UInt64Array,
};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Int64Type};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use tidegraph_core::{Monitor, Span, Timestamp};
use tidegraph_storage::{
    Alteration, ObjectKind, Property, PropertyType, Store, TableRows, TableSchema, TableSnapshot,
};

use crate::columns::{ExpectedColumn, move_to_end, remove};
use crate::fixtures::Database;
use crate::history::{Model, Pick, configs, run, steps};

/// Seeds repeat, so that keys and times do.
const SEEDS: usize = 40;
const VECTOR: usize = 5;

#[derive(Debug, Clone)]
enum Change {
    Insert(usize, usize),
    Delete(Pick),
    /// The bits of the number choose the columns.
    Update(Pick, u8),
    AddColumn(usize),
    DropColumn(usize),
    /// Renames `ts` if there is one, and otherwise gives a column of times that name.
    RenameTime,
}

fn change() -> impl Strategy<Value = Change> {
    prop_oneof![
        6 => (select(&[1usize, 3, 20, 150]), 1..20usize).prop_map(|(rows, seed)| Change::Insert(rows, seed)),
        3 => Pick::any().prop_map(Change::Delete),
        5 => (Pick::any(), 1..=255u8).prop_map(|(rows, columns)| Change::Update(rows, columns)),
        1 => (0..6usize).prop_map(Change::AddColumn),
        1 => select(&[0usize, 0, 1, 4]).prop_map(Change::DropColumn),
        1 => Just(Change::RenameTime),
    ]
}

#[derive(Clone)]
struct ExpectedTable {
    columns: Vec<ExpectedColumn>,
    /// How many columns there have been.
    named: usize,
}

impl Model for ExpectedTable {
    type Change = Change;
    type Snapshot = TableSnapshot;

    fn apply(&mut self, store: &Store, change: &Change) {
        let (monitor, count) = (Monitor::default(), self.columns[0].seeds.len());
        let alter = |alteration| store.alter(ObjectKind::Table, "t", alteration, &monitor);
        self.named += 1;
        let new_name = format!("c{}", self.named);
        match *change {
            Change::Insert(rows, seed) => {
                let values = (1..).zip(&mut self.columns).map(|(index, column)| {
                    let seed = |row: usize| Some((row * seed + row / index) % SEEDS);
                    let seeds = Vec::from_iter((count..count + rows).map(seed));
                    column.seeds.extend(&seeds);
                    column.values_of(&seeds)
                });
                let mut append = store.append_rows("t", &monitor).unwrap();
                append.push(values.collect()).unwrap();
                assert_eq!(append.commit().unwrap(), rows as u64);
            }
            Change::Delete(rows) => {
                let rows = rows.rows(count);
                assert_eq!(
                    crate::fixtures::delete(store, "t", &rows),
                    rows.len() as u64
                );
                (self.columns.iter_mut()).for_each(|it| drop(remove(&mut it.seeds, &rows)));
            }
            Change::Update(rows, columns) => self.update(store, &rows.rows(count), columns),
            Change::AddColumn(kind) => {
                let column = self
                    .columns
                    .push_mut(ExpectedColumn::new(new_name, kind, count));
                alter(Alteration::AddColumn(column.property())).unwrap();
            }
            Change::DropColumn(index) => {
                let index = index % self.columns.len();
                let dropped = alter(Alteration::DropColumn(self.columns[index].name.clone()));
                assert_eq!(dropped.is_ok(), self.columns.len() > 1);
                dropped
                    .iter()
                    .for_each(|()| drop(self.columns.remove(index)));
            }
            Change::RenameTime => {
                let has_times = |it: &ExpectedColumn| it.property().kind == PropertyType::Timestamp;
                let (index, new) = match self.time_column() {
                    Some(index) => (Some(index), new_name),
                    None => (self.columns.iter().position(has_times), "ts".into()),
                };
                if let Some(index) = index {
                    let old = std::mem::replace(&mut self.columns[index].name, new.clone());
                    alter(Alteration::RenameColumn(old, new)).unwrap();
                }
            }
        }
    }

    fn read(store: &Store) -> TableSnapshot {
        store.table("t").unwrap()
    }

    fn check(&self, table: &TableSnapshot) {
        assert_eq!(*table.schema(), self.schema());
        let count = self.columns[0].seeds.len() as u64;
        assert_eq!(table.len(), count);
        let chunks = Vec::from_iter((0..table.num_chunks()).map(|number| table.chunk(number)));
        self.check_rows(&chunks, (0..count).map(Some));
        if self.columns[0].kind != VECTOR {
            self.check_lookups(table);
        }
    }

    fn check_versions(
        (old, old_model): &(TableSnapshot, Self),
        (new, model): &(TableSnapshot, Self),
    ) {
        let contents = |model: &Self| format!("{:?}", model.columns);
        assert!(old.version() != new.version() || contents(old_model) == contents(model));
    }
}

impl ExpectedTable {
    fn schema(&self) -> TableSchema {
        let columns = self.columns.iter().map(ExpectedColumn::property).collect();
        TableSchema { columns }
    }

    fn time_column(&self) -> Option<usize> {
        self.columns.iter().position(|column| column.name == "ts")
    }

    fn update(&mut self, store: &Store, rows: &[usize], chosen: u8) {
        let (time_column, mut values, mut moved) = (self.time_column(), Vec::new(), Vec::new());
        let columns = self.columns.iter_mut().enumerate().take(8);
        for (index, column) in columns.filter(|(index, _)| chosen >> index & 1 == 1) {
            let old = column.values();
            let seeds = Vec::from_iter(rows.iter().map(|row| Some((row + index) % 4)));
            (rows.iter().zip(&seeds)).for_each(|(row, seed)| column.seeds[*row] = *seed);
            let new = column.values();
            if (index == 0 && column.kind != VECTOR) || Some(index) == time_column {
                moved.extend(
                    rows.iter()
                        .filter(|row| *old.slice(**row, 1) != *new.slice(**row, 1)),
                );
            }
            values.push((column.name.clone(), column.values_of(&seeds), true));
        }
        let Ok(values) = RecordBatch::try_from_iter_with_nullable(values) else {
            return;
        };
        let mut update = store.update("t", &Monitor::default()).unwrap();
        (update.push(&Vec::from_iter(rows.iter().map(|row| *row as u64)), &values)).unwrap();
        assert_eq!(update.commit().unwrap(), rows.len() as u64);
        moved.sort_unstable();
        (self.columns.iter_mut()).for_each(|column| move_to_end(&mut column.seeds, &moved));
    }

    fn check_rows(&self, found: &[TableRows], expected: impl Iterator<Item = Option<u64>>) {
        let row_ids = Vec::from_iter(found.iter().map(TableRows::row_ids));
        assert_eq!(
            Vec::from_iter(row_ids.iter().flatten()),
            Vec::from_iter(expected)
        );
        for (index, column) in self.columns.iter().enumerate() {
            let values = column.values();
            for (rows, row_ids) in found.iter().zip(&row_ids) {
                assert_eq!(
                    &rows.column(index).unwrap(),
                    &take(&values, row_ids, None).unwrap()
                );
            }
        }
    }

    fn check_lookups(&self, table: &TableSnapshot) {
        let texts = |values: &ArrayRef| cast(values, &DataType::Utf8).unwrap();
        let (keys, seeds) = (texts(&self.columns[0].values()), [0, 1, 2, 3, 9, 23, 99]);
        let probes = self.columns[0].values_of(&seeds.map(Some));
        let probe_texts = texts(&probes);
        let rows_of = |probe: usize| {
            let (keys, wanted) = (keys.as_string::<i32>(), probe_texts.as_string::<i32>());
            let is_match = |row: &usize| {
                keys.is_valid(*row)
                    && wanted.is_valid(probe)
                    && keys.value(*row) == wanted.value(probe)
            };
            Vec::from_iter((0..keys.len()).filter(is_match))
        };
        let all = std::collections::BTreeSet::from_iter((0..seeds.len()).flat_map(rows_of));
        let found = table.find(&probes, usize::MAX).unwrap().unwrap();
        self.check_rows(&found, all.iter().map(|row| Some(*row as u64)));
        assert!(all.is_empty() || table.find(&probes, all.len() - 1).unwrap().is_none());
        if let Some(keys) = self.columns[0].values().as_primitive_opt::<Int64Type>() {
            let is_inside =
                |row: &usize| keys.is_valid(*row) && (3..=20).contains(&keys.value(*row));
            let expected = (0..keys.len())
                .filter(is_inside)
                .map(|row| Some(row as u64));
            self.check_rows(&table.find_range(3..=20, usize::MAX).unwrap(), expected);
        }
        let times = (self.time_column())
            .map(|it| cast(&self.columns[it].values(), &DataType::Int64).unwrap());
        let time = |row: usize| match times.as_ref().map(|it| it.as_primitive::<Int64Type>()) {
            Some(times) => times.is_valid(row).then(|| times.value(row)),
            None => Some(i64::MIN),
        };
        for end in [1, 2, 10, 24, i64::MAX] {
            let latest = |probe| {
                let rows = rows_of(probe)
                    .into_iter()
                    .filter_map(|row| Some((time(row)?, row as u64)));
                rows.filter(|(time, _)| *time < end)
                    .max()
                    .map(|(_, row)| row)
            };
            let found = table
                .as_of(&probes, &seeds.map(|_| Timestamp(end)))
                .unwrap();
            self.check_rows(&[found], (0..seeds.len()).map(latest));
        }
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 100,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    })]

    #[test]
    fn any_history_of_a_table_matches_a_list(
        steps in steps(change()),
        config in configs(),
        key in select(&[0usize, 0, 1, 1, 2, 3, 4, VECTOR]),
    ) {
        let columns = [("id", key), ("note", 1), ("ts", 4), ("count", 0), ("vector", VECTOR)];
        let columns = columns.map(|(name, kind)| ExpectedColumn::new(name.into(), kind, 0)).to_vec();
        let (database, model) = (Database::new(), ExpectedTable { columns, named: 0 });
        let store = database.writer();
        store.create_table("t", model.schema(), false, &Monitor::default()).unwrap().commit().unwrap();
        drop(store);
        run(&database, config, model, &steps);
    }
}

fn table_of(columns: &[(&str, PropertyType, ArrayRef)]) -> TableSnapshot {
    let property = |(name, kind, _): &(&str, _, _)| Property {
        name: (*name).into(),
        kind: *kind,
    };
    let schema = TableSchema {
        columns: columns.iter().map(property).collect(),
    };
    let database = Database::new();
    let store = database.writer();
    let mut append = store
        .create_table("t", schema, false, &Monitor::default())
        .unwrap();
    append
        .push(columns.iter().map(|it| it.2.clone()).collect())
        .unwrap();
    append.commit().unwrap();
    database.reader().table("t").unwrap()
}

#[test]
fn ids_are_found_whether_the_graph_and_the_table_have_text_or_integers() {
    let count = 30_000;
    let integers: ArrayRef = Arc::new(Int64Array::from_iter_values((0..count).rev()));
    let texts = cast(&integers, &DataType::Utf8).unwrap();
    let as_text: ArrayRef = Arc::new(StringArray::from(vec!["7", "007", "29999", "x"]));
    let as_integers: ArrayRef = Arc::new(Int64Array::from(vec![
        Some(7),
        None,
        Some(29_999),
        Some(-1),
    ]));
    for key in [
        ("id", PropertyType::BigInt, integers),
        ("id", PropertyType::Text, texts),
    ] {
        let table = table_of(&[key]);
        for ids in [&as_text, &as_integers] {
            let rows = table.as_of(ids, &[Timestamp::MIN; 4]).unwrap().row_ids();
            assert_eq!(
                rows,
                UInt64Array::from(vec![Some(29_992), None, Some(0), None])
            );
        }
    }
}

#[test]
fn a_time_column_holds_dates_or_seconds_and_is_never_ignored() {
    let ids: ArrayRef = Arc::new(Int64Array::from(vec![1, 1, 1]));
    let table = |kind, times: ArrayRef| {
        table_of(&[
            ("id", PropertyType::BigInt, ids.clone()),
            ("ts", kind, times),
        ])
    };
    let day = Timestamp(Span::DAY.0);
    for (kind, times) in [
        (
            PropertyType::Date,
            Arc::new(Date32Array::from(vec![1, 0, 2])) as ArrayRef,
        ),
        (
            PropertyType::BigInt,
            Arc::new(Int64Array::from(vec![86_400, 0, 172_800])),
        ),
    ] {
        let rows = table(kind, times).as_of(&ids, &[Timestamp(0), day, day.next()]);
        assert_eq!(
            rows.unwrap().row_ids(),
            UInt64Array::from(vec![None, Some(1), Some(0)])
        );
    }
    let texts = table(
        PropertyType::Text,
        Arc::new(StringArray::from(vec!["x"; 3])),
    );
    let error = texts.as_of(&ids, &[day; 3]).err().unwrap();
    assert!(error.to_string().contains("ts is TEXT"), "{error}");
}
