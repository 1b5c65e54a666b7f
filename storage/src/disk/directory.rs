//! The database directory: its format version, the writer's lock and its identity.

use std::fs::{self, File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::commit_file::CommitFile;
use crate::{Access, Error, Result};

/// The stored format that this release writes, and the newest that it reads.
const FORMAT_VERSION: u32 = 2;
const FORMAT_PREFIX: &str = "tidegraph format ";
const FORMAT_FILE: &str = "FORMAT";
/// The format file of a backup in progress. It is shorter than the line that overwrites it.
const UNFINISHED: &str = "unfinished backup\n";

#[derive(Clone)]
pub(crate) struct Directory {
    path: PathBuf,
    format: Arc<FormatFile>,
    access: Access,
    identity: u64,
    /// Whether the format file names an older format than the one that commits write.
    has_old_format: Arc<AtomicBool>,
}

/// The writer keeps it locked. While it is open, no other file can reuse its inode number.
struct FormatFile(File);

impl Directory {
    pub fn open(path: &Path, access: Access) -> Result<Self> {
        let path = std::path::absolute(path).map_err(Error::at(path))?;
        let directory = match access {
            Access::ReadWrite => Self::lock_or_create(path)?,
            Access::ReadOnly => {
                fs::metadata(&path).map_err(Error::at(&path))?;
                let format = path.join(FORMAT_FILE);
                if !format.is_file() {
                    return Err(not_a_database(&path));
                }
                let file = File::open(&format).map_err(Error::at(&format))?;
                Self::new(path, file, access)?
            }
        };
        directory.check_format()?;
        Ok(directory)
    }

    /// An empty directory to copy a database into. Until it is [sealed](Self::seal), nothing
    /// opens it, and another backup may take it over.
    pub fn for_backup(path: &Path) -> Result<Self> {
        let taken = || {
            Error::Invalid(format!(
                "{} exists already; back up to a new or empty directory",
                path.display()
            ))
        };
        if path.is_file() {
            return Err(taken());
        }
        let is_reusable = || Ok::<_, Error>(is_new(path)? || format_line(path) == UNFINISHED);
        fs::create_dir_all(path).map_err(Error::at(path))?;
        if !is_reusable()? {
            return Err(taken());
        }
        let directory = Self::lock(path.to_owned())?;
        if !is_reusable()? {
            return Err(taken());
        }
        directory.write_format(UNFINISHED)?;
        directory.clear()?;
        Ok(directory)
    }

    /// Makes the directory a database, durably.
    pub fn seal(&self) -> Result<()> {
        self.write_format(&format!("{FORMAT_PREFIX}{FORMAT_VERSION}\n"))
    }

    /// Keeps older releases out, before a commit writes what they cannot read. Until then, a
    /// database that this release has only opened or read stays usable by them.
    pub fn upgrade_format(&self) -> Result<()> {
        if self.has_old_format.load(Ordering::Relaxed) {
            let (file, line) = (&self.format.0, format!("{FORMAT_PREFIX}{FORMAT_VERSION}\n"));
            let written = file
                .write_all_at(line.as_bytes(), 0)
                .and_then(|()| file.sync_all());
            written.map_err(Error::at(&self.path.join(FORMAT_FILE)))?;
            self.has_old_format.store(false, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Removes all that a failed backup wrote.
    pub fn abandon(&self) -> Result<()> {
        self.clear()?;
        fs::remove_file(self.path.join(FORMAT_FILE)).map_err(Error::at(&self.path))
    }

    /// `path` without links and `..`, even where its folders do not exist yet. Fails if one of
    /// those folders is a database.
    pub fn check_outside(path: &Path) -> Result<PathBuf> {
        let absolute = std::path::absolute(path).map_err(Error::at(path))?;
        let resolved = absolute
            .components()
            .fold(PathBuf::new(), |mut path, part| {
                match part {
                    Component::ParentDir => drop(path.pop()),
                    _ => path.push(part),
                }
                path.canonicalize().unwrap_or(path)
            });
        let is_database = |folder: &&Path| {
            let format = std::fs::read(folder.join(FORMAT_FILE));
            format.is_ok_and(|text| text.starts_with(FORMAT_PREFIX.as_bytes()))
        };
        match resolved.ancestors().skip(1).find(is_database) {
            None => Ok(resolved),
            Some(database) => Err(Error::Invalid(format!(
                "{} lies inside the database {}; write to a path outside it",
                path.display(),
                database.display()
            ))),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn rocks(&self) -> PathBuf {
        self.path.join("rocks")
    }

    pub fn index(&self) -> PathBuf {
        self.path.join("index")
    }

    pub fn commit_file(&self) -> CommitFile {
        CommitFile(self.path.join("COMMIT"))
    }

    pub fn is_writer(&self) -> bool {
        self.access == Access::ReadWrite
    }

    /// Distinguishes this directory from its copies, and from any other that is put at its path.
    pub fn identity(&self) -> u64 {
        self.identity
    }

    /// Whether the path no longer leads to the database that was opened.
    pub fn is_gone(&self) -> bool {
        let number = |file: fs::Metadata| (file.dev(), file.ino());
        let found = fs::metadata(self.path.join(FORMAT_FILE)).map(number);
        found.ok() != self.format.0.metadata().map(number).ok()
    }

    /// Fails for a writer whose database is gone: its writes would be lost, or harm another one.
    pub fn check_in_place(&self) -> Result<()> {
        match self.is_writer() && self.is_gone() {
            true => Err(Error::Engine(format!(
                "{} was moved, replaced or deleted while it was open; open it again",
                self.path.display()
            ))),
            false => Ok(()),
        }
    }

    fn new(path: PathBuf, format: File, access: Access) -> Result<Self> {
        let file = format.metadata().map_err(Error::at(&path))?;
        let mut identity = DefaultHasher::new();
        (file.dev(), file.ino(), file.created().ok()).hash(&mut identity);
        Ok(Self {
            path,
            format: Arc::new(FormatFile(format)),
            access,
            identity: identity.finish(),
            has_old_format: Arc::default(),
        })
    }

    fn lock(path: PathBuf) -> Result<Self> {
        let format = path.join(FORMAT_FILE);
        let file = open_or_create(&format)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::InUse(path.clone()),
            TryLockError::Error(error) => Error::at(&format)(error),
        })?;
        Self::new(path, file, Access::ReadWrite)
    }

    fn lock_or_create(path: PathBuf) -> Result<Self> {
        if path.is_file() {
            return Err(not_a_database(&path));
        }
        fs::create_dir_all(&path).map_err(Error::at(&path))?;
        if !is_new(&path)? && !path.join(FORMAT_FILE).is_file() {
            return Err(not_a_database(&path));
        }
        let directory = Self::lock(path)?;
        if is_new(&directory.path)? {
            directory.seal()?;
        }
        Ok(directory)
    }

    fn write_format(&self, line: &str) -> Result<()> {
        let path = self.path.join(FORMAT_FILE);
        let written = self.format.0.write_all_at(line.as_bytes(), 0);
        written.map_err(Error::at(&path))?;
        path.ancestors().take(3).try_for_each(sync)
    }

    /// Removes all but the format file.
    fn clear(&self) -> Result<()> {
        for folder in [self.rocks(), self.index()] {
            if folder.exists() {
                fs::remove_dir_all(&folder).map_err(Error::at(&folder))?;
            }
        }
        super::remove(&self.commit_file().0)
    }

    fn check_format(&self) -> Result<()> {
        let (text, path) = (format_line(&self.path), self.path.display());
        let version = text.trim_end().strip_prefix(FORMAT_PREFIX);
        match version.and_then(|version| version.parse().ok()) {
            Some(version @ 1..=FORMAT_VERSION) => {
                (self.has_old_format).store(version < FORMAT_VERSION, Ordering::Relaxed);
                Ok(())
            }
            Some(other) => Err(Error::Invalid(format!(
                "{path} has format {other}, and this release reads formats up to {FORMAT_VERSION}; upgrade Tidegraph"
            ))),
            None if text == UNFINISHED => Err(Error::Invalid(format!(
                "{path} is a backup that was not finished; run BACKUP again"
            ))),
            None => Err(not_a_database(&self.path)),
        }
    }
}

impl Drop for FormatFile {
    /// Closing the file is not enough: a child process between fork and exec shares its lock.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Whether the directory holds nothing, or only a format file that was never written.
fn is_new(path: &Path) -> Result<bool> {
    let is_blank = |file: fs::DirEntry| {
        file.file_name() == FORMAT_FILE && file.metadata().is_ok_and(|file| file.len() == 0)
    };
    let mut files = fs::read_dir(path).map_err(Error::at(path))?;
    Ok(files.all(|file| file.is_ok_and(is_blank)))
}

fn format_line(path: &Path) -> String {
    fs::read_to_string(path.join(FORMAT_FILE)).unwrap_or_default()
}

fn not_a_database(path: &Path) -> Error {
    Error::Invalid(format!(
        "{} is not a Tidegraph database; give a database, or a new or empty directory",
        path.display()
    ))
}

/// Makes a file, or the names in a directory, durable.
pub(super) fn sync(path: &Path) -> Result<()> {
    let synced = File::open(path).and_then(|file| file.sync_all());
    synced.map_err(Error::at(path))
}

pub(super) fn open_or_create(path: &Path) -> Result<File> {
    let mut options = File::options();
    let options = options.write(true).create(true).truncate(false);
    options.open(path).map_err(Error::at(path))
}
