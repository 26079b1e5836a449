use std::fs;

use serde_json::{Value, json};
use sqlx::{Connection, SqliteConnection};
use tonic::Code;

use super::*;

fn ranking(db: &Db, flags: &[&str]) -> Value {
    let misses = db.json(&[&["misses"], flags].concat()).exits(0).lines();
    json!(
        misses
            .iter()
            .map(|miss| ["workload", "device", "count", "borrowed"].map(|name| &miss[name]))
            .collect::<Vec<_>>()
    )
}

#[tokio::test]
async fn misses_and_borrowings_are_ranked_until_they_are_tuned() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let on_server = ["--server", &server.address];
        let on = |device: &str, size| {
            fields(pb::RecordFields {
                workload: gemm(size),
                device: device.into(),
                timestamp: None,
                ..trial(1, 0.5)
            })
        };
        server.submit([on("a", 64), on("c", 64)]).await;

        let unknown = pb::GetBestRequest {
            workload: gemm(8),
            ..query("llvm -mattr=+avx,+fma", "a")
        };
        let respelt = pb::GetBestRequest {
            workload: workload(r#"["gemm",8.0]"#),
            ..query("llvm -mattr=+fma,+avx -model=A", "")
        };
        server.best(unknown.clone()).await;
        assert_eq!(ranking(&db, &on_server), json!([[["gemm", 8], "a", 1, 0]]));
        let borrowing = pb::GetBestRequest {
            policy: pb::Policy::Closest.into(),
            ..query("llvm", "b")
        };
        let (hit, ambiguous) = (query("llvm", "a"), query("", ""));
        let queries = vec![
            respelt,
            borrowing.clone(),
            borrowing,
            query("llvm", "B"),
            hit,
            ambiguous,
        ];
        server
            .records()
            .batch_get_best(pb::BatchGetBestRequest {
                queries,
                at: String::new(),
            })
            .await
            .unwrap();
        let counts = |ranking: Value| {
            json!(
                ranking
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|row| [&row[0], &row[2], &row[3]])
                    .collect::<Vec<_>>()
            )
        };
        assert_eq!(
            counts(ranking(&db, &on_server)),
            json!([[["gemm", 64], 3, 2], [["gemm", 8], 2, 0]])
        );
        assert_eq!(
            counts(ranking(&db, &["--device", "A"])),
            json!([[["gemm", 8], 2, 0]])
        );

        server.submit([on("b", 64)]).await;
        server
            .best(pb::GetBestRequest {
                at: "1".into(),
                ..query("llvm", "b")
            })
            .await;
        assert_eq!(ranking(&db, &on_server), json!([[["gemm", 8], "a", 2, 0]]));
    }
}

#[tokio::test]
async fn the_counts_of_servers_and_commands_add_up_and_outlast_them() {
    for db in Db::on_both_engines().await {
        let servers = [db.serve(&[]).await, db.serve(&[]).await];
        for size in (1..=150)
            .flat_map(|size| [size; 2])
            .chain([7; 4])
            .enumerate()
        {
            servers[size.0 % 2]
                .best(pb::GetBestRequest {
                    workload: gemm(size.1),
                    ..query("llvm", "a")
                })
                .await;
        }
        for server in servers {
            assert!(server.stop().await.success());
        }
        db.run(&[
            "best",
            "--workload",
            r#"["gemm", 7]"#,
            "--tuner",
            "mine",
            "--target",
            "llvm",
            "--device",
            "a",
        ])
        .exits(3);

        assert_eq!(
            ranking(&db, &["--top", "1"]),
            json!([[["gemm", 7], "a", 7, 0]])
        );
        let all = db.json(&["misses"]);
        assert_eq!(
            all.lines()
                .iter()
                .map(|miss| miss["count"].as_u64().unwrap())
                .collect::<Vec<_>>()[1..],
            [2; 149]
        );
        assert!(
            db.best_of(&all.lines(), &[])
                .iter()
                .all(|answer| answer["miss"] == "never_tried")
        );
        assert_eq!(db.json(&["snapshot", "create", "now"]).one()["revision"], 0);
    }
}

#[tokio::test]
async fn a_lookup_is_answered_while_its_miss_cannot_be_written() {
    let db = Db::new();
    db.import(&[&text(&repo("examples/gpus.log"))]);
    let misses = || assert_eq!(db.json(&["best", "--workload", GEMM]).exits(3).stderr, "");
    let mut other = SqliteConnection::connect(&format!("sqlite:{}", db.location))
        .await
        .unwrap();

    // The lock is held until the command has ended.
    sqlx::raw_sql("BEGIN IMMEDIATE")
        .execute(&mut other)
        .await
        .unwrap();
    misses();
    sqlx::raw_sql("ROLLBACK").execute(&mut other).await.unwrap();
    other.close().await.unwrap();

    // SQLite opens a file of a later write version read-only, which unlike a file's mode also binds root.
    let mut bytes = fs::read(&db.location).unwrap();
    bytes[18] = 3;
    fs::write(&db.location, &bytes).unwrap();
    misses();
    assert_eq!(ranking(&db, &[]), json!([]));
    assert!(
        db.run(&["snapshot", "create", "now"])
            .exits(1)
            .stderr
            .contains("readonly")
    );
}

#[tokio::test]
async fn a_meta_schedule_miss_needs_its_module_before_it_can_be_a_job() {
    let lines = fs::read_to_string(data("meta-schedule/database_workload.json")).unwrap();
    let modules: Vec<&str> = lines.lines().collect();
    let tuned = Db::new();
    tuned.import(&[&data("meta-schedule")]);
    let key = serde_json::from_str::<Value>(modules[0]).unwrap()[0].to_string();
    let stored = tuned
        .json(&["workloads"])
        .lines()
        .into_iter()
        .find(|stored| stored["key"] == key.trim_matches('"'))
        .unwrap();
    let variant = stored["variant"].as_str().map(String::from);
    let reference = Some(pb::WorkloadRef {
        tuner: "meta_schedule".into(),
        variant,
        ..workload(&key).unwrap()
    });
    let offer = async |server: &Server, module: &str| {
        let request = pb::OfferModuleRequest {
            workload: reference.clone(),
            module: module.into(),
        };
        fleet(server)
            .offer_module(request)
            .await
            .map(|reply| reply.into_inner().needed())
            .map_err(|error| error.code())
    };
    assert_eq!(
        offer(&tuned.serve(&[]).await, "").await,
        Ok(false),
        "it came with the records"
    );

    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        server
            .best(pb::GetBestRequest {
                workload: reference.clone(),
                ..query("llvm", "a")
            })
            .await;
        assert!(
            db.run(&["misses", "--server", &server.address])
                .stdout
                .contains("needs its module")
        );
        assert_eq!(
            db.json(&["jobs", "create", "--from-misses"])
                .exits(0)
                .stdout,
            ""
        );
        assert!(
            db.run(&["jobs", "create", "--workload", &key])
                .exits(1)
                .stderr
                .contains("lacks its module")
        );

        for wrong in [modules[1], "[]", "not JSON"] {
            assert_eq!(offer(&server, wrong).await, Err(Code::InvalidArgument));
        }
        for (module, needed) in [("", true), (modules[0], false), ("", false)] {
            assert_eq!(offer(&server, module).await, Ok(needed));
        }
        let made = db.json(&["jobs", "create", "--from-misses"]).one();
        assert_eq!(
            (&made["workload_id"], &made["workload_name"]),
            (&stored["id"], &stored["name"])
        );

        let other_tvm = pb::RegisterWorkerRequest {
            toolchains: vec!["0.1".into()],
            ..worker("old", "a", &[])
        };
        fleet(&server).register_worker(other_tvm).await.unwrap();
        assert!(lease(&fleet(&server), "old").await.is_none());
        fleet(&server)
            .register_worker(worker("rig", "a", &[]))
            .await
            .unwrap();
        let request = pb::LeaseJobRequest {
            worker: "rig".into(),
            ..Default::default()
        };
        let id = fleet(&server)
            .lease_job(request)
            .await
            .unwrap()
            .into_inner()
            .context_id;
        let mut pieces = server
            .catalog()
            .get_context(pb::GetContextRequest { id })
            .await
            .unwrap()
            .into_inner();
        assert_eq!(
            pieces.message().await.unwrap().unwrap().data,
            modules[0].as_bytes()
        );
    }
}
