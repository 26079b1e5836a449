//! Which configs are timed again, under which toolchain, and who may take such a job.

use serde_json::{Value, json};
use tonic::Code;

use super::*;
use crate::v1::learning_service_client::LearningServiceClient;

/// Imports trials of `GEMM` on `box`, measured in the order given. Each is a tile, its
/// milliseconds or 0 for a failure, and members that replace the usual ones.
fn store(db: &Db, first_time: u32, trials: &[(u32, f64, Value)]) {
    let line = |(time, (tile, millis, others)): (u32, &(u32, f64, Value))| {
        let mut line = json!({
            "tunedb": 1, "tuner": "mine", "key": ["gemm", 64], "target": "llvm", "label": "box",
            "config": {"tile": tile}, "costs": [millis / 1000.0], "timestamp": time,
        });
        for (name, value) in others.as_object().unwrap() {
            line[name] = value.clone();
        }
        format!("{line}\n")
    };
    let lines: String = (first_time..).zip(trials).map(line).collect();
    db.import(&[&db.write_new(lines)]);
}

fn plain(tile: u32, millis: f64) -> (u32, f64, Value) {
    (tile, millis, json!({}))
}

/// The places of a dry run, each with the `tiles` of its leaders.
fn places(db: &Db, flags: &[&str]) -> Vec<Value> {
    let records = db.json(&["records"]).lines();
    let tile_of = |id: &Value| {
        let record = records.iter().find(|record| record["id"] == *id).unwrap();
        record["config"]["tile"].clone()
    };
    let ran = db.json(&[&["jobs", "confirm", "--dry-run"], flags].concat());
    assert!([0, 3].contains(&ran.code), "{ran:?}");
    let mut places = ran.lines();
    for place in &mut places {
        let ids = place["record_ids"].as_array().unwrap();
        place["tiles"] = ids.iter().map(tile_of).collect();
    }
    places
}

fn confirming_worker(name: &str, tuner: &str) -> pb::RegisterWorkerRequest {
    pb::RegisterWorkerRequest {
        confirms: vec![tuner.into()],
        ..worker(name, "box", &[])
    }
}

#[tokio::test]
async fn the_leaders_are_the_winners_and_the_lowest_medians_that_can_win() {
    for db in Db::on_both_engines().await {
        let lucky = [plain(1, 1.0), plain(1, 9.0)];
        let steady = [plain(2, 5.0), plain(2, 5.0), plain(2, 5.0)];
        let failing = [plain(3, 0.5), plain(3, 0.0), plain(3, 0.0)];
        let once = [plain(4, 0.1), plain(5, 4.0), plain(6, 3.0), plain(7, 8.0)];
        store(&db, 1, &[&lucky[..], &steady, &failing, &once].concat());
        let ban = ["ban", "--workload", GEMM, "--reason", "it is wrong"];
        db.run(&[&ban[..], &["--config", r#"{"tile": 4}"#]].concat())
            .exits(0);

        let tiles = |top| column(&places(&db, &["--workload", GEMM, "--top", top]), "tiles");
        assert_eq!(tiles("4"), json!([[2, 1, 6, 5]]));
        assert_eq!(tiles("100"), json!([[2, 1, 6, 5, 7]]));
        assert!(places(&db, &["--doubtful"]).is_empty());

        // A winner that is in doubt comes first, so that even one turn goes to it.
        store(&db, 100, &[plain(8, 0.9)]);
        let doubtful = places(&db, &["--doubtful", "--top", "1"]);
        let found = columns(&doubtful, &["tiles", "caveats"]);
        assert_eq!(found, json!([[[8], ["unconfirmed"]]]));
        assert_eq!(db.json(&["misses"]).lines().len(), 0);
    }
}

#[tokio::test]
async fn a_place_is_timed_with_its_last_code_and_under_its_latest_toolchain() {
    for db in Db::on_both_engines().await {
        let under = |code, toolchain| json!({"code": code, "toolchain": toolchain});
        let elsewhere = json!({"label": "crate", "toolchain": "cc 9"});
        let trials = [
            (1, 0.1, under("v1", "cc 1")),
            (2, 1.0, under("v2", "cc 1")),
            (2, 1.1, under("v2", "cc 1")),
            (3, 2.0, under("v2", "cc 2")),
            (4, 1.0, elsewhere.clone()),
            (4, 1.0, elsewhere),
        ];
        store(&db, 1, &trials);

        let found = |flags| {
            let members = ["device", "code", "toolchain", "tiles", "caveats"];
            columns(&places(&db, flags), &members)
        };
        let in_doubt = json!([["box", "v2", "cc 2", [2, 3], ["old_toolchain"]]]);
        assert_eq!(found(&["--doubtful"]), in_doubt);
        let upgraded = json!([["crate", null, "cc 10", [4], []]]);
        assert_eq!(
            found(&["--device", "crate", "--toolchain", "cc 10"]),
            upgraded
        );
        assert_eq!(found(&["--code", "v1"])[0][3], json!([1]));

        let job = db.json(&["jobs", "confirm", "--doubtful"]).exits(0).one();
        let members = [
            "kind",
            "device",
            "code",
            "toolchain",
            "top",
            "rounds",
            "trials",
        ];
        let wanted = json!([["confirm", "box", "v2", "cc 2", 8, 3, 24]]);
        assert_eq!(columns(&[job], &members), wanted);
    }
}

#[tokio::test]
async fn an_index_into_a_library_is_never_timed_under_another_toolchain() {
    let db = Db::new();
    let under = |toolchain| json!({"tuner": "tunableop", "toolchain": toolchain});
    store(
        &db,
        1,
        &[(1, 1.0, under("blas 1")), (2, 2.0, under("blas 2"))],
    );

    let found = |flags| columns(&places(&db, flags), &["toolchain", "tiles"]);
    assert_eq!(found(&["--doubtful"]), json!([["blas 2", [2]]]));
    let earlier = found(&["--doubtful", "--toolchain", "blas 1"]);
    assert_eq!(earlier, json!([["blas 1", [1]]]));
}

#[tokio::test]
async fn a_confirm_job_is_queued_once_and_only_for_a_worker_that_confirms() {
    for db in Db::on_both_engines().await {
        store(&db, 1, &[plain(1, 1.0)]);
        let server = db.serve(&[]).await;
        let fleet = Fleet::of(&server);
        let confirm = || db.json(&["jobs", "confirm", "--workload", GEMM]).exits(0);
        assert_eq!(confirm().one()["id"], 1);
        let again = confirm();
        assert_eq!(again.one()["id"], 1);
        assert!(again.stderr.contains("there already"));
        // A job that tunes the same place is another job.
        assert_eq!(fleet.create_job(job(64, "box", &[])).await, 2);

        fleet.register(worker("older", "box", &[])).await;
        fleet.register(confirming_worker("other", "yours")).await;
        assert_eq!(fleet.lease("older").await.unwrap().job.id, 2);
        assert!(fleet.lease("older").await.is_none());
        assert!(fleet.lease("other").await.is_none());
        let waiting = db.json(&["jobs", "list", "--state", "queued"]).one();
        assert_eq!(waiting["wait"], "confirm");
        let reason = "no live worker for mine on box can confirm";
        assert_eq!(waiting["reason"], reason);

        fleet.register(confirming_worker("able", "mine")).await;
        let lease = fleet.lease("able").await.unwrap();
        let confirmation = pb::Confirmation { top: 8, rounds: 3 };
        assert_eq!(lease.job.confirmation, Some(confirmation));
        assert_eq!(confirm().one()["id"], 1);
        fleet.finish(&lease, None).await.unwrap();
        assert_eq!(confirm().one()["id"], 3);

        // Registering anew, as a worker of an older release would, withdraws the offer.
        fleet.register(worker("able", "box", &[])).await;
        assert!(fleet.lease("able").await.is_none());
    }
}

#[tokio::test]
async fn a_confirm_job_is_not_the_job_of_a_miss() {
    let db = Db::new();
    store(&db, 1, &[plain(1, 1.0)]);
    let place = ["--workload", GEMM, "--tuner", "mine", "--device", "box"];
    let place = [&place[..], &["--target", "llvm", "--toolchain", "cc 2"]].concat();
    db.run(&[&["best"], &place[..]].concat()).exits(3);
    db.run(&[&["jobs", "confirm"], &place[..]].concat())
        .exits(0);

    assert_eq!(db.json(&["misses"]).one()["job_id"], Value::Null);
    let made = db.json(&["jobs", "create", "--from-misses"]).one();
    assert_eq!(columns(&[made], &["id", "kind"]), json!([[2, "tune"]]));
}

#[tokio::test]
async fn a_job_shows_the_trials_that_it_has_stored() {
    for db in Db::on_both_engines().await {
        store(&db, 1, &[plain(1, 1.0)]);
        let server = db.serve(&[]).await;
        let fleet = Fleet::of(&server);
        db.run(&["jobs", "confirm", "--doubtful", "--top", "1"])
            .exits(0);
        fleet.register(confirming_worker("rig", "mine")).await;
        let leases = [fleet.lease("rig").await.unwrap()];

        let costs = [0.1, 0.2, 0.3, 0.4, 0.0];
        let request = pb::SubmitRecordsRequest {
            source: "job-1".into(),
            ..batch(costs.map(|cost| fields(trial(1, cost))))
        };
        server.records().submit_records(request).await.unwrap();
        // Some of those may be an earlier attempt's, so they do not end this one.
        assert_eq!(fleet.heartbeat("rig", &leases).await, Ok(Vec::new()));
        let members = ["state", "trials", "timed_trials", "failed_trials"];
        let progress = columns(&db.json(&["jobs"]).lines(), &members);
        assert_eq!(progress, json!([["running", 3, 4, 1]]));
    }
}

#[tokio::test]
async fn every_place_is_listed_once_whatever_the_size_of_a_page() {
    for db in Db::on_both_engines().await {
        let mut trials = Vec::new();
        for size in 0..35 {
            for toolchain in ["cc 1", "cc 2"] {
                for device in ["a", "b", "c"] {
                    let place = json!({"key": size, "label": device, "toolchain": toolchain});
                    trials.push((1, 1.0, place));
                }
            }
        }
        store(&db, 1, &trials);
        let server = db.serve(&["--no-fleet"]).await;
        let mut learning = LearningServiceClient::new(server.channel.clone());
        let mut request = pb::ListLeadersRequest {
            page_size: 20,
            ..Default::default()
        };
        let mut listed = Vec::new();
        loop {
            let reply = learning.list_leaders(request.clone()).await.unwrap();
            let page = reply.into_inner();
            let needs = page.places.into_iter().map(|place| place.need.unwrap());
            listed.extend(needs.map(|need| format!("{} {}", need.key_json, need.device)));
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
        let of_size = |size| ["a", "b", "c"].map(|device| format!("{size} {device}"));
        assert_eq!(listed, (0..35).flat_map(of_size).collect::<Vec<_>>());

        for _ in 0..2 {
            let jobs = db.json(&["jobs", "confirm", "--doubtful"]).exits(0).lines();
            assert_eq!(column(&jobs, "id"), json!(Vec::from_iter(1..=105)));
        }
    }
}

#[tokio::test]
async fn a_page_with_no_place_in_doubt_does_not_end_the_list() {
    let db = Db::new();
    let twice =
        (0..700).flat_map(|size| [1.0, 1.1].map(|millis| (1, millis, json!({"key": size}))));
    let target = r#"{"keys": ["cpu"], "kind": "llvm", "mcpu": "znver3"}"#;
    let last = (1, 1.0, json!({"target": target}));
    store(&db, 1, &twice.chain([last]).collect::<Vec<_>>());

    let job = db.json(&["jobs", "confirm", "--doubtful"]).exits(0).one();
    assert_eq!(job["workload"], json!(["gemm", 64]));
    assert!(db.run(&["jobs"]).stdout.contains(" llvm -mcpu=znver3 "));
}

#[tokio::test]
async fn what_cannot_be_confirmed_is_said() {
    let db = Db::new();
    let no_module = json!({"tuner": "meta_schedule", "key": "123"});
    store(
        &db,
        1,
        &[(1, 1.0, json!({"label": ""})), (1, 1.0, no_module)],
    );
    let cases: [(&[&str], i32, &str); 7] = [
        (&[], 1, "say what to confirm"),
        (&["--name", "nothing"], 3, "no place that has a winner"),
        (&["--name", "nothing", "--doubtful"], 0, "in doubt"),
        (&["--tuner", "mine"], 3, "1 place with no device"),
        (&["--device", "box"], 3, "1 place with no module"),
        (&["--doubtful", "--rounds", "2"], 1, "stable needs 3"),
        (&["--doubtful", "--top", "101"], 1, "the limit is 100"),
    ];
    for (flags, status, words) in cases {
        let ran = db
            .run(&[&["jobs", "confirm"], flags].concat())
            .exits(status);
        assert!(ran.stderr.contains(words), "{flags:?}: {ran:?}");
    }
    let server = db.serve(&[]).await;
    let request = pb::CreateConfirmJobsRequest {
        terms: Some(pb::JobTerms {
            trials: 5,
            ..Default::default()
        }),
        ..Default::default()
    };
    let refused = Fleet::of(&server)
        .client()
        .create_confirm_jobs(request)
        .await;
    assert_eq!(refused.unwrap_err().code(), Code::InvalidArgument);
    assert!(db.json(&["jobs"]).lines().is_empty());

    let job = db.json(&["jobs", "confirm", "--unnamed"]).exits(0).one();
    assert_eq!(job["device"], Value::Null);
}

#[test]
fn only_a_list_of_jobs_has_the_flag_for_states() {
    let db = Db::new();
    let has_flag = |action| {
        db.run(&["jobs", action, "--help"])
            .stdout
            .contains("--state")
    };
    let actions = ["list", "create", "confirm", "cancel", "retry"];
    assert_eq!(actions.map(has_flag), [true, false, false, false, false]);
}
