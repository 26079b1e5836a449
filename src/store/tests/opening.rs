//! Opening makes a durable database with the right schema, or changes nothing and says why.

use futures_util::future::join_all;
use tempfile::TempDir;

use super::*;
use crate::{
    store::{
        Error, OpenError, Snapshot,
        sql::{Sql, sql},
    },
    testing::fresh_postgres,
};

on_both_engines!(
    a_database_from_a_newer_build_is_refused_with_both_versions,
    another_programs_database_is_left_alone,
    no_write_goes_to_a_database_that_a_newer_build_has_upgraded,
);

fn file_in(folder: &TempDir) -> Location {
    Location::File(folder.path().join("db"))
}

async fn execute(store: &Store, statement: Sql) {
    let mut connection = store.reader().await.unwrap();
    statement.execute(&mut connection).await.unwrap();
}

async fn a_database_from_a_newer_build_is_refused_with_both_versions(store: Store) {
    let latest = sql!("SELECT max(version) FROM _sqlx_migrations");
    let known = store.read_number(latest).await.unwrap();
    let upgrade = sql!("UPDATE _sqlx_migrations SET version = 9000 WHERE version = 1");
    execute(&store, upgrade).await;

    let reopened = Store::open(store.location(), OpenMode::Create).await;
    let error = reopened.err().unwrap().to_string();
    let expected = format!("has schema version 9000, but this build knows only up to {known};");
    assert!(error.contains(&expected), "{error}");
}

async fn no_write_goes_to_a_database_that_a_newer_build_has_upgraded(store: Store) {
    let is_refusal = |error| matches!(error, Some(Error::NewerSchema { found: 9000 }));
    let record = trial(1.0).build();
    let snapshot = Snapshot {
        name: "first".into(),
        revision: 0,
        create_time: 0.0,
    };
    let mut writer = store.writer();
    writer.ingest(&[&record], 0.0, true).await.unwrap();
    let upgrade = sql!("UPDATE _sqlx_migrations SET version = 9000 WHERE version = 1");
    execute(&store, upgrade).await;

    assert!(is_refusal(
        writer.ingest(&[&record], 0.0, false).await.err()
    ));
    assert!(is_refusal(writer.create_snapshot(&snapshot).await.err()));
    assert!(is_refusal(writer.revoke_token("", 0.0).await.err()));
    assert!(is_refusal(writer.fleet(0.0).await.err()));
    assert!(is_refusal(store.probe_head().await.err()));
    assert_eq!(store.head().await.unwrap(), 0);

    execute(&store, sql!("ALTER TABLE head RENAME TO latest")).await;
    assert!(is_refusal(store.probe_head().await.err()));
    assert!(is_refusal(
        writer.ingest(&[&record], 0.0, false).await.err()
    ));
}

async fn another_programs_database_is_left_alone(store: Store) {
    execute(&store, sql!("DROP TABLE head")).await;
    let reopened = Store::open(store.location(), OpenMode::Create).await;
    assert!(matches!(reopened, Err(OpenError::Foreign(_))));
}

#[tokio::test]
async fn reading_creates_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let opened = Store::open(&file_in(&folder), OpenMode::Existing).await;
    assert!(matches!(opened, Err(OpenError::Missing(_))));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn sqlite_commits_are_durable() {
    const FULL: i64 = 2;
    let folder = tempfile::tempdir().unwrap();
    let store = open(file_in(&folder)).await;
    let writer = &mut *store.writers.acquire().await.unwrap();

    let synchronous = sql!("PRAGMA synchronous").fetch_number(writer).await;
    assert_eq!(synchronous.unwrap(), FULL);

    let journal_mode = sql!("PRAGMA journal_mode").fetch_column::<String>(writer);
    assert_eq!(journal_mode.await.unwrap(), ["wal"]);

    let version = sql!("SELECT sqlite_version()").fetch_column::<String>(writer);
    let version = version.await.unwrap().remove(0);
    let numbers = version.split('.').map(|part| part.parse::<u32>().unwrap());
    assert!(
        numbers.gt([3, 51, 2]),
        "{version} can lose commits when it resets the WAL"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn many_can_create_one_database_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let mut locations = vec![file_in(&folder)];
    locations.extend(fresh_postgres().await.map(Location::Postgres));

    for location in locations {
        let openings = (0..6).map(|_| open(location.clone()));
        for store in join_all(openings).await {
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
    let columns = async |location, query| {
        let store = open(location).await;
        let mut columns: Vec<String> = store.read_column(query).await.unwrap();
        columns.sort();
        columns
    };
    let sqlite_query = sql!(
        "SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c
         WHERE t.type = 'table'"
    );
    let postgres_query = sql!(
        "SELECT table_name || '.' || column_name FROM information_schema.columns
         WHERE table_schema = 'public'"
    );
    let on_sqlite = columns(file_in(&folder), sqlite_query).await;
    let on_postgres = columns(Location::Postgres(url), postgres_query).await;

    assert!(on_sqlite.contains(&"records.body".into()));
    assert_eq!(on_sqlite, on_postgres);
}

#[test]
fn a_location_prints_without_its_password() {
    for url in [
        "postgres://me:s3cr@t?@db:5432/tune",
        "postgres://db:5432/tune?user=me&password=s3cr@t",
    ] {
        let location: Location = url.parse().unwrap();
        assert_eq!(format!("{location:?}"), "postgres://db:5432/tune");
    }
}

#[tokio::test]
async fn a_change_to_the_fleet_is_not_acknowledged_if_the_file_moved_meanwhile() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(file_in(&folder)).await;
    let mut writer = store.writer();
    let fleet = writer.fleet(STORED_AT).await.unwrap();

    std::fs::rename(folder.path().join("db"), folder.path().join("moved")).unwrap();

    let committed = fleet.commit().await;
    assert!(
        matches!(committed, Err(Error::Replaced(_))),
        "{committed:?}"
    );
}
