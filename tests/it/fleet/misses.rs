//! Counting and ranking misses, and the modules that their jobs need.

use std::fs;

use serde_json::json;
use sqlx::{Connection, SqliteConnection};
use tonic::Code;

use super::*;

/// The columns of a ranking.
const WITH_DEVICE: &[&str] = &["workload", "device", "count", "borrowed"];
const WITHOUT_DEVICE: &[&str] = &["workload", "count", "borrowed"];

/// Some columns of what `misses` lists.
fn ranking(db: &Db, flags: &[&str], names: &[&str]) -> Value {
    let misses = db.json(&[&["misses"], flags].concat()).exits(0).lines();
    columns(&misses, names)
}

/// A record of `GEMM` on a device.
fn tuned_on(device: &str) -> pb::SubmitItem {
    fields(pb::RecordFields {
        device: device.into(),
        timestamp: None,
        ..trial(1, 0.5)
    })
}

#[tokio::test]
async fn misses_and_borrowings_are_ranked_until_they_are_tuned() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let on_server = ["--server", &server.address];
        server.submit([tuned_on("a"), tuned_on("c")]).await;

        let never_tried = pb::GetBestRequest {
            workload: gemm(8),
            ..query("llvm -mattr=+avx,+fma", "a")
        };
        server.best(never_tried).await;
        assert_eq!(
            ranking(&db, &on_server, WITH_DEVICE),
            json!([[["gemm", 8], "a", 1, 0]])
        );

        let respelt = pb::GetBestRequest {
            workload: workload(r#"["gemm",8.0]"#),
            ..query("llvm -mattr=+fma,+avx -model=A", "")
        };
        let borrowing = pb::GetBestRequest {
            policy: pb::Policy::Closest.into(),
            ..query("llvm", "b")
        };
        let missing = query("llvm", "B");
        let hit = query("llvm", "a");
        let ambiguous = query("", "");
        let batch = pb::BatchGetBestRequest {
            queries: vec![
                respelt,
                borrowing.clone(),
                borrowing,
                missing,
                hit,
                ambiguous,
            ],
            at: String::new(),
        };
        server.records().batch_get_best(batch).await.unwrap();
        // Either spelling of a device may be the one that is kept, so devices are not compared.
        assert_eq!(
            ranking(&db, &on_server, WITHOUT_DEVICE),
            json!([[["gemm", 64], 3, 2], [["gemm", 8], 2, 0]])
        );
        assert_eq!(
            ranking(&db, &["--device", "A"], WITHOUT_DEVICE),
            json!([[["gemm", 8], 2, 0]])
        );

        // A lookup at an old revision still misses, but the need is met.
        server.submit([tuned_on("b")]).await;
        let before_it_was_tuned = pb::GetBestRequest {
            at: "1".into(),
            ..query("llvm", "b")
        };
        server.best(before_it_was_tuned).await;
        assert_eq!(
            ranking(&db, &on_server, WITH_DEVICE),
            json!([[["gemm", 8], "a", 2, 0]])
        );
    }
}

#[tokio::test]
async fn the_counts_of_servers_and_commands_add_up_and_outlast_them() {
    for db in Db::on_both_engines().await {
        // Each server misses each workload once, and that of size 7 twice more.
        let servers = [db.serve(&[]).await, db.serve(&[]).await];
        for size in (1..=150).chain([7, 7]) {
            for server in &servers {
                server.best(gemm_query(size, "a")).await;
            }
        }
        for server in servers {
            assert!(server.stop().await.success());
        }
        let command = ["best", "--workload", r#"["gemm", 7]"#, "--tuner", "mine"];
        let place = ["--target", "llvm", "--device", "a"];
        db.run(&[&command[..], &place].concat()).exits(3);

        assert_eq!(
            ranking(&db, &["--top", "1"], WITH_DEVICE),
            json!([[["gemm", 7], "a", 7, 0]])
        );
        let misses = db.json(&["misses"]).lines();
        assert_eq!(column(&misses[1..], "count"), json!(vec![2; 149]));
        let answers = db.best_of(&misses, &[]);
        assert!(answers.iter().all(|answer| answer["miss"] == "never_tried"));
        let snapshot = db.json(&["snapshot", "create", "now"]).one();
        assert_eq!(snapshot["revision"], 0, "misses make no revision");
    }
}

/// SQLite opens a file of a later write version read-only. Unlike a file's mode, that binds root.
fn make_read_only(db: &Db) {
    const WRITE_VERSION_OFFSET: usize = 18;
    let mut bytes = fs::read(&db.location).unwrap();
    bytes[WRITE_VERSION_OFFSET] = 3;
    fs::write(&db.location, &bytes).unwrap();
}

#[tokio::test]
async fn a_lookup_is_answered_while_its_miss_cannot_be_written() {
    let db = Db::new();
    db.import(&[&text(&repo("examples/gpus.log"))]);
    let assert_misses_quietly = || {
        let missed = db.json(&["best", "--workload", GEMM]).exits(3);
        assert_eq!(missed.stderr, "");
    };

    // Another connection holds the lock until the command has ended.
    let url = format!("sqlite:{}", db.location);
    let mut other = SqliteConnection::connect(&url).await.unwrap();
    let lock = sqlx::raw_sql("BEGIN IMMEDIATE");
    lock.execute(&mut other).await.unwrap();
    assert_misses_quietly();
    sqlx::raw_sql("ROLLBACK").execute(&mut other).await.unwrap();
    other.close().await.unwrap();

    make_read_only(&db);
    assert_misses_quietly();
    assert_eq!(ranking(&db, &[], WITH_DEVICE), json!([]));
    let write = db.run(&["snapshot", "create", "now"]).exits(1);
    assert!(write.stderr.contains("readonly"));
}

/// The first workload of the sample MetaSchedule database.
struct SampleWorkload {
    /// As JSON.
    key: String,
    reference: pb::WorkloadRef,
    /// Its line of `workloads`.
    listed: Value,
    module: String,
    other_module: String,
}

/// Imports the sample MetaSchedule database.
fn import_sample(db: &Db) -> SampleWorkload {
    db.import(&[&data("meta-schedule")]);
    let lines = fs::read_to_string(data("meta-schedule/database_workload.json")).unwrap();
    let modules: Vec<&str> = lines.lines().collect();
    let hash = &serde_json::from_str::<Value>(modules[0]).unwrap()[0];
    let key = hash.to_string();

    let mut workloads = db.json(&["workloads"]).lines().into_iter();
    let listed = workloads.find(|listed| listed["key"] == *hash).unwrap();
    let reference = pb::WorkloadRef {
        tuner: "meta_schedule".into(),
        variant: listed["variant"].as_str().map(String::from),
        ..workload(&key).unwrap()
    };
    SampleWorkload {
        key,
        reference,
        listed,
        module: modules[0].into(),
        other_module: modules[1].into(),
    }
}

/// The first bytes of a context, as many as one message holds.
async fn context(server: &Server, id: String) -> Vec<u8> {
    let request = pb::GetContextRequest { id };
    let reply = server.catalog().get_context(request).await.unwrap();
    let first = reply.into_inner().message().await.unwrap();
    first.unwrap().data
}

#[tokio::test]
async fn a_meta_schedule_miss_needs_its_module_before_it_can_be_a_job() {
    let tuned = Db::new();
    let sample = import_sample(&tuned);
    let offer = async |server: &Server, module: &str| {
        Fleet::of(server)
            .offer_module(&sample.reference, module)
            .await
    };
    let is_needed = offer(&tuned.serve(&[]).await, "").await;
    assert_eq!(is_needed, Ok(false), "it came with the records");

    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let lookup = pb::GetBestRequest {
            workload: Some(sample.reference.clone()),
            ..query("llvm", "a")
        };
        server.best(lookup).await;
        let misses = db.run(&["misses", "--server", &server.address]);
        assert!(misses.stdout.contains("needs its module"));
        let from_misses = db.json(&["jobs", "create", "--from-misses"]).exits(0);
        assert_eq!(from_misses.stdout, "");
        let by_key = db.run(&["jobs", "create", "--workload", &sample.key]);
        assert!(by_key.exits(1).stderr.contains("lacks its module"));

        for wrong in [&sample.other_module, "[]", "not JSON"] {
            assert_eq!(offer(&server, wrong).await, Err(Code::InvalidArgument));
        }
        assert_eq!(offer(&server, "").await, Ok(true));
        assert_eq!(offer(&server, &sample.module).await, Ok(false));
        assert_eq!(offer(&server, "").await, Ok(false));
        let created = db.json(&["jobs", "create", "--from-misses"]).one();
        assert_eq!(created["workload_id"], sample.listed["id"]);
        assert_eq!(created["workload_name"], sample.listed["name"]);

        let fleet = Fleet::of(&server);
        let with_other_tvm = pb::RegisterWorkerRequest {
            toolchains: vec!["0.1".into()],
            ..worker("old", "a", &[])
        };
        fleet.register(with_other_tvm).await;
        assert!(fleet.lease("old").await.is_none());
        fleet.register(worker("rig", "a", &[])).await;
        let lease = fleet.request_lease("rig", "").await;
        let sent_module = context(&server, lease.context_id).await;
        assert_eq!(sent_module, sample.module.as_bytes());
    }
}
