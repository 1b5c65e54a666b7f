//! An open database: its catalog, and the ways to read and to change it.

use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use tidegraph_core::Monitor;

use crate::catalog::{Catalog, Entry, Graph};
use crate::disk::{Blob, Directory, Disk};
use crate::draft::Draft;
use crate::run::Run;
use crate::segment::Segment;
use crate::transaction::Transaction;
use crate::{
    Access, Append, Deletion, Error, GraphSchema, Result, SegmentConfig, Snapshot, StoredModel,
};

/// The most bytes of a model's weights in one block.
const WEIGHTS_BLOCK_BYTES: usize = 2 << 20;

/// An open database. Threads may share it: writers take turns, and readers never wait for them.
/// The monitor that a write is given can cancel its wait.
pub struct Store {
    pub(crate) state: Mutex<State>,
    /// Held for the whole of a transaction.
    pub(crate) writer: Mutex<()>,
    /// Held to read blocks, and exclusively by a commit, which may delete some.
    pub(crate) blocks: RwLock<()>,
    pub(crate) sizes: SegmentConfig,
}

#[derive(Clone)]
pub(crate) struct State {
    pub disk: Arc<Disk>,
    pub catalog: Arc<Catalog>,
    /// Runs that a reader loaded for an earlier commit, and that this one still has.
    inherited: Arc<[Arc<Run>]>,
}

/// The whole database at one commit.
#[derive(Clone)]
pub struct Commit(State);

impl Commit {
    /// The names of the graphs, in order.
    pub fn graph_names(&self) -> Vec<String> {
        self.0.catalog.names("graph")
    }

    /// The names of the models, in order.
    pub fn model_names(&self) -> Vec<String> {
        self.0.catalog.names("model")
    }

    /// A model, without its weights.
    pub fn model(&self, name: &str) -> Result<Arc<StoredModel>> {
        self.0.catalog.model(name)
    }
}

impl State {
    fn open(path: &Path, access: Access) -> Result<Self> {
        let (disk, catalog) = Disk::open(path, access)?;
        Ok(Self {
            disk: Arc::new(disk),
            catalog: Arc::new(catalog),
            inherited: Arc::default(),
        })
    }

    /// The latest commit, for a reader.
    fn reopened(&self) -> Result<Self> {
        let mut next = Self::open(self.disk.directory.path(), Access::ReadOnly)?;
        let snapshots = self.catalog.graphs();
        let snapshots = snapshots.filter_map(|graph| graph.snapshot.get());
        let loaded = snapshots.flat_map(Snapshot::runs).chain(&*self.inherited);
        let mut wanted: hashbrown::HashSet<_> = next.catalog.blobs().into_iter().collect();
        let kept = loaded.filter(|run| wanted.remove(&run.segment.blocks));
        next.inherited = kept.cloned().collect();
        Ok(next)
    }

    fn snapshot(&self, graph: &Graph) -> Result<Snapshot> {
        if let Some(loaded) = graph.snapshot.get() {
            return Ok(loaded.clone());
        }
        let run = |segment: &Segment| {
            let inherited = self.inherited.iter().find(|run| run.segment == *segment);
            match inherited {
                Some(run) => Ok(run.clone()),
                None => segment.open(&self.disk).map(Arc::new),
            }
        };
        let runs = graph.segments.iter().map(run).collect::<Result<_>>()?;
        let snapshot = Snapshot::new(graph, &self.disk, runs);
        Ok(graph.snapshot.get_or_init(|| snapshot).clone())
    }
}

impl Store {
    /// Opens the database in the directory `path`.
    pub fn open(path: impl AsRef<Path>, access: Access) -> Result<Self> {
        Ok(Self {
            state: Mutex::new(State::open(path.as_ref(), access)?),
            writer: Mutex::default(),
            blocks: RwLock::default(),
            sizes: SegmentConfig::default(),
        })
    }

    /// Shapes later appends by other thresholds.
    pub fn with_segment_config(self, sizes: SegmentConfig) -> Self {
        Self { sizes, ..self }
    }

    /// Fails if the database was opened for reading, so that long work need not start in vain.
    pub fn check_writable(&self) -> Result<()> {
        match self.state.lock().disk.directory.is_writer() {
            true => Ok(()),
            false => Err(Error::ReadOnly),
        }
    }

    /// Fails if `path` lies inside a database, whose files only its store may write.
    pub fn check_outside_databases(path: impl AsRef<Path>) -> Result<()> {
        Directory::check_outside(path.as_ref()).map(drop)
    }

    /// The latest commit, to read several graphs and models as they were at one moment.
    pub fn latest(&self) -> Result<Commit> {
        self.current().map(Commit)
    }

    /// Fails if a graph or a model has this name.
    pub fn check_name_available(&self, name: &str) -> Result<()> {
        self.current()?.catalog.check_name_available(name)
    }

    /// The names of the graphs, in order.
    pub fn graph_names(&self) -> Result<Vec<String>> {
        Ok(self.latest()?.graph_names())
    }

    /// The names of the models, in order.
    pub fn model_names(&self) -> Result<Vec<String>> {
        Ok(self.latest()?.model_names())
    }

    /// A graph's columns and settings, without opening its indexes.
    pub fn graph_schema(&self, name: &str) -> Result<GraphSchema> {
        Ok(self.current()?.catalog.graph(name)?.schema.clone())
    }

    /// The graph as of the latest commit.
    pub fn snapshot(&self, name: &str) -> Result<Snapshot> {
        loop {
            if let Some(snapshot) = self.snapshot_at(&self.latest()?, name)? {
                return Ok(snapshot);
            }
        }
    }

    /// The graph as of `commit`, or `None` if it was dropped before anything had opened it.
    pub fn snapshot_at(&self, Commit(state): &Commit, name: &str) -> Result<Option<Snapshot>> {
        let graph = state.catalog.graph(name)?;
        if let Some(loaded) = graph.snapshot.get() {
            return Ok(Some(loaded.clone()));
        }
        let blobs = Vec::from_iter(graph.segments.iter().map(|segment| segment.blocks));
        self.read_blobs(state, name, &blobs, || state.snapshot(&graph))
    }

    /// Starts a graph, which exists once the append is committed.
    pub fn create_graph(
        &self,
        name: &str,
        schema: GraphSchema,
        monitor: &Monitor,
    ) -> Result<Append<'_>> {
        schema.validate()?;
        let transaction = Transaction::begin(self, monitor)?;
        transaction.catalog.check_name_available(name)?;
        Ok(Append::new(Draft::create(
            transaction,
            name,
            schema,
            monitor,
        )))
    }

    /// Starts adding edges to a graph.
    pub fn append(&self, name: &str, monitor: &Monitor) -> Result<Append<'_>> {
        Draft::edit(self, name, monitor).map(Append::new)
    }

    /// Starts removing edges from a graph.
    pub fn delete(&self, name: &str, monitor: &Monitor) -> Result<Deletion<'_>> {
        Draft::edit(self, name, monitor).map(Deletion::new)
    }

    /// Removes a graph. Snapshots of it stay usable, and models trained on it stay stored.
    pub fn drop_graph(&self, name: &str, monitor: &Monitor) -> Result<()> {
        let transaction = Transaction::begin(self, monitor)?;
        transaction.catalog.graph(name)?;
        transaction.commit(name, None)
    }

    /// A model, without its weights.
    pub fn model(&self, name: &str) -> Result<Arc<StoredModel>> {
        self.current()?.catalog.model(name)
    }

    /// A model's weights as of `commit`, or `None` if it has been dropped or replaced since.
    pub fn weights_at(&self, Commit(state): &Commit, name: &str) -> Result<Option<Vec<u8>>> {
        let blob = state.catalog.model(name)?.weights;
        self.read_blobs(state, name, &[blob], || {
            let mut weights = Vec::new();
            state.disk.rocks()?.read(blob, |block| {
                weights.extend_from_slice(block);
                Ok(())
            })?;
            Ok(weights)
        })
    }

    /// Stores a model of `graph`. With `replace`, it takes the place of a model of that name.
    pub fn put_model(
        &self,
        name: &str,
        replace: bool,
        graph: &str,
        description: String,
        weights: &[u8],
        monitor: &Monitor,
    ) -> Result<()> {
        let mut transaction = Transaction::begin(self, monitor)?;
        if !(replace && transaction.catalog.model(name).is_ok()) {
            transaction.catalog.check_name_available(name)?;
        }
        let mut blob = transaction.new_blob(weights.len() as u64)?;
        let blocks = weights.chunks(WEIGHTS_BLOCK_BYTES);
        transaction.write(&mut blob, blocks.map(|block| Ok(block.to_vec())), false)?;
        let model = StoredModel {
            graph: graph.to_owned(),
            description,
            weights: blob,
        };
        transaction.commit(name, Some(Entry::Model(Arc::new(model))))
    }

    /// Removes a model.
    pub fn drop_model(&self, name: &str, monitor: &Monitor) -> Result<()> {
        let transaction = Transaction::begin(self, monitor)?;
        transaction.catalog.model(name)?;
        transaction.commit(name, None)
    }

    /// The latest commit. A reading process reopens the database when the writer has moved on.
    pub(crate) fn current(&self) -> Result<State> {
        let mut state = self.state.lock();
        if !state.disk.directory.is_writer() && state.disk.is_behind(&state.catalog) {
            *state = state.reopened()?;
        }
        Ok(state.clone())
    }

    /// The latest commit, read afresh from the files. It holds them open, so it neither waits for
    /// a writer nor makes one wait.
    pub(crate) fn pinned(&self) -> Result<(Disk, Catalog)> {
        let disk = self.state.lock().disk.clone();
        disk.directory.check_in_place()?;
        Disk::open(disk.directory.path(), Access::ReadOnly)
    }

    /// Runs `read` if the entry `name` still has `blobs`, which no commit deletes meanwhile.
    fn read_blobs<T>(
        &self,
        state: &State,
        name: &str,
        blobs: &[Blob],
        read: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        // A reading process keeps the files of its commit open, whatever is committed later.
        if !state.disk.directory.is_writer() {
            return read().map(Some);
        }
        let _no_deletion = self.blocks.read();
        let stored = self
            .current()?
            .catalog
            .entries()
            .get(name)
            .map(Entry::blobs);
        let is_stored = |blob| stored.as_ref().is_some_and(|it| it.contains(blob));
        blobs.iter().all(is_stored).then(read).transpose()
    }
}
