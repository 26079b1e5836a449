//! A fresh database on the PostgreSQL server that `scripts/test` starts.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

/// The URL of a new, empty database; `None` after saying that there is no server.
pub async fn fresh_postgres() -> Option<String> {
    let Ok(server) = std::env::var("TUNEDB_TEST_POSTGRES") else {
        super::skip("TUNEDB_TEST_POSTGRES is not set; scripts/test starts a server and sets it");
        return None;
    };
    let name = format!("test_{:x}", fastrand::u64(..));
    let mut admin = PgConnection::connect(&format!("{server}/postgres"))
        .await
        .unwrap();
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")))
        .execute(&mut admin)
        .await
        .unwrap();
    admin.close().await.unwrap();
    Some(format!("{server}/{name}"))
}
