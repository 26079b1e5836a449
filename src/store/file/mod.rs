//! A SQLite database as files: where they are, who may write them, and whether they have room.

mod loss;

use std::{
    fs::{self, File, OpenOptions},
    io,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{self, Path, PathBuf},
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rustix::fs::{AtFlags, CWD, FlockOperation, accessat, fcntl_lock, fstatvfs};
use sqlx::{ConnectOptions, any::AnyConnectOptions};

use self::loss::{Loss, Originals};
use super::{Error, Result};

/// With less room than this, a disk counts as full.
pub(super) const ROOM_BYTES: usize = 1 << 20;

/// The byte of SQLite's header that says which kind of journal the file has, and its values.
const JOURNAL_KIND_OFFSET: u64 = 19;
const ROLLBACK_JOURNAL: u8 = 1;
const WAL_JOURNAL: u8 = 2;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Write,
    Read,
    /// Reads with no lock and no WAL, which is right only while nothing changes the file.
    Unchanging,
}

/// `path` must be absolute, so that it cannot be taken for `:memory:` or a `file:` URI.
pub(super) fn connect_options(path: &Path, access: Access) -> AnyConnectOptions {
    let encoded = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let query = match access {
        Access::Write => "mode=rw",
        Access::Read => "mode=ro",
        Access::Unchanging => "mode=ro&immutable=1",
    };
    let options = format!("sqlite:{encoded}?{query}").parse::<AnyConnectOptions>();
    let options = options.expect("an encoded path makes a valid URL");
    options.disable_statement_logging()
}

/// Tells whether a file has been written since an earlier look.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FileStamp {
    pub bytes: u64,
    modified: SystemTime,
}

pub(super) struct DatabaseFile {
    /// As the user named it, which may be through a symbolic link.
    named: PathBuf,
    /// The real file, beside which SQLite keeps the other two.
    pub path: PathBuf,
    pub wal: PathBuf,
    shm: PathBuf,
    pub read_only_cause: Option<String>,
    /// Closing any handle to a file frees all of a process's locks on it, SQLite's included. So
    /// this one outlives the connections, and a process opens a database only once at a time.
    handle: Arc<File>,
    /// Set once a connection has been chosen that follows other processes' writes.
    may_change: OnceLock<()>,
    originals: OnceLock<Originals>,
    loss: OnceLock<Loss>,
}

impl DatabaseFile {
    /// The system's error names the cause, where SQLite's would say only "unable to open".
    pub fn open(path: &Path, may_create: bool) -> io::Result<Self> {
        let named = path::absolute(path)?;
        let mut options = OpenOptions::new();
        if may_create && !named.try_exists()? {
            options.write(true).create(true).mode(0o644);
        }
        let handle = options.read(true).open(&named)?;
        if handle.metadata()?.is_dir() {
            return Err(io::Error::other("it is a folder"));
        }
        let path = named.canonicalize()?;
        let mut file = Self {
            named,
            wal: with_suffix(&path, "-wal"),
            shm: with_suffix(&path, "-shm"),
            path,
            read_only_cause: None,
            handle: Arc::new(handle),
            may_change: OnceLock::new(),
            originals: OnceLock::new(),
            loss: OnceLock::new(),
        };
        file.read_only_cause = file.find_read_only_cause();
        Ok(file)
    }

    fn find_read_only_cause(&self) -> Option<String> {
        let folder = self.path.with_file_name("");
        let mut needed = vec![("the file", &self.path)];
        if !self.wal.exists() || !self.shm.exists() {
            needed.push(("its folder", &folder));
        }
        needed.extend([("its -wal file", &self.wal), ("its -shm file", &self.shm)]);
        needed.into_iter().find_map(|(what, path)| {
            let access = accessat(CWD, path, rustix::fs::Access::WRITE_OK, AtFlags::EACCESS);
            match io::Error::from(access.err()?).kind() {
                io::ErrorKind::ReadOnlyFilesystem => Some("it is on a read-only mount".into()),
                io::ErrorKind::PermissionDenied => Some(format!("this user cannot write {what}")),
                _ => None,
            }
        })
    }

    /// `None` if the file is too short, or cannot be read.
    fn journal_kind(&self) -> Option<u8> {
        let mut kind = [0];
        let read = self.handle.read_exact_at(&mut kind, JOURNAL_KIND_OFFSET);
        read.ok().map(|()| kind[0])
    }

    fn uses_wal(&self) -> bool {
        self.journal_kind() == Some(WAL_JOURNAL)
    }

    /// Takes the shared lock that every reader of a file with a WAL holds.
    ///
    /// A writer that comes and goes then leaves its WAL behind, and does not copy it into the file
    /// as it closes. So a reader sees the WAL long before the file changes.
    pub async fn hold_wal_in_place(&self) {
        if !self.uses_wal() {
            return;
        }
        let handle = self.handle.clone();
        let lock = move || fcntl_lock(&handle, FlockOperation::LockShared);
        // Where files cannot be locked, SQLite cannot write them either.
        tokio::task::spawn_blocking(lock).await.ok();
    }

    /// Whether there are commits that SQLite could read only by making a `-shm` file.
    pub fn has_wal_without_index(&self) -> bool {
        self.wal_bytes() > 0 && !self.shm.exists()
    }

    pub fn wal_bytes(&self) -> u64 {
        fs::metadata(&self.wal).map_or(0, |wal| wal.len())
    }

    /// How to connect at this moment, so that a reader makes no file.
    pub fn access(&self) -> Access {
        if self.read_only_cause.is_none() {
            return Access::Write;
        }
        if self.may_change.get().is_some() || !self.uses_wal() {
            return Access::Read;
        }
        if self.wal.exists() && self.shm.exists() {
            return Access::Read;
        }
        Access::Unchanging
    }

    /// As [`Self::access`], but it never goes back to [`Access::Unchanging`], whose connections
    /// have cached an older state.
    pub fn is_unchanging(&self) -> bool {
        let is_unchanging = self.access() == Access::Unchanging;
        if !is_unchanging {
            self.may_change.set(()).ok();
        }
        is_unchanging
    }

    pub fn stamp(&self) -> Option<FileStamp> {
        let metadata = self.handle.metadata().ok()?;
        Some(FileStamp {
            bytes: metadata.len(),
            modified: metadata.modified().ok()?,
        })
    }

    pub fn check_room(&self) -> Result<()> {
        // Some file systems give no figures.
        let Some(disk) = fstatvfs(&self.handle).ok().filter(|disk| disk.f_blocks > 0) else {
            return Ok(());
        };
        let is_full = disk.f_bavail.saturating_mul(disk.f_frsize) < ROOM_BYTES as u64;
        if is_full && self.read_only_cause.is_none() {
            return Err(Error::Full);
        }
        Ok(())
    }

    /// Writes to a temporary file where the WAL would grow, so that a quota or a limit on a file's
    /// size shows too.
    pub fn check_wal_can_grow(&self) -> Result<()> {
        let scratch = tempfile::tempfile_in(self.path.with_file_name(""));
        let zeros = vec![0; ROOM_BYTES];
        let written = scratch.and_then(|file| file.write_all_at(&zeros, self.wal_bytes()));
        match written.map_err(|error| error.kind()) {
            Err(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => Err(Error::Full),
            Err(io::ErrorKind::FileTooLarge) => Err(Error::Unavailable(
                "it has reached the limit on a file's size".into(),
            )),
            // Any other failure says nothing about room.
            _ => Ok(()),
        }
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
