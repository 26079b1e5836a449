use sqlx::Row;

use super::*;
use crate::{store::OpenError, testing::fresh_postgres};

on_both_engines!(
    a_database_from_a_newer_build_is_refused_with_both_versions,
    another_programs_database_is_left_alone
);

async fn a_database_from_a_newer_build_is_refused_with_both_versions(store: Store) {
    let connection = &mut *store.reader().await.unwrap();
    let known = store
        .sql("SELECT max(version) FROM _sqlx_migrations")
        .number(connection)
        .await
        .unwrap();
    store
        .sql("UPDATE _sqlx_migrations SET version = 9000 WHERE version = 1")
        .execute(connection)
        .await
        .unwrap();
    let error = Store::open(store.location(), OpenMode::Create)
        .await
        .err()
        .unwrap()
        .to_string();
    assert!(
        error.contains(&format!(
            "has schema version 9000, but this build knows only up to {known};"
        )),
        "{error}"
    );
}

async fn another_programs_database_is_left_alone(store: Store) {
    store
        .sql("DROP TABLE head")
        .execute(&mut store.reader().await.unwrap())
        .await
        .unwrap();
    assert!(matches!(
        Store::open(store.location(), OpenMode::Create).await,
        Err(OpenError::Foreign(_))
    ));
}

#[tokio::test]
async fn reading_creates_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let location = Location::File(folder.path().join("none.sqlite"));
    assert!(matches!(
        Store::open(&location, OpenMode::Existing).await,
        Err(OpenError::Missing(_))
    ));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn sqlite_commits_are_durable() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(Location::File(folder.path().join("db"))).await;
    let connection = &mut *store.writers.acquire().await.unwrap();
    assert_eq!(
        store
            .sql("PRAGMA synchronous")
            .number(connection)
            .await
            .unwrap(),
        2,
        "FULL"
    );
    assert_eq!(
        store
            .sql("PRAGMA journal_mode")
            .fetch(connection)
            .await
            .unwrap()[0]
            .get::<String, _>(0),
        "wal"
    );
    let version: String = store
        .sql("SELECT sqlite_version()")
        .fetch(connection)
        .await
        .unwrap()[0]
        .get(0);
    let version: Vec<u32> = version
        .split('.')
        .map(|part| part.parse().unwrap())
        .collect();
    assert!(
        version > vec![3, 51, 2],
        "{version:?} can lose commits when it resets the WAL"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn many_can_create_one_database_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let postgres = fresh_postgres().await.map(Location::Postgres);
    for location in postgres
        .into_iter()
        .chain([Location::File(folder.path().join("db"))])
    {
        for store in futures_util::future::join_all((0..6).map(|_| open(location.clone()))).await {
            assert_eq!(store.head().await.unwrap(), 0);
        }
    }
}

#[tokio::test]
async fn both_engines_have_the_same_columns() {
    let Some(url) = fresh_postgres().await else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let columns = async |location, select| {
        let store = open(location).await;
        let mut columns: Vec<String> = store
            .read(store.sql(select))
            .await
            .unwrap()
            .iter()
            .map(|row| row.get(0))
            .collect();
        columns.sort();
        columns
    };
    let sqlite = "SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'";
    let postgres = "SELECT table_name || '.' || column_name FROM information_schema.columns WHERE table_schema = 'public'";
    let sqlite = columns(Location::File(folder.path().join("db")), sqlite).await;
    assert!(sqlite.contains(&"records.body".into()));
    assert_eq!(sqlite, columns(Location::Postgres(url), postgres).await);
}

#[test]
fn a_location_prints_without_its_password() {
    for url in [
        "postgres://me:s3cr@t?@db:5432/tune",
        "postgres://db:5432/tune?user=me&password=s3cr@t",
    ] {
        assert_eq!(
            format!("{:?}", url.parse::<Location>().unwrap()),
            "postgres://db:5432/tune"
        );
    }
}
