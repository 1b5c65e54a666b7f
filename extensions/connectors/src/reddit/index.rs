//! Who wrote each post and comment, and what it answers: all that the join needs in memory.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use rayon::prelude::*;
use tidegraph_core::Monitor;
use tidegraph_io::{Error, Result};

use super::dump::DumpRows;
use super::ids::{Key, Kind};

/// Stands for a row that is not in the files.
const MISSING: u32 = u32::MAX;
/// The rows between two checks for cancellation.
const CHECK_INTERVAL: usize = 1 << 16;

/// Why a row is no edge.
#[derive(Debug, Clone, Copy)]
pub(super) enum DropReason {
    NoAuthor,
    NoParentAuthor,
    NoParent,
    Repeat,
}

/// The rows of both dumps, posts first, by their numbers.
#[derive(Default)]
pub(super) struct RowIndex {
    pub ids: Vec<Key>,
    pub parents: Vec<Key>,
    /// Empty unless the query reads them.
    pub threads: Vec<Key>,
    /// Where each author ends in `names`. One whom Reddit no longer names is empty.
    name_ends: Vec<usize>,
    names: String,
    /// The row of each parent; for a post, its own.
    parent_rows: Vec<u32>,
    /// Whether another row stands for the same id.
    is_repeat: Vec<bool>,
    /// Empty unless the query reads them, or the threads.
    depths: Vec<u32>,
}

impl RowIndex {
    pub fn extend(&mut self, rows: &DumpRows, with_threads: bool) -> Result<()> {
        self.ids.extend(rows.ids.values().iter().copied().map(Key));
        self.parents
            .extend(rows.parents.values().iter().copied().map(Key));
        if with_threads {
            self.threads
                .extend(rows.threads.values().iter().copied().map(Key));
        }
        for author in rows.authors.iter().map(Option::unwrap_or_default) {
            if !matches!(author.trim_ascii(), "" | "[deleted]" | "[removed]") {
                self.names.push_str(author);
            }
            self.name_ends.push(self.names.len());
        }
        match self.ids.len() < MISSING as usize {
            true => Ok(()),
            false => Err(Error::Invalid(format!(
                "the dumps have {MISSING} rows or more"
            ))),
        }
    }

    /// Finds the parent of every row. Where an id comes twice, its first row with an author stands.
    pub fn link(&mut self, monitor: &Monitor) -> Result<()> {
        let mut rows = HashMap::with_capacity(self.ids.len());
        self.is_repeat = vec![false; self.ids.len()];
        for (row, id) in self.ids.iter().enumerate() {
            if row % CHECK_INTERVAL == 0 {
                monitor.check()?;
            }
            match rows.entry(*id) {
                Entry::Vacant(entry) => _ = entry.insert(row as u32),
                Entry::Occupied(mut entry) if !self.has_author(*entry.get() as usize) => {
                    _ = entry.insert(row as u32)
                }
                Entry::Occupied(_) => self.is_repeat[row] = true,
            }
        }
        let parent_row = |(row, (id, parent)): (usize, (&Key, &Key))| match id.kind() {
            Kind::Post => row as u32,
            Kind::Comment => rows
                .get(parent)
                .copied()
                .filter(|_| *parent != Key::NONE)
                .unwrap_or(MISSING),
        };
        self.parent_rows = self
            .ids
            .par_iter()
            .zip(&self.parents)
            .enumerate()
            .map(parent_row)
            .collect();
        Ok(())
    }

    /// Finds the depth of every row, and the thread of comments that do not state theirs.
    pub fn trace_ancestors(&mut self) {
        const UNVISITED: u32 = MISSING - 1;
        self.depths = vec![UNVISITED; self.ids.len()];
        let mut path = Vec::new();
        for start in 0..self.ids.len() {
            // A row on the path counts as missing, which ends a cycle of parents.
            let mut row = start;
            while self.depths.get(row) == Some(&UNVISITED) {
                self.depths[row] = MISSING;
                path.push(row);
                row = self.parent_rows[row] as usize;
            }
            while let Some(row) = path.pop() {
                let (parent, parent_row) = (self.parents[row], self.parent_rows[row] as usize);
                let answers_post = parent != Key::NONE && parent.kind() == Kind::Post;
                self.depths[row] = match self.ids[row].kind() {
                    Kind::Post => 0,
                    Kind::Comment if answers_post => 1,
                    Kind::Comment => self
                        .depths
                        .get(parent_row)
                        .map_or(MISSING, |it| it.saturating_add(1)),
                };
                if self.threads.get(row) == Some(&Key::NONE) {
                    let inherited = self.threads.get(parent_row).copied().unwrap_or(Key::NONE);
                    self.threads[row] = if answers_post { parent } else { inherited };
                }
            }
        }
    }

    /// The number of rows above this one in its thread, unless one of those is missing.
    pub fn depth(&self, row: usize) -> Option<u32> {
        Some(self.depths[row]).filter(|depth| *depth != MISSING)
    }

    pub fn author(&self, row: usize) -> &str {
        &self.names[self.name_start(row)..self.name_ends[row]]
    }

    fn name_start(&self, row: usize) -> usize {
        row.checked_sub(1)
            .map_or(0, |before| self.name_ends[before])
    }

    fn has_author(&self, row: usize) -> bool {
        self.name_start(row) < self.name_ends[row]
    }

    /// The row whose author receives this one's edge.
    pub fn receiver(&self, row: usize) -> std::result::Result<usize, DropReason> {
        match self.parent_rows[row] {
            _ if !self.has_author(row) => Err(DropReason::NoAuthor),
            _ if self.is_repeat[row] => Err(DropReason::Repeat),
            MISSING => Err(DropReason::NoParent),
            parent if !self.has_author(parent as usize) => Err(DropReason::NoParentAuthor),
            parent => Ok(parent as usize),
        }
    }
}
