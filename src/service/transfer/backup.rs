//! A copy of a SQLite database that callers can read while writers carry on.

use super::Transfer;
use tokio::{fs::File, io::AsyncReadExt, sync::OwnedSemaphorePermit};

use crate::service::{Error, Result};
use crate::{model::limits::CHUNK_BYTES, store::Location};

/// The copy has no name on disk, so it goes away with this.
pub struct Backup {
    file: File,
    pub bytes: u64,
    _slot: OwnedSemaphorePermit,
}

fn failed(error: std::io::Error) -> Error {
    Error::Precondition(format!("cannot make a copy beside the database: {error}"))
}

impl Transfer {
    pub async fn backup(&self) -> Result<Backup> {
        let Location::File(database) = self.store.location() else {
            return Err(Error::Precondition(
                "this server uses PostgreSQL; back it up with pg_dump".into(),
            ));
        };
        let slot = self.outgoing_streams.take()?;
        // Beside the database, since the system's temporary folder may be in memory.
        let folder = std::path::absolute(database)
            .map_err(failed)?
            .with_file_name("");
        let copy = tempfile::Builder::new()
            .prefix(".tunedb-backup-")
            .tempfile_in(folder)
            .map_err(failed)?;
        self.store.copy_to(copy.path()).await?;
        let file = File::from_std(copy.into_file());
        Ok(Backup {
            bytes: file.metadata().await.map_err(failed)?.len(),
            file,
            _slot: slot,
        })
    }
}

impl Backup {
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        (&mut self.file)
            .take(CHUNK_BYTES as u64)
            .read_to_end(&mut chunk)
            .await
            .map_err(failed)?;
        Ok((!chunk.is_empty()).then_some(chunk))
    }
}
