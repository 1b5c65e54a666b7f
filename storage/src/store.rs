//! An open database: the ways to read it and to change it.

use std::path::Path;
use std::sync::Arc;

use tidegraph_core::Monitor;

use crate::catalog::{Blob, Entry, ObjectKind};
use crate::commit::Commit;
use crate::disk::Directory;
use crate::state::{Loaded, Shared, State};
use crate::write::{self, OpenTransaction, RelationWriter, Statement, WriteTransaction};
use crate::{
    Access, Alteration, Append, Deletion, Error, GraphSchema, RelationSchema, Result,
    SegmentConfig, Snapshot, StoredModel, StoredView, TableAppend, TableSchema, TableSnapshot,
    Update,
};

/// An open database, or a transaction on one. Clones are the same handle.
///
/// Threads may share it: writes are serialized, and readers never wait for them. A write's monitor
/// can cancel its wait. Outside a transaction, each write is durable once it has returned.
#[derive(Clone)]
pub struct Store {
    pub(crate) shared: Arc<Shared>,
    pub(crate) config: SegmentConfig,
    transaction: Option<Arc<OpenTransaction>>,
}

/// A model to store.
#[derive(Debug, Clone, Copy, Default)]
pub struct NewModel<'a> {
    /// The graph that it was trained on.
    pub graph: &'a str,
    /// The tables of node attributes that it reads.
    pub tables: &'a [String],
    /// Its kind, options, ranges and metrics.
    pub description: &'a str,
    /// Its weights.
    pub weights: &'a [u8],
}

/// Opening, and transactions.
impl Store {
    /// Opens the database in the directory `path`.
    pub fn open(path: impl AsRef<Path>, access: Access) -> Result<Self> {
        Ok(Self {
            shared: Shared::new(State::open(path.as_ref(), access)?),
            config: SegmentConfig::default(),
            transaction: None,
        })
    }

    /// Uses other size limits for the segments that are written from now on.
    pub fn with_segment_config(self, config: SegmentConfig) -> Self {
        Self { config, ..self }
    }

    /// Starts a transaction, and gives a handle through which reads see its writes. No other handle
    /// sees them until the [`commit`](Self::commit), and other writers wait until then. Dropping
    /// the handle and its clones rolls it back.
    ///
    /// A `read_only` transaction, and any on a read-only database, reads one commit throughout and
    /// makes no writer wait.
    pub fn begin(&self, read_only: bool, monitor: &Monitor) -> Result<Self> {
        if self.transaction.is_some() {
            return Err(Error::Invalid(
                "a transaction is open already; they cannot be nested".into(),
            ));
        }
        let state = self.shared.current()?;
        let transaction = match (state.disk.directory.is_writer(), read_only) {
            (false, _) => OpenTransaction::read_only(state),
            (true, true) => OpenTransaction::read_only(self.pinned()?),
            (true, false) => OpenTransaction::read_write(self.write_transaction(monitor)?),
        };
        let transaction = Some(Arc::new(transaction));
        Ok(Self {
            transaction,
            ..self.clone()
        })
    }

    /// Ends the transaction, and makes its writes durable and visible. If that fails, they are
    /// rolled back.
    pub fn commit(&self) -> Result<()> {
        self.end()?.map_or(Ok(()), WriteTransaction::commit)
    }

    /// Ends the transaction, and discards its writes.
    pub fn rollback(&self) -> Result<()> {
        self.end().map(drop)
    }

    fn end(&self) -> Result<Option<WriteTransaction>> {
        (self.transaction.as_ref().ok_or(Error::TransactionEnded)?).end()
    }

    /// Fails if the database is read-only, so that callers can check before long work.
    pub fn check_writable(&self) -> Result<()> {
        if !self.shared.state.lock().disk.directory.is_writer() {
            return Err(Error::ReadOnly);
        }
        (self.transaction.as_ref()).map_or(Ok(()), |open| open.check_writable())
    }

    /// Fails if `path` lies inside a database, whose files only its store may write.
    pub fn check_outside_databases(path: impl AsRef<Path>) -> Result<()> {
        Directory::check_outside(path.as_ref()).map(drop)
    }

    /// The latest commit, without this handle's transaction, from files that stay open.
    pub(crate) fn pinned(&self) -> Result<State> {
        let state = self.shared.state.lock().clone();
        state.disk.directory.check_in_place()?;
        state.reopened()
    }

    fn write_transaction(&self, monitor: &Monitor) -> Result<WriteTransaction> {
        WriteTransaction::begin(&self.shared, self.config, monitor)
    }

    fn statement(&self, monitor: &Monitor) -> Result<Statement<'_>> {
        self.check_writable()?;
        match &self.transaction {
            Some(open) => open.statement(monitor),
            None => Ok(Statement::Autocommit(
                self.write_transaction(monitor)?.into(),
            )),
        }
    }
}

/// Reading.
impl Store {
    /// The latest commit, or the transaction's state, to read several things as of one moment.
    pub fn latest(&self) -> Result<Commit> {
        let view = (self.transaction.as_ref()).and_then(|open| open.view.lock().clone());
        view.map_or_else(|| self.shared.current(), Ok).map(Commit)
    }

    /// Fails if something stored has this name.
    pub fn check_name_available(&self, name: &str) -> Result<()> {
        self.latest()?.0.catalog.check_name_available(name, None)
    }

    /// The graph as it is now.
    pub fn snapshot(&self, name: &str) -> Result<Snapshot> {
        loop {
            if let Some(graph) = self.snapshot_at(&self.latest()?, name)? {
                return Ok(graph);
            }
        }
    }

    /// The table as it is now.
    pub fn table(&self, name: &str) -> Result<TableSnapshot> {
        loop {
            if let Some(table) = self.table_at(&self.latest()?, name)? {
                return Ok(table);
            }
        }
    }

    /// The graph as of `commit`, or `None` if it was replaced before anything had opened it.
    pub fn snapshot_at(&self, commit: &Commit, name: &str) -> Result<Option<Snapshot>> {
        Ok((self.load(commit, name, ObjectKind::Graph)?).and_then(Loaded::into_graph))
    }

    /// Likewise a table.
    pub fn table_at(&self, commit: &Commit, name: &str) -> Result<Option<TableSnapshot>> {
        Ok((self.load(commit, name, ObjectKind::Table)?).and_then(Loaded::into_table))
    }

    /// A model's weights as of `commit`, or `None` if it has been dropped or replaced since.
    pub fn weights_at(&self, commit: &Commit, name: &str) -> Result<Option<Vec<u8>>> {
        let (blob, Commit(state)) = (commit.model(name)?.weights, commit);
        self.read_blobs(state, &[blob], || state.disk.read_whole(blob))
    }

    /// The bytes in the database's files.
    pub fn bytes_on_disk(&self) -> Result<u64> {
        let disk = self.shared.current()?.disk;
        let folders = [disk.directory.rocks(), disk.directory.index()];
        let files = folders.iter().flat_map(std::fs::read_dir).flatten();
        let sizes = files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len()));
        Ok(sizes.sum())
    }

    fn load(&self, Commit(state): &Commit, name: &str, kind: ObjectKind) -> Result<Option<Loaded>> {
        let entry = state.catalog.get(name, &[kind])?;
        match state.loaded[name].get() {
            Some(loaded) => Ok(Some(loaded.clone())),
            None => self.read_blobs(state, &entry.blobs(), || state.load(name, &[kind])),
        }
    }

    /// Runs `read` if `blobs` are still stored, and keeps writers from deleting them meanwhile.
    fn read_blobs<T>(
        &self,
        state: &State,
        blobs: &[Blob],
        read: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        // A read-only state keeps the files of its commit open, whatever is committed later.
        if !state.disk.directory.is_writer() {
            return read().map(Some);
        }
        let _no_deletion = self.shared.blocks.read();
        let stored = self.latest()?.0.catalog.blobs();
        let is_stored = |blob| stored.contains(blob);
        blobs.iter().all(is_stored).then(read).transpose()
    }
}

/// Writing.
impl Store {
    /// Starts a graph, which exists once the append is committed.
    pub fn create_graph(
        &self,
        name: &str,
        schema: GraphSchema,
        monitor: &Monitor,
    ) -> Result<Append<'_>> {
        let (statement, schema) = (self.statement(monitor)?, RelationSchema::Graph(schema));
        RelationWriter::create(statement, name, schema, false, monitor).map(Append::new)
    }

    /// Starts a table, which exists once the append is committed. With `replace`, it then replaces
    /// any table of that name.
    pub fn create_table(
        &self,
        name: &str,
        schema: TableSchema,
        replace: bool,
        monitor: &Monitor,
    ) -> Result<TableAppend<'_>> {
        let (statement, schema) = (self.statement(monitor)?, RelationSchema::Table(schema));
        RelationWriter::create(statement, name, schema, replace, monitor).map(TableAppend::new)
    }

    /// Starts adding edges to a graph.
    pub fn append(&self, name: &str, monitor: &Monitor) -> Result<Append<'_>> {
        self.edit(name, &[ObjectKind::Graph], monitor)
            .map(Append::new)
    }

    /// Starts adding rows to a table.
    pub fn append_rows(&self, name: &str, monitor: &Monitor) -> Result<TableAppend<'_>> {
        self.edit(name, &[ObjectKind::Table], monitor)
            .map(TableAppend::new)
    }

    /// Starts removing rows from a graph or a table.
    pub fn delete(&self, name: &str, monitor: &Monitor) -> Result<Deletion<'_>> {
        self.edit(name, ObjectKind::RELATIONS, monitor)
            .map(Deletion::new)
    }

    /// Starts changing values in a graph or a table.
    pub fn update(&self, name: &str, monitor: &Monitor) -> Result<Update<'_>> {
        self.edit(name, ObjectKind::RELATIONS, monitor)
            .map(Update::new)
    }

    /// Changes the name or the columns of a graph or a table.
    pub fn alter(
        &self,
        kind: ObjectKind,
        name: &str,
        alteration: Alteration,
        monitor: &Monitor,
    ) -> Result<()> {
        write::alter(self.statement(monitor)?, name, kind, alteration, monitor)
    }

    /// Stores a view. With `replace`, it replaces any view of that name.
    pub fn put_view(
        &self,
        name: &str,
        replace: bool,
        view: StoredView,
        monitor: &Monitor,
    ) -> Result<()> {
        let (statement, replaced) = (
            self.statement(monitor)?,
            replace.then_some(ObjectKind::View),
        );
        statement
            .state
            .catalog
            .check_name_available(name, replaced)?;
        statement.finish(|state| state.set(name, Some(Entry::View(Arc::new(view)))))
    }

    /// Stores a model. With `replace`, it replaces any model of that name.
    pub fn put_model(
        &self,
        name: &str,
        replace: bool,
        model: NewModel,
        monitor: &Monitor,
    ) -> Result<()> {
        let (mut statement, replaced) = (
            self.statement(monitor)?,
            replace.then_some(ObjectKind::Model),
        );
        statement
            .state
            .catalog
            .check_name_available(name, replaced)?;
        let model = StoredModel {
            graph: model.graph.to_owned(),
            tables: model.tables.to_vec(),
            description: model.description.to_owned(),
            weights: statement.write_bytes(model.weights, false)?,
        };
        statement.finish(|state| state.set(name, Some(Entry::Model(Arc::new(model)))))
    }

    /// Removes what is stored as `name`, and gives its [dependents](Commit::dependents), which stay
    /// stored. Snapshots of it stay usable.
    pub fn remove(
        &self,
        kind: ObjectKind,
        name: &str,
        monitor: &Monitor,
    ) -> Result<Vec<(ObjectKind, String)>> {
        let statement = self.statement(monitor)?;
        statement.state.catalog.get(name, &[kind])?;
        let dependents = Commit(statement.state.clone()).dependents(name);
        statement.finish(|state| state.set(name, None))?;
        Ok(dependents)
    }

    /// Rewrites one graph or table, or else all, in as few segments as fit and with only the data
    /// that queries can see. Then purges all other data from RocksDB's files, or in a transaction
    /// has the commit do so.
    ///
    /// No answer changes, but nodes may get new internal ids. Each rewrite is a statement of its own.
    pub fn compact(&self, only: Option<&str>, monitor: &Monitor) -> Result<()> {
        let names = match only {
            Some(name) => vec![name.to_owned()],
            None => self.latest()?.0.catalog.names(ObjectKind::RELATIONS),
        };
        for name in names {
            match self.edit(&name, ObjectKind::RELATIONS, monitor) {
                // Another thread has dropped it.
                Err(Error::NotFound { .. }) if only.is_none() => {}
                writer => write::compact(writer?, &format!("compacting {name}"))?,
            }
        }
        let mut statement = self.statement(monitor)?;
        statement.needs_purge = true;
        statement.finish(|_| {})
    }

    fn edit(
        &self,
        name: &str,
        kinds: &[ObjectKind],
        monitor: &Monitor,
    ) -> Result<RelationWriter<'_>> {
        RelationWriter::edit(self.statement(monitor)?, name, kinds, monitor)
    }
}
