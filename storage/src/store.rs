//! An open database: its catalog, and the ways to read and to change it.

use std::path::Path;
use std::sync::Arc;

use tidegraph_core::Monitor;

use crate::catalog::{Blob, Catalog, Entry};
use crate::disk::{Directory, Disk};
use crate::state::{Shared, State};
use crate::write::{GraphWriter, Transaction};
use crate::{Access, Append, Deletion, GraphSchema, Result, SegmentConfig, Snapshot, StoredModel};

/// The most bytes of a model's weights in one block.
const WEIGHTS_BLOCK_BYTES: usize = 2 << 20;

/// An open database. Threads may share it: writes are serialized, and readers never wait for them.
/// A write's monitor can cancel its wait.
pub struct Store(pub(crate) Shared);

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

impl Store {
    /// Opens the database in the directory `path`.
    pub fn open(path: impl AsRef<Path>, access: Access) -> Result<Self> {
        Ok(Self(Shared {
            state: State::open(path.as_ref(), access)?.into(),
            writer: Default::default(),
            blocks: Default::default(),
            config: SegmentConfig::default(),
        }))
    }

    /// Uses other size limits for the segments that are written from now on.
    pub fn with_segment_config(self, config: SegmentConfig) -> Self {
        Self(Shared { config, ..self.0 })
    }

    /// Fails if the database is read-only, so that callers can check before long work.
    pub fn check_writable(&self) -> Result<()> {
        self.0.check_writable()
    }

    /// Fails if `path` lies inside a database, whose files only its store may write.
    pub fn check_outside_databases(path: impl AsRef<Path>) -> Result<()> {
        Directory::check_outside(path.as_ref()).map(drop)
    }

    /// The latest commit, to read several graphs and models as they were at one moment.
    pub fn latest(&self) -> Result<Commit> {
        self.0.current().map(Commit)
    }

    /// Fails if a graph or a model has this name.
    pub fn check_name_available(&self, name: &str) -> Result<()> {
        self.0.current()?.catalog.check_name_available(name)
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
        Ok(self.0.current()?.catalog.graph(name)?.schema.clone())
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
        if let Some(loaded) = state.snapshots[name].get() {
            return Ok(Some(loaded.clone()));
        }
        let blobs = Vec::from_iter(graph.segments.iter().map(|segment| segment.blocks));
        self.read_blobs(state, &blobs, || state.snapshot(name))
    }

    /// Starts a graph, which exists once the append is committed.
    pub fn create_graph(
        &self,
        name: &str,
        schema: GraphSchema,
        monitor: &Monitor,
    ) -> Result<Append<'_>> {
        schema.validate()?;
        GraphWriter::create(&self.0, name, schema, monitor).map(Append::new)
    }

    /// Starts adding edges to a graph.
    pub fn append(&self, name: &str, monitor: &Monitor) -> Result<Append<'_>> {
        GraphWriter::edit(&self.0, name, monitor).map(Append::new)
    }

    /// Starts removing edges from a graph.
    pub fn delete(&self, name: &str, monitor: &Monitor) -> Result<Deletion<'_>> {
        GraphWriter::edit(&self.0, name, monitor).map(Deletion::new)
    }

    /// Removes a graph. Snapshots of it stay usable, and models trained on it stay stored.
    pub fn drop_graph(&self, name: &str, monitor: &Monitor) -> Result<()> {
        let transaction = Transaction::begin(&self.0, monitor)?;
        transaction.state.catalog.graph(name)?;
        transaction.commit(name, None, None)
    }

    /// A model, without its weights.
    pub fn model(&self, name: &str) -> Result<Arc<StoredModel>> {
        self.0.current()?.catalog.model(name)
    }

    /// A model's weights as of `commit`, or `None` if it has been dropped or replaced since.
    pub fn weights_at(&self, Commit(state): &Commit, name: &str) -> Result<Option<Vec<u8>>> {
        let blob = state.catalog.model(name)?.weights;
        self.read_blobs(state, &[blob], || {
            let mut weights = Vec::new();
            state.disk.rocks()?.read(blob, |block| {
                weights.extend_from_slice(block);
                Ok(())
            })?;
            Ok(weights)
        })
    }

    /// Stores a model of `graph`. With `replace`, it replaces any model of that name.
    pub fn put_model(
        &self,
        name: &str,
        replace: bool,
        graph: &str,
        description: String,
        weights: &[u8],
        monitor: &Monitor,
    ) -> Result<()> {
        let mut transaction = Transaction::begin(&self.0, monitor)?;
        if !(replace && transaction.state.catalog.model(name).is_ok()) {
            transaction.state.catalog.check_name_available(name)?;
        }
        let mut blob = transaction.new_blob(weights.len() as u64)?;
        let blocks = weights.chunks(WEIGHTS_BLOCK_BYTES);
        transaction.write(&mut blob, blocks.map(|block| Ok(block.to_vec())), false)?;
        let model = StoredModel {
            graph: graph.to_owned(),
            description,
            weights: blob,
        };
        transaction.commit(name, Some(Entry::Model(Arc::new(model))), None)
    }

    /// Removes a model.
    pub fn drop_model(&self, name: &str, monitor: &Monitor) -> Result<()> {
        let transaction = Transaction::begin(&self.0, monitor)?;
        transaction.state.catalog.model(name)?;
        transaction.commit(name, None, None)
    }

    /// Opens the latest commit again, read-only. The handle keeps that commit's files open, so it
    /// neither waits for a writer nor blocks one.
    pub(crate) fn pinned(&self) -> Result<(Disk, Catalog)> {
        let disk = self.0.state.lock().disk.clone();
        disk.directory.check_in_place()?;
        Disk::open(disk.directory.path(), Access::ReadOnly)
    }

    /// Runs `read` if `blobs` are still stored, and keeps commits from deleting them meanwhile.
    fn read_blobs<T>(
        &self,
        state: &State,
        blobs: &[Blob],
        read: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        // A reading process keeps the files of its commit open, whatever is committed later.
        if !state.disk.directory.is_writer() {
            return read().map(Some);
        }
        let _no_deletion = self.0.blocks.read();
        let stored = self.0.current()?.catalog.blobs();
        let is_stored = |blob| stored.contains(blob);
        blobs.iter().all(is_stored).then(read).transpose()
    }
}
