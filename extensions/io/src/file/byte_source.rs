//! The bytes of a file, decompressed and decoded, as often as they are needed.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use tempfile::{NamedTempFile, TempPath};

use super::json::{ArrayToLines, RowsAt};
use crate::format::{Compression, Encoding};
use crate::{Error, Result};

/// What is wrong with a row whose bytes are invalid.
pub const NOT_TEXT: &str = "is not text in UTF-8 or the encoding given; name the file's encoding, \
                            as in encoding = 'windows-1252'";
/// Pushshift's dumps are compressed with a window of 2 GiB.
const ZSTD_WINDOW_LOG: u32 = 31;
/// Where a tar file has its magic number.
const TAR_MAGIC: std::ops::Range<usize> = 257..262;

pub(super) type Reader = Box<dyn Read + Send>;

/// What the first bytes say that a file is, after decompression.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Text,
    Parquet,
    /// An archive, or a workbook in one of the XML formats.
    Zip,
    Tar,
    /// A workbook of Excel 97.
    Xls,
    Unsupported(&'static str),
}

pub(super) struct ByteSource {
    /// The path for messages. A member of an archive is named as if the archive were a folder.
    pub path: Arc<Path>,
    /// The size before decompression.
    pub bytes: u64,
    pub content: Content,
    /// A temporary copy of what cannot be opened again, such as a pipe.
    copy: Option<TempPath>,
    compression: Option<Compression>,
    pub encoding: Option<Encoding>,
    pub may_grow: bool,
    /// Where the rows are, if the text is one JSON value.
    pub rows_at: Option<RowsAt>,
}

impl ByteSource {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let mut file = File::open(path)?;
            let metadata = file.metadata()?;
            match metadata.is_file() {
                true => Self::new(path, metadata.len(), None),
                false if metadata.file_type().is_fifo() => Self::copied(path, &mut file),
                false => Err(io::Error::other("this is neither a file nor a pipe")),
            }
        };
        open().map_err(Error::at(path))
    }

    /// A temporary copy of `bytes`.
    pub fn copied(path: &Path, bytes: &mut dyn Read) -> io::Result<Self> {
        let mut copy = NamedTempFile::new()?;
        let bytes = io::copy(bytes, &mut copy)?;
        Self::new(path, bytes, Some(copy.into_temp_path()))
    }

    fn new(path: &Path, bytes: u64, copy: Option<TempPath>) -> io::Result<Self> {
        let mut source = Self {
            path: path.into(),
            bytes,
            content: Content::Text,
            copy,
            compression: None,
            encoding: None,
            may_grow: false,
            rows_at: None,
        };
        let mut start = source.start()?;
        source.compression = match start[..] {
            [0x1f, 0x8b, ..] => Some(Compression::Gzip),
            // A frame, or one of the skippable frames with which pzstd starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Some(Compression::Zstd)
            }
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Some(Compression::Xz),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1' | 0x17, b'A' | 0x72, ..] => {
                Some(Compression::Bzip2)
            }
            _ => None,
        };
        if source.compression.is_some() {
            start = source.start()?;
        }
        source.content = match start[..] {
            [b'P', b'A', b'R', b'1', ..] => Content::Parquet,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Content::Zip,
            [0xd0, 0xcf, 0x11, 0xe0, ..] => Content::Xls,
            [b'7', b'z', 0xbc, 0xaf, ..] => Content::Unsupported("a 7z archive"),
            [b'R', b'a', b'r', b'!', 0x1a, ..] => Content::Unsupported("a RAR archive"),
            [0x04, 0x22, 0x4d, 0x18, ..] => Content::Unsupported("compressed with LZ4"),
            [0x1f, 0x8b, ..] => Content::Unsupported("compressed twice"),
            _ if start.get(TAR_MAGIC) == Some(b"ustar") && start.contains(&0) => Content::Tar,
            _ => Content::Text,
        };
        Ok(source)
    }

    /// The same bytes in a file that allows seeking.
    pub fn decompressed(self) -> Result<Self> {
        if self.compression.is_none() {
            return Ok(self);
        }
        let copy = || Self::copied(&self.path, &mut self.reader()?);
        copy().map_err(Error::at(&self.path))
    }

    fn start(&self) -> io::Result<Vec<u8>> {
        let mut start = Vec::with_capacity(TAR_MAGIC.end);
        self.reader()?
            .take(TAR_MAGIC.end as u64)
            .read_to_end(&mut start)?;
        Ok(start)
    }

    pub fn file(&self) -> io::Result<File> {
        File::open(self.copy.as_deref().unwrap_or(&self.path))
    }

    /// The decompressed bytes.
    pub fn reader(&self) -> io::Result<Reader> {
        self.decompress(self.file()?.into())
    }

    fn decompress(&self, file: Arc<File>) -> io::Result<Reader> {
        Ok(match self.compression {
            None => Box::new(file),
            Some(Compression::Gzip) => Box::new(flate2::read::MultiGzDecoder::new(file)),
            Some(Compression::Xz) => Box::new(liblzma::read::XzDecoder::new_multi_decoder(file)),
            Some(Compression::Bzip2) => Box::new(bzip2::read::MultiBzDecoder::new(file)),
            Some(Compression::Zstd) => {
                let mut decoder = zstd::Decoder::new(file)?;
                decoder.window_log_max(ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
        })
    }

    /// Whether the option `encoding` names another one than UTF-8.
    pub fn is_transcoded(&self) -> bool {
        self.encoding.is_some_and(|it| it.0 != encoding_rs::UTF_8)
    }

    /// The content as UTF-8, and a handle that tells how far the file has been read.
    pub fn text(&self) -> io::Result<(Reader, ReadPosition)> {
        let file = Arc::new(self.file()?);
        let encoding = self.encoding.filter(|_| self.is_transcoded());
        let text = DecodeReaderBytesBuilder::new()
            .encoding(encoding.map(|it| it.0))
            .bom_override(true)
            .utf8_passthru(encoding.is_none())
            .strip_bom(true)
            .build(self.decompress(file.clone())?);
        let text: Reader = match self.rows_at {
            Some(rows_at) => Box::new(ArrayToLines::new(text, rows_at, self.may_grow)),
            None => Box::new(text),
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
