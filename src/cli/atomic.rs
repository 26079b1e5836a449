//! Replaces a file in one step, so a reader sees the old one or the whole new one.

use std::{
    fs::{File, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::Context;
use tempfile::NamedTempFile;

/// Dropped without [`Self::commit`], it leaves the old file as it was.
pub enum AtomicFile {
    Replacing {
        draft: NamedTempFile,
        path: PathBuf,
    },
    /// A device or a pipe, such as `/dev/stdout`, which must be written and not replaced.
    Special(File),
}

impl AtomicFile {
    pub fn create(path: &Path) -> anyhow::Result<Self> {
        Self::open(path).with_context(|| format!("cannot write {}", path.display()))
    }

    fn open(path: &Path) -> io::Result<Self> {
        let old = path.metadata().ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return File::options().write(true).open(path).map(Self::Special);
        }
        // Through a link, the file that it points to is replaced.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let permissions = old.map_or(Permissions::from_mode(0o666), |old| old.permissions());
        let draft = tempfile::Builder::new()
            .prefix(".tunedb-")
            .permissions(permissions)
            .tempfile_in(path.with_file_name(""))?;
        Ok(Self::Replacing { draft, path })
    }

    pub fn commit(self) -> anyhow::Result<()> {
        let Self::Replacing { draft, path } = self else {
            return Ok(());
        };
        let replace = || {
            draft.as_file().sync_all()?;
            draft.persist(&path)?;
            File::open(path.with_file_name(""))?.sync_all()
        };
        replace().with_context(|| format!("cannot write {}", path.display()))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Replacing { draft, .. } => draft.write(bytes),
            Self::Special(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
