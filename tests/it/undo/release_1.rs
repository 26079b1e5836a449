//! Databases that release 1 wrote pass the check, and their revisions are listed and undone.

use std::{fs, process::Command};

use super::*;

/// The database in a folder of `tests`, on each engine.
async fn released(folder: &str) -> Vec<Db> {
    let folder = repo("tests").join(folder);
    let databases = Db::on_both_engines().await;
    fs::copy(folder.join("tunedb.sqlite"), &databases[0].location).unwrap();
    if let Some(postgres) = databases.get(1) {
        let mut psql = Command::new("psql");
        psql.args(["--quiet", "--set", "ON_ERROR_STOP=1", "--file"]);
        psql.arg(folder.join("postgres.sql"));
        Ran::of(psql.arg(&postgres.location), b"").exits(0);
    }
    databases
}

#[tokio::test]
async fn each_of_their_revisions_is_listed_and_can_be_undone() {
    for folder in ["releases/1", "pinned/1"] {
        for db in released(folder).await {
            assert_sound(&db);
            let log = run(&db, "log").lines();
            let (upgrade, earlier) = log.split_first().unwrap();
            assert_eq!(upgrade["action"], "upgrade");
            assert!(earlier.iter().all(|entry| entry["time"].is_null()));
            let upgrade = upgrade["revision"].as_u64().unwrap();
            fails_with(db.run(&["revert", &upgrade.to_string()]), "the upgrade in");

            let sum = |name: &str| -> i64 { log.iter().map(|it| it[name].as_i64().unwrap()).sum() };
            let records = |flags: &str| rows(&db, &format!("records{flags}"), &["id", "device"]);
            let visible = records("").as_array().unwrap().len() as i64;
            assert_eq!(sum("added") - sum("retracted") + sum("restored"), visible);

            // The earliest revisions are all imports, so they go in one revert.
            let is_amendment = |entry: &&Value| entry["added"] == 0;
            let first_amendment = log.iter().rfind(is_amendment).unwrap()["revision"].as_u64();
            let first_amendment = first_amendment.unwrap();
            for revision in (first_amendment..upgrade).rev() {
                run(&db, &format!("revert {revision} --all-tokens"));
                assert_eq!(records(""), records(&format!(" --at {}", revision - 1)));
            }
            let imports = format!("revert 1..{} --all-tokens", first_amendment - 1);
            run(&db, &imports);
            assert_eq!(records(""), json!([]));
            assert_sound(&db);
        }
    }
}
