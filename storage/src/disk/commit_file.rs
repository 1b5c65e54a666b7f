//! The file that tells read-only processes the number of the latest commit.
//!
//! The writer announces a commit before making it, while it can still fail cleanly. If the writer
//! then dies or cannot write again, readers know to check RocksDB themselves. The file is not
//! synced, so after a power loss it may be behind RocksDB, but never ahead.

use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::directory::open_or_create;
use crate::{Error, Result};

/// The file holds a number and its complement, in which these bits are flipped during a commit.
const IN_PROGRESS: u64 = 0x5555_5555_5555_5555;

pub(crate) struct CommitFile(pub(super) PathBuf);

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Published {
    /// This commit is stored.
    pub commit: u64,
    /// The next commit may be stored too.
    pub is_next_in_progress: bool,
}

impl CommitFile {
    /// Whether creating the database was finished. After that, missing files mean damage.
    pub fn exists(&self) -> bool {
        self.0.exists()
    }

    /// A missing or damaged file reads as commit 0.
    pub fn read(&self) -> Published {
        let bytes = std::fs::read(&self.0).unwrap_or_default();
        match bytemuck::try_pod_read_unaligned::<[u64; 2]>(&bytes) {
            Ok([commit, check]) if [0, IN_PROGRESS].contains(&(commit ^ !check)) => Published {
                commit,
                is_next_in_progress: commit != !check,
            },
            _ => Published::default(),
        }
    }

    pub fn announce_next(&self, commit: u64) -> Result<()> {
        self.write([commit, !commit ^ IN_PROGRESS])
    }

    pub fn publish(&self, commit: u64) -> Result<()> {
        self.write([commit, !commit])
    }

    /// As [`publish`](Self::publish), and also truncates a file that is too long.
    pub fn restore(&self, commit: u64) -> Result<()> {
        self.publish(commit)?;
        let cut = open_or_create(&self.0)?.set_len(size_of::<[u64; 2]>() as u64);
        cut.map_err(Error::at(&self.0))
    }

    /// Overwriting in place needs no free space.
    fn write(&self, words: [u64; 2]) -> Result<()> {
        let written = open_or_create(&self.0)?.write_all_at(bytemuck::bytes_of(&words), 0);
        written.map_err(Error::at(&self.0))
    }
}
