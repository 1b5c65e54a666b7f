//! Index files. This is the only module that maps files into memory.
//!
//! A file holds the aligned sections, then a footer, its length and its checksum. It is never
//! synced: a file that a power loss has damaged fails verification and is rebuilt.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use arrow::buffer::Buffer;
use memmap2::Mmap;
use serde::{Deserialize, Serialize};

use super::column::checksums;
use super::{IndexSections, IndexStats};
use crate::Result;
use crate::disk::{decode, encode, replace};

/// Changes whenever the builder's output does. A file of another layout is rebuilt.
const LAYOUT: u32 = 2;
const ALIGNMENT: usize = 64;

#[derive(Serialize, Deserialize)]
struct Footer {
    stamp: u64,
    stats: IndexStats,
    /// The length of each section and the checksums of its pages.
    sections: Vec<(usize, Vec<u32>)>,
}

/// The layout, the footer's length and the footer's checksum.
type Trailer = [u32; 3];

pub(crate) struct IndexFile {
    pub(super) stats: IndexStats,
    pub(super) sections: Vec<(Buffer, Vec<u32>)>,
}

impl IndexFile {
    pub fn write(path: &Path, stamp: u64, parts: &IndexSections) -> Result<()> {
        replace(path, |file| {
            let mut sections = Vec::new();
            for bytes in parts.sections() {
                let bytes = &bytes.map_err(std::io::Error::other)?;
                let padding = bytes.len().next_multiple_of(ALIGNMENT) - bytes.len();
                sections.push((bytes.len(), checksums(bytes)));
                file.write_all(bytes)?;
                file.write_all(&[0; ALIGNMENT][..padding])?;
            }
            let stats = parts.stats;
            let footer = encode(&Footer {
                stamp,
                stats,
                sections,
            });
            let trailer: Trailer = [LAYOUT, footer.len() as u32, crc32fast::hash(&footer)];
            file.write_all(&footer)?;
            file.write_all(bytemuck::bytes_of(&trailer))
        })
    }

    /// Maps the file, unless it is missing, truncated, of another layout or of another segment.
    pub fn open(path: &Path, stamp: u64) -> Option<Self> {
        let bytes = map(path).ok()?;
        let (rest, trailer) = bytes.split_last_chunk::<{ size_of::<Trailer>() }>()?;
        let [layout, length, checksum]: Trailer = bytemuck::cast(*trailer);
        let (body, footer) = rest.split_at(rest.len().checked_sub(length as usize)?);
        if layout != LAYOUT || crc32fast::hash(footer) != checksum {
            return None;
        }
        let footer: Footer = decode(footer).ok()?;
        let padded = |length: usize| length.next_multiple_of(ALIGNMENT);
        let expected: usize = footer.sections.iter().map(|part| padded(part.0)).sum();
        if footer.stamp != stamp || expected != body.len() {
            return None;
        }
        let mut offset = 0;
        let sections = footer.sections.into_iter().map(|(length, checksums)| {
            let section = bytes.slice_with_length(offset, length);
            offset += padded(length);
            (section, checksums)
        });
        Some(Self {
            stats: footer.stats,
            sections: sections.collect(),
        })
    }

    /// Whether the file holds exactly `parts`.
    pub fn is(&self, parts: &IndexSections) -> bool {
        let sections = self.sections.iter().map(|(bytes, _)| Some(bytes.clone()));
        self.stats == parts.stats && sections.eq(parts.sections().map(Result::ok))
    }
}

/// Maps an index file, or an SST file of RocksDB.
#[allow(unsafe_code)]
pub(crate) fn map(path: &Path) -> std::io::Result<Buffer> {
    // SAFETY: such a file is complete before it gets its name, and is afterwards only unlinked or
    // replaced by a rename, which leaves the mapped bytes as they are.
    let map = unsafe { Mmap::map(&File::open(path)?) }?;
    Ok(bytes::Bytes::from_owner(map).into())
}
