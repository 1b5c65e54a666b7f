//! The in-memory state of an open database: its latest commit, and the locks that guard it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use hashbrown::{HashMap, HashSet};
use parking_lot::{Mutex, RwLock};

use crate::catalog::{Blob, Catalog, Entry, ObjectKind, SegmentMeta};
use crate::disk::Disk;
use crate::segment::{Relation, SegmentReader};
use crate::version::Salts;
use crate::write_lock::WriteLock;
use crate::{Access, RelationSchema, Result, Snapshot, TableSnapshot};

/// What the readers and the writers of one open database share.
pub(crate) struct Shared {
    pub state: Mutex<State>,
    /// Held for the whole of a transaction.
    pub writer: Arc<WriteLock>,
    /// Held to read blocks, and exclusively to delete some.
    pub blocks: RwLock<()>,
}

/// The database at one commit, or as one transaction sees it.
#[derive(Clone)]
pub(crate) struct State {
    pub disk: Arc<Disk>,
    pub catalog: Arc<Catalog>,
    /// Each graph and table, loaded at first use. States share those that they have in common.
    pub loaded: Arc<BTreeMap<String, Arc<OnceLock<Loaded>>>>,
    /// Segments that a read-only process loaded for an earlier commit, by their blocks.
    inherited: Arc<HashMap<Blob, SegmentReader>>,
}

#[derive(Clone)]
pub(crate) enum Loaded {
    Graph(Snapshot),
    Table(TableSnapshot),
}

impl Loaded {
    pub fn new(relation: Relation) -> Self {
        match relation.meta.schema.clone() {
            RelationSchema::Graph(schema) => Self::Graph(Snapshot::new(relation, schema)),
            RelationSchema::Table(schema) => Self::Table(TableSnapshot::new(relation, schema)),
        }
    }

    pub fn relation(&self) -> &Relation {
        match self {
            Self::Graph(graph) => graph.relation(),
            Self::Table(table) => table.relation(),
        }
    }

    pub fn into_graph(self) -> Option<Snapshot> {
        match self {
            Self::Graph(graph) => Some(graph),
            Self::Table(_) => None,
        }
    }

    pub fn into_table(self) -> Option<TableSnapshot> {
        match self {
            Self::Table(table) => Some(table),
            Self::Graph(_) => None,
        }
    }
}

impl Shared {
    pub fn new(state: State) -> Arc<Self> {
        Arc::new(Self {
            state: state.into(),
            writer: Arc::default(),
            blocks: RwLock::default(),
        })
    }

    /// The latest commit. A read-only process reopens the database if the writer has committed.
    pub fn current(&self) -> Result<State> {
        let mut state = self.state.lock();
        if !state.disk.directory.is_writer() && state.disk.is_behind(&state.catalog) {
            *state = state.reopened()?;
        }
        Ok(state.clone())
    }
}

impl State {
    pub fn open(path: &Path, access: Access) -> Result<Self> {
        let (disk, catalog) = Disk::open(path, access)?;
        Ok(Self::new(Arc::new(disk), catalog))
    }

    pub fn new(disk: Arc<Disk>, catalog: Catalog) -> Self {
        let names = catalog.names(ObjectKind::RELATIONS).into_iter();
        Self {
            disk,
            loaded: Arc::new(names.map(|name| (name, Arc::default())).collect()),
            catalog: Arc::new(catalog),
            inherited: Arc::default(),
        }
    }

    /// The latest commit, opened read-only, with the segments that this state has loaded. It keeps
    /// that commit's files open, so it neither waits for a writer nor blocks one.
    pub fn reopened(&self) -> Result<Self> {
        let mut next = Self::open(self.disk.directory.path(), Access::ReadOnly)?;
        let loaded = self.loaded.values().filter_map(|cell| cell.get());
        let loaded = loaded.flat_map(|loaded| &loaded.relation().segments);
        let wanted = HashSet::<Blob>::from_iter(next.catalog.blobs());
        let segments = self.inherited.values().chain(loaded);
        let segments = segments.filter(|segment| wanted.contains(&segment.meta.stored.blocks));
        let by_blocks = segments.map(|segment| (segment.meta.stored.blocks, segment.clone()));
        next.inherited = Arc::new(by_blocks.collect());
        Ok(next)
    }

    /// Sets or removes the entry `name`. A graph or a table is loaded at its first use.
    pub fn set(&mut self, name: &str, entry: Option<Entry>) {
        let (catalog, loaded) = (
            Arc::make_mut(&mut self.catalog),
            Arc::make_mut(&mut self.loaded),
        );
        match entry {
            Some(Entry::Relation(_)) => loaded.insert(name.to_owned(), Arc::default()),
            _ => loaded.remove(name),
        };
        match entry {
            Some(entry) => catalog.entries.insert(name.to_owned(), entry),
            None => catalog.entries.remove(name),
        };
    }

    /// Sets the entry `name` to a graph or a table that is loaded already.
    pub fn set_relation(&mut self, name: &str, relation: Relation) {
        self.set(name, Some(Entry::Relation(relation.meta.clone())));
        self.loaded[name].get_or_init(|| Loaded::new(relation));
    }

    /// The graph or table `name`, which must be of one of `kinds`.
    pub fn load(&self, name: &str, kinds: &[ObjectKind]) -> Result<Loaded> {
        let (meta, cell) = (self.catalog.relation(name, kinds)?, &self.loaded[name]);
        if let Some(loaded) = cell.get() {
            return Ok(loaded.clone());
        }
        let open = |meta: &SegmentMeta| {
            SegmentReader::open(meta, &self.disk, self.inherited.get(&meta.stored.blocks))
        };
        let segments = meta.segments.iter().map(open).collect::<Result<_>>()?;
        let identity = self.disk.directory.identity();
        let relation = Relation::new(meta.clone(), segments, identity, Salts::default());
        Ok(cell.get_or_init(|| Loaded::new(relation)).clone())
    }
}
