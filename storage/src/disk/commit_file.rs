//! The file through which the writer tells readers of its commits.
//!
//! The writer says that a commit is under way before it makes one, when it can still fail cleanly.
//! If it then dies, or cannot write again, readers know to look for themselves. The file is not
//! synced, so after a power loss it may lag, but it never leads.

use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::directory::open_or_create;
use crate::{Error, Result};

/// The file holds a number and its complement, in which these bits are flipped during a commit.
const UNDER_WAY: u64 = 0x5555_5555_5555_5555;

pub(crate) struct CommitFile(pub(super) PathBuf);

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Published {
    /// This commit is stored.
    pub commit: u64,
    /// The next one may be.
    pub is_next_under_way: bool,
}

impl CommitFile {
    /// Whether creating the database was finished. After that, missing files mean damage.
    pub fn exists(&self) -> bool {
        self.0.exists()
    }

    /// A file that is missing or damaged promises nothing.
    pub fn read(&self) -> Published {
        let bytes = std::fs::read(&self.0).unwrap_or_default();
        match bytemuck::try_pod_read_unaligned::<[u64; 2]>(&bytes) {
            Ok([commit, check]) if [0, UNDER_WAY].contains(&(commit ^ !check)) => Published {
                commit,
                is_next_under_way: commit != !check,
            },
            _ => Published::default(),
        }
    }

    pub fn announce_next(&self, commit: u64) -> Result<()> {
        self.write([commit, !commit ^ UNDER_WAY])
    }

    pub fn publish(&self, commit: u64) -> Result<()> {
        self.write([commit, !commit])
    }

    /// As [`publish`](Self::publish), whatever the file held.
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
