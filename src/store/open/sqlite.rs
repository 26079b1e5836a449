//! Opens a SQLite file, also one that this user may only read.
//!
//! Such a reader makes no `-wal` or `-shm` file. It would own them, and the file's owner could then
//! not write.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::Once,
};

use libsqlite3_sys::{SQLITE_CONFIG_MEMSTATUS, sqlite3_config};
use tempfile::TempDir;

use super::{OpenError, OpenMode, Opened};
use crate::store::{
    Error, Location, Schema, Store,
    file::{Access, DatabaseFile, connect_options},
    upgrade::update_schema,
};

type Opening = Result<Store, OpenError>;

/// SQLite counts its memory under one lock for the whole process, and the driver allocates for
/// every value of every row. Readers would spend much of their time waiting for each other.
pub(super) fn stop_counting_memory() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: the option takes one integer. Every connection is opened after this call, so no
        // other thread is in SQLite.
        #[expect(unsafe_code, reason = "the driver has no call for this")]
        unsafe {
            sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
        }
    });
}

pub(super) async fn open(location: &Location, path: &Path, mode: OpenMode) -> Opening {
    let file = match DatabaseFile::open(path, mode == OpenMode::Create) {
        Ok(file) => file,
        Err(error) if error.kind() == io::ErrorKind::NotFound && mode != OpenMode::Create => {
            return Err(OpenError::Missing(location.clone()));
        }
        Err(error) => return Err(OpenError::failed(location, Error::Setup(error.to_string()))),
    };
    let room = file.check_room();
    let opening = match file.read_only_cause.clone() {
        None => open_to_write(location, file, mode).await,
        Some(cause) => open_to_read(location, file, mode, cause).await,
    };
    match (opening, room) {
        // SQLite calls it an I/O error when it has no room for the `-shm` file.
        (Err(OpenError::Failed { cause, .. }), Err(full)) if cause.is_transient() => {
            Err(OpenError::failed(location, full))
        }
        (opening, _) => opening,
    }
}

async fn open_to_write(location: &Location, file: DatabaseFile, mode: OpenMode) -> Opening {
    let options = connect_options(&file.path, Access::Write);
    let schema = update_schema(location, &options, mode).await?;
    let opened = Opened {
        file: Some(file),
        ..Opened::with(options)
    };
    Ok(Store::new(location, opened, schema))
}

async fn open_to_read(
    location: &Location,
    file: DatabaseFile,
    mode: OpenMode,
    cause: String,
) -> Opening {
    let cannot_copy = |error| cannot_copy(location, error);
    file.hold_wal_in_place().await;
    if file.has_wal_without_index() {
        let copy = PrivateCopy::new().map_err(cannot_copy)?;
        copy.fill_from(&file).map_err(cannot_copy)?;
        let need = "has a -wal file but no -shm file";
        return copy.open(location, mode, &cause, need).await;
    }

    let options = connect_options(&file.path, file.access());
    let schema = match update_schema(location, &options, OpenMode::AsItIs).await {
        Err(OpenError::Missing(_)) if mode == OpenMode::Create => {
            Err(OpenError::failed(location, Error::ReadOnly(cause.clone())))
        }
        other => other,
    }?;
    // Closing that connection has freed the lock.
    file.hold_wal_in_place().await;
    let opened = Opened {
        read_only_cause: Some(cause.clone()),
        ..Opened::with(connect_options(&file.path, Access::Read))
    };
    let file = Some(file);
    let store = Store::new(location, Opened { file, ..opened }, schema);
    if schema != Schema::Outdated || mode == OpenMode::AsItIs {
        return Ok(store);
    }

    let copy = PrivateCopy::new().map_err(cannot_copy)?;
    let copied = store.copy_to(&copy.path()).await;
    store.close().await;
    copied.map_err(|cause| OpenError::failed(location, cause))?;
    copy.open(location, mode, &cause, "needs an upgrade").await
}

fn cannot_copy(location: &Location, error: io::Error) -> OpenError {
    let why = format!("it is read-only, and no temporary copy can be made: {error}");
    OpenError::failed(location, Error::Setup(why))
}

/// Stands in for a read-only file that has to be changed before it can be read.
struct PrivateCopy(TempDir);

impl PrivateCopy {
    fn new() -> io::Result<Self> {
        TempDir::with_prefix("tunedb-").map(Self)
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("copy")
    }

    /// Copies the bytes alone, since the originals' permissions may forbid writing.
    fn fill_from(&self, file: &DatabaseFile) -> io::Result<()> {
        for (from, to) in [(&file.path, "copy"), (&file.wal, "copy-wal")] {
            let mut copy = File::create(self.0.path().join(to))?;
            io::copy(&mut File::open(from)?, &mut copy)?;
        }
        Ok(())
    }

    /// The copy loses its name once it is open, so it goes away however the process ends.
    async fn open(self, location: &Location, mode: OpenMode, cause: &str, need: &str) -> Opening {
        let writable = connect_options(&self.path(), Access::Write);
        let schema = match update_schema(location, &writable, mode).await? {
            Schema::Outdated => Schema::Outdated,
            Schema::Current | Schema::Upgraded { .. } => Schema::Current,
        };
        let opened = Opened {
            read_only_cause: Some(cause.into()),
            caution: Some(format!(
                "{location} is read-only and {need}, so a temporary copy is read instead, which \
                 shows no later write"
            )),
            ..Opened::with(connect_options(&self.path(), Access::Unchanging))
        };
        let store = Store::new(location, opened, schema);
        let connected = store.connect_all().await;
        connected.map_err(|cause| OpenError::failed(location, cause))?;
        Ok(store)
    }
}
