//! An open database: its catalog, and the ways to read and to change it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use crate::catalog::{Catalog, Entry, Graph};
use crate::disk::Disk;
use crate::draft::Draft;
use crate::run::Run;
use crate::segment::Segment;
use crate::transaction::Transaction;
use crate::{
    Access, Append, Deletion, Error, GraphSchema, Monitor, Result, Sizes, Snapshot, StoredModel,
};

/// The most bytes of a model's weights in one block.
const WEIGHTS_BLOCK_BYTES: usize = 2 << 20;
/// How long a cancelled wait may go on.
const CANCEL_POLL: Duration = Duration::from_millis(50);

/// An open database. Threads may share it: writers take turns, and readers never wait for them.
pub struct Store {
    pub(crate) state: Mutex<State>,
    /// Held for the whole of a transaction.
    pub(crate) writer: Mutex<()>,
    /// Held to read blocks, and exclusively by a commit, which may delete some.
    pub(crate) blocks: RwLock<()>,
    pub(crate) sizes: Sizes,
}

#[derive(Clone)]
pub(crate) struct State {
    pub disk: Arc<Disk>,
    pub catalog: Arc<Catalog>,
    /// Runs that a reader loaded for an earlier commit, and that this one still has.
    inherited: Arc<[Arc<Run>]>,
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
            sizes: Sizes::default(),
        })
    }

    /// Shapes later appends by other thresholds.
    pub fn with_sizes(self, sizes: Sizes) -> Self {
        Self { sizes, ..self }
    }

    /// Fails if the database was opened for reading, so that long work need not start in vain.
    pub fn check_writable(&self) -> Result<()> {
        match self.state.lock().disk.directory.is_writer() {
            true => Ok(()),
            false => Err(Error::ReadOnly),
        }
    }

    /// Waits until no other thread is writing. Unlike the wait of a write itself, `monitor` can
    /// cancel this one.
    pub fn wait_for_writers(&self, monitor: &Monitor) -> Result<()> {
        while self.writer.try_lock_for(CANCEL_POLL).is_none() {
            monitor.check()?;
        }
        Ok(())
    }

    /// Fails if a graph or a model has this name.
    pub fn check_free(&self, name: &str) -> Result<()> {
        self.current()?.catalog.check_free(name)
    }

    /// The names of the graphs, in order.
    pub fn graph_names(&self) -> Result<Vec<String>> {
        Ok(self.current()?.catalog.names("graph"))
    }

    /// The names of the models, in order.
    pub fn model_names(&self) -> Result<Vec<String>> {
        Ok(self.current()?.catalog.names("model"))
    }

    /// A graph's columns and settings, without opening its indexes.
    pub fn graph_schema(&self, name: &str) -> Result<GraphSchema> {
        Ok(self.current()?.catalog.graph(name)?.schema.clone())
    }

    /// The graph as of the latest commit.
    pub fn snapshot(&self, name: &str) -> Result<Snapshot> {
        let state = self.current()?;
        let graph = state.catalog.graph(name)?;
        // A reader's view keeps its blocks, whatever is committed meanwhile.
        if graph.snapshot.get().is_some() || !state.disk.directory.is_writer() {
            return state.snapshot(&graph);
        }
        self.read(|state| state.snapshot(&*state.catalog.graph(name)?))
    }

    /// Starts a graph, which exists once the append is committed.
    pub fn create_graph(&self, name: &str, schema: GraphSchema) -> Result<Append<'_>> {
        schema.validate()?;
        let transaction = Transaction::begin(self)?;
        transaction.catalog.check_free(name)?;
        Ok(Append::new(Draft::create(transaction, name, schema)))
    }

    /// Starts adding edges to a graph.
    pub fn append(&self, name: &str) -> Result<Append<'_>> {
        Draft::edit(self, name).map(Append::new)
    }

    /// Starts removing edges from a graph.
    pub fn delete(&self, name: &str) -> Result<Deletion<'_>> {
        Draft::edit(self, name).map(Deletion::new)
    }

    /// Removes a graph. Snapshots of it stay usable, and models trained on it stay stored.
    pub fn drop_graph(&self, name: &str) -> Result<()> {
        let transaction = Transaction::begin(self)?;
        transaction.catalog.graph(name)?;
        transaction.commit(name, None)
    }

    /// A model, without its weights.
    pub fn model(&self, name: &str) -> Result<Arc<StoredModel>> {
        self.current()?.catalog.model(name)
    }

    /// A model and its weights.
    pub fn model_with_weights(&self, name: &str) -> Result<(Arc<StoredModel>, Vec<u8>)> {
        self.read(|state| {
            let model = state.catalog.model(name)?;
            let mut weights = Vec::new();
            state.disk.rocks()?.read(model.weights, |block| {
                weights.extend_from_slice(block);
                Ok(())
            })?;
            Ok((model, weights))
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
    ) -> Result<()> {
        let mut transaction = Transaction::begin(self)?;
        if !(replace && transaction.catalog.model(name).is_ok()) {
            transaction.catalog.check_free(name)?;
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
    pub fn drop_model(&self, name: &str) -> Result<()> {
        let transaction = Transaction::begin(self)?;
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

    /// Reads blocks of the latest commit, which no commit on another thread deletes meanwhile.
    fn read<T>(&self, read: impl FnOnce(&State) -> Result<T>) -> Result<T> {
        let _pinned = self.blocks.read();
        read(&self.current()?)
    }
}
