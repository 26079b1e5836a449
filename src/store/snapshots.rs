//! Names for revisions. A name never moves to another revision, but it can be deleted.

use sqlx::FromRow;

use super::{
    Error, Result, Selection, Store, StoreWriter,
    sql::{Sql, columns, sql},
};
use crate::model::Revision;

#[derive(Debug, Clone, PartialEq, FromRow)]
pub struct Snapshot {
    pub name: String,
    pub revision: Revision,
    pub create_time: f64,
}

impl Store {
    pub async fn snapshot(&self, name: &str) -> Result<Option<Snapshot>> {
        Ok(self.read(select_named(name)).await?.pop())
    }

    /// Up to `limit` snapshots whose names come after `after`, in order.
    pub async fn snapshots(&self, after: &str, limit: usize) -> Result<Vec<Snapshot>> {
        let query = sql!(
            "SELECT name, revision, create_time FROM snapshots WHERE name > {after}
             ORDER BY name LIMIT {limit}",
            after,
            limit,
        );
        self.read(query).await
    }
}

impl StoreWriter {
    /// Stores a snapshot unless its name is taken, and returns the one that has the name.
    ///
    /// It fails if a record that was visible at the revision has been purged.
    pub async fn create_snapshot(&mut self, new: &Snapshot) -> Result<Snapshot> {
        let row_of = |snapshot: &Snapshot| {
            columns![
                name = &snapshot.name,
                revision = snapshot.revision,
                create_time = snapshot.create_time,
            ]
        };
        let mut write = self.begin().await?;
        write.lock_head().await?;
        // That purge has found that no snapshot needs its records, so this one waits for its end.
        if write.is_purge_under_way().await? {
            write.transaction.rollback().await?;
            return Err(Error::Busy);
        }
        let visible = Selection::everything(new.revision);
        visible
            .check_no_gap(&mut write.transaction, new.revision)
            .await?;

        let snapshots = std::slice::from_ref(new);
        write.insert_new("snapshots", snapshots, row_of).await?;
        let query = select_named(&new.name);
        let stored = query.fetch_one(&mut write.transaction).await?;
        write.commit().await?;
        Ok(stored)
    }

    /// Deletes the snapshot with this name, and gives it if there was one.
    pub async fn delete_snapshot(&mut self, name: &str) -> Result<Option<Snapshot>> {
        let mut write = self.begin().await?;
        let delete = sql!(
            "DELETE FROM snapshots WHERE name = {name} RETURNING name, revision, create_time",
            name
        );
        let deleted = delete.fetch_all(&mut write.transaction).await?.pop();
        write.commit().await?;
        Ok(deleted)
    }
}

fn select_named(name: &str) -> Sql {
    sql!(
        "SELECT name, revision, create_time FROM snapshots WHERE name = {name}",
        name
    )
}
