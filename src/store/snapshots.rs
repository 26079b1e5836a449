//! Names for revisions. A name, once given, never changes.

use sqlx::{Row, any::AnyRow};

use super::{Result, Store, StoreWriter, sql::only};
use crate::model::Revision;

const SELECT: &str = "SELECT name, revision, create_time FROM snapshots WHERE name ";

#[derive(Debug, Clone, PartialEq)]
pub struct Snapshot {
    pub name: String,
    pub revision: Revision,
    pub create_time: f64,
}

fn snapshot(row: &AnyRow) -> Result<Snapshot> {
    Ok(Snapshot {
        name: row.try_get(0)?,
        revision: row.try_get(1)?,
        create_time: row.try_get(2)?,
    })
}

impl Store {
    pub async fn snapshot(&self, name: &str) -> Result<Option<Snapshot>> {
        let mut sql = self.sql(SELECT);
        sql.push("= ").bind(name);
        self.read(sql).await?.first().map(snapshot).transpose()
    }

    pub async fn snapshots(&self, after: &str, limit: usize) -> Result<Vec<Snapshot>> {
        let mut sql = self.sql(SELECT);
        sql.push("> ")
            .bind(after)
            .push(" ORDER BY name LIMIT ")
            .bind(limit as i64);
        self.read(sql).await?.iter().map(snapshot).collect()
    }
}

impl StoreWriter {
    /// Stores a snapshot unless its name is taken, and returns the one that has the name.
    pub async fn create_snapshot(&mut self, new: &Snapshot) -> Result<Snapshot> {
        let mut write = self.begin().await?;
        let table = "snapshots (name, revision, create_time)";
        write
            .insert_new(table, &[new], |row, new| {
                _ = row
                    .value(&new.name)
                    .value(new.revision)
                    .value(new.create_time)
            })
            .await?;
        let mut sql = write.sql(SELECT);
        sql.push("= ").bind(&new.name);
        let stored = snapshot(&only(sql.fetch(&mut write.transaction).await?)?)?;
        write.transaction.commit().await?;
        Ok(stored)
    }
}
