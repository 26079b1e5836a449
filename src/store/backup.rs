//! A consistent copy of a SQLite database, made while writers run.

use std::path::Path;

use super::{Result, Store};

impl Store {
    /// Writes the database as it stands now to `path`, which must be missing or empty. SQLite only.
    pub async fn copy_to(&self, path: &Path) -> Result<()> {
        let mut sql = self.sql("VACUUM INTO ");
        sql.bind(path.to_string_lossy().into_owned());
        sql.execute(&mut *self.reader().await?).await.map(drop)
    }
}
