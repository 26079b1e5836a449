//! Replaces a file in one step, so that a reader sees the old one or the whole new one.

use std::{
    fs::{File, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{self, Path, PathBuf},
};

use anyhow::Context;
use tempfile::NamedTempFile;

/// What any new file gets, before the umask is applied.
const NEW_FILE_MODE: u32 = 0o666;

/// If it is dropped without [`Self::commit`], the old file stays as it was.
pub enum AtomicFile {
    Regular {
        /// It is in the same folder as `path`, because a rename cannot cross file systems.
        temporary: NamedTempFile,
        path: PathBuf,
    },
    /// A device or a pipe, such as `/dev/stdout`, which must be written and not replaced.
    Special(File),
}

impl AtomicFile {
    pub fn create(path: &Path) -> anyhow::Result<Self> {
        Self::open(path).with_context(|| cannot_write(path))
    }

    /// Puts the new file in place. Once this returns, a crash cannot undo it.
    pub fn commit(self) -> anyhow::Result<()> {
        match self {
            Self::Regular { temporary, path } => {
                replace(temporary, &path).with_context(|| cannot_write(&path))
            }
            Self::Special(_) => Ok(()),
        }
    }

    fn open(path: &Path) -> io::Result<Self> {
        let permissions = match path.metadata() {
            Ok(old) if old.is_file() => old.permissions(),
            Ok(_) => return File::options().write(true).open(path).map(Self::Special),
            Err(_) => Permissions::from_mode(NEW_FILE_MODE),
        };
        // If the path is a link, the link stays and the file that it points to is replaced.
        let path = path.canonicalize().or_else(|_| path::absolute(path))?;
        let temporary = tempfile::Builder::new()
            .prefix(".tunedb-")
            .permissions(permissions)
            .tempfile_in(folder_of(&path))?;
        Ok(Self::Regular { temporary, path })
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Regular { temporary, .. } => temporary.write(bytes),
            Self::Special(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn replace(temporary: NamedTempFile, path: &Path) -> io::Result<()> {
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    // The new name is safe on disk only once its folder is.
    File::open(folder_of(path))?.sync_all()
}

pub fn folder_of(path: &Path) -> PathBuf {
    path.with_file_name("")
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
