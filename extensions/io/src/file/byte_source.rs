//! The bytes of a file, decompressed, as often as they are needed.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use tempfile::{NamedTempFile, TempPath};

use super::json::ArrayToLines;
use crate::format::Compression;
use crate::{Error, Result};

/// Pushshift's dumps are compressed with a window of 2 GiB.
const ZSTD_WINDOW_LOG: u32 = 31;

pub(super) type Reader = Box<dyn Read + Send>;

pub(super) struct ByteSource {
    pub path: Arc<Path>,
    /// The size before decompression.
    pub bytes: u64,
    /// A temporary copy of a pipe, which can be read only once.
    copy: Option<TempPath>,
    compression: Option<Compression>,
    pub may_grow: bool,
    /// Whether the text is one JSON array, whose items are to be given a line each.
    pub is_array: bool,
}

impl ByteSource {
    pub fn new(path: &Path) -> Result<Self> {
        let open = || {
            let mut file = File::open(path)?;
            let metadata = file.metadata()?;
            let mut stream = match metadata.is_file() {
                true => Self::plain(path, metadata.len(), None),
                false if metadata.file_type().is_fifo() => Self::copied(path, &mut file)?,
                false => return Err(io::Error::other("this is neither a file nor a pipe")),
            };
            stream.compression = match stream.magic()? {
                [0x1f, 0x8b, ..] => Some(Compression::Gzip),
                // A frame, or one of the skippable frames with which pzstd starts.
                [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                    Some(Compression::Zstd)
                }
                _ => None,
            };
            Ok(stream)
        };
        open().map_err(Error::at(path))
    }

    fn plain(path: &Path, bytes: u64, copy: Option<TempPath>) -> Self {
        Self {
            path: path.into(),
            bytes,
            copy,
            compression: None,
            may_grow: false,
            is_array: false,
        }
    }

    fn copied(path: &Path, bytes: &mut dyn Read) -> io::Result<Self> {
        let mut copy = NamedTempFile::new()?;
        let bytes = io::copy(bytes, &mut copy)?;
        Ok(Self::plain(path, bytes, Some(copy.into_temp_path())))
    }

    /// The same bytes in a file that allows seeking.
    pub fn decompressed(self) -> Result<Self> {
        if self.compression.is_none() {
            return Ok(self);
        }
        let copy = || Self::copied(&self.path, &mut self.reader(self.file()?.into())?);
        copy().map_err(Error::at(&self.path))
    }

    /// Whether the content is Parquet. Other kinds that are not text are refused by name.
    pub fn is_parquet(&self) -> Result<bool> {
        let unpack = match self.magic().map_err(Error::at(&self.path))? {
            [b'P', b'A', b'R', b'1'] => return Ok(true),
            [b'P', b'K', 3, 4] => "a zip archive or a workbook; unpack it, or save it as CSV",
            [0xd0, 0xcf, 0x11, 0xe0] => "a workbook; save it as CSV",
            [0xfd, b'7', b'z', b'X'] => "compressed with xz; unpack it, or use gzip or zstd",
            [b'B', b'Z', b'h', b'1'..=b'9'] => {
                "compressed with bzip2; unpack it, or use gzip or zstd"
            }
            _ => return Ok(false),
        };
        Err(Error::in_file(&self.path, format!("the file is {unpack}")))
    }

    fn magic(&self) -> io::Result<[u8; 4]> {
        let mut magic = [0; 4];
        io::copy(
            &mut self.reader(self.file()?.into())?.take(4),
            &mut &mut magic[..],
        )?;
        Ok(magic)
    }

    pub fn file(&self) -> io::Result<File> {
        File::open(self.copy.as_deref().unwrap_or(&self.path))
    }

    fn reader(&self, file: Arc<File>) -> io::Result<Reader> {
        Ok(match self.compression {
            None => Box::new(file),
            Some(Compression::Gzip) => Box::new(flate2::read::MultiGzDecoder::new(file)),
            Some(Compression::Zstd) => {
                let mut decoder = zstd::Decoder::new(file)?;
                decoder.window_log_max(ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
        })
    }

    /// The content as UTF-8, and a handle that tells how far the file has been read.
    pub fn text(&self) -> io::Result<(Reader, ReadPosition)> {
        let file = Arc::new(self.file()?);
        let mut decoder = DecodeReaderBytesBuilder::new();
        let text = decoder
            .utf8_passthru(true)
            .strip_bom(true)
            .build(self.reader(file.clone())?);
        let text: Reader = match self.is_array {
            true => Box::new(ArrayToLines::new(text, self.may_grow)),
            false => Box::new(text),
        };
        Ok((text, ReadPosition(file)))
    }
}

pub(super) struct ReadPosition(Arc<File>);

impl ReadPosition {
    pub fn bytes_read(&mut self) -> u64 {
        self.0.stream_position().unwrap_or_default()
    }
}
