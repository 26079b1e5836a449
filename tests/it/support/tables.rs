//! Looks into a database's tables, as another program would.

use sqlx::{AnyConnection, Connection, FromRow, any::AnyRow};

use super::Db;

impl Db {
    pub async fn connect(&self) -> AnyConnection {
        sqlx::any::install_default_drivers();
        let is_url = self.location.contains("://");
        let scheme = if is_url { "" } else { "sqlite:" };
        let url = format!("{scheme}{}", self.location);
        AnyConnection::connect(&url).await.unwrap()
    }

    /// Runs a query on a connection of its own, which is closed before this returns.
    pub async fn rows<T>(&self, query: &'static str) -> Vec<T>
    where
        T: for<'r> FromRow<'r, AnyRow> + Send + Unpin,
    {
        let mut connection = self.connect().await;
        let rows = sqlx::query_as(query).fetch_all(&mut connection).await;
        connection.close().await.unwrap();
        rows.unwrap()
    }
}
