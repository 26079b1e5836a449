//! A purge gives the disk back while a server runs.

use std::fs;

use super::*;

const RECORDS: u64 = 3000;

/// Every second record is old, so no page of the table is empty without them.
fn import_mixed(db: &Db) {
    let line = |tile: u64| {
        let timestamp = tile.is_multiple_of(2).then_some(100.0);
        let padding = "x".repeat(600);
        let members = json!({"timestamp": timestamp, "error_text": padding, "tuner": "roomy"});
        with(timed(tile, 1.0), members)
    };
    import(db, "log", (0..RECORDS).map(line));
}

fn file_bytes(db: &Db) -> u64 {
    let bytes = |path: String| fs::metadata(path).map_or(0, |file| file.len());
    bytes(db.location.clone()) + bytes(format!("{}-wal", db.location))
}

#[tokio::test]
async fn half_the_records_give_back_a_third_of_the_room_and_more() {
    let from_release_1 = Db::new();
    let released = repo("tests/releases/1/tunedb.sqlite");
    fs::copy(released, &from_release_1.location).unwrap();
    let mut databases = Db::on_both_engines().await;
    databases.push(from_release_1);

    for db in databases {
        import_mixed(&db);
        let _running = db.serve(&[]).await;
        let file_before = file_bytes(&db);

        let report = purge(&db, &["--older-than", "1d", "--tuner", "roomy"]);

        assert_eq!(report["purged"], RECORDS / 2);
        let bytes = |name: &str| report[name].as_u64().unwrap();
        // PostgreSQL's empty tables and indexes take most of a megabyte.
        let freed = bytes("bytes_before").saturating_sub(bytes("bytes_after"));
        assert!(freed > RECORDS * 600 / 3, "{report}");
        if !db.location.contains("://") {
            assert_eq!(file_before - file_bytes(&db), freed);
        }
        let left = tiles(&db, &["--tuner", "roomy"]);
        itertools::assert_equal(left, (1..RECORDS).step_by(2));
        db.run(&["check"]).exits(0);
    }
}

#[tokio::test]
async fn a_file_that_cannot_shrink_is_purged_and_says_so() {
    let db = Db::new();
    import(&db, "log", [timed(1, 0.1)]);
    let mut connection = db.connect().await;
    let convert = sqlx::raw_sql("PRAGMA auto_vacuum = NONE; VACUUM");
    convert.execute(&mut connection).await.unwrap();

    let ran = db.json(&["purge", "--older-than", "1d"]).exits(0);

    assert_eq!(ran.one()["purged"], 1);
    assert!(ran.stderr.contains("cannot shrink"), "{ran:?}");
}
