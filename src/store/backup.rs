//! A consistent copy of a SQLite database, made while writers run.

use std::path::Path;

use super::{Result, Store, sql::sql};

impl Store {
    /// Writes the database as it stands to `path`, which must be missing or empty. SQLite only.
    pub async fn copy_to(&self, path: &Path) -> Result<()> {
        let path = path.to_string_lossy().into_owned();
        let vacuum = sql!("VACUUM INTO {path}", path);
        vacuum.execute(&mut *self.reader().await?).await?;
        Ok(())
    }
}
