//! The in-memory state of an open database: its latest commit, and the locks that guard it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};

use crate::catalog::{Catalog, SegmentMeta};
use crate::disk::Disk;
use crate::index::SegmentIndex;
use crate::{Access, Error, Result, SegmentConfig, Snapshot};

/// What the readers and the writers of one open database share.
pub(crate) struct Shared {
    pub state: Mutex<State>,
    /// Held for the whole of a transaction.
    pub writer: Mutex<()>,
    /// Held to read blocks, and exclusively by a commit, which may delete some.
    pub blocks: RwLock<()>,
    pub config: SegmentConfig,
}

/// The database at one commit.
#[derive(Clone)]
pub(crate) struct State {
    pub disk: Arc<Disk>,
    pub catalog: Arc<Catalog>,
    /// Each graph's snapshot, loaded at first use. Commits share those that they leave unchanged.
    pub snapshots: Arc<BTreeMap<String, Arc<OnceLock<Snapshot>>>>,
    /// Indexes that a read-only process loaded for an earlier commit, and that this one still uses.
    inherited: Arc<[Arc<SegmentIndex>]>,
}

impl Shared {
    /// The latest commit. A read-only process reopens the database if the writer has committed.
    pub fn current(&self) -> Result<State> {
        let mut state = self.state.lock();
        if !state.disk.directory.is_writer() && state.disk.is_behind(&state.catalog) {
            *state = state.reopened()?;
        }
        Ok(state.clone())
    }

    pub fn check_writable(&self) -> Result<()> {
        let is_writer = self.state.lock().disk.directory.is_writer();
        is_writer.then_some(()).ok_or(Error::ReadOnly)
    }
}

impl State {
    pub fn open(path: &Path, access: Access) -> Result<Self> {
        let (disk, catalog) = Disk::open(path, access)?;
        Ok(Self::new(Arc::new(disk), catalog))
    }

    pub fn new(disk: Arc<Disk>, catalog: Catalog) -> Self {
        let names = catalog.names("graph").into_iter();
        Self {
            disk,
            snapshots: Arc::new(names.map(|name| (name, Arc::default())).collect()),
            catalog: Arc::new(catalog),
            inherited: Arc::default(),
        }
    }

    fn reopened(&self) -> Result<Self> {
        let mut next = Self::open(self.disk.directory.path(), Access::ReadOnly)?;
        let snapshots = self.snapshots.values().filter_map(|cell| cell.get());
        let loaded = snapshots.flat_map(Snapshot::segments);
        let mut wanted: hashbrown::HashSet<_> = next.catalog.blobs().into_iter().collect();
        let is_wanted = |index: &&Arc<SegmentIndex>| wanted.remove(&index.meta.blocks);
        let kept = loaded.chain(&*self.inherited).filter(is_wanted);
        next.inherited = kept.cloned().collect();
        Ok(next)
    }

    pub fn snapshot(&self, name: &str) -> Result<Snapshot> {
        let (graph, cell) = (self.catalog.graph(name)?, &self.snapshots[name]);
        if let Some(loaded) = cell.get() {
            return Ok(loaded.clone());
        }
        let open = |meta: &SegmentMeta| {
            let inherited = self.inherited.iter().find(|index| index.meta == *meta);
            (inherited.cloned()).map_or_else(|| meta.open(&self.disk).map(Arc::new), Ok)
        };
        let segments = graph.segments.iter().map(open).collect::<Result<_>>()?;
        let snapshot = Snapshot::new(&graph, &self.disk, segments);
        Ok(cell.get_or_init(|| snapshot).clone())
    }
}
