//! An open database: its catalog, and the transactions that change it.

use std::hash::BuildHasher;
use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard, RwLock};

use crate::catalog::{Catalog, Counters, Entry, Graph};
use crate::disk::{Blob, Changes, Disk};
use crate::{Access, Append, Error, GraphSchema, Result, Sizes, Snapshot, StoredModel};

/// The most bytes of a model's weights in one block.
const WEIGHTS_BLOCK_BYTES: usize = 2 << 20;

/// An open database. Threads may share it: writers take turns, and readers never wait for them.
pub struct Store {
    state: Mutex<State>,
    /// Held for the whole of a transaction.
    writer: Mutex<()>,
    /// Held to read blocks, and exclusively by a commit, which may delete some.
    blocks: RwLock<()>,
    pub(crate) sizes: Sizes,
}

#[derive(Clone)]
struct State {
    disk: Arc<Disk>,
    catalog: Arc<Catalog>,
}

impl State {
    fn open(path: &Path, access: Access) -> Result<Self> {
        let (disk, catalog) = Disk::open(path, access)?;
        let (disk, catalog) = (Arc::new(disk), Arc::new(catalog));
        Ok(Self { disk, catalog })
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

    /// The graph as of the latest commit.
    pub fn snapshot(&self, name: &str) -> Result<Snapshot> {
        if let Some(loaded) = self.current()?.catalog.graph(name)?.snapshot.get() {
            return Ok(loaded.clone());
        }
        self.read(|state| snapshot_of(&*state.catalog.graph(name)?, &state.disk))
    }

    /// Starts a graph, which exists once the append is committed.
    pub fn create_graph(&self, name: &str, schema: GraphSchema) -> Result<Append<'_>> {
        schema.validate()?;
        let transaction = self.begin()?;
        transaction.catalog.check_free(name)?;
        let empty = Snapshot::new(random_stamp(), schema, Vec::new());
        Ok(Append::new(transaction, name, empty))
    }

    /// Starts adding edges to a graph.
    pub fn append(&self, name: &str) -> Result<Append<'_>> {
        let transaction = self.begin()?;
        Ok(Append::new(transaction, name, self.snapshot(name)?))
    }

    /// Removes a graph. Snapshots of it stay usable, and models trained on it stay stored.
    pub fn drop_graph(&self, name: &str) -> Result<()> {
        let transaction = self.begin()?;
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
            state.disk.rocks.read(model.weights, |block| {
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
        let mut transaction = self.begin()?;
        if !(replace && transaction.catalog.model(name).is_ok()) {
            transaction.catalog.check_free(name)?;
        }
        let mut blob = transaction.new_blob(weights.len() as u64);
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
        let transaction = self.begin()?;
        transaction.catalog.model(name)?;
        transaction.commit(name, None)
    }

    /// The latest commit. A reading process reopens the database when the writer has moved on.
    fn current(&self) -> Result<State> {
        let mut state = self.state.lock();
        let directory = &state.disk.directory;
        if !directory.is_writer() && directory.published() > state.catalog.counters.commit {
            *state = State::open(directory.path(), Access::ReadOnly)?;
        }
        Ok(state.clone())
    }

    /// Reads blocks of the latest commit, which no commit on another thread deletes meanwhile.
    fn read<T>(&self, read: impl FnOnce(&State) -> Result<T>) -> Result<T> {
        let _pinned = self.blocks.read();
        read(&self.current()?)
    }

    fn begin(&self) -> Result<Transaction<'_>> {
        self.check_writable()?;
        let turn = self.writer.lock();
        let State { disk, catalog } = self.current()?;
        Ok(Transaction {
            store: self,
            counters: catalog.counters,
            disk,
            catalog,
            changes: Changes::default(),
            needs_sweep: false,
            _turn: turn,
        })
    }
}

fn snapshot_of(graph: &Graph, disk: &Arc<Disk>) -> Result<Snapshot> {
    let segments = graph.segments.iter();
    let runs = segments.map(|segment| segment.open(disk, &graph.schema).map(Arc::new));
    let snapshot = Snapshot::new(graph.id, graph.schema.clone(), runs.collect::<Result<_>>()?);
    Ok(graph.snapshot.get_or_init(|| snapshot).clone())
}

fn random_stamp() -> u64 {
    std::hash::RandomState::new().hash_one(())
}

/// A change to one catalog entry. Dropped without a commit, it leaves no trace.
pub(crate) struct Transaction<'a> {
    pub store: &'a Store,
    pub disk: Arc<Disk>,
    catalog: Arc<Catalog>,
    counters: Counters,
    changes: Changes,
    /// Whether files may exist that the catalog does not refer to.
    needs_sweep: bool,
    _turn: MutexGuard<'a, ()>,
}

impl Transaction<'_> {
    /// An empty blob that is to hold about `bytes`.
    pub fn new_blob(&mut self, bytes: u64) -> Blob {
        let bulk = bytes > 0 && bytes >= self.store.sizes.bulk_bytes;
        self.needs_sweep |= bulk;
        self.counters.next_id += 1;
        Blob {
            id: self.counters.next_id,
            stamp: random_stamp(),
            blocks: 0,
            bulk,
        }
    }

    pub fn write(
        &mut self,
        blob: &mut Blob,
        blocks: impl ExactSizeIterator<Item = Result<Vec<u8>>>,
        compress: bool,
    ) -> Result<()> {
        blob.blocks = blocks.len() as u32;
        if blob.bulk {
            let staging = self.disk.run_path(*blob).with_extension("sst");
            let rocks = &self.disk.rocks;
            return rocks.write_bulk(blob.id, blocks, compress, &staging);
        }
        for (number, block) in (0..).zip(blocks) {
            self.changes.put_block(blob.id, number, &block?);
        }
        Ok(())
    }

    /// Makes `entry` the meaning of `name`, durably, and deletes what only the old entry used.
    pub fn commit(mut self, name: &str, entry: Option<Entry>) -> Result<()> {
        let mut changes = std::mem::take(&mut self.changes);
        changes.set_entry(name, entry.as_ref());
        let kept = entry.as_ref().map(Entry::blobs).unwrap_or_default();
        let mut catalog = Catalog::clone(&self.catalog);
        let old = match entry {
            Some(entry) => catalog.entries.insert(name.to_owned(), entry),
            None => catalog.entries.remove(name),
        };
        let old = old.iter().flat_map(Entry::blobs);
        let (bulk, small): (Vec<Blob>, _) = old
            .filter(|blob| !kept.contains(blob))
            .partition(|blob| blob.bulk);
        small
            .into_iter()
            .for_each(|blob| changes.delete_blocks(blob));
        self.counters.commit += 1;
        catalog.counters = self.counters;

        // A write that failed may still be found in the log, so its files stay until the next open.
        let wrote_files = std::mem::take(&mut self.needs_sweep);
        let _no_block_reads = self.store.blocks.write();
        self.disk.rocks.commit(changes, self.counters)?;
        self.catalog = Arc::new(catalog);
        self.store.state.lock().catalog = self.catalog.clone();
        self.needs_sweep = wrote_files || !bulk.is_empty();
        self.disk.directory.publish(self.counters.commit)
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        // Ids are not handed out again, in case a file of this transaction could not be removed.
        if self.catalog.counters.next_id != self.counters.next_id {
            let mut state = self.store.state.lock();
            Arc::make_mut(&mut state.catalog).counters.next_id = self.counters.next_id;
        }
        if self.needs_sweep {
            // What cannot be removed now is removed at the next open.
            let _ = self.disk.sweep(&self.catalog);
        }
    }
}
