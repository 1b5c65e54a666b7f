//! Databases in temporary directories, and edges to put into them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, FixedSizeListArray, Float64Array, Int64Array};
use arrow::array::{StringArray, TimestampMicrosecondArray};
use arrow::datatypes::Float32Type;
use tempfile::TempDir;
use tidegraph_core::Timestamp;
use tidegraph_storage::{
    Access, EdgeBatch, GraphSchema, NewModel, ObjectKind, Property, PropertyType, Result,
    SegmentConfig, Store,
};

/// An edge as a user gives it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InputEdge {
    pub src: String,
    pub dst: String,
    pub ts: Timestamp,
}

/// Many segments that overlap in time, some indexed in memory and some in files.
pub const TINY: SegmentConfig = SegmentConfig {
    tiny_bytes: 40,
    bulk_bytes: 300,
    max_edges: 23,
    max_bytes: 3000,
    max_changed_share: 0.25,
};

pub struct Database(TempDir);

impl Database {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn writer(&self) -> Store {
        Store::open(self.path(), Access::ReadWrite).unwrap()
    }

    pub fn reader(&self) -> Store {
        Store::open(self.path(), Access::ReadOnly).unwrap()
    }

    /// Every file, with its contents.
    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let (mut files, mut folders) = (BTreeMap::new(), vec![self.path().to_owned()]);
        while let Some(folder) = folders.pop() {
            for entry in std::fs::read_dir(folder).unwrap() {
                let path = entry.unwrap().path();
                if path.is_dir() {
                    folders.push(path);
                } else if let Ok(bytes) = std::fs::read(&path) {
                    files.insert(path, bytes);
                }
            }
        }
        files
    }

    pub fn files_ending(&self, extension: &str) -> Vec<PathBuf> {
        let paths = self.files().into_keys();
        Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|end| end == extension)))
    }
}

/// Edges with ties, loops, hubs and times out of order, among about `nodes` nodes.
pub fn random_edges(edges: usize, nodes: u64) -> Vec<InputEdge> {
    let mut state = edges as u64;
    let mut below = |bound: u64| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) % bound
    };
    let name = |node: u64| match node % 3 {
        0 => format!("a name too long to be inline {node}"),
        _ => format!("n{node}"),
    };
    Vec::from_iter((0..edges as i64).map(|row| InputEdge {
        src: name(below(nodes) * below(nodes) / nodes),
        dst: name(below(nodes) * below(nodes) / nodes),
        ts: Timestamp((row / 4 + below(40) as i64 - 50) * 10),
    }))
}

pub fn with_properties() -> GraphSchema {
    let kinds = [
        PropertyType::BigInt,
        PropertyType::Text,
        PropertyType::Boolean,
        PropertyType::Double,
        PropertyType::Timestamp,
        PropertyType::Vector(2),
    ];
    let property = |(number, kind)| Property {
        name: format!("p{number}"),
        kind,
    };
    GraphSchema {
        properties: kinds.into_iter().enumerate().map(property).collect(),
        ..GraphSchema::default()
    }
}

/// The values of [`with_properties`] for the edges with these row ids.
pub fn properties(rows: impl Iterator<Item = usize> + Clone) -> Vec<ArrayRef> {
    let values =
        |nulls: usize| (rows.clone()).map(move |row| (row % nulls > 0).then_some(row as i64));
    let texts = values(5).map(|row| row.map(|row| "é".repeat(row as usize % 9)));
    let flags = values(3).map(|row| row.map(|row| row % 2 == 0));
    let floats = values(11).map(|row| row.map(|row| row as f64 / 3.0));
    let vectors = values(4).map(|row| row.map(|row| [Some(row as f32), Some(0.5)]));
    vec![
        Arc::new(Int64Array::from_iter(values(7))),
        Arc::new(StringArray::from_iter(texts)),
        Arc::new(BooleanArray::from_iter(flags)),
        Arc::new(Float64Array::from_iter(floats)),
        Arc::new(TimestampMicrosecondArray::from_iter(values(50))),
        Arc::new(FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(vectors, 2)),
    ]
}

/// `edges` for a graph of `schema` that has `earlier` edges.
pub fn batch(edges: &[InputEdge], schema: &GraphSchema, earlier: usize) -> EdgeBatch {
    let mut batch = EdgeBatch::from_edges(edges.iter().map(|edge| (&edge.src, &edge.dst, edge.ts)));
    if !schema.properties.is_empty() {
        batch.properties = properties(earlier..earlier + edges.len());
    }
    batch
}

pub fn create(store: &Store, name: &str, schema: &GraphSchema, edges: &[InputEdge]) {
    let mut append = store
        .create_graph(name, schema.clone(), &Default::default())
        .unwrap();
    append.push(&batch(edges, schema, 0)).unwrap();
    assert_eq!(append.commit().unwrap(), edges.len() as u64);
}

/// Deletes the edges with these row ids.
pub fn delete(store: &Store, name: &str, rows: &[usize]) -> u64 {
    let mut deletion = store.delete(name, &Default::default()).unwrap();
    let rows = Vec::from_iter(rows.iter().rev().chain(rows).map(|row| *row as u64));
    deletion.remove(&rows).unwrap();
    deletion.commit().unwrap()
}

/// One commit of two pushes.
pub fn insert(store: &Store, name: &str, edges: &[InputEdge]) -> Result<u64> {
    let earlier = store.snapshot(name)?.len() as usize;
    let mut append = store.append(name, &Default::default())?;
    let (first, second) = edges.split_at(edges.len() / 2);
    append.push(&batch(first, append.schema(), earlier))?;
    append.push(&batch(second, append.schema(), earlier + first.len()))?;
    append.commit()
}

/// Stores a model of the graph `g`.
pub fn put_model(store: &Store, name: &str, replace: bool, weights: &[u8]) -> Result<()> {
    let description = &format!("{} bytes", weights.len());
    let model = NewModel {
        graph: "g",
        tables: &[],
        description,
        weights,
    };
    store.put_model(name, replace, model, &Default::default())
}

pub fn names(store: &Store, kind: ObjectKind) -> Vec<String> {
    store.latest().unwrap().names(kind)
}
