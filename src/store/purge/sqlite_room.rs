//! Makes a SQLite file smaller in short transactions. `VACUUM` would keep writers out for long.

use sqlx::AnyConnection;

use crate::store::{
    Result, Store, StoreWriter,
    location::Engine,
    sql::{Sql, sql},
    writer::{WriteTransaction, try_empty_wal},
};

/// What `PRAGMA auto_vacuum` gives for a file that can shrink step by step.
const INCREMENTAL: i64 = 2;
/// How many free pages one transaction takes off the file's end.
const PAGES_AT_ONCE: i64 = 1024;

/// Records are repacked where at least one number in this many was deleted.
const REPACKED_SPREAD: i64 = 10;
const REPACKED_BYTES: i64 = 16 << 20;

/// Lets a file shrink from now on. Unless it is empty, that rewrites it, so it must not be in use.
pub async fn make_shrinkable(connection: &mut AnyConnection) -> Result<()> {
    if !is_shrinkable(connection).await? {
        let ask = sql!("PRAGMA auto_vacuum = INCREMENTAL");
        ask.execute(connection).await?;
    }
    if !is_shrinkable(connection).await? {
        sql!("VACUUM").execute(connection).await?;
    }
    Ok(())
}

async fn is_shrinkable(connection: &mut AnyConnection) -> Result<bool> {
    let query = sql!("SELECT auto_vacuum FROM pragma_auto_vacuum");
    Ok(query.fetch_number(connection).await? == INCREMENTAL)
}

impl Store {
    /// Whether this SQLite file can give back its free pages.
    pub async fn can_shrink_file(&self) -> Result<bool> {
        is_shrinkable(&mut *self.reader().await?).await
    }
}

impl StoreWriter {
    /// Takes some free pages off a SQLite file that can shrink. It gives whether any are left.
    pub async fn shrink_file(&mut self) -> Result<bool> {
        let mut write = self.begin().await?;
        let pages = Sql::literal(PAGES_AT_ONCE);
        let shrink = sql!("PRAGMA incremental_vacuum({pages})", pages);
        shrink.execute(&mut write.transaction).await?;
        let query = sql!("SELECT freelist_count FROM pragma_freelist_count");
        let free_pages = query.fetch_number(&mut write.transaction).await?;
        write.commit().await?;
        Ok(free_pages > 0)
    }

    /// Moves the WAL into the file, which shrinks only then. It gives `false` if a reader was in
    /// the way.
    pub async fn truncate_wal(&mut self) -> Result<bool> {
        try_empty_wal(self.connection().await?).await
    }
}

impl WriteTransaction<'_> {
    /// Writes the records between some deleted ones afresh, so that they fill whole pages.
    ///
    /// SQLite frees a page only when it is nearly empty, and new records go to the table's end. So
    /// the room of every second record would otherwise never be used again.
    pub(super) async fn repack_around(&mut self, deleted: &[i64]) -> Result<()> {
        let (Some(&first), Some(&last)) = (deleted.first(), deleted.last()) else {
            return Ok(());
        };
        let is_dense = last - first < REPACKED_SPREAD * deleted.len() as i64;
        if self.store.location.engine() != Engine::Sqlite || !is_dense {
            return Ok(());
        }
        let between = || {
            sql!(
                "FROM records WHERE seq BETWEEN {first} AND {last}",
                first,
                last
            )
        };
        let query = sql!("SELECT coalesce(sum(length(body)), 0) ").then(between());
        let bytes = query.fetch_number(&mut self.transaction).await?;
        if !(1..=REPACKED_BYTES).contains(&bytes) {
            return Ok(());
        }

        let statements = [
            sql!("CREATE TEMP TABLE IF NOT EXISTS repacked AS SELECT * FROM records LIMIT 0"),
            sql!("INSERT INTO repacked SELECT * ").then(between()),
            sql!("DELETE ").then(between()),
            sql!("INSERT INTO records SELECT * FROM repacked"),
            sql!("DELETE FROM repacked"),
        ];
        for statement in statements {
            statement.execute(&mut self.transaction).await?;
        }
        Ok(())
    }
}
