//! Notices that an open database's files were replaced or deleted, and limits the harm.
//!
//! SQLite goes on writing to files that have lost their names, so those commits are gone after a
//! restart. And whoever opens a new file under the old name would apply the old WAL to it.

use std::{
    fs, io, mem,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{DatabaseFile, FileStamp, ROLLBACK_JOURNAL, with_suffix};
use crate::store::{Error, Result, Store, writer::try_empty_wal};

/// Tells one file from another, whatever their names.
#[derive(Clone, Copy, PartialEq)]
struct FileId {
    device: u64,
    inode: u64,
}

/// `None` if there is no such file.
fn id_of(path: &Path) -> io::Result<Option<FileId>> {
    match fs::metadata(path) {
        Ok(file) => Ok(Some(FileId {
            device: file.dev(),
            inode: file.ino(),
        })),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

fn is_at(id: Option<FileId>, path: &Path) -> bool {
    id.is_some() && id_of(path).is_ok_and(|found| found == id)
}

/// The files as they were on opening.
pub(super) struct Originals {
    file: Option<FileId>,
    /// These two are `None` unless this process writes through them.
    wal: Option<FileId>,
    shm: Option<FileId>,
    used_wal: bool,
    stamp: Option<FileStamp>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Loss {
    /// The name leads to another file, or to none.
    File,
    /// It is the same file, with other contents.
    Contents,
    /// The `-wal` or the `-shm` file has gone.
    Wal,
}

impl From<Loss> for Error {
    fn from(loss: Loss) -> Self {
        Self::Replaced(match loss {
            Loss::File => "file has been replaced, moved or deleted",
            Loss::Contents => "file has been overwritten",
            Loss::Wal => "-wal or -shm file has been replaced or deleted",
        })
    }
}

impl DatabaseFile {
    /// A connection must be open, since that keeps the WAL in being.
    pub fn remember_originals(&self) {
        let id = |path| id_of(path).ok().flatten();
        let writes = self.read_only_cause.is_none();
        self.originals.get_or_init(|| Originals {
            file: id(&self.path),
            wal: id(&self.wal).filter(|_| writes),
            shm: id(&self.shm).filter(|_| writes),
            used_wal: self.uses_wal(),
            stamp: self.stamp(),
        });
    }

    /// Fails from the first loss on, even if the files come back.
    pub fn check_in_place(&self) -> Result<()> {
        let Some(originals) = self.originals.get() else {
            return Ok(());
        };
        if let Some(loss) = self.loss.get() {
            return Err((*loss).into());
        }
        let found = self.find_loss(originals);
        let Some(loss) = found.map_err(|error| Error::Unavailable(error.to_string()))? else {
            return Ok(());
        };
        let first_loss = self.loss.get_or_init(|| {
            if let Err(error) = self.clear_away_wal(originals, loss) {
                tracing::error!("cannot move {} out of the way: {error}", self.wal.display());
            }
            loss
        });
        Err((*first_loss).into())
    }

    fn find_loss(&self, originals: &Originals) -> io::Result<Option<Loss>> {
        if id_of(&self.named)? != originals.file {
            return Ok(Some(Loss::File));
        }
        // No open file can give up its WAL. But a backup has none, and a copy starts out empty.
        let is_empty = self.handle.metadata()?.len() == 0;
        if originals.used_wal && (is_empty || self.journal_kind() == Some(ROLLBACK_JOURNAL)) {
            return Ok(Some(Loss::Contents));
        }
        // The stamp comes first, because a writer makes its WAL before it changes the file.
        let is_read_only = self.read_only_cause.is_some();
        if is_read_only && self.stamp() != originals.stamp && self.is_unchanging() {
            return Ok(Some(Loss::Contents));
        }
        for (original, path) in [(originals.wal, &self.wal), (originals.shm, &self.shm)] {
            if original.is_some() && id_of(path)? != original {
                return Ok(Some(Loss::Wal));
            }
        }
        Ok(None)
    }

    /// Takes our `-wal` and `-shm` files from where they would be used with others.
    fn clear_away_wal(&self, originals: &Originals, loss: Loss) -> io::Result<()> {
        let is_file_ours = loss != Loss::Contents && is_at(originals.file, &self.path);
        let is_wal_ours = is_at(originals.wal, &self.wal);
        if is_file_ours && is_wal_ours {
            return Ok(());
        }
        if is_wal_ours {
            fs::rename(&self.wal, self.cleared_wal())?;
        }
        if is_at(originals.shm, &self.shm) {
            fs::remove_file(&self.shm)?;
        }
        Ok(())
    }

    fn cleared_wal(&self) -> PathBuf {
        with_suffix(&self.wal, ".old")
    }

    /// Fails if what the open connections would read does not fit together.
    pub fn check_readable(&self) -> Result<()> {
        let (Some(loss), Some(originals)) = (self.loss.get(), self.originals.get()) else {
            return Ok(());
        };
        let is_whole = match loss {
            Loss::File => true,
            Loss::Contents => false,
            // Another process may have started to write through files of its own.
            Loss::Wal if is_at(originals.wal, &self.wal) => !self.shm.exists(),
            Loss::Wal => self.wal_bytes() == 0,
        };
        if is_whole {
            Ok(())
        } else {
            Err((*loss).into())
        }
    }
}

impl Store {
    /// Fails if a SQLite database's files are not those that were opened.
    pub fn check_in_place(&self) -> Result<()> {
        self.file().map_or(Ok(()), DatabaseFile::check_in_place)
    }

    /// After a loss, copies the commits in the WAL to the file that they were acknowledged for.
    ///
    /// It goes through open handles, so it works wherever that file is, and touches no other.
    pub async fn rescue_commits(&self) -> Result<()> {
        let Some(file) = self.file() else {
            return Ok(());
        };
        if file.read_only_cause.is_some() || file.check_readable().is_err() {
            return Ok(());
        }
        if !try_empty_wal(&mut *self.probe.acquire().await?).await? {
            return Err(Error::Busy);
        }
        // There is none if the WAL was deleted.
        fs::remove_file(file.cleared_wal()).ok();
        Ok(())
    }

    /// Takes the place of closing, at which SQLite would write to the file and delete its WAL by
    /// name. Either may be another database's.
    pub(in crate::store) async fn abandon(&self) {
        if let Err(error) = self.rescue_commits().await {
            tracing::error!("cannot save the latest commits: {error}");
        }
        mem::forget(self.clone());
    }
}
