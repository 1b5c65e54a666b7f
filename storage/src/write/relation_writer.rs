//! Builds the next version of a graph or a table, segment by segment.

use std::ops::Range;
use std::sync::Arc;

use tidegraph_core::Monitor;

use super::indexer::Indexer;
use super::statement::Statement;
use super::transaction::{WriteTransaction, random_stamp};
use crate::block::RowBuffer;
use crate::catalog::{ObjectKind, RelationMeta, SegmentKind, SegmentMeta, StoredRows};
use crate::index::{IndexSections, SegmentIndex};
use crate::segment::{Relation, SegmentReader};
use crate::state::Loaded;
use crate::version::{Change, ChangeLog, Salts};
use crate::{Error, RelationSchema, Result, SegmentConfig};

/// One statement's changes to a graph or a table. Other writers wait while it exists.
pub(crate) struct RelationWriter<'a> {
    /// The segment after `segments`, whose index is being built. It is declared first, so that its
    /// thread stops before a dropped statement removes unused files.
    unindexed: Option<(StoredRows, Indexer)>,
    pub(super) statement: Statement<'a>,
    pub(super) monitor: Monitor,
    name: String,
    /// Its segments and its number of rows are filled in at the commit.
    pub(super) meta: RelationMeta,
    /// As the statement found it.
    pub(super) before: Loaded,
    segments: Vec<SegmentReader>,
    /// Appended rows that are in no segment yet.
    pub(super) pending: RowBuffer,
    change: Option<Change>,
    /// Set during a push, so that half a batch can never be committed.
    is_broken: bool,
}

impl<'a> RelationWriter<'a> {
    /// With `replace`, the new one takes the name from any other of its kind.
    pub fn create(
        statement: Statement<'a>,
        name: &str,
        schema: RelationSchema,
        replace: bool,
        monitor: &Monitor,
    ) -> Result<Self> {
        schema.validate()?;
        let replaced = replace.then_some(schema.kind());
        statement
            .state
            .catalog
            .check_name_available(name, replaced)?;
        let meta = RelationMeta {
            id: random_stamp(),
            schema,
            rows: 0,
            segments: Vec::new(),
            changes: ChangeLog::default(),
        };
        let empty = Relation::new(Arc::new(meta), Vec::new(), 0, Salts::default());
        Ok(Self::new(statement, name, Loaded::new(empty), monitor))
    }

    pub fn edit(
        statement: Statement<'a>,
        name: &str,
        kinds: &[ObjectKind],
        monitor: &Monitor,
    ) -> Result<Self> {
        let before = statement.state.load(name, kinds)?;
        Ok(Self::new(statement, name, before, monitor))
    }

    fn new(statement: Statement<'a>, name: &str, before: Loaded, monitor: &Monitor) -> Self {
        Self {
            unindexed: None,
            statement,
            monitor: monitor.clone(),
            name: name.to_owned(),
            meta: RelationMeta::clone(&before.relation().meta),
            segments: before.relation().segments.clone(),
            before,
            pending: RowBuffer::default(),
            change: None,
            is_broken: false,
        }
    }

    pub(super) fn config(&self) -> SegmentConfig {
        self.statement.config
    }

    /// The segments so far, at first those of `before`.
    pub(super) fn segments(&mut self) -> Result<&mut Vec<SegmentReader>> {
        if let Some((stored, indexer)) = self.unindexed.take() {
            indexer.finish(&self.monitor)?;
            let index = stored.open_index(&self.statement.state.disk)?;
            (self.segments).push(SegmentReader::new(SegmentMeta::new(stored), index));
        }
        Ok(&mut self.segments)
    }

    /// The live rows of a segment, with their current values.
    pub(super) fn read_rows(&self, segment: &SegmentReader) -> Result<RowBuffer> {
        let schema = self.meta.schema.property_schema();
        segment.read_rows(&self.statement.state.disk, &schema, &self.monitor)
    }

    /// Notes a change to existing rows, for the caches that were computed from them.
    pub(super) fn record(&mut self, change: Change) {
        self.change = Some(self.change.map_or(change, |earlier| earlier.merge(change)));
    }

    /// Runs `work`. After it has failed, the statement can only be dropped.
    pub(super) fn try_step(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if std::mem::replace(&mut self.is_broken, true) {
            return Err(Error::Invalid("an earlier error ended this write".into()));
        }
        work(self)?;
        self.is_broken = false;
        Ok(())
    }

    /// Appends `count` rows. `fill` adds a range of them to a buffer.
    pub(super) fn append(
        &mut self,
        count: usize,
        mut fill: impl FnMut(&mut RowBuffer, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let (config, mut start) = (self.config(), 0);
        while start < count {
            let room = config.max_edges as usize - self.pending.len();
            let end = count.min(start + room);
            fill(&mut self.pending, start..end)?;
            if end - start == room || self.pending.bytes() as u64 >= config.max_bytes {
                self.seal()?;
            }
            start = end;
        }
        Ok(())
    }

    /// Turns the pending rows, and the small segments before them, into one segment.
    pub(super) fn seal(&mut self) -> Result<()> {
        if self.pending.len() == 0 {
            return Ok(());
        }
        let (pending, config) = (std::mem::take(&mut self.pending), self.config());
        // The segments to merge are chosen before any is read, so that each row is copied once.
        let (mut rows, mut bytes) = (pending.len() as u64, pending.bytes() as u64);
        let mut absorbed = Vec::new();
        while let Some(earlier) = self.segments()?.pop_if(|earlier| {
            config.should_merge(earlier.bytes(), bytes)
                && config.allow(rows + earlier.len(), bytes + earlier.bytes())
        }) {
            (rows, bytes) = (rows + earlier.len(), bytes + earlier.bytes());
            absorbed.push(earlier);
        }
        let mut merged = RowBuffer::default();
        for earlier in absorbed.iter().rev() {
            merged.extend(self.read_rows(earlier)?);
        }
        merged.extend(pending);
        self.add(merged)
    }

    /// Adds a segment of `rows`, unless there is none. A large one is indexed on another thread,
    /// while the caller prepares the next.
    pub(super) fn add(&mut self, rows: RowBuffer) -> Result<()> {
        for rows in rows.split(self.config().max_bytes as usize)? {
            let first_node = (self.segments()?.last()).map_or(0, |it| it.meta.stored.node_end());
            let (rows, schema) = (Arc::new(rows), &self.meta.schema);
            match write_segment(
                &mut self.statement,
                schema,
                first_node,
                &rows,
                &self.monitor,
            )? {
                (stored, Some(indexer)) => self.unindexed = Some((stored, indexer)),
                (stored, None) => {
                    let sections = IndexSections::build(stored.kind, &rows)?;
                    let index = SegmentIndex::in_memory(stored.kind, sections)?;
                    (self.segments).push(SegmentReader::new(SegmentMeta::new(stored), index));
                }
            }
        }
        Ok(())
    }

    /// Ends the statement. Outside a transaction, its changes are then durable.
    pub(super) fn commit(mut self) -> Result<()> {
        self.try_step(Self::seal)?;
        let segments = std::mem::take(self.segments()?);
        self.meta.segments = segments.iter().map(|it| it.meta.clone()).collect();
        self.meta.rows = segments.iter().map(SegmentReader::len).sum();
        if let Some(change) = self.change {
            self.meta.changes.add(change);
        }
        let identity = self.statement.state.disk.directory.identity();
        let (before, mut salts) = (
            self.before.relation().version(),
            self.before.relation().salts,
        );
        if salts.open != self.statement.salt {
            (salts.open, salts.base) = (self.statement.salt, (before.changes, before.rows));
        }
        let relation = Relation::new(Arc::new(self.meta), segments, identity, salts);
        (self.statement).finish(|state| state.set_relation(&self.name, relation))
    }
}

/// Writes the blocks of a new segment. For a large one, it also starts to write the index file.
pub(crate) fn write_segment(
    transaction: &mut WriteTransaction,
    schema: &RelationSchema,
    first_node: u32,
    rows: &Arc<RowBuffer>,
    monitor: &Monitor,
) -> Result<(StoredRows, Option<Indexer>)> {
    let (bytes, blocks) = (rows.bytes() as u64, rows.encode());
    let stored = StoredRows {
        blocks: transaction.new_blob(bytes, blocks.len())?,
        rows: rows.len() as u64,
        bytes,
        kind: match schema {
            RelationSchema::Graph(_) => SegmentKind::Graph {
                first_node,
                new_nodes: rows.names.len() as u32,
            },
            RelationSchema::Table(table) => SegmentKind::Table {
                time_column: table.time_column(),
            },
        },
    };
    let disk = &transaction.state.disk;
    let indexer = stored.blocks.bulk.then(|| {
        let (rows, path) = (rows.clone(), disk.index_path(stored.blocks));
        let build = move || IndexSections::build(stored.kind, &rows);
        Indexer::start(path, stored.blocks.stamp, build)
    });
    let check = || Ok::<_, Error>(monitor.check()?);
    let blocks = blocks.map(|block| check().and(block));
    // Properties compress well, and internal node ids do not.
    disk.write_blob(stored.blocks, blocks, !schema.properties().is_empty())?;
    Ok((stored, indexer))
}
