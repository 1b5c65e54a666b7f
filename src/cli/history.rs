//! The file that keeps the REPL's entries between sessions.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use rustyline::history::{FileHistory, History};

use super::console::Console;

/// History is a convenience, so a file that cannot be used is reported once and then left alone.
pub struct HistoryFile<'a> {
    path: Option<PathBuf>,
    console: &'a Console,
}

impl<'a> HistoryFile<'a> {
    /// Reads the file into `history`, if one `is_kept`.
    pub fn open(is_kept: bool, history: &mut FileHistory, console: &'a Console) -> Self {
        let folder = state_folder().filter(|_| is_kept);
        let folder = folder.map(|folder| folder.join("tidegraph"));
        let path = folder.as_ref().map(|folder| folder.join("history"));
        let mut file = Self { path, console };
        // Statements hold users' data. The editor makes the file itself private.
        let create = |folder| DirBuilder::new().recursive(true).mode(0o700).create(folder);
        file.attempt(|path| {
            folder.map_or(Ok(()), create)?;
            match path.exists() {
                true => history.load(path),
                false => Ok(()),
            }
        });
        file
    }

    /// Adds the entries that are new in `history`, beside those of other shells.
    pub fn save(&mut self, history: &mut FileHistory) {
        self.attempt(|path| history.append(path));
    }

    fn attempt(&mut self, work: impl FnOnce(&PathBuf) -> rustyline::Result<()>) {
        if let Some(path) = &self.path
            && let Err(error) = work(path)
        {
            let text = format!("history is not kept: {}: {error}", path.display());
            self.console.remark(&text);
            self.path = None;
        }
    }
}

fn state_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    let usual = || Some(std::env::home_dir()?.join(".local/state"));
    chosen.filter(|folder| folder.is_absolute()).or_else(usual)
}
