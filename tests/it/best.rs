//! Which record answers a query, and what a miss says.

use serde_json::json;

use crate::{
    support::*,
    v1::{self as pb, GetBestRequest, Match, Miss, Policy, RecordFields},
};

fn measured(tile: u64, cost: f64, target: &str, device: &str) -> pb::SubmitItem {
    fields(RecordFields {
        target: target.into(),
        device: device.into(),
        ..trial(tile, cost)
    })
}

fn closest(target: &str, device: &str) -> GetBestRequest {
    GetBestRequest {
        policy: Policy::Closest.into(),
        ..query(target, device)
    }
}

fn as_tvm(target: &str) -> GetBestRequest {
    GetBestRequest {
        policy: Policy::Tvm.into(),
        ..query(target, "")
    }
}

fn under(toolchain: &str, request: GetBestRequest) -> GetBestRequest {
    GetBestRequest {
        toolchain: toolchain.into(),
        ..request
    }
}

/// `GEMM`, as a workload of some tuner.
fn gemm_of(tuner: &str) -> Option<pb::WorkloadRef> {
    Some(pb::WorkloadRef {
        tuner: tuner.into(),
        ..workload(GEMM)?
    })
}

fn of_tuner(tuner: &str, request: GetBestRequest) -> GetBestRequest {
    GetBestRequest {
        workload: gemm_of(tuner),
        ..request
    }
}

#[tokio::test]
async fn of_four_records_the_cheapest_wins() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let before = server.best(query("llvm", "")).await;
        assert_eq!(before.miss(), Miss::NeverTried);

        let trials = [trial(1, 0.1), trial(2, 0.3), trial(3, 0.01), trial(4, 0.4)];
        server.submit(trials.map(fields)).await;

        let answer = server.best(query("llvm", "")).await;
        assert_eq!(tile(&answer), Some(3));
        assert_eq!(answer.r#match(), Match::Unnamed);
        assert_eq!(answer.measurements, 1);
        assert_eq!(answer.revision, Some(1));
        assert!(answer.reason.contains("any machine"), "{}", answer.reason);
    }
}

#[tokio::test]
async fn each_policy_tries_its_matches_in_order() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let records = [
        measured(1, 0.9, "cuda -arch=sm_75 -model=t4", ""),
        measured(2, 0.8, "cuda -arch=sm_75 -libs=cublas", "T4"),
        measured(3, 0.7, "cuda -arch=sm_75", ""),
        measured(4, 0.6, "cuda -arch=sm_86", "rtx3080"),
        measured(5, 0.1, "cuda -arch=sm_90", "h100"),
        measured(6, 0.5, "llvm -mtriple=aarch64-linux-gnu", "pi"),
        measured(7, 0.01, "opencl -model=t4", ""),
    ];
    server.submit(records).await;

    let as_tvm_spells_it = "cuda -keys=cuda,gpu -arch=sm_75 -thread_warp_size=32";
    let hits = [
        (query(as_tvm_spells_it, "t4"), Match::Exact, 1),
        (query("cuda -model=T4", ""), Match::Device, 2),
        (query("cuda -arch=sm_75", ""), Match::Unnamed, 3),
        (query("", "h100"), Match::Exact, 5),
        (closest("cuda -arch=sm_86", "a10"), Match::Arch, 4),
        (closest("cuda -arch=sm_87", "orin"), Match::Family, 4),
        (closest("llvm -mcpu=cortex-a53", "odroid"), Match::Family, 6),
        (as_tvm("cuda -model=t4"), Match::Model, 7),
        (as_tvm("cuda -model=T4"), Match::Key, 5),
        (as_tvm("llvm -model=h100"), Match::Key, 6),
    ];
    for (request, matched, winner) in hits {
        let answer = server.best(request.clone()).await;
        assert_eq!(answer.r#match(), matched, "{request:?}: {}", answer.reason);
        assert_eq!(tile(&answer), Some(winner), "{request:?}");
    }

    let misses = [
        query("cuda -arch=sm_86", "a10"),
        closest("llvm -mcpu=znver3", "ryzen"),
    ];
    for request in misses {
        let answer = server.best(request.clone()).await;
        assert_eq!(answer.r#match(), Match::Unspecified, "{request:?}");
        assert_eq!(tile(&answer), None, "{request:?}");
    }
}

#[tokio::test]
async fn a_miss_says_why() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    server.submit([measured(1, -1.0, "cuda", "v100")]).await;
    let only_failures = server.best(query("cuda", "t4")).await;
    assert_eq!(only_failures.miss(), Miss::AllFailed);

    let working = [
        measured(2, 0.1, "cuda", "a100"),
        measured(3, 0.1, "llvm", ""),
    ];
    server.submit(working).await;
    let cases = [
        (
            query("cuda", "v100"),
            Miss::AllFailed,
            "tried here, and every trial failed",
        ),
        (
            query("cuda", "t4"),
            Miss::OtherDevices,
            "tuned only on other devices: a100",
        ),
        (query("cuda", ""), Miss::OtherDevices, "a100"),
        (
            query("metal", "m1"),
            Miss::OtherTargets,
            r#""cuda" on a100"#,
        ),
        (
            query("", ""),
            Miss::Ambiguous,
            r#""cuda" on a100, "cuda" on v100, "llvm" on a device with no name"#,
        ),
        (
            query("llvm", "my box"),
            Miss::UnnamedOnly,
            "tunedb relabel --source=submitted --unnamed --device='my box'",
        ),
        (
            under("2", query("cuda", "a100")),
            Miss::OtherToolchains,
            "other toolchains",
        ),
    ];
    for (request, miss, reason) in cases {
        let answer = server.best(request).await;
        assert_eq!(answer.found, Some(false), "{answer:?}");
        assert_eq!(answer.miss(), miss, "{answer:?}");
        assert!(answer.reason.contains(reason), "{answer:?}");
        assert!(!answer.choices.is_empty());
    }
}

#[tokio::test]
async fn the_command_in_a_miss_works_when_pasted() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    server.submit([measured(1, 0.1, "llvm", "")]).await;
    let reason = server.best(query("llvm", "my box")).await.reason;

    let (_, arguments) = reason.split_once("tunedb ").unwrap();
    let words = shlex::split(arguments).unwrap();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let report = db.json(&words).exits(0).one();

    assert_eq!(report["relabelled"], 1);
    let afterwards = GetBestRequest {
        at: report["revision"].to_string(),
        ..query("llvm", "my box")
    };
    assert_eq!(server.best(afterwards).await.r#match(), Match::Exact);
}

#[tokio::test]
async fn a_key_that_two_tuners_have_needs_the_tuner() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let yours = RecordFields {
        workload: gemm_of("yours"),
        ..trial(2, 0.1)
    };
    let stored = server.submit([fields(trial(1, 0.2)), fields(yours)]).await;

    let answer = server.best(of_tuner("", query("", ""))).await;
    assert_eq!(answer.miss(), Miss::Ambiguous);
    for result in &stored.results {
        let workload_id = &result.record_id[16..];
        assert!(answer.reason.contains(workload_id), "{}", answer.reason);
    }

    let answer = server.best(of_tuner("Mine", query("", ""))).await;
    assert_eq!(tile(&answer), Some(1));
}

#[tokio::test]
async fn toolchains_are_borrowed_only_when_asked_and_never_for_tunableop() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    for (tuner, across_toolchains) in [("mine", Some(2)), ("tunableop", None)] {
        let measured_under = |toolchain: &str, trial| {
            fields(RecordFields {
                workload: gemm_of(tuner),
                toolchain: toolchain.into(),
                ..trial
            })
        };
        let old = measured_under("1.0", trial(1, 0.2));
        let new = measured_under("2.0", trial(2, 0.1));
        server.submit([old, new]).await;
        let ask = async |toolchain: &str, request| {
            server
                .best(under(toolchain, of_tuner(tuner, request)))
                .await
        };

        assert_eq!(tile(&ask("", query("", "")).await), across_toolchains);
        assert_eq!(tile(&ask("1.0", closest("", "")).await), Some(1));
        assert_eq!(tile(&ask("3.0", query("", "")).await), None);

        let borrowed = ask("3.0", closest("", "")).await;
        assert_eq!(tile(&borrowed), across_toolchains);
        assert_eq!(borrowed.other_toolchain, across_toolchains.is_some());
    }
}

#[test]
fn one_lucky_timing_does_not_win_by_median() {
    let db = Db::new();
    db.import(&[&data("awkward/lucky-outlier.log")]);
    let query = [json!({"workload": db.json(&["workloads"]).one()["id"]})];

    let lowest = &db.best_of(&query, &[])[0];
    assert_eq!(lowest["record"]["config"]["index"], 1);
    assert_eq!(lowest["measurements"], 4);

    let median = &db.best_of(&query, &["--rank", "median"])[0];
    assert_eq!(median["record"]["config"]["index"], 2);
    assert_eq!(median["measurements"], 3);
    assert_eq!(median["median_cost"], median["record"]["mean_cost"]);
}

#[tokio::test]
async fn a_bad_query_in_a_batch_costs_only_itself() {
    use pb::best_result::Result::{Answer, Error};
    let db = Db::new();
    let server = db.serve(&[]).await;
    server.submit([fields(trial(1, 0.1))]).await;
    let request = pb::BatchGetBestRequest {
        queries: vec![query("llvm -a=", ""), query("llvm", ""), query("cuda", "")],
        at: String::new(),
    };

    let reply = server.records().batch_get_best(request).await.unwrap();

    let results = reply.into_inner().results;
    let results: Vec<_> = results.into_iter().filter_map(|item| item.result).collect();
    let [Error(error), Answer(hit), Answer(miss)] = &results[..] else {
        panic!("{results:?}")
    };
    assert!(error.starts_with("target: "), "{error}");
    assert!(hit.found());
    assert!(!miss.found());
}
