//! Makes a copy of a SQLite database, which a caller reads while writers carry on.
//!
//! The copy has no name on disk once it is made, so it goes away with its reader.

use std::{io, path::Path};

use tempfile::NamedTempFile;
use tokio::{fs::File, io::AsyncReadExt, sync::OwnedSemaphorePermit};

use super::Transfer;
use crate::{
    model::limits::CHUNK_BYTES,
    service::{Error, Result},
    store::{Location, as_bulk_work},
};

pub struct Backup {
    file: File,
    /// The size of the whole copy.
    pub bytes: u64,
    _slot: OwnedSemaphorePermit,
}

impl Transfer {
    pub async fn backup(&self) -> Result<Backup> {
        let Location::File(database) = self.store.location() else {
            return Err(Error::Precondition(
                "this server uses PostgreSQL; back it up with pg_dump".into(),
            ));
        };
        let slot = self.outgoing_streams.take()?;
        let copy = temporary_file_beside(database).map_err(cannot_copy)?;
        let turn = self.copying.clone().lock_owned().await;
        let store = self.store.clone();
        // SQLite copies to the end even if the caller goes, so a task holds the turn until then.
        let copying = tokio::spawn(as_bulk_work(async move {
            let _turn = turn;
            store.copy_to(copy.path()).await.map(|()| copy)
        }));
        let copy = copying.await??;

        let file = File::from_std(copy.into_file());
        let bytes = file.metadata().await.map_err(cannot_copy)?.len();
        Ok(Backup {
            file,
            bytes,
            _slot: slot,
        })
    }
}

impl Backup {
    /// The next bytes of the copy, or `None` at its end.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let mut limited = (&mut self.file).take(CHUNK_BYTES as u64);
        limited.read_to_end(&mut chunk).await.map_err(cannot_copy)?;
        if chunk.is_empty() {
            return Ok(None);
        }
        Ok(Some(chunk))
    }
}

/// The system's temporary folder is not used, since it may be in memory.
fn temporary_file_beside(database: &Path) -> io::Result<NamedTempFile> {
    let folder = std::path::absolute(database)?.with_file_name("");
    tempfile::Builder::new()
        .prefix(".tunedb-backup-")
        .tempfile_in(folder)
}

fn cannot_copy(error: io::Error) -> Error {
    Error::Precondition(format!("cannot make a copy beside the database: {error}"))
}
