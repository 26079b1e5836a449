//! `tunedb check` finds each kind of damage, and nothing in a database that is only busy.

use std::{fs, thread};

use sqlx::{AssertSqlSafe, Connection};

use super::*;

/// The table that is damaged, how, and what the check must say about it.
///
/// `$BYTES` stands for a literal of bytes, which each engine spells in its own way.
const DAMAGE: &[(&str, &str, &str)] = &[
    ("head", "SET last_seq = 1", "would give out a number"),
    ("head", "SET moved = 0", "does not know of the latest move"),
    ("head", "SET ruled = 0", "has changed after the latest"),
    ("workloads", "SET variant = 'x'", "does not match its id"),
    ("workloads", "SET lookup = 1", "cannot be found by its key"),
    ("workloads", "SET key_json = '['", "cannot be read"),
    ("workloads", "", "has no workload"),
    ("contexts", "SET body = $BYTES", "does not match its id"),
    ("contexts", "", "has lost its context"),
    ("setups", "SET toolchain = 'x'", "does not match its id"),
    ("setups", "", "has no setup"),
    ("series", "SET records = 77", "wrong count of records"),
    ("series", "SET failures = 77", "wrong count of failures"),
    ("series", "SET last_turn = 77", "wrong latest turn"),
    ("series", "SET last_time = 77", "wrong latest time"),
    ("series", "SET changed = 77", "does not exist yet"),
    ("series", "", "is in no series"),
    ("sources", "", "has no source"),
    ("records", "SET body = $BYTES", "cannot be decoded"),
    ("records", "SET hash = -seq", "does not match its id"),
    ("records", "SET config = seq", "under another config"),
    ("records", "SET cost = 77", "ranked by another result"),
    ("records", "SET time = 77", "under another time"),
    ("records", "SET since = 77", "does not exist yet"),
    ("records", "", "has no record"),
    ("moves", "SET series = 7777", "is from no series"),
    ("moves", "SET until = until + 1", "next stay begins"),
    ("changes", "SET records = 0", "do not add up"),
    ("revisions", "WHERE revision = 2", "is not in the log"),
    (
        "snapshots",
        "SET revision = 77",
        "snapshot v1 has a revision",
    ),
    ("listings", "SET runs = $BYTES", "cannot be decoded"),
    ("bans", "SET key_json = '['", "is damaged"),
    ("tokens", "SET role = 'king'", "is damaged"),
];

/// Gives every table that is damaged above a row.
fn fill(db: &Db) {
    store(db, "a", [1, 2, 1]);
    db.import(&[&data("kernel-tuner/cpu-closed.json"), "--device", "cpu"]);
    run(db, "relabel --from-device a --device b");
    run(db, r#"ban --name gemm --config {"tile":1} --reason wrong"#);
    run(db, "snapshot create v1");
    make_token(db, "read", "lab");
}

async fn execute(db: &Db, statements: &str) {
    let is_postgres = db.location.contains("://");
    let bytes = if is_postgres { r"'\xff'" } else { "x'ff'" };
    let statements = AssertSqlSafe(statements.replace("$BYTES", bytes));
    let mut connection = db.connect().await;
    let executed = sqlx::raw_sql(statements).execute(&mut connection).await;
    executed.unwrap();
    connection.close().await.unwrap();
}

#[track_caller]
fn assert_fails(ran: Ran, words: &str) {
    let report = ran.exits(3).one();
    assert_eq!(report["ok"], false);
    let problems = report["problems"].to_string();
    assert!(problems.contains(words), "{words:?} is not in {problems}");
}

#[tokio::test]
async fn each_kind_of_damage_to_rows_is_named() {
    for db in Db::on_both_engines().await {
        fill(&db);
        for (table, change, words) in DAMAGE {
            let damage = match change.starts_with("SET") {
                true => format!("UPDATE {table} {change}"),
                false => format!("DELETE FROM {table} {change}"),
            };
            let keep = format!("CREATE TABLE kept AS SELECT * FROM {table}");
            execute(&db, &format!("{keep}; {damage}")).await;
            assert_fails(db.json(&["check"]), words);

            let mend = format!("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM kept");
            execute(&db, &format!("{mend}; DROP TABLE kept")).await;
        }
        assert_sound(&db);
        execute(&db, "DROP TABLE renewals").await;
        assert_fails(db.json(&["check"]), "renewals");
    }
}

#[tokio::test]
async fn a_server_checks_what_is_stored_and_not_what_it_remembers() {
    for db in Db::on_both_engines().await {
        store(&db, "a", 1..=120);
        let server = db.serve(&[]).await;
        let check = ["check", "--server", &server.address];
        run(&db, &format!("records --server {}", server.address));
        assert_eq!(
            db.run(&check).exits(0).stdout,
            "ok: 120 records at revision 1\n"
        );

        execute(&db, "UPDATE setups SET toolchain = 'x'").await;
        let printed = db.run(&check).exits(3).stdout;
        assert!(printed.starts_with("records: record 1 does not match its id\n"));
        assert!(printed.ends_with("failed: 120 problems, of which the first 100 are shown\n"));
    }
}

#[tokio::test]
async fn a_damaged_file_fails_the_check_even_if_it_cannot_be_opened() {
    let db = Db::new();
    store(&db, "a", 1..=300);
    let query = "SELECT rootpage FROM sqlite_schema WHERE name = 'records_by_identity'";
    let (index_page,) = db.rows::<(i64,)>(query).await[0];
    let (page_bytes,) = db.rows::<(i64,)>("PRAGMA page_size").await[0];
    let sound = fs::read(&db.location).unwrap();
    let overwritten = |start: usize| {
        let mut bytes = sound.clone();
        bytes[start..start + 64].fill(0xab);
        bytes
    };

    let in_index = ((index_page - 1) * page_bytes) as usize;
    for (bytes, words) in [
        (overwritten(in_index), r#""table":"file""#),
        (overwritten(0), "not a database"),
        (sound[..sound.len() / 2].to_vec(), "malformed"),
    ] {
        let damaged = Db::new();
        fs::write(&damaged.location, bytes).unwrap();
        assert_fails(damaged.json(&["check"]), words);
    }
    fails_with(Db::new().run(&["check"]), "there is no database");
}

#[tokio::test]
async fn writes_that_go_on_meanwhile_raise_no_alarm() {
    for db in Db::on_both_engines().await {
        store(&db, "a", 1..=1500);
        thread::scope(|scope| {
            let writing = scope.spawn(|| {
                for round in 0..3 {
                    store(&db, "a", [2000 + round]);
                    let relabel = run(&db, "relabel --from-device a --device b").one();
                    run(&db, &format!("revert {}", relabel["revision"]));
                }
            });
            while !writing.is_finished() {
                assert_sound(&db);
            }
        });
        assert_has(&run(&db, "check").one(), json!({"records": 1503}));
    }
}

#[test]
fn the_files_of_every_tuner_pass() {
    let db = Db::new();
    // Some of these files have lines that are refused, which is beside the point here.
    let imported = db.json(&["import", &data(""), "--device", "box"]).one();
    assert!(imported["added"].as_u64().unwrap() > 400, "{imported}");
    let report = run(&db, "check").one();
    assert_has(&report, json!({"ok": true, "records": imported["added"]}));
}
