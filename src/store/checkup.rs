//! Tests of a database's state, which a server runs to keep its health true.

use sqlx::AnyConnection;

use super::{
    Error, Result, Store, StoreWriter,
    file::{DatabaseFile, FileStamp, ROOM_BYTES},
    location::Engine,
    sql::{Sql, sql},
};

impl Store {
    /// Why the database takes no writes from this process, if it is set up so.
    pub async fn read_only_cause(&self) -> Result<Option<String>> {
        match self.location.engine() {
            Engine::Sqlite => Ok(self.opened.read_only_cause.clone()),
            Engine::Postgres => postgres_read_only_cause(&mut *self.probe.acquire().await?).await,
        }
    }

    /// Fails if a SQLite file's disk is full. PostgreSQL shows that only when it is written to.
    pub fn check_room(&self) -> Result<()> {
        self.file().map_or(Ok(()), DatabaseFile::check_room)
    }

    /// `None` unless the database is a file.
    pub fn file_stamp(&self) -> Option<FileStamp> {
        self.file()?.stamp()
    }

    /// Reads every page of a SQLite file, and fails at the first that is damaged.
    ///
    /// A thorough check also compares each index with its table, and takes several times as long.
    pub async fn check_pages(&self, is_thorough: bool) -> Result<()> {
        let connection = &mut *self.bulk_readers.acquire().await?;
        // A page in the connection's cache would hide what is on the disk.
        sql!("PRAGMA shrink_memory").execute(connection).await?;
        let check = if is_thorough {
            sql!("PRAGMA integrity_check(1)")
        } else {
            sql!("PRAGMA quick_check(1)")
        };
        let report = check.fetch_column::<String>(connection).await?.concat();
        match report.lines().last() {
            Some("ok") | None => Ok(()),
            Some(damage) => Err(Error::Damaged(damage.into())),
        }
    }
}

impl StoreWriter {
    /// Commits a change that leaves everything as it was, and tests for room to grow.
    ///
    /// A small write alone would prove little, since it may fit in space that the database has.
    pub async fn test_writing(&mut self) -> Result<()> {
        let mut write = self.begin().await?;
        // SQLite would skip an update that changes nothing.
        for step in [1, -1] {
            let update = sql!("UPDATE head SET moved = moved + {step}", step);
            update.execute(&mut write.transaction).await?;
        }
        match write.store.file() {
            Some(file) => file.check_wal_can_grow()?,
            None => check_tables_can_grow(&mut write.transaction).await?,
        }
        write.commit().await
    }
}

async fn check_tables_can_grow(transaction: &mut AnyConnection) -> Result<()> {
    /// PostgreSQL stores a row of this size as it is, without compressing it.
    const ROW_BYTES: i64 = 1024;

    let may_test = sql!("SELECT count(*) WHERE has_database_privilege(current_database(), 'TEMP')");
    if may_test.fetch_number(transaction).await? == 0 {
        return Ok(());
    }
    let fill = sql!(
        "CREATE TEMP TABLE room ON COMMIT DROP AS
         SELECT repeat('x', {row_bytes}) FROM generate_series(1, {rows})",
        row_bytes = Sql::literal(ROW_BYTES),
        rows = Sql::literal(ROOM_BYTES as i64 / ROW_BYTES),
    );
    fill.execute(transaction).await?;
    Ok(())
}

pub(super) async fn postgres_read_only_cause(
    connection: &mut AnyConnection,
) -> Result<Option<String>> {
    let query = sql!(
        "SELECT CASE
             WHEN pg_is_in_recovery() THEN 'it is a standby'
             WHEN current_setting('transaction_read_only') = 'on'
                 THEN 'default_transaction_read_only is on'
             WHEN NOT has_table_privilege(to_regclass('head'), 'UPDATE')
                 THEN 'this role may only read it'
             ELSE '' END"
    );
    let cause = query.fetch_column::<String>(connection).await?.concat();
    Ok(Some(cause).filter(|cause| !cause.is_empty()))
}
